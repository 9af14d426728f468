//! Which of many calls to show. Repeats are folded, and those that went another way than the rest are kept.

use crate::model::{CallOutcome, Place, Variable};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// A function that one caller calls more often than this is folded.
const FEW: usize = 3;
/// The same, for a caller that calls nothing else.
const ALONE: usize = 8;
/// What it counts against a call that it is one level deeper.
const LEVEL: u32 = 4;
const MAX_ODD: usize = 4;
const MAX_CHILDREN: usize = 18;

/// What the choice goes by.
#[derive(Clone, Copy)]
pub struct CallTraits {
    /// A caller comes before its callees.
    pub parent: Option<u32>,
    /// The same for all calls of one function.
    pub function: u32,
    /// How many calls have run the rarest code that this one, or one inside it, was the first to run.
    pub rarity: u32,
    /// Equal results have equal ones.
    pub result: Option<u64>,
    pub has_thrown: bool,
    /// It had not ended where the run was last seen.
    pub is_unfinished: bool,
    /// It only makes or destroys an object.
    pub is_upkeep: bool,
    /// The calls inside it, at any depth.
    pub inside: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Oddity {
    Threw,
    Path,
    Result,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pick {
    Call {
        index: usize,
        oddity: Option<Oddity>,
        is_open: bool,
    },
    /// One call of each function among them, with how many there are.
    Folded(Vec<(usize, u64)>),
}

pub struct ShownCall {
    pub name: String,
    /// Among all the calls of that name in the run, from 1.
    pub number: Option<u64>,
    /// `None` if they were not read.
    pub arguments: Option<Vec<Variable>>,
    pub outcome: CallOutcome,
    /// Of the `return` that ran, or else of the function.
    pub place: Option<Place>,
    pub through: Option<String>,
    pub oddity: Option<Oddity>,
    /// The calls inside it, if none of them is shown.
    pub hidden: u64,
}

pub enum TreeRow {
    Call(Box<ShownCall>),
    /// By function, the most called first.
    Folded(Vec<(String, u64)>),
}

#[derive(Default)]
pub struct CallTree {
    /// In the order of the run, with their depths.
    pub rows: Vec<(usize, TreeRow)>,
    pub roots: u64,
    pub calls: u64,
    pub has_inlined: bool,
    /// The functions that other threads began with meanwhile.
    pub elsewhere: Vec<String>,
}

impl CallTraits {
    fn is_slight(&self) -> bool {
        self.inside < FEW as u64 && !self.is_unfinished && !self.has_thrown
    }
}

/// Whether it is a constructor or a destructor.
pub fn is_upkeep(function: &str) -> bool {
    let mut parts = function.rsplit("::");
    parts.next().is_some_and(|last| last.starts_with('~') || parts.next() == Some(last))
}

/// Gives each call the rarity and the count of those inside it.
pub fn add_up(calls: &mut [CallTraits]) {
    for index in (0..calls.len()).rev() {
        if let CallTraits { parent: Some(parent), rarity, inside, .. } = calls[index] {
            let parent = &mut calls[parent as usize];
            parent.rarity = parent.rarity.min(rarity);
            parent.inside += inside + 1;
        }
    }
}

fn odd_ones(calls: &[CallTraits], repeats: &[usize]) -> Vec<(usize, Oddity)> {
    let is_few = |count: usize| count * 4 <= repeats.len();
    let mut odd = Vec::new();
    let thrown = repeats.iter().filter(|index| calls[**index].has_thrown);
    if thrown.clone().count() < repeats.len() {
        odd.extend(thrown.take(2).map(|index| (*index, Oddity::Threw)));
    }
    let mut rare: Vec<usize> = repeats.iter().copied().filter(|own| is_few(calls[*own].rarity as usize)).collect();
    rare.sort_by_key(|index| calls[*index].rarity);
    // Each instance of a template has code of its own, so most of the calls can seem rare.
    let as_rare = |own: usize| rare.partition_point(|other| calls[*other].rarity <= calls[own].rarity);
    let stand_out = rare.iter().take(MAX_ODD - 1).filter(|own| as_rare(**own) * 2 <= repeats.len());
    odd.extend(stand_out.map(|index| (*index, Oddity::Path)));

    let results = || repeats.iter().filter_map(|index| Some((*index, calls[*index].result?)));
    // If any result is that of the majority, it is the one that this vote leaves.
    let (mut usual, mut lead) = (0, 0u64);
    for (_, result) in results() {
        (usual, lead) = if lead == 0 {
            (result, 1)
        } else if result == usual {
            (usual, lead + 1)
        } else {
            (usual, lead - 1)
        };
    }
    let others = results().filter(|(_, result)| *result != usual);
    if is_few(others.clone().count()) {
        odd.extend(others.take(2).map(|(index, _)| (index, Oddity::Result)));
    }
    odd
}

/// By their indices, with why each is odd. The best comes first. `siblings` are in the order of the run.
fn candidates(calls: &[CallTraits], siblings: &[usize], leans_to_end: bool) -> Vec<(usize, Option<Oddity>)> {
    let mut by_function: HashMap<u32, Vec<usize>> = HashMap::new();
    for index in siblings {
        by_function.entry(calls[*index].function).or_default().push(*index);
    }
    // The lower, the better.
    let mut claims: HashMap<usize, (usize, Option<Oddity>)> = HashMap::new();
    for repeats in by_function.values() {
        let (first, last) = (repeats[0], repeats[repeats.len() - 1]);
        if siblings.len() > FEW && repeats.iter().all(|own| calls[*own].is_upkeep && calls[*own].is_slight()) {
            continue;
        }
        if repeats.len() <= if by_function.len() == 1 { ALONE } else { FEW } {
            claims.extend(repeats.iter().map(|index| (*index, (3, None))));
        } else if !leans_to_end {
            claims.insert(repeats[1], (3, None));
        }
        claims.extend([
            (last, (2 - usize::from(leans_to_end), None)),
            (first, (1 + 2 * usize::from(leans_to_end && first != last), None)),
        ]);
        if repeats.len() > FEW {
            for (index, oddity) in odd_ones(calls, repeats).into_iter().take(MAX_ODD).rev() {
                // What leads up to a stop matters more than a rare path, but not more than a rare outcome.
                let claim = if leans_to_end && index != last && oddity == Oddity::Path { 2 } else { 0 };
                claims.insert(index, (claim, Some(oddity)));
            }
        }
    }
    let mut best: Vec<usize> = claims.keys().copied().collect();
    best.sort_by_key(|index| {
        let weight = if leans_to_end { *index as u64 } else { calls[*index].inside };
        (claims[index].0 + usize::from(calls[*index].is_slight()), Reverse(weight), *index)
    });
    best.into_iter().map(|index| (index, claims[&index].1)).collect()
}

fn fold_around(calls: &[CallTraits], siblings: &[usize], kept: &[(usize, Option<Oddity>)]) -> Vec<Pick> {
    let kept: HashMap<usize, Option<Oddity>> = kept.iter().copied().collect();
    let mut picks = Vec::new();
    for run in siblings.chunk_by(|one, next| !kept.contains_key(one) && !kept.contains_key(next)) {
        if let Some(oddity) = kept.get(&run[0]) {
            picks.push(Pick::Call { index: run[0], oddity: *oddity, is_open: false });
            continue;
        }
        let mut counts: HashMap<u32, (usize, u64)> = HashMap::new();
        for index in run {
            counts.entry(calls[*index].function).or_insert((*index, 0)).1 += 1;
        }
        let mut counts: Vec<(usize, u64)> = counts.into_values().collect();
        counts.sort_by_key(|(index, count)| (Reverse(*count), *index));
        picks.push(Pick::Folded(counts));
    }
    picks
}

/// As many of `siblings` as `most` rows have room for.
fn pick_among(calls: &[CallTraits], siblings: &[usize], most: usize, leans_to_end: bool) -> Vec<Pick> {
    let mut kept = candidates(calls, siblings, leans_to_end);
    kept.truncate(most);
    // Each that is kept takes a row, and so does what is folded before it.
    let rows = |kept: &[(usize, Option<Oddity>)]| {
        let follows_kept = |index: usize| {
            siblings.binary_search(&index).is_ok_and(|at| at == 0 || kept.iter().any(|own| own.0 == siblings[at - 1]))
        };
        let ends_with_kept = kept.iter().any(|own| Some(&own.0) == siblings.last());
        kept.len() + kept.iter().filter(|own| !follows_kept(own.0)).count() + usize::from(!ends_with_kept)
    };
    while rows(&kept) > most && kept.pop().is_some() {}
    fold_around(calls, siblings, &kept)
}

/// About `most` rows, in the order of the run and with their depths. Calls that are shallow, odd or the first to run
/// some code are opened first. Where the run has stopped inside a call, so is what led up to that.
pub fn pick(calls: &[CallTraits], most: usize) -> Vec<(usize, Pick)> {
    let mut by_parent: Vec<usize> = (0..calls.len()).collect();
    by_parent.sort_by_key(|index| calls[*index].parent);
    let children_of = |parent: Option<u32>| {
        let start = by_parent.partition_point(|index| calls[*index].parent < parent);
        &by_parent[start..by_parent.partition_point(|index| calls[*index].parent <= parent)]
    };
    let mut opened: HashMap<Option<u32>, Vec<Pick>> = HashMap::new();
    let mut left = most;
    let mut waiting = BinaryHeap::from([(Reverse(0), Reverse(None), false)]);
    while let Some((Reverse(cost), Reverse(parent), leans_to_end)) = waiting.pop() {
        let share = if leans_to_end {
            MAX_CHILDREN / 3
        } else if cost < 3 * LEVEL {
            MAX_CHILDREN
        } else {
            MAX_CHILDREN / 2
        };
        let picks = pick_among(calls, children_of(parent), share.min(left), leans_to_end);
        let shown: Vec<_> = picks
            .iter()
            .filter_map(|pick| if let Pick::Call { index, oddity, .. } = pick { Some((*index, *oddity)) } else { None })
            .collect();
        if shown.is_empty() {
            continue;
        }
        left -= picks.len();
        let mut later = 0;
        for (order, (index, oddity)) in shown.iter().enumerate().rev() {
            let call = &calls[*index];
            let is_repeat = shown[..order].iter().any(|(earlier, _)| calls[*earlier].function == call.function);
            let step = match oddity {
                _ if call.is_unfinished => 0,
                _ if call.is_upkeep => 3 * LEVEL,
                _ if leans_to_end => later + if call.rarity <= FEW as u32 && !call.is_slight() { 1 } else { LEVEL },
                Some(_) => 1,
                None if is_repeat && picks.len() > FEW => 3 * LEVEL,
                None => LEVEL,
            };
            later += u32::from(!call.is_slight());
            waiting.push((Reverse(cost + step), Reverse(Some(*index as u32)), leans_to_end || call.is_unfinished));
        }
        opened.insert(parent, picks);
    }

    let mut rows = Vec::new();
    let mut rest: Vec<(usize, Pick)> = opened.remove(&None).into_iter().flatten().rev().map(|pick| (0, pick)).collect();
    while let Some((depth, mut pick)) = rest.pop() {
        if let Pick::Call { index, is_open, .. } = &mut pick
            && let Some(inner) = opened.remove(&Some(*index as u32))
        {
            *is_open = true;
            rest.extend(inner.into_iter().rev().map(|pick| (depth + 1, pick)));
        }
        rows.push((depth, pick));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loop_of(count: usize) -> Vec<CallTraits> {
        let root = CallTraits {
            parent: None,
            function: 0,
            rarity: 1,
            result: None,
            has_thrown: false,
            is_unfinished: false,
            is_upkeep: false,
            inside: 0,
        };
        let mut calls = vec![root];
        calls.resize(count + 1, CallTraits { parent: Some(0), function: 1, rarity: u32::MAX, result: Some(0), ..root });
        calls
    }

    fn odd(calls: &[CallTraits]) -> Vec<(usize, Oddity)> {
        let odd = |(_, pick)| if let Pick::Call { index, oddity, .. } = pick { Some((index, oddity?)) } else { None };
        pick(calls, 40).into_iter().filter_map(odd).collect()
    }

    #[test]
    fn repeats_are_folded_around_the_odd_ones() {
        let mut calls = loop_of(1000);
        calls[300].rarity = 1;
        calls[500].result = Some(7);
        calls[700].has_thrown = true;
        assert_eq!(odd(&calls), [(300, Oddity::Path), (500, Oddity::Result), (700, Oddity::Threw)]);
        let count = |(_, pick): (usize, Pick)| if let Pick::Folded(counts) = pick { counts[0].1 } else { 1 };
        assert_eq!(pick(&calls, 40).into_iter().map(count).sum::<u64>(), 1001);
    }

    #[test]
    fn a_path_is_not_rare_if_most_calls_take_one() {
        let mut calls = loop_of(8);
        calls[1..7].iter_mut().for_each(|call| call.rarity = 1);
        assert_eq!(odd(&calls), []);
    }

    #[test]
    fn an_odd_result_is_kept_among_the_calls_that_led_to_a_stop() {
        let mut calls = loop_of(90);
        calls[0].is_unfinished = true;
        calls[55].result = Some(7);
        for (function, call) in (2..).zip(&mut calls[85..]) {
            call.function = function;
        }
        assert_eq!(odd(&calls), [(55, Oddity::Result)]);
    }

    #[test]
    fn results_that_all_differ_are_not_odd() {
        let mut calls = loop_of(100);
        for (index, call) in calls.iter_mut().enumerate() {
            call.result = Some(index as u64);
        }
        assert_eq!(odd(&calls), []);
    }
}
