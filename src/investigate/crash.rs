//! What a fatal signal means.

use super::finding::{BadAddress, Fact, Fault, Finding, FindingKind, Problem, SignalOrigin};
use super::stack::{self, Recursion};
use crate::inspect::Inspector;
use crate::model::{Access, Frame, FrameRef, Pid, SignalInfo, ThreadId};
use crate::platform::{FaultingInstruction, MemoryAccess, OperandSource, Operation, Platform, System};
use std::ops::Range;

/// Linux maps nothing below this, so an address there is a null pointer plus an offset.
const NULL_PAGES: u64 = 0x10000;
/// The kernel gives no address with this code: the address was not canonical, or not aligned.
const GENERAL_PROTECTION: i32 = 0x80;
const NO_PERMISSION: i32 = 2;
/// An access this near to the stack pointer is to the stack.
const NEAR_STACK_POINTER: u64 = 256;
const OVERFLOW_FRAMES: usize = 200;
const LARGE_FRAME_BYTES: u64 = 64 << 10;

/// What there is to know of a SIGSEGV or a SIGBUS.
struct AccessFacts {
    platform: Platform,
    is_bus_error: bool,
    info: SignalInfo,
    pc: u64,
    operation: Operation,
    accesses: Vec<MemoryAccess>,
    /// The word at the first access.
    word_read: Option<u64>,
    own_frame: Range<u64>,
    /// The signal's address is in a program's or a library's image.
    is_in_module: bool,
    is_readable: bool,
}

/// Whether the program called `abort`, which is for `abort::explain` to explain.
pub fn is_abort(signal: &str, info: Option<SignalInfo>, own_pid: Option<Pid>) -> bool {
    signal == "SIGABRT" && info.is_none_or(|info| Some(info.sender) == own_pid)
}

/// `None` if the sender is the kernel, or unknown.
fn sender(info: Option<SignalInfo>, own_pid: Option<Pid>) -> Option<SignalOrigin> {
    match info.filter(SignalInfo::was_sent)?.sender {
        sender if Some(sender) == own_pid => Some(SignalOrigin::Itself),
        0 => None,
        sender => Some(SignalOrigin::Process(sender)),
    }
}

pub fn explain(inspector: &Inspector<'_>, thread: ThreadId, signal: &str, info: Option<SignalInfo>) -> Finding {
    let no_fault = |origin| Finding::new(Problem::Signal { name: signal.to_owned(), origin });
    let crash = |fault| Finding::new(Problem::Crash { signal: signal.to_owned(), fault });
    if signal == "SIGPIPE" {
        return no_fault(SignalOrigin::BrokenPipe);
    }
    if let Some(sender) = sender(info, inspector.snapshot().pid()) {
        return no_fault(sender);
    }
    // For an address that cannot be one, Windows gives all ones.
    let info = info.filter(|info| info.code != SignalInfo::BAD_ACCESS || info.address != u64::MAX);
    let info =
        if info.is_none() && matches!(signal, "SIGSEGV" | "SIGBUS") { worked_out(inspector, thread) } else { info };
    match (signal, info) {
        ("SIGSEGV" | "SIGBUS", Some(info)) => {
            let facts = AccessFacts::gather(inspector, thread, signal, info);
            let mut finding = crash(facts.judge());
            if finding.kind() == FindingKind::StackOverflow {
                add_cause_of_overflow(&mut finding, inspector, thread, &facts.own_frame);
            }
            finding
        }
        ("SIGSEGV" | "SIGBUS", None) => crash(Fault::Unexplained),
        ("SIGFPE", _) => crash(match is_divisor_zero(inspector, thread) {
            Some(true) => Fault::DivisionByZero,
            Some(false) => Fault::QuotientOverflow,
            None => Fault::Arithmetic,
        }),
        ("SIGILL", _) => crash(match instruction(inspector, thread) {
            Some(FaultingInstruction { operation: Operation::Trap, .. }) => Fault::CompilerTrap,
            Some(_) => Fault::UnsupportedInstruction,
            None => Fault::IllegalInstruction,
        }),
        ("SIGTRAP", _) if instruction(inspector, thread).is_some_and(|own| own.operation == Operation::Trap) => {
            crash(Fault::CompilerTrap)
        }
        ("SIGTRAP", _) => no_fault(SignalOrigin::BreakpointInstruction),
        _ => no_fault(SignalOrigin::Unknown),
    }
}

