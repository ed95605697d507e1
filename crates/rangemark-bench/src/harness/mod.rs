//! Runs a suite as its command line says.
//!
//! Results go to stdout or files, and all else to stderr. One case's failure doesn't stop the rest.

mod destination;
mod options;

use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::Parser;
use destination::Destination;
use indicatif::{ProgressBar, ProgressStyle};
use options::Options;

use crate::output::{self, Format, Outcome, text};
use crate::state::Call;
use crate::suite::Case;
use crate::tag::Flags;
use crate::{Report, Suite};

const UNUSABLE: u8 = 2;

pub(crate) fn run(suite: &Suite<'_>, arguments: Vec<OsString>) -> ExitCode {
    match Options::try_parse_from(arguments) {
        Ok(options) => obey(suite, &options).unwrap_or_else(|problem| {
            say(&format!("error: {problem}"));
            UNUSABLE.into()
        }),
        Err(refusal) => {
            let _ = refusal.print();
            if refusal.use_stderr() { UNUSABLE.into() } else { ExitCode::SUCCESS }
        }
    }
}

fn obey(suite: &Suite<'_>, options: &Options) -> Result<ExitCode, String> {
    let mut cases = suite.cases()?;
    let all = cases.len();
    cases.retain(|case| options.selects(&case.name));
    if options.list {
        let names: String =
            cases.iter().map(|case| format!("{}: benchmark\n", case.name)).collect();
        return Destination::Stdout.write(&names).map(|()| ExitCode::SUCCESS);
    }
    // Cargo gives one filter to every program, so this is no failure, and must not empty a file.
    if cases.is_empty() {
        say(&format!("none of the {all} benchmarks is selected; --list names them"));
        return Ok(ExitCode::SUCCESS);
    }
    let outputs = outputs(options)?;
    let outcomes = measure_all(cases, options);
    if options.is_test() && !options.quiet {
        say("each ran once, as a test; `cargo bench` or --bench measures them");
    }
    let written = outputs.into_iter().map(|(format, to)| to.write(&format(&outcomes)));
    let problems: Vec<_> = written.filter_map(Result::err).collect();
    if !problems.is_empty() {
        return Err(problems.join("; "));
    }
    Ok(u8::from(outcomes.iter().any(|outcome| outcome.failure.is_some())).into())
}

/// What was asked for, and the table on stdout if that is free.
fn outputs(options: &Options) -> Result<Vec<(Format, Destination)>, String> {
    let asked = [
        (output::markdown as Format, &options.markdown),
        (output::json, &options.json),
        (output::csv, &options.csv),
    ];
    let mut outputs: Vec<(Format, Destination)> = Vec::new();
    for (format, path) in asked {
        let Some(path) = path else { continue };
        let destination = Destination::open(path)?;
        if outputs.iter().any(|(_, taken)| taken.path() == destination.path()) {
            return Err(format!("two outputs go to {path:?}"));
        }
        outputs.push((format, destination));
    }
    if !options.is_test() && outputs.iter().all(|(_, taken)| taken.path().is_some()) {
        outputs.push((output::markdown, Destination::Stdout));
    }
    Ok(outputs)
}

fn measure_all<'a>(cases: Vec<Case<'a>>, options: &Options) -> Vec<Outcome<'a>> {
    let template = "{spinner} {elapsed} [{pos}/{len}] {wide_msg}";
    let bar =
        if options.quiet { ProgressBar::hidden() } else { ProgressBar::new(cases.len() as u64) };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let measure = |case: Case<'a>| {
        bar.set_message(case.name.clone());
        // The bar moves between samples: a thread of its own would disturb them.
        let result = measure_one(&case, options, &|| bar.tick());
        let outcome = Outcome::new(case, result);
        bar.inc(1);
        bar.suspend(|| announce(&outcome, options));
        outcome
    };
    let outcomes = cases.into_iter().map(measure).collect();
    bar.finish_and_clear();
    outcomes
}

fn measure_one(case: &Case<'_>, options: &Options, progress: &dyn Fn()) -> Result<Report, String> {
    let call = Call {
        name: &case.name,
        settings: options.overrides.apply(case.benchmark.settings),
        flags: if options.is_test() || options.profile { Flags::ONCE } else { Flags::default() },
        parameters: &case.parameters,
        progress,
    };
    match catch_unwind(AssertUnwindSafe(|| call.run(&case.benchmark.function))) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(panic.downcast_ref().copied()).unwrap_or("no message");
            Err(format!("it panicked: {message}"))
        }
    }
}

fn announce(outcome: &Outcome<'_>, options: &Options) {
    let (name, measurements) = (&outcome.case.name, &outcome.report.measurements);
    if !options.quiet && !measurements.is_empty() {
        let means =
            measurements.iter().map(|m| format!("{} {}", m.mode.name(), text::time(m.mean())));
        let result = if options.is_test() { "ok".into() } else { Vec::from_iter(means).join(", ") };
        say(&format!("{name}: {result}"));
    }
    for (kind, note) in outcome.notes() {
        say(&format!("{name}: {kind}: {note}"));
    }
}

/// A closed stderr is no reason to lose the results.
fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", text::printable(line));
}
