//! Turning what the user typed into a breakpoint, and catching mistakes while they are cheap.

use super::session::Session;
use crate::inspect::{SEARCH_DEPTH, checking, kernel_calls, places};
use crate::model::{
    BreakpointError, BreakpointId, BreakpointSite, Cause, KernelEvent, Location, Mode, Note, Place, Result, TEST_WORD,
    Unbound, text,
};
use crate::monitors::breakpoints::{Action, Breakpoint, Spec, Trigger};
use crate::symbols::{Modules, is_library_source};

const MAX_MOVED_LINES: u32 = 50;
const MAX_CHECKED_SITES: usize = 20;

impl Session {
    /// Adds a breakpoint at `spec.typed`, also while the program runs. One that cannot work is refused.
    pub fn place(&mut self, spec: Spec) -> Result<BreakpointId> {
        self.place_as(spec, true)
    }

    /// The same for an investigation, whose breakpoints the user does not see.
    pub fn place_unlisted(&mut self, spec: Spec) -> Result<BreakpointId> {
        let id = self.place_as(spec, false)?;
        // No reply describes it, as one does a listed breakpoint.
        if let Some((asked, taken)) = self.breakpoint(id).and_then(Breakpoint::moved_line) {
            self.shared.status().family.bulletin.note_once(Note::LineMoved { asked, taken });
        }
        Ok(id)
    }

    fn place_as(&mut self, mut spec: Spec, is_listed: bool) -> Result<BreakpointId> {
        if self.current_run().is_none() {
            self.reload_if_changed()?;
        }
        if let Some(event) = spec.kernel_event() {
            let name = if let KernelEvent::Call(name) = event { name } else { "write" };
            kernel_calls::call_number(self.modules().platform(), name)?;
            let only_stops = matches!(spec.action, Action::Stop | Action::Reach)
                && spec.condition.is_none()
                && spec.ignore_count == 0;
            if matches!(event, KernelEvent::Output(_)) && !only_stops {
                return Err(BreakpointError::OutputOnlyStops.into());
            }
            self.hold()?;
            let id = self.add(spec, is_listed)?;
            return self.finish_adding(id, |session| session.check_expressions_of(id, &[]));
        }
        let location = self.resolve_in(&self.modules(), &spec.typed)?;
        spec.trigger = Trigger::Code(location.clone());
        self.hold()?;
        if let Location::Address(address) = location
            && self.current_run().is_some()
            && self.backend()?.read_memory(address, 1)?.is_empty()
        {
            return Err(BreakpointError::NoCodeAt(address).into());
        }
        let id = self.add(spec, is_listed)?;
        self.finish_adding(id, |session| {
            session.move_to_code(id, &location)?;
            session.check_placed(id, &location)
        })
    }

    /// Reads a location. A bare line number is in the file of the selected frame.
    pub fn resolve_in(&self, modules: &Modules, typed: &str) -> Result<Location> {
        let mut location = Location::parse(typed)?;
        if matches!(location, Location::Function { .. }) {
            location = self.test_location(modules, typed).unwrap_or(location);
        }
        match location {
            Location::Line { file, line } if file.is_empty() => {
                let selected = self.paused().and_then(|inspector| inspector.frame(self.focus()));
                let place =
                    selected.ok().and_then(|frame| frame.place).ok_or(BreakpointError::LineWithoutFile(line))?;
                Ok(Location::Line { file: places::debugger_file_name(modules, &place.file.to_string_lossy())?, line })
            }
            Location::Line { file, line } => {
                Ok(Location::Line { file: places::debugger_file_name(modules, &file)?, line })
            }
            Location::Function { name, file: Some(file) } => {
                Ok(Location::Function { name, file: Some(places::debugger_file_name(modules, &file)?) })
            }
            Location::Function { name, .. } if name.contains('.') && places::source_file(modules, &name)?.is_some() => {
                Err(BreakpointError::FileWithoutLine(name).into())
            }
            other => Ok(other),
        }
    }

