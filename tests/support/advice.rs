//! Checks what a reply suggests against the tool table. Every reply of every scenario comes through here.

use cpp_debugger_mcp::tools::{TOOLS, Tool};
use regex::Regex;
use serde_json::{Map, Value};
use std::sync::LazyLock;

static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(debug_[a-z_]+)(?:\(([^()]*)\))?").unwrap());
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:pass|give|raise|with) `?([a-z_]+)[`=]").unwrap());
/// Calls of these change nothing, so a scenario does not notice that they were made.
const HARMLESS: [&str; 4] = ["debug_backtrace", "debug_list_breakpoints", "debug_list_children", "debug_read_memory"];

fn tool(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name.as_str() == name)
}

fn takes(tool: &Tool, parameter: &str) -> bool {
    tool.params().iter().any(|param| param.name == parameter)
}

/// Indented lines are the program's.
fn own_lines(reply: &str) -> impl Iterator<Item = &str> {
    reply.lines().filter(|line| !line.starts_with(' '))
}

/// `reply` is that of a call of `called`.
#[track_caller]
pub fn check(called: &str, reply: &str) {
    let state = reply.split_once("[state:").and_then(|(_, rest)| Some(rest.split_once(']')?.0));
    for line in own_lines(reply) {
        let mut mentioned = Vec::from_iter(tool(called));
        for mention in MENTION.captures_iter(line) {
            // A name that was typed wrongly is quoted back.
            let Some(tool) = tool(&mention[1]) else { continue };
            mentioned.push(tool);
            for (parameter, _) in arguments(mention.get(2).map_or("", |list| list.as_str())) {
                assert!(takes(tool, parameter), "{} has no {parameter}:\n{reply}", tool.name);
            }
            let is_allowed = tool.states.iter().any(|allowed| Some(allowed.name()) == state);
            assert!(is_allowed || state.is_none() || !line.starts_with("next="), "{} is refused:\n{reply}", tool.name);
        }
        for advice in PARAMETER.captures_iter(line) {
            let parameter = &advice[1];
            let is_parameter = TOOLS.iter().any(|tool| takes(tool, parameter));
            // The id is for whichever call comes next.
            let is_taken = parameter == "debugger_id" || mentioned.iter().any(|tool| takes(tool, parameter));
            assert!(is_taken || !is_parameter, "no tool that is named takes {parameter}:\n{reply}");
        }
    }
}

fn arguments(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(", ").filter_map(|argument| argument.split_once('='))
}

/// The suggested calls that are spelt out in full, and that can be tried on the spot.
pub fn harmless_calls(reply: &str) -> Vec<(String, Map<String, Value>)> {
    let mut calls = Vec::new();
    for mention in reply.lines().flat_map(|line| MENTION.captures_iter(line)) {
        let Some(list) = mention.get(2).filter(|_| HARMLESS.contains(&&mention[1])) else { continue };
        let parsed =
            arguments(list.as_str()).map(|(name, value)| Some((name.into(), serde_json::from_str(value).ok()?)));
        if let Some(arguments) = parsed.collect() {
            calls.push((mention[1].to_owned(), arguments));
        }
    }
    calls
}
