//! Where a line begins in optimised code, and what is in scope there.
//!
//! The optimiser mixes the instructions of many lines, and of the calls that it inlines. So the function that has the
//! instruction at a line's start is often not the line's, and some lines have only the code of their calls.

use super::address::FileAddress;
use super::dwarf::Die;
use super::flow_graph::FlowGraph;
use super::modules::Module;
use super::scope::{Scope, Statement};
use super::tables::LineRow;
use crate::model::Place;
use gimli::constants as dw;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

const MAX_NESTING: usize = 64;
const MAX_STARTS: usize = 64;
const MAX_LATER_INSTRUCTIONS: usize = 64;

fn is_at(place: Option<Place>, file: &Path, line: u32) -> bool {
    place.is_some_and(|place| place.line == line && place.file.file_name() == file.file_name())
}

fn is_inlined_call(die: &Die) -> bool {
    die.tag() == dw::DW_TAG_inlined_subroutine
}

fn is_block(die: &Die) -> bool {
    die.tag() == dw::DW_TAG_lexical_block
}

fn holds(die: &Die, address: FileAddress) -> bool {
    die.ranges().iter().any(|range| range.contains(&address))
}

/// Each way from the last of `way` to a function that may be running. The entries between are blocks.
fn ways_on(way: Vec<Die>, may_hold: &dyn Fn(&Die) -> bool, found: &mut Vec<Vec<Die>>) {
    let Some(last) = way.last().filter(|_| way.len() < MAX_NESTING) else { return };
    for child in
        last.children().into_iter().filter(|child| (is_block(child) || is_inlined_call(child)) && may_hold(child))
    {
        ways_on([&way[..], &[child]].concat(), may_hold, found);
    }
    if !is_block(last) {
        found.push(way);
    }
}

/// The line on which the last function of the way is declared, if that function can have `line`.
fn declared_before(way: &[Die], file: &Path, line: u32) -> Option<u32> {
    let in_file =
        |place: Option<Place>| place.filter(|own| own.file.file_name() == file.file_name()).map(|own| own.line);
    let declared = in_file(way.last()?.function_declared_at()).filter(|declared| *declared <= line)?;
    // A lambda has ended by the line on which its function calls it.
    let mut calls = way.iter().filter_map(|die| in_file(die.called_at()));
    (!calls.any(|call| declared < call && call <= line)).then_some(declared)
}

fn calls_at(enclosing: &Die, file: &Path, line: u32, depth: usize, found: &mut BTreeSet<FileAddress>) {
    for child in
        enclosing.children().iter().filter(|child| depth < MAX_NESTING && (is_block(child) || is_inlined_call(child)))
    {
        if is_at(child.called_at(), file, line) {
            found.extend(child.ranges().iter().map(|code| code.start));
        } else {
            calls_at(child, file, line, depth + 1, found);
        }
    }
}

impl Module {
    /// `None` unless the code is optimised, and the address belongs to that line.
    pub fn statement_at(&self, pc: u64, file: &Path, line: u32) -> Option<Arc<Statement>> {
        let mut cache = self.statements.lock();
        cache
            .entry((pc, file.to_owned(), line))
            .or_insert_with(|| self.read_statement(pc, file, line).map(Arc::new))
            .clone()
    }

    fn read_statement(&self, pc: u64, file: &Path, line: u32) -> Option<Statement> {
        let scopes = self.scopes_at(pc);
        let outer = scopes.first().filter(|outer| outer.is_optimised() && !self.is_coroutine_part(pc))?;
        let (unit, address) = (outer.unit(), outer.address);
        let has_line = |row: &LineRow| is_at(unit.place_of(row), file, line);
        let rows =
            Vec::from_iter(unit.rows_in(address..FileAddress(address.0 + 1)).iter().filter(|row| !row.ends_sequence));
        let view = rows.iter().position(|row| row.is_statement && has_line(row)).filter(|_| unit.is_from_gcc());
        let may_hold = |die: &Die| match view {
            Some(view) => die.touches(address) && die.entry_view_at(address).is_none_or(|entry| entry <= view as u64),
            None => holds(die, address),
        };
        let mut ways = Vec::new();
        ways_on(vec![outer.concrete.clone()], &may_hold, &mut ways);

        let mut way = if rows.iter().copied().chain(&unit.row_at(address)).any(has_line) {
            let rank = |way: &Vec<Die>| {
                let last = way.last()?;
                Some((declared_before(way, file, line)?, last.entry_view_at(address), holds(last, address), way.len()))
            };
            ways.into_iter().filter(|way| rank(way).is_some()).max_by_key(rank)?
        } else {
            let mut way =
                ways.into_iter().rfind(|way| way.last().is_some_and(|last| is_at(last.called_at(), file, line)))?;
            way.pop();
            way
        };
        // A call can have left no code, and then its blocks have none either.
        let is_empty_here = !holds(way.last()?, address);
        let is_entered = |die: &Die| is_block(die) && if is_empty_here { may_hold(die) } else { holds(die, address) };
        while let Some(block) = way.last()?.children().into_iter().find(is_entered) {
            way.push(block);
        }

        let own_row = rows.iter().copied().find(|row| has_line(row)).copied().or(unit.row_at(address).filter(has_line));
        let file = match own_row {
            Some(row) => unit.place_of(&row)?.file,
            None => scopes.iter().filter_map(Scope::called_at).find(|call| is_at(Some(call.clone()), file, line))?.file,
        };
        let places =
            way.iter().filter(|die| is_inlined_call(die)).map(Die::called_at).chain([Some(Place { file, line })]);
        let mut frames = Vec::new();
        for (mut scope, place) in Scope::along(&way, address).into_iter().zip(places) {
            scope.call_line = Some(place.as_ref()?.line);
            scope.views = view.map(|first| first..first + rows[first..].iter().take_while(|row| has_line(row)).count());
            frames.push((scope, place?));
        }
        Some(Statement { frames })
    }

