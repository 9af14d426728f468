//! The translated code itself. Nothing here changes the flags or the program's stack, other than as the program would.

use super::discovery::{Passage, passage_of};
use super::layout::CacheLayout;
use crate::platform::x86::encoding::{JUMP, JUMP_LENGTH, near};
use crate::replay::engine::x86_64::instructions::TRAP;
use crate::replay::engine::x86_64::registers::WORD;
use crate::replay::messages::{ENTRY_RECORD_WORDS, FIRST_ENTRY_RECORD, RETURN_RECORD, RETURN_RECORD_WORDS};
use iced_x86::Register::{RAX, RCX};
use iced_x86::{Code, Encoder, IcedError, Instruction, InstructionInfoFactory, MemoryOperand, OpKind, Register};

const SHORT_JUMP: u8 = 0xeb;
const JUMP_IF_NO_COUNT: u8 = 0xe3;
const NOTHING: u8 = 0x90;
/// An instruction with `ah` or its kin can name only these.
static SPARE_REGISTERS: [Register; 4] = [Register::RBX, Register::RSI, Register::RDI, Register::RBP];

pub type Emitted<T = ()> = Result<T, IcedError>;

/// Translated code from `at` up to the next piece. If it stops, the program is before its instruction at `pc`.
#[derive(Clone, Copy)]
pub struct CodePiece {
    pub at: u64,
    pub pc: u64,
    pub kind: PieceKind,
    /// The block that the program is in the midst of. `None` before that has been counted or logged.
    pub within: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    /// With the registers that it has borrowed by the time that it can fault.
    Work(&'static [Register]),
    Hook,
    /// A trap in the place of a block that has yet to be translated.
    Stub,
    /// A trap in the place of an instruction that is run where it is.
    Untranslated,
}

pub struct Emitter {
    start: u64,
    length: u64,
    encoder: Encoder,
    info: InstructionInfoFactory,
    pub pieces: Vec<CodePiece>,
    /// The ends of the jumps whose distances are yet to be filled in, with their targets in the program.
    pub links: Vec<(u64, u64)>,
}

fn at_cursor(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(RCX, offset as i64)
}

impl Emitter {
    pub fn new(start: u64) -> Self {
        let (encoder, info) = (Encoder::new(64), InstructionInfoFactory::new());
        Self { start, length: 0, encoder, info, pieces: Vec::new(), links: Vec::new() }
    }

    pub fn here(&self) -> u64 {
        self.start + self.length
    }

    pub fn take_code(&mut self) -> Vec<u8> {
        self.encoder.take_buffer()
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.encoder.write_u8(*byte);
        }
        self.length += bytes.len() as u64;
    }

    fn add(&mut self, instruction: Emitted<Instruction>) -> Emitted {
        self.length += self.encoder.encode(&instruction?, self.here())? as u64;
        Ok(())
    }

    pub fn begin(&mut self, pc: u64, kind: PieceKind, within: Option<u32>) {
        self.pieces.push(CodePiece { at: self.here(), pc, kind, within });
    }

    fn load(&mut self, register: Register, address: u64) -> Emitted {
        self.add(Instruction::with2(Code::Mov_r64_rm64, register, near(address)))
    }

    fn store(&mut self, address: u64, register: Register) -> Emitted {
        self.add(Instruction::with2(Code::Mov_rm64_r64, near(address), register))
    }

    fn set(&mut self, register: Register, value: u64) -> Emitted {
        self.add(Instruction::with2(Code::Mov_r64_imm64, register, value))
    }

    fn borrow(&mut self, register: Register) -> Emitted {
        self.store(CacheLayout::saved(register), register)
    }

    fn give_back(&mut self, register: Register) -> Emitted {
        self.load(register, CacheLayout::saved(register))
    }

    /// Adds to the word at `address`, which is in the borrowed register.
    fn raise(&mut self, address: u64, by: usize) -> Emitted {
        self.add(Instruction::with2(Code::Lea_r64_m, RCX, at_cursor(by)))?;
        self.store(address, RCX)?;
        self.give_back(RCX)
    }

    fn link(&mut self, target: u64) {
        self.links.push((self.here(), target));
    }

    pub fn jump(&mut self, target: u64) {
        self.bytes(&[JUMP, 0, 0, 0, 0]);
        self.link(target);
    }

