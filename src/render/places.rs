//! Places, frames and threads in few words.

use super::advice::BACKTRACE_FROM;
use super::words::{join, number_ranges};
use crate::investigate::stack::{Group, StackEntry};
use crate::model::text::clip;
use crate::model::{Frame, Place, Thread, Variable};
use crate::symbols::is_library_source;
use std::path::{Path, PathBuf};

/// Writes paths. One outside the working folder is given in full once, and by its name after that.
#[derive(Default)]
pub struct Places {
    named: Vec<PathBuf>,
}

/// Writes the names of a list of functions, less a scope that most of them are in. Tools take the rest of a name.
#[derive(Default)]
pub struct ShortNames {
    scope: String,
}

impl ShortNames {
    pub fn among<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Self {
        const FEW: usize = 8;
        let count = names.clone().count();
        let is_usual = |scope: &&str| names.clone().filter(|name| name.starts_with(scope)).count() * 4 > count * 3;
        let scope = names.clone().take(FEW).filter_map(|name| Some(&name[..name.find("::")? + 2])).find(is_usual);
        Self { scope: scope.filter(|_| count > FEW).unwrap_or_default().to_owned() }
    }

    pub fn of(&self, name: &str) -> String {
        clip(name.strip_prefix(&self.scope).unwrap_or(name), 80).into_owned()
    }
}

/// Windows takes them too, and an agent need not escape them.
fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl Places {
    /// For a reply that follows one which named `file`.
    pub fn knowing(file: Option<&Path>) -> Self {
        Self { named: file.map(Path::to_owned).into_iter().collect() }
    }

    pub fn file(&mut self, file: &Path) -> String {
        let name = file.file_name().map_or(file, Path::new);
        let is_unique = self.named.iter().all(|other| other == file || other.file_name() != file.file_name());
        if is_library_source(file) || (self.named.iter().any(|named| named == file) && is_unique) {
            return name.display().to_string();
        }
        self.named.push(file.to_owned());
        if let Ok(here) = std::env::current_dir()
            && here.parent().is_some()
            && let Ok(relative) = file.strip_prefix(here)
        {
            return with_slashes(relative);
        }
        with_slashes(file)
    }

    pub fn place(&mut self, place: &Place) -> String {
        format!("{}:{}", self.file(&place.file), place.line)
    }

    /// `at file:line`, or else the address and module.
    pub fn position(&mut self, frame: &Frame) -> String {
        match (&frame.place, frame.module.as_ref().and_then(|module| module.file_name())) {
            (Some(place), _) => format!("at {}", self.place(place)),
            (None, Some(module)) => format!("at {:#x} in {}", frame.pc, module.display()),
            (None, None) => format!("at {:#x}", frame.pc),
        }
    }

    pub fn function(&mut self, frame: &Frame) -> String {
        self.call(frame, &[])
    }

    pub fn call(&mut self, frame: &Frame, arguments: &[Variable]) -> String {
        let argument = |variable: &Variable| Some(format!("{}={}", variable.name, variable.value.as_ref()?));
        let listed = join(arguments.iter().filter_map(argument), ", ");
        let listed = if listed.is_empty() { listed } else { format!("({})", clip(&listed, 200)) };
        format!("{}{listed} {}", clip(frame.name(), 120), self.position(frame))
    }

    /// The first `most` of a chain of coroutines.
    pub fn awaiters(&mut self, chain: &[Frame], most: usize) -> String {
        let mut listed = Vec::new();
        for frame in chain.iter().take(most) {
            listed.push(if frame.place.is_some() { self.function(frame) } else { frame.name().to_owned() });
        }
        if chain.len() > most {
            listed.push(format!("...{} more", chain.len() - most));
        }
        format!("awaited by: {}", listed.join(", "))
    }

    pub fn entry(&mut self, entry: &StackEntry) -> String {
        match entry {
            StackEntry::Frame(frame, arguments) => format!("#{} {}", frame.index, self.call(frame, arguments)),
            StackEntry::Library(inner, outer) => {
                format!("{} {}", span(inner.index, outer.index), library(inner, outer))
            }
            StackEntry::Repeat { first, last, period: 1 } => format!("{} the same again", span(*first, *last)),
            StackEntry::Repeat { first, last, period } => {
                format!("{} repeat the {period} frames before", span(*first, *last))
            }
            StackEntry::Lost { first } => {
                format!("the debugger finds no frame #{first}; there may be callers that it cannot unwind to")
            }
            StackEntry::More { first, recursion: None } => format!("more frames: {}", BACKTRACE_FROM.with(first)),
            StackEntry::More { first, recursion: Some(recursion) } => {
                let mut line = format!("#{first} on: the recursion goes on to about #{}", recursion.depth);
                if let Some(frame) = &recursion.entered_from {
                    line += &format!(", where it was entered from {}", self.function(frame));
                }
                line
            }
        }
    }

    /// Where a group of threads is: in the user's code, and what that has called.
    pub fn group(&mut self, group: &Group) -> String {
        match group.frames.iter().find(|frame| frame.is_user).or(group.frames.first()) {
            Some(frame) if frame.index > 0 => format!(
                "in {} (#{}, calling {})",
                self.function(frame),
                frame.index,
                group.frames[frame.index - 1].name()
            ),
            Some(frame) => format!("in {}", self.function(frame)),
            None => "its stack could not be read, or time ran out".into(),
        }
    }
}

pub fn span(first: usize, last: usize) -> String {
    if first == last { format!("#{first}") } else { format!("#{first}-{last}") }
}

/// The innermost function of a run of library frames, and the one through which it was entered.
pub fn library(inner: &Frame, outer: &Frame) -> String {
    let name =
        |frame: &Frame| frame.function.as_ref().map_or(format!("{:#x}", frame.pc), |name| clip(name, 80).into_owned());
    if name(inner) == name(outer) || outer.function.is_none() {
        format!("in {}", name(inner))
    } else {
        format!("in {}, under {}", name(inner), name(outer))
    }
}

/// `thread 3`, or `threads 2-5, 9`.
pub fn threads(threads: &[Thread]) -> String {
    let ids: Vec<_> = threads.iter().map(|thread| thread.id).collect();
    let noun = if threads.len() == 1 { "thread" } else { "threads" };
    format!("{noun} {}", clip(&number_ranges(&ids), 100))
}
