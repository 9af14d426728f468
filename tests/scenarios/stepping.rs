//! Steps land in the user's code, whatever happens on the way.

use crate::support::*;
use serde_json::json;

scenarios![
    no_step_is_offered_where_there_is_no_line,
    a_step_shows_only_what_changed,
    into_passes_through_the_library,
    unseen_stops_do_not_derail_a_step,
    an_exception_ends_a_step_in_its_handler,
    out_shows_the_returned_value,
    handled_signals_pass_and_are_counted,
    a_timer_does_not_repeat_a_hit,
    reverse,
];

fn a_step_shows_only_what_changed(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": [format!("{} if i == 3", sums.at("add"))] }));
    client.call("step_over", json!({})).at(sums.at("count")).has("  tally.sum = 14 (was 5)\nnext=").within(300);
    client
        .call("step_over", json!({ "count": 3 }))
        .at(sums.at("add"))
        .has("i = 4 (was 3)")
        .has("tally.count = 3 (was 2)");
    client.call("step_into", json!({})).at(sums.at("square")).has("n = 4").within(600);
    client.call("step_over", json!({ "instruction": true })).has("\npc 0x");
}

fn into_passes_through_the_library(debugger: Debugger) {
    for toolchain in Toolchain::among(&[Toolchain::Gcc, Toolchain::ClangLibcxx]) {
        let (mut client, program) = (Client::new(debugger), fixture_with("callbacks", toolchain, &[]));
        client.call("launch", json!({ "program": program.path, "breakpoints": [program.at("library only")] }));
        client.call("step_into", json!({})).at(program.at("call"));
        client.call("step_into", json!({})).has("#0 main::<lambda>").has("z = 7");
        client.call("continue", json!({ "until": program.at("sort") }));
        client.call("step_into", json!({})).at(program.at("compare"));
        client.call("run", json!({}));
        client.call("step_into", json!({ "into_library": true })).has("#0 std::vector::operator[]");
    }
}

fn unseen_stops_do_not_derail_a_step(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let never = |marker: &str| format!("{} if total < 0", sums.at(marker));
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true, "breakpoints": [never("square"), never("count"), never("name")] }));
    client.call("step_over", json!({})).at(sums.at("name")).has("count = 10");
    client.call("run", json!({ "stop_at_entry": true }));
    client.call("continue", json!({ "until": sums.at("add") }));
    client.call("step_into", json!({})).at(sums.at("square"));
    client.call("step_out", json!({})).at(sums.at("add"));
    client.call("step_over", json!({})).at(sums.at("count"));
    client.call("step_out", json!({})).at(sums.at("main")).has("accumulate returned 10");
    // A step that a real breakpoint cuts short must not end a later continue.
    client.call("set_breakpoint", json!({ "location": "label" }));
    client.call("step_over", json!({ "count": 2 })).at(sums.at("label"));
    client.call("continue", json!({})).is("exited");
}

fn an_exception_ends_a_step_in_its_handler(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("callbacks"));
    client.call(
        "launch",
        json!({ "program": program.path, "breakpoints": [format!("{} if n == 1", program.at("try"))] }),
    );
    let reply = client.call("step_over", json!({})).is("paused").has("#0 main");
    assert!(
        (program.line("try") + 1..=program.line("caught")).contains(&(reply.number_after("callbacks.cpp:") as usize))
    );
}

fn out_shows_the_returned_value(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": [sums.at("label")] }));
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("step_out", json!({})).has("label returned \"sum of 10\"");
    client.call("step_over", json!({ "count": 9 })).has("exited with code 0");
}

fn handled_signals_pass_and_are_counted(debugger: Debugger) {
    let (mut client, signals) = (Client::new(debugger), fixture("signals"));
    for (number, name, handled) in [(10, "SIGUSR1", 20), (13, "SIGPIPE", 0), (34, "SIG34", 20), (2, "SIGINT", 20)] {
        client
            .call("launch", json!({ "program": signals.path, "args": [number] }))
            .has("exited with code 11")
            .has(format!("handled {handled}"))
            .has(format!("{name} x20"));
    }
    client.call("launch", json!({ "program": signals.path, "args": "10", "breakpoints": [signals.at("raise")] }));
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("step_over", json!({})).at(signals.at("after"));
    // A signal that is pending at a breakpoint must not make a second hit of it.
    for name in ["SIGUSR1", "SIGCHLD"] {
        let pid = client
            .call("launch", json!({ "program": signals.path, "args": "10", "breakpoints": [signals.at("after")] }))
            .pid();
        processes::signal(pid, name);
        client.call("continue", json!({})).is("exited");
    }
    client
        .call("launch", json!({ "program": signals.path, "args": "15 unhandled" }))
        .at(signals.at("raise"))
        .has("received SIGTERM, which it sent to itself");
    client.call("continue", json!({})).is("exited").has("killed by SIGTERM");
    client.call("run", json!({ "args": "9 unhandled" })).is("exited").has("killed by SIGKILL");
}

fn a_timer_does_not_repeat_a_hit(debugger: Debugger) {
    let (mut client, timer) = (Client::new(debugger), fixture("timer"));
    client.call("launch", json!({ "program": timer.path, "breakpoints": [timer.at("tick")] })).has("i = 0");
    client.call("continue", json!({})).has("i = 1");
    client.call("step_over", json!({})).at(timer.at("loop"));
    client.call("continue", json!({})).has("i = 2").has("hit 3");
    client
        .call("trace", json!({ "location": timer.at("tick"), "expressions": ["i"] }))
        .has("exited with code 0")
        .has(": 27 hits");
}

fn reverse(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let launch = json!({ "program": sums.path, "record": true, "breakpoints": [sums.at("accumulated")] });
    client.call("launch", launch).at(sums.at("accumulated"));
    client.call("step_over", json!({ "reverse": true, "count": 2 })).at(sums.at("publish"));
    client.call("set_watchpoint", json!({ "variable": "total" })).has("now 285");
    client.call("continue", json!({ "reverse": true })).has("total = 204 (was 285)");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("continue", json!({ "reverse": true })).at(sums.at("main")).has("edge of the recording");
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true, "record": false }));
    if debugger == Debugger::Lldb {
        client.refused("step_over", json!({ "reverse": true })).has("LLDB cannot record").is("paused");
        return;
    }
    client.refused("continue", json!({ "reverse": true })).has("nothing is recorded");
    client.call("continue", json!({ "record": true, "until": "square" }));
    client.call("step_out", json!({ "reverse": true })).at(sums.at("add"));
}

fn no_step_is_offered_where_there_is_no_line(debugger: Debugger) {
    let mut client = Client::new(debugger);
    // A recording's own tools come first.
    let start = if Target::chosen() == Target::Recorded { ", " } else { "next=[" };
    client
        .call("launch", json!({ "program": fixture("sums").path, "breakpoints": ["main"] }))
        .has(format!("{start}debug_step_over"));
    client.call("step_out", json!({})).is("paused").has("libc.so").has("next=[debug_continue").lacks("debug_step");
}
