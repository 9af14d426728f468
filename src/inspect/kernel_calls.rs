//! Where a program makes a system call of some name, and what it is about to ask for there.

use super::inspector::Inspector;
use crate::model::{BreakpointError, Cell, DecodedCall, FrameRef, Result, Shown, Syscall, text};
use crate::platform::{Platform, System, argument_kinds};
use crate::symbols::{KernelCallSite, Modules};
use std::ops::Range;

/// The recorder can take the place of these functions, so they are met at their entries. Each makes one kind of call.
const WRAPPERS: [(&str, &str); 5] =
    [("read", "read"), ("write", "write"), ("pread64", "pread64"), ("pwrite64", "pwrite64"), ("lseek", "lseek64")];
const HIGHEST_NUMBER: u64 = 1024;
const CURRENT_FOLDER: i32 = -100;
const SHOWN_BYTES: usize = 60;
const MAX_PATH: usize = 4096;
const MAX_PIECES: u64 = 1024;

pub fn call_number(platform: Platform, name: &str) -> Result<u64> {
    let processor =
        platform.processor().filter(|own| own.kernel_calls().is_some() && platform.system() == Some(System::Linux));
    let processor = processor.ok_or(BreakpointError::NoKernelEvents)?;
    let names = || (0..HIGHEST_NUMBER).filter_map(|number| Some((number, processor.syscall_name(number)?)));
    let unknown = || BreakpointError::NoSuchSystemCall {
        name: name.to_owned(),
        similar: text::nearest(name, names().map(|own| own.1)),
    };
    Ok(names().find(|(_, known)| *known == name).ok_or_else(unknown)?.0)
}

/// Those that may make the call, in the C library and in the user's own code.
pub fn call_sites(modules: &Modules, name: &str) -> Result<Vec<KernelCallSite>> {
    let number = call_number(modules.platform(), name)?;
    let code_of = |function: &str| {
        let entry = modules.libc_symbol(function)?;
        modules.at(entry)?.unwound_function_at(entry)
    };
    let wrapper: Option<Range<u64>> =
        WRAPPERS.iter().find(|(call, _)| *call == name).and_then(|(_, function)| code_of(function));
    let general = code_of("syscall");
    let mut sites = Vec::new();
    if let Some(Range { start, .. }) = wrapper {
        sites.push(KernelCallSite { address: start, number: Some(number), approaches: vec![start] });
    }
    for module in modules.all().iter().filter(|module| !module.is_system || module.name().starts_with("libc.")) {
        for site in module.kernel_calls() {
            let is_in = |code: &Option<Range<u64>>| code.as_ref().is_some_and(|code| code.contains(&site.address));
            // A newer C library has one instruction for all calls that can be cancelled, which a wrapper leads to.
            let may_be_it = site.number.map_or(wrapper.is_none() || is_in(&general), |own| own == number);
            if may_be_it && !is_in(&wrapper) {
                sites.push(site);
            }
        }
    }
    Ok(sites)
}

impl Inspector<'_> {
    /// For a thread at one of [`call_sites`].
    pub fn kernel_call(&self, top: FrameRef) -> Option<Syscall> {
        let calls = self.platform().processor()?.kernel_calls()?;
        let pc = self.pc(top)?;
        if self.modules().at(pc)?.code(pc, calls.instruction.len() as u64)? == calls.instruction {
            return calls.call(&|register| self.register(top, register));
        }
        let (name, _) = WRAPPERS.iter().find(|(_, function)| self.modules().libc_symbol(function) == Some(pc))?;
        let mut args = [0; 6];
        for (index, argument) in args.iter_mut().enumerate().take(4) {
            *argument = self.argument_at_entry(top, index)?;
        }
        Some(Syscall { number: call_number(self.platform(), name).ok()?, args })
    }

    pub fn name_of_call(&self, call: &Syscall) -> Option<&'static str> {
        self.platform().processor()?.syscall_name(call.number)
    }

    pub fn decoded(&self, call: &Syscall) -> DecodedCall {
        let name = self.name_of_call(call).unwrap_or("syscall");
        let reader = self.reader();
        let mut arguments = Vec::new();
        for (index, kind) in argument_kinds(name).chars().enumerate() {
            let value = call.args[index];
            arguments.push(match kind {
                'd' if value as i32 == CURRENT_FOLDER => "AT_FDCWD".into(),
                'd' | 'i' => (value as i32).to_string(),
                'n' => (value as i64).to_string(),
                'o' if value as u32 == 0 => "0".into(),
                'o' => format!("0{:o}", value as u32),
                'p' | 'b' if reader.up_to(value, 1).is_empty() => format!("{value:#x}"),
                'p' => text::quote_value(&reader.c_string(value, MAX_PATH)),
                'b' => {
                    let length = call.args[index + 1] as usize;
                    let shown = text::quote_value(&reader.up_to(value, length.min(SHOWN_BYTES)));
                    if length > SHOWN_BYTES { shown + "..." } else { shown }
                }
                '.' => "...".into(),
                _ => format!("{value:#x}"),
            });
        }
        DecodedCall { name, arguments }
    }

    /// The first cells of a trace's row: the call, and the frame that has made it.
    pub fn cells_of_call(&self, at: FrameRef, call: &DecodedCall) -> [Cell; 2] {
        let caller = self.frame(at).map(|frame| {
            match frame.place.as_ref().and_then(|own| Some((own.file.file_name()?, own.line))) {
                Some((file, line)) => format!("{} at {}:{line}", frame.name(), file.display()),
                None => frame.name().to_owned(),
            }
        });
        [Ok(call.to_string()), caller].map(|text| Cell(text.map(Shown::leaf)))
    }

    /// The memory that the call is about to write out.
    pub fn written_by(&self, call: &Syscall) -> Vec<Range<u64>> {
        let reader = self.reader();
        let piece = |index: u64| {
            let start = reader.word_at(call.args[1], 2 * index as i64).ok()?;
            Some(start..start.checked_add(reader.word_at(call.args[1], 2 * index as i64 + 1).ok()?)?)
        };
        match self.name_of_call(call) {
            Some("write") => std::iter::once(call.args[1]..call.args[1].saturating_add(call.args[2])).collect(),
            Some("writev") => (0..call.args[2].min(MAX_PIECES)).map_while(piece).collect(),
            _ => Vec::new(),
        }
    }
}
