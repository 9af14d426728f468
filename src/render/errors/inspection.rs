//! The words for a frame, value or expression that cannot be read.

use crate::model::{
    CastProblem, Damage, EvaluationFailure, InspectionError, Misspelling, NearbyLocal, Unreadable, ValueNote, names,
};
use crate::render::advice::{GO_BACK_TO, ToolName};
use crate::render::words::suggestion;
use std::fmt;

const MAX_LISTED_FILES: usize = 8;
/// An address below this is taken for a null pointer plus an offset.
const NULL_PAGE: u64 = 4096;

impl fmt::Display for InspectionError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFrame { thread, index } => {
                write!(out, "thread {thread} has no frame {index}; {} lists them", ToolName::Backtrace)
            }
            Self::NoDebugger => out.write_str("only the debugger can answer that, and it needs a paused program; in a recording, call and assign nothing"),
            Self::FrameUnknownToDebugger => out.write_str("only the debugger can answer that, and it sees nothing of this inlined call here; name variables and members alone"),
            Self::OptimizedOut { name, others } if others.is_empty() => write!(out, "`{name}` is optimized out there, as is every other local; build with -O0, or use a global"),
            Self::OptimizedOut { name, others } => write!(out, "`{name}` is optimized out there; these are not: {}", others.join(", ")),
            Self::GlobalsNeedDebugInfo => write!(
                out,
                "globals can be listed only from a frame with debug info; name one in {}",
                ToolName::Evaluate
            ),
            Self::AmbiguousFile { typed, candidates } => {
                let listed: Vec<_> =
                    candidates.iter().take(MAX_LISTED_FILES).map(|file| file.to_string_lossy()).collect();
                write!(out, "{typed} could be any of {}; give more of the path", listed.join(", ").replace(std::path::MAIN_SEPARATOR, "/"))
            }
            Self::Incomplete { expression } => write!(out, "`{expression}` is not a complete expression"),
            Self::Assigns { expression } => {
                write!(out, "`{expression}` assigns, and would change the program at every hit; did you mean ==?")
            }
            Self::TooManyOperators { limit } => {
                write!(out, "the expression has more than {limit} operators, brackets and blanks; evaluate it in parts")
            }
            Self::Misspelt(misspelling) => misspelling.fmt(out),
            Self::AmbiguousMember { name, candidates } => {
                write!(out, "`{name}` is ambiguous; say which: {}", candidates.join(" or "))
            }
            Self::UnsetVariable { name } => write!(out, "the debugger has no value for `{name}`"),
            Self::UndescribedType(name) => {
                write!(out, "there is no debug info for {name}; with Clang, build with -fstandalone-debug")
            }
            Self::BadCast { target, problem } => write!(out, "cannot cast to {target}: {problem}"),
            Self::DebuggerMisreads { part } => write!(
                out,
                "only the debugger can evaluate the whole, and it can get `{part}` wrong; evaluate that part first"
            ),
            Self::BoundToFail { expression, cause } => write!(out, "`{expression}` cannot be evaluated there: {cause}"),
            Self::WrongFrame { cause, local } => write!(out, "{}. {local}", cause.to_string().trim_end_matches('.')),
            Self::NotANumber { expression } => write!(out, "`{expression}` is not a number"),
            Self::CallResult { expression, cause } => write!(
                out,
                "`{expression}` is the result of a call, and has no address that can be found{}. Stop where the function returns, \
                 and name the variable that it returns; in a recording, {} goes back into it",
                cause.as_ref().map(|cause| format!(" ({})", cause.to_string().trim_end_matches('.'))).unwrap_or_default(),
                GO_BACK_TO.with("FUNCTION")
            ),
            Self::NotInMemory { expression } => write!(
                out,
                "`{expression}` is not an object in memory: it is a computed value, a bit-field, in a register or \
                 optimized out. Name a variable, member or element, in a build with -O0"
            ),
            Self::Unreadable(Unreadable::Address(0)) => out.write_str("it reads through a null pointer"),
            Self::Unreadable(Unreadable::Address(address @ ..NULL_PAGE)) => {
                write!(out, "it reads through a null pointer (address {address:#x})")
            }
            Self::Unreadable(Unreadable::OptimizedOut) => out.write_str("a value that it needs is optimized out"),
            Self::Unreadable(cause) => cause.fmt(out),
            Self::NoAddress => out.write_str("it is not in memory, so it has no address"),
            Self::RangeAsOperand => {
                out.write_str("a range such as v[10..20] can only be shown, not used in an expression")
            }
            Self::BadRange { from, to } => {
                write!(
                    out,
                    "{from}..{to} is not a range; it runs from the first index up to, not including, the second"
                )
            }
            Self::BranchOfUnknownType => out.write_str(
                "the result of ?: depends on the type of its other branch, which is unknown; evaluate the branch alone",
            ),
            Self::EmptyOptional => out.write_str("the optional is empty"),
            Self::IndexOutOfRange { index, size } => write!(out, "index {index} is out of range; the size is {size}"),
            Self::NoTupleElement { index } => write!(out, "there is no element {index}"),
            Self::NoKey { key, first_keys, .. } if first_keys.is_empty() => {
                write!(out, "the map has no key {key}; it is empty")
            }
            Self::NoKey { key, first_keys, has_more } => {
                let rest = if *has_more { ", ..." } else { "" };
                write!(out, "the map has no key {key}; it has {}{rest}", first_keys.join(", "))
            }
            Self::OtherAlternative(index) => write!(out, "the variant holds its alternative {index}"),
            Self::NoValue(shown) => write!(out, "it has no value; it is {shown}"),
            Self::RangeTooLong { limit } => {
                write!(out, "a member can be taken from at most {limit} elements; give a shorter range")
            }
            Self::TextTooLong { limit } => write!(out, "at most {} MiB can be searched or compared", limit >> 20),
            Self::NoTemporary => {
                out.write_str("that string cannot be made in this program; pass a variable of the right type")
            }
            Self::NoCode => out.write_str(
                "the program has no code for that function, since it is never called or always inlined; spell out what it does",
            ),
            Self::EndIterator => out.write_str("the iterator is at the end, so nothing is there"),
            Self::DivisionByZero => out.write_str("division by zero"),
            Self::UndefinedShift { by } => write!(out, "a shift by {by} is undefined"),
        }
    }
}