fn pc(inspector: &Inspector<'_>, thread: ThreadId) -> u64 {
    inspector.frame(FrameRef::top(thread)).map_or(0, |frame| frame.pc)
}

fn instruction(inspector: &Inspector<'_>, thread: ThreadId) -> Option<FaultingInstruction> {
    let processor = inspector.platform().processor()?;
    let pc = pc(inspector, thread);
    let code = inspector.snapshot().read_code(pc, processor.longest_instruction());
    let code = code.inspect_err(|error| tracing::debug!("cannot read the code at {pc:#x}: {error}")).ok()?;
    processor.decode_fault(&code, pc, &|register| inspector.register(FrameRef::top(thread), register))
}

/// For a stub that does not pass the signal's details on: the address that the instruction could not use.
fn worked_out(inspector: &Inspector<'_>, thread: ThreadId) -> Option<SignalInfo> {
    let is_unreadable = |address: u64| inspector.read(address, 1).is_empty();
    let pc = pc(inspector, thread);
    if is_unreadable(pc) {
        return Some(SignalInfo::of_fault(SignalInfo::BAD_ACCESS, pc));
    }
    let FaultingInstruction { operation, accesses } = instruction(inspector, thread)?;
    if let Some(access) = accesses.iter().find(|access| is_unreadable(access.address)) {
        return Some(SignalInfo::of_fault(SignalInfo::BAD_ACCESS, access.address));
    }
    // There, no SIGSEGV is merely sent, so a jump that got one has a target that is no address.
    let is_on_windows = inspector.platform().system() == Some(System::Windows);
    match (operation, &accesses[..]) {
        (Operation::Other, [only]) if only.is_write => Some(SignalInfo::of_fault(SignalInfo::BAD_ACCESS, only.address)),
        (Operation::CallOrJump { .. } | Operation::Return { .. }, _) if is_on_windows => {
            Some(SignalInfo::of_fault(GENERAL_PROTECTION, 0))
        }
        _ => None,
    }
}

/// `None` if the instruction is no integer division, or its divisor cannot be read.
fn is_divisor_zero(inspector: &Inspector<'_>, thread: ThreadId) -> Option<bool> {
    let instruction = instruction(inspector, thread)?;
    match instruction.operation {
        Operation::Divide { divisor: OperandSource::Register(value) } => Some(value? == 0),
        Operation::Divide { divisor: OperandSource::Memory } => {
            let access = instruction.accesses.first()?;
            let bytes = inspector.reader().exactly(access.address, access.size as usize).ok()?;
            Some(bytes.iter().all(|byte| *byte == 0))
        }
        _ => None,
    }
}

impl AccessFacts {
    fn gather(inspector: &Inspector<'_>, thread: ThreadId, signal: &str, info: SignalInfo) -> Self {
        let top = FrameRef::top(thread);
        let unknown = FaultingInstruction { operation: Operation::Other, accesses: Vec::new() };
        let FaultingInstruction { operation, accesses } = instruction(inspector, thread).unwrap_or(unknown);
        let sp = inspector.sp(top).unwrap_or(0);
        let frame_end = inspector.frame_address(top).unwrap_or(sp.saturating_add(NEAR_STACK_POINTER));
        Self {
            platform: inspector.platform(),
            is_bus_error: signal == "SIGBUS",
            info,
            pc: pc(inspector, thread),
            operation,
            word_read: accesses.first().and_then(|access| inspector.reader().word(access.address).ok()),
            accesses,
            own_frame: sp.saturating_sub(NEAR_STACK_POINTER)..frame_end,
            is_readable: !inspector.read(info.address, 1).is_empty(),
            is_in_module: inspector.modules().at(info.address).is_some(),
        }
    }

