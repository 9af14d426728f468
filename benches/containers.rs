//! Asks about containers of a million elements, and of ten million. `docs/performance.md` has the results.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;
use std::time::Instant;
use support::*;

const CONTAINERS: [&str; 10] = [
    "std_map",
    "qt_list",
    "qt_table",
    "eigen_matrix",
    "absl_hash",
    "absl_tree",
    "boost_flat",
    "boost_hash",
    "json_array",
    "protobuf_field",
];

/// The milliseconds for each container's elements and size.
fn measure(debugger: Debugger, program: &Fixture, count: usize) -> [f64; CONTAINERS.len()] {
    let mut client = Client::new(debugger);
    client.is_quiet = true;
    client.call("launch", json!({ "program": program.path, "args": [count], "timeout": 80 })).is("paused");
    CONTAINERS.map(|name| {
        let start = Instant::now();
        let asked = json!({ "expressions": [name, format!("{name}.size()")] });
        client.call("evaluate", asked).has(" more}").has(format!("size() = {count} "));
        start.elapsed().as_secs_f64() * 1000.0
    })
}

fn main() {
    let flags = package_flags(&["Qt6Core", "eigen3", "absl_flat_hash_map", "absl_btree", "protobuf"]);
    let flags: Vec<&str> = flags.iter().map(String::as_str).chain(["-fPIC", "-O1"]).collect();
    let program = fixture_with("values/large", Toolchain::Gcc, &flags);
    println!("| Container | Debugger | 1,000,000 | 10,000,000 | Ratio |\n|---|---|---|---|---|");
    for debugger in [Debugger::Gdb, Debugger::Lldb] {
        let [tenths, wholes] = [1_000_000, 10_000_000].map(|count| measure(debugger, &program, count));
        for (name, (tenth, whole)) in CONTAINERS.iter().zip(tenths.iter().zip(wholes)) {
            println!(
                "| {name} | {} | {tenth:.1} ms | {whole:.1} ms | {:.1} |",
                debugger.name().to_uppercase(),
                whole / tenth
            );
        }
    }
}
