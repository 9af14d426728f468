//! The source files and functions that a typed name can mean.

use crate::model::{BreakpointSite, InspectionError, Location, Result, names};
use crate::symbols::{Module, Modules, Scope, Symbol, source};
use std::path::{Path, PathBuf};

const MAX_INSTANCES: usize = 1000;
const LIBRARY_PREFIXES: [&str; 7] = ["_ZNSt", "_ZSt", "_ZNKSt", "_ZN9__gnu_cxx", "_ZNK9__gnu_cxx", "_ZNSa", "_GLOBAL_"];

/// The files that the program and the user's libraries were built from.
pub fn source_files(modules: &Modules) -> impl Iterator<Item = &PathBuf> {
    modules.own().filter_map(|(_, image)| image.debug_info()).flat_map(|info| info.files())
}

/// The one source file that `typed` means, if the program has any of that name.
pub fn source_file(modules: &Modules, typed: &str) -> Result<Option<PathBuf>> {
    let mut candidates: Vec<PathBuf> = source::matching(typed, source_files(modules)).into_iter().cloned().collect();
    if candidates.len() > 1 {
        return Err(InspectionError::AmbiguousFile { typed: typed.into(), candidates }.into());
    }
    Ok(candidates.pop())
}

/// The name by which the debugger finds exactly that file, wherever it was built.
pub fn debugger_file_name(modules: &Modules, typed: &str) -> Result<String> {
    let Some(file) = source_file(modules, typed)? else {
        let is_elsewhere = Path::new(typed).is_absolute() || typed.contains(':') || typed.starts_with("..");
        let name = if is_elsewhere { typed.rsplit('/').next().unwrap_or(typed) } else { typed };
        return Ok(name.to_owned());
    };
    let namesakes: Vec<_> = source_files(modules)
        .filter(|other| other.file_name() == file.file_name() && !is_same_file(other, &file))
        .collect();
    let parts: Vec<_> = file.components().collect();
    for start in (0..parts.len()).rev() {
        let ending: PathBuf = parts[start..].iter().collect();
        if !namesakes.iter().any(|other| other.ends_with(&ending)) {
            return Ok(ending.to_string_lossy().into_owned());
        }
    }
    Ok(file.to_string_lossy().into_owned())
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|real| other.canonicalize().is_ok_and(|other| other == real))
}

/// The user's functions, with their plain names and their addresses.
pub fn functions(modules: &Modules) -> impl Iterator<Item = (String, u64)> {
    let is_users = |symbol: &&Symbol| {
        symbol.is_function && !LIBRARY_PREFIXES.iter().any(|prefix| symbol.mangled.starts_with(prefix))
    };
    modules.own().flat_map(move |(module, image)| {
        image.symbols().iter().filter(is_users).map(|symbol| (symbol.name(), module.start_of(symbol)))
    })
}

/// The linker's names for the C++ functions that `typed` means, with or without parameters.
pub fn linker_names<'a>(modules: &'a Modules, typed: &str) -> Vec<&'a str> {
    let meant = symbols_named(modules, typed).into_iter().map(|(_, symbol)| &*symbol.mangled);
    meant.filter(|mangled| mangled.starts_with("_Z")).collect()
}

/// Where the user's functions that `typed` means begin.
pub fn entries(modules: &Modules, typed: &str) -> Vec<u64> {
    symbols_named(modules, typed).into_iter().map(|(module, symbol)| module.start_of(symbol)).collect()
}

fn symbols_named<'a>(modules: &'a Modules, typed: &str) -> Vec<(&'a Module, &'a Symbol)> {
    let squeeze = |text: &str| text.replace(' ', "");
    let name = names::tidy_function(typed);
    let has_parameters = squeeze(&name) != squeeze(typed);
    let name_ending = format!("::{name}");
    let signature_ending = format!("::{}", squeeze(typed));
    // Only a plain name is spelt out in the linker's.
    let spelt_out = name.rsplit("::").next().filter(|last| !last.starts_with("operator") && !last.starts_with('<'));
    let spelt_out = spelt_out.unwrap_or_default().trim_start_matches('~');
    let has_signature = |symbol: &Symbol| {
        let signature = format!("::{}", squeeze(&names::demangle(&symbol.mangled)));
        signature.trim_end_matches("const").ends_with(&signature_ending)
    };
    let is_meant = |symbol: &&Symbol| {
        symbol.is_function
            && symbol.mangled.contains(spelt_out)
            && !symbol.mangled.contains(".cold")
            && format!("::{}", symbol.name().split('.').next().unwrap_or_default()).ends_with(&name_ending)
            && (!has_parameters || has_signature(symbol))
    };
    let mut meant = Vec::new();
    for (module, image) in modules.own() {
        meant.extend(image.symbols().iter().filter(is_meant).take(MAX_INSTANCES).map(|symbol| (&**module, symbol)));
    }
    meant
}

/// What a breakpoint on a line of optimised code has in scope at one of its sites.
pub fn statement_scope(module: &Module, site: u64, location: Option<&Location>) -> Option<Scope> {
    let Location::Line { file, line } = location? else { return None };
    Some(module.statement_at(site, file.as_ref(), *line)?.scope().clone())
}

/// The scope that any breakpoint means. Of calls that are inlined into each other, it is that of the function which it
/// names, or else of the one that was declared last before its line.
pub fn scope_of_site(module: &Module, site: &BreakpointSite, location: Option<&Location>) -> Option<Scope> {
    let scopes = module.scopes_at(site.address);
    let is_named = |scope: &&Scope| matches!(location, Some(Location::Function { name, .. }) if scope.name().ends_with(&names::tidy_function(name)));
    let declared_before = |scope: &&Scope| {
        let (own, line) = (scope.declared_at()?, site.place.as_ref()?);
        (own.file.file_name() == line.file.file_name() && own.line <= line.line).then_some(own.line)
    };
    statement_scope(module, site.address, location).or_else(|| match &scopes[..] {
        [only] => Some(only.clone()),
        inlined => {
            let by_line =
                || inlined.iter().filter(|scope| declared_before(scope).is_some()).max_by_key(declared_before);
            inlined.iter().rfind(is_named).or_else(by_line).cloned()
        }
    })
}
