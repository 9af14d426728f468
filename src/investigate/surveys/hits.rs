//! The passes of one place in a recording, counted from the start of the run.

use super::sites::{self, PassSite};
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use crate::control::Request;
use crate::instance::Session;
use crate::investigate::trace::Query;
use crate::model::{Cell, InvestigationError, Location, LogEntry, Note, Result};
use crate::monitors::breakpoints::Rows;
use std::collections::HashSet;

/// Why a list of hits ends where it does.
pub enum HitsEnd {
    Survey(Extent),
    /// At this pass of the place.
    Until(u64),
    MaxHits,
}

/// Adds a row for each pass at which the condition holds. A row has its pass's number.
pub fn trace(session: &Session, query: &Query, rows: &mut Rows, patience: &Patience<'_>) -> Result<HitsEnd> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let sites = sites::find(session, &mut surveyor.atlas, &query.location, false)?;
    let shown: Vec<u64> = sites.iter().map(|site| site.shown).collect();
    for expression in query.condition.iter().chain(&query.until).chain(&query.expressions) {
        crate::inspect::checking::check_expression(&[&surveyor.atlas.modules], expression, &shown)?;
    }
    if shown.iter().any(|site| surveyor.atlas.modules.function_at(*site).is_some_and(|own| own.is_optimised())) {
        session.note(Note::TraceMayMissHits);
    }
    let location = Location::parse(&query.location)?;
    let family = session.shared.family();
    rows.first_log_line = family.bulletin.log.lock().total(None) + 1;
    surveyor.survey(None)?;
    let until: Vec<u64> = sites.iter().flat_map(|site| [site.counted, site.shown]).collect();
    let mut entered = HashSet::new();
    let mut pass = 0;
    loop {
        let pc = match surveyor.run_to(until.clone(), 0) {
            Ok(Some(pc)) => pc,
            Ok(None) => return Ok(HitsEnd::Survey(surveyor.whole.clone())),
            Err(_) if !patience.lasts() => return Ok(HitsEnd::Survey(Extent::Cut)),
            Err(error) => return Err(error),
        };
        let thread = surveyor.tour.current();
        if sites.iter().any(|site| site.counted == pc) {
            pass += 1;
            entered.insert(thread);
        }
        if !shown.contains(&pc) || !entered.remove(&thread) {
            continue;
        }
        let is_last = surveyor.look(|inspector, top, _| -> Result<bool> {
            let frame = inspector.frame_of_hit(top.thread, pc, Some(&location));
            if let Some(condition) = &query.condition
                && !inspector.holds(frame, condition)?
            {
                return Ok(false);
            }
            let cells = inspector.cells(frame, &query.expressions);
            let values: Vec<String> = cells.into_iter().map(|cell| Cell(cell).to_string()).collect();
            family.bulletin.write_log(&LogEntry::Trace { hit: pass, thread: top.thread, values: &values });
            rows.push_as(pass, top.thread, values);
            query.until.as_ref().map_or(Ok(false), |until| inspector.holds(frame, until))
        })??;
        if is_last {
            return Ok(HitsEnd::Until(pass));
        }
        if Some(rows.count) == query.max_hits {
            return Ok(HitsEnd::MaxHits);
        }
    }
}

/// Moves the program to that pass of the place, whether it is earlier or later.
pub fn go_to(session: &mut Session, typed: &str, pass: u64, patience: &Patience<'_>) -> Result<()> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let sites = sites::find(session, &mut surveyor.atlas, typed, false)?;
    surveyor.survey(None)?;
    let pc = surveyor.run_to(sites.iter().map(|site| site.counted).collect(), pass - 1)?;
    let site = sites.iter().find(|site| Some(site.counted) == pc);
    let PassSite { counted, shown } =
        *site.ok_or_else(|| InvestigationError::NoSuchPass { location: typed.to_owned(), pass })?;
    let thread = surveyor.tour.current();
    while shown != counted && surveyor.run_to(vec![shown], 0)?.is_some() && surveyor.tour.current() != thread {}
    surveyor.tour.make_destination()?;
    drop(surveyor);
    let resumed = session.resume(Request { reverse: true, ..Request::proceed() });
    if resumed.is_err() {
        link.forget_destination()?;
    }
    resumed
}
