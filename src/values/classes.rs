//! C++'s rules for classes: base subobjects, what a member's name means, and the dynamic type.

use super::reader::{Read, Reader, Value};
use crate::model::names;
use crate::platform::itanium;
use crate::symbols::{Field, Module, NameKind, Type};

/// Bounds a hierarchy, which a damaged file could make endless.
const MAX_SUBOBJECTS: usize = 500;
/// How many entries of a vtable are searched for a method of its own class.
const SEARCHED_SLOTS: i64 = 64;
const MAX_TYPE_NAME: usize = 2000;

/// An object, or one of its bases.
#[derive(Clone)]
pub(super) struct Subobject {
    pub value: Value,
    /// From the start of the object.
    pub offset: u64,
    /// The names of the bases that lead to it, its own included.
    pub path: Vec<String>,
    pub is_public: bool,
}

pub enum MemberMeaning {
    Field(Read<Value>),
    /// By its qualified name.
    Static(String),
    /// With a qualified name for each thing that it could mean.
    Ambiguous(Vec<String>),
}

impl Subobject {
    pub fn whole(object: &Value) -> Self {
        Self { value: object.clone(), offset: 0, path: Vec::new(), is_public: true }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.offset == other.offset && self.value.ty.is_same_class(&other.value.ty)
    }

    /// A name for its `member` that tells it from those of the other subobjects in `all`.
    pub fn qualify(&self, member: &str, all: &[Self]) -> String {
        let is_repeated = all.iter().filter(|other| other.path.last() == self.path.last()).count() > 1;
        let shown = if is_repeated { &self.path[..] } else { &self.path[self.path.len().saturating_sub(1)..] };
        shown.iter().map(|class| format!("{class}::")).collect::<String>() + member
    }
}

/// Whether the two are pointers to different classes, so that going from one to the other may change the address.
pub fn may_move_pointer(from: &Type, to: &Type) -> bool {
    let (Some(from), Some(to)) = (from.target(), to.target()) else { return false };
    from.derives_from(&to) || to.derives_from(&from)
}

/// Whether `typed` names the class, with or without its namespaces and template arguments.
fn is_called(class: &Type, typed: &str) -> bool {
    let full = class.class_name();
    let bare = full.split('<').next().unwrap_or_default();
    [full.as_str(), bare].iter().any(|name| *name == typed || name.ends_with(&format!("::{typed}")))
}

