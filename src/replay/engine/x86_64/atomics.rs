//! The instructions that locks and atomics are made of, and what stands in for one whose first byte is a trap.

use super::instructions::{decoder, instructions_near, slot_of, value_in_address};
use super::registers::General;
use crate::symbols::{FileAddress, Image, little_endian};
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

const LOCK: u8 = 0xf0;
const EXCHANGES: [u8; 2] = [0x86, 0x87];

pub struct Atomic {
    instruction: Instruction,
    pub address: u64,
    pub size: usize,
    /// It is an exchange, which has no prefix. Any other goes on from its second byte: while one thread runs at a time,
    /// it does the same without its prefix.
    pub is_exchange: bool,
}

fn is_exchange(instruction: &Instruction) -> bool {
    let is_high_byte = matches!(instruction.op1_register(), Register::AH | Register::BH | Register::CH | Register::DH);
    instruction.mnemonic() == Mnemonic::Xchg && instruction.op0_kind() == OpKind::Memory && !is_high_byte
}

/// Those in `code`, which is the part of `image` at `start`.
pub fn atomics_in(image: &Image, start: FileAddress, code: &[u8]) -> Vec<FileAddress> {
    let is_locked = |own: &Instruction| own.has_lock_prefix() && code[(own.ip() - start.0) as usize] == LOCK;
    let suspects = memchr::memchr3_iter(LOCK, EXCHANGES[0], EXCHANGES[1], code);
    instructions_near(image, start, code, suspects, &|own| is_locked(own) || is_exchange(own))
}

impl Atomic {
    /// The one at the pc, whose bytes are `code`.
    pub fn at(code: &[u8], registers: &General) -> Option<Self> {
        let instruction = decoder(code, registers.pc()).decode();
        let is_exchange = code.first() != Some(&LOCK);
        if is_exchange && !self::is_exchange(&instruction) {
            return None;
        }
        let address = instruction.virtual_address(0, 0, |register, _, _| value_in_address(register, registers))?;
        Some(Self { instruction, address, size: instruction.memory_size().size(), is_exchange })
    }

    /// The registers after an exchange with memory that holds `old`, and what that holds then.
    pub fn exchanged(&self, mut registers: General, old: &[u8]) -> Option<(General, Vec<u8>)> {
        let slot = slot_of(self.instruction.op1_register()).filter(|_| old.len() == self.size)?;
        let stored = registers[slot].to_le_bytes()[..self.size].to_vec();
        // A write of 32 bits clears the upper half, and a narrower one keeps the rest.
        let kept = if self.size < size_of::<u32>() { registers[slot] >> (8 * self.size) << (8 * self.size) } else { 0 };
        registers[slot] = kept | little_endian(old) as u64;
        Some((registers.at(self.instruction.next_ip()), stored))
    }
}

#[cfg(test)]
mod tests {
    use super::super::registers::Slot;
    use super::*;

    #[test]
    fn an_exchange_is_carried_out_as_the_processor_would() {
        let mut registers = General::default();
        (registers[Slot::Rax], registers[Slot::Rdi]) = (0x1122_3344_5566_7788, 0x1000);
        for (code, after) in [
            (&[0x86, 0x07][..], 0x1122_3344_5566_77aa),
            (&[0x87, 0x07], 0xaaaa_aaaa),
            (&[0x48, 0x87, 0x07], 0xaaaa_aaaa_aaaa_aaaa),
        ] {
            let atomic = Atomic::at(code, &registers).unwrap();
            let (changed, stored) = atomic.exchanged(registers, &vec![0xaa; atomic.size]).unwrap();
            assert_eq!((atomic.address, changed[Slot::Rax], changed.pc()), (0x1000, after, code.len() as u64));
            assert_eq!(stored, registers[Slot::Rax].to_le_bytes()[..atomic.size]);
        }
        assert!(!Atomic::at(&[0xf0, 0x0f, 0xb1, 0x17], &registers).unwrap().is_exchange);
        assert!(Atomic::at(&[0x0f, 0x31], &registers).is_none());
    }
}
