//! Programs with ordinary habits that debuggers get wrong, and files that are not what they seem.

use crate::support::processes::{Outsider, eventually, status};
use crate::support::*;
use serde_json::json;
use std::process::{Command, Stdio};

scenarios![
    signals_act_as_without_a_debugger,
    a_main_thread_that_ends_first,
    an_exec_by_another_thread,
    operators_and_const_methods,
    one_program_after_another,
    damaged_files_get_their_own_cause,
];

fn signals_act_as_without_a_debugger(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.call("launch", json!({ "program": habits.path, "args": "pipe" })).has("received SIGPIPE");
    client.call("continue", json!({})).has("killed by SIGPIPE");
    client.call("run", json!({ "args": "suspend" })).has("received SIGTSTP");
    client.call("continue", json!({})).has("exited with code 0");
    client.call("run", json!({ "args": "trap" })).has("received SIGTRAP").has("it will not run");
    client.call("continue", json!({})).has("exited with code 0").lacks("handled");
}

fn a_main_thread_that_ends_first(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.call("launch", json!({ "program": habits.path, "args": "headless" })).has("waiting for stdin in read_input");
    let outsider = Outsider(Command::new(&habits.path).arg("headless").stdin(Stdio::piped()).spawn().unwrap());
    eventually("its main thread ends", || status(outsider.0.id(), "State").unwrap().starts_with('Z'));
    client.refused("attach", json!({ "pid": outsider.0.id() })).has("its main thread has ended");
}

fn an_exec_by_another_thread(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    let launched =
        client.call("launch", json!({ "program": habits.path, "args": ["thread exec"], "stop_at_entry": true }));
    if debugger == Debugger::Gdb
        || Target::chosen() == Target::Recorded
        || launched.number_after("debugger: LLDB ") <= 14
    {
        client.call("continue", json!({})).has("exited with code 0").has("echoed");
        return;
    }
    // Later versions of LLDB lose the process, and leave it stopped.
    client.call("continue", json!({ "timeout": 0.01 }));
    eventually("it has become echo", || status(launched.pid(), "Name").is_some_and(|name| name == "echo"));
    client.try_call("interrupt", json!({})).is("running").has("the debugger holds the program").has("backend=\"gdb\"");
}

fn operators_and_const_methods(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    let breakpoints = ["Table::operator()", "Table::operator []", "Table::size(int)", "none(void)"];
    client
        .call("launch", json!({ "program": habits.path, "args": "names", "breakpoints": breakpoints }))
        .has("#0 Table::operator() ")
        .lacks("pending");
    for function in ["Table::operator[]", "Table::size", "none"] {
        client.call("continue", json!({})).has(format!("#0 {function} "));
    }
    client.call("set_breakpoint", json!({ "location": "Table::size(double)" })).has("is pending");
    client
        .refused("evaluate", json!({ "expression": format!("{}1", "sizeof ".repeat(1100)) }))
        .is("paused")
        .has("in parts");
}

fn one_program_after_another(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.shell(&format!(
        "echo 'void _start() {{ *(volatile int*)0 = 1; }}' > small.c; gcc -g -m32 -nostdlib -static small.c -o small
        cp {} 'two\nlines'; printf '#!/bin/sh\\nexec {} pipe\\n' > inner; echo \"#!$PWD/inner\" > outer; chmod +x inner outer",
        habits.path, habits.path
    ));
    client.call("launch", json!({ "program": "./two\nlines", "args": "count" })).has("exited with code 0");
    client.call("evaluate", json!({ "expression": "flag + 1" })).has("= 2").has("the value in its file");
    client.call("launch", json!({ "program": "./small" })).has("SIGSEGV").has("small.c:1");
    client.call("launch", json!({ "program": "./outer" })).has("received SIGPIPE");
}

fn damaged_files_get_their_own_cause(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.shell(&format!(
        "head -c 3000 {0} > short; mkfifo fifo; echo \"#!$PWD/loop\" > loop; chmod +x short loop
        (head -c 16 {0}; printf '\\4\\0'; tail -c +19 {0} | head -c 100) > core
        echo 'int main() {{}}' > a.c; gcc a.c -Wl,--dynamic-linker=/no/ld.so -o foreign",
        habits.path
    ));
    for (program, cause) in [
        ("./short", "is cut short"),
        ("./fifo", "not a regular file"),
        ("./loop", "one script too many"),
        ("./core", "is a core file"),
        ("./foreign", "needs the loader /no/ld.so"),
    ] {
        client.refused("launch", json!({ "program": program })).has(cause);
    }
    client.refused("launch", json!({ "program": habits.path, "core_file": "core" })).has("is cut short");
}
