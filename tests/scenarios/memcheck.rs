//! Runs under Valgrind.

use crate::support::*;
use serde_json::json;

scenarios![
    the_first_bad_access_with_its_block,
    unset_values_bad_frees_and_leaks,
    a_checked_run_is_debugged_as_any_other,
    what_cannot_be_checked_is_refused,
];

fn check(client: &mut Client, program: &Fixture, case: &str) -> Reply {
    client.call("launch", json!({ "program": program.path, "args": case, "check_memory": true, "timeout": 120 }))
}

fn the_first_bad_access_with_its_block(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let program = fixture_with("heap", toolchain, &[]);
        check(&mut client, &program, "quiet")
            .at(program.at("quiet"))
            .in_order(&[
                "Invalid read of size 4",
                " <freed>",
                "free'd",
                &program.at("quiet_delete"),
                "alloc'd",
                &program.at("quiet_new"),
            ])
            .lacks("debug_value_history")
            .within(1200);
        client.refused("value_history", json!({ "expression": "owner" })).has("record=true");
        client.call("continue", json!({})).has("exited with code 0").has("  5").lacks("leaked").lacks("saw no");
    }
    let program = fixture("heap");
    for case in ["stale_write", "past_the_end"] {
        check(&mut client, &program, case).has("Invalid write").at(program.at(case));
    }
}

fn unset_values_bad_frees_and_leaks(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    check(&mut client, &program, "unset")
        .has("uninitialised value")
        .at(program.at("unset"))
        .has(program.at("unset_malloc"));
    check(&mut client, &program, "twice").has("Invalid free").has(program.at("twice")).has("Buffer::~Buffer");
    check(&mut client, &program, "lose").is("exited").has("Valgrind: 80 bytes leaked").has(program.at("lose"));
    check(&mut client, &fixture("sums"), "").has("exited with code 0").has("Valgrind saw no bad access");
}

fn a_checked_run_is_debugged_as_any_other(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    let breakpoints = [program.at("quiet_delete")];
    client.call("launch", json!({ "program": program.path, "args": "quiet", "check_memory": true, "breakpoints": breakpoints, "timeout": 120 }));
    assert_eq!(client.value("owner->name"), "\"bob\"");
    client.call("step_over", json!({})).at(program.at("quiet")).lacks("Valgrind");
    client.call("step_over", json!({})).has("Invalid read of size 4").has(program.at("quiet_delete"));

    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("run", json!({ "args": "converse", "timeout": 120 })).has("waiting for stdin");
    client.call("send_input", json!({ "text": "hello\n", "timeout": 0 }));
    client.await_output("child 3, read hello");
    client.call("interrupt", json!({})).is("paused").has("interrupted");
    client.call("continue", json!({ "until": program.at("spin") })).at(program.at("spin"));
    client.call("stop", json!({})).has("ended heap");
}

fn what_cannot_be_checked_is_refused(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    client
        .refused("launch", json!({ "program": program.path, "check_memory": true, "record": true }))
        .has("cannot be combined");
    let linked = fixture_with("heap", Toolchain::Gcc, &["-static"]);
    client.refused("launch", json!({ "program": linked.path, "check_memory": true })).has("without -static");
}
