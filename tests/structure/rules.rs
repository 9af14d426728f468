//! Each rule returns what breaks it.

use crate::modules::{Crate, Module, ModulePath};
use crate::tokens::{end_of_item, has_at, is_name, is_string, nesting};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};

/// From the top down.
const LAYERS: [&str; 19] = [
    "cli",
    "mcp",
    "tools",
    "render",
    "investigate",
    "instance",
    "monitors",
    "control",
    "backend",
    "replay",
    "patch",
    "inspect",
    "values",
    "snapshot",
    "symbols",
    "frameworks",
    "platform",
    "os",
    "model",
];
const MAX_FIELDS: usize = 14;
/// The files and folders that may name registers.
const PROCESSORS: [&str; 5] = ["x86", "x86_64", "aarch64", "arm", "vectors"];
/// The parts of `os/` of which a build has only some, so that they may define the same names.
const SYSTEMS: [&str; 5] = ["unix", "linux", "macos", "windows", "unavailable"];

pub type Breaches = BTreeSet<String>;

fn rank(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == layer)
}

fn is_below_render(module: &Module) -> bool {
    rank(module.layer()) > rank("render")
}

pub fn upward_imports(krate: &Crate) -> Breaches {
    let mut breaches = Breaches::new();
    for module in krate.modules.iter().filter(|module| !module.path.is_empty()) {
        let Some(own) = rank(module.layer()) else {
            breaches.insert(format!("{} is in no layer", module.layer()));
            continue;
        };
        for layer in module.paths().filter_map(|path| path.first()) {
            if rank(layer).is_some_and(|other| other < own) {
                breaches.insert(format!("{} uses {layer}", module.file));
            }
        }
        if module.layer() != "mcp" && module.tokens.iter().any(|token| token == "rmcp") {
            breaches.insert(format!("{} uses rmcp", module.file));
        }
    }
    breaches
}

/// For each entry of a folder, the others that it uses.
type Graph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

pub fn cycles(krate: &Crate) -> Breaches {
    let mut folders: BTreeMap<ModulePath, Graph<'_>> = BTreeMap::new();
    for user in &krate.modules {
        for used in krate.used_by(user).into_iter().filter(|used| used.path != user.path) {
            let shared = user.path.iter().zip(&used.path).take_while(|(one, other)| one == other).count();
            let [from, to] = [user, used].map(|module| module.path.get(shared).map_or("mod", String::as_str));
            folders.entry(user.path[..shared].to_vec()).or_default().entry(from).or_default().insert(to);
        }
    }
    let mut breaches = Breaches::new();
    for (folder, graph) in &folders {
        for start in graph.keys() {
            if let Some(mut cycle) = shortest_cycle(graph, start) {
                let first = (0..cycle.len()).min_by_key(|at| cycle[*at]).unwrap();
                cycle.rotate_left(first);
                breaches.insert(format!("{}/: {} -> {}", folder.join("/"), cycle.join(" -> "), cycle[0]));
            }
        }
    }
    breaches
}

fn shortest_cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut routes = std::collections::VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(route) = routes.pop_front() {
        for next in graph.get(route[route.len() - 1]).into_iter().flatten() {
            if *next == start {
                return Some(route);
            }
            if seen.insert(*next) {
                routes.push_back([&route[..], &[*next]].concat());
            }
        }
    }
    None
}

pub fn large_structs(krate: &Crate) -> Breaches {
    let mut breaches = Breaches::new();
    for module in krate.modules.iter().filter(|module| ["instance", "control"].contains(&module.layer())) {
        let tokens = &module.tokens;
        for start in (0..tokens.len()).filter(|at| tokens[*at] == "struct") {
            let mut depth = 0;
            let mut fields = 0;
            for token in &tokens[start..end_of_item(tokens, start)] {
                depth += nesting(token);
                fields += usize::from(depth == 1 && token == ":");
            }
            if fields > MAX_FIELDS {
                breaches.insert(format!("{} in {} has {fields} fields", tokens[start + 1], module.file));
            }
        }
    }
    breaches
}

