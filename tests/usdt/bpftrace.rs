//! Attaches bpftrace to a child that is already running. It needs root.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rangemark::{Level, scope, span, task};
use rangemark_testkit::{Child, child, workspace};

use crate::{EVERYTHING, PROBES, everything};

/// In the child: says that it is running, and waits until the tracer has attached.
fn await_tracer() {
    println!("running");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// What the program prints, from the child's `await_tracer` to its exit. Its `BEGIN` says `Timing`.
fn trace(child: &Child, program: &str) -> String {
    let piped = |command: &mut Command| {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        (process, output)
    };
    let reaches =
        |output: &mut dyn BufRead, word| output.lines().any(|line| line.unwrap().starts_with(word));

    let (mut traced, mut said) = piped(&mut child.env("RANGEMARK_BACKEND", "usdt").command());
    assert!(reaches(&mut said, "running"));
    // Events are printed only once every probe is attached.
    let pid = traced.id().to_string();
    let (mut tracer, mut output) =
        piped(Command::new("bpftrace").args(["-B", "line", "-p", &pid, "-e", program]));
    let attached = reaches(&mut output, "Timing");
    writeln!(traced.stdin.take().unwrap()).unwrap();
    assert!(traced.wait().unwrap().success());
    assert!(attached, "bpftrace did not start");

    // It stops by itself when the process has gone.
    let mut printed = String::new();
    output.read_to_string(&mut printed).unwrap();
    assert!(tracer.wait().unwrap().success());
    printed
}

#[test]
#[ignore = "needs bpftrace and root: run .ci/real-tools"]
fn every_probe_has_its_arguments() {
    let child = child(|| {
        await_tracer();
        everything();
    });
    let action = |(probe, format, count)| {
        let more: String = (2..count + 2).map(|n| format!(", arg{n}")).collect();
        let print = format!(r#""%lu>{probe}|%s|%s{format}\n", nsecs, str(arg0), str(arg1){more}"#);
        format!("usdt:*:rangemark:{probe} {{ printf({print}); }}\n")
    };
    let printed =
        trace(&child, &(PROBES.map(action).concat() + r#"BEGIN { printf("Timing\n"); }"#));

    // Each CPU has its own buffer, so lines arrive out of order.
    let lines = printed.lines().filter_map(|line| line.split_once('>'));
    let by_time: BTreeMap<u64, _> = lines.map(|(at, line)| (at.parse().unwrap(), line)).collect();
    assert_eq!(by_time.into_values().collect::<Vec<_>>(), EVERYTHING);
}

/// Each histogram's title, with its count and the label of its lowest bucket.
fn histograms(printed: &str) -> BTreeMap<&str, (u64, &str)> {
    let (mut all, mut title) = (BTreeMap::new(), "");
    for line in printed.lines() {
        if line.starts_with('@') {
            title = line.trim_end_matches([':', ' ']);
            all.insert(title, (0, ""));
        } else if let Some((bucket, _bar)) = line.split_once('|') {
            let (label, count) = bucket.trim().rsplit_once(' ').unwrap();
            let (total, lowest) = all.get_mut(title).unwrap();
            if *total == 0 {
                *lowest = label.trim();
            }
            *total += count.parse::<u64>().unwrap();
        }
    }
    all
}

#[test]
#[ignore = "needs bpftrace and root: run .ci/real-tools"]
fn the_histograms_count_only_ranges_seen_whole() {
    let child = child(|| {
        rangemark::set_level(Level::High);
        let early = (task!("step"), task!("began early"), span!("upload"));
        await_tracer();
        drop(early);

        for _ in 0..7 {
            scope!("step");
            scope!("step");
        }
        let uploads = [span!("upload"), span!("upload")];
        std::thread::spawn(move || drop(uploads)).join().unwrap();

        let (first, second) = (task!("first"), task!("second"));
        sleep(Duration::from_millis(5));
        let third = task!("third");
        first.end();
        let shared = rangemark::current_task();
        std::thread::spawn(move || shared.enter().end()).join().unwrap();
        drop((third, second));
        std::mem::forget(span!("never ends"));
    });
    let script = std::fs::read_to_string(workspace().join("examples/latency.bt")).unwrap();
    let printed = trace(&child, &script);

    let histograms = histograms(&printed);
    let counts: Vec<_> = histograms.iter().map(|(title, (count, _))| (*title, *count)).collect();
    let expected = [
        ("@share_ns[usdt, third]", 1),
        ("@span_ns[usdt, upload]", 2),
        ("@task_ns[usdt, first]", 1),
        ("@task_ns[usdt, second]", 1),
        ("@task_ns[usdt, step]", 14),
        ("@task_ns[usdt, third]", 1),
    ];
    assert_eq!(counts, expected, "{printed}");
    let (_, bucket) = histograms["@task_ns[usdt, second]"];
    assert!(!bucket.contains('K'), "the milliseconds before its interruption are lost: {bucket}");
}
