//! What a program's files say about it: symbols, types, variables and lines.
//!
//! We read DWARF ourselves, so that values come out the same on both debuggers and no formatter can hang or lie.
//! This covers x86-64 ELF. For anything else these look-ups find nothing, and callers use the debugger's own text.

mod calls;
mod core_file;
mod dwarf;
mod image;
mod index;
mod lines;
mod locate;
mod modules;
mod scope;
pub mod source;
mod types;

pub use calls::Exits;
pub use core_file::CoreFile;
pub use dwarf::Die;
pub use image::{Image, Symbol};
pub use index::NameKind;
pub use lines::Row;
pub use locate::{Machine, Simple, VariableLocation};
pub use modules::{Module, Modules, is_library_source};
pub use scope::{Local, Scope};
pub use types::TypeKind as Kind;
pub use types::{Field, Record, Type, TypeKind}; // TEMPORARY
#[rustfmt::skip]
pub const REGISTERS: [&str; 17] = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip"]; // TEMPORARY
