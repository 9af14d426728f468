//! What came of trying other thread orders.

use super::calls::source;
use super::places::Places;
use super::text::Text;
use super::words::count;
use crate::investigate::races::{NeededSwitch, Reduction, ThreadPlace};
use crate::model::SwitchPoint;

const LISTED_SWITCHES: usize = 6;
const QUOTED_SWITCHES: usize = 3;

pub fn nothing_failed(text: &mut Text, orders: u64, next_seed: u64) {
    text.line(format!(
        "{} tried, which proves nothing: threads change only at locks, atomics and waits, and many orders are left. To try further ones, add seed={next_seed}",
        if orders == 1 { "1 thread order was".into() } else { format!("{orders} thread orders were") }
    ));
    text.line("a race with none of those in it, such as on `++count`, shows under no seed: use repeat alone, or build with -fsanitize=thread");
}

pub fn order_of_run(text: &mut Text, seed: u64) {
    text.line(format!("this run is recorded, and its thread order is seed={seed}"));
}

pub fn order_of_odd_run(text: &mut Text, seed: u64) {
    text.line(format!("the odd run's thread order is seed={seed}"));
}

fn place(places: &mut Places, at: &ThreadPlace) -> String {
    let mut words = at.frame.as_ref().map(|frame| format!(" in {}", places.function(frame))).unwrap_or_default();
    if let Some(call) = at.caller.as_ref().and_then(|caller| caller.place.as_ref()) {
        words += &format!(" (from {})", places.place(call));
    }
    words
}

fn switch(places: &mut Places, NeededSwitch { held, other, is_same_object }: &NeededSwitch) -> String {
    let point = match held.point {
        SwitchPoint::BeforeAtomic => "before a lock or atomic",
        SwitchPoint::AfterStore => "after an unlock or atomic store",
        SwitchPoint::AfterCall => "after a system call",
        SwitchPoint::AfterSpawn => "after starting a thread",
        SwitchPoint::ThreadStart => "at its start",
    };
    let mut line = format!("thread {} was held back {point}{}", held.thread, place(places, held));
    if let Some(other) = other.as_ref().filter(|other| other.frame.is_some()) {
        let what = if *is_same_object { "used the same one" } else { "got as far as a point" };
        line += &format!(", while thread {} {what}{}", other.thread, place(places, other));
    }
    line
}

pub fn reduction(text: &mut Text, found: &Reduction) {
    let (needed, forced) = (found.needed.len(), found.forced);
    if found.has_repeated == Some(false) {
        return text.line("it did not fail again with that seed, so it depends on more than the order, such as the clock or its input");
    }
    if needed == 0 && found.has_repeated.is_some() {
        return text.line(
            "it needs no forced switch: it also fails when each thread runs until it waits. If the program times itself, the cause may just be that this run is slower",
        );
    }
    if needed == 0 || (!found.is_minimal && needed > LISTED_SWITCHES) {
        return text.line(format!(
            "time ran out before the switches that matter were found, among {}; launch with that seed and a longer timeout",
            count(needed, "forced one")
        ));
    }
    let rest = if found.is_minimal { "" } else { "; time ran out before each was tried without" };
    text.line(match forced {
        1 => format!("the failure needs its one forced thread switch{rest}:"),
        _ if needed == forced => format!("the failure needs all its {forced} forced thread switches{rest}:"),
        _ => format!("of its {forced} forced thread switches, the failure needs only {needed}{rest}. In another run, with just those:"),
    });
    let mut places = Places::default();
    for needed in found.needed.iter().take(LISTED_SWITCHES) {
        text.quote_line(switch(&mut places, needed));
    }
    if needed > LISTED_SWITCHES {
        text.quote_line(format!("...{} more", needed - LISTED_SWITCHES));
    }
    let mut lines = Vec::new();
    for at in found.needed.iter().take(QUOTED_SWITCHES).flat_map(|own| [&own.held].into_iter().chain(&own.other)) {
        let Some(place) = at.frame.as_ref().and_then(|frame| frame.place.as_ref()) else { continue };
        let line = format!("{} | {}", places.place(place), source(at.text.as_deref()));
        if at.text.is_some() && !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.into_iter().for_each(|line| text.quote_line(line));
}
