//! What a replay is to stop for.

use crate::model::{Author, Pid, Sieve};
use crate::replay::engine::orders::Siginfo;
use crate::replay::messages::Milestone;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WatchedRange {
    pub range: Range<u64>,
    pub sees_reads: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Interests {
    pub breakpoints: BTreeSet<u64>,
    pub sieves: Vec<Rc<Sieve>>,
    /// A thread, and the instructions at which only some of its passes count.
    pub milestones: (Pid, BTreeMap<u64, Milestone>),
    pub watches: Vec<WatchedRange>,
    /// Whether the watches also see what the kernel and the debugger write.
    pub sees_effects: bool,
    /// Each instruction of this thread.
    pub stepped: Option<Pid>,
    /// The passes of this instruction are counted, in [`super::Replayer::passes_left`].
    pub counted: Option<u64>,
    pub signals: bool,
    pub sees_switches: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encounter {
    Goal,
    /// Before the instruction, as are the next two.
    Breakpoint,
    Instruction,
    /// No passes are left.
    Counted,
    /// After the access, with an address in the watch. The author is `None` for the program's own.
    Watch(u64, Option<Author>),
    /// A stop that is no hit: at a milestone in another activation, or at a write near a large watch.
    NearMiss,
    /// The address space has changed, which only a watch that sees effects is told.
    Remapped,
    Signal(Siginfo),
    /// The time that was set has come, and a later replay could well find this place.
    Alarm,
    /// The time has come, and no such place.
    NoAlarm,
    /// Another thread runs next.
    Switched,
    /// A survey's next record does not fit.
    FullLog,
}
