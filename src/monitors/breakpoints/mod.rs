//! The user's breakpoints, watchpoints, logpoints and traces, under ids that outlive runs and debuggers.
//!
//! The debugger only stops at an address. Conditions, counts and logging are ours, so that they mean the same on
//! both debuggers, can read standard containers, and never fail silently.

mod binding;
mod breakpoint;
mod hits;
mod kernel_events;
mod libraries;
mod monitor;
mod neighbours;
mod optimised;
mod output;
mod probes;
mod rewinding;
mod rows;
mod spec;
mod table;
mod watches;

#[cfg(test)]
mod tests;

pub use breakpoint::Breakpoint;
pub use monitor::BreakpointMonitor;
pub use neighbours::fast_line_near;
pub use probes::PatchPolicy;
pub use rows::{Row, Rows};
pub use spec::{Action, Spec, Trace, Trigger, Watch};
pub use watches::find_watch;
