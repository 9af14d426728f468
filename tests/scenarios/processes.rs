//! Several processes at once.

use crate::support::processes::{eventually, is_alive};
use crate::support::*;
use serde_json::json;

scenarios![
    parent_and_child_over_a_socket_pair,
    waitfor_catches_every_kind_of_child,
    waitfor_outside_our_tree,
    waitfor_as_on_macos,
    a_crash_in_the_third_child,
    a_breakpoint_in_a_followed_child,
    wrappers_are_followed,
    sixteen_instances_step_at_once,
    daemons_end_with_the_run,
];

fn parent_and_child_over_a_socket_pair(debugger: Debugger) {
    let (mut client, family) = (Client::new(debugger), fixture("family"));
    client.call(
        "launch",
        json!({ "program": family.path, "args": "talk", "breakpoints": [family.at("ask"), family.at("answered")] }),
    );
    let child = client.call("list_children", json!({})).has("1 child").number_after("\n  PID ");
    client.call("attach_child", json!({ "pid": child })).has("[debugger #1]").is("paused");
    client.call("set_breakpoint", json!({ "location": "serve", "debugger_id": 1 }));
    client.refused("run", json!({ "debugger_id": 1 })).has("attached");
    client.call("continue", json!({ "debugger_id": 1, "timeout": 0.05 })).is("running");
    client
        .call("continue", json!({}))
        .is("running")
        .lacks("[timeout]")
        .has("⚡ [notice][debugger #1][event:stopped] breakpoint 1 in serve");
    client
        .call("list_debuggers", json!({}))
        .has("#0 launch: family")
        .has(format!("#1 attach: family (PID {child}), paused"))
        .lacks("notice");
    client.call("evaluate", json!({ "expression": "request = 99", "debugger_id": 1 }));
    client.refused("detach", json!({ "debugger_id": 0 })).has("debug_stop");
    client.call("detach", json!({ "debugger_id": 1 })).has("runs on");
    client.call("get_pending_output", json!({ "wait": 80 })).at(family.at("answered")).has("number = 100");
}

/// `WAITFOR_ROUNDS=20` makes it a hundred catches.
fn waitfor_catches_every_kind_of_child(debugger: Debugger) {
    let (mut client, family, blink) = (Client::new(debugger), fixture("family"), fixture("blink"));
    // A name of its own, so that no other test's process can be caught.
    let name = format!("blink{}", client.server.id());
    std::fs::copy(&blink.path, client.file(&name)).unwrap();
    let rounds = std::env::var("WAITFOR_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for how in ["fork", "vfork", "posix_spawn", "system", "grandchild"] {
        client.call("launch", json!({ "program": family.path, "args": [how, format!("./{name}"), rounds], "breakpoints": [family.at("spawn")] }));
        for _ in 0..rounds {
            let id = client
                .call("create_instance", json!({ "process_name": name }))
                .is("waiting")
                .number_after("[debugger #");
            client.call("continue", json!({})).is("running").has(format!("[debugger #{id}][event:waitfor_triggered]"));
            client.call("get_pending_output", json!({ "debugger_id": id })).is("paused").has("caught at its entry");
            client.call("continue", json!({ "debugger_id": id, "until": "main" })).at(blink.at("blink"));
            client.call("detach", json!({ "debugger_id": id }));
            assert_ne!(client.call("get_pending_output", json!({ "wait": 80 })).state(), "running");
        }
        client.call("get_program_output", json!({})).is("exited").has(format!("{rounds} line")).has("blinked");
    }
}

fn waitfor_outside_our_tree(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let name = format!("gate{}", client.server.id());
    std::fs::copy(&gate.path, client.file(&name)).unwrap();
    client.call("create_instance", json!({ "process_name": format!("not{name}") }));
    client.call("detach", json!({ "debugger_id": 1 })).has("stopped waiting");
    client.call("create_instance", json!({ "process_name": name })).has("short ones can be missed");
    let outsider = crate::targets::start_outside(&client, &name);
    assert_eq!(
        client.call("get_pending_output", json!({ "debugger_id": 2, "wait": 80 })).is("paused").pid(),
        outsider.0.id()
    );
    client.call("stop", json!({}));
}