impl fmt::Display for CastProblem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::UnknownType => "the debug info has no type of that name; give it with its namespaces",
            Self::UnknownDynamicType => "the object has no vtable, or its class has no RTTI or debug info",
            Self::OtherDynamicType => "the object is not one",
            Self::RepeatedBase => "the object has that base more than once; cast to the class between first",
            Self::VirtualBase => "the base is virtual; use dynamic_cast",
            Self::PrivateBase => "a base on the way is not public; use static_cast",
        })
    }
}

impl fmt::Display for EvaluationFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Debugger(words) => out.write_str(words),
            Self::Backend(error) => error.fmt(out),
            Self::Inspection(error) => error.fmt(out),
        }
    }
}

impl fmt::Display for Misspelling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name { name, function, similar } if names::looks_like_macro(name) => {
                let remedy = "for macros, build with -g3 (Clang: -fdebug-macro)";
                write!(out, "there is no `{name}` at this place in {function}; {remedy}{}", suggestion(similar))
            }
            Self::Name { name, function, similar } => {
                write!(out, "there is no `{name}` at this place in {function}{}", suggestion(similar))
            }
            Self::Member { name, type_name, similar } => {
                write!(out, "{type_name} has no member `{name}`{}", suggestion(similar))
            }
        }
    }
}

impl fmt::Display for NearbyLocal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, frame, function } = self;
        write!(out, "Frame #{frame} ({function}) has a local `{name}`: pass frame={frame}")
    }
}

impl fmt::Display for ValueNote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uninitialised { name } => {
                write!(out, "`{name}` is not initialised yet, so it holds whatever was there")
            }
            Self::NotTheLocal { module: Some(module), local } => write!(out, "this is a global of {module}. {local}"),
            Self::NotTheLocal { module: None, local } => {
                write!(out, "the debugger found this name outside the frame. {local}")
            }
            Self::FormatNotApplied => out.write_str("this is the debugger's text, to which `format` does not apply"),
            Self::FromFile => out.write_str("the program is not running, so this is the value in its file"),
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => write!(out, "unreadable at {address:#x}"),
            Self::OptimizedOut => out.write_str("optimized out"),
            Self::Invalid(damage) => write!(out, "invalid: {damage}"),
            Self::UnknownLayout => out.write_str("unknown layout; see it with format=raw"),
            Self::EmulatedThreadLocal => out.write_str("a thread-local, which MinGW's GCC gives no location"),
            Self::OutOfTime(limit) => write!(out, "not reached in {} s", limit.as_secs()),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::AbsurdSize => "its size is absurd",
            Self::UnreadableElements => "its elements are not in readable memory",
            Self::SizeBeyondCapacity => "its size is beyond its capacity",
            Self::SizeAndCapacityDisagree => "its size and capacity do not fit together",
            Self::PointersDisagree => "its pointers do not fit together",
            Self::NodesWithoutSize => "it has nodes and a size of 0",
            Self::SizeAndNodesDisagree => "its size and nodes do not fit together",
            Self::BadFlag => "its flag is neither true nor false",
            Self::BadIndex => "its index is out of range",
            Self::EndsAfter(count) => return write!(out, "it ends after {count}"),
            Self::EndlessVisualiser => "its visualiser takes too many steps",
            Self::VisualiserFails => "its visualiser fails on it",
            Self::Cycle => "its nodes form a cycle",
        })
    }
}