    /// A hook replaces the first bytes of a block with a jump.
    pub fn leave_room_from(&mut self, start: u64) {
        while self.here() < start + JUMP_LENGTH {
            self.bytes(&[NOTHING]);
        }
    }

    pub fn count(&mut self, block: u32) -> Emitted {
        let counter = CacheLayout::COUNTERS.start + u64::from(block) * WORD as u64;
        self.borrow(RCX)?;
        self.load(RCX, counter)?;
        self.raise(counter, 1)
    }

    /// A record begins with a word of the number and the stack pointer's low half. Its last word is written first, so
    /// that one which does not fit leaves nothing.
    pub fn log(&mut self, number: u32) -> Emitted {
        self.borrow(RCX)?;
        self.load(RCX, CacheLayout::CURSOR)?;
        let mut words = 1;
        if number == RETURN_RECORD {
            self.add(Instruction::with2(Code::Movq_xmmm64_xmm, at_cursor(2 * WORD), Register::XMM0))?;
            self.add(Instruction::with2(Code::Mov_rm64_r64, at_cursor(WORD), RAX))?;
            words = RETURN_RECORD_WORDS;
        } else if number >= FIRST_ENTRY_RECORD {
            for (word, argument) in [(3, Register::RDX), (2, Register::RSI), (1, Register::RDI)] {
                self.add(Instruction::with2(Code::Mov_rm64_r64, at_cursor(word * WORD), argument))?;
            }
            words = ENTRY_RECORD_WORDS;
        }
        self.add(Instruction::with2(Code::Mov_rm32_imm32, at_cursor(0), number))?;
        self.add(Instruction::with2(Code::Mov_rm32_r32, at_cursor(WORD / 2), Register::ESP))?;
        self.raise(CacheLayout::CURSOR, words * WORD)
    }

    /// Where a look-up leads. It goes on past its last byte if `target` is what was looked for, and else to `otherwise`.
    /// Returns the end of the jump that leads there.
    pub fn landing(&mut self, target: u64, otherwise: u64) -> Emitted<u64> {
        self.set(RCX, target.wrapping_neg())?;
        self.add(Instruction::with2(Code::Lea_r64_m, RCX, MemoryOperand::with_base_index(RCX, RAX)))?;
        self.bytes(&[JUMP_IF_NO_COUNT, JUMP_LENGTH as u8]);
        self.add(Instruction::with_branch(Code::Jmp_rel32_64, otherwise))?;
        let end = self.here();
        self.give_back(RAX)?;
        self.give_back(RCX)?;
        Ok(end)
    }

    /// Goes to the first landing for the target, which is in a borrowed register. An empty slot leads to address 0.
    fn look_up(&mut self) -> Emitted {
        self.set(RCX, CacheLayout::TABLE.start / WORD as u64)?;
        self.add(Instruction::with2(Code::Mov_r16_rm16, Register::CX, Register::AX))?;
        let slot = MemoryOperand::with_index_scale_displ_size(RCX, WORD as u32, 0, 8);
        self.add(Instruction::with1(Code::Jmp_rm64, slot))
    }

    fn fetch_target(&mut self, jump: &Instruction) -> Emitted {
        if jump.op0_kind() == OpKind::Register {
            return self.add(Instruction::with2(Code::Mov_r64_rm64, RAX, jump.op0_register()));
        }
        let mut operand = MemoryOperand::new(
            jump.memory_base(),
            jump.memory_index(),
            jump.memory_index_scale(),
            jump.memory_displacement64() as i64,
            jump.memory_displ_size(),
            false,
            jump.segment_prefix(),
        );
        if jump.is_ip_rel_memory_operand() {
            self.set(RAX, jump.ip_rel_memory_address())?;
            operand = MemoryOperand::with_base(RAX);
        }
        self.add(Instruction::with2(Code::Mov_r64_rm64, RAX, operand))
    }

    /// The address is kept in the code, and jumped over by what follows.
    fn push_address(&mut self, address: u64, then: impl FnOnce(&mut Self) -> Emitted, length: u64) -> Emitted {
        const PUSH_LENGTH: u64 = 6;
        self.add(Instruction::with1(Code::Push_rm64, near(self.here() + PUSH_LENGTH + length)))?;
        then(self)?;
        self.bytes(&address.to_le_bytes());
        Ok(())
    }

