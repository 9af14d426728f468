//! Makes a view of a visualiser's display string and expansion.

use super::context::{Applying, Fitting, Setback, in_place};
use crate::model::{Label, MisfitCause};
use crate::values::natvis::{Expansion, Presentation};
use crate::values::printers::{Arrangement, Child, Description, PointerKind, Sequence, SummaryPart, View};
use crate::values::reader::Value;

impl Applying<'_> {
    /// `None` if the visualiser has nothing to say. `is_whole` unless the owner is the base of another object.
    pub fn view(&self, is_whole: bool) -> Fitting<Option<View>> {
        let visualiser = &self.application.candidate.visualiser;
        self.guarded(&visualiser.guard, || {
            if is_whole && let Some(derived) = self.most_derived()? {
                return Ok(Some(Description::labelled(derived.ty.class_name() + " ", derived).into()));
            }
            let target = self.first(&visualiser.smart_pointer, Self::target)?;
            let pointer = target.map(|target| View::Pointer { kind: PointerKind::Other, target, owners: None });
            Ok(match (self.presented(&visualiser.presentation)?, pointer) {
                (Some(View::Described(own)), Some(pointer)) if !own.summary.is_empty() => {
                    Some(own.meaning(pointer.into_value(self.application.owner.ty.clone())).into())
                }
                (view, pointer) => pointer.or(view),
            })
        })
        .map(Option::flatten)
    }

    fn most_derived(&self) -> Fitting<Option<Value>> {
        let owner = &self.application.owner;
        let derived = self.first(&self.application.candidate.visualiser.most_derived, |_, name| {
            let misfit = || Setback::Misfit { line: 0, cause: MisfitCause::UnknownName(name.words.clone()) };
            let class = self.evaluator().named_type(name).ok_or_else(misfit)?;
            let Some(pointer) = self.evaluator().pointer_to(owner).filter(|_| class.derives_from(&owner.ty)) else {
                return Ok(None);
            };
            let pointer = self.converted(pointer, &self.reader.pointer_type(&class)).map_err(|_| misfit())?;
            Ok(Some(self.reader.follow(&pointer)?))
        })?;
        Ok(derived.flatten())
    }

    fn presented(&self, presentation: &Presentation) -> Fitting<Option<View>> {
        let summary = self.first(&presentation.display, Self::summary)?;
        let string = self.first(&presentation.string, Self::value)?;
        if summary.is_none() && string.is_none() && presentation.expansion.is_none() {
            return Ok(None);
        }
        let mut description = Description { summary: summary.unwrap_or_default(), ..Description::default() };
        for part in presentation.expansion.iter().flatten() {
            let is_member = matches!(part.inner, Expansion::Item(..) | Expansion::Expanded(_));
            let more = match self.guarded(&part.guard, || self.expanded(&part.inner)) {
                // Files are written for PDBs, which have the typedefs that DWARF leaves out as unused.
                Err(Setback::Misfit { cause: MisfitCause::Unsupported, .. }) if is_member => None,
                more => more?,
            };
            let Some(more) = more else { continue };
            description.members.extend(more.members);
            description.meaning = description.meaning.or(more.meaning);
            description.elements = match (description.elements, more.elements) {
                (Some(earlier), Some(later)) => Some(earlier.followed_by(later)),
                (earlier, later) => earlier.or(later),
            };
        }
        Ok(Some(simplified(description, string)))
    }

    fn expanded(&self, part: &Expansion) -> Fitting<Description> {
        let member = |name: &String, value| {
            let child = Child { name: name.clone(), value: in_place(value)?, is_detail: name.starts_with('[') };
            Ok(Description { members: vec![child], ..Description::default() })
        };
        let elements = match part {
            Expansion::Item(name, formula) => return member(name, self.value(formula)),
            Expansion::Expanded(formula) => return self.children_of(self.value(formula)?),
            Expansion::Synthetic { name, value, presentation } => {
                let value = match (self.presented(presentation)?, value) {
                    (Some(view), _) => Ok(view.called("")),
                    (None, Some(formula)) => self.value(formula),
                    (None, None) => Ok(View::Summary(String::new()).called("")),
                };
                return member(name, value);
            }
            Expansion::Array(items) => return self.array(items),
            Expansion::Indexed(items) => self.indexed(items)?,
            Expansion::Linked(items) => self.linked(items)?,
            Expansion::Tree(items) => self.tree(items)?,
            Expansion::Custom(items) => self.custom(items)?,
        };
        Ok(Description { elements, ..Description::default() })
    }

    fn children_of(&self, value: Value) -> Fitting<Description> {
        let _nested = self.reader.descend()?;
        let (value, view) = self.reader.unwrapped(value)?;
        let target = match view {
            Some(View::Described(inner)) => return Ok(inner),
            Some(View::Pointer { target, .. }) => target,
            Some(view) => {
                return Ok(Description { elements: view.into_sequence(), ..Description::default() }.meaning(value));
            }
            None if value.ty.is_pointer() => self.reader.follow(&value)?,
            None => {
                let mut description = Description::default();
                for (label, member) in self.reader.shown_members(&value) {
                    let name = if let Label::Member(name) = label { name } else { String::new() };
                    description.members.push(Child { name, value: member, is_detail: false });
                }
                return Ok(description);
            }
        };
        if target.address() == Some(0) { Ok(Description::default()) } else { self.children_of(target) }
    }
}

/// Strings, containers and wrappers become what our own printers make of them, so that they are shown and used alike.
fn simplified(mut description: Description, string: Option<Value>) -> View {
    let only_value = match &description.summary[..] {
        [SummaryPart::Value(Ok(only))] => Some(only.clone()),
        _ => None,
    };
    if let Some(Sequence { length: Some(length), arrangement: Arrangement::Contiguous(first), .. }) =
        &description.elements
        && first.ty.is_character()
        && (string.is_some() || only_value.is_some())
    {
        return View::Text { first: first.clone(), length: *length };
    }
    if description.elements.is_some() && tells_only_size(&description.summary) {
        description.summary.clear();
    }
    if description.summary.is_empty() && description.members.is_empty() && description.elements.is_none() {
        description.summary.extend(string.clone().map(|string| SummaryPart::Value(Ok(string))));
    }
    description.shows_meaning = false;
    if description.elements.is_none() {
        description.meaning = string.or(only_value).or(description.meaning);
    }
    description.into()
}

fn tells_only_size(summary: &[SummaryPart]) -> bool {
    let mut words = String::new();
    for part in summary {
        match part {
            SummaryPart::Words(own) => words.extend(own.chars().filter(|c| c.is_alphanumeric())),
            SummaryPart::Value(_) => words.push('#'),
        }
    }
    words.eq_ignore_ascii_case("size#")
}
