//! Waits that can never end are named at once, and looking at the others does not disturb them.

use crate::support::processes::{await_sleep, eventually, status};
use crate::support::*;
use serde_json::json;
use std::process::{Command, Stdio};

scenarios![
    each_endless_wait_is_named,
    a_wait_that_a_signal_can_end_gets_no_verdict,
    a_pause_ends_no_system_call,
    nor_does_an_attach,
    a_call_that_a_pause_ends_is_named,
];

fn each_endless_wait_is_named(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let waits = fixture("waits");
    for (wait, words) in [
        ("condition", "thread 1 waits on the condition variable changed, in wait_for_change"),
        ("future", "waits on the future result"),
        ("latch", "thread 2 waits on the latch all"),
        ("semaphore", "waits on the semaphore posted"),
        ("upgrade", "waits on the shared_mutex table"),
        ("once", "waits on the call_once flag once"),
        ("static", "waits on the guard of the static setting::value"),
        ("pipe", "waits on a full pipe"),
        ("child", "is stuck too: reading descriptor"),
        ("robust", "special, held by thread 1"),
        ("inheriting", "special, held by thread 1"),
    ] {
        let launch = json!({ "program": waits.path, "args": format!("stuck_{wait}") });
        client.call("launch", launch).is("paused").has("] deadlock: ").has(words).within(2000);
        client.call("continue", json!({})).is("paused").has(words);
    }
}

fn launch_until_asleep(client: &mut Client, wait: &str) -> u32 {
    let pid = client.call("launch", json!({ "program": fixture("waits").path, "args": wait, "timeout": 0.1 })).pid();
    client.await_output("ready");
    await_sleep(pid);
    pid
}

fn a_wait_that_a_signal_can_end_gets_no_verdict(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for (wait, why) in [
        ("handler", "seems stuck, and only a signal that it handles can wake it: SIGUSR1"),
        ("alarm", "is unknown, since it may have set a timer or an alarm"),
    ] {
        launch_until_asleep(&mut client, wait);
        client.call("diagnose", json!({})).is("running").has(why).lacks("deadlock");
        client.call("interrupt", json!({})).is("paused").lacks("deadlock");
    }
}

fn a_pause_ends_no_system_call(debugger: Debugger) {
    for (wait, result) in [("epoll", "result 1"), ("socket", "result 1"), ("write", "result 300000")] {
        let mut client = Client::new(debugger);
        let pid = launch_until_asleep(&mut client, wait);
        let switches = status(pid, "voluntary_ctxt_switches");
        client.call("diagnose", json!({})).is("running").has("it was not stopped");
        assert_eq!(status(pid, "voluntary_ctxt_switches"), switches);
        for _ in 0..2 {
            client.call("interrupt", json!({})).is("paused");
            client.call("continue", json!({ "timeout": 0.1 })).is("running").lacks("cut short");
        }
        client.shell("touch go");
        client.call("get_pending_output", json!({ "wait": 80 })).is("exited");
        let output = client.await_output(result);
        assert!(wait != "write" || output.text.contains("peer read 300000"), "{}", output.text);
    }
}

fn nor_does_an_attach(debugger: Debugger) {
    for (wait, result) in [("epoll", "result 1\n"), ("socket", "result 1\n"), ("write", "result 300000\n")] {
        let mut client = Client::new(debugger);
        let output = std::fs::File::create(client.file("output")).unwrap();
        let mut command = Command::new(fixture("waits").path);
        command.arg(wait).current_dir(client.file("")).stdin(Stdio::null()).stdout(output);
        let mut child = command.spawn().unwrap();
        let path = client.file("output");
        let printed = || std::fs::read_to_string(&path).unwrap();
        eventually("it is ready", || printed().contains("ready"));
        await_sleep(child.id());
        for leave in ["detach", "stop"] {
            client.call("attach", json!({ "pid": child.id() })).lacks("cut short").has("waits.cpp:");
            client.call("continue", json!({ "timeout": 0.1 })).is("running").lacks("cut short");
            client.call("interrupt", json!({})).has("waits.cpp:");
            let arguments = if leave == "detach" { json!({ "debugger_id": 0 }) } else { json!({}) };
            client.call(leave, arguments).lacks("cut short");
            await_sleep(child.id());
        }
        client.shell("touch go");
        child.wait().unwrap();
        assert!(printed().contains(result), "{}", printed());
    }
}

fn a_call_that_a_pause_ends_is_named(debugger: Debugger) {
    for (wait, note, result) in
        [("epoll", "thread 1, which fails with EINTR", "result -1"), ("write", "after 65536 bytes", "result 65536")]
    {
        let mut client = Client::new(debugger);
        launch_until_asleep(&mut client, wait);
        client.call("interrupt", json!({})).is("paused").has("cut short").has(note);
        client.shell("touch go");
        client.call("continue", json!({})).has(result);
    }
}
