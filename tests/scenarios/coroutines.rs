//! Coroutines, from GCC and from Clang.

use crate::support::*;
use serde_json::json;

scenarios![
    a_coroutine_shows_its_own_and_its_awaiters,
    a_step_stays_with_its_coroutine,
    a_name_is_hit_once_for_each_call,
    a_step_follows_to_another_thread
];

fn programs() -> impl Iterator<Item = Fixture> {
    [Toolchain::Gcc, Toolchain::Clang].into_iter().map(|toolchain| fixture_with("coroutines", toolchain, &[]))
}

fn a_coroutine_shows_its_own_and_its_awaiters(debugger: Debugger) {
    for program in programs() {
        let mut client = Client::new(debugger);
        let places = [program.at("queued"), program.at("weighs"), program.at("all done")];
        client
            .call("launch", json!({ "program": program.path, "breakpoints": places }))
            .has("none = coroutine_handle (null)");
        assert!(
            client
                .value("first.handle")
                .starts_with(&format!("coroutine ship (last suspended at {})", program.at("ships")))
        );

        let chain = format!(
            "awaited by: Depot::price at {}, ship at {}",
            program.at("awaits weight"),
            program.at("awaits price")
        );
        client.call("continue", json!({})).at(program.at("weighs")).has(&chain);
        client.call("backtrace", json!({})).has(&chain);
        client
            .call("get_variables", json!({}))
            .has("\n  parcel = 1  (int)\n  label = \"parcel 1\"  (std::string)\nnot yet constructed: grams");
        client.call("continue", json!({})).has("hit 2").has("label = \"parcel 2\"");
        assert!(
            client
                .value("ready[0]")
                .starts_with(&format!("coroutine weigh (last suspended at {})", program.at("weighs")))
        );

        client.call("continue", json!({})).at(program.at("all done"));
        assert!(client.value("first.handle").starts_with("coroutine ship (done) {promise={result=113,"));
        assert_eq!(
            [client.value("second.handle.promise().result"), client.value("second.handle.done()")],
            ["213", "true"]
        );
    }
}

fn a_step_stays_with_its_coroutine(debugger: Debugger) {
    for program in programs() {
        let mut client = Client::new(debugger);
        // The other parcel comes to each line first.
        client.call(
            "launch",
            json!({ "program": program.path, "breakpoints": [format!("{} if parcel == 2", program.at("weighs"))] }),
        );
        client.call("step_over", json!({})).at(program.at("weighed"));
        client.call("step_over", json!({})).at(program.at("returns")).has("grams = 200");
        client
            .call("step_over", json!({}))
            .at(program.at("has weight"))
            .has("grams = 208")
            .has("coroutine weigh finished");
        client.call("step_over", json!({ "count": 3 })).at(program.at("shipped")).has("cost = 213");
        client.call("step_over", json!({})).has("#0 main").has("coroutine ship finished");
    }
}

fn a_step_follows_to_another_thread(debugger: Debugger) {
    for program in programs() {
        let mut client = Client::new(debugger);
        client
            .call("launch", json!({ "program": program.path, "breakpoints": [program.at("migrates")] }))
            .has("before = 21");
        client.call("step_over", json!({})).at(program.at("migrated")).has("stepped, thread ");
        client.call("step_over", json!({})).at(program.at("abandoned")).has("after = 42");
        client.call("step_over", json!({})).at(program.at("destroyed")).has("the coroutine was destroyed");
    }
}

fn a_name_is_hit_once_for_each_call(debugger: Debugger) {
    for program in programs() {
        let mut client = Client::new(debugger);
        client.call("launch", json!({ "program": program.path, "breakpoints": ["weigh", program.at("returns"), program.at("shipped")] }))
            .has("breakpoint 1");
        client.call("continue", json!({})).has("breakpoint 1, hit 2");
        client.call("continue", json!({})).at(program.at("returns"));
        client.call("delete_breakpoint", json!({ "breakpoint_id": "2" }));
        // Those that it has awaited are done, and may still be on the stack.
        client.call("continue", json!({})).at(program.at("shipped")).lacks("awaited by");
        client.call("step_out", json!({})).has("stepped out of ship").lacks("returned");
    }
}
