//! One block of the heap, and what holds all of it.

use super::advice::{HEAP_BLOCK, LAUNCH_RECORDING};
use super::history::{heap_event, what_may_differ};
use super::places::Places;
use super::text::{LineKind, Text};
use super::words::{CONFINED, count, join};
use crate::investigate::heap::block::{BlockReport, OtherRegion};
use crate::investigate::heap::census::{Census, HeapShare};
use crate::investigate::heap_history::BlockHistory;
use crate::investigate::surveys::allocations::{AllocationSites, BlockChange};
use crate::model::text::clip;
use crate::model::{Error, HeapBlock, HeapDamage, HeapPlace, InvestigationError, ThreadId};
use crate::values::WalkEnd;

const LISTED_REFERRERS: usize = 8;
const LISTED_HOLDERS: usize = 4;
const LISTED_SHARES: usize = 6;

fn bytes(number: u64) -> String {
    match number {
        0..10_000 => format!("{number} B"),
        10_000..10_000_000 => format!("{} kB", number / 1000),
        _ => format!("{} MB", number / 1_000_000),
    }
}

fn within(address: u64, block: HeapBlock, what: &str) -> String {
    let offset = address.wrapping_sub(block.start);
    if offset == 0 {
        format!("the start of {what}")
    } else if block.holds(address) {
        format!("{} into {what} at {:#x}", count(offset, "byte"), block.start)
    } else if offset == block.size {
        format!("one past the end of {what} at {:#x}", block.start)
    } else {
        format!("just outside {what} at {:#x}", block.start)
    }
}

fn place(report: &BlockReport) -> String {
    let address = report.address;
    let class = report.class.as_ref().map(|class| format!(" (a {})", clip(class, 120))).unwrap_or_default();
    let in_use =
        |block: HeapBlock| within(address, block, &format!("a block with room for {} bytes{class}", block.size));
    match (report.place, &report.region) {
        (Some(HeapPlace::Live(block)), _) => format!("live, {}", in_use(block)),
        (Some(HeapPlace::Unsure(block)), _) => {
            format!("{}; it may be live or freed, since not all free lists can be read", in_use(block))
        }
        (Some(HeapPlace::Freed(block)), _) => {
            format!("freed, {}", within(address, block, &format!("{} free bytes", block.size)))
        }
        (Some(HeapPlace::Unused), _) => "in no block, but in the free room at the end of the heap".into(),
        (Some(HeapPlace::BeyondDamage), _) => {
            "in the heap, behind a damaged header, so its block cannot be told".into()
        }
        (Some(HeapPlace::Outside), _) if address == 0 => "a null pointer".into(),
        (Some(HeapPlace::Outside), OtherRegion::Unreadable) => "not in the heap, and not readable".into(),
        (Some(HeapPlace::Outside), OtherRegion::Stack(thread)) => {
            format!("not in the heap, but on the stack of thread {thread}")
        }
        (Some(HeapPlace::Outside), OtherRegion::Static(name)) => format!("not in the heap, but in {name}"),
        (Some(HeapPlace::Outside), OtherRegion::Unknown) => "in no block of the heap".into(),
        (None, _) => "the heap could not be read as far as that".into(),
    }
}

fn has_no_referrer(report: &BlockReport) -> bool {
    report.named.is_empty() && report.by_symbol.is_empty() && report.unnamed.is_empty()
}

