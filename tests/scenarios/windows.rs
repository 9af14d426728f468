//! What is particular to Windows.

use crate::support::processes::{Outsider, eventually};
use crate::support::*;
use serde_json::json;
use std::process::{Command, Stdio};

scenarios![
    a_handled_fault_is_no_crash,
    critical_sections,
    a_crash_in_the_third_child,
    chinese_paths_and_arguments,
    a_second_run_changes_no_file,
    attach_break_detach,
    microsofts_classes_and_exceptions,
    microsofts_uncaught_exception,
    a_pdb_from_another_link,
    a_minidump,
];

const LIBRARIES: [&str; 2] = ["-ldbghelp", "-lshell32"];

fn windows() -> Fixture {
    fixture_with("windows", Toolchain::Gcc, &LIBRARIES)
}

fn a_handled_fault_is_no_crash(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for (toolchain, flag) in [(Toolchain::Gcc, "-DVECTORED"), (Toolchain::Clang, "-fms-extensions")] {
        let program = fixture_with("windows", toolchain, &[&LIBRARIES[..], &[flag]].concat());
        client.call("launch", json!({ "program": program.path, "args": "recover" })).is("exited").has("SIGSEGV x3");
        client
            .call("run", json!({ "args": "recover once" }))
            .at(program.at("load"))
            .has("null pointer")
            .has("  recovered");
    }
}

fn critical_sections(debugger: Debugger) {
    let program = windows();
    Client::new(debugger)
        .call("launch", json!({ "program": program.path, "args": "sections" }))
        .at(program.at("enter"))
        .has("deadlock")
        .has("first, held by thread ")
        .has("second, held by thread 1");
}

fn a_crash_in_the_third_child(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), windows());
    let launch = json!({ "program": program.path, "args": "parent", "follow_children": true });
    client.call("launch", launch).has("[debugger #1]").at(program.at("load")).has("slot = nullptr");
    client.call("backtrace", json!({ "debugger_id": 1 })).has("work(id=2)");
    let launch = json!({ "program": program.path, "args": "parent", "follow_children": true, "breakpoints": ["work if id == 1"] });
    client.call("launch", launch).at(program.at("work")).has("id = 1");
}

fn chinese_paths_and_arguments(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), windows());
    std::fs::create_dir(client.file("项目")).unwrap();
    std::fs::copy(&program.path, client.file("项目/程序.exe")).unwrap();
    let launch = json!({ "program": "项目/程序.exe", "args": ["wide", "你好 世界"], "env": { "NAME": " 名字 " }, "cwd": "项目", "breakpoints": [program.at("end")] });
    client.call("launch", launch).at(program.at("end")).has("<你好 世界>").has("< 名字 >").has("项目>");
    client.call("continue", json!({})).has("exited with code 0");
}

fn a_second_run_changes_no_file(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), windows());
    client.call("launch", json!({ "program": program.path, "args": "file", "breakpoints": [program.at("end")] }));
    client.refused("value_history", json!({ "expression": "value" })).has("ledger.txt").is("paused");
    assert_eq!(std::fs::read_to_string(client.file("ledger.txt")).unwrap(), "pay");
}

fn attach_break_detach(debugger: Debugger) {
    let (mut client, gate) = (Client::new(debugger), fixture("gate"));
    let name = format!("gate{}.exe", client.server.id());
    std::fs::copy(&gate.path, client.file(&name)).unwrap();
    let output = std::fs::File::create(client.file("output")).unwrap();
    let mut command = Target::chosen().runner(&client.file(&name));
    let mut outsider = Outsider(command.arg("open").current_dir(client.file("")).stdout(output).spawn().unwrap());
    eventually("it has started", || std::fs::read_to_string(client.file("output")).unwrap().contains("at the gate"));
    client.call("attach", json!({ "process_name": name })).is("paused").has("gate.cpp:");
    client.call("continue", json!({ "until": "twice" })).at(gate.at("twice"));
    client.call("detach", json!({ "debugger_id": 0 })).has("runs on");
    std::fs::write(client.file("open"), "").unwrap();
    assert_eq!(outsider.0.wait().unwrap().code(), Some(0));
}

