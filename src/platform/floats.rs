//! The formats of floating-point numbers.

/// In the order of their rank in C's conversions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FloatFormat {
    Half,
    Single,
    Double,
    /// The 80 bits of an x87 register.
    Extended,
    Quad,
}

impl FloatFormat {
    /// With any padding.
    pub fn size(self) -> u64 {
        match self {
            Self::Half => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }
}
