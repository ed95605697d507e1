//! A clean debug build of an empty program and its dependencies, each with its default features.

use std::fs;
use std::process::Command;
use std::time::Instant;

use rangemark_testkit::timing::at_most;
use rangemark_testkit::{succeed, tempdir, workspace};

pub fn measure() {
    let ours = format!("rangemark.path = {:?}", workspace());
    let theirs = "tracing = \"0.1\"\ntracing-subscriber = \"0.3\"";
    let best = |(a, b): (f64, f64), _| (a.min(seconds(&ours)), b.min(seconds(theirs)));
    let (ours, theirs) = (0..3).fold((f64::MAX, f64::MAX), best);
    let what = "A clean debug build, to `tracing` with `tracing-subscriber`";
    at_most(what, ours / theirs, 1.0, format_args!("{ours:.1}, {theirs:.1} s"));
}

fn seconds(dependencies: &str) -> f64 {
    let folder = tempdir().unwrap();
    let package = "[package]\nname = \"app\"\nedition = \"2024\"\n[dependencies]\n";
    fs::write(folder.path().join("Cargo.toml"), [package, dependencies].concat()).unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("src/main.rs"), "fn main() {}").unwrap();
    let cargo = |subcommand| {
        let mut cargo = Command::new(env!("CARGO"));
        succeed(cargo.arg(subcommand).current_dir(&folder).env_remove("CARGO_TARGET_DIR"))
    };
    cargo("fetch");
    let start = Instant::now();
    cargo("build");
    start.elapsed().as_secs_f64()
}
