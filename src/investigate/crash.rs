//! What a fatal signal means.

use super::{Finding, FindingKind, abort, stack};
use crate::instance::Paused;
use crate::model::*;
use crate::symbols::REGISTERS;
use iced_x86::{Decoder, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

/// Linux maps nothing below this, so an address there is a null pointer plus an offset.
const NULL_PAGES: u64 = 0x10000;
/// The kernel gives no address with this code: the address was not canonical, or not aligned.
const GENERAL_PROTECTION: i32 = 0x80;
const NO_PERMISSION: i32 = 2;

struct Fault<'a> {
    paused: &'a Paused<'a>,
    top: FrameRef,
    pc: u64,
    instruction: Option<Instruction>,
}

pub fn explain(paused: &Paused<'_>, thread: ThreadId, signal: &str, info: Option<SignalInfo>) -> Finding {
    let top = FrameRef::top(thread);
    let pc = paused.frame(top).map_or(0, |frame| frame.pc);
    let code =
        paused.session.backend().and_then(|backend| backend.read_memory(pc, 15)).ok().filter(|_| paused.is_readable());
    let instruction =
        code.map(|code| Decoder::with_ip(64, &code, pc, 0).decode()).filter(|instruction| !instruction.is_invalid());
    let fault = Fault { paused, top, pc, instruction };
    let own_pid = paused.session.shared.status().process.map(|process| process.pid);
    // The follower sends a child's signal again after the handover.
    let info = info.map(|info| {
        if info.was_sent() && info.sender == std::process::id() {
            SignalInfo { sender: own_pid.unwrap_or(0), ..info }
        } else {
            info
        }
    });
    match (signal, info) {
        ("SIGABRT", info) if info.is_none_or(|info| Some(info.sender) == own_pid) => abort::explain(paused, thread),
        ("SIGPIPE", _) => {
            Finding::new(FindingKind::Signal, "received SIGPIPE: it wrote to a pipe or socket that nobody reads")
        }
        (_, Some(info)) if info.was_sent() && Some(info.sender) == own_pid => {
            Finding::new(FindingKind::Signal, format!("received {signal}, which it sent to itself"))
        }
        (_, Some(info)) if info.was_sent() && info.sender != 0 => {
            Finding::new(FindingKind::Signal, format!("received {signal} from process {}", info.sender))
        }
        ("SIGSEGV" | "SIGBUS", Some(info)) => fault.bad_access(signal, info),
        ("SIGSEGV" | "SIGBUS", None) => Finding::new(FindingKind::BadAddress, format!("crashed: {signal}")),
        ("SIGFPE", _) => fault.arithmetic(),
        ("SIGILL", _) => fault.illegal_instruction(),
        ("SIGTRAP", _) => {
            Finding::new(FindingKind::Signal, "received SIGTRAP: the program has a breakpoint instruction of its own")
        }
        _ => Finding::new(FindingKind::Signal, format!("received {signal}")),
    }
}

