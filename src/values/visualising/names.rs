//! What a name means in a visualiser: a variable, a member, `$T1`, an intrinsic, or something global.

use super::context::{Application, Applying};
use crate::model::{Unreadable, names};
use crate::symbols::{NameKind, Type};
use crate::values::bindings::Bindings;
use crate::values::error::EvalError;
use crate::values::evaluate::{EvalResult, Evaluator};
use crate::values::expression::{self, TypeName};
use crate::values::lookup::enumerator_of;
use crate::values::natvis::{Intrinsic, placeholder};
use crate::values::reader::{Reader, Value};

const MAX_SEARCHED_ARGUMENTS: usize = 64;

impl Bindings for Applying<'_> {
    fn reader(&self) -> &Reader<'_> {
        self.reader
    }

    fn value_named(&self, name: &str) -> EvalResult {
        let application = self.application;
        if let Some((_, value)) = application.variables.iter().find(|(own, _)| own == name) {
            return Ok(value.clone());
        }
        if name == "this" {
            let object = application.node.as_ref().unwrap_or(&application.owner);
            return self.evaluator().pointer_to(object).ok_or(Unreadable::OptimizedOut.into());
        }
        for object in self.objects() {
            if let Some((ty, bytes)) = object.ty.constant(name) {
                return Ok(Value::from_bytes(ty, &bytes));
            }
            if let Some(meaning) = self.reader.look_up_member(object, name) {
                return meaning.value(name, self);
            }
        }
        self.argument_value(name).or_else(|| self.global(name)).ok_or_else(|| EvalError::UnknownName(name.into()))
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        let types = &self.application.types;
        if let Some(known) = types.borrow().get(name) {
            return known.clone();
        }
        let found = self.find_type(name);
        types.borrow_mut().insert(name.into(), found.clone());
        found
    }

    fn call_named(&self, name: &str, arguments: &[Value]) -> Option<EvalResult> {
        let of_node = || self.reader.intrinsic(self.application.node.as_ref()?, name, arguments);
        let of_base = || self.reader.intrinsic(&self.application.owner, name, arguments);
        self.own_intrinsic(name, arguments).or_else(of_node).or_else(of_base)
    }

    fn is_visualiser(&self) -> bool {
        true
    }
}

