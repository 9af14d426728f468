//! Printers and expressions, on memory and types that are made up here.

use super::bindings::Bindings;
use super::error::EvalError;
use super::evaluate::Evaluator;
use super::expression::parse;
use super::limits::Limits;
use super::printers::{Recipe, recipe_of};
use super::reader::{Reader, Value};
use crate::model::{Damage, InspectionError, Misspelling, Unreadable};
use crate::platform::Platform;
use crate::snapshot::FilledSnapshot;
use crate::symbols::Type;

/// Where the variable `v` is.
const V: u64 = 0x10_000;
const HEAP: u64 = 0x20_000;

/// A program whose only variable is `v`.
struct Program {
    snapshot: FilledSnapshot,
    ty: Type,
}

struct OneVariable<'a> {
    reader: Reader<'a>,
    value: Value,
}

impl Bindings for OneVariable<'_> {
    fn reader(&self) -> &Reader<'_> {
        &self.reader
    }

    fn value_named(&self, name: &str) -> Result<Value, EvalError> {
        if name == "v" { Ok(self.value.clone()) } else { Err(EvalError::UnknownName(name.into())) }
    }

    fn type_named(&self, _name: &str) -> Option<Type> {
        None
    }
}

impl Program {
    fn new(ty: Type, words: &[u64]) -> Self {
        let mut snapshot = FilledSnapshot::new(platform());
        snapshot.write_words(V, words);
        Self { snapshot, ty }
    }

    fn evaluate(&self, text: &str) -> Result<String, EvalError> {
        let frame = OneVariable { reader: Reader::new(&self.snapshot), value: Value::at(self.ty.clone(), V) };
        let value = Evaluator::new(&frame).evaluate(&parse(text).unwrap())?;
        Ok(frame.reader.show(&value, Limits::within(1000, 3)).to_string())
    }

    fn show(&self, text: &str) -> String {
        self.evaluate(text).unwrap()
    }
}

fn platform() -> Platform {
    Platform::linux_x86_64()
}

fn words(count: u64) -> u64 {
    count * platform().word_size()
}

fn long() -> Type {
    Type::int(words(1), true)
}

fn pointer() -> Type {
    long().pointer(words(1))
}

fn gnu_vector() -> Type {
    let members = [("_M_start", &pointer()), ("_M_finish", &pointer()), ("_M_end_of_storage", &pointer())];
    Type::structure("std::vector<long>", &[("_M_impl", &Type::structure("Impl", &members, &[]))], &[&long()])
}

fn llvm_vector() -> Type {
    let members = [("__begin_", &pointer()), ("__end_", &pointer()), ("__cap_", &pointer())];
    Type::structure("std::__1::vector<long>", &members, &[&long()])
}

fn opaque(name: &str, word_count: u64) -> Type {
    Type::structure(name, &[("unknown", &long().array(word_count))], &[])
}

fn gnu_list() -> Type {
    let node = Type::structure("Node", &[("_M_next", &pointer()), ("_M_prev", &pointer()), ("_M_size", &long())], &[]);
    Type::structure(
        "std::__cxx11::list<long>",
        &[("_M_impl", &Type::structure("Impl", &[("_M_node", &node)], &[]))],
        &[&long()],
    )
}

fn invalid(damage: Damage) -> Result<String, EvalError> {
    Err(Unreadable::Invalid(damage).into())
}

#[test]
fn both_libraries_vectors_read_alike() {
    for ty in [gnu_vector(), llvm_vector()] {
        let mut program = Program::new(ty, &[HEAP, HEAP + words(3), HEAP + words(4)]);
        program.snapshot.write_words(HEAP, &[10, 20, 30, 99]);
        assert_eq!(program.show("v"), "size=3 {10, 20, 30}");
        assert_eq!(program.show("v[1] + v.back() * v.size()"), "110");
        assert_eq!(program.show("*(v.data() + 2) == 30 && !v.empty()"), "true");
        assert_eq!(program.evaluate("v[3]"), Err(InspectionError::IndexOutOfRange { index: 3, size: 3 }.into()));
    }
}

