//! Which commands LLDB can be given as they are. It has no terminal, so none may ask for more input.

use crate::backend::{RawOutcome, abbreviates};
use crate::model::{Result, refuse};
use serde_json::{Value, json};

pub enum Plan {
    /// Each is a command line, or the commands to attach to some breakpoints.
    Commands(Vec<Value>),
    Delegate(RawOutcome),
}

pub fn plan(command: &str) -> Result<Plan> {
    let mut lines = command.lines().filter(|line| !line.trim().is_empty());
    let mut commands = Vec::new();
    while let Some(line) = lines.next().map(str::trim) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let starts = |path: &[(&str, usize)]| {
            path.len() <= words.len()
                && path.iter().zip(&words).all(|((name, shortest), word)| abbreviates(word, name, *shortest))
        };
        if starts(&[("run", 1)]) || starts(&[("process", 3), ("launch", 1)]) {
            let is_alias = starts(&[("run", 1)]);
            let args = line.split_once(if is_alias { " " } else { " -- " }).map(|(_, args)| args.to_owned());
            let stop_at_entry = !is_alias
                && words
                    .iter()
                    .take_while(|word| **word != "--")
                    .any(|word| ["-s", "-m", "--stop-at-entry"].contains(word));
            if !commands.is_empty() || lines.next().is_some() {
                refuse!("`{}` cannot be part of a script; use debug_run", words[0]);
            }
            return Ok(Plan::Delegate(RawOutcome::WantsRun { args, stop_at_entry }));
        }
        let instead: [(&[(&str, usize)], &str); 12] = [
            (&[("quit", 1)], "debug_stop"),
            (&[("exit", 3)], "debug_stop"),
            (&[("attach", 2)], "debug_attach"),
            (&[("gdb-remote", 2)], "debug_attach"),
            (&[("process", 3), ("attach", 1)], "debug_attach"),
            (&[("process", 3), ("connect", 4)], "debug_attach"),
            (&[("detach", 3)], "debug_detach"),
            (&[("process", 3), ("detach", 1)], "debug_detach"),
            (&[("file", 3)], "debug_load"),
            (&[("target", 2), ("create", 1)], "debug_load"),
            (&[("target", 2), ("delete", 2)], "debug_load"),
            (&[("env", 3)], "debug_run(env=...)"),
        ];
        if let Some((_, tool)) = instead.iter().find(|(path, _)| starts(path)) {
            refuse!("`{line}` would change what is being debugged behind the server's back; use {tool}");
        }
        if starts(&[("gui", 2)])
            || starts(&[("shell", 3)])
            || starts(&[("platform", 2), ("shell", 2)])
            || starts(&[("repl", 4)])
        {
            refuse!("`{}` would take over the debugger's terminal; run programs in your own shell", words[0]);
        }
        let has_body = words.iter().any(|word| ["-o", "-F", "-P", "--one-liner", "--python-function"].contains(word));
        let adds_commands = starts(&[("breakpoint", 2), ("command", 3), ("add", 1)])
            || starts(&[("watchpoint", 2), ("command", 3), ("add", 1)])
            || starts(&[("target", 2), ("stop-hook", 2), ("add", 1)]);
        if adds_commands && !has_body {
            let body = block(&mut lines, line)?;
            if starts(&[("breakpoint", 2)]) && words[3..].iter().all(|word| word.parse::<u32>().is_ok()) {
                commands.push(json!({ "breakpoints": words[3..], "body": body }));
                continue;
            }
            // Of several `-o`, only a stop hook keeps more than the last.
            if body.len() > 1 && !starts(&[("target", 2)]) {
                refuse!("with these options LLDB takes only one line of commands; use `script` for more");
            }
            let options: String = body
                .iter()
                .map(|step| format!(" -o \"{}\"", step.trim().replace('\\', r"\\").replace('"', "\\\"")))
                .collect();
            commands.push(format!("{}{options} {}", words[..3].join(" "), words[3..].join(" ")).into());
        } else if words.len() == 1 && starts(&[("script", 3)]) {
            let body: Vec<&str> =
                lines.by_ref().take_while(|line| !["DONE", "quit", "quit()", "end"].contains(line)).collect();
            if body.is_empty() {
                refuse!(
                    "`script` alone would wait for input; give the code on the same line, or on the lines after it"
                );
            }
            commands.push(format!("script exec({})", Value::from(body.join("\n"))).into());
        } else if words.len() == 1 && (starts(&[("expression", 1)]) || ["p", "print", "call", "po"].contains(&line)) {
            refuse!("`{line}` alone would wait for input; give the expression on the same line");
        } else {
            commands.push(line.into());
        }
    }
    Ok(Plan::Commands(commands))
}

fn block<'a>(lines: &mut impl Iterator<Item = &'a str>, opener: &str) -> Result<Vec<&'a str>> {
    let mut body = Vec::new();
    for line in lines {
        if line.trim() == "DONE" {
            return Ok(body);
        }
        body.push(line);
    }
    refuse!(
        "`{opener}` opens a block that LLDB would wait for; send the whole block in one call, with a last line `DONE`"
    )
}
