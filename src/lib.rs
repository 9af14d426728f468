//! An MCP server through which AI agents debug C and C++ programs with LLDB or GDB.
//!
//! The library exists for the binary, the tests and the benchmark. The stable interfaces are the tools and the command
//! line. `docs/architecture.md` is the map.

pub mod backend;
pub mod cli;
pub mod control;
pub mod frameworks;
pub mod inspect;
pub mod instance;
pub mod investigate;
pub mod mcp;
pub mod model;
pub mod monitors;
pub mod os;
pub mod patch;
pub mod platform;
pub mod render;
pub mod replay;
pub mod snapshot;
pub mod symbols;
pub mod tools;
pub mod values;
