//! Takes in what probes have counted and recorded.

use crate::control::Target;
use crate::inspect::CELL;
use crate::model::{BreakpointId, Cell, Pid, Thread, ThreadId};
use crate::monitors::breakpoints::hits;
use crate::monitors::breakpoints::spec::Action;
use crate::monitors::breakpoints::table::Table;
use crate::patch::{Counts, Ring};
use crate::snapshot::FilledSnapshot;
use crate::values::{BoundColumn, Reader};
use std::collections::HashMap;

/// One probe, of whichever kind.
pub(super) struct Collected<'a> {
    pub id: BreakpointId,
    pub number: u32,
    pub columns: &'a [BoundColumn],
    /// The counters as they were last read.
    pub counted: &'a mut Counts,
}

pub(super) fn note_numbers(thread_numbers: &mut HashMap<Pid, ThreadId>, threads: &[Thread]) {
    thread_numbers.extend(threads.iter().filter_map(|thread| Some((thread.os_id?, thread.id))));
}

/// It needs no process, so it also works after the exit.
pub(super) fn collect(
    ring: &mut Ring,
    mut probes: Vec<Collected<'_>>,
    thread_numbers: &mut HashMap<Pid, ThreadId>,
    table: &mut Table,
    target: &Target,
) {
    probes.retain(|probe| table.entries.contains_key(&probe.id));
    for probe in &mut probes {
        let now = ring.counts(probe.number);
        if now.passes < probe.counted.passes {
            // The process has gone with them.
            continue;
        }
        let before = std::mem::replace(probe.counted, now);
        table.count_passes(probe.id, now.passes - before.passes);
        // The hits of one that records are counted by its rows.
        if let Some(breakpoint) = table.entries.get_mut(&probe.id)
            && matches!(breakpoint.spec.action, Action::Stop)
        {
            breakpoint.hits += now.hits.saturating_sub(before.hits);
        }
    }

    let mut snapshot = FilledSnapshot::zeroed(target.modules());
    let mut has_listed_threads = false;
    ring.take_rows(|row| {
        let Some(probe) = probes.iter().find(|probe| probe.number == row.probe) else { return };
        let Some(breakpoint) = table.entries.get_mut(&probe.id) else { return };
        if !thread_numbers.contains_key(&row.os_id) && !has_listed_threads {
            has_listed_threads = true;
            let threads = target.debugger().threads().unwrap_or_default();
            note_numbers(thread_numbers, &threads);
        }
        // A thread that came and went between two stops never got a number from us, and keeps the system's.
        let thread = thread_numbers.get(&row.os_id).copied().unwrap_or(row.os_id);
        snapshot.pages.clear();
        if probe.columns.iter().any(BoundColumn::is_text) {
            for (address, bytes) in row.blocks(probe.columns.len()) {
                snapshot.write(address, &bytes);
            }
        }
        let reader = Reader::new(&snapshot);
        let shown = |(column, bits): (&BoundColumn, &u64)| Cell(Ok(reader.show(&column.value(*bits), CELL)));
        let cells = probe.columns.iter().zip(&row.cells).map(shown).collect();
        hits::record(&breakpoint.spec, thread, cells, target.bulletin());
        breakpoint.hits += 1;
    });
}
