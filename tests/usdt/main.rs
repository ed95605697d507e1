//! The `usdt` backend, as real bpftrace and gdb see it. They attach only to these tests' children.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod bpftrace;
mod gdb;

use std::process::Command;

use rangemark::{Level, counter, mark, registry, scope, span, task};
use rangemark_testkit::{child, succeed};

/// Makes each kind of annotation, by the quick path and by the general one.
fn everything() {
    for _ in 0..2 {
        scope!("step");
    }
    for row in 0..2 {
        scope!(domain: "grid", "row {row} %s"; row);
    }
    scope!(level: Level::High, "filtered");
    let upload = span!("upload");
    mark!("a\0é");
    rangemark::mark("plain");
    counter!("queued", -3);
    counter!("residual", 2.75);
    counter!("huge", u64::MAX);
    std::thread::spawn(move || upload.end()).join().unwrap();

    let (first, second) = (task!("first"), task!("second"));
    drop((first, second));

    scope!("solve");
    rangemark::set_level(Level::High);
    let solve = rangemark::current_task();
    std::thread::spawn(move || solve.enter().end()).join().unwrap();
}

/// What [`everything`] fires: probe, domain, name, and then id and flags, or the value.
const EVERYTHING: [&str; 25] = [
    "begin|usdt|step|1|0",
    "end|usdt|step|1|0",
    "begin|usdt|step|2|0",
    "end|usdt|step|2|0",
    "begin|grid|row 0 %s|3|0",
    "end|grid|row 0 %s|3|0",
    "begin|grid|row 1 %s|4|0",
    "end|grid|row 1 %s|4|0",
    "span_begin|usdt|upload|5",
    "mark|usdt|a\u{FFFD}é",
    "mark|default|plain",
    "counter|usdt|queued|-3|c008000000000000",
    "counter|usdt|residual|3|4006000000000000",
    "counter|usdt|huge|9223372036854775807|43f0000000000000",
    "span_end|usdt|upload|5",
    "begin|usdt|first|6|0",
    "begin|usdt|second|7|0",
    "end|usdt|second|7|1",
    "end|usdt|first|6|0",
    "begin|usdt|second|8|1",
    "end|usdt|second|8|0",
    "begin|usdt|solve|9|0",
    "begin|usdt|solve|1048577|2",
    "end|usdt|solve|1048577|0",
    "end|usdt|solve|9|0",
];

/// Each probe, with the format and the number of its arguments after the domain and name.
const PROBES: [(&str, &str, usize); 6] = [
    ("begin", "|%ld|%ld", 2),
    ("end", "|%ld|%ld", 2),
    ("span_begin", "|%ld", 1),
    ("span_end", "|%ld", 1),
    ("mark", "", 0),
    ("counter", "|%ld|%lx", 2),
];

#[test]
fn it_is_on_only_when_named() {
    let child = child(|| {
        everything();
        print!("{:?}", registry::active());
    });
    assert_eq!(child.run().stdout, "[]");
    let named = child.env("RANGEMARK_BACKEND", " USDT").run();
    assert_eq!((&*named.stdout, &*named.stderr), (r#"[ProfilerStubs("usdt")]"#, ""));
}

#[test]
fn each_probe_stands_once_in_the_binary() {
    let notes = succeed(Command::new("readelf").arg("-nW").arg(std::env::current_exe().unwrap()));
    let mut names: Vec<_> =
        notes.lines().filter_map(|line| line.trim().strip_prefix("Name: ")).collect();
    names.sort_unstable();
    assert_eq!(names, ["begin", "counter", "end", "mark", "span_begin", "span_end"]);
    assert_eq!(notes.matches("Provider: rangemark").count(), names.len());
}
