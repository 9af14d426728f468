//! How Linux is called on x86-64.

use crate::patch::injector::SystemCallConvention;
use crate::platform::Register;

pub static LINUX: SystemCallConvention = SystemCallConvention {
    instruction: &[0x0f, 0x05],
    pc: Register::named("rip"),
    inputs: &[
        Register::named("rax"),
        Register::named("rdi"),
        Register::named("rsi"),
        Register::named("rdx"),
        Register::named("r10"),
        Register::named("r8"),
        Register::named("r9"),
    ],
    result: Register::named("rax"),
    clobbered: &[Register::named("rcx"), Register::named("r11")],
    open: 2,
    close: 3,
    mmap: 9,
    madvise: 28,
};
