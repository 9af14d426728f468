//! Where a variable is at a given instruction, as a term that holds for every pass of it.

use super::address::FileAddress;
use super::bytes::{Bytes, little_endian};
use super::dwarf::Die;
use super::locate::frame_base;
use super::modules::Module;
use super::pieces;
use super::scope::Scope;
use crate::model::{Arithmetic, Term, VariableTerm};
use gimli::{Expression, Operation};

const MAX_OPERATIONS: usize = 64;

fn relative(register: u16, offset: i64) -> Term {
    Term::Register(register) + offset as u64
}

fn constant(bytes: &[u8]) -> VariableTerm {
    const WORD: usize = size_of::<u64>();
    let word = |bytes| VariableTerm::Value(Term::Number(little_endian(bytes) as u64));
    if bytes.len() <= WORD {
        return word(bytes);
    }
    let starts = (0..).step_by(WORD);
    let words = starts.zip(bytes.chunks(WORD)).map(|(start, bytes)| (start..start + bytes.len() as u64, word(bytes)));
    VariableTerm::Address(Term::Scattered(words.collect()))
}

impl Die {
    /// `None` if it is optimized out, or known only to a caller.
    pub fn term(&self, module: &Module, scope: &Scope) -> Option<VariableTerm> {
        let Some((expression, owner)) = self.location_in(scope) else { return Some(constant(&self.constant_bytes()?)) };
        let Some(pieces) = pieces::split(&expression, owner.unit.raw.encoding()) else {
            return owner.term_of(expression, module, scope);
        };
        let mut known = Vec::new();
        let mut start = 0;
        for piece in pieces {
            let end = start + (piece.bits.end - piece.bits.start);
            if piece.bits.start == 0 && start % 8 == 0 {
                known.extend(owner.term_of(piece.location, module, scope).map(|term| (start / 8..end / 8, term)));
            }
            start = end;
        }
        Some(VariableTerm::Address(Term::Scattered(known.into())))
    }

    fn term_of(&self, expression: Expression<Bytes>, module: &Module, scope: &Scope) -> Option<VariableTerm> {
        let loaded = |address| (address != 0).then(|| Term::Number(module.loaded(FileAddress(address))));
        let mut operations = expression.operations(self.unit.raw.encoding());
        let mut stack: Vec<Term> = Vec::new();
        let mut is_value = false;
        for _ in 0..MAX_OPERATIONS {
            let Some(operation) = operations.next().ok()? else {
                return stack.pop().map(if is_value { VariableTerm::Value } else { VariableTerm::Address });
            };
            let mut combined = |arithmetic, operator| {
                let right = stack.pop()?;
                // Only so is it sure to be neither too far a shift nor a division by 0.
                if matches!(operator, "/" | "<<" | ">>") && !matches!(right, Term::Number(1..64)) {
                    return None;
                }
                Some(stack.pop()?.by(arithmetic, operator, right))
            };
            let term = match operation {
                _ if is_value => return None,
                Operation::Register { register } => {
                    is_value = true;
                    Term::Register(register.0)
                }
                Operation::StackValue => {
                    is_value = true;
                    stack.pop()?
                }
                Operation::ImplicitValue { data } => return Some(constant(data.bytes())),
                Operation::Address { address } => loaded(address)?,
                Operation::AddressIndex { index } => loaded(self.unit.dwarf.address(&self.unit.raw, index).ok()?)?,
                Operation::RegisterOffset { register, offset, base_type } if base_type.0 == 0 => {
                    relative(register.0, offset)
                }
                Operation::FrameOffset { offset } => {
                    let (register, base) = frame_base(module, scope)?;
                    relative(register, base.wrapping_add(offset))
                }
                Operation::UnsignedConstant { value } => value.into(),
                Operation::SignedConstant { value } => (value as u64).into(),
                Operation::PlusConstant { value } => stack.pop()? + value,
                Operation::Deref { size: size @ (1 | 2 | 4 | 8), space: false, base_type } if base_type.0 == 0 => {
                    stack.pop()?.load(size)
                }
                Operation::Neg => Term::Number(0) - stack.pop()?,
                Operation::Not => stack.pop()?.with("^", u64::MAX),
                Operation::Plus => combined(Arithmetic::Unsigned, "+")?,
                Operation::Minus => combined(Arithmetic::Unsigned, "-")?,
                Operation::Mul => combined(Arithmetic::Unsigned, "*")?,
                Operation::Div => combined(Arithmetic::Signed, "/")?,
                Operation::And => combined(Arithmetic::Unsigned, "&")?,
                Operation::Or => combined(Arithmetic::Unsigned, "|")?,
                Operation::Xor => combined(Arithmetic::Unsigned, "^")?,
                Operation::Shl => combined(Arithmetic::Unsigned, "<<")?,
                Operation::Shr => combined(Arithmetic::Unsigned, ">>")?,
                Operation::Shra => combined(Arithmetic::Signed, ">>")?,
                Operation::Eq => combined(Arithmetic::Signed, "==")?,
                Operation::Ne => combined(Arithmetic::Signed, "!=")?,
                Operation::TLS if module.is_program && module.image()?.is_elf() => {
                    Term::ThreadPointer + module.image()?.thread_locals()?.1 as u64 + stack.pop()?
                }
                _ => return None,
            };
            stack.push(term);
        }
        None
    }
}
