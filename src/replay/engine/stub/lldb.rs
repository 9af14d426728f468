//! LLDB's own requests, where the `gdbstub` crate has no answer or a wrong one.

use super::target::StubTarget;
use crate::model::text::to_hex;
use crate::replay::engine::space::maps_of;
use crate::replay::engine::x86_64::registers::WORD;
use procfs::process::{MMapPath, MemoryMap};

const FAILED: &str = "E01";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LldbRequest {
    Process,
    /// `None` if its address cannot be read.
    Region(Option<u64>),
    Memory {
        size: u64,
    },
}

impl LldbRequest {
    /// `None` for any other packet. LLDB sends each by itself.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let (request, _) = str::from_utf8(packet.strip_prefix(b"$")?).ok()?.split_once('#')?;
        let number = |text: &str| u64::from_str_radix(text.split(',').next()?, 16).ok();
        match request.strip_prefix("qMemoryRegionInfo:") {
            Some(address) => Some(Self::Region(number(address))),
            None if request == "qProcessInfo" => Some(Self::Process),
            None => Some(Self::Memory { size: number(request.strip_prefix("_M")?)? }),
        }
    }

    pub(super) fn reply(self, target: &mut StubTarget) -> String {
        let reply = match self {
            // The crate gives the id in decimal, which LLDB reads as hexadecimal.
            Self::Process => {
                let pid = target.playhead.front.space.pid;
                Some(format!("pid:{pid:x};triple:{};endian:little;ptrsize:{WORD};", to_hex(target.triple.as_bytes())))
            }
            Self::Region(address) => {
                let maps = maps_of(target.playhead.any_task(), "maps").ok();
                address.zip(maps).map(|(address, maps)| region_at(address, &maps))
            }
            Self::Memory { size } => target.allocate(size).map(|address| format!("{address:x}")),
        };
        reply.unwrap_or(FAILED.into())
    }
}

/// By this LLDB finds the dynamic linker, and so the libraries before their constructors run.
fn region_at(address: u64, maps: &[MemoryMap]) -> String {
    match maps.iter().find(|map| map.address.1 > address) {
        Some(MemoryMap { address: (start, end), perms, pathname, .. }) if *start <= address => {
            let permissions = perms.as_str().replace(['-', 'p', 's'], "");
            let name = match pathname {
                MMapPath::Path(path) => format!("name:{};", to_hex(path.as_os_str().as_encoded_bytes())),
                _ => String::new(),
            };
            format!("start:{start:x};size:{:x};permissions:{permissions};{name}", end - start)
        }
        next => format!("start:{address:x};size:{:x};", next.map_or(u64::MAX, |map| map.address.0) - address),
    }
}
