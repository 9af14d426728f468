//! From a function's registers to its caller's, by the table for exceptions.

use super::bytes::{Bytes, little_endian};
use gimli::{
    CfaRule, Encoding, EvaluationResult, Expression, Location, RegisterRule, UnwindExpression, UnwindTableRow, Value,
};

const MAX_OPERATIONS: u32 = 200;

/// By their numbers in DWARF.
pub type FrameRegisters = Vec<Option<u64>>;

pub struct UnwoundCaller {
    /// Those that the table does not mention are as they were.
    pub registers: FrameRegisters,
    pub sp: u64,
    /// A signal has interrupted it, so its pc is no return address.
    pub is_interrupted: bool,
}

pub(super) struct Unwinder<'a> {
    pub registers: &'a FrameRegisters,
    pub read: &'a dyn Fn(u64, usize) -> Vec<u8>,
    pub section: &'a gimli::EhFrame<Bytes>,
    pub encoding: Encoding,
}

impl Unwinder<'_> {
    fn register(&self, register: gimli::Register) -> Option<u64> {
        *self.registers.get(usize::from(register.0))?
    }

    fn number_at(&self, address: u64, size: u8) -> Option<u64> {
        let bytes = (self.read)(address, size.into());
        (bytes.len() == usize::from(size)).then(|| little_endian(&bytes) as u64)
    }

    fn compute(&self, expression: &UnwindExpression<usize>, frame: Option<u64>) -> Option<u64> {
        let expression: Expression<Bytes> = expression.get(self.section).ok()?;
        let mut evaluation = expression.evaluation(self.encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.number_at(address, size)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                _ => return None,
            };
        }
        let Location::Address { address } = evaluation.result().first()?.location else { return None };
        Some(address)
    }

    pub fn caller(&self, row: &UnwindTableRow<usize>, is_interrupted: bool) -> Option<UnwoundCaller> {
        let sp = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => self.register(*register)?.checked_add_signed(*offset)?,
            CfaRule::Expression(expression) => self.compute(expression, None)?,
        };
        let word_at = |address| self.number_at(address, self.encoding.address_size);
        let mut registers = self.registers.clone();
        for (register, rule) in row.registers() {
            let Some(value) = registers.get_mut(usize::from(register.0)) else { continue };
            *value = match rule {
                RegisterRule::SameValue => *value,
                RegisterRule::Offset(offset) => word_at(sp.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => self.register(*other),
                RegisterRule::Expression(expression) => self.compute(expression, Some(sp)).and_then(word_at),
                _ => None,
            };
        }
        Some(UnwoundCaller { registers, sp, is_interrupted })
    }
}
