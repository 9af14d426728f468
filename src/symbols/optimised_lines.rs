//! Where a line begins in optimised code, and what is in scope there.
//!
//! The optimiser mixes the instructions of many lines, and of the calls that it inlines. So the function that has the
//! instruction at a line's start is often not the line's, and some lines have only the code of their calls.

use super::address::FileAddress;
use super::dwarf::Die;
use super::modules::Module;
use super::scope::{Scope, Statement};
use super::tables::LineRow;
use crate::model::Place;
use crate::platform::{Branch, Flow};
use gimli::constants as dw;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

const MAX_NESTING: usize = 64;
const MAX_LATER_INSTRUCTIONS: usize = 64;

/// A place where a function, or one inlined copy of it, comes to a line.
pub struct LineStart {
    pub address: u64,
    /// The same for all in that copy.
    pub copy: (FileAddress, usize),
    /// The line table calls it the start of a statement. Otherwise a call that was inlined there begins.
    pub is_marked: bool,
}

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
            found.extend(child.ranges().first().map(|code| code.start));
        } else {
            calls_at(child, file, line, depth + 1, found);
        }
    }
}

impl Module {
    /// `None` unless the code is optimised, and the address belongs to that line.
    pub fn statement_at(&self, pc: u64, file: &Path, line: u32) -> Option<Arc<Statement>> {
        let mut cache = self.statements.lock();
        cache.entry((pc, line)).or_insert_with(|| self.read_statement(pc, file, line).map(Arc::new)).clone()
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

    /// Those of each copy are in the order of their code. Empty unless all of that is optimised.
    pub fn starts_of_optimised_line(&self, file: &Path, line: u32) -> Vec<LineStart> {
        let Some(info) = self.image().and_then(|image| image.debug_info()) else { return Vec::new() };
        let rows = info.rows_of_file(file);
        let marked = rows.iter().filter(|row| row.line == line && row.is_statement);
        let mut found: BTreeMap<FileAddress, bool> = marked.map(|row| (row.address, true)).collect();
        let before = rows.iter().map(|row| row.line).filter(|own| *own < line).max();
        let after = rows.iter().map(|row| row.line).filter(|own| *own > line).min();
        let mut searched = BTreeSet::new();
        for row in rows.iter().filter(|row| [before, Some(line), after].contains(&Some(row.line))) {
            let Some(outer) = self.scopes_at(self.loaded(row.address)).first().cloned() else { continue };
            // GCC marks every statement.
            if outer.is_optimised() && !outer.unit().is_from_gcc() && searched.insert(outer.identity()) {
                let mut calls = BTreeSet::new();
                calls_at(&outer.concrete, file, line, 0, &mut calls);
                for call in calls {
                    found.entry(call).or_insert(false);
                }
            }
        }

        let mut starts = Vec::new();
        for (in_file, is_marked) in found {
            let address = self.loaded(in_file);
            let statement = self.statement_at(address, file, line).filter(|_| !self.is_before_arguments(address));
            let Some(scope) = statement.as_ref().map(|own| own.scope()) else { return Vec::new() };
            // The part of a function that seldom runs can lie before the rest.
            let pieces = scope.ranges();
            let order = pieces.iter().position(|piece| piece.contains(&in_file));
            starts.push((order, LineStart { address, copy: (pieces[0].start, scope.entry_offset()), is_marked }));
        }
        starts.sort_by_key(|(order, start)| (start.copy, *order, start.address));
        starts.into_iter().map(|(_, start)| start).collect()
    }

    /// The addresses of the line that are sure to be passed after `start`, and only after it, before any call.
    pub fn later_in_line(&self, start: u64, file: &Path, line: u32) -> Vec<u64> {
        let scopes = self.scopes_at(start);
        let (Some(outer), Some(processor)) = (scopes.first(), self.image().and_then(|own| own.platform().processor()))
        else {
            return Vec::new();
        };
        let mut landings = BTreeSet::new();
        let mut rest: &[u8] = &[];
        for piece in self.ranges_of(outer) {
            let mut code = self.code(piece.start, piece.end.wrapping_sub(piece.start)).unwrap_or_default();
            let mut at = piece.start;
            while let Some((length, flow)) = processor.flow(code, at) {
                if at == start {
                    rest = code;
                }
                if let Flow::NextOr(target) | Flow::To(target) = flow {
                    landings.insert(target);
                }
                (code, at) = (code.get(length as usize..).unwrap_or_default(), at + length);
            }
        }
        let (mut later, mut at) = (Vec::new(), start);
        for _ in 0..MAX_LATER_INSTRUCTIONS {
            let Some((length, Flow::Next)) = processor.flow(rest, at) else { break };
            let Some((instruction, after)) = rest.split_at_checked(length as usize) else { break };
            let calls: Vec<Branch> = processor.branches(instruction, at);
            (rest, at) = (after, at + length);
            if !calls.is_empty() || landings.contains(&at) {
                break;
            }
            later.push(at);
        }
        let copy = |address| Some(self.statement_at(address, file, line)?.scope().entry_offset());
        later.retain(|address| copy(*address) == copy(start));
        later
    }
}
