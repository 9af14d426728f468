//! Turning what the user typed into a breakpoint, and catching mistakes while they are cheap.

use super::Session;
use super::breakpoints::{Action, Breakpoint, Role, Spec, Target};
use crate::backend::Site;
use crate::model::*;
use crate::symbols::{Modules, Symbol, Type, is_library_source, source};
use crate::values::expression::{self, Expr, ParseError};
use crate::values::{Evaluator, Failure, FrameScope, Memory, Reader};
use std::path::{Path, PathBuf};

const MAX_MOVED_LINES: usize = 50;

/// Stands in for a program that has not got there yet, so that an expression's names and members can be checked.
pub(super) struct Zeros;

impl Memory for Zeros {
    fn read(&self, _address: u64, length: usize) -> Vec<u8> {
        vec![0; length]
    }

    fn format(&self, _ty: &Type, _address: u64) -> Option<String> {
        None
    }
}

fn source_files(modules: &Modules) -> impl Iterator<Item = &PathBuf> {
    modules.own().filter_map(|(_, image)| image.debug_info()).flat_map(|info| info.files())
}

impl Session {
    /// The one source file that `typed` means, if the program has any of that name.
    pub fn source_file(&self, typed: &str) -> Result<Option<PathBuf>> {
        let modules = self.modules();
        match source::matching(typed, source_files(&modules))[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.clone())),
            ref several => {
                let listed: Vec<_> = several.iter().take(8).map(|file| file.to_string_lossy()).collect();
                refuse!("{typed} could be any of {}; give more of the path", listed.join(", "))
            }
        }
    }

    /// The name by which the debugger finds exactly that file, wherever it was built.
    fn debugger_file_name(&self, typed: &str) -> Result<String> {
        let Some(file) = self.source_file(typed)? else {
            let is_elsewhere = Path::new(typed).is_absolute() || typed.contains(':') || typed.starts_with("..");
            return Ok(if is_elsewhere { typed.rsplit('/').next().unwrap_or(typed) } else { typed }.to_owned());
        };
        let modules = self.modules();
        let namesakes: Vec<_> = source_files(&modules)
            .filter(|other| {
                other.file_name() == file.file_name()
                    && other.canonicalize().ok().is_none_or(|real| Some(real) != file.canonicalize().ok())
                    && **other != file
            })
            .collect();
        let parts: Vec<_> = file.components().collect();
        let mut endings = (0..parts.len()).rev().map(|start| parts[start..].iter().collect::<PathBuf>());
        Ok(endings
            .find(|ending| namesakes.iter().all(|other| !other.ends_with(ending)))
            .unwrap_or(file)
            .to_string_lossy()
            .into_owned())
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
        match expression::parse(text) {
            Ok(Expr::Assign(..)) => {
                refuse!("`{text}` assigns, and would change the program at every hit; did you mean ==?")
            }
            Err(ParseError::Malformed) => refuse!("`{text}` is not a complete expression"),
            parsed => Ok(parsed.ok()),
        }
    }

    /// Refuses an expression that is sure to fail at every one of `sites`.
    pub(super) fn check_expression(&self, text: &str, sites: &[u64]) -> Result<()> {
        let Some(parsed) = Self::parse_passive(text)? else { return Ok(()) };
        let mistakes: Vec<_> = sites.iter().map(|site| self.mistake_at(&parsed, *site)).collect();
        match mistakes.iter().all(Option::is_some).then(|| mistakes.into_iter().flatten().next()).flatten() {
            Some(mistake) => refuse!("`{text}` cannot be evaluated there: {mistake}"),
            None => Ok(()),
        }
    }

    fn mistake_at(&self, parsed: &Expr, site: u64) -> Option<String> {
        // After a run, the debugger may still give the addresses that the process had.
        let modules = [self.modules(), self.modules.clone()]
            .into_iter()
            .find(|modules| modules.at(site).is_some_and(|module| !module.scopes_at(site).is_empty()))?;
        let (module, reader) = (modules.at(site)?, Reader::new(&Zeros, &modules));
        let mistake_in = |frame: FrameScope<'_>| {
            // A library's global, a function or a macro is not in our index, but the debugger may know it.
            let is_known_elsewhere = |name: &str| {
                name == "errno"
                    || modules.own().any(|(_, image)| {
                        image.mentions(|symbol| symbol.split(|byte| *byte == b'@').next() == Some(name.as_bytes()))
                    })
                    || name.chars().all(|c| !c.is_lowercase()) && name.len() > 1
                    || name.starts_with("std::")
                    || modules.own().any(|(_, image)| {
                        image
                            .symbols()
                            .iter()
                            .any(|symbol| symbol.is_function && symbol.mangled.contains(name) && symbol.name() == name)
                    })
            };
            let is_unknown =
                |name: &&str| matches!(frame.lookup(name), Err(Failure::UnknownName(_))) && !is_known_elsewhere(name);
            if let Some(name) = parsed.names().into_iter().find(is_unknown) {
                return Some(format!(
                    "there is no `{name}` in {}{}",
                    frame.scope.name(),
                    text::suggestion(&frame.similar_names(name))
                ));
            }
            let mut parts = vec![parsed];
            while let Some(part) = parts.pop() {
                match (part, Evaluator::new(&frame).evaluate(part)) {
                    (Expr::Binary("&&" | "||", left, right), _) => parts.extend([&**left, &**right]),
                    (_, Err(Failure::UnknownMember(mistake))) if mistake.ends_with('?') => return Some(mistake),
                    _ => {}
                }
            }
            None
        };
        let scopes = module.scopes_at(site);
        let mistakes: Option<Vec<_>> = scopes
            .iter()
            .map(|scope| mistake_in(FrameScope::new(&reader, module.clone(), scope.clone(), |_| Some(1 << 20))))
            .collect();
        mistakes?.pop()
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
        let is_library = |symbol: &Symbol| {
            ["_ZNSt", "_ZSt", "_ZNKSt", "_ZN9__gnu_cxx", "_ZNK9__gnu_cxx", "_ZNSa", "_GLOBAL_"]
                .iter()
                .any(|start| symbol.mangled.starts_with(start))
        };
        modules.own().flat_map(move |(module, image)| {
            let functions = image.symbols().iter().filter(move |symbol| symbol.is_function && !is_library(symbol));
            functions.map(|symbol| (symbol.name(), symbol.address.wrapping_add(module.bias())))
        })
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
