//! Linux: what `/proc` tells, following child processes with ptrace, and confining a second run.

mod confine;
#[cfg(target_arch = "x86_64")]
mod follower;
#[cfg(target_arch = "x86_64")]
mod hold;
mod process;
#[cfg(target_arch = "x86_64")]
mod ptrace;
#[cfg(target_arch = "x86_64")]
mod repair;
mod waking;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use confine::{check_can_confine, confined_run, spawn_confined};
pub use process::*;
pub use waking::*;
#[cfg(target_arch = "x86_64")]
pub use {
    follower::{CAN_FOLLOW, Follower},
    hold::Held,
    ptrace::signal_thread,
    repair::{CAN_REMOVE_BREAKPOINTS, remove_breakpoints},
};
