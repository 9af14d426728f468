//! A parser for the C++ expressions that we evaluate ourselves. Anything else goes to the debugger.

const MAX_NESTING: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Name(String),
    Int {
        value: u64,
        size: u64,
        signed: bool,
    },
    Float {
        value: f64,
        size: u64,
    },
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
    /// The type's words, and how many stars follow them.
    Cast(String, usize, Box<Expr>),
}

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
    let mut parser = Parser { rest: text, nesting: 0 };
    let mut expression = parser.conditional()?;
    if parser.eat("=") {
        expression = Expr::Assign(expression.into(), parser.conditional()?.into());
    }
    match parser.rest.trim_start().chars().next() {
        None => Ok(expression),
        Some(')' | ']') => Err(ParseError::Malformed),
        Some(_) => Err(ParseError::Unsupported),
    }
}

impl Expr {
    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Unary(_, inner) | Self::Member(inner, _) | Self::Cast(.., inner) => vec![inner],
            Self::Binary(_, left, right) | Self::Assign(left, right) | Self::Index(left, right) => vec![left, right],
            Self::Conditional(parts) | Self::Range(parts) => parts.iter().collect(),
            Self::Call(callee, _) if matches!(&**callee, Self::Name(name) if name == "sizeof") => Vec::new(),
            Self::Call(callee, arguments) if matches!(**callee, Self::Name(_)) => arguments.iter().collect(),
            Self::Call(callee, arguments) => [&**callee].into_iter().chain(arguments).collect(),
            _ => Vec::new(),
        }
    }

    /// The variables that it names, in order.
    pub fn names(&self) -> Vec<&str> {
        if let Self::Name(name) = self { vec![name] } else { self.parts().into_iter().flat_map(Self::names).collect() }
    }

    pub fn calls(&self) -> bool {
        matches!(self, Self::Call(..)) || self.parts().into_iter().any(Self::calls)
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// Counts every operator too, since a long chain of them makes as deep a tree as brackets do.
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
        self.nesting += 1;
        if self.nesting > MAX_NESTING { Err(ParseError::Unsupported) } else { Ok(()) }
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let test = self.binary(0)?;
        if !self.eat("?") {
            return Ok(test);
        }
        let then = self.conditional()?;
        self.expect(":")?;
        Ok(Expr::Conditional([test, then, self.conditional()?].into()))
    }

    fn binary(&mut self, above: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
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
            return Ok(Expr::Unary(operator, self.unary()?.into()));
        }
        if let Some((name, stars)) = self.cast_prefix() {
            return Ok(Expr::Cast(name, stars, self.unary()?.into()));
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
                let mut arguments = Vec::new();
                while !self.eat(")") {
                    if !arguments.is_empty() {
                        self.expect(",")?;
                    }
                    arguments.push(self.conditional()?);
                }
                Expr::Call(value.into(), arguments)
            } else {
                return Ok(value);
            };
            self.deepen()?;
        }
    }

    /// Takes `(type)` if that cannot be a bracketed variable: by its words, its stars or what follows.
    fn cast_prefix(&mut self) -> Option<(String, usize)> {
        let (inside, after) = self.rest.strip_prefix('(')?.split_once(')')?;
        let name = inside.trim_end_matches(['*', ' ']).trim();
        let stars = inside.matches('*').count();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| is_word(c) || " :".contains(c));
        let is_keyword = name
            .split(' ')
            .any(|word| ["int", "unsigned", "long", "short", "char", "bool", "double", "float"].contains(&word))
            || name.ends_with("_t");
        let has_operand = after.trim_start().starts_with(|c: char| is_word(c) || "('".contains(c));
        if !is_name || !(stars > 0 || is_keyword || has_operand) {
            return None;
        }
        self.rest = after;
        let is_qualifier = |word: &str| ["const", "volatile", "struct", "class", "enum", "union"].contains(&word);
        let words: Vec<&str> = name.split_whitespace().filter(|word| !is_qualifier(word)).collect();
        Some((words.join(" "), stars))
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
            return self.quoted('"').map(Expr::Text);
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
        Ok(match self.name()? {
            name if name == "true" || name == "false" => Expr::Bool(name == "true"),
            name if name == "nullptr" || name == "NULL" => Expr::Null,
            name => Expr::Name(name),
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
        if !is_hex && literal.contains(['.', 'e']) {
            let value: f64 = literal.trim_end_matches('f').parse().map_err(|_| ParseError::Unsupported)?;
            return Ok(if literal.ends_with('f') {
                Expr::Float { value: f64::from(value as f32), size: 4 }
            } else {
                Expr::Float { value, size: 8 }
            });
        }
        let digits = literal.trim_end_matches(['u', 'l']);
        let suffix = &literal[digits.len()..];
        let is_unsigned = suffix.contains('u');
        let is_long = suffix.contains('l');
        let (digits, radix) = match digits.as_bytes() {
            [b'0', b'x', ..] => (&digits[2..], 16),
            [b'0', b'b', ..] => (&digits[2..], 2),
            [b'0', _, ..] => (digits, 8),
            _ => (digits, 10),
        };
        let value = u64::from_str_radix(digits, radix).map_err(|_| ParseError::Unsupported)?;
        // The first type that holds it. Only a decimal literal never becomes unsigned by itself.
        let fits = |(size, signed): &(u64, bool)| {
            let allowed = if *signed { !is_unsigned } else { is_unsigned || radix != 10 };
            allowed && (*size == 8 || !is_long) && u128::from(value) >> (size * 8 - u64::from(*signed)) == 0
        };
        let (size, signed) = [(4, true), (4, false), (8, true)].into_iter().find(fits).unwrap_or((8, false));
        Ok(Expr::Int { value, size, signed })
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
        assert!(matches!(parse("(unsigned char) -b"), Ok(Expr::Cast(name, 0, _)) if name == "unsigned char"));
        assert!(matches!(parse("v[1..20]"), Ok(Expr::Range(_))));
        assert_eq!(parse("0xffffffff"), Ok(Expr::Int { value: 0xffff_ffff, size: 4, signed: false }));
        assert_eq!(parse("4294967295"), Ok(Expr::Int { value: 0xffff_ffff, size: 8, signed: true }));
    }

    #[test]
    fn only_what_no_debugger_could_read_is_malformed() {
        for broken in ["i ==", "(a", "a)", "s == \"x"] {
            assert_eq!(parse(broken), Err(ParseError::Malformed), "{broken}");
        }
        for foreign in ["$rax == 1", "i++", "*p@3", "x += 1", "a and b"] {
            assert_eq!(parse(foreign), Err(ParseError::Unsupported), "{foreign}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in "(int|::|0x|->|[-+*&!()\\[\\].,?:='\"\\\\ ae019é]){0,24}") {
            let _ = parse(&text);
        }
    }
}
