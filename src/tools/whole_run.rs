//! Tools that ask about more than one moment of a run.

use super::args::Args;
use super::call::Call;
use super::failure::{ToolResult, refuse};
use super::launching;
use crate::investigate::compare;
use crate::investigate::second_run::HistoryError;
use crate::investigate::surveys::{Patience, hits};
use crate::investigate::test_plan::PlannedRun;
use crate::investigate::trace::{ActiveTrace, Query};
use crate::investigate::wait::{self, Waited};
use crate::investigate::{history, origin, recorded_history, sample, threads};
use crate::model::{KernelEvent, RunSettings, State};
use crate::monitors::breakpoints::Rows;
use crate::render::advice::ToolName::{Continue, Evaluate, Interrupt, Run, SetBreakpoint, Stop, Trace};
use crate::render::words::count;
use crate::render::{self, LineKind, Text, listing, runs};
use std::time::Duration;

const MAX_COLUMNS: usize = 16;

fn query(args: &Args) -> ToolResult<Query> {
    let expressions = args.list("expressions");
    let is_of_calls = matches!(KernelEvent::parse(&args.required("location")), Some(KernelEvent::Call(_)));
    if !(usize::from(!is_of_calls)..=MAX_COLUMNS).contains(&expressions.len()) {
        refuse!("give from 1 to {MAX_COLUMNS} expressions");
    }
    Ok(Query {
        location: args.required("location"),
        expressions,
        condition: args.string("condition"),
        until: args.string("until"),
        max_hits: args.number("max_hits"),
    })
}

pub fn diagnose(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let _waiting = instance.waiting();
    if instance.state() == State::Running {
        return diagnose_running(call);
    }
    let mut session = instance.session();
    let status = instance.status();
    let Some(stop) = status.stop().cloned() else {
        drop(session);
        return call.report(Waited::Settled);
    };
    session.set_seen(None);
    let mut text = call.stop_text(&mut session, stop, true)?;
    if text.finding.is_none() {
        text.line("no crash was found, and no wait that is sure to last for ever");
        let paused = session.paused()?;
        let blocked = threads::blocked(&paused);
        listing::thread_groups(&mut text, &blocked, None, 600);
    }
    call.settle_on(status);
    Ok(text)
}

fn diagnose_running(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    if wait::pause_if_hopeless(&instance)? {
        instance.pause()?;
        return call.report(Waited::Settled);
    }
    let waited = wait::wait(&instance, Duration::from_millis(60), call.client)?;
    if !matches!(waited, Waited::TimedOut(_) | Waited::Elsewhere) {
        return call.report(waited);
    }
    call.end_turn();
    let mut text = runs::profile(&sample::profile(&instance, call.client)?, call.room());
    let status = instance.status();
    if status.state() != State::Running {
        return call.report(waited);
    }
    call.add_output(&mut text, &status);
    call.hints = &[Interrupt, SetBreakpoint, Continue, Stop];
    call.settle_on(status);
    Ok(text)
}

pub fn trace(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let query = query(&call.args)?;
    let _waiting = instance.waiting();
    if call.args.flag("whole_run") {
        return trace_recording(call, &query);
    }
    let tracer = ActiveTrace::start(&instance, &query, Rows::keeping(20, 20), true)?;
    call.end_turn();
    let waited = tracer.finish(call.timeout(), call.client)?;
    let rows = tracer.rows.clone();
    let suspended = tracer.suspended;
    drop(tracer);
    let family = instance.family();
    // The table shows the rows, so they are not new output too.
    family.bulletin.log.lock().take_new(0);
    let mut table = runs::trace(&query.location, &query.headings(), &rows.lock(), call.room() * 2 / 3);
    if matches!(waited, Waited::TimedOut(_)) && instance.state() == State::Paused {
        table.line(format!("time ran out, so the program was paused; {Trace} goes on from here"));
    }
    if suspended > 0 && instance.state() == State::Exited {
        table.line(format!("{} did not stop the trace", count(suspended, "breakpoint")));
    }
    let mut text = call.report(waited)?;
    if suspended > 0 {
        text.remove(LineKind::NeverHit);
    }
    text.append(table);
    Ok(text)
}

