//! The processors whose programs we can patch.

use super::generator::CodeGenerator;
use super::x86_64;
use crate::platform::Platform;

static GENERATORS: [&dyn CodeGenerator; 1] = [&x86_64::Generator];

pub fn code_generator(platform: Platform) -> Option<&'static dyn CodeGenerator> {
    let machine = platform.architecture()?.elf_machine;
    GENERATORS.into_iter().find(|generator| generator.architecture().elf_machine == machine)
}
