//! Applies a Natvis visualiser to a value, with our own evaluator. Nothing here can run the program's code.

mod arrays;
mod choosing;
mod context;
mod custom_list;
mod lists;
mod names;
mod presenting;

pub use choosing::{Relation, misfit, visualised};