fn referrers(text: &mut Text, places: &mut Places, report: &BlockReport, block: HeapBlock, asking_thread: ThreadId) {
    let searched = if report.is_whole { "" } else { ", as far as the search went" };
    if has_no_referrer(report) {
        return text.line(format!("no pointer to it was found among the variables and the other blocks{searched}"));
    }
    text.line(format!("pointed to by{searched}:"));
    for referrer in report.named.iter().take(LISTED_REFERRERS) {
        let mut line = referrer.path.clone();
        if referrer.target != block.start {
            line += &format!(" (to +{})", referrer.target - block.start);
        }
        if let Some((thread, frame)) = &referrer.frame {
            let thread = if *thread == asking_thread { String::new() } else { format!("thread {thread}, ") };
            line += &format!(", in {thread}#{} {}", frame.index, places.function(frame));
        }
        text.quote_line(line);
    }
    for variable in report.by_symbol.iter().take(LISTED_HOLDERS) {
        let word = if variable.offset == 0 { String::new() } else { format!("the word at +{} of ", variable.offset) };
        let owner = variable.thread.map(|thread| format!(", of thread {thread}")).unwrap_or_default();
        text.quote_line(format!("{word}{}{owner}", clip(&variable.name, 120)));
    }
    for holder in report.unnamed.iter().take(LISTED_HOLDERS) {
        let what =
            holder.class.as_ref().map_or(format!("{}-byte block", holder.block.size), |class| clip(class, 120).into());
        text.quote_line(format!("the word at +{} of the {what} at {:#x}", holder.offset, holder.block.start));
    }
    let more = report.named.len().saturating_sub(LISTED_REFERRERS)
        + report.by_symbol.len().saturating_sub(LISTED_HOLDERS)
        + report.unnamed.len().saturating_sub(LISTED_HOLDERS);
    if more > 0 {
        text.quote_line(format!("...{more} more"));
    }
}

fn history(text: &mut Text, places: &mut Places, history: &BlockHistory, report: &BlockReport) {
    let unknown = "who allocated and freed it is unknown";
    let (past, second_run) = match history {
        BlockHistory::Found(past, second_run) => (past, second_run),
        BlockHistory::OutOfTime => return text.line(format!("{unknown}: time ran out; give a longer timeout")),
        BlockHistory::CannotRecord => return text.line(format!("{unknown}: that needs a recording, on x86-64 Linux")),
        BlockHistory::Diverged(diverged) => {
            return text.line(format!("{unknown}: a second run {}; use {LAUNCH_RECORDING}", diverged.how));
        }
        BlockHistory::Failed(Error::Investigation(InvestigationError::NotLaunchedHere)) => {
            return text.line(format!("{unknown}: that needs a program that was launched here"));
        }
        BlockHistory::Failed(error) => return text.line(format!("{unknown}: {error}")),
    };
    let run = if second_run.is_some() { format!("a second run, {CONFINED}") } else { "this run".into() };
    // The earlier owners of a live block matter only to a pointer that may be left from them.
    let is_lost = matches!(report.place, Some(HeapPlace::Live(_))) && report.is_whole && has_no_referrer(report);
    let own = past.events.iter().rposition(|event| matches!(event.change, BlockChange::Allocated(_)));
    let (earlier, latest) = past.events.split_at(own.unwrap_or(0));
    let earlier = if is_lost { &[] } else { earlier };
    let (listed, all) = ((earlier.len() + latest.len()) as u64, past.earlier + past.events.len() as u64);
    let part = if all > listed { format!("the last {listed} of {all} ") } else { String::new() };
    if past.events.is_empty() {
        text.line(format!("no block has had this address in {run}"));
    } else {
        text.line(format!("{part}allocations and frees of this address in {run}, oldest first:"));
    }
    for event in earlier {
        text.quote_line(heap_event(places, event, report.address));
    }
    if !earlier.is_empty() {
        text.line("and of the latest block there:");
    }
    for event in latest {
        text.quote_line(heap_event(places, event, report.address));
    }
    if let Some(used) = second_run.as_ref().and_then(what_may_differ) {
        text.line(format!("this run's may differ, since that one used {used}"));
    }
}

/// `searched` is the memory whose referrers were looked for, with the thread that was asked in.
pub fn block(
    expression: &str,
    report: &BlockReport,
    searched: Option<(HeapBlock, ThreadId)>,
    past: Option<&BlockHistory>,
) -> Text {
    let address = format!("{:#x}", report.address);
    let subject = if expression == address { address } else { format!("{expression} leads to {address}") };
    let mut text = Text::new(format!("{subject}: {}", place(report)));
    let mut places = Places::default();
    if let Some(past) = past {
        history(&mut text, &mut places, past, report);
    }
    if let Some((block, thread)) = searched {
        referrers(&mut text, &mut places, report, block, thread);
    }
    text
}

