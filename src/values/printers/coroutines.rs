//! `std::coroutine_handle`.

use super::printer::Printer;
use super::subject::{Reading, Subject};
use super::view::{Child, Description, View};
use crate::symbols::Type;
use crate::values::coroutines::Coroutine;
use crate::values::reader::{Reader, Value};

const SEARCHED_THREADS: usize = 16;
const SEARCHED_FRAMES: usize = 64;

pub const PRINTERS: &[Printer] = &[Printer::new(&["std::coroutine_handle"], handle)];

/// Until it first suspends, Clang leaves garbage where that place is kept.
fn may_be_starting(reader: &Reader<'_>, coroutine: &Coroutine) -> Option<bool> {
    let module = reader.modules.at(coroutine.resume?)?;
    let ramp = module.ranges_of(&module.ramp_of(coroutine.resume?)?);
    let threads = reader.snapshot.threads().ok()?;
    let stacks = threads
        .iter()
        .take(SEARCHED_THREADS)
        .filter_map(|thread| reader.snapshot.frames(thread.id, 0, SEARCHED_FRAMES).ok());
    Some(stacks.flatten().any(|frame| ramp.iter().any(|code| code.contains(&frame.pc))))
}

fn describe(reader: &Reader<'_>, coroutine: &Coroutine) -> Description {
    let state = match reader.suspension_of(coroutine) {
        _ if coroutine.resume.is_none() => "done".to_owned(),
        Some(place) if may_be_starting(reader, coroutine) != Some(true) => {
            format!("last suspended at {}:{}", place.file.file_name().unwrap_or_default().display(), place.line)
        }
        _ => "not done".to_owned(),
    };
    let mut description = Description::saying(format!("coroutine {} ({state})", coroutine.name()));
    if let Some(promise) = reader.promise_of(coroutine) {
        description = description.with_accessor("promise", promise.clone());
        description.members.push(Child::new("promise", promise));
    }
    description.with_accessor("done", Value::boolean(coroutine.resume.is_none()))
}

/// What the two functions alone tell.
fn without_frame_type(reader: &Reader<'_>, address: u64) -> Option<String> {
    let (resume, destroy) = (reader.word(address).ok()?, reader.word_at(address, 1).ok()?);
    let module = reader.modules.at(destroy)?;
    if resume == destroy && reader.modules.at(address).is_some() {
        return Some("noop_coroutine".into());
    }
    let symbol = module.symbol_at(destroy).filter(|symbol| symbol.is_coroutine_part())?;
    Some(format!("coroutine {} ({})", symbol.name(), if resume == 0 { "done" } else { "not done" }))
}

fn handle(handle: &Subject<'_>) -> Reading<View> {
    let reader = handle.reader;
    let address = handle.number("_M_fr_ptr|__handle_|_Ptr")?;
    let description = match reader.coroutine_at(address) {
        Some(coroutine) => describe(reader, &coroutine),
        None if address == 0 => Description::saying("coroutine_handle (null)"),
        None => Description::saying(
            without_frame_type(reader, address)
                .unwrap_or_else(|| format!("coroutine_handle {address:#x} (destroyed, or with no debug info)")),
        ),
    };
    let pointer = Value::from_bits(reader.pointer_type(&Type::void()), address);
    Ok(description
        .with_accessor("address", pointer)
        .with_accessor("operator bool", Value::boolean(address != 0))
        .into())
}
