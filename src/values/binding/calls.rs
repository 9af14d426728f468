//! Calls: of the standard functions that we work out ourselves, and of the program's own.

use super::binder::{Binder, Bound, Operand, WORD, fits_term, value};
use super::conversions::{own_bits, widened};
use crate::model::{Term, TermCall, Unfit};
use crate::symbols::{Scope, Type, TypeKind};
use crate::values::bindings::Bindings;
use crate::values::conditional::is_exactly;
use crate::values::expression::Expr;

impl Binder<'_> {
    pub(super) fn arguments(&mut self, arguments: &[Expr]) -> Bound<Vec<Operand>> {
        arguments.iter().map(|argument| self.settled(argument)).collect()
    }

    pub(super) fn function(&mut self, name: &str, arguments: &[Expr]) -> Bound {
        let arguments = self.arguments(arguments)?;
        let standard = name.strip_prefix("std::").or((!self.frame.defines_function(name)).then_some(name));
        if let Some(bare) = standard {
            return self.mathematics(bare, &arguments).unwrap_or_else(|| self.text_function(bare, &arguments));
        }
        // A variable of that name would hide the function.
        if self.frame.local(name).is_some() {
            return Err(Unfit::Calls);
        }
        let candidates = self.frame.functions_named(name);
        if !candidates.iter().any(|(_, function)| function.has_this()) {
            return self.call(candidates, &arguments);
        }
        let this = self.name("this")?;
        let owner = self.dereference(this)?;
        self.own_method(owner, name, &arguments)
    }

    /// Only one that the object's class has itself, and that no other class can override.
    pub(super) fn own_method(&mut self, owner: Operand, name: &str, arguments: &[Operand]) -> Bound {
        let mut candidates = self.frame.methods_named(&owner.ty, name);
        candidates.retain(|(_, method)| method.class().is_some_and(|class| class.is_same_class(&owner.ty)));
        if !owner.is_address || candidates.iter().any(|(_, method)| method.is_virtual() || !method.has_this()) {
            return Err(Unfit::Calls);
        }
        self.call(candidates, &[&[value(owner.term, owner.ty.pointer(WORD))?], arguments].concat())
    }

    fn call(&mut self, mut candidates: Vec<(u64, Scope)>, arguments: &[Operand]) -> Bound {
        // The program may lack the overload or the instance that a conversion would choose.
        let needs_exact = candidates.len() > 1 || candidates.iter().any(|(_, function)| function.is_of_template());
        candidates.retain(|(_, function)| {
            let parameters = function.parameter_types();
            let is_exact = |(argument, parameter): (&Operand, &Type)| is_exactly(&argument.ty, &parameter.referred());
            parameters.len() == arguments.len() && (!needs_exact || arguments.iter().zip(&parameters).all(is_exact))
        });
        let [(address, function)] = &candidates[..] else { return Err(Unfit::Calls) };
        let result = function.return_type();
        if !function.keeps_calling_convention() || !fits_term(&result) {
            return Err(Unfit::PassesObject);
        }
        let mut call =
            TermCall { function: *address, integers: Vec::new(), floats: Vec::new(), returns_float: result.is_float() };
        for (argument, parameter) in arguments.iter().zip(function.parameter_types()) {
            let passed = self.passed(argument.clone(), &parameter)?;
            let passed = self.shared(passed);
            if parameter.is_float() { call.floats.push(passed) } else { call.integers.push(passed) }
        }
        value(widened(Term::Call(call.into()), &result), result)
    }

    fn passed(&mut self, argument: Operand, parameter: &Type) -> Bound<Term> {
        if matches!(parameter.kind(), TypeKind::Reference(_)) {
            let wanted = parameter.referred();
            if !argument.is_address || !(is_exactly(&argument.ty, &wanted) || argument.ty.derives_from(&wanted)) {
                return Err(Unfit::PassesObject);
            }
            return Ok(argument.term + self.distance_between(&argument.ty, &wanted)?);
        }
        if !fits_term(parameter) || argument.ty.record().is_some() {
            return Err(Unfit::PassesObject);
        }
        let argument = self.load(argument)?;
        Ok(own_bits(self.convert(argument, parameter)?.term, parameter))
    }
}
