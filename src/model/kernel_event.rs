//! Locations that stand for a call into the kernel: `syscall NAME` and `output TEXT`.

use super::text;

const OUTPUT_WORD: &str = "output ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KernelEvent {
    Call(String),
    /// A write of these bytes.
    Output(String),
}

/// A system call, with its arguments as C would spell them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DecodedCall {
    pub name: &'static str,
    pub arguments: Vec<String>,
}

impl KernelEvent {
    /// `None` for any other location, such as a function of one of those names.
    pub fn parse(typed: &str) -> Option<Self> {
        let (word, rest) = typed.trim().split_once(' ')?;
        let rest = rest.trim_start();
        match word {
            _ if rest.starts_with('(') => None,
            "syscall" => Some(Self::Call(rest.trim_start_matches("SYS_").to_owned())),
            "output" => {
                let text = serde_json::from_str::<String>(rest).unwrap_or(rest.to_owned());
                // Whatever ends the line may be another statement.
                Some(text.trim_end_matches('\n'))
                    .filter(|text| !text.is_empty())
                    .map(|text| Self::Output(text.to_owned()))
            }
            _ => None,
        }
    }

    /// How much of `typed` is the text of an `output`, in which an `if` begins no condition.
    pub(super) fn length_of_text(typed: &str) -> usize {
        match typed.strip_prefix(OUTPUT_WORD) {
            Some(rest) if rest.starts_with('"') => typed
                .match_indices('"')
                .skip(1)
                .find(|(at, _)| !typed[..*at].ends_with('\\'))
                .map_or(typed.len(), |(at, _)| at),
            Some(rest) if !rest.starts_with("if ") && !rest.starts_with('(') => typed.len(),
            _ => 0,
        }
    }
}

impl std::fmt::Display for DecodedCall {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}({})", self.name, text::clip(&self.arguments.join(", "), 400))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::split_condition;

    #[test]
    fn text_is_taken_as_it_is_unless_it_is_quoted() {
        let output = |text: &str| Some(KernelEvent::Output(text.into()));
        assert_eq!(KernelEvent::parse("output a.c:3 \\n"), output("a.c:3 \\n"));
        assert_eq!(KernelEvent::parse(r#"output " a\tb\n""#), output(" a\tb"));
        assert_eq!(KernelEvent::parse("output"), None);
        assert_eq!(KernelEvent::parse("output (int)"), None);
        assert_eq!(split_condition("output what if so"), ("output what if so", None));
        assert_eq!(
            split_condition(r#"output "what if so" if s == "x""#),
            (r#"output "what if so""#, Some(r#"s == "x""#))
        );
        assert_eq!(split_condition("output if n > 1"), ("output", Some("n > 1")));
    }
}
