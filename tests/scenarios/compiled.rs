//! Hot conditions are compiled into the program, and nothing but the speed shows it.

use crate::support::*;
use serde_json::json;

scenarios![
    a_hot_condition_stops_like_any_other,
    counts_traces_and_logs,
    what_is_not_compiled_says_why,
    what_is_held_back_says_why_until_it_is_compiled,
    generated_conditions_agree,
    the_librarys_types_agree,
    ordinary_conditions_are_compiled,
    optimised_conditions_are_compiled,
    a_line_of_optimised_code_has_its_own_frames,
    a_variable_is_sought_later_in_its_line,
    the_plain_terms_are_tested_first,
    the_programs_functions_agree,
    a_function_that_changes_something_is_not_copied,
    text_is_logged,
    until_takes_a_condition,
    a_hot_condition_keeps_its_meaning,
    a_library_that_comes_later_is_not_missed,
    any_line_can_have_a_probe,
    a_slow_line_has_a_fast_one_named,
    many_probes_and_threads,
    a_new_run_overtakes_a_diagnosis,
    a_condition_that_is_not_compiled_misses_nothing,
    the_program_is_undisturbed
];

fn a_hot_condition_stops_like_any_other(debugger: Debugger) {
    for (toolchain, flags) in
        [(Toolchain::Gcc, &[][..]), (Toolchain::ClangLibcxx, &[]), (Toolchain::Gcc, &["-fsanitize=address", "-no-pie"])]
    {
        if Target::chosen() == Target::Recorded && flags.contains(&"-fsanitize=address") {
            continue;
        }
        let (mut client, series) = (Client::new(debugger), fixture_with("series", toolchain, flags));
        let condition = format!("{} if i % 5000000 == 4999999 && weights[i % weights.size()] > 0", series.at("round"));
        client
            .call("launch", json!({ "program": series.path, "args": "11000000 99999999", "breakpoints": [condition] }))
            .at(series.at("round"))
            .has("i = 4999999\n")
            .has("callers: #1 main");
        client.call("list_breakpoints", json!({})).has("enabled, 1 hit in 5000000 passes; compiled into the program");
        assert!(
            !client
                .call("disassemble", json!({}))
                .text
                .lines()
                .find(|line| line.starts_with("  > "))
                .unwrap()
                .contains("jmp")
        );
        client.call("step_over", json!({})).at(series.at("use"));
        client.call("continue", json!({})).has("hit 2").has("i = 9999999\n");
        client.call("continue", json!({})).has("exited with code 0").has(
            String::from_utf8(
                std::process::Command::new(&series.path).args(["11000000", "99999999"]).output().unwrap().stdout,
            )
            .unwrap(),
        );
        client.call("list_breakpoints", json!({})).has("2 hits in 11000000 passes");
    }
}

fn counts_traces_and_logs(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    client.call("launch", json!({ "program": series.path, "args": "9000000 -8000000", "stop_at_entry": true }));
    client
        .call("set_breakpoint", json!({ "location": series.at("use"), "ignore_count": 1_000_000, "temporary": true }));
    client.call("continue", json!({})).has("i = 1000000\n");
    let trace = json!({ "location": series.at("round"), "expressions": ["i", "value * 0.5"], "max_hits": 100_000 });
    client.call("trace", trace).has("100000 hits").has("  100000 | 1100000 | 0.0\n").has("i from 1000001 to 1100000");
    client.call("set_breakpoint", json!({ "location": series.at("round"), "condition": "*slot < 0" }));
    client.call("continue", json!({})).has("reads through a null pointer").has("i = 8000000\n");
    client.call("launch", json!({ "program": series.path, "args": "500 999 3", "stop_at_entry": true }));
    client.call("set_breakpoint", json!({ "location": series.at("round"), "log": ["i"] }));
    client.call("continue", json!({})).is("exited");
    client.call("get_program_output", json!({ "stream": "log", "grep": "i = 499$" })).has("3 of 1500 lines match");
}