#[test]
fn a_damaged_vector_is_called_invalid() {
    let backwards = Program::new(gnu_vector(), &[HEAP + words(1), HEAP, HEAP]);
    assert_eq!(backwards.show("v"), "<invalid: its pointers do not fit together>");
    assert_eq!(backwards.evaluate("v.size()"), invalid(Damage::PointersDisagree));
    let dangling = Program::new(gnu_vector(), &[HEAP, HEAP + words(1), HEAP + words(1)]);
    assert_eq!(dangling.evaluate("v[0]"), invalid(Damage::UnreadableElements));
}

#[test]
fn an_unknown_layout_is_shown_by_its_members() {
    let program = Program::new(opaque("std::vector<long>", 2), &[1, 2]);
    assert_eq!(program.show("v"), "<unknown layout; raw members> {unknown={1, 2}}");
    assert_eq!(program.evaluate("v.size()"), Err(EvalError::Unsupported));
}

#[test]
fn only_a_plain_vector_has_a_recipe_for_elements() {
    let snapshot = FilledSnapshot::zeroed(&Default::default());
    let reader = Reader::new(&snapshot);
    assert!(matches!(recipe_of(&reader, &gnu_vector()), Some(Recipe::Elements { element: Some(_), .. })));
    assert!(matches!(recipe_of(&reader, &gnu_list()), Some(Recipe::Elements { element: None, .. })));
    for other in [opaque("std::vector<bool>", 5), opaque("vector<long>", 3)] {
        assert!(recipe_of(&reader, &other).is_none(), "{}", other.name());
    }
}

#[test]
fn strings_are_read_short_and_long() {
    let gnu = opaque("std::__cxx11::basic_string<char>", 4);
    let llvm = opaque("std::__1::basic_string<char>", 3);
    let mut programs = [
        Program::new(gnu.clone(), &[V + words(2), 5]),
        Program::new(llvm.clone(), &[5 << 1]),
        Program::new(gnu.clone(), &[HEAP, 5, 100]),
        Program::new(llvm, &[101, 5, HEAP]),
    ];
    for (program, characters) in programs.iter_mut().zip([V + words(2), V + 1, HEAP, HEAP]) {
        program.snapshot.write(characters, b"hello!");
        assert_eq!(program.show("v"), "\"hello\"");
        assert_eq!(program.show("v == \"hello\" && v[1] == 'e' && strlen(v) == 5"), "true");
    }
    let overfull = Program::new(gnu, &[V + words(2), 16]);
    assert_eq!(overfull.evaluate("v.size()"), invalid(Damage::SizeAndCapacityDisagree));
}

#[test]
fn a_list_is_walked_until_it_goes_wrong() {
    let second = HEAP + words(4);
    let list = |size, after_second| {
        let mut program = Program::new(gnu_list(), &[HEAP, second, size]);
        program.snapshot.write_words(HEAP, &[second, V, 7]);
        program.snapshot.write_words(second, &[after_second, HEAP, 8]);
        program
    };
    assert_eq!(list(2, V).show("v"), "size=2 {7, 8}");
    assert_eq!(list(5, HEAP).show("v"), "size=5 {7, 8, ...<invalid: its nodes form a cycle>}");
    assert_eq!(list(5, HEAP).evaluate("v[4]"), invalid(Damage::Cycle));
    assert_eq!(list(5, V).evaluate("v.back()"), invalid(Damage::EndsAfter(2)));
}

#[test]
fn failures_say_whether_the_debugger_could_do_better() {
    let program = Program::new(Type::structure("Item", &[("count", &long()), ("next", &pointer())], &[]), &[0, 0]);
    assert_eq!(program.evaluate("1 / v.count"), Err(InspectionError::DivisionByZero.into()));
    assert_eq!(program.evaluate("*v.next + 1"), Err(Unreadable::Address(0).into()));
    assert_eq!(program.evaluate("f(v)"), Err(EvalError::Unsupported));
    let misspelling =
        Misspelling::Member { name: "cuont".into(), type_name: "Item".into(), similar: vec!["count".into()] };
    assert_eq!(program.evaluate("v.cuont"), Err(EvalError::UnknownMember(misspelling)));
}
