//! Confines a second run on Windows, which has no filter for system calls. It gets no copies of files: it is ended at
//! the first call that would change one, or start or reach another process. Sockets and pipes are files there too.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::inspect::Inspector;
use crate::model::{Cause, FrameRef, Location, Result, Trespass};
use crate::os;

const CREATE: &str = "NtCreateFile";
const OPEN: &str = "NtOpenFile";
const FORBIDDEN: [&str; 6] = [
    "NtCreateUserProcess",
    "NtCreateNamedPipeFile",
    "NtDeleteFile",
    "NtSetValueKey",
    "NtDeleteValueKey",
    "NtDeleteKey",
];
/// The rights to write data, attributes or permissions, to delete, and those that include them.
const CHANGING_RIGHTS: u64 = 0x520d_0116;
const OPEN_EXISTING: u32 = 1;
const HARMLESS: [&str; 5] = [r"\??\NUL", r"\??\CONOUT$", r"\??\CONIN$", r"\Device\Null", r"\Device\ConDrv"];
const MAX_NAME_BYTES: u64 = 1024;

#[derive(Default)]
pub struct Trespasses {
    traps: Vec<(&'static str, Trap)>,
    is_checked: bool,
    pub first: Option<Trespass>,
}

impl Trespasses {
    pub fn plant(target: &mut Target) -> Result<Self> {
        let mut traps = Vec::new();
        for name in [CREATE, OPEN].into_iter().chain(FORBIDDEN) {
            traps.push((name, target.plant(Location::function(name))?));
        }
        Ok(Self { traps, ..Self::default() })
    }

    fn end_run(&mut self, trespass: Trespass, target: &Target) {
        self.first.get_or_insert(trespass);
        if let Some(pid) = target.pid() {
            os::kill_process(pid);
        }
    }
}

/// `OBJECT_ATTRIBUTES` has a pointer to a string's length and address as its third word.
fn name_in(inspector: &Inspector<'_>, attributes: u64) -> Option<String> {
    let reader = inspector.reader();
    let name = reader.word_at(attributes, 2).ok()?;
    let length = u64::from(reader.word(name).ok()? as u16).min(MAX_NAME_BYTES);
    let bytes = reader.exactly(reader.word_at(name, 1).ok()?, length as usize).ok()?;
    Some(encoding_rs::UTF_16LE.decode_without_bom_handling(&bytes).0.into_owned())
}

fn trespass_of(inspector: &Inspector<'_>, top: FrameRef, call: &str) -> Option<Trespass> {
    if FORBIDDEN.contains(&call) {
        return Some(Trespass::SystemCall(call.into()));
    }
    let argument = |index| inspector.argument_at_entry(top, index);
    let only_reads = argument(1).is_some_and(|rights| rights & CHANGING_RIGHTS == 0);
    if only_reads && (call == OPEN || argument(7).is_some_and(|how| how as u32 == OPEN_EXISTING)) {
        return None;
    }
    match argument(2).and_then(|attributes| name_in(inspector, attributes)) {
        Some(name) if HARMLESS.iter().any(|own| own.eq_ignore_ascii_case(&name)) => None,
        Some(name) if name.starts_with(r"\Device\Afd") => Some(Trespass::Contact(None)),
        Some(name) => Some(Trespass::Special(name.trim_start_matches(r"\??\").into())),
        None => Some(Trespass::SystemCall(call.into())),
    }
}

impl Monitor for Trespasses {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        let Some((call, _)) = self.traps.iter().find(|(_, trap)| trap.is_hit(halt)) else { return Ok(Verdict::GoOn) };
        let Some(trespass) = trespass_of(&program.inspect(), FrameRef::top(halt.thread), call) else {
            return Ok(Verdict::GoOn);
        };
        self.end_run(trespass, program.target);
        Ok(Verdict::Stop(Cause::Interrupted.into()))
    }

    /// The first stop is at `main`, by which time the debugger must have found every one.
    fn on_pause(&mut self, program: &mut Halted<'_>) -> Result<()> {
        if self.traps.is_empty() || std::mem::replace(&mut self.is_checked, true) {
            return Ok(());
        }
        let natives = program.target.debugger().breakpoints().unwrap_or_default();
        if let Some((call, _)) = self.traps.iter().find(|(_, trap)| !trap.is_bound_among(&natives)) {
            self.end_run(Trespass::Unwatched((*call).into()), program.target);
        }
        Ok(())
    }
}
