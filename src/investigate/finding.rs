//! What is wrong with a program, as data. `render/findings.rs` has the words.

use super::blocking::Waits;
use crate::model::{Access, Frame, HeapBlock, Pid, TestFailure, ThreadId};
use serde::Serialize;

/// What was seen is kept apart from what is only [likely](Self::likely).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub problem: Problem,
    pub seen: Vec<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    Crash {
        signal: String,
        fault: Fault,
    },
    Abort(Abort),
    /// One that no fault explains.
    Signal {
        name: String,
        origin: SignalOrigin,
    },
    Sanitizer(SanitizerError),
    TestFailed(Box<TestFailure>),
    /// Of one thread, whose mutex it holds itself or has lost its owner.
    LoneDeadlock(ThreadId),
    Deadlock {
        threads: usize,
    },
    /// Every thread waits, and nothing can end that.
    Stuck {
        threads: usize,
        child_may_have_alarm: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The debugger gave no details of the signal.
    Unexplained,
    /// `Access::Any` is an access whose direction is unknown.
    BadAccess {
        access: Access,
        address: u64,
        meaning: BadAddress,
    },
    /// The pc is where there is no code.
    NoCode {
        pc: u64,
    },
    /// With the symbol that was there. It is a call if there is no `access`.
    InUnloadedLibrary {
        access: Option<Access>,
        address: u64,
        /// It is one of these.
        libraries: Vec<String>,
        symbol: Option<String>,
    },
    BadReturn {
        target: Option<u64>,
    },
    BadCall {
        target: Option<u64>,
    },
    GeneralProtection,
    DivisionByZero,
    QuotientOverflow,
    Arithmetic,
    CompilerTrap,
    UnsupportedInstruction,
    IllegalInstruction,
}

/// What is wrong with an address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BadAddress {
    /// Or a small offset from it.
    Null,
    StackOverflow,
    /// No address can have this value, and these, its bytes, are printable.
    Text(Vec<u8>),
    NotCanonical,
    Misaligned {
        alignment: u64,
    },
    /// Mapped, with nothing behind it.
    Unbacked,
    ReadOnly,
    Protected,
    Unmapped,
    /// One of the last two.
    Inaccessible,
}

/// Any `message` is the C or C++ library's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Abort {
    PureVirtualCall,
    StackSmashing,
    Fortified,
    Assertion {
        condition: String,
    },
    /// An assertion whose message has no condition that we can find.
    OtherAssertion {
        message: String,
    },
    LibraryAssertion {
        message: String,
    },
    DoubleFree {
        message: String,
    },
    HeapDamage {
        message: String,
    },
    Called {
        caller: Option<String>,
    },
    JoinableThread,
    TerminateWithoutException,
    Uncaught {
        type_name: String,
        what: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignalOrigin {
    Unknown,
    BrokenPipe,
    Itself,
    Process(Pid),
    BreakpointInstruction,
}

/// In the sanitizer's words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SanitizerError {
    Titled(String),
    UndefinedBehaviour(String),
    Leak {
        total: String,
    },
    Memcheck(String),
    MemcheckLeak {
        bytes: u64,
    },
    /// The report went somewhere that we do not read.
    Unread,
}

