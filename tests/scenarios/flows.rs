//! The everyday ways of using the debugger.

use crate::support::*;
use serde_json::json;

scenarios![
    break_run_inspect_step_continue_stop,
    stop_at_entry,
    conditional_breakpoint,
    environment_variables,
    timeout_then_pending_output,
    watchpoint,
    typing_into_a_waiting_program,
    interrupting_an_endless_loop,
    edit_rebuild_and_run_again,
    wrong_state_gets_the_way_out,
    third_fruitless_try_is_named,
    raw_commands_keep_the_state_right,
    raw_commands_never_wait_for_input,
    raw_commands_have_their_own_numbers,
];

fn break_run_inspect_step_continue_stop(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("start", json!({})).is("started").has(debugger.name().to_uppercase()).has("next=[debug_load");
    client.call("load", json!({ "executable_path": sums.path })).is("loaded");
    client
        .call("set_breakpoint", json!({ "location": "square" }))
        .has("breakpoint 1: square at ")
        .has(sums.at("square"));
    client
        .call("run", json!({}))
        .at(sums.at("square"))
        .has(format!("[debugger #0][process: {} (PID: ", Target::chosen().process_name("sums")))
        .has("int result = n * n;")
        .has("  n = 1\n");
    client
        .call("backtrace", json!({}))
        .has("#0 square(n=1) at ")
        .has(format!("#1 accumulate(limit=10) at {}", sums.at("add")))
        .has("#2 main")
        .lacks("#3");
    client.call("get_variables", json!({})).has("n = 1  (int)").has("not yet constructed: result");
    client.call("step_over", json!({})).at(sums.at("squared")).has("  result = 1\n").lacks("n = 1");
    client.call("step_out", json!({})).at(sums.at("add")).has("square returned 1");
    client.call("continue", json!({})).has("breakpoint 1, hit 2").has("n = 2");
    client.call("select_frame", json!({ "frame_index": 1 })).has("tally = {count=1, sum=1}");
    assert_eq!(client.value("i * 10 + limit"), "30");
    client
        .call("source_context", json!({ "line_count": 3 }))
        .has(format!("> {} | ", sums.line("add")))
        .has("tally.count += 1")
        .lacks("total =");
    client.call("list_breakpoints", json!({})).has("enabled, 2 hits");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "1" }));
    client.call("continue", json!({})).is("exited").has("exited with code 0").has("stdout:\n  sum of 10 is 385");
    client.call("stop", json!({})).is("not-started");
    assert_eq!(client.processes(), [client.server.id()]);
}

fn stop_at_entry(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true })).at(sums.at("main"));
    client.call("get_program_output", json!({})).has("[no-output]");
    client.call("list_breakpoints", json!({})).has("0 breakpoints");
    client.call("run", json!({})).is("exited");
}

fn conditional_breakpoint(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client
        .call(
            "launch",
            json!({ "program": sums.path, "breakpoints": [format!("{} if i == 7 && tally.sum > 0", sums.at("add"))] }),
        )
        .at(sums.at("add"))
        .has("i = 7");
    client.call("list_breakpoints", json!({})).has("if i == 7 && tally.sum > 0; enabled, 1 hit");
    client.call("continue", json!({})).is("exited");
}

