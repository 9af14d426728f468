//! Names as a PDB spells them.

use crate::model::names;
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
