//! Names, classes and numbers mean what they mean to the compiler.

use crate::inspection::check_values;
use crate::support::*;
use serde_json::json;

scenarios![
    as_gcc_has_them,
    as_clang_has_them,
    as_a_pdb_has_them,
    results_by_the_calling_convention,
    a_class_of_one_name_in_two_files,
    a_closing_brace_is_after_the_body,
    a_step_goes_through_a_thunk,
    a_write_just_before_a_breakpoint,
    optimised_code_may_hide_hits,
    a_pointer_that_was_optimised_away_is_not_null,
    an_unset_variable_of_the_debugger_is_an_error,
    type_units,
    packed_elements_of_nodes,
    a_package_of_split_debug_info,
    other_builds_of_libcxx,
];

fn check_meanings(debugger: Debugger, toolchain: Toolchain) {
    let mut client = Client::new(debugger);
    let program = fixture_with("meanings", toolchain, &[]);
    let places = ["classes", "scopes", "lambda", "lengths", "numbers"];
    client.call("launch", json!({ "program": program.path, "breakpoints": places.map(|place| program.at(place)) }));
    let mut checked = 0;
    for line in program.active_lines(&[]) {
        if let Some((expression, expected)) = line.trim().strip_prefix("//= ").and_then(|rest| rest.split_once(" => "))
        {
            // LLDB's calls fault under qemu's stub.
            if expression.starts_with("identity(") && debugger == Debugger::Lldb && Target::chosen().stub().is_some() {
                continue;
            }
            // A PDB cannot describe an array of variable length, nor tell `__float128` from MinGW's `long double`.
            if toolchain == Toolchain::ClangPdb && ["row", "grid", "quad"].iter().any(|name| expression.contains(name))
            {
                continue;
            }
            match expected.strip_prefix('!') {
                Some(why) => drop(client.refused("evaluate", json!({ "expression": expression })).has(why)),
                None => assert_eq!(client.value(expression), expected),
            }
            checked += 1;
        } else if places.iter().any(|place| line.ends_with(&format!("// {place}"))) {
            client.call("continue", json!({}));
        }
    }
    assert!(checked > 20);
}

fn as_gcc_has_them(debugger: Debugger) {
    check_meanings(debugger, Toolchain::Gcc);
}

fn as_clang_has_them(debugger: Debugger) {
    check_meanings(debugger, Toolchain::Clang);
}

fn as_a_pdb_has_them(debugger: Debugger) {
    check_meanings(debugger, Toolchain::ClangPdb);
}

fn results_by_the_calling_convention(debugger: Debugger) {
    let target = Target::chosen();
    // On ARM a result in memory cannot be found once its function has returned.
    let unfindable: &[&str] = match target {
        Target::Aarch64 => &["guard", "word"],
        Target::Arm => &["mixed", "guard", "tight", "maybe", "paired", "word"],
        _ => &[],
    };
    let results = [
        ("mixed", "{whole=7, real=2.5}"),
        ("floats", "{x=1.0, y=2.0, z=3.0}"),
        ("guard", "{held=8}"),
        ("tight", "{tag='t', value=9}"),
        ("extended", "1.25"),
        ("wide", if target.has_64_bits() { "18446744073709551616" } else { "1099511627776" }),
        ("maybe", "optional 11"),
        ("paired", "{first=13, second=true}"),
        ("word", "\"word\""),
    ];
    let mut client = Client::new(debugger);
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let program = fixture_with("meanings", toolchain, &[]);
        client.call("launch", json!({ "program": program.path, "breakpoints": results.map(|(function, _)| function) }));
        for (function, value) in results {
            let reply = client.call("step_out", json!({}));
            if unfindable.contains(&function) {
                reply.has(function).lacks(format!("{function} returned "));
            } else if (target, function) != (Target::I386, "extended") {
                // Before version 8, qemu's stub numbers the registers of the x87 stack wrongly.
                reply.has(format!("{function} returned {value}\n"));
            }
            client.call("continue", json!({}));
        }
    }
}

fn a_class_of_one_name_in_two_files(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let unit = |member: &str, rest: &str| {
        format!(
            "struct Base {{ virtual ~Base() {{}} }};\nnamespace {{ struct Impl : Base {{ {member}; }}; }}\n{rest}\n"
        )
    };
    let main = "Base* make();\nvoid stop(Base* own, Base* other) {}\nint main() { stop(new Impl, make()); }";
    std::fs::write(client.file("a.cpp"), unit("int first = 1", main)).unwrap();
    std::fs::write(client.file("b.cpp"), unit("double second = 2", "Base* make() { return new Impl; }")).unwrap();
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        compile(&client.file("a.cpp"), &client.file("a"), toolchain, &[client.file("b.cpp").to_str().unwrap()]);
        client.call("launch", json!({ "program": "./a", "breakpoints": ["stop"] }));
        assert_eq!(client.value("*own"), "Impl {first=1}");
        assert_eq!(client.value("*other"), "Impl {second=2.0}");
    }
}

fn a_closing_brace_is_after_the_body(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let program = fixture("meanings");
    let launch = json!({ "program": program.path, "breakpoints": [program.at("brace")] });
    client.call("launch", launch).at(program.at("brace")).has("answer = 42").has("few = size=3 {5, 3, 9}");
    client.call("continue", json!({})).is("exited");
}

fn a_step_goes_through_a_thunk(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        let program = fixture_with("meanings", toolchain, &[]);
        client.call("launch", json!({ "program": program.path, "breakpoints": [program.at("classes")] }));
        client.call("step_into", json!({})).at(program.at("override")).has("n = 4");
    }
}

