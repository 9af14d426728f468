//! Takes in what probes have counted and recorded.

use super::set::PatchedProcess;
use crate::control::Target;
use crate::inspect::CELL;
use crate::model::Cell;
use crate::monitors::breakpoints::hits;
use crate::monitors::breakpoints::spec::Action;
use crate::monitors::breakpoints::table::Table;
use crate::snapshot::FilledSnapshot;
use crate::values::{Reader, Value};

impl PatchedProcess {
    /// It needs no process, so it also works after the exit.
    pub fn collect(&mut self, table: &mut Table, target: &Target) {
        self.collect_counts(table);
        self.collect_rows(table, target);
    }

    fn collect_counts(&mut self, table: &mut Table) {
        for (id, probe) in &mut self.probes {
            let now = self.arena.ring.counts(probe.number);
            let before = std::mem::replace(&mut probe.counted, now);
            table.count_passes(*id, now.passes.saturating_sub(before.passes));
            // The hits of one that records are counted by its rows.
            if let Some(breakpoint) = table.entries.get_mut(id)
                && matches!(breakpoint.spec.action, Action::Stop)
            {
                breakpoint.hits += now.hits.saturating_sub(before.hits);
            }
        }
    }

    fn collect_rows(&mut self, table: &mut Table, target: &Target) {
        let snapshot = FilledSnapshot::zeroed(target.modules());
        let reader = Reader::new(&snapshot);
        let mut has_listed_threads = false;
        self.arena.ring.take_rows(|row| {
            let Some((id, probe)) = self.probes.iter().find(|(_, probe)| probe.number == row.probe) else { return };
            let Some(breakpoint) = table.entries.get_mut(id) else { return };
            if !self.thread_numbers.contains_key(&row.os_id) && !has_listed_threads {
                has_listed_threads = true;
                let threads = target.debugger().threads().unwrap_or_default();
                self.thread_numbers.extend(threads.iter().filter_map(|thread| Some((thread.os_id?, thread.id))));
            }
            // A thread that came and went between two stops never got a number from us, and keeps the system's.
            let thread = self.thread_numbers.get(&row.os_id).copied().unwrap_or(row.os_id);
            let mut cells = Vec::new();
            for (ty, bits) in probe.patches[0].trampoline.column_types.iter().zip(row.values) {
                cells.push(Cell(Ok(reader.show(&Value::from_bits(ty.clone(), *bits), CELL))));
            }
            hits::record(&breakpoint.spec, thread, cells, target.bulletin());
            breakpoint.hits += 1;
        });
    }
}
