//! What the server and the recorder say to each other, as a line of JSON each.

use crate::model::{Author, Pid, ReplayFailure, Sieve, SieveRoom, Unrecordable};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const ROLE: &str = "__record";
/// In the recorder's folder.
pub const SOCKET: &str = "stub";

/// The recorder's first argument. The launcher's command follows.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecorderSetup {
    /// Of the log, in bytes.
    pub limit: u64,
    /// For LLDB, which takes a program with another to be on another machine, and then misses what an `exec` loads.
    pub triple: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RecorderRequest {
    /// These four have no answer, and can be sent at any time.
    Pause,
    WithdrawPause,
    /// Whether each new child is to be announced, and kept until it is let go.
    HoldChildren(bool),
    LetChildGo,
    Status,
    /// The debugger's next resume is this instead.
    GoBack(Journey),
    /// Until the next of its kind, these stand between the program and the debugger's breakpoints.
    UseSieves(Vec<Sieve>),
    /// Undoes what the debugger has done in the past.
    Restore,
    /// The program as it stands, or as it was last.
    Look,
    /// Begins a search back from here, which leaves the program where it is.
    FindWrites(Range<u64>),
    NextWrite,
    EndSearch,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RecorderAnswer {
    Status(RecorderStatus),
    Sight(Sight),
    Write(Option<FoundWrite>),
    Failed(ReplayFailure),
    /// No answer, but news.
    ChildHeld,
}

/// It ends at the latest moment at which any of these holds, or at a watchpoint.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Journey {
    pub breakpoints: Vec<u64>,
    /// It counts as a breakpoint.
    pub edge: Option<u64>,
    /// The thread that the rest is about.
    pub thread: Pid,
    pub milestones: Vec<Milestone>,
    pub is_one_instruction: bool,
}

/// An instruction, as one activation of its function runs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Milestone {
    pub address: u64,
    /// By its number in DWARF. In deeper activations it is below `least`.
    pub register: u16,
    pub least: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Landing {
    /// Before an instruction, which may be at a breakpoint too.
    Milestone,
    Breakpoint,
    /// Before an access to this address.
    Watch(u64),
    Start,
    /// It has come from the part of the run that was not recorded.
    LastRecorded,
    /// It has run out of the recording, and is at the present.
    Present,
    Failed(ReplayFailure),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RecorderStatus {
    pub program: Pid,
    /// The process whose memory is the program's at the moment that is shown.
    pub shown: Pid,
    pub is_past: bool,
    /// The program has come back to a stop at the front that was reported before.
    pub is_revisit: bool,
    /// Of the latest stop, if that was a move in time.
    pub landing: Option<Landing>,
    /// The `siginfo_t` of the latest stop, if that was a signal.
    pub signal: Option<Vec<u8>>,
    pub unrecordable: Option<Unrecordable>,
    pub has_read_clock: bool,
    pub sieve_room: SieveRoom,
    /// The sites of the sieves that no jump could be found to.
    pub unplaced: Vec<u64>,
    pub last_checkpoint: Option<Pid>,
}

/// A moment of the run. It can be read until the next request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sight {
    pub process: Pid,
    pub current: Pid,
    pub threads: Vec<RecordedThread>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedThread {
    pub id: Pid,
    /// From 1, in the order of their births.
    pub number: usize,
    /// By their numbers in DWARF.
    pub registers: Vec<u64>,
    pub vectors: Vec<[u8; 16]>,
    pub thread_pointer: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FoundWrite {
    /// Just after it.
    pub sight: Sight,
    /// One of those that it has written.
    pub address: u64,
    pub before: Vec<u8>,
    /// `None` for the program's own code.
    pub author: Option<Author>,
}
