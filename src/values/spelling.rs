//! The names of types and variables inside an expression.

use regex::Regex;
use std::sync::LazyLock;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypeName {
    /// Without qualifiers such as `const`.
    pub words: String,
    pub stars: usize,
    pub is_reference: bool,
}

impl TypeName {
    /// `None` for anything more involved than a name with stars or an ampersand.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut name = text.trim().trim_end_matches('&').trim_end();
        let mut stars = 0;
        loop {
            let unqualified = name.strip_suffix("const").filter(|rest| rest.ends_with([' ', '*', '>']));
            if let Some(rest) = name.strip_suffix('*') {
                stars += 1;
                name = rest.trim_end();
            } else if let Some(rest) = unqualified {
                name = rest.trim_end();
            } else {
                break;
            }
        }
        let (head, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
        let is_qualifier =
            |word: &str| ["const", "volatile", "struct", "class", "enum", "union", "typename"].contains(&word);
        let words: Vec<&str> = head.split_whitespace().filter(|word| !is_qualifier(word)).collect();
        let is_reference = text.trim().ends_with('&');
        is_name(name).then(|| Self { words: words.join(" ") + arguments, stars, is_reference })
    }
}

/// Such as `unsigned int` or `a::b<c*>::d`.
fn is_name(mut text: &str) -> bool {
    if !text.starts_with(|c: char| c.is_alphabetic() || "_:".contains(c)) {
        return false;
    }
    loop {
        text = text.trim_start_matches(|c: char| is_word(c) || " :".contains(c));
        let Some(length) = template_arguments_length(text) else { return text.is_empty() };
        text = &text[length..];
        if !text.starts_with("::") {
            return text.is_empty();
        }
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the `<...>` that `text` begins with, if that can be a list of template arguments.
pub(super) fn template_arguments_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (at, c) in text.strip_prefix('<')?.char_indices() {
        match c {
            '<' => depth += 1,
            '>' if depth == 0 => return Some(at + 2),
            '>' => depth -= 1,
            '&' if text[at + 1..].starts_with("&&") && !text[at + 3..].trim_start().starts_with(['>', ',']) => {
                return None;
            }
            _ if is_word(c) || " ,:*&-".contains(c) => {}
            _ => return None,
        }
    }
    None
}

/// The names that are no members, in text that need not parse. A debugger's `$variable` keeps its sign.
pub fn leading_names(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|(\.|->)\s*\w+|\d[\w.]*|(?<name>[$\w]+(::\w+)*)"#)
            .expect("it is valid")
    });
    TOKEN.captures_iter(text).filter_map(|token| Some(token.name("name")?.as_str())).collect()
}

/// By its text, since only the debugger reads `+=` and the like.
pub fn may_assign(text: &str) -> bool {
    static LITERALS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'"#).unwrap());
    let code = LITERALS.replace_all(text, "");
    let without_comparisons =
        ["<=>", "==", "!=", "<=", ">="].iter().fold(code.to_string(), |code, sign| code.replace(sign, " "));
    ["++", "--", "<<=", ">>="].iter().any(|sign| code.contains(sign)) || without_comparisons.contains('=')
}
