//! What recording and going back cost, against the plain run. `docs/performance.md` has the results.
//! An argument picks the jobs that have it in their names.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use support::*;

const RUNS: usize = 3;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn plain(client: &Client, program: &Path, args: &[&str]) -> f64 {
    let mut command = Command::new(program);
    command.args(args).current_dir(client.file("")).stdout(Stdio::null()).stderr(Stdio::null());
    seconds(|| assert!(command.status().unwrap().success()))
}

/// The seconds from `main` to the next stop.
fn record(client: &mut Client, program: &Path, args: &[&str], breakpoints: &[String]) -> f64 {
    let launch =
        json!({ "program": program, "args": args, "record": true, "stop_at_entry": true, "breakpoints": breakpoints });
    client.call("launch", launch);
    seconds(|| drop(client.call("continue", json!({})).lacks("[timeout]").lacks("recording has ended")))
}

fn timed(client: &mut Client, tool: &str, arguments: Value, wanted: &str) -> f64 {
    seconds(|| drop(client.call(tool, arguments).has(wanted)))
}

/// `measure` gives the plain run's seconds and its own. The row has the run with the median ratio.
fn row(job: &str, debugger: Debugger, measure: impl Fn(&mut Client) -> (f64, f64)) {
    if std::env::args().nth(1).is_some_and(|wanted| !wanted.starts_with('-') && !job.contains(&wanted)) {
        return;
    }
    let mut client = Client::new(debugger);
    client.is_quiet = true;
    let mut runs: Vec<(f64, f64)> = (0..RUNS).map(|_| measure(&mut client)).collect();
    runs.sort_by(|one, other| (one.1 / one.0).total_cmp(&(other.1 / other.0)));
    let (plain, own) = runs[RUNS / 2];
    println!("| {job} | {} | {plain:.2} s | {own:.2} s | {:.2} |", debugger.name().to_uppercase(), own / plain);
}

fn main() {
    let [fixture, pricing, origins] = ["workloads", "pricing", "origins"].map(fixture);
    let (program, end) = (Path::new(&fixture.path), [fixture.at("end")]);
    let back = || json!({ "reverse": true });
    println!("| Job | Debugger | Plain run | Ours | Ratio |\n|---|---|---|---|---|");
    for debugger in [Debugger::Gdb, Debugger::Lldb] {
        for args in [["compute", "500"], ["clock", "30000000"], ["files", "2000000"]] {
            row(args[0], debugger, |client| (plain(client, program, &args), record(client, program, &args, &[])));
        }
        if let Ok(python) = which::which("python3.11d") {
            let args = ["-m", "unittest", "test.test_json"];
            row("python3.11d", debugger, |client| (plain(client, &python, &args), record(client, &python, &args, &[])));
            row("the lines that python3.11d ran", debugger, |client| {
                record(client, &python, &args, &[]);
                (plain(client, &python, &args), timed(client, "calls", json!({ "lines": true }), "1 x main"))
            });
        }
        for args in [["compute", "1700"], ["writes", "10000000000"]] {
            row(&format!("a reverse step after {}", args[0]), debugger, |client| {
                let run = record(client, program, &args, &end);
                (run, timed(client, "step_over", back(), "past").max(timed(client, "step_over", back(), "past")))
            });
        }
        row("a tree of a million calls", debugger, |client| {
            let (program, args) = (Path::new(&pricing.path), ["fib", "28"]);
            record(client, program, &args, &[]);
            (plain(client, program, &args), timed(client, "calls", json!({ "depth": 100 }), "1028457 calls"))
        });
        for (job, args) in
            [("at the end", ["distant", "1000", "4500000000"]), ("spread", ["distant", "450000000", "0"])]
        {
            row(&format!("an origin of ten hops, {job}"), debugger, |client| {
                let run = record(client, Path::new(&origins.path), &args, &[]);
                (run, timed(client, "value_history", json!({ "expression": "result", "origin": true }), "// far"))
            });
        }
        row("the last writes", debugger, |client| {
            let args = ["writes", "100000000"];
            record(client, program, &args, &end);
            (
                plain(client, program, &args),
                timed(client, "value_history", json!({ "expression": "total" }), "99999999 (was"),
            )
        });
    }
}
