//! Plain data that every layer shares. Nothing here does I/O.

mod debugger;
mod error;
mod exit;
mod launch;
mod location;
pub mod names;
mod obstacle;
mod program;
mod shown;
mod stop;
pub mod text;

pub use debugger::*;
pub use error::*;
pub use exit::*;
pub use launch::*;
pub use location::*;
pub use obstacle::*;
pub use program::*;
pub use shown::*;
pub use stop::*;
