//! Where a value came from.

use super::advice::{FOLLOW_OPERAND, GO_BACK_TO, HISTORY_OF, text_argument};
use super::calls::source;
use super::places::Places;
use super::text::{LineKind, Text};
use super::words::{count, join};
use crate::investigate::origin::{Hop, HopFlaw, Making, NamedOperand, ValueOrigin};
use crate::model::Author;
use crate::model::text::clip;

/// Of a cycle of hops that is folded, as that of a swap.
const MAX_PERIOD: usize = 6;
const FEW_HOPS: usize = 2;
const KEPT_AT_EACH_END: usize = 12;

fn operand(NamedOperand { name, value }: &NamedOperand) -> String {
    match value {
        Some(value) => format!("{name} = {}", clip(value, 50)),
        None => name.clone(),
    }
}

fn making(making: &Making) -> String {
    match making {
        Making::Constant => "a constant".into(),
        Making::ConstantInLibrary => {
            "the library copied a constant, or chose one, as for a digit or an error; its choice is not followed".into()
        }
        Making::Allocated => "the allocator's result".into(),
        Making::Given => "input: it came with the command line or the environment".into(),
        Making::Computed { operands, is_whole: true, .. } if operands.is_empty() => {
            "computed from constants or addresses".into()
        }
        Making::Computed { operands, is_whole, followed } => {
            let mut listed: Vec<String> = operands.iter().map(operand).collect();
            listed.dedup();
            listed.extend((!is_whole).then(|| "more that is not listed".into()));
            let then = followed.map(|index| format!("; {} came from:", operands[index].name)).unwrap_or_default();
            format!("computed from {}{then}", listed.join(", "))
        }
        Making::By(Author::Kernel) => "input: the kernel wrote it".into(),
        Making::By(Author::Instruction) => {
            "input: the result of a system call, a clock or the processor's generator".into()
        }
        Making::By(Author::Debugger | Author::Recorder) => "assigned through the debugger".into(),
        Making::Initial => "it has been there since the program or library was loaded".into(),
        Making::NeverWritten => "! that memory was never written since it was allocated".into(),
        Making::Lost => "it cannot be followed through the instructions before that".into(),
    }
}

fn flaw(flaw: &HopFlaw) -> String {
    match flaw {
        HopFlaw::Converted { from, to } => {
            let verb = if to.size < from.size { "narrowed" } else { "converted" };
            format!("! {verb} from {} ({}) to {} ({})", from.value, from.type_name, to.value, to.type_name)
        }
        HopFlaw::Partial(bytes) => format!("! this wrote only {} of it", count(*bytes, "byte")),
        HopFlaw::Freed => "! this read freed memory".into(),
        HopFlaw::FreedSince => "! it is in freed memory now".into(),
    }
}

fn hop_line(places: &mut Places, hop: &Hop, with_thread: bool) -> String {
    let mut line = places.function(&hop.frame);
    if with_thread {
        line += &format!(", thread {}", hop.thread);
    }
    if let Some(library) = &hop.through {
        line += &format!(", by {}", clip(library, 60));
    }
    match (&hop.target, &hop.source) {
        (_, Some(from)) if hop.is_returned => line += &format!(": returned {from}"),
        (_, None) if hop.is_returned => line += ": returned",
        (Some(to), Some(from)) if to != from => line += &format!(": {to} <- {from}"),
        (Some(name), _) | (None, Some(name)) => line += &format!(": {name}"),
        (None, None) => {}
    }
    if hop.stores > 1 {
        line += &format!(", in {} steps", hop.stores);
    }
    if hop.text.is_some() {
        line += &format!(" | {}", source(hop.text.as_deref()));
    }
    line
}

fn followed(hop: &Hop) -> Option<&NamedOperand> {
    let Some(Making::Computed { operands, followed, .. }) = &hop.making else { return None };
    operands.get((*followed)?)
}

fn is_plain(hop: &Hop) -> bool {
    hop.flaws.is_empty() && hop.making.is_none()
}

