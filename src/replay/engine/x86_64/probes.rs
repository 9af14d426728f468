//! Code that counts the passes of an instruction in a replay, or waits for one pass, without a stop at each.
//!
//! A jump takes five bytes, and other code may jump to any instruction among them. So the bytes of the instructions that
//! stay where they are become part of the jump's distance, and our code goes wherever that leads. An instruction that has
//! to move as well gets a first byte that traps.

use super::instructions::{TRAP, decoder};
use super::registers::{DWARF_SLOTS, General, INTEGER_SLOTS, Numbers, Slot, WORD};
use crate::model::Sieve;
use crate::platform::x86::encoding::{self, JUMP, near};
use iced_x86::code_asm::{CodeAssembler, cl, ecx, ptr, qword_ptr, rax, rcx};
use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, FlowControl, IcedError, Instruction, InstructionBlock, Register,
};
use std::rc::Rc;

const JUMP_LENGTH: usize = encoding::JUMP_LENGTH as usize;
/// Enough for the instructions that a jump can cover.
pub const READ_LENGTH: usize = 32;
/// Bytes that are no instruction, or one that no program may use. As a distance's top byte, the nearest come first.
const INVALID: [u8; 12] = [0x06, 0xf4, 0x07, 0xea, 0x0e, 0x16, 0x17, 0xd6, 0xd4, 0x1e, 0x27, 0xce];
const ANY_BYTES: [u8; 12] = [0x01, 0xfe, 0x02, 0xfc, 0x04, 0xf8, 0x08, 0xf0, 0x10, 0xe0, 0x20, 0xc0];

// In the page of data.
const PASSES_LEFT: u64 = 0;
const SAVED: [u64; 2] = [8, 16];
const RETURN_ADDRESS: u64 = 24;

/// A state that a probe traps at. It may trap at others too.
#[derive(Clone, PartialEq, Eq)]
pub struct Filter {
    pub registers: General,
    pub numbers: Numbers,
    /// Words of memory, by their addresses.
    pub witnesses: Vec<(u64, u64)>,
}

/// What lets only some passes of a breakpoint trap.
#[derive(Clone, PartialEq, Eq)]
pub enum TrapScreen {
    /// A register, by its number in DWARF, and the least that it must hold.
    AtLeast(u16, u64),
    Sieve(Rc<Sieve>),
}

/// What a probe does at each pass, in this order.
pub struct Checks<'a> {
    pub filter: Option<&'a Filter>,
    pub is_counting: bool,
    pub screen: Option<&'a TrapScreen>,
}

/// One way to put a jump at an address.
pub struct Placement {
    site: u64,
    displaced: Vec<Instruction>,
    /// Those that change at the site.
    pub bytes: Vec<u8>,
    pub target: u64,
}

pub struct ProbeCode {
    pub code: Vec<u8>,
    /// Where a thread has the state that it would have at an address of the program's: these, and those addresses.
    pub boundaries: Vec<(u64, u64)>,
    /// Where a sieve goes on.
    pub after_checks: u64,
}

fn can_move(instruction: &Instruction, is_last: bool) -> bool {
    match instruction.flow_control() {
        FlowControl::Next | FlowControl::ConditionalBranch => !instruction.is_string_instruction(),
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return => true,
        FlowControl::Call => is_last && instruction.is_call_near(),
        FlowControl::IndirectCall => {
            let uses_sp = [instruction.op0_register(), instruction.memory_base()].contains(&Register::RSP);
            is_last && instruction.is_call_near_indirect() && !uses_sp
        }
        _ => false,
    }
}

/// That of the first instruction of `code`, if it is too short for a jump and does nothing that a step would show in.
pub fn length_to_step_past(code: &[u8]) -> Option<u64> {
    let instruction = decoder(code, 0).decode();
    let shows_step = matches!(instruction.code(), Code::Pushfq | Code::Pushfw);
    (instruction.len() < JUMP_LENGTH && can_move(&instruction, true) && !shows_step).then_some(instruction.len() as u64)
}

/// Whether a jump can take the place of the first instruction of `code` alone.
pub fn has_room_for_jump(code: &[u8]) -> bool {
    let instruction = decoder(code, 0).decode();
    instruction.len() >= JUMP_LENGTH && can_move(&instruction, true)
}

