//! The path that a recorded run took through the user's code, kept so that another run can be set beside it.

use super::atlas::{Atlas, FunctionId, KnownBlock, LineId};
use super::recorded_calls::LoggedCall;
use super::sites;
use super::surveyor::{Extent, Surveyor};
use super::walker::{CallEnd, CallStart, PathListener};
use crate::model::{Pid, Result, TEST_WORD};
use crate::replay::Sightseeing;
use std::collections::HashMap;

const MAX_STEPS: usize = 3_000_000;
const MAX_CALLS: usize = 500_000;

/// A piece of a line, as one function has it.
pub struct LinePiece {
    pub address: u64,
    pub line: LineId,
    pub column: u32,
    pub function: FunctionId,
    /// Its first pass, and the step that its thread made before that.
    pub first: PathStep,
    pub decided_by: Option<PathStep>,
}

#[derive(Clone, Copy)]
pub struct PathStep {
    pub piece: u32,
    pub depth: u32,
    pub thread: Pid,
    /// That of its call, among the calls of that name.
    pub call: u32,
    pub position: u64,
    /// It has come to the piece's midst, with a block of its own.
    pub is_midway: bool,
}

#[derive(Default)]
pub struct RunPath {
    /// In the order of their first passes.
    pub pieces: Vec<LinePiece>,
    /// These two may be only the first of more.
    pub steps: Vec<PathStep>,
    pub calls: Vec<LoggedCall>,
    /// The body of the run's test, if it has one and has come to it.
    pub test: Option<FunctionId>,
    pub keeps_calls: bool,
    test_entries: Vec<u64>,
    has_ended: bool,
    numbers: Vec<u64>,
    piece_ids: HashMap<u64, u32>,
    /// By the blocks' numbers.
    pieces_of_blocks: Vec<Vec<u32>>,
}

pub struct PathCall {
    thread: Pid,
    depth: u32,
    number: u32,
    kept: Option<usize>,
    is_test: bool,
    /// Its own latest step, and at first its caller's.
    latest: Option<PathStep>,
    has_called: bool,
}

impl PathListener for RunPath {
    type Activation = PathCall;

    fn enter(&mut self, atlas: &Atlas<'_>, start: CallStart, mut caller: Option<&mut PathCall>) -> PathCall {
        let name = atlas.functions[start.function].name_id;
        self.numbers.resize(self.numbers.len().max(name + 1), 0);
        self.numbers[name] += 1;
        let kept = (self.keeps_calls && self.calls.len() < MAX_CALLS).then_some(self.calls.len());
        if kept.is_some() {
            self.calls.push(LoggedCall::begun(&start, self.numbers[name]));
        }
        let is_test = self.test.is_none() && self.test_entries.contains(&atlas.functions[start.function].entry);
        if is_test {
            self.test = Some(start.function);
        }
        if let Some(caller) = &mut caller {
            caller.has_called = true;
        }
        let (depth, latest) = caller.map_or((0, None), |caller| (caller.depth + 1, caller.latest));
        PathCall {
            thread: start.thread,
            depth,
            number: self.numbers[name] as u32,
            kept,
            is_test,
            latest,
            has_called: false,
        }
    }

    fn run(&mut self, call: &mut PathCall, number: usize, block: &KnownBlock, position: u64) {
        let Some(function) = block.function.filter(|_| !self.has_ended) else { return };
        if self.pieces_of_blocks.len() <= number {
            self.pieces_of_blocks.resize(number + 1, Vec::new());
        }
        if let Some(own) = call.kept.map(|index| &mut self.calls[index]) {
            own.returns_at = own.returns_at.or(block.returns_at.map(|line| line as u32));
        }
        for (index, spot) in block.spots.iter().enumerate() {
            let (thread, depth, is_midway) = (call.thread, call.depth, spot.address != spot.piece);
            let mut step = PathStep { piece: 0, depth, thread, call: call.number, position, is_midway };
            if self.pieces_of_blocks[number].len() == index {
                step.piece = *self.piece_ids.entry(spot.piece).or_insert(self.pieces.len() as u32);
                if step.piece as usize == self.pieces.len() {
                    self.pieces.push(LinePiece {
                        address: spot.piece,
                        line: spot.line,
                        column: spot.column,
                        function,
                        first: step,
                        decided_by: call.latest,
                    });
                }
                self.pieces_of_blocks[number].push(step.piece);
            }
            step.piece = self.pieces_of_blocks[number][index];
            // How the code is divided into blocks depends on the run.
            let is_new =
                call.has_called || call.latest.is_none_or(|last| (last.piece, last.depth) != (step.piece, depth));
            if is_new && self.steps.len() < MAX_STEPS {
                self.steps.push(step);
            }
            if is_new {
                (call.latest, call.has_called) = (Some(step), false);
            }
        }
    }

    fn leave(&mut self, call: PathCall, end: CallEnd) {
        if let Some(index) = call.kept {
            self.calls[index].end = end;
        }
        self.has_ended |= call.is_test;
    }

    fn has_enough(&self) -> bool {
        self.has_ended
    }
}

impl RunPath {
    /// With a test, it ends with that one's body. It takes at most `share` of the time that is left.
    pub fn of(surveyor: &mut Surveyor<'_>, keeps_calls: bool, share: f64) -> Result<(Self, Extent)> {
        let mut path = Self { keeps_calls, ..Self::default() };
        if let Some(test) = surveyor.session.own_test() {
            let sites = sites::find(surveyor.session, &mut surveyor.atlas, &format!("{TEST_WORD}{test}"), true)?;
            path.test_entries = sites.iter().map(|site| site.counted).collect();
        }
        let (mut path, extent) = surveyor.follow(path, share)?;
        // A block is logged whole, also if the run has ended in its midst.
        let has_not_run = |piece: &LinePiece| {
            let is_last_block = path
                .steps
                .iter()
                .rev()
                .find(|step| step.thread == piece.first.thread)
                .is_some_and(|last| last.position == piece.first.position);
            is_last_block
                && surveyor.unfinished.iter().any(|(thread, rest)| {
                    *thread == piece.first.thread && rest.start < piece.address && piece.address < rest.end
                })
        };
        let kept = path.pieces.len() - path.pieces.iter().rev().take_while(|piece| has_not_run(piece)).count();
        path.pieces.truncate(kept);
        path.steps.retain(|step| (step.piece as usize) < kept);
        Ok((path, extent))
    }

    pub fn is_whole(&self) -> bool {
        self.steps.len() < MAX_STEPS
    }

    pub fn moment_of(&self, step: &PathStep) -> Sightseeing {
        let address = (!step.is_midway).then(|| self.pieces[step.piece as usize].address);
        Sightseeing { position: step.position, address, thread: step.thread }
    }
}
