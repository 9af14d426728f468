//! Stops a test program at each failure: an assertion that the framework reports, or an exception that only the
//! framework would catch.

mod escapes;
mod log;
mod monitor;

pub use log::TestLog;
pub use monitor::TestMonitor;
