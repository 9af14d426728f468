//! Values, stacks, threads, memory and symbols.

use crate::support::*;
use serde_json::json;

scenarios![
    values_gcc,
    values_clang,
    values_clang_libcxx,
    values_pdb,
    types_formats_and_assignments,
    large_containers,
    deep_stack,
    many_threads,
    calls_that_hang_crash_or_exit,
    optimised_code,
    memory_code_and_symbols,
    the_users_own_formatter,
    a_library_global_is_not_passed_off_as_a_local,
    each_thread_has_its_own_thread_locals,
];

/// Checks every `//=` comment of the fixture against the program that #0 holds.
pub fn check_values(client: &mut Client, types: &Fixture) {
    let source = std::fs::read_to_string(&types.source).unwrap();
    let table: Vec<_> =
        source.lines().skip(1).filter_map(|line| line.split_once("//= ")?.1.split_once(" => ")).collect();
    assert!(table.len() > 80);
    let wrong = |(expression, expected): &(&str, &str)| {
        let reply = client.try_call("evaluate", json!({ "expression": expression, "frame": 1 }));
        let pattern =
            format!("\n  {} = {}  \\(", regex::escape(expression), regex::escape(expected).replace(r"\*", ".*"));
        (!regex::Regex::new(&pattern).unwrap().is_match(&reply.text))
            .then(|| format!("{expression} should be {expected}: {}", reply.text))
    };
    let mistakes: Vec<String> = table.iter().filter_map(wrong).collect();
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

fn values(debugger: Debugger, toolchain: Toolchain) {
    let (mut client, types) = (Client::new(debugger), fixture_with("types", toolchain, &[]));
    client.call("launch", json!({ "program": types.path, "breakpoints": ["done"] }));
    check_values(&mut client, &types);
    let named = client.call(
        "evaluate",
        json!({ "expressions": ["ages", "words", "owned", "pile", "fixed", "wide", "grid"], "frame": 1 }),
    );
    let names = [
        "std::map<std::string, int>",
        "std::vector<std::string>",
        "std::unique_ptr<Point>",
        "std::stack<int>",
        "std::array<short, 2>",
        "std::wstring",
        "int[2][2]",
    ];
    names.iter().fold(named, |reply, name| reply.has(format!("  ({name})")));
    client.call("select_frame", json!({ "frame_index": 1 })).within(2000);
    client.call("get_variables", json!({})).within(8000);
}

fn values_gcc(debugger: Debugger) {
    values(debugger, Toolchain::Gcc);
}

fn values_clang(debugger: Debugger) {
    values(debugger, Toolchain::Clang);
}

fn values_clang_libcxx(debugger: Debugger) {
    values(debugger, Toolchain::ClangLibcxx);
}

fn values_pdb(debugger: Debugger) {
    values(debugger, Toolchain::ClangPdb);
}

fn types_formats_and_assignments(debugger: Debugger) {
    let (mut client, types) = (Client::new(debugger), fixture("types"));
    client.call("launch", json!({ "program": types.path, "breakpoints": [types.at("end")] }));
    client
        .call("evaluate", json!({ "expressions": ["word.whole", "numbers", "oops"], "format": "hex" }))
        .has("= 0x1020304")
        .has("{0x1, 0x2, 0x3}")
        .has("oops: there is no");
    client.call("evaluate", json!({ "expression": "hashed", "depth": 1 })).has("{[\"p\"]={...}}");
    client.refused("evaluate", json!({ "expression": "numbers[3]" })).has("out of range; the size is 3");
    client.refused("evaluate", json!({ "expression": "ages[\"cy\"]" })).has("no key \"cy\"; it has \"");
    assert_eq!(client.value("numbers[1] = 40"), "40");
    assert_eq!(client.value("numbers"), "size=3 {1, 40, 3}");
    assert_eq!(client.value("add(numbers[1], 2) + ages[\"al\"]"), "43");
    if Target::chosen() == Target::Windows {
        client.refused("evaluate", json!({ "expression": "per_thread" })).has("MinGW's GCC gives no location");
    } else {
        assert_eq!(client.value("per_thread"), "17");
    }
    client.call("get_variables", json!({ "scope": "globals" })).has("config::retries = 3").lacks("std::");
    client.call("get_variables", json!({ "scope": "registers" })).has("rip = 0x");
}

fn large_containers(debugger: Debugger) {
    let (mut client, crowd) = (Client::new(debugger), fixture("crowd"));
    client
        .call("launch", json!({ "program": crowd.path, "args": "data 30000000", "breakpoints": [crowd.at("held")] }))
        .has("small = 4242")
        .has("size=30000000 {7, ")
        .lacks("later =")
        .within(2000);
    client.call("get_variables", json!({})).has("(length 30000000)").has("not yet constructed: later").within(2000);
    client
        .call("evaluate", json!({ "expression": "big", "start": 29_999_997, "count": 5 }))
        .has("from [29999997] {7, 4242, 7}");
    client.call("evaluate", json!({ "expression": "grid", "count": 100_000, "depth": 9 })).has(" more}").within(8000);
}

fn deep_stack(debugger: Debugger) {
    let (mut client, crowd) = (Client::new(debugger), fixture("crowd"));
    client
        .call("launch", json!({ "program": crowd.path, "args": "frames 100000", "breakpoints": ["ready"] }))
        .within(1000);
    client
        .call("backtrace", json!({}))
        .has("#2 descend(n=1)")
        .has(format!("about #100002, where it was entered from main at {}", crowd.at("enter")))
        .within(1000);
    client
        .call("backtrace", json!({ "start": 500, "count": 2, "all_frames": true }))
        .has("#501 descend(n=500)")
        .has("start=502");
    client.call("evaluate", json!({ "expression": "n", "frame": 30 })).has("n = 29");
}

fn many_threads(debugger: Debugger) {
    let (mut client, crowd) = (Client::new(debugger), fixture("crowd"));
    client.call("launch", json!({ "program": crowd.path, "args": "threads 200", "breakpoints": ["ready"] }));
    client
        .call("thread_list", json!({}))
        .has("201 threads")
        .has(if Target::chosen() == Target::Windows { "* thread 1 (" } else { "* thread 1 \"crowd\"" })
        .has("in idle at ")
        .within(4000);
    client.call("backtrace", json!({ "all_threads": true })).has("201 threads").within(8000);
    client.call("backtrace", json!({ "thread": 7 })).has(" idle");
    client.call("backtrace", json!({})).has("#0 ready");
    client.call("select_thread", json!({ "thread_index": 7 })).has("thread 7, #").has(" idle at ");
    let refusal = client.refused("select_thread", json!({ "thread_index": 999 }));
    if Target::chosen() == Target::Windows {
        // Each look at a slow start makes a thread there, which uses up a number.
        let ranges = refusal.text.split_once("has threads ").unwrap().1.lines().next().unwrap().split(", ");
        let number = |digits: &str| digits.parse::<u32>().unwrap();
        let length = |range: &str| range.split_once('-').map_or(1, |(first, last)| number(last) - number(first) + 1);
        assert_eq!(ranges.map(length).sum::<u32>(), 201);
    } else {
        refusal.has("threads 1-201");
    }
}

fn calls_that_hang_crash_or_exit(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    client.call("launch", json!({ "program": gate.path, "args": ".", "breakpoints": [gate.at("before"), "twice"] }));
    client.refused("evaluate", json!({ "expression": "hang()", "timeout": 0.3 })).has("did not finish").is("paused");
    client.refused("evaluate", json!({ "expression": "crash()" })).has("unwound").has("SIGSEGV").is("paused");
    assert_eq!(client.value("twice(21)"), "42");
    client.call("backtrace", json!({})).has("#0 main").lacks("#1");
    assert_eq!(client.value("alive"), "4242");
    client.call("step_over", json!({ "count": 2 })).at(gate.at("gate"));
    client.refused("evaluate", json!({ "expression": "leave()" })).is("exited");
}

fn optimised_code(debugger: Debugger) {
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let (mut client, series) =
            (Client::new(debugger), fixture_with("series", toolchain, &["-O2", "-fno-inline-functions"]));
        client
            .call("launch", json!({ "program": series.path, "args": "9 4", "breakpoints": ["run"] }))
            .has("rounds = 9")
            .has("odd = 4");
        client.call("set_breakpoint", json!({ "location": "unused_after" }));
        client.call("delete_breakpoint", json!({ "breakpoint_id": "1" }));
        client.call("continue", json!({}));
        // LLDB 19 cannot unwind into a function that GCC has split into a hot and a cold part, and must own up to it.
        let stack = client.call("backtrace", json!({}));
        if (debugger, toolchain) == (Debugger::Lldb, Toolchain::Gcc) && !stack.text.contains("#1 main") {
            stack.has("there may be callers that it cannot unwind to");
            continue;
        }
        client.call("get_variables", json!({ "frame": 1 })).has("spent = <optimized out>");
    }
}

