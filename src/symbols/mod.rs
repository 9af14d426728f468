//! What a program's files say about it: symbols, types, variables and lines.
//!
//! We read DWARF ourselves, so that values come out the same on both debuggers and no formatter can hang or lie.
//! A PDB is converted to DWARF first. This covers ELF, PE and Mach-O for the processors in `platform`. For anything else
//! these look-ups find nothing, and callers use the debugger's own text.

mod address;
mod bytes;
mod call_frames;
mod call_sites;
mod calls;
mod closing;
mod copying;
mod core_file;
mod coroutines;
mod debug_files;
mod dwarf;
mod dwarf_types;
mod entries;
mod flow_graph;
mod image;
mod index;
mod kernel_calls;
mod lines;
mod loading;
mod locals;
mod locate;
mod macros;
mod minidump;
mod modules;
mod optimised_lines;
mod pdb;
mod pieces;
mod portable;
mod scope;
mod segments;
pub mod source;
mod statements;
mod symbol_table;
mod tables;
mod terms;
mod types;
mod unwinding;
mod variable_length;
mod views;

pub use address::FileAddress;
pub use bytes::little_endian;
pub use calls::Exits;
pub use core_file::CoreFile;
pub use coroutines::{FRAME_VARIABLE, coroutine_frame_among};
pub use dwarf::Die;
pub use image::{Image, Malloc, Symbol};
pub use kernel_calls::KernelCallSite;
pub use locals::{FRAME_POINTER, Local};
pub use locate::{Machine, VariableLocation};
pub use modules::{Module, Modules};
pub use scope::{Scope, Statement};
pub use source::is_library_source;
pub use tables::{LineRow, NameKind};
pub use types::{Field, RecordType, Type, TypeKind, VirtualBase};
pub use unwinding::{FrameRegisters, UnwoundCaller};
