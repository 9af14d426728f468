//! How soon `shuffle_threads` finds each race, and whether its seed repeats it. `docs/performance.md` has the results.
//! An argument picks the races that have it in their names.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;
use std::process::{Command, Stdio};
use std::time::Instant;
use support::*;

const RACES: &str = "overdraw empty_queue two_leaders lost_update lock_order lock_ring lost_wakeup stolen_wakeup \
                     freed_session published_early started_early missing_join";
const PLAIN_RUNS: usize = 500;
const REPEATS: usize = 10;
const TWIN_ORDERS: u64 = 24;

fn plain_failures(program: &Fixture, race: &str) -> usize {
    let fails = |_: &usize| {
        let output = Command::new("timeout").args(["5", &program.path, race]).stderr(Stdio::null()).output().unwrap();
        !output.status.success() || output.stdout == b"total 1\n"
    };
    (0..PLAIN_RUNS).filter(fails).count()
}

fn has_failed(reply: &Reply) -> bool {
    reply.state() == "paused" || reply.text.contains("total 1")
}

fn row(client: &mut Client, program: &Fixture, race: &str) -> String {
    let mut search = |args: String, times: u64| {
        let same_output = race == "lost_update";
        client.call("launch", json!({ "program": program.path, "args": args, "repeat": times, "shuffle_threads": true, "same_output": same_output }))
    };
    let twin = search(format!("{race} correct"), TWIN_ORDERS);
    let twin = if twin.text.contains("proves nothing") && !has_failed(&twin) { "passes" } else { "FAILS" };
    let start = Instant::now();
    let found = search(race.into(), 1000);
    let seconds = start.elapsed().as_secs_f64();
    if !has_failed(&found) {
        return format!("not found | | | | {twin}");
    }
    let (seed, switches) =
        (found.number_after("its thread order is seed="), found.text.matches("was held back").count());
    let again =
        |_: &usize| has_failed(&client.call("launch", json!({ "program": program.path, "args": race, "seed": seed })));
    format!("{seed} | {seconds:.0} | {switches} | {} | {twin}", (0..REPEATS).filter(again).count())
}

fn main() {
    let program = fixture("races");
    let wanted = std::env::args().nth(1).filter(|wanted| !wanted.starts_with('-')).unwrap_or_default();
    println!(
        "| Race | Of {PLAIN_RUNS} plain runs | Debugger | Orders | Seconds | Switches | Of {REPEATS} by seed | Twin |"
    );
    for race in RACES.split_whitespace().filter(|race| race.contains(&wanted)) {
        let plain = plain_failures(&program, race);
        for debugger in [Debugger::Gdb, Debugger::Lldb] {
            let mut client = Client::new(debugger);
            client.is_quiet = true;
            println!("| {race} | {plain} | {} | {} |", debugger.name(), row(&mut client, &program, race));
        }
    }
}
