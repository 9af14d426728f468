//! Tools that start and end a program.

use super::args::Args;
use super::call::{Call, debugger_line};
use super::failure::{Context, ToolResult, refuse};
use super::repeating::repeat;
use crate::instance::{Instance, Opening, Session, check_settings};
use crate::investigate::test_outcome;
use crate::investigate::test_plan::{self, PlannedRun};
use crate::investigate::wait::Waited;
use crate::model::{BreakpointId, Environment, Mode, Note, RunSettings, State, ThreadOrder};
use crate::monitors::breakpoints::Spec;
use crate::render::advice::ToolName::{Attach, Launch, Load, Run, SetBreakpoint, Start, Stop};
use crate::render::breakpoints::{self, Occasion};
use crate::render::places::Places;
use crate::render::{self, LineKind, Text};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

const LISTED_BREAKPOINTS: usize = 8;

/// A breakpoint that may only find its place during the run.
struct PendingBreakpoint {
    id: BreakpointId,
    line_before_run: String,
}

/// What is not given comes from `earlier`, except for the arguments and the input.
fn run_settings(args: &Args, earlier: &RunSettings) -> ToolResult<RunSettings> {
    let mut command_line = args.command_line("args")?.unwrap_or_default();
    if let Some(file) = args.text("stdin_file")
        && command_line.stdin.replace(file.into()).is_some()
    {
        refuse!("give the input once: as stdin_file, or with `<` in args");
    }
    let seed = args.number("seed").or(args.flag("shuffle_threads").then_some(1));
    let thread_order = seed.map(ThreadOrder::of_seed).or(earlier.thread_order.clone());
    let settings = RunSettings {
        stdin_text: args.string("stdin").filter(|text| !text.is_empty() || command_line.stdin.is_none()),
        command_line,
        cwd: args.text("cwd").map(PathBuf::from).or(earlier.cwd.clone()),
        env: args.variables("env").unwrap_or(earlier.env.clone()),
        stop_at_entry: args.flag("stop_at_entry"),
        follow_children: args.flag("follow_children") || earlier.follow_children,
        record: args.flag("record") || earlier.record || thread_order.is_some(),
        thread_order,
        check_memory: args.flag("check_memory") || earlier.check_memory,
        natvis: [natvis_paths(args)?, earlier.natvis.clone()].concat(),
        terminal: args.flag("terminal") || earlier.terminal,
        test: None,
    };
    check_settings(&settings)?;
    Ok(settings)
}

fn natvis_paths(args: &Args) -> ToolResult<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for given in args.list("natvis") {
        let path = std::path::absolute(&given).context(format!("natvis {given}"))?;
        path.metadata().context(format!("natvis {}", path.display()))?;
        paths.push(path);
    }
    Ok(paths)
}

pub fn launch(call: &mut Call<'_>) -> ToolResult<Text> {
    let args = &call.args;
    let settings = run_settings(args, &RunSettings::default())?;
    let mut specs = Vec::new();
    for entry in args.list("breakpoints") {
        specs.push(Spec::with_condition(&entry)?);
    }
    if args.text("test").is_some() && args.text("core_file").is_some() {
        refuse!("a core file cannot run a test; give test or core_file");
    }
    if args.flag("same_output") && args.number("repeat").is_none_or(|times| times < 2) {
        refuse!("same_output compares many runs; give repeat too, such as repeat=100");
    }
    if args.flag("shuffle_threads") && args.number("repeat").is_none() && args.number("seed").is_none() {
        refuse!("shuffle_threads tries many runs; give repeat too, such as repeat=200");
    }
    let runs = plan(call, &args.required("program"), settings, args.text("test"))?;
    let mut instance = call.instance.clone();
    if args.flag("new_instance") {
        instance = call.registry.create()?;
    }
    let deadline = Instant::now() + call.timeout();
    let mut earlier = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let mut text = launch_one(call, &instance, run, specs.clone())?;
        let left = runs.len() - index - 1;
        let passed = if runs.len() > 1 { test_outcome::passed_count(&instance.session()) } else { None };
        match passed {
            Some(passed) if left > 0 && Instant::now() < deadline && !call.client.is_cancelled() => {
                earlier.extend(Some(passed).filter(|passed| *passed > 0))
            }
            _ => {
                text.prepend(render::testing::other_programs(&earlier, left));
                return Ok(text);
            }
        }
    }
    Ok(Text::default())
}

pub fn plan(call: &Call<'_>, program: &str, settings: RunSettings, test: Option<&str>) -> ToolResult<Vec<PlannedRun>> {
    Ok(test_plan::plan(program, settings, test, &call.registry.config().finder.search_path)?)
}

