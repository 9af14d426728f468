//! A parser for the C++ expressions that we evaluate ourselves. Anything else goes to the debugger.

use super::literal::IntegerLiteral;
use super::spelling::{is_word, template_arguments_length};

pub use super::spelling::{TypeName, leading_names, may_assign};

const MAX_NESTING: usize = 100;
/// A visualiser may spell out what it has no loop for.
const MAX_VISUALISER_OPERANDS: usize = 1000;
const DURATIONS: [(&str, &str); 6] = [
    ("ns", "nanoseconds"),
    ("us", "microseconds"),
    ("ms", "milliseconds"),
    ("s", "seconds"),
    ("min", "minutes"),
    ("h", "hours"),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Name(String),
    Int(IntegerLiteral),
    /// Its digits, and its suffix: `f`, `l` or none.
    Float(String, Option<char>),
    Bool(bool),
    Char(u8),
    Text(Vec<u8>),
    Null,
    Unary(char, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Assign(Box<Expr>, Box<Expr>),
    /// `a.b`. `a->b` is `(*a).b`.
    Member(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    /// `v[from..to]`, without `to`.
    Range(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Expr>),
    Cast(CastKind, TypeName, Box<Expr>),
    /// The operand of `sizeof`, where it cannot be a variable.
    Type(TypeName),
    /// `Point{1, 2}`.
    Braced(String, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CastKind {
    /// Also a cast in C's notation, and `const_cast`.
    Static,
    Dynamic,
    Reinterpret,
}

const NAMED_CASTS: [(&str, CastKind); 4] = [
    ("static_cast", CastKind::Static),
    ("const_cast", CastKind::Static),
    ("dynamic_cast", CastKind::Dynamic),
    ("reinterpret_cast", CastKind::Reinterpret),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ParseError {
    /// It cannot be an expression in any C++.
    Malformed,
    /// It may be C++ that only the debugger can read.
    Unsupported,
}

type Parsed<T> = Result<T, ParseError>;

/// Each with its precedence; a higher one binds more tightly. The first that matches is taken, so longer operators come
/// before their prefixes.
const BINARY: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

pub fn parse(text: &str) -> Parsed<Expr> {
    parse_within(text, MAX_NESTING)
}

pub(super) fn parse_long(text: &str) -> Parsed<Expr> {
    parse_within(text, MAX_VISUALISER_OPERANDS)
}

fn parse_within(text: &str, operands_left: usize) -> Parsed<Expr> {
    let mut parser = Parser { rest: text, operands_left, nesting: 0 };
    let mut expression = parser.conditional()?;
    if parser.eat("=") {
        expression = Expr::Assign(expression.into(), parser.conditional()?.into());
    } else if parser.eat("@") {
        // GDB's way to write a range.
        let zero = IntegerLiteral { value: 0, is_decimal: true, is_unsigned: false, longs: 0 };
        expression = Expr::Range([Expr::Unary('&', expression.into()), Expr::Int(zero), parser.conditional()?].into());
    }
    match parser.rest.trim_start().chars().next() {
        None => Ok(expression),
        Some(')' | ']') => Err(ParseError::Malformed),
        Some(_) => Err(ParseError::Unsupported),
    }
}

impl Expr {
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Unary(_, inner) | Self::Member(inner, _) | Self::Cast(.., inner) => vec![inner],
            Self::Binary(_, left, right) | Self::Assign(left, right) | Self::Index(left, right) => vec![left, right],
            Self::Conditional(parts) | Self::Range(parts) => parts.iter().collect(),
            Self::Call(callee, _) if matches!(&**callee, Self::Name(name) if name == "sizeof") => Vec::new(),
            Self::Call(callee, arguments) if matches!(**callee, Self::Name(_)) => arguments.iter().collect(),
            Self::Call(callee, arguments) => [&**callee].into_iter().chain(arguments).collect(),
            Self::Braced(_, members) => members.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The variables that it names, in order.
    pub fn names(&self) -> Vec<&str> {
        if let Self::Name(name) = self { vec![name] } else { self.parts().into_iter().flat_map(Self::names).collect() }
    }

    pub fn tests_equality(&self) -> bool {
        matches!(self, Self::Binary("==" | "!=", ..)) || self.parts().into_iter().any(Self::tests_equality)
    }

    pub fn calls(&self) -> bool {
        matches!(self, Self::Call(..)) || self.parts().into_iter().any(Self::calls)
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// A long chain of operators makes as deep a tree as brackets do.
    operands_left: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn peek(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.starts_with(token)
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(token);
        if found {
            self.take(token.len());
        }
        found
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn failure(&self) -> ParseError {
        if self.rest.trim().is_empty() { ParseError::Malformed } else { ParseError::Unsupported }
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.failure()) }
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.operands_left = self.operands_left.checked_sub(1).ok_or(ParseError::Unsupported)?;
        Ok(())
    }

    fn nested(&mut self, part: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        self.nesting += 1;
        let parsed = if self.nesting > MAX_NESTING { Err(ParseError::Unsupported) } else { part(self) };
        self.nesting -= 1;
        parsed
    }

    fn list_until(&mut self, close: &str) -> Parsed<Vec<Expr>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.conditional()?);
        }
        Ok(items)
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let test = self.binary(0)?;
        if !self.eat("?") {
            return Ok(test);
        }
        let then = self.nested(Self::conditional)?;
        self.expect(":")?;
        Ok(Expr::Conditional([test, then, self.nested(Self::conditional)?].into()))
    }

    fn binary(&mut self, above: u8) -> Parsed<Expr> {
        let mut left = self.nested(Self::unary)?;
        while let Some((operator, precedence)) = BINARY.into_iter().find(|(operator, _)| self.peek(operator))
            && precedence > above
        {
            if self.peek("++") || self.peek("--") {
                return Err(ParseError::Unsupported);
            }
            self.eat(operator);
            left = Expr::Binary(operator, left.into(), self.binary(precedence)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        self.deepen()?;
        if self.peek("++") || self.peek("--") {
            return Err(ParseError::Unsupported);
        }
        if let Some(operator) = self.rest.chars().next().filter(|c| "-+!~*&".contains(*c)) {
            self.take(1);
            return Ok(Expr::Unary(operator, self.nested(Self::unary)?.into()));
        }
        if let Some(name) = self.cast_prefix() {
            return Ok(Expr::Cast(CastKind::Static, name, self.nested(Self::unary)?.into()));
        }
        let mut value = self.primary()?;
        loop {
            value = if self.eat("->") {
                Expr::Member(Expr::Unary('*', value.into()).into(), self.name()?)
            } else if !self.peek("..") && self.eat(".") {
                Expr::Member(value.into(), self.name()?)
            } else if self.eat("[") {
                let index = self.conditional()?;
                let end = if self.eat("..") { Some(self.conditional()?) } else { None };
                self.expect("]")?;
                match end {
                    Some(end) => Expr::Range([value, index, end].into()),
                    None => Expr::Index(value.into(), index.into()),
                }
            } else if self.eat("(") {
                Expr::Call(value.into(), self.list_until(")")?)
            } else {
                return Ok(value);
            };
            self.deepen()?;
        }
    }

    /// Takes `(type)` if that cannot be a bracketed variable: by its words, its stars or what follows.
    fn cast_prefix(&mut self) -> Option<TypeName> {
        const KEYWORDS: [&str; 9] = ["int", "unsigned", "long", "short", "char", "bool", "double", "float", "__int128"];
        let (inside, after) = self.rest.strip_prefix('(')?.split_once(')')?;
        let name = TypeName::parse(inside)?;
        let is_keyword = name.words.split(' ').any(|word| KEYWORDS.contains(&word)) || name.words.ends_with("_t");
        let after = after.trim_start();
        let has_operand = after.starts_with(|c: char| is_word(c) || "('~".contains(c));
        if name.stars == 0 && !name.is_reference && !is_keyword && !has_operand {
            return None;
        }
        self.rest = after;
        Some(name)
    }

    /// The rest of `static_cast<type>(operand)`.
    fn named_cast(&mut self, kind: CastKind) -> Parsed<Expr> {
        self.rest = self.rest.trim_start();
        let length = template_arguments_length(self.rest).ok_or_else(|| self.failure())?;
        let name = TypeName::parse(&self.take(length)[1..length - 1]).ok_or(ParseError::Unsupported)?;
        self.expect("(")?;
        let operand = self.conditional()?;
        self.expect(")")?;
        Ok(Expr::Cast(kind, name, operand.into()))
    }

    fn name(&mut self) -> Parsed<String> {
        self.rest = self.rest.trim_start();
        let mut length = 0;
        loop {
            if self.rest[length..].starts_with("::") {
                length += 2;
            }
            let word = self.rest[length..]
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(self.rest.len() - length);
            if word == 0 {
                return Err(self.failure());
            }
            length += word;
            if let Some(arguments) = template_arguments_length(&self.rest[length..])
                && ["::", "(", "{"].iter().any(|next| self.rest[length + arguments..].starts_with(next))
                && !NAMED_CASTS.iter().any(|(keyword, _)| *keyword == &self.rest[..length])
            {
                length += arguments;
            }
            if !self.rest[length..].starts_with("::") {
                return Ok(self.take(length).to_owned());
            }
        }
    }

    fn primary(&mut self) -> Parsed<Expr> {
        if self.eat("(") {
            let inner = self.conditional()?;
            self.expect(")")?;
            return Ok(inner);
        }
        if self.eat("\"") {
            let text = self.quoted('"')?;
            self.rest = self.rest.strip_prefix("sv").or(self.rest.strip_prefix('s')).unwrap_or(self.rest);
            return Ok(Expr::Text(text));
        }
        if self.eat("'") {
            return if let [byte] = self.quoted('\'')?[..] {
                Ok(Expr::Char(byte))
            } else {
                Err(ParseError::Unsupported)
            };
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return self.number();
        }
        let name = self.name()?;
        if let Some((_, kind)) = NAMED_CASTS.into_iter().find(|(keyword, _)| *keyword == name) {
            return self.named_cast(kind);
        }
        if name == "sizeof"
            && let Some((inside, after)) =
                self.rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'))
            && let Some(ty) = TypeName::parse(inside).filter(|ty| ty.stars > 0 || inside.trim().contains([' ', '<']))
        {
            self.rest = after;
            return Ok(Expr::Call(Expr::Name(name).into(), vec![Expr::Type(ty)]));
        }
        if self.eat("{") {
            return Ok(Expr::Braced(name, self.list_until("}")?));
        }
        Ok(match name.as_str() {
            "true" | "false" => Expr::Bool(name == "true"),
            "nullptr" | "NULL" => Expr::Null,
            _ => Expr::Name(name),
        })
    }

    fn quoted(&mut self, close: char) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut characters = self.rest.chars();
        loop {
            match characters.next().ok_or(ParseError::Malformed)? {
                c if c == close => break,
                '\\' => bytes.push(match characters.next().ok_or(ParseError::Malformed)? {
                    'n' => b'\n',
                    't' => b'\t',
                    'r' => b'\r',
                    '0' if !characters.as_str().starts_with(|c: char| c.is_ascii_digit()) => 0,
                    c @ ('\\' | '\'' | '"') => c as u8,
                    _ => return Err(ParseError::Unsupported),
                }),
                c => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        self.rest = characters.as_str();
        Ok(bytes)
    }

    fn number(&mut self) -> Parsed<Expr> {
        let is_hex = self.rest.starts_with("0x") || self.rest.starts_with("0X");
        let continues = |(at, c): &(usize, char)| match c {
            '.' => !self.rest[*at..].starts_with(".."),
            '+' | '-' => !is_hex && self.rest[..*at].ends_with(['e', 'E']),
            c => c.is_ascii_alphanumeric() || *c == '\'',
        };
        let length = self.rest.char_indices().take_while(continues).count();
        let literal = self.take(length).replace('\'', "").to_lowercase();
        for (suffix, unit) in DURATIONS {
            if let Some(Ok(value)) = literal.strip_suffix(suffix).map(str::parse) {
                let count = Expr::Int(IntegerLiteral { value, is_decimal: true, is_unsigned: false, longs: 2 });
                return Ok(Expr::Call(Expr::Name(format!("std::chrono::{unit}")).into(), vec![count]));
            }
        }
        if !is_hex && literal.contains(['.', 'e']) {
            let digits = literal.strip_suffix(['f', 'l']).unwrap_or(&literal);
            digits.parse::<f64>().map_err(|_| ParseError::Unsupported)?;
            return Ok(Expr::Float(digits.to_owned(), literal[digits.len()..].chars().next()));
        }
        let digits = literal.trim_end_matches(['u', 'l']);
        let suffix = &literal[digits.len()..];
        let (digits, radix) = match digits.as_bytes() {
            [b'0', b'x', ..] => (&digits[2..], 16),
            [b'0', b'b', ..] => (&digits[2..], 2),
            [b'0', _, ..] => (digits, 8),
            _ => (digits, 10),
        };
        let value = u64::from_str_radix(digits, radix).map_err(|_| ParseError::Unsupported)?;
        let longs = suffix.matches('l').count();
        Ok(Expr::Int(IntegerLiteral { value, is_decimal: radix == 10, is_unsigned: suffix.contains('u'), longs }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precedence_and_casts_are_as_in_c() {
        assert_eq!(parse("a + b * c == d && !e"), parse("((a + (b * c)) == d) && (!e)"));
        assert_eq!(parse("p->x"), parse("(*p).x"));
        assert_eq!(parse("(a) - b"), parse("a - b"));
        assert!(matches!(parse("(unsigned char) -b"), Ok(Expr::Cast(_, name, _)) if name.words == "unsigned char"));
        assert_eq!(parse("static_cast<const Box<int> *>(p)->x"), parse("((Box<int>*)p)->x"));
        assert_eq!(parse("Box<int>::made"), Ok(Expr::Name("Box<int>::made".into())));
        assert_eq!(parse("(a<b) + (c>d)"), parse("((a) < (b)) + ((c) > (d))"));
        assert!(matches!(parse("v[1..20]"), Ok(Expr::Range(_))));
        assert_eq!(parse("*p@3"), parse("(&*p)[0..3]"));
        let type_of = |text, long_size| match parse(text) {
            Ok(Expr::Int(literal)) => literal.size_and_sign(long_size),
            other => panic!("{other:?}"),
        };
        assert_eq!([type_of("0xffffffff", 8), type_of("4294967295", 8)], [(4, false), (8, true)]);
        assert_eq!([type_of("9ul", 8), type_of("9ul", 4), type_of("9ll", 4)], [(8, false), (4, false), (8, true)]);
    }

    #[test]
    fn only_what_no_debugger_could_read_is_malformed() {
        for broken in ["i ==", "(a", "a)", "s == \"x"] {
            assert_eq!(parse(broken), Err(ParseError::Malformed), "{broken}");
        }
        for foreign in ["$rax == 1", "i++", "(*p@3)[1]", "x += 1", "a and b"] {
            assert_eq!(parse(foreign), Err(ParseError::Unsupported), "{foreign}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in "(int|::|0x|->|static_cast|[-+*&!<>()\\[\\].,?:='\"\\\\ ae019é]){0,24}") {
            let _ = parse(&text);
        }
    }
}