/// One fact, and the frames of the user's code that go with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evidence {
    pub fact: Fact,
    pub frames: Vec<Frame>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact {
    /// The stack has more than `frames`, and no fixed cycle.
    DeepStack {
        frames: usize,
    },
    LargeFrame {
        depth: usize,
        bytes: u64,
    },
    /// `functions` call each other in this order. The frame is the one that called the first.
    Recursion {
        functions: Vec<String>,
        depth: usize,
    },
    /// The frame is that of the last call that closed a library while this one was there.
    LibraryClosed,
    /// With `has_bad_pointer`, the address that the crash was at is among the allocator's records in that block.
    FreedPointer {
        path: String,
        address: u64,
        has_bad_pointer: bool,
    },
    /// The same, of blocks that no variable is known to point to.
    PointerFromFreed {
        example: u64,
    },
    /// With nothing `damaged`, it is that of the room at the heap's end.
    DamagedHeader {
        damaged: Option<BlockName>,
        size_word: u64,
        before: Option<BlockName>,
    },
    DamagedLink {
        block: Option<BlockName>,
        size: u64,
    },
    /// Though the allocator has refused a pointer.
    SoundHeap,
    /// The frames are those of an error that the program has gone on from.
    ErrorBehind,
    ReachedNoexcept,
    /// The stack is unwound. The frame is that of the thread's last throw.
    LastThrow,
    /// The stack is unwound, and nothing tells where the exception came from.
    ThrowUnknown {
        type_name: String,
    },
    /// The exception is being thrown again. The frame is that of the throw before.
    FirstThrow,
    /// A line of what a test framework has printed.
    TestMessage(String),
    MoreOfTestMessage {
        lines: usize,
    },
    NoTestMessage,
    /// A line of a sanitizer's report. One that `is_open` ends in mid-sentence, and its stack completes it.
    SanitizerSection {
        heading: String,
        is_open: bool,
    },
    Joins {
        thread: ThreadId,
        other: ThreadId,
    },
    AwaitsMutex {
        thread: ThreadId,
        address: u64,
        name: ObjectName,
        holder: Holder,
    },
    /// `alike` more threads wait for the same at the same place.
    Awaits {
        thread: ThreadId,
        alike: usize,
        awaited: Awaited,
    },
    StuckChild {
        pid: Pid,
        is_deadlocked: bool,
        waits: Waits,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockName {
    pub block: HeapBlock,
    /// Of a pointer to it.
    pub path: Option<String>,
    pub class: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Awaited {
    Object {
        primitive: Primitive,
        address: u64,
        name: ObjectName,
        holder: Option<ThreadId>,
    },
    Thread(Option<ThreadId>),
    /// With the descriptor.
    PipeData(u64),
    PipeRoom(u64),
    Child,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    StaticGuard,
    Once,
    Future,
    Latch,
    Barrier,
    Semaphore,
    SharedMutex,
    ConditionVariable,
    Mutex,
    Atomic,
    Futex,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ObjectName {
    Global(String),
    /// An expression in a frame of the waiting thread.
    Local(String),
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Itself,
    Thread(ThreadId),
    Gone(Pid),
}

/// The usual reason for a problem. Nothing that was seen proves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inference {
    TextOverPointer,
    WildPointer,
    BeyondMappedFile,
    WriteToConstant,
    OverwrittenReturnAddress,
    StaleFunctionPointer,
    DeliberateTrap,
    NewerProcessor,
    ObjectOutsideLifetime,
    LocalBufferOverflow,
    EarlierHeapDamage,
    UseAfterFree,
    WriteAfterFree,
    HeapOverflow,
    NoBlock,
}

/// The names are part of the `diagnose` subcommand's JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    NullPointer,
    BadAddress,
    BadJump,
    StackOverflow,
    DivisionByZero,
    Arithmetic,
    IllegalInstruction,
    UncaughtException,
    Terminate,
    Assertion,
    HeapCorruption,
    BufferOverflow,
    PureVirtualCall,
    Abort,
    Sanitizer,
    Leak,
    Deadlock,
    Signal,
    TestFailure,
}

impl Finding {
    pub fn new(problem: Problem) -> Self {
        Self { problem, seen: Vec::new() }
    }

    pub fn add(&mut self, fact: Fact, frames: impl IntoIterator<Item = Frame>) {
        self.seen.push(Evidence { fact, frames: frames.into_iter().collect() });
    }

    /// Whether it stands for a long report on stderr.
    pub fn is_digest(&self) -> bool {
        match &self.problem {
            Problem::Sanitizer(error) => {
                !matches!(error, SanitizerError::Memcheck(_) | SanitizerError::MemcheckLeak { .. })
            }
            _ => false,
        }
    }

    pub fn likely(&self) -> Option<Inference> {
        let is_crash = matches!(self.problem, Problem::Crash { .. });
        let from_heap = |evidence: &Evidence| match evidence.fact {
            Fact::DamagedHeader { before: Some(_), .. } => Some(Inference::HeapOverflow),
            Fact::SoundHeap => Some(Inference::NoBlock),
            Fact::DamagedLink { .. } => Some(Inference::WriteAfterFree),
            Fact::FreedPointer { .. } | Fact::PointerFromFreed { .. } if is_crash => Some(Inference::UseAfterFree),
            _ => None,
        };
        self.seen.iter().find_map(from_heap).or(self.problem.likely())
    }

    pub fn kind(&self) -> FindingKind {
        match &self.problem {
            Problem::Crash { fault, .. } => fault.kind(),
            Problem::Abort(abort) => abort.kind(),
            Problem::Signal { .. } => FindingKind::Signal,
            Problem::Sanitizer(SanitizerError::Leak { .. } | SanitizerError::MemcheckLeak { .. }) => FindingKind::Leak,
            Problem::Sanitizer(_) => FindingKind::Sanitizer,
            Problem::TestFailed(_) => FindingKind::TestFailure,
            Problem::LoneDeadlock(_) | Problem::Deadlock { .. } | Problem::Stuck { .. } => FindingKind::Deadlock,
        }
    }
}

impl Problem {
    fn likely(&self) -> Option<Inference> {
        match self {
            Self::Crash { fault, .. } => fault.likely(),
            Self::Abort(Abort::PureVirtualCall) => Some(Inference::ObjectOutsideLifetime),
            Self::Abort(Abort::StackSmashing) => Some(Inference::LocalBufferOverflow),
            Self::Abort(Abort::HeapDamage { .. }) => Some(Inference::EarlierHeapDamage),
            _ => None,
        }
    }
}

impl Fault {
    fn kind(&self) -> FindingKind {
        match self {
            Self::BadAccess { meaning: BadAddress::Null, .. } => FindingKind::NullPointer,
            Self::BadAccess { meaning: BadAddress::StackOverflow, .. } => FindingKind::StackOverflow,
            Self::InUnloadedLibrary { access: None, .. } => FindingKind::BadJump,
            Self::InUnloadedLibrary { .. } | Self::BadAccess { .. } | Self::Unexplained | Self::GeneralProtection => {
                FindingKind::BadAddress
            }
            Self::NoCode { .. } | Self::BadReturn { .. } | Self::BadCall { .. } => FindingKind::BadJump,
            Self::DivisionByZero => FindingKind::DivisionByZero,
            Self::QuotientOverflow | Self::Arithmetic => FindingKind::Arithmetic,
            Self::CompilerTrap | Self::UnsupportedInstruction | Self::IllegalInstruction => {
                FindingKind::IllegalInstruction
            }
        }
    }

    fn likely(&self) -> Option<Inference> {
        match self {
            Self::BadAccess { meaning: BadAddress::Text(_), .. } => Some(Inference::TextOverPointer),
            Self::BadAccess { meaning: BadAddress::NotCanonical, .. } => Some(Inference::WildPointer),
            Self::BadAccess { meaning: BadAddress::Unbacked, .. } => Some(Inference::BeyondMappedFile),
            Self::BadAccess { meaning: BadAddress::ReadOnly, .. } => Some(Inference::WriteToConstant),
            Self::BadReturn { .. } => Some(Inference::OverwrittenReturnAddress),
            Self::BadCall { .. } => Some(Inference::StaleFunctionPointer),
            Self::CompilerTrap => Some(Inference::DeliberateTrap),
            Self::UnsupportedInstruction => Some(Inference::NewerProcessor),
            _ => None,
        }
    }
}

impl Abort {
    fn kind(&self) -> FindingKind {
        match self {
            Self::PureVirtualCall => FindingKind::PureVirtualCall,
            Self::StackSmashing | Self::Fortified => FindingKind::BufferOverflow,
            Self::Assertion { .. } | Self::OtherAssertion { .. } | Self::LibraryAssertion { .. } => {
                FindingKind::Assertion
            }
            Self::DoubleFree { .. } | Self::HeapDamage { .. } => FindingKind::HeapCorruption,
            Self::Called { .. } => FindingKind::Abort,
            Self::JoinableThread | Self::TerminateWithoutException => FindingKind::Terminate,
            Self::Uncaught { .. } => FindingKind::UncaughtException,
        }
    }
}
