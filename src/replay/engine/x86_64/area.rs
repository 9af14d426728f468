//! The recorder's code and data in the program, by which frequent calls are recorded without a stop.
//!
//! A routine takes the place of a function. It makes the call and adds what came back to a buffer, which the recorder
//! empties at the next event. In a replay the buffer is filled beforehand, and the routine reads from it. Either way it
//! leaves the same registers, and it does not touch the program's stack.

use super::instructions::{GATE, decoder};
use super::registers::General;
use crate::model::SieveRoom;
use crate::os::ProcessMemory;
use crate::patch::layout::{HITS_BARRED, RING_BYTES};
use crate::platform::x86::encoding::{JUMP_LENGTH, jump};
use iced_x86::code_asm::{
    CodeAssembler, CodeLabel, byte_ptr, eax, ecx, edi, ptr, qword_ptr, r8, r8d, r9, r10, r11, r11d, rax, rcx, rdi, rdx,
    rsi, rsp,
};
use iced_x86::{BlockEncoder, BlockEncoderOptions, FlowControl, IcedError, Instruction, InstructionBlock};
use std::ops::Range;

/// The routines end here, and the sieves begin.
const SIEVES: u64 = 0x2000;
const SIEVE_BYTES: u64 = 2 << 20;
pub const CODE_SIZE: u64 = SIEVES + SIEVE_BYTES;
const RING: u64 = BUFFER + BUFFER_SIZE;
pub const AREA_SIZE: u64 = RING + RING_BYTES;
/// Memory after the area, for the code and data of LLDB's expressions. Every moment of the run has it.
pub const SPARE_SIZE: u64 = 4 << 20;
pub const MAX_DESCRIPTORS: u64 = 1024;
const SLOT_SIZE: u64 = 64;
/// Each routine has two slots. These come first, and then the routines.
const SLOTS: u64 = SLOT_SIZE;
const ROUTINES: u64 = SLOTS + 2 * SLOT_SIZE * Routine::ALL.len() as u64;

// From the start of the data, which follows the code.
const CURSOR: i32 = 0;
const IS_OFF: i32 = 8;
const IS_REPLAY: i32 = 9;
const SELECTOR: i32 = 10;
const HAS_READ_CLOCK: i32 = 11;
const SAVED_SP: i32 = 16;
const TIME: i32 = 32;
const TEXT: i32 = 64;
const FILES: i32 = 0x400;
const STACK_TOP: i32 = 0x4000;
const BUFFER: u64 = CODE_SIZE + STACK_TOP as u64;
const BUFFER_SIZE: u64 = 1 << 20;
/// Beyond this, a stop costs little beside the call.
const MAX_TRANSFER: i32 = 128 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    ClockTime,
    TimeOfDay,
    Seconds,
    /// This and the next are the vDSO's too, and always go to the kernel.
    ClockResolution,
    Processor,
    /// It tells the C library that the vDSO has no generator.
    Random,
    Read,
    ReadAt,
    Write,
    WriteAt,
    Seek,
}

impl Routine {
    pub const ALL: [Self; 11] = {
        use Routine::*;
        [ClockTime, TimeOfDay, Seconds, ClockResolution, Processor, Random, Read, ReadAt, Write, WriteAt, Seek]
    };

    /// The function whose place it takes, and the call that this stands for.
    pub fn origin(self) -> (&'static str, i64) {
        match self {
            Self::ClockTime => ("__vdso_clock_gettime", libc::SYS_clock_gettime),
            Self::TimeOfDay => ("__vdso_gettimeofday", libc::SYS_gettimeofday),
            Self::Seconds => ("__vdso_time", libc::SYS_time),
            Self::ClockResolution => ("__vdso_clock_getres", libc::SYS_clock_getres),
            Self::Processor => ("__vdso_getcpu", libc::SYS_getcpu),
            Self::Random => ("__vdso_getrandom", libc::SYS_getrandom),
            Self::Read => ("read", libc::SYS_read),
            Self::ReadAt => ("pread64", libc::SYS_pread64),
            Self::Write => ("write", libc::SYS_write),
            Self::WriteAt => ("pwrite64", libc::SYS_pwrite64),
            Self::Seek => ("lseek64", libc::SYS_lseek),
        }
    }

