//! What a recording consists of.
//!
//! One thread runs at a time. What it does by itself follows from its state, so only its arrival at the next event is
//! recorded. All other events are done to the program from outside.

use super::landmark::Landmark;
use super::ranges::Ranges;
use super::x86_64::registers::{Extended, General};
use crate::model::{Author, Pid};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Recorded {
    /// The current thread runs.
    Run {
        until: ThreadArrival,
        /// What the routines in the program record on the way.
        #[serde(with = "serde_bytes")]
        buffered: Vec<u8>,
    },
    Effect(OutsideEffect),
}

impl Recorded {
    pub fn decode(bytes: &[u8]) -> std::io::Result<Self> {
        postcard::from_bytes(bytes).map_err(std::io::Error::other)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ThreadArrival {
    Call {
        registers: General,
        /// What the program hands to the kernel, and its hash.
        input: Vec<Range<u64>>,
        hash: u64,
    },
    /// A fault, or a trap in the place of an instruction.
    Fault { registers: General, signal: i32 },
    /// The recorder stopped it.
    Landmark(Box<Landmark>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OutsideEffect {
    /// Of the current thread, as are the next two. It has left any call that it was in.
    Registers(General),
    Extended(Extended),
    /// The kernel may write this memory at any time, until the thread leaves its call.
    Unsettle(Ranges),
    Write {
        address: u64,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        by: Author,
    },
    /// A call that changes the address space, and that a replay has to make.
    Remap {
        number: i64,
        arguments: [u64; 6],
        /// The kept file that it maps.
        file: Option<usize>,
        result: u64,
    },
    Spawn {
        id: Pid,
        number: usize,
        registers: General,
        extended: Extended,
    },
    Exit(Pid),
    Switch(Pid),
    /// It has reached the current thread. Whether it was delivered shows in what follows.
    Signal(#[serde(with = "serde_bytes")] Vec<u8>),
}