/// Whether a jump at `site` would cover one of `targets`, or an instruction that can only be jumped to.
pub fn may_cover_target(site: u64, code: &[u8], targets: &[u64]) -> bool {
    let mut followed = decoder(code, site).into_iter().take_while(|own| own.next_ip() < site + JUMP_LENGTH as u64);
    followed.any(|own| {
        let falls_through = matches!(own.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
        !falls_through || targets.contains(&own.next_ip())
    })
}

/// The best come first. `code` is what the site has now, and nothing may move from the addresses in `taken`.
pub fn placements(site: u64, code: &[u8], taken: &[u64]) -> Vec<Placement> {
    let mut all = Vec::new();
    let mut displaced: Vec<Instruction> = Vec::new();
    for instruction in decoder(code, site) {
        let may_follow = displaced.last().is_none_or(|last| can_move(last, false));
        if code.len() < JUMP_LENGTH || !may_follow || !can_move(&instruction, true) || taken.contains(&instruction.ip())
        {
            break;
        }
        displaced.push(instruction);
        let length = ((instruction.next_ip() - site) as usize).min(JUMP_LENGTH);
        for choice in 0..ANY_BYTES.len() {
            let mut bytes = [JUMP; JUMP_LENGTH];
            for (offset, byte) in bytes.iter_mut().enumerate().skip(1) {
                *byte = if offset >= length {
                    code[offset]
                } else if displaced.iter().any(|moved| moved.ip() == site + offset as u64) {
                    INVALID[choice]
                } else {
                    ANY_BYTES[choice]
                };
            }
            let [_, distance @ ..] = bytes;
            let target = (site + JUMP_LENGTH as u64).wrapping_add_signed(i32::from_le_bytes(distance).into());
            if all.last().is_none_or(|last: &Placement| last.target != target) {
                all.push(Placement { site, displaced: displaced.clone(), bytes: bytes[..length].to_vec(), target });
            }
        }
        if length == JUMP_LENGTH {
            break;
        }
    }
    all
}

pub fn counter_in(data: u64) -> u64 {
    data + PASSES_LEFT
}

fn load(asm: &mut CodeAssembler, register: Register, address: u64) -> Result<(), IcedError> {
    asm.add_instruction(Instruction::with2(Code::Mov_r64_rm64, register, near(address))?)
}

fn store(asm: &mut CodeAssembler, address: u64, register: Register) -> Result<(), IcedError> {
    asm.add_instruction(Instruction::with2(Code::Mov_rm64_r64, near(address), register)?)
}

fn restore(asm: &mut CodeAssembler, data: u64) -> Result<(), IcedError> {
    load(asm, Register::RAX, data + SAVED[0])?;
    load(asm, Register::RCX, data + SAVED[1])
}

/// Puts in `rax` what the program has in the register.
fn fetch(asm: &mut CodeAssembler, slot: Slot, data: u64) -> Result<(), IcedError> {
    let number = INTEGER_SLOTS.iter().position(|own| *own == slot).unwrap_or(0);
    match SAVED.get(number) {
        Some(saved) => load(asm, Register::RAX, data + saved),
        None => {
            asm.add_instruction(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, Register::RAX + number as u32)?)
        }
    }
}

/// Traps, or goes on past its last byte. No instruction here changes the flags or the stack.
pub fn own_checks(checks: &Checks<'_>, data: u64, address: u64) -> Result<Vec<u8>, IcedError> {
    let Checks { filter, is_counting, screen } = *checks;
    if filter.is_none() && !is_counting && !matches!(screen, Some(TrapScreen::AtLeast(..))) {
        return Ok(Vec::new());
    }
    let mut asm = CodeAssembler::new(64)?;
    let [mut differs, mut trap, mut passed] = [(); 3].map(|()| asm.create_label());
    store(&mut asm, data + SAVED[0], Register::RAX)?;
    store(&mut asm, data + SAVED[1], Register::RCX)?;
    if let Some(filter) = filter {
        let expect = |asm: &mut CodeAssembler, value: u64| {
            let mut equal = asm.create_label();
            asm.mov(rcx, value.wrapping_neg())?;
            asm.lea(rcx, ptr(rcx + rax))?;
            asm.jrcxz(equal)?;
            asm.jmp(differs)?;
            asm.set_label(&mut equal)
        };
        let (likeliest, others) = filter.witnesses.split_at(filter.witnesses.len().min(2));
        for (address, value) in likeliest {
            asm.mov(rax, qword_ptr(*address))?;
            expect(&mut asm, *value)?;
        }
        for slot in INTEGER_SLOTS {
            fetch(&mut asm, slot, data)?;
            expect(&mut asm, filter.registers[slot])?;
        }
        for (address, value) in others {
            asm.mov(rax, qword_ptr(*address))?;
            expect(&mut asm, *value)?;
        }
        for (number, value) in filter.numbers.vectors().into_iter().enumerate() {
            asm.add_instruction(Instruction::with2(
                Code::Movq_rm64_xmm,
                Register::RAX,
                Register::XMM0 + number as u32,
            )?)?;
            expect(&mut asm, value as u64)?;
        }
        asm.jmp(trap)?;
        asm.set_label(&mut differs)?;
    }
    if is_counting {
        load(&mut asm, Register::RCX, data + PASSES_LEFT)?;
        asm.jrcxz(trap)?;
        asm.lea(rcx, ptr(rcx - 1))?;
        store(&mut asm, data + PASSES_LEFT, Register::RCX)?;
    }
    if let Some(TrapScreen::AtLeast(register, least)) = screen {
        fetch(&mut asm, DWARF_SLOTS[usize::from(*register)], data)?;
        asm.mov(rcx, least.wrapping_neg())?;
        asm.lea(rcx, ptr(rcx + rax))?;
        // The top byte of a difference of addresses is zero unless that is negative.
        asm.bswap(rcx)?;
        asm.movzx(ecx, cl)?;
        asm.jrcxz(trap)?;
    }
    restore(&mut asm, data)?;
    asm.jmp(passed)?;
    asm.set_label(&mut trap)?;
    restore(&mut asm, data)?;
    asm.db(&[TRAP])?;
    asm.set_label(&mut passed)?;
    asm.zero_bytes()?;
    asm.assemble(address)
}

