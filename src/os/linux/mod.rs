//! Linux: what `/proc` tells, and following child processes with ptrace.

#[cfg(target_arch = "x86_64")]
mod follower;
#[cfg(target_arch = "x86_64")]
mod hold;
mod process;
#[cfg(target_arch = "x86_64")]
mod repair;

pub use process::*;
#[cfg(target_arch = "x86_64")]
pub use {follower::*, hold::*, repair::*};
