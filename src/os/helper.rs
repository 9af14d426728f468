//! Runs a program only for what it prints. It is supervised as a debugger is, so that nothing of it is left.

use super::Supervised;
use std::io::{self, Read};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const ENDING_LIMIT: Duration = Duration::from_secs(3);

pub struct HelperOutput {
    pub stdout: String,
    /// The end of its stderr.
    pub last_words: Vec<String>,
}

pub fn output_of(command: &Command, limit: Duration) -> io::Result<HelperOutput> {
    let (helper, stdin, stdout) = Supervised::spawn(command, None)?;
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("helper-stdout".into()).spawn(move || {
        let mut bytes = Vec::new();
        let _ = sender.send(stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).map(|_| bytes));
    })?;
    let bytes = receiver.recv_timeout(limit);
    drop(stdin);
    helper.wait(ENDING_LIMIT);
    let bytes = bytes.map_err(|_| io::ErrorKind::TimedOut)??;
    Ok(HelperOutput { stdout: String::from_utf8_lossy(&bytes).into_owned(), last_words: helper.last_words() })
}
