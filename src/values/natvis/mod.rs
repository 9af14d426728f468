//! Natvis files: finding them, reading them, and telling which of their visualisers are for a type.
//! `visualising` applies one to a value.

mod custom_list;
mod document;
mod formula;
mod library;
mod nodes;
mod pattern;
mod specifier;
mod visualiser;
mod visualisers;

pub use formula::{Formula, Template, TemplatePiece, placeholder};
pub use library::MatchingVisualiser;
pub use visualiser::{
    ArrayItems, Choices, CustomList, Expansion, Guard, IndexedItems, Intrinsic, LinkedItems, ListStep, ListedItem,
    Presentation, TreeItems,
};
pub use visualisers::{Rank, Visualisers};
