//! Where breakpoints bind, and what mistakes in them get.

use crate::support::*;
use serde_json::json;
use std::process::Command;

scenarios![
    options,
    mistakes_get_the_nearest_names,
    a_failing_condition_stops_and_says_so,
    templates_overloads_and_lambdas,
    exceptions,
    pending_until_a_library_loads,
    set_while_running,
    places_as_people_type_them,
    awkward_folders_and_encodings,
    moved_stale_and_missing_debug_info,
    split_debug_info,
    read_watchpoints_and_their_limits,
    a_long_list_is_paged,
    a_launch_with_a_mistake_costs_nothing,
];

fn options(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "stop_at_entry": true }));
    client.call("set_breakpoint", json!({ "location": "square", "ignore_count": 2, "temporary": true }));
    client.call(
        "set_breakpoint",
        json!({ "location": sums.at("count"), "log": ["i", "tally.sum"], "condition": "i % 2 == 0" }),
    );
    client.call("set_breakpoint", json!({ "location": "never_called" }));
    client
        .call("continue", json!({ "until": sums.at("print") }))
        .has("n = 3")
        .has("note: this stop came before `until` was met")
        .has(format!("log:\n  {} thread 1: i = 2, tally.sum = 5", sums.at("count")));
    client
        .call("continue", json!({ "until": sums.at("print") }))
        .at(sums.at("print"))
        .has("i = 10, tally.sum = 385")
        .lacks("`until`");
    let address = client.value("(void*)never_called");
    client
        .call("set_breakpoint", json!({ "location": format!("*{}", address.split(' ').next().unwrap()) }))
        .has("never_called");
    client.refused("set_breakpoint", json!({ "location": "*0x10" })).has("no code at 0x10");
    client.call("continue", json!({})).is("exited").has("never hit: 3 (never_called)");
    client.call("set_breakpoint", json!({ "location": "main" }));
    client.call("get_pending_output", json!({})).has("never hit: 3 (never_called)").lacks("(main)");
    client.call("get_program_output", json!({ "stream": "log" })).has("5 lines");
}

fn mistakes_get_the_nearest_names(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client
        .call("launch", json!({ "program": sums.path, "breakpoints": ["sqare", "smus.cpp:9"] }))
        .has("never bound: breakpoint 1 (sqare)")
        .has("did you mean square?")
        .has("did you mean sums.cpp?");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    for (condition, remedy) in [
        ("limt > 3", "did you mean limit?"),
        ("tally.cont > 3", "did you mean count?"),
        ("i = 3", "=="),
        ("i >", "not a complete"),
    ] {
        client.refused("set_breakpoint", json!({ "location": sums.at("add"), "condition": condition })).has(remedy);
    }
    client.refused("set_breakpoint", json!({ "location": "sums.cpp:900" })).has("no code at or after line 900");
    client.call("list_breakpoints", json!({})).has("0 breakpoints");
    client.call("set_breakpoint", json!({ "location": "sums.cpp:5" })).has("moved from line 5");
    client.call("run", json!({}));
    client.refused("evaluate", json!({ "expression": "reslt" })).has("did you mean result?");
    client.refused("evaluate", json!({ "expression": "limit" })).has("Frame #1 (accumulate) has a local `limit`");
    client.refused("delete_breakpoint", json!({ "breakpoint_id": 77 })).has("the ids are 3");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("continue", json!({ "until": "sums.cpp:5" })).has("note: line 5 has no code to stop at, so line ");
}

fn a_failing_condition_stops_and_says_so(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    let reply = client.call("launch", json!({ "program": series.path, "args": "9 -5", "breakpoints": [format!("{} if *slot > 99", series.at("round"))] }));
    reply.at(series.at("round")).has("cannot be evaluated: it reads through a null pointer").has("i = 5");
}

fn templates_overloads_and_lambdas(debugger: Debugger) {
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let (mut client, program) = (Client::new(debugger), fixture_with("callbacks", toolchain, &[]));
        let breakpoints = [&program.at("shift"), "doubled", "pick(int, double) if a == 2"];
        client
            .call("launch", json!({ "program": program.path, "breakpoints": breakpoints }))
            .has("breakpoint 2 (2 locations)")
            .has("doubled<int>(int) at ")
            .has("doubled<double>(double) at ")
            .has("main::<lambda>")
            .has("z = 7");
        assert_eq!(client.value("z + bias"), "12");
        client.call("continue", json!({})).has("value = 1\n");
        client.call("continue", json!({})).has("value = 2.5\n");
        client.call("continue", json!({})).has("a = 2\n").has("b = 3.0\n");
    }
}

