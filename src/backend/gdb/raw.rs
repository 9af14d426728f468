//! Which console commands GDB can be given as they are.

use crate::backend::{RawOutcome, abbreviates};
use crate::model::{Result, refuse};

pub enum Plan {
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

pub fn plan(command: &str) -> Result<Plan> {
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
                refuse!("`{word}` cannot be part of a script; use debug_run");
            }
            let args = Some(rest.to_owned()).filter(|args| !args.is_empty());
            return Ok(Plan::Delegate(RawOutcome::WantsRun { args, stop_at_entry }));
        }
        let in_deferred_block = !blocks.is_empty() && !matches!(split(lines[0]).0, "if" | "while");
        if lines.len() > 1 && resumes(line) && !in_deferred_block {
            refuse!("`{word}` resumes the program, so it must be a call of its own");
        }
        if rest.is_empty() && is_one_of(word, &[("python", 2), ("guile", 2)]) || is_one_of(word, &[("document", 3)]) {
            blocks.push(true);
        } else if is_one_of(word, &[("commands", 4), ("define", 3), ("if", 2), ("while", 5), ("actions", 2)]) {
            blocks.push(false);
        }
    }
    if lines.iter().any(|line| line.trim() == "silent") && !lines.iter().any(|line| resumes(line)) {
        refuse!(
            "GDB does not say where a `silent` breakpoint stopped; drop `silent`, or end the commands with `continue`"
        );
    }
    if !blocks.is_empty() {
        refuse!("this opens a block that GDB would wait for; send the whole block in one call, with a last line `end`");
    }
    Ok(if lines.len() > 1 { Plan::Script } else { Plan::Line })
}

fn check_line(word: &str, rest: &str) -> Result<()> {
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
        refuse!(
            "`{word}` would take over the debugger's terminal; run programs in your own shell, and give Python as `python CODE`"
        );
    }
    let instead = [
        ("quit", 1, "debug_stop"),
        ("exit", 3, "debug_stop"),
        ("attach", 2, "debug_attach"),
        ("target", 3, "debug_attach"),
        ("detach", 3, "debug_detach"),
        ("disconnect", 4, "debug_detach"),
        ("file", 3, "debug_load"),
        ("exec-file", 4, "debug_load"),
        ("core-file", 3, "debug_load"),
        ("add-inferior", 5, "debug_launch(new_instance=true)"),
    ];
    if let Some((_, _, tool)) = instead.iter().find(|(command, shortest, _)| abbreviates(word, command, *shortest)) {
        refuse!("`{word}` would change what is being debugged behind the server's back; use {tool}");
    }
    let ours = [
        ("args", "debug_run(args=...)"),
        ("env", "debug_run(env=...)"),
        ("cwd", "debug_run(cwd=...)"),
        ("follow-fork", "debug_launch(follow_children=true)"),
        ("detach-on-fork", "debug_launch(follow_children=true)"),
        ("exec-wrapper", "debug_launch, with the wrapper as the program"),
        ("non-stop", "one instance for each process"),
    ];
    let is_setting =
        |setting: &str| split(rest).0.starts_with(setting) && !rest[split(rest).0.len()..].trim().starts_with('=');
    if let Some((_, tool)) = ours.iter().find(|(setting, _)| word == "set" && is_setting(setting)) {
        refuse!("the server controls this setting; use {tool}");
    }
    Ok(())
}
