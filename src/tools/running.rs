//! Tools that start, move and end a program.

use super::args::Args;
use super::call::Call;
use crate::backend::Motion;
use crate::instance::{Instance, RawEffect, Request, Role, Session, Spec};
use crate::investigate::wait::{self, Waited};
use crate::model::*;
use crate::render::places::Places;
use crate::render::{Text, listing};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LISTED_BREAKPOINTS: usize = 8;

/// The line that says which debugger was taken.
pub fn debugger_line(session: &Session) -> Result<Text> {
    let mut text = Text::default();
    text.line(format!("debugger: {}", session.backend()?.identity().label));
    Ok(text)
}

/// What is not given comes from `earlier`, except for the arguments and the input.
fn run_settings(args: &Args, earlier: &RunSettings) -> Result<RunSettings> {
    let mut command_line = args.command_line("args")?.unwrap_or_default();
    if let Some(file) = args.text("stdin_file")
        && command_line.stdin.replace(file.into()).is_some()
    {
        refuse!("give the input once: as stdin_file, or with `<` in args");
    }
    let settings = RunSettings {
        stdin_text: args.string("stdin").filter(|text| !text.is_empty() || command_line.stdin.is_none()),
        command_line,
        cwd: args.text("cwd").map(PathBuf::from).or(earlier.cwd.clone()),
        env: args.variables("env").unwrap_or(earlier.env.clone()),
        stop_at_entry: args.flag("stop_at_entry"),
        follow_children: args.flag("follow_children") || earlier.follow_children,
        record: args.flag("record") || earlier.record,
    };
    Session::check_settings(&settings).map(|_| settings)
}

fn breakpoint_spec(entry: &str) -> Result<Spec> {
    let (location, condition) = entry
        .split_once(" if ")
        .or(entry.split_once(" if(").map(|(location, _)| (location, &entry[location.len() + 3..])))
        .map_or((entry, None), |(location, condition)| (location, Some(condition.trim().to_owned())));
    condition.iter().try_for_each(|condition| Session::parse_passive(condition).map(drop))?;
    Ok(Spec { condition, ..Spec::typed(location)? })
}

pub fn launch(call: &mut Call<'_>) -> Result<Text> {
    let (registry, args) = (&call.server.registry, &call.args);
    let (program, settings, backend) =
        (args.required("program"), run_settings(args, &RunSettings::default())?, args.backend());
    let specs = args.list("breakpoints").iter().map(|entry| breakpoint_spec(entry)).collect::<Result<Vec<_>>>()?;
    let instance = if args.flag("new_instance") { registry.create()? } else { call.instance.clone() };
    let mut session = instance.session();
    let had_process = instance.status().is_live();
    // After debug_start, its variables and its choice of debugger still hold.
    let (env, started) = if instance.state() == State::Started {
        (session.env.clone(), session.pinned_kind())
    } else {
        Default::default()
    };
    match args.text("core_file") {
        Some(core) => session.open_core(Path::new(core), Some(&program), backend.or(started))?,
        None => session.open(&program, &settings, backend.or(started), env)?,
    }
    let mut preamble = debugger_line(&session)?;
    let (mut places, is_short, mut pending) = (Places::default(), specs.len() <= LISTED_BREAKPOINTS, Vec::new());
    for spec in specs {
        let id = session.place(spec, Role::User).map_err(|error| match error {
            Error::Refused(why) if had_process => Error::Refused(format!(
                "{why}\nThe earlier process was given up already, and the new one is not started"
            )),
            error => error,
        })?;
        match session.breakpoint(id) {
            // With no line, it may be at the stub through which the program calls a library.
            Some(breakpoint) if breakpoint.sites.iter().all(|site| is_short && site.place.is_none()) => {
                pending.push((id, listing::breakpoint(&session, breakpoint, &mut places, false)))
            }
            Some(breakpoint) if is_short => {
                preamble.line(listing::breakpoint(&session, breakpoint, &mut places, false))
            }
            _ => {}
        }
    }
    drop(session);
    if args.flag("new_instance") {
        registry.list(&instance);
    }
    call.instance = instance.clone();
    let mut text = match call.args.number("repeat") {
        _ if call.args.text("core_file").is_some() => call.report(Waited::Settled)?,
        Some(times @ 2..) => repeat(call, &settings, times)?,
        _ => call.resume(|session| session.run(settings).map(|()| Text::default()))?,
    };
    preamble.append(once_pending(&instance, pending, &text, &mut places));
    text.prepend(preamble);
    Ok(text)
}

