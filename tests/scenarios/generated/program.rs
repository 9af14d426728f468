//! A random program that prints the truth about its variables and about expressions, and then calls `stop`.

use super::types::{Classes, Contents, Leaf, SCALAR_MEMBERS, WIDE_MEMBER, scalar};
use crate::support::Random;
use std::fmt::Write;

const CLASSES: usize = 7;
const LEAVES: usize = 220;
const MAX_LEAVES_OF_VARIABLE: usize = 50;
const EXPRESSIONS: usize = 300;
const MAX_TYPED_BYTES: usize = 200;

pub struct Generated {
    pub source: String,
    pub variables: Vec<String>,
}

pub fn generate(seed: u64, has_thread_locals: bool) -> Generated {
    let random = &mut Random(seed);
    let mut classes = Classes::default();
    for _ in 0..CLASSES {
        classes.add_random(random);
    }
    let mut globals = String::new();
    let mut locals = String::new();
    let mut variables = Vec::new();
    let mut contents = Contents::default();
    while contents.leaves.len() < LEAVES {
        let ty = classes.random_type(random, 2);
        let mut trial = Contents::default();
        classes.open(&ty, "", "", &mut trial);
        if trial.leaves.len() > MAX_LEAVES_OF_VARIABLE {
            continue;
        }
        let name = declare(random, &ty.spelling(), variables.len(), &mut globals, &mut locals);
        classes.open(&ty, &name, &name, &mut contents);
        variables.push(name);
    }

    let mut body = locals + &contents.setup;
    for Leaf { code, is_text, is_float, .. } in &contents.leaves {
        if *is_text {
            writeln!(body, "set_text({code});").unwrap();
        } else {
            writeln!(body, "{code} = {}();", if *is_float { "real" } else { "whole" }).unwrap();
        }
    }
    for Leaf { code, typed, .. } in &contents.leaves {
        writeln!(body, "say(\"value\", \"{typed}\", {code});").unwrap();
    }
    for (code, typed, class) in contents.objects.iter().take(25) {
        writeln!(body, "members(\"{typed}\", {code});").unwrap();
        body += &casts(random, &classes, code, typed, *class);
    }
    let operands: Vec<&Leaf> = contents
        .leaves
        .iter()
        .filter(|leaf| !leaf.is_text && leaf.typed.len() < 40 && !leaf.typed.ends_with(WIDE_MEMBER))
        .collect();
    let mut written = 0;
    while written < EXPRESSIONS {
        let Leaf { code, typed, .. } = expression(random, &operands, 3);
        if typed.len() <= MAX_TYPED_BYTES {
            writeln!(body, "say(\"expression\", \"{typed}\", {code});").unwrap();
            written += 1;
        }
    }
    let prelude = include_str!("prelude.h").replace("SEED", &seed.to_string());
    let asked: String = SCALAR_MEMBERS.iter().map(|name| format!("MEMBER({name}) ")).collect();
    let members = format!("template <class T> OPAQUE void members(const char* name, T& object) {{ {asked}}}");
    let source = format!(
        "{prelude}{members}\n{}{globals}int main() {{\n{body}fflush(stdout);\nstop();\nwhile (turn = turn + 1, turn < 19999)\nnext(); // again\nreturn 0;\n}}\n",
        classes.source
    );
    Generated { source: if has_thread_locals { source } else { source.replace("thread_local ", "") }, variables }
}

/// Gives a variable one of the kinds of storage, and returns its name.
fn declare(random: &mut Random, ty: &str, number: usize, globals: &mut String, locals: &mut String) -> String {
    let name = format!("v{number}");
    match random.below(9) {
        0 => writeln!(globals, "{ty} {name}{{}};"),
        1 => writeln!(globals, "namespace {{ {ty} {name}{{}}; }}"),
        2 => writeln!(globals, "thread_local {ty} {name}{{}};"),
        3 => {
            let kind = random.pick(&["", "thread_local "]);
            writeln!(globals, "template <class> struct Home{number} {{ static inline {kind}{ty} {name}{{}}; }};")
                .unwrap();
            return format!("Home{number}<int>::{name}");
        }
        4 => writeln!(locals, "static {ty} {name}{{}};"),
        5 => writeln!(locals, "auto& {name} = (new outer::Box<{ty}>())->item;"),
        _ => writeln!(locals, "{ty} {name}{{}};"),
    }
    .unwrap();
    name
}

/// Where a `dynamic_cast` from a base leads, as a distance from the object.
fn casts(random: &mut Random, classes: &Classes, code: &str, typed: &str, class: usize) -> String {
    let mut lines = String::new();
    for base in classes.bases(class).iter().filter(|base| classes.all[**base].is_polymorphic) {
        let target = random.pick(&[classes.bases(class), &[class]].concat());
        if classes.bases(*base).is_empty() || target == class {
            let distance =
                |object: &str| format!("(char*)dynamic_cast<C{target}*>((C{base}*)&{object}) - (char*)&{object}");
            writeln!(lines, "say(\"expression\", \"{}\", {});", distance(typed), distance(code)).unwrap();
        }
    }
    lines
}

/// It has no undefined behaviour, given `-fwrapv`.
fn expression(random: &mut Random, operands: &[&Leaf], depth: usize) -> Leaf {
    let plain = |text: String, is_float| Leaf { code: text.clone(), typed: text, is_float, is_text: false };
    let around = |inner: Leaf, before: &str, after: &str, is_float| Leaf {
        code: format!("({before}{}{after})", inner.code),
        typed: format!("({before}{}{after})", inner.typed),
        is_float,
        is_text: false,
    };
    if depth == 0 || (depth < 3 && random.below(3) == 0) {
        let operand = random.pick(operands);
        return match random.below(8) {
            0 => plain((random.pick(&["3", "70000u", "5000000000", "0xffffffff", "'x'", "9ul", "true"])).into(), false),
            1 => plain((random.pick(&["0.1", "2.5f", "1e10", "0.3L"])).into(), true),
            _ => Leaf { code: operand.code.clone(), ..plain(operand.typed.clone(), operand.is_float) },
        };
    }
    let left = expression(random, operands, depth - 1);
    let is_float = left.is_float;
    match random.below(9) {
        0 if is_float => around(left, "-", "", true),
        0 => around(left, random.pick(&["-", "~", "!"]), "", false),
        1 if is_float => around(left, random.pick(&["(float)", "(double)", "(long double)"]), "", true),
        1 => {
            let ty = scalar(random);
            around(left, &format!("({ty})"), "", ty.contains("float") || ty.contains("double"))
        }
        2 if !is_float => around(left, "", random.pick(&[" / 7", " % 10", " / 3u", " >> 3", " << 5", " % -9L"]), false),
        choice => {
            let right = expression(random, operands, depth - 1);
            let has_float = is_float || right.is_float;
            if choice == 3 {
                let test = expression(random, operands, 0);
                let code = format!("({} > 9 ? +{} : +{})", test.code, left.code, right.code);
                return Leaf {
                    code,
                    ..plain(format!("({} > 9 ? +{} : +{})", test.typed, left.typed, right.typed), has_float)
                };
            }
            let (operator, is_float) = match random.below(4) {
                0 => (random.pick(&["<", "<=", "==", "!=", ">", "&&", "||"]), false),
                1 if has_float => ("/", true),
                1 => (random.pick(&["&", "|", "^"]), false),
                _ => (random.pick(&["+", "-", "*"]), has_float),
            };
            let code = format!("({} {operator} {})", left.code, right.code);
            Leaf { code, ..plain(format!("({} {operator} {})", left.typed, right.typed), is_float) }
        }
    }
}