    pub fn is_for_files(self) -> bool {
        !self.origin().0.starts_with("__vdso")
    }
}

pub struct Area {
    pub start: u64,
    pub vdso: Range<u64>,
    pub code: Vec<u8>,
    entries: Vec<u64>,
    /// A thread leaves the routines through one of these, and its state is then the same as in a replay.
    pub exits: Vec<u64>,
}

/// What makes a function go to its routine.
pub struct Hook {
    /// The instructions that the jump takes the place of.
    pub displaced: Range<u64>,
    pub jump: Vec<u8>,
    pub slot: u64,
    /// Those instructions, and a jump to the rest of the function.
    pub original: Vec<u8>,
}

impl Area {
    pub fn new(start: u64, vdso: Range<u64>) -> Result<Self, IcedError> {
        let mut area = Self { start, vdso, code: GATE.into(), entries: Vec::new(), exits: Vec::new() };
        for routine in Routine::ALL {
            area.code.resize((area.slow_path(routine) - start) as usize, 0);
            let mut asm = CodeAssembler::new(64)?;
            if routine == Routine::Random {
                asm.mov(rax, -i64::from(libc::ENOSYS))?;
            } else if routine.is_for_files() {
                asm.jmp(area.original(routine))?;
            } else {
                asm.mov(eax, routine.origin().1 as u32)?;
                asm.syscall()?;
            }
            asm.ret()?;
            area.code.extend(asm.assemble(area.slow_path(routine))?);
            area.exits.push(area.slow_path(routine));
        }
        area.code.resize(ROUTINES as usize, 0);
        for routine in Routine::ALL {
            let mut asm = CodeAssembler::new(64)?;
            area.assemble(&mut asm, routine)?;
            let entry = start + area.code.len() as u64;
            area.code.extend(asm.assemble(entry)?);
            area.entries.push(entry);
            // Each ends with its only `ret`.
            area.exits.push(start + area.code.len() as u64 - 1);
        }
        Ok(area)
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.start + AREA_SIZE
    }

    pub fn gate(&self) -> u64 {
        self.start
    }

    pub fn routines(&self) -> Range<u64> {
        self.start + ROUTINES..self.start + SIEVES
    }

    /// Whether a thread here may have registers that it would not have in a replay.
    pub fn is_in_routine(&self, registers: &General) -> bool {
        let pc = registers.pc();
        let is_on_our_stack = self.range().contains(&registers.sp());
        (is_on_our_stack || self.routines().contains(&pc) || self.vdso.contains(&pc)) && !self.exits.contains(&pc)
    }

    fn data(&self, offset: i32) -> u64 {
        self.start + CODE_SIZE + offset as u64
    }

    /// The word that says how much of the buffer is used.
    pub fn cursor(&self) -> u64 {
        self.data(CURSOR)
    }

    pub fn buffer(&self) -> Range<u64> {
        self.start + BUFFER..self.start + RING
    }

    /// No routine runs while a sieve does, so they share a stack.
    pub fn sieve_room(&self) -> SieveRoom {
        SieveRoom {
            code: self.start + SIEVES..self.start + CODE_SIZE,
            stack: self.data(STACK_TOP),
            ring: self.start + RING,
        }
    }

    /// From now on, a sieve traps whenever its condition holds.
    pub fn forbid_counting_hits(&self, memory: &ProcessMemory) -> std::io::Result<()> {
        memory.write(self.start + RING + HITS_BARRED, &[1])
    }

    pub fn off_switch(&self) -> u64 {
        self.data(IS_OFF)
    }

    /// A byte that is set once the program has asked for the time.
    pub fn clock_note(&self) -> u64 {
        self.data(HAS_READ_CLOCK)
    }

    pub fn replay_switch(&self) -> u64 {
        self.data(IS_REPLAY)
    }

