//! Futures and promises, as the state that they share.

use super::printer::Printer;
use super::standard::is_in_libcxx;
use super::subject::{Reading, Subject, known};
use super::utilities::exception_at;
use super::view::{Description, View};
use crate::symbols::Type;
use crate::values::reader::Value;

const NAMES: &[&str] = &["std::future", "std::shared_future", "std::promise"];

pub const PRINTERS: &[Printer] =
    &[Printer::new(NAMES, of_libstdcxx), Printer::new(NAMES, of_libcxx).only_if(is_in_libcxx)];

enum SharedState {
    Absent,
    Pending,
    /// With the address of the exception.
    Failed(u64),
    /// With the result, unless that is `void` or a reference.
    Ready(Option<Value>),
}

fn of_libstdcxx(holder: &Subject<'_>) -> Reading<View> {
    /// The highest bit says that a thread waits.
    const STATUS_BITS: u32 = u32::MAX >> 1;
    let (state, reader) = (holder.number("_M_state._M_ptr|_M_future._M_ptr")?, holder.reader);
    if state == 0 {
        return view(holder, SharedState::Absent);
    }
    // A state has a vtable pointer, its result and its status. A result has a vtable pointer, an exception and a value.
    if reader.half_word(state.wrapping_add(holder.words(2)))? & STATUS_BITS == 0 {
        return view(holder, SharedState::Pending);
    }
    let result = reader.word_at(state, 1)?;
    let exception = reader.word_at(result, 1)?;
    if exception != 0 {
        return view(holder, SharedState::Failed(exception));
    }
    let value = result_type(holder).map(|ty| {
        let offset = holder.words(2).next_multiple_of(ty.alignment());
        Value::at(ty, result.wrapping_add(offset))
    });
    view(holder, SharedState::Ready(value))
}

fn of_libcxx(holder: &Subject<'_>) -> Reading<View> {
    const READY: u32 = 4;
    // Those of `void` are only declared.
    let (state, reader) = (holder.word(0)?, holder.reader);
    if state == 0 {
        return view(holder, SharedState::Absent);
    }
    // Compilers leave out its base class, which has a vtable pointer, a count, an exception, these two and the flags.
    let locks = holder.type_named("pthread_mutex_t")?.size() + holder.type_named("pthread_cond_t")?.size();
    let flags = holder.words(3) + locks;
    if reader.half_word(state.wrapping_add(flags))? & READY == 0 {
        return view(holder, SharedState::Pending);
    }
    let exception = reader.word_at(state, 2)?;
    if exception != 0 {
        return view(holder, SharedState::Failed(exception));
    }
    let storage = holder.target("__state_").and_then(|state| holder.member_of(&state, "__value_")).ok();
    view(holder, SharedState::Ready(storage.zip(result_type(holder)).map(|(storage, ty)| storage.part(ty, 0))))
}

fn result_type(holder: &Subject<'_>) -> Option<Type> {
    let spelt = *holder.record.spelt_arguments().first()?;
    if spelt == "void" || spelt.ends_with('&') { None } else { holder.sized_argument(0).ok() }
}

fn view(holder: &Subject<'_>, state: SharedState) -> Reading<View> {
    let name = known(holder.record.standard.as_deref())?;
    let is_valid = !matches!(state, SharedState::Absent);
    let description = match state {
        SharedState::Absent => Description::saying(format!("{name} (no state)")),
        SharedState::Pending => Description::saying(format!("{name} (not ready)")),
        SharedState::Failed(exception) => {
            Description::saying(format!("{name} (failed) {}", exception_at(holder, exception)?))
        }
        SharedState::Ready(None) => Description::saying(format!("{name} (ready)")),
        SharedState::Ready(Some(result)) => Description::labelled(format!("{name} (ready) "), result),
    };
    Ok(description.with_accessor("valid", Value::boolean(is_valid)).into())
}
