//! What only Linux offers. Each item here answers "not available", and its callers then ask the debugger or go without.

use crate::model::Pid;

#[cfg(not(windows))]
pub use without_follower::*;

#[cfg(not(windows))]
mod without_follower {
    use crate::model::Pid;
    use crate::os::Watcher;

    /// Following children needs ptrace and a little machine code. Callers check this before they use a [`Follower`].
    pub const CAN_FOLLOW: bool = false;

    pub struct Follower;

    impl Follower {
        pub fn start(_watcher: impl Watcher) -> Self {
            Self
        }

        pub fn follow(&self, _child: Held) {}

        pub fn hand_over(&self, _pid: Pid) {}
    }

    pub struct Held;

    impl Held {
        pub fn newborns(_parent: Pid) -> Vec<Self> {
            Vec::new()
        }

        pub fn running(_pid: Pid) -> Self {
            Self
        }
    }
}

pub const CAN_REMOVE_BREAKPOINTS: bool = false;

pub fn remove_breakpoints(_pid: Pid) {}

pub fn signal_thread(_pid: Pid, _thread: Pid, _signal: &str) {}

#[cfg(not(target_os = "linux"))]
pub use without_proc::*;

/// What Linux reads from `/proc`, on any processor.
#[cfg(not(target_os = "linux"))]
mod without_proc {
    use crate::model::{CannotConfine, ConfinedRun, Exit, Pid};
    use crate::os::{Disposition, ThreadActivity};

    /// On Windows a monitor does it.
    pub fn check_can_confine() -> Result<(), CannotConfine> {
        if cfg!(windows) { Ok(()) } else { Err(CannotConfine::OtherSystem) }
    }

    pub fn confined_run(_scratch: &std::path::Path) -> ConfinedRun {
        ConfinedRun::default()
    }

    #[cfg(unix)]
    pub fn spawn_confined(
        _debugger: std::process::Command,
        _scratch: &std::path::Path,
        _confinement: crate::model::Confinement,
    ) -> std::io::Result<std::process::Child> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    /// Cannot be opened, so memory is read through the debugger.
    #[cfg(unix)]
    pub struct ProcessMemory(std::convert::Infallible);

    #[cfg(unix)]
    impl ProcessMemory {
        pub fn open(_pid: Pid) -> Option<Self> {
            None
        }

        pub fn read(&self, _address: u64, _length: usize) -> Vec<u8> {
            match self.0 {}
        }

        pub fn write(&self, _address: u64, _bytes: &[u8]) -> std::io::Result<()> {
            match self.0 {}
        }
    }

    pub fn stopped_threads(_pid: Pid) -> Vec<(Pid, u64)> {
        Vec::new()
    }

    pub fn thread_activity(_pid: Pid) -> Option<Vec<ThreadActivity>> {
        None
    }

    pub fn open_file_of(_pid: Pid, _descriptor: u64) -> Option<std::path::PathBuf> {
        None
    }

    pub fn disposition(_pid: Pid, _signal: &str) -> Option<Disposition> {
        None
    }

    pub fn room_for_code(_pid: Pid, _near: u64, _size: u64) -> Option<u64> {
        None
    }

    pub fn is_asleep(_pid: Pid) -> bool {
        false
    }

    pub fn handled_outside_signals(_pid: Pid) -> Option<Vec<String>> {
        None
    }

    pub fn is_thread_asleep(_thread: Pid) -> bool {
        false
    }

    pub fn has_timers(_pid: Pid) -> bool {
        false
    }

    pub fn is_private_memory(_pid: Pid, _address: u64) -> bool {
        false
    }

    pub fn shows_open_files(_pid: Pid) -> bool {
        false
    }

    pub fn holders_of(_files: &[std::path::PathBuf]) -> Vec<Pid> {
        Vec::new()
    }

    pub fn threads_about_to_stop(_pid: Pid) -> Vec<Pid> {
        Vec::new()
    }

    pub fn robust_list(_thread: Pid) -> Option<u64> {
        None
    }

    pub fn times_scheduled(_thread: Pid) -> Option<u64> {
        None
    }

    pub fn has_fixed_addresses(_pid: Pid) -> Option<bool> {
        None
    }

    pub fn exit_of_zombie(_pid: Pid) -> Option<Exit> {
        None
    }

    pub fn is_held(_pid: Pid) -> bool {
        false
    }

    pub fn is_at_tracers_stop(_pid: Pid) -> bool {
        false
    }

    pub fn is_untraced(_pid: Pid) -> bool {
        false
    }

    pub fn tracer_of(_pid: Pid) -> Option<Pid> {
        None
    }

    /// With no follower, there is no handover to wait for.
    pub fn is_ready_to_attach(_pid: Pid) -> bool {
        true
    }
}
