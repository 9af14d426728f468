//! Each scenario is written once as tool calls, and runs on real GDB and on real LLDB.
//!
//! libtest-mimic does not capture output, so each test runs in a process of its own, which is shown if it fails.

#[path = "../support/mod.rs"]
mod support;

/// Lists a module's scenarios under their names.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {
        pub const ALL: &[(&str, fn(Debugger))] = &[$((stringify!($name), $name)),*];
    };
}

mod breakpoints;
mod calls;
mod compiled;
mod coroutines;
mod corpus;
mod faults;
mod files;
mod flows;
mod frameworks;
mod generated;
mod habits;
mod heap;
mod inspection;
mod leaps;
mod meanings;
mod memcheck;
mod messages;
mod processes;
mod protocol;
mod races;
mod random;
mod recordings;
mod results;
mod second_runs;
mod skips;
mod snapshots;
mod staleness;
mod stepping;
mod streams;
mod surveys;
mod targets;
mod terminals;
mod values;
mod waits;
mod whole_run;
mod windows;

use libtest_mimic::{Arguments, Trial};
use results::Outcome;
use std::process::ExitCode;
use support::Debugger;

type Scenario = Box<dyn Fn(Debugger) + Send + Sync>;

fn scenarios() -> Vec<(String, Scenario)> {
    let modules = [
        ("flows", flows::ALL),
        ("breakpoints", breakpoints::ALL),
        ("stepping", stepping::ALL),
        ("inspection", inspection::ALL),
        ("meanings", meanings::ALL),
        ("values", values::ALL),
        ("messages", messages::ALL),
        ("generated", generated::ALL),
        ("waits", waits::ALL),
        ("streams", streams::ALL),
        ("protocol", protocol::ALL),
        ("processes", processes::ALL),
        ("targets", targets::ALL),
        ("whole_run", whole_run::ALL),
        ("calls", calls::ALL),
        ("surveys", surveys::ALL),
        ("second_runs", second_runs::ALL),
        ("recordings", recordings::ALL),
        ("races", races::ALL),
        ("heap", heap::ALL),
        ("memcheck", memcheck::ALL),
        ("windows", windows::ALL),
        ("frameworks", frameworks::ALL),
        ("coroutines", coroutines::ALL),
        ("terminals", terminals::ALL),
        ("leaps", leaps::ALL),
        ("files", files::ALL),
        ("faults", faults::ALL),
        ("habits", habits::ALL),
        ("staleness", staleness::ALL),
        ("compiled", compiled::ALL),
        ("snapshots", snapshots::ALL),
        ("random", random::ALL),
    ];
    let plain = modules.into_iter().flat_map(|(module, all)| {
        all.iter().map(move |(name, run)| (format!("{module}::{name}"), Box::new(*run) as Scenario))
    });
    plain.chain(corpus::all()).collect()
}

fn main() -> ExitCode {
    // A server in this process starts this executable as its keeper.
    if let Some(code) = cpp_debugger_mcp::os::run_helper(&std::env::args_os().collect::<Vec<_>>()) {
        return code;
    }
    let (chosen, mut trials) = (std::env::var("SCENARIO").ok(), Vec::new());
    let skips = skips::Skips::of(support::Target::chosen());
    for (name, run) in scenarios() {
        for debugger in [Debugger::Gdb, Debugger::Lldb] {
            let name = format!("{}::{name}", debugger.name());
            if chosen.as_ref() == Some(&name) {
                run(debugger);
                return ExitCode::SUCCESS;
            }
            if let Some(reason) = skips.reason_for(&name) {
                let is_failure = reason.starts_with(skips::KNOWN_FAILURE);
                results::record(debugger, if is_failure { Outcome::Failed } else { Outcome::DoesNotApply });
                trials.push(Trial::test(name, || Ok(())).with_kind(reason).with_ignored_flag(true));
                continue;
            }
            trials.push(Trial::test(name.clone(), move || {
                let output = std::process::Command::new(std::env::current_exe()?)
                    .env("SCENARIO", name)
                    .env("RUST_BACKTRACE", "0")
                    .output()?;
                let (transcript, failure) =
                    (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
                let end: Vec<&str> = transcript.lines().rev().take(60).collect();
                if output.status.success() {
                    results::record(debugger, Outcome::Passed);
                    Ok(())
                } else {
                    results::record(debugger, Outcome::Failed);
                    Err(format!("{}\n{failure}", end.into_iter().rev().collect::<Vec<_>>().join("\n")).into())
                }
            }));
        }
    }
    assert!(chosen.is_none(), "there is no such scenario");
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    if conclusion.num_filtered_out == 0 && conclusion.num_passed > 0 {
        results::publish(support::Target::chosen());
    }
    conclusion.exit_code()
}
