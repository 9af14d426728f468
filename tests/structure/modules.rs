//! The crate's modules: what each defines, and what it uses of the others.

use crate::tokens::{end_of_item, has_at, is_name, nesting, tokenize};
use std::collections::BTreeSet;

/// From the crate's root.
pub type ModulePath = Vec<String>;

pub struct Module {
    /// From `src/`.
    pub file: String,
    pub path: ModulePath,
    pub tokens: Vec<String>,
    pub imports: Vec<Import>,
    /// The tokens outside `use` and `mod` declarations.
    words: BTreeSet<String>,
    /// Paths that the code spells out in place.
    inline_paths: Vec<ModulePath>,
    items: BTreeSet<String>,
}

pub struct Import {
    /// For a glob, what the `*` follows.
    pub path: ModulePath,
    /// The name that it brings in, or `*`.
    pub name: String,
    pub is_reexport: bool,
}

pub struct Crate {
    pub modules: Vec<Module>,
}

fn path_of(file: &str) -> ModulePath {
    let parts = file.trim_end_matches(".rs").split('/');
    parts.filter(|part| !["mod", "lib", "main"].contains(part)).map(String::from).collect()
}

/// Expands the use tree at `*at` into paths as they are written, each with the name that it brings in.
fn expand(tokens: &[String], at: &mut usize, mut path: Vec<String>, found: &mut Vec<(Vec<String>, String)>) {
    loop {
        let token = &tokens[*at];
        *at += 1;
        match token.as_str() {
            "::" | "$" => {}
            "*" => return found.push((path, "*".into())),
            "{" => {
                while tokens[*at] != "}" {
                    expand(tokens, at, path.clone(), found);
                    *at += usize::from(tokens[*at] == ",");
                }
                *at += 1;
                return;
            }
            _ => {
                if token != "self" || path.is_empty() {
                    path.push(token.clone());
                }
                if tokens[*at] == "as" {
                    *at += 2;
                    return found.push((path, tokens[*at - 1].clone()));
                }
                if tokens[*at] != "::" {
                    let name = path[path.len() - 1].clone();
                    return found.push((path, name));
                }
            }
        }
    }
}

/// `None` for a path into another crate, or from a name that was imported.
fn absolute(written: &[String], scope: &[String], known: &BTreeSet<ModulePath>) -> Option<ModulePath> {
    let is_child = known.contains(&[scope, written.get(..1)?].concat());
    if !is_child && !["crate", "super", "self"].contains(&written[0].as_str()) {
        return None;
    }
    let mut path = scope.to_vec();
    for segment in written {
        match segment.as_str() {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(segment.clone()),
        }
    }
    Some(path)
}

impl Module {
    fn parse(file: &str, tokens: Vec<String>, known: &BTreeSet<ModulePath>) -> Self {
        const ITEMS: [&str; 9] = ["struct", "enum", "union", "trait", "type", "fn", "const", "static", "!"];
        let path = path_of(file);
        let mut imports = Vec::new();
        let mut words = BTreeSet::new();
        let mut inline_paths = Vec::new();
        let mut items = BTreeSet::new();
        // The inline modules that are open, each with its end.
        let mut inner: Vec<(String, usize)> = Vec::new();
        let mut depth = 0;
        let mut at = 0;
        while at < tokens.len() {
            inner.retain(|(_, end)| at < *end);
            let scope = || path.iter().chain(inner.iter().map(|(name, _)| name)).cloned().collect::<Vec<_>>();
            let token = tokens[at].as_str();
            let before = if at == 0 { "" } else { tokens[at - 1].as_str() };
            if token == "use" && !has_at(&tokens, at + 1, &["<"]) {
                let mut found = Vec::new();
                at += 1;
                expand(&tokens, &mut at, Vec::new(), &mut found);
                for (written, name) in found {
                    if let Some(path) = absolute(&written, &scope(), known) {
                        imports.push(Import { path, name, is_reexport: before == "pub" || before == ")" });
                    }
                }
                continue;
            }
            if token == "mod" && has_at(&tokens, at + 2, &["{"]) {
                inner.push((tokens[at + 1].clone(), end_of_item(&tokens, at)));
            } else if is_name(token) && before != "::" && has_at(&tokens, at + 1, &["::"]) {
                let mut written = vec![token.to_owned()];
                let mut next = at + 1;
                while has_at(&tokens, next, &["::"]) && is_name(&tokens[next + 1]) {
                    written.push(tokens[next + 1].clone());
                    next += 2;
                }
                // `pub(in crate::x)` uses nothing.
                if let Some(path) = absolute(&written, &scope(), known)
                    && !(before == "in" && tokens[at - 2] == "(")
                {
                    inline_paths.push(path);
                }
            }
            if depth == inner.len() as i32 && ITEMS.contains(&before) && is_name(token) {
                items.insert(token.to_owned());
            }
            if !["mod", ".", "::"].contains(&before) {
                words.insert(token.to_owned());
            }
            depth += nesting(token);
            at += 1;
        }
        Self { file: file.into(), path, tokens, imports, words, inline_paths, items }
    }

