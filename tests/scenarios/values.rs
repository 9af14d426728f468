//! Libraries' types, Natvis, and expressions as agents type them. The fixtures have the expected values.

use crate::support::*;
use serde_json::{Value, json};
use std::process::Command;

scenarios![
    expressions_with_gcc,
    expressions_with_libcxx,
    standard_types_with_gcc,
    standard_types_with_libcxx,
    an_absent_key_makes_a_condition_false,
    long_strings_are_not_cut,
    natvis_with_gcc,
    natvis_with_clang,
    natvis_on_a_core_file,
    natvis_in_a_pdb,
    broken_natvis_is_reported,
    library_qt5,
    library_qt6,
    library_eigen,
    library_abseil,
    library_boost,
    library_json,
    library_protobuf,
];

/// Checks each `//KIND= EXPRESSION => VALUE`. A value that begins with `~` is a part of it, and with `!` of a refusal.
fn check_lines(client: &mut Client, lines: &[String], kinds: &[&str]) {
    let (mut checked, mut wrong) = (0, Vec::new());
    for line in lines {
        let Some((kind, rest)) = line.trim().strip_prefix("//").and_then(|rest| rest.split_once("= ")) else {
            continue;
        };
        let Some((expression, expected)) = rest.split_once(" => ").filter(|_| kind.is_empty() || kinds.contains(&kind))
        else {
            continue;
        };
        let reply = client.try_call("evaluate", json!({ "expression": expression }));
        let shown = reply.text.lines().find_map(|line| line.strip_prefix(&format!("  {expression} = ")));
        let value = shown.map(|shown| shown.rsplit_once("  (").map_or(shown, |(value, _)| value));
        let is_right = match expected.split_at(1) {
            ("!", words) => reply.is_error && reply.text.contains(words),
            ("~", parts) => value.is_some_and(|value| parts.split('|').any(|part| value.contains(part))),
            _ => value == Some(expected),
        };
        if !is_right {
            wrong.push(format!("{expression}\n  wanted {expected}\n  got    {}", value.unwrap_or(&reply.text)));
        }
        checked += 1;
    }
    assert!(wrong.is_empty() && checked > 0, "{}", wrong.join("\n"));
}

fn check_at_stop(debugger: Debugger, program: &Fixture, flags: &[&str], kinds: &[&str]) {
    let mut client = Client::new(debugger);
    client
        .call("launch", json!({ "program": program.path, "breakpoints": [program.at("stop")] }))
        .at(program.at("stop"));
    check_lines(&mut client, &program.active_lines(flags), kinds);
}

fn expressions_with_gcc(debugger: Debugger) {
    let calls = if Target::chosen().stub().is_some() { "" } else { "calls" };
    check_at_stop(debugger, &fixture_with("values/expressions", Toolchain::Gcc, &["-g3"]), &[], &["macros", calls]);
}

fn expressions_with_libcxx(debugger: Debugger) {
    check_at_stop(
        debugger,
        &fixture_with("values/expressions", Toolchain::ClangLibcxx, &[]),
        &[],
        &["no macros", "calls"],
    );
}

fn check_standard_types(debugger: Debugger, toolchain: Toolchain) {
    let flags = ["-std=c++2b"];
    check_at_stop(debugger, &fixture_with("values/standard", toolchain, &flags), &flags, &[]);
    // MinGW's GCC 12 cannot link them as C++23.
    check_at_stop(debugger, &fixture_with("values/futures", toolchain, &[]), &[], &[]);
}

fn standard_types_with_gcc(debugger: Debugger) {
    check_standard_types(debugger, Toolchain::Gcc);
}

fn standard_types_with_libcxx(debugger: Debugger) {
    check_standard_types(debugger, Toolchain::ClangLibcxx);
}

fn an_absent_key_makes_a_condition_false(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("values/expressions", Toolchain::Gcc, &["-g3"]));
    let breakpoint = format!("{} if up[key] == 3", program.at("loop"));
    client.call("launch", json!({ "program": program.path, "breakpoints": [breakpoint] })).has("key = 3");
    client.call("continue", json!({})).has("exited with code 0");
}

fn long_strings_are_not_cut(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("values/expressions", Toolchain::Gcc, &["-g3"]));
    client.call("launch", json!({ "program": program.path, "breakpoints": [program.at("loop")] }));
    let text = "0123456789".repeat(90);
    assert_eq!(client.value(&format!("t + \"{text}\"")), format!("\"abc{text}\""));
    let trace = json!({ "location": program.at("stop"), "expressions": [format!("s + \"{text}\"")] });
    client.call("trace", trace).has(format!("\"abcdef{text}\""));
}