impl Reader<'_> {
    /// The object and all its bases, each once, and each before its own bases.
    pub(super) fn subobjects(&self, object: &Value) -> Read<Vec<Subobject>> {
        self.subobjects_from(Subobject::whole(object))
    }

    fn subobjects_from(&self, start: Subobject) -> Read<Vec<Subobject>> {
        let mut found: Vec<Subobject> = Vec::new();
        let mut open = vec![start];
        while found.len() < MAX_SUBOBJECTS
            && let Some(next) = open.pop()
        {
            if found.iter().any(|known| known.is_same(&next)) {
                continue;
            }
            for field in next.value.ty.fields().iter().filter(|field| field.is_base).rev() {
                open.push(self.base(&next, field)?);
            }
            found.push(next);
        }
        Ok(found)
    }

    pub(super) fn base(&self, derived: &Subobject, field: &Field) -> Read<Subobject> {
        let value = self.field(&derived.value, field)?;
        let distance = match value.address().zip(derived.value.address()) {
            Some((base, start)) => base.wrapping_sub(start),
            None => field.offset,
        };
        Ok(Subobject {
            offset: derived.offset.wrapping_add(distance),
            path: [&derived.path[..], &[value.ty.class_name()]].concat(),
            is_public: derived.is_public && field.is_public,
            value,
        })
    }

    pub(super) fn is_base_of(&self, base: &Subobject, derived: &Subobject) -> bool {
        self.subobjects_from(derived.clone()).is_ok_and(|all| all.iter().any(|own| own.is_same(base)))
    }

    /// What `name`, which may be qualified with a base, means in the object.
    pub fn look_up_member(&self, object: &Value, name: &str) -> Option<MemberMeaning> {
        // This needs no memory, so it works for an object that is not there.
        if let Some(meaning) = self.own_member(object, name) {
            return Some(meaning);
        }
        let subobjects = match self.subobjects(object) {
            Ok(subobjects) => subobjects,
            Err(cause) => {
                let has_it = Self::member_names(&object.ty).iter().any(|own| own == name);
                return has_it.then_some(MemberMeaning::Field(Err(cause)));
            }
        };
        match names::split_qualifier(name) {
            Some((qualifier, member)) => match &self.bases_called(&subobjects, &names::tidy_type(qualifier))[..] {
                [] => None,
                [only] => self.look_up_member(&only.value, member),
                several => Some(ambiguity(member, &several.iter().collect::<Vec<_>>(), &subobjects)),
            },
            None => self.inherited_member(&subobjects, name),
        }
    }

    fn bases_called(&self, subobjects: &[Subobject], typed: &str) -> Vec<Subobject> {
        let named: Vec<_> = subobjects.iter().filter(|own| is_called(&own.value.ty, typed)).cloned().collect();
        if !named.is_empty() {
            return named;
        }
        let Some((outer, inner)) = names::split_qualifier(typed) else { return named };
        let mut found: Vec<Subobject> = Vec::new();
        for derived in self.bases_called(subobjects, outer) {
            found.extend(self.bases_called(&self.subobjects_from(derived).unwrap_or_default(), inner));
        }
        found
    }

    /// One that the class declares itself, also in an anonymous union.
    fn own_member(&self, object: &Value, name: &str) -> Option<MemberMeaning> {
        let record = object.ty.record()?;
        for field in record.fields().iter().filter(|field| !field.is_base) {
            if field.name == name {
                return Some(MemberMeaning::Field(self.field(object, field)));
            }
            if field.name.is_empty()
                && let Ok(anonymous) = self.field(object, field)
                && let Some(meaning) = self.own_member(&anonymous, name)
            {
                return Some(meaning);
            }
        }
        record.has_static(name).then(|| MemberMeaning::Static(format!("::{}::{name}", object.ty.class_name())))
    }

    fn inherited_member(&self, subobjects: &[Subobject], name: &str) -> Option<MemberMeaning> {
        let declaring: Vec<_> = subobjects.iter().filter(|own| self.own_member(&own.value, name).is_some()).collect();
        let is_hidden =
            |base: &Subobject| declaring.iter().any(|other| !other.is_same(base) && self.is_base_of(base, other));
        let visible: Vec<_> = declaring.iter().copied().filter(|own| !is_hidden(own)).collect();
        let first = visible.first()?;
        let meaning = self.own_member(&first.value, name)?;
        let is_one_static = matches!(meaning, MemberMeaning::Static(_))
            && visible.iter().all(|other| other.value.ty.is_same_class(&first.value.ty));
        Some(if visible.len() == 1 || is_one_static { meaning } else { ambiguity(name, &visible, subobjects) })
    }

    /// The name of the most derived type of a polymorphic object, from its RTTI, and the whole object if we know
    /// that type. `None` if it is the type that the value has, or cannot be told.
    pub fn dynamic(&self, value: &Value) -> Option<(String, Option<Value>)> {
        let (name, whole) = self.most_derived(value)?;
        let is_itself = match &whole {
            Some(whole) => whole.ty.is_same_class(&value.ty),
            None => name == value.ty.class_name(),
        };
        if is_itself { None } else { Some((name, whole)) }
    }

    pub(super) fn most_derived(&self, value: &Value) -> Option<(String, Option<Value>)> {
        value.ty.record().filter(|record| record.is_polymorphic())?;
        let address = value.address()?;
        let vtable = self.word(address).ok()?;
        let module = self.modules.at(vtable)?;
        let (full_name, start, is_private) = match self.microsoft_most_derived(address) {
            Some((name, start)) => (names::tidy_type(&name), start, name.contains("(anonymous")),
            None => {
                let mangled = self.mangled_name_of(self.word_at(vtable, itanium::VTABLE_TYPE_INFO).ok()?)?;
                let offset = self.signed_word_at(vtable, itanium::VTABLE_OFFSET_TO_TOP).ok()?;
                let is_private = mangled.starts_with('*') || mangled.contains("_GLOBAL__N");
                (names::demangle_type(&mangled), address.wrapping_add_signed(offset), is_private)
            }
        };
        // What is cut off is the function that the class is local to, unless that is within a template's arguments.
        let is_whole = |rest: &&str| rest.matches('<').count() == rest.matches('>').count();
        let name = full_name.rsplit(")::").next().filter(is_whole).unwrap_or(&full_name);
        let name = name.rsplit("'::").next().unwrap_or(name).to_owned();
        // Another file or function can have a class of the same name.
        let is_name_shared = name != full_name || is_private;
        let class = if is_name_shared {
            self.class_of_methods(module, start, &name)
        } else if name == value.ty.class_name() {
            Some(value.ty.clone())
        } else {
            self.modules.find(NameKind::Type, &name, module).map(|(die, _)| Type::of(Some(&die)))
        };
        Some((name, class.map(|class| Value::at(class, start))))
    }

    /// The class called `name` whose method is in the vtable of the object at `address`.
    fn class_of_methods(&self, module: &Module, address: u64, name: &str) -> Option<Type> {
        let vtable = self.word(address).ok()?;
        for slot in 0..SEARCHED_SLOTS {
            let function = self.word_at(vtable, slot).ok()?;
            // The next vtable begins with an offset.
            self.modules.at(function)?;
            if let Some(class) = module.scopes_at(function).first().and_then(|scope| scope.class())
                && class.class_name() == name
            {
                return Some(class);
            }
        }
        None
    }

    /// The type that a `std::type_info` stands for.
    pub(super) fn type_name_of(&self, type_info: u64) -> Option<String> {
        Some(names::demangle_type(&self.mangled_name_of(type_info)?))
    }

    fn mangled_name_of(&self, type_info: u64) -> Option<String> {
        let mangled = self.c_string(self.word_at(type_info, itanium::TYPE_INFO_NAME).ok()?, MAX_TYPE_NAME);
        let is_name = !mangled.is_empty() && mangled.iter().all(|byte| byte.is_ascii_graphic());
        is_name.then(|| String::from_utf8_lossy(&mangled).into_owned())
    }
}

fn ambiguity(member: &str, candidates: &[&Subobject], all: &[Subobject]) -> MemberMeaning {
    MemberMeaning::Ambiguous(candidates.iter().map(|own| own.qualify(member, all)).collect())
}
