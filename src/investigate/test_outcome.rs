//! What a test program that has ended has printed of its tests.

use super::test_plan;
use crate::frameworks::Transcript;
use crate::instance::Session;
use crate::model::{Exit, Mode, Stream, TestTally};

pub struct TestOutcome {
    pub framework: &'static str,
    pub tally: TestTally,
    /// The test that had begun and not ended, where the framework tells that.
    pub unfinished: Option<String>,
    /// `None` if it was run as any other program is.
    pub asked: Option<String>,
    /// To what was asked, if that has matched no test.
    pub nearest: Vec<String>,
    pub program: String,
    /// Another run would need the same arguments, folder or environment.
    pub has_settings: bool,
}

/// `None` for a program with no framework, and for a clean exit that nobody asked to see tests of.
pub fn outcome(session: &Session, exit: &Exit) -> Option<TestOutcome> {
    let status = session.shared.status();
    let log = status.family.tests();
    let settings = &session.settings;
    if matches!(exit, Exit::Other(_)) || (log.is_none() && (status.mode != Mode::Launch || *exit == Exit::Code(0))) {
        return None;
    }
    let program = session.program_path()?;
    let framework = log.and_then(|log| log.framework()).or_else(|| test_plan::framework_of(&program, settings))?;
    status.family.drain();
    let mut transcript = Transcript::default();
    let output = status.family.output.lock();
    for line in output.lines(Some(Stream::Stdout), 1).chain(output.lines(Some(Stream::Stderr), 1)) {
        transcript.read(framework.read_line, line.number, &line.text);
    }
    let mut nearest = Vec::new();
    if let Some(log) = log
        && transcript.tally.ran == Some(0)
    {
        nearest = test_plan::nearest(&log.selection.asked, log.selection.listed.iter().map(|test| test.name.as_str()));
        nearest.retain(|name| *name != log.selection.asked);
    }
    Some(TestOutcome {
        framework: framework.name,
        tally: transcript.tally,
        unfinished: if framework.announces_tests { transcript.test } else { None },
        asked: log.map(|log| log.selection.asked.clone()),
        nearest,
        program: program.to_string_lossy().into_owned(),
        has_settings: !settings.command_line.words.is_empty() || settings.cwd.is_some() || !settings.env.is_empty(),
    })
}

/// How many tests have passed, if the program has ended and nothing has failed. One with no framework is one test.
pub fn passed_count(session: &Session) -> Option<u64> {
    let exit = session.shared.status().exit()?.clone();
    match outcome(session, &exit).map(|outcome| outcome.tally) {
        Some(TestTally { ran: Some(0), .. }) => Some(0),
        _ if exit != Exit::Code(0) => None,
        Some(TestTally { ran, skipped, .. }) => Some(ran?.saturating_sub(skipped)),
        None => Some(1),
    }
}