fn what_is_not_compiled_says_why(debugger: Debugger) {
    let series = fixture("series");
    for (flags, condition, why) in [
        (&["--no-code-patching"][..], "i == 100", "--no-code-patching"),
        (&[], "i * 1.0L == 100", "more than numbers"),
        (&[], "i == 3", "it is not hot"),
    ] {
        let mut client = Client::with(debugger, flags);
        client.call("launch", json!({ "program": series.path, "args": "200 999", "breakpoints": [format!("{} if {condition}", series.at("round"))] })).is("paused");
        client.call("list_breakpoints", json!({})).has("not compiled").has(why);
    }
}

fn what_is_held_back_says_why_until_it_is_compiled(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    let condition = format!("{} if i % 100 == 99", series.at("round"));
    client.call("launch", json!({ "program": series.path, "args": "9999 99999", "breakpoints": ["run"] }));
    client.call("set_breakpoint", json!({ "location": series.at("round"), "condition": "i % 100 == 99" }));
    let mut listed_after = |tool: &str, arguments| {
        client.call(tool, arguments);
        client.call("continue", json!({})).at(series.at("round"));
        client.call("list_breakpoints", json!({}))
    };
    let watch = json!({ "variable": "rounds" });
    listed_after("set_watchpoint", watch.clone()).has("not compiled, so each pass is a stop: a watchpoint is set");
    listed_after("delete_breakpoint", json!({ "breakpoint_id": 3 })).has("; compiled into the program");
    listed_after("set_watchpoint", watch).has("a watchpoint is set");
    listed_after("delete_breakpoint", json!({ "breakpoint_id": 4 })).has("; compiled into the program");
    listed_after("set_breakpoint", json!({ "location": series.at("round"), "condition": "i < 0" }))
        .has("another breakpoint is in the code")
        .lacks("; compiled");
    client.call("delete_breakpoint", json!({ "breakpoint_id": 5 }));
    client.call("list_breakpoints", json!({})).has("not compiled yet");

    client.call(
        "launch",
        json!({ "program": series.path, "args": "9999 99999", "stop_at_entry": true, "breakpoints": [condition] }),
    );
    client.call("step_over", json!({ "count": 20 })).at(series.at("round")).has("i = 99");
    client.call("list_breakpoints", json!({})).has("only during a continue");
}

struct Generator(Random);

impl Generator {
    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        let choices: Vec<&str> = choices.split(',').collect();
        choices[self.0.below(choices.len())]
    }

    fn integer(&mut self, depth: u32) -> String {
        const LEAVES: &str = "i8,u8,i16,i32,u32,i64,u64,flag,level,pair.left,pair.right,array[u8 & 3],list[round % 3],list.size(),3,1u,70000l,'a'";
        match if depth == 0 { "leaf" } else { self.pick("leaf,unary,binary,binary,binary,binary,real,risky") } {
            "leaf" => self.pick(LEAVES).to_owned(),
            "unary" => format!("({}({}))", self.pick("-,~,!,(short),(unsigned char),(unsigned),(long),(bool)"), self.integer(depth - 1)),
            "real" => format!("({} {} {} {} {})", self.pick("f32,f64,-f32,0.1f,2.5"), self.pick("+,-,*,/"), self.integer(0), self.pick("<,<=,>,>=,==,!="), self.pick("f32,f64,i32,u64")),
            "risky" => self.pick("maybe->left,(maybe && maybe->right),list[u8 % 4],(i16 / i8),(u64 % u32),(i64 >> u8),(u32 << (u8 & 31))").to_owned(),
            _ => format!("({} {} {})", self.integer(depth - 1), self.pick("+,-,*,&,|,^,<,<=,>,>=,==,!=,&&,||"), self.integer(depth - 1)),
        }
    }
}

fn generated_conditions_agree(debugger: Debugger) {
    let mut generator = Generator(Random(std::env::var("SEED").map_or(debugger as u64, |seed| seed.parse().unwrap())));
    for _ in 0..3 {
        let expressions: Vec<String> = (0..8).map(|_| generator.integer(3)).collect();
        check_three_ways(debugger, &fixture("operands"), &expressions);
    }
}

