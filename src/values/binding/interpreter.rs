//! Works a term out in a stopped frame.

use crate::model::Term;
use crate::symbols::little_endian;
use crate::values::frame::FrameState;
use crate::values::reader::Reader;
use std::collections::HashMap;

/// Loops inside loops could take long. The evaluator has faster ways then.
const MAX_STEPS: u32 = 200_000;

enum Abandoned {
    GaveUp,
    Absent,
}

struct Interpreter<'a> {
    reader: &'a Reader<'a>,
    frame: &'a dyn FrameState,
    locals: HashMap<usize, u64>,
    steps: u32,
}

/// `None` if it is left to the evaluator.
pub fn interpret(term: &Term, reader: &Reader<'_>, frame: &dyn FrameState) -> Option<u64> {
    Interpreter { reader, frame, locals: HashMap::new(), steps: 0 }.run(term).ok()
}

impl Interpreter<'_> {
    fn run(&mut self, term: &Term) -> Result<u64, Abandoned> {
        self.steps += 1;
        let result = match term {
            _ if self.steps > MAX_STEPS => None,
            Term::Number(number) => Some(*number),
            Term::Register(number) => self.frame.register(*number),
            Term::ThreadPointer => self.frame.thread_pointer(),
            Term::Load(address, bytes) => self.load(address, *bytes)?,
            Term::Operation(arithmetic, operator, both) => {
                arithmetic.apply(operator, self.run(&both[0])?, self.run(&both[1])?)
            }
            Term::Converted(conversion, bits) => conversion.apply(self.run(bits)?),
            Term::Choice(all) => {
                let chosen = if self.run(&all[0])? != 0 { &all[1] } else { &all[2] };
                return self.run(chosen);
            }
            Term::Local(local) => self.locals.get(local).copied(),
            Term::Set(local, value) => {
                let value = self.run(value)?;
                self.locals.insert(*local, value);
                Some(value)
            }
            Term::Steps(steps) => return steps.iter().try_fold(0, |_, step| self.run(step)),
            Term::While(both) => {
                while self.run(&both[0])? != 0 {
                    self.run(&both[1])?;
                }
                Some(0)
            }
            Term::Absent => return Err(Abandoned::Absent),
            Term::ZeroIfAbsent(inner) => match self.run(inner) {
                Err(Abandoned::Absent) => Some(0),
                result => return result,
            },
            Term::Object | Term::Index | Term::Text(_) | Term::Scattered(_) => None,
            Term::GiveUp | Term::Keep(_) | Term::Call(_) => None,
        };
        result.ok_or(Abandoned::GaveUp)
    }

    fn load(&mut self, address: &Term, bytes: u8) -> Result<Option<u64>, Abandoned> {
        // A literal is not in the program.
        if let Term::Operation(_, "+", both) = address
            && let [literal @ Term::Text(_), index] = &**both
        {
            let byte = (literal.clone() + self.run(index)?).load(bytes);
            return Ok(if let Term::Number(byte) = byte { Some(byte) } else { None });
        }
        let address = self.run(address)?;
        Ok(self.reader.exactly(address, bytes.into()).ok().map(|bytes| little_endian(&bytes) as u64))
    }
}
