//! What was true a moment ago is not reported once the program, its memory or its files have moved on.

use crate::support::processes::{Outsider, eventually};
use crate::support::*;
use serde_json::json;
use std::process::Command;

scenarios![
    a_large_programs_index_is_kept_for_its_latest_build,
    bytecode_is_kept_once_and_only_for_lldb,
    a_watchpoint_ends_with_its_frame,
    a_watchpoint_knows_of_writes_that_it_did_not_see,
    a_watchpoint_ends_with_its_library_or_program,
    a_write_at_the_moment_of_another_stop_is_reported,
    a_rebuild_leaves_the_running_program_alone,
    a_raw_step_passes_a_library_load,
    a_library_that_is_loaded_again,
    a_library_that_is_rebuilt,
    attaching_after_a_rebuild,
    raw_temporary_breakpoints_and_conditions,
];

/// Builds `NAME.so`, whose `work` adds to the global `NAME` on line `line`.
fn plugin(client: &Client, name: &str, line: usize, factor: u32) {
    let source = format!(
        "{}int {name}; int work(int n) {{\n  {name} += n * {factor};\n  return {name};\n}}\n",
        "\n".repeat(line - 2)
    );
    std::fs::write(client.file(format!("{name}.c")), source).unwrap();
    let mut compiler = Target::chosen().compiler(Toolchain::Gcc);
    compiler.args(["-g", "-shared", "-fPIC", "-xc", &format!("{name}.c"), "-o", &format!("{name}.so")]);
    assert!(compiler.current_dir(client.file("")).status().unwrap().success());
}

fn a_watchpoint_ends_with_its_frame(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    let breakpoints = [habits.at("leaf"), habits.at("thrower")];
    client.call("launch", json!({ "program": habits.path, "args": "locals", "breakpoints": breakpoints }));
    client.call("set_watchpoint", json!({ "variable": "own" }));
    client.call("continue", json!({})).at(habits.at("thrower")).has("watchpoint 3 was deleted");
    client.call("set_watchpoint", json!({ "variable": "own" }));
    client.call("continue", json!({})).has("exited with code 0").has("watchpoint 4 was deleted");
}

fn a_watchpoint_knows_of_writes_that_it_did_not_see(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.call("launch", json!({ "program": habits.path, "args": "count", "breakpoints": [habits.at("set")] }));
    client.call("set_watchpoint", json!({ "variable": "flag" }));
    client.call("evaluate", json!({ "expression": "flag = 0" }));
    client.call("continue", json!({})).has("flag = 1 (was 0)");
    assert_eq!(client.value("raise_flag()"), "9");
    client.call("continue", json!({})).has("flag = 2 (was 9)");
    client.call("trace", json!({ "location": habits.at("count"), "expressions": ["flag"], "max_hits": 3 }));
    client.call("continue", json!({})).has("flag = 5 (was 4)");
}

fn a_watchpoint_ends_with_its_library_or_program(debugger: Debugger) {
    let (mut client, habits, sums) = (Client::new(debugger), fixture("habits"), fixture("sums"));
    plugin(&client, "first", 2, 1);
    plugin(&client, "other", 2, 100);
    client.call(
        "launch",
        json!({ "program": habits.path, "args": "plugins ./first.so ./other.so", "breakpoints": ["first.c:3"] }),
    );
    client.call("set_watchpoint", json!({ "variable": "first" }));
    client.call("continue", json!({})).has("exited with code 0").lacks("(was");
    if Target::chosen() == Target::Windows {
        return;
    }
    client.call(
        "launch",
        json!({ "program": habits.path, "args": ["exec", sums.path], "breakpoints": [habits.at("set"), "square"] }),
    );
    client.call("set_watchpoint", json!({ "variable": "flag" }));
    client.call("continue", json!({})).at(sums.at("square")).has("the program that held `flag` has executed another");
}

fn a_write_at_the_moment_of_another_stop_is_reported(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    client.call(
        "launch",
        json!({ "program": habits.path, "args": "lockstep", "breakpoints": [habits.at("set"), habits.at("lockstep")] }),
    );
    client.call("set_watchpoint", json!({ "variable": "flag" }));
    while client.call("continue", json!({})).state() == "paused" {}
    client.call("list_breakpoints", json!({})).has("writes to flag; enabled, 10 hits");
}

fn a_rebuild_leaves_the_running_program_alone(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    let install = format!("cp {} new; mv new app", habits.path);
    client.shell(&install);
    client.call("launch", json!({ "program": "./app", "args": "count", "breakpoints": [habits.at("set")] }));
    client.call("set_watchpoint", json!({ "variable": "flag" }));
    client.shell(&install);
    client.call("continue", json!({})).has("flag = 2 (was 1)");
    client.call("continue", json!({})).has("flag = 3 (was 2)");
}

fn a_raw_step_passes_a_library_load(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    plugin(&client, "first", 2, 1);
    client.call(
        "launch",
        json!({ "program": habits.path, "args": "plugins ./first.so", "breakpoints": [habits.at("load"), "work"] }),
    );
    client.call("raw_command", json!({ "command": "next" })).at(habits.at("loaded"));
}

fn a_library_that_is_loaded_again(debugger: Debugger) {
    let (mut client, habits) = (Client::new(debugger), fixture("habits"));
    plugin(&client, "first", 2, 1);
    plugin(&client, "other", 2, 100);
    client.call("launch", json!({ "program": habits.path, "args": "plugins ./first.so ./first.so ./other.so ./first.so", "stop_at_entry": true }));
    client.call("trace", json!({ "location": "work", "expressions": ["n"] })).has("4 hits");
    client.call("get_program_output", json!({ "stream": "stdout" })).has("got 2\n  got 3\n  got 400\n  got 5");
}