fn the_librarys_types_agree(debugger: Debugger) {
    const GROUPS: [&str; 4] = [
        r#"text=="ab" text<other "b">=view text!=plain text.size() text.starts_with(other) text.ends_with("a") text.find("b")
           text.find('n')==std::string::npos text.compare(view)<0 strcmp(plain,"ab")>0 strncmp(plain,fixed,2)==0 strlen(fixed)
           memcmp(text.c_str(),plain,1)<0 text.empty()||text[0]=='a' view.length()"#,
        r#"maybe.has_value() maybe==1 2!=maybe !maybe maybe&&*maybe owned&&owned->id%2 owned==nullptr shared->size() three[round%3]
           part.size() counter+1 counter.load() flags.low-9 flags.signed_bits flags.wide flags.on"#,
        r#"queue.size() queue.back().id queue.front().id queue[round/2].id by_name.size() by_name.count(text) by_name.contains("ab")
           by_name.count(other)&&by_name.at(other)>50 by_id.count(round%9)&&by_id[round%9]%2 numbers.count(round-80) chain.size()
           per_thread steps this->steps *(plain+0)+0 sizeof(flags)"#,
        r#"round%2?flags.low:-1 maybe?*maybe:round std::min(round,90) std::max(flags.signed_bits,3) abs(70-round) fabs(80.5-round)<9
           std::isnan(0.0/(round%2)) &three[2]-&three[0] *(1+plain-1)+0 *(const_cast<char*>(plain))+0 text.ends_with(other)
           text.find(plain)+1 strcmp(plain,fixed)<0 text>"a_long_one_that_is_far_too_long_to_be_unrolled" memcmp(fixed,"ab",3)==0"#,
    ];
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::ClangLibcxx };
    for group in GROUPS {
        let expressions: Vec<String> = group.split_whitespace().map(String::from).collect();
        check_three_ways(debugger, &fixture_with("containers", toolchain, &[]), &expressions);
    }
}

/// Each with the marker of its line.
fn conditions() -> Vec<(String, String)> {
    let rows = std::fs::read_to_string(repository("tests/fixtures/conditions.txt")).unwrap();
    rows.lines().map(|row| row.split_once('\t').unwrap()).map(|(marker, text)| (marker.into(), text.into())).collect()
}

/// Those that are not `missing`, by their text or their marker, have to stop at the bad order, compiled.
fn check_conditions(debugger: Debugger, program: &Fixture, missing: &[&str]) {
    let mut client = Client::new(debugger);
    // Nothing calls that function, so the program has no code for it.
    for (marker, condition) in conditions().into_iter().filter(|(_, text)| !text.contains("book.count()")) {
        if missing.contains(&condition.as_str()) || missing.contains(&marker.as_str()) {
            continue;
        }
        let breakpoints = [format!("{} if {condition}", program.at(&marker))];
        client
            .call("launch", json!({ "program": program.path, "args": "0", "breakpoints": breakpoints }))
            .at(program.at(&marker));
        // Two are about what the bad order adds, which they see one pass later.
        let is_later = condition.starts_with("sum") || condition.starts_with("pos_.size");
        let passes = if is_later { 200_052 } else { 200_051 };
        client.call("list_breakpoints", json!({})).has(format!("1 hit in {passes} passes; compiled into the program"));
    }
}

fn ordinary_conditions_are_compiled(debugger: Debugger) {
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    check_conditions(debugger, &fixture_with("conditions", toolchain, &[]), &[]);
}

fn optimised_conditions_are_compiled(debugger: Debugger) {
    let mut missing = vec!["f <= 0 && i > 100", "f == 0", "acct->id == 1 && amount == 0", "sum > 20010000000"];
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    // Clang leaves no code of `tally` or of its call.
    missing.extend(if toolchain == Toolchain::Gcc { &["last->id == 200050"][..] } else { &["v == 200050", "tal"] });
    check_conditions(debugger, &fixture_with("conditions", toolchain, &["-O2"]), &missing);
}

