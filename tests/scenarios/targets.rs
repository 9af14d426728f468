//! Processes that we did not launch, remote stubs and core files.

use crate::support::processes::{Outsider, eventually, signal, status, tracer};
use crate::support::*;
use serde_json::json;
use std::process::{Command, Stdio};

scenarios![
    attach_break_detach,
    an_attached_process_survives_the_server,
    an_attached_process_survives_its_debugger,
    an_attached_process_is_not_left_stopped_by_half_a_pause,
    refusals_name_the_cause,
    remote_stub,
    core_files,
    values_in_core_files,
    diagnose_subcommand
];

/// Starts the copy of the gate fixture called `name`, which runs until the file `open` exists.
pub fn start_outside(client: &Client, name: &str) -> Outsider {
    Outsider(Command::new(client.file(name)).arg(client.file("open")).stdout(Stdio::null()).spawn().unwrap())
}

fn gate_outside(client: &Client) -> (Outsider, String) {
    let name = format!("gate{}", client.server.id());
    std::fs::copy(fixture("gate").path, client.file(&name)).unwrap();
    (start_outside(client, &name), name)
}

/// It would die of any breakpoint left in `twice`.
fn assert_unharmed(client: &Client, mut outsider: Outsider) {
    let pid = outsider.0.id();
    eventually("the debugger lets go", || tracer(pid) == 0);
    let naps = || status(pid, "voluntary_ctxt_switches").unwrap().parse::<u64>().unwrap();
    let before = naps();
    eventually("it runs on", || naps() > before + 3 || outsider.0.try_wait().unwrap().is_some());
    std::fs::write(client.file("open"), "").unwrap();
    assert_eq!(outsider.0.wait().unwrap().code(), Some(0));
}

fn attach_break_detach(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let (outsider, name) = gate_outside(&client);
    client.call("attach", json!({ "process_name": name })).has("[debugger #0]").is("paused");
    client.call("set_breakpoint", json!({ "location": "twice" }));
    client.call("continue", json!({})).at(gate.at("twice"));
    client.call("set_watchpoint", json!({ "variable": "rounds", "frame": 1 }));
    client.refused("value_history", json!({ "expression": "n" })).has("debug_set_watchpoint");
    client.refused("load", json!({ "executable_path": gate.path })).has("attached");
    client.call("detach", json!({ "debugger_id": 0 })).is("not-started").has("runs on");
    assert_unharmed(&client, outsider);
}

fn an_attached_process_survives_the_server(debugger: Debugger) {
    for (ending, is_running) in
        [("stop", true), ("end of input", false), ("SIGTERM", true), ("SIGKILL", false), ("SIGKILL", true)]
    {
        let mut client = Client::new(debugger);
        let (outsider, _) = gate_outside(&client);
        client.call("attach", json!({ "pid": outsider.0.id() }));
        client.call(
            "set_breakpoint",
            json!({ "location": "twice", "condition": if is_running { "n == 5" } else { "n == 1" } }),
        );
        client.call("continue", json!({ "timeout": if is_running { 0.1 } else { 80.0 } })).is(if is_running {
            "running"
        } else {
            "paused"
        });
        match ending {
            "stop" => drop(client.call("stop", json!({})).has("detached from")),
            "end of input" => client.close_input(),
            name => signal(client.server.id(), name),
        }
        assert_unharmed(&client, outsider);
    }
}

fn an_attached_process_survives_its_debugger(debugger: Debugger) {
    let gate = fixture("gate");
    for fault in ["SIGKILL", "SIGSTOP"] {
        let mut client = Client::new(debugger);
        let (outsider, _) = gate_outside(&client);
        client.call("attach", json!({ "pid": outsider.0.id() }));
        client.call("set_breakpoint", json!({ "location": gate.at("after") }));
        client.call("continue", json!({ "timeout": 0.1 })).is("running");
        signal(client.debugger_pid(), fault);
        client.try_call("list_breakpoints", json!({}));
        client.call("get_pending_output", json!({ "wait": 80 })).is("exited").has("with the breakpoints taken out");
        assert_unharmed(&client, outsider);
    }
}

fn an_attached_process_is_not_left_stopped_by_half_a_pause(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let (outsider, _) = gate_outside(&client);
    let pid = client.call("attach", json!({ "pid": outsider.0.id() })).pid();
    client.call("continue", json!({ "timeout": 0.1 })).is("running");
    let victims = [client.debugger_pid(), tracer(pid)];
    victims.iter().for_each(|victim| signal(*victim, "SIGSTOP"));
    let interrupt = client.send("interrupt", json!({}));
    eventually("our signal arrives", || status(pid, "State").unwrap().starts_with('t'));
    victims.iter().for_each(|victim| signal(*victim, "SIGKILL"));
    client.reply(interrupt).is("exited");
    assert_unharmed(&client, outsider);
}

fn refusals_name_the_cause(debugger: Debugger) {
    let (mut client, mut other) = (Client::new(debugger), Client::new(debugger));
    let (first, name) = gate_outside(&client);
    let second = start_outside(&client, &name);
    client
        .refused("attach", json!({ "process_name": name }))
        .has("2 processes")
        .has(first.0.id().to_string())
        .has(second.0.id().to_string());
    client.refused("attach", json!({ "pid": i32::MAX })).has("there is no process");
    client.refused("attach", json!({})).has("exactly one of");
    other.call("attach", json!({ "pid": first.0.id() }));
    client.refused("attach", json!({ "pid": first.0.id() })).has("already traced by");
    other.refused("attach", json!({ "pid": first.0.id() })).has("debugger_id=0");
    other.call("stop", json!({}));
}

