//! What the server and the recorder say to each other, as a line of JSON each.

use crate::model::{Author, ForcedSwitch, Pid, ReplayFailure, RunError, Sieve, SieveRoom, ThreadOrder, Unrecordable};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const ROLE: &str = "__record";
/// In the recorder's folder.
pub const SOCKET: &str = "stub";
/// A log of this size stays in the processor's cache.
pub const MAX_LOG_WORDS: u64 = 1 << 17;
/// In the place of a block's number. The result's two registers follow.
pub const RETURN_RECORD: u32 = u32::MAX;
pub const RETURN_RECORD_WORDS: usize = 3;
/// The same for the first of a plan's entries, and so on. Three arguments follow.
pub const FIRST_ENTRY_RECORD: u32 = u32::MAX - 64;
pub const ENTRY_RECORD_WORDS: usize = 4;

/// The recorder's first argument. The launcher's command follows.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecorderSetup {
    /// Of the log, in bytes.
    pub limit: u64,
    /// For LLDB, which takes a program with another to be on another machine, and then misses what an `exec` loads.
    pub triple: String,
    pub order: Option<ThreadOrder>,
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
    Switches,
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
    /// The next journey leads to the latest write that was found.
    MakeWriteDestination,
    /// Adds the latest write that was found to the waypoints, or else the moment that is shown.
    AddWaypoint,
    ForgetWaypoints,
    EndSearch,
    Tour(TourRequest),
    /// Begins to follow what this memory holds back from here. `EndSearch` ends that too.
    Pursue(Range<u64>),
    /// A write to that memory means that what is followed had not been written yet.
    NextClue(Option<Range<u64>>),
    FollowOperand(usize),
}

/// About a replay of the server's own, which leaves the program where it is.
#[derive(Debug, Serialize, Deserialize)]
pub enum TourRequest {
    Begin,
    Survey(SurveyPlan),
    Lap(LapPlan),
    GoTo(Sightseeing),
    Keep,
    GoToBookmark,
    Look,
    Counts,
    /// It ends here, which is where the next journey leads.
    MakeDestination,
    ForgetDestination,
    End,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SurveyPlan {
    pub kind: SurveyKind,
    /// The blocks that begin here are counted or logged.
    pub code: Vec<Range<u64>>,
    pub calls: LoggedCalls,
}

/// Calls that are logged with their arguments and results, whatever else is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LoggedCalls {
    pub entries: Vec<u64>,
    /// The code that they return from. All returns in it are logged.
    pub code: Range<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SurveyKind {
    Counts,
    Blocks,
    BlocksAndResults,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LapPlan {
    /// The room in the log. With any, the lap also ends when another thread is to run.
    pub words: u64,
    pub until: Vec<u64>,
    /// The passes of those that do not count.
    pub skipped: u64,
    /// The recording counts as over at the waypoint with this index.
    pub last: Option<usize>,
}

/// What a tour has run through at one request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lap {
    pub process: Pid,
    pub thread: Pid,
    /// In the process, until the next request.
    pub log: Range<u64>,
    /// Of its first record.
    pub position: u64,
    /// The starts and ends of those that are new, in the order of their numbers.
    pub blocks: Vec<(u64, u64)>,
    /// The code that threads have yet to run, of blocks that are counted or logged already.
    pub unfinished: Vec<(Pid, Range<u64>)>,
    /// The thread that runs next, and where.
    pub current: Pid,
    pub pc: u64,
    pub end: LapEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LapEnd {
    Arrived,
    Full,
    Switched,
    /// At the end of the recording.
    Over,
    /// It can go on only from its bookmark.
    Interrupted,
}

/// Its start, its end, and how often it was begun.
pub type BlockCount = (u64, u64, u64);

#[derive(Debug, Serialize, Deserialize)]
pub enum RecorderAnswer {
    Status(RecorderStatus),
    Switches(Vec<ForcedSwitch>),
    Sight(Sight),
    Write(Option<FoundWrite>),
    Lap(Lap),
    Counts(Vec<BlockCount>),
    Arrived(bool),
    Clue(Clue),
    Done,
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

impl RecorderStatus {
    /// Refuses if the program has run on beyond its recording.
    pub fn check_whole_run(&self) -> Result<(), RunError> {
        self.unrecordable.clone().map_or(Ok(()), |why| Err(RunError::NotRecordedThisFar(why)))
    }

    /// Refuses if the moment that is shown lies beyond the recording.
    pub fn check_up_to_here(&self) -> Result<(), RunError> {
        if self.is_past { Ok(()) } else { self.check_whole_run() }
    }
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

/// A moment that a survey has gone through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sightseeing {
    /// Of a record of its log.
    pub position: u64,
    /// An instruction soon after, if it is not just before that record.
    pub address: Option<u64>,
    pub thread: Pid,
}

/// One step back on the way of a value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clue {
    /// Just after a write, and else just before the instruction.
    pub sight: Sight,
    pub kind: ClueKind,
    /// The value has been a function's result since.
    pub has_returned: bool,
}

/// Only a write by the program and a load lead further by themselves.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ClueKind {
    Written {
        memory: Range<u64>,
        author: Option<Author>,
    },
    Loaded {
        memory: Range<u64>,
    },
    Computed {
        operands: Vec<OperandClue>,
        is_whole: bool,
    },
    Constant,
    /// A system call's result, or the like.
    Outside,
    /// These two are about the memory that was loaded, and their sights mean nothing.
    ReadOnly,
    Unwritten,
    Lost,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OperandClue {
    /// Just before its load, or before the return of the call whose result it is.
    pub sight: Sight,
    pub memory: Option<Range<u64>>,
}
