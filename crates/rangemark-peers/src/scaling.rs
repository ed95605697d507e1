//! What must not grow, with threads or with names, whichever vendor's tool is attached.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use rangemark::scope;
use rangemark_testkit::timing::{at_most, ratio_at_most};

/// The slower thread's median round. The threads start each round together.
pub fn two_threads(tool: &str) {
    let rounds = |threads| -> f64 {
        let barrier = Barrier::new(threads);
        let work = || {
            let mut rounds: Vec<_> = (0..41)
                .map(|_| {
                    barrier.wait();
                    round()
                })
                .collect();
            rounds.sort_by(f64::total_cmp);
            rounds[rounds.len() / 2]
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
        })
    };
    let best = |so_far: (f64, f64), _| (so_far.0.min(rounds(1)), so_far.1.min(rounds(2)));
    let (one, two) = (0..10).fold((f64::MAX, f64::MAX), best);
    ratio_at_most(&format!("{tool}, two threads to one"), two, one, 1.15);
}

#[inline(never)]
fn round() -> f64 {
    const RANGES: u32 = 200_000;
    let start = Instant::now();
    for i in 0..RANGES {
        black_box(i);
        scope!("name");
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(RANGES)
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
