//! A seeded driver of valid, invalid, concurrent and cancelled calls, with kills mixed in.
//! `RANDOM_CALLS` and `SEED` make a longer or another run.

use crate::support::processes::{eventually, is_alive, signal, status, tracer};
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
        ("launch", json!({ "program": sums.path, "record": true, "breakpoints": ["square"] })),
        (
            "launch",
            json!({ "program": series.path, "args": "300 200 2", "record": true, "breakpoints": [series.at("end")] }),
        ),
        ("launch", json!({ "program": series.path, "args": "30 -20 2", "repeat": 2, "shuffle_threads": true })),
        ("continue", json!({ "reverse": true })),
        ("continue", json!({ "until": "square", "hit": 2 })),
        ("step_over", json!({ "reverse": true })),
        ("step_into", json!({ "reverse": true })),
        ("step_out", json!({ "reverse": true })),
        ("calls", json!({ "lines": true })),
        ("calls", json!({ "function": "square", "call": 2 })),
        ("value_history", json!({ "expression": "total" })),
        ("value_history", json!({ "expression": "total", "origin": true })),
        ("heap", json!({ "expression": "&others[0]" })),
        ("trace", json!({ "location": "square", "expressions": ["n"], "whole_run": true })),
        ("compare_runs", json!({ "program": sums.path, "args": "3", "other_args": "4" })),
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
                 get_program_output list_breakpoints backtrace get_variables source_context thread_list disassemble diagnose calls heap list_children list_debuggers";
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

/// What the system shows of the processes below the server.
struct Census {
    /// The server included.
    processes: usize,
    has_debugger: bool,
    programs: Vec<u32>,
}

impl Census {
    fn take(client: &Client, fixtures: &[Fixture]) -> Self {
        let all = client.processes();
        let is_debugger =
            |pid: &u32| status(*pid, "Name").is_some_and(|name| name.starts_with("gdb") || name.starts_with("lldb"));
        let is_program = |pid: &u32| {
            let Ok(file) = std::fs::read_link(format!("/proc/{pid}/exe")) else { return false };
            // A checkpoint is a fork of the program that has closed all its files.
            let is_checkpoint = std::fs::read_dir(format!("/proc/{pid}/fd")).is_ok_and(|files| files.count() == 0);
            !is_checkpoint && fixtures.iter().any(|fixture| std::fs::canonicalize(&fixture.path).unwrap() == file)
        };
        Self {
            processes: all.len(),
            has_debugger: all.iter().any(is_debugger),
            programs: all.into_iter().filter(is_program).collect(),
        }
    }

    fn agrees_with(&self, reply: &Reply, after_a_kill: bool) -> bool {
        match reply.state() {
            "not-started" => self.processes == 1,
            // A debugger that was killed is replaced only when one is needed.
            "started" | "loaded" => self.programs.is_empty() && (self.has_debugger || after_a_kill),
            "running" => self.programs == [reply.pid()] && tracer(reply.pid()) != 0,
            // The real program stands at the present, or has ended.
            "paused" if reply.text.contains("in the past") => self.programs.iter().all(|pid| is_held(*pid)),
            "paused" => self.programs == [reply.pid()] && is_held(reply.pid()),
            "exited" => self.programs.is_empty() && !is_alive(reply.pid()),
            state => panic!("no call of this driver leads to the state {state:?}"),
        }
    }
}

fn is_held(pid: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{pid}/task")) else { return false };
    let ids = threads.flatten().map(|thread| thread.file_name().to_string_lossy().parse().unwrap());
    let states: Vec<String> = ids.map(|thread| status(thread, "State").unwrap_or_default()).collect();
    // The recorder leaves a blocked thread in its call, and would hold it as it came out.
    let is_recorded = status(tracer(pid), "Name").is_some_and(|name| name.starts_with("cpp-debugger"));
    let is_blocked = |state: &String| is_recorded && state.starts_with('S');
    states.iter().all(|state| state.starts_with('t') || is_blocked(state))
}

