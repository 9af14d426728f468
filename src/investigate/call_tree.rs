//! Which of many calls to show. Repeats are folded, and those that went another way than the rest are kept.

use crate::model::{CallOutcome, Place, Variable};
use std::collections::{HashMap, VecDeque};

/// A function that one caller calls more often than this is folded.
const FEW: usize = 3;
const MAX_ODD: usize = 4;
const MAX_CHILDREN: usize = 24;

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
    odd.extend(rare.into_iter().take(MAX_ODD - 1).map(|index| (index, Oddity::Path)));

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

/// `siblings` are in the order of the run.
fn pick_among(calls: &[CallTraits], siblings: &[usize], most: usize) -> Vec<Pick> {
    let mut by_function: HashMap<u32, Vec<usize>> = HashMap::new();
    for index in siblings {
        by_function.entry(calls[*index].function).or_default().push(*index);
    }
    // Each with its claim to a place: the lower, the better.
    let mut kept: HashMap<usize, (usize, Option<Oddity>)> = HashMap::new();
    for repeats in by_function.values() {
        let spare = if by_function.len() == 1 { most.saturating_sub(MAX_ODD) / 2 } else { 0 };
        if repeats.len() <= FEW.max(spare) {
            kept.extend(repeats.iter().enumerate().map(|(order, index)| (*index, (1 + order, None))));
            continue;
        }
        kept.extend([(repeats[0], (1, None)), (repeats[repeats.len() - 1], (2, None)), (repeats[1], (3, None))]);
        for (index, oddity) in odd_ones(calls, repeats).into_iter().take(MAX_ODD).rev() {
            kept.insert(index, (0, Some(oddity)));
        }
    }
    let mut by_claim: Vec<usize> = kept.keys().copied().collect();
    by_claim.sort_by_key(|index| (kept[index].0, std::cmp::Reverse(calls[*index].inside), *index));
    for index in by_claim.iter().skip(most) {
        kept.remove(index);
    }

    let mut picks = Vec::new();
    for run in siblings.chunk_by(|one, next| !kept.contains_key(one) && !kept.contains_key(next)) {
        if let [index] = *run {
            picks.push(Pick::Call { index, oddity: kept.get(&index).and_then(|own| own.1), is_open: false });
            continue;
        }
        let mut counts: HashMap<u32, (usize, u64)> = HashMap::new();
        for index in run {
            counts.entry(calls[*index].function).or_insert((*index, 0)).1 += 1;
        }
        let mut counts: Vec<(usize, u64)> = counts.into_values().collect();
        counts.sort_by_key(|(index, count)| (std::cmp::Reverse(*count), *index));
        picks.push(Pick::Folded(counts));
    }
    picks
}

/// About `most` rows, in the order of the run and with their depths. The shallow ones are taken first.
pub fn pick(calls: &[CallTraits], most: usize) -> Vec<(usize, Pick)> {
    let mut by_parent: Vec<usize> = (0..calls.len()).collect();
    by_parent.sort_by_key(|index| calls[*index].parent);
    let children_of = |parent: Option<u32>| {
        let start = by_parent.partition_point(|index| calls[*index].parent < parent);
        &by_parent[start..by_parent.partition_point(|index| calls[*index].parent <= parent)]
    };
    let mut opened: HashMap<Option<u32>, Vec<Pick>> = HashMap::new();
    let mut left = most;
    let mut waiting = VecDeque::from([None]);
    while let Some(parent) = waiting.pop_front() {
        let picks = pick_among(calls, children_of(parent), MAX_CHILDREN.min(left * 2 / 3));
        let is_telling = picks.iter().any(|pick| matches!(pick, Pick::Call { .. }));
        if parent.is_some() && (picks.len() > left || !is_telling) {
            continue;
        }
        left = left.saturating_sub(picks.len());
        let mut seen = Vec::new();
        for pick in &picks {
            let Pick::Call { index, oddity, .. } = *pick else { continue };
            // One call of a function stands for the usual ones.
            if oddity.is_some() {
                waiting.push_front(Some(index as u32));
            } else if !seen.contains(&calls[index].function) || picks.len() <= FEW {
                seen.push(calls[index].function);
                waiting.push_back(Some(index as u32));
            }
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
        let root = CallTraits { parent: None, function: 0, rarity: 1, result: None, has_thrown: false, inside: 0 };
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
    fn results_that_all_differ_are_not_odd() {
        let mut calls = loop_of(100);
        for (index, call) in calls.iter_mut().enumerate() {
            call.result = Some(index as u64);
        }
        assert_eq!(odd(&calls), []);
    }
}
