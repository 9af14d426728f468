//! Tools for several processes.

use super::call::Call;
use super::is_in_use;
use super::running::debugger_line;
use crate::instance::{Instance, Registry};
use crate::investigate::wait::Waited;
use crate::model::*;
use crate::os;
use crate::render::Text;
use std::sync::Arc;

/// Runs `attach` on #0 if that may be used and is free, and else on a new instance, and reports the stop.
fn attached(
    call: &mut Call<'_>,
    may_take_main: bool,
    attach: impl FnOnce(&Arc<Instance>) -> Result<()>,
) -> Result<Text> {
    let registry = &call.server.registry;
    let takes_main = may_take_main
        && !is_in_use(&call.instance)
        && call
            .instance
            .status()
            .backend
            .is_none_or(|backend| backend.process().orphans().iter().all(|pid| os::is_debug_server(*pid)));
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

fn pid_named(name: &str) -> Result<Pid> {
    match Registry::processes_named(name)[..] {
        [only] => Ok(only),
        [] => {
            let near = text::nearest(
                name,
                os::all_processes().into_iter().filter_map(os::process).map(|process| process.name),
            );
            refuse!(
                "no process is called {name}, though debug_create_instance can wait for one{}",
                text::suggestion(&near)
            )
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

pub fn attach(call: &mut Call<'_>) -> Result<Text> {
    let (registry, args) = (&call.server.registry, &call.args);
    let (program, backend) = (args.string("program"), args.backend());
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

pub fn attach_child(call: &mut Call<'_>) -> Result<Text> {
    let (registry, pid) = (&call.server.registry, call.args.number("pid").unwrap_or(0) as Pid);
    attached(call, false, |instance| registry.attach(instance, pid, None, None))
}

pub fn wait_for(call: &mut Call<'_>) -> Result<Text> {
    let name = call.args.required("process_name");
    call.instance = call.server.registry.wait_for_process(name.trim(), call.args.backend())?;
    let mut text = debugger_line(&call.instance.session())?;
    text.headline = format!("waiting for {name} to start; now run or resume the program that starts it");
    text.line(match os::CAN_FOLLOW {
        true => "a descendant of a debugged program is always caught at its entry; others are polled for, and short ones can be missed",
        false => "it is caught a few milliseconds after its start, so a very short one can be missed",
    });
    call.hints = vec!["debug_get_pending_output", "debug_list_debuggers", "debug_detach"];
    Ok(text)
}

pub fn detach(call: &mut Call<'_>) -> Result<Text> {
    let status = call.instance.status();
    if status.id == Some(0) && status.mode == Mode::Launch {
        refuse!("debugger #0 launched its program, so it cannot detach from it; debug_stop ends it");
    }
    call.instance.session().detach()?;
    call.instance = call.server.registry.main();
    call.state_before = call.instance.state();
    call.hints = vec!["debug_list_debuggers", "debug_continue", "debug_launch", "debug_stop"];
    let id = status.id.unwrap_or(0);
    Ok(Text::new(match status.process.as_ref().filter(|_| status.is_live() && status.mode != Mode::Core) {
        Some(process) if status.family.streams().is_some() => {
            format!("#{id} detached from {process}, which runs on until debug_stop or its parent's next run")
        }
        Some(process) => format!("#{id} detached from {process}, which runs on"),
        None if status.state == State::Waiting => format!("#{id} has stopped waiting"),
        None => format!("#{id} is ended"),
    }))
}

pub fn children(call: &mut Call<'_>) -> Result<Text> {
    let pid = call
        .instance
        .status()
        .local_pid()
        .context("the process is on another machine, whose processes we cannot list")?;
    let mut children: Vec<Process> =
        os::children(pid).into_iter().filter(|child| os::is_alive(*child)).filter_map(os::process).collect();
    let instances: Vec<_> = call.server.registry.listed().iter().map(|instance| instance.status()).collect();
    let line = |child: &Process| {
        let holder = instances.iter().find(|status| status.local_pid() == Some(child.pid)).and_then(|status| status.id);
        format!(
            "PID {}: {}{}",
            child.pid,
            child.name,
            holder.map(|id| format!(" (debugger #{id})")).unwrap_or_default()
        )
    };
    let mut text =
        Text::new(if children.len() == 1 { "1 child".into() } else { format!("{} children", children.len()) });
    children.retain(|child| Some(u64::from(child.pid)) >= call.args.number("start"));
    children.sort_by_key(|child| child.pid);
    let left_out = text.quote_within(children.iter().map(line), call.room() - 60);
    if left_out > 0 {
        text.line(format!("{left_out} more: debug_list_children(start={})", children[children.len() - left_out].pid));
    }
    Ok(text)
}

pub fn list(call: &mut Call<'_>) -> Result<Text> {
    let instances: Vec<_> = call
        .server
        .registry
        .listed()
        .iter()
        .map(|instance| instance.status())
        .filter(|status| status.state != State::NotStarted)
        .collect();
    let mut text = Text::new(text::count(instances.len(), "instance"));
    for status in instances {
        let process =
            status.process.as_ref().map(ToString::to_string).or(status.awaited.clone()).unwrap_or("no process".into());
        let state = status
            .exit
            .as_ref()
            .filter(|_| status.state == State::Exited)
            .map_or(status.state.name().into(), ToString::to_string);
        let debugger = status.backend.map(|backend| format!(", {}", backend.identity().label));
        text.line(format!(
            "#{} {}: {process}, {}{}",
            status.id.unwrap_or(0),
            status.mode.name(),
            text::clip(&state, 100),
            debugger.unwrap_or_default()
        ));
    }
    Ok(text)
}
