//! A program under our own recorder, which may be shown at any moment of its run.

use super::host::{HostProcess, SystemProcess};
use crate::backend::{Halt, Reason};
use crate::model::{Anomaly, Exit, Pid, Result, SignalInfo};
use crate::os::{self, Disposition};
use crate::replay::{Journey, Landing, RecorderLink};
use std::sync::Arc;

pub struct RecordedRun {
    pub link: Arc<RecorderLink>,
    /// Where the user's breakpoints are. The debugger has no part in a journey back.
    pub breakpoints: Vec<u64>,
}

impl RecordedRun {
    pub fn new(link: Arc<RecorderLink>) -> Self {
        Self { link, breakpoints: Vec::new() }
    }

    /// The debugger's next resume goes back, to where `journey` or a breakpoint says.
    pub(super) fn prepare_journey(&self, journey: Journey) -> Result<()> {
        Ok(self.link.go_back(Journey { breakpoints: self.breakpoints.clone(), ..journey })?)
    }

    /// Learns where the program is now, and says so in its halts. Returns whether its memory is another process's.
    pub(super) fn observe(&self, halts: &mut [Halt]) -> Result<bool> {
        let before = self.link.known();
        let now = self.link.status()?;
        let has_several = halts.len() > 1;
        halts.sort_by_key(|halt| now.landing.is_some() && matches!(halt.reason, Reason::Hit(_)));
        for (halt, landing) in halts.iter_mut().filter_map(|halt| Some((halt, now.landing.clone()?))) {
            halt.reason = match landing {
                // LLDB takes any thread that stands at a breakpoint to have hit it.
                _ if matches!(halt.reason, Reason::Hit(_)) && has_several => Reason::Incidental,
                Landing::Milestone | Landing::Breakpoint => Reason::WentBack { accessed: None },
                Landing::Watch(address) => Reason::WentBack { accessed: Some(address) },
                Landing::Start => Reason::Other(Anomaly::EdgeOfRecording),
                Landing::LastRecorded => Reason::Other(Anomaly::LastRecorded),
                Landing::Present => Reason::Other(Anomaly::BackInPresent),
                Landing::Failed(failure) => Reason::Other(Anomaly::ReplayFailed(failure)),
            };
        }
        Ok(now.shown != before.shown)
    }

    pub(super) fn signal_info(&self) -> Option<SignalInfo> {
        SignalInfo::from_bytes(&self.link.known().signal?, size_of::<usize>())
    }
}

/// The recorder pauses it, and the debugger hears of its end. Its past lives on after that.
pub struct RecordedProcess(pub Arc<RecorderLink>);

impl RecordedProcess {
    fn front(&self) -> Option<SystemProcess> {
        if self.0.is_past() { None } else { Some(SystemProcess(self.0.program())) }
    }
}

impl HostProcess for RecordedProcess {
    fn pid(&self) -> Pid {
        self.0.program()
    }

    fn pause(&self) -> bool {
        self.0.pause();
        true
    }

    fn unpause(&self) {
        self.0.withdraw_pause();
    }

    fn withdraw_pause(&self) {
        self.0.withdraw_pause();
    }

    fn has_paused(&self) -> bool {
        self.0.known().signal.is_none()
    }

    fn is_about_to_stop(&self) -> bool {
        false
    }

    fn is_held(&self) -> bool {
        false
    }

    fn is_alive(&self) -> bool {
        self.front().is_none_or(|front| front.is_alive())
    }

    fn is_dying(&self) -> bool {
        self.front().is_some_and(|front| front.is_dying())
    }

    fn is_untraced(&self) -> bool {
        false
    }

    fn tracer(&self) -> Option<Pid> {
        os::tracer_of(self.pid())
    }

    fn exit(&self) -> Option<Exit> {
        self.front()?.exit()
    }

    fn disposition(&self, signal: &str) -> Option<Disposition> {
        os::disposition(self.pid(), signal)
    }
}