fn remote_stub(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let address = format!("127.0.0.1:{port}");
    client.refused("attach", json!({ "remote": "| cat" })).has("HOST:PORT");
    let mut stub =
        if debugger == Debugger::Gdb { Command::new("gdbserver") } else { Command::new(tool("lldb-server")) };
    stub.args((debugger == Debugger::Lldb).then_some("gdbserver"))
        .args([&address, &gate.path])
        .arg(client.file("open"));
    let stub = Outsider(stub.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually("the stub listens", || {
        ["tcp", "tcp6"].iter().any(|table| {
            std::fs::read_to_string(format!("/proc/net/{table}"))
                .unwrap_or_default()
                .lines()
                .any(|line| line.contains(&format!(":{port:04X} ")) && line.contains(" 0A "))
        })
    });
    client.call("attach", json!({ "remote": address, "program": gate.path })).is("paused");
    client.call("continue", json!({ "until": gate.at("gate") })).at(gate.at("gate")).has("alive = 4242");
    client.call("continue", json!({ "timeout": 0.1 })).is("running");
    client.call("interrupt", json!({})).has("interrupted");
    // A stub that is held up gets the interrupt many times over, and the program must still stop only once.
    client.call("continue", json!({ "timeout": 0.1 })).is("running");
    signal(stub.0.id(), "SIGSTOP");
    client.refused("interrupt", json!({})).is("running").has("The interrupt stands");
    signal(stub.0.id(), "SIGCONT");
    client.call("get_pending_output", json!({ "wait": 80 })).is("paused").has("interrupted");
    std::fs::write(client.file("open"), "").unwrap();
    client.call("continue", json!({})).has("exited with code 0");
}

/// Where the kernel sends core files elsewhere, or writes none, GDB makes this one too.
pub fn core_of(client: &Client, program: &str, stop_at: Option<&str>) -> std::path::PathBuf {
    let folder = tempfile::tempdir_in(client.file("")).unwrap().keep();
    if stop_at.is_none() {
        Command::new("sh")
            .args(["-c", "ulimit -c unlimited; exec \"$0\"", program])
            .current_dir(&folder)
            .output()
            .unwrap();
    }
    let written = || folder.read_dir().unwrap().next().map(|entry| entry.unwrap().path());
    written().unwrap_or_else(|| {
        let breakpoint = format!("break {}", stop_at.unwrap_or("_exit"));
        Command::new("gdb")
            .args(["-nx", "-batch", "-ex", &breakpoint, "-ex", "run", "-ex", "gcore core", program])
            .current_dir(&folder)
            .output()
            .unwrap();
        written().unwrap()
    })
}

fn core_files(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let corpus = |name: &str| build(repository(&format!("tests/corpus/{name}.cpp")), Toolchain::Gcc, &["-O0"]);
    let (crash, types) = (corpus("null_in_thread"), fixture("types"));
    let core = core_of(&client, &crash.path, None);
    client
        .call("launch", json!({ "program": crash.path, "core_file": core }))
        .at(crash.at("here"))
        .has("SIGSEGV writing 0x0")
        .lacks("note:")
        .lacks("debug_continue");
    client.call("thread_list", json!({})).has("2 threads");
    client.refused("continue", json!({})).has("a core file is a snapshot");
    client.call("launch", json!({ "program": types.path, "core_file": core })).has("not made by this build");
    client.refused("launch", json!({ "program": types.path, "core_file": types.path })).has("not a core file");
    for (name, finding) in [
        ("uncaught", "uncaught std::out_of_range: \"map::at\""),
        ("failed_assert", "`argc == 5` failed"),
        ("recursion", "dive calls itself"),
    ] {
        let program = corpus(name);
        let core = core_of(&client, &program.path, None);
        client
            .call("launch", json!({ "program": program.path, "core_file": core }))
            .at(program.at("here"))
            .has(finding);
    }
}

/// Nothing can be called here, so this also shows that no value owes anything to the program's own code.
fn values_in_core_files(debugger: Debugger) {
    for toolchain in Toolchain::among(&[Toolchain::Gcc, Toolchain::Clang, Toolchain::ClangLibcxx]) {
        let (mut client, types) = (Client::new(debugger), fixture_with("types", toolchain, &[]));
        let core = core_of(&client, &types.path, Some("done"));
        client.call("start", json!({}));
        client.call("load", json!({ "executable_path": types.path, "core_file": core })).is("paused");
        crate::inspection::check_values(&mut client, &types);
    }
}

fn diagnose_subcommand(debugger: Debugger) {
    let client = Client::new(debugger);
    let diagnose = |args: &[&str]| {
        let output = Command::new(BINARY).args(debugger.flags()).arg("diagnose").args(args).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let crash = build(repository("tests/corpus/null_read.cpp"), Toolchain::Gcc, &["-O0"]);
    let (code, report) = diagnose(&["--core", core_of(&client, &crash.path, None).to_str().unwrap()]);
    assert!(code == 1 && report.starts_with("crashed: SIGSEGV reading 0x8"), "{report}");
    let (outsider, _) = gate_outside(&client);
    let (code, report) = diagnose(&["--pid", &outsider.0.id().to_string()]);
    assert!(code == 0 && report.contains("gate.cpp:"), "{report}");
    assert_unharmed(&client, outsider);
    assert_eq!(diagnose(&["--run-timeout=0.2", &fixture("gate").path, "/never"]).0, 3);
    assert_eq!(diagnose(&[&fixture("echo").path]).0, 0);
    // Its input stays open and silent.
    let mut command = Command::new(BINARY);
    command.args(debugger.flags()).args(["diagnose", "--run-timeout=2", &fixture("echo").path]);
    let mut waiting = command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null()).spawn().unwrap();
    let _open = waiting.stdin.take();
    assert_eq!(waiting.wait().unwrap().code(), Some(3));
    assert_eq!(diagnose(&["/no/such/program"]).0, 2);
}
