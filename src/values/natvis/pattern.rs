//! A type's name with wildcards, such as `Box<*>`.

use crate::model::names;

const MAX_WILDCARDS: usize = 16;

pub struct TypePattern {
    /// What stands between the wildcards.
    pieces: Vec<String>,
}

impl TypePattern {
    /// `None` if its brackets do not match.
    pub fn parse(name: &str) -> Option<Self> {
        let name = names::plain_type(name);
        if name.is_empty() || name.matches('<').count() != name.matches('>').count() {
            return None;
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        for (at, _) in name.match_indices('*') {
            // Any other star makes a pointer.
            if name[..at].ends_with(['<', ',']) {
                pieces.push(name[start..at].to_owned());
                start = at + 1;
            }
        }
        pieces.push(name[start..].to_owned());
        (pieces.len() <= MAX_WILDCARDS).then_some(Self { pieces })
    }

    pub fn template(&self) -> &str {
        template_of(&self.pieces[0])
    }

    pub fn wildcards(&self) -> usize {
        self.pieces.len() - 1
    }

    /// The more that it spells out, the sooner it is tried.
    pub fn precision(&self) -> usize {
        self.pieces.iter().map(String::len).sum()
    }

    /// What the wildcards stand for. One at the end of a list takes all the arguments that are left.
    pub fn arguments_in<'a>(&self, plain_name: &'a str) -> Option<Vec<&'a str>> {
        let mut rest = plain_name.strip_prefix(self.pieces[0].as_str())?;
        let mut arguments = Vec::new();
        for piece in &self.pieces[1..] {
            let takes_all = piece.starts_with('>');
            let (taken, after) = rest.split_at(argument_length(rest, takes_all)?);
            arguments.extend(names::split_list(taken));
            rest = after.strip_prefix(piece.as_str())?;
        }
        rest.is_empty().then_some(arguments)
    }
}

/// The name up to its first arguments.
pub fn template_of(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

fn argument_length(text: &str, takes_all: bool) -> Option<usize> {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '>' if depth == 0 => return (at > 0).then_some(at),
            ',' if depth == 0 && !takes_all => return Some(at),
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(pattern: &str, name: &str) -> Option<String> {
        Some(TypePattern::parse(pattern)?.arguments_in(&names::plain_type(name))?.join("|"))
    }

    #[test]
    fn a_wildcard_takes_one_argument_and_the_last_takes_the_rest() {
        assert_eq!(arguments("Box<*>", "Box<int, Pair<a, b> >").as_deref(), Some("int|Pair<a,b>"));
        assert_eq!(arguments("Box<*, 3>", "Box<long unsigned int, 3ul>").as_deref(), Some("unsigned long"));
        assert_eq!(arguments("Box<Inner<*>, *>::It", "Box<Inner<a>, b>::It").as_deref(), Some("a|b"));
        assert_eq!(arguments("Box<char *>", "Box<char*>").as_deref(), Some(""));
        assert_eq!(arguments("Box<*, 3>", "Box<int, int, 3>"), None);
        assert_eq!(arguments("Box<*>", "Box<int>::It"), None);
        assert_eq!(arguments("Box<*>", "Box<>"), None);
        assert_eq!(arguments("Box<*", "Box<int>"), None);
    }
}
