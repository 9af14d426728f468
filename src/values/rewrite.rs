//! Prepares an expression with a call in it for the debugger, which cannot index a container whose `operator[]` the
//! program never used. We evaluate those parts, and put in where their results are.

use super::arithmetic::Number;
use super::evaluate::Evaluator;
use super::expression::{CastKind, Expr, TypeName};
use super::floats;
use crate::model::text;
use crate::platform::FloatFormat;
use crate::symbols::TypeKind;
use rustc_apfloat::Float;

/// How a call is to be spelt. A part that is `None` stays as it is.
pub struct Lowered {
    pub callee: Option<String>,
    /// An address to pass before the arguments.
    pub this: Option<u64>,
    pub arguments: Vec<Option<String>>,
}

type Lower<'a> = dyn FnMut(&Expr, &[Expr]) -> Option<Lowered> + 'a;

struct Rewriter<'a> {
    evaluator: &'a Evaluator<'a>,
    lower: &'a mut Lower<'a>,
    is_changed: bool,
}

impl Evaluator<'_> {
    /// The expression as C++, or `None` if it has no part that we could stand in for, and no call that `lower` takes.
    pub fn rewritten(
        &self,
        expression: &Expr,
        mut lower: impl FnMut(&Expr, &[Expr]) -> Option<Lowered>,
    ) -> Option<String> {
        let mut rewriter = Rewriter { evaluator: self, lower: &mut lower, is_changed: false };
        let spelt = spell(expression, &mut rewriter);
        rewriter.is_changed.then_some(spelt)
    }

    fn has_only_equality(&self, operand: &Expr) -> bool {
        let Ok(object) = self.evaluate(operand) else { return false };
        object
            .ty
            .record()
            .is_some_and(|own| own.result_of("operator==").is_some() && own.result_of("operator!=").is_none())
    }

    /// For what the debugger cannot do or may get wrong, C++ that names the result directly.
    fn stand_in(&self, part: &Expr) -> Option<String> {
        let is_call = matches!(part, Expr::Call(..) | Expr::Binary("==" | "!=", ..));
        let is_misread = matches!(part, Expr::Name(name) if self.bindings.debugger_misreads(name) || self.bindings.value_named(name).is_err());
        let is_access = matches!(
            part,
            Expr::Index(..) | Expr::Unary('*', _) | Expr::Member(..) | Expr::Cast(CastKind::Dynamic, ..)
        );
        if !is_call && !is_misread && !is_access {
            return None;
        }
        let value = self.evaluate(part).ok()?;
        let record = value.ty.record();
        // LLDB knows a string only by its typedef.
        let is_string = value.ty.class_name() == "std::string";
        let name = if is_string { "std::string" } else { record.map_or(value.ty.name(), |record| &record.raw_name) };
        let debugger_can_parse = !name.contains(['(', '<']) || record.is_some_and(|record| record.standard.is_some());
        match (value.address(), value.ty.kind()) {
            (_, TypeKind::Array(..) | TypeKind::Opaque) => None,
            (Some(address), _) if debugger_can_parse => Some(format!("(*({name}*){address:#x})")),
            (None, TypeKind::Int { .. } | TypeKind::Bool | TypeKind::Pointer(_)) => {
                let name = value.ty.name_in(self.reader.platform.data());
                Some(format!("(({name}){:#x})", self.reader.unsigned(&value).ok()?))
            }
            (None, TypeKind::Float(_)) => {
                let Number::Float(number) = self.reader.number(&value).ok()? else { return None };
                let digits = floats::notation(number, FloatFormat::Double);
                let is_plain = number.is_finite() && value.ty.size() <= FloatFormat::Double.size();
                is_plain.then(|| format!("(({}){digits})", value.ty.name()))
            }
            _ => None,
        }
    }
}

fn spell(expression: &Expr, rewriter: &mut Rewriter<'_>) -> String {
    if let Some(spelt) = rewriter.evaluator.stand_in(expression) {
        rewriter.is_changed = true;
        return spelt;
    }
    let lowered =
        if let Expr::Call(callee, arguments) = expression { (rewriter.lower)(callee, arguments) } else { None };
    let lacks_inequality =
        matches!(expression, Expr::Binary("!=", left, _) if rewriter.evaluator.has_only_equality(left));
    rewriter.is_changed |= lowered.is_some() || lacks_inequality;
    let mut inner = |part: &Expr| spell(part, rewriter);
    match expression {
        Expr::Name(name) => name.clone(),
        Expr::Int(literal) => literal.spelling(),
        Expr::Float(digits, suffix) => format!("{digits}{}", String::from_iter(*suffix)),
        Expr::Bool(holds) => holds.to_string(),
        Expr::Char(byte) => format!("((char){byte})"),
        Expr::Text(bytes) => text::quote_bytes(bytes),
        Expr::Null => "0".into(),
        Expr::Unary(operator, operand) => format!("({operator}{})", inner(operand)),
        // Since C++20, a class need not have `operator!=`.
        Expr::Binary("!=", left, right) if lacks_inequality => format!("(!({} == {}))", inner(left), inner(right)),
        Expr::Binary(operator, left, right) => format!("({} {operator} {})", inner(left), inner(right)),
        Expr::Conditional(parts) => format!("({} ? {} : {})", inner(&parts[0]), inner(&parts[1]), inner(&parts[2])),
        Expr::Assign(target, source) => format!("{} = {}", inner(target), inner(source)),
        Expr::Member(owner, name) => format!("{}.{name}", inner(owner)),
        Expr::Index(container, key) => format!("{}[{}]", inner(container), inner(key)),
        Expr::Range(parts) => format!("{}[{}..{}]", inner(&parts[0]), inner(&parts[1]), inner(&parts[2])),
        Expr::Call(callee, arguments) => {
            let lowered =
                lowered.unwrap_or(Lowered { callee: None, this: None, arguments: vec![None; arguments.len()] });
            let mut spelt = Vec::from_iter(lowered.this.map(|this| format!("(void*){this:#x}")));
            for (argument, own) in arguments.iter().zip(lowered.arguments) {
                spelt.push(own.unwrap_or_else(|| inner(argument)));
            }
            format!("{}({})", lowered.callee.unwrap_or_else(|| inner(callee)), spelt.join(", "))
        }
        Expr::Braced(name, members) => {
            format!("{name}{{{}}}", members.iter().map(&mut inner).collect::<Vec<_>>().join(", "))
        }
        Expr::Type(name) => spell_type(name),
        Expr::Cast(CastKind::Static, name, operand) => format!("(({}){})", spell_type(name), inner(operand)),
        Expr::Cast(CastKind::Dynamic, name, operand) => {
            format!("dynamic_cast<{}>({})", spell_type(name), inner(operand))
        }
        Expr::Cast(CastKind::Reinterpret, name, operand) => {
            format!("reinterpret_cast<{}>({})", spell_type(name), inner(operand))
        }
    }
}

fn spell_type(TypeName { words, stars, is_reference }: &TypeName) -> String {
    format!("{words}{}{}", "*".repeat(*stars), if *is_reference { "&" } else { "" })
}