impl Placement {
    /// Where the program goes on after the displaced instructions.
    pub fn end(&self) -> u64 {
        self.displaced.last().map_or(self.site, Instruction::next_ip)
    }

    /// What the page of data begins with.
    pub fn data(&self) -> Vec<u8> {
        let mut data = vec![0; RETURN_ADDRESS as usize];
        data.extend(self.end().to_le_bytes());
        data
    }

    /// Fails if an instruction cannot reach its operand from the target.
    pub fn assemble(&self, checks: &Checks<'_>, data: u64) -> Result<ProbeCode, IcedError> {
        let mut code = own_checks(checks, data, self.target)?;
        if let Some(TrapScreen::Sieve(sieve)) = checks.screen {
            // A jump through the word that follows it.
            code.extend([0xff, 0x25, 0, 0, 0, 0]);
            code.extend((sieve.start + WORD as u64).to_le_bytes());
        }
        let after_checks = self.target + code.len() as u64;
        let mut boundaries = vec![(self.target, self.site)];
        let back = Instruction::with_branch(Code::Jmp_rel32_64, self.end())?;
        let originals = self.displaced.iter().map(Instruction::ip).chain([self.end()]);
        for (mut instruction, original) in self.displaced.iter().copied().chain([back]).zip(originals) {
            let address = self.target + code.len() as u64;
            if original != self.site {
                boundaries.push((address, original));
            }
            let mut moved = Vec::new();
            if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
                moved.push(Instruction::with1(Code::Push_rm64, near(data + RETURN_ADDRESS))?);
                instruction.set_code(if instruction.is_call_near() { Code::Jmp_rel32_64 } else { Code::Jmp_rm64 });
            }
            // With its old address, a jump to itself would be taken for one within the block.
            instruction.set_ip(0);
            moved.push(instruction);
            let block = InstructionBlock::new(&moved, address);
            code.extend(BlockEncoder::encode(64, block, BlockEncoderOptions::NONE)?.code_buffer);
        }
        Ok(ProbeCode { code, boundaries, after_checks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_stepped_only_past_short_and_plain_instructions() {
        let (jump_by_register, push_flags, system_call) = ([0xff, 0xe0], [0x9c], [0x0f, 0x05]);
        let (long_move, repeated_copy) = ([0xb8, 1, 0, 0, 0], [0xf3, 0xa4]);
        assert_eq!(length_to_step_past(&jump_by_register), Some(2));
        for code in [&push_flags[..], &system_call, &long_move, &repeated_copy] {
            assert_eq!(length_to_step_past(code), None, "{code:x?}");
        }
    }

    #[test]
    fn a_jump_may_cover_the_head_of_a_loop_or_what_follows_a_return() {
        let (add_and_subtract, pop_and_return) = ([0x48, 0x83, 0xc1, 1, 0x83, 0xea, 1], [0x5d, 0xc3, 0x48, 0x89, 0xfb]);
        assert!(may_cover_target(0x100, &add_and_subtract, &[0x104]));
        assert!(!may_cover_target(0x100, &add_and_subtract, &[0x100, 0x107]));
        assert!(may_cover_target(0x100, &pop_and_return, &[]));
    }
}
