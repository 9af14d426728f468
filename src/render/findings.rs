//! The words for what is wrong with a program.

use super::activity::tally;
use super::advice::ToolName::ValueHistory;
use super::advice::{HEAP_BLOCK, HISTORY_OF, LAUNCH_CHECKING, text_argument};
use super::places::Places;
use super::testing;
use super::text::{LineKind, Text};
use super::words::{count, join};
use crate::investigate::finding::{
    Abort, Awaited, BadAddress, BlockName, Evidence, Fact, Fault, Finding, FindingKind, Holder, Inference, ObjectName,
    Primitive, Problem, SanitizerError, SignalOrigin,
};
use crate::model::Access;
use crate::model::text::{clip, quote, quote_bytes};
use std::fmt;

/// The evidence, and what is likely.
pub fn details(text: &mut Text, places: &mut Places, finding: &Finding) {
    for evidence in &finding.seen {
        let mut line = fact(&evidence.fact);
        if !evidence.frames.is_empty() {
            let frames = join(evidence.frames.iter().map(|frame| places.function(frame)), ", from ");
            line += &format!("{} {frames}", joint(evidence).unwrap_or(":"));
        }
        text.quote_line(line.trim_end());
    }
    if let Some(inference) = finding.likely() {
        text.line(format!("likely: {inference}"));
    }
    if let Some(advice) = heap_advice(finding) {
        text.line_of(LineKind::Advice, advice);
    }
}

fn heap_advice(finding: &Finding) -> Option<String> {
    let checking =
        format!("{LAUNCH_CHECKING} stops at the first bad access, with no rebuild; it runs about 50 times slower");
    let of_fact = |evidence: &Evidence| match &evidence.fact {
        Fact::FreedPointer { path, .. } => Some(format!("who freed it: {}", HEAP_BLOCK.with(text_argument(path)))),
        Fact::DamagedHeader { before: Some(BlockName { block, .. }), .. } => {
            let header = format!("\"*(unsigned long*){:#x}\"", block.start + block.size);
            Some(format!("who wrote it: {}", HISTORY_OF.with(header)))
        }
        Fact::PointerFromFreed { .. } | Fact::DamagedLink { .. } => Some(checking.clone()),
        _ => None,
    };
    let is_of_heap = finding.kind() == FindingKind::HeapCorruption;
    finding.seen.iter().find_map(of_fact).or(is_of_heap.then(|| checking.clone()))
}

/// `the block at 0x10 (a Circle; shapes[0])`.
fn block_name(BlockName { block, path, class }: &BlockName) -> String {
    let known = join(path.iter().chain(class).map(|words| clip(words, 100)), ", a ");
    format!("block at {:#x}{}", block.start, if known.is_empty() { known } else { format!(" ({known})") })
}

/// The words that come before the evidence's frames, for a reader who gets those apart.
pub fn lead_in(evidence: &Evidence) -> String {
    fact(&evidence.fact) + joint(evidence).unwrap_or_default()
}

/// What makes one sentence of a fact and its frames, if they are one.
fn joint(evidence: &Evidence) -> Option<&'static str> {
    match evidence.fact {
        Fact::Joins { .. } | Fact::AwaitsMutex { .. } | Fact::Awaits { .. } => Some(", in"),
        Fact::Recursion { .. } if !evidence.frames.is_empty() => Some(", entered from"),
        Fact::LastThrow | Fact::LibraryClosed | Fact::FirstThrow | Fact::SanitizerSection { is_open: true, .. } => {
            Some("")
        }
        _ => None,
    }
}

