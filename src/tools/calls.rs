//! The tool that says what a call did.

use super::call::Call;
use super::failure::ToolResult;
use crate::instance::Session;
use crate::investigate::live_calls::{self, WatchedCall};
use crate::investigate::surveys::{Extent, Patience, coverage, recorded_calls, recorded_lines};
use crate::model::{CallQuery, Error, InvestigationError, State, TEST_WORD};
use crate::render::advice::ToolName::{Calls, Continue, Stop, ValueHistory};
use crate::render::{self, LineKind, Text};

const USUAL_DEPTH: usize = 12;
/// About what a row of a reply takes.
const ROW_BYTES: usize = 110;

pub fn calls(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let args = &call.args;
    let is_by_line = args.flag("lines");
    let picks_no_call =
        ["function", "condition"].iter().all(|name| args.text(name).is_none()) && args.number("call").is_none();
    let is_coverage = is_by_line && picks_no_call;
    let named = args.string("function");
    let is_named = named.is_some();
    let query = CallQuery {
        function: named.unwrap_or_else(|| usual_function(&instance.session())),
        condition: args.string("condition"),
        number: args.number("call"),
        depth: args.size("depth").unwrap_or(USUAL_DEPTH),
    };
    // An agent that gives no depth wants a first look.
    let room = if args.number("depth").is_some() || is_by_line && !is_coverage { call.room() } else { call.room() / 3 };
    let rows = (room / ROW_BYTES).max(4);
    let _waiting = instance.waiting();
    let patience = Patience::new(&instance, call.timeout(), call.client);
    if instance.status().recorder.is_none() && !is_coverage {
        return run_through(call, &query, is_by_line, rows, &patience);
    }
    call.check_recording_can_be_read()?;
    let session = instance.session();
    call.hints = &[Calls, ValueHistory, Continue, Stop];
    if instance.state() == State::Exited {
        call.hints = &[Calls, Stop];
    }
    Ok(if is_coverage {
        let (found, extent) = coverage::coverage(&session, rows, &patience)?;
        render::calls::coverage(&found, &extent, room)
    } else if is_by_line {
        let (path, extent) = recorded_lines::path(&session, &query, rows, &patience)?;
        render::calls::lines(&path, &extent, call.room())
    } else {
        let mut query = query;
        let mut found = recorded_calls::tree(&session, &query, rows, &patience);
        // A test can fail in its fixture, and `main` can be its framework's.
        let is_foreign = matches!(found, Err(Error::Investigation(InvestigationError::NotYourFunction)));
        let is_of_test = !is_named && query.function.starts_with(TEST_WORD);
        if (is_of_test && has_no_call(&found)) || (picks_no_call && is_foreign) {
            query.function = session.outermost_own_function().unwrap_or("main".into());
            found = recorded_calls::tree(&session, &query, rows, &patience);
        }
        // A run can stop before `main`, and whoever named no call has made no mistake.
        if picks_no_call && has_no_call(&found) {
            call.hints = &[Continue, Stop];
            return Ok(Text::new(format!("the recording has no call of {}", query.function)));
        }
        let (tree, extent) = found?;
        render::calls::tree(&query.function, &tree, &extent, call.room())
    })
}

fn usual_function(session: &Session) -> String {
    session.test_in_question().map_or("main".into(), |test| format!("{TEST_WORD}{test}"))
}

fn has_no_call<T>(found: &Result<T, Error>) -> bool {
    matches!(found, Err(Error::Investigation(InvestigationError::NoSuchCall { calls: 0, .. })))
}

/// Without a recording, the program runs on to the call and through it.
fn run_through(
    call: &mut Call<'_>,
    query: &CallQuery,
    is_by_line: bool,
    rows: usize,
    patience: &Patience<'_>,
) -> ToolResult<Text> {
    call.end_turn();
    let WatchedCall { log, is_midway, waited } = live_calls::follow(&call.instance, query, is_by_line, patience)?;
    let mut text = call.report(waited)?;
    text.remove(LineKind::NeverHit);
    let Some(log) = log else {
        text.line(format!("the program came to no such call of {}", query.function));
        return Ok(text);
    };
    if is_midway {
        text.line("the call had begun, and what it did before is left out");
    }
    let room = call.room().saturating_sub(text.size());
    text.append(if is_by_line {
        render::calls::lines(&live_calls::path(&call.instance.session(), &log, rows), &Extent::Whole, room)
    } else {
        render::calls::tree(&query.function, &live_calls::tree(&log, rows), &Extent::Whole, room)
    });
    Ok(text)
}
