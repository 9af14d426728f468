//! GDB, over MI3.

mod breakpoints;
mod client;
mod console;
mod evaluation;
mod events;
mod execution;
mod filters;
mod inspection;
mod launch;
mod loading;
pub mod mi;
pub mod raw;
mod vectors;

pub use client::Gdb;
