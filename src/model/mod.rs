//! Plain data that every layer shares. Nothing here does I/O.

mod confinement;
mod debugger;
mod error;
mod exit;
mod launch;
mod location;
mod log;
pub mod names;
mod natvis;
mod note;
mod notice;
mod obstacle;
mod output;
mod program;
mod shown;
mod state;
mod stop;
mod testing;
pub mod text;

pub use confinement::*;
pub use debugger::*;
pub use error::*;
pub use exit::*;
pub use launch::*;
pub use location::*;
pub use log::*;
pub use natvis::*;
pub use note::*;
pub use notice::*;
pub use obstacle::*;
pub use output::*;
pub use program::*;
pub use shown::*;
pub use state::*;
pub use stop::*;
pub use testing::*;
