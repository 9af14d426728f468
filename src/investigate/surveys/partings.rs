//! Where two recorded runs part, and the lines that only one of them ran.

use super::atlas::{Atlas, LineId};
use super::coverage::{LineGroup, group};
use super::paths::{PathStep, RunPath};
use super::results::first_other_result;
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use crate::inspect::{is_loop, is_only_punctuation};
use crate::instance::Session;
use crate::investigate::call_tree::ShownCall;
use crate::investigate::lockstep::{Stride, first_parting};
use crate::model::{Place, Result};
use crate::symbols::source::is_in_return;
use std::collections::{BTreeSet, HashMap, HashSet};

const MAX_PARTINGS: usize = 3;

/// One run at a branch.
pub struct PartingSide {
    pub branch: LineGroup,
    /// The number of the call that it is in.
    pub call: u64,
    /// Of the expressions on the branch's line.
    pub values: Vec<(String, String)>,
    /// The line that it came to next, which may be the rest of that one.
    pub next: Option<LineGroup>,
}

pub struct Parting {
    pub sides: [PartingSide; 2],
    /// The run that goes on to code which the other never ran.
    pub alone: Option<usize>,
    /// Up to here the runs have taken the same path, but for the lengths of loops.
    pub is_first: bool,
}

pub struct LinesOfFunction {
    pub function: String,
    /// Of the first.
    pub place: Place,
    pub lines: Vec<u32>,
    /// The other run never called it.
    pub is_whole: bool,
}

pub struct PathComparison {
    pub partings: Vec<Parting>,
    pub has_failed: [bool; 2],
    /// For each run, in the order in which they first ran. Of a run that has failed, the latest come first.
    pub only: [Vec<LinesOfFunction>; 2],
    /// The lines that ran and that the other build's source lacks.
    pub edited: [Vec<LineGroup>; 2],
    pub other_result: Option<[ShownCall; 2]>,
    pub is_of_two_builds: bool,
    pub is_optimised: bool,
    /// The paths were gone through side by side to their ends.
    pub is_same_path: bool,
    pub extents: [Extent; 2],
}

/// What stands for a piece of code in both runs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum CodeKey {
    /// By the function and the distance from its entry.
    Address(String, Option<String>, u64),
    Text(String, String),
    /// By the function and the distance from its first line.
    Line(String, i64),
}

struct KeyedRun<'a> {
    atlas: &'a Atlas<'a>,
    path: &'a RunPath,
    /// By piece.
    keys: Vec<u32>,
    is_edited: Vec<bool>,
}

/// Each run's step at a branch, and its next.
struct Crossroads {
    steps: [(PathStep, Option<PathStep>); 2],
    alone: Option<usize>,
    is_first: bool,
}

fn squeezed(text: &str) -> String {
    text.split("//").next().unwrap_or_default().split_whitespace().collect()
}

fn keyed<'a>(atlases: [&'a Atlas<'a>; 2], paths: [&'a RunPath; 2], is_of_two_builds: bool) -> [KeyedRun<'a>; 2] {
    // An older build's source is gone if both were built in one place.
    let goes_by_text =
        atlases.iter().flat_map(|atlas| &atlas.files).all(|file| !file.is_stale && !file.lines.is_empty());
    let mut ids: HashMap<CodeKey, u32> = HashMap::new();
    [0, 1].map(|side| {
        let (atlas, path) = (atlases[side], paths[side]);
        let mut others_texts: HashMap<usize, Option<HashSet<String>>> = HashMap::new();
        let mut run = KeyedRun { atlas, path, keys: Vec::new(), is_edited: Vec::new() };
        for piece in &path.pieces {
            let (function, line) = (&atlas.functions[piece.function], &atlas.lines[piece.line]);
            let text = squeezed(atlas.text(piece.line).unwrap_or_default());
            let namesake = || {
                let name = atlas.files[line.file].path.file_name();
                let file = atlases[1 - side].files.iter().find(|file| file.path.file_name() == name)?;
                Some(file.lines.iter().map(|line| squeezed(line)).collect())
            };
            let is_lacking = |texts: &Option<HashSet<String>>| texts.as_ref().is_some_and(|all| !all.contains(&text));
            run.is_edited.push(
                is_of_two_builds && goes_by_text && is_lacking(others_texts.entry(line.file).or_insert_with(namesake)),
            );
            let key = if !is_of_two_builds {
                CodeKey::Address(
                    function.name.clone(),
                    function.scope.linkage_name(),
                    piece.address.wrapping_sub(function.entry),
                )
            } else if goes_by_text {
                CodeKey::Text(atlas.name_at(piece.function, piece.address), text)
            } else {
                let start = function.place.as_ref().map_or(0, |place| place.line);
                CodeKey::Line(function.name.clone(), i64::from(line.number) - i64::from(start))
            };
            let next = ids.len() as u32;
            run.keys.push(*ids.entry(key).or_insert(next));
        }
        run
    })
}