    /// A function goes before a test of the same name, unless the name follows the word `test`.
    fn test_location(&self, modules: &Modules, typed: &str) -> Option<Location> {
        let typed = typed.trim();
        let sources = self.source_finder();
        if let Some(location) = sources.test_location(modules, typed) {
            let ending = format!("::{typed}");
            let is_function = places::functions(modules).any(|(name, _)| {
                let name = format!("::{name}");
                // Boost.Test makes a class of each test, and so a constructor.
                name.ends_with(&ending) && !name.ends_with(&ending.repeat(2))
            });
            return if is_function { None } else { Some(location) };
        }
        sources.test_location(modules, typed.strip_prefix(TEST_WORD)?.trim_matches([' ', '"']))
    }

    /// The name of the run's test, if that is one test whose body can be found.
    pub fn own_test(&self) -> Option<&str> {
        Some(self.settings.test.as_ref()?.asked.as_str()).filter(|name| self.has_test_body(name))
    }

    /// That, or else the test at whose failure the program has stopped.
    pub fn test_in_question(&self) -> Option<String> {
        if let Some(own) = self.own_test() {
            return Some(own.to_owned());
        }
        let status = self.shared.status();
        let Cause::TestFailed(failure) = &status.stop()?.cause else { return None };
        Some(failure.test.as_ref()?.name.clone()).filter(|name| self.has_test_body(name))
    }

    fn has_test_body(&self, name: &str) -> bool {
        self.source_finder().test_location(&self.last_modules(), name).is_some()
    }

    /// That of the selected thread, other than `main`.
    pub fn outermost_own_function(&self) -> Option<String> {
        let frames = self.paused().ok()?.frames(self.focus().thread, 0, SEARCH_DEPTH).ok()?;
        frames
            .into_iter()
            .rev()
            .filter(|frame| frame.is_user)
            .filter_map(|frame| frame.function)
            .find(|name| name != "main")
    }

    fn is_bound(&self, id: BreakpointId) -> bool {
        self.breakpoint(id).is_some_and(|breakpoint| !breakpoint.sites.is_empty())
    }

    /// GDB moves a breakpoint between two functions into the next one. LLDB has to be asked line by line.
    fn move_to_code(&mut self, id: BreakpointId, location: &Location) -> Result<()> {
        let Location::Line { file, line } = location else { return Ok(()) };
        let modules = self.modules();
        if self.is_bound(id) || places::source_file(&modules, file)?.is_none() {
            return Ok(());
        }
        for later in line + 1..=line + MAX_MOVED_LINES {
            self.breakpoints.reinstall(id, Some(Location::Line { file: file.clone(), line: later }), &modules)?;
            if self.is_bound(id) {
                return Ok(());
            }
        }
        Err(BreakpointError::NoCodeFromLine { file: file.clone(), line: *line }.into())
    }

    fn check_placed(&self, id: BreakpointId, location: &Location) -> Result<()> {
        let Some(breakpoint) = self.breakpoint(id) else { return Ok(()) };
        let addresses = breakpoint.sites.iter().map(|site| site.address);
        if self.shared.status().mode != Mode::Launch && !matches!(location, Location::Address(_)) {
            let mut libraries = addresses.clone().filter_map(|address| self.process_modules().at(address));
            if let Some(library) = libraries.find(|module| module.is_replaced()) {
                return Err(BreakpointError::InReplacedLibrary(library.name()).into());
            }
        }
        // At a throw or a catch, expressions are evaluated in the user's frame, which can be any.
        let sites: Vec<u64> = match location {
            Location::Throw(_) | Location::Catch(_) => Vec::new(),
            _ => addresses.take(MAX_CHECKED_SITES).collect(),
        };
        self.check_expressions_of(id, &sites)
    }

    fn check_expressions_of(&self, id: BreakpointId, sites: &[u64]) -> Result<()> {
        let Some(Breakpoint { spec, .. }) = self.breakpoint(id) else { return Ok(()) };
        for expression in spec.condition.iter().chain(spec.until()).chain(spec.columns()) {
            self.check_expression(expression, sites, spec.location())?;
        }
        Ok(())
    }

