//! The start of a recording, at a program's first instruction, and its end.

use super::shuffler::Shuffler;
use super::state::{Front, LiveThread};
use crate::model::{Pid, ReplayFailure, Unrecordable};
use crate::os::{Leash, ProcessMemory, Tracee, Wakeup};
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::space::{Space, call_through, maps_of, path_of, range_of};
use crate::replay::engine::tape::Tape;
use crate::replay::engine::timeline::{ThreadAtMoment, Timeline};
use crate::replay::engine::traps::PlantedTraps;
use crate::replay::engine::waiter::{Outcome, TraceWaiter};
use crate::replay::engine::x86_64::area::{AREA_SIZE, Area, CODE_SIZE, SPARE_SIZE};
use crate::replay::engine::x86_64::instructions::GATE;
use crate::replay::engine::x86_64::registers::General;
use crate::replay::messages::RecorderSetup;
use libc::{MAP_ANONYMOUS, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use procfs::process::{MMPermissions, MMapPath};
use std::fs::File;
use std::io;
use std::rc::Rc;

/// Between the libraries and the stack, where the kernel puts nothing, so that the program's addresses stay as they are.
const ABOVE_VDSO: u64 = 16 << 20;

/// Lets the launcher run until it has become the program.
pub fn run_to_program(launcher: Tracee, waiter: &TraceWaiter) -> Outcome<()> {
    loop {
        match waiter.soon(launcher)? {
            Wakeup::Executed => return Ok(()),
            Wakeup::Ended(_) => return Err(ReplayFailure::NotStarted),
            Wakeup::Signal(number) => launcher.resume(Leash::Free, number)?,
            _ => launcher.resume(Leash::Free, 0)?,
        }
    }
}

fn map_area(thread: Tracee, registers: &General, waiter: &TraceWaiter) -> Outcome<Area> {
    let maps = maps_of(thread.0, "maps")?;
    let vdso = maps.iter().find(|map| map.pathname == MMapPath::Vdso).map(range_of).unwrap_or_default();
    let memory = ProcessMemory::open(thread.0).ok_or_else(io::Error::last_os_error)?;
    let mut gate = CodeOverlay::default();
    gate.put(&memory, registers.pc(), &GATE);
    let call =
        |number, arguments: &[u64]| Outcome::Ok(call_through(waiter, registers.pc(), thread, number, arguments)??);
    let (access, flags) = ((PROT_READ | PROT_WRITE) as u64, (MAP_PRIVATE | MAP_ANONYMOUS) as u64);
    let start = call(libc::SYS_mmap, &[vdso.end + ABOVE_VDSO, AREA_SIZE + SPARE_SIZE, access, flags, u64::MAX])?;
    call(libc::SYS_mprotect, &[start + AREA_SIZE, SPARE_SIZE, access | PROT_EXEC as u64])?;
    call(libc::SYS_mprotect, &[start, CODE_SIZE, (PROT_READ | PROT_EXEC) as u64])?;
    gate.lift(&memory);
    registers.give_to(thread)?;
    let area = Area::new(start, vdso).map_err(io::Error::other)?;
    memory.write(start, &area.code)?;
    Ok(area)
}

impl Front {
    /// For a process that is stopped in its `exec`.
    pub fn begin(pid: Pid, waiter: Rc<TraceWaiter>, setup: &RecorderSetup) -> Outcome<Self> {
        let thread = Tracee(pid);
        thread.resume(Leash::ToCall, 0)?;
        waiter.soon(thread)?;
        let registers = General::of(thread)?.outside_call();
        if !registers.is_64_bit() {
            return Err(ReplayFailure::OtherProcessor);
        }
        let blocked = thread.blocked_signals()?;
        thread.block_signals(!(1 << (libc::SIGTRAP - 1)))?;
        let area = map_area(thread, &registers, &waiter)?;
        thread.block_signals(blocked)?;

        let state = ThreadAtMoment { registers, number: 1, ..ThreadAtMoment::default() };
        let mut front = Self {
            space: Space::open(pid, Rc::new(area), waiter)?,
            tape: Rc::new(Tape::new(setup.limit)?),
            timeline: Timeline::default(),
            unrecordable: None,
            status: None,
            patches: CodeOverlay::default(),
            threads: [(pid, LiveThread { state, ..LiveThread::default() })].into(),
            current: pid,
            has_run: false,
            traps: PlantedTraps::for_front(),
            pacing: Default::default(),
            shortcuts: Default::default(),
            memory: Default::default(),
            births: 1,
            shuffler: setup.order.clone().map(Shuffler::new),
        };
        front.hook_vdso()?;
        for map in maps_of(pid, "maps")? {
            if map.inode != 0 && map.perms.contains(MMPermissions::EXECUTE) {
                let path = path_of(pid, &map)?;
                front.tape.keep(File::open(&path)?, &path)?;
                front.trap_unrepeatable(&path, &range_of(&map), map.offset);
            }
        }
        front.checkpoint(false)?;
        Ok(front)
    }

    /// The program runs on as it is. The current thread must not have run since the last event.
    pub(super) fn end_recording(&mut self, why: Unrecordable) {
        if self.is_recording() {
            self.mark_without_fork();
            self.unrecordable = Some(why);
            self.discard_breakpoints();
            self.patches.lift(&self.space.memory);
        }
    }
}
