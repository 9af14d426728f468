//! Measures the server beside the bare debugger doing the same work, in one run. `docs/performance.md` has the method.

#[path = "../tests/support/mod.rs"]
mod support;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use object::{Object, ObjectSection};
use serde_json::json;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use support::*;

const BARE_HITS: u32 = 2000;
const SAMPLES: usize = 9;
const STEPS: usize = 300;
const LARGE_UNITS: usize = 120;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut times: [f64; SAMPLES]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[SAMPLES / 2]
}

/// The median of each. They take turns, so that a slow spell of the machine falls on both.
fn medians(mut ours: impl FnMut() -> f64, mut theirs: impl FnMut() -> f64) -> [f64; 2] {
    let pairs = [(); SAMPLES].map(|()| [ours(), theirs()]);
    [0, 1].map(|side| median(pairs.map(|pair| pair[side])))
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

fn client(debugger: Debugger, flags: &[&str]) -> Client {
    let mut client = Client::with(debugger, flags);
    client.is_quiet = true;
    client
}

/// Seconds from spawning the server to the end of `work`. The server's own ending is not counted.
fn from_spawn(debugger: Debugger, flags: &[&str], work: impl FnOnce(&mut Client)) -> f64 {
    let start = Instant::now();
    let mut client = client(debugger, flags);
    work(&mut client);
    start.elapsed().as_secs_f64()
}

fn row(figure: &str, ours: f64, theirs: f64, unit: &str) {
    println!("| {figure} | {ours:.1} {unit} | {theirs:.1} {unit} | {:.2} |", ours / theirs);
}

/// A program with much debug info. Its units repeat the standard library's types, as those of a real one do.
fn large_program() -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (unit, program) = (folder.join("large.o"), folder.join("large"));
    if !program.exists() {
        compile(&repository("tests/fixtures/types.cpp"), &unit, Toolchain::Gcc, &["-c", "-Dmain=unused"]);
        let flags = [vec![unit.to_str().unwrap(); LARGE_UNITS], vec!["-Wl,-z,muldefs"]].concat();
        compile(&repository("tests/fixtures/series.cpp"), &program, Toolchain::Gcc, &flags);
    }
    program.to_str().unwrap().to_owned()
}

fn debug_bytes(program: &str) -> u64 {
    let bytes = std::fs::read(program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    file.sections().filter(|section| section.name().unwrap().starts_with(".debug")).map(|section| section.size()).sum()
}

/// Takes the file out of the system's cache.
fn chill(program: &str) {
    let file = std::fs::File::open(program).unwrap();
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

/// Returns the bare debugger's time.
fn first_breakpoint(debugger: Debugger, program: &str, figure: &str, prepare: fn(&str)) -> f64 {
    let launch = json!({ "program": program, "breakpoints": ["main"] });
    let ours = || {
        prepare(program);
        from_spawn(debugger, &[], |client| drop(client.call("launch", launch.clone()).is("paused")))
    };
    let theirs = || {
        prepare(program);
        bare(debugger, program, &["b main".into(), "run".into()])
    };
    let [ours, theirs] = medians(ours, theirs);
    row(figure, ours * 1e3, theirs * 1e3, "ms");
    theirs
}

/// `baseline` is the bare debugger's start-up, which is taken off its times and not off ours.
fn hits(debugger: Debugger, baseline: f64) {
    let series = fixture("series");
    let place = series.at("round");
    let lldb_at = format!("breakpoint set -f series.cpp -l {}", series.line("round"));
    let [conditional, logging] = match debugger {
        Debugger::Gdb => [format!("b {place} if i < 0"), format!("dprintf {place},\"%ld %d\\n\", i, value")],
        Debugger::Lldb => [format!("{lldb_at} -c 'i < 0'"), format!("{lldb_at} -G true -C 'frame variable i value'")],
    }
    .map(|set| {
        f64::from(BARE_HITS) / (bare(debugger, &series.path, &[set, format!("run {BARE_HITS} 999999")]) - baseline)
    });

    let rate_to_hit = |last: u32, flags: &[&str]| {
        let (args, breakpoint) = (format!("{} 999999999", last + 1), format!("{place} if i == {last}"));
        let launch = json!({ "program": series.path, "args": args, "breakpoints": [breakpoint] });
        f64::from(last)
            / from_spawn(debugger, flags, |client| drop(client.call("launch", launch).has(format!("i = {last}"))))
    };
    row("Conditional hits", rate_to_hit(100_000_000, &[]) / 1e3, conditional / 1e3, "k/s");
    row("The same, not compiled", rate_to_hit(10_000, &["--no-code-patching"]) / 1e3, conditional / 1e3, "k/s");
    let trace = |client: &mut Client| {
        client.call("launch", json!({ "program": series.path, "args": "1000000 9999999", "stop_at_entry": true }));
        client.call("trace", json!({ "location": place, "expressions": ["i", "value"] })).has("1000000 hits");
    };
    row("Traced hits", 1e3 / from_spawn(debugger, &[], trace), logging / 1e3, "k/s");
}

fn steps(debugger: Debugger, baseline: f64) {
    let series = fixture("series");
    let place = series.at("round");
    let mut stepper = client(debugger, &[]);
    stepper.call("launch", json!({ "program": series.path, "args": "9999 99999", "stop_at_entry": true }));
    stepper.call("continue", json!({ "until": place }));
    let step = ["next", "bt 5", if debugger == Debugger::Gdb { "info locals" } else { "frame variable" }];
    let steps = step.into_iter().cycle().take(step.len() * STEPS).map(String::from);
    let commands: Vec<String> = [format!("tbreak {place}"), "run 9999 99999".into()].into_iter().chain(steps).collect();
    let [ours, theirs] = medians(
        || seconds(|| (0..STEPS).for_each(|_| drop(stepper.call("step_over", json!({}))))),
        || bare(debugger, &series.path, &commands) - baseline,
    );
    row("A step with its report", ours * 1e3 / STEPS as f64, theirs * 1e3 / STEPS as f64, "ms");
}

fn measure(debugger: Debugger, large: &str) {
    let small = fixture("series").path;
    println!("\n| {} | Server | Bare | Ratio |\n|---|---|---|---|", debugger.name().to_uppercase());
    let baseline = first_breakpoint(debugger, &small, "Spawn to first breakpoint", |_| ());
    first_breakpoint(debugger, large, "The same, large program, cold", chill);
    first_breakpoint(debugger, large, "The same, large program, warm", |_| ());
    let listing = || from_spawn(debugger, &[], |client| drop(client.request("tools/list", json!({}))));
    row("Spawn to tool list", median([(); SAMPLES].map(|()| listing())) * 1e3, baseline * 1e3, "ms");
    hits(debugger, baseline);
    steps(debugger, baseline);
}

fn main() {
    for tools in ["all", "core"] {
        let mut idle = Client::with(Debugger::Gdb, &["--tools", tools]);
        let list = idle.request("tools/list", json!({}))["result"]["tools"].to_string();
        let memory = processes::status(idle.server.id(), "VmRSS").unwrap();
        println!(
            "--tools {tools}: {} bytes of tools and instructions; {memory} idle.",
            list.len() + idle.instructions.len()
        );
    }
    let large = large_program();
    println!("The large program has {} MB of debug info.", debug_bytes(&large) / 1_000_000);
    [Debugger::Gdb, Debugger::Lldb].into_iter().for_each(|debugger| measure(debugger, &large));
}
