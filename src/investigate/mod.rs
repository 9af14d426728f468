//! Questions that take more than one look: why it crashed, why it hangs, what a whole run does. Each gathers facts, and
//! then judges them in pure functions. The answers are data, which `render` words.

// These read a program that stands still, and know nothing of sessions.
pub mod abort;
pub mod activity;
mod apple_waits;
pub mod blocking;
pub mod call_tree;
pub mod crash;
pub mod finding;
pub mod frame_view;
mod glance;
mod guards;
pub mod hang;
pub mod heap;
pub mod line_path;
mod lockstep;
mod memcheck;
pub mod naming;
pub mod profile;
pub mod sanitizer;
pub mod stack;
pub mod standstill;
mod stuck;
pub mod symbols;
mod test_failure;
pub mod threads;
mod windows_waits;
pub mod writes;

// These work through an instance.
pub mod client;
pub mod compare;
mod ctest;
mod facts;
mod first_run;
pub mod heap_history;
pub mod history;
mod idle;
pub mod live_calls;
pub mod origin;
pub mod printing;
pub mod races;
pub mod recorded_history;
mod recorded_run;
pub mod repeats;
pub mod report;
pub mod sample;
pub mod second_run;
mod skips;
pub mod surveys;
pub mod test_outcome;
pub mod test_plan;
pub mod trace;
mod understudy;
pub mod wait;
mod watched_run;

pub use finding::{Evidence, Finding, FindingKind};
