//! A run that is kept from changing anything outside itself, and what is learnt of it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    /// When the run began that this one repeats.
    pub first_began: SystemTime,
}

/// What can make one run of a program differ from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Variation {
    Threads,
    Clock,
    Randomness,
    Processes,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfinedRun {
    pub used: BTreeSet<Variation>,
    /// The first few that it looked at, and that may have been otherwise when the first run did.
    pub changed_files: Vec<PathBuf>,
    /// It was killed just before it did this.
    pub ended_before: Option<Trespass>,
}

/// What a confined run may not do, and what cannot be done on copies either.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trespass {
    /// With the address, where it is of a known family.
    Contact(Option<String>),
    Listen(Option<String>),
    Signal(i32),
    /// A device, a named pipe or a setting of the kernel. On Windows, any file that it would change.
    Special(PathBuf),
    /// The system would take the real one, to run it or to make it the working folder.
    UseCopy(PathBuf),
    TooLargeToCopy(PathBuf),
    SystemCall(String),
    /// The debugger cannot stop it at this call.
    Unwatched(String),
    /// It calls the system as another kind of processor does.
    ForeignCall,
    /// It has forbidden others to read its memory.
    Unreadable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CannotConfine {
    OtherSystem,
    OldKernel,
    /// With the system's words.
    Refused(String),
}
