//! Prepares an expression with a call in it for the debugger, which cannot index a container whose `operator[]` the
//! program never used. We evaluate those parts, and put in where their results are.

use super::evaluate::Evaluator;
use super::expression::{CastKind, Expr, TypeName};

use crate::model::text;
use crate::symbols::TypeKind;

impl Evaluator<'_> {
    /// The expression as C++, or `None` if it has no part that we could stand in for.
    pub fn rewritten(&self, expression: &Expr) -> Option<String> {
        let mut is_changed = false;
        let spelt = spell(expression, &mut |part| {
            let stand_in = self.stand_in(part);
            is_changed |= stand_in.is_some();
            stand_in
        });
        is_changed.then_some(spelt)
    }

    /// For what the debugger cannot do or may get wrong, C++ that names the result directly.
    fn stand_in(&self, part: &Expr) -> Option<String> {
        let is_method = matches!(part, Expr::Call(callee, _) if matches!(**callee, Expr::Member(..)));
        let is_misread = matches!(part, Expr::Name(name) if self.bindings.debugger_misreads(name));
        let is_access = matches!(
            part,
            Expr::Index(..) | Expr::Unary('*', _) | Expr::Member(..) | Expr::Cast(CastKind::Dynamic, ..)
        );
        if !is_method && !is_misread && !is_access {
            return None;
        }
        let value = self.evaluate(part).ok()?;
        let record = value.ty.record();
        let name = record.map_or(value.ty.name(), |record| &record.raw_name);
        let debugger_can_parse = !name.contains(['(', '<']) || record.is_some_and(|record| record.standard.is_some());
        match (value.address(), value.ty.kind()) {
            (_, TypeKind::Array(..) | TypeKind::Opaque) => None,
            (Some(address), _) if debugger_can_parse => Some(format!("(*({name}*){address:#x})")),
            (None, TypeKind::Int { .. } | TypeKind::Bool | TypeKind::Pointer(_)) => {
                let name = value.ty.name_in(self.reader.platform.data());
                Some(format!("(({name}){:#x})", self.reader.unsigned(&value).ok()?))
            }
            _ => None,
        }
    }
}

fn spell(expression: &Expr, stand_in: &mut dyn FnMut(&Expr) -> Option<String>) -> String {
    if let Some(spelt) = stand_in(expression) {
        return spelt;
    }
    let mut inner = |part: &Expr| spell(part, stand_in);
    match expression {
        Expr::Name(name) => name.clone(),
        Expr::Int(literal) => literal.spelling(),
        Expr::Float(digits, suffix) => format!("{digits}{}", String::from_iter(*suffix)),
        Expr::Bool(holds) => holds.to_string(),
        Expr::Char(byte) => format!("((char){byte})"),
        Expr::Text(bytes) => text::quote_bytes(bytes),
        Expr::Null => "0".into(),
        Expr::Unary(operator, operand) => format!("({operator}{})", inner(operand)),
        Expr::Binary(operator, left, right) => format!("({} {operator} {})", inner(left), inner(right)),
        Expr::Conditional(parts) => format!("({} ? {} : {})", inner(&parts[0]), inner(&parts[1]), inner(&parts[2])),
        Expr::Assign(target, source) => format!("{} = {}", inner(target), inner(source)),
        Expr::Member(owner, name) => format!("{}.{name}", inner(owner)),
        Expr::Index(container, key) => format!("{}[{}]", inner(container), inner(key)),
        Expr::Range(parts) => format!("{}[{}..{}]", inner(&parts[0]), inner(&parts[1]), inner(&parts[2])),
        Expr::Call(callee, arguments) => {
            format!("{}({})", inner(callee), arguments.iter().map(&mut inner).collect::<Vec<_>>().join(", "))
        }
        Expr::Cast(kind, TypeName { words, stars, is_reference }, operand) => {
            let ty = format!("{words}{}{}", "*".repeat(*stars), if *is_reference { "&" } else { "" });
            match kind {
                CastKind::Static => format!("(({ty}){})", inner(operand)),
                CastKind::Dynamic => format!("dynamic_cast<{ty}>({})", inner(operand)),
                CastKind::Reinterpret => format!("reinterpret_cast<{ty}>({})", inner(operand)),
            }
        }
    }
}
