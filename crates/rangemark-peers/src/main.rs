//! Prints each of rangemark's speed targets beside its figure, as a Markdown table.
//!
//! ```text
//! cargo run --release --manifest-path crates/rangemark-peers/Cargo.toml [SECTION...]
//! ```
//!
//! A tool attaches when a process starts, so each section runs in a process of its own. Both sides of
//! a ratio are measured in the same one.

mod build_time;
mod itt;
mod nvtx;
mod off;
mod recording;
mod scaling;

use std::env;
use std::process::{Command, ExitCode};

use rangemark_testkit::{Logger, repeat};

/// Its name, the tool that is attached, and what it measures.
type Section = (&'static str, Option<Logger>, fn());

const SECTIONS: [Section; 7] = [
    ("off", None, off::measure),
    ("itt", Some(Logger::Itt), itt::measure),
    ("nvtx", Some(Logger::Nvtx), nvtx::measure),
    ("burst", None, recording::burst),
    ("sustained", None, recording::sustained),
    ("summary", None, recording::summary),
    ("build", None, build_time::measure),
];

/// Tells a child which section it is.
const SECTION: &str = "PEERS_SECTION";

fn main() -> ExitCode {
    let find = |name: &str| SECTIONS.iter().find(|section| section.0 == name);
    if let Some((_, _, measure)) = env::var(SECTION).ok().and_then(|name| find(&name)) {
        measure();
        return ExitCode::SUCCESS;
    }
    let Some(mut chosen) = env::args().skip(1).map(|name| find(&name)).collect::<Option<Vec<_>>>()
    else {
        eprintln!("the sections are: {}", SECTIONS.map(|section| section.0).join(", "));
        return ExitCode::FAILURE;
    };
    if chosen.is_empty() {
        chosen.extend(&SECTIONS);
    }

    println!("| What | Figure | Target | | From |\n|---|---|---|---|---|");
    for (name, tool, _) in chosen {
        let mut child = Command::new(env::current_exe().unwrap());
        for (variable, _) in env::vars().filter(|(name, _)| name.starts_with("RANGEMARK_")) {
            child.env_remove(variable);
        }
        child.env(SECTION, name).envs(tool.map(|tool| (tool.variable(), tool.idle_library())));
        if !child.status().unwrap().success() {
            eprintln!("the section {name} failed");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// So many plain ranges.
fn ranges(count: u64) {
    repeat!(|_| {
        rangemark::scope!("name");
    })(count);
}

/// Stops a section that would otherwise measure annotations that reach nobody.
fn assert_on(backend: &str) {
    rangemark::init().unwrap();
    let active: Vec<_> = rangemark::registry::active().into_iter().map(|on| on.name()).collect();
    assert_eq!(active, [backend], "{}", rangemark::status());
}
