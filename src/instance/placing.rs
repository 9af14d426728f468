//! Turning what the user typed into a breakpoint, and catching mistakes while they are cheap.

use super::Session;
use super::breakpoints::{Action, Breakpoint, Role, Spec, Target};
use crate::backend::Site;
use crate::inspect::checking;
use crate::inspect::places::{self, source_files};
use crate::model::*;
use crate::symbols::{Modules, is_library_source};
use crate::values::expression::Expr;
use std::path::PathBuf;

const MAX_MOVED_LINES: usize = 50;

impl Session {
    /// The one source file that `typed` means, if the program has any of that name.
    pub fn source_file(&self, typed: &str) -> Result<Option<PathBuf>> {
        places::source_file(&self.modules(), typed)
    }

    /// The name by which the debugger finds exactly that file, wherever it was built.
    fn debugger_file_name(&self, typed: &str) -> Result<String> {
        places::debugger_file_name(&self.modules(), typed)
    }

    /// Reads a location. A bare line number is in the file of the selected frame.
    pub fn resolve(&self, typed: &str) -> Result<Location> {
        Ok(match Location::parse(typed)? {
            Location::Line { file, line } if file.is_empty() => {
                let place = self.paused().ok().and_then(|paused| paused.frame(self.focus).ok()?.place);
                let file = place.context(format!("which file is line {line} in? Write it as FILE:{line}"))?.file;
                Location::Line { file: self.debugger_file_name(&file.to_string_lossy())?, line }
            }
            Location::Line { file, line } => Location::Line { file: self.debugger_file_name(&file)?, line },
            Location::Function { name, file: Some(file) } => {
                Location::Function { name, file: Some(self.debugger_file_name(&file)?) }
            }
            Location::Function { name, .. } if name.contains('.') && self.source_file(&name)?.is_some() => {
                refuse!("`{name}` is a file; add a line, as in {name}:12")
            }
            other => other,
        })
    }

    /// Adds a breakpoint at `spec.typed`, also while the program runs. One that cannot work is refused.
    pub fn place(&mut self, mut spec: Spec, role: Role) -> Result<BreakpointId> {
        if !self.shared.status().is_live() {
            self.reload_if_changed()?;
        }
        let location = self.resolve(&spec.typed)?;
        spec.target = Target::Code(location.clone());
        self.halted(|session| {
            if let Location::Address(address) = location
                && session.shared.status().is_live()
                && session.backend()?.read_memory(address, 1)?.is_empty()
            {
                refuse!("there is no code at {address:#x}");
            }
            let id = session.add(spec, role)?;
            session.move_to_code(id)?;
            session.check_placed(id, &location).map(|()| id).inspect_err(|_| drop(session.retract(id)))
        })
    }

    /// GDB moves a breakpoint between two functions into the next one. LLDB has to be asked line by line.
    fn move_to_code(&mut self, id: BreakpointId) -> Result<()> {
        let unbound = self.breakpoint(id).filter(|breakpoint| breakpoint.sites.is_empty());
        let Some(Target::Code(Location::Line { file, line })) =
            unbound.map(|breakpoint| breakpoint.spec.target.clone())
        else {
            return Ok(());
        };
        for line in (line..).skip(1).take(if self.source_file(&file)?.is_some() { MAX_MOVED_LINES } else { 0 }) {
            self.uninstall(id)?;
            self.table.entries.entry(id).and_modify(|breakpoint| {
                breakpoint.spec.target = Target::Code(Location::Line { file: file.clone(), line })
            });
            self.install(id)?;
            if self.breakpoint(id).is_some_and(|breakpoint| !breakpoint.sites.is_empty()) {
                break;
            }
        }
        Ok(())
    }

