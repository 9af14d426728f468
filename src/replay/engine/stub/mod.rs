//! The recorder as a debugger sees it: a remote stub.

mod conversation;
mod lldb;
mod signals;
mod target;

pub use conversation::{Conversation, Turn};
pub use lldb::LldbRequest;
pub use target::StubTarget;
