//! What a name means in one frame, in the order in which C++ looks for it.

use super::bindings::Bindings;
use super::classes::MemberMeaning;
use super::error::EvalError;
use super::frame::FrameScope;
use super::reader::{Read, Reader, Value};
use crate::model::{Misspelling, names, text};
use crate::symbols::{Die, Local, Machine, Module, NameKind, Scope, Type, TypeKind};
use std::sync::Arc;

/// No program can mean anything else by these, and conditions use them too often to search for them each time.
const C_FUNCTIONS: [&str; 8] = ["strlen", "strcmp", "strncmp", "memcmp", "abs", "fabs", "sqrt", "isnan"];

impl Bindings for FrameScope<'_> {
    fn reader(&self) -> &Reader<'_> {
        self.reader
    }

    fn value_named(&self, name: &str) -> Result<Value, EvalError> {
        self.lookup(name)
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        let own = self.scope.local_types().into_iter().find(|die| die.name().as_deref() == Some(name));
        let die = own.or_else(|| Some(self.find(NameKind::Type, name)?.0))?;
        Some(Type::of(Some(&die)))
    }

    fn defines_function(&self, name: &str) -> bool {
        let is_method =
            self.scope.class().is_some_and(|class| class.record().is_some_and(|own| own.result_of(name).is_some()));
        is_method || (!C_FUNCTIONS.contains(&name) && !self.functions_named(name).is_empty())
    }

    fn macro_named(&self, name: &str) -> Option<&str> {
        self.scope.unit().macro_definition(name)
    }

    fn debugger_misreads(&self, name: &str) -> bool {
        let is_hidden_by_later = self.later_local(name).is_some() && self.early_local(name).is_none();
        let has_variable_length = self.local(name).is_some_and(|local| local.die.has_variable_length());
        is_hidden_by_later
            || has_variable_length
            || (name.contains("::") && self.find(NameKind::Variable, name).is_some())
    }
}

