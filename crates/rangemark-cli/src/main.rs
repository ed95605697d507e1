//! The `rangemark` command: summarises traces, and recovers those of crashed runs.

mod flame_graph;
mod json;

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use rangemark::__cli::{Printable, Reader, Recovery, recover};

/// Works with the traces that RANGEMARK_TRACE writes.
#[derive(Parser)]
#[command(name = "rangemark", version)]
enum Command {
    /// Add up the times in traces
    Summary {
        /// The traces, or - for standard input
        #[arg(required = true, value_name = "TRACE")]
        traces: Vec<PathBuf>,
        /// What to print
        #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
        format: Format,
    },
    /// Complete the traces of crashed runs from their journals, in place
    Recover {
        /// The traces. Each one's journal is beside it, as TRACE.journal
        #[arg(required = true, value_name = "TRACE")]
        traces: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A call tree, then spans, marks and counters
    #[default]
    Table,
    /// The same figures, with times in nanoseconds
    Json,
    /// An SVG picture of the call tree
    #[value(aliases = ["flame-graph", "flame", "svg"])]
    Flamegraph,
}

type Failure = Box<dyn Error>;

fn main() -> ExitCode {
    let results = match Command::parse() {
        Command::Summary { traces, format } => vec![summarise(&traces, format)],
        Command::Recover { traces } => restore_all(&traces),
    };
    let failures = results.into_iter().filter_map(Result::err);
    let failed = failures.inspect(|failure| tell("error", &failure.to_string())).count();
    ExitCode::from(u8::from(failed > 0))
}

fn summarise(traces: &[PathBuf], format: Format) -> Result<(), Failure> {
    let traces =
        match traces.iter().filter(|path| trace_of_journal(path).is_none()).collect::<Vec<_>>() {
            // A pattern such as `run*` also matches the journals.
            others if others.is_empty() => {
                return Err(format!("{:?} is a journal; name its trace", traces[0]).into());
            }
            others => others,
        };
    let size = traces.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
    // A short read is over before a bar could be seen.
    let progress = if size < 64 << 20 { ProgressBar::hidden() } else { ProgressBar::new(size) };
    progress
        .set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?);

    let mut reader = Reader::default();
    for path in traces {
        let warnings = match path.to_str() {
            Some("-") => reader.read(io::stdin().lock()),
            _ => File::open(path).and_then(|file| reader.read(progress.wrap_read(file))),
        };
        let warnings = warnings.inspect_err(|_| progress.finish_and_clear());
        let mut journal = path.clone().into_os_string();
        journal.push(".journal");
        let advice = if Path::new(&journal).exists() {
            "; if its program has ended, run `rangemark recover` on it"
        } else {
            ""
        };
        for warning in warnings.map_err(|error| format!("{path:?}: {error}"))? {
            progress.suspend(|| tell("warning", &format!("{path:?}: {warning}{advice}")));
        }
    }
    progress.finish_and_clear();

    let summary = reader.summary();
    print(&match format {
        Format::Table => summary.to_string(),
        Format::Json => json::render(&summary),
        Format::Flamegraph => flame_graph::render(&summary)?,
    })
}

fn restore_all(paths: &[PathBuf]) -> Vec<Result<(), Failure>> {
    let mut traces: Vec<_> =
        paths.iter().map(|path| trace_of_journal(path).unwrap_or_else(|| path.clone())).collect();
    traces.dedup();
    let restore = |path: &PathBuf| match recover(path)? {
        Recovery::NotNeeded => print(&format!("{path:?} is finished; there is nothing to recover")),
        Recovery::Restored(events) => {
            print(&format!("{path:?} is complete; {events} events came from its journal"))
        }
    };
    traces.iter().map(restore).collect()
}

fn trace_of_journal(path: &Path) -> Option<PathBuf> {
    let trace = path.with_extension("");
    (path.extension()? == "journal" && trace.is_file()).then_some(trace)
}

/// A reader that has gone, such as `head`, is no failure.
fn print(text: &str) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

fn tell(kind: &str, message: &str) {
    let _ = writeln!(io::stderr(), "rangemark: {kind}: {}", Printable(message));
}
