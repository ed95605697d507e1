//! A trace's time runs with the monotonic clock.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rangemark::{record, task};
use rangemark_testkit::perfetto::query;

use crate::support::{JOURNAL, TRACE, assert_line, on_stand_in, read, setting, traced};

#[test]
fn a_range_lasts_as_long_as_on_the_monotonic_clock_with_or_without_the_counter() {
    let (child, folder) = traced(|| {
        rangemark::mark("started");
        let outside = Instant::now();
        let (nap, inside) = (task!("nap"), Instant::now());
        sleep(Duration::from_millis(300));
        let least = inside.elapsed();
        nap.end();
        println!("{} {}", least.as_micros(), outside.elapsed().as_micros());

        if !setting("NO_COUNTER").is_empty() {
            let rate = *std::fs::read(JOURNAL).unwrap()[144..].first_chunk().unwrap();
            let nanos_per_tick = u64::from_ne_bytes(rate) as f64 / 2_f64.powi(32);
            assert!((nanos_per_tick - 1.0).abs() < 0.01, "a tick is {nanos_per_tick} ns");
        }
    });
    for child in [on_stand_in(&child).env("NO_COUNTER", "1"), child] {
        let ran = child.run();
        assert_line(&ran.stderr, &["rangemark: wrote 3 events"]);
        let bounds: Vec<u128> = ran.stdout.split_whitespace().flat_map(str::parse).collect();
        let micros = read(&folder.trace()).0.ranges[0].total.as_micros();
        assert!((bounds[0] - 100..bounds[1] + 100).contains(&micros), "{micros} in {bounds:?}");
    }
}

#[test]
#[ignore = "takes a minute, and needs Perfetto: run .ci/real-tools perfetto"]
fn for_a_minute_time_stays_within_20_microseconds_and_the_file_within_a_second() {
    let (child, folder) = traced(|| {
        let start = Instant::now();
        let now = || start.elapsed().as_nanos() as u64;
        let length = || std::fs::metadata(TRACE).unwrap().len();
        rangemark::init().unwrap();
        for _ in 0..=60 {
            let written = length();
            // Of a few, the first warms the caches for the others.
            for _ in 0..3 {
                let tick = task!("tick"; before = now());
                record!(tick; after = now());
            }
            sleep(Duration::from_secs(1));
            assert!(length() > written, "a second passed with nothing written");
        }
    });
    child.run();
    // How far apart the offsets between the two clocks must be, for each slice to lie between its readings.
    let spread = "select count(*), max(ts - extract_arg(arg_set_id, 'debug.after'))
        - min(ts - extract_arg(arg_set_id, 'debug.before')) from slice";
    let [rows] = query(&folder.trace(), [spread]);
    let (ticks, nanos) = rows[0].split_once('|').unwrap();
    assert!(ticks == "183" && nanos.parse::<i64>().unwrap() < 20_000, "{rows:?}");
}