fn exceptions(debugger: Debugger) {
    for toolchain in Toolchain::among(&[Toolchain::Gcc, Toolchain::ClangLibcxx]) {
        let (mut client, program) = (Client::new(debugger), fixture_with("callbacks", toolchain, &[]));
        client
            .call("launch", json!({ "program": program.path, "breakpoints": ["throw std::exception"] }))
            .at(program.at("throw"))
            .has("throwing Refusal: \"not today\"");
        client.call("set_breakpoint", json!({ "location": "catch" }));
        client.call("continue", json!({})).has("catching Refusal: \"not today\"").has(" main at ");
        client.call("launch", json!({ "program": program.path, "breakpoints": ["throw"] })).has("throwing int");
    }
}

fn pending_until_a_library_loads(debugger: Debugger) {
    let (mut client, host, library) = (
        Client::new(debugger),
        fixture("plugin"),
        fixture_with("plugin", Toolchain::Gcc, &["-DPLUGIN", "-shared", "-fPIC"]),
    );
    client
        .call(
            "launch",
            json!({ "program": host.path, "args": [library.path], "breakpoints": ["plugin_work if n == 21"] }),
        )
        .has("breakpoint 1: plugin_work at ")
        .lacks("pending")
        .at(library.at("work"));
    client.call("continue", json!({})).has("exited with code 0").lacks("never");
    client.call("load", json!({ "executable_path": fixture("gate").path }));
    client.call("load", json!({ "executable_path": host.path }));
    client.call("set_breakpoint", json!({ "location": "plugin_work" })).has("is pending");
    client.call("run", json!({ "args": [library.path] })).at(library.at("work"));
    client
        .call("launch", json!({ "program": host.path, "stop_at_entry": true, "breakpoints": ["plugin_work"] }))
        .has("is pending,");
    client.call("launch", json!({ "program": fixture("gate").path, "args": "never", "timeout": 0.05, "breakpoints": ["plugin_work"] })).has("is pending at the start");
}

fn set_while_running(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    client.call("launch", json!({ "program": gate.path, "args": "open", "timeout": 0.1 })).is("running");
    client.call("set_breakpoint", json!({ "location": gate.at("after") })).is("running");
    client.call("list_breakpoints", json!({})).is("running").has("0 hits");
    std::fs::write(client.file("open"), "").unwrap();
    client.call("get_pending_output", json!({ "wait": 80 })).at(gate.at("after"));
}

fn places_as_people_type_them(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for (folder, text) in
        [("one", "int other();\nint main() {\n  return other();\n}\n"), ("two", "\nint other() {\n  return 0;\n}\n")]
    {
        std::fs::create_dir(client.file(folder)).unwrap();
        std::fs::write(client.file(folder).join("util.cpp"), text).unwrap();
    }
    compile(
        &client.file("one/util.cpp"),
        &client.file("app"),
        Toolchain::Gcc,
        &[client.file("one/../two/util.cpp").to_str().unwrap()],
    );
    client.call("launch", json!({ "program": "./app" }));
    let absolute = format!("{}:3", client.file("two/util.cpp").display());
    for typed in [
        "two/util.cpp:3",
        "./two/util.cpp:3:10",
        " two\\util.cpp : 3 ",
        "C:\\work\\two\\util.cpp:3",
        &absolute,
        "other()",
        "two/util.cpp:other",
    ] {
        client.call("set_breakpoint", json!({ "location": typed })).has(": other at two/util.cpp:3");
    }
    client.refused("set_breakpoint", json!({ "location": "util.cpp:3" })).has("one/util.cpp").has("two/util.cpp");
}

fn awkward_folders_and_encodings(debugger: Debugger) {
    let text = "// 中文注释\r\nint main() {\r\n  const char* greeting = \"你好世界\";\r\n  char c = 'd';\r\n  return c;  // 返回结果\r\n}";
    let (gbk, with_mark) = (encoding_rs::GBK.encode(text).0.into_owned(), format!("\u{feff}{text}").into_bytes());
    let mut client = Client::new(debugger);
    let quoted = if Target::chosen() == Target::Windows { "it's $(x)" } else { "it's $(x) \"q\"" };
    for (folder, bytes) in [("my project", &gbk), (quoted, &with_mark), ("项目", &gbk)] {
        let (source, program) = (client.file(folder).join("my file.cpp"), client.file(folder).join("my program"));
        std::fs::create_dir(client.file(folder)).unwrap();
        std::fs::write(&source, bytes).unwrap();
        compile(&source, &program, Toolchain::Gcc, &[]);
        let reply = client.call("launch", json!({ "program": program, "breakpoints": ["my file.cpp:5 if c == 'd'"] }));
        reply.at(format!("{folder}/my file.cpp:5")).has("return c;  // 返回结果\n").has("greeting = \"你好世界\"");
    }
}

