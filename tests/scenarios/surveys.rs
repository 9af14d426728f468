//! Finding the place from a recording: calls, lines, origins, comparisons and output.

use crate::support::*;
use serde_json::{Value, json};

scenarios![
    a_tree_has_arguments_results_and_the_returns_that_ran,
    repeats_are_folded_around_the_odd_calls,
    calls_that_do_not_return,
    a_recording_is_read_without_moving,
    the_lines_of_a_call,
    the_rarest_code_comes_first,
    a_call_that_is_not_there,
    whatever_was_recorded_can_be_surveyed,
    every_hit_of_a_recording,
    a_value_is_followed_through_a_sort,
    an_origin_ends_at_what_made_the_value,
    an_operand_is_followed,
    a_bad_hop_is_flagged,
    an_origin_names_members_and_ends_at_the_allocator,
    a_run_that_has_not_reached_main_has_no_calls,
    origins_in_optimised_code,
    a_containers_history_is_that_of_its_size,
    two_inputs_part_at_a_branch,
    threads_do_not_drown_a_comparison,
    two_builds_differ_in_a_result,
    two_tests_part_at_a_branch,
    a_trace_after_a_recorded_run_runs_it_again,
    the_compilers_own_code_is_no_line_that_ran,
    origins_in_the_command_line_and_in_a_library,
    the_odd_run_and_its_lines,
    buffered_output_leads_to_its_statement,
    the_system_calls_of_a_recording,
    the_habits_of_c,
];

fn record(client: &mut Client, program: &Fixture, args: &str) -> Reply {
    client.call("launch", json!({ "program": program.path, "args": args, "record": true, "stdin": "abcd" }))
}

fn pricing(debugger: Debugger, args: &str) -> (Client, Fixture) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    record(&mut client, &program, args);
    (client, program)
}

fn a_tree_has_arguments_results_and_the_returns_that_ran(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let program = fixture_with("pricing", toolchain, &[]);
        record(&mut client, &program, "quote south 950 3");
        let tree = client.call("calls", json!({})).is("exited").has("with 3 calls of your functions").within(1200);
        let parcel = "(parcel={zone=\"south\", grams=950})";
        let quote = format!("\n   quote#1{parcel} -> 207 at {}", program.at("quoted"));
        let surcharge = format!("\n    surcharge#1{parcel} -> 12 at {}", program.at("twelve"));
        tree.in_order(&["\n  main#1(", &quote, &surcharge, "\n    postage#1(grams=950) -> 195"]);
        client.call("calls", json!({ "depth": 1 })).has("[+2 calls]").lacks("postage");
        record(&mut client, &program, "sort");
        client.call("calls", json!({})).has("lighter#1(").has("by std::sort").lacks("Parcel::");
    }
}

fn repeats_are_folded_around_the_odd_calls(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "batch");
    let odd = format!("checked#418(n=417) -> -1 at {} <- a rare path", program.at("odd"));
    let thrown = "checked#641(n=640) threw std::range_error: \"no 640\"";
    let tree = client.call("calls", json!({})).within(1500);
    tree.in_order(&["batch#1(count=1000) -> 997", "checked#1(", "...checked x415", &odd, thrown, "checked#1000("]);
    client.call("calls", json!({ "function": "checked" })).has("1000 calls of checked").has(thrown);
    for pick in
        [json!({ "function": "checked", "call": 418 }), json!({ "function": "checked", "condition": "n == 417" })]
    {
        client.call("calls", pick).has("1 call of checked").has("checked#418(n=417) -> -1");
    }
    record(&mut client, &program, "fib 18");
    client.call("calls", json!({})).has("with 8361 calls").has("fib#2(n=17) -> 1597").within(4000);
    client.call("calls", json!({ "function": "fib", "call": 5169, "depth": 0 })).has("fib#5169(n=16) -> 987");
}

fn calls_that_do_not_return(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "leap");
    client.call("calls", json!({})).in_order(&["\n   leap#1() was left by a jump", "\n   postage#1(grams=5) -> 100"]);
    record(&mut client, &program, "crash").is("paused");
    client.call("calls", json!({})).has(") has not returned");
    let lines = client.call("calls", json!({ "function": "main", "lines": true }));
    lines.has("// crashes").has("=> nowhere = nullptr\n").lacks("unreached");
    let ran = client.call("calls", json!({ "lines": true }));
    ran.has(format!("{}\n", program.line("crashes"))).lacks(program.line("unreached").to_string());
}

