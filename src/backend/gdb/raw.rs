//! Which console commands GDB can be given as they are.

use crate::backend::RawOutcome;
use crate::backend::common::abbreviates;
use crate::model::{Alternative, DebuggerKind, RawRefusal};

pub enum GdbPlan {
    Line,
    /// Several lines, read from a file so that a block cannot swallow our next commands.
    Script,
    Delegate(RawOutcome),
}

fn split(line: &str) -> (&str, &str) {
    let line = line.trim();
    let length = line.find(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).unwrap_or(line.len());
    let (word, rest) = line.split_at(if line.starts_with(['!', '|']) { 1 } else { length });
    (word, rest.trim())
}

fn is_one_of(word: &str, commands: &[(&str, usize)]) -> bool {
    commands.iter().any(|(command, shortest)| abbreviates(word, command, *shortest))
}

pub fn resumes(line: &str) -> bool {
    let (word, _) = split(line);
    ["c", "n", "s", "u", "ni", "si", "fg", "rc"].contains(&word)
        || word.starts_with("reverse-")
        || is_one_of(
            word,
            &[
                ("continue", 4),
                ("nexti", 4),
                ("stepi", 4),
                ("finish", 3),
                ("until", 3),
                ("advance", 3),
                ("jump", 1),
                ("signal", 3),
            ],
        )
}

/// Whether the command leaves something behind that prints while the program runs.
pub fn prints_later(command: &str) -> bool {
    command.lines().any(|line| is_one_of(split(line).0, &[("commands", 4), ("dprintf", 2)]))
}

pub fn plan(command: &str) -> Result<GdbPlan, RawRefusal> {
    let lines: Vec<&str> = command.lines().filter(|line| !line.trim().is_empty()).collect();
    // For each open block, whether its lines are another language's.
    let mut blocks: Vec<bool> = Vec::new();
    for line in &lines {
        let (word, rest) = split(line);
        if word == "end" && blocks.pop().is_some() || blocks.last() == Some(&true) {
            continue;
        }
        check_line(word, rest)?;
        let stop_at_entry = matches!(word, "start" | "starti");
        if stop_at_entry || abbreviates(word, "run", 1) {
            if lines.len() > 1 {
                return Err(RawRefusal::RunInScript(word.into()));
            }
            let args = Some(rest.to_owned()).filter(|args| !args.is_empty());
            return Ok(GdbPlan::Delegate(RawOutcome::WantsRun { args, stop_at_entry }));
        }
        let in_deferred_block = !blocks.is_empty() && !matches!(split(lines[0]).0, "if" | "while");
        if lines.len() > 1 && resumes(line) && !in_deferred_block {
            return Err(RawRefusal::ResumeInScript(word.into()));
        }
        if rest.is_empty() && is_one_of(word, &[("python", 2), ("guile", 2)]) || is_one_of(word, &[("document", 3)]) {
            blocks.push(true);
        } else if is_one_of(word, &[("commands", 4), ("define", 3), ("if", 2), ("while", 5), ("actions", 2)]) {
            blocks.push(false);
        }
    }
    if lines.iter().any(|line| line.trim() == "silent") && !lines.iter().any(|line| resumes(line)) {
        return Err(RawRefusal::SilentWithoutResume);
    }
    if !blocks.is_empty() {
        return Err(RawRefusal::OpenGdbBlock);
    }
    Ok(if lines.len() > 1 { GdbPlan::Script } else { GdbPlan::Line })
}

fn check_line(word: &str, rest: &str) -> Result<(), RawRefusal> {
    let interactive = [
        ("!", 1),
        ("|", 1),
        ("shell", 3),
        ("pipe", 3),
        ("make", 3),
        ("edit", 2),
        ("pi", 2),
        ("python-interactive", 7),
        ("gr", 2),
        ("guile-repl", 6),
        ("tui", 2),
        ("layout", 2),
        ("focus", 3),
        ("new-ui", 3),
        ("interpreter-exec", 6),
        ("explore", 4),
        ("compile", 5),
    ];
    if is_one_of(word, &interactive) {
        return Err(RawRefusal::TakesTerminal(word.into(), DebuggerKind::Gdb));
    }
    let instead = [
        ("quit", 1, Alternative::Stop),
        ("exit", 3, Alternative::Stop),
        ("attach", 2, Alternative::Attach),
        ("target", 3, Alternative::Attach),
        ("detach", 3, Alternative::Detach),
        ("disconnect", 4, Alternative::Detach),
        ("file", 3, Alternative::Load),
        ("exec-file", 4, Alternative::Load),
        ("core-file", 3, Alternative::Load),
        ("add-inferior", 5, Alternative::NewInstance),
    ];
    if let Some((_, _, alternative)) =
        instead.iter().find(|(command, shortest, _)| abbreviates(word, command, *shortest))
    {
        return Err(RawRefusal::ChangesTarget(word.into(), *alternative));
    }
    let ours = [
        ("args", Alternative::RunWithArgs),
        ("env", Alternative::RunWithEnv),
        ("cwd", Alternative::RunInFolder),
        ("follow-fork", Alternative::FollowChildren),
        ("detach-on-fork", Alternative::FollowChildren),
        ("exec-wrapper", Alternative::LaunchWrapper),
        ("non-stop", Alternative::InstancePerProcess),
    ];
    // `set args_seen = 1` assigns to a variable of the program.
    let (name, value) = split(rest);
    if word == "set"
        && !value.starts_with('=')
        && !name.contains('_')
        && let Some((_, alternative)) = ours.iter().find(|(setting, _)| name.starts_with(setting))
    {
        return Err(RawRefusal::ServersSetting(*alternative));
    }
    Ok(())
}
