//! Names as a PDB spells them. It records a template's arguments nowhere else.

use super::primitives::Primitive;
use super::types::{MAX_NESTING, TypeId, TypeUnit};
use crate::model::names;
use gimli::constants as dw;
use pdb2::RawString;

const RESPELT: [(&str, &str); 5] = [
    ("`anonymous namespace'::", ""),
    ("`anonymous-namespace'::", ""),
    ("(anonymous namespace)::", ""),
    ("__int64", "long long"),
    (" __ptr64", ""),
];

pub fn plain(name: RawString<'_>) -> String {
    let mut name = name.to_string().into_owned();
    for (theirs, ours) in RESPELT {
        name = name.replace(theirs, ours);
    }
    name
}

/// `a::operator<` is `a` and `operator<`.
pub fn split(name: &str) -> (Option<&str>, &str) {
    let end = match name.rfind("::operator") {
        Some(at) if !name[at + "::operator".len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_') => at + 2,
        _ if name.starts_with("operator ") => 0,
        _ => name.len(),
    };
    match names::split_qualifier(&name[..end]) {
        Some((qualifier, _)) => (Some(qualifier), &name[qualifier.len() + 2..]),
        None => (None, name),
    }
}

impl TypeUnit<'_> {
    pub fn add_template_arguments(&mut self, class: TypeId, bare_name: &str) {
        let Some((template, rest)) = bare_name.split_once('<') else { return };
        let Some(list) = rest.strip_suffix('>').filter(|list| !template.is_empty() && !list.is_empty()) else { return };
        for argument in names::split_list(list) {
            let is_value = argument.starts_with(|c: char| c.is_ascii_digit() || "-&'{".contains(c));
            if !is_value && !matches!(argument, "true" | "false" | "nullptr") {
                let ty = self.spelt(argument, 0);
                self.add_typed(class, dw::DW_TAG_template_type_parameter, None, ty);
            }
        }
    }

    fn spelt(&mut self, text: &str, nesting: usize) -> Option<TypeId> {
        let text = text.trim();
        if nesting > MAX_NESTING {
            return Some(self.unknown(text));
        }
        for (ending, tag) in [
            ("&&", dw::DW_TAG_rvalue_reference_type),
            ("&", dw::DW_TAG_reference_type),
            ("*", dw::DW_TAG_pointer_type),
            (" const", dw::DW_TAG_const_type),
        ] {
            if let Some(rest) = text.replace("*const", "* const").strip_suffix(ending) {
                let inner = self.spelt(rest, nesting + 1);
                return Some(self.derived(tag, inner));
            }
        }
        if text.ends_with(']') {
            return self.spelt_array(text, nesting).or_else(|| Some(self.unknown(text)));
        }
        if let Some(rest) = text.strip_prefix("const ") {
            let inner = self.spelt(rest, nesting + 1);
            return Some(self.derived(dw::DW_TAG_const_type, inner));
        }
        if text == "void" {
            return None;
        }
        if let Some(primitive) = Primitive::called(text, self.is_microsoft) {
            return Some(self.primitive(primitive));
        }
        let bare = text.strip_prefix("enum ").unwrap_or(text);
        self.named(bare).or_else(|| Some(self.unknown(text)))
    }

    /// The first length is the outermost.
    fn spelt_array(&mut self, text: &str, nesting: usize) -> Option<TypeId> {
        let after_element = text.rfind(['>', '*', ')']).map_or(0, |at| at + 1);
        let open = after_element + text[after_element..].find('[')?;
        let (length, inner_lengths) = text[open + 1..].split_once(']')?;
        let element = self.spelt(&format!("{}{inner_lengths}", &text[..open]), nesting + 1);
        Some(self.array(element, Some(length.parse().ok()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_keeps_its_signs() {
        assert_eq!(split("a::b<c::d>::operator->"), (Some("a::b<c::d>"), "operator->"));
        assert_eq!(split("a::operator std::string"), (Some("a"), "operator std::string"));
        assert_eq!(split("a::operators::f<b::c>"), (Some("a::operators"), "f<b::c>"));
        assert_eq!(split("operator>"), (None, "operator>"));
    }
}