fn a_line_of_optimised_code_has_its_own_frames(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("conditions", Toolchain::Gcc, &["-O2"]));
    let breakpoints = [format!("{} if o->price < 0", program.at("fee"))];
    client
        .call("launch", json!({ "program": program.path, "args": "200040", "breakpoints": breakpoints }))
        .has("#0 fee at")
        .has("rate = 0.01")
        .has(format!("callers: #1 main at {}", program.at("f")));
    client.call("evaluate", json!({ "expression": "o.id + i", "frame": 1 })).has("400100");
    // To the debugger, `o` would be the caller's.
    client.try_call("evaluate", json!({ "expression": "o->id, 1" })).has("sees nothing of this inlined call");
    client.call("set_breakpoint", json!({ "location": program.at("ch"), "condition": "f == 0" }));
    client.call("continue", json!({})).has("`f` is optimized out there; these are not: o, i,").at(program.at("ch"));
    client.call("continue", json!({ "until": program.at("map") })).has("#0 Book::add at").at(program.at("map"));
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.call("step_out", json!({})).has("conditions.cpp").lacks("memcmp");
}

fn a_variable_is_sought_later_in_its_line(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("branches", Toolchain::Gcc, &["-O2"]));
    let breakpoints = [format!("{} if seen == 500", program.at("later"))];
    client
        .call("launch", json!({ "program": program.path, "args": "1000", "breakpoints": breakpoints }))
        .has("later in the line")
        .has("seen = 500\n");
    client.call("list_breakpoints", json!({})).has("1 hit in 501 passes; compiled into the program");
}

fn the_plain_terms_are_tested_first(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("conditions"));
    let mut launch = |condition: &str, timeout: u64| {
        let breakpoints = [format!("{} if {condition}", program.at("last"))];
        client.call(
            "launch",
            json!({ "program": program.path, "args": "0", "breakpoints": breakpoints, "timeout": timeout }),
        )
    };
    launch("o.qty * 1.0L == 0", 5).has("passes a second: breakpoint 1 is not compiled").has("is tested first");
    launch("o.qty * 1.0L == 0 && i >= 200049", 60).has("i = 200050\n");
    client.call("list_breakpoints", json!({})).has("1 hit in 200051 passes; partly compiled").has("more than numbers");
}

fn the_programs_functions_agree(debugger: Debugger) {
    const CALLS: &str = r#"is_word(text,"ab") is_word(other,plain) sum(*shared) (long)mix(0.5f,round,-3) fibonacci(round%9)
        owned.get()?id_of(owned.get()):-1 queue.back().scaled(round) further(2) this->further(round)+1"#;
    if Target::chosen() == Target::Recorded {
        return;
    }
    let expressions: Vec<String> = CALLS.split_whitespace().map(String::from).collect();
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    let program = fixture_with("containers", toolchain, &[]);
    check_against_the_compiler(&program, &expressions, &logged(debugger, &program, &expressions, &[], "compiled"));

    // It faults whenever there is no object, and only the evaluator can say so.
    let (mut client, program) = (Client::new(debugger), fixture("containers"));
    let breakpoints = [format!("{} if round > 100 && id_of(owned.get()) < 0", program.at("look"))];
    client
        .call("launch", json!({ "program": program.path, "args": "999", "breakpoints": breakpoints }))
        .has("cannot be evaluated")
        .at(program.at("look"));
    client.call("list_breakpoints", json!({})).has("; compiled into the program");
    client.call("evaluate", json!({ "expression": "owned" })).has("nullptr");
    client.call("delete_breakpoint", json!({ "breakpoint_id": 1 }));
    client.call("continue", json!({})).has("exited with code 0");
}

