//! Programs that need a terminal.

use crate::support::*;
use serde_json::json;

scenarios![a_menu_is_seen_and_steered, lines_are_typed_and_interrupted, a_terminal_is_refused_where_it_cannot_be];

fn menu() -> Fixture {
    fixture_with("menu", Toolchain::Gcc, &["-lncurses"])
}

fn a_menu_is_seen_and_steered(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), menu());
    client
        .call("launch", json!({ "program": program.path, "terminal": true }))
        .has("waiting for stdin")
        .has("\n  │ Fish ")
        .lacks("\\e");
    client.call("send_input", json!({ "text": "j" })).has("highlighted: \"Fish\" in row 3");
    client.call("send_input", json!({ "text": "x" })).has("the screen has not changed");
    client.refused("send_input", json!({ "text": "j", "keys": ["Dwn"] })).has("is no key");
    client.call("set_breakpoint", json!({ "location": program.at("moves"), "temporary": true }));
    client.call("send_input", json!({ "keys": ["Down"] })).at(program.at("moves")).has("chosen = 1");
    client.call("continue", json!({}));
    client
        .call("get_program_output", json!({ "stream": "screen" }))
        .has("\n  ┌──")
        .has("highlighted: \"Cake\" in row 4");
    client.call("send_input", json!({ "keys": ["Ctrl-C"] })).has("exited with code 9");
}

fn lines_are_typed_and_interrupted(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), menu());
    client
        .call("launch", json!({ "program": program.path, "args": "lines", "terminal": true, "breakpoints": [program.at("greets")] }))
        .has("stdout:\n  terminals: 111, controlling: 1\n  name? ");
    client.call("send_input", json!({ "text": "Adx", "keys": ["Backspace", "a", "Enter"] })).has("name = \"Ada\\n\"");
    client.call("continue", json!({})).has("hello, Ada");
    client.call("send_input", json!({ "keys": ["Ctrl-C"] })).is("paused").has("received SIGINT");
    client.call("continue", json!({})).has("killed by SIGINT");
    client.call("run", json!({ "args": "lines" })).has("controlling: 1");
    client.call("send_input", json!({ "eof": true })).has("exited with code 4");
}

fn a_terminal_is_refused_where_it_cannot_be(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": program.path, "stop_at_entry": true }));
    client
        .refused("launch", json!({ "program": program.path, "terminal": true, "stdin": "x" }))
        .is("paused")
        .has("leave ");
    client.refused("send_input", json!({ "keys": ["Up"] })).has("terminal=true");
    client.refused("get_program_output", json!({ "stream": "screen" })).has("terminal=true");
}
