//! Conditions and trace points compiled into a program. `docs/performance.md` explains the method.
//!
//! A probe is a filter. It deals with a hit only when that is sure not to stop the program. In every other case, a
//! fault or a full buffer included, it restores the registers and sends the thread to the ordinary breakpoint.

mod arena;
mod completion;
mod generator;
mod injector;
mod job;
pub mod layout;
mod processors;
mod ring;
mod trampoline;
mod x86_64;

pub use arena::{ARENA_CODE_BYTES, Arena, write_code};
pub use completion::{Completion, CompletionState};
pub use generator::CodeGenerator;
pub use injector::{Injectee, Injector, SystemCallConvention};
pub use job::ProbeJob;
pub use processors::code_generator;
pub use ring::{Counts, Ring};
pub use trampoline::{Addresses, Displaced, Trampoline, Window};