fn a_function_that_changes_something_is_not_copied(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("seventy_lines"));
    let is_recorded = Target::chosen() == Target::Recorded;
    for (call, why) in [("bump_total()", "changes a global"), ("bump(&total)", "leaves every pass to the server")] {
        let breakpoints = [format!("{} if {call} == 150", program.at("first"))];
        client
            .call("launch", json!({ "program": program.path, "args": "0 999", "breakpoints": breakpoints }))
            .has("i = 149\n");
        client.call("list_breakpoints", json!({})).has("not compiled").has(if is_recorded {
            "is recorded"
        } else {
            why
        });
    }
}

fn a_hot_condition_keeps_its_meaning(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pitfalls"));
    for (condition, said) in [
        ("sizeof(buffer) > 300", "breakpoint 1"),
        ("flag == true", "breakpoint 1"),
        // The program rounds upwards.
        ("one / divisor == 0.3333333333333333", "breakpoint 1"),
        ("length(head) > 5", "cannot be evaluated"),
    ] {
        let breakpoints = [format!("{} if {condition}", program.at("look"))];
        client.call("launch", json!({ "program": program.path, "breakpoints": breakpoints })).is("paused").has(said);
        client.call("evaluate", json!({ "expression": "round" })).has("round = 300");
    }
}

fn a_library_that_comes_later_is_not_missed(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("pitfalls"));
    let library = fixture_with("pitfalls", Toolchain::Gcc, &["-DLIBRARY", "-shared", "-fPIC"]);
    let breakpoints = [format!("{} if n == 777", program.at("shared"))];
    client
        .call("launch", json!({ "program": program.path, "args": [library.path], "breakpoints": breakpoints }))
        .at(program.at("shared"))
        .has("from_library");
}

fn text_is_logged(debugger: Debugger) {
    let expressions =
        ["text", "round", "plain", "view", "fixed", "other.c_str()", "owned ? plain : nullptr"].map(String::from);
    for toolchain in [Toolchain::Gcc, Toolchain::ClangLibcxx] {
        let rows = logged_both_ways(debugger, &fixture_with("containers", toolchain, &[]), &expressions);
        assert!(rows[100..].iter().any(|row| row.contains(r#"text = "a long one that is kept on the heap""#)));
    }
}

fn any_line_can_have_a_probe(debugger: Debugger) {
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::Clang };
    for level in ["-O0", "-O2"] {
        let (mut client, program) = (Client::new(debugger), fixture_with("branches", toolchain, &[level]));
        let alone = std::process::Command::new(&program.path).arg("1000").output().unwrap().stdout;
        let source = std::fs::read_to_string(&program.source).unwrap();
        for (text, line) in source.lines().zip(1..).filter(|(text, _)| text.ends_with("// line")) {
            let breakpoints = [format!("branches.cpp:{line} if calls == 1500")];
            let mut reply =
                client.call("launch", json!({ "program": program.path, "args": "1000", "breakpoints": breakpoints }));
            while reply.state() == "paused" {
                client.call("evaluate", json!({ "expression": "calls" })).has("1500");
                reply = client.call("continue", json!({}));
            }
            reply.has(String::from_utf8_lossy(&alone).trim());
            // A `switch` can lead into the middle of a line that falls through, and a last return has no room.
            let cramped: &[&str] = match (level, toolchain) {
                ("-O0", Toolchain::Gcc) => &["return value"],
                ("-O0", _) => &[],
                _ => &["case 0", "case 1", "return count", "return value"],
            };
            if !cramped.iter().any(|own| text.contains(own)) {
                client.call("list_breakpoints", json!({})).lacks("each pass is a stop");
            }
        }
    }
}

fn a_slow_line_has_a_fast_one_named(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("branches", Toolchain::Gcc, &["-O2"]));
    let line =
        std::fs::read_to_string(&program.source).unwrap().lines().position(|text| text.contains("case 0")).unwrap() + 1;
    let breakpoints = [format!("branches.cpp:{line} if calls < 0")];
    // Our recorder has ways of its own to such a line.
    if Target::chosen() != Target::Recorded {
        client
            .call(
                "launch",
                json!({ "program": program.path, "args": "99999999", "breakpoints": breakpoints, "timeout": 5 }),
            )
            .has("another jump may land")
            .has(format!("on line {} it would be fast", line + 1));
    }
}

fn many_probes_and_threads(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("seventy_lines"));
    let at = |offset| format!("seventy_lines.cpp:{} if i == 50000", program.line("first") + offset);
    let breakpoints: Vec<String> = (0..70).map(at).collect();
    client
        .call("launch", json!({ "program": program.path, "args": "0 99999", "breakpoints": breakpoints }))
        .has("i = 50000\n");
    client.call("list_breakpoints", json!({ "start": 64 })).has("breakpoint 70: ").lacks("not compiled");
    client
        .call("launch", json!({ "program": program.path, "args": "300 99999", "breakpoints": [at(0)] }))
        .has("i = 50000\n");
    client.call("list_breakpoints", json!({})).has("1 hit in 50001 passes; compiled into the program");
}

