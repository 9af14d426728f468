//! How a number follows from a program's memory and registers, in a form that code can be made of for any processor.

use std::ops::{Add, Div, Mul, Rem, Sub};

/// Every term is 64 bits wide. Arithmetic has no sign, and wraps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Term {
    Number(u64),
    /// The address of the object that it is about.
    Object,
    /// That of an element.
    Index,
    /// By its number in DWARF.
    Register(u16),
    ThreadPointer,
    /// So many bytes at an address.
    Load(Box<Term>, u8),
    /// One of C's.
    Operation(&'static str, Box<[Term; 2]>),
    /// The second if the first is not 0, and else the third.
    Choice(Box<[Term; 3]>),
    /// The second. If the first is 0, the object is damaged.
    Checked(Box<[Term; 2]>),
}

impl Term {
    pub fn word(self) -> Self {
        self.load(size_of::<u64>() as u8)
    }

    pub fn load(self, bytes: u8) -> Self {
        Self::Load(self.into(), bytes)
    }

    pub fn with(self, operator: &'static str, other: impl Into<Self>) -> Self {
        Self::Operation(operator, [self, other.into()].into())
    }

    pub fn choosing(self, then: Self, otherwise: Self) -> Self {
        Self::Choice([self, then, otherwise].into())
    }

    pub fn provided(self, condition: Self) -> Self {
        Self::Checked([condition, self].into())
    }
}

impl From<u64> for Term {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $sign:literal,)*) => {$(
        impl<Other: Into<Term>> $name<Other> for Term {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.with($sign, other)
            }
        }
    )*};
}

operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%",);
