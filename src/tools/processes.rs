//! Tools for several processes.

use super::call::{Call, debugger_line};
use super::failure::{Context, ToolResult, refuse};
use crate::instance::{Instance, Registry, Status, processes_named};
use crate::investigate::wait::Waited;
use crate::model::text::{clip, nearest};
use crate::model::{Error, Mode, Pid, Process, State};
use crate::os;
use crate::render::Text;
use crate::render::advice::CHILDREN_FROM;
use crate::render::advice::ToolName::{
    Continue, CreateInstance, Detach, GetPendingOutput, Launch, ListDebuggers, Stop,
};
use crate::render::words::{count, suggestion};
use std::sync::Arc;

/// Whether the instance has no program, and nothing that an earlier one started is left.
fn is_free(instance: &Instance) -> bool {
    let status = instance.status();
    if matches!(status.state(), State::Loaded | State::Running | State::Paused) {
        return false;
    }
    status.orphans().into_iter().all(os::is_debug_server)
}

fn statuses(registry: &Registry) -> Vec<Status> {
    registry.listed().iter().map(|instance| instance.status()).collect()
}

/// Runs `attach` on #0 if that may be used and is free, and else on a new instance, and reports the stop.
fn attached(
    call: &mut Call<'_>,
    may_take_main: bool,
    attach: impl FnOnce(&Arc<Instance>) -> Result<(), Error>,
) -> ToolResult<Text> {
    let registry = call.registry;
    let takes_main = may_take_main && is_free(&call.instance);
    let instance = if takes_main { call.instance.clone() } else { registry.create()? };
    let _waiting = instance.waiting();
    attach(&instance)?;
    if !takes_main {
        registry.list(&instance);
    }
    call.instance = instance.clone();
    let mut text = call.report(Waited::Settled)?;
    text.prepend(debugger_line(&instance.session())?);
    Ok(text)
}

fn pid_named(name: &str) -> ToolResult<Pid> {
    match processes_named(name)[..] {
        [only] => Ok(only),
        [] => {
            let near =
                nearest(name, os::all_processes().into_iter().filter_map(os::process).map(|process| process.name));
            refuse!("no process is called {name}, though {CreateInstance} can wait for one{}", suggestion(&near))
        }
        ref several => {
            let listed: Vec<_> = several
                .iter()
                .take(20)
                .map(|pid| format!("{pid} (child of {})", os::parent_of(*pid).unwrap_or(0)))
                .collect();
            refuse!("{} processes are called {name}; give one of these as pid: {}", several.len(), listed.join(", "))
        }
    }
}

pub fn attach(call: &mut Call<'_>) -> ToolResult<Text> {
    let registry = call.registry;
    let args = &call.args;
    let program = args.string("program");
    let backend = args.backend();
    let pid = match (args.number("pid"), args.text("process_name"), args.string("remote")) {
        (Some(pid), None, None) => pid as Pid,
        (None, Some(name), None) => pid_named(name)?,
        (None, None, Some(address)) => {
            return attached(call, true, |instance| instance.session().connect(&address, program.as_deref(), backend));
        }
        _ => refuse!("give exactly one of pid, process_name and remote"),
    };
    attached(call, true, |instance| registry.attach(instance, pid, program.as_deref(), backend))
}

pub fn attach_child(call: &mut Call<'_>) -> ToolResult<Text> {
    let registry = call.registry;
    let pid = call.args.number("pid").unwrap_or(0) as Pid;
    attached(call, false, |instance| registry.attach(instance, pid, None, None))
}

pub fn wait_for(call: &mut Call<'_>) -> ToolResult<Text> {
    let name = call.args.required("process_name");
    call.instance = call.registry.wait_for_process(name.trim(), call.args.backend())?;
    let mut text = debugger_line(&call.instance.session())?;
    text.headline = format!("waiting for {name} to start; now run or resume the program that starts it");
    text.line(if os::CAN_FOLLOW && !cfg!(windows) {
        "a descendant of a debugged program is always caught at its entry; others are polled for, and short ones can be missed"
    } else {
        "it is caught a few milliseconds after its start, so a very short one can be missed"
    });
    call.hints = &[GetPendingOutput, ListDebuggers, Detach];
    Ok(text)
}

pub fn detach(call: &mut Call<'_>) -> ToolResult<Text> {
    let status = call.instance.status();
    if status.id == Some(0) && status.mode == Mode::Launch {
        refuse!("debugger #0 launched its program, so it cannot detach from it; {Stop} ends it");
    }
    call.instance.session().detach()?;
    call.instance = call.registry.main();
    for note in status.family.bulletin.take_notes() {
        call.instance.family().bulletin.note(note);
    }
    call.state_before = call.instance.state();
    call.hints = &[ListDebuggers, Continue, Launch, Stop];
    let id = status.id.unwrap_or(0);
    let runs_on = status.is_live() && status.mode != Mode::Core;
    Ok(Text::new(match &status.process {
        Some(process) if runs_on && status.family.streams().is_some() => {
            format!("#{id} detached from {process}, which runs on until {Stop} or its parent's next run")
        }
        Some(process) if runs_on => format!("#{id} detached from {process}, which runs on"),
        _ if status.state() == State::Waiting => format!("#{id} has stopped waiting"),
        _ => format!("#{id} is ended"),
    }))
}

pub fn children(call: &mut Call<'_>) -> ToolResult<Text> {
    let pid = call
        .instance
        .status()
        .local_pid()
        .context("the process is on another machine, whose processes we cannot list")?;
    let mut children: Vec<Process> =
        os::children(pid).into_iter().filter(|child| os::is_alive(*child)).filter_map(os::process).collect();
    let instances = statuses(call.registry);
    let line = |child: &Process| match instances.iter().find(|status| status.local_pid() == Some(child.pid)) {
        Some(Status { id: Some(id), .. }) => format!("PID {}: {} (debugger #{id})", child.pid, child.name),
        _ => format!("PID {}: {}", child.pid, child.name),
    };
    let mut text =
        Text::new(if children.len() == 1 { "1 child".into() } else { format!("{} children", children.len()) });
    children.retain(|child| Some(u64::from(child.pid)) >= call.args.number("start"));
    children.sort_by_key(|child| child.pid);
    let left_out = text.quote_within(children.iter().map(line), call.room() - 60);
    if left_out > 0 {
        text.line(format!("{left_out} more: {}", CHILDREN_FROM.with(children[children.len() - left_out].pid)));
    }
    Ok(text)
}

pub fn list(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut instances = statuses(call.registry);
    instances.retain(|status| status.state() != State::NotStarted);
    let mut text = Text::new(count(instances.len(), "instance"));
    for status in instances {
        let process = match (&status.process, &status.awaited) {
            (Some(process), _) => process.to_string(),
            (None, Some(awaited)) => awaited.clone(),
            (None, None) => "no process".into(),
        };
        let state = match &status.exit() {
            Some(exit) if status.state() == State::Exited => exit.to_string(),
            _ => status.state().name().into(),
        };
        let mut line = format!("#{} {}: {process}, {}", status.id.unwrap_or(0), status.mode.name(), clip(&state, 100));
        if let Some(backend) = &status.backend {
            line += &format!(", {}", backend.identity().label);
        }
        text.line(line);
    }
    Ok(text)
}
