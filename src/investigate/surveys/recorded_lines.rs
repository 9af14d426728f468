//! The lines that one call ran, and what each changed, from a recording.

use super::atlas::{Atlas, KnownBlock, LineId, LineSpot};
use super::recorded_calls::{LoggedCall, choose, read_outcome, result_type};
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use super::walker::{CallEnd, CallStart, PathListener};
use crate::inspect::{LineWatch, is_only_punctuation};
use crate::instance::Session;
use crate::investigate::line_path::{self, LinePath, PathRow, PathStretch};
use crate::model::{CallQuery, Change, InvestigationError, Result};
use crate::replay::Sightseeing;

const MAX_LINES: usize = 4_000_000;

#[derive(Default)]
struct LineListener {
    earlier_calls: Vec<u64>,
    call: Option<LoggedCall>,
    /// Where the body begins, until it has.
    prologue: Option<std::ops::Range<u64>>,
    /// With the position of each one's block.
    path: Vec<(LineSpot, u64)>,
    has_ended: bool,
}

impl PathListener for LineListener {
    /// Whether it is the call that is asked about.
    type Activation = bool;

    fn enter(&mut self, atlas: &Atlas<'_>, start: CallStart, _caller: Option<&mut bool>) -> bool {
        if self.call.is_some() {
            return false;
        }
        let function = &atlas.functions[start.function];
        let number = self.earlier_calls.get(function.name_id).unwrap_or(&0) + 1;
        self.call = Some(LoggedCall::begun(&start, number));
        self.prologue = Some(function.entry..function.body());
        true
    }

    fn run(&mut self, is_own: &mut bool, _number: usize, block: &KnownBlock, position: u64) {
        let Some(call) = self.call.as_mut().filter(|_| *is_own && self.path.len() < MAX_LINES) else { return };
        call.returns_at = call.returns_at.or(block.returns_at.map(|line| line as u32));
        for spot in &block.spots {
            let is_early = self.prologue.as_ref().is_some_and(|prologue| prologue.contains(&spot.address));
            if !is_early && self.path.last().is_none_or(|(last, _)| last.line != spot.line) {
                self.path.push((*spot, position));
            }
        }
    }

    fn leave(&mut self, is_own: bool, end: CallEnd) {
        if let Some(call) = self.call.as_mut().filter(|_| is_own) {
            call.end = end;
            self.has_ended = true;
        }
    }

    fn has_enough(&self) -> bool {
        self.has_ended || self.path.len() >= MAX_LINES
    }
}

fn stretch_of(atlas: &Atlas<'_>, lines: &[LineId]) -> PathStretch {
    if let [line] = *lines {
        return PathStretch::Line { place: atlas.place(line), text: atlas.text(line).map(str::to_owned) };
    }
    PathStretch::of_numbers(lines.iter().map(|line| atlas.lines[*line].number))
}

/// With at most `most` rows.
pub fn path(session: &Session, query: &CallQuery, most: usize, patience: &Patience<'_>) -> Result<(LinePath, Extent)> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let (_, chosen) = choose(&mut surveyor, query)?;
    let listener = LineListener { earlier_calls: chosen.earlier_calls, ..LineListener::default() };
    let (LineListener { call, mut path, .. }, mut extent) = surveyor.follow(listener, 0.55)?;
    if path.len() >= MAX_LINES {
        extent = Extent::Cut;
    }
    let call = call.ok_or(InvestigationError::NotYourFunction)?;
    let atlas = &surveyor.atlas;
    if let (CallEnd::Open, Some((_, position))) = (call.end, path.last().copied()) {
        let has_not_run = |address| {
            surveyor
                .unfinished
                .iter()
                .any(|(thread, rest)| *thread == call.thread && rest.start < address && address < rest.end)
        };
        path.retain(|(spot, own)| *own != position || !has_not_run(spot.address));
    }
    // A closing brace only cleans up, but the last one shows what the line before it has done.
    let is_brace = |spot: &LineSpot| atlas.text(spot.line).is_some_and(is_only_punctuation);
    let last_line = path.iter().rposition(|(spot, _)| !is_brace(spot));
    let closing = path.get(last_line.map_or(0, |index| index + 1)).copied();
    path.retain(|(spot, _)| !is_brace(spot));
    path.dedup_by_key(|(spot, _)| spot.line);

    let lines: Vec<LineId> = path.iter().map(|(spot, _)| spot.line).collect();
    let stretches = line_path::fold(&lines, most);
    let mut rows: Vec<PathRow> = stretches
        .iter()
        .map(|own| PathRow { stretch: stretch_of(atlas, &lines[own.clone()]), changes: None })
        .collect();
    let at =
        |(spot, position): (LineSpot, u64)| Sightseeing { position, address: Some(spot.address), thread: call.thread };
    let mut moments: Vec<Sightseeing> = stretches.iter().map(|own| path[own.start]).chain(closing).map(at).collect();
    let in_body = moments.len();
    moments.extend(call.moments(atlas).into_iter().flatten());

    let mut distinct = lines.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let mut watch = LineWatch::new(distinct.into_iter().filter_map(|line| atlas.text(line)));
    // The lines that are folded get no look.
    watch.note_line(lines.iter().map(|line| atlas.lines[*line].number).max().unwrap_or(0));
    let mut shown = call.shown(atlas);
    let result = result_type(atlas, call.function as usize);
    let is_optimised = atlas.functions[call.function as usize].is_optimised;
    let mut latest = None;
    surveyor.visit(&moments, |index, inspector, top, own| {
        let (row, changes): (usize, Vec<Change>) = match index.checked_sub(in_body) {
            None => (index, watch.changes(inspector, own)),
            Some(0) => return shown.arguments = Some(inspector.arguments_of_call(own)),
            Some(_) => {
                read_outcome(inspector, top, result.as_ref(), &mut shown.outcome);
                if closing.is_some() {
                    return;
                }
                (in_body, watch.changes_at_end(inspector))
            }
        };
        if let Some(before) = latest.replace(row).filter(|before| before + 1 == row) {
            rows[before].changes = Some(changes);
        }
    })?;
    Ok((LinePath { call: shown, rows, lines: lines.len(), is_optimised }, extent))
}
