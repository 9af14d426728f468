//! Freed blocks, damaged blocks, and what holds the memory.

use crate::support::*;
use serde_json::json;

scenarios![
    a_heap_error_is_traced_in_two_calls,
    freed_memory_is_marked,
    no_live_block_is_called_freed,
    a_block_through_every_reuse,
    statics_and_shrunk_blocks,
    what_holds_the_memory,
    the_heap_of_a_core_file,
    another_allocator_is_not_guessed_at,
];

fn at_reuse(debugger: Debugger, record: bool) -> (Client, Fixture) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    let breakpoints = [program.at("reused")];
    client.call(
        "launch",
        json!({ "program": program.path, "args": "reuse", "breakpoints": breakpoints, "record": record }),
    );
    (client, program)
}

fn a_heap_error_is_traced_in_two_calls(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    for (case, seen, tool, cause) in [
        ("stale_call", "shapes[0] points to freed memory", "heap", "freed, "),
        ("stale_link", "head points to freed memory", "heap", "freed, "),
        ("stale_iterator", "it points to freed memory", "heap", "freed, "),
        ("twice", "this->bytes points to freed memory", "heap", "freed, "),
        (
            "past_the_end",
            "(neighbour) has the impossible size 0x0; it follows the 24-byte block",
            "value_history",
            "0 (was 33)",
        ),
        (
            "into_the_top",
            "heap's end has the impossible size 0x3baa17fb; it follows the 8008-byte",
            "value_history",
            "1001003003",
        ),
    ] {
        let first = client.call("launch", json!({ "program": program.path, "args": case })).has(seen).within(1500);
        let expression = first.text.split(&format!("debug_{tool}(expression=\"")).nth(1).unwrap().split('"').next();
        let second = client.call(tool, json!({ "expression": expression }));
        let is_cause = |line: &str| line.trim_start().starts_with(cause) && line.contains(&program.at(case));
        assert!(second.text.lines().any(is_cause), "{}", second.text);
    }
    client
        .call("launch", json!({ "program": program.path, "args": "stale_write" }))
        .has("likely: that block was written after it was freed")
        .has("debug_launch(check_memory=true)")
        .lacks("-fsanitize");
}

fn freed_memory_is_marked(debugger: Debugger) {
    let (mut client, _) = at_reuse(debugger, false);
    for pointer in
        ["owner", "last", "last + 99999", "cache.entries[3]", "cache.by_name", "view", "*owner", "owner->balance"]
    {
        assert!(client.value(pointer).contains("<freed>"), "{pointer}");
    }
    for sound in ["beyond", "large", "cache.entries[2]", "shapes", "cache.entries.data() + 50"] {
        assert!(!client.value(sound).contains("freed"), "{sound}");
    }
    client.call("get_variables", json!({})).has(" <freed>");
}

fn no_live_block_is_called_freed(debugger: Debugger) {
    let mut client = Client::with(debugger, &["--max-reply-bytes", "200000"]);
    client.is_quiet = true;
    for flags in [&[][..], &["-static"]] {
        let program = fixture_with("heap", Toolchain::Gcc, flags);
        client.call("launch", json!({ "program": program.path, "args": "churn", "breakpoints": ["churned"] }));
        for (array, marks) in [("live", 0), ("dead", 400)] {
            let expressions: Vec<String> = (0..400).map(|index| format!("(void*){array}[{index}]")).collect();
            let mut marked = 0;
            for some in expressions.chunks(10) {
                marked += client.call("evaluate", json!({ "expressions": some })).text.matches("<freed>").count();
            }
            assert_eq!(marked, marks, "{array} {flags:?}");
        }
        client.call("heap", json!({})).has("every block is reached").lacks("only");
    }
}