fn a_recording_is_read_without_moving(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let stop = format!("{} if i == 3", program.at("add"));
    client.call("launch", json!({ "program": program.path, "args": "batch", "record": true, "breakpoints": [stop] }));
    client.call("calls", json!({ "function": "checked" })).is("paused").has("3 calls of checked");
    assert_eq!(client.value("i"), "3");
    client.call("continue", json!({})).is("exited").has("sum=997");
    client.call("continue", json!({ "until": "checked", "hit": 900 })).has("(in the past)").has("n = 899");
    client.call("calls", json!({ "function": "checked" })).has("1000 calls of checked");
    client.call("continue", json!({ "until": program.at("odd"), "hit": 1 })).at(program.at("odd")).has("n = 417");
    client.call("step_out", json!({})).has("checked returned -1");
    client.refused("continue", json!({ "until": "checked", "hit": 1001 })).has("fewer than 1001 hits");
    assert_eq!(client.value("i"), "417");
}

fn the_lines_of_a_call(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "quote south 950 3");
    let lines = client.call("calls", json!({ "function": "quote", "lines": true })).has("5 lines ran");
    lines.in_order(&[
        "=> extra = 12\n",
        "=> base = 195\n",
        "=> price = 207\n",
        "=> quotes = 1 (was 0)\n",
        "return price",
    ]);
    record(&mut client, &program, "batch");
    let lines = client.call("calls", json!({ "function": "batch", "lines": true })).has("2004 lines ran").within(1500);
    lines.in_order(&[
        "=> i = 1 (was 0)",
        "more, of lines",
        "i = 640",
        "=> sum = 277 (was 1277)",
        "more, of",
        "sum = 997",
    ]);
}

fn the_rarest_code_comes_first(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "batch");
    let odd = format!("1 of 999: checked at {} |", program.at("odd"));
    client.call("calls", json!({ "lines": true })).in_order(&[&odd, "1 x batch", "1000 x checked"]).lacks("quote");
    record(&mut client, &program, "threads 100 y");
    client.call("calls", json!({ "lines": true })).has("1 of 3000100: work at").has("// reset").has("2 x work");
    client.call("calls", json!({})).has("other threads called work");
}

fn a_call_that_is_not_there(debugger: Debugger) {
    let (mut client, _) = pricing(debugger, "batch");
    client.refused("calls", json!({ "function": "cheked" })).has("checked");
    client.refused("calls", json!({ "function": "quote" })).has("0 calls");
    client.refused("calls", json!({ "function": "batch", "call": 2 })).has("has 1 call");
    client.refused("calls", json!({ "function": "batch", "condition": "count < 0" })).has("holds for 0 of");
    client.refused("calls", json!({ "function": "batch", "condition": "cuont" })).has("count");
    client.refused("calls", json!({ "function": "throw" })).has("a function or a line");
    client.call("calls", json!({ "function": "batch" })).has("-> 997");
}

/// A survey is checked against the recording as any replay is.
fn whatever_was_recorded_can_be_surveyed(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let program = match debugger {
        Debugger::Gdb => fixture("recorded"),
        Debugger::Lldb => fixture_with("recorded", Toolchain::Clang, &["-O2", "-no-pie"]),
    };
    for case in "clocks chance files mapped memory locks spinning timer children server".split(' ') {
        record(&mut client, &program, case).has("code 0");
        client.call("calls", json!({ "lines": true })).has("1 x main").lacks("only the first part");
    }
}

fn every_hit_of_a_recording(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "batch");
    let trace = |more: Value| {
        let mut all = json!({ "location": program.at("add"), "expressions": ["i", "sum"], "whole_run": true });
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        all
    };
    client.call("trace", trace(json!({}))).is("exited").has("1000 hits").has("\n  1000 | 999 | 993\n");
    client.call("trace", trace(json!({ "condition": "i % 400 == 399" }))).has("2 hits").has("\n  800 | 799 | ");
    client.call("trace", trace(json!({ "until": "sum > 5" }))).has("`until` holds at hit 5");
    client.call("launch", json!({ "program": program.path, "args": "batch" }));
    client.refused("trace", trace(json!({}))).has("record=true");
}