    /// Every path into the crate that the file names.
    pub fn paths(&self) -> impl Iterator<Item = &ModulePath> {
        self.imports.iter().map(|import| &import.path).chain(&self.inline_paths)
    }

    pub fn layer(&self) -> &str {
        self.path.first().map_or("", String::as_str)
    }
}

impl Crate {
    /// Takes each file's name from `src/`, and its text. What only tests have is left out.
    pub fn parse(files: &[(&str, &str)]) -> Self {
        let known: BTreeSet<ModulePath> = files.iter().map(|(file, _)| path_of(file)).collect();
        let mut modules = Vec::new();
        let mut for_tests = Vec::new();
        for (file, text) in files {
            let (tokens, test_modules) = tokenize(text);
            for name in test_modules {
                for_tests.push([path_of(file), vec![name]].concat());
            }
            modules.push(Module::parse(file, tokens, &known));
        }
        modules.retain(|module| !for_tests.iter().any(|path| module.path.starts_with(path)));
        Self { modules }
    }

    pub fn module(&self, path: &[String]) -> Option<&Module> {
        self.modules.iter().find(|module| module.path == path)
    }

    /// The modules that define what `path` names. There are several where each system has its own.
    fn definers(&self, path: &[String], hops: usize) -> Vec<&Module> {
        let length = (0..=path.len()).rev().find(|length| self.module(&path[..*length]).is_some());
        let Some(module) = length.and_then(|length| self.module(&path[..length])) else { return Vec::new() };
        let rest = &path[module.path.len()..];
        let Some(name) = rest.first() else { return vec![module] };
        if module.items.contains(name) {
            return vec![module];
        }
        let mut found = Vec::new();
        if hops == 0 {
            return found;
        }
        for import in &module.imports {
            if import.name == *name {
                found.extend(self.definers(&[&import.path, &rest[1..]].concat(), hops - 1));
            } else if import.name == "*" {
                found.extend(self.definers(&[&import.path, rest].concat(), hops - 1));
            }
        }
        found
    }

    /// The modules that the code of `user` depends on. A name that it only re-exports does not count.
    pub fn used_by(&self, user: &Module) -> Vec<&Module> {
        const MAX_HOPS: usize = 5;
        let mut used = Vec::new();
        let mut paths: Vec<&ModulePath> = user.inline_paths.iter().collect();
        for import in &user.imports {
            if import.name == "*" {
                for word in user.words.difference(&user.items).filter(|word| is_name(word)) {
                    let path = [import.path.clone(), vec![word.clone()]].concat();
                    used.extend(self.definers(&path, MAX_HOPS).into_iter().filter(|other| other.items.contains(word)));
                }
            } else if !import.is_reexport || user.words.contains(&import.name) {
                paths.push(&import.path);
            }
        }
        for path in paths {
            let definers = self.definers(path, MAX_HOPS);
            if definers.is_empty() {
                // A macro has defined it, in the last module that the path names.
                used.extend((0..=path.len()).rev().find_map(|length| self.module(&path[..length])));
            }
            used.extend(definers);
        }
        used
    }
}
