//! The frames of a test: its name, its fixture, and the one that an assertion is about.

use super::inspector::{Inspector, SourceFinder, logged};
use crate::frameworks::{self, TITLE_START};
use crate::model::{Frame, FrameRef, Location, Place, ThreadId, Variable};
use crate::symbols::{Modules, Scope, is_library_source};
use crate::values::{Limits, Reader, Value};

const MACRO_LINES: usize = 40;
const TEST_DEPTH: usize = 100;
const MAX_BASE_NESTING: usize = 16;
/// It is called by the methods, and by the destructor, that `MOCK_METHOD` writes into the user's class.
const MOCKER: &str = "testing::internal::FunctionMocker::";

impl SourceFinder<'_> {
    /// Enough of the source, from that line on, to hold a macro that begins there.
    fn source_from(&self, place: &Place) -> Option<String> {
        let file = self.source(&place.file)?;
        Some(file.lines().skip(place.line.checked_sub(1)? as usize).take(MACRO_LINES).collect::<Vec<_>>().join("\n"))
    }

    /// For the body of a test whose function has a name that was made up.
    fn test_name(&self, scope: &Scope) -> Option<String> {
        if frameworks::of_body(&scope.name())?.body_of.is_some() {
            return None;
        }
        frameworks::quoted_name(&self.source_from(&scope.declared_at()?)?)
    }

    /// What frames call a function, which may be such a one.
    pub fn function_title(&self, scope: &Scope) -> String {
        self.test_name(scope).map_or_else(|| scope.name(), |name| format!("{TITLE_START}\"{name}\")"))
    }

    /// The start of the body of the test with that name.
    pub fn test_location(&self, modules: &Modules, test: &str) -> Option<Location> {
        let framework = modules.own().find_map(|(_, image)| image.test_framework())?;
        let ending = framework.body_of.map(|body_of| format!("::{}", body_of(test)));
        let is_meant = |scope: &Scope| match &ending {
            Some(ending) => format!("::{}", scope.name()).ends_with(ending),
            None => self.test_name(scope).is_some_and(|name| {
                // An instance of a template has its type after the name.
                let is_instance =
                    |rest: &str| scope.is_of_template() && (rest.starts_with('<') || rest.starts_with(" - "));
                test.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || is_instance(rest))
            }),
        };
        let bodies = framework.body_marks.iter().flat_map(|mark| modules.own_functions(mark));
        // A test with a fixture has a function on the same line that only calls its method.
        let (_, body) = bodies.filter(|(_, scope)| is_meant(scope)).max_by_key(|(_, scope)| scope.class().is_some())?;
        let declared = body.declared_at()?;
        let file = declared.file.to_string_lossy().into_owned();
        // The debuggers find the instances of a template by a line, and not by a name. But the macro's own line
        // also has the code that registers the test.
        let places = body.rows().filter_map(|row| body.unit().place_of(row));
        let first = places
            .filter(|place| place.file == declared.file && !is_library_source(&place.file))
            .find(|place| place.line > declared.line);
        Some(match first {
            Some(first) if body.is_of_template() => Location::Line { file, line: first.line },
            _ => Location::Function { name: body.name(), file: Some(file) },
        })
    }
}

impl Inspector<'_> {
    pub fn source_from(&self, place: &Place) -> Option<String> {
        self.sources().source_from(place)
    }

    fn test_frames(&self, thread: ThreadId) -> Vec<Frame> {
        logged(self.frames(thread, 0, TEST_DEPTH)).unwrap_or_default()
    }

    pub fn test_body(&self, thread: ThreadId) -> Option<FrameRef> {
        let body = self.test_frames(thread).into_iter().find(|frame| frameworks::is_body(frame.name()))?;
        Some(FrameRef { thread, index: body.index })
    }

    /// The name of the test that the thread is in, where only the source has that.
    pub fn running_test(&self, thread: ThreadId) -> Option<String> {
        self.sources().test_name(&self.scope_of(self.test_body(thread)?)?.1)
    }

    /// The innermost frame of the user's that is not a mock's.
    pub fn failing_frame(&self, thread: ThreadId) -> Option<FrameRef> {
        let frames = self.test_frames(thread);
        let mut first = frames.iter().position(|frame| frame.is_user)?;
        if frames[..first].last().is_some_and(|callee| callee.name().starts_with(MOCKER)) {
            let mock = frames[first].name();
            first = (first..frames.len()).find(|at| frames[*at].is_user && frames[*at].name() != mock).unwrap_or(first);
        }
        Some(FrameRef { thread, index: frames[first].index })
    }

    /// Less those that a test framework's base classes have.
    pub fn members_of_this(&self, at: FrameRef, limits: Limits) -> Option<Vec<Variable>> {
        let reader = self.reader();
        let frame = self.frame_scope(&reader, at)?;
        let this = reader.follow(&frame.value_of(frame.local("this")?).ok()?).ok()?;
        let mut members = Vec::new();
        add_members(&reader, &this, limits, 0, &mut members);
        Some(members)
    }
}

fn add_members(reader: &Reader<'_>, object: &Value, limits: Limits, nesting: usize, members: &mut Vec<Variable>) {
    for field in object.ty.fields().iter().filter(|field| !field.name.starts_with("_vptr")) {
        let Ok(value) = reader.field(object, field) else { continue };
        if !field.name.is_empty() {
            members.push(Variable {
                name: format!("this->{}", field.name),
                type_name: Some(value.ty.name().to_owned()),
                value: Some(reader.show(&value, limits)),
                is_argument: false,
            });
        } else if nesting < MAX_BASE_NESTING && !frameworks::is_own_name(value.ty.name()) {
            add_members(reader, &value, limits, nesting + 1, members);
        }
    }
}
