//! Chooses who says what a value is: the user's visualisers, our printers, or Visual Studio's.

use super::natvis::Rank;
use super::printers::{Arrangement, Movement, Position, Sequence, SequenceKind, View, known_view, slice_view};
use super::reader::{Read, Reader, Value};
use super::visualising::{Relation, visualised};
use crate::model::{Damage, Unreadable};
use crate::symbols::{Type, TypeKind};

const MAX_WRAPPERS: usize = 16;

fn is_empty(class: &Type) -> bool {
    class.size() == 1 && class.fields().iter().all(|field| field.is_base)
}

impl Reader<'_> {
    /// `None` for a value that is no array, and that no printer knows.
    pub(super) fn view(&self, value: &Value) -> Read<Option<View>> {
        self.view_as(value, Relation::Itself)
    }

    pub(super) fn view_as(&self, value: &Value, relation: Relation) -> Read<Option<View>> {
        match View::within(value) {
            Some(View::Named(inner, name)) => self.named_view(&inner, &name).map(Some),
            Some(view) => Ok(Some(view)),
            None => self.own_view(value, relation),
        }
    }

    pub(super) fn named_view(&self, value: &Value, name: &str) -> Read<View> {
        let _nested = self.descend()?;
        let mut object = value.clone();
        if value.ty.is_pointer() && self.unsigned(value)? != 0 {
            object = self.follow(value)?;
        }
        for part in self.subobjects(&object)? {
            for rank in [Rank::Users, Rank::VisualStudios] {
                match visualised(self, &part.value, rank, Relation::Itself, name)? {
                    Some(View::Described(own)) if own.meaning.is_none() && own.elements.is_none() => {
                        return Ok(own.meaning(value.clone()).into());
                    }
                    Some(view) => return Ok(view),
                    None => {}
                }
            }
        }
        Ok(View::Transparent(value.clone()))
    }

    fn own_view(&self, value: &Value, relation: Relation) -> Read<Option<View>> {
        if let TypeKind::Array(element, Some(length)) = value.ty.kind() {
            return Ok(Some(View::Sequence(Sequence {
                length: Some(*length),
                element: element.clone(),
                arrangement: Arrangement::Contiguous(value.clone()),
                kind: SequenceKind::Fixed,
            })));
        }
        if value.ty.record().is_none() {
            return Ok(None);
        }
        let _nested = self.descend()?;
        if let Some(view) = visualised(self, value, Rank::Users, relation, "")? {
            return Ok(Some(view));
        }
        if let Some(view) = known_view(self, value)? {
            return Ok(Some(view));
        }
        if let Some(view) = visualised(self, value, Rank::VisualStudios, relation, "")? {
            return Ok(Some(view));
        }
        // A class that adds no data to its base is shown as that is, such as a `QStringList`.
        let mut parts = value.ty.fields().iter().filter(|field| !field.is_base || !is_empty(&field.ty.get()));
        if let (Some(base), None) = (parts.next(), parts.next())
            && base.is_base
        {
            return self.own_view(&self.field(value, base)?, Relation::Base);
        }
        Ok(slice_view(self, value))
    }

    /// What the value stands for in an expression, with its view.
    pub(super) fn unwrapped(&self, mut value: Value) -> Read<(Value, Option<View>)> {
        for _ in 0..MAX_WRAPPERS {
            let view = self.view(&value)?;
            let inner = match &view {
                Some(View::Transparent(inner) | View::Styled(inner, _)) => inner,
                Some(View::Described(description)) if description.elements.is_none() => match &description.meaning {
                    Some(meaning) => meaning,
                    None => return Ok((value, view)),
                },
                _ => return Ok((value, view)),
            };
            value = self.without_reference(inner.clone())?;
        }
        Err(Unreadable::Invalid(Damage::EndlessVisualiser))
    }

    /// Of an iterator or a pointer.
    pub(super) fn position_of(&self, value: &Value) -> Read<Option<Position>> {
        Ok(match self.unwrapped(value.clone())? {
            (_, Some(View::Iterator(position))) => Some(position),
            (pointer, None) if pointer.ty.is_pointer() => {
                Some(Position::new(self.follow(&pointer)?, Movement::Adjacent))
            }
            (array, _) if array.ty.is_array() && array.address().is_some() => {
                array.ty.target().map(|element| Position::new(array.part(element, 0), Movement::Adjacent))
            }
            _ => None,
        })
    }

    /// Its elements or characters.
    pub(super) fn sequence_of(&self, value: &Value) -> Read<Option<Sequence>> {
        Ok(self.unwrapped(value.clone())?.1.and_then(View::into_sequence))
    }
}
