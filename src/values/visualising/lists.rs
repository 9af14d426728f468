//! `LinkedListItems` and `TreeItems`, whose formulas are evaluated in each node.

use super::context::{Application, Applying, Fitting, Setback};
use crate::model::{Damage, Unreadable};
use crate::symbols::Type;
use crate::values::natvis::{Choices, Formula, LinkedItems, ListedItem, TreeItems};
use crate::values::printers::{Arrangement, MAX_LENGTH, Sequence, SequenceKind, Visited};
use crate::values::reader::{Reader, Value};
use std::sync::Arc;

/// `sample` is the first element, which shows whether the visualiser fits.
pub fn listing(
    length: Option<u64>,
    sample: Fitting<Option<Value>>,
    is_named: bool,
    arrangement: Arrangement,
) -> Fitting<Sequence> {
    let element = match sample {
        Ok(Some(first)) => first.ty,
        Ok(None) | Err(Setback::Unreadable(_)) => Type::void(),
        Err(misfit) => return Err(misfit),
    };
    if length.is_some_and(|length| length >= MAX_LENGTH) {
        return Err(Unreadable::Invalid(Damage::AbsurdSize).into());
    }
    Ok(Sequence { length, element, arrangement, kind: if is_named { SequenceKind::Map } else { SequenceKind::List } })
}

pub fn walking(
    reader: &Reader<'_>,
    length: Option<u64>,
    is_named: bool,
    mut next: impl FnMut(&Reader<'_>) -> Fitting<Option<Value>> + Clone + 'static,
) -> Fitting<Option<Sequence>> {
    let sample = if length == Some(0) { Ok(None) } else { next.clone()(reader) };
    listing(length, sample, is_named, Arrangement::walked(move |reader| Ok(next(reader)?))).map(Some)
}

fn has_names(items: &Choices<ListedItem>) -> bool {
    items.iter().any(|item| item.inner.name.is_some())
}

impl Applying<'_> {
    /// `None` for a null pointer.
    fn node(&self, pointer: &Choices<Formula>) -> Fitting<Option<Application>> {
        let node = self.first(pointer, Self::target)?.filter(|node| node.address() != Some(0));
        Ok(node.map(|node| self.application.at_node(node)))
    }

    pub fn linked(&self, items: &Arc<LinkedItems>) -> Fitting<Option<Sequence>> {
        let length = self.first(&items.size, Self::count)?;
        let mut next = if length == Some(0) { None } else { self.node(&items.head)? };
        let head = next.as_ref().map(address_of);
        let (items, mut visited) = (items.clone(), Visited::default());
        walking(self.reader, length, has_names(&items.item), move |reader| {
            while let Some(node) = next.take() {
                reader.check_time()?;
                visited.add(address_of(&node))?;
                let item = node.with(reader).first(&items.item, Applying::listed)?;
                // A ring ends where it began.
                next = node.with(reader).node(&items.next)?.filter(|next| Some(address_of(next)) != head);
                if item.is_some() {
                    return Ok(item);
                }
            }
            Ok(None)
        })
    }

    pub fn tree(&self, items: &Arc<TreeItems>) -> Fitting<Option<Sequence>> {
        let length = self.first(&items.size, Self::count)?;
        let mut branch = if length == Some(0) { None } else { self.node(&items.head)? };
        let (items, mut visited) = (items.clone(), Visited::default());
        let mut above = Vec::new();
        walking(self.reader, length, has_names(&items.item), move |reader| {
            while let Some(node) = branch.take() {
                reader.check_time()?;
                let Some(item) = node.with(reader).first(&items.item, Applying::listed)? else { break };
                visited.add(address_of(&node))?;
                branch = node.with(reader).node(&items.left)?;
                above.push((node, item));
            }
            let Some((node, item)) = above.pop() else { return Ok(None) };
            branch = node.with(reader).node(&items.right)?;
            Ok(Some(item))
        })
    }
}

fn address_of(at_node: &Application) -> u64 {
    at_node.node.as_ref().and_then(Value::address).unwrap_or(0)
}
