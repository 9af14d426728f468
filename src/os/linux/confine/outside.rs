//! Tells a confined run's sockets and signals that stay within it from those that would reach anyone else.

use super::caller::{Caller, Denial};
use super::calls::AddressArgument;
use crate::model::{Pid, Trespass};
use crate::os::linux::process::is_alive;
use crate::os::linux::waking::open_files;
use crate::os::path_from_bytes;
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

/// The kernel sends no more in one call.
const MAX_MESSAGES: u64 = 1024;

enum SocketAddress {
    /// It undoes a connection.
    None,
    Internet(SocketAddr),
    File(PathBuf),
    Other,
}

impl SocketAddress {
    fn read(caller: &Caller, address: u64, length: u64) -> Result<Self, Denial> {
        if address == 0 || length as u32 == 0 {
            return Ok(Self::None);
        }
        let bytes = caller.read(address, (length as u32 as usize).min(size_of::<libc::sockaddr_storage>()))?;
        Self::parse(&bytes).ok_or(Denial::Fails(libc::EINVAL))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let with_port = |ip: IpAddr| Some(Self::Internet((ip, u16::from_be_bytes(*rest.first_chunk()?)).into()));
        match u16::from_ne_bytes(*family).into() {
            libc::AF_UNSPEC => Some(Self::None),
            libc::AF_INET => with_port((*rest.get(2..)?.first_chunk::<4>()?).into()),
            libc::AF_INET6 => with_port((*rest.get(6..)?.first_chunk::<16>()?).into()),
            libc::AF_UNIX if rest.first().is_some_and(|first| *first != 0) => {
                Some(Self::File(path_from_bytes(rest.split(|byte| *byte == 0).next()?)))
            }
            _ => Some(Self::Other),
        }
    }

    fn text(&self) -> Option<String> {
        match self {
            Self::Internet(address) => Some(address.to_string()),
            Self::File(path) => Some(path.display().to_string()),
            Self::None | Self::Other => None,
        }
    }
}

/// `own` lists the processes of the run.
pub fn check_contact(caller: &Caller, argument: AddressArgument, own: &dyn Fn() -> Vec<Pid>) -> Result<(), Denial> {
    let arguments = &caller.arguments;
    let messages = match argument {
        AddressArgument::At(index) => {
            return check_peer(caller, SocketAddress::read(caller, arguments[index], arguments[index + 1])?, own);
        }
        AddressArgument::InMessage => 1,
        AddressArgument::InMessages => u64::from(arguments[2] as u32).min(MAX_MESSAGES),
    };
    for index in 0..messages {
        let header = arguments[1].wrapping_add(index * size_of::<libc::mmsghdr>() as u64);
        let address = caller.word(header)?;
        let length = caller.word(header + offset_of!(libc::msghdr, msg_namelen) as u64)?;
        check_peer(caller, SocketAddress::read(caller, address, length)?, own)?;
    }
    Ok(())
}

fn check_peer(caller: &Caller, peer: SocketAddress, own: &dyn Fn() -> Vec<Pid>) -> Result<(), Denial> {
    match &peer {
        SocketAddress::None => return Ok(()),
        SocketAddress::Internet(address) if address.ip().is_loopback() && is_own_port(address.port(), &own()) => {
            return Ok(());
        }
        // The C library asks for daemons that may not be there, as when it looks a user up.
        SocketAddress::File(path) => {
            PathBuf::from(format!("/proc/{}/cwd", caller.thread)).join(path).metadata()?;
        }
        _ => {}
    }
    Err(Trespass::Contact(peer.text()).into())
}

fn is_own_port(port: u16, own: &[Pid]) -> bool {
    use procfs::net::{tcp, tcp6, udp, udp6};
    let streams = [tcp(), tcp6()].into_iter().flatten().flatten().map(|entry| (entry.local_address, entry.inode));
    let datagrams = [udp(), udp6()].into_iter().flatten().flatten().map(|entry| (entry.local_address, entry.inode));
    let held: Vec<PathBuf> = own.iter().flat_map(|process| open_files(*process)).collect();
    streams
        .chain(datagrams)
        .any(|(address, inode)| address.port() == port && held.contains(&format!("socket:[{inode}]").into()))
}

/// Others know a port only if it is a fixed one.
pub fn check_bind(caller: &Caller) -> Result<(), Denial> {
    match SocketAddress::read(caller, caller.arguments[1], caller.arguments[2])? {
        SocketAddress::Internet(address) if address.port() == 0 => Ok(()),
        other => Err(Trespass::Listen(other.text()).into()),
    }
}

pub fn check_signal(caller: &Caller, own: &[Pid]) -> Result<(), Denial> {
    let target = caller.arguments[0] as i32;
    let signal = caller.arguments[1] as i32;
    // A group goes by its first process. The debugger gives the program a group of its own.
    let process = target.unsigned_abs();
    if signal == 0 || target == 0 || own.contains(&process) || (target > 0 && !is_alive(process)) {
        return Ok(());
    }
    Err(Trespass::Signal(target).into())
}