fn shares<Likeness>(
    text: &mut Text,
    heading: &str,
    shares: &[HeapShare<Likeness>],
    mut words: impl FnMut(&Likeness) -> String,
) {
    if !shares.is_empty() {
        text.line(heading);
    }
    for HeapShare { likeness, blocks, bytes: total, example } in shares.iter().take(LISTED_SHARES) {
        let at = if *blocks == 1 { "at" } else { "one at" };
        text.quote_line(format!(
            "{} in {} {}, {at} {example:#x}",
            bytes(*total),
            count(*blocks, "block"),
            words(likeness)
        ));
    }
    if let Some(rest @ [_, ..]) = shares.get(LISTED_SHARES..) {
        text.quote_line(format!("...{} in others", bytes(rest.iter().map(|share| share.bytes).sum())));
    }
}

fn unreached(text: &mut Text, places: &mut Places, census: &Census, sites: Option<&AllocationSites>) {
    let Some(lost) = &census.unreached else {
        return text.line("which blocks nothing reaches could not be worked out");
    };
    if lost.is_empty() {
        return text.line("no leak was found: every block is reached by some word that looks like a pointer");
    }
    let total = lost.iter().map(|index| census.blocks[*index].size).sum();
    let likeness = |index: usize| {
        let (class, site) = (census.class_of(index), sites.and_then(|sites| sites.of_blocks[index]));
        Some((class, site, (class.is_none() && site.is_none()).then_some(census.blocks[index].size)))
    };
    let heading = format!("nothing reaches {} in {}, by any aligned word:", bytes(total), count(lost.len(), "block"));
    let lost = census.shares(lost.iter().copied(), likeness);
    shares(text, &heading, &lost, |(class, site, size)| {
        let class = class.map(|class| format!("of {}", clip(class, 120)));
        let site = site.zip(sites).map(|(site, sites)| format!("from {}", places.function(&sites.frames[site])));
        join([class, site, size.map(|size| format!("of {size} B"))].into_iter().flatten(), " ")
    });
    if let Some(largest) = lost.first() {
        let call = HEAP_BLOCK.with(format!("\"{:#x}\"", largest.example));
        text.line_of(LineKind::Advice, format!("{call} gives the callers that allocated one"));
    }
}

/// `sites` is `None` without a recording, and has none itself if time ran out.
pub fn census(census: &Census, sites: Option<Option<&AllocationSites>>) -> Text {
    let total = census.blocks.iter().map(|block| block.size).sum();
    let mut text = Text::new(format!(
        "{} in use in {}; {} free",
        bytes(total),
        count(census.blocks.len(), "block"),
        bytes(census.free_bytes)
    ));
    match census.end {
        WalkEnd::Whole => {}
        WalkEnd::Damage(HeapDamage::Header { start, size_word, .. }) => {
            text.line(format!("that is only up to {start:#x}, whose header has the impossible size {size_word:#x}"))
        }
        WalkEnd::Early | WalkEnd::Damage(_) => {
            text.line("that is only a part: the program has taken memory in between, as with sbrk, or time ran out")
        }
    }
    if census.is_unsure {
        text.line("some of them may be freed, since not all free lists can be read");
    }
    let mut places = Places::default();
    let all = || 0..census.blocks.len();
    if let Some(Some(sites)) = sites {
        shares(&mut text, "by allocation site:", &census.shares(all(), |index| Some(sites.of_blocks[index])), |site| {
            site.map_or("from no call of yours".into(), |site| format!("from {}", places.function(&sites.frames[site])))
        });
    }
    shares(&mut text, "by dynamic type:", &census.shares(all(), |index| census.class_of(index)), |class| {
        format!("of {}", clip(class, 120))
    });
    shares(&mut text, "by size:", &census.shares(all(), |index| Some(census.blocks[index].size)), |size| {
        format!("of {size} B")
    });
    unreached(&mut text, &mut places, census, sites.flatten());
    match sites {
        None => text.line(format!("{LAUNCH_RECORDING} adds the lines that allocated them")),
        Some(None) => text.line("time ran out before the lines that allocated them were found"),
        Some(Some(_)) => {}
    }
    text
}
