//! What a debugger asks of a resume, and what it hears back. Both are the same at the front and in the past.

use super::x86_64::probes::TrapScreen;
use super::x86_64::watches::HardwareWatch;
use crate::model::{Pid, Sieve};
use crate::os::SIGNAL_INFO_SIZE;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

/// A birth is told as this signal, which both debuggers pass on by themselves.
pub const BIRTH_SIGNAL: i32 = libc::SIGURG;

#[derive(Debug, Clone, Default)]
pub struct Orders {
    pub breakpoints: BTreeSet<u64>,
    pub sieves: Vec<Rc<Sieve>>,
    pub watches: Vec<HardwareWatch>,
    /// The thread that is to step, and the code that it steps on through.
    pub step: Option<(Pid, Range<u64>)>,
    /// The threads that were named, with the signal that each is to get, or 0.
    pub named: BTreeMap<Pid, i32>,
    /// No others are to run.
    pub is_locked: bool,
}

pub fn screened(breakpoints: impl IntoIterator<Item = u64>, sieves: &[Rc<Sieve>]) -> BTreeMap<u64, Option<TrapScreen>> {
    let screen_at = |address| sieves.iter().find(|sieve| sieve.site == address).cloned().map(TrapScreen::Sieve);
    breakpoints.into_iter().map(|address| (address, screen_at(address))).collect()
}

impl Orders {
    pub fn stepping(&self) -> Option<Pid> {
        self.step.as_ref().map(|(thread, _)| *thread)
    }

    pub fn lets_run(&self, thread: Pid) -> bool {
        !self.is_locked || self.named.contains_key(&thread)
    }

    pub fn steps_on_at(&self, pc: u64) -> bool {
        self.step.as_ref().is_some_and(|(_, range)| range.contains(&pc)) && !self.breakpoints.contains(&pc)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tidings {
    Breakpoint(Pid),
    Stepped(Pid),
    Watched(Pid, HardwareWatch),
    Signalled(Pid, Siginfo),
    Paused(Pid),
    /// The program has moved in time, and the server is to ask why.
    Travelled(Pid),
    /// A debugger numbers threads as it hears of them.
    Born(Pid),
    Executed,
    /// With its wait status.
    Ended(i32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Siginfo(pub [u8; SIGNAL_INFO_SIZE]);

impl Siginfo {
    fn int(&self, index: usize) -> i32 {
        i32::from_le_bytes(self.0.as_chunks().0[index])
    }

    /// As `kill` would make it.
    pub fn of_number(number: i32) -> Self {
        let mut bytes = [0; SIGNAL_INFO_SIZE];
        bytes[..4].copy_from_slice(&number.to_le_bytes());
        Self(bytes)
    }

    pub fn number(&self) -> i32 {
        self.int(0)
    }

    pub fn code(&self) -> i32 {
        self.int(2)
    }

    pub fn address(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[2])
    }

    pub fn is_from_recorder(&self) -> bool {
        self.code() == libc::SI_TKILL && self.int(4) as Pid == std::process::id()
    }

    /// Whether the instruction that the thread ran has caused it.
    pub fn is_fault(&self) -> bool {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
        self.code() > 0 && [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP].contains(&self.number())
    }

    pub fn is_from_trap_instruction(&self) -> bool {
        self.number() == libc::SIGTRAP && self.code() == libc::SI_KERNEL
    }

    /// Of a step or a watchpoint.
    pub fn is_from_debug_register(&self) -> bool {
        self.number() == libc::SIGTRAP && [libc::TRAP_BRKPT, libc::TRAP_TRACE, libc::TRAP_HWBKPT].contains(&self.code())
    }

    /// Whether programs use it routinely, so that it is delivered with no stop.
    pub fn is_quiet(&self) -> bool {
        use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGIO, SIGPROF, SIGURG, SIGVTALRM, SIGWINCH};
        const THREAD_LIBRARYS: [i32; 2] = [32, 33];
        let routine = [SIGALRM, SIGVTALRM, SIGPROF, SIGWINCH, SIGURG, SIGIO, SIGCONT];
        if self.number() == SIGCHLD {
            return ![libc::CLD_KILLED, libc::CLD_DUMPED].contains(&self.code());
        }
        routine.contains(&self.number()) || THREAD_LIBRARYS.contains(&self.number())
    }
}
