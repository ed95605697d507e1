//! Turns outcomes into text, with a file per format. Users' names stay text in each.

mod csv;
mod json;
mod markdown;
pub(crate) mod text;

pub(crate) use self::csv::csv;
pub(crate) use self::json::json;
pub(crate) use self::markdown::markdown;
use crate::Report;
use crate::suite::Case;

pub(crate) type Format = fn(&[Outcome<'_>]) -> String;

/// What became of one case.
pub(crate) struct Outcome<'a> {
    pub case: Case<'a>,
    /// Empty after a failure.
    pub report: Report,
    pub failure: Option<String>,
}

impl<'a> Outcome<'a> {
    pub(crate) fn new(case: Case<'a>, result: Result<Report, String>) -> Self {
        match result {
            Ok(report) => Outcome { case, report, failure: None },
            Err(failure) => Outcome { case, report: Report::EMPTY, failure: Some(failure) },
        }
    }

    /// What there is to say besides figures, each with its kind.
    pub(crate) fn notes(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let failure = self.failure.iter().map(|why| ("failed", why));
        let skipped = self.report.skipped.iter().map(|why| ("skipped", why));
        failure.chain(skipped).chain(self.report.warnings.iter().map(|what| ("warning", what)))
    }
}
