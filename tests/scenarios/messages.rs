//! Counts, causes and remedies that are easy to get wrong.

use crate::support::*;
use serde_json::json;

scenarios![
    a_capped_count_says_so,
    a_loop_of_system_calls_is_busy,
    a_crash_shows_the_member_that_its_line_names,
    other_arguments_are_progress,
    a_core_that_lacks_its_end,
    a_debugger_that_exits_at_once,
    a_test_runner_needs_no_debug_info,
    a_line_amid_inlined_code_is_its_functions,
    depth_is_advised_only_where_it_helps,
];

fn build_here(client: &Client, source: &str, flags: &[&str]) {
    std::fs::write(client.file("a.cpp"), source).unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, flags);
}

fn a_capped_count_says_so(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let globals: String = (0..3000).map(|index| format!("int global_{index};\n")).collect();
    build_here(&client, &(globals + "int main() {}\n"), &[]);
    client.call("launch", json!({ "program": "./a", "stop_at_entry": true }));
    client.call("find_symbol", json!({ "pattern": "global_" })).has("] at least ");
    client.call("find_symbol", json!({ "pattern": "global_29" })).has("] 111 found");
}

fn other_arguments_are_progress(debugger: Debugger) {
    let mut client = Client::new(debugger);
    build_here(&client, "int main() {}\n", &[]);
    for args in ["1", "2", "3", "4", "4"] {
        client.call("launch", json!({ "program": "./a", "args": args })).lacks("no progress");
    }
    client.call("launch", json!({ "program": "./a", "args": "4" })).has("no progress");
}

fn a_core_that_lacks_its_end(debugger: Debugger) {
    let mut client = Client::new(debugger);
    build_here(&client, "int main() { return *(volatile int*)0; }\n", &[]);
    client.shell("gdb -nx -batch -ex run -ex 'gcore whole' ./a > /dev/null 2>&1");
    let whole = std::fs::read(client.file("whole")).unwrap();
    for length in [1000, whole.len() / 2, whole.len() * 9 / 10] {
        std::fs::write(client.file("core"), &whole[..length]).unwrap();
        client
            .try_call("launch", json!({ "program": "./a", "core_file": "core" }))
            .has("is cut short")
            .lacks("attached");
    }
}

fn a_debugger_that_exits_at_once(debugger: Debugger) {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("a.cpp");
    std::fs::write(&source, "int main() { return 1; }").unwrap();
    compile(&source, &folder.path().join(debugger.name()), Toolchain::Gcc, &[]);
    let mut command = Target::chosen().server();
    let program = Target::chosen().executable(&folder.path().join(debugger.name()));
    command.args(["--markers=en", "--backend", debugger.name(), &format!("--{}", debugger.name())]).arg(program);
    let mut client = Client::spawn(&mut command);
    for _ in 0..5 {
        client.refused("start", json!({})).has("exited with code 1").lacks("temporary folder");
    }
}

fn a_test_runner_needs_no_debug_info(debugger: Debugger) {
    let mut client = Client::new(debugger);
    build_here(&client, "int main() {\n  return *(volatile int*)0;\n}\n", &[]);
    client
        .shell(r#"echo 'int system(const char*); int main() { return system("./a") != 0; }' | gcc -xc - -s -o ctest"#);
    client.call("launch", json!({ "program": "./ctest" })).has("SIGSEGV").has("a.cpp:2").lacks("-g");
}

fn a_line_amid_inlined_code_is_its_functions(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "static inline double weigh(double weight, int id, double factor) {
          double plain = weight * factor;
          if (id % 3 == 0) plain = -plain;
          return plain + 1;
        }
        struct Item { int id; double weight; };
        __attribute__((noipa)) double sum(const Item* items, int count, double factor) {
          double all = 0;
          auto add = [&](const Item& item) {
            double one = weigh(item.weight, item.id, factor);
            all += one;
          };
          for (int i = 0; i < count; ++i) add(items[i]);
          return all;
        }
        int main() { Item items[] = {{1, 2}, {2, 3}, {3, 4}}; return sum(items, 3, 2) > 99; }";
    build_here(&client, source, &["-O2"]);
    client.call("launch", json!({ "program": "./a", "stop_at_entry": true }));
    client.call("trace", json!({ "location": "a.cpp:11", "expressions": ["one"] })).has("  1 | ").lacks("there is no");
}

fn depth_is_advised_only_where_it_helps(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <expected>\n#include <string>\nint main() {\n  std::expected<int, std::string> found = 4217;\n  return *found;\n}\n";
    build_here(&client, source, &["-std=c++23"]);
    client.call("launch", json!({ "program": "./a", "breakpoints": ["a.cpp:5"] }));
    let mut shown = client.call("evaluate", json!({ "expression": "found" }));
    if shown.text.contains("larger depth") {
        shown = client.call("evaluate", json!({ "expression": "found", "depth": 8 })).lacks("larger depth");
    }
    shown.has("4217");
}

fn a_loop_of_system_calls_is_busy(debugger: Debugger) {
    let mut client = Client::new(debugger);
    build_here(&client, "#include <sched.h>\nint main() {\n  for (;;) sched_yield();\n}\n", &[]);
    client.call("launch", json!({ "program": "./a", "stop_at_entry": true }));
    client.call("continue", json!({ "timeout": 0.1 })).is("running");
    client.call("diagnose", json!({})).has("busy; where it ran").has("a.cpp:3");

    let source = "void left() { for (volatile int i = 0; i < 9999; i = i + 1) {} }
        void right() { for (volatile int i = 0; i < 9999; i = i + 1) {} }
        void drive() { for (;;) left(), right(); }
        int main() { drive(); }";
    client.call("stop", json!({}));
    build_here(&client, source, &[]);
    client.call("launch", json!({ "program": "./a", "breakpoints": ["main"] }));
    client.call("continue", json!({ "timeout": 0.1 })).is("running");
    client.call("diagnose", json!({})).has("all were under drive, the first at a.cpp:3");
}

fn a_crash_shows_the_member_that_its_line_names(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "struct Item { long a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z; int* last; } one;
        __attribute__((noinline)) int read_last(Item* item) { return *item->last; }
        Item* volatile chosen = &one;
        int main() { return read_last(chosen); }";
    build_here(&client, source, &[]);
    client.call("launch", json!({ "program": "./a" })).has("\n  item->last = nullptr\n").lacks("optimised");
    build_here(&client, source, &["-O2"]);
    client.call("launch", json!({ "program": "./a" })).has("note: the code is optimised");
}
