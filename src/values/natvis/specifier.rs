//! What follows the comma in `name,[length]s`.

use crate::values::expression::{Expr, parse_long};
use crate::values::limits::{Format, Style};

#[derive(Default)]
pub struct Specifier {
    pub style: Style,
    /// The value points to this many elements or characters.
    pub length: Option<Expr>,
    /// The value is text whose characters have this many bytes.
    pub text_width: Option<u64>,
    pub view: Option<String>,
}

/// Longer ones come before their prefixes.
const WORDS: [&str; 35] = [
    "bstr", "s32b", "s32", "s8b", "sub", "nvo", "env", "s8", "sb", "su", "xb", "Xb", "hb", "Hb", "bb", "en", "hv",
    "na", "nd", "nr", "hr", "wc", "wm", "s", "d", "o", "x", "X", "h", "H", "b", "e", "g", "c", "!",
];

impl Specifier {
    /// `None` if the text is anything else.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut specifier = Self::default();
        loop {
            text = text.trim_start();
            if text.is_empty() {
                return Some(specifier);
            }
            if let Some(inside) = text.strip_prefix('[') {
                let (length, rest) = inside.rsplit_once(']')?;
                specifier.length = Some(parse_long(length).ok()?);
                text = rest;
            } else if text.starts_with(|c: char| c.is_ascii_digit()) {
                let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
                specifier.length = Some(parse_long(length).ok()?);
                text = rest;
            } else if let Some(inside) = text.strip_prefix("view(") {
                let (view, rest) = inside.split_once(')')?;
                specifier.view = Some(view.trim().into());
                text = rest;
            } else {
                let word = WORDS.into_iter().find(|word| text.starts_with(word))?;
                specifier.take(word);
                text = &text[word.len()..];
            }
        }
    }

    fn take(&mut self, word: &str) {
        let style = &mut self.style;
        match word {
            "d" => style.format = Some(Format::Decimal),
            "o" => style.format = Some(Format::Octal),
            "x" | "X" | "h" | "H" | "xb" | "Xb" | "hb" | "Hb" | "hr" => style.format = Some(Format::Hex),
            "b" | "bb" => style.format = Some(Format::Binary),
            "c" => style.format = Some(Format::Char),
            "!" => style.format = Some(Format::Raw),
            "na" => style.hides_address = true,
            "nd" => style.hides_dynamic_type = true,
            "s" | "sb" | "s8" | "s8b" => self.text_width = Some(1),
            "su" | "sub" | "bstr" => self.text_width = Some(2),
            "s32" | "s32b" => self.text_width = Some(4),
            // The others choose what we do anyway, or a notation that says no more.
            _ => {}
        }
        style.is_bare |= word.len() > 1 && word.ends_with('b');
    }
}
