//! Prints hot times as ratios to divan's, on workloads from 10 ns to 1 ms.
//!
//! Divan only prints its figures, so it runs in a child process. The two take turns, and each keeps
//! the lowest of its medians.

use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use rangemark_bench::{Settings, measure, tag};
use rangemark_testkit::{succeed, timing};

const STEPS: [u64; 3] = [16, 3000, 900_000];
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(100);
const AS_DIVAN: &str = "AGREEMENT_AS_DIVAN";

#[inline(never)]
fn work(steps: u64) -> u64 {
    (0..steps).fold(steps, |x, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[divan::bench(args = STEPS, min_time = ROUND)]
fn peer(steps: u64) -> u64 {
    work(black_box(steps))
}

fn ours(steps: u64) -> f64 {
    let report = measure("work", Settings::new().timeout(ROUND), |state| {
        state.tags(tag::HOT).exec(|| work(black_box(steps)));
    });
    report.unwrap().hot().expect("a profiler is attached").median() * 1e9
}

/// Divan's median: the third column of the last row.
fn divans(steps: u64) -> f64 {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let table = succeed(child.env(AS_DIVAN, "1").args(["--bench", &format!("::{steps}$")]));
    let median = table.trim_end().lines().last().unwrap().split('│').nth(2).unwrap();
    let (number, unit) = median.trim().split_once(' ').unwrap();
    let power = ["ns", "µs", "ms"].iter().position(|known| *known == unit).unwrap();
    number.parse::<f64>().unwrap() * 1000_f64.powi(power as i32)
}

fn main() {
    if std::env::var_os(AS_DIVAN).is_some() {
        return divan::main();
    }
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    for steps in STEPS {
        let rounds = (0..ROUNDS).map(|_| (ours(steps), divans(steps)));
        let (ours, divans) = rounds.reduce(|a, b| (a.0.min(b.0), a.1.min(b.1))).unwrap();
        let what = format!("{steps} steps: the larger hot time over the smaller");
        let basis = format!("{ours:.1} ns here, {divans:.1} ns in divan");
        timing::at_most(&what, ours.max(divans) / ours.min(divans), 1.1, basis);
    }
}
