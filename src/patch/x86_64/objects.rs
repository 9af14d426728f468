//! Finds variables and members.

use super::compiler::{Compiled, Compiler, Operand, address, fits_register, value};
use super::terms::TermSlots;
use crate::model::{Term, Unfit};
use crate::symbols::{Die, Field, Module, NameKind, Type, TypeKind, VariableTerm};
use crate::values::expression::Expr;
use crate::values::{MemberMeaning, Recipe, Value};
use iced_x86::code_asm::*;

const INT_BITS: u64 = 32;

fn has_virtual_base(ty: &Type) -> bool {
    ty.fields().iter().any(|field| field.virtual_base.is_some() || (field.is_base && has_virtual_base(&field.ty.get())))
}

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

impl Compiler<'_> {
    fn has_member(&self, class: &Type, name: &str) -> bool {
        self.frame.reader.look_up_member(&Value::at(class.clone(), 0), name).is_some()
    }

    /// The name and type of the member in which a closure has a capture. GCC puts two underscores before it.
    fn capture(&self, closure: &Type, name: &str) -> Option<(String, Type)> {
        let member = |name: String| Some((name.clone(), fields_named(closure, &name, 0).pop()?.ty));
        member(format!("__{name}")).or_else(|| member(name.into()))
    }

    /// In the order in which the evaluator looks for it.
    pub(super) fn name(&mut self, name: &str) -> Compiled {
        let frame = self.frame;
        let class_of = |this: &Die| this.value_type().target().unwrap_or_else(Type::void);
        let implicit = ["this", "__closure"].into_iter().filter_map(|name| Some(&frame.local(name)?.die));
        let (closures, objects): (Vec<&Die>, Vec<&Die>) =
            implicit.partition(|this| class_of(this).name().ends_with("<lambda>"));
        let closure = closures.first().map(|closure| (*closure, class_of(closure)));
        let capture = |compiler: &Self, name: &str| {
            closure.as_ref().and_then(|(die, class)| Some((*die, compiler.capture(class, name)?)))
        };
        let local = frame.local(name).or_else(|| frame.early_local(name));
        // GCC also describes each capture as a local, which the optimiser may drop while the closure is still there.
        let is_capture = name == "this"
            || local.is_none_or(|local| local.is_artificial && local.die.term(&frame.module, &frame.scope).is_none());
        if let Some((closure, (member, ty))) = capture(self, name).filter(|_| is_capture) {
            let closure = self.variable(closure, &frame.module)?;
            let captured = self.member(closure, &member)?;
            return if name == "this" && ty.record().is_some() { value(ty.pointer(8)) } else { Ok(captured) };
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

    fn variable(&mut self, die: &Die, module: &Module) -> Compiled {
        if die.has_variable_length() {
            return Err(Unfit::NoFixedOffset);
        }
        let ty = die.value_type();
        match die.term(module, &self.frame.scope) {
            Some(VariableTerm::Address(term)) => {
                self.term(&term, TermSlots::default())?;
                address(ty)
            }
            Some(VariableTerm::Value(term)) if fits_register(&ty) => {
                self.term(&term, TermSlots::default())?;
                self.widen(&ty)?;
                value(ty)
            }
            Some(VariableTerm::Value(_)) => Err(Unfit::StructInRegisters),
            None => Err(Unfit::NoSimpleLocation { variable: die.name().unwrap_or_default() }),
        }
    }

    pub(super) fn dereference(&mut self, pointer: Operand) -> Compiled {
        let pointer = self.unwrapped(pointer)?;
        if let Some(Recipe::Optional(has_value, inner)) = self.recipe(&pointer) {
            self.term_of_object(&Term::Object.provided(has_value))?;
            return address(inner);
        }
        address(self.load(pointer)?.target().ok_or(Unfit::NotScalar)?)
    }

    pub(super) fn member(&mut self, owner: Operand, name: &str) -> Compiled {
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
                self.code.lea(rax, rax + i32::try_from(offset).map_err(|_| Unfit::NoFixedOffset)?)?;
                address(member.ty)
            }
            (None, [PlacedField { offset, ty, bits: Some(bits) }]) => self.bit_field(*offset, ty, *bits),
            _ => Err(Unfit::NoFixedOffset),
        }
    }

    /// A number that an `int` can hold becomes one, as in C.
    fn bit_field(&mut self, offset: u64, ty: &Type, (first, width): (u64, u64)) -> Compiled {
        let (Ok(offset), 1..=64) = (i32::try_from(offset), first + width) else { return Err(Unfit::NoFixedOffset) };
        if !fits_register(ty) || ty.is_character() && !self.is_condition {
            return Err(Unfit::NoFixedOffset);
        }
        self.code.lea(rax, rax + offset)?;
        self.load_bytes((first + width).div_ceil(8).next_power_of_two())?;
        self.code.shl(rax, (64 - first - width) as u32)?;
        if ty.is_signed() {
            self.code.sar(rax, (64 - width) as u32)?;
        } else {
            self.code.shr(rax, (64 - width) as u32)?;
        }
        value(match ty.kind() {
            TypeKind::Int { signed } | TypeKind::Char { signed } if width <= INT_BITS => {
                Type::int(4, *signed || width < INT_BITS)
            }
            _ => ty.clone(),
        })
    }
}