fn environment_variables(debugger: Debugger) {
    let (mut client, echo) = (Client::new(debugger), fixture("echo"));
    client.call("start", json!({ "env_vars": r#"{"FIRST": " a 'b' $HOME "}"# }));
    if Target::chosen() == Target::Native {
        let environment = std::fs::read(format!("/proc/{}/environ", client.debugger_pid())).unwrap();
        assert!(String::from_utf8_lossy(&environment).contains("FIRST= a"));
    }
    client.call("load", json!({ "executable_path": echo.path }));
    client
        .call("run", json!({ "stdin": "", "env": { "SECOND": "x\ny" } }))
        .has("FIRST< a 'b' $HOME >")
        .has("SECOND<x\n  y>");
}

fn timeout_then_pending_output(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    client.call("launch", json!({ "program": gate.path, "args": "open", "breakpoints": [gate.at("gate")] }));
    client
        .call("step_over", json!({ "timeout": 0.2 }))
        .has("[timeout][state:running]")
        .has("next=[debug_get_pending_output");
    client.call("get_pending_output", json!({})).is("running").lacks("[timeout]");
    client.refused("get_variables", json!({})).is("running").has("debug_interrupt");
    std::fs::write(client.file("open"), "").unwrap();
    for _ in 0..2 {
        client.call("get_pending_output", json!({ "wait": 80 })).at(gate.at("after"));
    }
    client.call("continue", json!({})).is("exited").has("through");
}

fn watchpoint(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true }));
    assert_eq!(client.value("sizeof(struct Tally) - 100 > 0"), "true");
    client.call("set_watchpoint", json!({ "variable": "total" })).has("watchpoint 1: writes to total, which is now 0");
    client
        .call("continue", json!({}))
        .has(format!("watchpoint 1: total = 1 (was 0), by line {}", sums.line("publish")));
    client.call("continue", json!({})).has("total = 5 (was 1)");
    client.call("run", json!({})).has("total = 1 (was 0)");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("set_watchpoint", json!({ "variable": "tally.count", "condition": "tally.count == 9" }));
    client.call("continue", json!({})).has("tally.count = 9 (was 8)");
    client
        .call("continue", json!({}))
        .is("exited")
        .has("watchpoint 2 was deleted: the function that held `tally.count` returned");
    assert_eq!(client.value("sizeof(Tally)"), if Target::chosen() == Target::Windows { "8" } else { "16" });
    client.call("set_watchpoint", json!({ "variable": "total", "condition": "total < 0" }));
    for _ in 0..2 {
        client.call("run", json!({})).has("exited with code 0");
        client.call("list_breakpoints", json!({})).has("] 1 breakpoint\n");
    }
}

fn typing_into_a_waiting_program(debugger: Debugger) {
    let (mut client, echo) = (Client::new(debugger), fixture("echo"));
    client
        .call("launch", json!({ "program": echo.path }))
        .is("running")
        .has("waiting for stdin in main")
        .has(echo.at("read"))
        .has("next=[debug_send_input")
        .lacks("[timeout]");
    client.call("send_input", json!({ "text": "one\n" })).has("waiting for stdin").has("  read one");
    client.call("send_input", json!({ "text": "two\n", "eof": true })).is("exited").has("read two").lacks("read one");
}

fn interrupting_an_endless_loop(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let launch = client.send("launch", json!({ "program": gate.path, "args": "open busy" }));
    client.await_output("at the gate");
    client.call("interrupt", json!({})).is("paused").has("interrupted").has("gate.cpp:");
    client.reply(launch).is("paused").has("interrupted");
    std::fs::write(client.file("open"), "").unwrap();
    client.call("continue", json!({})).has("exited with code 0");
}

fn edit_rebuild_and_run_again(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let (source, program) = (client.file("app.cpp"), client.file("app"));
    let build = |text: &str| {
        std::fs::write(&source, text).unwrap();
        compile(&source, &program, Toolchain::Gcc, &[]);
    };
    build("int use(int n) {\n  return n;\n}\nint main() { return use(1); }\n");
    client.call("launch", json!({ "program": "app", "breakpoints": ["use"] })).at("app.cpp:2").has("n = 1");
    build("int pad() { return 0; }\nint use(long more, int n) {\n  return n;\n}\nint main() { return use(0, 2); }\n");
    client.call("run", json!({})).at("app.cpp:3").has("n = 2").lacks("newer than");
    client.call("continue", json!({})).has("exited with code 2");
}

