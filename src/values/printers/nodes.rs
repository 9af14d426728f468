//! Where a container's nodes keep their element. Debug info does not show that a struct is packed, so its alignment is
//! only an estimate, and the library's own types are asked first.

use crate::symbols::Type;
use std::collections::VecDeque;

const MAX_SEARCHED_TYPES: usize = 100;
const PAYLOADS: [&str; 3] = ["_M_storage", "__value_", "_M_data"];

/// Where the element starts in a node of `owner`, a container or an iterator. The node's links take `header` bytes.
pub fn payload_offset(owner: &Type, header: u64, element: &Type) -> u64 {
    let estimate = header.next_multiple_of(element.alignment());
    if element.alignment() == 1 && element.record().is_none() {
        return estimate;
    }
    described_offset(owner, element).filter(|offset| *offset >= header).unwrap_or(estimate)
}

/// The node's type is an argument of the allocator inside a container, and what an iterator points to.
fn described_offset(owner: &Type, element: &Type) -> Option<u64> {
    let mut open = VecDeque::from([owner.clone()]);
    for _ in 0..MAX_SEARCHED_TYPES {
        let ty = open.pop_front()?;
        let named = ty.record().map_or_else(|| Vec::from_iter(ty.target()), |record| record.type_arguments().to_vec());
        let is_node =
            |ty: &&Type| ty.record().and_then(|own| own.standard.as_ref()).is_some_and(|name| name.ends_with("_node"));
        if let Some(offset) = named.iter().filter(is_node).find_map(|node| offset_in(node, element)) {
            return Some(offset);
        }
        open.extend(ty.fields().iter().map(|field| field.ty.get()));
    }
    None
}

/// It may be in a base, or in a union that has no name.
fn offset_in(node: &Type, element: &Type) -> Option<u64> {
    let mut open = vec![(node.clone(), 0u64)];
    for _ in 0..MAX_SEARCHED_TYPES {
        let (ty, start) = open.pop()?;
        for field in ty.fields() {
            let offset = start.checked_add(field.offset)?;
            if field.name.is_empty() {
                open.push((field.ty.get(), offset));
            } else if PAYLOADS.contains(&field.name.as_str()) && field.ty.get().size() == element.size() {
                return Some(offset);
            }
        }
    }
    None
}

/// A map's own type for its elements, which is the argument of its allocator.
pub fn described_pair(map: &Type) -> Option<Type> {
    let allocator = map.record()?.type_arguments().last()?;
    let bases = allocator.fields().iter().filter(|field| field.is_base).map(|field| field.ty.get());
    let pair =
        [allocator.clone()].into_iter().chain(bases).find_map(|ty| ty.record()?.type_arguments().first().cloned())?;
    let is_pair = pair.record().is_some_and(|record| record.is_complete && record.standard.as_deref() == Some("pair"));
    if is_pair { Some(pair) } else { None }
}
