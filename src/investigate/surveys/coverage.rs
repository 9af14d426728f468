//! The user's code that ran in a recording, and which of it is rare.

use super::atlas::{Atlas, BlockRole, KnownFile, LineId};
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use crate::inspect::{is_loop, is_only_punctuation};
use crate::instance::Session;
use crate::model::{Place, Result};
use crate::replay::SurveyKind;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A branch is rare if what decides on it has run at least this many times as often.
const RARE_RATIO: u64 = 2;

/// Lines of one function that follow each other among those that ran.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineGroup {
    pub function: String,
    /// Of the first.
    pub place: Place,
    pub text: Option<String>,
    pub last_line: u32,
}

pub struct RareBranch {
    pub lines: LineGroup,
    pub runs: u64,
    /// How often the statement that it is part of has run.
    pub chances: u64,
    /// The rest of its line has run at every chance.
    pub is_part: bool,
}

pub struct CalledFunction {
    pub name: String,
    pub place: Option<Place>,
    pub calls: u64,
    /// Those that ran, of its own file.
    pub lines: Vec<u32>,
}

pub struct Coverage {
    pub lines: usize,
    /// These two begin with the rarest, and may be the first of more.
    pub rare: Vec<RareBranch>,
    pub functions: Vec<CalledFunction>,
    pub all_rare: usize,
    pub all_functions: usize,
    pub is_optimised: bool,
}

/// Of the pieces of one line.
#[derive(Clone, Copy)]
struct LineRuns {
    id: LineId,
    least: u64,
    most: u64,
}

struct RareLines {
    first: LineId,
    last: LineId,
    runs: u64,
    chances: u64,
    is_part: bool,
}

struct Tally {
    /// By file and number.
    lines: BTreeMap<(usize, u32), LineRuns>,
    /// By their names' ids, with one function of that name.
    calls: HashMap<usize, (usize, u64)>,
    /// By the same ids.
    lines_of_functions: HashMap<usize, BTreeSet<LineId>>,
    extent: Extent,
}

fn tally(surveyor: &mut Surveyor<'_>) -> Result<Tally> {
    surveyor.survey(Some(SurveyKind::Counts))?;
    let extent = match surveyor.run_to(Vec::new(), 0) {
        Ok(_) => surveyor.whole.clone(),
        Err(_) if !surveyor.patience.lasts() => Extent::Cut,
        Err(error) => return Err(error),
    };
    let atlas = &mut surveyor.atlas;
    // By function, line and address, since blocks can overlap.
    let mut pieces: HashMap<(usize, LineId, u64), u64> = HashMap::new();
    let mut calls = HashMap::new();
    for (start, end, count) in surveyor.tour.counts()? {
        let block = atlas.block(start..end);
        let Some(id) = block.function else { continue };
        if block.role == BlockRole::Entry && atlas.functions[id].is_user {
            calls.entry(atlas.functions[id].name_id).or_insert((id, 0)).1 += count;
        }
        for spot in &block.spots {
            let short = surveyor
                .unfinished
                .iter()
                .filter(|(_, rest)| rest.end == end && start <= rest.start && rest.start < spot.address);
            *pieces.entry((id, spot.line, spot.address)).or_default() += count.saturating_sub(short.count() as u64);
        }
    }
    let mut in_functions: HashMap<(usize, LineId), (u64, u64)> = HashMap::new();
    for ((function, line, _), count) in pieces.into_iter().filter(|(_, count)| *count > 0) {
        let (least, most) = in_functions.entry((function, line)).or_insert((count, count));
        (*least, *most) = (count.min(*least), count.max(*most));
    }
    let mut lines = BTreeMap::new();
    let mut lines_of_functions: HashMap<usize, BTreeSet<LineId>> = HashMap::new();
    for ((function, id), (least, most)) in in_functions {
        if !atlas.text(id).is_some_and(|text| is_only_punctuation(text) && text.trim() != "{") {
            lines_of_functions.entry(atlas.functions[function].name_id).or_default().insert(id);
            let runs = lines.entry((atlas.lines[id].file, atlas.lines[id].number)).or_insert(LineRuns {
                id,
                least: 0,
                most: 0,
            });
            runs.least += least;
            runs.most += most;
        }
    }
    surveyor.note_stale_source();
    Ok(Tally { lines, calls, lines_of_functions, extent })
}

fn indentation(line: &str) -> Option<usize> {
    let code = line.trim_start();
    let is_code = !code.is_empty() && !code.starts_with(['#', '/', '*']) && !code.trim_end().ends_with(':');
    is_code.then(|| line[..line.len() - code.len()].chars().map(|blank| if blank == '\t' { 8 } else { 1 }).sum())
}

