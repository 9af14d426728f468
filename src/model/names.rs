//! C++ type and function names, as a person writes them.

use regex::Regex;
use std::sync::LazyLock;

const INLINE_NAMESPACES: [&str; 7] =
    ["__cxx11::", "__1::", "__ndk1::", "_V2::", "__fs::", "(anonymous namespace)::", "{anonymous}::"];

const SPELLINGS: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long unsigned int", "unsigned long"),
    ("short unsigned int", "unsigned short"),
    ("long long int", "long long"),
    ("long int", "long"),
    ("short int", "short"),
    ("__int128 unsigned", "unsigned __int128"),
];

const MAX_NESTING: usize = 40;

fn without_inline_namespaces(name: &str) -> String {
    let mut name = name.to_owned();
    for namespace in INLINE_NAMESPACES {
        name = name.replace(namespace, "");
    }
    static VERSIONED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(absl|nlohmann)::(lts_[0-9_]+|debian\d+|json_abi\w*)::").expect("it is valid"));
    if name.contains("absl::") || name.contains("nlohmann::") {
        name = VERSIONED.replace_all(&name, "$1::").into_owned();
    }
    match abi_namespace_in(&name) {
        Some(namespace) => name.replace(&format!("std::{namespace}::"), "std::"),
        None => name,
    }
}

/// A vendor may give libc++'s inline namespace any name, such as `__Cr`. Unlike a private one, it has public names in it.
fn abi_namespace_in(name: &str) -> Option<&str> {
    const OF_LIBSTDCXX: [&str; 5] = ["__cxx1998", "__debug", "__detail", "__exception_ptr", "__parallel"];
    name.match_indices("std::__").find_map(|(at, _)| {
        let (namespace, inside) = name[at + "std::".len()..].split_once("::")?;
        let is_word = namespace[2..].chars().all(|c| c.is_ascii_alphanumeric());
        (is_word && !OF_LIBSTDCXX.contains(&namespace) && !inside.starts_with('_')).then_some(namespace)
    })
}

/// `a::b<c::d>::e` is `a::b<c::d>` and `e`.
pub fn split_qualifier(name: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    for (at, c) in name.char_indices().rev() {
        match c {
            '>' => depth += 1,
            '<' => depth -= 1,
            ':' if depth == 0 && at > 0 && name[at..].starts_with("::") => return Some((&name[..at], &name[at + 2..])),
            _ => {}
        }
    }
    None
}

/// Drops inline namespaces and default template arguments, and spells GCC's and Clang's names alike.
pub fn tidy_type(name: &str) -> String {
    let mut name = without_inline_namespaces(name);
    for (gcc, plain) in SPELLINGS {
        name = name.replace(gcc, plain);
    }
    tidy_nested(&name.replace(" *", "*").replace(" &", "&").replace(" [", "["), 0)
}

/// A spelling that is the same from every compiler, and keeps every template argument.
pub fn plain_type(name: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\s*([^\w\s])\s*|\b(\d+)[uUlL]+\b|\b(?:class|struct|enum)\s+").expect("it is valid")
    });
    let mut name = without_inline_namespaces(name.trim());
    for (gcc, plain) in SPELLINGS {
        name = name.replace(gcc, plain);
    }
    NOISE.replace_all(&name, "$1$2").into_owned()
}

fn tidy_nested(name: &str, nesting: usize) -> String {
    let name = name.trim();
    if nesting >= MAX_NESTING {
        return name.to_owned();
    }
    let Some((open, close)) = first_template(name) else { return name.to_owned() };
    let head = &name[..open];
    let tail = &name[close + 1..];
    let mut arguments: Vec<String> =
        split_list(&name[open + 1..close]).into_iter().map(|part| tidy_argument(part, nesting + 1)).collect();
    if head.contains("std::") {
        while arguments.len() > 1 && is_default_argument(head, &arguments) {
            arguments.pop();
        }
    }
    let gap = if tail.starts_with(' ') { " " } else { "" };
    let tail = format!("{gap}{}", tidy_nested(tail, nesting + 1));
    let prefix = match arguments.join(",").as_str() {
        "char" => Some(""),
        "wchar_t" => Some("w"),
        "char8_t" => Some("u8"),
        "char16_t" => Some("u16"),
        "char32_t" => Some("u32"),
        _ => None,
    };
    match (head.rsplit_once("std::basic_"), prefix) {
        (Some((before, kind)), Some(prefix)) => format!("{before}std::{prefix}{kind}{tail}"),
        _ => format!("{head}<{}>{tail}", arguments.join(", ")),
    }
}

