//! Where a location is in a recorded program. The debugger cannot say once the run is over.

use super::atlas::Atlas;
use crate::inspect::places;
use crate::instance::Session;
use crate::model::{InvestigationError, Location, Result, names};

/// A pass is counted at the first address, and looked at from the second.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PassSite {
    pub counted: u64,
    pub shown: u64,
}

fn of_function(atlas: &mut Atlas<'_>, typed: &str, file: Option<&str>) -> Vec<PassSite> {
    let modules = atlas.modules.clone();
    let name = names::tidy_function(typed);
    let mut found = Vec::new();
    for address in places::entries(&modules, typed) {
        let Some(id) = atlas.function_at(address) else { continue };
        let function = &atlas.functions[id];
        let is_in_file = |file| function.place.as_ref().is_some_and(|place| place.file.ends_with(file));
        if function.entry == address && file.is_none_or(is_in_file) {
            found.push((function.name == name, PassSite { counted: address, shown: function.body() }));
        }
    }
    let has_exact = found.iter().any(|(is_exact, _)| *is_exact);
    found.into_iter().filter(|(is_exact, _)| *is_exact || !has_exact).map(|(_, site)| site).collect()
}

/// With `whole_functions`, a line stands for the function that has it.
pub fn find(session: &Session, atlas: &mut Atlas<'_>, typed: &str, whole_functions: bool) -> Result<Vec<PassSite>> {
    let modules = atlas.modules.clone();
    let location = session.resolve_in(&modules, typed)?;
    let mut addresses = Vec::new();
    let mut sites = Vec::new();
    match &location {
        Location::Function { name, file } => sites = of_function(atlas, name, file.as_deref()),
        Location::Line { file, line } => {
            if let Some(file) = places::source_file(&modules, file)? {
                addresses.extend(modules.own().flat_map(|(module, _)| module.sites_of_line(&file, *line)));
            }
        }
        Location::Address(address) => addresses.push(*address),
        _ => return Err(InvestigationError::NotAPlaceInCode(typed.to_owned()).into()),
    }
    for address in addresses {
        sites.push(match atlas.function_at(address).map(|id| &atlas.functions[id]) {
            Some(function)
                if whole_functions || (function.entry == address && !matches!(location, Location::Address(_))) =>
            {
                PassSite { counted: function.entry, shown: function.body() }
            }
            _ => PassSite { counted: address, shown: address },
        });
    }
    sites.sort();
    sites.dedup();
    if sites.is_empty() {
        if matches!(&location, Location::Function { name, file: None } if modules.libc_symbol(name).is_some()) {
            return Err(InvestigationError::NotYourFunction.into());
        }
        let why = Session::why_not_in(&modules, Some(location));
        return Err(InvestigationError::NotInProgram(why).into());
    }
    Ok(sites)
}
