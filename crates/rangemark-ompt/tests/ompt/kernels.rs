//! Runs the kernels of `host.c` and `offload.c` in children, and reads what they annotate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rangemark::testing::{Capture, Kind, capture_at};
use rangemark::{Level, scope};
use rangemark_testkit::{Child, c_library, child};

use crate::llvm;

fn compiled(once: &OnceLock<PathBuf>, name: &str, flags: &[&str]) -> PathBuf {
    let compile = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("ompt-{name}"));
        // Another process may be loading the last build, so the new one takes its place whole.
        std::fs::create_dir_all(&folder).unwrap();
        let draft = rangemark_testkit::TempDir::new_in(&folder).unwrap();
        let library = llvm::compile(&format!("tests/ompt/{name}.c"), flags, draft.path());
        std::fs::rename(library, folder.join("kernels.so")).unwrap();
        folder.join("kernels.so")
    };
    once.get_or_init(compile).clone()
}

/// A child whose kernels are those of `host.c`.
pub fn on_host(scenario: impl FnOnce() + Send) -> Child {
    static HOST: OnceLock<PathBuf> = OnceLock::new();
    child(scenario).env("KERNELS", compiled(&HOST, "host", &[])).env("KMP_BLOCKTIME", "0")
}

/// As [`on_host`], compiled by GCC for its own runtime.
pub fn from_gcc(scenario: impl FnOnce() + Send) -> Child {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ompt/host.c");
    child(scenario).env("KERNELS", c_library(source, ["-fopenmp"]))
}

/// A child whose kernels are those of `offload.c`.
pub fn offloading(scenario: impl FnOnce() + Send) -> Child {
    static OFFLOAD: OnceLock<PathBuf> = OnceLock::new();
    let flag = format!("-fopenmp-targets={}-pc-linux-gnu", std::env::consts::ARCH);
    let child = child(scenario).env("KERNELS", compiled(&OFFLOAD, "offload", &[&flag]));
    // The offload library opens `libomp.so` by that name, to find the tool.
    child.env("LD_LIBRARY_PATH", llvm::libraries()).env("OMP_TARGET_OFFLOAD", "mandatory")
}

/// In a child: calls a kernel inside a task named `rust`, and returns its result.
pub fn call(kernel: &str) -> i64 {
    scope!("rust");
    // SAFETY: every kernel has this type.
    let kernel: extern "C" fn() -> i64 =
        unsafe { llvm::function(std::env::var_os("KERNELS").unwrap(), kernel) };
    kernel()
}

/// Captures a kernel, and checks its result and that no range is open when it has returned.
#[track_caller]
pub fn watch(level: Level, kernel: &str, result: i64) -> Capture {
    let mut returned = 0;
    let seen = capture_at(level, || returned = call(kernel));
    assert_eq!(returned, result);
    assert!(!seen.to_string().contains("(unfinished)"), "{seen}");
    let status = rangemark::status();
    assert_eq!((status.continuations(), status.left_open()), (0, 0), "{seen}");
    seen
}

/// How many ranges of each name the tool began, leaving out workers' shares.
pub fn counts(seen: &Capture) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::new();
    let begins = seen.events().iter().filter(|event| event.kind() == Kind::Begin);
    for event in
        begins.filter(|event| event.domain() == rangemark_ompt::DOMAIN && !event.is_share())
    {
        *counts.entry(event.name()).or_default() += 1;
    }
    counts.into_iter().collect()
}

/// Compares the capture's tree with one that is indented as a whole.
#[track_caller]
pub fn assert_tree(seen: &Capture, expected: &str) {
    let lines = expected.trim_end().lines().skip(1);
    let margin = lines.clone().map(|line| line.len() - line.trim_start().len()).min().unwrap();
    let expected: String = lines.map(|line| format!("{}\n", &line[margin..])).collect();
    assert!(seen.to_string() == expected, "expected\n{expected}but saw\n{seen}");
}
