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
    the_plain_terms_are_tested_first,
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
        (&[], "(i == 100 ? 1 : 0)", "more than numbers"),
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
    const GROUPS: [&str; 3] = [
        r#"text=="ab" text<other "b">=view text!=plain text.size() text.starts_with(other) text.ends_with("a") text.find("b")
           text.find('n')==std::string::npos text.compare(view)<0 strcmp(plain,"ab")>0 strncmp(plain,fixed,2)==0 strlen(fixed)
           memcmp(text.c_str(),plain,1)<0 text.empty()||text[0]=='a' view.length()"#,
        r#"maybe.has_value() maybe==1 2!=maybe !maybe maybe&&*maybe owned&&owned->id%2 owned==nullptr shared->size() three[round%3]
           part.size() counter+1 counter.load() flags.low-9 flags.signed_bits flags.wide flags.on"#,
        r#"queue.size() queue.back().id queue.front().id queue[round/2].id by_name.size() by_name.count(text) by_name.contains("ab")
           by_name.count(other)&&by_name.at(other)>50 by_id.count(round%9)&&by_id[round%9]%2 numbers.count(round-80) chain.size()
           per_thread steps this->steps *(plain+0)+0 sizeof(flags)"#,
    ];
    let toolchain = if debugger == Debugger::Gdb { Toolchain::Gcc } else { Toolchain::ClangLibcxx };
    for group in GROUPS {
        let expressions: Vec<String> = group.split_whitespace().map(String::from).collect();
        check_three_ways(debugger, &fixture_with("containers", toolchain, &[]), &expressions);
    }
}

fn ordinary_conditions_are_compiled(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture_with("conditions", Toolchain::Gcc, &[]));
    for row in std::fs::read_to_string(repository("tests/fixtures/conditions.txt")).unwrap().lines() {
        let (marker, condition) = row.split_once('\t').unwrap();
        // Nothing calls that function, so the program has no code for it.
        if condition.contains("book.count()") {
            continue;
        }
        let breakpoints = [format!("{} if {condition}", program.at(marker))];
        client
            .call("launch", json!({ "program": program.path, "args": "0", "breakpoints": breakpoints }))
            .at(program.at(marker));
        // Two are about what the bad order adds, which they see one pass later.
        let is_later = condition.starts_with("sum") || condition.starts_with("pos_.size");
        let passes = if is_later { 200_052 } else { 200_051 };
        client.call("list_breakpoints", json!({})).has(format!("1 hit in {passes} passes; compiled into the program"));
    }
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
    launch("(o.qty ? 0 : 1)", 5).has("passes a second: breakpoint 1 is not compiled").has("is tested first");
    launch("fee(&o, 1) == 0 && i >= 200049", 60).has("i = 200050\n");
    client
        .call("list_breakpoints", json!({}))
        .has("1 hit in 200051 passes; partly compiled")
        .has("it calls a function");
}

/// Each expression is logged three ways: compiled, by our evaluator, and by the C++ compiler itself.
fn check_three_ways(debugger: Debugger, operands: &Fixture, expressions: &[String]) {
    const ROUNDS: usize = 160;
    let rows = |flags: &[&str], how: &str| {
        let mut client = Client::with(debugger, &[flags, &["--max-reply-bytes=2000000"]].concat());
        client.call("launch", json!({ "program": operands.path, "args": [ROUNDS], "stop_at_entry": true }));
        client.call("set_breakpoint", json!({ "location": operands.at("look"), "log": expressions }));
        client.call("continue", json!({})).has("exited with code 0");
        client.call("list_breakpoints", json!({})).has(format!("{ROUNDS} hits; {how}"));
        client
            .call("get_program_output", json!({ "stream": "log" }))
            .text
            .lines()
            .skip(2)
            .map(|line| line.trim_start().to_owned())
            .collect::<Vec<_>>()
    };
    let (compiled, evaluated) = (rows(&[], "compiled"), rows(&["--no-code-patching"], "not compiled"));
    assert_eq!((compiled.len(), &compiled), (ROUNDS, &evaluated));
    check_against_the_compiler(operands, expressions, &evaluated);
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
