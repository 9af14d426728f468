//! How a program is started: its arguments, environment and streams.

use super::error::{InputError, Result};
use super::recording::ThreadOrder;
use super::testing::TestSelection;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub type Environment = BTreeMap<String, String>;

/// What the user asked of a run. It is kept, so that the run can be made again.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunSettings {
    pub command_line: CommandLine,
    pub cwd: Option<PathBuf>,
    pub env: Environment,
    pub stdin_text: Option<String>,
    pub stop_at_entry: bool,
    pub follow_children: bool,
    pub record: bool,
    pub thread_order: Option<ThreadOrder>,
    pub check_memory: bool,
    pub terminal: bool,
    /// Files and folders.
    pub natvis: Vec<PathBuf>,
    pub test: Option<TestSelection>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CommandLine {
    pub words: Vec<String>,
    pub stdin: Option<PathBuf>,
    pub stdout: Sink,
    pub stderr: Sink,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Sink {
    #[default]
    Captured,
    /// Captured as part of stdout, as after `2>&1`.
    CapturedAsStdout,
    File {
        path: PathBuf,
        append: bool,
    },
}

/// Exactly what is executed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    pub cwd: PathBuf,
    /// The paths that become stdin, stdout and stderr.
    pub stdio: [PathBuf; 3],
    /// They are one terminal, which is to be the controlling one of a new session.
    pub has_terminal: bool,
}

enum ShellToken {
    Word(String),
    Redirect(&'static str),
}

impl CommandLine {
    /// Splits as a shell splits words, and takes out redirections. Nothing is expanded. A word splitter from a crate
    /// will not do, since it loses the difference between `>` and `">"`.
    pub fn parse(text: &str, backslash_escapes: bool) -> Result<Self> {
        let mut line = Self::default();
        let mut tokens = tokenize(text, backslash_escapes)?.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                ShellToken::Word(word) => line.words.push(word),
                ShellToken::Redirect("2>&1") if line.stdout == Sink::Captured => line.stderr = Sink::CapturedAsStdout,
                ShellToken::Redirect("2>&1") => line.stderr = line.stdout.clone(),
                ShellToken::Redirect(operator) => {
                    let Some(ShellToken::Word(path)) = tokens.next() else {
                        return Err(InputError::RedirectWithoutFile(operator).into());
                    };
                    let sink = Sink::File { path: PathBuf::from(&path), append: operator.ends_with(">>") };
                    match operator.as_bytes()[0] {
                        b'<' => line.stdin = Some(path.into()),
                        b'2' => line.stderr = sink,
                        b'&' => {
                            line.stdout = sink.clone();
                            line.stderr = sink;
                        }
                        _ => line.stdout = sink,
                    }
                }
            }
        }
        Ok(line)
    }
}

fn end_word(word: &mut Option<String>, tokens: &mut Vec<ShellToken>) {
    if let Some(word) = word.take() {
        tokens.push(ShellToken::Word(word));
    }
}

fn tokenize(text: &str, backslash_escapes: bool) -> Result<Vec<ShellToken>> {
    const OPERATORS: [&str; 10] = ["2>&1", "2>>", "2>", "1>>", "1>", "&>>", "&>", ">>", ">", "<"];
    let mut tokens = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let may_redirect = quote.is_none() && (word.is_none() || matches!(c, '<' | '>'));
        if may_redirect && let Some(operator) = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)) {
            end_word(&mut word, &mut tokens);
            tokens.push(ShellToken::Redirect(operator));
            rest = &rest[operator.len()..];
            continue;
        }
        rest = &rest[c.len_utf8()..];
        let escaped = rest.chars().next().filter(|next| match quote {
            None => backslash_escapes || *next == '"',
            Some('"') => *next == '"' || (backslash_escapes && "\\$`".contains(*next)),
            Some(_) => false,
        });
        match (c, quote, escaped) {
            ('\\', _, Some(next)) => {
                word.get_or_insert_default().push(next);
                rest = &rest[next.len_utf8()..];
            }
            ('"' | '\'', None, _) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (c, Some(open), _) if c == open => quote = None,
            (' ' | '\t' | '\n' | '\r', None, _) => end_word(&mut word, &mut tokens),
            (c, ..) => word.get_or_insert_default().push(c),
        }
    }
    if let Some(open) = quote {
        return Err(InputError::UnclosedQuote(open).into());
    }
    end_word(&mut word, &mut tokens);
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_and_never_expanded() {
        let line = CommandLine::parse(r#"a "b c" '' $HOME * \> '>' "q\"" a2>out 2>&1 <in"#, true).unwrap();
        assert_eq!(line.words, ["a", "b c", "", "$HOME", "*", ">", ">", "q\"", "a2"]);
        let out = Sink::File { path: "out".into(), append: false };
        assert_eq!((line.stdin, &line.stdout, &line.stderr), (Some("in".into()), &out, &out));
        assert_eq!(CommandLine::parse(r"C:\data\x", false).unwrap().words, [r"C:\data\x"]);
        assert!(CommandLine::parse("it's", true).is_err());
        assert!(CommandLine::parse("a >", true).is_err());
    }

    proptest::proptest! {
        #[test]
        fn quoted_words_come_back_exactly(words in proptest::collection::vec("[ <>&2\"'\\\\$\na-cé]{0,6}", 0..5)) {
            let quoted: Vec<_> = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
            assert_eq!(CommandLine::parse(&quoted.join(" "), true).unwrap().words, words);
        }
    }
}
