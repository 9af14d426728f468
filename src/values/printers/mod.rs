//! Printers, which know how a library builds its types. Each turns an object into a [`View`], and that is all that
//! display and expressions see of it.
//!
//! To add a library, write a file that lists its printers, and name that list in `registry.rs`.

mod libcxx;
mod libcxx_string;
mod libstdcxx;
mod nodes;
mod printer;
mod registry;
mod sequence;
mod standard;
mod subject;
mod view;

pub use printer::Bounds;
pub use registry::{bounds_of, has_printer};
pub use sequence::{Arrangement, Sequence, SequenceKind};
pub use view::{PointerKind, View};
