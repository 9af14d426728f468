//! LLDB, through a small Python bridge on its SB API. `docs/debuggers.md` says why not DAP or liblldb.

mod client;
mod faults;
mod messages;
pub mod raw;
mod requests;

pub use client::Lldb;
