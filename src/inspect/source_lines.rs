//! What can be told from the text of one line of source.

use super::inspector::Inspector;
use crate::model::FrameRef;
use crate::values::Limits;
use regex::Regex;
use std::sync::LazyLock;
use std::time::Duration;

const MAX_VALUES: usize = 6;
const BRIEF: Limits = Limits::within(60, 1);

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

pub fn is_only_punctuation(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    code.chars().all(|sign| sign.is_whitespace() || "{}();".contains(sign))
}

pub fn is_loop(line: &str) -> bool {
    static LOOP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(for|while)\s*\("));
    LOOP.is_match(line)
}

/// Whether the line has no more than that.
pub fn is_head_of_catch(line: &str) -> bool {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s}]*catch\s*\([^{]*\{?\s*(//.*)?$"));
    HEAD.is_match(line)
}

fn captured<'a>(pattern: &Regex, line: &'a str) -> Vec<&'a str> {
    pattern.captures_iter(line).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

/// The names that follow a dot or an arrow.
pub fn members_in(line: &str) -> Vec<&str> {
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\.|->)(\w+)"));
    captured(&MEMBER, line)
}

/// The data members that the line takes of a variable, each as it is spelt there and by its name.
pub fn members_of_in<'a>(variable: &str, line: &'a str) -> Vec<(&'a str, &'a str)> {
    static ACCESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\.|->)?\b((\w+)(?:\.|->)(\w+))(\s*\()?"));
    let mut members = Vec::new();
    for found in ACCESS.captures_iter(line) {
        let [outer, path, owner, member, call] = [1, 2, 3, 4, 5].map(|group| found.get(group).map(|own| own.as_str()));
        if owner == Some(variable) && outer.is_none() && call.is_none() {
            members.extend(path.zip(member));
        }
    }
    members
}

/// As `f->lines` in `f->lines[i]`.
pub fn indexed_members_in(line: &str) -> Vec<&str> {
    static INDEXED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Za-z_]\w*(?:(?:\.|->)\w+)+)\["));
    captured(&INDEXED, line)
}

/// The variables, members and elements that the line names. None of them calls the program's code.
fn expressions_in(line: &str) -> Vec<String> {
    static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])'|//.*|/\*.*?\*/"#));
    static CHAIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:[(!&|=]\s*(\*))?\b([A-Za-z_]\w*(?:(?:\.|->)(?:size|length|empty)\(\)|(?:\.|->|::)\w+|\[[\w.+ -]+\])*)(\s*\()?",
        )
    });
    let mut all = Vec::new();
    for found in CHAIN.captures_iter(&TEXT.replace_all(line, "")) {
        let mut chain = &found[2];
        if found.get(3).is_some() {
            // Of a call, only the object.
            chain = chain[..chain.rfind(['.', '>']).unwrap_or(0)].trim_end_matches('-');
        }
        let expression = format!("{}{chain}", found.get(1).map_or("", |star| star.as_str()));
        let is_plain = !chain.contains("++")
            && !chain.contains("--")
            && !["", "true", "false", "nullptr", "NULL"].contains(&chain);
        if is_plain && !all.contains(&expression) {
            all.push(expression);
        }
    }
    all
}

impl Inspector<'_> {
    /// The values that the line works with, or else the function's arguments.
    pub fn values_on_line(&self, at: FrameRef, line: &str) -> Vec<(String, String)> {
        let value_of = |expression: String| {
            let found = self.evaluate(at, &expression, BRIEF, Duration::ZERO).ok().filter(|own| own.note.is_none())?;
            let value = found.value.to_string();
            // An enumerator says nothing, and neither does what a condition has guarded against.
            (expression.rsplit("::").next() != value.rsplit("::").next() && !value.starts_with("<unreadable"))
                .then_some((expression, value))
        };
        let values: Vec<_> = expressions_in(line).into_iter().filter_map(value_of).take(MAX_VALUES).collect();
        if !values.is_empty() {
            return values;
        }
        let arguments = self.arguments_of_call(at).into_iter().take(MAX_VALUES);
        arguments.filter_map(|own| Some((own.name, own.value?.to_string()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_names_its_operands() {
        let line = r#"if (o.zone == "a.b" && *p != 'x' && !all[i + 1]->items.empty() && key->find(n * m)) // or c"#;
        assert_eq!(expressions_in(line), ["o.zone", "*p", "all[i + 1]->items.empty()", "key", "n", "m"]);
    }
}
