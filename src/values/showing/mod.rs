//! Turns a value into text of bounded size. What is cut is counted, and what cannot be read is marked in place.

mod groups;
mod text;
mod views;
mod writer;