/// The diagnosis reports on a slow breakpoint just as the program is replaced.
fn a_new_run_overtakes_a_diagnosis(debugger: Debugger) {
    let (mut client, series) = (Client::with(debugger, &["--no-code-patching"]), fixture("series"));
    let (args, breakpoints) = ("5000000 -4000000 2", [format!("{} if i < 0", series.at("round"))]);
    client.call(
        "launch",
        json!({ "program": series.path, "breakpoints": breakpoints, "args": args, "stop_at_entry": true }),
    );
    for _ in 0..5 {
        client.call("continue", json!({ "timeout": 0.2 })).is("running");
        let diagnosis = client.send("diagnose", json!({}));
        let run = client.send("run", json!({ "args": args, "stop_at_entry": true }));
        assert!(!client.reply(diagnosis).is_error);
        client.reply(run).is("paused");
    }
}

fn a_condition_that_is_not_compiled_misses_nothing(debugger: Debugger) {
    let (mut client, program) = (Client::with(debugger, &["--no-code-patching"]), fixture("conditions"));
    for (marker, condition) in
        conditions().into_iter().filter(|(_, text)| !text.contains("count") && !text.contains("sum")).step_by(2)
    {
        if condition.contains("ids_.size() ==") {
            continue;
        }
        let breakpoints = [format!("{} if {condition}", program.at(&marker))];
        client
            .call("launch", json!({ "program": program.path, "args": "199950", "breakpoints": breakpoints }))
            .at(program.at(&marker));
        client.call("list_breakpoints", json!({})).has("1 hit in 10").lacks("$_");
        client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    }
}

/// Each expression is logged three ways: compiled, by our evaluator, and by the C++ compiler itself.
fn check_three_ways(debugger: Debugger, operands: &Fixture, expressions: &[String]) {
    check_against_the_compiler(operands, expressions, &logged_both_ways(debugger, operands, expressions));
}

fn logged_both_ways(debugger: Debugger, operands: &Fixture, expressions: &[String]) -> Vec<String> {
    let evaluated = logged(debugger, operands, expressions, &["--no-code-patching"], "not compiled");
    assert_eq!(logged(debugger, operands, expressions, &[], "compiled"), evaluated);
    evaluated
}

fn logged(debugger: Debugger, operands: &Fixture, expressions: &[String], flags: &[&str], how: &str) -> Vec<String> {
    const ROUNDS: usize = 160;
    let mut client = Client::with(debugger, &[flags, &["--max-reply-bytes=2000000"]].concat());
    client.call("launch", json!({ "program": operands.path, "args": [ROUNDS], "stop_at_entry": true }));
    client.call("set_breakpoint", json!({ "location": operands.at("look"), "log": expressions }));
    client.call("continue", json!({})).has("exited with code 0");
    client.call("list_breakpoints", json!({})).has(format!("{ROUNDS} hits; {how}"));
    let log = client.call("get_program_output", json!({ "stream": "log" })).text;
    let rows: Vec<String> = log.lines().skip(2).map(|line| line.trim_start().to_owned()).collect();
    assert_eq!(rows.len(), ROUNDS);
    rows
}