/// The lines for breakpoints that were `pending` at the start, as things stand with `report`.
fn once_pending(instance: &Instance, pending: Vec<(BreakpointId, String)>, report: &Text, places: &mut Places) -> Text {
    let mut text = Text::default();
    let is_settled = || matches!(instance.state(), State::Paused | State::Exited);
    // A running program's session may be busy.
    let mut session = (!pending.is_empty() && is_settled()).then(|| instance.session());
    session.take_if(|session| !is_settled() || session.sync_breakpoints().is_err());
    for (id, earlier) in pending {
        // The exit report says the same of a breakpoint that never bound, and says it for sure.
        if report.lines().iter().any(|line| line.starts_with(&format!("never bound: breakpoint {id} "))) {
            continue;
        }
        let now = session
            .as_ref()
            .and_then(|session| Some(listing::breakpoint(session, session.breakpoint(id)?, places, false)));
        text.line(now.unwrap_or_else(|| earlier.replacen(") is pending,", ") is pending at the start,", 1)));
    }
    text
}

fn repeat(call: &mut Call<'_>, settings: &RunSettings, times: u64) -> Result<Text> {
    let (instance, deadline) = (call.instance.clone(), Instant::now() + call.timeout());
    let _waiting = instance.waiting();
    instance.take_missed_interrupt();
    let mut run = 0;
    let (waited, is_clean) = loop {
        run += 1;
        call.control.set_progress(format!("run {run} of {times}"));
        instance.session().run(settings.clone())?;
        let waited = wait::wait(&instance, deadline.saturating_duration_since(Instant::now()), call.control)?;
        let is_clean = waited == Waited::Settled && instance.status().exit == Some(Exit::Code(0));
        if !is_clean
            || run == times
            || Instant::now() >= deadline
            || call.control.is_cancelled()
            || instance.take_missed_interrupt()
        {
            break (waited, is_clean);
        }
    };
    let (mut text, mut verdict) = (call.report(waited)?, Text::default());
    verdict.line(match (is_clean, run) {
        (true, _) if run == times => format!("all {times} runs exited with code 0"),
        (true, _) => {
            format!("{run} of {times} runs were made before the timeout or interrupt, and all exited with code 0")
        }
        (false, 1) => format!("this is run 1 of {times}"),
        (false, _) => format!("this is run {run} of {times}; the {} before it exited with code 0", run - 1),
    });
    text.prepend(verdict);
    Ok(text)
}

pub fn start(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    session.start(call.args.backend(), call.args.variables("env_vars").unwrap_or_default())?;
    call.hints = vec!["debug_load", "debug_launch", "debug_stop"];
    Ok(Text::new(format!("started {}", session.backend()?.identity().label)))
}

pub fn load(call: &mut Call<'_>) -> Result<Text> {
    let (instance, program) = (call.instance.clone(), call.args.required("executable_path"));
    let mut session = instance.session();
    if let Some(core) = call.args.text("core_file") {
        let kind = session.kind();
        session.open_core(Path::new(core), Some(&program), kind)?;
        drop(session);
        return call.report(Waited::Settled);
    }
    session.load(&program)?;
    call.hints = vec!["debug_set_breakpoint", "debug_run", "debug_stop"];
    Ok(Text::new(format!("loaded {}", session.program_path().unwrap_or_default().display())))
}

pub fn run(call: &mut Call<'_>) -> Result<Text> {
    let settings = run_settings(&call.args, &call.instance.session().settings)?;
    call.resume(|session| {
        let (mut text, had_args) = (Text::default(), !session.settings.command_line.words.is_empty());
        if had_args && settings.command_line.words.is_empty() {
            text.line("this run has no args, though the last one had");
        }
        session.run(settings).map(|()| text)
    })
}

pub fn stop(call: &mut Call<'_>) -> Result<Text> {
    let registry = &call.server.registry;
    let ended = registry.end_all(Duration::from_secs(3));
    call.instance = registry.main();
    call.hints = vec!["debug_launch", "debug_start", "debug_attach"];
    let fate = |status: &crate::instance::Status| {
        let process = status.process.as_ref().filter(|_| status.is_live() && status.mode != Mode::Core)?;
        let is_ours = status.mode == Mode::Launch || status.family.streams().is_some();
        Some(format!("{} {process}", if is_ours { "ended" } else { "detached from" }))
    };
    let fates: Vec<String> = ended.iter().filter_map(fate).collect();
    Ok(Text::new(if fates.is_empty() { "stopped".into() } else { fates.join(", ") }))
}