fn a_block_through_every_reuse(debugger: Debugger) {
    for record in [true, false] {
        let (mut client, program) = at_reuse(debugger, record);
        let [hire, dismiss, first, nine, eleven] =
            ["hire", "dismiss", "first_dismissal", "nine", "eleven"].map(|own| program.at(own));
        let run = if record { "in this run" } else { "in a second run" };
        let block = client
            .call("heap", json!({ "expression": "owner" }))
            .has(": freed, the start of 40 free bytes")
            .within(1800);
        block
            .in_order(&[
                run,
                "allocated (40 bytes)",
                "\"bob\"",
                &hire,
                "freed, ",
                &dismiss,
                &first,
                "allocated (40 bytes)",
                "\"eve\"",
                "freed, ",
            ])
            .has("\n  cache.entries[3].owner")
            .has("\n  cache.by_name[\"x\"]")
            .has("\n  other");
        client.call("value_history", json!({ "expression": "owner->balance" })).in_order(&[
            "allocated (40",
            "9 (was 5)",
            &nine,
            "freed, ",
            "allocated (40",
            "11 (was 5)",
            &eleven,
            "freed, ",
        ]);
        if record {
            client
                .call("heap", json!({ "expression": "large + 5000" }))
                .has("live, 5000 bytes into")
                .has(program.at("large"));
            client
                .call("heap", json!({ "expression": "shapes[7]" }))
                .has("(a Square)")
                .has("\n  shapes[7]")
                .lacks("freed");
            client.call("heap", json!({ "expression": "&owner" })).has("on the stack of thread 1");
            client.call("heap", json!({ "expression": "&cache.by_name" })).has("not in the heap, but in cache");
            client.call("heap", json!({ "expression": "beyond" })).has("in no block");
            client.refused("heap", json!({ "expression": "ownr" })).has("owner");
            // What has yet to happen is no part of the past.
            client.call("continue", json!({ "until": nine, "reverse": true }));
            client.call("heap", json!({ "expression": "owner" })).has(": live, ").lacks("eve").lacks(&dismiss);
        }
    }
}

fn statics_and_shrunk_blocks(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    client
        .call("launch", json!({ "program": program.path, "args": "middle" }))
        .has("not the start of a block in use")
        .lacks("earlier");
    client.call(
        "launch",
        json!({ "program": program.path, "args": "kept_apart", "breakpoints": [program.at("kept_apart")] }),
    );
    client.call("heap", json!({ "expression": "once" })).has("\n  once").has("\n  per_thread, of thread 1");
    client.call("heap", json!({ "expression": "cut_off" })).has(": freed, ").has("\n  cut_off").lacks("\n  shrunk");
}

fn what_holds_the_memory(debugger: Debugger) {
    let (mut client, program) = at_reuse(debugger, true);
    let census = client.call("heap", json!({})).has("in 1010 blocks of Square").within(1800);
    let census = census.in_order(&[
        "by allocation site:",
        &program.at("large"),
        &program.at("shapes"),
        "nothing reaches",
        "of Square from lose",
    ]);
    let lost = census.text.rsplit("debug_heap(expression=\"").next().unwrap().split('"').next().unwrap();
    client
        .call("heap", json!({ "expression": lost }))
        .has("the last 1 of 3 allocations")
        .has("thread 2: operator new, from lose");
    client.call("continue", json!({})).is("exited");
    client.call("heap", json!({})).has("nothing reaches").lacks(program.at("shapes")).lacks(program.at("large"));
    let (mut client, _) = at_reuse(debugger, false);
    client.call("heap", json!({})).in_order(&[
        "in 1010 blocks of Square",
        "nothing reaches",
        "of Square",
        "record=true",
    ]);
}

fn the_heap_of_a_core_file(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("heap"));
    let core = client.file("core");
    client.shell(&format!("gdb -nx -batch -ex run -ex 'gcore {}' --args {} stale_call", core.display(), program.path));
    client
        .call("launch", json!({ "program": program.path, "core_file": core }))
        .at(program.at("stale_call_use"))
        .has("shapes[0] points to freed memory");
    client
        .call("heap", json!({ "expression": "shapes[0]" }))
        .has(": freed, ")
        .has("\n  shapes[0]")
        .has("launched here");
    client.call("heap", json!({})).has("every block is reached");
}

fn another_allocator_is_not_guessed_at(debugger: Debugger) {
    let (mut client, program) = (Client::new(debugger), fixture("own_malloc"));
    client
        .call("launch", json!({ "program": program.path, "breakpoints": [program.at("end")] }))
        .has("number = 0x")
        .lacks("freed");
    client.refused("heap", json!({})).has("another allocator");
}
