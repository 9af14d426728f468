//! Addresses before the loader has moved them.

/// An address as a file has it. An address in a process is a plain `u64`, and a `Module` converts between the two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct FileAddress(pub u64);

impl FileAddress {
    /// The linker leaves code that it discarded at address 0 or 1.
    pub(super) fn is_discarded(self) -> bool {
        self.0 <= 1
    }
}