    /// While this byte is set, the kernel turns any call from outside the routines into a signal.
    pub fn selector(&self) -> u64 {
        self.data(SELECTOR)
    }

    /// Room for an argument of a call that the recorder makes.
    pub fn text(&self) -> u64 {
        self.data(TEXT)
    }

    /// One byte for each descriptor, which is set if no call on it can block.
    pub fn files(&self) -> u64 {
        self.data(FILES)
    }

    fn slow_path(&self, routine: Routine) -> u64 {
        self.start + SLOTS + 2 * SLOT_SIZE * routine as u64
    }

    fn original(&self, routine: Routine) -> u64 {
        self.slow_path(routine) + SLOT_SIZE
    }

    /// `None` if the function, whose bytes are `code`, is too far away or does not begin as functions do.
    pub fn hook(&self, routine: Routine, function: u64, code: &[u8]) -> Option<Hook> {
        let mut displaced: Vec<Instruction> = Vec::new();
        let mut instructions = decoder(code, function);
        while instructions.position() < JUMP_LENGTH as usize {
            let instruction = instructions.decode();
            let is_last = instructions.position() >= JUMP_LENGTH as usize;
            if instruction.is_invalid() || (instruction.flow_control() != FlowControl::Next && !is_last) {
                return None;
            }
            displaced.push(instruction);
        }
        let slot = self.original(routine);
        let block = InstructionBlock::new(&displaced, slot);
        let mut original = BlockEncoder::encode(64, block, BlockEncoderOptions::NONE).ok()?.code_buffer;
        original.extend(jump(slot + original.len() as u64, instructions.ip())?);
        let jump = jump(function, self.entries[routine as usize])?;
        Some(Hook { displaced: function..instructions.ip(), jump, slot, original })
    }

    fn assemble(&self, asm: &mut CodeAssembler, routine: Routine) -> Result<(), IcedError> {
        let slow = self.slow_path(routine);
        if matches!(routine, Routine::ClockResolution | Routine::Processor | Routine::Random) {
            asm.jmp(slow)?;
            return asm.ret();
        }
        asm.mov(r11, self.data(0))?;
        if !routine.is_for_files() {
            asm.mov(byte_ptr(r11 + HAS_READ_CLOCK), 1)?;
        }
        asm.cmp(byte_ptr(r11 + IS_OFF), 0)?;
        asm.jne(slow)?;
        asm.cmp(qword_ptr(r11 + CURSOR), BUFFER_SIZE as i32 - MAX_TRANSFER - 8)?;
        asm.ja(slow)?;
        if routine.is_for_files() {
            asm.cmp(edi, MAX_DESCRIPTORS as i32)?;
            asm.jae(slow)?;
            asm.mov(eax, edi)?;
            asm.cmp(byte_ptr(r11 + rax + FILES), 0)?;
            asm.je(slow)?;
        }
        match routine {
            Routine::Read | Routine::ReadAt => {
                asm.cmp(rdx, MAX_TRANSFER)?;
                asm.ja(slow)?;
            }
            Routine::Seconds => {
                asm.test(rdi, rdi)?;
                asm.jne(slow)?;
            }
            Routine::TimeOfDay => {
                asm.test(rsi, rsi)?;
                asm.jne(slow)?;
                asm.test(rdi, rdi)?;
                asm.je(slow)?;
            }
            _ => {}
        }

        asm.mov(qword_ptr(r11 + SAVED_SP), rsp)?;
        asm.lea(rsp, ptr(r11 + STACK_TOP))?;
        let saved = [rdi, rsi, rdx, rcx, r8, r9, r10, r11];
        for register in saved {
            asm.push(register)?;
        }
        let mut recorded = asm.create_label();
        asm.cmp(byte_ptr(r11 + IS_REPLAY), 0)?;
        asm.jne(recorded)?;
        self.record(asm, routine)?;
        asm.set_label(&mut recorded)?;
        self.play(asm, routine)?;
        for register in saved.into_iter().rev() {
            asm.pop(register)?;
        }
        asm.mov(rsp, qword_ptr(r11 + SAVED_SP))?;
        // A call that has failed has done nothing, and is made again where it can set `errno`.
        asm.xor(r11d, r11d)?;
        asm.cmp(rax, 0)?;
        asm.js(slow)?;
        if matches!(routine, Routine::ClockTime | Routine::TimeOfDay) {
            let time = if routine == Routine::ClockTime { rsi } else { rdi };
            asm.mov(r8, rax)?;
            asm.shr(r8, 30)?;
            asm.mov(qword_ptr(time), r8)?;
            asm.and(eax, (1 << 30) - 1)?;
            asm.mov(qword_ptr(time + 8), rax)?;
            asm.xor(r8d, r8d)?;
            asm.sub(eax, eax)?;
        }
        asm.ret()
    }