fn a_run_that_has_not_reached_main_has_no_calls(debugger: Debugger) {
    let (mut client, sums) = (Client::new(debugger), fixture("sums"));
    client.call("launch", json!({ "program": sums.path, "record": true, "breakpoints": ["frame_dummy"] })).is("paused");
    client.call("calls", json!({})).has("the recording has no call of main");
}

fn origin_of(client: &mut Client, program: &Fixture, case: &str) -> Reply {
    record(client, program, case);
    client.call("value_history", json!({ "expression": "result", "origin": true, "timeout": 120 }))
}

fn a_value_is_followed_through_a_sort(debugger: Debugger) {
    let origin = origin_of(&mut Client::new(debugger), &fixture("origins"), "sorted").has("result = 666").within(2000);
    let hops =
        ["returned kept", "kept <- given", "by memcpy: copies[223].level <- readings[223].level", "by std::sort"];
    origin.in_order(
        &[&hops[..], &["<- readings[17].level", "by std::vector::push_back", "// planted\n    a constant"]].concat(),
    );
}

fn an_origin_ends_at_what_made_the_value(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("origins"));
    origin_of(&mut client, &program, "input").has("// reads\n    input: the kernel wrote it");
    origin_of(&mut client, &program, "saved").has("pair.low <- low").lacks("~map");
    origin_of(&mut client, &program, "shared").has("thread 2: box | box = 31;");
    origin_of(&mut client, &program, "distant 3000000 0").has("cells[10] <- cells[0], in 10 steps").has("// far");
    record(&mut client, &program, "named");
    client.call("continue", json!({ "until": "done", "hit": 1 }));
    client.call("value_history", json!({ "expression": "name", "origin": true })).has("name[0]").has("// spelt");
    client.call("launch", json!({ "program": program.path, "args": "input", "breakpoints": ["done"], "stdin": "a" }));
    client.refused("value_history", json!({ "expression": "result", "origin": true })).has("record=true");
}

fn an_operand_is_followed(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("origins"));
    origin_of(&mut client, &program, "computed").has("computed from base = 42, factor = 3, pass_on() = 7");
    let follow = |operand: &str| json!({ "expression": "result", "follow": [operand] });
    client.call("value_history", follow("base")).has("base <- preset").has("since the program or library was loaded");
    client.call("value_history", follow("pass_on()")).has("kept <- given").has("a constant");
    client.refused("value_history", follow("bass")).has("it has base, factor, pass_on()");
}

fn a_bad_hop_is_flagged(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("origins"));
    origin_of(&mut client, &program, "narrowed")
        .has("// narrows\n    ! narrowed from 5000000000 (long) to 705032704 (int)");
    origin_of(&mut client, &program, "floating").has("! narrowed from 2.75 (double) to 2 (int)").lacks("(float)");
    origin_of(&mut client, &program, "freed").has("<- old[1].level").has("// stale\n    ! this read freed memory");
    origin_of(&mut client, &program, "unset").has("// unset\n    ! that memory was never written").lacks("dirty");
}

fn an_origin_names_members_and_ends_at_the_allocator(debugger: Debugger) {
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    let (mut client, program) = (Client::new(debugger), fixture_with("origins", toolchain, &[]));
    origin_of(&mut client, &program, "members").has(": size_ | size_ += count;").has("size_ = 4");
    client
        .call("value_history", json!({ "expression": "block", "origin": true }))
        .has(": start_ <- bytes | ")
        .has(": bytes | ")
        .has("// allocates\n    the allocator's result");
    client.call("continue", json!({ "until": "members", "reverse": true }));
    client.refused("value_history", json!({ "expression": "pass_on(3)", "origin": true })).has("the result of a call");
    client.refused("value_history", json!({ "expression": "buffer->grow(1)" })).has("the result of a call");
    client.refused("value_history", json!({ "expression": "pass_on(bufer)" })).has("bufer");
    client.call("launch", json!({ "program": program.path, "args": "members", "breakpoints": ["done"] }));
    client.refused("set_watchpoint", json!({ "variable": "buffer->grow(1)" })).has("the result of a call");
    assert_eq!(client.value("buffer->size_"), "7");
}

fn origins_in_optimised_code(debugger: Debugger) {
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    let (mut client, program) = (Client::new(debugger), fixture_with("origins", toolchain, &["-O2"]));
    origin_of(&mut client, &program, "narrowed").has("! narrowed from 5000000000");
    origin_of(&mut client, &program, "computed").has("// scaled\n    computed from ").has(" = 42");
    origin_of(&mut client, &program, "shared").has("box = 31;");
}

