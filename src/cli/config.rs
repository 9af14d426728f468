//! `config`: what to put in a client's settings.

use super::{Flags, print};
use crate::model::{Context, Result};
use serde_json::{Value, json};

const NAME: &str = "cpp-debugger";
/// Flags whose values are paths, which a client would resolve in another folder.
const PATH_FLAGS: [&str; 3] = ["--llvm-path", "--init-file", "--log-file"];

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

/// Our own command line, less the subcommand.
fn server_args(flags: &Flags) -> Vec<String> {
    let words =
        std::env::args().skip(1).flat_map(|word| match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((flag, value)) => vec![flag.to_owned(), value.to_owned()],
            None => vec![word],
        });
    let mut args: Vec<String> = Vec::new();
    for word in words {
        let flag = args.last().filter(|last| last.starts_with("--") && *last != "--no-code-patching");
        match flag {
            Some(flag)
                if PATH_FLAGS.contains(&flag.as_str())
                    || (["--gdb", "--lldb"].contains(&flag.as_str()) && word.contains(['/', '\\'])) =>
            {
                args.push(std::path::absolute(&word).map_or(word, |path| path.display().to_string()));
            }
            Some(_) => args.push(word),
            None => args.extend(word.starts_with("--").then_some(word)),
        }
    }
    if flags.markers.is_none() && !is_chinese_locale() {
        args.extend(["--markers".into(), "en".into()]);
    }
    args
}

pub fn run(client: Client, flags: &Flags) -> Result<u8> {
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