fn trace_recording(call: &mut Call<'_>, query: &Query) -> ToolResult<Text> {
    let instance = call.instance.clone();
    call.check_recording_can_be_read()?;
    let mut rows = Rows::keeping(20, 20);
    let end =
        hits::trace(&instance.session(), query, &mut rows, &Patience::new(&instance, call.timeout(), call.client));
    instance.family().bulletin.log.lock().take_new(0);
    let mut table = runs::trace(&query.location, &query.headings(), &rows, call.room() * 2 / 3);
    runs::end_of_hits(&mut table, &query.location, &rows, &end?);
    Ok(table)
}

pub fn history(call: &mut Call<'_>) -> ToolResult<Text> {
    let expression = call.args.required("expression");
    let keep = call.args.size("last").unwrap_or(10);
    let choices = call.args.list("follow");
    let wants_origin = call.args.flag("origin") || !choices.is_empty();
    if wants_origin {
        call.check_recording_can_be_read()?;
        let instance = call.instance.clone();
        let _waiting = instance.waiting();
        let (session, patience) = (instance.session(), Patience::new(&instance, call.timeout(), call.client));
        let found = origin::origin(&session, call.frame_if_paused(&session)?, &expression, &choices, &patience)?;
        if let Some(found) = found {
            return Ok(render::origin::origin(&expression, &found));
        }
    }
    if call.instance.status().recorder.is_some() {
        let at = call.frame_if_paused(&call.instance.session())?;
        let found = recorded_history::history(&call.instance, at, &expression, keep, call.timeout(), call.client)?;
        call.hints = if at.is_some() {
            &[Evaluate, SetBreakpoint, Continue, Stop]
        } else {
            &[Evaluate, SetBreakpoint, Run, Stop]
        };
        let mut text = render::history::of_this_run(&expression, &found, call.room());
        if wants_origin {
            text.line("a container has no one origin; each of its elements has");
        }
        return Ok(text);
    }
    let at = call.frame(&call.instance.session())?;
    let found =
        match history::history(call.registry, &call.instance, at, &expression, keep, call.timeout(), call.client) {
            Ok(found) => found,
            Err(HistoryError::Failed(error)) => return Err(error.into()),
            Err(HistoryError::Diverged(how)) => refuse!("{how}"),
        };
    call.hints = &[Evaluate, SetBreakpoint, Run, Stop];
    Ok(render::history::of_second_run(&expression, &found, call.room()))
}

pub fn compare(call: &mut Call<'_>) -> ToolResult<Text> {
    call.end_turn();
    let args = &call.args;
    let has_place = args.text("location").is_some();
    if !has_place && !args.list("expressions").is_empty() {
        refuse!("give the location at which to compare the expressions, or neither to have the place found");
    }
    let query = has_place.then(|| query(args)).transpose()?;
    let are_same = ["other_program", "other_stdin", "other_test"].iter().all(|name| args.text(name).is_none())
        && args.command_line("other_args")?.is_none();
    let both = [compared_run(call, "")?, compared_run(call, "other_")?];
    let mut text = if let Some(query) = query {
        let expressions = query.headings();
        let comparison =
            compare::compare(call.registry, &call.instance, both, query, args.backend(), call.timeout(), call.client)?;
        runs::comparison(&expressions, &comparison, call.room())
    } else {
        let (found, ends) =
            compare::paths(call.registry, &call.instance, both, args.backend(), call.timeout(), call.client)?;
        render::partings::comparison(&found, &ends, call.room() * 3 / 10)
    };
    if are_same {
        text.line("note: both runs had the same program, args and stdin; for no arguments, give other_args=[]");
    }
    Ok(text)
}

/// From the arguments whose names have `prefix`, and else from those without it.
fn compared_run(call: &Call<'_>, prefix: &str) -> ToolResult<PlannedRun> {
    let args = &call.args;
    let text = |name: &str| args.string(&format!("{prefix}{name}")).or(args.string(name));
    let command_line = args.command_line(&format!("{prefix}args"))?.or(args.command_line("args")?).unwrap_or_default();
    let settings = RunSettings {
        command_line,
        stdin_text: text("stdin"),
        cwd: args.text("cwd").map(Into::into),
        ..RunSettings::default()
    };
    let mut runs = launching::plan(call, &text("program").unwrap_or_default(), settings, text("test").as_deref())?;
    if runs.len() > 1 {
        refuse!("{prefix}test is a filter for {} programs of the build folder; name one test", runs.len());
    }
    Ok(runs.swap_remove(0))
}
