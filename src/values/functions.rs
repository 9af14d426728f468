//! Calls that we can answer without running anything: the standard's pure functions, and conversions.

use super::arithmetic::{Number, common_type, promoted};
use super::conditional::is_same_scalar;
use super::constants::limit;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::{CastKind, Expr, TypeName};
use super::floats;
use super::printers::{Time, UNITS, View};
use super::reader::Value;
use crate::model::{InspectionError, names};
use crate::platform::FloatFormat;
use crate::symbols::Type;
use rustc_apfloat::Float;

const MAX_COMPARED_BYTES: i128 = 16 << 20;
const STRING_TYPES: [&str; 3] = ["std::string", "std::string_view", "QString"];

type RealFunction = fn(f64) -> f64;

/// Those whose result every library must round alike.
const EXACT: [(&str, RealFunction); 5] =
    [("sqrt", f64::sqrt), ("floor", f64::floor), ("ceil", f64::ceil), ("round", f64::round), ("trunc", f64::trunc)];

impl Evaluator<'_> {
    pub(super) fn call(&self, callee: &Expr, arguments: &[Expr]) -> EvalResult {
        let values = || arguments.iter().map(|argument| self.evaluate(argument)).collect::<EvalResult<Vec<_>>>();
        match (callee, arguments) {
            (Expr::Name(name), [operand]) if name == "sizeof" => self.size_of(operand),
            (Expr::Name(name), _) => {
                let values = values()?;
                if let Some(result) = self.bindings.call_named(name, &values) {
                    return result;
                }
                match self.bindings.value_named(name) {
                    Ok(object) => self.coefficient(&object, &values),
                    Err(_) => self.function(name, &values),
                }
            }
            (Expr::Member(owner, name), _) => {
                let (owner, values) = (self.evaluate(owner)?, values()?);
                match self.method(owner.clone(), name, &values) {
                    Err(EvalError::Unsupported) if self.reader.look_up_member(&owner, name).is_some() => {
                        self.coefficient(&self.member(owner, name)?, &values)
                    }
                    result => result,
                }
            }
            _ => self.coefficient(&self.evaluate(callee)?, &values()?),
        }
    }

    fn size_of(&self, operand: &Expr) -> EvalResult {
        let ty = match (operand, self.evaluate(operand)) {
            (Expr::Text(literal), _) => return Ok(self.size(literal.len() as u64 + 1)),
            (Expr::Type(name), _) => self.named_type(name),
            (Expr::Name(name), Err(EvalError::UnknownName(_))) => self.type_called(name),
            (_, value) => value.ok().map(|value| value.ty),
        };
        Ok(self.size(ty.map(|ty| ty.size()).filter(|size| *size > 0).ok_or(EvalError::Unsupported)?))
    }

    fn type_called(&self, name: &str) -> Option<Type> {
        self.named_type(&TypeName::parse(name)?)
    }

    fn function(&self, name: &str, arguments: &[Value]) -> EvalResult {
        let (qualifier, last) = names::split_qualifier(name).unwrap_or(("", name));
        if let Some(spelt) = template_argument(qualifier.trim_start_matches("std::"), "numeric_limits") {
            return self.type_called(spelt).and_then(|ty| limit(&ty, last)).ok_or(EvalError::Unsupported);
        }
        let is_standard = matches!(qualifier, "std" | "std::chrono" | "std::ranges")
            || (qualifier.is_empty() && !self.bindings.defines_function(last.split('<').next().unwrap_or(last)));
        match if is_standard { self.standard_function(last, arguments) } else { Err(EvalError::Unsupported) } {
            Err(EvalError::Unsupported) if names::looks_like_macro(name) => Err(EvalError::UnknownName(name.into())),
            Err(EvalError::Unsupported) if arguments.len() == 1 => self.conversion(name, &arguments[0]),
            result => result,
        }
    }

    fn conversion(&self, type_name: &str, value: &Value) -> EvalResult {
        if STRING_TYPES.contains(&type_name) {
            return Ok(self.reader.made_text(&self.narrow_text(value)?));
        }
        let ty = self.type_called(type_name).ok_or(EvalError::Unsupported)?;
        self.converted(CastKind::Static, self.operand(value.clone())?, ty)
    }

    /// `Point{1, 2}`, for a struct of scalars that has no constructor.
    pub(super) fn braced(&self, type_name: &str, members: &[Expr]) -> EvalResult {
        let ty = self.type_called(type_name).filter(|ty| ty.record().is_some_and(|record| record.standard.is_none()));
        let Some(ty) = ty else {
            let [only] = members else { return Err(EvalError::Unsupported) };
            return self.conversion(type_name, &self.evaluate(only)?);
        };
        let is_plain = ty.record().is_some_and(|record| !record.is_union && !record.has_constructor());
        if !is_plain || ty.fields().len() != members.len() || ty.fields().iter().any(|field| field.bits.is_some()) {
            return Err(EvalError::Unsupported);
        }
        let mut parts = Vec::new();
        for (field, member) in ty.fields().iter().zip(members) {
            let value = self.converted(CastKind::Static, self.operand(self.evaluate(member)?)?, field.ty.get())?;
            parts.resize(field.offset.min(u16::MAX.into()) as usize, 0);
            parts.extend(self.reader.bytes(&value, value.ty.size() as usize)?);
        }
        Ok(Value::from_bytes(ty, &parts))
    }

    fn standard_function(&self, name: &str, arguments: &[Value]) -> EvalResult {
        let number = |index: usize| self.integer(arguments[index].clone());
        let sign = |order: std::cmp::Ordering| Ok(self.int(order as i128));
        if let (Some((template, rest)), [only]) = (name.split_once('<'), arguments) {
            return self.template_function(template, rest.strip_suffix('>').unwrap_or(rest).trim(), only);
        }
        if let (Some((.., period)), [count]) = (UNITS.iter().find(|(_, unit, _)| *unit == name), arguments) {
            self.reader.number(count)?;
            return Ok(Time { count: count.clone(), period: *period, clock: None }.into_value());
        }
        match (name, arguments) {
            ("strlen", [text]) => Ok(self.size(self.narrow_text(text)?.len() as u64)),
            ("strcmp", [left, right]) => sign(self.narrow_text(left)?.cmp(&self.narrow_text(right)?)),
            ("strncmp", [left, right, _]) => sign(self.prefix(left, number(2)?)?.cmp(&self.prefix(right, number(2)?)?)),
            ("memcmp", [left, right, _]) => sign(self.memory(left, number(2)?)?.cmp(&self.memory(right, number(2)?)?)),
            ("min" | "max", [left, right]) => {
                let (first, second) = if name == "min" { (right, left) } else { (left, right) };
                let chosen = if self.truth(self.binary("<", first.clone(), second.clone())?)? { right } else { left };
                match common_type(&left.ty, &right.ty).filter(|_| left.ty.name() != right.ty.name()) {
                    Some(ty) => self.converted(CastKind::Static, chosen.clone(), ty),
                    None => Ok(chosen.clone()),
                }
            }
            ("make_pair" | "make_tuple" | "tie", _) => Ok(View::Tuple(arguments.to_vec()).called("std::tuple")),
            ("size" | "empty" | "data" | "begin" | "end", [container]) => self.method(container.clone(), name, &[]),
            (_, [value]) if promoted(&value.ty).is_some() && !value.ty.is_pointer() => self.mathematics(name, value),
            _ => self.algorithm(name, arguments),
        }
    }

    fn prefix(&self, text: &Value, length: i128) -> EvalResult<Vec<u8>> {
        if text.ty.is_pointer() {
            return self.c_string(self.reader.unsigned(text)?, length as u64);
        }
        Ok(self.narrow_text(text)?.into_iter().take(length as usize).collect())
    }

    fn memory(&self, pointer: &Value, length: i128) -> EvalResult<Vec<u8>> {
        if !(0..=MAX_COMPARED_BYTES).contains(&length) {
            return Err(InspectionError::TextTooLong { limit: MAX_COMPARED_BYTES as u64 }.into());
        }
        if pointer.ty.is_array() && pointer.address().is_none() {
            let literal = [self.narrow_text(pointer)?, vec![0]].concat();
            return Ok(literal.get(..length as usize).ok_or(EvalError::Unsupported)?.to_vec());
        }
        Ok(self.reader.bytes(&self.dereference(pointer.clone())?, length as usize)?)
    }

    fn mathematics(&self, name: &str, value: &Value) -> EvalResult {
        let ty = promoted(&value.ty).ok_or(EvalError::Unsupported)?;
        let float = if ty.is_float() { ty.clone() } else { Type::float(FloatFormat::Double) };
        let number = self.reader.number(value)?;
        let Number::Float(real) = number.converted(&float) else { return Err(EvalError::Unsupported) };
        let magnitude = if real.is_negative() { number.negated() } else { number };
        match name {
            "abs" | "labs" | "llabs" => Ok(magnitude.into_value(ty)),
            "fabs" | "fabsf" => Ok(magnitude.into_value(float)),
            "isnan" => Ok(Value::boolean(real.is_nan())),
            "isinf" => Ok(Value::boolean(real.is_infinite())),
            "isfinite" => Ok(Value::boolean(real.is_finite())),
            "signbit" => Ok(Value::boolean(real.is_negative())),
            _ => {
                let exact = EXACT.iter().find(|(own, _)| *own == name && float.size() <= size_of::<f64>() as u64);
                let double = f64::from_bits(floats::to_bits(real, FloatFormat::Double) as u64);
                let result = exact.ok_or(EvalError::Unsupported)?.1(double);
                Ok(Number::Float(floats::from_bits(result.to_bits().into(), FloatFormat::Double)).into_value(float))
            }
        }
    }

    fn template_function(&self, template: &str, argument: &str, value: &Value) -> EvalResult {
        // Two scalars that look alike may still be two types, such as `long` and `long long`.
        let is_named = |ty: &Type| match self.type_called(argument) {
            _ if names::tidy_type(argument) == ty.class_name() => Ok(true),
            Some(named) if named.record().or(ty.record()).is_some() => Ok(named.is_same_class(ty)),
            Some(named) if !is_same_scalar(&named, ty) => Ok(false),
            _ => Err(EvalError::Unsupported),
        };
        let index = argument.parse::<u64>().ok();
        match (template, self.reader.view(value)?, index) {
            ("get" | "holds_alternative", Some(View::Variant(held, Some(inner))), _) => {
                let is_held = index.map_or_else(|| is_named(&inner.ty), |index| Ok(index == held))?;
                match template {
                    "get" if is_held => Ok(inner),
                    "get" => Err(InspectionError::OtherAlternative(held).into()),
                    _ => Ok(Value::boolean(is_held)),
                }
            }
            ("get", None, Some(index @ (0 | 1)))
                if value.ty.record().is_some_and(|own| own.standard.as_deref() == Some("pair")) =>
            {
                self.member(value.clone(), ["first", "second"][index as usize])
            }
            ("get", Some(View::Tuple(_) | View::Sequence(_)), Some(index)) => self.index(value, self.size(index)),
            ("any_cast", Some(View::Described(any)), _) => match any.meaning {
                Some(inner) if is_named(&inner.ty)? => Ok(inner),
                _ => Err(EvalError::Unsupported),
            },
            ("duration_cast", Some(View::Time(time)), _) => {
                let unit = UNITS.iter().find(|(_, unit, _)| argument.rsplit("::").next() == Some(unit));
                let period = unit.ok_or(EvalError::Unsupported)?.2;
                let count = self.converted(
                    CastKind::Static,
                    self.count_in(&time, period)?,
                    Type::int(size_of::<i64>() as u64, true),
                )?;
                Ok(Time { count, period, ..time }.into_value())
            }
            _ => Err(EvalError::Unsupported),
        }
    }
}

fn template_argument<'a>(name: &'a str, template: &str) -> Option<&'a str> {
    name.strip_prefix(template)?.strip_prefix('<')?.strip_suffix('>')
}
