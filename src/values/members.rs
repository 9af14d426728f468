//! The members that an object is shown with. Those of bases and of anonymous structs count as its own, as they do in
//! the source.

use super::classes::Subobject;
use super::reader::{Read, Reader, Value};
use super::visualising::Relation;
use crate::model::Label;

const MAX_PARTS: usize = 500;

struct ListedMember {
    /// Empty for an anonymous union.
    name: String,
    /// The index of the class that declares it.
    owner: usize,
    value: Read<Value>,
}

#[derive(Default)]
struct MemberList {
    classes: Vec<Subobject>,
    members: Vec<ListedMember>,
}

impl ListedMember {
    fn names(&self) -> Vec<String> {
        match &self.value {
            Ok(anonymous) if self.name.is_empty() => Reader::member_names(&anonymous.ty),
            _ => vec![self.name.clone()],
        }
    }
}

impl MemberList {
    fn has_namesake(&self, index: usize) -> bool {
        if self.classes.len() == 1 {
            return false;
        }
        let names = self.members[index].names();
        let mut others = self.members.iter().enumerate().filter(|(other, _)| *other != index);
        let mut records = self.classes.iter().filter_map(|class| class.value.ty.record());
        others.any(|(_, other)| other.names().iter().any(|name| names.contains(name)))
            || records.any(|record| names.iter().any(|name| record.has_static(name)))
    }
}

impl Reader<'_> {
    /// A name that several have is qualified with the base, so that each label can be used in an expression.
    pub(super) fn shown_members(&self, object: &Value) -> Vec<(Label, Read<Value>)> {
        let mut list = MemberList::default();
        self.list_class(Subobject::whole(object), &mut list);
        let mut labelled = Vec::new();
        for (index, member) in list.members.iter().enumerate() {
            let class = &list.classes[member.owner];
            let label = match (member.name.is_empty(), list.has_namesake(index) && member.owner > 0) {
                (true, false) => Label::None,
                (true, true) => Label::Member(class.qualify("", &list.classes).trim_end_matches("::").into()),
                (false, false) => Label::Member(member.name.clone()),
                (false, true) => Label::Member(class.qualify(&member.name, &list.classes)),
            };
            labelled.push((label, member.value.clone()));
        }
        labelled
    }

    fn list_class(&self, class: Subobject, list: &mut MemberList) {
        if list.classes.len() >= MAX_PARTS || list.classes.iter().any(|known| known.is_same(&class)) {
            return;
        }
        let owner = list.classes.len();
        list.classes.push(class.clone());
        for field in class.value.ty.fields().iter().filter(|field| field.is_base) {
            match self.base(&class, field) {
                Ok(base) if self.is_spread_out(&base.value) => self.list_class(base, list),
                base => {
                    let name = field.ty.get().name().split('<').next().unwrap_or_default().to_owned();
                    list.members.push(ListedMember { name, owner, value: base.map(|base| base.value) });
                }
            }
        }
        self.list_fields(&class.value, owner, list);
    }

    fn list_fields(&self, object: &Value, owner: usize, list: &mut MemberList) {
        let is_closure = object.ty.name().ends_with("<lambda>");
        for field in object.ty.fields().iter().filter(|field| !field.is_base && !field.name.starts_with("_vptr")) {
            let value = self.field(object, field);
            match &value {
                Ok(anonymous) if field.name.is_empty() && self.is_spread_out(anonymous) => {
                    self.list_fields(anonymous, owner, list);
                }
                _ => {
                    let name = if is_closure { field.name.trim_start_matches("__") } else { &field.name };
                    list.members.push(ListedMember { name: name.into(), owner, value });
                }
            }
        }
    }

    fn is_spread_out(&self, part: &Value) -> bool {
        part.ty.record().is_some_and(|record| record.is_complete && !record.is_union)
            && matches!(self.view_as(part, Relation::Base), Ok(None))
    }
}