fn tidy_argument(argument: &str, nesting: usize) -> String {
    let argument = tidy_nested(argument, nesting);
    if argument.starts_with(|c: char| c.is_ascii_digit()) {
        return argument.trim_end_matches(['U', 'L', 'u', 'l']).to_owned();
    }
    match argument.strip_suffix(" const") {
        Some(plain) if !plain.ends_with(['*', ')']) => format!("const {plain}"),
        _ => argument,
    }
}

fn is_default_argument(template: &str, arguments: &[String]) -> bool {
    let first = &arguments[0];
    let last = &arguments[arguments.len() - 1];
    let is = |names: &[&str]| names.iter().any(|name| template.ends_with(name));
    let of_first = |wrapper: &str| *last == format!("std::{wrapper}<{first}>");
    let is_container = !is(&["pair", "tuple", "variant"]);
    is_container
        && (last.starts_with("std::allocator<")
            || ["char_traits", "less", "hash", "equal_to", "default_delete"].into_iter().any(of_first)
            || (is(&["::stack", "::queue"]) && of_first("deque"))
            || (is(&["::priority_queue"]) && of_first("vector"))
            || (is(&["::span"]) && last == "18446744073709551615"))
}

/// The positions of the first `<` that opens template arguments, and of its `>`.
fn first_template(name: &str) -> Option<(usize, usize)> {
    let is_operator = |at: usize| name[..at].trim_end_matches('<').ends_with("operator");
    let open = name.match_indices('<').map(|(at, _)| at).find(|at| !is_operator(*at))?;
    let mut depth = 0;
    for (at, c) in name[open..].char_indices() {
        match c {
            '<' => depth += 1,
            '>' if name[..open + at].ends_with('-') => {}
            '>' if depth == 1 => return Some((open, open + at)),
            '>' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Splits at the commas that no bracket encloses.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, c) in list.char_indices() {
        match c {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth -= 1,
            ',' if depth == 0 => {
                parts.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(list[start..].trim());
    parts
}

/// A function's qualified name, without return type, template arguments or parameters.
pub fn tidy_function(name: &str) -> String {
    let name = without_inline_namespaces(name);
    let name = name.split(" [clone").next().unwrap_or_default().replace("<lambda>", "\u{1}");
    let mut plain = String::new();
    let mut depth = 0usize;
    let mut rest = name.as_str();
    while let Some(c) = rest.chars().next() {
        let at_word_start = !plain.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        let mut length = c.len_utf8();
        if at_word_start && let Some(after) = rest.strip_prefix("operator") {
            let symbol = match after.get(..2) {
                Some("()" | "[]") => 2,
                _ if after.starts_with(' ') && depth == 0 => after.find(['(', '<']).unwrap_or(after.len()),
                _ => operator_length(after),
            };
            length = "operator".len() + symbol;
            if depth == 0 {
                plain.push_str(&rest[..length]);
            }
        } else if matches!(c, '<' | '(' | '[' | '{') {
            if depth == 0 && rest[1..].starts_with("lambda") {
                plain.push('\u{1}');
            }
            depth += 1;
        } else if matches!(c, '>' | ')' | ']' | '}') {
            depth = depth.saturating_sub(1);
        } else if depth == 0 && c == ' ' {
            let qualifier = [" const", " volatile", " &&", " &"].into_iter().find(|word| {
                rest.strip_prefix(word).is_some_and(|after| after.is_empty() || after.starts_with([' ', ':']))
            });
            match qualifier {
                Some(word) => length = word.len(),
                // What came before was the return type.
                None if !rest.starts_with(" <") => plain.clear(),
                None => {}
            }
        } else if depth == 0 {
            plain.push(c);
        }
        rest = &rest[length..];
    }
    let plain = plain.replace('\u{1}', "<lambda>").replace("<lambda>::operator()", "<lambda>");
    let plain = plain.trim_start_matches([':', '*', '&']).trim_start_matches("__GI_");
    plain.split('@').next().unwrap_or(plain).replace("std::basic_string::", "std::string::")
}

fn operator_length(after: &str) -> usize {
    const LONG: [&str; 24] = [
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "->", "+=", "-=", "*=",
        "/=", "%=", "&=", "|=", "^=", "\"\"",
    ];
    let single = usize::from(after.starts_with(|c| "+-*/%^&|~!=<>,".contains(c)));
    LONG.iter().find(|symbol| after.starts_with(**symbol)).map_or(single, |symbol| symbol.len())
}

pub fn looks_like_macro(name: &str) -> bool {
    name.len() > 1 && !name.chars().any(char::is_lowercase)
}

/// Demangles a symbol, or gives it back as it is.
pub fn demangle(symbol: &str) -> String {
    if symbol.starts_with("_Z")
        && let Ok(parsed) = cpp_demangle::Symbol::new(symbol)
        && let Ok(name) = parsed.demangle()
    {
        return name;
    }
    if symbol.starts_with('?')
        && let Ok(name) = msvc_demangler::demangle(symbol, msvc_demangler::DemangleFlags::NAME_ONLY)
    {
        return name.replace("`anonymous namespace'::", "");
    }
    symbol.to_owned()
}

/// The type that a `std::type_info::name()` stands for.
pub fn demangle_type(mangled: &str) -> String {
    // GCC marks types with internal linkage by a star.
    let mangled = mangled.trim_start_matches('*');
    let parsed = cpp_demangle::Symbol::new(mangled).ok().and_then(|parsed| parsed.demangle().ok());
    tidy_type(parsed.as_deref().unwrap_or(mangled))
}

/// The C library has a version of `memcpy` and its kin for each kind of processor.
pub fn without_variant(function: &str) -> String {
    let plain = function.strip_prefix("__").filter(|rest| rest.starts_with("mem") || rest.starts_with("str"));
    plain.and_then(|rest| rest.split('_').next()).unwrap_or(function).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_read_as_written() {
        let string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let map = format!(
            "std::map<{string}, long int, std::less<{string} >, std::allocator<std::pair<{string} const, long int> > >"
        );
        for (raw, tidy) in [
            (map.as_str(), "std::map<std::string, long>"),
            ("std::__1::array<const char *, 3UL>", "std::array<const char*, 3>"),
            ("std::__Cr::list<int, std::__Cr::allocator<int> >", "std::list<int>"),
            ("std::__debug::list<int>", "std::__debug::list<int>"),
            ("std::set<int, std::greater<int>, std::allocator<int> >", "std::set<int, std::greater<int>>"),
            ("std::stack<int, std::deque<int, std::allocator<int> > >", "std::stack<int>"),
            ("std::pair<int, std::less<int> >", "std::pair<int, std::less<int>>"),
            ("std::basic_string_view<wchar_t, std::char_traits<wchar_t> >", "std::wstring_view"),
        ] {
            assert_eq!(tidy_type(raw), tidy);
        }
    }

    #[test]
    fn functions_lose_all_but_their_name() {
        for (raw, tidy) in [
            ("int twice<int>(int)", "twice"),
            ("std::vector<int, std::allocator<int> >::operator[](unsigned long) const", "std::vector::operator[]"),
            ("bool std::operator< <char>(a const&, b const&)", "std::operator<"),
            ("main::{lambda(int)#1}::operator()(int) const", "main::<lambda>"),
            ("(anonymous namespace)::run(int) [clone .cold]", "run"),
            ("operator new(unsigned long)", "operator new"),
            ("operator_table(int)", "operator_table"),
            ("Shape::area[abi:cxx11]() const &", "Shape::area"),
        ] {
            assert_eq!(tidy_function(raw), tidy);
        }
    }

    proptest::proptest! {
        #[test]
        fn no_name_panics(name in "(operator|std::|lambda| const|[<>(),{}\\[\\] *&:a1é-]){0,30}") {
            tidy_type(&name);
            tidy_function(&name);
        }
    }
}