fn build_by_microsofts_rules(client: &Client, flags: &[&str]) -> Fixture {
    let source = repository("tests/fixtures/microsoft.cpp");
    let names = "LIBRARY ucrtbase.dll
EXPORTS
_CxxThrowException
__CxxFrameHandler3
";
    std::fs::write(client.file("runtime.def"), names).unwrap();
    let mut imports = Command::new(tool("llvm-dlltool"));
    imports.args(["-m", "i386:x86-64", "-d", "runtime.def", "-l", "runtime.lib"]);
    assert!(imports.current_dir(client.file("")).status().unwrap().success());
    let mut compiler = Command::new(tool("clang++"));
    compiler.args([
        "--target=x86_64-pc-windows-msvc",
        "-g",
        "-nostdlib",
        "-fuse-ld=lld",
        "-Wl,-entry:main",
        "-o",
        "a.exe",
    ]);
    compiler.arg(&source).arg("runtime.lib").args(flags);
    assert!(compiler.current_dir(client.file("")).status().unwrap().success());
    Fixture { source, path: "a.exe".into() }
}

fn microsofts_classes_and_exceptions(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let program = build_by_microsofts_rules(&client, &[]);
    client
        .call("launch", json!({ "program": program.path, "breakpoints": [program.at("call")] }))
        .at(program.at("call"));
    assert_eq!(client.value("*right"), "shapes::Both {root=3, left=1, right=2, own=4}");
    assert_eq!(client.value("right->root + Counter::made"), "9");
    client.call("get_variables", json!({})).has("mode = Off").has("not yet constructed: sum, later");
    client.call("step_into", json!({})).has("#0 shapes::Both::twice").has("n = 4");
    client.call("step_out", json!({})).has("returned 8");
    client.call("set_breakpoint", json!({ "location": "throw std::exception" }));
    client.call("continue", json!({})).at(program.at("throw")).has("throwing Refusal: \"not today\"");
}

fn microsofts_uncaught_exception(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let program = build_by_microsofts_rules(&client, &["-DCATCHES"]);
    client
        .call("launch", json!({ "program": program.path }))
        .at(program.at("throw"))
        .has("uncaught Refusal: \"not today\"")
        .has("n = 9");
}

fn a_pdb_from_another_link(debugger: Debugger) {
    let mut client = Client::new(debugger);
    build_by_microsofts_rules(&client, &["-O1"]);
    let other = std::fs::read(client.file("a.pdb")).unwrap();
    build_by_microsofts_rules(&client, &[]);
    let own = std::fs::read(client.file("a.pdb")).unwrap();
    for wrong in [&other[..], &own[..own.len() / 2], b""] {
        std::fs::write(client.file("a.pdb"), wrong).unwrap();
        client.call("launch", json!({ "program": "a.exe" })).has("a.pdb is missing, damaged or from another build");
        client.call("stop", json!({}));
    }
}

/// The server is this machine's own, since its LLDB opens them too.
fn a_minidump(debugger: Debugger) {
    let mut client = Client::spawn(Command::new(BINARY).arg("--markers=en"));
    let program = fixture_with("windows", Toolchain::ClangPdb, &[&LIBRARIES[..], &["-fms-extensions"]].concat());
    let mut command = Target::chosen().runner(program.path.as_ref());
    command.arg("dump").current_dir(client.file("")).stdin(Stdio::null()).output().unwrap();
    let launch =
        |backend: Debugger| json!({ "program": program.path, "core_file": "crash.dmp", "backend": backend.name() });
    if debugger == Debugger::Gdb {
        client.refused("launch", launch(debugger)).has("GDB cannot open a minidump");
    }
    client.call("launch", launch(Debugger::Lldb)).at(program.at("load")).has("reading 0x0").lacks("note:");
    client.call("backtrace", json!({})).has("work(id=2)");
}
