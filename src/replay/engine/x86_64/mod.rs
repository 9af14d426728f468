//! All that the recorder knows of the processor.

pub mod area;
pub mod atomics;
pub mod dataflow;
pub mod description;
pub mod instructions;
pub mod probes;
pub mod registers;
pub mod watches;
