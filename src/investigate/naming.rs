//! Finds an expression for the lock or the like that a thread waits on.

use super::finding::ObjectName;
use crate::inspect::Inspector;
use crate::model::{FrameRef, ThreadId, names};
use crate::symbols::NameKind;
use crate::values::{Sought, Value};

const SEARCHED_FRAMES: usize = 32;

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
    if let Some(image) = module.image()
        && let Some(info) = image.debug_info()
        && let Some(variable) = info.find(NameKind::Variable, &name)
        && let Some(path) = inspector.reader().path_to(&name, &Value::at(variable.value_type(), start), sought)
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
