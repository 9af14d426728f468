//! Linux: what `/proc` tells, following child processes with ptrace, and confining a second run.

mod confine;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod follower;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod hold;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod injection;
mod process;
#[cfg(target_arch = "aarch64")]
#[path = "aarch64.rs"]
mod processor;
#[cfg(target_arch = "x86_64")]
#[path = "x86_64.rs"]
mod processor;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod ptrace;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod repair;
#[cfg(target_arch = "x86_64")]
mod tracee;
mod waking;

pub use confine::{check_can_confine, confined_run, spawn_confined};
pub use process::*;
pub use waking::*;
#[cfg(target_arch = "x86_64")]
pub use {
    confine::RECORDERS_CALL,
    processor::{processor_identity, time_stamp},
    tracee::{Leash, SIGNAL_INFO_SIZE, Tracee, Wakeup, Wakeups},
};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub use {
    follower::{CAN_FOLLOW, Follower},
    hold::Held,
    ptrace::signal_thread,
    repair::{CAN_REMOVE_BREAKPOINTS, remove_breakpoints},
};
