//! Calls that the debuggers cannot make as they are typed: of templates and lambdas, and with a string that has to be
//! converted. We choose the function and make the arguments, and the debugger runs it.

use super::temporaries::{Temporaries, is_narrow};
use crate::model::{Result, names};
use crate::platform::System;
use crate::symbols::{Scope, Type, TypeKind};
use crate::values::expression::Expr;
use crate::values::{Evaluator, FrameScope, Lowered, Reader, Value, is_exactly, promoted};

const POINTER: &str = "void*";

pub(super) struct CallLowering<'a, 't> {
    pub frame: &'a FrameScope<'a>,
    pub temporaries: &'a mut Temporaries<'t>,
}

struct ChosenFunction {
    address: u64,
    scope: Scope,
    this: Option<Value>,
    parameters: Vec<Type>,
    is_unknown_to_debugger: bool,
}

fn is_text_type(ty: &Type) -> bool {
    is_narrow(ty, "basic_string") || is_narrow(ty, "basic_string_view")
}

impl CallLowering<'_, '_> {
    /// `None` for a call that the debugger can make by itself, or that we cannot help with.
    pub fn lower(&mut self, callee: &Expr, arguments: &[Expr]) -> Result<Option<Lowered>> {
        let evaluator = Evaluator::new(self.frame);
        let values: Vec<Option<Value>> = arguments.iter().map(|argument| evaluator.evaluate(argument).ok()).collect();
        let Some(function) = self.resolve(callee, &values) else { return Ok(None) };
        let mut made = Vec::new();
        for (value, parameter) in values.iter().zip(&function.parameters) {
            made.push(self.converted_text(value.as_ref(), &parameter.referred())?);
        }
        if !function.is_unknown_to_debugger && made.iter().all(Option::is_none) {
            return Ok(None);
        }
        if let Some(lowered) = self.by_address(&function, &values, &made)? {
            return Ok(Some(lowered));
        }
        let spell = |object: &Value| format!("(*({}*){:#x})", object.ty.class_name(), object.address().unwrap_or(0));
        Ok(Some(Lowered {
            callee: None,
            this: None,
            arguments: made.iter().map(|own| own.as_ref().map(spell)).collect(),
        }))
    }

    fn resolve(&self, callee: &Expr, values: &[Option<Value>]) -> Option<ChosenFunction> {
        let evaluator = Evaluator::new(self.frame);
        let closure = evaluator.evaluate(callee).ok().filter(|object| object.ty.name().ends_with("<lambda>"));
        let is_text = |value: &Value| evaluator.narrow_text(value).is_ok();
        let (mut candidates, this) = match (callee, &closure) {
            (_, Some(closure)) => (self.operators_of(closure), Some(closure.clone())),
            (Expr::Name(name), _) => (self.instances_named(name), None),
            (Expr::Member(owner, name), _) if values.iter().flatten().any(is_text) => {
                let owner = evaluator.evaluate(owner).ok()?;
                (self.frame.methods_named(&owner.ty, name), Some(owner))
            }
            _ => return None,
        };
        let implicit = usize::from(this.is_some());
        candidates.retain(|(_, function)| function.parameter_types().len() == implicit + values.len());
        let is_generic = candidates.iter().any(|(address, _)| self.symbol(*address).contains(">("));
        let is_deduced = is_generic && !matches!(callee, Expr::Name(name) if name.ends_with('>'));
        // Which overload or instance a conversion would choose is for a compiler to say.
        if candidates.len() > 1 || is_deduced {
            let fits = |(value, parameter): (&Option<Value>, &Type)| {
                let (Some(value), parameter) = (value, parameter.referred()) else { return false };
                is_exactly(&value.ty, &parameter) || (is_text_type(&parameter) && is_text(value))
            };
            candidates.retain(|(_, function)| values.iter().zip(&function.parameter_types()[implicit..]).all(fits));
        }
        let [(address, scope)] = <[_; 1]>::try_from(candidates).ok()?;
        let parameters = scope.parameter_types().split_off(implicit);
        Some(ChosenFunction {
            address,
            scope,
            this,
            parameters,
            is_unknown_to_debugger: is_generic || closure.is_some(),
        })
    }

    fn symbol(&self, address: u64) -> String {
        let symbol = self.frame.reader.modules.at(address).and_then(|module| module.symbol_at(address));
        symbol.map(|symbol| names::plain_type(&names::demangle(&symbol.mangled))).unwrap_or_default()
    }

    fn instances_named(&self, name: &str) -> Vec<(u64, Scope)> {
        let mut found = self.frame.functions_named(name.split('<').next().unwrap_or(name));
        found.retain(|(address, _)| {
            !name.contains('<') || self.symbol(*address).contains(&(names::plain_type(name) + "("))
        });
        found
    }

    /// `cl` is `operator()` in a symbol. Closures have no names, and are told apart by their entries.
    fn operators_of(&self, closure: &Value) -> Vec<(u64, Scope)> {
        let mut found = self.frame.reader.modules.own_functions("cl");
        found.retain(|(_, method)| {
            method.name().ends_with("<lambda>") && method.class().is_some_and(|own| own.is_same_entry(&closure.ty))
        });
        found
    }

