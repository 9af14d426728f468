//! What only the source can tell of a framework's macros. `source` is the text from the macro's line on.

use super::framework::Framework;
use regex::Regex;
use std::sync::LazyLock;

/// The name in `TEST_CASE("name")` and its like.
pub fn quoted_name(source: &str) -> Option<String> {
    static MACRO: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^[^"\n]*?(TEST_CASE|SCENARIO)\w*\s*\([^"{]*((?:"(?:[^"\\]|\\.)*"\s*)+)"#).expect("it is valid")
    });
    let found = MACRO.captures(source)?;
    let mut name = String::from(if &found[1] == "SCENARIO" { "Scenario: " } else { "" });
    let mut is_inside = false;
    let mut literals = found[2].chars();
    while let Some(c) = literals.next() {
        match c {
            '"' => is_inside = !is_inside,
            '\\' => name.extend(literals.next()),
            _ if is_inside => name.push(c),
            _ => {}
        }
    }
    Some(name)
}

/// Whether any handler on this line is that of an assertion, which fails if it catches something.
pub fn is_plain_assertion(framework: &Framework, source: &str) -> bool {
    let line = source.lines().next().unwrap_or_default();
    let Ok(pattern) = Regex::new(&format!(r"\b(?:{})\s*\(", framework.plain_assertions)) else { return false };
    let Some(found) = pattern.find(line) else { return false };
    let mut depth = 1;
    let mut end = None;
    for (at, c) in source[found.end()..].char_indices() {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth == 0 {
            end = Some(found.end() + at);
            break;
        }
    }
    let Some(end) = end else { return false };
    // All code in a macro's arguments counts as on its first line.
    let rest = [&line[..found.start()], &source[found.end()..end.max(line.len())]].concat();
    !rest.split(|c: char| !c.is_alphanumeric()).any(|word| matches!(word, "try" | "THROW" | "THROWS"))
}

#[cfg(test)]
mod tests {
    use super::super::ALL;
    use super::*;

    #[test]
    fn a_name_is_read_as_the_compiler_reads_it() {
        assert_eq!(quoted_name("TEST_CASE_METHOD(Shop,\n \"a \\\"b\\\"\" \" c\", \"[tag]\") {").unwrap(), "a \"b\" c");
        assert_eq!(quoted_name("SCENARIO(\"x\") {").unwrap(), "Scenario: x");
        assert_eq!(quoted_name("TEST_CASE() {\n puts(\"x\");"), None);
        assert_eq!(quoted_name("MY_TEST(\"x\") {}\nTEST_CASE(\"y\") {"), None);
    }

    #[test]
    fn an_assertion_with_a_handler_of_its_own_is_not_plain() {
        let [googletest, catch2, ..] = ALL;
        assert!(is_plain_assertion(catch2, "  REQUIRE(f(1) ==\n 2);\n try {"));
        assert!(is_plain_assertion(googletest, "EXPECT_NO_THROW(f());"));
        assert!(!is_plain_assertion(catch2, "CHECK_THROWS(f());"));
        assert!(!is_plain_assertion(catch2, "CHECK(g()); CHECK_THROWS(f());"));
        assert!(!is_plain_assertion(catch2, "try { f(); } catch (...) {} CHECK(g());"));
        assert!(!is_plain_assertion(googletest, "EXPECT_NO_THROW({\n try { f(); } catch (E) {}\n});"));
    }
}
