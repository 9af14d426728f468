//! Random programs print the truth, and the server must agree or refuse.
//!
//! `PROGRAMS` (1) says how many each build makes, from `SEED` on.

mod notation;
mod program;
mod types;

use crate::support::*;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

scenarios![gcc, gcc_optimised, clang, clang_optimised, libcxx, libcxx_optimised, pdb, pdb_optimised];

const PER_CALL: usize = 10;
/// The server reads an expression of up to a hundred operands itself.
const WORDS_PER_CONDITION: usize = 90;

#[derive(Default, Debug)]
struct Tally {
    agreed: usize,
    refused: usize,
}

#[derive(Default)]
struct Findings {
    /// By what was asked.
    tallies: BTreeMap<String, Tally>,
    falsehoods: Vec<String>,
}

fn gcc(debugger: Debugger) {
    check(debugger, Toolchain::Gcc, "-O0");
}

fn gcc_optimised(debugger: Debugger) {
    check(debugger, Toolchain::Gcc, "-O2");
}

fn clang(debugger: Debugger) {
    check(debugger, Toolchain::Clang, "-O0");
}

fn clang_optimised(debugger: Debugger) {
    check(debugger, Toolchain::Clang, "-O2");
}

fn libcxx(debugger: Debugger) {
    check(debugger, Toolchain::ClangLibcxx, "-O0");
}

fn libcxx_optimised(debugger: Debugger) {
    check(debugger, Toolchain::ClangLibcxx, "-O2");
}

fn pdb(debugger: Debugger) {
    check(debugger, Toolchain::ClangPdb, "-O0");
}

fn pdb_optimised(debugger: Debugger) {
    check(debugger, Toolchain::ClangPdb, "-O2");
}

fn check(debugger: Debugger, toolchain: Toolchain, level: &str) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let build_number = toolchain as u64 * 2 + u64::from(level != "-O0");
    let mut findings = Findings::default();
    for number in 0..setting("PROGRAMS", 1) {
        check_program(debugger, toolchain, level, (setting("SEED", 1) + number) * 6 + build_number, &mut findings);
    }
    println!("{:?}", findings.tallies);
    assert!(findings.falsehoods.is_empty(), "{}", findings.falsehoods.join("\n"));
    if level == "-O0" {
        assert_eq!(findings.tallies.values().map(|tally| tally.refused).sum::<usize>(), 0);
    }
    assert!(findings.tallies["value"].agreed > 50 && findings.tallies["expression"].agreed > 50);
}

