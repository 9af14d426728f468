//! Symbols that a search found, and the layout of a type.

use super::places::Places;
use super::text::Text;
use super::words::count;
use crate::investigate::symbols::{Member, SymbolDetail, SymbolMatch};

pub fn matches(text: &mut Text, matches: &[SymbolMatch]) {
    let mut places = Places::default();
    for SymbolMatch { name, place, detail } in matches {
        let mut line = match detail {
            SymbolDetail::Function { signature } => format!("function {signature}"),
            SymbolDetail::Variable { type_name } => format!("variable {name}: {type_name}"),
            SymbolDetail::Type { size, .. } => format!("type {name} ({})", count(*size, "byte")),
            SymbolDetail::File => format!("file {name}"),
            SymbolDetail::Module { address, has_debug_info: true } => format!("module {name} at {address:#x}"),
            SymbolDetail::Module { address, .. } => format!("module {name} at {address:#x} (no debug info)"),
        };
        if let Some(place) = place {
            line += &format!(" at {}", places.place(place));
        }
        text.quote_line(line);
        if let SymbolDetail::Type { layout, .. } = detail {
            for each in layout {
                text.quote(format!("  {}", member(each)));
            }
        }
    }
}

fn member(member: &Member) -> String {
    match member {
        Member::Enumerator { name, value } => format!("{name} = {value}"),
        Member::Base { offset: Some(offset), type_name, size } => format!("+{offset} base {type_name} ({size})"),
        Member::Base { offset: None, type_name, size } => format!("virtual base {type_name} ({size})"),
        Member::BitField { offset, first_bit, name, type_name, width } => {
            format!("+{offset}.{first_bit} {name}: {type_name} ({})", count(*width, "bit"))
        }
        Member::VtablePointer { offset, size } => format!("+{offset} vtable pointer ({size})"),
        Member::Field { offset, name, type_name, size } => format!("+{offset} {name}: {type_name} ({size})"),
    }
}
