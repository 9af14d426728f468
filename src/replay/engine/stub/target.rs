//! What the `gdbstub` crate asks of a target.

use super::signals::from_protocol;
use crate::model::Pid;
use crate::replay::engine::orders::Orders;
use crate::replay::engine::playhead::Playhead;
use crate::replay::engine::ranges::PAGE;
use crate::replay::engine::x86_64::area::SPARE_SIZE;
use crate::replay::engine::x86_64::description::{self, TARGET_XML};
use crate::replay::engine::x86_64::registers::WORD;
use crate::replay::engine::x86_64::watches::{HardwareWatch, MAX_WATCHES};
use gdbstub::arch::{Arch, Registers};
use gdbstub::common::{Endianness, Signal, Tid};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread as threads;
use gdbstub::target::ext::breakpoints::{self, WatchKind};
use gdbstub::target::ext::{auxv, exec_file, extended_mode, host_info};
use gdbstub::target::{self, TargetError, TargetResult};
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::PathBuf;

pub struct StubTarget {
    pub playhead: Playhead,
    pub orders: Orders,
    auxiliary_vector: Vec<u8>,
    pub executable: PathBuf,
    pub triple: String,
    pub debugger_reads_xml: bool,
    spare_used: u64,
}

pub enum RemoteArch {}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct EncodedRegisters(Vec<u8>);

impl Registers for EncodedRegisters {
    type ProgramCounter = u64;

    /// Only the crate's tracepoints ask.
    fn pc(&self) -> u64 {
        0
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.0 = bytes.to_vec();
        Ok(())
    }
}

impl Arch for RemoteArch {
    type Usize = u64;
    type Registers = EncodedRegisters;
    type BreakpointKind = usize;
    type RegId = ();

    fn target_description_xml() -> Option<&'static str> {
        Some(&TARGET_XML)
    }
}

pub fn thread_id(id: Pid) -> Tid {
    NonZeroUsize::new(id as usize).unwrap_or(NonZeroUsize::MIN)
}

fn copy_part(all: &[u8], offset: u64, length: usize, buffer: &mut [u8]) -> usize {
    let rest = all.get(offset as usize..).unwrap_or_default();
    let length = rest.len().min(length).min(buffer.len());
    buffer[..length].copy_from_slice(&rest[..length]);
    length
}

impl StubTarget {
    /// The program must live.
    pub fn new(playhead: Playhead, triple: &str) -> std::io::Result<Self> {
        let pid = playhead.front.space.pid;
        let auxiliary_vector = std::fs::read(format!("/proc/{pid}/auxv"))?;
        let executable = std::fs::read_link(format!("/proc/{pid}/exe"))?;
        Ok(Self {
            playhead,
            orders: Orders::default(),
            auxiliary_vector,
            executable,
            triple: triple.to_owned(),
            debugger_reads_xml: true,
            spare_used: 0,
        })
    }

    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        let address = self.playhead.front.space.area.range().end + self.spare_used;
        self.spare_used =
            self.spare_used.checked_add(size.checked_next_multiple_of(PAGE)?).filter(|used| *used <= SPARE_SIZE)?;
        Some(address)
    }

    fn pid(&self) -> NonZeroUsize {
        thread_id(self.playhead.front.space.pid)
    }
}

impl target::Target for StubTarget {
    type Arch = RemoteArch;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, RemoteArch, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn use_fork_stop_reason(&self) -> bool {
        false
    }

    fn use_vfork_stop_reason(&self) -> bool {
        false
    }

    fn use_vforkdone_stop_reason(&self) -> bool {
        false
    }

    fn support_breakpoints(&mut self) -> Option<breakpoints::BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_extended_mode(&mut self) -> Option<extended_mode::ExtendedModeOps<'_, Self>> {
        Some(self)
    }

    fn support_auxv(&mut self) -> Option<auxv::AuxvOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<exec_file::ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_host_info(&mut self) -> Option<host_info::HostInfoOps<'_, Self>> {
        Some(self)
    }
}

impl threads::MultiThreadBase for StubTarget {
    fn read_registers(&mut self, registers: &mut EncodedRegisters, id: Tid) -> TargetResult<(), Self> {
        let state = self.playhead.state_of(id.get() as Pid).ok_or(())?;
        registers.0 = description::encode(&state.registers, &state.extended, self.debugger_reads_xml);
        Ok(())
    }

    fn write_registers(&mut self, registers: &EncodedRegisters, id: Tid) -> TargetResult<(), Self> {
        let state = self.playhead.state_of(id.get() as Pid).ok_or(())?;
        let (mut general, mut extended) = (state.registers, (*state.extended).clone());
        description::decode(&registers.0, &mut general, &mut extended);
        self.playhead.write_registers(id.get() as Pid, general, &extended).or(Err(TargetError::NonFatal))
    }