fn fact(fact: &Fact) -> String {
    match fact {
        Fact::DeepStack { frames } => format!("the stack is more than {frames} frames deep, with no fixed cycle"),
        Fact::LargeFrame { depth, bytes } => {
            format!(
                "no recursion: the stack has {}, and the innermost takes {} kB",
                count(*depth, "frame"),
                bytes >> 10
            )
        }
        Fact::Recursion { functions, depth } => match &functions[..] {
            [first, _, ..] => format!("{} -> {first} repeats, about {depth} frames deep", functions.join(" -> ")),
            _ => format!("{} calls itself, about {depth} frames deep", functions.concat()),
        },
        Fact::LibraryClosed => "it was unloaded by a call in".into(),
        Fact::FreedPointer { path, address, has_bad_pointer } => {
            let source = if *has_bad_pointer { ", where the allocator has put the bad pointer" } else { "" };
            format!("{path} points to freed memory at {address:#x}{source}")
        }
        Fact::PointerFromFreed { example } => {
            format!("the bad pointer is what the allocator has put in a freed block, such as the one at {example:#x}")
        }
        Fact::DamagedHeader { damaged, size_word, before } => {
            let damaged = damaged.as_ref().map_or("free room at the heap's end".into(), block_name);
            let mut words = format!("the header of the {damaged} has the impossible size {size_word:#x}");
            if let Some(before) = before {
                words += &format!("; it follows the {}-byte {}", before.block.size, block_name(before));
            }
            words
        }
        Fact::DamagedLink { block: Some(name), size } => {
            format!("the freed {size}-byte {} has a bad link in its first 8 bytes", block_name(name))
        }
        Fact::DamagedLink { block: None, size } => {
            format!("a freed {size}-byte block had a bad link in its first 8 bytes, and has been allocated again")
        }
        Fact::SoundHeap => "no header in the heap is damaged".into(),
        Fact::ErrorBehind => "the program has gone on since the error".into(),
        Fact::ReachedNoexcept => "it reached a noexcept function or a destructor".into(),
        Fact::LastThrow => "the stack is unwound; this thread's last throw was in".into(),
        Fact::ThrowUnknown { type_name } => {
            format!("the stack is unwound; a breakpoint on `throw {type_name}` stops where it is thrown")
        }
        Fact::FirstThrow => "it is being thrown again; this thread threw the same in".into(),
        Fact::TestMessage(line) => line.clone(),
        Fact::MoreOfTestMessage { lines } => testing::lines_left_out(*lines),
        Fact::NoTestMessage => "the framework's message is not on stdout in its usual form".into(),
        Fact::SanitizerSection { heading, .. } => heading.clone(),
        Fact::Joins { thread, other } => format!("thread {thread} joins thread {other}"),
        Fact::AwaitsMutex { thread, address, name, holder } => {
            let mutex = match name {
                ObjectName::Global(name) => name.clone(),
                ObjectName::Local(path) => format!("{path} ({address:#x})"),
                ObjectName::Unknown => format!("the mutex at {address:#x}"),
            };
            let holder = match holder {
                Holder::Itself => "which it holds itself".into(),
                Holder::Thread(holder) => format!("held by thread {holder}"),
                Holder::Gone(owner) => format!("whose owner (tid {owner}) is gone without unlocking it"),
            };
            format!("thread {thread} waits for {mutex}, {holder}")
        }
        Fact::Awaits { thread, alike: 0, awaited: what } => format!("thread {thread} waits {}", awaited(what)),
        Fact::Awaits { thread, alike, awaited: what } => {
            format!("thread {thread} and {alike} more wait {}", awaited(what))
        }
        Fact::StuckChild { pid, is_deadlocked: true, .. } => format!("child process {pid} is in a deadlock of its own"),
        Fact::StuckChild { pid, waits, .. } => format!("child process {pid} is stuck too: {}", tally(waits)),
    }
}

