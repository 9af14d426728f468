//! The registers, in DWARF's order.

use crate::platform::register::{Register, registers};

pub const GENERAL_64: [Register; 17] = registers![rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip];
pub const GENERAL_32: [Register; 9] = registers![eax ecx edx ebx esp ebp esi edi eip];
pub const VECTOR: [Register; 16] =
    registers![xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15];
