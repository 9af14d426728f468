//! From a write of some text, back to the statement that put it into a stream's buffer.

use super::surveys::Patience;
use super::writes::writer;
use crate::instance::Session;
use crate::model::Result;
use regex::Regex;
use std::sync::LazyLock;

/// Whether the user's code calls this to print. Whatever else has written the bytes has only prepared them.
fn prints(function: &str) -> bool {
    static PRINTS: LazyLock<Regex> = LazyLock::new(|| {
        let names =
            r"printf|puts|putc|fwrite|overflow|perror|operator<<|stream|std::endl|std::v?print|fmt::\w*:*v?print";
        Regex::new(names).expect("it is valid")
    });
    static PREPARES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"sn?printf|stringstream").expect("it is valid"));
    PRINTS.is_match(function) && !PREPARES.is_match(function)
}

/// Sets a recorded program going to that statement. Returns false if the bytes at hand were in no such buffer.
pub fn go_to_statement(session: &mut Session, last_byte: u64, patience: &Patience<'_>) -> Result<bool> {
    let Some(link) = session.recorder() else { return Ok(false) };
    let status = link.status()?;
    if status.check_up_to_here().is_err() {
        return Ok(false);
    }
    let mut has_destination = Ok(false);
    link.find_writes(last_byte..last_byte + 1, &|| patience.lasts(), &mut |found| {
        let snapshot = session.recorded_snapshot(found.sight).after_write();
        if writer(&session.inspect_recorded(&snapshot), snapshot.current().0).through.is_some_and(|name| prints(&name))
        {
            has_destination = link.make_write_destination().map(|()| true);
        }
        false
    })?;
    if has_destination? { session.go_to_destination().map(|()| true) } else { Ok(false) }
}
