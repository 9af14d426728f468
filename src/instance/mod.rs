//! An instance: one debugger and its program. State is nested by lifetime: the registry holds instances, an instance's
//! [`Session`] holds a debugger, and that holds a run. Dropping one forgets all that it knew.
//!
//! What any call may ask at any time is in [`Shared`], behind short locks. The session's lock is held while talking to
//! the debugger, and never while waiting for the program.

mod board;
mod breakpoints;
mod cache;
mod checking;
mod children;
mod config;
mod debugger;
mod evaluation;
mod events;
mod family;
mod handle;
mod journal;
mod launching;
mod loading;
mod membership;
mod placing;
mod program;
mod raw;
mod recording;
mod registry;
mod resuming;
mod run;
mod session;
mod shared;
mod starting;
mod status;
mod streams;
mod targets;
mod waitfor;

pub use config::Config;
pub use family::Family;
pub use handle::Instance;
pub use journal::JournalEntry;
pub use launching::check_settings;
pub use loading::Opening;
pub use program::Program;
pub use raw::RawEffect;
pub use registry::Registry;
pub use run::Seen;
pub use session::Session;
pub use shared::Shared;
pub use status::Status;
pub use waitfor::processes_named;
