//! GDB's breakpoints and watchpoints.

use super::client::{Gdb, console};
use super::mi::quote;
use crate::backend::common::thrower;
use crate::backend::{Breakpoints, Filters, NativeBreakpoint, NativeId};
use crate::model::{Access, BackendError, Location, Result};

impl Gdb {
    fn insert(&self, location: &str) -> Result<NativeBreakpoint> {
        let reply = self.request(&format!("-break-insert -f {location}"))?;
        Ok(self.observed.lock().track(reply.fields.get("bkpt")).ok_or(BackendError::BreakpointNotDescribed)?)
    }
}

impl Breakpoints for Gdb {
    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint> {
        let source = |file: &str| format!("--source {}", quote(file));
        let location = match location {
            Location::Function { name, file } => {
                format!("{} --function {}", file.as_deref().map(source).unwrap_or_default(), quote(name))
            }
            Location::Line { file, line } => format!("{} --line {line}", source(file)),
            Location::Address(address) => format!("*{address:#x}"),
            Location::Throw(_) => format!("--function {}", thrower(self)),
            Location::Catch(_) => "--function __cxa_begin_catch".into(),
        };
        self.insert(&location)
    }

    /// GDB works an expression out again when the program has moved, and leaves a plain address as it is.
    fn set_breakpoint_in_program(&self, _address: u64, from_main: i64) -> Result<NativeBreakpoint> {
        self.insert(&format!("*((char*)&main{from_main:+})"))
    }

    fn filters(&self) -> Option<&dyn Filters> {
        // On Windows a pause starts a thread. If GDB is stepping off a breakpoint just then, it loses the breakpoint.
        if cfg!(windows) { None } else { Some(self) }
    }

    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId> {
        let flag = match access {
            Access::Write => "",
            Access::Read => "-r",
            Access::Any => "-a",
        };
        let reply = self.request(&format!("-break-watch {flag} \"*(char(*)[{size}]){address:#x}\""))?;
        let number = reply.fields.items().find_map(|watchpoint| watchpoint.number("number"));
        Ok(NativeId::Watchpoint(number.ok_or(BackendError::WatchpointNotDescribed)? as u32))
    }

    fn enable(&self, id: NativeId, enabled: bool) -> Result<()> {
        self.observed.lock().triggered_watchpoint.take_if(|number| *number == id.number());
        // The console command, unlike the MI one, reports the change as an event.
        self.execute(&console(&format!("{} {}", if enabled { "enable" } else { "disable" }, id.number())))
    }

    fn delete(&self, id: NativeId) -> Result<()> {
        self.execute(&format!("-break-delete {}", id.number()))?;
        self.observed.lock().breakpoints.remove(&id.number());
        Ok(())
    }

    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>> {
        let reply = self.request("-break-list")?;
        let hidden = self.state.lock().fork_catchpoints.clone();
        let mut observed = self.observed.lock();
        let listed =
            reply.fields.get("BreakpointTable").get("body").items().filter_map(|fields| observed.track(fields));
        Ok(listed.filter(|breakpoint| !hidden.contains(&breakpoint.id.number())).collect())
    }
}
