//! Failing programs and healthy look-alikes. Each file in `tests/corpus` states its verdict and marks its line.

use crate::Scenario;
use crate::support::*;
use serde_json::Value;
use std::path::Path;
use std::process::Stdio;

fn stated<'a>(source: &'a str, key: &str) -> Vec<&'a str> {
    source.lines().filter_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": ")).collect()
}

pub fn all() -> Vec<(String, Scenario)> {
    let mut files: Vec<_> = repository("tests/corpus").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut cases = Vec::new();
    for file in files {
        let source = std::fs::read_to_string(&file).unwrap();
        let builds = [
            ("gcc", Toolchain::Gcc, "-O0"),
            ("clang", Toolchain::Clang, "-O0"),
            ("gcc_O2", Toolchain::Gcc, "-O2"),
            ("clang_O2", Toolchain::Clang, "-O2"),
            ("libc++", Toolchain::ClangLibcxx, "-O0"),
        ];
        let is_wanted = |(name, ..): &(&str, _, _)| {
            ["gcc", "clang"].contains(name) || stated(&source, "also").iter().any(|also| name.ends_with(also))
        };
        for (name, toolchain, level) in builds.into_iter().filter(is_wanted) {
            let (name, file) = (format!("corpus::{}::{name}", file.file_stem().unwrap().display()), file.clone());
            cases.push((name, Box::new(move |debugger| check(debugger, &file, toolchain, level)) as Scenario));
        }
    }
    cases
}

fn check(debugger: Debugger, file: &Path, toolchain: Toolchain, level: &str) {
    let source = std::fs::read_to_string(file).unwrap();
    let program = build(file.to_owned(), toolchain, &[stated(&source, "flags"), vec![level]].concat());
    if Target::chosen().stub().is_some() {
        return check_through_stub(debugger, &program, &source);
    }
    let output = Target::chosen()
        .server()
        .args(debugger.flags())
        .args(["--run-timeout=80", "diagnose", "--json", "--", &program.path])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let found: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let (report, verdict) = (found["report"].as_str().unwrap(), stated(&source, "verdict")[0]);
    println!("{report}");
    assert_eq!(found["verdict"], verdict);
    assert_eq!(output.status.code(), Some((verdict != "clean").into()));
    stated(&source, "says").iter().for_each(|words| assert!(report.contains(words), "missing {words:?}"));
    if source.contains("// here") {
        // Where the stack is unwound, the throw is in the evidence and not in the selected frame.
        let frame = found["seen"]
            .as_array()
            .unwrap()
            .iter()
            .find(|seen| seen["text"].as_str().unwrap().contains("last throw"))
            .map_or(&found["frame"], |seen| &seen["frames"][0]);
        let reported = frame["file"].as_str().unwrap().trim_start_matches("Z:").replace('\\', "/");
        assert_eq!((Some(reported.as_str()), &frame["line"]), (file.to_str(), &program.line("here").into()));
    }
    assert!(report.len() <= 1850, "{} bytes leave no room for the markers in 2 kB", report.len());
}

/// `diagnose` launches its program, so the same is asked through the tools.
fn check_through_stub(debugger: Debugger, program: &Fixture, source: &str) {
    let mut reply = Client::new(debugger).call("launch", serde_json::json!({ "program": program.path }));
    for words in stated(source, "says") {
        reply = reply.has(words);
    }
    if stated(source, "verdict") == ["clean"] {
        reply.has("exited with code 0");
    } else if source.contains("// here") {
        reply.is("paused").has(program.at("here"));
    }
}