impl FrameScope<'_> {
    /// A local that is not declared yet, and that `name` is taken for since nothing else has that name.
    pub fn early_local(&self, name: &str) -> Option<&Local> {
        let later = self.later_local(name)?;
        if self.local(name).is_none() && self.outside_locals(name).is_none() { Some(later) } else { None }
    }

    /// The objects whose members are in scope: `*this`, a lambda's captures, and the object that it captured.
    fn implicit_objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for name in ["this", "__closure"] {
            let Some(local) = self.local(name) else { continue };
            let Ok(this) = self.variable(&local.die, &self.module) else { continue };
            objects.extend(self.object_of(this));
        }
        let captured: Vec<Value> = objects.iter().filter_map(|object| self.captured_this(object)).collect();
        objects.extend(captured);
        objects
    }

    /// With `[*this]`, a lambda has the object in place of a pointer to it.
    fn object_of(&self, this: Value) -> Option<Value> {
        if this.ty.record().is_some() {
            return Some(this);
        }
        let class = this.ty.target()?;
        // If it is optimized out, its members still hide other things of their names.
        Some(self.reader.follow(&this).unwrap_or_else(|_| Value::from_bytes(class, &[])))
    }

    fn captured_this(&self, closure: &Value) -> Option<Value> {
        self.object_of(self.capture(closure, "this")?.ok()?)
    }

    /// GCC puts two underscores before a capture's name.
    fn capture(&self, closure: &Value, name: &str) -> Option<Read<Value>> {
        if !closure.ty.name().ends_with("<lambda>") {
            return None;
        }
        self.reader.member(closure, &format!("__{name}")).or_else(|| self.reader.member(closure, name))
    }

    pub fn lookup(&self, name: &str) -> Result<Value, EvalError> {
        // In a lambda, Clang's `this` is the closure, and the source's is the one that was captured.
        if name == "this"
            && let Some(object) = self.implicit_objects().iter().find_map(|own| self.captured_this(own))
            && let Some(address) = object.address()
        {
            return Ok(Value::from_bits(self.reader.pointer_type(&object.ty), address));
        }
        if let Some(local) = self.local(name) {
            return self.value_of(local);
        }
        if let Some(found) = self.outside_locals(name) {
            return found;
        }
        match self.later_local(name) {
            Some(later) => self.value_of(later),
            None => Err(EvalError::UnknownName(name.to_owned())),
        }
    }

    /// GCC also describes each capture as a local, which the optimiser may drop while the closure is still there.
    pub fn value_of(&self, local: &Local) -> Result<Value, EvalError> {
        let value = self.variable(&local.die, &self.module);
        if value.as_ref().is_ok_and(|value| self.reader.bytes(value, 1).is_ok()) || !local.is_artificial {
            return value;
        }
        match self.implicit_objects().iter().find_map(|closure| self.capture(closure, &local.name)) {
            Some(capture) => Ok(capture?),
            None => value,
        }
    }

    /// A capture, a member, a global or an enumerator.
    fn outside_locals(&self, name: &str) -> Option<Result<Value, EvalError>> {
        let objects = self.implicit_objects();
        if let Some(capture) = objects.iter().find_map(|closure| self.capture(closure, name)) {
            return Some(capture.map_err(EvalError::from));
        }
        if let Some(enumerator) = self.local_enumerator(name) {
            return Some(Ok(enumerator));
        }
        if let Some(meaning) = objects.iter().find_map(|object| self.reader.look_up_member(object, name)) {
            return Some(meaning.value(name, self));
        }
        if let Some((die, module)) = self.find(NameKind::Variable, name) {
            return Some(self.variable(&die, &module));
        }
        if let Some(enumerator) = self.enumerator(name) {
            return Some(Ok(enumerator));
        }
        if name == "errno" {
            return self.errno().map(Ok);
        }
        self.inherited_static(name)
    }

    /// `Derived::count` where a base declares it, or plain `count` in a static method of `Derived`.
    fn inherited_static(&self, name: &str) -> Option<Result<Value, EvalError>> {
        let (class, member) = match names::split_qualifier(name) {
            Some((qualifier, member)) => (self.type_named(qualifier)?, member),
            None => (self.scope.class()?, name),
        };
        match self.reader.look_up_member(&Value::from_bytes(class, &[]), member)? {
            MemberMeaning::Static(qualified) => {
                let (die, module) = self.find(NameKind::Variable, &qualified)?;
                Some(self.variable(&die, &module))
            }
            MemberMeaning::Field(_) | MemberMeaning::Ambiguous(_) => None,
        }
    }

    /// The debuggers know this macro only from the C library's debug info. The function behind it adds an offset from
    /// a table to the thread pointer.
    fn errno(&self) -> Option<Value> {
        let from_table = || {
            let function = self.reader.modules.libc_symbol("__errno_location")?;
            let code = self.reader.start_of_function(function)?;
            self.reader.signed_word_at(self.reader.platform.processor()?.thread_local_slot(code, function)?, 0).ok()
        };
        // A static program has no table, and has the variable itself.
        let of_program = || self.reader.modules.all().first()?.image()?.thread_local_offset(|name| name == "errno");
        let offset = from_table().or_else(of_program)?;
        Some(Value::at(Type::int(4, true), self.thread_pointer()?.wrapping_add_signed(offset)))
    }

    pub fn enumerator(&self, name: &str) -> Option<Value> {
        let (qualifier, bare) = names::split_qualifier(name).unwrap_or(("", name));
        match self.find(NameKind::Enumerator, name) {
            Some((enumeration, _)) => enumerator_of(&Type::of(Some(&enumeration)), bare),
            None => enumerator_of(&self.type_named(qualifier)?, bare),
        }
    }

    /// One of an unscoped enumeration that the function declares.
    pub fn local_enumerator(&self, name: &str) -> Option<Value> {
        let mut unscoped = self.scope.local_types().into_iter().filter(Die::is_unscoped_enumeration);
        unscoped.find_map(|die| enumerator_of(&Type::of(Some(&die)), name))
    }

    /// Looks a name up from the innermost namespace out, in this unit before the rest of the user's code.
    pub fn find(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        let mut prefixes = if name.starts_with("::") { Vec::new() } else { self.scope.enclosing_names() };
        prefixes.push(String::new());
        let name = names::tidy_type(name.trim_start_matches("::"));
        let find_in = |prefix: &String| self.find_qualified(kind, &format!("{prefix}{name}"));
        prefixes.iter().find_map(find_in).or_else(|| {
            // If two have it, the name is ambiguous.
            let mut found: Vec<_> = self.scope.used_namespaces().iter().filter_map(find_in).collect();
            found.pop().filter(|_| found.is_empty())
        })
    }

    /// The overloads and instances of the innermost function of that name in the user's code, with their addresses.
    pub fn functions_named(&self, name: &str) -> Vec<(u64, Scope)> {
        let bare = name.rsplit("::").next().unwrap_or(name);
        let mut prefixes = [self.scope.enclosing_names(), vec![String::new()], self.scope.used_namespaces()].concat();
        prefixes.retain(|prefix| prefix.is_empty() || !name.starts_with("::"));
        let candidates = self.reader.modules.own_functions(bare);
        for prefix in prefixes {
            let full_name = format!("{prefix}{}", name.trim_start_matches("::"));
            let found: Vec<_> = candidates.iter().filter(|(_, scope)| scope.name() == full_name).cloned().collect();
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// Those of the class, or of the one that is pointed to, and of its bases.
    pub fn methods_named(&self, owner: &Type, name: &str) -> Vec<(u64, Scope)> {
        let class = &owner.target().filter(|_| owner.is_pointer()).unwrap_or(owner.clone());
        let mut found = self.reader.modules.own_functions(name);
        found.retain(|(_, method)| {
            let is_own = method.class().is_some_and(|own| own.is_same_class(class) || class.derives_from(&own));
            is_own && method.name().ends_with(&format!("::{name}"))
        });
        found
    }

    fn find_qualified(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        match self.scope.unit().find(kind, name) {
            Some(die) if !die.is_declaration() => Some((die, self.module.clone())),
            // Another unit may have the definition.
            declaration => {
                self.reader.modules.find(kind, name, &self.module).or_else(|| Some((declaration?, self.module.clone())))
            }
        }
    }

    pub fn misspelling_of(&self, name: &str) -> Misspelling {
        Misspelling::Name { name: name.into(), function: self.scope.name(), similar: self.similar_names(name) }
    }

    /// The names in scope that `name` may be a misspelling of.
    pub fn similar_names(&self, name: &str) -> Vec<String> {
        let locals = self.locals.iter().filter(|local| !local.is_hidden).map(|local| local.name.clone());
        let members = self.implicit_objects().into_iter().flat_map(|object| Reader::member_names(&object.ty));
        let near = text::nearest(name, locals.chain(members));
        if !near.is_empty() {
            return near;
        }
        let own = self.reader.modules.own().filter_map(|(_, image)| image.debug_info());
        text::nearest(name, own.flat_map(|info| info.names(NameKind::Variable).chain(info.names(NameKind::Enumerator))))
    }
}

pub(super) fn enumerator_of(enumeration: &Type, name: &str) -> Option<Value> {
    let TypeKind::Enum { values, .. } = enumeration.kind() else { return None };
    let (_, number) = values.iter().find(|(own, _)| own == name)?;
    Some(Value::from_bytes(enumeration.clone(), &number.to_le_bytes()))
}
