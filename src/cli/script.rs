//! `script`: tool calls from a file. `docs/command-line.md` has the format.

use super::console::print;
use crate::model::text::decode_file;
use crate::tools::{Context, Server, ToolResult, refuse};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::io::Read;
use std::path::Path;

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptEntry {
    tool: Option<String>,
    arguments: Option<Map<String, Value>>,
    version: Option<u64>,
}

/// The whole file is read before any call is made, so that a mistake in it costs nothing.
pub fn parse(source: &str) -> ToolResult<Vec<(String, Map<String, Value>)>> {
    let is_comment = |line: &str| line.trim_start().starts_with('#') || line.trim_start().starts_with("//");
    let lines: Vec<&str> = source
        .trim_end_matches('\x1a')
        .split(['\n'])
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| if is_comment(line) { "" } else { line.trim_start_matches('\u{feff}').trim() })
        .collect();
    let mut calls = Vec::new();
    for entry in serde_json::Deserializer::from_str(&lines.join("\n")).into_iter::<ScriptEntry>() {
        match entry.context(r#"each line must be {"tool": NAME, "arguments": {...}}"#)? {
            ScriptEntry { version: Some(version), .. } if version > VERSION => {
                refuse!("the script is of version {version}, and this release reads up to {VERSION}; upgrade it")
            }
            ScriptEntry { tool: Some(tool), arguments, .. } => calls.push((tool, arguments.unwrap_or_default())),
            ScriptEntry { version: Some(_), arguments: None, .. } => {}
            _ => refuse!("call {} has no \"tool\"", calls.len() + 1),
        }
    }
    Ok(calls)
}

pub fn run(server: &Server, file: &Path) -> ToolResult<u8> {
    let mut bytes = Vec::new();
    let source: Box<dyn Read> = if file == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file).context(file.display())?)
    };
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).context(file.display())? as u64 > MAX_FILE_BYTES {
        refuse!("{} is larger than {} MiB; split it", file.display(), MAX_FILE_BYTES >> 20);
    }
    let calls = parse(&decode_file(&bytes)).map_err(|failure| failure.within(file.display()))?;
    if calls.is_empty() {
        refuse!("{} has no calls", file.display());
    }
    for (number, (tool, _)) in (1..).zip(&calls) {
        server
            .admit(tool, Map::new())
            .map_err(|failure| failure.within(format!("{}: call {number}", file.display())))?;
    }
    let mut any_failed = false;
    for (tool, arguments) in calls {
        print(format_args!("> {tool} {}", Value::from(arguments.clone())));
        let reply = server.call(&tool, arguments)?;
        print(format_args!("{}\n", reply.text));
        any_failed |= reply.is_error;
    }
    Ok(any_failed.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_files_are_read() {
        let calls = parse("# a comment\r\n{\"version\": 1}\r\n\r\n{\"tool\": \"a\", \"arguments\": {\"x\": 1}}\r{\n \"tool\": \"b\"\n}").unwrap();
        assert_eq!(
            calls.iter().map(|(tool, arguments)| (tool.as_str(), arguments.len())).collect::<Vec<_>>(),
            [("a", 1), ("b", 0)]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        assert!(
            parse("\n{\"tool\": \"a\", \"args\": {}}")
                .unwrap_err()
                .to_string()
                .contains("unknown field `args`, expected one of `tool`, `arguments`, `version` at line 2")
        );
        assert!(parse("{\"version\": 2}").unwrap_err().to_string().contains("upgrade"));
    }
}
