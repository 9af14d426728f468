//! Programs that are tests: from a test's name to the frame in which it fails.

use crate::support::*;
use serde_json::{Value, json};
use std::path::PathBuf;

scenarios![
    googletest,
    googletest_as_a_library_with_debug_info,
    catch2_2,
    catch2_3,
    doctest,
    boost_test,
    parameters_mocks_and_threads,
    an_optimised_test_throws_through_inlined_calls,
    death_tests_are_no_crashes,
    no_test_is_blamed_for_another,
    a_test_is_recorded_from_its_start,
    a_wrong_name_loses_nothing,
    a_test_combines_with_the_rest,
    a_build_folder_runs_as_ctest_would,
    diagnose_takes_a_test,
];

const MOST_BYTES: usize = 1500;
const CATCH2_NAMES: [&str; 3] = ["ptr*", "exclude:me", "-1 \"is\" ~0"];
const GOOGLETEST_SOURCES: &str = "/usr/src/googletest";

/// One framework's program, and what it calls the tests that they all have.
struct Suite {
    program: Fixture,
    totals: &'static str,
    escapes: &'static str,
    passes: &'static str,
    throws_in_check: &'static str,
    /// Its words for the first failure of `totals`.
    values: &'static str,
}

fn built(name: &str, flags: &[&str]) -> Fixture {
    fixture_with(&format!("frameworks/{name}"), Toolchain::Gcc, flags)
}

fn in_cart(marker: &str) -> String {
    Fixture { source: repository("tests/fixtures/frameworks/cart.h"), path: String::new() }.at(marker)
}

/// What builds googletest and gMock along with a program.
fn googletest_sources() -> Vec<String> {
    let mut flags = vec![format!("{GOOGLETEST_SOURCES}/googletest/src/gtest_main.cc")];
    for (folder, name) in [("googletest", "gtest"), ("googlemock", "gmock")] {
        let folder = format!("{GOOGLETEST_SOURCES}/{folder}");
        flags.extend([format!("-I{folder}"), format!("-I{folder}/include"), format!("{folder}/src/{name}-all.cc")]);
    }
    flags
}

/// Debian's libraries are static and optimised, and have no debug info.
fn googletest_program() -> Fixture {
    if Target::chosen() == Target::Windows {
        return built("googletest", &googletest_sources().iter().map(String::as_str).collect::<Vec<_>>());
    }
    built("googletest", &["-lgmock", "-lgtest", "-lgtest_main"])
}

fn googletest_suite(program: Fixture) -> Suite {
    Suite {
        program,
        totals: "Till.Totals",
        escapes: "Prices.Escapes",
        passes: "Prices.Passes",
        throws_in_check: "Prices.ThrowsInCheck",
        values: "cart.total()\n      Which is: 4\n    expected\n      Which is: 7",
    }
}

fn catch2_suite(program: Fixture) -> Suite {
    Suite {
        program,
        totals: "totals, with [all] prices",
        escapes: "a bad price escapes from a test whose name is so long that the console has to wrap it around",
        passes: "passes",
        throws_in_check: "throws in check",
        values: "CHECK( cart.total() == expected )\n  with expansion:\n    4 == 7",
    }
}

impl Suite {
    fn launch(&self, client: &mut Client, program: &str, test: &str) -> Reply {
        client.call("launch", json!({ "program": program, "test": test })).within(MOST_BYTES)
    }

    #[track_caller]
    fn check_failures(&self, client: &mut Client, program: &str) {
        self.launch(client, program, self.totals)
            .at(self.program.at("first"))
            .has(format!("test \"{}\" failed", self.totals))
            .has(self.values)
            .has("expected = 7\n")
            .has("this->cart = {prices=size=2 {3, 4}}")
            .has("stdout:\n  about to add\nnext=")
            .lacks("callers:");
        client.call("continue", json!({})).at(self.program.at("second")).has("Bob").lacks("stdout");
        client.call("continue", json!({})).is("exited").has(format!("failed: \"{}\"", self.totals));

        self.launch(client, program, self.escapes)
            .at(in_cart("throws"))
            .has(format!(
                "test \"{}\" failed: nothing in it catches std::invalid_argument: \"bad price: -2\"",
                self.escapes
            ))
            .has(self.program.at("escapes"));
        client.call("continue", json!({})).is("exited").has("1 test of 1 had failures");
    }