    fn check_placed(&self, id: BreakpointId, location: &Location) -> Result<()> {
        let Some(breakpoint) = self.breakpoint(id) else { return Ok(()) };
        if let Location::Line { file, line } = location
            && breakpoint.sites.is_empty()
            && self.source_file(file)?.is_some()
        {
            refuse!("the debugger finds no code at or after line {line} of {file}; if you edited it, rebuild");
        }
        let is_at_risk = self.shared.status().mode != Mode::Launch && !matches!(location, Location::Address(_));
        let mut libraries = breakpoint.sites.iter().filter_map(|site| self.modules.at(site.address));
        if let Some(library) = libraries.find(|module| module.is_replaced() && is_at_risk) {
            refuse!(
                "{} was replaced after the process loaded it, so a breakpoint in it could damage the code; restart the process",
                library.name()
            );
        }
        let (values, until): (&[String], _) = match &breakpoint.spec.action {
            Action::Log(expressions) => (expressions, None),
            Action::Trace(trace) => (&trace.expressions, trace.until.as_ref()),
            _ => (&[], None),
        };
        let sites: Vec<u64> = breakpoint
            .sites
            .iter()
            .filter(|_| !matches!(location, Location::Throw(_) | Location::Catch(_)))
            .map(|site| site.address)
            .take(20)
            .collect();
        breakpoint
            .spec
            .condition
            .iter()
            .chain(until)
            .chain(values)
            .try_for_each(|text| self.check_expression(text, &sites))
    }

    /// Reads an expression that is evaluated at every hit. `None` if only the debugger can.
    pub fn parse_passive(text: &str) -> Result<Option<Expr>> {
        checking::parse_passive(text)
    }

    /// Refuses an expression that is sure to fail at every one of `sites`.
    pub(super) fn check_expression(&self, text: &str, sites: &[u64]) -> Result<()> {
        checking::check_expression(&[&self.modules(), &self.modules], text, sites)
    }

    /// The first place in the code that a location stands for.
    fn first_site(&mut self, typed: &str) -> Result<Site> {
        let id = self.place(Spec::typed(typed)?, Role::Waypoint)?;
        let site = self.breakpoint(id).map(|breakpoint| {
            breakpoint.sites.first().cloned().ok_or_else(|| Error::Refused(self.why_unbound(breakpoint)))
        });
        self.halted(|session| session.remove(id))?;
        site.context("the location went away")?
    }

    /// An address inside the function.
    pub fn function_address(&mut self, name: &str) -> Result<u64> {
        self.first_site(name).map(|site| site.address)
    }

    /// The source line that a location stands for, and an address in the module that was built from it.
    pub fn find_place(&mut self, typed: &str) -> Result<(Place, u64)> {
        let (file, line) = match Location::parse(typed)? {
            Location::Line { file, line } if !file.is_empty() => (file, line),
            _ => (typed.to_owned(), 1),
        };
        if let Some(file) = self.source_file(&file)? {
            let start = self.modules().all().first().map_or(0, |module| module.range.start);
            return Ok((self.relocated(&Place { file, line }), start));
        }
        let site = self.first_site(typed)?;
        Ok((
            self.relocated(&site.place.context(format!("{typed} has no source lines; use debug_disassemble"))?),
            site.address,
        ))
    }

    /// The user's functions, with their plain names.
    pub fn functions(modules: &Modules) -> impl Iterator<Item = (String, u64)> {
        places::functions(modules)
    }

    /// Why a breakpoint has no place in the code that is loaded, with the nearest real names.
    pub fn why_unbound(&self, breakpoint: &Breakpoint) -> String {
        let modules = self.last_modules();
        if self.program.as_ref().is_some_and(|program| program.is_wrapper()) {
            return "the program is a wrapper, and has not started code that has this place".into();
        }
        match &breakpoint.spec.target {
            Target::Code(Location::Function { name, file: Some(file) }) => {
                format!("no function `{name}` is loaded from `{file}`")
            }
            Target::Code(Location::Function { name, .. }) => {
                let near = text::nearest(
                    name.split('(').next().unwrap_or(name),
                    Self::functions(&modules).map(|(name, _)| name),
                );
                format!("no function `{name}` is loaded{}", text::suggestion(&near))
            }
            Target::Code(Location::Line { file, .. }) => {
                let names = source_files(&modules)
                    .filter(|file| !is_library_source(file))
                    .filter_map(|file| file.file_name()?.to_str());
                format!(
                    "no code from `{file}` is loaded{}",
                    text::suggestion(&text::nearest(file.rsplit('/').next().unwrap_or(file), names))
                )
            }
            _ => "the C++ runtime is not loaded".into(),
        }
    }
}