    /// Where the line begins in each function and each inlined copy of one. The `preferred` are kept where they will do.
    /// Empty unless all of that code is optimised.
    pub fn starts_of_optimised_line(&self, file: &Path, line: u32, preferred: &BTreeSet<u64>) -> BTreeSet<u64> {
        let Some(info) = self.image().and_then(|image| image.debug_info()) else { return BTreeSet::new() };
        let rows = info.rows_of_file(file);
        let marked = rows.iter().filter(|row| row.line == line && row.is_statement);
        let mut found: BTreeSet<FileAddress> = marked.map(|row| row.address).collect();
        let before = rows.iter().map(|row| row.line).filter(|own| *own < line).max();
        let after = rows.iter().map(|row| row.line).filter(|own| *own > line).min();
        let mut searched = BTreeSet::new();
        for row in rows.iter().filter(|row| [before, Some(line), after].contains(&Some(row.line))) {
            let Some(outer) = self.scopes_at(self.loaded(row.address)).first().cloned() else { continue };
            // GCC marks every statement.
            if outer.is_optimised() && !outer.unit().is_from_gcc() && searched.insert(outer.identity()) {
                calls_at(&outer.concrete, file, line, 0, &mut found);
            }
        }

        let mut copies: BTreeMap<_, (Scope, Vec<u64>)> = BTreeMap::new();
        for address in found.into_iter().map(|address| self.loaded(address)) {
            let statement = self.statement_at(address, file, line).filter(|_| !self.is_before_arguments(address));
            let Some(scope) = statement.as_ref().map(|own| own.scope()) else { return BTreeSet::new() };
            let copy = (scope.ranges()[0].start, scope.entry_offset());
            copies.entry(copy).or_insert_with(|| (scope.clone(), Vec::new())).1.push(address);
        }
        copies.into_values().flat_map(|(scope, starts)| self.best_starts(&scope, starts, preferred)).collect()
    }

    fn best_starts(&self, scope: &Scope, mut starts: Vec<u64>, preferred: &BTreeSet<u64>) -> Vec<u64> {
        // The part of a function that seldom runs can lie before the rest.
        let pieces = self.ranges_of(scope);
        starts.sort_by_key(|start| pieces.iter().position(|piece| piece.contains(start)));
        starts.truncate(MAX_STARTS);
        let kept: Vec<u64> = starts.iter().copied().filter(|start| preferred.contains(start)).collect();
        // Clang marks whichever instruction is the first to have the line, though that be on a path that is seldom taken.
        let graph = if scope.unit().is_from_gcc() { None } else { FlowGraph::of(self, scope) };
        let is_sure = |start: &&u64| graph.as_ref().is_some_and(|graph| graph.is_passed_with(**start, &starts));
        match kept.iter().chain(&starts).find(is_sure) {
            Some(sure) if !kept.contains(sure) => vec![*sure],
            _ if kept.is_empty() => vec![starts[0]],
            _ => kept,
        }
    }

    /// The addresses of the line that are sure to be passed after `start`, and only after it, before any call.
    pub fn later_in_line(&self, start: u64, file: &Path, line: u32) -> Vec<u64> {
        let Some(graph) = self.scopes_at(start).first().and_then(|outer| FlowGraph::of(self, outer)) else {
            return Vec::new();
        };
        let calls = self.calls_of_function_at(start);
        let next = |at: &u64| graph.only_successor(*at).filter(|_| !calls.iter().any(|call| call.start == *at));
        let copy = |address| Some(self.statement_at(address, file, line)?.scope().entry_offset());
        let later = std::iter::successors(next(&start), next).take(MAX_LATER_INSTRUCTIONS);
        later.filter(|address| copy(*address) == copy(start)).collect()
    }
}
