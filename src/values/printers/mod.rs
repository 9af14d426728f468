//! Printers, which know how a library builds its types. Each turns an object into a [`View`], and that is all that
//! display and expressions see of it. One that also has a [`Recipe`] can be used in compiled conditions.
//!
//! To add a library, write a file that lists its printers, and name that list in `registry.rs`.

mod abseil;
mod boost;
mod callables;
mod chrono;
mod coroutines;
mod eigen;
mod futures;
mod grid;
mod iterators;
mod json;
mod libcxx;
mod libcxx_string;
mod libstdcxx;
mod msvc;
mod nodes;
mod position;
mod printer;
mod protobuf;
mod qt;
mod qt_containers;
mod ranges;
mod recipe;
mod registry;
mod sequence;
mod slices;
mod standard;
mod streams;
mod subject;
mod time;
mod utilities;
mod view;

pub use grid::grid;
pub use position::{Movement, Position};
pub use recipe::{Entries, Recipe};
pub use registry::{has_printer, known_view, recipe_of};
pub use sequence::{Arrangement, Links, Sequence, SequenceKind, Visited};
pub use slices::slice_view;
pub use subject::MAX_LENGTH;
pub use time::{Period, Time, UNITS};
pub use view::{Child, Description, PointerKind, SummaryPart, View, map_entry};