/// No flag selects this, so the server runs in the test's own process. GDB has no waitfor, and falls back to polling.
fn waitfor_as_on_macos(debugger: Debugger) {
    use cpp_debugger_mcp::backend::discovery::Finder;
    use cpp_debugger_mcp::instance::{Config, Registry};
    use cpp_debugger_mcp::model::DebuggerKind;
    use cpp_debugger_mcp::{render::Markers, tools};
    let (client, gate) = (Client::new(debugger), fixture("gate"));
    let name = format!("gate{}", client.server.id());
    std::fs::copy(&gate.path, client.file(&name)).unwrap();
    let [gdb, lldb] = ["TEST_GDB", "TEST_LLDB"].map(|name| std::env::var_os(name).map(Into::into));
    let config = Config {
        finder: Finder { search_path: std::env::var_os("PATH").unwrap(), lldb, gdb },
        backend: Some(if debugger == Debugger::Gdb { DebuggerKind::Gdb } else { DebuggerKind::Lldb }),
        prefers_lldb: false,
        run_timeout: processes::PATIENCE,
        source_map: Vec::new(),
        natvis: Vec::new(),
        init_file: None,
        max_instances: 2,
        cache: None,
        code_patching: true,
        recording_limit: 0,
        debugger_waits: true,
    };
    let server = tools::Server::new(Registry::new(config), tools::TOOLS.iter().collect(), Markers::En, 8000);
    let call = |tool: &str, arguments: serde_json::Value| {
        let reply = server.call(tool, arguments.as_object().unwrap().clone()).unwrap();
        Reply { text: reply.text, is_error: reply.is_error }
    };
    call("debug_create_instance", json!({ "process_name": name })).is("waiting");
    // LLDB takes its list of the processes that are not new a moment after it is asked, and no event says when.
    let mut outsiders = Vec::new();
    eventually("one is caught", || {
        outsiders.push(crate::targets::start_outside(&client, &name));
        call("debug_get_pending_output", json!({ "debugger_id": 1, "wait": 5 })).state() == "paused"
    });
    let pid = call("debug_continue", json!({ "debugger_id": 1, "until": "twice" })).at(gate.at("twice")).pid();
    assert!(outsiders.iter().any(|outsider| outsider.0.id() == pid));
    call("debug_stop", json!({})).has("detached from");
}

fn a_crash_in_the_third_child(debugger: Debugger) {
    let (mut client, family) = (Client::new(debugger), fixture("family"));
    let reply = client.call("launch", json!({ "program": family.path, "args": "workers", "follow_children": true }));
    reply
        .has("[debugger #1]")
        .at(family.at("work"))
        .has("null pointer")
        .has("id = 2")
        .has("slot = nullptr")
        .has("child processes: 2 exited with code 0")
        .within(2000);
    client.call("continue", json!({ "debugger_id": 1 })).has("killed by SIGSEGV");
    client.call("get_pending_output", json!({ "wait": 80 })).has("exited with code 0");
    client
        .call("launch", json!({ "program": family.path, "args": "aborters", "follow_children": true }))
        .has("aborted: main called abort()");
    client
        .call("launch", json!({ "program": family.path, "args": "workers" }))
        .is("exited")
        .has("was killed by SIGSEGV");
    client.call("list_debuggers", json!({})).has("1 instance");
}

fn a_breakpoint_in_a_followed_child(debugger: Debugger) {
    let (mut client, family, blink) = (Client::new(debugger), fixture("family"), fixture("blink"));
    client.call("launch", json!({ "program": family.path, "args": "workers", "follow_children": true, "breakpoints": ["work if id == 1"] })).has("[debugger #1]").has("id = 1");
    client.call("launch", json!({ "program": family.path, "args": ["system", blink.path, "1"], "follow_children": true, "breakpoints": [blink.at("blink")] })).at(blink.at("blink"));
}

fn wrappers_are_followed(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    std::fs::write(client.file("exec.sh"), format!("#!/bin/sh\nexec {} \"$@\"\n", sums.path)).unwrap();
    std::fs::write(client.file("child.sh"), format!("#!/usr/bin/env bash\n{}\necho over\n", sums.path)).unwrap();
    client
        .call("launch", json!({ "program": "exec.sh", "breakpoints": ["square"] }))
        .at(sums.at("square"))
        .has("[process: sums")
        .has("n = 1");
    client.call("run", json!({ "stop_at_entry": true })).at(sums.at("main"));
    client
        .call("launch", json!({ "program": "env", "args": ["A=1", sums.path], "breakpoints": ["square"] }))
        .at(sums.at("square"));
    client.call("launch", json!({ "program": "child.sh", "breakpoints": ["square"] })).at(sums.at("square"));
    client.call("launch", json!({ "program": "child.sh", "stop_at_entry": true })).at(sums.at("main"));
}

fn sixteen_instances_step_at_once(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    for id in 0..16 {
        client
            .call("launch", json!({ "program": sums.path, "breakpoints": [sums.at("add")], "new_instance": id > 0 }))
            .has(format!("[debugger #{id}]"));
    }
    client.refused("launch", json!({ "program": sums.path, "new_instance": true })).has("all 16 instances are in use");
    for marker in ["count", "publish", "loop"] {
        let steps: Vec<u64> = (0..16).map(|id| client.send("step_over", json!({ "debugger_id": id }))).collect();
        steps.into_iter().for_each(|step| drop(client.reply(step).at(sums.at(marker))));
    }
}

fn daemons_end_with_the_run(debugger: Debugger) {
    let (mut client, family) = (Client::new(debugger), fixture("family"));
    client.call("launch", json!({ "program": family.path, "args": "daemon", "timeout": 0.05 }));
    let daemon = client.await_output("daemon ").number_after("  daemon ") as u32;
    eventually("the daemon is orphaned", || processes::parent(processes::parent(daemon)) == client.server.id());
    client.call("run", json!({ "args": "nothing" })).is("exited");
    assert!(!is_alive(daemon));
}