fn a_containers_history_is_that_of_its_size(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("origins"));
    client
        .call("launch", json!({ "program": program.path, "args": "resized", "record": true, "breakpoints": ["done"] }));
    let history =
        client.call("value_history", json!({ "expression": "queue" })).has("2 changes of size").lacks("reserve");
    history.in_order(&["size=3 {0, 1, 2} (was size=0)", "push_back", "size=2 {0, 9} (was size=3)", "pop_back"]);
    let origin = client.call("value_history", json!({ "expression": "queue", "origin": true }));
    origin.has("2 changes of size").has("each of its elements");
    let mut client = Client::with(debugger, &["--max-reply-bytes=1000"]);
    client.call("launch", json!({ "program": program.path, "args": "resized", "record": true }));
    client.call("value_history", json!({ "expression": "queue" })).in_order(&["...1 older did not fit", "pop_back"]);
}

fn compare(client: &mut Client, program: &Fixture, args: &str, other_args: &str) -> Reply {
    client.call(
        "compare_runs",
        json!({ "program": program.path, "args": args, "other_args": other_args, "timeout": 120 }),
    )
}

fn two_inputs_part_at_a_branch(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let found =
        compare(&mut client, &program, "quote south 950 3", "quote south 100 50").has("the runs part in surcharge");
    let only = format!("only in the first run:\n  surcharge at {}\n", program.at("twelve"));
    found.in_order(&[
        "// heavy",
        "parcel.grams = 950; then",
        "return 12",
        "parcel.grams = 100; then",
        "return 0",
        &only,
    ]);
    let found = compare(&mut client, &program, "quote north 1 0", "quote North 1 0");
    found.in_order(&["// north", "parcel.zone = \"north\"; then", "...return 30", "parcel.zone = \"North\""]);
    compare(&mut client, &program, "quote south 950 3", "quote south 960 50").has("the same path").lacks("only in");
    compare(&mut client, &program, "crash", "leap").has("first run: crashed").has("mode = \"leap\"");
    client.refused("compare_runs", json!({ "program": program.path, "expressions": ["mode"] })).has("location");
    client.call("stop", json!({}));
    processes::eventually("both runs are gone", || client.processes().len() == 1);
}

fn threads_do_not_drown_a_comparison(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let found = compare(&mut client, &program, "threads 100 y", "threads 5000 n").has("the runs part in work");
    found.has("is_picky = true").has(format!("1 line ran only in the first run:\n  work at {}\n", program.at("reset")));
}

fn two_builds_differ_in_a_result(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let edited = std::fs::read_to_string(&program.source).unwrap().replace("grams / 10;", "grams / 11;");
    std::fs::write(client.file("pricing.cpp"), format!("// Two lines\n// more.\n{edited}")).unwrap();
    compile(&client.file("pricing.cpp"), &client.file("new"), Toolchain::Gcc, &[]);
    let builds = json!({ "program": program.path, "other_program": "./new", "args": "quote south 950 3" });
    let found = client.call("compare_runs", builds).has("postage is the first to end differently").lacks("ran only in");
    found.in_order(&["postage#1(grams=950) -> 195", "postage#1(grams=950) -> 186", "grams / 10", "grams / 11"]);
}

fn two_tests_part_at_a_branch(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <gtest/gtest.h>
        int fee(int age) {
          if (age > 65) {
            return 1;
          }
          return 5;
        }
        TEST(Fee, Adult) { EXPECT_EQ(fee(30), 5); }
        TEST(Fee, Senior) { EXPECT_EQ(fee(70), 2); }";
    std::fs::write(client.file("fee.cpp"), source).unwrap();
    compile(&client.file("fee.cpp"), &client.file("fee"), Toolchain::Gcc, &["-lgtest", "-lgtest_main"]);
    let found =
        client.call("compare_runs", json!({ "program": "./fee", "test": "Fee.Senior", "other_test": "Fee.Adult" }));
    found
        .in_order(&["the runs part in fee", "age = 70", "age = 30", "only in the first run:\n  fee at fee.cpp:4\n"])
        .lacks("fee.cpp:9");
    client.call("launch", json!({ "program": "./fee", "test": "Fee.Senior", "record": true }));
    client.call("calls", json!({})).has("\n   fee#1(age=70) -> 1 at fee.cpp:4").lacks("main#");
}

