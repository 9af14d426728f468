//! Where a variable is at a given instruction, as a term that holds for every pass of it.

use super::bytes::little_endian;
use super::dwarf::Die;
use super::locate::frame_base;
use super::modules::Module;
use super::scope::Scope;
use crate::model::Term;
use gimli::{Operation, constants as dw};

const MAX_OPERATIONS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableTerm {
    Address(Term),
    Value(Term),
}

fn relative(register: u16, offset: i64) -> Term {
    Term::Register(register) + offset as u64
}

impl Die {
    /// `None` if it is optimized out, in pieces, or known only to a caller.
    pub fn term(&self, module: &Module, scope: &Scope) -> Option<VariableTerm> {
        let Some((expression, owner)) = self.expression_at(dw::DW_AT_location, scope.address) else {
            return Some(VariableTerm::Value(Term::Number(little_endian(&self.constant_bytes()?) as u64)));
        };
        if let Some(address) = self.static_address(module) {
            return Some(VariableTerm::Address(address.into()));
        }
        let mut operations = expression.operations(owner.unit.raw.encoding());
        let mut stack: Vec<Term> = Vec::new();
        let mut is_value = false;
        for _ in 0..MAX_OPERATIONS {
            let Some(operation) = operations.next().ok()? else {
                return Some(if is_value {
                    VariableTerm::Value(stack.pop()?)
                } else {
                    VariableTerm::Address(stack.pop()?)
                });
            };
            let mut combined = |operator| {
                let right = stack.pop()?;
                Some(stack.pop()?.with(operator, right))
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
                Operation::Plus => combined("+")?,
                Operation::Minus => combined("-")?,
                Operation::Mul => combined("*")?,
                Operation::And => combined("&")?,
                Operation::Or => combined("|")?,
                Operation::Xor => combined("^")?,
                Operation::Shl => combined("<<")?,
                Operation::Shr => combined(">>")?,
                Operation::TLS if module.is_program => {
                    Term::ThreadPointer + module.image()?.thread_locals()?.1 as u64 + stack.pop()?
                }
                _ => return None,
            };
            stack.push(term);
        }
        None
    }
}
