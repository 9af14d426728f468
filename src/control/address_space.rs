//! What is loaded into a process, and the quickest way to its memory.

use crate::backend::Debuggee;
use crate::model::{HeapBlock, Mapping, Pid};
use crate::os::{self, ProcessMemory};
use crate::platform::Platform;
use crate::symbols::{CoreFile, Image, Module, Modules};
use std::path::PathBuf;
use std::sync::Arc;

/// Cheap to clone, so that each stop can have its own.
#[derive(Clone, Default)]
pub struct AddressSpace {
    pub modules: Modules,
    /// After an `exec`, this is not the program that was loaded.
    pub executable: Option<Executable>,
    /// Rises each time that the process is seen to be another program.
    pub executions: u64,
    pub memory: Option<Arc<ProcessMemory>>,
    /// The process on this machine that has the memory.
    pub host: Option<Pid>,
    /// The program runs inside `host`, under Valgrind.
    pub is_emulated: bool,
    /// One that is known to be free at this stop, where the allocator cannot be read.
    pub freed: Option<HeapBlock>,
    pub core: Option<Arc<CoreFile>>,
}

#[derive(Clone)]
pub struct Executable {
    /// Its name among the mappings.
    name: PathBuf,
    pub image: Arc<Image>,
}

impl AddressSpace {
    pub fn platform(&self) -> Platform {
        self.executable.as_ref().map(|executable| executable.image.platform()).unwrap_or_default()
    }

    /// For a program that has no process of its own, and whose memory is part of this one's.
    pub fn emulate_in(&mut self, host: Pid) {
        self.memory = ProcessMemory::open(host).map(Arc::new);
        self.host = Some(host);
        self.is_emulated = true;
    }

    /// Reads the list of modules again. `program` is the file that the debugger has loaded.
    pub(super) fn refresh(&mut self, debugger: &dyn Debuggee, pid: Option<Pid>, program: Option<&Arc<Image>>) {
        if let Some(pid) = pid {
            self.refresh_executable(pid, program);
        }
        let mappings = match (&self.core, pid.or(self.host)) {
            (Some(core), _) => core.mappings.clone(),
            (None, Some(pid)) if !cfg!(target_os = "macos") => os::mappings(pid).unwrap_or_default(),
            _ => debugger.mappings().unwrap_or_default(),
        };
        if mappings.is_empty() {
            return;
        }
        if let (None, Some(image)) = (pid, program) {
            self.executable = Some(Executable { name: self.name_among(&mappings, image), image: image.clone() });
        }
        let executable = self.executable.as_ref().map(|executable| (executable.name.as_path(), &executable.image));
        self.modules = self.modules.updated(&mappings, executable);
    }

    fn refresh_executable(&mut self, pid: Pid, program: Option<&Arc<Image>>) {
        let Some(name) = os::executable_of(pid) else { return };
        // A rebuild renames the running file, which is still the same program.
        if let Some(known) = &mut self.executable
            && known.name == Module::undeleted(&name)
        {
            known.name.clone_from(&name);
        }
        if self.executable.as_ref().is_none_or(|known| known.name != name) {
            let is_running = |image: &Image| image.path.canonicalize().is_ok_and(|path| path == name);
            let image = match program {
                Some(image) if is_running(image) && image.is_current() => Some(image.clone()),
                _ => os::readable_executable_of(pid).and_then(|path| Image::open(&path)),
            };
            self.executable = image.map(|image| Executable { name, image });
            self.executions += 1;
        }
        // An `exec` leaves an earlier handle reading nothing.
        self.memory = ProcessMemory::open(pid).map(Arc::new);
        self.host = Some(pid);
    }

    /// What a core file or a remote process calls the program.
    fn name_among(&self, mappings: &[Mapping], program: &Image) -> PathBuf {
        if let Some(name) = self.core.as_ref().and_then(|core| core.program()) {
            return name.clone();
        }
        let namesake = mappings.iter().find(|mapping| mapping.path.file_name() == program.path.file_name());
        namesake.unwrap_or(&mappings[0]).path.clone()
    }
}