/// How often the statement has run that line `number` is indented under.
fn enclosing_runs(file: &KnownFile, number: u32, runs_of: impl Fn(u32) -> Option<u64>) -> Option<u64> {
    const MAX_DISTANCE: u32 = 5000;
    let mut depth = indentation(file.line(number)?)?;
    for earlier in (number.saturating_sub(MAX_DISTANCE)..number).rev() {
        let line = file.line(earlier)?;
        let Some(own) = indentation(line).filter(|own| *own < depth) else { continue };
        if let Some(runs) = runs_of(earlier) {
            return Some(runs);
        }
        // These have no code of their own, and belong to a statement that is indented as they are.
        let goes_on = ["{", "}", "else"].iter().any(|start| line.trim_start().starts_with(start));
        depth = own + usize::from(goes_on);
    }
    None
}

pub(super) fn group(atlas: &Atlas<'_>, first: LineId, last: LineId) -> LineGroup {
    LineGroup {
        function: atlas.function_name(first),
        place: atlas.place(first),
        text: atlas.text(first).map(str::to_owned),
        last_line: atlas.lines[last].number,
    }
}

fn rare_branches(
    atlas: &Atlas<'_>,
    lines: &BTreeMap<(usize, u32), LineRuns>,
    calls: &HashMap<usize, (usize, u64)>,
) -> Vec<RareLines> {
    let mut rare: Vec<RareLines> = Vec::new();
    let mut previous = None;
    for (&(file, number), &LineRuns { id, least, most }) in lines {
        let text = atlas.text(id).unwrap_or_default();
        let runs_of = |earlier| lines.get(&(file, earlier)).map(|own| own.most);
        let function = &atlas.functions[atlas.lines[id].function];
        let chances = match atlas.text(id) {
            Some(_) => enclosing_runs(&atlas.files[file], number, runs_of).unwrap_or(0),
            None => calls.get(&function.name_id).map_or(0, |(_, calls)| *calls),
        };
        let depth = |line: LineId| atlas.text(line).and_then(indentation);
        // The head of a loop or of a `switch` has parts that run seldom, and they decide nothing.
        let has_branch =
            !text.is_empty() && !is_loop(text) && !text.trim_start().starts_with("switch") && !function.is_optimised;
        if let Some(own) = rare.last_mut()
            && Some(own.last) == previous
            && own.runs == most
            && depth(id) >= depth(own.first)
        {
            if own.is_part {
                (own.first, own.is_part) = (id, false);
            }
            own.last = id;
        } else if chances / RARE_RATIO >= most && chances > 2 {
            rare.push(RareLines { first: id, last: id, runs: most, chances, is_part: false });
        } else if most / RARE_RATIO >= least && most > 2 && has_branch {
            rare.push(RareLines { first: id, last: id, runs: least, chances: most, is_part: true });
        }
        previous = Some(id);
    }
    rare.sort_by_key(|own| (std::cmp::Reverse(own.chances / own.runs), own.runs));
    rare
}

/// With at most `most` of each kind.
pub fn coverage(session: &Session, most: usize, patience: &Patience<'_>) -> Result<(Coverage, Extent)> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let Tally { lines, calls, lines_of_functions, extent } = tally(&mut surveyor)?;
    let atlas = &surveyor.atlas;
    let rare = rare_branches(atlas, &lines, &calls);
    let mut calls: Vec<(usize, u64)> = calls.into_values().collect();
    calls.sort_by_key(|(function, calls)| (*calls, *function));
    let branch = |&RareLines { first, last, runs, chances, is_part }: &_| RareBranch {
        lines: group(atlas, first, last),
        runs,
        chances,
        is_part,
    };
    let called = |&(id, calls): &(usize, u64)| {
        let (name, place) = (atlas.functions[id].name.clone(), atlas.declared_at(id));
        let ran = lines_of_functions.get(&atlas.functions[id].name_id).into_iter().flatten();
        let own =
            ran.map(|line| atlas.place(*line)).filter(|line| place.as_ref().is_some_and(|own| own.file == line.file));
        let mut lines: Vec<u32> = own.map(|place| place.line).collect();
        lines.sort_unstable();
        CalledFunction { name, place, calls, lines }
    };
    let found = Coverage {
        lines: lines.len(),
        rare: rare.iter().take(most).map(branch).collect(),
        functions: calls.iter().take(most).map(called).collect(),
        all_rare: rare.len(),
        all_functions: calls.len(),
        is_optimised: calls.iter().any(|(id, _)| atlas.functions[*id].is_optimised),
    };
    Ok((found, extent))
}

/// The lines that ran, by their places. `None` unless the whole run could be followed.
pub fn lines_that_ran(session: &Session, patience: &Patience<'_>) -> Result<Option<Vec<LineGroup>>> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let Tally { lines, extent, .. } = tally(&mut surveyor)?;
    Ok((extent == Extent::Whole).then(|| lines.values().map(|own| group(&surveyor.atlas, own.id, own.id)).collect()))
}
