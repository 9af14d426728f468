//! Which commands LLDB can be given as they are. It has no terminal, so none may ask for more input.

use crate::backend::RawOutcome;
use crate::backend::common::abbreviates;
use crate::model::{Alternative, DebuggerKind, RawRefusal};
use serde_json::{Value, json};

pub enum LldbPlan {
    /// Each is a command line, or the commands to attach to some breakpoints.
    Commands(Vec<Value>),
    Delegate(RawOutcome),
}

/// The words of a command, each with the length of its shortest abbreviation.
type CommandName = &'static [(&'static str, usize)];

const CHANGE_THE_TARGET: [(CommandName, Alternative); 12] = [
    (&[("quit", 1)], Alternative::Stop),
    (&[("exit", 3)], Alternative::Stop),
    (&[("attach", 2)], Alternative::Attach),
    (&[("gdb-remote", 2)], Alternative::Attach),
    (&[("process", 3), ("attach", 1)], Alternative::Attach),
    (&[("process", 3), ("connect", 4)], Alternative::Attach),
    (&[("detach", 3)], Alternative::Detach),
    (&[("process", 3), ("detach", 1)], Alternative::Detach),
    (&[("file", 3)], Alternative::Load),
    (&[("target", 2), ("create", 1)], Alternative::Load),
    (&[("target", 2), ("delete", 2)], Alternative::Load),
    (&[("env", 3)], Alternative::RunWithEnv),
];
const TAKE_THE_TERMINAL: [CommandName; 4] =
    [&[("gui", 2)], &[("shell", 3)], &[("platform", 2), ("shell", 2)], &[("repl", 4)]];
const ADD_COMMANDS: [CommandName; 3] = [
    &[("breakpoint", 2), ("command", 3), ("add", 1)],
    &[("watchpoint", 2), ("command", 3), ("add", 1)],
    &[("target", 2), ("stop-hook", 2), ("add", 1)],
];

fn starts(words: &[&str], name: CommandName) -> bool {
    name.len() <= words.len()
        && name.iter().zip(words).all(|((full, shortest), word)| abbreviates(word, full, *shortest))
}

pub fn plan(command: &str) -> Result<LldbPlan, RawRefusal> {
    let mut lines = command.lines().filter(|line| !line.trim().is_empty());
    let mut commands = Vec::new();
    while let Some(line) = lines.next().map(str::trim) {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let Some(run) = as_run(line, &words) {
            if !commands.is_empty() || lines.next().is_some() {
                return Err(RawRefusal::RunInScript(words[0].into()));
            }
            return Ok(LldbPlan::Delegate(run));
        }
        check_line(line, &words)?;
        let has_body = words.iter().any(|word| ["-o", "-F", "-P", "--one-liner", "--python-function"].contains(word));
        if !has_body && ADD_COMMANDS.iter().any(|name| starts(&words, name)) {
            commands.push(with_body(&words, &block(&mut lines, line)?)?);
        } else if words.len() == 1 && starts(&words, &[("script", 3)]) {
            let body: Vec<&str> =
                lines.by_ref().take_while(|line| !["DONE", "quit", "quit()", "end"].contains(line)).collect();
            if body.is_empty() {
                return Err(RawRefusal::ScriptWithoutCode);
            }
            commands.push(format!("script exec({})", Value::from(body.join("\n"))).into());
        } else {
            commands.push(line.into());
        }
    }
    Ok(LldbPlan::Commands(commands))
}

/// What the line asks for, if it would start the program.
fn as_run(line: &str, words: &[&str]) -> Option<RawOutcome> {
    let after = |separator: &str| line.split_once(separator).map(|(_, args)| args.to_owned());
    if starts(words, &[("run", 1)]) {
        return Some(RawOutcome::WantsRun { args: after(" "), stop_at_entry: false });
    }
    if !starts(words, &[("process", 3), ("launch", 1)]) {
        return None;
    }
    let mut options = words.iter().take_while(|word| **word != "--");
    let stop_at_entry = options.any(|word| ["-s", "-m", "--stop-at-entry"].contains(word));
    Some(RawOutcome::WantsRun { args: after(" -- "), stop_at_entry })
}

fn check_line(line: &str, words: &[&str]) -> Result<(), RawRefusal> {
    if let Some((_, alternative)) = CHANGE_THE_TARGET.iter().find(|(name, _)| starts(words, name)) {
        return Err(RawRefusal::ChangesTarget(line.into(), *alternative));
    }
    if TAKE_THE_TERMINAL.iter().any(|name| starts(words, name)) {
        return Err(RawRefusal::TakesTerminal(words[0].into(), DebuggerKind::Lldb));
    }
    if words.len() == 1 && (starts(words, &[("expression", 1)]) || ["p", "print", "call", "po"].contains(&line)) {
        return Err(RawRefusal::NoExpression(line.into()));
    }
    Ok(())
}

/// One of [`ADD_COMMANDS`], in a form that brings its body along.
fn with_body(words: &[&str], body: &[&str]) -> Result<Value, RawRefusal> {
    let (name, arguments) = words.split_at(3);
    if starts(name, &[("breakpoint", 2)]) && arguments.iter().all(|word| word.parse::<u32>().is_ok()) {
        return Ok(json!({ "breakpoints": arguments, "body": body }));
    }
    // Of several `-o`, only a stop hook keeps more than the last.
    if body.len() > 1 && !starts(name, &[("target", 2)]) {
        return Err(RawRefusal::OnlyOneLineOfCommands);
    }
    let options: String =
        body.iter().map(|step| format!(" -o \"{}\"", step.trim().replace('\\', r"\\").replace('"', "\\\""))).collect();
    Ok(format!("{}{options} {}", name.join(" "), arguments.join(" ")).into())
}

fn block<'a>(lines: &mut impl Iterator<Item = &'a str>, opener: &str) -> Result<Vec<&'a str>, RawRefusal> {
    let mut body = Vec::new();
    for line in lines {
        if line.trim() == "DONE" {
            return Ok(body);
        }
        body.push(line);
    }
    Err(RawRefusal::OpenLldbBlock(opener.into()))
}
