//! The platform of one program. It is chosen from the program's file, and never from the host.

use super::architecture::{Architecture, ThreadBlock, WatchRegisters};
use super::floats::FloatFormat;
use super::processor::Processor;
use super::register::{Register, RegisterSet};
use super::x86_64::X86_64;

static PROCESSORS: [&dyn Processor; 1] = [&X86_64];

// What is taken to hold of a processor that we do not know.
const USUAL_WORD_SIZE: u64 = size_of::<u64>() as u64;
const USUAL_RED_ZONE: u64 = 128;
const USUAL_WATCH_REGISTERS: WatchRegisters = WatchRegisters { count: 4, largest_size: USUAL_WORD_SIZE };

/// The default has no processor. Such a program's values are in the debugger's own text.
#[derive(Clone, Copy, Default)]
pub struct Platform {
    processor: Option<&'static dyn Processor>,
}

impl Platform {
    pub fn with_processor(processor: &'static dyn Processor) -> Self {
        Self { processor: Some(processor) }
    }

    /// For a little-endian ELF file.
    pub fn of_elf(machine: u16, word_size: u64) -> Self {
        for processor in PROCESSORS {
            let architecture = processor.architecture();
            if architecture.elf_machine == machine && architecture.word_size == word_size {
                return Self::with_processor(processor);
            }
        }
        Self::default()
    }

    pub fn processor(self) -> Option<&'static dyn Processor> {
        self.processor
    }

    /// Whether we read the program's values and code ourselves.
    pub fn is_known(self) -> bool {
        self.processor.is_some()
    }

    pub fn architecture(self) -> Option<&'static Architecture> {
        Some(self.processor?.architecture())
    }

    pub fn word_size(self) -> u64 {
        self.architecture().map_or(USUAL_WORD_SIZE, |architecture| architecture.word_size)
    }

    pub fn red_zone(self) -> u64 {
        self.architecture().map_or(USUAL_RED_ZONE, |architecture| architecture.red_zone)
    }

    pub fn long_double(self) -> FloatFormat {
        self.architecture().map_or(FloatFormat::Double, |architecture| architecture.long_double)
    }

    pub fn watch_registers(self) -> WatchRegisters {
        self.architecture().map_or(USUAL_WATCH_REGISTERS, |architecture| architecture.watch_registers)
    }

    pub fn breakpoint_instruction(self) -> Option<&'static [u8]> {
        Some(self.architecture()?.breakpoint_instruction)
    }

    pub fn thread_block(self) -> Option<ThreadBlock> {
        Some(self.architecture()?.thread_block)
    }

    fn registers(self) -> Option<&'static RegisterSet> {
        Some(&self.architecture()?.registers)
    }

    pub fn pc(self) -> Register {
        self.registers().map_or(Register::GENERIC_PC, |registers| registers.pc)
    }

    pub fn sp(self) -> Register {
        self.registers().map_or(Register::GENERIC_SP, |registers| registers.sp)
    }

    pub fn thread_pointer(self) -> Option<Register> {
        Some(self.registers()?.thread_pointer)
    }

    /// Where an integer argument is at a function's first instruction. The first is 0.
    pub fn argument(self, index: usize) -> Option<Register> {
        self.registers()?.arguments.get(index).copied()
    }

    pub fn dwarf_register(self, number: u16) -> Option<Register> {
        self.registers()?.numbered.get(usize::from(number)).copied()
    }

    /// Whether a call leaves the register as it was, so that it is known in the caller's frame.
    pub fn is_preserved(self, dwarf_number: u16) -> bool {
        self.registers().is_some_and(|registers| registers.preserved.contains(&dwarf_number))
    }

    /// The register, and those that are likely to be wanted next. Fetching several costs as much as fetching one.
    pub fn fetched_with(self, register: Register) -> Vec<Register> {
        if let Some(registers) = self.registers() {
            for numbers in registers.groups {
                let group = &registers.numbered[numbers.clone()];
                if group.contains(&register) {
                    return group.to_vec();
                }
            }
        }
        vec![register]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_processor_has_only_the_generic_registers() {
        let platform = Platform::of_elf(0xffff, 4);
        assert_eq!([platform.pc(), platform.sp()], [Register::GENERIC_PC, Register::GENERIC_SP]);
        assert_eq!(platform.argument(0), None);
        assert_eq!(platform.fetched_with(platform.sp()), [platform.sp()]);
    }

    #[test]
    fn every_processor_is_found_by_its_files_and_keeps_its_stack_pointer() {
        for processor in PROCESSORS {
            let architecture = processor.architecture();
            let platform = Platform::of_elf(architecture.elf_machine, architecture.word_size);
            let number = (0..u16::MAX).find(|number| platform.dwarf_register(*number) == Some(platform.sp()));
            assert!(platform.is_preserved(number.unwrap()));
        }
    }
}