    /// Leaves the data's address in `r11`, and that of the buffer's next entry in `r8`.
    fn find_entry(&self, asm: &mut CodeAssembler) -> Result<(), IcedError> {
        asm.mov(r11, self.data(0))?;
        asm.mov(r8, self.buffer().start)?;
        asm.add(r8, qword_ptr(r11 + CURSOR))
    }

    /// Makes the call, and writes its entry: a word, which is negative for a failure, and then what was read.
    fn record(&self, asm: &mut CodeAssembler, routine: Routine) -> Result<(), IcedError> {
        let mut done = asm.create_label();
        if routine.is_for_files() {
            asm.mov(r10, rcx)?;
            asm.mov(eax, routine.origin().1 as u32)?;
            asm.syscall()?;
        } else if routine == Routine::Seconds {
            asm.call(self.original(routine))?;
        } else {
            asm.lea(if routine == Routine::ClockTime { rsi } else { rdi }, ptr(r11 + TIME))?;
            asm.call(self.original(routine))?;
            asm.cdqe()?;
            asm.test(rax, rax)?;
            asm.js(done)?;
            asm.mov(r11, self.data(0))?;
            asm.mov(rax, qword_ptr(r11 + TIME))?;
            asm.shl(rax, 30)?;
            asm.or(rax, qword_ptr(r11 + TIME + 8))?;
        }
        asm.set_label(&mut done)?;
        self.find_entry(asm)?;
        asm.mov(qword_ptr(r8), rax)?;
        if matches!(routine, Routine::Read | Routine::ReadAt) {
            asm.lea(rdi, ptr(r8 + 8))?;
            let mut copied = copy_result(asm)?;
            asm.set_label(&mut copied)?;
            asm.nop()?;
        }
        Ok(())
    }

    /// Takes the entry, and leaves its word in `rax`.
    fn play(&self, asm: &mut CodeAssembler, routine: Routine) -> Result<(), IcedError> {
        self.find_entry(asm)?;
        asm.mov(rax, qword_ptr(r8))?;
        asm.add(qword_ptr(r11 + CURSOR), 8)?;
        if matches!(routine, Routine::Read | Routine::ReadAt) {
            let mut done = asm.create_label();
            asm.test(rax, rax)?;
            asm.js(done)?;
            asm.add(qword_ptr(r11 + CURSOR), rax)?;
            asm.cmp(byte_ptr(r11 + IS_REPLAY), 0)?;
            asm.je(done)?;
            asm.mov(rdi, rsi)?;
            asm.lea(rsi, ptr(r8 + 8))?;
            let mut copied = copy_result(asm)?;
            asm.set_label(&mut copied)?;
            asm.nop()?;
            asm.set_label(&mut done)?;
            asm.xor(ecx, ecx)?;
        }
        Ok(())
    }
}

/// Copies as many bytes as `rax` says, unless it is negative. The label is to follow.
fn copy_result(asm: &mut CodeAssembler) -> Result<CodeLabel, IcedError> {
    let copied = asm.create_label();
    asm.test(rax, rax)?;
    asm.js(copied)?;
    asm.mov(rcx, rax)?;
    asm.rep().movsb()?;
    Ok(copied)
}
