//! `config`: what to put in a client's settings.

use super::console::print;
use super::flags::Flags;
use crate::tools::{Context, ToolResult};
use serde_json::{Value, json};

const NAME: &str = "cpp-debugger";
/// Flags whose values are paths, which a client would resolve in another folder.
const PATH_FLAGS: [&str; 4] = ["--llvm-path", "--init-file", "--log-file", "--natvis"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Opencode,
    Windsurf,
}

fn is_chinese_locale() -> bool {
    let chosen = ["LC_ALL", "LC_MESSAGES", "LANG"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    chosen.or_else(sys_locale::get_locale).is_some_and(|locale| locale.starts_with("zh"))
}

/// Our own command line, with each `--flag=value` as two words.
fn own_words() -> Vec<String> {
    let mut words = Vec::new();
    for word in std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()) {
        match word.split_once('=') {
            Some((flag, value)) if word.starts_with("--") => words.extend([flag.to_owned(), value.to_owned()]),
            _ => words.push(word),
        }
    }
    words
}

fn is_path(flag: &str, value: &str) -> bool {
    PATH_FLAGS.contains(&flag) || (["--gdb", "--lldb"].contains(&flag) && value.contains(['/', '\\']))
}

fn absolute(path: &str) -> String {
    std::path::absolute(path).map_or(path.into(), |path| path.display().to_string())
}

/// Our own command line, less the subcommand.
fn server_args(flags: &Flags) -> Vec<String> {
    let mut args: Vec<String> = Vec::new();
    for word in own_words() {
        let awaiting_value = args.last().filter(|last| last.starts_with("--") && !last.starts_with("--no-"));
        match awaiting_value {
            Some(flag) if is_path(flag, &word) => args.push(absolute(&word)),
            Some(flag) if flag == "--source-map" => {
                args.extend(word.split_once('=').map(|(built, here)| format!("{built}={}", absolute(here))));
            }
            Some(_) => args.push(word),
            None if word.starts_with("--") => args.push(word),
            None => {}
        }
    }
    if flags.markers.is_none() && !is_chinese_locale() {
        args.extend(["--markers".into(), "en".into()]);
    }
    args
}

pub fn run(client: Client, flags: &Flags) -> ToolResult<u8> {
    flags.server(crate::render::Markers::En)?;
    let command = std::env::current_exe().context("cannot find this program's own path")?.display().to_string();
    let args = server_args(flags);
    let usual = json!({ "mcpServers": { NAME: { "command": command, "args": args } } });
    let (file, settings) = match client {
        Client::ClaudeCode => (".mcp.json in your project", usual),
        Client::ClaudeDesktop => ("claude_desktop_config.json (Settings, Developer, Edit Config)", usual),
        Client::Cursor => ("~/.cursor/mcp.json", usual),
        Client::Gemini => ("~/.gemini/settings.json", usual),
        Client::Windsurf => ("~/.codeium/windsurf/mcp_config.json", usual),
        Client::Vscode => (
            ".vscode/mcp.json in your project",
            json!({ "servers": { NAME: { "type": "stdio", "command": command, "args": args } } }),
        ),
        Client::Opencode => (
            "opencode.json",
            json!({ "mcp": { NAME: { "type": "local", "command": ([vec![command], args].concat()) } } }),
        ),
        // JSON's strings and arrays are valid TOML.
        Client::Codex => (
            "~/.codex/config.toml",
            format!("[mcp_servers.{NAME}]\ncommand = {}\nargs = {}", json!(command), json!(args)).into(),
        ),
    };
    eprintln!("Add this to {file}:");
    print(if let Value::String(toml) = settings { toml } else { format!("{settings:#}") });
    Ok(0)
}
