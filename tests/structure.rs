//! Keeps `src/` in the shape that `docs/architecture.md` describes.

#[path = "structure/modules.rs"]
mod modules;
#[path = "structure/rules.rs"]
mod rules;
#[path = "structure/tokens.rs"]
mod tokens;

use modules::Crate;
use rules::Breaches;
use std::path::Path;
use std::sync::LazyLock;

static SOURCE: LazyLock<Crate> = LazyLock::new(|| {
    let files = files_ending_in(".rs");
    Crate::parse(&files.iter().map(|(file, text)| (file.as_str(), text.as_str())).collect::<Vec<_>>())
});

/// Each file's name from `src/`, and its text.
fn files_ending_in(ending: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut folders = vec![root.clone()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
            if path.is_dir() {
                folders.push(path);
            } else if name.ends_with(ending) {
                files.push((name, std::fs::read_to_string(path).unwrap()));
            }
        }
    }
    assert!(!files.is_empty());
    files.sort();
    files
}

#[track_caller]
fn assert_none(breaches: Breaches) {
    assert!(breaches.is_empty(), "\n{}\n", Vec::from_iter(breaches).join("\n"));
}

#[test]
fn imports_point_down_the_layers() {
    assert_none(rules::upward_imports(&SOURCE));
}

#[test]
fn no_folder_has_an_import_cycle() {
    assert_none(rules::cycles(&SOURCE));
}

#[test]
fn run_state_is_in_small_structs() {
    assert_none(rules::large_structs(&SOURCE));
}

#[test]
fn only_a_processors_own_files_name_its_registers() {
    let mut breaches = rules::processor_names(&SOURCE);
    for (file, text) in files_ending_in(".py") {
        breaches.extend(rules::processor_names_in(&file, &text));
    }
    assert_none(breaches);
}

#[test]
fn nothing_below_render_names_a_tool_or_words_an_error() {
    let mut breaches = rules::wording_below_render(&SOURCE);
    for (file, text) in files_ending_in(".py") {
        breaches.extend(rules::tool_names_in(&SOURCE, &file, &text));
    }
    assert_none(breaches);
}

#[test]
fn our_own_names_are_imported_one_by_one() {
    assert_none(rules::globs(&SOURCE));
}

#[test]
fn no_two_types_share_a_name() {
    assert_none(rules::shared_type_names(&SOURCE));
}

mod the_checker {
    use super::*;

    #[track_caller]
    fn assert_finds(rule: fn(&Crate) -> Breaches, files: &[(&str, &str)], wanted: &[&str]) {
        assert_eq!(Vec::from_iter(rule(&Crate::parse(files))), wanted);
    }

    #[test]
    fn sees_every_way_to_name_a_layer() {
        for code in [
            "use crate::tools::Tool;",
            "use crate::{model::Pid, tools::{self, table::*}};",
            "use super::super::tools as handlers;",
            "mod inner { use super::super::super::tools; }",
            "fn f() { crate::tools::call::<u8>(); }",
            "fn f() -> char { let _ = ('\"', r#\"\"//\"#, super::super::tools::X); '\\'' }",
        ] {
            assert_finds(rules::upward_imports, &[("os/a.rs", code)], &["os/a.rs uses tools"]);
        }
        assert_finds(rules::upward_imports, &[("stray.rs", "")], &["stray is in no layer"]);
    }

    #[test]
    fn ignores_comments_strings_and_tests() {
        let code = "// crate::tools::a\nconst A: &str = \"crate::tools::b\"; use crate::model::Pid;
            #[cfg(test)] use crate::{tools::c}; #[cfg(test)] mod fake; #[cfg(test)] mod tests { use crate::tools; }";
        assert_finds(rules::upward_imports, &[("os/mod.rs", code), ("os/fake.rs", "use crate::tools;")], &[]);
    }

    #[test]
    fn follows_a_reexport_to_the_file_that_defines_it() {
        for reexports in ["pub use a::A; pub use b::B;", "pub use {a::*, b::*};"] {
            let mut files = [
                ("os/mod.rs", reexports),
                ("os/a.rs", "use super::B; pub struct A(B);"),
                ("os/b/mod.rs", "mod c; pub use c::B;"),
                ("os/b/c.rs", "pub struct B;"),
            ];
            assert_finds(rules::cycles, &files, &[]);
            files[3].1 = "pub struct B(Box<crate::os::A>);";
            assert_finds(rules::cycles, &files, &["os/: a -> b -> a"]);
        }
    }

    #[test]
    fn lets_a_child_use_a_parent_that_only_reexports_it() {
        let child = ("os/a.rs", "use super::Shared; pub fn f(_: Shared) {}");
        assert_finds(rules::cycles, &[("os/mod.rs", "mod a; pub use a::f; pub struct Shared;"), child], &[]);
        for user in ["pub use a::f; fn g() { f(Shared) }", "pub use a::*; fn g() { f(Shared) }", "fn g() { a::f() }"] {
            let parent = format!("mod a; pub struct Shared; {user}");
            assert_finds(rules::cycles, &[("os/mod.rs", &parent), child], &["os/: a -> mod -> a"]);
        }
    }

    #[test]
    fn counts_fields() {
        let with = |count: usize| format!("struct S<T: Copy> {{ {} }}", "pub a: Map<x::Y, fn(b: u8)>,".repeat(count));
        assert_finds(rules::large_structs, &[("control/a.rs", &with(14)), ("os/a.rs", &with(15))], &[]);
        assert_finds(rules::large_structs, &[("control/a.rs", &with(15))], &["S in control/a.rs has 15 fields"]);
    }

    #[test]
    fn finds_registers() {
        let code = "fn strip() { get(\"$rip\"); }";
        let files = [("os/a.rs", code), ("os/x86_64.rs", code), ("patch/x86_64/a.rs", code)];
        assert_finds(rules::processor_names, &files, &["os/a.rs names rip"]);
    }

    #[test]
    fn finds_wording() {
        let files = [
            ("render/advice.rs", "const A: &str = \"debug_run\"; impl Display for Death {}"),
            ("model/error/a.rs", "enum Death {} impl fmt::Display for Death {}"),
            ("os/a.rs", "const A: [&str; 2] = [\"use debug_run\", \".debug_info\"]; impl Display for Place {}"),
        ];
        assert_finds(rules::wording_below_render, &files, &["model/error/a.rs words Death", "os/a.rs names debug_run"]);
    }

    #[test]
    fn finds_globs() {
        let files = [
            ("model/mod.rs", "pub use a::*;"),
            ("model/a.rs", "pub enum State {}"),
            ("os/a.rs", "use crate::model::{State::*, *}; use libc::*;"),
        ];
        assert_finds(rules::globs, &files, &["os/a.rs imports model::*"]);
    }

    #[test]
    fn finds_shared_names() {
        let files = [
            ("model/a.rs", "struct Site; impl Deref for Site { type Target = u8; }"),
            ("tools/a.rs", "enum Site {} struct Target;"),
            ("os/unix/a.rs", "struct Streams;"),
            ("os/windows/a.rs", "struct Streams;"),
        ];
        assert_finds(rules::shared_type_names, &files, &["Site is in model/a.rs and tools/a.rs"]);
    }
}
