//! What our own recorder has to tell.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::PathBuf;

/// Why a recording has ended while its program went on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unrecordable {
    /// By its name, with the request if it is one like `ioctl`.
    Call {
        name: String,
        request: Option<u64>,
    },
    SharedMemory,
    HugeMapping,
    /// In bytes.
    Limit(u64),
    /// What it ran since its last system call is lost.
    Killed,
    /// With the system's words.
    Failed(String),
}

/// Why a replay has no answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplayFailure {
    /// It has not done what the recorded run did, at this instruction.
    Diverged(u64),
    FileChanged(PathBuf),
    /// A traced process did not stop when it had to.
    Stuck,
    /// A checkpoint or a replay was ended from outside.
    Killed,
    /// With the system's words.
    System(String),
    Interrupted,
    /// With the recorder's last words.
    Gone(Vec<String>),
    /// The program's code does not fit the room for its translation.
    TooMuchCode,
    /// The launcher could not become the program.
    NotStarted,
    /// The program is not one for x86-64.
    OtherProcessor,
}

impl From<std::io::Error> for ReplayFailure {
    fn from(error: std::io::Error) -> Self {
        const NO_SUCH_PROCESS: i32 = 3;
        if error.raw_os_error() == Some(NO_SUCH_PROCESS) { Self::Killed } else { Self::System(error.to_string()) }
    }
}

/// Who has written a program's memory, other than its own code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    Kernel,
    Debugger,
    Recorder,
    /// One of its own that a replay does not run.
    Instruction,
}

/// A breakpoint's condition, count or log as code, which the recorder runs in the place of a stop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sieve {
    /// The breakpoint's address.
    pub site: u64,
    pub start: u64,
    /// First comes a word for the recorder to fill, with where to go on if there is no stop. Last comes a trap, which
    /// is reached with the program's registers.
    pub code: Vec<u8>,
    /// From a fault anywhere in it, a thread can be sent here, on to that trap.
    pub bail: u64,
}

/// The memory for sieves, which every moment of a recorded run has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SieveRoom {
    pub code: Range<u64>,
    /// Its top.
    pub stack: u64,
    pub ring: u64,
}

/// Which thread runs when, in a run whose threads are shuffled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadOrder {
    pub seed: u64,
    /// Of the switches that the seed would force, only those with these ids are made.
    pub kept: Option<Vec<u64>>,
}

impl ThreadOrder {
    /// The seed that forces no switch.
    pub const UNFORCED: u64 = 0;

    pub fn of_seed(seed: u64) -> Self {
        Self { seed, kept: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SwitchPoint {
    /// Taking a lock is one.
    BeforeAtomic,
    /// Releasing a lock is one.
    AfterStore,
    AfterCall,
    AfterSpawn,
    ThreadStart,
}

/// A thread at a point where another may take over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadAtPoint {
    /// From 1, in the order of their births.
    pub thread: usize,
    pub point: SwitchPoint,
    /// An address in each call, innermost first.
    pub stack: Vec<u64>,
    /// The lock or atomic.
    pub object: Option<u64>,
}

/// A thread that could have gone on was held back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForcedSwitch {
    /// The same in every run with the seed.
    pub id: u64,
    pub held: ThreadAtPoint,
    /// The new place that another thread has come to meanwhile: the first at the same object, or else the last.
    pub other: Option<ThreadAtPoint>,
}