fn a_library_that_is_rebuilt(debugger: Debugger) {
    let mut client = Client::new(debugger);
    plugin(&client, "sum", 2, 1);
    client.shell("echo 'int work(int); int main() { return work(2); }' > app.c; gcc -g app.c $PWD/sum.so -o app");
    client
        .call("launch", json!({ "program": "./app", "breakpoints": ["work"] }))
        .has("breakpoint 1: work at sum.c:2")
        .at("sum.c:2");
    plugin(&client, "sum", 7, 3);
    client.refused("value_history", json!({ "expression": "sum" })).has("was rebuilt");
    client.call("run", json!({})).at("sum.c:7");
    client.call("step_over", json!({})).at("sum.c:8");
    assert_eq!(client.value("sum"), "6");
}

fn attaching_after_a_rebuild(debugger: Debugger) {
    let mut client = Client::new(debugger);
    plugin(&client, "sum", 2, 1);
    client.shell(
        "printf '#include <stdio.h>\\n#include <unistd.h>\\nint work(int);\\nvoid nap() {\\n usleep(1000);\\n}\\n' > app.c
        echo 'int main() { fopen(\"ready\", \"w\"); for (;;) nap(), work(0); }' >> app.c; gcc -g app.c $PWD/sum.so -o app",
    );
    let mut outsider = Outsider(Command::new(client.file("app")).current_dir(client.file("")).spawn().unwrap());
    eventually("it has started", || client.file("ready").exists());
    client.shell("echo 'void pad() {} void nap() {} int main() {}' > new.c; gcc -g new.c -o app");
    plugin(&client, "sum", 7, 3);
    client.call("launch", json!({ "program": "./app" })).is("exited");
    client.call("attach", json!({ "pid": outsider.0.id() })).has("sum.so was replaced");
    client.refused("set_breakpoint", json!({ "location": "sum.c:7" })).has("sum.so was replaced");
    client.call("set_breakpoint", json!({ "location": "nap" }));
    client.call("continue", json!({})).at("app.c:5");
    client.call("stop", json!({})).has("detached from");
    assert!(outsider.0.try_wait().unwrap().is_none());
}

fn raw_temporary_breakpoints_and_conditions(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": ["accumulate if limit > 0"] }));
    let unconditional = if debugger == Debugger::Gdb { "condition 1" } else { "breakpoint modify -c '' 1" };
    client.call("raw_command", json!({ "command": unconditional })).has("still has the condition `limit > 0`");
    client.call("raw_command", json!({ "command": "tbreak square" }));
    client.call("continue", json!({})).at(sums.at("square"));
    client.call("continue", json!({})).has("exited with code 0");
}

fn a_large_programs_index_is_kept_for_its_latest_build(debugger: Debugger) {
    let (folder, series) = (tempfile::tempdir().unwrap(), fixture("series"));
    let (padding, program) = (folder.path().join("padding.s"), folder.path().join("large"));
    std::fs::write(&padding, ".section .debug_padding\n.fill 17000000\n.section .note.GNU-stack\n").unwrap();
    let kept_after = |program: &str, flags: &[&str]| {
        let mut server = Target::chosen().server();
        server.args(debugger.flags()).args(flags).arg("--markers=en").env("XDG_CACHE_HOME", folder.path());
        let launch = json!({ "program": program, "args": "9 99", "breakpoints": [series.at("use")] });
        Client::spawn(&mut server).call("launch", launch).at(series.at("use"));
        let builds = std::fs::read_dir(folder.path().join("cpp-debugger-mcp/index")).into_iter().flatten();
        builds.map(|build| build.unwrap().path()).collect::<Vec<_>>()
    };
    let build = |flag| compile(&series.source, &program, Toolchain::Gcc, &[padding.to_str().unwrap(), flag]);
    let large = program.to_str().unwrap();
    build("-DFIRST");
    kept_after(large, &["--no-index-cache"]);
    assert!(!folder.path().join("cpp-debugger-mcp").exists());
    assert!(kept_after(&series.path, &[]).is_empty());
    let first = kept_after(large, &[]);
    assert_eq!((first.len(), &kept_after(large, &[])), (1, &first));
    assert!(first[0].read_dir().unwrap().count() > 0);
    build("-Og");
    let second = kept_after(large, &[]);
    assert!(second.len() == 1 && second != first);
}

fn bytecode_is_kept_once_and_only_for_lldb(debugger: Debugger) {
    let (folder, series) = (tempfile::tempdir().unwrap(), fixture("series"));
    let kept_after_a_run = || {
        let mut server = Target::chosen().server();
        server.args(debugger.flags()).arg("--markers=en").env("XDG_CACHE_HOME", folder.path());
        Client::spawn(&mut server).call("launch", json!({ "program": series.path, "args": "9 99" })).has("code 0");
        let files = walkdir::WalkDir::new(folder.path()).sort_by_file_name().into_iter().map(Result::unwrap);
        Vec::from_iter(files.filter(|file| file.file_type().is_file()).map(|file| file.into_path()))
    };
    let first = kept_after_a_run();
    assert_eq!(first.iter().any(|file| file.parent().unwrap().ends_with("lldb")), debugger == Debugger::Lldb);
    assert_eq!(kept_after_a_run(), first);
}
