//! Conditions and trace points compiled into an x86-64 program. This layer only makes bytes; the instance puts them
//! in and takes them out. `docs/performance.md` explains the method.
//!
//! A probe is a filter. It deals with a hit only when that is sure not to stop the program. In every other case, a
//! fault or a full buffer included, it restores the registers and sends the thread to the ordinary breakpoint.

mod compile;
mod site;
mod trampoline;

pub use site::Site;
pub use trampoline::{Addresses, Job, ROW_BYTES, ROW_CAPACITY, THREAD_ID_OFFSET, Trampoline};

/// Why something stays with the debugger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unfit(pub String);

impl From<iced_x86::IcedError> for Unfit {
    fn from(error: iced_x86::IcedError) -> Self {
        Self(error.to_string())
    }
}

fn unfit<T>(why: &str) -> Result<T, Unfit> {
    Err(Unfit(why.to_owned()))
}