    /// The program's data is out of reach from here, so a register stands in for the pc.
    fn move_relative(&mut self, mut instruction: Instruction, within: Option<u32>) -> Emitted {
        let (pc, address) = (instruction.ip(), instruction.ip_rel_memory_address());
        if instruction.code() == Code::Lea_r64_m {
            self.begin(pc, PieceKind::Work(&[]), within);
            return self.set(instruction.op0_register(), address);
        }
        if i32::try_from(address).is_ok() {
            self.begin(pc, PieceKind::Work(&[]), within);
            instruction.set_memory_base(Register::None);
            return self.add(Ok(instruction));
        }
        let used = self.info.info(&instruction).used_registers();
        let is_unused = |spare: &&Register| used.iter().all(|own| own.register().full_register() != **spare);
        let spare = SPARE_REGISTERS.iter().find(is_unused).unwrap_or(&SPARE_REGISTERS[0]);
        self.begin(pc, PieceKind::Work(std::slice::from_ref(spare)), within);
        self.borrow(*spare)?;
        self.set(*spare, address)?;
        instruction.set_memory_base(*spare);
        instruction.set_memory_displacement64(0);
        instruction.set_memory_displ_size(0);
        self.add(Ok(instruction))?;
        self.give_back(*spare)
    }

    /// Returns whether the code goes on past its last byte.
    pub fn instruction(&mut self, mut own: Instruction, bytes: &[u8], block: u32, logs_result: bool) -> Emitted<bool> {
        const LOOK_UP_LENGTH: u64 = 20;
        let (pc, next, within) = (own.ip(), own.next_ip(), Some(block));
        let passage = passage_of(&own);
        match passage {
            Passage::Next if own.is_ip_rel_memory_operand() => self.move_relative(own, within)?,
            Passage::Next => {
                self.begin(pc, PieceKind::Work(&[]), within);
                self.bytes(bytes);
            }
            Passage::Jump(target) => {
                self.begin(pc, PieceKind::Work(&[]), within);
                self.jump(target);
            }
            Passage::Branch(target) if own.is_jcc_short_or_near() => {
                self.begin(pc, PieceKind::Work(&[]), within);
                own.as_near_branch();
                own.set_near_branch64(self.here());
                self.add(Ok(own))?;
                self.link(target);
            }
            // It has only a short form, so it goes to a jump.
            Passage::Branch(target) => {
                self.begin(pc, PieceKind::Work(&[]), within);
                self.bytes(&bytes[..bytes.len() - 1]);
                self.bytes(&[2, SHORT_JUMP, JUMP_LENGTH as u8]);
                self.jump(target);
            }
            Passage::Call(target) => {
                self.begin(pc, PieceKind::Work(&[]), within);
                let go = |emitter: &mut Self| {
                    emitter.jump(target);
                    Ok(())
                };
                self.push_address(next, go, JUMP_LENGTH)?;
            }
            Passage::IndirectJump | Passage::IndirectCall | Passage::Return => {
                self.begin(pc, PieceKind::Work(&[RAX, RCX]), within);
                self.borrow(RAX)?;
                if passage == Passage::Return && logs_result {
                    self.log(RETURN_RECORD)?;
                }
                self.borrow(RCX)?;
                match passage {
                    Passage::Return => self.add(Instruction::with1(Code::Pop_r64, RAX))?,
                    _ => self.fetch_target(&own)?,
                }
                match passage {
                    Passage::IndirectCall => self.push_address(next, Self::look_up, LOOK_UP_LENGTH)?,
                    _ => self.look_up()?,
                }
            }
            Passage::Untranslated => {
                self.begin(pc, PieceKind::Untranslated, within);
                self.bytes(&[TRAP]);
            }
        }
        Ok(matches!(passage, Passage::Next | Passage::Branch(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::engine::x86_64::instructions::decoder;

    #[test]
    fn a_call_pushes_the_programs_own_return_address() {
        let start = CacheLayout::CODE.start;
        for call in [&[0xe8, 0, 1, 0, 0][..], &[0xff, 0xd2], &[0xff, 0x15, 0, 1, 0, 0], &[0xff, 0x54, 0x24, 8]] {
            let own = decoder(call, 0x5555_5555_0000).decode();
            let mut emitter = Emitter::new(start);
            assert!(!emitter.instruction(own, call, 0, false).unwrap());
            let code = emitter.take_code();
            let push = decoder(&code, start).into_iter().find(|each| each.code() == Code::Push_rm64).unwrap();
            assert_eq!(code[(push.ip_rel_memory_address() - start) as usize..], own.next_ip().to_le_bytes());
        }
    }
}