    /// Refuses an expression that is sure to fail at every one of `sites`.
    pub(super) fn check_expression(&self, text: &str, sites: &[u64], place: Option<&Location>) -> Result<()> {
        // After a run, the debugger may still give the addresses that the process had.
        checking::check_expression(&[&self.modules(), self.process_modules()], text, sites, place)
    }

    /// The first place in the code that a location stands for.
    fn first_site(&mut self, typed: &str) -> Result<BreakpointSite> {
        let id = self.place_unlisted(Spec { action: Action::Reach, ..Spec::typed(typed)? })?;
        let site = self.breakpoint(id).and_then(|breakpoint| breakpoint.sites.first().cloned());
        let why = self.why_unbound(id);
        self.breakpoints.retract(id);
        site.ok_or_else(|| BreakpointError::Unbound(why.unwrap_or(Unbound::NoRuntime)).into())
    }

    /// An address inside the function.
    pub fn function_address(&mut self, name: &str) -> Result<u64> {
        Ok(self.first_site(name)?.address)
    }

    /// The source line that a location stands for, and an address in the module that was built from it.
    pub fn find_place(&mut self, typed: &str) -> Result<(Place, u64)> {
        let (file, line) = match Location::parse(typed)? {
            Location::Line { file, line } if !file.is_empty() => (file, line),
            _ => (typed.to_owned(), 1),
        };
        let modules = self.modules();
        if let Some(file) = places::source_file(&modules, &file)? {
            let start = modules.all().first().map_or(0, |module| module.range.start);
            return Ok((self.source_finder().relocated(&Place { file, line }), start));
        }
        let site = self.first_site(typed)?;
        let place = site.place.ok_or_else(|| BreakpointError::NoSourceLines(typed.to_owned()))?;
        Ok((self.source_finder().relocated(&place), site.address))
    }

    /// Whether the breakpoint's code can run without passing it.
    pub fn is_in_optimised_code(&self, breakpoint: &Breakpoint) -> bool {
        if breakpoint.spec.kernel_event().is_some() {
            return false;
        }
        // After a run, the debugger may give either the addresses of the file or those that the process had.
        let layouts = [self.last_modules(), self.modules()];
        let is_optimised = |address: u64| {
            let scope = |modules: &Modules| {
                modules.at(address).filter(|own| !own.is_system)?.scopes_at(address).last().cloned()
            };
            layouts.iter().find_map(scope).is_some_and(|scope| scope.is_optimised())
        };
        let present = breakpoint.sites.iter().map(|site| site.address).take(MAX_CHECKED_SITES);
        present.chain(breakpoint.first_addresses.iter().copied().take(MAX_CHECKED_SITES)).any(is_optimised)
    }

    /// Why a breakpoint has no place in the code that is loaded. `None` if it has one.
    pub fn why_unbound(&self, id: BreakpointId) -> Option<Unbound> {
        let breakpoint = self.breakpoint(id).filter(|own| own.sites.is_empty() && own.spec.kernel_event().is_none())?;
        if self.program.as_ref().is_some_and(|program| program.is_wrapper()) {
            return Some(Unbound::InWrapper);
        }
        Some(Self::why_not_in(&self.last_modules(), breakpoint.spec.location().cloned()))
    }

    pub fn why_not_in(modules: &Modules, location: Option<Location>) -> Unbound {
        match location {
            Some(Location::Function { name, file: Some(file) }) => Unbound::NoFunctionInFile { name, file },
            Some(Location::Function { name, .. }) => {
                let known = places::functions(modules).map(|(name, _)| name);
                Unbound::NoFunction { similar: text::nearest(name.split('(').next().unwrap_or(&name), known), name }
            }
            Some(Location::Line { file, .. }) => {
                let own_files = places::source_files(modules).filter(|file| !is_library_source(file));
                let known = own_files.filter_map(|file| file.file_name()?.to_str());
                Unbound::NoFile { similar: text::nearest(file.rsplit('/').next().unwrap_or(&file), known), file }
            }
            _ => Unbound::NoRuntime,
        }
    }
}
