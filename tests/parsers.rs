//! Property tests of the parsers, on pieces of their own syntax in any order. `scripts/fuzz` goes further.

#[path = "support/parsers.rs"]
mod parsers;
mod support;

use proptest::prelude::*;

macro_rules! properties {
    ($($parser:ident: $pieces:literal,)*) => {
        proptest! {
            #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]
            $(#[test]
            fn $parser(bytes in proptest::string::bytes_regex(concat!("(", $pieces, "|(?s-u:.)){0,24}")).unwrap()) {
                parsers::$parser(&bytes);
            })*
        }
    };
}

properties! {
    mi: r#"\^done|\*stopped|[0-9~&={}\[\],"\\a]"#,
    location: r#"throw|catch|operator|0x|[:()* "\\.a1é]"#,
    arguments: r#"2>&1|[ <>&2"'\\a]"#,
    expression: r#"int|::|0x|->|[-+*&!()\[\].,?:='"\\ ae019é]"#,
    names: r"operator|std::|lambda| const|[<>(),{}\[\] *&:a1é-]",
    raw_command: r"commands|python|end|run|set |args|br com add|script|DONE|process launch|-o|[\n !|=1é]",
    script: r#"\{"tool":"a"|,"arguments":|"version":|//|[{}#\r\n1]"#,
    request: r#"\\ud83d|\\ude00|\\\\|\{"params":\{"arguments":null\}\}|["u]"#,
    sanitizer_report: r"ERROR: |AddressSanitizer: |LeakSanitizer: |SUMMARY: |\n#0 |0x1f | in | /a.c:1| \(a\+0x1\)|\n",
    natvis: r#"<AutoVisualizer><Type Name="app::Ring">|</Type></AutoVisualizer>|</?(DisplayString|Expand|Item)>|used|[{},*]"#,
    test_output: r##"-{79}|\[ RUN      \] |\[  FAILED  \] |TEST CASE: |a.cpp:1: |Failure|FAILED:|ERROR: |[ é*.#"0-9\n]"##,
    recorder: r"\$|qMemoryRegionInfo:|_M|ffffffff|[#,\x00-\x05]",
    minidump: r"(?-u:\x93\xa7)\x00\x00|[\x00-\x04\x20]\x00\x00\x00",
    pdb: r"Microsoft C/C\+\+ MSF 7.00\r\n\x1aDS\x00\x00\x00|MZx|\x00\x10\x00\x00",
    program_text: r"\x1b\[|[\n\r;1m中]",
}

#[test]
fn damaged_programs() {
    let read = |level| std::fs::read(support::fixture_with("shapes", support::Toolchain::Gcc, &[level]).path).unwrap();
    let mut random = support::Random(1);
    for whole in [read("-O0"), read("-O2")].iter().cycle().take(1500) {
        let mut bytes = whole.clone();
        // The debug info is in the second half.
        for _ in 0..40 {
            bytes[whole.len() / 2 + random.below(whole.len() / 2)] = random.below(256) as u8;
        }
        parsers::elf(&bytes);
    }
}
