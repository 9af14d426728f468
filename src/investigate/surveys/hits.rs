//! The passes of one place in a recording, counted from the start of the run.

use super::passes::Passes;
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use crate::inspect::Inspector;
use crate::inspect::checking::check_expression;
use crate::instance::Session;
use crate::investigate::trace::Query;
use crate::model::{Cell, FrameRef, InvestigationError, KernelEvent, Location, LogEntry, Note, Result};
use crate::monitors::breakpoints::Rows;

/// Why a list of hits ends where it does.
pub enum HitsEnd {
    Survey(Extent),
    /// At this pass of the place.
    Until(u64),
    MaxHits,
}

/// `None` where the condition does not hold. Otherwise also whether `until` does.
fn row_at(inspector: &Inspector<'_>, top: FrameRef, query: &Query) -> Result<Option<(Vec<String>, bool)>> {
    let call = KernelEvent::parse(&query.location).and_then(|_| inspector.kernel_call(top));
    let frame = match call {
        Some(_) => inspector.user_frame(top.thread).unwrap_or(top),
        None => inspector.frame_of_hit(
            top.thread,
            inspector.pc(top).unwrap_or(0),
            Location::parse(&query.location).ok().as_ref(),
        ),
    };
    let holds = |condition: &Option<String>| condition.as_ref().map(|text| inspector.holds(frame, text)).transpose();
    if holds(&query.condition)? == Some(false) {
        return Ok(None);
    }
    let own = call.into_iter().flat_map(|call| inspector.cells_of_call(frame, &inspector.decoded(&call)));
    let cells = own.chain(inspector.cells(frame, &query.expressions).into_iter().map(Cell));
    Ok(Some((cells.map(|cell| cell.to_string()).collect(), holds(&query.until)? == Some(true))))
}

/// Adds a row for each pass at which the condition holds. A row has its pass's number.
pub fn trace(session: &Session, query: &Query, rows: &mut Rows, patience: &Patience<'_>) -> Result<HitsEnd> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let mut passes = Passes::find(&mut surveyor, &query.location)?;
    let modules = &surveyor.atlas.modules;
    let shown: Vec<u64> = passes.sites.iter().filter(|_| passes.call.is_none()).map(|site| site.shown).collect();
    for expression in query.condition.iter().chain(&query.until).chain(&query.expressions) {
        check_expression(&[modules], expression, &shown, Location::parse(&query.location).ok().as_ref())?;
    }
    if shown.iter().any(|site| modules.function_at(*site).is_some_and(|own| own.is_optimised())) {
        session.note(Note::TraceMayMissHits);
    }
    let family = session.shared.family();
    rows.first_log_line = family.bulletin.log.lock().total(None) + 1;
    surveyor.survey(None)?;
    while Some(rows.count) != query.max_hits {
        let hit = match passes.next(&mut surveyor) {
            Ok(Some(hit)) => hit,
            Ok(None) => return Ok(HitsEnd::Survey(surveyor.whole.clone())),
            Err(_) if !patience.lasts() => return Ok(HitsEnd::Survey(Extent::Cut)),
            Err(error) => return Err(error),
        };
        let (thread, row) = surveyor.look(|inspector, top, _| (top.thread, row_at(inspector, top, query)))?;
        let Some((values, is_last)) = row? else { continue };
        family.bulletin.write_log(&LogEntry::Trace { hit, thread, values: &values });
        rows.push_as(hit, thread, values);
        if is_last {
            return Ok(HitsEnd::Until(hit));
        }
    }
    Ok(HitsEnd::MaxHits)
}

/// Sets the program going to that pass of the place, whether it is earlier or later.
pub fn go_to(session: &mut Session, typed: &str, pass: u64, patience: &Patience<'_>) -> Result<()> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let mut passes = Passes::find(&mut surveyor, typed)?;
    surveyor.survey(None)?;
    if !passes.go_to(&mut surveyor, pass)? {
        return Err(InvestigationError::NoSuchPass { location: typed.to_owned(), pass }.into());
    }
    surveyor.tour.make_destination()?;
    drop(surveyor);
    session.go_to_destination()
}
