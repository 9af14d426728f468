//! Finds variables and members.

use super::binder::{Binder, Bound, Operand, WORD, fits_term, object, value};
use super::conversions::{has_virtual_base, widened};
use crate::model::{Arithmetic, Term, Unfit, VariableTerm};
use crate::symbols::{Die, Field, Module, NameKind, Type, TypeKind};
use crate::values::classes::MemberMeaning;
use crate::values::expression::Expr;
use crate::values::printers::Recipe;
use crate::values::reader::Value;

const INT_BITS: u64 = 32;

struct PlacedField {
    offset: u64,
    ty: Type,
    bits: Option<(u64, u64)>,
}

/// The members of that name, also of bases and anonymous structs, with their offsets in the whole.
fn fields_named(ty: &Type, name: &str, offset: u64) -> Vec<PlacedField> {
    let own = |field: &Field| match field.name.as_str() {
        "" => fields_named(&field.ty.get(), name, offset + field.offset),
        own if own == name => {
            Vec::from([PlacedField { offset: offset + field.offset, ty: field.ty.get(), bits: field.bits }])
        }
        _ => Vec::new(),
    };
    ty.fields().iter().flat_map(own).collect()
}

impl Binder<'_> {
    fn has_member(&self, class: &Type, name: &str) -> bool {
        self.frame.reader.look_up_member(&Value::at(class.clone(), 0), name).is_some()
    }

    /// The name and type of the member in which a closure has a capture. GCC puts two underscores before it.
    fn capture(&self, closure: &Type, name: &str) -> Option<(String, Type)> {
        let member = |name: String| Some((name.clone(), fields_named(closure, &name, 0).pop()?.ty));
        member(format!("__{name}")).or_else(|| member(name.into()))
    }

    /// In the order in which the evaluator looks for it.
    pub(super) fn name(&mut self, name: &str) -> Bound {
        let frame = self.frame;
        let class_of = |this: &Die| this.value_type().target().unwrap_or_else(Type::void);
        let implicit = ["this", "__closure"].into_iter().filter_map(|name| Some(&frame.local(name)?.die));
        let (closures, objects): (Vec<&Die>, Vec<&Die>) =
            implicit.partition(|this| class_of(this).name().ends_with("<lambda>"));
        let closure = closures.first().map(|closure| (*closure, class_of(closure)));
        let capture = |binder: &Self, name: &str| {
            closure.as_ref().and_then(|(die, class)| Some((*die, binder.capture(class, name)?)))
        };
        let local = frame.local(name).or_else(|| frame.early_local(name));
        // GCC also describes each capture as a local, which the optimiser may drop while the closure is still there.
        let is_capture = name == "this"
            || local.is_none_or(|local| local.is_artificial && local.die.term(&frame.module, &frame.scope).is_none());
        if let Some((closure, (member, ty))) = capture(self, name).filter(|_| is_capture) {
            let closure = self.variable(closure, &frame.module)?;
            let captured = self.member(closure, &member)?;
            return if name == "this" && ty.record().is_some() {
                value(captured.term, ty.pointer(WORD))
            } else {
                Ok(captured)
            };
        }
        if let Some(local) = local {
            return self.variable(&local.die, &frame.module);
        }
        if let Some(enumerator) = frame.local_enumerator(name) {
            return self.constant(&enumerator);
        }
        let captured_class = capture(self, "this").map(|(_, (_, ty))| ty.target().unwrap_or(ty));
        if objects.iter().map(|this| class_of(this)).chain(captured_class).any(|class| self.has_member(&class, name)) {
            let this = self.name("this")?;
            return self.member(this, name);
        }
        if let Some((die, module)) = frame.find(NameKind::Variable, name) {
            return self.variable(&die, &module);
        }
        self.known_constant(&Expr::Name(name.into())).ok_or_else(|| Unfit::UnknownName(name.into()))?
    }

    fn variable(&mut self, die: &Die, module: &Module) -> Bound {
        if die.has_variable_length() {
            return Err(Unfit::NoFixedOffset);
        }
        let ty = die.value_type();
        match die.term(module, &self.frame.scope) {
            Some(VariableTerm::Address(term)) => object(term, ty),
            Some(VariableTerm::Value(term)) if fits_term(&ty) => value(widened(term, &ty), ty),
            Some(whole) => object(Term::Scattered([(0..ty.size(), whole)].into()), ty),
            None => Err(Unfit::NoSimpleLocation { variable: die.name().unwrap_or_default() }),
        }
    }

    pub(super) fn dereference(&mut self, pointer: Operand) -> Bound {
        let pointer = self.unwrapped(pointer)?;
        if let Some(Recipe::Optional(has_value, inner)) = self.recipe(&pointer) {
            let optional = self.shared_operand(pointer);
            let check = Term::Number(0).provided(self.applied(&has_value, optional.clone()));
            self.step(check);
            return object(optional.term, inner);
        }
        let pointer = self.load(pointer)?;
        object(pointer.term, pointer.ty.target().ok_or(Unfit::NotScalar)?)
    }

    pub(super) fn member(&mut self, owner: Operand, name: &str) -> Bound {
        let meaning = self.frame.reader.look_up_member(&Value::at(owner.ty.clone(), 0), name);
        let member = match (meaning, self.recipe(&owner)) {
            (Some(MemberMeaning::Static(qualified)), _) => return self.name(&qualified),
            (Some(MemberMeaning::Field(Ok(member))), _) if owner.is_address && !has_virtual_base(&owner.ty) => member,
            (None, Some(Recipe::Transparent(..))) => {
                let inner = self.unwrapped(owner)?;
                return self.member(inner, name);
            }
            (None, recipe) if owner.ty.is_pointer() || matches!(recipe, Some(Recipe::Pointer(..))) => {
                let target = self.dereference(owner)?;
                return if target.ty.record().is_some() { self.member(target, name) } else { Err(Unfit::NotScalar) };
            }
            _ => return Err(Unfit::NoFixedOffset),
        };
        match (member.address(), &fields_named(&owner.ty, name, 0)[..]) {
            (Some(offset), _) => {
                let address = owner.term + offset;
                match address.part(member.ty.size()) {
                    Some(VariableTerm::Address(real)) => object(real, member.ty),
                    _ => object(address, member.ty),
                }
            }
            (None, [PlacedField { offset, ty, bits: Some(bits) }]) => self.bit_field(owner.term + *offset, ty, *bits),
            _ => Err(Unfit::NoFixedOffset),
        }
    }

    /// A number that an `int` can hold becomes one, as in C.
    fn bit_field(&mut self, address: Term, ty: &Type, (first, width): (u64, u64)) -> Bound {
        const BITS: u64 = u64::BITS as u64;
        if width == 0 || first + width > BITS || !fits_term(ty) || (ty.is_character() && !self.is_condition) {
            return Err(Unfit::NoFixedOffset);
        }
        let bytes = (first + width).div_ceil(u8::BITS.into()).next_power_of_two();
        let arithmetic = if ty.is_signed() { Arithmetic::Signed } else { Arithmetic::Unsigned };
        let bits = address.load(bytes as u8).with("<<", BITS - first - width).by(arithmetic, ">>", BITS - width);
        match ty.kind() {
            TypeKind::Int { signed } | TypeKind::Char { signed } if width <= INT_BITS => {
                value(bits, Type::int(size_of::<i32>() as u64, *signed || width < INT_BITS))
            }
            _ => value(bits, ty.clone()),
        }
    }
}
