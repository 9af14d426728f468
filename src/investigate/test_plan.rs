//! From a program or a build folder and the name of a test, to the runs that make that test.

use super::ctest::{self, CtestEntry};
use crate::frameworks::{Framework, RUNS_DISABLED};
use crate::instance::Program;
use crate::model::{ALL_TESTS, ListedTest, Result, RunSettings, Sink, TestError, TestSelection};
use crate::os;
use crate::symbols::Image;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// For all the programs of one plan together.
const LISTING_LIMIT: Duration = Duration::from_secs(15);
const NEAREST: usize = 3;

#[derive(Clone, PartialEq)]
pub struct PlannedRun {
    pub program: String,
    pub settings: RunSettings,
    /// The properties that CTest would go by, and we do not.
    pub unapplied: Vec<&'static str>,
}

/// The executable that has the tests. It may be an argument of a wrapper.
pub struct TestExecutable {
    path: PathBuf,
    pub framework: &'static Framework,
    /// Where its own arguments begin among the run's.
    first_argument: usize,
}

struct Planner<'a> {
    search_path: &'a OsStr,
    asked: &'a str,
    deadline: Instant,
    listings: HashMap<PathBuf, Arc<[ListedTest]>>,
    /// Looking through a file's symbols takes long enough to matter for a thousand of CTest's entries.
    frameworks: HashMap<PathBuf, Option<&'static Framework>>,
}

/// There is at least one run. There are more only for a filter on a build folder.
pub fn plan(program: &str, settings: RunSettings, asked: Option<&str>, search_path: &OsStr) -> Result<Vec<PlannedRun>> {
    let folder = std::path::absolute(settings.cwd.clone().unwrap_or_default().join(program)).unwrap_or_default();
    let run = PlannedRun { program: program.to_owned(), settings, unapplied: Vec::new() };
    let Some(asked) = asked else {
        if !ctest::is_build_folder(&folder) {
            return Ok(vec![run]);
        }
        let entries = ctest::entries(&folder, search_path)?;
        let first = entries.iter().take(NEAREST).map(|entry| entry.name.clone()).collect();
        return Err(TestError::NotNamed { folder, first, count: entries.len() }.into());
    };
    if run.settings.command_line.stdout != Sink::Captured {
        return Err(TestError::OutputRedirected.into());
    }
    let mut planner = Planner::new(search_path, asked);
    if ctest::is_build_folder(&folder) {
        return planner.plan_folder(&ctest::entries(&folder, search_path)?, &run.settings);
    }
    let found = Program::find(program, run.settings.cwd.as_deref(), search_path)?;
    if planner.executable_of(&run).is_none() && !(found.is_wrapper() && asked == ALL_TESTS) {
        return Err(TestError::NoFramework { program: found.name(), is_wrapper: found.is_wrapper() }.into());
    }
    match planner.selecting(run) {
        Some(run) => Ok(vec![run]),
        None => Err(planner.no_such_test(&[]).into()),
    }
}

/// The framework of a program, or of one that it is given as an argument.
pub fn framework_of(program: &Path, settings: &RunSettings) -> Option<&'static Framework> {
    let run = PlannedRun {
        program: program.to_string_lossy().into_owned(),
        settings: settings.clone(),
        unapplied: Vec::new(),
    };
    Some(Planner::new(OsStr::new(""), ALL_TESTS).executable_of(&run)?.framework)
}