impl KeyedRun<'_> {
    fn key(&self, step: &PathStep) -> u32 {
        self.keys[step.piece as usize]
    }

    fn line(&self, step: &PathStep) -> LineId {
        self.path.pieces[step.piece as usize].line
    }

    /// Its body, or what the macro at its head makes of the fixture.
    fn is_test(&self, piece: usize) -> bool {
        let Some(test) = self.path.test else { return false };
        let piece = &self.path.pieces[piece];
        piece.function == test || self.atlas.declared_at(test) == Some(self.atlas.place(piece.line))
    }

    /// Of the first thread. Lines that only this build has are left out.
    fn strides(&self) -> (Vec<Stride>, Vec<&PathStep>) {
        let loops: Vec<bool> =
            self.path.pieces.iter().map(|piece| self.atlas.text(piece.line).is_some_and(is_loop)).collect();
        let thread = self.path.steps.first().map(|step| step.thread);
        let mut steps: Vec<&PathStep> = self
            .path
            .steps
            .iter()
            .filter(|step| Some(step.thread) == thread && !self.is_edited[step.piece as usize])
            .collect();
        steps.dedup_by_key(|step| (self.key(step), step.depth, step.call));
        let stride = |step: &&PathStep| Stride {
            key: self.key(step),
            depth: step.depth,
            line: self.atlas.lines[self.line(step)].number,
            is_loop: loops[step.piece as usize],
        };
        (steps.iter().map(stride).collect(), steps)
    }

    /// Its pass of the code that `step` of the other run is at: the one with the same number, or else the last.
    fn counterpart(&self, other: &Self, step: &PathStep) -> Option<(PathStep, Option<PathStep>)> {
        let key = other.key(step);
        let has_call = self.path.steps.iter().any(|own| self.key(own) == key && own.call == step.call);
        let is_pass = |run: &Self, own: &PathStep| run.key(own) == key && (own.call == step.call || !has_call);
        let earlier =
            other.path.steps.iter().take_while(|own| own.position < step.position).filter(|own| is_pass(other, own));
        let passes = self.path.steps.iter().enumerate().filter(|(_, own)| is_pass(self, own));
        let Some((index, own)) = passes.take(earlier.count() + 1).last() else {
            return Some((self.path.pieces[self.keys.iter().position(|own| *own == key)?].first, None));
        };
        let next = self.path.steps[index..].iter().find(|next| next.thread == own.thread && self.key(next) != key);
        Some((*own, next.copied()))
    }

    fn only(&self, other: &Self, has_failed: bool) -> Vec<LinesOfFunction> {
        let others: HashSet<u32> = other.keys.iter().copied().collect();
        let called: HashSet<&str> =
            other.path.pieces.iter().map(|own| other.atlas.functions[own.function].name.as_str()).collect();
        let shared: HashSet<LineId> = (self.path.pieces.iter().zip(&self.keys))
            .filter(|(_, key)| others.contains(key))
            .map(|(own, _)| own.line)
            .collect();
        let mut functions: Vec<(String, LineId, BTreeSet<u32>)> = Vec::new();
        let mut indices = HashMap::new();
        let mut pieces: Vec<_> = self.path.pieces.iter().enumerate().collect();
        if has_failed {
            pieces.reverse();
        }
        for (index, piece) in pieces {
            let is_brace = self.atlas.text(piece.line).is_some_and(is_only_punctuation);
            if shared.contains(&piece.line) || self.is_edited[index] || self.is_test(index) || is_brace {
                continue;
            }
            let line = &self.atlas.lines[piece.line];
            let function = self.atlas.name_at(piece.function, piece.address);
            let at = *indices.entry((function.clone(), line.file)).or_insert(functions.len());
            if at == functions.len() {
                functions.push((function, piece.line, BTreeSet::new()));
            }
            functions[at].2.insert(line.number);
        }
        let listed = |(function, first, lines): (String, LineId, BTreeSet<u32>)| LinesOfFunction {
            is_whole: !called.contains(function.as_str()),
            function,
            place: self.atlas.place(first),
            lines: lines.into_iter().collect(),
        };
        functions.into_iter().map(listed).collect()
    }

    fn edited(&self) -> Vec<LineGroup> {
        let lines: BTreeSet<LineId> =
            (self.path.pieces.iter().zip(&self.is_edited)).filter(|(_, is)| **is).map(|(own, _)| own.line).collect();
        lines.into_iter().map(|line| group(self.atlas, line, line)).collect()
    }
}

