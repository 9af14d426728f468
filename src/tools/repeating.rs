//! Running a program again and again, until one run fails or is unlike the others.

use super::call::Call;
use super::failure::ToolResult;
use crate::investigate::client::CallProgress;
use crate::investigate::repeats::{Likeness, ResultTally, RunResult};
use crate::investigate::surveys::{Patience, coverage};
use crate::investigate::wait::{self, Waited};
use crate::model::{Exit, RunSettings};
use crate::render::{self, Text};

pub fn repeat(call: &mut Call<'_>, mut settings: RunSettings, times: u64) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let _waiting = instance.waiting();
    let patience = Patience::new(&instance, call.timeout(), call.client);
    let mut tally = call.args.flag("same_output").then(ResultTally::default);
    // A recording says which lines ran, but hides races.
    settings.record |= tally.is_some() && instance.session().can_record_unchanged();
    let lines_that_ran = || match instance.status().recorder {
        Some(_) => coverage::lines_that_ran(&instance.session(), &patience).ok().flatten(),
        None => None,
    };
    let mut run = 0;
    let mut difference = None;
    let (waited, is_clean) = loop {
        run += 1;
        call.client.set_progress(CallProgress::Run { number: run, of: times });
        instance.session().run(settings.clone())?;
        let waited = wait::wait(&instance, patience.left(), call.client)?;
        let status = instance.status();
        let mut is_clean = waited == Waited::Settled && status.exit() == Some(&Exit::Code(0));
        if let Some(tally) = tally.as_mut().filter(|_| waited == Waited::Settled)
            && let Some(result) = RunResult::of(&status)
        {
            match tally.judge(result, run) {
                Likeness::Usual if tally.wants_lines() => tally.add_usual_lines(lines_that_ran()),
                Likeness::Usual | Likeness::Unsettled => {}
                Likeness::Odd(found) => difference = Some(found),
            }
            is_clean = difference.is_none();
        }
        if !is_clean || run == times || !patience.lasts() {
            break (waited, is_clean);
        }
    };
    let mut verdict = Text::default();
    match (&tally, difference) {
        (Some(tally), Some(difference)) => {
            render::repeats::odd_run(&mut verdict, run, times, tally.usual_runs, &difference);
            if !difference.has_no_usual {
                let lines = lines_that_ran().and_then(|lines| tally.unusual_lines(lines));
                render::repeats::odd_lines(
                    &mut verdict,
                    lines.as_deref(),
                    instance.status().recorder.is_some(),
                    call.room() / 4,
                );
            }
        }
        (Some(tally), None) => render::repeats::no_odd_run(&mut verdict, run, times, is_clean, tally),
        (None, _) => render::repeats::by_exit(&mut verdict, run, times, is_clean),
    }
    let mut text = call.report(waited)?;
    text.prepend(verdict);
    Ok(text)
}
