//! Reads a Natvis file. A type with a mistake is left out, and the others are kept.

use super::custom_list::custom_list;
use super::formula::with_placeholders;
use super::nodes::{Checked, Element, Flaw};
use super::pattern::TypePattern;
use super::visualiser::{
    ArrayItems, Expansion, IndexedItems, Intrinsic, LinkedItems, Presentation, TreeItems, TypeAlternative, Visualiser,
};
use crate::model::NatvisMistake;
use crate::values::expression::TypeName;
use std::path::Path;
use std::sync::Arc;

const PRIORITIES: [&str; 5] = ["Low", "MediumLow", "Medium", "MediumHigh", "High"];
const IN_TYPE: [&str; 9] = [
    "AlternativeType",
    "Version",
    "Intrinsic",
    "MostDerivedType",
    "SmartPointer",
    "DisplayString",
    "StringView",
    "Expand",
    "CustomVisualizer",
];
/// The XML parser and we recurse into elements.
const MAX_DEPTH: usize = 64;

pub fn read(file: &Path, text: &str) -> (Vec<Visualiser>, Vec<Flaw>) {
    let failure = |line, mistake| (Vec::new(), vec![Flaw { line, mistake }]);
    let document = match roxmltree::Document::parse(text) {
        Ok(document) => document,
        Err(roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream) => {
            return failure(text.lines().count() as u32, NatvisMistake::CutShort);
        }
        Err(error) => return failure(error.pos().row, NatvisMistake::Xml(error.to_string())),
    };
    let lines: Vec<usize> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let root = Element::new(document.root_element(), &lines);
    let too_deep = document.descendants().find(|node| node.ancestors().nth(MAX_DEPTH).is_some());
    if let Some(stray) =
        too_deep.map(|node| Element::new(node, &lines)).or((root.name() != "AutoVisualizer").then_some(root))
    {
        return (Vec::new(), vec![stray.unexpected()]);
    }
    let mut flaws = Vec::new();
    let shared = intrinsics(root).map_err(|flaw| flaws.push(flaw)).unwrap_or_default();
    let mut visualisers = Vec::new();
    for element in root.children() {
        match element.name() {
            "Type" => match visualiser(element, file.into(), &shared) {
                Ok(visualiser) => visualisers.push(visualiser),
                Err(flaw) => flaws.push(flaw),
            },
            "Intrinsic" | "Version" | "UIVisualizer" | "HResult" | "LocalizedStrings" => {}
            _ => flaws.push(element.unexpected()),
        }
    }
    (visualisers, flaws)
}

fn visualiser(element: Element<'_>, file: Arc<Path>, shared: &[Arc<Intrinsic>]) -> Checked<Visualiser> {
    if let Some(stray) =
        element.children().find(|child| !IN_TYPE.contains(&child.name()) && child.name() != "UIVisualizer")
    {
        return Err(stray.unexpected());
    }
    let mut patterns = Vec::new();
    for named in [element].into_iter().chain(element.named("AlternativeType")) {
        let name = named.required("Name")?;
        let priority = named.attribute("Priority").or(element.attribute("Priority")).unwrap_or("Medium");
        let bad = |text: &str| named.flaw(NatvisMistake::Attribute(text.into()));
        patterns.push(TypeAlternative {
            pattern: TypePattern::parse(name).ok_or_else(|| bad(name))?,
            priority: PRIORITIES.iter().position(|own| *own == priority).ok_or_else(|| bad(priority))?,
            is_inheritable: named.flag("Inheritable").or(element.flag("Inheritable")).unwrap_or(true),
        });
    }
    let class = |named: Element<'_>| {
        type_name(&named.text()).ok_or_else(|| named.flaw(NatvisMistake::Expression(named.text())))
    };
    Ok(Visualiser {
        file,
        patterns,
        guard: element.guard()?,
        module: element.named("Version").find_map(|version| version.attribute("Name")).map(String::from),
        intrinsics: [intrinsics(element)?.as_slice(), shared].concat(),
        most_derived: element.choices("MostDerivedType", class)?,
        smart_pointer: element.choices("SmartPointer", Element::formula)?,
        presentation: presentation(element)?,
    })
}