/// What the evaluator refused, such as a division by zero, is undefined in C++ and is left out.
fn check_against_the_compiler(operands: &Fixture, expressions: &[String], rows: &[String]) {
    let mut checks = String::new();
    for (column, expression) in expressions.iter().enumerate() {
        let cell = |row: &String| {
            let value = row
                .split_once(": ")
                .unwrap()
                .1
                .split(", ")
                .filter_map(|cell| cell.split_once(" = "))
                .nth(column)
                .unwrap()
                .1
                .replace("true", "1")
                .replace("false", "0")
                .replace("High", "7")
                .replace("Low", "0")
                .replace("'a'", "97");
            value.parse::<i128>().map_or("{0, 0},".into(), |number| format!("{{1, {}ul}},", number as u64))
        };
        let table: String = rows.iter().map(cell).collect();
        checks += &format!(
            "{{ unsigned long t[][2] = {{{table}}}; if (t[round][0] && t[round][1] != (unsigned long)({expression})) return std::printf(\"column {column}, round %d\", round); }}\n"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("check.cpp"), folder.path().join("check"));
    std::fs::write(
        &source,
        std::fs::read_to_string(&operands.source).unwrap().replace("    global += round;", &checks),
    )
    .unwrap();
    compile(&source, &program, Toolchain::Gcc, &["-fwrapv"]);
    let output = std::process::Command::new(program).arg(rows.len().to_string()).output().unwrap();
    assert!(output.status.success(), "{}: {expressions:?}", String::from_utf8_lossy(&output.stdout));
}

fn the_program_is_undisturbed(debugger: Debugger) {
    let (mut client, busy) = (Client::new(debugger), fixture("busy"));
    let alone = String::from_utf8(std::process::Command::new(&busy.path).output().unwrap().stdout).unwrap();
    let condition = format!("{} if *guard + scale * i < 0", busy.at("mix"));
    let mut reply = client.call("launch", json!({ "program": busy.path, "breakpoints": [condition], "timeout": 0.5 }));
    for _ in 0..12 {
        if reply.state() == "running" && client.try_call("interrupt", json!({})).state() == "paused" {
            client.call("backtrace", json!({ "all_threads": true })).lacks("?? at 0x5");
            reply = client.call("continue", json!({ "timeout": 0.03 }));
        }
    }
    client.call("get_pending_output", json!({ "wait": 80 })).has("exited with code 0");
    client.call("get_program_output", json!({})).has(alone.trim());
    client.call("list_breakpoints", json!({})).has("0 hits in 400000").has("compiled into the program");
}

fn until_takes_a_condition(debugger: Debugger) {
    let (mut client, series) = (Client::new(debugger), fixture("series"));
    let launch = json!({ "program": series.path, "args": "3000000 9999999", "stop_at_entry": true, "record": true });
    let until = |condition: &str| format!("{} if {condition}", series.at("round"));
    for launch in [json!({ "program": series.path, "args": "3000000 9999999", "stop_at_entry": true }), launch] {
        client.call("launch", launch);
        client.call("continue", json!({ "until": until("i == 2000000") })).has("reached").has("i = 2000000\n");
    }
    client.call("continue", json!({ "until": until("i == 777"), "reverse": true })).has("i = 777\n");
    client.call("continue", json!({ "until": until("i == 2999000") })).has("i = 2999000\n");
    client.call("set_breakpoint", json!({ "location": series.at("round"), "condition": "i % 1000000 == 31" }));
    for i in [2_000_031, 1_000_031, 31] {
        client.call("continue", json!({ "reverse": true })).has(format!("i = {i}\n"));
    }
    client.call("delete_breakpoint", json!({ "breakpoint_id": "all" }));
    client.refused("continue", json!({ "until": until("i == 5"), "hit": 1 })).has("either");
    client.refused("continue", json!({ "until": until("i = 5") }));
    client.call("list_breakpoints", json!({})).lacks("series.cpp");
}
