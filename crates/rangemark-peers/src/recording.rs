//! The backends that need no vendor's tool, and the command that reads a trace.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rangemark::{registry, trace};
use rangemark_testkit::timing::{at_least, at_most, race, ratio_at_most};
use rangemark_testkit::{cargo_build, repeat, succeed, tempdir};
use tracing_subscriber::prelude::*;

use crate::{assert_on, ranges};

const MILLION: u64 = 1_000_000;

/// The least that any recorder has to do.
#[inline(always)]
fn two_clock_reads() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    let read = || unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    let read = Instant::now;
    black_box((read(), read()));
}

/// Nanoseconds per iteration, in one go.
fn time(count: u64, body: impl FnOnce(u64)) -> f64 {
    let start = Instant::now();
    body(count);
    start.elapsed().as_secs_f64() * 1e9 / count as f64
}

/// Each burst is timed whole, with whatever stalls it meets, and each recorder gets its median.
pub fn burst() {
    let folder = tempdir().unwrap();
    let _tracy = tracy_client::Client::start();
    puffin::set_scopes_on(true);
    let mut rounds = [const { Vec::new() }; 5];
    for _ in 0..11 {
        let start_up =
            time(1, |_| drop(trace::start(folder.path().join("burst.pftrace")).unwrap()));
        assert_on("trace");
        let ours = time(MILLION, ranges);
        trace::finish().unwrap();
        let floor = time(MILLION, repeat!(|_| two_clock_reads()));
        let tracy = time(MILLION, repeat!(|_| drop(tracy_client::span!("name"))));
        let puffin = {
            // Without a scope around them, puffin would take a lock after each.
            puffin::profile_scope!("frame");
            time(
                MILLION,
                repeat!(|_| {
                    puffin::profile_scope!("name");
                }),
            )
        };
        puffin::GlobalProfiler::lock().new_frame();
        rounds
            .iter_mut()
            .zip([start_up, ours, floor, tracy, puffin])
            .for_each(|(all, ns)| all.push(ns));
    }
    let [start_up, ours, floor, tracy, puffin] = rounds.map(|mut rounds| {
        rounds.sort_by(f64::total_cmp);
        rounds[rounds.len() / 2]
    });
    at_most("`trace`, ms to start", start_up / 1e6, 10.0, "replacing a trace of 45 MB");
    ratio_at_most("`trace`, a burst of a million, to two clock reads", ours, floor, 1.4);
    ratio_at_most("`trace`, the same, against the tighter goal", ours, floor, 1.15);
    ratio_at_most("`trace`, the same, to Tracy", ours, tracy, 0.6);
    ratio_at_most("`trace`, the same, to puffin", ours, puffin, 0.6);
}

/// From the start of a recording until its file is complete.
pub fn sustained() {
    const RANGES: u64 = 30 * MILLION;
    let command = cargo_build(&["--release", "-p", "rangemark-cli"]);
    let folder = tempdir().unwrap();
    let record = |name: &str, count| {
        let path = folder.path().join(name);
        let ns = time(count, |count| {
            trace::start(&path).unwrap();
            ranges(count);
            trace::finish().unwrap();
        });
        (path, ns)
    };
    let (small, _) = record("small.pftrace", RANGES / 10);
    let (large, ours) = record("large.pftrace", RANGES);
    let floor = time(RANGES, |_| {
        let (mut file, block) =
            (File::create(folder.path().join("plain")).unwrap(), vec![1; 1 << 20]);
        (0..large.metadata().unwrap().len() >> 20).for_each(|_| file.write_all(&block).unwrap());
    });
    let chrome = time(MILLION, |count| {
        let file = folder.path().join("chrome.json");
        let (layer, _flushes) = tracing_chrome::ChromeLayerBuilder::new().file(file).build();
        let _default = tracing_subscriber::registry().with(layer).set_default();
        repeat!(|_| tracing::info_span!("name").entered().exit())(count);
    });
    let (small, read) = (summarize(&command, &small), summarize(&command, &large));

    let bytes = large.metadata().unwrap().len() as f64;
    let what = "`trace`, 30 million written: millions a second";
    at_least(
        what,
        1e3 / ours,
        10.0,
        format_args!("{ours:.1} ns; only writing as many bytes, {floor:.1} ns"),
    );
    let basis = format_args!("{ours:.1}, {chrome:.0} ns");
    at_least("`trace`, the same, times as fast as tracing-chrome", chrome / ours, 10.0, basis);
    let basis = format_args!("{:.0} MB", bytes / 1e6);
    at_most("`trace`, the same: bytes a range", bytes / RANGES as f64, 52.0, basis);
    let (lost, basis) = (RANGES.abs_diff(read.calls), format_args!("{} read back", read.calls));
    at_most("`trace`, the same: ranges lost", lost as f64, 0.0, basis);
    let (rate, basis) = (RANGES as f64 / read.seconds / 1e6, format_args!("{:.2} s", read.seconds));
    at_least("`rangemark summary`: millions of ranges a second", rate, 5.0, basis);
    let basis = format_args!("{:.1}, {:.1} MiB", read.mebibytes, small.mebibytes);
    let what = "`rangemark summary`: peak memory, at ten times the size";
    at_most(what, read.mebibytes / small.mebibytes, 1.1, basis);
}

struct Read {
    calls: u64,
    seconds: f64,
    mebibytes: f64,
}

/// Runs `rangemark summary` under GNU time.
fn summarize(command: &Path, trace: &Path) -> Read {
    let usage = trace.with_extension("usage");
    let mut time = Command::new("time");
    time.args(["-f", "%e %M", "-o"]).arg(&usage).arg(command);
    let json = succeed(time.args(["summary", "--format=json"]).arg(trace));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let ours = json["ranges"].as_array().unwrap().iter().filter(|range| range["name"] == "name");
    let usage = std::fs::read_to_string(usage).unwrap();
    let usage: Vec<f64> = usage.split_whitespace().map(|n| n.parse().unwrap()).collect();
    let calls = ours.map(|range| range["calls"].as_u64().unwrap()).sum();
    Read { calls, seconds: usage[0], mebibytes: usage[1] / 1024.0 }
}

pub fn summary() {
    registry::select(&["summary"]).unwrap();
    assert_on("summary");
    let [ours, floor] = race([&mut ranges, repeat!(|_| two_clock_reads())]);
    ratio_at_most("`summary`, to two clock reads", ours, floor, 1.6);
}
