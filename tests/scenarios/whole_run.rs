//! Traces, histories, comparisons, repeats and profiles.

use crate::support::*;
use serde_json::json;

scenarios![
    trace_until,
    trace_threads_crash_and_timeout,
    history_on_the_heap,
    history_on_the_stack,
    history_with_threads_and_input,
    history_is_never_a_guess,
    compare_runs,
    repeat_until_failure,
    diagnose_a_busy_program,
];

fn trace_until(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    client.call(
        "launch",
        json!({ "program": series.path, "args": "9000 700", "stop_at_entry": true, "breakpoints": [series.at("use")] }),
    );
    client
        .refused("trace", json!({ "location": series.at("round"), "expressions": ["valeu"] }))
        .has("did you mean value?");
    let reply = client
        .call("trace", json!({ "location": series.at("round"), "expressions": ["i", "value"], "until": "value < 0" }));
    reply
        .at(series.at("round"))
        .has("701 hits\n  hit | i | value\n  1 | 0 | 0\n")
        .has("  701 | 700 | -1\n")
        .has("value from -1 to 99")
        .has("start=6")
        .within(3000);
    client.call("get_program_output", json!({ "stream": "log", "start": 300, "lines": 1 })).has("  300 | 1 | 299 | 99");
    client.call("list_breakpoints", json!({})).has("1 breakpoint\n").has("enabled, 0 hits");
    client
        .call(
            "trace",
            json!({ "location": series.at("round"), "expressions": ["i"], "condition": "i % 50 == 0", "max_hits": 2 }),
        )
        .has("1 | 750\n  2 | 800\n");
    client.call("continue", json!({})).at(series.at("use"));
}

fn trace_threads_crash_and_timeout(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    let trace = json!({ "location": series.at("round"), "expressions": ["i"] });
    client.call("launch", json!({ "program": series.path, "args": "40 99 3", "stop_at_entry": true }));
    client.call("trace", trace.clone()).is("exited").has("120 hits\n  hit | thread | i");
    client.call("run", json!({ "args": "900 -600", "stop_at_entry": true }));
    client.call("trace", trace.clone()).at(series.at("use")).has("null pointer").has("601 | 600\n");
    client.call("run", json!({ "args": "9000000000000 -9000000000000", "stop_at_entry": true }));
    client
        .call("trace", json!({ "location": series.at("round"), "expressions": ["i"], "timeout": 0.5 }))
        .is("paused")
        .has("time ran out");
    let tracing = client.send("trace", trace);
    processes::eventually("it runs", || client.call("get_pending_output", json!({})).state() == "running");
    client.call("interrupt", json!({}));
    client.reply(tracing).is("paused").has("trace of ");
    client.call("list_breakpoints", json!({})).has("0 breakpoints");
}

fn history_on_the_heap(debugger: Debugger) {
    let (mut client, writers) = (Client::new(debugger), fixture("writers"));
    let pid = client.call("launch", json!({ "program": writers.path, "args": "heap" })).at(writers.at("crash")).pid();
    let reply = client
        .call("value_history", json!({ "expression": "record->counter" }))
        .is("paused")
        .has("ran a second time")
        .within(3000);
    let last = reply.text.lines().rfind(|line| line.starts_with("  ")).unwrap();
    assert!(
        last.contains("0x4141414141414141") && last.contains("length=16) at ") && last.contains(&writers.at("overrun")),
        "{last}"
    );
    assert_eq!(reply.pid(), pid);
    client.call("list_debuggers", json!({})).has("1 instance");
}

fn history_on_the_stack(debugger: Debugger) {
    let (mut client, writers) = (Client::new(debugger), fixture("writers"));
    client.call(
        "launch",
        json!({ "program": writers.path, "args": "stack", "breakpoints": ["main", writers.at("stack")] }),
    );
    client.call("continue", json!({}));
    client.call("continue", json!({}));
    client.call("step_over", json!({}));
    client
        .call("value_history", json!({ "expression": "local" }))
        .has("local = 3 ")
        .has("3 changes")
        .has("  3 (was 2), thread 1: set(")
        .lacks("scribble")
        .lacks("4 (was");
}

fn history_with_threads_and_input(debugger: Debugger) {
    let (mut client, writers) = (Client::new(debugger), fixture("writers"));
    client.call("launch", json!({ "program": writers.path, "args": "threads", "breakpoints": [writers.at("end")] }));
    client
        .call("value_history", json!({ "expression": "shared" }))
        .has("1 (was 0), thread 2: set(")
        .has("2 (was 1), thread 3: set(");
    client.call("run", json!({ "args": "input" })).has("waiting for stdin");
    client.call("send_input", json!({ "text": "7\n8\n9\n", "eof": true })).at(writers.at("end"));
    client
        .call("value_history", json!({ "expression": "shared", "last": 2 }))
        .has("the last 2 of 3 changes")
        .has("9 (was 8)")
        .lacks("(was 0)");
}

fn history_is_never_a_guess(debugger: Debugger) {
    let (mut client, writers) = (Client::new(debugger), fixture("writers"));
    client.call("launch", json!({ "program": writers.path, "args": "random", "breakpoints": [writers.at("end")] }));
    client.refused("value_history", json!({ "expression": "shared" })).has("not deterministic").is("paused");
    client.call("run", json!({ "args": ["slow again"] }));
    client
        .call("value_history", json!({ "expression": "shared", "timeout": 2 }))
        .has("was stopped before it got here")
        .is("paused");
}

fn compare_runs(debugger: Debugger) {
    let (mut client, series, other_build) =
        (Client::new(debugger), fixture("series"), fixture_with("series", Toolchain::Clang, &[]));
    let mut compare = |other_program: &str, args: &str, other_args: &str| {
        let arguments = json!({ "program": series.path, "args": args, "other_program": other_program, "other_args": other_args, "location": series.at("round"), "expressions": ["i", "value"] });
        client.call("compare_runs", arguments).is("not-started")
    };
    compare(&series.path, "900 9999", "900 450")
        .has("differ at hit 451")
        .has("450 | 449 | 49\nfirst run: 451 | 450 | 50\nother run: 451 | 450 | -1");
    compare(&other_build.path, "30 99", "30 99").has("no difference in 30 hits; both runs exited with code 0");
    compare(&series.path, "30 99", "30 -20").has("differ at hit 22").has("other run: crashed: SIGSEGV");
}

fn repeat_until_failure(debugger: Debugger) {
    let (mut client, writers) = (Client::new(debugger), fixture("writers"));
    client
        .call("launch", json!({ "program": writers.path, "args": ["third time"], "repeat": 10 }))
        .at(writers.at("set"))
        .has("this is run 3 of 10");
    client
        .call("launch", json!({ "program": writers.path, "args": "nothing", "repeat": 3 }))
        .is("exited")
        .has("all 3 runs exited with code 0");
}

fn diagnose_a_busy_program(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    client.call("launch", json!({ "program": gate.path, "args": "open busy", "breakpoints": [gate.at("gate")] }));
    client.call("continue", json!({ "timeout": 0.3 })).has("[timeout][state:running] still running; busy");
    client
        .call("diagnose", json!({}))
        .is("running")
        .has("busy; where it ran")
        .has(gate.at("spin"))
        .has(", from ")
        .has(" | ")
        .has("changing in pass:")
        .has("rounds = ")
        .has("busy = true")
        .within(2000);
    std::fs::write(client.file("open"), "").unwrap();
    client.call("get_pending_output", json!({ "wait": 80 })).has("exited with code 0");
}