impl Applying<'_> {
    fn objects(&self) -> impl Iterator<Item = &Value> {
        self.application.node.iter().chain([&self.application.owner])
    }

    /// What `$T1` or a later one stands for.
    fn argument(&self, name: &str) -> Option<&str> {
        let position: usize = name.strip_prefix(&placeholder("T"))?.parse().ok()?;
        self.application.candidate.arguments.get(position.checked_sub(1)?).map(String::as_str)
    }

    fn argument_value(&self, name: &str) -> Option<Value> {
        let spelt = self.argument(name).filter(|spelt| !spelt.contains(&placeholder("")))?;
        Evaluator::new(self).evaluate(&expression::parse(spelt).ok()?).ok()
    }

    /// The name with its arguments spelt out, as it would be in each namespace around the owner's type.
    fn full_names(&self, name: &str) -> Vec<String> {
        let mut name = name.to_owned();
        for (index, argument) in self.application.candidate.arguments.iter().enumerate().rev() {
            name = name.replace(&placeholder(&format!("T{}", index + 1)), argument);
        }
        let mut full_names = Vec::new();
        let mut inner = self.application.owner.ty.class_name();
        while let Some((outer, _)) = names::split_qualifier(&inner).filter(|_| !name.starts_with("::")) {
            full_names.push(names::tidy_type(&format!("{outer}::{name}")));
            inner = outer.to_owned();
        }
        full_names.push(names::tidy_type(name.trim_start_matches("::")));
        full_names
    }

    fn global(&self, name: &str) -> Option<Value> {
        let (qualifier, bare) = names::split_qualifier(name).unwrap_or(("", name));
        if let Some(holder) = self.type_named(qualifier) {
            let constant = holder.constant(bare).map(|(ty, bytes)| Value::from_bytes(ty, &bytes));
            if let Some(found) = constant.or_else(|| enumerator_of(&holder, bare)) {
                return Some(found);
            }
        }
        for name in self.full_names(name) {
            if let Some((die, module)) = self.reader.modules.find_anywhere(NameKind::Variable, &name) {
                return match die.static_address(&module) {
                    Some(address) => Some(Value::at(die.value_type(), address)),
                    None => Some(Value::from_bytes(die.value_type(), &die.constant_bytes()?)),
                };
            }
            if let Some((enumeration, _)) = self.reader.modules.find_anywhere(NameKind::Enumerator, &name) {
                return enumerator_of(&Type::of(Some(&enumeration)), bare);
            }
        }
        None
    }

    fn find_type(&self, name: &str) -> Option<Type> {
        if name.is_empty() {
            return None;
        }
        if let Some(spelt) = self.argument(name) {
            let by_name =
                || self.evaluator().named_type(&TypeName::parse(spelt).filter(|_| !spelt.contains(&placeholder("")))?);
            return self.among_arguments(spelt).or_else(by_name);
        }
        let nested = match names::split_qualifier(name) {
            Some((outer, inner)) => self.type_named(outer).and_then(|outer| outer.member_type(inner)),
            None => self.objects().find_map(|object| object.ty.member_type(name)),
        };
        let described =
            |name: &String| Some(Type::of(Some(&self.reader.modules.find_anywhere(NameKind::Type, name)?.0)));
        nested.or_else(|| self.full_names(name).iter().find_map(described))
    }

    /// A local class or a lambda has no name to be found by.
    fn among_arguments(&self, spelt: &str) -> Option<Type> {
        let mut types = vec![self.application.owner.ty.clone()];
        for index in 0..MAX_SEARCHED_ARGUMENTS {
            let ty = types.get(index)?.clone();
            if ty.record().map_or_else(|| names::plain_type(ty.name()), |record| record.plain_name().into()) == spelt {
                return Some(ty);
            }
            types.extend(ty.record().iter().flat_map(|record| record.type_arguments()).cloned());
        }
        None
    }

    /// The first of that name that takes these arguments, and that fits unless it is optional.
    pub fn own_intrinsic(&self, name: &str, arguments: &[Value]) -> Option<EvalResult> {
        let mut misfit = None;
        for intrinsic in &self.application.candidate.visualiser.intrinsics {
            if intrinsic.name != name || intrinsic.parameters.len() != arguments.len() {
                continue;
            }
            match self.called(intrinsic, arguments) {
                None => {}
                Some(Err(error)) if intrinsic.is_optional && !matches!(error, EvalError::Failed(_)) => {
                    misfit = Some(Err(error))
                }
                result => return result,
            }
        }
        misfit
    }

    /// `None` if it is an overload for other types.
    fn called(&self, intrinsic: &Intrinsic, arguments: &[Value]) -> Option<EvalResult> {
        let evaluator = self.evaluator();
        let mut variables = Vec::new();
        for ((name, spelt), argument) in intrinsic.parameters.iter().zip(arguments) {
            let value = match spelt.as_ref().and_then(|spelt| evaluator.named_type(spelt)) {
                Some(ty) if !may_pass(&argument.ty, &ty) => return None,
                Some(ty) => self.converted(argument.clone(), &ty),
                None if intrinsic.is_optional => return None,
                // Compilers leave out the typedefs that a program does not use.
                None => Ok(argument.clone()),
            };
            match value {
                Ok(value) => variables.push((name.clone(), value)),
                Err(error) => return Some(Err(error)),
            }
        }
        let inside = Application { node: None, variables, ..self.application.clone() };
        let result = inside.with(self.reader).evaluator().evaluate(&intrinsic.body.expression);
        match intrinsic.result.as_ref().and_then(|spelt| evaluator.named_type(spelt)) {
            Some(ty) => Some(result.and_then(|value| self.converted(value, &ty))),
            None => Some(result),
        }
    }
}

fn may_pass(argument: &Type, parameter: &Type) -> bool {
    match (argument.target(), parameter.target()) {
        (Some(_), Some(wanted)) if wanted.size() == 0 && wanted.record().is_none() => true,
        (Some(given), Some(wanted)) => may_pass(&given, &wanted),
        _ if parameter.record().is_some() => argument.is_same_class(parameter) || argument.derives_from(parameter),
        (Some(_), None) => false,
        _ => argument.record().is_none(),
    }
}
