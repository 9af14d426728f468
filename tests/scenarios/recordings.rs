//! Our own recorder: what it replays, and going back in it.

use crate::support::*;
use serde_json::json;

scenarios![
    whatever_comes_from_outside_is_replayed,
    optimised_threads_and_signals_are_replayed,
    the_table_of_calls_agrees_with_the_kernel,
    a_replay_that_differs_answers_nothing,
    a_second_run_is_recorded,
    a_history_names_the_kernel_the_debugger_and_equal_values,
    a_history_of_a_large_object,
    a_history_of_a_local_begins_with_its_call,
    the_last_of_many_writes,
    steps_backwards,
    going_forward_repeats_the_run,
    the_past_cannot_be_changed,
    a_crash_is_run_backwards,
    a_run_that_is_over_is_run_backwards,
    what_cannot_be_recorded_ends_the_recording,
    the_log_has_a_limit,
    an_interrupted_run_is_run_backwards,
    a_failed_connection_leaves_no_program,
    a_killed_checkpoint_is_named,
];

fn program() -> Fixture {
    fixture("recorded")
}

fn record(client: &mut Client, program: &Fixture, case: &str, breakpoints: &[String]) -> Reply {
    client.call("launch", json!({ "program": program.path, "args": case, "record": true, "breakpoints": breakpoints }))
}

fn back(client: &mut Client, tool: &str) -> Reply {
    client.call(tool, json!({ "reverse": true })).has("(in the past)")
}

fn history(client: &mut Client, expression: &str) -> Reply {
    client.call("value_history", json!({ "expression": expression }))
}

/// To find that nothing has written a variable, all of the run is replayed and checked.
fn replays(client: &mut Client, program: &Fixture, case: &str) {
    let printed = record(client, program, case, &[]).has("code 0").lacks("note:").number_after("\n  result ");
    history(client, "result").is("exited").has(format!("\n  {printed} (")).has("in this run");
    history(client, "untouched").has("untouched = 7").has("was not written in this run");
}

fn whatever_comes_from_outside_is_replayed(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    for case in "clocks chance files mapped memory locks spinning timer children server odd_mutexes".split(' ') {
        replays(&mut client, &program, case);
    }
}

fn optimised_threads_and_signals_are_replayed(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let program = match debugger {
        Debugger::Gdb => fixture_with("recorded", Toolchain::Gcc, &["-O2", "-static"]),
        Debugger::Lldb => fixture_with("recorded", Toolchain::Clang, &["-O2", "-no-pie"]),
    };
    for case in ["files", "locks", "spinning", "timer"] {
        replays(&mut client, &program, case);
    }
}

fn the_table_of_calls_agrees_with_the_kernel(debugger: Debugger) {
    let mut client = Client::new(debugger);
    record(&mut client, &fixture("system_calls"), "", &[]).has("code 0").lacks("recording has ended");
    history(&mut client, "untouched").has("was not written in this run");
}

fn a_replay_that_differs_answers_nothing(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "made_code", &[program.at("end")]).at(program.at("end"));
    client.refused("value_history", json!({ "expression": "result" })).has("the replay differs from the recording");
    client.call("continue", json!({})).has("code 0");
}

/// No watchpoint would see these writes.
fn a_second_run_is_recorded(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    client.call("launch", json!({ "program": program.path, "args": "large", "breakpoints": ["set"] }));
    client
        .call("value_history", json!({ "expression": "table", "last": 200 }))
        .has("2 changes in a second run")
        .has("table.cells[3] = 1 (was 0)")
        .has("table.cells[39] = 0 (unchanged)");
    client.call("launch", json!({ "program": program.path, "args": "piped", "breakpoints": [program.at("end")] }));
    history(&mut client, "result").has("1 change in a second run").has("  7 (was 0), thread 1: the kernel, in ");
    // Its recording ends early, so it is watched.
    client.call("launch", json!({ "program": program.path, "args": "unknown", "breakpoints": [program.at("end")] }));
    history(&mut client, "result").has("1 change in a second run").has("  5 (was 0)");
}

