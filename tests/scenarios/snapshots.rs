//! Whole replies for the ten usual kinds of failure. `INSTA_UPDATE=always` rewrites them; read the difference.

use crate::support::*;
use crate::targets::core_of;
use serde_json::{Value, json};

scenarios![
    null_pointer,
    null_pointer_in_a_core_file,
    deadlock,
    uncaught_exception,
    use_after_free,
    crash_in_a_child,
    wait_for_input,
    stack_overflow,
    crash_after_a_flood,
    one_bad_round,
    overwritten_pointer,
];

/// What differs between runs, debuggers or builds of the system's libraries.
const MASKS: [(&str, &str); 10] = [
    (r"(PID:? |tid )\d+", "${1}N"),
    (r"0x[0-9a-f]{5,}", "0xADDRESS"),
    (r"debugger: \w+ \S+", "debugger: NAME VERSION"),
    (r"/\S*/(tests/)", "$1"),
    (r"\(selected; #[\d-]+ in .*\)", "(selected; in LIBRARY)"),
    (r"\(#\d+, calling \S+\)", "(calling LIBRARY)"),
    (r"(?m)(^|callers: |, )#\d+ ", "$1#N "),
    (r"argv = .*", "argv = PATH"),
    (r"first = -?\d+", "first = FREED"),
    (r"about \d{4,}", "about MANY"),
];

fn check(name: &str, mut client: Client, calls: &[(&str, Value)]) {
    let mut transcript = String::new();
    for (tool, arguments) in calls {
        transcript += &format!("> {tool}\n{}\n", client.call(tool, arguments.clone()).text);
    }
    for (pattern, mask) in MASKS {
        transcript = regex::Regex::new(pattern).unwrap().replace_all(&transcript, mask).into_owned();
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, transcript);
    });
}

fn corpus(name: &str, flags: &[&str]) -> String {
    build(repository(&format!("tests/corpus/{name}.cpp")), Toolchain::Gcc, &[flags, &["-O0"]].concat()).path
}

fn check_launch(name: &str, debugger: Debugger, arguments: Value) {
    check(name, Client::new(debugger), &[("launch", arguments)]);
}

fn null_pointer(debugger: Debugger) {
    check_launch("null_pointer", debugger, json!({ "program": corpus("null_in_library", &[]) }));
}

fn null_pointer_in_a_core_file(debugger: Debugger) {
    let (client, program) = (Client::new(debugger), corpus("null_in_library", &[]));
    let core = core_of(&client, &program, None);
    check("null_pointer_in_a_core_file", client, &[("launch", json!({ "program": program, "core_file": core }))]);
}

fn deadlock(debugger: Debugger) {
    check_launch("deadlock", debugger, json!({ "program": fixture("transfers").path }));
}

fn uncaught_exception(debugger: Debugger) {
    check_launch("uncaught_exception", debugger, json!({ "program": corpus("uncaught", &[]) }));
}

fn use_after_free(debugger: Debugger) {
    check_launch("use_after_free", debugger, json!({ "program": corpus("use_after_free", &["-fsanitize=address"]) }));
}

fn crash_in_a_child(debugger: Debugger) {
    let arguments = json!({ "program": fixture("family").path, "args": "workers", "follow_children": true });
    check_launch("crash_in_a_child", debugger, arguments);
}

fn wait_for_input(debugger: Debugger) {
    let calls = [("launch", json!({ "program": fixture("shares").path })), ("send_input", json!({ "text": "12 0\n" }))];
    check("wait_for_input", Client::new(debugger), &calls);
}

fn stack_overflow(debugger: Debugger) {
    check_launch("stack_overflow", debugger, json!({ "program": fixture("endless").path }));
}

fn crash_after_a_flood(debugger: Debugger) {
    check_launch("crash_after_a_flood", debugger, json!({ "program": fixture("shares").path, "args": "flood" }));
}

fn one_bad_round(debugger: Debugger) {
    let series = fixture("series");
    let calls = [
        ("launch", json!({ "program": series.path, "args": "10000 5000", "stop_at_entry": true })),
        ("trace", json!({ "location": series.at("round"), "expressions": ["i", "value"], "until": "value < 0" })),
    ];
    check("one_bad_round", Client::new(debugger), &calls);
}

fn overwritten_pointer(debugger: Debugger) {
    let calls = [
        ("launch", json!({ "program": fixture("writers").path, "args": "heap" })),
        ("value_history", json!({ "expression": "record->counter" })),
    ];
    check("overwritten_pointer", Client::new(debugger), &calls);
}