fn awaited(awaited: &Awaited) -> String {
    match awaited {
        Awaited::Object { primitive, address, name, holder } => {
            let mut words = match name {
                ObjectName::Global(name) | ObjectName::Local(name) => format!("on the {primitive} {name}"),
                ObjectName::Unknown if *primitive == Primitive::StaticGuard => "on the guard of a static".into(),
                ObjectName::Unknown => format!("on the {primitive} at {address:#x}"),
            };
            if let Some(holder) = holder {
                words += &format!(", held by thread {holder}");
            }
            words
        }
        Awaited::Thread(Some(other)) => format!("to join thread {other}"),
        Awaited::Thread(None) => "to join a thread".into(),
        Awaited::PipeData(descriptor) => format!("on an empty pipe (descriptor {descriptor}) that nobody else writes"),
        Awaited::PipeRoom(descriptor) => format!("on a full pipe (descriptor {descriptor}) that nobody else reads"),
        Awaited::Child => "for a child process".into(),
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::StaticGuard => "guard of the static",
            Self::Once => "call_once flag",
            Self::Future => "future",
            Self::Latch => "latch",
            Self::Barrier => "barrier",
            Self::Semaphore => "semaphore",
            Self::SharedMutex => "shared_mutex",
            Self::ConditionVariable => "condition variable",
            Self::Mutex => "mutex",
            Self::Atomic => "atomic",
            Self::Futex => "futex",
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crash { signal, fault: Fault::Unexplained } => write!(out, "crashed: {signal}"),
            Self::Crash { signal, fault: cause } => write!(out, "crashed: {signal} {}", fault(cause)),
            Self::Abort(cause) => write!(out, "aborted: {}", abort(cause)),
            Self::Signal { name, origin } => write!(out, "received {name}{}", signal_origin(*origin)),
            Self::Sanitizer(SanitizerError::Titled(title)) => out.write_str(title),
            Self::Sanitizer(SanitizerError::UndefinedBehaviour(error)) => {
                write!(out, "UndefinedBehaviorSanitizer: {}", clip(error, 300))
            }
            Self::Sanitizer(SanitizerError::Leak { total }) => write!(out, "LeakSanitizer: {total}"),
            Self::Sanitizer(SanitizerError::Memcheck(title)) => write!(out, "Valgrind: {}", clip(title, 300)),
            Self::Sanitizer(SanitizerError::MemcheckLeak { bytes }) => {
                write!(out, "Valgrind: {} leaked", count(*bytes, "byte"))
            }
            Self::Sanitizer(SanitizerError::Unread) => {
                out.write_str("a sanitizer reported an error, but not on the stderr that we read")
            }
            Self::TestFailed(failure) => out.write_str(&testing::failure(failure)),
            Self::LoneDeadlock(thread) => write!(out, "deadlock: thread {thread} can never get its mutex"),
            Self::Deadlock { threads } => write!(out, "deadlock: {threads} threads can never go on"),
            Self::Stuck { child_may_have_alarm: true, .. } => {
                out.write_str("deadlock: stuck for ever, unless its child has set an alarm, which cannot be seen")
            }
            Self::Stuck { threads: 1, .. } => out.write_str("deadlock: stuck for ever; nothing can end its wait"),
            Self::Stuck { threads, .. } => {
                write!(out, "deadlock: stuck for ever; nothing can end the waits of its {threads} threads")
            }
        }
    }
}

fn signal_origin(origin: SignalOrigin) -> String {
    match origin {
        SignalOrigin::Unknown => String::new(),
        SignalOrigin::BrokenPipe => ": it wrote to a pipe or socket that nobody reads".into(),
        SignalOrigin::Itself => ", which it sent to itself".into(),
        SignalOrigin::Process(sender) => format!(" from process {sender}"),
        SignalOrigin::BreakpointInstruction => ": the program has a breakpoint instruction of its own".into(),
    }
}

fn verb(access: Access) -> &'static str {
    match access {
        Access::Write => "writing",
        Access::Read => "reading",
        Access::Any => "accessing",
    }
}

fn fault(fault: &Fault) -> String {
    let or_unknown = |target: &Option<u64>| target.map_or("a bad address".into(), |target| format!("{target:#x}"));
    match fault {
        Fault::Unexplained => String::new(),
        Fault::BadAccess { access, address, meaning } => {
            format!("{} {address:#x} ({})", verb(*access), bad_address(*address, meaning))
        }
        Fault::InUnloadedLibrary { access, address, libraries, symbol } => {
            let library = clip(&libraries.join(" or "), 200).into_owned();
            let symbol = symbol.as_ref().map(|symbol| format!("{} ", clip(symbol, 120))).unwrap_or_default();
            format!("{} {address:#x} ({symbol}in {library}, which was unloaded)", access.map_or("executing", verb))
        }
        Fault::NoCode { pc: 0 } => "executing 0x0 (a call through a null function pointer)".into(),
        Fault::NoCode { pc } => format!("executing {pc:#x} (a call or return to where there is no code)"),
        Fault::BadReturn { target } => format!("returning to {} (not an address)", or_unknown(target)),
        Fault::BadCall { target } => format!("calling {} (not an address)", or_unknown(target)),
        Fault::GeneralProtection => "(a general protection fault, which has no address)".into(),
        Fault::DivisionByZero => "(integer division by zero)".into(),
        Fault::QuotientOverflow => "(the quotient overflows, as in INT_MIN / -1)".into(),
        Fault::Arithmetic => "(arithmetic fault)".into(),
        Fault::CompilerTrap => "(a trap that the compiler put here)".into(),
        Fault::UnsupportedInstruction => "(this processor refuses the instruction)".into(),
        Fault::IllegalInstruction => "(illegal instruction)".into(),
    }
}

