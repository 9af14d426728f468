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
pub use locate::{Machine, REGISTERS, Simple, THREAD_POINTER, Whereabouts};
pub use modules::{Module, Modules, is_library_source};
pub use scope::{Local, Scope};
pub use types::{Field, Kind, Record, Type};
