//! Casts. One between classes moves the pointer to where the other class lies in the object.

use super::arithmetic::promoted;
use super::builtin::builtin_type;
use super::classes::Subobject;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::{CastKind, Expr, TypeName};
use super::reader::Value;
use crate::model::{CastProblem, InspectionError};
use crate::symbols::Type;

fn refusal(target: &Type, problem: CastProblem) -> EvalError {
    InspectionError::BadCast { target: target.class_name(), problem }.into()
}

impl Evaluator<'_> {
    pub(super) fn named_type(&self, name: &TypeName) -> Option<Type> {
        let mut ty =
            builtin_type(&name.words, self.reader.platform).or_else(|| self.bindings.type_named(&name.words))?;
        for _ in 0..name.stars {
            ty = self.reader.pointer_type(&ty);
        }
        Some(ty)
    }

    pub(super) fn cast(&self, kind: CastKind, name: &TypeName, operand: &Expr) -> EvalResult {
        let ty = match self.named_type(name) {
            Some(ty) => ty,
            // GDB's answer to a `dynamic_cast` can be any address.
            None if kind == CastKind::Dynamic => {
                let problem = CastProblem::UnknownType;
                return Err(InspectionError::BadCast { target: name.words.clone(), problem }.into());
            }
            None => return Err(EvalError::Unsupported),
        };
        let value = self.evaluate(operand)?;
        if !name.is_reference {
            return self.converted(kind, self.operand(value)?, ty);
        }
        let pointer = self.pointer_to(&value).ok_or(InspectionError::NoAddress)?;
        let object = self.reader.follow(&self.converted(kind, pointer, self.reader.pointer_type(&ty))?)?;
        if kind == CastKind::Dynamic && object.address() == Some(0) {
            return Err(refusal(&ty, CastProblem::OtherDynamicType));
        }
        Ok(object)
    }

    /// Converts a scalar.
    pub(super) fn converted(&self, kind: CastKind, value: Value, ty: Type) -> EvalResult {
        promoted(&ty).ok_or(EvalError::Unsupported)?;
        let number = self.reader.number(&value)?;
        if kind == CastKind::Reinterpret || !number.is_true() {
            return Ok(number.into_value(ty));
        }
        let (true, Some(target)) = (value.ty.is_pointer(), ty.target()) else { return Ok(number.into_value(ty)) };
        let object = self.reader.follow(&value)?;
        let address = if object.ty.derives_from(&target) {
            self.only_base(&object, &target)?.value.address().unwrap_or(0)
        } else if kind == CastKind::Dynamic && !object.ty.is_same_class(&target) {
            self.by_dynamic_type(&object, &target)?
        } else if target.derives_from(&object.ty) {
            object.address().unwrap_or(0).wrapping_sub(offset_of_base(&target, &object.ty)?)
        } else {
            return Ok(number.into_value(ty));
        };
        Ok(Value::from_bits(ty, address))
    }

    fn only_base(&self, object: &Value, base: &Type) -> EvalResult<Subobject> {
        let mut bases = self.reader.subobjects(object)?;
        bases.retain(|own| own.value.ty.is_same_class(base));
        match bases.pop() {
            Some(only) if bases.is_empty() => Ok(only),
            _ => Err(refusal(base, CastProblem::RepeatedBase)),
        }
    }

    /// The address of the `target` that the object is part of or lies beside, or else 0.
    fn by_dynamic_type(&self, object: &Value, target: &Type) -> EvalResult<u64> {
        let Some((_, Some(whole))) = self.reader.most_derived(object) else {
            return Err(refusal(target, CastProblem::UnknownDynamicType));
        };
        if target.record().is_none() {
            return Ok(whole.address().unwrap_or(0));
        }
        let all = self.reader.subobjects(&whole)?;
        let is_source =
            |own: &&Subobject| own.value.address() == object.address() && own.value.ty.is_same_class(&object.ty);
        let source = all.iter().find(is_source).ok_or_else(|| refusal(target, CastProblem::UnknownDynamicType))?;
        let mut candidates: Vec<_> = all.iter().filter(|own| own.value.ty.is_same_class(target)).collect();
        if candidates.len() > 1 {
            candidates.retain(|derived| self.reader.is_base_of(source, derived));
        }
        match candidates[..] {
            [only] if only.is_public && source.is_public => Ok(only.value.address().unwrap_or(0)),
            [_] => Err(refusal(target, CastProblem::PrivateBase)),
            [] if all.iter().any(|own| own.value.ty.record().is_some_and(|record| !record.is_complete)) => {
                Err(refusal(target, CastProblem::UnknownDynamicType))
            }
            _ => Ok(0),
        }
    }
}

/// Where the one `base` lies in `derived`. It needs no object, so it knows no virtual base.
fn offset_of_base(derived: &Type, base: &Type) -> EvalResult<u64> {
    let mut offsets = Vec::new();
    for field in derived.fields().iter().filter(|field| field.is_base) {
        let direct = field.ty.get();
        let is_it = direct.is_same_class(base);
        if !is_it && !direct.derives_from(base) {
            continue;
        }
        if field.virtual_base.is_some() {
            return Err(refusal(derived, CastProblem::VirtualBase));
        }
        offsets.push(if is_it { field.offset } else { field.offset.wrapping_add(offset_of_base(&direct, base)?) });
    }
    if let [only] = offsets[..] { Ok(only) } else { Err(refusal(base, CastProblem::RepeatedBase)) }
}
