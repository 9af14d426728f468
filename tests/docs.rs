//! Keeps the docs true: generated pages and transcripts.

mod support;

use support::*;

fn assert_current(path: &str, wanted: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(repository(path), wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(repository(path)).is_ok_and(|page| page == wanted),
        "{path} is stale; run `UPDATE_DOCS=1 cargo test --test docs`"
    );
}

#[test]
fn the_tool_reference_is_current() {
    assert_current("docs/tools.md", &cpp_debugger_mcp::tools::reference());
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_readme_transcript_is_a_real_run() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("examples/cart_test.cpp"), folder.path().join("target/cart_test"));
    [&source, &program].iter().for_each(|file| std::fs::create_dir(file.parent().unwrap()).unwrap());
    std::fs::copy(repository("examples/cart_test.cpp"), &source).unwrap();
    compile(&source, &program, Toolchain::Gcc, &["-lgtest", "-lgtest_main"]);
    let output = std::process::Command::new(BINARY)
        .arg("script")
        .arg(repository("examples/cart_test.jsonl"))
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(output.status.success());
    let steady = regex::Regex::new(r"PID: \d+")
        .unwrap()
        .replace_all(str::from_utf8(&output.stdout).unwrap(), "PID: 4242")
        .into_owned();
    let first_two = steady
        .split("\n\n")
        .take(2)
        .flat_map(str::lines)
        .filter(|line| !line.starts_with("debugger: "))
        .collect::<Vec<_>>()
        .join("\n")
        .replace("\n> ", "\n\n> ");
    for readme in ["README.md", "README.zh-CN.md"] {
        let page = std::fs::read_to_string(repository(readme)).unwrap();
        let (before, rest) = page.split_once("```console\n").unwrap();
        assert_current(readme, &format!("{before}```console\n{first_two}\n```{}", rest.split_once("```").unwrap().1));
    }
}
