//! Expands the macros that the debug info has, as the preprocessor would.

use super::bindings::Bindings;
use super::error::EvalError;
use crate::model::text::tokens;

const MAX_NESTING: usize = 32;
const MAX_EXPANDED_BYTES: usize = 16_000;
/// We know these better than their definitions do.
const KEPT: [&str; 12] =
    ["NULL", "true", "false", "bool", "isnan", "isinf", "isfinite", "signbit", "NAN", "INFINITY", "DBL_MAX", "DBL_MIN"];

/// `None` if the text has no macro.
pub fn with_macros_expanded(bindings: &dyn Bindings, text: &str) -> Option<String> {
    tokens(text).find(|token| bindings.macro_named(token).is_some())?;
    expand(bindings, text, &[]).filter(|expanded| expanded != text)
}

/// A macro among the `active` ones is not expanded again.
fn expand(bindings: &dyn Bindings, text: &str, active: &[&str]) -> Option<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some(token) = tokens(rest).next() {
        rest = &rest[token.len()..];
        // It may have been undefined again, if a variable has its name.
        let is_macro = |_: &&str| {
            !KEPT.contains(&token)
                && !active.contains(&token)
                && matches!(bindings.value_named(token), Err(EvalError::UnknownName(_)))
        };
        match bindings
            .macro_named(token)
            .filter(is_macro)
            .and_then(|definition| replacement(bindings, definition, rest, active))
        {
            Some((body, after)) if active.len() < MAX_NESTING => {
                expanded += &format!(" {} ", expand(bindings, &body, &[active, &[token]].concat())?);
                rest = after;
            }
            _ => expanded += token,
        }
        if expanded.len() > MAX_EXPANDED_BYTES {
            return None;
        }
    }
    Some(expanded)
}

/// The macro's body with its arguments, which are at the start of `rest`, and what follows them.
fn replacement<'a>(
    bindings: &dyn Bindings,
    definition: &str,
    rest: &'a str,
    active: &[&str],
) -> Option<(String, &'a str)> {
    if definition.contains(['#', '{']) || definition.contains("...") {
        return None;
    }
    let Some(function) = definition.strip_prefix('(') else { return Some((definition.to_owned(), rest)) };
    let (parameters, body) = function.split_once(')')?;
    let (arguments, after) = arguments(rest.trim_start().strip_prefix('(')?)?;
    let parameters: Vec<&str> = parameters.split(',').map(str::trim).collect();
    if parameters.len() != arguments.len() {
        return None;
    }
    let arguments: Vec<String> =
        arguments.into_iter().map(|argument| expand(bindings, argument, active)).collect::<Option<_>>()?;
    let mut substituted = String::new();
    for token in tokens(body) {
        substituted +=
            parameters.iter().position(|name| *name == token).map_or(token, |index| arguments[index].as_str());
    }
    Some((substituted, after))
}

fn arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut arguments, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    for token in tokens(text) {
        match (token, depth) {
            ("," | ")", 0) => {
                arguments.push(&text[start..end]);
                start = end + 1;
                if token == ")" {
                    return Some((arguments, &text[start..]));
                }
            }
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            _ => {}
        }
        end += token.len();
    }
    None
}
