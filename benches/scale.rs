//! Does each large job at a usual size and at ten times that. `docs/performance.md` has the results.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;
use std::time::Instant;
use support::*;

fn output(client: &mut Client, megabytes: usize) {
    let launch = json!({ "program": fixture("chatter").path, "args": ["megabytes", megabytes], "timeout": 600 });
    client.call("launch", launch).is("exited").has("THE-END");
    client.call("get_program_output", json!({})).has(format!("{} lines", megabytes * 10_000 + 1));
}

fn crowd(client: &mut Client, kind: &str, count: usize) {
    client.call("launch", json!({ "program": fixture("crowd").path, "args": [kind, count], "breakpoints": ["ready"] }));
}

fn threads(client: &mut Client, count: usize) {
    crowd(client, "threads", count);
    client.call("thread_list", json!({})).has(format!("{} threads", count + 1)).lacks("not looked at");
    client.call("step_out", json!({})).is("paused");
}

fn frames(client: &mut Client, count: usize) {
    crowd(client, "frames", count);
    client.call("backtrace", json!({})).has(format!("about #{}", count + 2));
    client.call("step_out", json!({})).is("paused");
}

/// A program of `count` functions, which it calls in turn.
fn many_functions(count: usize) -> Fixture {
    let source = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("many{count}.cpp"));
    let functions: String = (0..count).map(|n| format!("int f{n}(int n) {{\n  return n + 1;\n}}\n")).collect();
    let calls: String = (0..count).map(|n| format!("  n = f{n}(n);\n")).collect();
    if !source.exists() {
        std::fs::write(&source, format!("{functions}int main() {{\n  int n = 0;\n{calls}}}\n")).unwrap();
    }
    build(source, Toolchain::Gcc, &[])
}

fn breakpoints(client: &mut Client, count: usize) {
    let places: Vec<_> = (0..count).map(|n| format!("many{count}.cpp:{} if n == {}", 3 * n + 2, count - 1)).collect();
    let launch = json!({ "program": many_functions(count).path, "breakpoints": places });
    client.call("launch", launch).has(format!("breakpoint {count}\n"));
    client.call("list_breakpoints", json!({})).has(format!("{count} breakpoints"));
}

type Job = fn(&mut Client, usize);

/// Seconds, and the server's peak memory in MiB.
fn measure(debugger: Debugger, job: Job, size: usize) -> (f64, f64) {
    let mut client = Client::new(debugger);
    client.is_quiet = true;
    let start = Instant::now();
    job(&mut client, size);
    let peak = processes::status(client.server.id(), "VmHWM").unwrap();
    (start.elapsed().as_secs_f64(), peak.trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0)
}

fn main() {
    let jobs: [(&str, Job, usize); 4] = [
        ("MB of output", output, 200),
        ("threads", threads, 200),
        ("frames", frames, 10_000),
        ("breakpoints", breakpoints, 100),
    ];
    let _built = (["chatter", "crowd"].map(fixture), [100, 1000].map(many_functions));
    let chosen = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("| Job | Debugger | A tenth of it | All of it | Ratio | Peak memory |\n|---|---|---|---|---|---|");
    for (unit, job, size) in jobs.into_iter().filter(|(unit, ..)| unit.contains(&chosen)) {
        for debugger in [Debugger::Gdb, Debugger::Lldb] {
            let [(usual, _), (large, peak)] = [size, size * 10].map(|size| measure(debugger, job, size));
            let (name, ratio) = (debugger.name().to_uppercase(), large / usual);
            println!("| {} {unit} | {name} | {usual:.2} s | {large:.2} s | {ratio:.1} | {peak:.0} MiB |", size * 10);
        }
    }
}