/// The few of `names` that are most like `asked`, however unlike that is.
pub fn nearest<'n>(asked: &str, names: impl IntoIterator<Item = &'n str>) -> Vec<String> {
    let asked = asked.trim_matches('*').to_lowercase();
    let mut ranked = Vec::new();
    for name in names {
        let lowered = name.to_lowercase();
        let likeness = strsim::sorensen_dice(&asked, &lowered) + f64::from(u8::from(lowered.contains(&asked)));
        ranked.push((likeness, name));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked.dedup();
    ranked.into_iter().take(NEAREST).map(|(_, name)| name.to_owned()).collect()
}

impl<'a> Planner<'a> {
    fn new(search_path: &'a OsStr, asked: &'a str) -> Self {
        let deadline = Instant::now() + LISTING_LIMIT;
        Self { search_path, asked, deadline, listings: HashMap::new(), frameworks: HashMap::new() }
    }

    fn executable_of(&mut self, run: &PlannedRun) -> Option<TestExecutable> {
        let cwd = run.settings.cwd.as_deref();
        let program = Program::find(&run.program, cwd, self.search_path).ok()?;
        let mut paths = vec![program.image.path.clone()];
        // A program of the user's own is no wrapper, whatever files it is given.
        if program.is_wrapper() || !program.image.has_debug_info() {
            for word in &run.settings.command_line.words {
                paths.push(std::path::absolute(cwd.unwrap_or(Path::new("")).join(word)).unwrap_or_default());
            }
        }
        for (first_argument, path) in paths.into_iter().enumerate() {
            let recognise = || Image::open(&path)?.test_framework();
            if let Some(framework) = *self.frameworks.entry(path.clone()).or_insert_with(recognise) {
                return Some(TestExecutable { path, framework, first_argument });
            }
        }
        None
    }

    /// It is empty if the program does not list its tests.
    fn listing(&mut self, executable: &TestExecutable, settings: &RunSettings) -> Arc<[ListedTest]> {
        if let Some(known) = self.listings.get(&executable.path) {
            return known.clone();
        }
        let mut listed = Vec::new();
        for flags in executable.framework.listings {
            let mut command = Command::new(&executable.path);
            command.args(*flags).env("PATH", self.search_path).envs(&settings.env);
            command.current_dir(
                std::env::current_dir().unwrap_or_default().join(settings.cwd.clone().unwrap_or_default()),
            );
            match os::output_of(&command, self.deadline.saturating_duration_since(Instant::now())) {
                Ok(output) => listed = (executable.framework.read_listing)(&output.stdout),
                Err(error) => tracing::debug!("{} did not list its tests: {error}", executable.path.display()),
            }
            if !listed.is_empty() {
                break;
            }
        }
        self.listings.entry(executable.path.clone()).or_insert(listed.into()).clone()
    }

    /// The run with `flags` among its test program's arguments.
    fn with_flags(&mut self, mut run: PlannedRun, flags: Vec<String>) -> PlannedRun {
        let executable = self.executable_of(&run);
        let listed = executable.as_ref().map(|executable| self.listing(executable, &run.settings)).unwrap_or_default();
        let own_start = executable.as_ref().map_or(0, |executable| executable.first_argument);
        let mut words = run.settings.command_line.words.clone();
        // What follows `--` is for the tests themselves.
        let end = (own_start..words.len()).find(|at| words[*at] == "--").unwrap_or(words.len());
        words.splice(end..end, flags);
        run.settings.test = Some(TestSelection { asked: self.asked.to_owned(), words, listed });
        run.settings.follow_children |= own_start > 0 && os::CAN_FOLLOW;
        run
    }

    /// `None` if the program is sure to have no such test.
    fn selecting(&mut self, run: PlannedRun) -> Option<PlannedRun> {
        let Some(executable) = self.executable_of(&run) else {
            return (self.asked == ALL_TESTS).then(|| self.with_flags(run, Vec::new()));
        };
        let framework = executable.framework;
        let listed = self.listing(&executable, &run.settings);
        let flags = match (framework.flags_for_name)(self.asked, &listed) {
            _ if self.asked == ALL_TESTS => (framework.flags)(None),
            Some(flags) => flags,
            None if listed.is_empty() || self.asked.contains(|c| framework.filter_signs.contains(c)) => {
                (framework.flags)(Some(self.asked))
            }
            None => return None,
        };
        Some(self.with_flags(run, flags))
    }

    fn no_such_test(&self, entries: &[CtestEntry]) -> TestError {
        let listed = self.listings.values().flat_map(|listed| listed.iter()).map(|test| test.name.as_str());
        let mut names: Vec<&str> = entries.iter().map(|entry| entry.name.as_str()).chain(listed).collect();
        names.sort_unstable();
        names.dedup();
        let unbuilt = entries.iter().filter(|entry| entry.command.is_empty()).count();
        TestError::NoSuchTest {
            asked: self.asked.to_owned(),
            unbuilt,
            count: names.len(),
            nearest: nearest(self.asked, names),
        }
    }

    fn plan_folder(&mut self, entries: &[CtestEntry], given: &RunSettings) -> Result<Vec<PlannedRun>> {
        if let Some(entry) = entries.iter().find(|entry| entry.name == self.asked) {
            let run = run_of(entry, given).ok_or_else(|| TestError::NotBuilt(entry.name.clone()))?;
            return Ok(vec![self.with_flags(run, Vec::new())]);
        }
        let mut whole_runs = Vec::new();
        for run in entries.iter().filter(|entry| !entry.is_disabled).filter_map(|entry| run_of(entry, given)) {
            let whole = self.without_selection(run);
            if !whole_runs.contains(&whole) {
                whole_runs.push(whole);
            }
        }
        let mut runs: Vec<PlannedRun> = whole_runs.into_iter().filter_map(|run| self.selecting(run)).collect();
        let has_it = |run: &PlannedRun| {
            run.settings.test.iter().flat_map(|test| test.listed.iter()).any(|test| test.name == self.asked)
        };
        if runs.iter().any(has_it) {
            runs.retain(has_it);
        }
        if runs.is_empty() { Err(self.no_such_test(entries).into()) } else { Ok(runs) }
    }

    /// CMake's test discovery makes an entry for each test, and those differ only in the argument that names it.
    fn without_selection(&mut self, mut run: PlannedRun) -> PlannedRun {
        let Some(executable) = self.executable_of(&run) else { return run };
        let listed = self.listing(&executable, &run.settings);
        let names_test = |word: &str| {
            let word = word.replace('\\', "");
            let value = word.split_once('=').filter(|_| word.starts_with('-')).map_or(&word[..], |(_, value)| value);
            listed.iter().any(|test| test.name == value) || word == RUNS_DISABLED
        };
        let words = &mut run.settings.command_line.words;
        let own = words.split_off(executable.first_argument);
        words.extend(own.into_iter().filter(|word| !names_test(word)));
        run
    }
}

/// What the user has given adds to what CTest says. `None` if the program has not been built.
fn run_of(entry: &CtestEntry, given: &RunSettings) -> Option<PlannedRun> {
    let (program, words) = entry.command.split_first()?;
    let mut settings = given.clone();
    settings.command_line.words = [words, &given.command_line.words].concat();
    settings.cwd = Some(entry.cwd.clone());
    settings.env = entry.env.clone().into_iter().chain(given.env.clone()).collect();
    if let Some(input) = &mut settings.command_line.stdin {
        *input = std::path::absolute(given.cwd.clone().unwrap_or_default().join(&input)).ok()?;
    }
    Some(PlannedRun { program: program.clone(), settings, unapplied: entry.unapplied.clone() })
}