fn bad_address(address: u64, meaning: &BadAddress) -> String {
    match meaning {
        BadAddress::Null if address == 0 => "null pointer".into(),
        BadAddress::Null => format!("null pointer + {address}"),
        BadAddress::StackOverflow => "stack overflow".into(),
        BadAddress::Text(bytes) => format!("not an address; as text it is {}", quote_bytes(bytes)),
        BadAddress::NotCanonical => "not an address".into(),
        BadAddress::Misaligned { alignment } => format!("not aligned to {alignment} bytes"),
        BadAddress::Unbacked => "mapped, with nothing behind it".into(),
        BadAddress::ReadOnly => "read-only memory".into(),
        BadAddress::Protected => "protected memory".into(),
        BadAddress::Inaccessible => "unmapped memory, or protected".into(),
        BadAddress::Unmapped => "unmapped memory".into(),
    }
}

fn abort(abort: &Abort) -> String {
    let cause = match abort {
        Abort::Uncaught { type_name, what: None } => return format!("uncaught {type_name}"),
        Abort::Uncaught { type_name, what: Some(what) } => {
            return format!("uncaught {type_name}: {}", quote(&clip(what, 300)));
        }
        Abort::PureVirtualCall => "pure virtual call".into(),
        Abort::StackSmashing => "stack smashing detected: this function's canary was overwritten".into(),
        Abort::Fortified => "buffer overflow, caught by _FORTIFY_SOURCE".into(),
        Abort::Assertion { condition } => format!("assertion `{condition}` failed"),
        Abort::OtherAssertion { message } => format!("an assertion failed {message}"),
        Abort::LibraryAssertion { message } => format!("library assertion {message}").trim_end().into(),
        Abort::DoubleFree { message } => format!("malloc found a double free: {message}"),
        Abort::HeapDamage { message } => format!("malloc found the heap damaged or a bad pointer: {message}"),
        Abort::Called { caller: Some(caller) } => format!("{caller} called abort()"),
        Abort::Called { caller: None } => "SIGABRT".into(),
        Abort::JoinableThread => "a std::thread was destroyed or overwritten without join() or detach()".into(),
        Abort::TerminateWithoutException => "std::terminate was called, and no exception was found".into(),
    };
    clip(&cause, 400).into_owned()
}

impl fmt::Display for Inference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::TextOverPointer => {
                return write!(
                    out,
                    "text was written over a pointer; in a launched program, {ValueHistory} finds the write"
                );
            }
            Self::WildPointer => "the pointer is uninitialised, freed or overwritten",
            Self::BeyondMappedFile => "it is beyond the end of a mapped file",
            Self::WriteToConstant => "it is a string literal or a constant",
            Self::OverwrittenReturnAddress => "a buffer overflow in this function overwrote its return address",
            Self::StaleFunctionPointer => "the function pointer or the object's vtable is freed or overwritten",
            Self::DeliberateTrap => {
                "__builtin_trap, a failed hardening check, or a function that ends without returning its value"
            }
            Self::NewerProcessor => "the program was built for a newer processor",
            Self::ObjectOutsideLifetime => "the object is being constructed or destroyed, or is destroyed already",
            Self::LocalBufferOverflow => "one of its local buffers overflowed",
            Self::EarlierHeapDamage => "the damage was done earlier",
            Self::UseAfterFree => "a use after free",
            Self::WriteAfterFree => "that block was written after it was freed",
            Self::NoBlock => "the pointer is not the start of a block in use",
            Self::HeapOverflow => "a write ran past the end of the block before it, or before the start of this one",
        })
    }
}
