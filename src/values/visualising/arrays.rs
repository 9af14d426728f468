//! `ArrayItems` and `IndexListItems`, whose elements can be had by their index.

use super::context::{Applying, Fitting, styled};
use super::lists::listing;
use crate::model::{Damage, Unreadable};
use crate::values::limits::Style;
use crate::values::natvis::{ArrayItems, Formula, IndexedItems};
use crate::values::printers::{Arrangement, Child, Description, Sequence, grid};
use crate::values::reader::{Reader, Value};
use std::sync::Arc;

const MAX_RANK: u64 = 16;

impl Applying<'_> {
    pub fn array(&self, items: &ArrayItems) -> Fitting<Description> {
        let rank = self.first(&items.rank, Self::count)?.unwrap_or(1);
        if !(1..=MAX_RANK).contains(&rank) {
            return Err(Unreadable::Invalid(Damage::AbsurdSize).into());
        }
        let mut description = Description::default();
        let mut lengths = Vec::new();
        for dimension in 0..rank {
            let application = self.application.at_index(self.reader, dimension);
            let there = application.with(self.reader);
            let Some(length) = there.first(&items.size, Applying::count)? else { return Ok(description) };
            lengths.push(length);
            // Our indices always start at 0.
            if let Some(bound) = there.first(&items.lower_bound, Applying::plain)?
                && self.reader.bits(&bound)? != 0
            {
                description.members.push(Child::new("[lower bound]", bound));
            }
        }
        let pointed = |_: &Self, formula: &Formula| {
            Ok((self.target(formula)?, formula.specifier.style, formula.specifier.view.clone()))
        };
        let Some((first, style, view)) = self.first(&items.first, pointed)? else { return Ok(description) };
        let mut elements = grid(self.reader, first, &lengths, items.is_backward)?;
        if rank == 1 && (view.is_some() || Style { hides_address: false, ..style } != Style::default()) {
            elements = elements.mapped(move |_, element: Value| Ok(styled(element, style, view.as_deref())));
        }
        description.elements = Some(elements);
        Ok(description)
    }

    pub fn indexed(&self, items: &Arc<IndexedItems>) -> Fitting<Option<Sequence>> {
        let Some(length) = self.first(&items.size, Self::count)? else { return Ok(None) };
        let (application, own_items) = (self.application.clone(), items.clone());
        let item_at = move |reader: &Reader<'_>, index| -> Fitting<Value> {
            let item = application.at_index(reader, index).with(reader).first(&own_items.item, Applying::listed)?;
            Ok(item.ok_or(Unreadable::Invalid(Damage::EndsAfter(index)))?)
        };
        let sample = if length == 0 { Ok(None) } else { item_at(self.reader, 0).map(Some) };
        let is_named = items.item.iter().any(|item| item.inner.name.is_some());
        listing(Some(length), sample, is_named, Arrangement::indexed(move |reader, index| Ok(item_at(reader, index)?)))
            .map(Some)
    }
}