impl Fault<'_> {
    fn register(&self, register: Register) -> Option<u64> {
        if matches!(register, Register::CS | Register::DS | Register::ES | Register::SS) {
            return Some(0);
        }
        let name = format!("{:?}", register.full_register()).to_lowercase();
        let value = self.paused.register(self.top, REGISTERS.iter().find(|known| **known == name)?)?;
        Some(value & u64::MAX >> (64 - register.size().min(8) * 8))
    }

    /// The address and size of each access that the instruction makes, and whether it writes.
    fn accesses(&self) -> Vec<(u64, u64, bool)> {
        let Some(instruction) = &self.instruction else { return Vec::new() };
        let access = |memory: &iced_x86::UsedMemory| {
            let address = memory.virtual_address(0, |register, _, _| self.register(register))?;
            Some((
                address,
                memory.memory_size().size().max(1) as u64,
                !matches!(memory.access(), OpAccess::Read | OpAccess::CondRead),
            ))
        };
        InstructionInfoFactory::new().info(instruction).used_memory().iter().filter_map(access).collect()
    }

    fn bad_access(&self, signal: &str, info: SignalInfo) -> Finding {
        let is_canonical = |address: u64| matches!(address as i64 >> 47, 0 | -1);
        let accesses = self.accesses();
        let access = match info.code {
            GENERAL_PROTECTION => accesses.iter().find(|(address, ..)| !is_canonical(*address)),
            _ => accesses.iter().find(|(address, size, _)| info.address.wrapping_sub(*address) < *size),
        };
        if info.code == GENERAL_PROTECTION && access.is_none() {
            return self.protection_fault(signal, &accesses);
        }
        let address = if info.code == GENERAL_PROTECTION { access.map_or(0, |access| access.0) } else { info.address };
        if address == self.pc {
            let target = if address == 0 {
                "a call through a null function pointer"
            } else {
                "a call or return to where there is no code"
            };
            return Finding::new(FindingKind::BadJump, format!("crashed: {signal} executing {address:#x} ({target})"));
        }
        let verb = access.map_or("accessing", |access| if access.2 { "writing" } else { "reading" });
        let crashed =
            |kind, meaning: &str| Finding::new(kind, format!("crashed: {signal} {verb} {address:#x} ({meaning})"));
        let sp = self.paused.sp(self.top).unwrap_or(0);
        let own_frame = sp.saturating_sub(256)..self.paused.frame_address(self.top).unwrap_or(sp.saturating_add(256));
        match address {
            0 => crashed(FindingKind::NullPointer, "null pointer"),
            1..NULL_PAGES => crashed(FindingKind::NullPointer, &format!("null pointer + {address}")),
            _ if own_frame.contains(&address) => {
                self.stack_overflow(crashed(FindingKind::StackOverflow, "stack overflow"), &own_frame)
            }
            _ if !is_canonical(address)
                && address.to_le_bytes().iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ') =>
            {
                let text = text::quote_bytes(&address.to_le_bytes());
                crashed(FindingKind::BadAddress, &format!("not an address; as text it is {text}"))
                    .likely("text was written over a pointer; debug_value_history finds the write")
            }
            _ if !is_canonical(address) => crashed(FindingKind::BadAddress, "not an address")
                .likely("the pointer is uninitialised, freed or overwritten"),
            _ if signal == "SIGBUS" => crashed(FindingKind::BadAddress, "mapped, with nothing behind it")
                .likely("it is beyond the end of a mapped file"),
            _ if info.code == NO_PERMISSION && verb == "writing" && self.paused.modules().at(address).is_some() => {
                crashed(FindingKind::BadAddress, "read-only memory").likely("it is a string literal or a constant")
            }
            _ if info.code == NO_PERMISSION => crashed(FindingKind::BadAddress, "protected memory"),
            _ => crashed(FindingKind::BadAddress, "unmapped memory"),
        }
    }

    fn protection_fault(&self, signal: &str, accesses: &[(u64, u64, bool)]) -> Finding {
        let held = accesses.first().and_then(|(address, ..)| self.paused.reader().word(*address).ok());
        let jump = |target: Option<u64>, how: &str| {
            let target = target.map_or("a bad address".into(), |target| format!("{target:#x}"));
            Finding::new(FindingKind::BadJump, format!("crashed: {signal} {how} {target} (not an address)"))
        };
        match self.instruction {
            Some(instruction) if instruction.mnemonic() == Mnemonic::Ret => {
                jump(held, "returning to").likely("a buffer overflow in this function overwrote its return address")
            }
            Some(instruction) if matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp) => {
                let target = if instruction.op0_kind() == OpKind::Register {
                    self.register(instruction.op0_register())
                } else {
                    held
                };
                jump(target, "calling").likely("the function pointer or the object's vtable is freed or overwritten")
            }
            _ => match accesses.iter().find(|(address, size, _)| *size >= 16 && address % size != 0) {
                Some((address, size, _)) => Finding::new(
                    FindingKind::BadAddress,
                    format!("crashed: {signal} accessing {address:#x} (not aligned to {size} bytes)"),
                ),
                None => Finding::new(
                    FindingKind::BadAddress,
                    format!("crashed: {signal} (a general protection fault, which has no address)"),
                ),
            },
        }
    }

    fn stack_overflow(&self, finding: Finding, own_frame: &std::ops::Range<u64>) -> Finding {
        let frames = self.paused.frames(self.top.thread, 0, 200).unwrap_or_default();
        let Some(recursion) = stack::recursion(self.paused, self.top.thread, &frames) else {
            return match (frames.len(), own_frame.end - own_frame.start) {
                (200, _) => finding.seeing("the stack is more than 200 frames deep, with no fixed cycle", None),
                (depth, bytes @ 0x10000..) => finding.seeing(
                    format!(
                        "no recursion: the stack has {}, and the innermost takes {} kB",
                        text::count(depth, "frame"),
                        bytes >> 10
                    ),
                    None,
                ),
                _ => finding,
            };
        };
        let mut names: Vec<&str> =
            recursion.cycle.iter().rev().filter(|frame| frame.is_user).map(Frame::name).collect();
        names.dedup();
        let cycle = match names[..] {
            [only] => format!("{only} calls itself"),
            [] => format!("{} calls itself", recursion.cycle[0].name()),
            _ => format!("{} -> {} repeats", names.join(" -> "), names[0]),
        };
        let entered = if recursion.entered_from.is_some() { ", entered from" } else { "" };
        finding.seeing(format!("{cycle}, about {} frames deep{entered}", recursion.depth), recursion.entered_from)
    }

    fn arithmetic(&self) -> Finding {
        let division =
            self.instruction.filter(|instruction| matches!(instruction.mnemonic(), Mnemonic::Div | Mnemonic::Idiv));
        let is_zero = division.and_then(|division| match self.accesses().first() {
            Some((address, size, _)) => {
                Some(self.paused.reader().exactly(*address, *size as usize).ok()?.iter().all(|byte| *byte == 0))
            }
            None => Some(self.register(division.op0_register())? == 0),
        });
        match is_zero {
            Some(true) => Finding::new(FindingKind::DivisionByZero, "crashed: SIGFPE (integer division by zero)"),
            Some(false) => {
                Finding::new(FindingKind::Arithmetic, "crashed: SIGFPE (the quotient overflows, as in INT_MIN / -1)")
            }
            None => Finding::new(FindingKind::Arithmetic, "crashed: SIGFPE (arithmetic fault)"),
        }
    }

    fn illegal_instruction(&self) -> Finding {
        let crashed =
            |meaning: &str| Finding::new(FindingKind::IllegalInstruction, format!("crashed: SIGILL ({meaning})"));
        match self.instruction.map(|instruction| instruction.mnemonic()) {
            Some(Mnemonic::Ud2 | Mnemonic::Ud1) => crashed("a trap that the compiler put here").likely(
                "__builtin_trap, a failed hardening check, or a function that ends without returning its value",
            ),
            Some(_) => {
                crashed("this processor refuses the instruction").likely("the program was built for a newer processor")
            }
            None => crashed("illegal instruction"),
        }
    }
}
