//! How to find a function's frame at any of its instructions, from the tables that unwinders use.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::unwinding::{FrameRegisters, Unwinder, UnwoundCaller};
use crate::platform::Platform;
use gimli::{BaseAddresses, CfaRule, CieOrFde, Expression, FrameDescriptionEntry, UnwindSection};
use std::ops::Range;

/// How the caller's stack pointer is worked out.
pub(super) enum FrameRule {
    Relative(u16, i64),
    Computed(Expression<Bytes>),
}

/// Where a function says what it does with exceptions.
pub enum HandlerTable {
    /// It lets them all pass.
    Absent,
    At {
        function: FileAddress,
        table: FileAddress,
    },
}

pub(super) struct CallFrames {
    bases: BaseAddresses,
    for_exceptions: Option<FrameTable<gimli::EhFrame<Bytes>>>,
    for_debuggers: Option<FrameTable<gimli::DebugFrame<Bytes>>>,
    /// The linker's index of the first, where it has made one.
    header: Option<gimli::ParsedEhFrameHdr<Bytes>>,
}

struct FrameTable<Section> {
    section: Section,
    /// The code of each entry, and its offset.
    index: std::sync::OnceLock<Vec<(Range<u64>, usize)>>,
}

impl<Section: UnwindSection<Bytes>> FrameTable<Section> {
    fn new(section: Section) -> Self {
        Self { section, index: Default::default() }
    }

    fn read_index(&self, bases: &BaseAddresses) -> Vec<(Range<u64>, usize)> {
        let mut index = Vec::new();
        let mut entries = self.section.entries(bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(Section::cie_from_offset)
                && !FileAddress(entry.initial_address()).is_discarded()
            {
                index.push((entry.initial_address()..entry.end_address(), entry.offset()));
            }
        }
        index.sort_by_key(|(code, _)| code.start);
        index
    }

    fn entry_at(&self, bases: &BaseAddresses, address: u64) -> Option<FrameDescriptionEntry<Bytes>> {
        let index = self.index.get_or_init(|| self.read_index(bases));
        let (_, offset) = index[..index.partition_point(|(code, _)| code.start <= address)].last()?;
        self.section.fde_from_offset(bases, (*offset).into(), Section::cie_from_offset).ok()
    }

    fn rule(&self, entry: &FrameDescriptionEntry<Bytes>, bases: &BaseAddresses, address: u64) -> Option<FrameRule> {
        let mut context = Box::new(gimli::UnwindContext::new());
        Some(match entry.unwind_info_for_address(&self.section, bases, &mut context, address).ok()?.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => FrameRule::Relative(register.0, *offset),
            CfaRule::Expression(expression) => FrameRule::Computed(expression.get(&self.section).ok()?),
        })
    }
}

impl CallFrames {
    /// Each section comes with its address.
    pub fn new(
        platform: Platform,
        for_exceptions: Option<(u64, Bytes)>,
        header: Option<(u64, Bytes)>,
        for_debuggers: Option<(u64, Bytes)>,
    ) -> Self {
        let word_size = platform.word_size() as u8;
        let is_aarch64 = platform.architecture().is_some_and(|own| own.machine == object::Architecture::Aarch64);
        let vendor = if is_aarch64 { gimli::Vendor::AArch64 } else { gimli::Vendor::Default };
        let mut frames =
            Self { bases: BaseAddresses::default(), for_exceptions: None, for_debuggers: None, header: None };
        if let Some((address, bytes)) = for_exceptions {
            let mut section = gimli::EhFrame::from(bytes);
            section.set_address_size(word_size);
            section.set_vendor(vendor);
            frames.bases = frames.bases.set_eh_frame(address);
            frames.for_exceptions = Some(FrameTable::new(section));
        }
        if let Some((address, bytes)) = header {
            frames.bases = frames.bases.set_eh_frame_hdr(address);
            frames.header = gimli::EhFrameHdr::from(bytes).parse(&frames.bases, word_size).ok();
        }
        if let Some((_, bytes)) = for_debuggers {
            let mut section = gimli::DebugFrame::from(bytes);
            section.set_address_size(word_size);
            section.set_vendor(vendor);
            frames.for_debuggers = Some(FrameTable::new(section));
        }
        frames
    }

    pub fn rule(&self, address: u64) -> Option<FrameRule> {
        self.rule_for_exceptions(address).or_else(|| self.rule_for_debuggers(address))
    }

    fn rule_for_exceptions(&self, address: u64) -> Option<FrameRule> {
        self.for_exceptions.as_ref()?.rule(&self.entry_for_exceptions(address)?, &self.bases, address)
    }

    fn entry_for_exceptions(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes>> {
        let table = self.for_exceptions.as_ref()?;
        match self.header.as_ref().and_then(|header| header.table()) {
            Some(index) => {
                index.fde_for_address(&table.section, &self.bases, address, gimli::EhFrame::cie_from_offset).ok()
            }
            None => table.entry_at(&self.bases, address).filter(|entry| entry.contains(address)),
        }
    }

    pub fn function_at(&self, address: u64) -> Option<Range<FileAddress>> {
        let entry = self.entry_for_exceptions(address)?;
        Some(FileAddress(entry.initial_address())..FileAddress(entry.end_address()))
    }

    /// `None` without a table for exceptions.
    pub fn unwind(
        &self,
        address: u64,
        registers: &FrameRegisters,
        read: &dyn Fn(u64, usize) -> Vec<u8>,
    ) -> Option<UnwoundCaller> {
        let (section, entry) = (&self.for_exceptions.as_ref()?.section, self.entry_for_exceptions(address)?);
        let mut context = Box::new(gimli::UnwindContext::new());
        let row = entry.unwind_info_for_address(section, &self.bases, &mut context, address).ok()?;
        Unwinder { registers, read, section, encoding: entry.cie().encoding() }
            .caller(row, entry.is_signal_trampoline())
    }

    pub fn handler_table(&self, address: u64) -> Option<HandlerTable> {
        let entry = self.entry_for_exceptions(address)?;
        match entry.lsda() {
            None => Some(HandlerTable::Absent),
            Some(gimli::Pointer::Direct(table)) => {
                Some(HandlerTable::At { function: FileAddress(entry.initial_address()), table: FileAddress(table) })
            }
            Some(gimli::Pointer::Indirect(_)) => None,
        }
    }

    fn rule_for_debuggers(&self, address: u64) -> Option<FrameRule> {
        let table = self.for_debuggers.as_ref()?;
        table.rule(&table.entry_at(&self.bases, address)?, &self.bases, address)
    }
}