    fn check(&self, debugger: Debugger) {
        let mut client = Client::new(debugger);
        let program = &self.program.path;
        self.check_failures(&mut client, program);
        self.launch(&mut client, program, self.passes).is("exited").has("code 0; 1 test passed");
        self.launch(&mut client, program, self.throws_in_check)
            .at(in_cart("throws"))
            .has("an assertion does not expect")
            .has("-3");
        client.call("continue", json!({})).at(self.program.at("after the throw"));

        client
            .call("launch", json!({ "program": program, "test": "*", "breakpoints": [self.totals] }))
            .at(self.program.at("begins"));
        let stack = client.call("backtrace", json!({})).text;
        assert!(stack.lines().filter(|line| line.starts_with('#')).count() <= 3, "{stack}");

        if Target::chosen() == Target::Native {
            cmake(&client, &format!("add_test(NAME all COMMAND {program})"));
            self.check_failures(&mut client, "build");
        }
    }

    /// Each would run other tests, or none, if it were taken for a filter.
    fn check_names(&self, debugger: Debugger, names: &[&str]) {
        let mut client = Client::new(debugger);
        for name in names {
            self.launch(&mut client, &self.program.path, name).has("code 0; 1 test passed");
        }
    }

    /// Without `test`.
    fn check_plain_run(&self, debugger: Debugger) {
        Client::new(debugger)
            .call("launch", json!({ "program": self.program.path }))
            .is("exited")
            .has(format!("failed: \"{}\", \"{}\", \"{}\"", self.totals, self.escapes, self.throws_in_check))
            .has(format!("test=\"{}\") stops at the first failure", self.totals));
    }
}

/// Makes the folder `build`, with tests of programs that are built already.
fn cmake(client: &Client, tests: &str) {
    let project = format!("cmake_minimum_required(VERSION 3.22)\nproject(shop NONE)\nenable_testing()\n{tests}\n");
    std::fs::write(client.file("CMakeLists.txt"), project).unwrap();
    client.shell("cmake -S . -B build >/dev/null");
}

fn googletest(debugger: Debugger) {
    let suite = googletest_suite(googletest_program());
    suite.check(debugger);
    suite.check_plain_run(debugger);
}

fn googletest_as_a_library_with_debug_info(debugger: Debugger) {
    let mut flags = googletest_sources();
    let main = PathBuf::from(flags.remove(0));
    flags.extend(["-shared", "-fPIC"].map(String::from));
    let library = build(main, Toolchain::ClangLibcxx, &flags.iter().map(String::as_str).collect::<Vec<_>>());
    googletest_suite(fixture_with("frameworks/googletest", Toolchain::ClangLibcxx, &[&library.path])).check(debugger);
}

fn catch2_folder(version: u32) -> String {
    let tools = std::env::var("TOOLS_DIR").expect("scripts/test installs Catch2, and says where in TOOLS_DIR");
    format!("{tools}/catch2-{version}")
}

fn catch2_2(debugger: Debugger) {
    let suite = catch2_suite(built("catch2", &["-DVERSION_2", &format!("-I{}/include", catch2_folder(2))]));
    suite.check(debugger);
    suite.check_names(debugger, &CATCH2_NAMES);
}

fn catch2_3(debugger: Debugger) {
    let folder = catch2_folder(3);
    let flags =
        [format!("-I{folder}/include"), format!("{folder}/lib/libCatch2Main.a"), format!("{folder}/lib/libCatch2.a")];
    let suite = catch2_suite(built("catch2", &flags.each_ref().map(String::as_str)));
    suite.check_names(debugger, &CATCH2_NAMES);
    suite.check(debugger);
    suite.check_plain_run(debugger);
}

fn doctest(debugger: Debugger) {
    let suite = Suite {
        escapes: "a bad price escapes",
        values: "values: CHECK( 4 == 7 )",
        ..catch2_suite(built("doctest", &[]))
    };
    suite.check(debugger);
    suite.check_names(debugger, &["why?"]);
    let mut client = Client::new(debugger);
    suite.launch(&mut client, &suite.program.path, "why!").at(suite.program.at("unheard")).has("not on stdout");
    // With CTest's own command it gets no flag of ours, and breaks by itself.
    cmake(&client, &format!("add_test(NAME all COMMAND {})", suite.program.path));
    client.call("launch", json!({ "program": "build", "test": "all" })).at(suite.program.at("first"));
    client.call("continue", json!({})).at(suite.program.at("second")).lacks("SIGTRAP");
}

