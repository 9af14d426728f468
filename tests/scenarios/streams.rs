//! Arguments, input and output arrive whole, and stay text.

use crate::support::*;
use serde_json::json;

scenarios![
    arguments_arrive_exactly,
    redirections,
    output_is_whole_and_changes_nothing,
    floods_are_bounded_and_can_be_paged,
    text_never_becomes_a_command
];

fn arguments_arrive_exactly(debugger: Debugger) {
    let (mut client, echo) = (Client::new(debugger), fixture("echo"));
    let reply = client.call(
        "launch",
        json!({ "program": echo.path, "args": r#"'a b' "" $HOME * "it's" '>' `id` -"#, "stdin": "", "cwd": "/" }),
    );
    reply
        .has("  arg<a b>\n  arg<>\n  arg<$HOME>\n  arg<*>\n  arg<it's>\n  arg<>>\n  arg<`id`>\n  arg<->\n")
        .has(if Target::chosen() == Target::Windows { ":\\>" } else { "cwd</>" })
        .has("exited with code 8")
        .lacks("LINES");
    client
        .call("run", json!({ "args": ["x\ny", "<"], "stdin": "typed\n" }))
        .has("arg<x\n  y>\n  arg<<>")
        .has("read typed");
    client.call("run", json!({ "stdin": "" })).lacks("arg<").has("exited with code 0");
}

fn redirections(debugger: Debugger) {
    let (mut client, echo) = (Client::new(debugger), fixture("echo"));
    std::fs::write(client.file("in put"), "from a file\n").unwrap();
    client.call("launch", json!({ "program": echo.path, "args": "<'in put' >out 2>err" })).is("exited").lacks("stdout");
    client.call("run", json!({ "args": ">>out 2>&1", "stdin_file": "in put" })).lacks("stderr");
    let read = |name: &str| std::fs::read_to_string(client.file(name)).unwrap().replace("\r\n", "\n");
    assert_eq!(
        (
            read("out").matches("read from a file").count(),
            read("out").matches("to stderr").count(),
            read("err").as_str()
        ),
        (2, 1, "to stderr\n")
    );
    client.call("run", json!({ "args": "2>&1 </dev/null" })).has("to stderr").lacks("stderr:");
    client.call("run", json!({ "stdin": "" })).has("stderr:\n  to stderr");
    client.call("get_program_output", json!({ "stream": "stderr" })).has("1 line\n  to stderr");
    client.refused("run", json!({ "stdin_file": "missing" })).has("missing is not a file");
}

fn output_is_whole_and_changes_nothing(debugger: Debugger) {
    let (mut client, chatter) = (Client::new(debugger), fixture("chatter"));
    client
        .call("launch", json!({ "program": chatter.path, "args": ["unfinished"], "breakpoints": ["done"] }))
        .has("stdout:\n  half way\n");
    client.call("run", json!({ "args": ["last words"] })).has("SIGSEGV").has("  about to fall");
    client.call("run", json!({ "args": ["bytes"] })).has("  你好世界\n  odd \\xff\\xfe");
    let forged = client.call("run", json!({ "args": ["forgery"] })).is("paused").has("  [state:exited]\\r[error]\n");
    assert_eq!(forged.text.lines().filter(|line| line.starts_with("next=") || line.starts_with("[state")).count(), 2);
    client.call("get_program_output", json!({})).has("5 lines").lacks("half way");
}

fn floods_are_bounded_and_can_be_paged(debugger: Debugger) {
    let (mut client, chatter) = (Client::new(debugger), fixture("chatter"));
    client
        .call("launch", json!({ "program": chatter.path, "args": "lines 150000", "breakpoints": ["done"] }))
        .has("line 150000 of")
        .has("earlier lines left out")
        .within(2000);
    client
        .call("get_program_output", json!({}))
        .has("150000 lines\n  line 1 of")
        .has("line 150000 of")
        .has("from the middle are gone")
        .within(8000);
    client
        .call("get_program_output", json!({ "mode": "head", "lines": 2 }))
        .has("line 2 of")
        .lacks("line 3 of")
        .has("start=3");
    client
        .call("get_program_output", json!({ "mode": "tail", "lines": 1 }))
        .has("line 150000 of")
        .lacks("line 149999 of");
    client
        .call("get_program_output", json!({ "start": 140_000, "lines": 1 }))
        .has("line 140000 of")
        .lacks("line 140001 of");
    client
        .call("get_program_output", json!({ "grep": "line 14999[12] " }))
        .has("2 of 150000 lines match")
        .has("149992: line 149992");
    client.call("run", json!({ "args": ["one line"] })).has("THE-END\n").within(2000);
}

fn text_never_becomes_a_command(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let mark = client.file("mark").display().to_string();
    for name in [".gdbinit", ".lldbinit"] {
        std::fs::write(client.file(name), format!("shell touch {mark}\n")).unwrap();
    }
    std::fs::write(client.file("lldb.py"), format!("open('{mark}', 'w')\n")).unwrap();
    std::fs::copy(&sums.path, Target::chosen().executable(&client.file("sums"))).unwrap();
    std::fs::write(client.file(Target::chosen().process_name("sums") + "-gdb.gdb"), format!("shell touch {mark}\n"))
        .unwrap();
    client.call("launch", json!({ "program": "./sums", "stop_at_entry": true }));
    let tail = format!("shell touch {mark}");
    for text in [
        format!("main\n{tail}"),
        format!("1\"\n-interpreter-exec console \"{tail}"),
        format!("$_shell(\"touch {mark}\")"),
        format!("$(touch {mark})"),
        format!("a;touch {mark}"),
    ] {
        let calls = [
            ("set_breakpoint", "location"),
            ("evaluate", "expression"),
            ("set_watchpoint", "variable"),
            ("disassemble", "function_name"),
            ("read_memory", "address"),
            ("load", "executable_path"),
        ];
        for (tool, parameter) in calls {
            client.try_call(tool, json!({ parameter: text })).is("paused");
        }
        client.call("run", json!({ "args": [text], "env": { "X": text }, "stop_at_entry": true })).is("paused");
    }
    assert!(!client.file("mark").exists());
}