    fn is_canonical(&self, address: u64) -> bool {
        self.platform.processor().is_none_or(|processor| processor.is_canonical(address))
    }

    fn judge(&self) -> Fault {
        if self.info.code != GENERAL_PROTECTION {
            let address = self.info.address;
            let access = self.accesses.iter().find(|access| address.wrapping_sub(access.address) < access.size);
            return self.bad_access(address, access);
        }
        match self.accesses.iter().find(|access| !self.is_canonical(access.address)) {
            Some(access) => self.bad_access(access.address, Some(access)),
            None => self.protection_fault(),
        }
    }

    fn bad_access(&self, address: u64, access: Option<&MemoryAccess>) -> Fault {
        if address == self.pc {
            return Fault::NoCode { pc: address };
        }
        let access = match access {
            Some(access) if access.is_write => Access::Write,
            Some(_) => Access::Read,
            None => Access::Any,
        };
        Fault::BadAccess { access, address, meaning: self.meaning_of(address, access) }
    }

    fn meaning_of(&self, address: u64, access: Access) -> BadAddress {
        if self.info.code == SignalInfo::STACK_OVERFLOW {
            BadAddress::StackOverflow
        } else if address < NULL_PAGES {
            BadAddress::Null
        } else if self.own_frame.contains(&address) {
            BadAddress::StackOverflow
        } else if !self.is_canonical(address) {
            let bytes = address.to_le_bytes();
            let is_text = bytes.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ');
            if is_text { BadAddress::Text(bytes.to_vec()) } else { BadAddress::NotCanonical }
        } else if self.is_bus_error {
            BadAddress::Unbacked
        } else if self.info.code == SignalInfo::BAD_ACCESS && (!self.is_readable || access == Access::Read) {
            BadAddress::Inaccessible
        } else if self.info.code != NO_PERMISSION && self.info.code != SignalInfo::BAD_ACCESS {
            BadAddress::Unmapped
        } else if access == Access::Write && self.is_in_module {
            BadAddress::ReadOnly
        } else {
            BadAddress::Protected
        }
    }

    /// Every address that the instruction accesses could be one, so the fault is in a jump's target or in alignment.
    fn protection_fault(&self) -> Fault {
        let value = |source: OperandSource| match source {
            OperandSource::Register(value) => value,
            OperandSource::Memory => self.word_read,
        };
        match self.operation {
            Operation::Return { target } => Fault::BadReturn { target: value(target) },
            Operation::CallOrJump { target } => Fault::BadCall { target: value(target) },
            _ => match self.accesses.iter().find(|access| access.is_misaligned) {
                Some(&MemoryAccess { address, size, .. }) => Fault::BadAccess {
                    access: Access::Any,
                    address,
                    meaning: BadAddress::Misaligned { alignment: size },
                },
                None => Fault::GeneralProtection,
            },
        }
    }
}

fn add_cause_of_overflow(finding: &mut Finding, inspector: &Inspector<'_>, thread: ThreadId, own_frame: &Range<u64>) {
    let frames = stack::frames_or_none(inspector, thread, 0, OVERFLOW_FRAMES);
    let bytes = own_frame.end - own_frame.start;
    if let Some(Recursion { cycle, depth, entered_from }) = stack::recursion(inspector, thread, &frames) {
        finding.add(Fact::Recursion { functions: functions_of(&cycle), depth }, entered_from);
    } else if frames.len() == OVERFLOW_FRAMES {
        finding.add(Fact::DeepStack { frames: OVERFLOW_FRAMES }, None);
    } else if bytes >= LARGE_FRAME_BYTES {
        finding.add(Fact::LargeFrame { depth: frames.len(), bytes }, None);
    }
}

/// The user's functions in the order of their calls, or else the innermost of the library's.
fn functions_of(cycle: &[Frame]) -> Vec<String> {
    let mut names: Vec<String> =
        cycle.iter().rev().filter(|frame| frame.is_user).map(|frame| frame.name().to_owned()).collect();
    names.dedup();
    if names.is_empty() {
        names.push(cycle[0].name().to_owned());
    }
    names
}
