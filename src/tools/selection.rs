//! Which tools `--tools` lists.

use super::failure::{Failure, ToolResult};
use super::table::TOOLS;
use super::tool::{Tool, Trait};
use crate::model::text::nearest;
use crate::render::advice::TOOL_PREFIX;
use crate::render::words::suggestion;

/// `choice` has `all`, `core`, and names with or without `debug_`, between commas.
pub fn select(choice: &str) -> ToolResult<Vec<&'static Tool>> {
    let words: Vec<&str> = choice.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return Err(unknown(""));
    }
    for word in &words {
        if !TOOLS.iter().any(|tool| selects(word, tool)) {
            return Err(unknown(word));
        }
    }
    Ok(TOOLS.iter().filter(|tool| words.iter().any(|word| selects(word, tool))).collect())
}

fn short_name(tool: &Tool) -> &'static str {
    tool.name.as_str().trim_start_matches(TOOL_PREFIX)
}

fn selects(word: &str, tool: &Tool) -> bool {
    match word {
        "all" => true,
        "core" => tool.has(Trait::Core),
        name => name == tool.name.as_str() || name == short_name(tool),
    }
}

fn unknown(word: &str) -> Failure {
    let near = nearest(word.trim_start_matches(TOOL_PREFIX), TOOLS.iter().map(short_name));
    let near: Vec<_> = near.iter().map(|name| format!("{TOOL_PREFIX}{name}")).collect();
    Failure::Refused(format!(
        "--tools takes all, core or names of tools, and there is no `{word}`{}",
        suggestion(&near)
    ))
}
