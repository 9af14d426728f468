//! What differs between the programs that we debug: the processor, its calling convention, and the C and C++ runtimes.
//!
//! To add a processor, add a folder that implements [`Processor`], and name it in `target.rs`.

mod architecture;
mod faults;
mod floats;
mod instructions;
pub mod itanium;
mod locks;
mod processor;
mod register;
mod results;
mod syscalls;
mod target;
pub mod x86_64;

pub use architecture::{Architecture, SavedThread, ThreadBlock, WatchRegisters};
pub use faults::{FaultingInstruction, MemoryAccess, OperandSource, Operation, ReadRegister};
pub use floats::FloatFormat;
pub use instructions::{Branch, Getter};
pub use locks::{HeldLock, LockLayout};
pub use processor::Processor;
pub use register::{Register, RegisterSet};
pub use results::{ResultLocation, ResultPiece, ResultScalar, ResultShape};
pub use syscalls::{Fragility, SyscallKind};
pub use target::Platform;
