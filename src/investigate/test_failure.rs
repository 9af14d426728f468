//! A test's failure as a finding.

use super::finding::{Fact, Finding, Problem};
use crate::model::text::clip;
use crate::model::{FailureEvent, TestFailure};

/// With the frame and its variables, a report then stays under 1.5 kB.
const MESSAGE_BYTES: usize = 520;
const LINE_BYTES: usize = 200;

pub fn explain(failure: &TestFailure) -> Finding {
    let mut finding = Finding::new(Problem::TestFailed(Box::new(failure.clone())));
    match &failure.event {
        FailureEvent::Reported { message, last_throw } => {
            add_message(&mut finding, message);
            if let Some(frame) = last_throw {
                finding.add(Fact::LastThrow, [frame.clone()]);
            }
        }
        FailureEvent::Thrown { first_throw: Some(frame), .. } => finding.add(Fact::FirstThrow, [frame.clone()]),
        FailureEvent::Thrown { .. } => {}
    }
    finding
}

fn add_message(finding: &mut Finding, message: &[String]) {
    if message.is_empty() {
        finding.add(Fact::NoTestMessage, None);
    }
    let mut used = 0;
    for (shown, line) in message.iter().enumerate() {
        let line = clip(line, LINE_BYTES);
        used += line.len();
        if used > MESSAGE_BYTES {
            return finding.add(Fact::MoreOfTestMessage { lines: message.len() - shown }, None);
        }
        finding.add(Fact::TestMessage(line.into_owned()), None);
    }
}
