//! The recorder's process.

mod calls;
mod event;
mod front;
mod landmark;
mod orders;
mod origin;
mod overlay;
mod past;
mod playhead;
mod ranges;
mod retrace;
mod service;
mod space;
mod stub;
mod tape;
mod timeline;
mod tour;
mod translation;
mod traps;
mod waiter;
mod x86_64;

pub use event::Recorded;
pub use service::serve;
pub use stub::LldbRequest;
