//! What clients rely on: lenient arguments, answers during a wait, cancellation and progress.

use crate::support::*;
use serde_json::json;

scenarios![
    lenient_arguments,
    answers_while_a_call_waits,
    cancellation_and_progress,
    pipelined_calls_keep_their_order,
    chinese_markers_by_default
];

fn lenient_arguments(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": "[\"square\"]", "stop_at_entry": "false", "cwd": null, "timeout": "80", "env": "{\"A\": 1}" })).at(sums.at("square"));
    client.call("select_frame", json!({ "frame_index": "1", "debugger_id": 0.0 })).has("#1 accumulate");
    client.call("backtrace", json!(null)).has("#2 main");
    client
        .refused("select_frame", json!({ "frame_idx": 1 }))
        .has("no parameter `frame_idx`; did you mean frame_index?");
    client.refused("select_frame", json!({ "frame_index": -1 })).has("`frame_index` must be a whole number");
    client.refused("select_frame", json!({})).has("needs `frame_index`");
    client.refused("continue", json!({ "timeout": 1e300 })).has("`timeout` must be");
    client.refused("backtrace", json!({ "debugger_id": 5 })).has("no debugger #5");
    assert_eq!(client.request("tools/call", json!({ "name": "debug_stpo" }))["error"]["code"], -32602);
    client.write_line(br#"{"jsonrpc":"2.0","id":900,"method":"tools/call","params":{"name":"debug_evaluate","arguments":{"expression":"\ud800"}}}"#);
    assert!(client.reply(900).is_error);
}

fn answers_while_a_call_waits(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let launch = client.send("launch", json!({ "program": gate.path, "args": "never" }));
    client.await_output("at the gate").is("running");
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    assert_eq!(client.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 40);
    client.call("get_pending_output", json!({})).is("running");
    assert!(client.unread.is_empty());
    client
        .call("stop", json!({}))
        .is("not-started")
        .has(format!("ended {} (PID ", Target::chosen().process_name("gate")));
    client.reply(launch).is("not-started");
}

fn cancellation_and_progress(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let arguments = json!({ "program": gate.path, "args": "open", "breakpoints": [gate.at("after")] });
    let launch = client.send_request(
        "tools/call",
        json!({ "name": "debug_launch", "arguments": arguments, "_meta": { "progressToken": "t" } }),
    );
    let [first, second] = [(); 2].map(|()| {
        client.message(|message| message["params"]["progressToken"] == "t")["params"]["progress"].as_f64().unwrap()
    });
    assert!(first < second);
    client.await_output("at the gate");
    client.notify("notifications/cancelled", json!({ "requestId": launch }));
    client.call("get_pending_output", json!({})).is("running");
    std::fs::write(client.file("open"), "").unwrap();
    client.call("get_pending_output", json!({ "wait": 80 })).at(gate.at("after"));
    assert!(client.unread.iter().all(|message| message["id"] != launch));
}

fn pipelined_calls_keep_their_order(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let calls = [
        ("start", json!({})),
        ("load", json!({ "executable_path": sums.path })),
        ("set_breakpoint", json!({ "location": "square" })),
        ("run", json!({})),
    ];
    let replies = calls.map(|(tool, arguments)| client.send(tool, arguments)).map(|id| client.reply(id));
    assert_eq!(replies.each_ref().map(Reply::state), ["started", "loaded", "loaded", "paused"]);
}

fn chinese_markers_by_default(debugger: Debugger) {
    let (mut client, sums) = (Client::spawn(Target::chosen().server().args(debugger.flags())), fixture("sums"));
    client.try_call("continue", json!({})).has("[错误][状态:未启动]");
    client
        .call("launch", json!({ "program": sums.path, "stop_at_entry": true }))
        .has(format!("[调试器 #0][进程: {} (PID: ", Target::chosen().process_name("sums")))
        .has("\n[状态:已暂停]");
    client.call("get_program_output", json!({})).has("[无输出]");
    client.call("continue", json!({})).has("[状态:已结束]");
}
