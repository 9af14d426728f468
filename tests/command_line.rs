//! Flags, subcommands and the tool list: what needs no particular debugger.

mod support;

use serde_json::{Value, json};
use std::process::Command;
use support::*;

fn run(args: &[&str]) -> (i32, String) {
    let output = Command::new(BINARY).args(args).env("LC_ALL", "en_US.UTF-8").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The tool list and the instructions.
fn listing(flags: &[&str]) -> (Value, String) {
    let mut client = Client::spawn(Command::new(BINARY).args(flags));
    (client.request("tools/list", json!({}))["result"]["tools"].take(), client.instructions.clone())
}

#[test]
fn an_old_client_gets_its_own_protocol_version() {
    let hello = Client::spawn(&mut Command::new(BINARY)).request(
        "initialize",
        json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": { "name": "t", "version": "0" } }),
    );
    assert_eq!(hello["result"]["protocolVersion"], "2024-11-05");
}

#[test]
fn schemas_are_flat_and_small() {
    for (flags, most) in [(&[][..], 22_000), (&["--tools", "core"], 12_000)] {
        let (tools, instructions) = listing(flags);
        let text = tools.to_string();
        assert!(text.len() + instructions.len() <= most, "{} bytes", text.len() + instructions.len());
        assert!(instructions.len() <= 2000 && instructions[..250].contains("Use it when"));
        ["$ref", "anyOf", "oneOf", "\"type\":["].iter().for_each(|word| assert!(!text.contains(word), "{word}"));
        let is_read_only = |name: &str| {
            tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()["annotations"]["readOnlyHint"]
                == true
        };
        assert!(is_read_only("debug_backtrace") && !is_read_only("debug_evaluate"));
    }
}

#[test]
fn only_listed_tools_are_named() {
    let (tools, instructions) = listing(&["--tools", "launch,debug_stop"]);
    assert_eq!(tools.as_array().unwrap().len(), 2);
    assert!(instructions.contains("debug_launch") && !instructions.contains("debug_trace"));
    let mut client = Client::spawn(Command::new(BINARY).args(["--tools", "launch,stop"]));
    client.call("launch", json!({ "program": fixture("sums").path, "stop_at_entry": true })).has("next=[debug_stop]");
    let refusal = client.request("tools/call", json!({ "name": "debug_heap" }));
    assert!(refusal.to_string().contains("debug_heap is left out by the server's --tools"), "{refusal}");
    client
        .call("launch", json!({ "program": fixture("heap").path, "args": "twice" }))
        .has("freed memory")
        .lacks("debug_heap");
    assert!(listing(&["--tools", "core"]).1.contains("For a leak"));
    assert!(run(&["--tools", "lunch"]).1.contains("did you mean debug_launch?"));
}

#[test]
fn the_originals_flags_work() {
    listing(&["--llvm-path", "/usr/bin", "--run-timeout", "0.5", "--log-level", "Error"]);
    let (code, said) = run(&["--llvm-path", "/no/such/folder"]);
    assert!(code == 2 && said.contains("--llvm-path /no/such/folder"), "{said}");
}

#[test]
fn the_debugger_is_chosen_to_suit_the_program() {
    let launch = |flags: &[&str], toolchain| {
        Client::spawn(Command::new(BINARY).args(flags))
            .call("launch", json!({ "program": fixture_with("sums", toolchain, &[]).path }))
    };
    launch(&[], Toolchain::Gcc).has("debugger: GDB ");
    launch(&[], Toolchain::Clang).has("debugger: LLDB ");
    launch(&["--llvm-path", "/usr/bin"], Toolchain::Gcc).has("debugger: LLDB ");
    launch(&["--lldb", "/bin/false", "--gdb", "gdb"], Toolchain::Clang)
        .has("debugger: GDB ")
        .has("/bin/false does not start");
}

#[test]
fn each_client_gets_a_configuration() {
    for client in ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini", "opencode", "windsurf"] {
        let (code, said) = run(&["--run-timeout=5", "config", client]);
        let packed: String = said.split_whitespace().collect();
        assert!(
            code == 0 && said.contains(BINARY) && packed.contains(r#""--run-timeout","5","--markers","en"]"#),
            "{said}"
        );
    }
    let said = run(&["--no-index-cache", "config", "cursor", "--source-map", "/build=src"]).1;
    assert!(!said.contains("\"config\"") && said.contains("\"/build=/"), "{said}");
    assert!(run(&["completions", "bash"]).1.contains("--llvm-path"));
}

#[test]
fn doctor_debugs_with_both_and_gives_fixes() {
    let (code, said) = run(&["doctor"]);
    assert!(code == 0 && said.matches("ok    hardware watchpoints").count() == 2, "{said}");
    assert!(said.matches("\n  ok  ").count() == 18 && !said.contains("FAIL"), "{said}");
    let denied = Command::new(fixture("deny").path).args(["ptrace", BINARY, "doctor"]).output().unwrap();
    assert!(
        denied.status.code() == Some(1) && String::from_utf8_lossy(&denied.stdout).contains("--cap-add=SYS_PTRACE")
    );
}

#[test]
fn an_empty_script_is_no_success() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (code, said) = run(&["script", file.path().to_str().unwrap()]);
    assert!(code == 2 && said.contains("has no calls"), "{said}");
}
