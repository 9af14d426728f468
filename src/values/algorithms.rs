//! The standard algorithms that only read.

use super::arithmetic::Number;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::printers::Sequence;
use super::reader::Value;

impl Evaluator<'_> {
    pub(super) fn algorithm(&self, name: &str, arguments: &[Value]) -> EvalResult {
        let long = |number: u64| Number::Int(number.into()).into_value(self.reader.long_type());
        let after = |first: &Value, steps: u64| self.binary("+", first.clone(), long(steps));
        let direction = if name == "prev" { "-" } else { "+" };
        match (name, arguments) {
            ("next" | "prev", [iterator]) => self.binary(direction, iterator.clone(), long(1)),
            ("next" | "prev", [iterator, steps]) => self.binary(direction, iterator.clone(), steps.clone()),
            ("distance", [first, last]) => match self.binary("-", last.clone(), first.clone()) {
                Err(EvalError::Unsupported) => Ok(long(self.between(first, last)?.count(self.reader)?)),
                distance => distance,
            },
            ("count", [first, last, value]) => {
                Ok(long(self.matches(&self.between(first, last)?, value, usize::MAX)?.len() as u64))
            }
            ("find", [first, last, value]) => match self.matches(&self.between(first, last)?, value, 1)?.pop() {
                Some((index, _)) => after(first, index),
                None => Ok(last.clone()),
            },
            ("accumulate", [first, last, start]) => {
                let mut sum = start.clone();
                for element in self.between(first, last)?.elements(self.reader, 0) {
                    sum = self.reader.number(&self.binary("+", sum, element?)?)?.into_value(start.ty.clone());
                }
                Ok(sum)
            }
            ("is_sorted", [first, last]) => {
                let elements = self.between(first, last)?;
                for (earlier, later) in elements.elements(self.reader, 0).zip(elements.elements(self.reader, 1)) {
                    if self.is_less(later?, earlier?)? {
                        return Ok(Value::boolean(false));
                    }
                }
                Ok(Value::boolean(true))
            }
            ("min_element" | "max_element", [first, last]) => {
                after(first, self.index_of_extreme(&self.between(first, last)?, name == "min_element")?)
            }
            _ => Err(EvalError::Unsupported),
        }
    }

    fn between(&self, first: &Value, last: &Value) -> EvalResult<Sequence> {
        let (first, last) =
            self.reader.position_of(first)?.zip(self.reader.position_of(last)?).ok_or(EvalError::Unsupported)?;
        first.up_to(self.reader, &last)?.ok_or(EvalError::Unsupported)
    }

    fn is_less(&self, left: Value, right: Value) -> EvalResult<bool> {
        self.truth(self.binary("<", left, right)?)
    }

    fn index_of_extreme(&self, elements: &Sequence, is_least: bool) -> EvalResult<u64> {
        let mut best: Option<(u64, Value)> = None;
        for (index, element) in (0..).zip(elements.elements(self.reader, 0)) {
            let element = element?;
            let is_better = match best.clone() {
                Some((_, least)) if is_least => self.is_less(element.clone(), least)?,
                Some((_, greatest)) => self.is_less(greatest, element.clone())?,
                None => true,
            };
            if is_better {
                best = Some((index, element));
            }
        }
        Ok(best.map_or(0, |(index, _)| index))
    }
}
