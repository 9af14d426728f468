//! The processors whose programs we can patch.

use super::generator::CodeGenerator;
use super::x86_64;
use crate::platform::{Architecture, Platform};

static GENERATORS: [&dyn CodeGenerator; 1] = [&x86_64::Generator];

pub fn code_generator(platform: Platform) -> Option<&'static dyn CodeGenerator> {
    let wanted = platform.architecture()?;
    let fits = |own: &Architecture| own.machine == wanted.machine && own.system == wanted.system;
    GENERATORS.into_iter().find(|generator| fits(generator.architecture()))
}
