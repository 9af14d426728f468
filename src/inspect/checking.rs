//! Catches mistakes in an expression before the program gets to where it is evaluated.

use super::places;
use crate::model::{InspectionError, Location, Misspelling, Result, names};
use crate::snapshot::FilledSnapshot;
use crate::symbols::Modules;
use crate::values::expression::{self, Expr, ParseError};
use crate::values::{EvalError, Evaluator, FrameScope, Reader};

/// Reads an expression that is evaluated at every hit. `None` if only the debugger can.
pub fn parse_passive(text: &str) -> Result<Option<Expr>> {
    match expression::parse(text) {
        Ok(Expr::Assign(..)) => Err(InspectionError::Assigns { expression: text.into() }.into()),
        Ok(parsed) => Ok(Some(parsed)),
        Err(ParseError::Malformed) => Err(InspectionError::Incomplete { expression: text.into() }.into()),
        Err(ParseError::Unsupported) => Ok(None),
    }
}

/// Refuses an expression that is sure to fail at every one of `sites`.
///
/// Each site is looked up in the first of `layouts` that has code there. After a run, the debugger may give either the
/// addresses of the file or those that the process had.
pub fn check_expression(layouts: &[&Modules], text: &str, sites: &[u64], place: Option<&Location>) -> Result<()> {
    let Some(parsed) = parse_passive(text)? else { return Ok(()) };
    let mut first = None;
    for &site in sites {
        let has_code = |modules: &&&Modules| modules.at(site).is_some_and(|module| !module.scopes_at(site).is_empty());
        let Some(modules) = layouts.iter().find(has_code) else { return Ok(()) };
        let Some(mistake) = mistake_at(modules, &parsed, site, place) else { return Ok(()) };
        first.get_or_insert(mistake);
    }
    match first {
        Some(mistake) => Err(InspectionError::BoundToFail { expression: text.into(), cause: mistake.into() }.into()),
        None => Ok(()),
    }
}

/// The mistake in the innermost scope at `site`, if there is one in every scope there.
fn mistake_at(modules: &Modules, parsed: &Expr, site: u64, place: Option<&Location>) -> Option<Misspelling> {
    let module = modules.at(site)?;
    let snapshot = FilledSnapshot::zeroed(modules);
    let reader = Reader::new(&snapshot);
    let mut innermost = None;
    for scope in
        places::statement_scope(module, site, place).map_or_else(|| module.scopes_at(site).to_vec(), |own| vec![own])
    {
        let frame = FrameScope::unreached(&reader, module.clone(), scope);
        innermost = Some(mistake_in(modules, &frame, parsed)?);
    }
    innermost
}

fn mistake_in(modules: &Modules, frame: &FrameScope<'_>, parsed: &Expr) -> Option<Misspelling> {
    for name in parsed.names() {
        let is_unknown =
            matches!(Evaluator::new(frame).evaluate(&Expr::Name(name.into())), Err(EvalError::UnknownName(_)));
        if is_unknown && frame.scope.unit().macro_definition(name).is_none() && !debugger_may_know(modules, name) {
            return Some(frame.misspelling_of(name));
        }
    }
    // The operands of `&&` and `||` are tried one by one, since evaluating the whole may skip the second.
    let mut parts = vec![parsed];
    while let Some(part) = parts.pop() {
        if let Expr::Binary("&&" | "||", left, right) = part {
            parts.push(left);
            parts.push(right);
        } else if let Err(EvalError::UnknownMember(misspelling)) = Evaluator::new(frame).evaluate(part)
            // With no member like it, it may be a method or a static member.
            && matches!(&misspelling, Misspelling::Member { similar, .. } if !similar.is_empty())
        {
            return Some(misspelling);
        }
    }
    None
}

/// A library's global, a function or a macro is not in our index.
fn debugger_may_know(modules: &Modules, name: &str) -> bool {
    if name == "errno" || name.starts_with("std::") || names::looks_like_macro(name) {
        return true;
    }
    if modules.own().any(|(_, image)| !image.which_mentioned(&[name]).is_empty()) {
        return true;
    }
    let mut symbols = modules.own().flat_map(|(_, image)| image.symbols());
    symbols.any(|symbol| symbol.is_function && symbol.mangled.contains(name) && symbol.name() == name)
}
