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
        let unreferenced = text.trim().trim_end_matches('&');
        let name = unreferenced.trim_end_matches(['*', ' ']);
        let (head, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
        let is_name = head.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && head.chars().all(|c| is_word(c) || " :".contains(c))
            && (arguments.is_empty() || template_arguments_length(arguments) == Some(arguments.len()));
        let is_qualifier = |word: &str| ["const", "volatile", "struct", "class", "enum", "union"].contains(&word);
        let words: Vec<&str> = head.split_whitespace().filter(|word| !is_qualifier(word)).collect();
        is_name.then(|| Self {
            words: words.join(" ") + arguments,
            stars: unreferenced[name.len()..].matches('*').count(),
            is_reference: text.trim().ends_with('&'),
        })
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
