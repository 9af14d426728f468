//! Things that die, freeze or are forbidden. Dropping a client checks that nothing survives it.

use crate::support::processes::{eventually, is_alive, signal, tracer};
use crate::support::*;
use serde_json::json;
use std::process::Command;

scenarios![
    nothing_survives_the_server,
    a_dead_debugger_is_rebuilt,
    a_frozen_debugger_is_ended,
    a_killed_program_or_tracer,
    a_program_that_is_overwritten,
    a_hostile_environment,
    a_crash_among_threads_runs_to_its_end,
    containers,
    no_debugger,
    a_librarys_debug_info_changes_no_frame_of_a_call,
];

fn nothing_survives_the_server(debugger: Debugger) {
    for ending in ["end of input", "SIGINT", "SIGTERM", "SIGKILL"] {
        let (mut client, family) = (Client::new(debugger), fixture("family"));
        client.send("launch", json!({ "program": family.path, "args": "daemon" }));
        let daemon = client.await_output("daemon ").number_after("  daemon ") as u32;
        if ending == "end of input" {
            client.close_input()
        } else {
            signal(client.server.id(), ending)
        }
        eventually("the daemon ends", || !is_alive(daemon));
    }
}

fn a_dead_debugger_is_rebuilt(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let pid =
        client.call("launch", json!({ "program": gate.path, "args": "never", "breakpoints": [gate.at("gate")] })).pid();
    let victim = client.debugger_pid();
    client
        .call("launch", json!({ "program": gate.path, "args": "never", "stop_at_entry": true, "new_instance": true }));
    let waiting = client.send("continue", json!({}));
    eventually("it runs", || client.call("get_pending_output", json!({})).state() == "running");
    signal(victim, "SIGKILL");
    client.reply(waiting).is("exited").has("the debugger died").has("SIGKILL");
    eventually("the program ends", || !is_alive(pid));
    client.call("get_program_output", json!({})).has("at the gate");
    client.call("step_over", json!({ "debugger_id": 1 })).is("paused");
    client.call("run", json!({ "args": "never" })).at(gate.at("gate")).has("breakpoint 1");
}

fn a_frozen_debugger_is_ended(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": ["square"] }));
    signal(client.debugger_pid(), "SIGSTOP");
    client.refused("thread_list", json!({})).is("exited").has("gave no answer");
    client.call("run", json!({})).at(sums.at("square"));
    signal(client.debugger_pid(), "SIGSTOP");
}

fn a_killed_program_or_tracer(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let run = json!({ "args": "never" });
    let pid =
        client.call("launch", json!({ "program": gate.path, "args": "never", "breakpoints": [gate.at("gate")] })).pid();
    signal(pid, "SIGKILL");
    eventually("the server sees it", || client.call("get_pending_output", json!({})).state() == "exited");
    let pid = client.call("run", run.clone()).at(gate.at("gate")).pid();
    let waiting = client.send("continue", json!({}));
    eventually("it runs", || client.call("get_pending_output", json!({})).state() == "running");
    signal(tracer(pid), "SIGKILL");
    client.reply(waiting).is("exited");
    eventually("the program ends", || !is_alive(pid));
    let pid = client.call("run", run.clone()).at(gate.at("gate")).pid();
    signal(tracer(pid), "SIGKILL");
    eventually("the server sees it", || client.try_call("get_pending_output", json!({})).state() == "exited");
    eventually("the program ends", || !is_alive(pid));
    client.call("run", run).at(gate.at("gate"));
}

/// `cp` writes into the file that the server has mapped, where a linker would replace it.
fn a_program_that_is_overwritten(debugger: Debugger) {
    let (mut client, types, gate) = (Client::new(debugger), fixture("types"), fixture("gate"));
    std::fs::copy(&types.path, client.file("app")).unwrap();
    client.call("launch", json!({ "program": "./app" })).is("exited");
    std::fs::copy(&gate.path, client.file("app")).unwrap();
    client.call("find_symbol", json!({ "pattern": "twice" })).has("function twice(int)");
    client.call("run", json!({ "args": ".", "stop_at_entry": true })).has("gate.cpp:");
}

fn a_hostile_environment(debugger: Debugger) {
    let (home, sums) = (tempfile::tempdir().unwrap(), fixture("sums"));
    [".gdbinit", ".lldbinit"].iter().for_each(|name| std::fs::write(home.path().join(name), "quit\n").unwrap());
    // Another Python comes first on PATH, as under pyenv or conda, and its library is of no use to a debugger.
    let script = "mkdir bin; cp /bin/false bin/python3
        for minor in $(seq 8 16); do mkdir -p lib/python3.$minor/lib-dynload; touch lib/python3.$minor/os.py; done";
    assert!(Command::new("sh").args(["-ec", script]).current_dir(&home).status().unwrap().success());
    let mut command = Command::new(BINARY);
    command
        .args(debugger.flags())
        .arg("--markers=en")
        .env("PATH", format!("{}/bin:{}", home.path().display(), std::env::var("PATH").unwrap()))
        .env("HOME", home.path())
        .env("PYTHONHOME", home.path())
        .env("SHELL", "/bin/false")
        .env("LC_ALL", "de_DE.UTF-8")
        .env("LANGUAGE", "de");
    Client::spawn(&mut command)
        .call("launch", json!({ "program": sums.path, "breakpoints": ["square"] }))
        .at(sums.at("square"));
}

fn containers(debugger: Debugger) {
    let (deny, sums) = (fixture("deny"), fixture("sums"));
    let confined = |call: &str| {
        Client::spawn(Command::new(&deny.path).args([call, BINARY, "--markers=en"]).args(debugger.flags()))
    };
    let launch = json!({ "program": sums.path, "breakpoints": ["square"] });
    confined("ptrace").refused("launch", launch.clone()).has("--cap-add=SYS_PTRACE");
    confined("personality")
        .call("launch", launch)
        .at(sums.at("square"))
        .has("address randomisation cannot be switched off");
}

fn no_debugger(debugger: Debugger) {
    let start = |command: &mut Command| {
        Client::spawn(command.args(["--markers=en", "--backend", debugger.name()]))
            .refused("start", json!({}))
            .is("not-started")
            .has("install the package")
    };
    start(Command::new(BINARY).env("PATH", "/nowhere")).has("was not found");
    start(Command::new(BINARY).args([&format!("--{}", debugger.name()), "/bin/false"]))
        .has("/bin/false does not start");
}

/// The debuggers now and then lose this exit.
fn a_crash_among_threads_runs_to_its_end(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for _ in 0..10 {
        client
            .call("launch", json!({ "program": fixture("series").path, "args": "5000000 -4000000 2" }))
            .has("SIGSEGV");
        // The other thread may have crashed at the same moment.
        let mut reply = client.call("continue", json!({}));
        if reply.state() == "paused" {
            reply = client.call("continue", json!({}));
        }
        reply.is("exited").has("killed by SIGSEGV");
    }
}

/// With glibc's debug info, `abort` has an inlined call in it. An unknown name has that info read.
fn a_librarys_debug_info_changes_no_frame_of_a_call(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <cstdlib>\nint main() {\n  int kept = 41;\n  std::abort();\n}\n";
    std::fs::write(client.file("a.cpp"), source).unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, &[]);
    client.call("launch", json!({ "program": "./a" })).at("a.cpp:4");
    client.call("evaluate", json!({ "expressions": ["nowhere_to_be_found", "kept + 1"] })).has("kept + 1 = 42");
}
