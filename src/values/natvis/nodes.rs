//! The parts that the elements of a Natvis file have in common.

use super::formula::{self, Formula, Template};
use super::visualiser::{Choices, Guard, Guarded, ListedItem};
use crate::model::NatvisMistake;
use roxmltree::Node;

pub struct Flaw {
    pub line: u32,
    pub mistake: NatvisMistake,
}

pub type Checked<T> = Result<T, Flaw>;

#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: Node<'a, 'a>,
    /// Where each line of the file starts.
    lines: &'a [usize],
}

impl<'a> Element<'a> {
    pub fn new(node: Node<'a, 'a>, lines: &'a [usize]) -> Self {
        Self { node, lines }
    }

    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn line(self) -> u32 {
        self.lines.partition_point(|start| *start <= self.node.range().start) as u32
    }

    pub fn flaw(self, mistake: NatvisMistake) -> Flaw {
        Flaw { line: self.line(), mistake }
    }

    pub fn unexpected(self) -> Flaw {
        self.flaw(NatvisMistake::UnexpectedElement(self.name().into()))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node.children().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    pub fn named(self, name: &'a str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    pub fn allow_only(self, names: &[&str]) -> Checked<()> {
        match self.children().find(|child| !names.contains(&child.name())) {
            Some(stray) => Err(stray.unexpected()),
            None => Ok(()),
        }
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.node.attribute(name)
    }

    pub fn required(self, name: &str) -> Checked<&'a str> {
        self.attribute(name).ok_or_else(|| self.lacks(name))
    }

    fn lacks(self, part: &str) -> Flaw {
        self.flaw(NatvisMistake::Missing { element: self.name().into(), part: part.into() })
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.attribute(name).map(|value| matches!(value, "true" | "1"))
    }

    pub fn text(self) -> String {
        self.node.children().filter(Node::is_text).filter_map(|part| part.text()).collect()
    }

    pub fn formula_of(self, text: &str) -> Checked<Formula> {
        Formula::parse(text, self.line()).map_err(|mistake| self.flaw(mistake))
    }

    pub fn formula(self) -> Checked<Formula> {
        self.formula_of(&self.text())
    }

    pub fn template_of(self, text: &str) -> Checked<Template> {
        formula::template(text, self.line()).map_err(|mistake| self.flaw(mistake))
    }

    pub fn condition(self) -> Checked<Option<Formula>> {
        self.attribute("Condition").map(|text| self.formula_of(text)).transpose()
    }

    pub fn listed_item(self) -> Checked<ListedItem> {
        let name = self.attribute("Name").map(|name| self.template_of(name)).transpose()?;
        Ok(ListedItem { name, value: self.formula()? })
    }

    pub fn guard(self) -> Checked<Guard> {
        let views =
            |name| self.attribute(name).into_iter().flat_map(|list| list.split(';')).map(|view| view.trim().into());
        Ok(Guard {
            condition: self.condition()?,
            is_optional: self.flag("Optional") == Some(true),
            only_in_views: views("IncludeView").collect(),
            not_in_views: views("ExcludeView").collect(),
        })
    }

    /// `None` for an optional one that cannot be read.
    pub fn guarded<T>(self, read: impl FnOnce(Self) -> Checked<T>) -> Checked<Option<Guarded<T>>> {
        match self.guard().and_then(|guard| Ok(Guarded { guard, inner: read(self)? })) {
            Err(_) if self.flag("Optional") == Some(true) => Ok(None),
            other => other.map(Some),
        }
    }

    /// From the children that have this name.
    pub fn choices<T>(self, name: &'a str, read: impl Fn(Self) -> Checked<T>) -> Checked<Choices<T>> {
        let mut choices = Vec::new();
        // An add-in is code for Visual Studio to run.
        for child in self.named(name).filter(|child| child.attribute("LegacyAddin").is_none()) {
            choices.extend(child.guarded(&read)?);
        }
        Ok(choices)
    }

    pub fn required_choices<T>(self, name: &'a str, read: impl Fn(Self) -> Checked<T>) -> Checked<Choices<T>> {
        self.named(name).next().ok_or_else(|| self.lacks(name))?;
        self.choices(name, read)
    }
}
