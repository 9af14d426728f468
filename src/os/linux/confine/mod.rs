//! Keeps a second run from changing the user's files, and from reaching other processes.
//!
//! The keeper starts the debugger under a seccomp filter, which the program and its children inherit from their first
//! instruction on. The filter hands the calls of `calls.rs` to a thread of the keeper, which lets each go on, does it
//! on copies, or ends the run. This guards against accidents, and not against a program that wants to get out.

mod caller;
mod calls;
mod files;
mod listener;
mod outside;
mod overlay;
mod paths;
mod supervisor;

#[cfg(target_arch = "x86_64")]
pub use supervisor::RECORDERS_CALL;
pub use supervisor::{check_can_confine, confined_run, spawn_confined};
