//! Programs that go where no call or return leads: by `longjmp`, or into a library that is gone.

use crate::support::*;
use serde_json::json;

scenarios![a_step_ends_where_a_jump_lands, an_unloaded_library_is_named];

fn a_step_ends_where_a_jump_lands(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("jumps"));
    client.call("launch", json!({ "program": program.path, "breakpoints": ["work"] })).at(program.at("jump within"));
    client.call("step_over", json!({})).at(program.at("jump out")).has("recovered = 1").lacks("longjmp");
    client.call("step_over", json!({})).at(program.at("lands")).has("where a longjmp landed");
    client.call("step_over", json!({})).at(program.at("after landing"));

    client.call("launch", json!({ "program": program.path, "breakpoints": [program.at("jumps")] }));
    client.call("step_into", json!({})).has("#0 recover").has("where a longjmp landed");
    client.call("continue", json!({})).has("hit 2");
    client.call("step_out", json!({})).at(program.at("lands"));
}

fn an_unloaded_library_is_named(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("unloads"));
    let library = client.file("twice.so");
    let built = fixture_with("unloads", Toolchain::Gcc, &["-DLIBRARY", "-shared", "-fPIC"]);
    std::fs::copy(built.path, &library).unwrap();
    client
        .call("launch", json!({ "program": program.path, "args": [library] }))
        .at(program.at("calls"))
        .has("(twice in twice.so, which was unloaded)")
        .has(format!("it was unloaded by a call in main at {}", program.at("closes")));
    client
        .call("run", json!({ "args": [library, "read"] }))
        .at(program.at("reads"))
        .has("(limit in twice.so, which was unloaded)");

    // It takes the place of the first.
    let other = client.file("other.so");
    std::fs::copy(&library, &other).unwrap();
    client
        .call("run", json!({ "args": [library, "read", other] }))
        .has("(in other.so or twice.so, which was unloaded)");
}
