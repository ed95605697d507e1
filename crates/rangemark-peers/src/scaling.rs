//! What must not grow, with threads or with names, whichever vendor's tool is attached.

use std::sync::Barrier;
use std::time::Instant;

use rangemark::scope;
use rangemark_testkit::timing::{at_most, ratio_at_most, undisturbed};

use crate::ranges;

const RANGES: u64 = 300_000;

/// The threads start each round together, and it lasts until both are done. One and two take turns.
pub fn two_threads(tool: &str) {
    let rounds = |threads| -> Vec<f64> {
        let barrier = Barrier::new(threads);
        let work = || {
            [(); 8].map(|()| {
                barrier.wait();
                let start = Instant::now();
                ranges(RANGES);
                (start, Instant::now())
            })
        };
        let [first, last] = std::thread::scope(|scope| {
            let other = (threads == 2).then(|| scope.spawn(work));
            let own = work();
            [own, other.map_or(own, |other| other.join().unwrap())]
        });
        let rounds = first.into_iter().zip(last).map(|(a, b)| a.1.max(b.1) - a.0.min(b.0));
        rounds.map(|round| round.as_secs_f64() * 1e9 / RANGES as f64).collect()
    };
    let (one, two): (Vec<_>, Vec<_>) = (0..80).map(|_| (rounds(1), rounds(2))).unzip();
    let [one, two] = [one, two].map(|rounds| undisturbed(rounds.concat()));
    ratio_at_most(&format!("{tool}, two threads to one"), two, one, 1.15);
}

/// The tool is in this process, so what it keeps counts too.
pub fn distinct_names(tool: &str) {
    let resident_after = |numbers: std::ops::Range<u32>| {
        for i in numbers {
            scope!("request {i}");
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    };
    let (early, late) = (resident_after(0..1_000_000), resident_after(1_000_000..10_000_000));
    let what = format!("{tool}, MiB gained from one to ten million distinct names");
    at_most(&what, late - early, 0.1, format_args!("{early:.1}, {late:.1} MiB"));
}
