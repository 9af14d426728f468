//! Conditions and trace points compiled into a program. `docs/performance.md` explains the method.
//!
//! A probe is a filter. It deals with a hit only when that is sure not to stop the program. In every other case, a
//! fault or a full buffer included, it restores the registers and sends the thread to the ordinary breakpoint.

mod generator;
pub mod layout;
mod processors;
mod trampoline;
mod x86_64;

pub use generator::CodeGenerator;
pub use processors::code_generator;
pub use trampoline::{Addresses, Displaced, PatchSite, ProbeJob, Trampoline};

pub use trampoline::ProbeJob as Job; // TEMPORARY
