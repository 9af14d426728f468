//! A seeded driver of valid, invalid, concurrent and cancelled calls, with kills mixed in.
//! `RANDOM_CALLS` and `SEED` make a longer or another run.

use crate::support::processes::{eventually, is_alive, signal, status};
use crate::support::*;
use serde_json::{Value, json};

scenarios![random_calls];

fn valid_calls(programs: &[Fixture; 3]) -> Vec<(&'static str, Value)> {
    let [sums, gate, series] = programs;
    let mut calls = vec![
        ("launch", json!({ "program": sums.path, "breakpoints": ["square"] })),
        ("launch", json!({ "program": gate.path, "args": "never", "stop_at_entry": true })),
        (
            "launch",
            json!({ "program": series.path, "args": "5000000 -4000000 2", "breakpoints": [format!("{} if i % 1000000 == 500", series.at("round"))] }),
        ),
        ("load", json!({ "executable_path": sums.path })),
        ("run", json!({ "args": "70 3", "stop_at_entry": true })),
        ("set_breakpoint", json!({ "location": "twice", "condition": "n == 2" })),
        ("set_breakpoint", json!({ "location": sums.at("count"), "log": ["i"] })),
        ("set_watchpoint", json!({ "variable": "total" })),
        ("delete_breakpoint", json!({ "breakpoint_id": "all" })),
        ("evaluate", json!({ "expressions": ["total", "twice(2)", "i"] })),
        ("select_frame", json!({ "frame_index": 1 })),
        ("select_thread", json!({ "thread_index": 2 })),
        ("read_memory", json!({ "address": "&total" })),
        ("find_symbol", json!({ "pattern": "s" })),
        ("send_input", json!({ "text": "x\n" })),
        ("trace", json!({ "location": "main", "expressions": ["1"] })),
        ("raw_command", json!({ "command": "next" })),
    ];
    let plain = "start stop continue continue step_over step_over step_over step_into step_into step_out interrupt interrupt get_pending_output \
                 get_program_output list_breakpoints backtrace get_variables source_context thread_list disassemble diagnose list_children list_debuggers";
    calls.extend(plain.split_whitespace().map(|tool| (tool, json!({}))));
    calls
}

fn spoil(random: &mut Random, arguments: &mut Value) {
    let junk = [
        json!(null),
        json!(-1),
        json!(1e30),
        json!(""),
        json!("\n\"'\\"),
        json!("x".repeat(9000)),
        json!([[]]),
        json!({ "a": 1 }),
        json!("*(int*)0"),
        json!(true),
    ];
    let mut names: Vec<String> = arguments
        .as_object()
        .unwrap()
        .keys()
        .filter(|name| *name != "program" && *name != "command")
        .cloned()
        .collect();
    names.extend(["thread", "frame", "count", "debugger_id", "nonsense"].map(String::from));
    arguments[&names[random.below(names.len())]] = junk[random.below(junk.len())].clone();
}

/// With no call in progress, the state must be the system's, and `next` must hold only tools that the state admits.
fn check_at_rest(client: &mut Client, random: &mut Random) {
    let mut reply = client.call("get_pending_output", json!({}));
    eventually("the state is the system's", || {
        reply = client.call("get_pending_output", json!({}));
        match reply.state() {
            "paused" => status(reply.pid(), "State").is_some_and(|state| state.starts_with('t')),
            "running" => is_alive(reply.pid()),
            "exited" => !is_alive(reply.pid()),
            _ => true,
        }
    });
    let next: Vec<&str> = reply
        .text
        .rsplit_once("\nnext=[debug_")
        .map(|(_, next)| next.trim_end_matches(']').split(", debug_").collect())
        .unwrap_or_default();
    if reply.state() != "running" && !next.is_empty() {
        let tried = client.try_call(next[random.below(next.len())], json!({}));
        ["needs a paused", "needs a live", "needs a program", "no debugger is started", "no program is loaded"]
            .iter()
            .fold(tried, Reply::lacks);
    }
}

fn random_calls(debugger: Debugger) {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (mut random, total) = (Random(number("SEED", 1)), number("RANDOM_CALLS", 300));
    let calls = valid_calls(&["sums", "gate", "series"].map(fixture));
    let mut client = Client::spawn(
        std::process::Command::new(BINARY).args(debugger.flags()).args(["--markers=en", "--run-timeout=0.3"]),
    );
    let descriptors = |client: &Client| std::fs::read_dir(format!("/proc/{}/fd", client.server.id())).unwrap().count();
    client.call("stop", json!({}));
    let (at_start, mut made, mut cancelled) = (descriptors(&client), 0, Vec::new());
    while made < total {
        let mut burst = Vec::new();
        for _ in 0..1 + random.below(3) {
            let (tool, mut arguments) = calls[random.below(calls.len())].clone();
            if random.below(6) == 0 {
                spoil(&mut random, &mut arguments);
            }
            burst.push(client.send(tool, arguments));
            made += 1;
        }
        match random.below(60) {
            0 => {
                // The server and its keepers are the ones that must survive.
                let victims: Vec<u32> = client
                    .processes()
                    .into_iter()
                    .filter(|pid| status(*pid, "Name").is_some_and(|name| !name.starts_with("cpp-debugger")))
                    .collect();
                victims
                    .get(random.below(victims.len().max(1)))
                    .into_iter()
                    .for_each(|victim| signal(*victim, "SIGKILL"));
            }
            1..=5 => {
                cancelled.extend(burst.pop());
                client.notify("notifications/cancelled", json!({ "requestId": cancelled.last() }));
            }
            _ => {}
        }
        burst.into_iter().for_each(|id| assert!(!client.reply(id).within(8000).state().is_empty()));
        // A cancelled call may have been answered already, once. It may also still be at work.
        cancelled.retain(|id| {
            client.unread.iter().position(|message| message["id"] == *id).map(|at| client.unread.remove(at)).is_none()
        });
        assert!(client.unread.is_empty(), "a second answer: {:?}", client.unread);
        if random.below(8) == 0 {
            client.try_call("list_breakpoints", json!({}));
            check_at_rest(&mut client, &mut random);
        }
    }
    client.try_call("list_breakpoints", json!({}));
    client.call("stop", json!({}));
    eventually("only the server is left, with the descriptors it began with", || {
        client.processes().len() == 1 && descriptors(&client) <= at_start
    });
}
