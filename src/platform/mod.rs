//! What differs between the programs that we debug: the processor, its calling convention, and the C and C++ runtimes.
//!
//! To add a processor or a system, describe it as an [`Architecture`], and name that in `target.rs`.

mod aarch64;
mod architecture;
mod arm;
mod faults;
mod floats;
mod instructions;
pub mod itanium;
mod locks;
mod processor;
mod register;
mod results;
mod system_calls;
mod target;
pub mod windows;
pub mod x86;

pub use architecture::{Architecture, DataModel, System, ThreadBlock, ThreadLocals, WatchRegisters};
pub use faults::{FaultingInstruction, MemoryAccess, OperandSource, Operation, ReadRegister};
pub use floats::FloatFormat;
pub use instructions::{Branch, ConstantStore, Flow, Getter, StackUse, WalkedInstruction};
pub use locks::{HeldLock, LockLayout};
pub use processor::{KernelCalls, NumberEffect, Processor, SavedThread};
pub use register::{Register, RegisterSet};
pub use results::{ResultLocation, ResultPiece, ResultScalar, ResultShape};
pub use system_calls::{Fragility, SyscallKind, argument_kinds};
pub use target::Platform;
