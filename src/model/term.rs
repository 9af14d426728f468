//! How a number follows from a program's memory and registers, with no name or type left to look up. An expression is
//! bound to this form once, and can then be interpreted, made into code, or spelt out for a debugger.

use std::ops::{Add, Div, Mul, Range, Rem, Sub};
use std::sync::Arc;

/// Every term is 64 bits wide: an integer that is extended as its type says, or the bits of a `double`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Term {
    Number(u64),
    /// In a printer's recipe, the address of the object that it is about.
    Object,
    /// In a recipe, that of an element.
    Index,
    /// By its number in DWARF.
    Register(u16),
    ThreadPointer,
    /// The address of these bytes, which a NUL follows.
    Text(Arc<[u8]>),
    /// Stands for the address of an object that has none. Only what is loaded from it has a meaning.
    Scattered(Arc<[(Range<u64>, VariableTerm)]>),
    /// So many bytes at an address.
    Load(Box<Term>, u8),
    /// One of C's. It wraps, and is never asked to divide by 0 or to shift by 64.
    Operation(Arithmetic, &'static str, Box<[Term; 2]>),
    Converted(Conversion, Box<Term>),
    /// The second if the first is not 0, and else the third.
    Choice(Box<[Term; 3]>),
    Local(usize),
    /// Gives a local a value, which is also its own.
    Set(usize, Box<Term>),
    /// Each in turn. The last gives the value.
    Steps(Vec<Term>),
    /// The second, for as long as the first is not 0.
    While(Box<[Term; 2]>),
    /// The evaluator would fail here, or has to go further than a term may. The whole is left to it.
    GiveUp,
    /// A map lacks the key that was asked for.
    Absent,
    ZeroIfAbsent(Box<Term>),
    /// Keeps the bytes at an address, as many as the second says, for a row of a log.
    Keep(Box<[Term; 2]>),
    Call(Box<TermCall>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Unsigned,
    Signed,
    Real,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// From so many low bytes.
    Extend {
        bytes: u8,
        is_signed: bool,
    },
    /// From the bits of a `float`.
    FromSingle,
    ToSingle,
    IntegerToDouble,
    IntegerToSingle,
    /// Gives up on a number that 64 bits and a sign cannot hold.
    DoubleToInteger,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableTerm {
    Address(Term),
    Value(Term),
}

/// A call of one of the program's functions. Floats are passed and returned as their own bits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TermCall {
    pub function: u64,
    pub integers: Vec<Term>,
    pub floats: Vec<Term>,
    pub returns_float: bool,
}

/// Whether a comparison holds, given how its operands are ordered. `None` for any other operator.
pub fn comparison_holds(operator: &str, order: Option<std::cmp::Ordering>) -> Option<bool> {
    Some(match operator {
        "==" => order.is_some_and(|order| order.is_eq()),
        "!=" => order.is_none_or(|order| order.is_ne()),
        "<" => order.is_some_and(|order| order.is_lt()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">" => order.is_some_and(|order| order.is_gt()),
        ">=" => order.is_some_and(|order| order.is_ge()),
        _ => return None,
    })
}

impl Arithmetic {
    /// `None` where C gives no result.
    pub fn apply(self, operator: &str, left: u64, right: u64) -> Option<u64> {
        let (real_left, real_right) = (f64::from_bits(left), f64::from_bits(right));
        let order = match self {
            Self::Unsigned => left.partial_cmp(&right),
            Self::Signed => (left as i64).partial_cmp(&(right as i64)),
            Self::Real => real_left.partial_cmp(&real_right),
        };
        if let Some(holds) = comparison_holds(operator, order) {
            return Some(holds.into());
        }
        Some(match (self, operator) {
            (Self::Real, "+") => (real_left + real_right).to_bits(),
            (Self::Real, "-") => (real_left - real_right).to_bits(),
            (Self::Real, "*") => (real_left * real_right).to_bits(),
            (Self::Real, "/") => (real_left / real_right).to_bits(),
            (Self::Real, _) => return None,
            (Self::Signed, "/") => (left as i64).checked_div(right as i64)? as u64,
            (Self::Signed, "%") => (left as i64).checked_rem(right as i64)? as u64,
            (Self::Signed, ">>") => (left as i64).checked_shr(right.try_into().ok()?)? as u64,
            (_, "+") => left.wrapping_add(right),
            (_, "-") => left.wrapping_sub(right),
            (_, "*") => left.wrapping_mul(right),
            (_, "/") => left.checked_div(right)?,
            (_, "%") => left.checked_rem(right)?,
            (_, "&") => left & right,
            (_, "|") => left | right,
            (_, "^") => left ^ right,
            (_, "<<") => left.checked_shl(right.try_into().ok()?)?,
            (_, ">>") => left.checked_shr(right.try_into().ok()?)?,
            _ => return None,
        })
    }
}

impl Conversion {
    pub fn apply(self, bits: u64) -> Option<u64> {
        Some(match self {
            Self::Extend { bytes, is_signed } => {
                let unused = u64::BITS - u32::from(bytes) * u8::BITS;
                if is_signed { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused }
            }
            Self::FromSingle => f64::from(f32::from_bits(bits as u32)).to_bits(),
            Self::ToSingle => (f64::from_bits(bits) as f32).to_bits().into(),
            Self::IntegerToDouble => (bits as i64 as f64).to_bits(),
            Self::IntegerToSingle => (bits as i64 as f32).to_bits().into(),
            Self::DoubleToInteger if f64::from_bits(bits).abs() < i64::MAX as f64 => f64::from_bits(bits) as i64 as u64,
            Self::DoubleToInteger => return None,
        })
    }
}

/// These work out at once whatever needs no program.
impl Term {
    pub fn word(self) -> Self {
        self.load(size_of::<u64>() as u8)
    }

    pub fn load(self, bytes: u8) -> Self {
        match (self.base_and_offset(), self.part(bytes.into())) {
            (_, Some(VariableTerm::Address(address))) => address.load(bytes),
            (_, Some(VariableTerm::Value(value))) => value.extended(bytes.into(), false),
            ((Self::Text(text), offset), _) if bytes == 1 && offset <= text.len() as u64 => {
                Self::Number(text.get(offset as usize).map_or(0, |byte| (*byte).into()))
            }
            _ => Self::Load(self.into(), bytes),
        }
    }

    /// Where so many bytes at this address are, if it is in a scattered object and one piece has them all.
    pub fn part(&self, bytes: u64) -> Option<VariableTerm> {
        let (Self::Scattered(pieces), start) = self.base_and_offset() else { return None };
        let end = start.checked_add(bytes)?;
        match pieces.iter().find(|(span, _)| span.start <= start && end <= span.end)? {
            (span, VariableTerm::Address(address)) => {
                Some(VariableTerm::Address(address.clone() + (start - span.start)))
            }
            (span, VariableTerm::Value(value)) if end - span.start <= size_of::<u64>() as u64 => {
                Some(VariableTerm::Value(value.clone().with(">>", (start - span.start) * u64::from(u8::BITS))))
            }
            _ => None,
        }
    }

    pub fn base_and_offset(&self) -> (&Self, u64) {
        match self {
            Self::Operation(Arithmetic::Unsigned, "+", operands) => match &**operands {
                [base, Self::Number(offset)] => (base, *offset),
                _ => (self, 0),
            },
            _ => (self, 0),
        }
    }

    pub fn with(self, operator: &'static str, other: impl Into<Self>) -> Self {
        self.by(Arithmetic::Unsigned, operator, other)
    }

    pub fn by(self, arithmetic: Arithmetic, operator: &'static str, other: impl Into<Self>) -> Self {
        let other = other.into();
        match (&self, operator, &other) {
            (Self::Number(left), _, Self::Number(right)) => {
                arithmetic.apply(operator, *left, *right).map_or(Self::GiveUp, Self::Number)
            }
            _ if arithmetic == Arithmetic::Real => Self::Operation(arithmetic, operator, [self, other].into()),
            (_, "+" | "-" | "<<" | ">>", Self::Number(0)) | (_, "*" | "/", Self::Number(1)) => self,
            (_, "+", Self::Number(further)) => {
                let (base, offset) = self.base_and_offset();
                Self::Operation(Arithmetic::Unsigned, "+", [base.clone(), offset.wrapping_add(*further).into()].into())
            }
            _ => Self::Operation(arithmetic, operator, [self, other].into()),
        }
    }

    pub fn converted(self, conversion: Conversion) -> Self {
        match self {
            Self::Number(bits) => conversion.apply(bits).map_or(Self::GiveUp, Self::Number),
            _ => Self::Converted(conversion, self.into()),
        }
    }

    pub fn extended(self, bytes: u64, is_signed: bool) -> Self {
        match (bytes, &self) {
            (_, Self::Load(_, loaded)) if !is_signed && u64::from(*loaded) <= bytes => self,
            (1 | 2 | 4, _) => self.converted(Conversion::Extend { bytes: bytes as u8, is_signed }),
            _ => self,
        }
    }

    pub fn choosing(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        match self {
            Self::Number(0) => otherwise.into(),
            Self::Number(_) => then.into(),
            _ => Self::Choice([self, then.into(), otherwise.into()].into()),
        }
    }

    pub fn provided(self, condition: Self) -> Self {
        condition.choosing(self, Self::GiveUp)
    }
}

impl Term {
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Load(only, _) | Self::Converted(_, only) | Self::Set(_, only) | Self::ZeroIfAbsent(only) => {
                vec![only]
            }
            Self::Operation(_, _, both) | Self::While(both) | Self::Keep(both) => both.iter().collect(),
            Self::Choice(all) => all.iter().collect(),
            Self::Steps(all) => all.iter().collect(),
            Self::Call(call) => call.integers.iter().chain(&call.floats).collect(),
            _ => Vec::new(),
        }
    }

    /// It, its parts, and theirs.
    pub fn all(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while next < all.len() {
            all.extend(all[next].parts());
            next += 1;
        }
        all
    }

    /// A recipe's term, for one object and index.
    pub fn about(&self, object: &Self, index: &Self) -> Self {
        let own = |part: &Self| part.about(object, index);
        match self {
            Self::Object => object.clone(),
            Self::Index => index.clone(),
            Self::Load(address, bytes) => own(address).load(*bytes),
            Self::Operation(arithmetic, operator, both) => own(&both[0]).by(*arithmetic, operator, own(&both[1])),
            Self::Choice(all) => own(&all[0]).choosing(own(&all[1]), own(&all[2])),
            _ => self.clone(),
        }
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