/// Whether `refusal` only asks for an argument that `tool` cannot do without.
fn asks_for_argument(client: &mut Client, tool: &str, refusal: &Reply) -> bool {
    // These need one of several, which a schema does not say.
    let question = match tool {
        "attach" => "give exactly one of pid, process_name and remote".to_owned(),
        "evaluate" => "give `expression`, or up to 100 `expressions`".to_owned(),
        "send_input" => "give text to send, or eof=true".to_owned(),
        _ => {
            let listing = client.request("tools/list", json!({}));
            let tools = listing["result"]["tools"].as_array().unwrap();
            let listed = tools.iter().find(|listed| listed["name"] == format!("debug_{tool}")).unwrap();
            let Some(required) = listed["inputSchema"]["required"][0].as_str() else { return false };
            format!("debug_{tool} needs `{required}`")
        }
    };
    refusal.text.contains(&question)
}

#[derive(Default)]
struct Kills {
    /// Since the last check that found all well.
    victims: Vec<u32>,
    /// Of all victims. A recorder among them may have lost a checkpoint.
    tracers: Vec<u32>,
}

/// With no call in progress, the state must be the system's, and a tool in `next` must work.
fn check_at_rest(client: &mut Client, random: &mut Random, fixtures: &[Fixture], kills: &mut Kills) {
    let Kills { victims, tracers } = kills;
    eventually("the victims are dead", || !victims.iter().any(|victim| is_alive(*victim)));
    let after_a_kill = !victims.is_empty();
    let mut reply = client.call("get_pending_output", json!({}));
    eventually("the state is the system's", || {
        reply = client.call("get_pending_output", json!({}));
        Census::take(client, fixtures).agrees_with(&reply, after_a_kill)
    });
    if !reply.text.contains("\nnext=[") {
        // Before a run, only a refusal says what to do next.
        reply = client.refused("get_pending_output", json!({ "nonsense": 1 })).is(reply.state());
    }
    let (_, next) = reply.text.rsplit_once("\nnext=[debug_").expect("every state has a way on");
    let next: Vec<&str> = next.trim_end_matches(']').split(", debug_").collect();
    let tool = next[random.below(next.len())];
    let tried = client.try_call(tool, json!({}));
    if tried.is_error && tried.text.contains("the recording needs was killed") {
        assert!(client.processes().iter().any(|pid| tracers.contains(pid)), "nothing was killed:\n{}", tried.text);
    } else if tried.is_error && !asks_for_argument(client, tool, &tried) {
        // A running program may end at any moment, and the server may learn of a kill only now.
        let may_have_ended = reply.state() == "running" || after_a_kill;
        let has_ended = reply.state() != "exited" && tried.state() == "exited";
        assert!(
            may_have_ended && has_ended,
            "{tool} was suggested when {}, and refused:\n{}",
            reply.state(),
            tried.text
        );
        eventually("the program has indeed ended", || Census::take(client, fixtures).programs.is_empty());
    } else if Census::take(client, fixtures).has_debugger && !tried.is_error {
        victims.clear();
    }
}

fn random_calls(debugger: Debugger) {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (mut random, total) = (Random(number("SEED", 1)), number("RANDOM_CALLS", 300));
    let fixtures = ["sums", "gate", "series"].map(fixture);
    let calls = valid_calls(&fixtures);
    let mut kills = Kills::default();
    let mut client =
        Client::spawn(Target::chosen().server().args(debugger.flags()).args(["--markers=en", "--run-timeout=0.6"]));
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
                let candidates: Vec<u32> = client
                    .processes()
                    .into_iter()
                    .filter(|pid| status(*pid, "Name").is_some_and(|name| !name.starts_with("cpp-debugger")))
                    .collect();
                if let Some(&victim) = candidates.get(random.below(candidates.len().max(1))) {
                    kills.tracers.push(tracer(victim));
                    signal(victim, "SIGKILL");
                    kills.victims.push(victim);
                }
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
            check_at_rest(&mut client, &mut random, &fixtures, &mut kills);
        }
    }
    client.try_call("list_breakpoints", json!({}));
    client.call("stop", json!({}));
    eventually("only the server is left, with the descriptors it began with", || {
        client.processes().len() == 1 && descriptors(&client) <= at_start
    });
}
