//! Whatever waits for the program to get somewhere. Each is a [`Monitor`](crate::control::Monitor).

pub mod breakpoints;
mod children;
mod debug_info;
mod entry;
mod main_trap;
mod recording;
mod sanitizers;
mod signals;
mod throws;

pub use children::{Children, FollowPolicy};
pub use debug_info::DetachedDebugInfo;
pub use entry::EntryStop;
pub use main_trap::MainTrap;
pub use recording::{Recording, start_recording};
pub use sanitizers::Sanitizers;
pub use signals::Signals;
pub use throws::Throws;
