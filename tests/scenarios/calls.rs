//! What calls do, in a run that need not be recorded.

use crate::support::*;
use serde_json::json;

scenarios![
    a_call_is_run_through,
    the_lines_of_a_call_as_it_runs,
    a_call_that_throws,
    a_step_out_names_its_return,
    a_step_with_a_count_lists_its_lines,
    a_stop_at_a_system_call,
    a_system_call_that_blocks_holds_no_other_thread,
    output_without_a_recording,
    a_local_is_not_shown_before_its_line,
];

fn start(debugger: Debugger, args: &str, breakpoint: &str) -> (Client, Fixture) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let breakpoint = breakpoint.strip_prefix('@').map_or(breakpoint.to_owned(), |marker| program.at(marker));
    client.call("launch", json!({ "program": program.path, "args": args, "breakpoints": [breakpoint] })).is("paused");
    (client, program)
}

fn a_call_is_run_through(debugger: Debugger) {
    let (mut client, program) = start(debugger, "quote south 950 3", "@parcel");
    client.call("set_breakpoint", json!({ "location": "postage" }));
    let tree = client.call("calls", json!({ "function": "quote" })).at(program.at("pushed"));
    tree.has("\n  quote(parcel={zone=\"south\", grams=950}) -> 207").has("\n   postage(grams=950) -> 195");
    client.call("list_breakpoints", json!({})).has("2 breakpoints").lacks("disabled");
    client.call("calls", json!({ "function": "quote" })).is("exited").has("no such call of quote");
    client.call("calls", json!({})).is("exited").has("with 3 calls of your functions").has("price=207");
    client.refused("calls", json!({ "function": "qoute" })).has("quote");
    client.refused("calls", json!({ "lines": true })).has("record=true");
}

fn the_lines_of_a_call_as_it_runs(debugger: Debugger) {
    let (mut client, _) = start(debugger, "quote south 950 3", "@base");
    let rest = client.call("calls", json!({ "function": "quote", "lines": true })).has("the call had begun");
    rest.has("=> base = 195\n").has("=> quotes = 1 (was 0)\n").has("-> 207").lacks("=> extra");
}

fn a_call_that_throws(debugger: Debugger) {
    let (mut client, _) = start(debugger, "batch", "checked if n == 635");
    let thrown = client.call("calls", json!({ "function": "checked", "condition": "n == 640" }));
    thrown.has("checked(n=640) threw std::range_error: \"no 640\"").is("paused");
    client.call("calls", json!({ "function": "checked", "call": 2 })).has("checked(n=642) -> 2");
}

fn a_step_out_names_its_return(debugger: Debugger) {
    let (mut client, program) = start(debugger, "quote south 950 3", "surcharge");
    client.call("step_out", json!({})).has(format!("returned 12, by the return at line {}\n", program.line("twelve")));
    client.call("run", json!({ "args": "quote north 950 3" }));
    client.call("step_out", json!({})).has(format!("returned 30, by the return at line {}\n", program.line("north")));
    client.call("run", json!({ "args": "quote south 1 3" }));
    client.call("step_out", json!({})).has(format!("returned 0, by the return at line {}\n", program.line("plain")));

    let program = fixture("early");
    client.call("launch", json!({ "program": program.path, "breakpoints": ["early"] }));
    client.call("step_out", json!({})).has(format!("returned 4, by the return at line {}\n", program.line("early")));
    client.call("launch", json!({ "program": program.path, "breakpoints": [program.at("halves")] }));
    client.call("disassemble", json!({})).has("] early, ").has("a copy of halved that was inlined into early");
}

fn a_step_with_a_count_lists_its_lines(debugger: Debugger) {
    let (mut client, program) = start(debugger, "quote south 950 3", "quote");
    let way = format!("lines on the way: {}, {}\n", program.at("base"), program.line("price"));
    client.call("step_over", json!({ "count": 3 })).at(program.at("counted")).has(way);
    client.call("step_over", json!({})).lacks("on the way");
}

fn a_stop_at_a_system_call(debugger: Debugger) {
    let (mut client, program) = start(debugger, "files", "syscall openat");
    let second = client.call("continue", json!({})).at(program.at("opens"));
    second.has("breakpoint 1: calling openat(AT_FDCWD, \"/no/such/file\", 0x0, 0)");
    client.call("continue", json!({})).is("exited");
    let trace = client.call("trace", json!({ "location": "syscall openat", "expressions": ["name[1]"] })).is("exited");
    trace.has("2 hits").has(format!("\"/dev/null\", 0x0, 0) | main at {} | 'd'", program.at("opens")));
    client.refused("set_breakpoint", json!({ "location": "syscall opnat" })).has("did you mean openat");
}

fn a_system_call_that_blocks_holds_no_other_thread(debugger: Debugger) {
    let (mut client, _) = start(debugger, "threads 100 n", "main");
    client.call("trace", json!({ "location": "syscall futex" })).is("exited").has("code 0");
}

fn output_without_a_recording(debugger: Debugger) {
    let (mut client, program) = start(debugger, "quote south 950 3", "main");
    let stop = client.call("continue", json!({ "until": "output price=207" })).at(program.at("printed"));
    assert_eq!(stop.text.contains("an earlier statement may have"), Target::chosen() != Target::Recorded);
}

fn a_local_is_not_shown_before_its_line(debugger: Debugger) {
    let (mut client, program) = start(debugger, "crash", "main");
    let declared = format!("pricing.cpp:{}", program.line("crashes") - 2);
    client.call("continue", json!({ "until": declared })).lacks("\n  nowhere = ");
}
