//! Looks for a better line for a breakpoint that cannot be compiled.

use super::binding::bind;
use super::breakpoint::Breakpoint;
use super::spec::{Spec, Trigger};
use crate::control::Target;
use crate::model::{BreakpointSite, Location, Place};
use crate::patch::{ProbeJob, code_generator};

/// The nearest line of its function on which the breakpoint could be compiled whole.
pub fn fast_line_near(breakpoint: &Breakpoint, target: &Target) -> Option<u32> {
    let (modules, generator, own) =
        (target.modules(), code_generator(target.space.platform())?, breakpoint.sites.first()?);
    let (module, Place { file, line }) = (modules.at(own.address)?, own.place.clone()?);
    let function = |address| Some(module.scopes_at(address).first()?.ranges());
    let is_fast = |line: &u32| {
        let location = Location::Line { file: file.to_string_lossy().into(), line: *line };
        let spec = Spec { trigger: Trigger::Code(location), ..breakpoint.spec.clone() };
        let check = |site, job: &ProbeJob| generator.check(modules, site, job).map(drop);
        let is_whole = |address| {
            let site =
                BreakpointSite { address, function: None, place: Some(Place { file: file.clone(), line: *line }) };
            bind(&spec, &site, modules, &check).is_ok_and(|bound| bound.left_over.is_none())
        };
        let sites = module.sites_of_line(&file, *line);
        sites.iter().any(|site| function(*site) == function(own.address))
            && sites.iter().all(|site| *site != own.address && is_whole(*site))
    };
    [1, -1, 2, -2, 3, -3].into_iter().filter_map(|offset| line.checked_add_signed(offset)).find(is_fast)
}