fn boost_test(debugger: Debugger) {
    let suite = Suite {
        program: built("boost", &["-DBOOST_TEST_DYN_LINK", "-lboost_unit_test_framework"]),
        totals: "till/totals",
        escapes: "escapes",
        passes: "passes",
        throws_in_check: "throws_in_check",
        values: "check cart.total() == expected has failed [4 != 7]",
    };
    suite.check(debugger);
    suite.check_plain_run(debugger);
}

fn parameters_mocks_and_threads(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    client
        .call("launch", json!({ "program": program.path, "test": "Sizes.AreSmall" }))
        .at(program.at("parameter"))
        .has("\"Some/Sizes.AreSmall/1\" failed, where GetParam() = 30");
    client.call("run", json!({ "test": "Widths.AreOne" })).has("where TypeParam = int").has("width = 4");
    client.call("run", json!({ "test": "Prices.InThread" })).at(program.at("in thread")).has("failed, thread ");
    client.call("run", json!({ "test": "Prices.DISABLED_Off" })).at(program.at("disabled"));
    client.call("run", json!({ "test": "Prices.Skips" })).has("1 test skipped, and none passed");
    client
        .call("run", json!({ "test": "Mocks.Unexpected" }))
        .at(program.at("charges"))
        .has("charge(4)")
        .within(MOST_BYTES);
    client.call("continue", json!({})).at(program.at("unsatisfied")).has("never called");
    client.call("set_breakpoint", json!({ "location": "Widths/0.AreOne" }));
    client.call("run", json!({ "test": "Widths/0.AreOne" })).at(program.at("typed"));
}

fn an_optimised_test_throws_through_inlined_calls(debugger: Debugger) {
    let program = fixture_with("frameworks/doctest", Toolchain::Clang, &["-O2"]);
    let mut client = Client::new(debugger);
    client
        .call("launch", json!({ "program": program.path, "test": "a bad*,throws*" }))
        .at(in_cart("throws"))
        .has("test \"a bad price escapes\" failed: nothing in it catches")
        .has("TEST_CASE(\"a bad price escapes\") at ")
        .has(program.at("escapes"));
    client.call("continue", json!({})).at(in_cart("throws")).has("an assertion does not expect");
}

fn death_tests_are_no_crashes(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    for follows in [false, true] {
        client
            .call("launch", json!({ "program": program.path, "test": "Death.*", "follow_children": follows }))
            .at(program.at("survives"))
            .has("[debugger #0]")
            .has("failed to die")
            .lacks("stops where that happens");
    }
}

fn no_test_is_blamed_for_another(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    client
        .call("launch", json!({ "program": program.path, "test": "Odd.Quotes", "env": { "ODD": "1" } }))
        .has("test \"Odd.Quotes\" failed")
        .has("seen:\n  Failed\n  it said\n  other.cpp:2: Failure\n  and no more\nstdout:");
    client.call("run", json!({ "test": "Prices.Passes" })).at(program.at("outside")).lacks("Prices.Passes");
    client
        .call("run", json!({ "test": "Odd.Exits" }))
        .has("code 0, in the middle of test \"Odd.Exits\"")
        .lacks("passed");
    client.call("run", json!({ "test": "Prices.Passes:Odd.Ab*" })).has(", during test \"Odd.Aborts\"\n");
}

fn a_test_is_recorded_from_its_start(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    let launch = json!({ "program": program.path, "test": "Till.Totals", "record": true });
    client.call("launch", launch).at(program.at("first")).has("Which is: 4");
    client.call("continue", json!({ "reverse": true, "until": in_cart("adds") })).at(in_cart("adds"));
    client.call("launch", json!({ "program": program.path, "test": "*", "record": true }));
    client.call("calls", json!({})).has("Till_Totals_Test::TestBody#1(");
    client.call("continue", json!({ "reverse": true, "until": in_cart("adds") }));
    client.call("calls", json!({})).has("Till_Totals_Test::TestBody#1(");
}

fn a_wrong_name_loses_nothing(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    client.call("launch", json!({ "program": program.path, "test": "Till.Totals" }));
    client
        .refused("launch", json!({ "program": program.path, "test": "Totls" }))
        .is("paused")
        .has("tests: \"Till.Totals\"");
    client
        .refused("launch", json!({ "program": fixture("sums").path, "test": "*" }))
        .is("paused")
        .has("no symbols of googletest");
    client.refused("launch", json!({ "program": program.path, "test": "*", "args": "> out" })).has("leave out the `>`");
    assert_eq!(client.value("expected"), "7");
    client
        .call("run", json!({ "test": "Til.T*" }))
        .is("exited")
        .has("no test ran for \"Til.T*\"; the nearest: \"Till.Totals\"");
}