fn moved_stale_and_missing_debug_info(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let script = "mkdir old && printf 'int use(int n) {\\n  return n;\\n}\\nint main() { return use(0); }\\n' > old/a.cpp && cd old
        g++ -g $PWD/a.cpp -o moved; g++ a.cpp -o bare; cp moved linked; cp moved stale; touch -d yesterday stale
        objcopy --only-keep-debug linked linked.debug; strip linked; objcopy --add-gnu-debuglink=linked.debug linked
        cd .. && mv old new && ln -s new link && cd link && g++ -g $PWD/a.cpp -o through_link";
    client.shell(script);
    for program in ["moved", "linked", "through_link"] {
        client
            .call("launch", json!({ "program": format!("new/{program}"), "breakpoints": ["new/a.cpp:2"] }))
            .at("a.cpp:2")
            .has("return n;")
            .has("n = 0")
            .lacks("note:");
    }
    client
        .call("launch", json!({ "program": "new/stale", "breakpoints": ["use"] }))
        .has("a.cpp is newer than the program");
    client
        .call("launch", json!({ "program": "new/bare", "breakpoints": ["use"] }))
        .is("paused")
        .has("rebuild it with -g");
}

fn split_debug_info(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let script = "printf 'int use(int n) {\\n  return n;\\n}\\nint main() { return use(0); }\\n' > a.cpp
        for name in split lost; do g++ -g -gsplit-dwarf -c a.cpp -o $name.o; g++ $name.o -o $name; done; rm lost.dwo";
    client.shell(script);
    client
        .call("launch", json!({ "program": "./split", "breakpoints": ["a.cpp:2"] }))
        .at("a.cpp:2")
        .has("return n;")
        .has("n = 0")
        .lacks("note:");
    client.call("launch", json!({ "program": "./lost" })).has("lost.dwo is missing");
    // Left to choose, the server takes the debugger that still finds the lines.
    if debugger == Debugger::Lldb {
        let lost = client.file("lost");
        Client::spawn(Command::new(BINARY).arg("--markers=en"))
            .call("launch", json!({ "program": lost, "breakpoints": ["use"] }))
            .at("a.cpp:2")
            .has("lost.dwo is missing");
    }
}

fn read_watchpoints_and_their_limits(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": [sums.at("name")] }));
    client.refused("set_watchpoint", json!({ "variable": "count + 1" })).has("not an object in memory");
    client.call("set_watchpoint", json!({ "variable": "total", "access": "read" }));
    client.refused("set_watchpoint", json!({ "variable": "text" })).has("watch registers");
    client.call("continue", json!({})).at(sums.at("print")).has("total = 385, accessed and unchanged");
}

fn a_long_list_is_paged(debugger: Debugger) {
    let (mut client, sums) = (Client::with(debugger, &["--max-reply-bytes=1000"]), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "breakpoints": vec!["square"; 20] }));
    let next = client.call("list_breakpoints", json!({})).has("20 breakpoints").number_after("breakpoints(start=");
    client.call("list_breakpoints", json!({ "start": next })).has(format!("20 breakpoints\nbreakpoint {next}: "));
    client.call("list_breakpoints", json!({ "start": 20 })).has("breakpoint 20: ").lacks("more");
}

fn a_launch_with_a_mistake_costs_nothing(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    let launch = |breakpoint: &str| json!({ "program": sums.path, "breakpoints": [breakpoint] });
    let pid = client.call("launch", launch("square")).pid();
    for condition in ["n = 3", "n =="] {
        assert_eq!(client.refused("launch", launch(&format!("square if {condition}"))).is("paused").pid(), pid);
    }
    for (breakpoint, why) in [("square if nn == 3", "no `nn`"), ("sums.cpp:9999", "9999"), ("sums.cpp", "line")] {
        assert_eq!(client.refused("launch", launch(breakpoint)).is("paused").has(why).pid(), pid);
    }
    client.call("list_breakpoints", json!({})).has("1 breakpoint").has("1 hit");
    assert_eq!(client.call("continue", json!({})).is("paused").pid(), pid);

    assert_ne!(client.call("launch", launch("square if n == 3")).has("n = 3").pid(), pid);
    client.call("list_breakpoints", json!({})).has("1 breakpoint").has("if n == 3");
}
