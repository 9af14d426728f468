//! Whether a process in which every thread waits can ever go on. It asks the system, and stops nothing.

use super::blocking::{Wait, Waits};
use super::glance;
use crate::model::Pid;
use crate::os;
use std::path::PathBuf;

/// Processes of which none can go on unless another does. Two equal ones in a row prove that none did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standstill {
    /// The descendants that the process depends on.
    pub children: Vec<(Pid, Waits)>,
    times_scheduled: Vec<Option<u64>>,
}

/// What may yet end the waits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WayOut {
    /// A time limit, a descriptor, a signal that is waited for, or something that we do not know.
    OwnWait,
    /// Of these signals, which can come from outside.
    Handlers(Vec<String>),
    Timer,
    Process(Pid),
}

/// `waits` are those of `pid`. Only its debugger can know whether it `may_have_alarm`.
pub fn standstill(pid: Pid, waits: &Waits, may_have_alarm: bool) -> Result<Standstill, WayOut> {
    let mut pipes = awaited_pipes(pid, waits)?;
    if may_have_alarm {
        return Err(WayOut::Timer);
    }
    let mut children = Vec::new();
    if !waits.values().all(Wait::is_passive) {
        for child in os::descendants(pid).into_iter().filter(|child| os::is_alive(*child)) {
            let (true, Some(own)) = (os::is_asleep(child), glance::at(child)) else {
                return Err(WayOut::Process(child));
            };
            pipes.extend(awaited_pipes(child, &own).map_err(|_| WayOut::Process(child))?);
            check_signals(child).map_err(|_| WayOut::Process(child))?;
            children.push((child, own));
        }
    }
    if children.is_empty() && waits.values().any(|wait| *wait == Wait::Child) {
        return Err(WayOut::OwnWait);
    }
    if !pipes.is_empty() {
        // One that was inherited may be open in a process that we are not allowed to look at.
        if !os::parent_of(pid).is_some_and(os::shows_open_files) {
            return Err(WayOut::OwnWait);
        }
        let is_inside = |holder: &Pid| *holder == pid || children.iter().any(|(child, _)| child == holder);
        if let Some(outsider) = os::holders_of(&pipes).into_iter().find(|holder| !is_inside(holder)) {
            return Err(WayOut::Process(outsider));
        }
    }
    // Last, since the reply says that nothing else can wake it.
    check_signals(pid)?;
    let threads = waits.keys().chain(children.iter().flat_map(|(_, own)| own.keys()));
    Ok(Standstill { times_scheduled: threads.map(|thread| os::times_scheduled(*thread)).collect(), children })
}

/// Fails if a thread waits for anything but another thread, a child, or a pipe that has no name.
fn awaited_pipes(pid: Pid, waits: &Waits) -> Result<Vec<PathBuf>, WayOut> {
    let mut pipes = Vec::new();
    for wait in waits.values() {
        match wait {
            Wait::Read(descriptor) | Wait::Write(descriptor) => {
                let file = os::open_file_of(pid, *descriptor);
                pipes.push(file.filter(|file| file.to_string_lossy().starts_with("pipe:")).ok_or(WayOut::OwnWait)?);
            }
            Wait::Child => {}
            _ if wait.is_passive() => {}
            _ => return Err(WayOut::OwnWait),
        }
    }
    Ok(pipes)
}

fn check_signals(pid: Pid) -> Result<(), WayOut> {
    let handled = os::handled_outside_signals(pid).ok_or(WayOut::OwnWait)?;
    if !handled.is_empty() {
        return Err(WayOut::Handlers(handled));
    }
    if os::has_timers(pid) { Err(WayOut::Timer) } else { Ok(()) }
}