fn memory_code_and_symbols(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("start", json!({}));
    client.call("load", json!({ "executable_path": sums.path }));
    client.call("disassemble", json!({ "function_name": "square" })).has("imul").has("ret");
    client.call("source_context", json!({ "location": "label" })).has("std::to_string(n)");
    let (long, library) = if Target::chosen() == Target::Windows { (4, "ntdll.dll") } else { (8, "libc.so") };
    client
        .call("find_symbol", json!({ "pattern": "Tally" }))
        .has(format!("type Tally ({} bytes)", 2 * long))
        .has(format!("+{long} sum: long ({long})"));
    client.call("find_symbol", json!({ "pattern": "^acc", "kind": "function" })).has("function accumulate(int) at ");
    client.call("find_symbol", json!({ "pattern": "total" })).has("variable total: long");
    client.call("find_symbol", json!({ "pattern": "sums", "kind": "file" })).has(if long == 4 {
        "fixtures\\sums.cpp"
    } else {
        "fixtures/sums.cpp"
    });
    client.call("set_breakpoint", json!({ "location": sums.at("print") }));
    client.call("run", json!({}));
    client.call("find_symbol", json!({ "pattern": "(libc|ntdll)\\.", "kind": "module" })).has(library);
    client.call("read_memory", json!({ "address": "&total", "count": 4 })).has("81 01 00 00");
    client.call("read_memory", json!({ "address": "text.data()", "count": 9 })).has("|sum of 10|");
    client.refused("read_memory", json!({ "address": "0x10" })).has("nothing is mapped");
    client.call("disassemble", json!({})).has("  > 0x").lacks("int3");
}

