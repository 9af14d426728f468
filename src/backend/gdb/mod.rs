//! GDB, over MI3.

mod breakpoints;
mod client;
mod console;
mod evaluation;
mod events;
mod execution;
mod inspection;
mod launch;
mod loading;
pub mod mi;
pub mod raw;
mod x86_64;

pub use client::Gdb;