fn a_write_just_before_a_breakpoint(debugger: Debugger) {
    let mut client = Client::new(debugger);
    std::fs::write(client.file("a.cpp"), "int main() {\n  int n = 5;\n  int sum = n + 1;\n  return sum;\n}\n").unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, &[]);
    client.call("launch", json!({ "program": "./a", "breakpoints": ["a.cpp:4"] }));
    client
        .call("value_history", json!({ "expression": "sum" }))
        .has("in a second run")
        .has("a.cpp:3")
        .lacks("may differ");
}

fn optimised_code_may_hide_hits(debugger: Debugger) {
    let mut client = Client::new(debugger);
    std::fs::write(client.file("a.cpp"), "int idle(int n) { return n + 1; }\nint main() {}\n").unwrap();
    for toolchain in [Toolchain::Gcc, Toolchain::Clang] {
        for level in ["-O0", "-O2"] {
            compile(&client.file("a.cpp"), &client.file("a"), toolchain, &[level]);
            let exit =
                client.call("launch", json!({ "program": "./a", "breakpoints": ["idle"] })).has("never hit: 1 (idle");
            assert_eq!(exit.text.contains("the code is optimised"), level == "-O2", "{}", exit.text);
        }
    }
}

fn a_pointer_that_was_optimised_away_is_not_null(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "__attribute__((noipa)) void stop() {}
        static inline void add(int* sum, int n) { stop(); *sum += n; }
        int main(int argc, char**) { int total = argc; add(&total, argc); return total; }";
    std::fs::write(client.file("a.cpp"), source).unwrap();
    compile(&client.file("a.cpp"), &client.file("a"), Toolchain::Gcc, &["-O2"]);
    client.call("launch", json!({ "program": "./a", "breakpoints": ["stop"] }));
    client.call("get_variables", json!({ "frame": 1 })).has("sum = <optimized out>");
}

fn an_unset_variable_of_the_debugger_is_an_error(debugger: Debugger) {
    let launch = json!({ "program": fixture("sums").path, "breakpoints": ["square if $limit"] });
    Client::new(debugger).call("launch", launch).is("paused").has("cannot be evaluated").has("$limit");
}

fn type_units(debugger: Debugger) {
    let mut client = Client::new(debugger);
    for (toolchain, version) in [(Toolchain::Gcc, "-gdwarf-4"), (Toolchain::Clang, "-gdwarf-5")] {
        let types = fixture_with("types", toolchain, &["-fdebug-types-section", version]);
        client.call("launch", json!({ "program": types.path, "breakpoints": ["done"] }));
        check_values(&mut client, &types);
    }
}

fn a_package_of_split_debug_info(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let types = Fixture { source: repository("tests/fixtures/types.cpp"), path: "./types".into() };
    compile(&types.source, &client.file("types"), Toolchain::Gcc, &["-gsplit-dwarf", "-gdwarf-4"]);
    client.shell("dwp -o types.dwp *.dwo; rm *.dwo");
    client.call("launch", json!({ "program": types.path, "breakpoints": ["done"] })).lacks("missing");
    check_values(&mut client, &types);
}

/// The installed library has neither build's symbols, so the program makes its own strings' code.
fn other_builds_of_libcxx(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <__config>\n#undef _LIBCPP_ABI_NAMESPACE\n#define _LIBCPP_ABI_NAMESPACE __Vendor\n\
        #include <list>\n#include <map>\n#include <string>\ntemplate class std::basic_string<char>;\nvoid stop() {}\nint main() {\n\
        std::string few = \"$hi\", many(30, 'x'); std::list<int> list{1, 2}; std::map<int, int> map{{1, 10}, {2, 20}};\n\
        stop();\n}\n";
    std::fs::write(client.file("a.cpp"), source).unwrap();
    for layout in ["-DUSUAL", "-D_LIBCPP_ABI_ALTERNATE_STRING_LAYOUT"] {
        let flags = [layout, "-Wl,--unresolved-symbols=ignore-all", "-static-libstdc++", "-no-pie"];
        compile(&client.file("a.cpp"), &client.file("a"), Toolchain::ClangLibcxx, &flags);
        client.call("launch", json!({ "program": "./a", "breakpoints": ["stop"] }));
        client
            .call("get_variables", json!({ "frame": 1 }))
            .has("few = \"$hi\"")
            .has(format!("many = \"{}\"", "x".repeat(30)))
            .has("list = size=2 {1, 2}")
            .has("map = size=2 {[1]=10, [2]=20}");
    }
}

/// Nothing in the debug info of `Tight` says that it is packed.
fn packed_elements_of_nodes(debugger: Debugger) {
    let mut client = Client::new(debugger);
    let source = "#include <forward_list>\n#include <map>\n#include <unordered_map>
        struct __attribute__((packed)) Tight { long double n; };
        void stop() {}
        int main() {
          std::map<int, Tight> tree{{7, {1}}}; std::unordered_map<int, Tight> table{{8, {2}}};
          std::forward_list<Tight> chain{{3}}; auto first = table.begin();
          stop();
        }";
    std::fs::write(client.file("a.cpp"), source).unwrap();
    for toolchain in Toolchain::among(&[Toolchain::Gcc, Toolchain::Clang, Toolchain::ClangLibcxx]) {
        compile(&client.file("a.cpp"), &client.file("a"), toolchain, &[]);
        client.call("launch", json!({ "program": "./a", "breakpoints": ["stop"] }));
        client
            .call("evaluate", json!({ "expressions": ["tree", "table", "chain", "first->first"], "frame": 1 }))
            .has("{[7]={n=1.0}}")
            .has("{[8]={n=2.0}}")
            .has("{{n=3.0}}")
            .has("first->first = 8");
    }
}
