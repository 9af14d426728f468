//! Debug info that is detached from its library, as the C library's is.
//!
//! Reading it doubles the time to the first breakpoint, and with glibc's, LLDB 19 cannot unwind out of `read`. So the
//! debugger does not get it until something needs it. Our own reading of names and variables is not affected.

use crate::backend::Backend;
use crate::control::{Halted, Monitor};
use crate::model::Result;
use crate::symbols::{Module, Modules};
use std::path::PathBuf;
use std::sync::Arc;

pub struct DetachedDebugInfo {
    backend: Arc<dyn Backend>,
    is_read: bool,
}

fn debug_file(module: &Module) -> Option<PathBuf> {
    Some(module.image()?.debug_file()?.path.clone())
}

impl DetachedDebugInfo {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, is_read: false }
    }

    pub fn is_read(&self) -> bool {
        self.is_read
    }

    /// Lets the debugger read it from now on, starting with that of the modules of a live process.
    pub fn read(&mut self, loaded: &Modules) -> Result<()> {
        self.is_read = true;
        let files: Vec<_> = loaded.all().iter().filter_map(|module| debug_file(module)).collect();
        self.backend.use_detached_debug_info(&files)
    }
}

impl Monitor for DetachedDebugInfo {
    /// Any library but the language's own runtime is one whose lines the user may want.
    fn on_pause(&mut self, program: &mut Halted<'_>) -> Result<()> {
        let is_wanted = |module: &Arc<Module>| !module.is_runtime() && debug_file(module).is_some();
        if !self.is_read && program.target.modules().all().iter().any(is_wanted) {
            // Inlined calls become frames.
            program.look_again();
            self.read(program.target.modules())?;
        }
        Ok(())
    }
}
