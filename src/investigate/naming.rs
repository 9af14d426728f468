//! Finds an expression for an address, such as that of the lock that a thread waits on.

use super::finding::ObjectName;
use crate::inspect::{Inspector, MemoryObject, indexed_members_in, members_in};
use crate::model::text::words;
use crate::model::{FrameRef, ThreadId, names};
use crate::values::{HeldScalar, Limits, Number, Reader, Sought, Value};

const SEARCHED_FRAMES: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedScalar {
    pub name: String,
    pub type_name: String,
    pub size: u64,
    pub value: String,
    /// Equal for equal numbers of any type. `None` for a pointer, and where the type is not sure.
    pub number: Option<u128>,
}

/// What a plain pointer points to, as an array that reaches to `address`.
fn array_up_to(reader: &Reader<'_>, pointer: &Value, address: u64) -> Option<Value> {
    const MOST_BYTES: u64 = 1 << 30;
    let first = reader.follow(pointer).ok().filter(|_| pointer.ty.is_pointer())?;
    let distance = address.checked_sub(first.address()?).filter(|bytes| *bytes < MOST_BYTES)?;
    Some(Value::at(first.ty.array(distance.checked_div(first.ty.size())? + 1), first.address()?))
}

/// The first pointers that a pointer to pointers leads to, as `argv` does.
fn rows_of(reader: &Reader<'_>, pointer: &Value) -> Vec<Value> {
    const MOST_ROWS: u64 = 64;
    let first = reader.follow(pointer).ok().filter(|first| pointer.ty.is_pointer() && first.ty.is_pointer());
    let Some((start, ty)) = first.and_then(|first| Some((first.address()?, first.ty))) else { return Vec::new() };
    let rows = (0..MOST_ROWS).map(|index| Value::at(ty.clone(), start.saturating_add(index * ty.size())));
    rows.take_while(|row| reader.follow(row).is_ok_and(|target| target.address() != Some(0))).collect()
}

/// Whether it is in a file's data, and so has a value from the start.
pub fn is_static(inspector: &Inspector<'_>, address: u64) -> bool {
    inspector
        .modules()
        .all()
        .iter()
        .any(|module| module.range.contains(&address) || module.symbol_at(address).is_some())
}

/// The number or pointer that `address` lies in, by a name that the user's innermost frame has for it.
pub fn scalar_at(inspector: &Inspector<'_>, thread: ThreadId, address: u64) -> Option<NamedScalar> {
    let reader = inspector.reader();
    let frames = inspector.frames(thread, 0, SEARCHED_FRAMES).ok()?;
    let mut roots = Vec::from_iter(inspector.global_holding(address));
    let mut named_roots = roots.len();
    let frame = frames.iter().find(|frame| frame.is_user && !inspector.is_generated(thread, frame));
    let text = frame.and_then(|frame| inspector.text_at(frame.place.as_ref()?));
    let words: Vec<&str> = text.iter().flat_map(|text| words(text)).collect();
    let members = members_in(text.as_deref().unwrap_or_default());
    if let Some(frame) = frame
        && let Some(scope) = inspector.frame_scope(&reader, FrameRef { thread, index: frame.index })
    {
        let locals = scope.locals.iter().rev().filter(|local| !local.is_hidden);
        roots.extend(locals.filter_map(|local| Some((local.name.clone(), scope.value_of(local).ok()?))));
        // The members and globals that the line names.
        for word in words.iter().filter(|word| scope.local(word).is_none()) {
            let value = scope.lookup(word).ok().filter(|value| value.address().is_some());
            roots.extend(value.map(|value| (word.to_string(), value)));
        }
        roots.sort_by_key(|(name, _)| !words.contains(&name.as_str()));
        named_roots = roots.iter().take_while(|(name, _)| words.contains(&name.as_str())).count();
        let is_indexed = |name: &str| text.as_ref().is_some_and(|text| text.contains(&format!("{name}[")));
        let mut arrays = Vec::new();
        for (name, pointer) in roots[..named_roots].iter().filter(|(name, _)| is_indexed(name)) {
            arrays.extend(array_up_to(&reader, pointer, address).map(|array| (name.clone(), array)));
            for (index, row) in rows_of(&reader, pointer).iter().enumerate() {
                arrays.extend(array_up_to(&reader, row, address).map(|array| (format!("{name}[{index}]"), array)));
            }
        }
        for name in indexed_members_in(text.as_deref().unwrap_or_default()) {
            if let Ok(MemoryObject { address: own, ty: Some(ty), .. }) =
                inspector.locate(FrameRef { thread, index: frame.index }, name)
            {
                arrays.extend(array_up_to(&reader, &Value::at(ty, own), address).map(|array| (name.to_owned(), array)));
            }
        }
        arrays.sort_by_key(|(_, array)| array.ty.size());
        roots.extend(arrays);
    }
    // A pointer that the line does not name may be a stale one, which only happens to lead there.
    let holding = |(index, (name, root)): (usize, &(String, Value))| {
        let is_sure = index < named_roots || !root.ty.is_pointer() || root.address() == Some(address);
        reader.scalar_holding(name, root, address, &members).filter(|_| is_sure)
    };
    let HeldScalar { path: name, value, is_guess } = roots.iter().enumerate().find_map(holding)?;
    let number = reader.number(&value).ok().filter(|_| !value.ty.is_pointer() && !is_guess).map(Number::exact_bits);
    let shown = reader.show(&value, Limits::within(50, 0)).to_string();
    Some(NamedScalar { name, type_name: value.ty.name().to_owned(), size: value.ty.size(), value: shown, number })
}

