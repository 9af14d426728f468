//! Starting a program under GDB with exactly the arguments, environment and streams that were asked for.

use crate::model::Invocation;
use crate::os;
use std::io;
use std::path::Path;

/// On Windows GDB passes text on in the system's code page, trims variables, and reads a line break as a command's end.
pub fn is_beyond_gdb(invocation: &Invocation) -> bool {
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii() && !c.is_control());
    let mut paths = invocation.stdio.iter().chain([&invocation.program, &invocation.cwd]);
    let is_all_plain = paths.all(|path| is_plain(&path.to_string_lossy()))
        && invocation.args.iter().all(|word| is_plain(word))
        && invocation.env.values().all(|value| is_plain(value) && value.trim() == value);
    cfg!(windows) && !is_all_plain
}

/// The console commands that must come before the run.
pub fn settings(invocation: &Invocation, scratch: &Path) -> io::Result<Vec<String>> {
    Ok(match os::exec_wrapper(invocation, scratch)? {
        Some(wrapper) => {
            let words: Vec<String> = wrapper.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
            // GDB ignores the wrapper without a shell, which an init file may have switched off.
            vec!["set startup-with-shell on".into(), format!("set exec-wrapper {}", words.join(" "))]
        }
        None => windows_settings(invocation),
    })
}

/// GDB on Windows has no exec wrapper and no shell. It takes the redirections out of the arguments itself, and hands
/// the rest to the program as one line.
fn windows_settings(invocation: &Invocation) -> Vec<String> {
    let redirections =
        ["<", ">", "2>"].iter().zip(&invocation.stdio).map(|(sign, path)| format!("{sign}\"{}\"", path.display()));
    let words: Vec<_> = invocation.args.iter().map(|word| windows_word(word)).chain(redirections).collect();
    // GDB cannot set these names. Windows keeps the working folder of each drive under one such as `=C:`.
    let variables = invocation.env.iter().filter(|(name, _)| !name.is_empty() && !name.contains(['=', ' ']));
    let mut commands = vec![
        format!("set args {}", words.join(" ")),
        // GDB expands this as a pattern, in which a backslash escapes.
        format!("set cwd {}", invocation.cwd.to_string_lossy().replace('\\', "/")),
        "unset environment".to_owned(),
    ];
    commands.extend(variables.map(|(name, value)| format!("set environment {name}={value}")));
    commands
}

/// Quotes for two readers: GDB, which drops one backslash before a quote, and then the program's C runtime.
fn windows_word(word: &str) -> String {
    if !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "\"<>".contains(c)) {
        return word.to_owned();
    }
    // Final backslashes go after the closing quote, which GDB would otherwise take for an escaped one.
    let (body, ending) = word.split_at(word.trim_end_matches('\\').len());
    let mut quoted = String::from('"');
    let mut backslashes = 0;
    for c in body.chars() {
        if c == '"' {
            quoted.push_str(&"\\".repeat(backslashes + 2));
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        quoted.push(c);
    }
    format!("{quoted}\"{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_launch_quotes_words_and_redirects_streams() {
        let invocation = Invocation {
            program: r"C:\my app\a.exe".into(),
            args: ["plain", "", "a>b", r"C:\my data\", r#"say "x\""#].map(String::from).into(),
            env: [("=C:", r"C:\"), ("MODE", "a b")].map(|(name, value)| (name.into(), value.into())).into(),
            cwd: r"C:\my app".into(),
            stdio: [r"C:\my app\in.txt", r"\\.\pipe\out", r"\\.\pipe\err"].map(Into::into),
            has_terminal: false,
        };
        assert_eq!(
            windows_settings(&invocation),
            [
                r#"set args plain "" "a>b" "C:\my data"\ "say \\"x\\\\"" <"C:\my app\in.txt" >"\\.\pipe\out" 2>"\\.\pipe\err""#,
                "set cwd C:/my app",
                "unset environment",
                "set environment MODE=a b",
            ]
        );
    }
}
