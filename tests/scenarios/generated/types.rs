//! Random C++ types, and the scalars inside an object of each.

use crate::support::{Random, Target};
use std::fmt::Write;

const INTEGERS: [(&str, usize); 12] = [
    ("bool", 1),
    ("char", 8),
    ("signed char", 8),
    ("unsigned char", 8),
    ("short", 16),
    ("unsigned short", 16),
    ("int", 32),
    ("unsigned", 32),
    ("long", 64),
    ("unsigned long long", 64),
    ("__int128", 128),
    ("unsigned __int128", 128),
];
const FLOATS: [&str; 3] = ["float", "double", "long double"];
/// So few that bases and derived classes share them.
pub const SCALAR_MEMBERS: [&str; 4] = ["a", "b", "c", "d"];
/// Only this one can be a bit-field of more than 32 bits, on whose arithmetic the compilers differ.
pub const WIDE_MEMBER: &str = "d";

#[derive(Clone)]
pub enum Type {
    Scalar(&'static str),
    Text,
    Class(usize),
    Boxed(Box<Type>),
    Array(Box<Type>, usize),
    /// With the name of its template.
    Sequence(&'static str, Box<Type>, usize),
    Map(&'static str, Box<Type>),
    /// An optional or a smart pointer.
    Holder(&'static str, Box<Type>),
    Pair(Box<Type>, Box<Type>),
}

#[derive(Default)]
pub struct Class {
    bases: Vec<usize>,
    ancestors: Vec<usize>,
    members: Vec<(String, Type)>,
    pub is_polymorphic: bool,
}

/// A number or a string, as the program and as the server are to name it.
pub struct Leaf {
    pub code: String,
    pub typed: String,
    pub is_float: bool,
    pub is_text: bool,
}

#[derive(Default)]
pub struct Contents {
    /// Statements that give containers their elements.
    pub setup: String,
    pub leaves: Vec<Leaf>,
    /// Objects of classes, with the index of each one's class.
    pub objects: Vec<(String, String, usize)>,
}

#[derive(Default)]
pub struct Classes {
    pub all: Vec<Class>,
    pub source: String,
}

/// With its width.
fn integer(random: &mut Random) -> (&'static str, usize) {
    match (random.pick(&INTEGERS), Target::chosen().has_64_bits()) {
        (("long", _), is_wide) if !is_wide || Target::chosen() == Target::Windows => ("long", 32),
        ((_, 128), false) => ("long long", 64),
        (integer, _) => integer,
    }
}

pub fn scalar(random: &mut Random) -> &'static str {
    if random.below(4) == 0 { random.pick(&FLOATS) } else { integer(random).0 }
}

impl Type {
    pub fn spelling(&self) -> String {
        match self {
            Self::Scalar(name) => (*name).into(),
            Self::Text => "std::string".into(),
            Self::Class(index) => format!("C{index}"),
            Self::Boxed(inner) => format!("outer::Box<{}>", inner.spelling()),
            Self::Array(inner, length) => format!("Array<{}, {length}>", inner.spelling()),
            Self::Sequence("array", inner, length) => format!("std::array<{}, {length}>", inner.spelling()),
            Self::Sequence(name, inner, _) | Self::Holder(name, inner) => format!("std::{name}<{}>", inner.spelling()),
            Self::Map(name, inner) => format!("std::{name}<int, {}>", inner.spelling()),
            Self::Pair(first, second) => format!("std::pair<{}, {}>", first.spelling(), second.spelling()),
        }
    }
}

impl Classes {
    pub fn random_type(&self, random: &mut Random, depth: usize) -> Type {
        let choice = random.below(if depth == 0 { 5 } else { 13 });
        let length = 1 + random.below(3);
        let sequence = random.pick(&["vector", "list", "deque", "array"]);
        let map = random.pick(&["map", "unordered_map"]);
        let holder = random.pick(&["optional", "unique_ptr", "shared_ptr"]);
        let class = random.below(self.all.len().max(1));
        let mut inner = || Box::new(self.random_type(random, depth - 1));
        match choice {
            0 => Type::Text,
            1 | 5 | 6 if !self.all.is_empty() => Type::Class(class),
            7 => Type::Boxed(inner()),
            8 => Type::Array(Box::new(Type::Scalar(scalar(random))), length),
            9 => Type::Sequence(sequence, Box::new(not_array(*inner())), length),
            10 => Type::Map(map, Box::new(not_array(*inner()))),
            11 => Type::Holder(holder, Box::new(not_array(*inner()))),
            12 => Type::Pair(Box::new(not_array(*inner())), Box::new(not_array(*inner()))),
            _ => Type::Scalar(scalar(random)),
        }
    }

    pub fn add_random(&mut self, random: &mut Random) {
        let index = self.all.len();
        let mut class = Class::default();
        let is_packed = random.below(5) == 0;
        let mut bases = Vec::new();
        for _ in 0..if is_packed || index == 0 { 0 } else { random.below(4) } {
            let base = random.below(index);
            // A direct base that is also an indirect one could not be named.
            if class.ancestors.contains(&base) || self.all[base].ancestors.iter().any(|own| class.bases.contains(own)) {
                continue;
            }
            bases.push(format!("{}C{base}", if random.below(3) == 0 { "virtual " } else { "" }));
            class.bases.push(base);
            class.ancestors.push(base);
            class.ancestors.extend(&self.all[base].ancestors);
            class.is_polymorphic |= self.all[base].is_polymorphic;
        }
        let mut body = String::new();
        for name in SCALAR_MEMBERS {
            let (integer, bits) = self::integer(random);
            let ty = if random.below(3) == 0 { integer } else { scalar(random) };
            match random.below(7) {
                0 | 1 if ty == integer => write!(
                    body,
                    "{ty} {name} : {}; ",
                    1 + random.below(if name == WIDE_MEMBER { bits } else { bits.min(32) })
                ),
                2 => write!(body, "union {{ {ty} {name}; char spare_{name}[3]; }}; "),
                3 if random.below(2) == 0 => write!(body, "static inline {ty} {name} = 1; "),
                4 | 5 => write!(body, "{ty} {name}; "),
                _ => continue,
            }
            .unwrap();
            class.members.push((name.into(), Type::Scalar(ty)));
        }
        if !is_packed && random.below(2) == 0 {
            let ty = self.random_type(random, 1);
            write!(body, "{} part{index}; ", ty.spelling()).unwrap();
            class.members.push((format!("part{index}"), ty));
        }
        if !is_packed && random.below(3) == 0 {
            body += "virtual void method() {} ";
            body = body.replace("method", &format!("method{index}"));
            class.is_polymorphic = true;
        }
        let packing = if is_packed { "__attribute__((packed)) " } else { "" };
        let colon = if bases.is_empty() { "" } else { " : " };
        writeln!(self.source, "struct {packing}C{index}{colon}{} {{ {body}}};", bases.join(", ")).unwrap();
        self.all.push(class);
    }

    /// The direct bases of a class.
    pub fn bases(&self, class: usize) -> &[usize] {
        &self.all[class].bases
    }

    /// Adds what is inside the object that the program calls `code` and the server `typed`.
    pub fn open(&self, ty: &Type, code: &str, typed: &str, contents: &mut Contents) {
        let within = |inner: &Type, part: &str, contents: &mut Contents| {
            self.open(inner, &format!("{code}{part}"), &format!("{typed}{part}"), contents);
        };
        match ty {
            Type::Scalar(_) | Type::Text => contents.leaves.push(Leaf {
                code: code.into(),
                typed: typed.into(),
                is_float: FLOATS.contains(&ty.spelling().as_str()),
                is_text: matches!(ty, Type::Text),
            }),
            Type::Class(index) => {
                contents.objects.push((code.into(), typed.into(), *index));
                for base in self.bases(*index) {
                    let cast = |object: &str| format!("static_cast<C{base}&>({object})");
                    self.open(&Type::Class(*base), &cast(code), &cast(typed), contents);
                }
                for (name, member) in &self.all[*index].members {
                    within(member, &format!(".{name}"), contents);
                }
            }
            Type::Boxed(inner) => within(inner, ".item", contents),
            Type::Array(inner, length) | Type::Sequence("array", inner, length) => {
                for index in 0..*length {
                    within(inner, &format!("[{index}]"), contents);
                }
            }
            Type::Sequence(_, inner, length) => {
                writeln!(contents.setup, "fill({code}, {length});").unwrap();
                for index in 0..*length {
                    self.open(inner, &format!("nth({code}, {index})"), &format!("{typed}[{index}]"), contents);
                }
            }
            Type::Map(_, inner) => {
                for key in [-7, 40] {
                    self.open(inner, &format!("at({code}, {key})"), &format!("{typed}[{key}]"), contents);
                }
            }
            Type::Holder(name, inner) => {
                writeln!(contents.setup, "{}({code});", if *name == "optional" { "emplace" } else { "allocate" })
                    .unwrap();
                self.open(inner, &format!("(*{code})"), &format!("(*{typed})"), contents);
            }
            Type::Pair(first, second) => {
                within(first, ".first", contents);
                within(second, ".second", contents);
            }
        }
    }
}

/// A container cannot hold a plain array.
fn not_array(ty: Type) -> Type {
    if matches!(ty, Type::Array(..)) { Type::Boxed(Box::new(ty)) } else { ty }
}
