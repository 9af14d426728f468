//! What the processes of one run have to tell the user, kept until a reply takes it.

use crate::model::{ChildrenEnded, Exit, LogEntry, Note, Output, Process, Stream, text};
use parking_lot::Mutex;
use std::collections::BTreeMap;

const MAX_NOTES: usize = 8;

#[derive(Default)]
pub struct Bulletin {
    /// The rows of logpoints and traces.
    pub log: Mutex<Output>,
    unread: Mutex<Unread>,
    noted_once: Mutex<Vec<Note>>,
}

#[derive(Default)]
struct Unread {
    notes: Vec<Note>,
    dropped_notes: usize,
    passed_signals: BTreeMap<String, u64>,
    children: Vec<ChildrenEnded>,
}

impl Bulletin {
    pub fn note(&self, note: Note) {
        let mut unread = self.unread.lock();
        if unread.notes.contains(&note) {
            return;
        }
        if unread.notes.len() == MAX_NOTES {
            unread.dropped_notes += 1;
        } else {
            unread.notes.push(note);
        }
    }

    /// Notes something unless it has been noted in this run.
    pub fn note_once(&self, note: Note) {
        let mut noted = self.noted_once.lock();
        if !noted.contains(&note) {
            noted.push(note.clone());
            drop(noted);
            self.note(note);
        }
    }

    pub fn passed_signal(&self, name: &str) {
        *self.unread.lock().passed_signals.entry(name.to_owned()).or_default() += 1;
    }

    pub fn child_ended(&self, child: &Process, exit: &Exit) {
        let children = &mut self.unread.lock().children;
        match children.iter_mut().find(|ended| ended.exit == *exit) {
            Some(ended) => ended.count += 1,
            None => children.push(ChildrenEnded { exit: exit.clone(), count: 1, first: child.clone() }),
        }
    }

    pub fn write_log(&self, entry: &LogEntry<'_>) {
        let line = format!("{}\n", text::one_line(&entry.to_string()));
        self.log.lock().push(Stream::Stdout, line.as_bytes());
    }

    pub fn take_notes(&self) -> Vec<Note> {
        let Unread { mut notes, dropped_notes, passed_signals, children } = std::mem::take(&mut *self.unread.lock());
        if dropped_notes > 0 {
            notes.push(Note::NotesLeftOut(dropped_notes));
        }
        if !passed_signals.is_empty() {
            notes.push(Note::SignalsPassed(passed_signals));
        }
        if !children.is_empty() {
            notes.push(Note::ChildrenEnded(children));
        }
        notes
    }
}