/// Both debuggers use one build of it.
fn built(source: &str, seed: u64, toolchain: Toolchain, level: &str) -> Fixture {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated_{:?}_{seed}.cpp", Target::chosen()));
    let lock = std::fs::File::create(path.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if std::fs::read_to_string(&path).ok().as_deref() != Some(source) {
        std::fs::write(&path, source).unwrap();
    }
    build(path, toolchain, &[level, "-fwrapv", "-fno-exceptions"])
}

fn check_program(debugger: Debugger, toolchain: Toolchain, level: &str, seed: u64, findings: &mut Findings) {
    // MinGW's GCC describes none.
    let generated = program::generate(seed, (Target::chosen(), toolchain) != (Target::Windows, Toolchain::Gcc));
    let program = built(&generated.source, seed, toolchain, level);
    let stopped = |flags: &[&str]| {
        let mut client = Client::with(debugger, &[&["--max-reply-bytes=60000"], flags].concat());
        client.is_quiet = true;
        client
            .call("launch", json!({ "program": program.path, "args": "> truth", "breakpoints": ["stop"] }))
            .is("paused");
        client
    };
    let mut client = stopped(&[]);
    let printed = std::fs::read_to_string(client.file("truth")).unwrap();
    let mut truths = BTreeMap::new();
    for line in printed.lines() {
        let [what, expression, truth] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        truths.entry(expression).or_insert((what, truth));
    }
    let mut judge = |what: &str, expression: &str, truth: &str, answer: Option<&str>| {
        let tally = findings.tallies.entry(what.to_owned()).or_default();
        match answer.filter(|answer| !answer.contains("optimized out") && !answer.starts_with("<no debug info")) {
            None if what == "none" => tally.agreed += 1,
            Some(answer) if agrees(truth, answer) && !answer.contains("<freed>") => tally.agreed += 1,
            Some(answer) => findings.falsehoods.push(format!("seed {seed}: {expression} is {truth}, not {answer}")),
            None => {
                tally.refused += 1;
                if level == "-O0" {
                    println!("seed {seed}: {expression} was refused");
                }
            }
        }
    };

    let expressions: Vec<&str> = truths.keys().copied().collect();
    let mut equations = Vec::new();
    for (expression, answer) in expressions.iter().zip(evaluate(&mut client, &expressions)) {
        let (what, truth) = truths[expression];
        equations.extend(answer.as_ref().and_then(|_| equation(expression, truth)));
        // A pointer to a base also offers the members of the object's own class.
        if what != "none" || !expression.starts_with("static_cast") {
            judge(what, expression, truth, answer.as_deref());
        }
    }
    let variables: Vec<&str> = generated.variables.iter().map(String::as_str).collect();
    for (variable, shown) in variables.iter().zip(evaluate(&mut client, &variables)) {
        let Some(shown) = shown else { continue };
        let mut leaves = Vec::new();
        notation::leaves(variable, &shown, &mut leaves);
        for (path, leaf) in leaves {
            if let Some((_, truth)) = truths.get(path.as_str()) {
                judge("part of a whole", &path, truth, Some(&leaf));
            }
        }
    }

    let is_plainest = (toolchain, level) == (Toolchain::Gcc, "-O0");
    if Target::chosen() == Target::Native {
        check_as_conditions(&mut client, &program, &equations, true);
    }
    // Each of its passes is a stop.
    if is_plainest {
        let some = Vec::from_iter(equations.into_iter().step_by(4));
        check_as_conditions(&mut stopped(&["--no-code-patching"]), &program, &some, false);
    }
}

fn equation(expression: &str, truth: &str) -> Option<String> {
    let (kind, digits) = truth.split_at(1);
    let real = digits.parse::<f64>().ok().filter(|real| real.is_finite());
    match kind {
        "i" => Some(format!("(unsigned long long)({expression}) == {}ull", digits.parse::<i128>().ok()? as u64)),
        "f" | "d" => Some(format!("({expression}) == {:e}", real?)),
        "s" => Some(format!("{expression} == \"{digits}\"")),
        _ => None,
    }
}

/// Once hot, a condition is compiled, interpreted or left to GDB. If any of its terms came out false there, the program
/// would not stop.
fn check_as_conditions(client: &mut Client, program: &Fixture, equations: &[String], are_compiled: bool) {
    const TURNS_TO_BE_HOT: usize = 70;
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    let words = |text: &str| text.matches([' ', '(', '[', '.', '-', '!', '~', '*']).count();
    let mut groups = vec![String::new()];
    for equation in equations {
        match groups.last_mut() {
            Some(last) if words(last) + words(equation) <= WORDS_PER_CONDITION => *last += &format!(" && {equation}"),
            _ => groups.push(format!(" && {equation}")),
        }
    }
    for (group, number) in groups.iter().zip(1..) {
        let condition = format!("turn == {}{group}", number * TURNS_TO_BE_HOT);
        client.call("set_breakpoint", json!({ "location": program.at("again"), "condition": condition }));
        let (stop, turn) =
            (client.call("continue", json!({})), client.try_call("evaluate", json!({ "expression": "turn" })));
        assert!(turn.text.contains(&format!("turn = {} ", number * TURNS_TO_BE_HOT)), "{condition}\n{}", stop.text);
        let listed = client.call("list_breakpoints", json!({})).text;
        // Other targets can have a reason of their own.
        let has_reason = listed.contains("--no-code-patching") || Target::chosen() != Target::Native;
        assert!(!listed.contains("not compiled") || (!are_compiled && has_reason), "{listed}");
        client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    }
}

/// In `main`. `None` for each that is refused.
fn evaluate(client: &mut Client, expressions: &[&str]) -> Vec<Option<String>> {
    let mut answers = Vec::new();
    for batch in expressions.chunks(PER_CALL) {
        let arguments = json!({ "expressions": batch, "frame": 1, "format": "decimal", "depth": 9 });
        let reply = client.try_call("evaluate", arguments).is("paused");
        for expression in batch {
            let line = reply.text.lines().find_map(|line| line.strip_prefix(&format!("  {expression} = ")));
            answers.push(line.map(|line| line.rsplit_once("  (").map_or(line, |(value, _)| value).to_owned()));
        }
    }
    answers
}

fn agrees(truth: &str, answer: &str) -> bool {
    fn is_same<F: Float>(truth: &str, answer: &str) -> bool {
        let (Ok(truth), Ok(answer)) = (truth.parse::<F>(), answer.parse::<F>()) else { return false };
        truth == answer || (truth.is_nan() && answer.is_nan())
    }
    match truth.split_at(1) {
        ("f", digits) => is_same::<Single>(digits, answer),
        ("d", digits) => is_same::<Double>(digits, answer),
        ("l", digits) if Target::chosen() == Target::Arm => is_same::<Double>(digits, answer),
        ("l", digits) if Target::chosen() == Target::Aarch64 => is_same::<Quad>(digits, answer),
        ("l", digits) => is_same::<X87DoubleExtended>(digits, answer),
        ("i", digits) => digits == answer.replace("true", "1").replace("false", "0"),
        ("s", text) => match answer.split_once("\"... (length ") {
            Some((start, length)) => format!("\"{text}").starts_with(start) && length == format!("{})", text.len()),
            None => answer == format!("\"{text}\""),
        },
        _ => false,
    }
}