fn the_compilers_own_code_is_no_line_that_ran(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <string>
        struct First { virtual void first() {} };
        struct Second { virtual int second() { return 1; } };
        struct Both : First, Second { int second() override { return 2; } };
        std::string tail(std::string text, int kind) {
          if (kind == 1)
            return text + \"a\";
          return text;
        }
        int main() {
          Both both;
          Second* object = &both;
          try {
            tail(\"x\", object->second());
          } catch (int) {
            return 1;
          }
          return 0;
        }";
    std::fs::write(client.file("own.cpp"), source).unwrap();
    for (name, toolchain) in [("./one", Toolchain::Gcc), ("./other", Toolchain::Clang)] {
        compile(&client.file("own.cpp"), &client.file(name), toolchain, &[]);
        client.call("launch", json!({ "program": name, "record": true }));
        let tree = client.call("calls", json!({})).has("with 2 calls").lacks("lambda");
        tree.in_order(&["Both::second#1() -> 2", "-> \"x\" at own.cpp:8"]);
        client.call("calls", json!({ "function": "tail", "lines": true })).has("8 | return text;").lacks("7 |");
        client.call("calls", json!({ "lines": true })).has("Both::second at own.cpp:4, lines 4\n");
    }
    client.call("compare_runs", json!({ "program": "./one", "other_program": "./other" })).has("the same path");
}

fn origins_in_the_command_line_and_in_a_library(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <cstdio>
        char digits[16];
        int given;
        long double half(long double whole) { return whole / 2; }
        int main(int, char** argv) {
          given = argv[1][2] - '0';
          sprintf(digits, \"%d\", given);
          return half(0);
        }";
    std::fs::write(client.file("given.cpp"), source).unwrap();
    compile(&client.file("given.cpp"), &client.file("given"), Toolchain::Gcc, &[]);
    client.call("launch", json!({ "program": "./given", "args": "127", "record": true }));
    let given = client.call("value_history", json!({ "expression": "given", "follow": ["argv[1][2]"] }));
    given.in_order(&["computed from argv[1][2] = '7'", "input: it came with the command line"]).lacks("never");
    client.call("value_history", json!({ "expression": "digits[0]", "origin": true })).has("choice is not followed");
    client.call("calls", json!({ "function": "half" })).has("half#1(whole=0.0) -> ");
    client.refused("calls", json!({ "function": "sprintf" })).has("your own functions");
}

fn a_trace_after_a_recorded_run_runs_it_again(debugger: Debugger) {
    let (mut client, _) = pricing(debugger, "files");
    client.call("trace", json!({ "location": "syscall openat" })).has("2 hits");
    let (mut client, _) = pricing(debugger, "quote south 950 3");
    client.call("trace", json!({ "location": "postage", "expressions": ["grams"] })).has("1 hit").has("950");
}

fn the_odd_run_and_its_lines(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <cstdio>
        int main() {
          FILE* tally = fopen(\"tally\", \"a\");
          int answer = 5;
          if (ftell(tally) == 4) {
            answer = 6;
          }
          fputc('.', tally);
          printf(\"a\\nanswer=%d\\nb\\n\", answer);
          return 3;
        }";
    std::fs::write(client.file("a.cpp"), source).unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, &[]);
    let launch = |times: u64| json!({ "program": "./a", "repeat": times, "same_output": true });
    let odd = client.call("launch", launch(50)).has("run 5 of 50, and it differs from the 4 usual ones");
    odd.in_order(&["stdout differs from line 2:\n  usual: answer=5\n  odd: answer=6\n", "\n  main at a.cpp:6\n"]);
    client.call("launch", launch(3)).has("all 3 runs had the same output and exit code");
    client.refused("launch", json!({ "program": "./a", "same_output": true })).has("repeat");
}

fn buffered_output_leads_to_its_statement(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pricing"));
    let texts = ["output row 1", "output fine", "output total=7", "output direct 5", "output never"];
    let first = client.call("launch", json!({ "program": program.path, "args": "prints", "breakpoints": texts }));
    first.has("printing \"direct 5\"").at(program.at("direct"));
    client.call("continue", json!({})).has("breakpoint 3: printing").at(program.at("total"));
    for (line, round) in [("fine", 0), ("row", 1), ("fine", 1), ("fine", 2)] {
        client.call("continue", json!({})).at(program.at(line)).has(format!("i = {round}"));
    }
    client.call("continue", json!({})).is("exited").has("never hit: 5 (output never)");
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("continue", json!({ "until": "output row 2", "reverse": true })).at(program.at("row")).has("i = 2");
    client.refused("set_breakpoint", json!({ "location": "output row", "condition": "i == 1" })).has("can only stop");
}

fn the_system_calls_of_a_recording(debugger: Debugger) {
    let (mut client, program) = pricing(debugger, "files");
    let all = client.call("trace", json!({ "location": "syscall openat", "whole_run": true }));
    all.has(format!("\n  2 | openat(AT_FDCWD, \"/no/such/file\", 0x0, 0) | main at {}", program.at("opens")));
    client
        .call("continue", json!({ "until": "syscall openat", "hit": 2 }))
        .at(program.at("opens"))
        .has("/no/such/file");
    client
        .call("continue", json!({ "until": "syscall openat", "reverse": true }))
        .has("calling openat(AT_FDCWD, \"/dev/null\"");
}

fn the_habits_of_c(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("tagged"));
    let launch =
        json!({ "program": program.path, "args": "wait", "record": true, "breakpoints": [program.at("done")] });
    client.call("launch", launch);
    let tree = client.call("calls", json!({ "function": "store" }));
    let tree = tree.has("-> 108 (as text \"label\"), which=17) -> 125").has("number=2.5)").lacks("bytes)");
    assert_eq!(tree.text.matches("name=\"first\"").count(), 1, "{}", tree.text);
    let lines = client.call("calls", json!({ "function": "store", "lines": true }));
    lines.has("=> tries = 1\n").has("cell->as.real = 2.5 (was 0.0)").lacks("as.whole").has("spare = 125");
    let origin = client.call("value_history", json!({ "expression": "got", "origin": true }));
    origin.has("cell->as.real <- number").lacks("as.object");
    client.call("value_history", json!({ "expression": "sum", "origin": true })).has("table.cells[2] = 6");
    let digit = client.call("value_history", json!({ "expression": "digits[0]", "origin": true }));
    digit.has(format!("{}\", reverse=true) stops where", program.at("format")));
    let lines = client.call("calls", json!({ "function": "scan", "lines": true }));
    lines
        .has("=> token->line = 3 (was 0)\n")
        .has("=> token->whole = 7 (was 0)\n")
        .has("=> token->real = 0.1234567 (was ");
    client.call("value_history", json!({ "expression": "total" })).has("in 5 writes (by way of 1.0, 3.0)");
    let origin = client.call("value_history", json!({ "expression": "total", "origin": true }));
    origin.has(program.at("rate")).has("none = 0.0").has(r#"follow=["total","total","rate()","none"]"#);
    assert_eq!((client.value("guard"), client.value("guard.__data.__lock")), ("unlocked".into(), "0".into()));
    assert_eq!(client.value("posted"), "pthread_cond_t");
    client.call("evaluate", json!({ "expression": "table.cells[1]@2", "format": "hex" })).has("{0x5, 0x6}");
    let source = client.call("source_context", json!({ "location": "store", "line_count": 50 }));
    source.has("void store").has("pthread_cond_wait").lacks("union Payload");
    let unknown = "$_caller_is(\"main\")";
    let trace = json!({ "location": "mark", "expressions": ["which", unknown], "whole_run": true });
    client.call("trace", trace).has("1 | 17 | <only the debugger").lacks("bytes)");

    let early = fixture("early");
    client.call("launch", json!({ "program": early.path, "record": true }));
    let lines = client.call("calls", json!({ "function": "early", "lines": true }));
    lines.has(format!("{}\n", early.at("early"))).has("half = 4").lacks("later");

    client.call("launch", json!({ "program": program.path, "args": "and crash" })).has("\n  this->cells = nullptr\n");

    client.call("launch", json!({ "program": program.path, "args": "wait", "timeout": 0.1 }));
    processes::await_sleep(client.await_output("ready").pid());
    client
        .call("diagnose", json!({}))
        .has("pending == 0) pthread_cond_wait(&posted, &guard);  now argc = 2, pending = 0");
}
