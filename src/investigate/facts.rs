//! What the verdicts need to know, and only a session has.

use super::abort::AbortFacts;
use super::finding::{BadAddress, Fact, Fault, Finding, Problem};
use crate::instance::Session;
use crate::model::Output;
use crate::model::text::one_line;
use crate::model::{Pid, SignalInfo, Stream, ThreadId};

const STDERR_LINES: u64 = 6;
const REPORT_LINES: u64 = 2000;

/// The follower sends a child's signal again after the handover, which makes us its sender.
pub fn as_first_sent(mut info: SignalInfo, own_pid: Option<Pid>) -> SignalInfo {
    if info.was_sent() && info.sender == std::process::id() {
        info.sender = own_pid.unwrap_or(0);
    }
    info
}

pub fn of_abort(session: &Session, thread: ThreadId) -> AbortFacts {
    let stderr = last_lines(&session.shared.family().output.lock(), Stream::Stderr, STDERR_LINES);
    AbortFacts {
        stderr,
        sanitizer_output: sanitizer_output(session),
        last_throw: session.latest_throw(thread).cloned(),
    }
}

/// The end of the stream that a sanitizer's report would be in.
pub fn sanitizer_output(session: &Session) -> Vec<String> {
    let family = session.shared.family();
    let output = family.output.lock();
    let stream = if output.total(Some(Stream::Stderr)) > 0 { Stream::Stderr } else { Stream::Stdout };
    last_lines(&output, stream, REPORT_LINES).iter().map(|line| one_line(line).into_owned()).collect()
}

fn last_lines(output: &Output, stream: Stream, count: u64) -> Vec<String> {
    let first = output.total(Some(stream)).saturating_sub(count) + 1;
    output.lines(Some(stream), first).map(|line| line.text).collect()
}

/// A crash is better explained if its address was a library's.
pub fn with_unloaded_library(session: &Session, mut finding: Finding) -> Finding {
    let Problem::Crash { fault, .. } = &mut finding.problem else { return finding };
    let (access, address) = match *fault {
        Fault::NoCode { pc } => (None, pc),
        Fault::BadAccess { access, address, meaning: BadAddress::Unmapped | BadAddress::Inaccessible } => {
            (Some(access), address)
        }
        _ => return finding,
    };
    let unloaded = session.unloaded_at(address);
    let mut libraries: Vec<String> = unloaded.iter().map(|(library, _)| library.name()).collect();
    libraries.sort();
    libraries.dedup();
    match unloaded[..] {
        [] => {}
        [(library, closer)] => {
            let symbol = library.symbol_at(address).map(|symbol| symbol.name());
            *fault = Fault::InUnloadedLibrary { access, address, libraries, symbol };
            if let Some(closer) = closer {
                finding.add(Fact::LibraryClosed, [closer.clone()]);
            }
        }
        // The pointer may be from the time of any of them.
        _ => *fault = Fault::InUnloadedLibrary { access, address, libraries, symbol: None },
    }
    finding
}