fn type_name(text: &str) -> Option<TypeName> {
    TypeName::parse(&with_placeholders(text))
}

fn intrinsics(parent: Element<'_>) -> Checked<Vec<Arc<Intrinsic>>> {
    let mut intrinsics = Vec::new();
    // One without an expression is code for Visual Studio to run.
    for element in parent.named("Intrinsic").filter(|element| element.attribute("SourceId").is_none()) {
        intrinsics.extend(element.guarded(intrinsic)?.map(|read| Arc::new(read.inner)));
    }
    Ok(intrinsics)
}

fn intrinsic(element: Element<'_>) -> Checked<Intrinsic> {
    element.allow_only(&["Parameter"])?;
    let mut parameters = Vec::new();
    for parameter in element.children() {
        parameters
            .push((parameter.attribute("Name").unwrap_or_default().into(), type_name(parameter.required("Type")?)));
    }
    Ok(Intrinsic {
        name: element.required("Name")?.into(),
        parameters,
        result: element.attribute("ReturnType").and_then(type_name),
        body: element.formula_of(element.required("Expression")?)?,
        is_optional: element.flag("Optional") == Some(true),
    })
}

fn presentation(element: Element<'_>) -> Checked<Presentation> {
    let mut expansion = None;
    for expand in element.named("Expand") {
        let parts: &mut Vec<_> = expansion.get_or_insert_default();
        for child in expand.children() {
            parts.extend(child.guarded(expansion_part)?);
        }
    }
    Ok(Presentation {
        display: element.choices("DisplayString", |display| display.template_of(display.text().trim()))?,
        string: element.choices("StringView", Element::formula)?,
        expansion,
    })
}

fn expansion_part(element: Element<'_>) -> Checked<Expansion> {
    let optional = |name| element.choices(name, Element::formula);
    let required = |name| element.required_choices(name, Element::formula);
    let item = || element.required_choices("ValueNode", Element::listed_item);
    Ok(match element.name() {
        "Item" => Expansion::Item(element.required("Name")?.into(), element.formula()?),
        "ExpandedItem" => Expansion::Expanded(element.formula()?),
        "Synthetic" => Expansion::Synthetic {
            name: element.required("Name")?.into(),
            value: element.attribute("Expression").map(|text| element.formula_of(text)).transpose()?,
            presentation: presentation(element)?,
        },
        "ArrayItems" => {
            element.allow_only(&["Direction", "Rank", "Size", "LowerBound", "ValuePointer"])?;
            Expansion::Array(ArrayItems {
                size: required("Size")?,
                first: required("ValuePointer")?,
                rank: optional("Rank")?,
                lower_bound: optional("LowerBound")?,
                is_backward: element.named("Direction").any(|direction| direction.text().trim() == "Backward"),
            })
        }
        "IndexListItems" => {
            element.allow_only(&["Size", "ValueNode"])?;
            Expansion::Indexed(Arc::new(IndexedItems { size: required("Size")?, item: item()? }))
        }
        "LinkedListItems" => {
            element.allow_only(&["Size", "HeadPointer", "NextPointer", "ValueNode"])?;
            let (size, head, next) = (optional("Size")?, required("HeadPointer")?, required("NextPointer")?);
            Expansion::Linked(Arc::new(LinkedItems { size, head, next, item: item()? }))
        }
        "TreeItems" => {
            element.allow_only(&["Size", "HeadPointer", "LeftPointer", "RightPointer", "ValueNode"])?;
            let (left, right) = (required("LeftPointer")?, required("RightPointer")?);
            let (size, head) = (optional("Size")?, required("HeadPointer")?);
            Expansion::Tree(Arc::new(TreeItems { size, head, left, right, item: item()? }))
        }
        "CustomListItems" => Expansion::Custom(Arc::new(custom_list(element)?)),
        _ => return Err(element.unexpected()),
    })
}