    fn read_addrs(&mut self, address: u64, buffer: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        let mut bytes = self.playhead.space().memory.read(address, buffer.len());
        self.playhead.front.patches.hide_in(address, &mut bytes);
        buffer[..bytes.len()].copy_from_slice(&bytes);
        if bytes.is_empty() { Err(TargetError::NonFatal) } else { Ok(bytes.len()) }
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], _: Tid) -> TargetResult<(), Self> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.playhead.write_memory(address, bytes).or(Err(TargetError::NonFatal))
    }

    fn list_active_threads(&mut self, found: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        self.playhead.thread_ids().into_iter().map(thread_id).for_each(found);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<threads::MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl threads::MultiThreadResume for StubTarget {
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.orders.step = None;
        self.orders.named.clear();
        self.orders.is_locked = false;
        Ok(())
    }

    fn set_resume_action_continue(&mut self, id: Tid, signal: Option<Signal>) -> Result<(), Infallible> {
        self.orders.named.entry(id.get() as Pid).or_insert(from_protocol(signal));
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<threads::MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_range_step(&mut self) -> Option<threads::MultiThreadRangeSteppingOps<'_, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<threads::MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl threads::MultiThreadSingleStep for StubTarget {
    fn set_resume_action_step(&mut self, id: Tid, signal: Option<Signal>) -> Result<(), Infallible> {
        self.orders.step = Some((id.get() as Pid, 0..0));
        self.orders.named.insert(id.get() as Pid, from_protocol(signal));
        Ok(())
    }
}

impl threads::MultiThreadRangeStepping for StubTarget {
    fn set_resume_action_range_step(&mut self, id: Tid, start: u64, end: u64) -> Result<(), Infallible> {
        self.orders.step = Some((id.get() as Pid, start..end));
        self.orders.named.insert(id.get() as Pid, 0);
        Ok(())
    }
}

impl threads::MultiThreadSchedulerLocking for StubTarget {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        self.orders.is_locked = true;
        Ok(())
    }
}

impl breakpoints::Breakpoints for StubTarget {
    fn support_sw_breakpoint(&mut self) -> Option<breakpoints::SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<breakpoints::HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl breakpoints::SwBreakpoint for StubTarget {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        // In the past, a library may have yet to be loaded.
        let exists = self.playhead.is_past() || !self.playhead.space().memory.read(address, 1).is_empty();
        if exists {
            self.orders.breakpoints.insert(address);
        }
        Ok(exists)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.orders.breakpoints.remove(&address);
        Ok(true)
    }
}

impl breakpoints::HwWatchpoint for StubTarget {
    fn add_hw_watchpoint(&mut self, address: u64, length: u64, kind: WatchKind) -> TargetResult<bool, Self> {
        let pieces = HardwareWatch::covering(&(address..address.saturating_add(length)), kind != WatchKind::Write);
        let Some(pieces) = pieces.filter(|pieces| self.orders.watches.len() + pieces.len() <= MAX_WATCHES) else {
            return Ok(false);
        };
        self.orders.watches.extend(pieces);
        Ok(true)
    }

    fn remove_hw_watchpoint(&mut self, address: u64, length: u64, kind: WatchKind) -> TargetResult<bool, Self> {
        let pieces = HardwareWatch::covering(&(address..address.saturating_add(length)), kind != WatchKind::Write);
        for piece in pieces.into_iter().flatten() {
            if let Some(index) = self.orders.watches.iter().position(|watch| *watch == piece) {
                self.orders.watches.remove(index);
            }
        }
        Ok(true)
    }
}

/// Only so that the crate tells the process's id.
impl extended_mode::ExtendedMode for StubTarget {
    fn run(&mut self, _: Option<&[u8]>, _: extended_mode::Args<'_, '_>) -> TargetResult<NonZeroUsize, Self> {
        Err(TargetError::NonFatal)
    }

    fn attach(&mut self, _: NonZeroUsize) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn query_if_attached(&mut self, _: NonZeroUsize) -> TargetResult<extended_mode::AttachKind, Self> {
        Ok(extended_mode::AttachKind::Run)
    }

    fn kill(&mut self, _: Option<NonZeroUsize>) -> TargetResult<extended_mode::ShouldTerminate, Self> {
        Ok(extended_mode::ShouldTerminate::Yes)
    }

    fn restart(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn support_current_active_pid(&mut self) -> Option<extended_mode::CurrentActivePidOps<'_, Self>> {
        Some(self)
    }
}

impl extended_mode::CurrentActivePid for StubTarget {
    fn current_active_pid(&mut self) -> Result<NonZeroUsize, Infallible> {
        Ok(self.pid())
    }
}

impl auxv::Auxv for StubTarget {
    fn get_auxv(&self, offset: u64, length: usize, buffer: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(copy_part(&self.auxiliary_vector, offset, length, buffer))
    }
}

impl exec_file::ExecFile for StubTarget {
    fn get_exec_file(
        &self,
        _: Option<NonZeroUsize>,
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        Ok(copy_part(self.executable.as_os_str().as_encoded_bytes(), offset, length, buffer))
    }
}

impl host_info::HostInfo for StubTarget {
    fn host_info(&self, write: &mut dyn FnMut(&host_info::HostInfoResponse<'_>)) -> Result<(), Infallible> {
        use host_info::HostInfoResponse as Item;
        [Item::Triple(&self.triple), Item::Endianness(Endianness::Little), Item::PointerSize(WORD)]
            .iter()
            .for_each(write);
        Ok(())
    }
}
