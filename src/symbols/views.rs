//! GCC's views. Several statements can begin at one address, each with its own variables. A view is which of that
//! address's rows in the line table is meant, from 0.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::dwarf::Die;
use gimli::{AttributeValue, DwAt, Expression, RawLocListEntry, RawRngListEntry, Reader, constants as dw};
use std::ops::Range;

const LOCATION_VIEWS: DwAt = DwAt(0x2137);
const ENTRY_VIEW: DwAt = DwAt(0x2138);

/// An address and a view.
type ViewedAddress = (u64, u64);

impl Die {
    /// Whether its code has the address or ends there. The plain reading of ranges leaves out those that are empty.
    pub(super) fn touches(&self, address: FileAddress) -> bool {
        let reaches = |begin: u64, end: u64| (begin..=end).contains(&address.0);
        let (dwarf, unit) = (&self.unit.dwarf, &self.unit.raw);
        let listed = self.own(dw::DW_AT_ranges).and_then(|value| dwarf.attr_ranges_offset(unit, value).ok()?);
        let mut entries = listed.and_then(|offset| dwarf.raw_ranges(unit, offset).ok());
        let mut base = unit.low_pc;
        while let Some(entry) = entries.as_mut().and_then(|entries| entries.next().ok()?) {
            match entry {
                RawRngListEntry::BaseAddress { addr } => base = addr,
                RawRngListEntry::OffsetPair { begin, end } | RawRngListEntry::AddressOrOffsetPair { begin, end }
                    if reaches(base.wrapping_add(begin), base.wrapping_add(end)) =>
                {
                    return true;
                }
                RawRngListEntry::StartLength { begin, length: 0 } if begin == address.0 => return true,
                _ => {}
            }
        }
        self.own(dw::DW_AT_low_pc) == Some(AttributeValue::Addr(address.0))
            || self.entry_view_at(address).is_some()
            || self.ranges().iter().any(|range| reaches(range.start.0, range.end.0))
    }

    /// For an inlined call that begins at the address.
    pub(super) fn entry_view_at(&self, address: FileAddress) -> Option<u64> {
        self.own_number(ENTRY_VIEW).filter(|_| self.own(dw::DW_AT_entry_pc) == Some(AttributeValue::Addr(address.0)))
    }

    /// `None` if it has no list with views that we can read.
    fn locations_with_views(&self) -> Option<Vec<(Range<ViewedAddress>, Expression<Bytes>)>> {
        let (dwarf, unit) = (&self.unit.dwarf, &self.unit.raw);
        let start = self.entry.attr(LOCATION_VIEWS)?.offset_value().filter(|_| self.unit.skeleton.is_none())?;
        // The views lie among the lists, whose two sections gimli gives out in no other way: the old, then that of DWARF 5.
        let mut sections = Vec::new();
        dwarf.locations.borrow(|section| sections.push(section.clone()));
        let mut views = sections.get(usize::from(unit.encoding().version >= 5))?.clone();
        views.skip(start).ok()?;
        let offset = dwarf.attr_locations_offset(unit, self.own(dw::DW_AT_location)?).ok()??;
        let (mut entries, mut base, mut all) = (dwarf.raw_locations(unit, offset).ok()?, unit.low_pc, Vec::new());
        while let Some(entry) = entries.next().ok()? {
            let (begin, end, data) = match entry {
                RawLocListEntry::BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                RawLocListEntry::OffsetPair { begin, end, data }
                | RawLocListEntry::AddressOrOffsetPair { begin, end, data } => {
                    (base.wrapping_add(begin), base.wrapping_add(end), data)
                }
                RawLocListEntry::StartEnd { begin, end, data } => (begin, end, data),
                RawLocListEntry::StartLength { begin, length, data } => (begin, begin.wrapping_add(length), data),
                _ => return None,
            };
            all.push(((begin, views.read_uleb128().ok()?)..(end, views.read_uleb128().ok()?), data));
        }
        Some(all)
    }

    /// At the first of the views at which it has one. The outer `None` means that views do not tell.
    pub(super) fn location_at_views(
        &self,
        address: FileAddress,
        views: Range<usize>,
    ) -> Option<Option<Expression<Bytes>>> {
        let all = self.locations_with_views()?;
        let at = |view: usize| all.iter().find(|(span, _)| span.contains(&(address.0, view as u64)));
        Some(views.into_iter().find_map(at).map(|(_, expression)| expression.clone()))
    }
}
