//! Programs for systems that cannot run here. They link here, and are loaded and asked about.

use crate::support::*;
use serde_json::json;
use std::process::Command;

scenarios![mach_o_with_a_bundle, mach_o_with_a_debug_map, pe_with_a_pdb];

const SOURCES: [(&str, &str); 3] = [
    (
        "m.cpp",
        "struct Point { int x; long long y; };\nPoint origin{3, 4};\nconst char* label = \"here\";\n\
        int one(int), two(int);\nint main() {\n  return one(origin.x) + two(1);\n}\n",
    ),
    ("a/util.cpp", "int one(int n) {\n  return n + 1;\n}\n"),
    ("b/util.cpp", "int two(int n) {\n  return n + 2;\n}\n"),
];

fn client(debugger: Debugger) -> Client {
    let tools = tool("llvm-dlltool").canonicalize().unwrap().parent().unwrap().to_owned();
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), tools.display());
    let client = Client::spawn(Command::new(BINARY).args(debugger.flags()).arg("--markers=en").env("PATH", path));
    client.shell("mkdir a b");
    for (name, text) in SOURCES {
        std::fs::write(client.file(name), text).unwrap();
    }
    client
}

fn link(client: &Client, compiler_flags: &str, linker_flags: &str) {
    let compiler = format!("{} {compiler_flags}", tool("clang++").display());
    client.shell(&format!(
        "for name in m a/util b/util; do {compiler} -c $PWD/$name.cpp -o $name.o; done
        {compiler} -nostdlib -fuse-ld=lld m.o a/util.o b/util.o {linker_flags}"
    ));
}

fn check_file(client: &mut Client, program: &str) {
    client.call("start", json!({}));
    client.call("load", json!({ "executable_path": program })).is("loaded").lacks("note:");
    client.call("find_symbol", json!({ "pattern": "Point" })).has("type Point (16 bytes)").has("+8 y: long long (8)");
    client.call("find_symbol", json!({ "pattern": "^one" })).has("function one(int) at a/util.cpp:");
    assert_eq!(client.value("origin"), "{x=3, y=4}");
    assert_eq!(client.value("origin.x * sizeof(Point)"), "48");
    assert_eq!(client.value("sizeof(Point) - 100 > 0"), "true");
    client.call("source_context", json!({ "location": "m.cpp" })).has("struct Point");
    client.call("source_context", json!({ "location": "two" })).has("n + 2");
    let absolute = format!("{}:2", client.file("a/util.cpp").display());
    client.call("set_breakpoint", json!({ "location": absolute })).has(": one at a/util.cpp:2").lacks("two");
    client.call("set_breakpoint", json!({ "location": "main" })).has(": main at m.cpp:6");
    client.refused("set_breakpoint", json!({ "location": "util.cpp:2" })).has("a/util.cpp").has("b/util.cpp");
    client.refused("set_breakpoint", json!({ "location": "two", "condition": "nn == 1" })).has("did you mean n?");
    client.call("disassemble", json!({ "function_name": "two" })).has("ret");
}

fn check_without_debug_info(client: &mut Client, program: &str) {
    client.call("start", json!({}));
    client.call("load", json!({ "executable_path": program })).has("rebuild it with");
}

fn mach_o_with_a_bundle(debugger: Debugger) {
    let mut client = client(debugger);
    for processor in ["arm64", "x86_64"] {
        link(&client, &format!("--target={processor}-apple-macos11 -g"), "-o app");
        client.shell(&format!("{} app; rm *.o */*.o", tool("dsymutil").display()));
        check_file(&mut client, "./app");
    }
    link(&client, "--target=arm64-apple-macos11", "-o bare");
    check_without_debug_info(&mut client, "./bare");
}

fn mach_o_with_a_debug_map(debugger: Debugger) {
    let mut client = client(debugger);
    link(&client, "--target=arm64-apple-macos11 -g", "-o app");
    check_file(&mut client, "./app");
}

fn pe_with_a_pdb(debugger: Debugger) {
    let mut client = client(debugger);
    link(&client, "--target=x86_64-pc-windows-msvc -g", "-Wl,-entry:main -o app.exe");
    check_file(&mut client, "./app.exe");
    link(&client, "--target=x86_64-pc-windows-msvc", "-Wl,-entry:main -o bare.exe");
    check_without_debug_info(&mut client, "./bare.exe");
}
