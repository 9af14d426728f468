//! Measures the server beside the bare debugger doing the same work, in one run. `docs/performance.md` has the method.

#[path = "../tests/support/mod.rs"]
mod support;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use object::{Object, ObjectSection};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use support::*;

const BARE_HITS: u32 = 2000;
const SAMPLES: usize = 9;
const STEPS: usize = 200;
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

fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

fn client(debugger: Debugger, flags: &[&str]) -> Client {
    let mut server = Target::chosen().server();
    server.args(debugger.flags()).args(["--markers=en", "--run-timeout=80"]).args(flags).env("XDG_CACHE_HOME", cache());
    let mut client = Client::spawn(&mut server);
    client.is_quiet = true;
    client
}

/// Seconds from spawning the server to the end of `work`. The server's own ending is not counted.
fn from_spawn(debugger: Debugger, work: impl FnOnce(&mut Client)) -> f64 {
    let start = Instant::now();
    let mut client = client(debugger, &[]);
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

/// Takes the file out of the system's cache, and its index out of ours.
fn chill(program: &str) {
    let _ = std::fs::remove_dir_all(cache().join("cpp-debugger-mcp/index"));
    let file = std::fs::File::open(program).unwrap();
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

/// Returns the bare debugger's time.
fn first_breakpoint(debugger: Debugger, program: &str, figure: &str, prepare: fn(&str)) -> f64 {
    let launch = json!({ "program": program, "breakpoints": ["main"] });
    let ours = || {
        prepare(program);
        from_spawn(debugger, |client| drop(client.call("launch", launch.clone()).is("paused")))
    };
    let theirs = || {
        prepare(program);
        bare(debugger, program, &["b main".into(), "run".into()])
    };
    let [ours, theirs] = medians(ours, theirs);
    row(figure, ours * 1e3, theirs * 1e3, "ms");
    theirs
}

/// `count` hits take the bare debugger a second, and `set` gives it the condition. Neither side's start-up is counted.
fn uncompiled_hits(debugger: Debugger, set: &str, count: u32) {
    let (series, mut client) = (fixture("series"), client(debugger, &["--no-code-patching"]));
    let breakpoints = [format!("{} if i % {count} == 99", series.at("round"))];
    client.call("launch", json!({ "program": series.path, "args": "999999 9999999", "breakpoints": breakpoints }));
    let [ours, theirs] = medians(
        || seconds(|| drop(client.call("continue", json!({})).at(series.at("round")))),
        || bare_rounds(debugger, set, count),
    );
    row("The same, not compiled", f64::from(count) / ours, f64::from(count) / theirs, "/s");
}

/// The start-up is taken off the bare debugger's time, as measured just then, and not off ours.
fn bare_rounds(debugger: Debugger, set: &str, count: u32) -> f64 {
    let of = |count| bare(debugger, &fixture("series").path, &[set.into(), format!("run {count} 999999")]);
    of(count) - of(0)
}

/// Returns the bare rate.
fn hits(debugger: Debugger) -> f64 {
    let series = fixture("series");
    let place = series.at("round");
    let lldb_at = format!("breakpoint set -f series.cpp -l {}", series.line("round"));
    let [set_condition, set_log] = match debugger {
        Debugger::Gdb => [format!("b {place} if i < 0"), format!("dprintf {place},\"%ld %d\\n\", i, value")],
        Debugger::Lldb => [format!("{lldb_at} -c 'i < 0'"), format!("{lldb_at} -G true -C 'frame variable i value'")],
    };
    let [conditional, logging] =
        [&set_condition, &set_log].map(|set| f64::from(BARE_HITS) / bare_rounds(debugger, set, BARE_HITS));

    let rate_to_hit = |last: u32| {
        let (args, breakpoint) = (format!("{} 999999999", last + 1), format!("{place} if i == {last}"));
        let launch = json!({ "program": series.path, "args": args, "breakpoints": [breakpoint] });
        f64::from(last) / from_spawn(debugger, |client| drop(client.call("launch", launch).has(format!("i = {last}"))))
    };
    row("Conditional hits", rate_to_hit(100_000_000) / 1e3, conditional / 1e3, "k/s");
    uncompiled_hits(debugger, &set_condition, conditional as u32);
    let trace = |client: &mut Client| {
        client.call("launch", json!({ "program": series.path, "args": "1000000 9999999", "stop_at_entry": true }));
        client.call("trace", json!({ "location": place, "expressions": ["i", "value"] })).has("1000000 hits");
    };
    row("Traced hits", 1e3 / from_spawn(debugger, trace), logging / 1e3, "k/s");
    conditional
}

fn steps(debugger: Debugger, figure: &str, program: &Fixture, marker: &str, args: &str) {
    let place = program.at(marker);
    let mut stepper = client(debugger, &[]);
    let step = ["next", "bt 5", if debugger == Debugger::Gdb { "info locals" } else { "frame variable" }];
    let bare_steps = |count| {
        let steps = step.into_iter().cycle().take(step.len() * count).map(String::from);
        bare(
            debugger,
            &program.path,
            &Vec::from_iter([format!("tbreak {place}"), format!("run {args}")].into_iter().chain(steps)),
        )
    };
    let ours = || {
        stepper.call("launch", json!({ "program": program.path, "args": args, "stop_at_entry": true }));
        stepper.call("continue", json!({ "until": place }));
        seconds(|| (0..STEPS).for_each(|_| drop(stepper.request("tools/call", json!({ "name": "debug_step_over" })))))
    };
    let [ours, theirs] = medians(ours, || bare_steps(STEPS) - bare_steps(0));
    row(figure, ours * 1e3 / STEPS as f64, theirs * 1e3 / STEPS as f64, "ms");
}

/// Counts the ordinary conditions that stop at the bad order compiled, among those that the build has variables for.
fn conditions(debugger: Debugger, toolchain: Toolchain, level: &str, bare_rate: f64) {
    let is_timed = level == "-O0";
    let program = fixture_with("conditions", toolchain, &[level, if is_timed { "-DTIMED" } else { "-DPLAIN" }]);
    let mut client = client(debugger, &[]);
    let mut nanoseconds_of_round = |breakpoint: String| {
        let launch = json!({ "program": program.path, "args": "0", "breakpoints": [breakpoint], "timeout": 10 });
        let reply = client.try_call("launch", launch);
        if reply.is_error {
            return (reply.text, 0.0);
        }
        let (reply, listed) = (reply.text, client.call("list_breakpoints", json!({})).text);
        let shown = client.try_call("evaluate", json!({ "expression": "quickest" })).text;
        let quickest =
            shown.split_once("quickest = ").and_then(|(_, rest)| rest.split(' ').next()?.parse::<f64>().ok());
        (reply + &listed, quickest.unwrap_or(0.0))
    };
    let (mut compiled, mut existing, mut slowest) = (0, 0, (0.0, String::new()));
    for row in std::fs::read_to_string(repository("tests/fixtures/conditions.txt")).unwrap().lines() {
        let (marker, condition) = row.split_once('\t').unwrap();
        let (said, with) = nanoseconds_of_round(format!("{} if {condition}", program.at(marker)));
        // The line has no code in the loop, a variable has no place there, or the function no code.
        let gaps = ["moved from line", "there is no", "0 hits;", "optimized out there", "has no code for"];
        if gaps.iter().any(|gap| said.contains(gap)) {
            continue;
        }
        existing += 1;
        if said.contains("1 hit in 20005") && said.contains("; compiled into the program") {
            compiled += 1;
            if !is_timed {
                continue;
            }
            let (mut with, mut without) = (with, nanoseconds_of_round("printf".into()).1);
            // The machine's speed varies by more than most conditions cost, so a likely slowest is timed again.
            for _ in 0..2 {
                if with - without > slowest.0 {
                    with = with.min(nanoseconds_of_round(format!("{} if {condition}", program.at(marker))).1);
                    without = without.min(nanoseconds_of_round("printf".into()).1);
                }
            }
            let added = with - without;
            if added > slowest.0 {
                slowest = (added, condition.into());
            }
        }
    }
    println!(
        "| Of the 30 conditions, {toolchain:?} {level}: compiled, and those that can be evaluated | {compiled} | {existing} | |"
    );
    if is_timed {
        let (added, condition) = slowest;
        println!(
            "| What the slowest adds to a pass: `{condition}` | {added:.0} ns | {:.0} ns | 1/{:.0} |",
            1e9 / bare_rate,
            1e9 / bare_rate / added
        );
    }
}

fn measure(debugger: Debugger, large: &str) {
    let small = fixture("series").path;
    println!("\n| {} | Server | Bare | Ratio |\n|---|---|---|---|", debugger.name().to_uppercase());
    steps(debugger, "A step with its report", &fixture("series"), "round", "9999 99999");
    steps(debugger, "The same, among containers", &fixture("conditions"), "call", "0");
    let baseline = first_breakpoint(debugger, &small, "Spawn to first breakpoint", |_| ());
    first_breakpoint(debugger, large, "The same, large program, cold, first start", chill);
    first_breakpoint(debugger, large, "The same, large program, later starts", |_| ());
    let listing = || from_spawn(debugger, |client| drop(client.request("tools/list", json!({}))));
    row("Spawn to tool list", median([(); SAMPLES].map(|()| listing())) * 1e3, baseline * 1e3, "ms");
    let bare_rate = hits(debugger);
    for (toolchain, level) in
        [Toolchain::Gcc, Toolchain::Clang].into_iter().flat_map(|own| [(own, "-O0"), (own, "-O2")])
    {
        conditions(debugger, toolchain, level, bare_rate);
    }
}

fn main() {
    // Of a file that has just been written, the system maps in more than is used.
    chill(BINARY);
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