fn natvis() -> std::path::PathBuf {
    repository("tests/fixtures/values/visualised.natvis")
}

fn check_visualised(mut client: Client, program: &Fixture, launch: Value) {
    client.call("launch", launch).at(program.at("stop")).lacks("visualised.natvis");
    check_lines(&mut client, &program.active_lines(&[]), &[]);
}

fn natvis_with_gcc(debugger: Debugger) {
    let program = fixture("values/visualised");
    let client = Client::with(debugger, &["--natvis", natvis().to_str().unwrap()]);
    check_visualised(client, &program, json!({ "program": program.path }));
}

fn natvis_with_clang(debugger: Debugger) {
    let program = fixture_with("values/visualised", Toolchain::Clang, &[]);
    check_visualised(Client::new(debugger), &program, json!({ "program": program.path, "natvis": natvis().parent() }));
}

fn natvis_on_a_core_file(debugger: Debugger) {
    let (client, program) = (Client::new(debugger), fixture("values/visualised"));
    client.shell(&format!("gdb -q -nx -batch -ex run -ex 'gcore core' {} >/dev/null 2>&1", program.path));
    check_visualised(client, &program, json!({ "program": program.path, "core_file": "core", "natvis": [natvis()] }));
}

fn natvis_in_a_pdb(debugger: Debugger) {
    let program = fixture_with(
        "values/visualised",
        Toolchain::ClangPdb,
        &[&format!("-Wl,-Xlink=-natvis:{}", natvis().display())],
    );
    check_visualised(Client::new(debugger), &program, json!({ "program": program.path }));
}

fn broken_natvis_is_reported(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("values/visualised"));
    let whole = std::fs::read_to_string(natvis()).unwrap();
    std::fs::write(client.file("own.natvis"), whole.replace("{used} flags", "{used +} flags")).unwrap();
    client
        .call("launch", json!({ "program": program.path, "natvis": "own.natvis" }))
        .has("own.natvis:10: cannot read `used +`");
    assert_eq!(client.value("vec"), "size=3 {1, 2, 3}");
    client
        .refused("launch", json!({ "program": program.path, "natvis": "missing.natvis" }))
        .has("missing.natvis")
        .is("paused");
    std::fs::write(client.file("own.natvis"), whole).unwrap();
    client.call("run", json!({})).lacks("own.natvis");
    assert_eq!(client.value("special"), "7 flags");
}

/// These are slow to compile, so each debugger gets the build of the compiler that it is usually paired with.
fn check_library(debugger: Debugger, name: &str, packages: &[&str], own_flags: &[&str]) {
    let found = package_flags(packages);
    let flags: Vec<&str> = found.iter().map(String::as_str).chain(own_flags.iter().copied()).collect();
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    check_at_stop(debugger, &fixture_with(&format!("values/{name}"), toolchain, &flags), &flags, &[]);
}

fn library_qt5(debugger: Debugger) {
    check_library(debugger, "qt", &["Qt5Core"], &["-fPIC"]);
}

fn library_qt6(debugger: Debugger) {
    check_library(debugger, "qt", &["Qt6Core"], &["-fPIC"]);
}

fn library_eigen(debugger: Debugger) {
    check_library(debugger, "eigen", &["eigen3"], &[]);
}

fn library_abseil(debugger: Debugger) {
    check_library(debugger, "abseil", &["absl_flat_hash_map", "absl_btree", "absl_statusor", "absl_time"], &[]);
}

fn library_boost(debugger: Debugger) {
    check_library(debugger, "boost", &[], &[]);
}

fn library_json(debugger: Debugger) {
    check_library(debugger, "json", &[], &[]);
}

fn library_protobuf(debugger: Debugger) {
    let folder = format!("{}/protobuf-{}", env!("CARGO_TARGET_TMPDIR"), debugger.name());
    std::fs::create_dir_all(&folder).unwrap();
    let mut compiler = Command::new("protoc");
    compiler.current_dir(repository("tests/fixtures/values")).args(["shop.proto", "--cpp_out", &folder]);
    assert!(compiler.status().unwrap().success());
    check_library(debugger, "protobuf", &["protobuf"], &["-I", &folder]);
}
