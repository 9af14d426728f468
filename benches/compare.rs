//! Measures the server beside the bare debugger doing the same work, in one run. `docs/performance.md` has the method.
//!
//! `BENCH_LARGE=PROGRAM` adds the time to `main` in a program with much debug info.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;
use std::process::{Command, Stdio};
use std::time::Instant;
use support::*;

const BARE_HITS: u32 = 2000;
const STEPS: usize = 300;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut measure: impl FnMut() -> f64) -> f64 {
    let mut times = [(); 5].map(|()| measure());
    times.sort_by(f64::total_cmp);
    times[2]
}

/// Seconds for the debugger to run `commands` in batch mode.
fn bare(debugger: Debugger, program: &str, commands: &[String]) -> f64 {
    let (mut command, flag) =
        if debugger == Debugger::Gdb { (Command::new("gdb"), "-ex") } else { (Command::new(tool("lldb")), "-o") };
    command
        .args(if debugger == Debugger::Gdb { ["-nx", "-batch"] } else { ["-x", "-b"] })
        .args(commands.iter().flat_map(|line| [flag, line]))
        .arg(program);
    seconds(|| {
        assert!(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success())
    })
}

fn client(debugger: Debugger) -> Client {
    let mut client = Client::new(debugger);
    client.is_quiet = true;
    client
}

/// Seconds from spawning the server to the end of `work`. The server's own ending is not counted.
fn from_spawn(debugger: Debugger, work: impl FnOnce(&mut Client)) -> f64 {
    let start = Instant::now();
    let mut client = client(debugger);
    work(&mut client);
    start.elapsed().as_secs_f64()
}

fn row(figure: &str, ours: f64, theirs: f64, unit: &str) {
    println!("| {figure} | {ours:.1} {unit} | {theirs:.1} {unit} | {:.2} |", ours / theirs);
}

fn first_breakpoint(debugger: Debugger, program: &str, figure: &str) -> f64 {
    let theirs = median(|| bare(debugger, program, &["b main".into(), "run".into()]));
    let ours = median(|| {
        from_spawn(debugger, |client| {
            drop(client.call("launch", json!({ "program": program, "breakpoints": ["main"] })).is("paused"))
        })
    });
    row(figure, ours * 1e3, theirs * 1e3, "ms");
    theirs
}

fn measure(debugger: Debugger) {
    let series = fixture("series");
    let (place, is_gdb, run) = (series.at("round"), debugger == Debugger::Gdb, format!("run {BARE_HITS} 999999"));
    println!("\n| {} | Server | Bare | Ratio |\n|---|---|---|---|", debugger.name().to_uppercase());
    let baseline = first_breakpoint(debugger, &series.path, "Spawn to first breakpoint");
    std::env::var("BENCH_LARGE")
        .iter()
        .for_each(|large| _ = first_breakpoint(debugger, large, "The same, large program"));
    row(
        "Spawn to tool list",
        median(|| from_spawn(debugger, |client| drop(client.request("tools/list", json!({}))))) * 1e3,
        baseline * 1e3,
        "ms",
    );

    let bare_rate = |set: String| f64::from(BARE_HITS) / (bare(debugger, &series.path, &[set, run.clone()]) - baseline);
    let lldb_at = format!("breakpoint set -f series.cpp -l {}", series.line("round"));
    let launch = json!({ "program": series.path, "args": "100000001 999999999", "breakpoints": [format!("{place} if i == 100000000")] });
    let ours = 1e8 / from_spawn(debugger, |client| drop(client.call("launch", launch).has("i = 100000000")));
    row(
        "Conditional hits",
        ours / 1e3,
        bare_rate(if is_gdb { format!("b {place} if i < 0") } else { format!("{lldb_at} -c 'i < 0'") }) / 1e3,
        "k/s",
    );
    let trace = |client: &mut Client| {
        client.call("launch", json!({ "program": series.path, "args": "1000000 9999999", "stop_at_entry": true }));
        client.call("trace", json!({ "location": place, "expressions": ["i", "value"] })).has("1000000 hits");
    };
    let logging = if is_gdb {
        format!("dprintf {place},\"%ld %d\\n\", i, value")
    } else {
        format!("{lldb_at} -G true -C 'frame variable i value'")
    };
    row("Traced hits", 1e3 / from_spawn(debugger, trace), bare_rate(logging) / 1e3, "k/s");

    let mut stepper = client(debugger);
    stepper.call("launch", json!({ "program": series.path, "args": "9999 99999", "stop_at_entry": true }));
    stepper.call("continue", json!({ "until": place }));
    let ours = median(|| seconds(|| (0..STEPS).for_each(|_| drop(stepper.call("step_over", json!({}))))));
    let step = ["next", "bt 5", if is_gdb { "info locals" } else { "frame variable" }].map(String::from);
    let commands: Vec<String> =
        [format!("tbreak {place}"), run].into_iter().chain(step.iter().cycle().take(3 * STEPS).cloned()).collect();
    row(
        "A step with its report",
        ours * 1e3 / STEPS as f64,
        (median(|| bare(debugger, &series.path, &commands)) - baseline) * 1e3 / STEPS as f64,
        "ms",
    );
}

fn main() {
    let mut idle = client(Debugger::Gdb);
    let tools = idle.request("tools/list", json!({}))["result"]["tools"].to_string().len();
    println!("Idle memory: {}. Tool list: {tools} bytes.", processes::status(idle.server.id(), "VmRSS").unwrap());
    [Debugger::Gdb, Debugger::Lldb].into_iter().for_each(measure);
}
