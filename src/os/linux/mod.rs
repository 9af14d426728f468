//! Linux: what `/proc` tells, and following child processes with ptrace.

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

pub use process::*;
pub use waking::*;
#[cfg(target_arch = "x86_64")]
pub use {
    follower::{CAN_FOLLOW, Follower},
    hold::Held,
    ptrace::signal_thread,
    repair::{CAN_REMOVE_BREAKPOINTS, remove_breakpoints},
};
