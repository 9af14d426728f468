//! GCC gives a function's closing brace as the line of the code that destroys temporaries, wherever that is. A debugger
//! takes the first address of a line, and so can stop there before the body has run.

use super::address::FileAddress;
use super::flow_graph::FlowGraph;
use super::modules::Module;
use super::tables::LineRow;
use std::collections::BTreeMap;

impl Module {
    /// If `pc` is in such code, the address at which the function really comes to its closing brace.
    pub fn true_closing_brace(&self, pc: u64) -> Option<u64> {
        let [scope] = &self.scopes_at(pc)[..] else { return None };
        let here = scope.unit().row_at(scope.address)?;
        let mut rows: Vec<&LineRow> = scope.rows().filter(|row| row.file == here.file && row.line != 0).collect();
        let is_brace = |row: &&LineRow| row.line < here.line || (row.line, row.column) == (here.line, here.column);
        if scope.is_optimised() || !rows.iter().all(is_brace) {
            return None;
        }
        let graph = FlowGraph::of(self, scope).filter(|_| scope.ranges().len() == 1)?;
        let reached = graph.reached(graph.entry, None)?;
        rows.retain(|row| reached.contains(&self.loaded(row.address)));

        let mut line_starts: BTreeMap<u32, FileAddress> = BTreeMap::new();
        for row in rows.iter().filter(|row| row.line < here.line) {
            line_starts.entry(row.line).or_insert(row.address);
        }
        let last_start = line_starts.into_values().max().filter(|start| *start > scope.address)?;
        if self.image()?.may_execute_another() {
            return None;
        }
        let closing = rows.iter().find(|row| row.line == here.line && row.address > last_start)?;
        Some(self.loaded(closing.address))
    }
}
