//! CSV: a row for each measurement, and one for a case that has none.

use super::{Outcome, text};
use crate::Measurement;

const HEADINGS: [&str; 12] = [
    "name",
    "backend",
    "device",
    "mode",
    "samples",
    "runs",
    "mean_seconds",
    "median_seconds",
    "noise",
    "items_per_second",
    "bytes_per_second",
    "notes",
];

pub(crate) fn csv(outcomes: &[Outcome<'_>]) -> String {
    let mut rows = vec![HEADINGS.map(String::from)];
    for outcome in outcomes {
        let measurements = &outcome.report.measurements;
        rows.extend(measurements.iter().map(|measured| row(outcome, Some(measured))));
        rows.extend(measurements.is_empty().then(|| row(outcome, None)));
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.write_record(row)).expect("it writes to memory");
    String::from_utf8_lossy(&writer.into_inner().expect("it writes to memory")).into_owned()
}

fn row(outcome: &Outcome<'_>, measured: Option<&Measurement>) -> [String; HEADINGS.len()] {
    fn number(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let (report, device) = (&outcome.report, outcome.report.device.as_ref());
    let notes = outcome.notes().map(|(kind, note)| format!("{kind}: {note}"));
    [
        inert(&outcome.case.name),
        inert(device.map_or("", |(backend, _)| backend)),
        number(device.map(|(_, number)| number)),
        measured.map_or("", |measured| measured.mode.name()).into(),
        number(measured.map(|measured| measured.samples.len())),
        number(measured.map(Measurement::runs)),
        number(measured.map(Measurement::mean)),
        number(measured.map(Measurement::median)),
        number(measured.and_then(Measurement::noise)),
        number(measured.and_then(|measured| measured.per_second(report.items))),
        number(measured.and_then(|measured| measured.per_second(report.bytes))),
        inert(&Vec::from_iter(notes).join("; ")),
    ]
}

/// Text that a spreadsheet won't take for a formula.
fn inert(text: &str) -> String {
    let text = text::printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
