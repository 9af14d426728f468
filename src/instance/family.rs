//! What the processes of one run have in common: their streams, and the news of them that is yet to be reported.

use super::breakpoints::Spec;
use super::output::Output;
use crate::model::{Exit, Process, Result, refuse, text};
use crate::os::Streams;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

const MAX_NOTES: usize = 8;
const MAX_INPUT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Family {
    pub output: Arc<Mutex<Output>>,
    /// The rows of logpoints and traces.
    pub log: Mutex<Output>,
    pub(super) streams: OnceLock<Arc<Streams>>,
    /// With `follow_children`: the breakpoints that each child gets.
    pub(super) inherited: Mutex<Option<Vec<Spec>>>,
    pub(super) has_debugged_children: AtomicBool,
    /// A wrapper is to stop at entry, and no real program has yet.
    pub(super) awaits_entry: AtomicBool,
    typed: Mutex<Typed>,
    news: Mutex<News>,
}

/// What was sent to stdin, kept so that a second run can be given the same.
#[derive(Default)]
struct Typed {
    text: Vec<u8>,
    closed: bool,
    too_long: bool,
}

#[derive(Default)]
struct News {
    notes: Vec<String>,
    dropped_notes: usize,
    passed_signals: BTreeMap<String, u64>,
    /// How many children ended in each way, and the last that did.
    children: BTreeMap<String, (u64, Process)>,
}

impl Family {
    /// Takes in everything that the program has written so far.
    pub fn drain(&self) {
        self.streams.get().into_iter().for_each(|streams| streams.drain());
    }

    pub fn streams(&self) -> Option<&Arc<Streams>> {
        self.streams.get()
    }

    pub fn follows_children(&self) -> bool {
        self.inherited.lock().is_some()
    }

    pub fn has_debugged_children(&self) -> bool {
        self.has_debugged_children.load(Ordering::Relaxed)
    }

    pub fn send_input(&self, text: &[u8], eof: bool) -> Result<()> {
        let Some(streams) = self.streams() else {
            refuse!("this process was not launched here, so its stdin is not ours to write to")
        };
        if !streams.accepts_input() {
            refuse!(
                "stdin is closed, or comes from `stdin` or a file; run again without those to type into the program"
            );
        }
        if streams.queued_input() + text.len() > MAX_INPUT_BYTES {
            refuse!(
                "the program has yet to read {} bytes, and no more can be queued; pass large input as stdin_file",
                streams.queued_input()
            );
        }
        let mut typed = self.typed.lock();
        typed.too_long |= typed.text.len() + text.len() > MAX_INPUT_BYTES;
        typed.closed |= eof;
        if !typed.too_long {
            typed.text.extend(text);
        }
        streams.send(text, eof);
        Ok(())
    }

    /// Everything sent so far, and whether stdin was then closed. `None` if it was too much to keep.
    pub fn typed(&self) -> Option<(Vec<u8>, bool)> {
        let typed = self.typed.lock();
        (!typed.too_long).then(|| (typed.text.clone(), typed.closed))
    }

    pub fn note(&self, note: String) {
        let mut news = self.news.lock();
        match news.notes.len() {
            _ if news.notes.contains(&note) => {}
            MAX_NOTES => news.dropped_notes += 1,
            _ => news.notes.push(note),
        }
    }

    pub(super) fn passed_signal(&self, name: &str) {
        *self.news.lock().passed_signals.entry(name.to_owned()).or_default() += 1;
    }

    pub(super) fn child_ended(&self, child: &Process, exit: &Exit) {
        self.news.lock().children.entry(exit.to_string()).or_insert((0, child.clone())).0 += 1;
    }

    pub fn take_notes(&self) -> Vec<String> {
        let News { mut notes, dropped_notes, passed_signals, children } = std::mem::take(&mut *self.news.lock());
        notes.extend((dropped_notes > 0).then(|| format!("{} left out", text::count(dropped_notes, "more note"))));
        let signals: Vec<_> = passed_signals.iter().map(|(name, count)| format!("{name} x{count}")).collect();
        notes.extend(
            (!signals.is_empty()).then(|| {
                format!("signals passed to the program, which handles or ignores them: {}", signals.join(", "))
            }),
        );
        let ending = |(how, (count, child)): (&String, &(u64, Process))| {
            if *count == 1 { format!("{child} {how}") } else { format!("{count} {how}") }
        };
        let endings: Vec<_> = children.iter().map(ending).collect();
        notes.extend(
            (!endings.is_empty()).then(|| format!("child processes: {}", text::clip(&endings.join("; "), 400))),
        );
        notes
    }
}