/// The registers and the disassemblers that `text` names, unless `file` is a processor's.
pub fn processor_names_in(file: &str, text: &str) -> Breaches {
    static NAMES: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let names = r"[re]([abcd]x|[sd]i|[bsi]p|flags)|r(8|9|1[0-5])|[xyz]mm\d*|[fg]s_base|orig_rax|iced_x86|x(29|30)|tpidr|yaxpeax_arm";
        Regex::new(&format!(r"(?i)\b({names})\b")).unwrap()
    });
    if file.split(['/', '.']).any(|part| PROCESSORS.contains(&part)) {
        return Breaches::new();
    }
    NAMES.find_iter(text).map(|name| format!("{file} names {}", name.as_str())).collect()
}

pub fn processor_names(krate: &Crate) -> Breaches {
    krate.modules.iter().flat_map(|module| processor_names_in(&module.file, &module.tokens.join(" "))).collect()
}

/// The tools that `text` names. `render/advice.rs` has the list.
pub fn tool_names_in(krate: &Crate, file: &str, text: &str) -> Breaches {
    let advice = krate.module(&["render".into(), "advice".into()]).unwrap();
    let tools: Vec<&str> = advice
        .tokens
        .iter()
        .filter(|token| token.starts_with("\"debug_"))
        .map(|token| token.trim_matches('"'))
        .collect();
    assert!(!tools.is_empty());
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| tools.contains(word)).map(|tool| format!("{file} names {tool}")).collect()
}

pub fn wording_below_render(krate: &Crate) -> Breaches {
    let error_files = krate.modules.iter().filter(|module| module.file.starts_with("model/error/"));
    let errors: Vec<&str> = error_files.flat_map(types_of).collect();
    let is_error =
        |name: &str| errors.contains(&name) || ["Error", "Failure", "Refusal"].iter().any(|end| name.ends_with(end));
    let mut breaches = Breaches::new();
    for module in krate.modules.iter().filter(|module| is_below_render(module)) {
        let tokens = &module.tokens;
        let strings: Vec<&str> = tokens.iter().map(String::as_str).filter(|token| is_string(token)).collect();
        breaches.extend(tool_names_in(krate, &module.file, &strings.join(" ").replace("\\n", " ")));
        for at in (0..tokens.len()).filter(|at| has_at(tokens, *at, &["Display", "for"])) {
            let mut target = tokens[at + 2..].iter().take_while(|token| *token != "{");
            if let Some(error) = target.find(|token| is_error(token)) {
                breaches.insert(format!("{} words {error}", module.file));
            }
        }
    }
    breaches
}

/// A folder's `mod.rs` may pass on all that a child has. An enum's variants may be imported too.
pub fn globs(krate: &Crate) -> Breaches {
    let mut breaches = Breaches::new();
    for module in &krate.modules {
        for import in module.imports.iter().filter(|import| import.name == "*") {
            let passes_child_on = import.is_reexport && import.path.starts_with(&module.path);
            if !passes_child_on && krate.module(&import.path).is_some() {
                breaches.insert(format!("{} imports {}::*", module.file, import.path.join("::")));
            }
        }
    }
    breaches
}

fn types_of(module: &Module) -> Vec<&str> {
    let mut types = Vec::new();
    let mut depth = 0;
    for pair in module.tokens.windows(2) {
        depth += nesting(&pair[0]);
        // Any deeper, a `type` belongs to a trait.
        let defines = ["struct", "enum", "trait"].contains(&pair[0].as_str()) || (pair[0] == "type" && depth == 0);
        if defines && is_name(&pair[1]) {
            types.push(pair[1].as_str());
        }
    }
    types
}

pub fn shared_type_names(krate: &Crate) -> Breaches {
    let mut definers: BTreeMap<&str, Vec<&Module>> = BTreeMap::new();
    for module in &krate.modules {
        for name in types_of(module) {
            definers.entry(name).or_default().push(module);
        }
    }
    let mut breaches = Breaches::new();
    for (name, modules) in definers {
        let in_os = modules.iter().filter(|module| module.layer() == "os");
        let systems: BTreeSet<&String> =
            in_os.filter_map(|module| module.path.get(1)).filter(|part| SYSTEMS.contains(&part.as_str())).collect();
        if modules.len() > 1 && systems.len() < modules.len() {
            let files: Vec<&str> = modules.iter().map(|module| module.file.as_str()).collect();
            breaches.insert(format!("{name} is in {}", files.join(" and ")));
        }
    }
    breaches
}
