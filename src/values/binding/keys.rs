//! Looks a key up in a set or a map.

use super::binder::{Binder, Bound, Operand, object, value};
use super::conversions::widened;
use crate::model::{Term, Unfit};
use crate::symbols::{Type, TypeKind};
use crate::values::printers::{Entries, Links, SequenceKind};

fn key_type(entries: &Entries) -> Bound<Type> {
    let key = match entries.kind {
        SequenceKind::Map => {
            entries.entry.fields().iter().find(|field| field.name == "first").map(|field| field.ty.get())
        }
        _ => Some(entries.entry.clone()),
    };
    let is_known = |key: &Type| {
        matches!(key.kind(), TypeKind::Int { .. } | TypeKind::Char { .. } | TypeKind::Enum { .. } | TypeKind::Record(_))
    };
    key.filter(is_known).ok_or(Unfit::NotScalar)
}

impl Binder<'_> {
    /// It is 0 if there is none.
    pub(super) fn node_of_key(&mut self, container: Operand, entries: &Entries, sought: Operand) -> Bound<Term> {
        let key_type = key_type(entries)?;
        // The tree is ordered as its keys are, so the one that is sought has to be one.
        let sought = if key_type.record().is_some() { sought } else { self.as_key(sought, &key_type)? };
        let sought = self.shared_operand(sought);
        let first = self.applied(&entries.first, container);
        let local = self.local(first);
        let node = Term::Local(local);
        let key = object(node.clone() + entries.payload, key_type)?;
        self.rounds(|binder, _| {
            let mut compare = |operator| binder.block(|binder| binder.operate(operator, sought.clone(), key.clone()));
            let link = match entries.links {
                Some(Links { left, right, .. }) => compare("<")?.term.choosing(left, right),
                None => Term::Number(0),
            };
            let go_on = Term::Steps(vec![Term::Set(local, (node.clone() + link).word().into()), Term::Number(1)]);
            Ok(node.clone().choosing(compare("==")?.term.choosing(0, go_on), 0))
        })?;
        Ok(node)
    }

    /// One that the keys' type cannot hold is left to the evaluator.
    fn as_key(&mut self, sought: Operand, key_type: &Type) -> Bound {
        let number = self.integer(sought)?;
        value(number.clone().provided(widened(number.clone(), key_type).with("==", number)), key_type.clone())
    }
}