    /// A string or a view that is made from the value, if it is text of another type.
    fn converted_text(&mut self, value: Option<&Value>, class: &Type) -> Result<Option<Value>> {
        let needs_making =
            |value: &&Value| is_text_type(class) && !(value.ty.is_same_class(class) && value.address().is_some());
        let Some(Ok(text)) = value.filter(needs_making).map(|value| Evaluator::new(self.frame).narrow_text(value))
        else {
            return Ok(None);
        };
        let make = if is_narrow(class, "basic_string") { Temporaries::string } else { Temporaries::string_view };
        Ok(Some(Value::at(class.clone(), make(self.temporaries, class, &text)?)))
    }

    /// A type that every debugger knows, and that is passed as `ty` is.
    fn plain_spelling(&self, ty: &Type) -> Option<String> {
        let data = self.frame.reader.platform.data();
        Some(match ty.kind() {
            TypeKind::Void => "void".into(),
            TypeKind::Bool => "bool".into(),
            TypeKind::Char { .. } if ty.size() == 1 => "char".into(),
            TypeKind::Pointer(target) if target.get().is_character() && target.get().size() == 1 => {
                "const char*".into()
            }
            TypeKind::Pointer(_) => POINTER.into(),
            TypeKind::Float(_) => promoted(ty)?.name_in(data),
            _ => Type::int(promoted(ty).map(|_| ty.size())?, ty.is_signed()).name_in(data),
        })
    }

    /// With a type for the function in which every argument is a scalar. `made` has the strings that are to be passed.
    fn by_address(
        &mut self,
        function: &ChosenFunction,
        values: &[Option<Value>],
        made: &[Option<Value>],
    ) -> Result<Option<Lowered>> {
        let platform = self.frame.reader.platform;
        let is_plain_call = |this: &Value| {
            let is_own = function.scope.class().is_some_and(|class| class.is_same_class(&this.ty));
            is_own && this.address().is_some() && this.ty.record().is_some_and(|record| !record.is_polymorphic())
        };
        // A pointer to Thumb code has a bit set, which its address lacks.
        let is_callable = function.scope.keeps_calling_convention()
            && platform.code_address(1) == 1
            && function.this.iter().all(is_plain_call);
        let Some(result) = self.plain_spelling(&function.scope.return_type()).filter(|_| is_callable) else {
            return Ok(None);
        };
        let this = function.this.as_ref().and_then(Value::address);
        let mut types = Vec::from_iter(this.map(|_| POINTER.to_owned()));
        let mut arguments = Vec::new();
        for ((value, made), parameter) in values.iter().zip(made).zip(&function.parameters) {
            let value = made.as_ref().or(value.as_ref());
            let Some(words) = self.words_for(value, made.is_some(), parameter, types.len())? else {
                let is_converted =
                    value.is_some_and(|value| parameter.is_pointer() && !is_exactly(&value.ty, parameter));
                let Some(ty) = self.plain_spelling(parameter).filter(|_| !is_converted) else { return Ok(None) };
                types.push(ty);
                arguments.push(None);
                continue;
            };
            types.extend(words.iter().map(|_| POINTER.to_owned()));
            arguments
                .push(Some(words.iter().map(|word| format!("({POINTER}){word:#x}")).collect::<Vec<_>>().join(", ")));
        }
        let callee = Some(format!("(({result}(*)({})){:#x})", types.join(","), function.address));
        Ok(Some(Lowered { callee, this, arguments }))
    }

    /// What stands for a reference, a string or a view, after `earlier` arguments.
    fn words_for(
        &mut self,
        value: Option<&Value>,
        is_made: bool,
        parameter: &Type,
        earlier: usize,
    ) -> Result<Option<Vec<u64>>> {
        let (reader, wanted) = (self.frame.reader, parameter.referred());
        let is_reference = matches!(parameter.kind(), TypeKind::Reference(_));
        let Some(value) = value else { return Ok(None) };
        Ok(match (value.address().filter(|_| is_exactly(&value.ty, &wanted)), reader.number(value)) {
            (Some(address), _) if is_reference || (is_made && is_narrow(&wanted, "basic_string")) => {
                Some(vec![address])
            }
            (Some(address), _) if is_narrow(&wanted, "basic_string_view") => {
                let registers = reader.platform.argument_registers().map_or(usize::MAX, <[_]>::len);
                // Windows passes a copy's address, and elsewhere an object is never half in registers.
                let is_two_words = reader.platform.system() != Some(System::Windows) && earlier + 2 <= registers;
                // The frame's reader may have this page from before the view was made.
                let fresh = Reader::new(reader.snapshot);
                let words = fresh.word(address).ok().zip(fresh.word_at(address, 1).ok());
                words.filter(|_| is_two_words).map(|(first, second)| vec![first, second])
            }
            (_, Ok(number)) if is_reference && promoted(&wanted).is_some() && !wanted.is_pointer() => {
                Some(vec![self.temporaries.copy(&number.bits_as(&wanted).to_le_bytes())?])
            }
            _ => None,
        })
    }
}
