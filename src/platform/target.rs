//! The platform of one program. It is chosen from the program's file, and never from the host.

use super::architecture::{Architecture, DataModel, System, ThreadBlock, ThreadLocals, WatchRegisters};
use super::processor::Processor;
use super::register::{Register, RegisterSet};
use super::x86::{amd64, i386};
use super::{aarch64, arm};

static ARCHITECTURES: [Architecture; 7] = [
    amd64::LINUX,
    amd64::WINDOWS,
    amd64::DARWIN,
    i386::LINUX,
    aarch64::abi::LINUX,
    aarch64::abi::DARWIN,
    arm::HARD_FLOAT,
];

// What is taken to hold of a processor that we do not know.
const USUAL_WORD_SIZE: u64 = size_of::<u64>() as u64;
const USUAL_RED_ZONE: u64 = 128;
const USUAL_WATCH_REGISTERS: WatchRegisters = WatchRegisters { count: 4, largest_size: USUAL_WORD_SIZE };

/// The default has no processor. Such a program's values are in the debugger's own text.
#[derive(Clone, Copy, Default)]
pub struct Platform {
    architecture: Option<&'static Architecture>,
}

impl Platform {
    /// For a little-endian file. On ARM it says whether floating-point numbers are passed in registers of their own.
    pub fn of(system: System, machine: object::Architecture, is_soft_float: bool) -> Self {
        if machine == object::Architecture::Arm && system == System::Linux && is_soft_float {
            return Self { architecture: Some(&arm::SOFT_FLOAT) };
        }
        Self { architecture: ARCHITECTURES.iter().find(|known| known.system == system && known.machine == machine) }
    }

    pub fn linux_x86_64() -> Self {
        Self { architecture: Some(&amd64::LINUX) }
    }

    pub fn processor(self) -> Option<&'static dyn Processor> {
        Some(self.architecture?.processor)
    }

    /// Whether we read the program's values and code ourselves.
    pub fn is_known(self) -> bool {
        self.architecture.is_some()
    }

    pub fn architecture(self) -> Option<&'static Architecture> {
        self.architecture
    }

    pub fn system(self) -> Option<System> {
        Some(self.architecture?.system)
    }

    pub fn word_size(self) -> u64 {
        self.architecture.map_or(USUAL_WORD_SIZE, |architecture| architecture.word_size)
    }

    pub fn red_zone(self) -> u64 {
        self.architecture.map_or(USUAL_RED_ZONE, |architecture| architecture.red_zone)
    }

    pub fn data(self) -> DataModel {
        self.architecture.map_or(DataModel::LP64, |architecture| architecture.data)
    }

    pub fn watch_registers(self) -> WatchRegisters {
        self.architecture.map_or(USUAL_WATCH_REGISTERS, |architecture| architecture.watch_registers)
    }

    pub fn breakpoint_instruction(self) -> Option<&'static [u8]> {
        Some(self.architecture?.breakpoint_instruction)
    }

    /// Where the code of a symbol or of a function pointer begins.
    pub fn code_address(self, pointer: u64) -> u64 {
        self.processor().map_or(pointer, |processor| processor.code_address(pointer))
    }

    pub fn thread_block(self) -> Option<ThreadBlock> {
        self.architecture?.thread_block
    }

    pub fn thread_locals(self) -> Option<ThreadLocals> {
        self.architecture?.thread_locals
    }

    fn registers(self) -> Option<&'static RegisterSet> {
        Some(&self.architecture?.registers)
    }

    pub fn pc(self) -> Register {
        self.registers().map_or(Register::GENERIC_PC, |registers| registers.pc)
    }

    pub fn sp(self) -> Register {
        self.registers().map_or(Register::GENERIC_SP, |registers| registers.sp)
    }

    pub fn thread_pointer(self) -> Option<Register> {
        self.registers()?.thread_pointer
    }

    /// Where the first integer arguments are at a function's first instruction. With none, they are on the stack.
    pub fn argument_registers(self) -> Option<&'static [Register]> {
        Some(self.registers()?.arguments)
    }

    pub fn dwarf_register(self, number: u16) -> Option<Register> {
        let RegisterSet { general, vector: (first, vector), .. } = self.registers()?;
        general.get(usize::from(number)).or_else(|| vector.get(usize::from(number.checked_sub(*first)?))).copied()
    }

    /// How many of a register's bytes we can read.
    pub fn known_bytes(self, dwarf_number: u16) -> u64 {
        match (self.registers(), self.dwarf_register(dwarf_number)) {
            (Some(registers), Some(register)) if registers.general.contains(&register) => self.word_size(),
            (_, Some(_)) => size_of::<u64>() as u64,
            (_, None) => 0,
        }
    }

    /// Whether a call leaves the register as it was, so that it is known in the caller's frame.
    pub fn is_preserved(self, dwarf_number: u16) -> bool {
        self.registers().is_some_and(|registers| registers.preserved.contains(&dwarf_number))
    }

    pub fn preserved_registers(self) -> impl Iterator<Item = Register> {
        let numbers = self.registers().into_iter().flat_map(|registers| registers.preserved);
        numbers.filter_map(move |number| self.dwarf_register(*number))
    }

    /// The register, and those that are likely to be wanted next. Fetching several costs as much as fetching one.
    pub fn fetched_with(self, register: Register) -> Vec<Register> {
        let groups = self.registers().into_iter().flat_map(|registers| [registers.frame, registers.general]);
        groups.into_iter().find(|group| group.contains(&register)).map_or(vec![register], <[_]>::to_vec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_processor_has_only_the_generic_registers() {
        let platform = Platform::of(System::Linux, object::Architecture::Mips, false);
        assert_eq!([platform.pc(), platform.sp()], [Register::GENERIC_PC, Register::GENERIC_SP]);
        assert_eq!(platform.argument_registers(), None);
        assert_eq!(platform.fetched_with(platform.sp()), [platform.sp()]);
    }

    #[test]
    fn every_processor_is_found_by_its_files_and_keeps_its_stack_pointer() {
        for architecture in &ARCHITECTURES {
            let platform = Platform::of(architecture.system, architecture.machine, false);
            let number = (0..u16::MAX).find(|number| platform.dwarf_register(*number) == Some(platform.sp()));
            assert!(platform.is_preserved(number.unwrap()));
        }
    }
}