fn fork_in_lockstep(runs: &[KeyedRun<'_>; 2]) -> Option<Crossroads> {
    let [(first, first_steps), (second, second_steps)] = [runs[0].strides(), runs[1].strides()];
    let at = first_parting([&first, &second])?;
    let steps = [(&first_steps, at[0]), (&second_steps, at[1])].map(|(steps, at)| (*steps[at - 1], Some(*steps[at])));
    let is_alone =
        |side: &usize| steps[*side].1.is_some_and(|next| !runs[1 - side].keys.contains(&runs[*side].key(&next)));
    Some(Crossroads { steps, alone: [0, 1].into_iter().find(is_alone), is_first: true })
}

/// The branches that both runs have come to, and that have led only one of them on to some code.
fn forks_to_own_code(runs: &[KeyedRun<'_>; 2], has_failed: [bool; 2]) -> Vec<Crossroads> {
    let mut found = Vec::new();
    for side in [0, 1] {
        let (run, others) = (&runs[side], runs[1 - side].keys.iter().collect::<HashSet<_>>());
        let is_own =
            |index: &usize| !others.contains(&run.keys[*index]) && !run.is_edited[*index] && !run.is_test(*index);
        let mut own = Vec::new();
        for piece in (0..run.keys.len()).filter(is_own).map(|index| &run.path.pieces[index]) {
            let is_plain = !run.atlas.text(piece.line).is_some_and(is_only_punctuation);
            if let Some(branch) = piece.decided_by.filter(|step| is_plain && others.contains(&run.key(step))) {
                let text = run.atlas.text(run.line(&branch));
                // A loop that one run never enters differs only in length, and a part of a line says little.
                let is_within_line =
                    run.line(&branch) == piece.line && !text.is_some_and(|text| is_in_return(text, piece.column));
                own.push((text.is_some_and(is_loop) || is_within_line, branch, piece.first));
            }
        }
        own.sort_by_key(|(is_slight, ..)| *is_slight);
        let telling = own.iter().filter(|(is_slight, ..)| !is_slight).count();
        // After the first, what counts of a run that has failed is what came just before that.
        if has_failed[side] && telling > 1 {
            own[1..telling].reverse();
        }
        let is_aside = has_failed[1 - side] && !has_failed[side];
        found.extend(
            own.into_iter()
                .enumerate()
                .map(|(rank, (is_slight, branch, next))| ((is_slight, is_aside, rank), side, branch, next)),
        );
    }
    found.sort_by_key(|(rank, side, ..)| (*rank, *side));
    let fork = |(_, side, branch, next): (_, usize, PathStep, PathStep)| {
        let mut steps = [(branch, Some(next)), runs[1 - side].counterpart(&runs[side], &branch)?];
        steps.rotate_left(side);
        Some(Crossroads { steps, alone: Some(side), is_first: false })
    };
    found.into_iter().take(2 * MAX_PARTINGS).filter_map(fork).collect()
}

fn parting(runs: &[KeyedRun<'_>; 2], fork: &Crossroads) -> Parting {
    let side = |index: usize| {
        let (run, (branch, next)) = (&runs[index], &fork.steps[index]);
        let line_of = |step: &PathStep| {
            let piece = &run.path.pieces[step.piece as usize];
            let function = run.atlas.name_at(piece.function, piece.address);
            LineGroup { function, ..group(run.atlas, piece.line, piece.line) }
        };
        let what_follows = |step: &PathStep| {
            let mut line = line_of(step);
            if let Some(text) = line.text.as_mut().filter(|_| run.line(step) == run.line(branch)) {
                let column = run.path.pieces[step.piece as usize].column;
                // Compilers give the column of an operator, or of the value that is returned.
                let before = text.get(..column.saturating_sub(1) as usize).unwrap_or_default();
                let start = before.rfind([')', ';', '{', '&', '|', '?']).map_or(0, |end| end + 1);
                *text = format!("...{}", text[start..].trim_start());
            }
            line
        };
        PartingSide {
            branch: line_of(branch),
            call: branch.call.into(),
            values: Vec::new(),
            next: next.as_ref().map(what_follows),
        }
    };
    Parting { sides: [side(0), side(1)], alone: fork.alone, is_first: fork.is_first }
}

pub fn compare(sessions: [&Session; 2], has_failed: [bool; 2], patience: &Patience<'_>) -> Result<PathComparison> {
    let links = [recorder_of(sessions[0])?, recorder_of(sessions[1])?];
    let mut surveyors =
        [Surveyor::new(sessions[0], &links[0], patience)?, Surveyor::new(sessions[1], &links[1], patience)?];
    let own_files =
        |surveyor: &Surveyor<'_>| -> Vec<_> { surveyor.atlas.modules.own().map(|(own, _)| own.path.clone()).collect() };
    let is_of_two_builds = own_files(&surveyors[0]).first() != own_files(&surveyors[1]).first();
    let (first, first_extent) = RunPath::of(&mut surveyors[0], is_of_two_builds, 0.25)?;
    let (second, second_extent) = RunPath::of(&mut surveyors[1], is_of_two_builds, 0.33)?;
    let paths = [&first, &second];
    let runs = keyed([&surveyors[0].atlas, &surveyors[1].atlas], paths, is_of_two_builds);

    let is_optimised =
        runs.iter().any(|run| run.path.pieces.iter().any(|own| run.atlas.functions[own.function].is_optimised));
    let is_comparable = !(is_of_two_builds && is_optimised);
    let has_threads =
        paths.iter().any(|path| path.pieces.iter().any(|own| own.first.thread != path.pieces[0].first.thread));
    let mut forks = if is_comparable { forks_to_own_code(&runs, has_failed) } else { Vec::new() };
    // With threads, a path differs by their order alone.
    let goes_in_lockstep =
        is_comparable && sessions[0].own_test() == sessions[1].own_test() && (!has_threads || forks.is_empty());
    let in_lockstep = goes_in_lockstep.then(|| fork_in_lockstep(&runs)).flatten();
    let is_same_path =
        goes_in_lockstep && in_lockstep.is_none() && paths.iter().all(|path| path.is_whole()) && !has_threads;
    forks.splice(..0, in_lockstep);
    let mut lines = HashSet::new();
    forks.retain(|fork| lines.insert(runs[0].line(&fork.steps[0].0)));
    forks.truncate(MAX_PARTINGS);

    let mut found = PathComparison {
        partings: forks.iter().map(|fork| parting(&runs, fork)).collect(),
        only: if is_comparable {
            [runs[0].only(&runs[1], has_failed[0]), runs[1].only(&runs[0], has_failed[1])]
        } else {
            Default::default()
        },
        edited: [runs[0].edited(), runs[1].edited()],
        has_failed,
        other_result: None,
        is_of_two_builds,
        is_optimised,
        is_same_path,
        extents: [first_extent, second_extent],
    };
    drop(runs);
    for (side, surveyor) in surveyors.iter_mut().enumerate().filter(|_| !forks.is_empty()) {
        let moments: Vec<_> = forks.iter().map(|fork| paths[side].moment_of(&fork.steps[side].0)).collect();
        surveyor.visit(&moments, |index, inspector, top, _| {
            let own = &mut found.partings[index].sides[side];
            own.values = inspector.values_on_line(top, own.branch.text.as_deref().unwrap_or_default());
        })?;
    }
    if is_of_two_builds {
        found.other_result = first_other_result(&mut surveyors, [&first.calls, &second.calls])?;
    }
    Ok(found)
}
