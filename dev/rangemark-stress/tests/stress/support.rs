//! Sizes, seeds, and the traces in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rangemark::summary::Summary;
use rangemark_testkit::{Child, Logger, Ran, TempDir, tempdir};

/// How often to do something.
pub fn size(quick: u64, full: u64) -> u64 {
    if std::env::var("TESTKIT_SIZE").is_ok_and(|size| size == "full") { full } else { quick }
}

/// Random numbers from `TESTKIT_SEED`.
pub fn seeded() -> Rng {
    Rng::with_seed(std::env::var("TESTKIT_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

/// A copy of the child with a seed of its own.
pub fn reseeded(child: &Child, rng: &mut Rng) -> Child {
    child.env("TESTKIT_SEED", rng.u64(..).to_string())
}

/// Runs a child that calls `process::exit` among busy threads, with a small buffer for its trace.
/// Returns the trace's folder too.
///
/// About once in 800 such exits, Wine 8 itself crashes while it kills the threads, even for a plain C
/// program. No exit handler gets to print anything then, and only such a run is repeated, once.
pub fn run_to_a_busy_exit(child: &Child) -> (Ran, TempDir) {
    let child = child.env("RANGEMARK_TRACE_BUFFER", "1MB");
    let run = || {
        let folder = tempdir().unwrap();
        (child.env("RANGEMARK_TRACE", folder.path().join("run.pftrace")).try_run(), folder)
    };
    let first = run();
    if cfg!(windows) && first.0.stderr.is_empty() { run() } else { first }
}

/// A time below `longest`, with short ones as likely as long ones by order of magnitude.
pub fn moment(rng: &mut Rng, longest: Duration) -> Duration {
    longest.mul_f64(rng.f64() * [1.0, 1.0, 0.1, 0.01][rng.usize(..4)])
}

/// Waits for something that takes moments, however busy the machine is.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// For a scenario in which a failure would leave other threads waiting.
#[cfg(unix)]
pub fn abort_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
}

/// Where the test told this process to write its trace.
pub fn own_trace() -> PathBuf {
    std::env::var_os("RANGEMARK_TRACE").unwrap().into()
}

/// The files in the folder, by name.
pub fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

/// The sum of these traces, and what they lack.
#[track_caller]
pub fn read(paths: &[impl AsRef<Path>]) -> (Summary, Vec<String>) {
    let joined = Vec::from_iter(paths.iter().flat_map(|path| fs::read(path).unwrap()));
    rangemark_cli::summary::load(&joined[..]).unwrap()
}

/// The sum of these traces, which must be finished and whole.
#[track_caller]
pub fn read_whole(paths: &[impl AsRef<Path>]) -> Summary {
    let (summary, warnings) = read(paths);
    assert_eq!(warnings, [""; 0]);
    summary
}

/// How many ranges of this name ended, wherever they are in the tree.
pub fn calls(summary: &Summary, name: &str) -> u64 {
    summary.ranges.iter().filter(|range| range.name == name).map(|range| range.calls).sum()
}

pub fn marks(summary: &Summary, name: &str) -> u64 {
    summary.marks.iter().filter(|mark| mark.name == name).map(|mark| mark.count).sum()
}

/// This crate as a shared library.
pub fn plugin() -> PathBuf {
    let name = libloading::library_filename("rangemark_stress");
    std::env::current_exe().unwrap().with_file_name(name)
}

/// The tools that log what ITT and NVTX are told.
pub const LOGGERS: [Logger; 2] = [Logger::Itt, Logger::Nvtx];

/// One of our programs, under `TESTKIT_RUNNER` if that names an emulator. It is killed if it hangs.
#[cfg(unix)]
pub fn program(path: impl AsRef<Path>) -> std::process::Command {
    use std::process::Command;

    use rangemark_testkit::on_target;

    let (mut command, program) = (Command::new("timeout"), on_target(path.as_ref()));
    command.arg("120").arg(program.get_program()).args(program.get_args());
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RANGEMARK_")) {
        command.env_remove(name);
    }
    command
}