fn a_test_combines_with_the_rest(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    client.call("launch", json!({ "program": program.path, "test": "Prices.Passes", "repeat": 3 })).has("all 3 runs");
    client
        .call("run", json!({ "test": "Prices.Rethrows" }))
        .at(in_cart("rethrows"))
        .has(format!("threw the same in parse_price at {}", in_cart("throws")));

    client
        .call("launch", json!({ "program": program.path, "test": "Till.Totals", "breakpoints": ["test Till.Totals"] }));
    client.call("step_over", json!({ "count": 2 })).at(program.at("first")).lacks("gtest_ar");
    client.call("step_over", json!({})).at(program.at("first")).has("failed");
    client.call("value_history", json!({ "expression": "expected" })).has(program.at("begins"));
    client.call("run", json!({})).at(program.at("begins"));
    client.call("continue", json!({})).has("test \"Till.Totals\" failed");

    let both = json!({
        "program": program.path, "test": "Prices.Passes", "other_test": "Till.Totals",
        "location": in_cart("adds"), "expressions": ["prices[0]"],
    });
    client.call("compare_runs", both).has("| 0").has("| 3");
}

fn a_build_folder_runs_as_ctest_would(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), googletest_program());
    // It forks, and runs the test only in the folder and with the variable that CTest is told of.
    client.shell(r#"mkdir data; printf '#!/bin/sh\n[ "${PWD##*/} $SHOP" = "data open" ] && "$@"\nexit $?\n' >wrap; chmod +x wrap"#);
    let path = &program.path;
    cmake(
        &client,
        &format!(
            "add_test(NAME plain COMMAND true)
         add_test(NAME wrapped COMMAND ${{CMAKE_SOURCE_DIR}}/wrap {path} --gtest_filter=Till.Totals)
         set_tests_properties(wrapped PROPERTIES WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}}/data ENVIRONMENT SHOP=open)
         add_test(NAME by_cmake COMMAND ${{CMAKE_COMMAND}} -E env A=1 {path} --gtest_filter=Prices.Escapes)
         set_tests_properties(by_cmake PROPERTIES WILL_FAIL TRUE)
         add_test(NAME unbuilt COMMAND ${{CMAKE_BINARY_DIR}}/unbuilt)"
        ),
    );
    client.refused("launch", json!({ "program": "build" })).has("give test").has("\"wrapped\"");
    client.refused("launch", json!({ "program": "build", "test": "unbuilt" })).has("build it first");
    client.refused("launch", json!({ "program": "build", "test": "wraped" })).has("tests: \"wrapped\"");
    client.call("launch", json!({ "program": "build", "test": "wrapped" })).at(program.at("first")).within(MOST_BYTES);
    client.call("launch", json!({ "program": "build", "test": "by_cmake" })).at(in_cart("throws")).has("WILL_FAIL");
    client.call("launch", json!({ "program": "build", "test": "Mocks.Unexpected" })).at(program.at("charges"));
    client
        .call("launch", json!({ "program": "build", "test": "*" }))
        .at(program.at("first"))
        .has("before this one, 1 program passed")
        .has("not run: 1 program");
    assert!(!client.file("build/Testing").exists(), "the log of CTest's last run is the user's");
}

fn diagnose_takes_a_test(debugger: Debugger) {
    let program = googletest_program();
    let diagnose = |flags: &[&str]| {
        let output = Target::chosen()
            .server()
            .args(debugger.flags())
            .args(["diagnose", "--json"])
            .args(flags)
            .arg(&program.path)
            .output()
            .unwrap();
        (output.status.code().unwrap(), serde_json::from_slice::<Value>(&output.stdout).unwrap())
    };
    let (code, found) = diagnose(&["--test", "Till.Totals"]);
    assert_eq!(
        (code, &found["verdict"], &found["frame"]["line"]),
        (1, &json!("test_failure"), &json!(program.line("first")))
    );
    let (code, found) = diagnose(&["--test", "Prices.Passes"]);
    assert_eq!((code, &found["verdict"]), (0, &json!("clean")));
    let (code, found) = diagnose(&[]);
    assert_eq!((code, &found["verdict"], &found["failed_tests"][0]), (1, &json!("failed_exit"), &json!("Till.Totals")));
}