fn wrong_state_gets_the_way_out(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.refused("continue", json!({})).is("not-started").has("debug_launch");
    client.call("start", json!({}));
    client.refused("run", json!({})).is("started").has("debug_load");
    client
        .refused("load", json!({ "executable_path": format!("{}z", sums.path) }))
        .has(format!("did you mean {}?", Target::chosen().process_name("sums")));
    client.refused("load", json!({ "executable_path": sums.source })).has("not an executable");
    client.call("load", json!({ "executable_path": sums.path }));
    client.refused("backtrace", json!({})).is("loaded").has("debug_run");
    client.call("run", json!({ "stop_at_entry": true }));
    client.refused("run", json!({ "cwd": "nowhere" })).is("paused");
    client.refused("launch", json!({ "program": "nowhere" })).is("paused");
    client.call("continue", json!({}));
    client.refused("step_over", json!({})).is("exited").has("exited with code 0");
}

fn third_fruitless_try_is_named(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    client.call("launch", json!({ "program": gate.path, "args": "open", "breakpoints": [gate.at("gate")] }));
    for _ in 0..2 {
        client.call("continue", json!({ "timeout": 0.05 })).lacks("no progress");
        client.call("get_program_output", json!({}));
    }
    client
        .call("continue", json!({ "timeout": 0.05 }))
        .has("no progress: 3 tries of debug_continue")
        .has("debug_diagnose");
}

fn raw_commands_keep_the_state_right(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let [set, delete, kill] = if debugger == Debugger::Gdb {
        ["break", "delete", "kill"]
    } else {
        ["b", "breakpoint delete", "process kill"]
    };
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true }));
    let mut raw = |command: &str| client.call("raw_command", json!({ "command": command }));
    raw("p 6*7").has("42").is("paused");
    raw(&format!("{set} square"));
    raw("continue").at(sums.at("square")).has("breakpoint 1");
    raw("next").at(sums.at("squared"));
    raw("up");
    assert_eq!(client.value("limit"), "10");
    client.call("list_breakpoints", json!({})).has("breakpoint 1: square");
    client.call("raw_command", json!({ "command": delete }));
    client.call("list_breakpoints", json!({})).has("0 breakpoints");
    client.call("raw_command", json!({ "command": kill })).is("exited");
    client.call("raw_command", json!({ "command": "run" })).is("exited").has("sum of 10");
    client.refused("raw_command", json!({ "command": "nonsense" })).has("nonsense");
}

fn raw_commands_never_wait_for_input(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": ["square"] }));
    let (incomplete, script, block) = match debugger {
        Debugger::Gdb => (
            ["commands 1", "python", "pi", "shell cat", "quit"],
            "if 1\nprint 6*7\nend",
            "commands 1\nsilent\nprint n+1000\ncontinue\nend",
        ),
        Debugger::Lldb => (
            ["breakpoint command add 1", "script", "expr", "shell cat", "quit"],
            "script\nx = 6\nprint(x*7)",
            "breakpoint command add 1\np n+1000\ncontinue\nDONE",
        ),
    };
    for command in incomplete {
        client.refused("raw_command", json!({ "command": command })).is("paused");
    }
    client.call("raw_command", json!({ "command": script })).has("42");
    client.call("raw_command", json!({ "command": block }));
    client.call("continue", json!({})).is("exited").has("1010");
}

fn raw_commands_have_their_own_numbers(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true }));
    client.call("set_breakpoint", json!({ "location": "square" }));
    let block = |number: u64| match debugger {
        Debugger::Gdb => format!("commands {number}\nprint n+1000\nend"),
        Debugger::Lldb => format!("breakpoint command add {number}\np n+1000\nDONE"),
    };
    let refusal = client.refused("raw_command", json!({ "command": block(1) })).lacks("script.gdb");
    let number = refusal.number_after("in raw commands, breakpoint 1 is number ");
    client.call("raw_command", json!({ "command": block(number) }));
    client.call("continue", json!({})).at(sums.at("square")).has("1001");
}
