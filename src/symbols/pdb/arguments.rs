//! A template's arguments, which a PDB records only in its name.

use super::primitives::PrimitiveType;
use super::types::{MAX_NESTING, TypeId, UnitOfTypes};
use crate::model::names;
use gimli::constants as dw;

impl UnitOfTypes<'_> {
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
        if let Some(primitive) = PrimitiveType::called(text, self.is_microsoft) {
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
