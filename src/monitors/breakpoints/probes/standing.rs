//! What can truly be said of a hot breakpoint's probe.

use crate::model::{Compilation, Error, Unfit};
use crate::monitors::breakpoints::breakpoint::HOT_PASSES;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// Its jumps have been in the code, and it may fail to go in this many more times and still count as compiled.
    Compiled { patience: u64, left_over: Option<Unfit> },
    /// It is out for now. `removals` is how many breakpoints had gone by then: the next may be what held it back.
    HeldBack { why: Error, removals: u64 },
    /// It is out for the rest of the run.
    Unfit(Error),
}

/// How one attempt to put a probe in has ended. There is no way out of an attempt but these.
pub enum PatchAttempt {
    /// With why it has only some terms of the condition.
    JumpsWritten(Option<Unfit>),
    /// Another moment may do.
    BadMoment(Error),
    /// Until the user or the program changes something.
    Obstructed(Error),
    Unfit(Error),
}

impl Standing {
    pub fn after(earlier: Option<&Self>, attempt: PatchAttempt, removals: u64) -> Self {
        match (attempt, earlier) {
            (PatchAttempt::JumpsWritten(left_over), _) => Self::Compiled { patience: HOT_PASSES, left_over },
            (PatchAttempt::BadMoment(_), Some(Self::Compiled { patience: left @ 2.., left_over })) => {
                Self::Compiled { patience: left - 1, left_over: left_over.clone() }
            }
            (PatchAttempt::BadMoment(why) | PatchAttempt::Obstructed(why), _) => Self::HeldBack { why, removals },
            (PatchAttempt::Unfit(why), _) => Self::Unfit(why),
        }
    }

    pub fn compilation(standing: Option<&Self>, passes: u64, removals_now: u64) -> Compilation {
        match standing {
            Some(Self::Compiled { left_over, .. }) => {
                left_over.clone().map_or(Compilation::Compiled, Compilation::Partly)
            }
            Some(Self::Unfit(why)) => Compilation::Refused(why.clone()),
            Some(Self::HeldBack { why, removals }) if *removals == removals_now => Compilation::Refused(why.clone()),
            _ if passes >= HOT_PASSES => Compilation::AwaitsContinue,
            _ => Compilation::NotHot,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PatchError;

    fn said_after(attempts: impl IntoIterator<Item = PatchAttempt>) -> Compilation {
        let mut standing = None;
        for attempt in attempts {
            standing = Some(Standing::after(standing.as_ref(), attempt, 0));
        }
        Standing::compilation(standing.as_ref(), HOT_PASSES, 0)
    }

    fn in_the_way() -> Error {
        PatchError::ThreadInTheWay.into()
    }

    #[test]
    fn a_probe_that_was_never_put_in_is_not_called_compiled() {
        assert_eq!(said_after([]), Compilation::AwaitsContinue);
        for failure in [PatchAttempt::BadMoment, PatchAttempt::Obstructed, PatchAttempt::Unfit] {
            assert_eq!(said_after([failure(in_the_way()), failure(in_the_way())]), Compilation::Refused(in_the_way()));
        }
    }

    #[test]
    fn a_probe_that_keeps_failing_to_go_back_in_ceases_to_count_as_compiled() {
        let after_failures = |count| {
            let failures = (0..count).map(|_| PatchAttempt::BadMoment(in_the_way()));
            said_after([PatchAttempt::JumpsWritten(None)].into_iter().chain(failures))
        };
        assert_eq!(after_failures(HOT_PASSES - 1), Compilation::Compiled);
        assert_eq!(after_failures(HOT_PASSES), Compilation::Refused(in_the_way()));
    }
}
