//! Whatever waits for the program to get somewhere. Each is a [`Monitor`](crate::control::Monitor).

mod aborts;
mod alarms;
pub mod breakpoints;
mod children;
mod cut_calls;
mod debug_info;
mod entry;
mod first_chances;
mod main_trap;
mod recording;
mod restarts;
mod sanitizers;
mod signals;
mod testing;
mod throws;
mod transfer;
mod trespasses;
mod unloads;
mod usage;

pub use aborts::Aborts;
pub use alarms::{Alarms, can_set_alarm};
pub use children::{Children, FollowPolicy, is_in_death_test};
pub use cut_calls::CutCalls;
pub use debug_info::DetachedDebugInfo;
pub use entry::EntryStop;
pub use first_chances::FirstChances;
pub use main_trap::MainTrap;
pub use recording::{Recording, start_recording};
pub use restarts::{Restarts, fragile_calls};
pub use sanitizers::Sanitizers;
pub use signals::Signals;
pub use testing::{TestLog, TestMonitor};
pub use throws::Throws;
pub use trespasses::Trespasses;
pub use unloads::Unloads;
pub use usage::Usage;