fn a_history_names_the_kernel_the_debugger_and_equal_values(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "files", &["set".into()]);
    client.call("evaluate", json!({ "expression": "result = 1234" }));
    client.call("evaluate", json!({ "expression": "set(1234)" }));
    history(&mut client, "result")
        .has("3 writes in this run")
        .has(format!("from files at {}", program.source.display()))
        .has("thread 1: the kernel, in ")
        .has("thread 1: the debugger, at a stop in set(")
        .has("1234 (unchanged), thread 1: set(value=1234)");
    let printed = client.call("continue", json!({})).has("code 0").number_after("\n  result ");
    history(&mut client, "result").has("4 writes").has(format!("\n  {printed} (was 1234)"));
}

fn a_history_of_a_large_object(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "large", &["set".into()]);
    let found = client.call("value_history", json!({ "expression": "table", "last": 200 }));
    let lines: Vec<&str> = found.text.lines().filter(|line| line.starts_with("  ")).collect();
    assert!(lines[0].contains("table.cells[3] = 1 (was 0)") && lines[0].contains(&program.at("cell")));
    assert!(lines[1].contains("table.cells[3] = 0 (was 1)") && lines[1].contains(&program.at("wipes")));
    assert!(lines[2].contains("table.cells[39] = 0 (unchanged)") && lines[2].contains(&program.at("same")));
    assert_eq!(lines.len(), 3);
}

fn a_history_of_a_local_begins_with_its_call(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "steps", &[program.at("fourth")]);
    history(&mut client, "levels").has("1 write in this run").has(program.at("third"));
}

fn the_last_of_many_writes(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "hot", &[program.at("after hot")]);
    let last: u64 = client.value("last").parse().unwrap();
    history(&mut client, "result")
        .has("the last 10 writes in this run, oldest first; there are earlier")
        .has(format!("{last} (was {}) in 10", last - 10));
    back(&mut client, "step_over");
    back(&mut client, "step_over").at(program.at("hot"));
    assert_eq!(client.value("i"), last.to_string());
    client.call("set_watchpoint", json!({ "variable": "result" }));
    back(&mut client, "continue").at(program.at("hot")).has(format!("result = {} (was {})", last - 2, last - 1));
    client.call("continue", json!({})).has(format!("result = {} (was {})", last - 1, last - 2));
}

fn steps_backwards(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "steps", &[program.at("fourth")]).lacks("in the past");
    back(&mut client, "step_over").at(program.at("third"));
    client.call("step_over", json!({ "reverse": true, "count": 2 })).at(program.at("first"));
    client.call("step_into", json!({})).has("#0 triple").has("(in the past)");
    back(&mut client, "step_out").at(program.at("first"));
    client.call("continue", json!({})).at(program.at("fourth")).lacks("in the past").lacks("hit 2");

    client.call("step_into", json!({ "reverse": true, "count": 2 })).at(program.at("adds")).has("levels = 5");
    back(&mut client, "step_over").at(program.at("recurses"));
    back(&mut client, "step_over").at(program.at("tests"));
    assert_eq!(client.value("levels"), "5");
    back(&mut client, "step_over").at(program.at("third"));
    let pc = client.value("$pc");
    client.call("step_over", json!({ "reverse": true, "instruction": true })).at(program.at("second"));
    client.call("step_over", json!({ "instruction": true }));
    assert_eq!(client.value("$pc"), pc);
    back(&mut client, "continue").has("edge of the recording").has("#0 main");
}

fn going_forward_repeats_the_run(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "locks", &["set".into()]);
    let value = client.value("value");
    client
        .call("continue", json!({ "reverse": true, "until": "clocks" }))
        .has("edge of the recording (in the past), with no hit of clocks on the way");
    client.call("continue", json!({})).at(program.at("set"));
    back(&mut client, "continue").has("edge of the recording");
    client.call("continue", json!({ "until": "locks" })).has("(in the past)");
    client.call("continue", json!({})).at(program.at("set")).has(format!("value = {value}\n"));
    client.call("continue", json!({})).is("exited").has(format!("result {value}\n"));
}

fn the_past_cannot_be_changed(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "steps", &[program.at("fourth")]);
    assert_eq!(client.value("triple(4)"), "12");
    back(&mut client, "step_over");
    for assignment in ["first = 1", "first += 1", "++first"] {
        client.refused("evaluate", json!({ "expression": assignment })).has("in the past");
    }
    for _ in 0..2 {
        assert_eq!(client.value("triple(5)"), "15");
        assert_eq!(client.value("untouched"), "8");
    }
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("continue", json!({})).has("result 12");
    assert_eq!(client.value("untouched"), "9");
}

