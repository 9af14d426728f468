//! The first call that two builds make with the same arguments, and that ends differently.

use super::atlas::Atlas;
use super::recorded_calls::{LoggedCall, read_outcome, result_type, scalar_result};
use super::surveyor::Surveyor;
use super::walker::CallEnd;
use crate::investigate::call_tree::ShownCall;
use crate::model::{CallOutcome, Result, Variable};
use crate::values::Limits;
use regex::Regex;
use std::collections::HashMap;
use std::sync::LazyLock;

/// Calls whose registers differ, and calls whose results have to be read to tell.
const MAX_DIFFERING: usize = 60;
const MAX_UNREAD: usize = 1500;
const COMPARED: Limits = Limits::within(2000, 4);

fn without_addresses(text: &str) -> String {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"0x[0-9a-f]{6,}").expect("it is valid"));
    ADDRESS.replace_all(text, "0x").into_owned()
}

fn end_position(call: &LoggedCall) -> Option<u64> {
    match call.end {
        CallEnd::Returned(position, _) | CallEnd::Threw(Some(position)) => Some(position),
        _ => None,
    }
}

/// Calls are paired by their names and numbers. The pairs come in the order in which the first run's have ended.
fn suspects(atlases: [&Atlas<'_>; 2], calls: [&[LoggedCall]; 2]) -> Vec<[LoggedCall; 2]> {
    let name_of = |side: usize, call: &LoggedCall| atlases[side].functions[call.function as usize].name.as_str();
    let others: HashMap<(&str, u64), &LoggedCall> =
        calls[1].iter().map(|call| ((name_of(1, call), call.number), call)).collect();
    let mut ended: Vec<&LoggedCall> = calls[0].iter().filter(|call| end_position(call).is_some()).collect();
    ended.sort_by_key(|call| (end_position(call), std::cmp::Reverse(call.position)));
    let mut types = HashMap::new();
    let (mut differing, mut unread) = (0, 0);
    let mut pairs = Vec::new();
    for call in ended {
        let Some(other) = others.get(&(name_of(0, call), call.number)).filter(|other| end_position(other).is_some())
        else {
            continue;
        };
        let ty = types.entry(call.function).or_insert_with(|| result_type(atlases[0], call.function as usize));
        match (call.end, other.end, ty.as_ref()) {
            (CallEnd::Returned(..), CallEnd::Returned(..), Some(ty))
                if ty.record().is_some() || ty.target().is_some_and(|own| own.is_character()) =>
            {
                if unread == MAX_UNREAD {
                    continue;
                }
                unread += 1;
            }
            (CallEnd::Returned(_, one), CallEnd::Returned(_, two), ty)
                if ty.is_none_or(|ty| scalar_result(ty, one) == scalar_result(ty, two)) =>
            {
                continue;
            }
            (CallEnd::Threw(_), CallEnd::Threw(_), _) => continue,
            _ => differing += 1,
        }
        pairs.push([*call, **other]);
        if differing == MAX_DIFFERING {
            break;
        }
    }
    pairs
}

/// Each with its arguments in full.
fn read(surveyor: &mut Surveyor<'_>, calls: &[LoggedCall]) -> Result<Vec<(ShownCall, Option<Vec<Variable>>)>> {
    let atlas = &surveyor.atlas;
    let mut shown: Vec<_> = calls.iter().map(|call| (call.shown(atlas), None)).collect();
    let types: Vec<_> = calls.iter().map(|call| result_type(atlas, call.function as usize)).collect();
    let moments: Vec<_> = calls.iter().flat_map(|call| call.moments(atlas)).flatten().collect();
    surveyor.visit(&moments, |index, inspector, top, own| {
        let (call, in_full) = &mut shown[index / 2];
        if index.is_multiple_of(2) {
            call.arguments = Some(inspector.arguments_of_call(own));
            *in_full = Some(inspector.arguments(own, COMPARED));
        } else {
            read_outcome(inspector, top, types[index / 2].as_ref(), &mut call.outcome);
        }
    })?;
    Ok(shown)
}

pub fn first_other_result(
    surveyors: &mut [Surveyor<'_>; 2],
    calls: [&[LoggedCall]; 2],
) -> Result<Option<[ShownCall; 2]>> {
    let pairs = suspects([&surveyors[0].atlas, &surveyors[1].atlas], calls);
    if pairs.is_empty() {
        return Ok(None);
    }
    let (first, second): (Vec<_>, Vec<_>) = pairs.into_iter().map(<(_, _)>::from).unzip();
    let (first, second) = (read(&mut surveyors[0], &first)?, read(&mut surveyors[1], &second)?);
    let values = |arguments: Option<Vec<Variable>>| -> Option<Vec<String>> {
        let known = |own: Variable| own.value.filter(|value| !value.is_optimized_out());
        arguments?.into_iter().map(|own| Some(without_addresses(&known(own)?.to_string()))).collect()
    };
    for ((one, arguments), (other, others_arguments)) in first.into_iter().zip(second) {
        let differs = match (&one.outcome, &other.outcome) {
            (CallOutcome::Returned(Some(one)), CallOutcome::Returned(Some(other))) => {
                without_addresses(one) != without_addresses(other)
            }
            (one, other) => matches!(one, CallOutcome::Threw(_)) != matches!(other, CallOutcome::Threw(_)),
        };
        if differs && values(arguments).is_some_and(|own| Some(own) == values(others_arguments)) {
            return Ok(Some([one, other]));
        }
    }
    Ok(None)
}