/// How many of the first hops only repeat the statements of those that are `period` before them.
fn repeats(hops: &[Hop], start: usize) -> usize {
    let of_period = |period: usize| {
        let pairs = hops[start..].iter().zip(&hops[start - period..]);
        let length = pairs.take_while(|(hop, earlier)| is_plain(hop) && hop.frame.place == earlier.frame.place).count();
        length / period * period
    };
    (1..=MAX_PERIOD.min(start)).map(of_period).max().unwrap_or(0)
}

pub fn origin(expression: &str, origin: &ValueOrigin) -> Text {
    let part = if origin.part.is_empty() { String::new() } else { format!(", and {expression}{}", origin.part) };
    let mut text = Text::new(format!("{expression} = {}{part} came from, the latest first:", origin.value));
    let mut places = Places::default();
    let hops = &origin.hops;
    let with_threads = hops.iter().any(|hop| hop.frame.function.is_some() && hop.thread != hops[0].thread);
    // The way to the computation that is followed is known from the answer that named its operands.
    let known = hops.iter().rposition(|hop| followed(hop).is_some_and(|own| !own.is_nan())).unwrap_or(0);
    let mut index = 0;
    while let Some(hop) = hops.get(index) {
        let mut skipped = repeats(hops, index);
        let plain = hops[index..].iter().take_while(|hop| is_plain(hop)).count();
        if index < known && plain > FEW_HOPS {
            skipped = plain;
            text.quote_line(format!("...{}", count(skipped, "hop")));
        } else if skipped > 1 {
            text.quote_line(format!("...{skipped} more by the same lines"));
        } else if text.lines().len() >= KEPT_AT_EACH_END && hops.len() - index > KEPT_AT_EACH_END + 1 && plain > 0 {
            let middle = &hops[index..hops.len() - KEPT_AT_EACH_END];
            skipped = plain.min(middle.len());
            text.quote_line(format!("...{} left out", count(skipped, "hop")));
        } else {
            skipped = 1;
            if hop.frame.function.is_some() {
                text.quote_line(hop_line(&mut places, hop, with_threads));
            }
            for detail in hop.flaws.iter().map(flaw).chain(hop.making.as_ref().map(making)) {
                text.quote_line(format!("  {detail}"));
            }
            // It is often made in a small helper, by order of those.
            if index + 1 == hops.len() && !hop.callers.is_empty() {
                let callers = join(hop.callers.iter().map(|caller| places.function(caller)), ", from ");
                text.quote_line(format!("  called from {callers}"));
            }
        }
        index += skipped;
    }
    if origin.is_cut {
        text.line("it was followed no further, for lack of time or room");
    }
    if let Some(Hop { making: Some(Making::ConstantInLibrary), frame, .. }) = hops.last()
        && let Some(place) = &frame.place
    {
        let back = GO_BACK_TO.with(text_argument(&Places::default().place(place)));
        text.line_of(
            LineKind::Advice,
            format!("{back} stops where that line last ran; ask there for the origin of what it passed"),
        );
    }
    if let Some(Making::Computed { operands, followed: None, .. }) = hops.last().and_then(|hop| hop.making.as_ref())
        && let Some(likeliest) = operands.iter().find(|operand| operand.is_nan()).or(operands.first())
    {
        let way = hops.iter().filter_map(followed).chain([likeliest]);
        let list = format!("[{}]", join(way.map(|operand| text_argument(&operand.name)), ","));
        text.line_of(
            LineKind::Advice,
            format!("to follow one: {}", FOLLOW_OPERAND.with_each(&[&text_argument(expression), &list])),
        );
        if hops.iter().all(|hop| hop.frame.place == hops[0].frame.place)
            && operands.iter().any(|operand| operand.name == expression)
        {
            let history = HISTORY_OF.with(text_argument(expression));
            text.line_of(LineKind::Advice, format!("it builds on its own value; {history} lists each change"));
        }
    }
    text
}