fn a_crash_is_run_backwards(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "crash", &[]).at(program.at("crashes")).has("SIGSEGV").has("null");
    client.call("continue", json!({ "reverse": true, "until": "set" })).at(program.at("set"));
    client.call("continue", json!({})).at(program.at("crashes")).has("SIGSEGV").lacks("in the past");
    client.call("continue", json!({})).has("killed by SIGSEGV");
    history(&mut client, "result").has("1 write").has("from crash");
}

fn a_run_that_is_over_is_run_backwards(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    let printed = record(&mut client, &program, "chance", &[]).number_after("\n  result ");
    assert_eq!(client.value("result"), printed.to_string());
    client.refused("continue", json!({})).is("exited").has("reverse=true");
    client.refused("value_history", json!({ "expression": "value" })).has("goes back to where it is in scope");
    for _ in 0..2 {
        client.call("continue", json!({ "reverse": true, "until": "set" })).has(format!("value = {printed}\n"));
        client.call("continue", json!({})).has("code 0").lacks("result ");
    }
    back(&mut client, "step_over").has("#0 main");
    client.call("run", json!({ "args": "steps" })).has("result 12");
}

fn what_cannot_be_recorded_ends_the_recording(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    record(&mut client, &program, "ring", &[program.at("end")]).has("the recording has ended").has("io_uring_setup");
    client.refused("value_history", json!({ "expression": "result" })).has("ended before this moment");
    back(&mut client, "continue").at(program.at("unrecordable")).has("the last moment that was recorded");
    history(&mut client, "result").has("result = 1 ").has("1 write");
    client.call("continue", json!({})).at(program.at("end")).has("where the program is now");
    client.call("continue", json!({})).has("code 0");
}

fn the_log_has_a_limit(debugger: Debugger) {
    let (mut client, program) = (Client::with(debugger, &["--recording-limit=1"]), program());
    record(&mut client, &program, "clocks", &[]).has("code 0").has("\n  result ").has("at the limit of 1 MiB");
}

fn an_interrupted_run_is_run_backwards(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), program());
    let launch = json!({ "program": program.path, "args": "endless", "record": true, "timeout": 0.1 });
    client.call("launch", launch).is("running");
    client.await_output("counting");
    let count = |client: &mut Client| client.value("result").parse::<u64>().unwrap();
    client.call("interrupt", json!({})).is("paused");
    while count(&mut client) < 100 {
        client.call("continue", json!({ "timeout": 0.1 }));
        client.call("interrupt", json!({}));
    }
    let reached = count(&mut client);
    history(&mut client, "result").has(format!("{reached} (was {}) in 10 writes", reached - 10));
    client.call("set_watchpoint", json!({ "variable": "result" }));
    back(&mut client, "continue").has(format!("result = {} (was {reached})", reached - 1));
}

fn a_failed_connection_leaves_no_program(debugger: Debugger) {
    let (init, program) = (tempfile::NamedTempFile::new().unwrap(), program());
    std::fs::write(&init, "set architecture i386\n").unwrap();
    let mut client = Client::with(debugger, &["--init-file", init.path().to_str().unwrap()]);
    client.refused("launch", json!({ "program": program.path, "args": "steps", "record": true })).has("packet");
    processes::eventually("only the server is left", || client.processes().len() == 1);
}

fn a_killed_checkpoint_is_named(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let pid = client.call("launch", json!({ "program": sums.path, "record": true, "breakpoints": ["square"] })).pid();
    let copies = |client: &Client| {
        let is_copy = |other: &u32| *other != pid && processes::status(*other, "Name").as_deref() == Some("sums");
        Vec::from_iter(client.processes().into_iter().filter(is_copy))
    };
    let earlier = copies(&client);
    client.call("calls", json!({}));
    for copy in copies(&client).into_iter().filter(|copy| !earlier.contains(copy)) {
        processes::signal(copy, "SIGKILL");
        processes::eventually("it is dead", || !processes::is_alive(copy));
    }
    client.refused("calls", json!({ "lines": true })).has("was killed from outside").is("paused");
    client.call("continue", json!({})).has("n = 2");

    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("launch", json!({ "program": sums.path, "record": true })).is("exited");
    for copy in copies(&client) {
        processes::signal(copy, "SIGKILL");
        processes::eventually("it is dead", || !processes::is_alive(copy));
    }
    client.refused("calls", json!({})).has("was killed from outside");
}