fn launch_one(call: &mut Call<'_>, instance: &Arc<Instance>, run: &PlannedRun, specs: Vec<Spec>) -> ToolResult<Text> {
    let args = &call.args;
    let settings = run.settings.clone();
    let mut session = instance.session();
    let ids = open(&mut session, args, run, specs)?;
    if !run.unapplied.is_empty() {
        session.note(Note::UnappliedProperties(run.unapplied.clone()));
    }

    let mut preamble = debugger_line(&session)?;
    let mut places = Places::default();
    let mut pending = Vec::new();
    let is_short = ids.len() <= LISTED_BREAKPOINTS;
    for id in ids {
        let Some(breakpoint) = session.breakpoint(id) else { continue };
        // With no line, it may be at the stub through which the program calls a library.
        if breakpoint.spec.kernel_event().is_none()
            && breakpoint.sites.iter().all(|site| is_short && site.place.is_none())
        {
            let line_before_run = breakpoints::describe(&session, breakpoint, &mut places, Occasion::BeforeRun);
            pending.push(PendingBreakpoint { id, line_before_run });
        } else if is_short {
            preamble.line(breakpoints::describe(&session, breakpoint, &mut places, Occasion::Now));
        }
    }
    drop(session);
    if instance.status().id.is_none() && args.flag("new_instance") {
        call.registry.list(instance);
    }

    call.instance = instance.clone();
    let mut text = match call.args.number("repeat") {
        _ if call.args.text("core_file").is_some() => call.report(Waited::Settled)?,
        Some(times @ 2..) => repeat(call, settings, times)?,
        _ => call.resume(|session| session.run(settings))?,
    };
    preamble.append(once_pending(instance, pending, &text, &mut places));
    text.prepend(preamble);
    Ok(text)
}

fn open(session: &mut Session, args: &Args, run: &PlannedRun, specs: Vec<Spec>) -> ToolResult<Vec<BreakpointId>> {
    let mut backend = args.backend();
    let mut env = Environment::new();
    // After debug_start, its variables and its choice of debugger still hold.
    if session.shared.state() == State::Started {
        backend = backend.or(session.pinned_kind());
        env = session.env.clone();
    }
    let opening = Opening { program: &run.program, settings: &run.settings, kind: backend, env };
    Ok(session.open_with_breakpoints(&opening, args.text("core_file").map(Path::new), specs)?)
}

/// The lines for breakpoints that were `pending` at the start, as things stand with `report`.
fn once_pending(instance: &Instance, pending: Vec<PendingBreakpoint>, report: &Text, places: &mut Places) -> Text {
    let mut text = Text::default();
    let is_settled = || matches!(instance.state(), State::Paused | State::Exited);
    let mut current = None;
    // A running program's session may be busy.
    if !pending.is_empty() && is_settled() {
        let mut session = instance.session();
        if is_settled() {
            match session.sync_breakpoints() {
                Ok(()) => current = Some(session),
                Err(error) => tracing::debug!("cannot tell which breakpoints have bound: {error}"),
            }
        }
    }
    for PendingBreakpoint { id, line_before_run } in pending {
        // The exit report says the same of a breakpoint that never bound, and says it for sure.
        if report.has(LineKind::NeverBound(id)) {
            continue;
        }
        if let Some(session) = &current
            && let Some(breakpoint) = session.breakpoint(id)
        {
            text.line(breakpoints::describe(session, breakpoint, places, Occasion::Now));
        } else {
            text.line(line_before_run);
        }
    }
    text
}

pub fn start(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    session.start(call.args.backend(), call.args.variables("env_vars").unwrap_or_default())?;
    call.hints = &[Load, Launch, Stop];
    Ok(Text::new(format!("started {}", session.backend()?.identity().label)))
}

pub fn load(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let program = call.args.required("executable_path");
    let mut session = instance.session();
    if let Some(core) = call.args.text("core_file") {
        let kind = session.kind();
        session.open_core(Path::new(core), Some(&program), kind, &[])?;
        drop(session);
        return call.report(Waited::Settled);
    }
    session.load(&program)?;
    call.hints = &[SetBreakpoint, Run, Stop];
    Ok(Text::new(format!("loaded {}", session.program_path().unwrap_or_default().display())))
}

pub fn run(call: &mut Call<'_>) -> ToolResult<Text> {
    let earlier = call.instance.session().settings.clone();
    let mut settings = run_settings(&call.args, &earlier)?;
    if let Some(test) = call.args.text("test") {
        let program = call.instance.session().program_path().unwrap_or_default();
        settings = plan(call, &program.to_string_lossy(), settings, Some(test))?.swap_remove(0).settings;
    } else if earlier.test.is_some() && call.args.command_line("args")?.is_none() {
        settings.command_line.words.clone_from(&earlier.command_line.words);
        settings.test.clone_from(&earlier.test);
    }
    let mut preamble = Text::default();
    if settings.command_line.words.is_empty() && earlier.test.is_none() && !earlier.command_line.words.is_empty() {
        preamble.line("this run has no args, though the last one had");
    }
    if settings.test.is_none() && earlier.test.is_some() {
        preamble.line("with args of its own, this run has no test, though the last one had");
    }
    if let Some(order) = &settings.thread_order {
        preamble.line(format!("threads run in the order of seed={}, as in the last run", order.seed));
    }
    let mut text = call.resume(|session| session.run(settings))?;
    text.prepend(preamble);
    Ok(text)
}

pub fn stop(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut fates = Vec::new();
    for status in call.registry.end_all(Duration::from_secs(3)) {
        if let Some(process) = &status.process
            && status.is_live()
            && status.mode != Mode::Core
        {
            let is_ours = status.mode == Mode::Launch || status.family.streams().is_some();
            fates.push(format!("{} {process}", if is_ours { "ended" } else { "detached from" }));
        }
    }
    call.instance = call.registry.main();
    call.hints = &[Launch, Start, Attach];
    Ok(Text::new(if fates.is_empty() { "stopped".into() } else { fates.join(", ") }))
}
