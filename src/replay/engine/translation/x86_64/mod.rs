//! The translator for x86-64.

mod cache;
mod discovery;
mod emitter;
mod layout;

pub use cache::{CodeCache, Hooks, Pitfall};
pub use layout::CacheLayout;
