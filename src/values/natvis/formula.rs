//! An expression in a visualiser, and text with such expressions in it.

use super::specifier::Specifier;
use crate::model::NatvisMistake;
use crate::values::expression::{Expr, parse_long};
use regex::{Captures, Regex};
use std::sync::LazyLock;

pub struct Formula {
    pub expression: Expr,
    pub specifier: Specifier,
    /// Its `++` and `--`, which the expression is without.
    pub effects: Vec<Increment>,
    pub line: u32,
}

pub struct Increment {
    pub variable: String,
    pub operator: &'static str,
    pub is_prefix: bool,
}

pub enum TemplatePiece {
    Words(String),
    Formula(Formula),
}

pub type Template = Vec<TemplatePiece>;

/// The name under which our parser knows `$T1` or `$i`.
pub fn placeholder(name: &str) -> String {
    format!("__natvis_{name}")
}

pub(super) fn with_placeholders(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(T\d+|i)\b").expect("it is valid"));
    SPECIAL.replace_all(text, placeholder("$1")).into_owned()
}

impl Formula {
    pub(super) fn parse(text: &str, line: u32) -> Result<Self, NatvisMistake> {
        let mut effects = Vec::new();
        let plain = without_effects(&with_placeholders(text), &mut effects);
        if let Ok(expression) = parse_long(&plain) {
            return Ok(Self { expression, specifier: Specifier::default(), effects, line });
        }
        for (comma, _) in plain.rmatch_indices(',') {
            if let Some(specifier) = Specifier::parse(&plain[comma + 1..])
                && let Ok(expression) = parse_long(&plain[..comma])
            {
                return Ok(Self { expression, specifier, effects, line });
            }
        }
        Err(NatvisMistake::Expression(text.trim().into()))
    }
}

fn without_effects(text: &str, effects: &mut Vec<Increment>) -> String {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\\.|[^"\\])*"|(?<prefix>\+\+|--)\s*(?<later>\w+)|(?<earlier>\w+)\s*(?<suffix>\+\+|--)"#)
            .expect("it is valid")
    });
    let replace = |found: &Captures<'_>| {
        let Some(variable) = found.name("later").or(found.name("earlier")) else { return found[0].to_owned() };
        let operator = if found[0].contains("++") { "+" } else { "-" };
        effects.push(Increment {
            variable: variable.as_str().into(),
            operator,
            is_prefix: found.name("prefix").is_some(),
        });
        variable.as_str().to_owned()
    };
    STEP.replace_all(text, replace).into_owned()
}

/// Formulas are in braces, and a doubled brace is itself.
pub(super) fn template(mut text: &str, line: u32) -> Result<Template, NatvisMistake> {
    let mut pieces = Vec::new();
    let mut words = String::new();
    while let Some(at) = text.find(['{', '}']) {
        words += &text[..at];
        let (brace, after) = text[at..].split_at(1);
        if brace == "}" || after.starts_with('{') {
            words += brace;
            text = after.strip_prefix(brace).unwrap_or(after);
            continue;
        }
        let (formula, rest) = after.split_once('}').ok_or_else(|| NatvisMistake::Expression(text[at..].into()))?;
        if !words.is_empty() {
            pieces.push(TemplatePiece::Words(std::mem::take(&mut words)));
        }
        pieces.push(TemplatePiece::Formula(Formula::parse(formula, line)?));
        text = rest;
    }
    words += text;
    if !words.is_empty() {
        pieces.push(TemplatePiece::Words(words));
    }
    Ok(pieces)
}
