//! What came of running a program many times.

use super::advice::LAUNCH_RECORDING;
use super::partings::lines_of_functions;
use super::places::Places;
use super::text::Text;
use super::words::count;
use crate::investigate::repeats::{ResultDifference, ResultTally, StreamDifference};
use crate::investigate::surveys::partings::LinesOfFunction;
use crate::model::Stream;
use crate::model::text::clip;

pub fn by_exit(text: &mut Text, run: u64, times: u64, is_clean: bool) {
    text.line(match (is_clean, run) {
        (true, _) if run == times => format!("all {times} runs exited with code 0"),
        (true, _) => {
            format!("{run} of {times} runs were made before the timeout or interrupt, and all exited with code 0")
        }
        (false, 1) => format!("this is run 1 of {times}"),
        (false, _) => format!("this is run {run} of {times}; the {} before it exited with code 0", run - 1),
    });
}

pub fn stop_sooner(text: &mut Text, can_have_threads: bool) {
    let for_races = if can_have_threads { "; a build with -fsanitize=thread stops at a data race" } else { "" };
    text.line(format!("to look inside such a run, repeat with a breakpoint where it reports the failure{for_races}"));
}

pub fn cut_short(text: &mut Text) {
    text.line("the timeout, which all runs share, has ended the series: no further run will be made");
}

pub fn try_shuffling(text: &mut Text) {
    text.line("it can start threads, whose order varies little by itself; add shuffle_threads=true to try others");
}

fn differences(text: &mut Text, difference: &ResultDifference) {
    let names = [if difference.has_no_usual { "before" } else { "usual" }, "odd"];
    let [usual, odd] = &difference.exits;
    if usual != odd {
        text.line(format!(
            "the odd one {odd}, and the {} {usual}",
            if difference.has_no_usual { "one before" } else { "usual ones" }
        ));
    }
    for StreamDifference { stream, line, lines } in &difference.streams {
        text.line(format!("{} differs from line {line}:", if *stream == Stream::Stdout { "stdout" } else { "stderr" }));
        for (name, (shown, more)) in names.iter().zip(lines) {
            if shown.is_empty() {
                text.quote_line(format!("{name}: (no such line)"));
            }
            for each in shown {
                text.quote_line(format!("{name}: {}", clip(each, 160)));
            }
            if *more > 0 {
                text.quote_line(format!("...{more} more"));
            }
        }
    }
}

pub fn odd_run(text: &mut Text, run: u64, times: u64, usual_runs: u64, difference: &ResultDifference) {
    text.line(if difference.has_no_usual {
        format!("this is run {run} of {times}, and no two were alike, so none is the usual one")
    } else {
        format!("this is run {run} of {times}, and it differs from the {usual_runs} usual ones")
    });
    differences(text, difference);
}

pub fn odd_lines(text: &mut Text, lines: Option<&[LinesOfFunction]>, is_recorded: bool, room: usize) {
    match lines {
        Some([]) => text.line("it ran no line that the first usual runs did not"),
        Some(lines) => {
            text.line("lines that it ran, and the first usual runs did not:");
            lines_of_functions(text, &mut Places::default(), lines, room);
        }
        None if is_recorded => text.line("its lines could not be compared"),
        None => text.line(format!(
            "{LAUNCH_RECORDING} would add the lines that only it ran, with threads running one at a time"
        )),
    }
}

pub fn no_odd_run(text: &mut Text, run: u64, times: u64, is_clean: bool, tally: &ResultTally) {
    let made =
        if run == times { format!("all {times} runs") } else { format!("the {} made of {times}", count(run, "run")) };
    match tally.earlier_odd_one() {
        None if !is_clean && tally.usual_runs > 0 => {
            text.line(format!("this is run {run} of {times}; the {} before it were alike", run - 1));
        }
        _ if !is_clean => text.line(format!("this is run {run} of {times}")),
        Some((odd, difference)) if difference.has_no_usual => odd_run(text, odd, times, 0, &difference),
        Some((odd, difference)) => {
            text.line(format!(
                "of {made}, run {odd} was odd, which showed only when it was over; this is run {run}, a usual one"
            ));
            differences(text, &difference);
        }
        None => text.line(format!("{made} had the same output and exit code")),
    }
}