pub fn object_at(inspector: &Inspector<'_>, thread: ThreadId, address: u64, size: u64) -> ObjectName {
    name(inspector, thread, Sought { address, size: Some(size) })
}

/// The library's object that `address` lies in.
pub fn holder_of(inspector: &Inspector<'_>, thread: ThreadId, address: u64) -> ObjectName {
    name(inspector, thread, Sought { address, size: None })
}

fn name(inspector: &Inspector<'_>, thread: ThreadId, sought: Sought) -> ObjectName {
    if let Some(path) = path_from_global(inspector, sought) {
        ObjectName::Global(path)
    } else if let Some(path) = path_from_local(inspector, thread, sought) {
        ObjectName::Local(path)
    } else {
        ObjectName::Unknown
    }
}

fn path_from_global(inspector: &Inspector<'_>, sought: Sought) -> Option<String> {
    let modules = inspector.modules();
    let module = modules.all().iter().find(|module| !module.is_system && module.symbol_at(sought.address).is_some())?;
    let symbol = module.symbol_at(sought.address)?;
    // The guard of a static is named after it.
    if let Some(guarded) = symbol.mangled.strip_prefix("_ZGV") {
        return Some(names::tidy_function(&names::demangle(&format!("_Z{guarded}"))));
    }
    let name = symbol.name();
    let start = module.start_of(symbol);
    if let Some((_, variable)) = inspector.global_holding(sought.address)
        && let Some(path) = inspector.reader().path_to(&name, &variable, sought)
    {
        return Some(path);
    }
    (start == sought.address || sought.size.is_none()).then_some(name)
}

/// Through a variable of the waiting thread.
fn path_from_local(inspector: &Inspector<'_>, thread: ThreadId, sought: Sought) -> Option<String> {
    let reader = inspector.reader();
    for frame in inspector.frames(thread, 0, SEARCHED_FRAMES).ok()?.iter().filter(|frame| frame.is_user) {
        let Some(scope) = inspector.frame_scope(&reader, FrameRef { thread, index: frame.index }) else { continue };
        for local in scope.locals.iter().filter(|local| !local.is_hidden) {
            if let Ok(value) = scope.value_of(local)
                && let Some(path) = reader.path_to(&local.name, &value, sought)
            {
                return Some(path);
            }
        }
    }
    None
}
