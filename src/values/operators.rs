//! Binary operators on what is no number: pointers, iterators and times.

use super::arithmetic::{Number, compared};
use super::classes::may_move_pointer;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::CastKind;
use super::printers::{Period, Position, Time, View};
use super::reader::Value;
use crate::symbols::{Type, TypeKind};

impl Evaluator<'_> {
    pub(super) fn binary(&self, operator: &str, left: Value, right: Value) -> EvalResult {
        let ((left, left_view), (right, right_view)) = (self.reader.unwrapped(left)?, self.reader.unwrapped(right)?);
        let is_equality = matches!(operator, "==" | "!=");
        let is_literal =
            |value: &Value| value.ty.is_array() && value.address().is_none() && View::within(value).is_none();
        let is_object = |value: &Value, view: &Option<View>| {
            value.ty.record().is_some() && !matches!(view, Some(View::Pointer { .. }))
        };
        match (&left_view, &right_view) {
            (Some(View::Optional(_) | View::Outcome { .. }), _)
            | (_, Some(View::Optional(_) | View::Outcome { .. }))
                if is_equality => {}
            (Some(View::Optional(Some(inner))), None) if compared(operator, None).is_some() => {
                return self.binary(operator, inner.clone(), right);
            }
            (Some(View::Iterator(_)), _) | (_, Some(View::Iterator(_))) => {
                return self.on_iterators(operator, left, right);
            }
            (Some(View::Time(time)), Some(View::Time(other))) => return self.on_times(operator, time, other),
            (Some(View::Time(time)), None) => return self.scaled(operator, time, &right),
            (None, Some(View::Time(time))) if operator == "*" => return self.scaled(operator, time, &left),
            (Some(View::Text { .. }), _) | (_, Some(View::Text { .. })) => {
                return self.text_binary(operator, &left, &right);
            }
            // Against a literal, a `char*` is compared by its text: comparing addresses would never be true.
            _ if is_literal(&left) || is_literal(&right) => return self.text_binary(operator, &left, &right),
            _ if is_equality && is_object(&left, &left_view) && is_object(&right, &right_view) => {}
            _ => return self.on_scalars(operator, left, right),
        }
        let _nested = self.reader.descend()?;
        Ok(Value::boolean(self.have_equal_content((left, left_view), (right, right_view))? == (operator == "==")))
    }

    fn on_scalars(&self, operator: &str, left: Value, right: Value) -> EvalResult {
        let (left, right) = self.with_common_class(self.operand(left)?, self.operand(right)?)?;
        match (operator, stride(&left.ty), stride(&right.ty)) {
            ("-", Some(stride), Some(_)) => {
                let distance = self.integer(left)?.wrapping_sub(self.integer(right)?) / stride;
                Ok(Number::Int(distance).into_value(self.reader.long_type()))
            }
            ("+", Some(stride), None) => self.advanced(left, right, stride),
            ("-", Some(stride), None) => self.advanced(left, right, -stride),
            ("+", None, Some(stride)) => self.advanced(right, left, stride),
            _ => self.reader.apply(operator, &left, &right),
        }
    }

    fn advanced(&self, pointer: Value, steps: Value, stride: i128) -> EvalResult {
        let offset = self.integer(steps)?.wrapping_mul(stride);
        Ok(Number::Int(self.integer(pointer.clone())?.wrapping_add(offset)).into_value(pointer.ty))
    }

    /// Of pointers to a class and to its base, the first is converted before they are compared.
    fn with_common_class(&self, left: Value, right: Value) -> EvalResult<(Value, Value)> {
        if !may_move_pointer(&left.ty, &right.ty) {
            return Ok((left, right));
        }
        if left.ty.target().zip(right.ty.target()).is_some_and(|(own, other)| own.derives_from(&other)) {
            Ok((self.converted(CastKind::Static, left, right.ty.clone())?, right))
        } else {
            Ok((left.clone(), self.converted(CastKind::Static, right, left.ty)?))
        }
    }

    fn on_iterators(&self, operator: &str, left: Value, right: Value) -> EvalResult {
        let moved =
            |position: &Position, steps: i128| Ok(position.moved(self.reader, steps)?.map(Position::into_value));
        let result: EvalResult<_> = match (self.reader.position_of(&left)?, operator, self.reader.position_of(&right)?)
        {
            (Some(own), "==" | "!=", Some(other)) => {
                Ok(own.is_same(self.reader, &other).map(|is_same| Value::boolean(is_same == (operator == "=="))))
            }
            (Some(own), "-", Some(other)) => Ok(other
                .distance(self.reader, &own)
                .map(|steps| Number::Int(steps).into_value(self.reader.long_type()))),
            (Some(own), _, Some(other)) => {
                Ok(other.distance(self.reader, &own).and_then(|steps| compared(operator, Some(steps.cmp(&0)))))
            }
            (Some(own), "+", None) => moved(&own, self.integer(right)?),
            (Some(own), "-", None) => moved(&own, self.integer(right)?.wrapping_neg()),
            (None, "+", Some(own)) => moved(&own, self.integer(left)?),
            _ => Ok(None),
        };
        result?.ok_or(EvalError::Unsupported)
    }

    fn on_times(&self, operator: &str, left: &Time, right: &Time) -> EvalResult {
        let period = common_period(left.period, right.period).ok_or(EvalError::Unsupported)?;
        let count = self.reader.apply(operator, &self.count_in(left, period)?, &self.count_in(right, period)?)?;
        let clock = match (&left.clock, operator, &right.clock) {
            (own, _, others) if own == others && compared(operator, None).is_some() => return Ok(count),
            (None, "/", None) => return Ok(count),
            (None, "%", None) => None,
            (clock, "+" | "-", None) | (None, "+", clock) => clock.clone(),
            (own, "-", others) if own == others => None,
            _ => return Err(EvalError::Unsupported),
        };
        Ok(Time { count, period, clock }.into_value())
    }

    /// As `duration_cast` would give it.
    pub(super) fn count_in(&self, time: &Time, (seconds, parts): Period) -> EvalResult {
        let (times, over) =
            time.period.0.checked_mul(parts).zip(time.period.1.checked_mul(seconds)).ok_or(EvalError::Unsupported)?;
        let shared = greatest_common_divisor(times, over);
        let factor = |number: i128| {
            let number = i64::try_from(number / shared).map_err(|_| EvalError::Unsupported)?;
            Ok::<_, EvalError>(Number::Int(number.into()).into_value(Type::int(size_of::<i64>() as u64, true)))
        };
        self.reader.apply("/", &self.reader.apply("*", &time.count, &factor(times)?)?, &factor(over)?)
    }

    fn scaled(&self, operator: &str, duration: &Time, factor: &Value) -> EvalResult {
        if duration.clock.is_some() || !matches!(operator, "*" | "/") {
            return Err(EvalError::Unsupported);
        }
        Ok(Time { count: self.reader.apply(operator, &duration.count, factor)?, ..duration.clone() }.into_value())
    }
}

/// For a pointer, how far adding one moves it.
fn stride(ty: &Type) -> Option<i128> {
    let TypeKind::Pointer(target) = ty.kind() else { return None };
    Some(target.get().size().max(1).into())
}

fn greatest_common_divisor(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// The longest that divides both.
fn common_period(left: Period, right: Period) -> Option<Period> {
    let parts = (left.1 / greatest_common_divisor(left.1, right.1)).checked_mul(right.1)?;
    Some((greatest_common_divisor(left.0, right.0), parts))
}
