//! Which types a debugger may have a formatter for. Asking it costs a request each time.

use parking_lot::Mutex;
use std::collections::HashSet;

#[derive(Default)]
pub struct Formatters(Mutex<FormatterKnowledge>);

#[derive(Default)]
struct FormatterKnowledge {
    may_have_own: bool,
    lacking: HashSet<String>,
}

impl Formatters {
    /// An init file or a raw command may have added a formatter for any type.
    pub fn expect_users_own(&self) {
        *self.0.lock() = FormatterKnowledge { may_have_own: true, lacking: HashSet::new() };
    }

    /// Another program has other types.
    pub fn forget_types(&self) {
        self.0.lock().lacking.clear();
    }

    pub(super) fn may_format(&self, type_name: &str) -> bool {
        let known = self.0.lock();
        (known.may_have_own || type_name.starts_with("std::")) && !known.lacking.contains(type_name)
    }

    pub(super) fn note_lacking(&self, type_name: &str) {
        self.0.lock().lacking.insert(type_name.to_owned());
    }
}
