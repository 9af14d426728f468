//! Places in a program, as people type them.

use super::error::{InputError, Result};
use super::kernel_event::KernelEvent;
use regex::Regex;
use std::sync::LazyLock;

/// It can go before the name of a test that would pass for another kind of place.
pub const TEST_WORD: &str = "test ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// A name, with or without a parameter list, and the file to look in if one was given.
    Function {
        name: String,
        file: Option<String>,
    },
    Line {
        file: String,
        line: u32,
    },
    Address(u64),
    Throw(Option<String>),
    Catch(Option<String>),
}

impl Location {
    pub fn function(name: &str) -> Self {
        Self::Function { name: name.to_owned(), file: None }
    }

    /// A bare line number comes back with an empty `file`, for the caller to fill in.
    pub fn parse(typed: &str) -> Result<Self> {
        let text = typed.trim().trim_matches(['"', '`']).trim();
        if text.is_empty() || text.contains(char::is_control) {
            return Err(InputError::LocationNotOneLine.into());
        }
        let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
        let type_name = Some(rest.trim().to_owned()).filter(|name| !name.is_empty());
        match (word, type_name.as_deref()) {
            ("throw", _) => return Ok(Self::Throw(type_name)),
            ("catch", Some("throw")) => return Ok(Self::Throw(None)),
            _ if text.starts_with(TEST_WORD) => return Ok(Self::function(text)),
            ("catch", _) => return Ok(Self::Catch(type_name)),
            _ => {}
        }
        if text.starts_with('*') || text.starts_with("0x") {
            return match parse_address(text.trim_start_matches('*').trim()) {
                Some(address) => Ok(Self::Address(address)),
                None => Err(InputError::NotAnAddress(text.into()).into()),
            };
        }
        if let Some((file, line)) = split_line(text) {
            // What looked like the line may be a column.
            let (file, line) = split_line(file).unwrap_or((file, line));
            return match line.parse() {
                Ok(line @ 1..=0x7fff_ffff) => Ok(Self::Line { file: tidy_path(file), line }),
                _ => Err(InputError::LineOutOfRange(line.into()).into()),
            };
        }
        let single_colon = text.rmatch_indices(':').map(|(at, _)| at).find(|at| {
            !text[..*at].ends_with(':') && !text[at + 1..].starts_with(':') && !text[..*at].ends_with("[abi")
        });
        let (file, name) = match single_colon {
            Some(at) => (Some(tidy_path(&text[..at])), text[at + 1..].trim()),
            None => (None, text),
        };
        let name = match name.split_once("operator ") {
            Some((scope, symbol)) if symbol.starts_with(|c: char| c.is_ascii_punctuation() && !"_:".contains(c)) => {
                format!("{scope}operator{symbol}")
            }
            _ => name.to_owned(),
        };
        let bare = name.strip_suffix("()").or(name.strip_suffix("(void)"));
        let name = bare.filter(|bare| !bare.ends_with("operator")).unwrap_or(&name).trim();
        if !name.starts_with(|c: char| c.is_alphabetic() || "_:~($".contains(c)) || name.contains(['"', '\'', '\\']) {
            return Err(InputError::NotALocation(text.into()).into());
        }
        Ok(Self::Function { name: name.to_owned(), file })
    }
}

/// Splits `LOCATION if CONDITION`. An `if` in the name of a folder or file is none.
pub fn split_condition(typed: &str) -> (&str, Option<&str>) {
    static REST_OF_PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)^[^"'=<>?]*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ipp):\w"#).expect("it is valid")
    });
    for (at, word) in typed.match_indices(" if").filter(|(at, _)| *at >= KernelEvent::length_of_text(typed)) {
        let after = &typed[at + word.len()..];
        if after.starts_with([' ', '(']) && !REST_OF_PATH.is_match(after) {
            return (typed[..at].trim_end(), Some(after.trim()));
        }
    }
    (typed, None)
}

/// Splits `file:12`, `file:12:`, `file(12)` and a bare `12`.
fn split_line(text: &str) -> Option<(&str, &str)> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let text = text.trim_end_matches(':').trim();
    let (file, line) = match text.strip_suffix(')').and_then(|text| text.rsplit_once('(')) {
        Some((file, line)) if file.contains('.') => (file, line),
        _ => text.rsplit_once(':').unwrap_or(("", text)),
    };
    is_number(line.trim()).then(|| (file.trim(), line.trim()))
}

fn tidy_path(file: &str) -> String {
    let file = file.trim().trim_matches('"').replace('\\', "/");
    let file = file.strip_prefix("file://").unwrap_or(&file);
    file.trim_start_matches("./").to_owned()
}

pub fn parse_address(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_split_off_and_a_path_is_not() {
        assert_eq!(split_condition("f if(x>1)"), ("f", Some("(x>1)")));
        assert_eq!(split_condition("what if so/a.cpp:3"), ("what if so/a.cpp:3", None));
        assert_eq!(
            split_condition("what if so/a.cpp:3 if s == \"a.c:1\""),
            ("what if so/a.cpp:3", Some("s == \"a.c:1\""))
        );
        assert_eq!(split_condition("f if a ? p.c:0"), ("f", Some("a ? p.c:0")));
    }

    #[test]
    fn places_are_read_as_people_type_them() {
        let line = |file: &str, line| Location::Line { file: file.into(), line };
        for (typed, location) in [
            (" ./src/a.cpp : 12 ", line("src/a.cpp", 12)),
            ("a.cpp:12:7:", line("a.cpp", 12)),
            ("C:\\my code\\a.cpp:3", line("C:/my code/a.cpp", 3)),
            ("a.cpp(9)", line("a.cpp", 9)),
            ("14", line("", 14)),
            ("ns::f()", Location::function("ns::f")),
            ("F::operator()", Location::function("F::operator()")),
            ("F::operator []", Location::function("F::operator[]")),
            ("f(void)", Location::function("f")),
            ("over(int, double)", Location::function("over(int, double)")),
            ("a.c:main", Location::Function { name: "main".into(), file: Some("a.c".into()) }),
            ("*0x10", Location::Address(16)),
            ("throw std::out_of_range", Location::Throw(Some("std::out_of_range".into()))),
        ] {
            assert_eq!(Location::parse(typed), Ok(location), "{typed}");
        }
        for bad in ["", "a.cpp:0", "main\nshell ls", "*main", "-f x", "a.cpp:99999999999"] {
            assert!(Location::parse(bad).is_err(), "{bad}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_location_panics(text in "(throw|[:()* \"\\\\.a1é]){0,12}") {
            let _ = Location::parse(&text);
        }
    }
}
