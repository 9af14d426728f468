//! One debugger's connection.

use super::lldb::LldbRequest;
use super::signals::to_protocol;
use super::target::{StubTarget, thread_id};
use crate::model::text::to_hex;
use crate::replay::engine::orders::{BIRTH_SIGNAL, Tidings};
use gdbstub::common::Signal;
use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as Protocol;
use gdbstub::stub::{DisconnectReason, GdbStubBuilder, MultiThreadStopReason as StopReply};
use gdbstub::target::ext::breakpoints::WatchKind;
use memchr::memmem;
use std::cell::RefCell;
use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;

const PACKET_SIZE: usize = 64 << 10;

/// What the crate has written, which we may still add to.
#[derive(Clone, Default)]
struct Outbox(Rc<RefCell<Vec<u8>>>);

impl Connection for Outbox {
    type Error = Infallible;

    fn write(&mut self, byte: u8) -> Result<(), Infallible> {
        self.0.borrow_mut().push(byte);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

pub struct Conversation {
    pub socket: UnixStream,
    outbox: Outbox,
    /// `None` only while it changes.
    protocol: Option<Protocol<'static, StubTarget, Outbox>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Debuggers,
    /// The debugger waits for a stop.
    Programs,
    Detached,
    Killed,
    Over,
}

impl Conversation {
    pub fn begin(socket: UnixStream, target: &mut StubTarget) -> io::Result<Self> {
        let outbox = Outbox::default();
        let stub =
            GdbStubBuilder::new(outbox.clone()).packet_buffer_size(PACKET_SIZE).build().map_err(io::Error::other)?;
        let protocol = stub.run_state_machine(target).map_err(io::Error::other)?;
        Ok(Self { socket, outbox, protocol: Some(protocol) })
    }

    pub fn turn(&self) -> Turn {
        match &self.protocol {
            Some(Protocol::Idle(_) | Protocol::CtrlCInterrupt(_)) => Turn::Debuggers,
            Some(Protocol::Running(_)) => Turn::Programs,
            Some(Protocol::Disconnected(ended)) if matches!(ended.get_reason(), DisconnectReason::Disconnect) => {
                Turn::Detached
            }
            Some(Protocol::Disconnected(ended)) if matches!(ended.get_reason(), DisconnectReason::Kill) => Turn::Killed,
            _ => Turn::Over,
        }
    }

    fn send(&mut self) -> io::Result<()> {
        let bytes = self.outbox.0.take();
        Write::write_all(&mut self.socket, &bytes)
    }

    /// For a socket that can be read. An interrupt has had its effect by making it so.
    pub fn listen(&mut self, target: &mut StubTarget) -> io::Result<()> {
        let mut bytes = [0; 4096];
        let length = self.socket.read(&mut bytes)?;
        if length == 0 {
            self.protocol = None;
        }
        let mut received = &bytes[..length];
        if memmem::find(received, b"$qSupported:").is_some() {
            target.debugger_reads_xml = memmem::find(received, b"xmlRegisters=").is_some();
        }
        // LLDB 14 means all threads by this, and the crate would resume the one that stopped.
        if received == b"$c#63" {
            received = b"$vCont;c#a8";
        }
        if let Some(request) = LldbRequest::parse(received) {
            self.outbox.0.borrow_mut().extend(b"$#");
            self.add_fields(&request.reply(target));
            return self.send();
        }
        for byte in received {
            let mut next = match self.protocol.take() {
                Some(Protocol::Idle(idle)) => idle.incoming_data(target, *byte).map_err(io::Error::other)?,
                Some(Protocol::Running(running)) => running.incoming_data(target, *byte).map_err(io::Error::other)?,
                Some(other) => other,
                None => break,
            };
            if let Protocol::CtrlCInterrupt(interrupt) = next {
                next = interrupt.interrupt_handled(target, None::<StopReply<u64>>).map_err(io::Error::other)?;
            }
            self.protocol = Some(next);
        }
        self.send()
    }

    pub fn report(&mut self, tidings: Tidings, target: &mut StubTarget) -> io::Result<()> {
        let Some(Protocol::Running(running)) = self.protocol.take() else { return Ok(()) };
        let signalled = |id, signal| StopReply::SignalWithThread { tid: thread_id(id), signal };
        let pid = target.playhead.front.space.pid;
        let reply = match tidings {
            Tidings::Breakpoint(id) => StopReply::SwBreak(thread_id(id)),
            Tidings::Stepped(id) => signalled(id, Signal::SIGTRAP),
            Tidings::Watched(id, watch) => {
                let kind = if watch.sees_reads { WatchKind::ReadWrite } else { WatchKind::Write };
                StopReply::Watch { tid: thread_id(id), kind, addr: watch.address }
            }
            Tidings::Signalled(id, info) => signalled(id, to_protocol(info.number())),
            // Both debuggers stop at this, whatever they were doing, and keep it from the program.
            Tidings::Paused(id) | Tidings::Travelled(id) => signalled(id, Signal::SIGSTOP),
            Tidings::Born(id) => signalled(id, to_protocol(BIRTH_SIGNAL)),
            Tidings::Executed => signalled(pid, Signal::SIGTRAP),
            Tidings::Ended(status) if libc::WIFEXITED(status) => StopReply::Exited(libc::WEXITSTATUS(status) as u8),
            Tidings::Ended(status) => StopReply::Terminated(to_protocol(libc::WTERMSIG(status))),
        };
        self.protocol = Some(running.report_stop(target, reply).map_err(io::Error::other)?);
        // The crate has no words for these. GDB passes over LLDB's.
        match tidings {
            Tidings::Executed => {
                self.add_fields(&format!(
                    "exec:{};reason:exec;",
                    to_hex(target.executable.as_os_str().as_encoded_bytes())
                ));
            }
            Tidings::Stepped(_) => self.add_fields("reason:trace;"),
            Tidings::Signalled(..) => self.add_fields("reason:signal;"),
            _ => {}
        }
        self.send()
    }

    /// To the packet that was written last.
    fn add_fields(&self, fields: &str) {
        let mut packet = self.outbox.0.borrow_mut();
        let (Some(start), Some(end)) = (memchr::memrchr(b'$', &packet), memchr::memrchr(b'#', &packet)) else { return };
        packet.truncate(end);
        packet.extend(fields.as_bytes());
        let sum = packet[start + 1..].iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte));
        packet.extend(format!("#{sum:02x}").as_bytes());
    }
}
