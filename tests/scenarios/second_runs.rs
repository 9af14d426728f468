//! A history's second run leaves the world alone, says what it used, and gets through many writes.

use crate::support::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

scenarios![
    files_stay_as_they_were,
    nothing_is_sent_outside,
    a_run_may_talk_to_itself,
    what_may_differ_is_named,
    many_writes_are_passed_over,
    conditions_are_compiled_on_the_way,
];

fn paused_at_end(client: &mut Client, args: &str) -> Fixture {
    let effects = fixture("effects");
    client
        .call("launch", json!({ "program": effects.path, "args": args, "breakpoints": [effects.at("end")] }))
        .at(effects.at("end"));
    effects
}

fn history(client: &mut Client) -> Reply {
    client.call("value_history", json!({ "expression": "value", "timeout": 100 }))
}

/// Every file's contents, permissions and time of change.
fn survey(folder: &Path, found: &mut BTreeMap<PathBuf, String>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let data = path.symlink_metadata().unwrap();
        let contents = std::fs::read_to_string(&path).ok();
        found.insert(path.clone(), format!("{contents:?} {:?} {:?}", data.permissions(), data.modified()));
        if data.is_dir() {
            survey(&path, found);
        }
    }
}

fn files_stay_as_they_were(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let prepare = "rm -rf kept; mkdir kept; cd kept; for name in job old long mode result; do echo $name > $name; done";
    client.shell(prepare);
    paused_at_end(&mut client, "files > out.txt");
    client.shell(prepare);
    client.shell("echo mine > out.txt");
    let all = |client: &Client| {
        let mut found = BTreeMap::new();
        for name in ["kept", "work"] {
            survey(&client.file(name), &mut found);
        }
        let texts = ["early.txt", "ledger.txt", "child.txt", "out.txt"].map(|name| client.file(name));
        (found, texts.map(|path| std::fs::read_to_string(path).unwrap()))
    };
    let before = all(&client);
    assert_eq!(before.1, ["constructed\n", "pay\n", "child\n", "mine\n"]);
    history(&mut client).has("2 changes in a second run").has("  3 (was 0)").has("  421 (was 3)");
    assert_eq!(all(&client), before);
}

fn nothing_is_sent_outside(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let refusal = |client: &mut Client| client.refused("value_history", json!({ "expression": "value" })).is("paused");

    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    paused_at_end(&mut client, &format!("send {}", address.port()));
    let mut received = [0; 5];
    server.accept().unwrap().0.read_exact(&mut received).unwrap();
    refusal(&mut client).has(format!("ended before it could contact {address}"));
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    paused_at_end(&mut client, &format!("signal {}", std::process::id()));
    refusal(&mut client).has(format!("before it could signal process {}", std::process::id()));

    client.shell("mkfifo fifo");
    paused_at_end(&mut client, "fifo");
    refusal(&mut client).has("fifo, of which no copy can be made");
    client.call("list_debuggers", json!({})).has("1 instance");
}

fn a_run_may_talk_to_itself(debugger: Debugger) {
    let mut client = Client::new(debugger);
    paused_at_end(&mut client, "itself");
    history(&mut client).has("  7 (was 0)").has("other processes");
}

fn what_may_differ_is_named(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for (mode, used) in [
        ("clock", "the clock"),
        ("time", "the clock"),
        ("random", "randomness"),
        ("thread", "threads"),
        ("marker", "files that may have changed since this run began, such as marker"),
    ] {
        paused_at_end(&mut client, mode);
        history(&mut client)
            .has(format!("in a second run, oldest first. This run's may differ, since that one used {used}\n"));
    }
    // The program has the code for all of those.
    paused_at_end(&mut client, "quiet");
    history(&mut client).has("1 change in a second run, oldest first\n");
}

fn many_writes_are_passed_over(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let effects = paused_at_end(&mut client, "many 5000000");
    history(&mut client)
        .has("value = 5000000 ")
        .has("the last 10 of at least ")
        .has("  5000000 (was 4999990) in 10 writes, thread 1: count_up(times=5000000) at ")
        .has(effects.at("count"));
    paused_at_end(&mut client, "phases");
    history(&mut client).has("  2001 (was 2002), thread 1: set(number=2001)").has("  -1 (was 2000), thread 1: main(");
    paused_at_end(&mut client, "settle");
    history(&mut client).has("the last 10 of").has("  491 (was 490)").has("  500 (was 499)").lacks("(was 489)");
}

fn conditions_are_compiled_on_the_way(debugger: Debugger) {
    let (mut client, effects) = (Client::new(debugger), fixture("effects"));
    let mut stop_at = |mode: &str, marker: &str, condition: &str| {
        client.call("launch", json!({ "program": effects.path, "args": mode, "stop_at_entry": true }));
        client.call("set_breakpoint", json!({ "location": effects.at(marker), "condition": condition }));
        client.call("continue", json!({ "timeout": 100 })).at(effects.at(marker));
        history(&mut client)
    };
    stop_at("rarely", "pass", "i == 2000050").has("3 changes in a second run").has("  2000005 (was 1000005)");
    let reply = stop_at("probe", "store", "i == 299").has("3 changes in a second run");
    let last = reply.text.lines().rfind(|line| line.starts_with("  ")).unwrap();
    assert!(
        last.starts_with("  1 (was 5), thread 1: at_the_probe at ") && last.contains(&effects.at("store")),
        "{last}"
    );
}