pub fn proceed(call: &mut Call<'_>) -> Result<Text> {
    let request =
        Request { until: call.args.string("until"), reverse: call.args.flag("reverse"), ..Request::proceed() };
    let (record, was_running) = (call.args.flag("record"), call.state_before == State::Running);
    if was_running && (record || request.reverse || request.until.is_some()) {
        refuse!("the program is running already; pause it with debug_interrupt before `until`, `record` or `reverse`");
    }
    call.resume(|session| {
        if record {
            session.start_recording()?;
        }
        // A stop that came just now is what this call was to wait for.
        if !was_running {
            session.resume(request)?;
        }
        Ok(Text::default())
    })
}

fn step(call: &mut Call<'_>, by_line: Motion, by_instruction: Motion) -> Result<Text> {
    let args = &call.args;
    let motion = if args.flag("instruction") { by_instruction } else { by_line };
    let request = Request {
        motion,
        count: args.number("count").unwrap_or(1),
        reverse: args.flag("reverse"),
        into_library: args.flag("into_library"),
        ..Request::proceed()
    };
    let mut text = call.resume(|session| session.resume(request).map(|()| Text::default()))?;
    if motion != by_line && call.reported.as_ref().is_some_and(|status| status.state == State::Paused) {
        super::inspect::add_instruction(&mut text, &call.instance.session());
    }
    Ok(text)
}

pub fn step_over(call: &mut Call<'_>) -> Result<Text> {
    step(call, Motion::Over, Motion::InstructionOver)
}

pub fn step_into(call: &mut Call<'_>) -> Result<Text> {
    step(call, Motion::Into, Motion::InstructionInto)
}

pub fn step_out(call: &mut Call<'_>) -> Result<Text> {
    step(call, Motion::Out, Motion::Out)
}

pub fn interrupt(call: &mut Call<'_>) -> Result<Text> {
    let instance = call.instance.clone();
    if let Some(second_run) = instance.proxy() {
        second_run.note_interrupt();
        second_run.pause()?;
        return Ok(Text::new("the call that was making its own runs was interrupted"));
    }
    if !instance.status().is_live() && instance.status().waiters == 0 {
        refuse!("no program is running");
    }
    instance.note_interrupt();
    let _waiting = instance.waiting();
    call.end_turn();
    instance.pause()?;
    call.report(Waited::Settled)
}

pub fn send_input(call: &mut Call<'_>) -> Result<Text> {
    let (input, eof) = (call.args.string("text").unwrap_or_default(), call.args.flag("eof"));
    if input.is_empty() && !eof {
        refuse!("give text to send, or eof=true");
    }
    let family = call.instance.family();
    if call.state_before == State::Paused {
        family.send_input(input.as_bytes(), eof)?;
        return Ok(Text::new(format!(
            "sent {}, which the program can read once it is resumed",
            text::count(input.len(), "byte")
        )));
    }
    let mut text = call.resume(|_| family.send_input(input.as_bytes(), eof).map(|()| Text::default()))?;
    if call.hints.contains(&"debug_send_input") && !input.ends_with('\n') {
        text.line("the text did not end with a newline, which the program may be waiting for");
    }
    Ok(text)
}

pub fn raw(call: &mut Call<'_>) -> Result<Text> {
    let (instance, room) = (call.instance.clone(), call.room());
    let _waiting = instance.waiting();
    let effect = instance.session().raw(&call.args.required("command"), call.timeout())?;
    let (RawEffect::Output(output) | RawEffect::Resumed(output)) = &effect;
    let mut text = Text::new(if output.trim().is_empty() { "done" } else { "" });
    let left_out =
        text.quote_within(output.trim_end().lines().map(|line| text::clip(line, room / 2).into_owned()), room - 100);
    if left_out > 0 {
        text.line(format!("{} did not fit; narrow the command", text::count(left_out, "more line")));
    }
    if matches!(effect, RawEffect::Output(_)) && instance.state() == call.state_before {
        return Ok(text);
    }
    call.end_turn();
    let mut report = call.report(wait::wait(&instance, call.timeout(), call.control)?)?;
    report.prepend(text);
    Ok(report)
}
