//! What the integration tests share: a client that speaks MCP to the real binary, and programs to debug.
#![allow(dead_code, reason = "each test binary uses its own part")]

mod client;
mod fixture;
pub mod processes;

pub use client::*;
pub use fixture::*;
