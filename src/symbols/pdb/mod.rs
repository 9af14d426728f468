//! Rewrites a PDB as DWARF in a copy of its program, which is how MinGW would have built it.
//!
//! So there is one reader of debug info, and GDB, which knows nothing of PDBs, can be given the copy.

mod arguments;
mod blocks;
mod container;
mod conversion;
mod embedded;
mod functions;
mod lines;
mod locations;
mod primitives;
mod program;
mod records;
mod spelling;
mod types;
mod unit;

pub use conversion::convert;
pub use embedded::natvis_files;
