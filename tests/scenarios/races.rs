//! Other thread orders. `benches/races.rs` tries all twelve races, and their twins.

use crate::support::*;
use serde_json::json;

scenarios![a_race_is_found_and_repeated, an_odd_output_is_a_failure, every_thread_gets_its_turn];

fn a_race_is_found_and_repeated(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("races"));
    let failed = "assertion `account.balance >= 0` failed";
    let found = client
        .call("launch", json!({ "program": program.path, "args": "overdraw", "repeat": 500, "shuffle_threads": true, "timeout": 200 }))
        .has(failed)
        .within(2000);
    // On a busy machine, time may run out while they are being looked for.
    assert!(found.text.contains("was held back") || found.text.contains("time ran out"), "{}", found.text);
    client
        .call("value_history", json!({ "expression": "account.balance" }))
        .in_order(&["20 (was 100)", "-60 (was 20)"]);
    let seed = found.number_after("its thread order is seed=");
    client.call("launch", json!({ "program": program.path, "args": "overdraw", "seed": seed })).has(failed);
    client.call("run", json!({ "args": "overdraw" })).has(failed).has(format!("seed={seed}"));
    client.call("run", json!({ "args": "overdraw correct" })).has("exited with code 0");
}

fn an_odd_output_is_a_failure(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("races"));
    let arguments = json!({
        "program": program.path, "args": "lost_update", "repeat": 500, "shuffle_threads": true, "same_output": true, "timeout": 200,
    });
    client.call("launch", arguments).has("odd: total 1").has("usual: total 2").has("its thread order is seed=");
}

fn every_thread_gets_its_turn(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("races"));
    let plain = client.call("launch", json!({ "program": fixture("series").path, "args": "3 9 2", "repeat": 2 }));
    plain.has("all 2 runs exited with code 0").has("add shuffle_threads=true");
    let failing = client.call("launch", json!({ "program": fixture("signals").path, "args": [10], "repeat": 2 }));
    failing.has("this is run 1 of 2").has("repeat with a breakpoint");
    let waiting = json!({ "program": fixture("gate").path, "args": "never", "repeat": 9, "timeout": 0.5 });
    client.call("launch", waiting).has("this is run 1 of 9").has("no further run will be made");
    client.refused("launch", json!({ "program": program.path, "shuffle_threads": true })).has("give repeat too");
    for args in ["waits", "hot_lock", "stolen_wakeup correct"] {
        client
            .call(
                "launch",
                json!({ "program": program.path, "args": args, "repeat": 3, "shuffle_threads": true, "timeout": 200 }),
            )
            .has("3 thread orders were tried, which proves nothing")
            .has("seed=4")
            .has("shows under no seed");
    }
}
