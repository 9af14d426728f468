//! Where a breakpoint on a line of optimised code goes, if the debugger's choice will not do.
//!
//! GDB takes the first lines of an inlined function for its prologue. Neither debugger sees a line that has only the
//! code of its calls, nor asks whether a condition's variables exist at the address.

use super::spec::Spec;
use crate::inspect::places::{source_file, statement_scope};
use crate::model::{BreakpointSite, Location, Place};
use crate::symbols::{Module, Modules};
use crate::values::expression::leading_names;
use std::collections::BTreeSet;

const MAX_SITES: usize = 64;
const SOURCE_ENDINGS: [&str; 5] = ["c", "cc", "cpp", "cxx", "C"];

pub(super) struct OwnSites {
    /// Each address, and how far it is from `main`.
    pub addresses: Vec<(u64, i64)>,
    pub place: Place,
    pub is_later_in_line: bool,
}

fn has_variables(module: &Module, site: u64, spec: &Spec) -> bool {
    let Some(scope) = statement_scope(module, site, spec.location()) else { return false };
    let locals = scope.locals();
    let texts = spec.condition.iter().chain(spec.until()).chain(spec.columns());
    let mut used =
        texts.flat_map(|text| leading_names(text)).filter_map(|name| locals.iter().rfind(|own| own.name == name));
    used.all(|local| local.die.exists_in(&scope))
}

/// `None` if the debugger's are as good.
pub(super) fn own_sites(modules: &Modules, spec: &Spec, debuggers: &[BreakpointSite]) -> Option<OwnSites> {
    let Some(Location::Line { file, line }) = spec.location() else { return None };
    let program = modules.all().first().filter(|first| first.is_program)?;
    for site in debuggers {
        let module = modules.at(site.address).unwrap_or(program);
        if !module.is_program || module.scopes_at(site.address).first().is_some_and(|scope| !scope.is_optimised()) {
            return None;
        }
    }
    let (image, file) = (program.image()?, source_file(modules, file).ok()??);
    let found = BTreeSet::from_iter(debuggers.iter().map(|site| site.address));
    let starts = program.starts_of_optimised_line(&file, *line, &found);
    let best = |start: &u64| {
        let is_fit = |site: &u64| has_variables(program, *site, spec);
        if is_fit(start) {
            *start
        } else {
            program.later_in_line(*start, &file, *line).into_iter().find(is_fit).unwrap_or(*start)
        }
    };
    let chosen: BTreeSet<u64> = starts.iter().take(MAX_SITES + 1).map(best).collect();
    if chosen.is_empty() || chosen.len() > MAX_SITES || chosen == found {
        return None;
    }
    // A library that is not loaded yet may have a header's line too, and only a breakpoint by name would find it there.
    let is_header = !file.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|own| ending == *own));
    let may_be_elsewhere =
        is_header && (image.needs_more_than_runtime() || image.mentions(|name| name.starts_with(b"dlopen")));
    if may_be_elsewhere || image.may_execute_another() {
        return None;
    }
    let main = program.loaded(image.address_of("main")?);
    let addresses = chosen.iter().map(|address| (*address, address.wrapping_sub(main) as i64)).collect();
    Some(OwnSites { addresses, place: Place { file, line: *line }, is_later_in_line: chosen != starts })
}
