//! Rust source as tokens: enough to tell code from comments and strings, and to find where an item ends.

use regex::Regex;
use std::sync::LazyLock;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"//[^\n]*",
        r"/\*(?s:.*?)\*/",
        r###"[bc]?r##"(?s:.*?)"##"###,
        r##"[bc]?r#"(?s:.*?)"#"##,
        r#"[bc]?r"[^"]*""#,
        r#"[bc]?"(?s:\\.|[^"\\])*""#,
        r"b?'(?:\\.[^']*|[^'\\])'",
        r"'?\w+",
        r"::|\S",
    ];
    Regex::new(&kinds.join("|")).unwrap()
});

const ONLY_IN_TESTS: [&str; 7] = ["#", "[", "cfg", "(", "test", ")", "]"];

/// The tokens of the product's code, and the names of the child modules that only tests have.
pub fn tokenize(text: &str) -> (Vec<String>, Vec<String>) {
    let is_comment = |token: &str| token.starts_with("//") || token.starts_with("/*");
    let all: Vec<String> = TOKEN
        .find_iter(text)
        .map(|found| found.as_str())
        .filter(|token| !is_comment(token))
        .map(String::from)
        .collect();
    let mut kept = Vec::new();
    let mut test_modules = Vec::new();
    let mut at = 0;
    while at < all.len() {
        if !has_at(&all, at, &ONLY_IN_TESTS) {
            kept.push(all[at].clone());
            at += 1;
            continue;
        }
        let end = end_of_item(&all, at + ONLY_IN_TESTS.len());
        if all[end - 3] == "mod" && all[end - 1] == ";" {
            test_modules.push(all[end - 2].clone());
        }
        at = end;
    }
    (kept, test_modules)
}

pub fn has_at(tokens: &[String], at: usize, wanted: &[&str]) -> bool {
    tokens.get(at..at + wanted.len()).is_some_and(|found| found == wanted)
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !is_string(token) && !token.contains('\'')
}

pub fn is_string(token: &str) -> bool {
    token.trim_end_matches('#').ends_with('"')
}

/// How a token changes the depth of brackets.
pub fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The index after the item or field that starts at `start`.
pub fn end_of_item(tokens: &[String], start: usize) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate().skip(start) {
        depth += nesting(token);
        if depth < 0 {
            return at;
        }
        if depth == 0 && (token == ";" || (token == "}" && !has_at(tokens, at + 1, &[";"]))) {
            return at + 1;
        }
    }
    tokens.len()
}