fn the_users_own_formatter(debugger: Debugger) {
    let (folder, sums) = (tempfile::tempdir().unwrap(), fixture("sums"));
    let gdb = "python\nclass P:\n  def __init__(self, v): self.v = v\n  def to_string(self): return 'tally of %d' % self.v['count']\ngdb.pretty_printers.append(lambda v: P(v) if v.type.name == 'Tally' else None)\nend\n";
    std::fs::write(
        folder.path().join("init"),
        if debugger == Debugger::Gdb { gdb } else { "type summary add -s 'tally of ${var.count}' Tally\n" },
    )
    .unwrap();
    let mut client = Client::with(debugger, &["--init-file", folder.path().join("init").to_str().unwrap()]);
    client
        .call("launch", json!({ "program": sums.path, "breakpoints": [sums.at("accumulated")] }))
        .has("tally = tally of 10");
}

fn a_library_global_is_not_passed_off_as_a_local(debugger: Debugger) {
    let mut client = Client::new(debugger);
    std::fs::write(client.file("a.cpp"), "void inner() {}\nint main() {\n  int optind = 7;\n  inner();\n}\n").unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, &[]);
    client.call("launch", json!({ "program": "./a", "breakpoints": ["inner"] }));
    let hint = "Frame #1 (main) has a local `optind`";
    // Whether the debugger knows the C library's global depends on that library's debug info.
    let reply = client.try_call("evaluate", json!({ "expression": "(int)optind" })).has(hint);
    assert!(reply.is_error || reply.text.contains("note: the debugger found this name outside the frame"));
    client.call("evaluate", json!({ "expression": "errno" })).has("errno = ");
}

fn each_thread_has_its_own_thread_locals(debugger: Debugger) {
    let builds = [(Toolchain::Gcc, &[][..]), (Toolchain::Gcc, &["-no-pie", "-gsplit-dwarf"]), (Toolchain::Clang, &[])];
    let mut client = Client::new(debugger);
    for (toolchain, flags) in builds {
        let (source, program) = (repository("tests/fixtures/per_thread.cpp"), client.file("per_thread"));
        compile(&source, &program, toolchain, flags);
        client.call("launch", json!({ "program": program, "breakpoints": ["report"] }));
        for (thread, own) in [(2, 34), (1, 2)] {
            client
                .call("evaluate", json!({ "expressions": ["errno", "aligned", "label"], "thread": thread }))
                .has(format!("errno = {own} "))
                .has(format!("aligned = {} ", own * 10))
                .has(format!("label = \"thread {own}\""));
        }
    }
}
