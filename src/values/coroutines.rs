//! A coroutine, from the address of its frame.

use super::frame::FrameScope;
use super::reader::{Reader, Value};
use crate::model::Place;
use crate::symbols::{FRAME_POINTER, FRAME_VARIABLE, Scope, coroutine_frame_among};

const PROMISE_MEMBERS: [&str; 3] = ["_Coro_promise", "__promise", "__p"];
const INDEX_MEMBERS: [&str; 3] = ["_Coro_resume_index", "__coro_index", "__resume_at"];
/// Parts of the names of a promise's handles that point down a chain, or along a queue, and not to who awaits.
const NOT_AWAITERS: [&str; 9] = ["leaf", "child", "inner", "nested", "callee", "active", "root", "next", "self"];
const PROMISE_NESTING: usize = 4;

pub struct Coroutine {
    pub address: u64,
    /// `None` once it has finished.
    pub resume: Option<u64>,
    pub destroy: u64,
    function: Scope,
    frame: Value,
}

impl Coroutine {
    pub fn name(&self) -> String {
        self.function.name()
    }
}

impl FrameScope<'_> {
    /// The address of the coroutine that this frame runs.
    pub fn coroutine_address(&self) -> Option<u64> {
        coroutine_frame_among(&self.locals)?;
        let value =
            |name: &str| self.variable(&self.locals.iter().find(|local| local.name == name)?.die, &self.module).ok();
        match value(FRAME_VARIABLE) {
            Some(frame) => frame.address(),
            None => self.reader.unsigned(&value(FRAME_POINTER)?).ok(),
        }
    }
}

impl Reader<'_> {
    /// A frame begins with the two functions. `None` if these are not a coroutine's, or have no debug info.
    pub fn coroutine_at(&self, address: u64) -> Option<Coroutine> {
        let resume = Some(self.platform.code_address(self.word(address).ok()?)).filter(|resume| *resume != 0);
        let destroy = self.platform.code_address(self.word_at(address, 1).ok()?);
        let function = self.modules.function_at(destroy)?;
        let frame = Value::at(function.coroutine_frame_type()?, address);
        if resume.is_some_and(|resume| self.modules.function_at(resume).is_none()) {
            return None;
        }
        Some(Coroutine { address, resume, destroy, function, frame })
    }

    fn frame_member(&self, coroutine: &Coroutine, names: [&str; 3]) -> Option<Value> {
        names.into_iter().find_map(|name| self.member(&coroutine.frame, name)?.ok())
    }

    pub fn promise_of(&self, coroutine: &Coroutine) -> Option<Value> {
        self.frame_member(coroutine, PROMISE_MEMBERS)
    }

    /// Where it suspended last, which is where it is unless it is running.
    pub fn suspension_of(&self, coroutine: &Coroutine) -> Option<Place> {
        let resume = coroutine.resume?;
        let index = self.frame_member(coroutine, INDEX_MEMBERS)?;
        let offset = index.address()? - coroutine.address;
        // Clang's can be a few bits, and then its debug info has no size.
        let size = index.ty.size().max(1);
        self.modules.at(resume)?.suspension_place(
            resume,
            offset,
            size,
            self.int_at(index.address()?, size as usize).ok()?,
        )
    }

    /// The coroutine to which the promise has a handle, if there is exactly one.
    pub fn awaiter_of(&self, coroutine: &Coroutine) -> Option<Coroutine> {
        let mut addresses = Vec::new();
        self.add_handles(&self.promise_of(coroutine)?, 0, &mut addresses);
        addresses.retain(|address| *address != coroutine.address);
        addresses.dedup();
        let mut others = addresses.into_iter().filter_map(|address| self.coroutine_at(address));
        let awaiter = others.next()?;
        (others.next().is_none() && awaiter.resume.is_some()).then_some(awaiter)
    }

    fn add_handles(&self, object: &Value, nesting: usize, addresses: &mut Vec<u64>) {
        for field in object.ty.fields() {
            let name = field.name.to_lowercase();
            let Ok(member) = self.field(object, field) else { continue };
            let Some(record) = member.ty.record().filter(|_| !NOT_AWAITERS.iter().any(|part| name.contains(part)))
            else {
                continue;
            };
            match record.standard.as_deref() {
                Some("coroutine_handle") => addresses.extend(member.address().and_then(|at| self.word(at).ok())),
                None if nesting < PROMISE_NESTING => self.add_handles(&member, nesting + 1, addresses),
                _ => {}
            }
        }
    }
}
