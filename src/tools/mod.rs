//! The tools: one table that declares them, one dispatcher, and a handler for each.

mod args;
mod call;
mod checks;
mod failure;
mod heap;
mod instructions;
mod params;
mod reference;
mod repetition;
mod selection;
mod server;
mod table;
mod tool;
mod turn;

// The handlers.
mod breakpoints;
mod calls;
mod code;
mod launching;
mod output;
mod processes;
mod raw;
mod repeating;
mod resuming;
mod stack;
mod values;
mod whole_run;

pub(crate) use failure::refuse;
pub use failure::{Context, Failure, ToolResult};
pub use instructions::{PROMPTS, Prompt, instructions};
pub use reference::reference;
pub use selection::select;
pub use server::{Admitted, Reply, Server};
pub use table::TOOLS;
pub use tool::{Effect, Tool};
