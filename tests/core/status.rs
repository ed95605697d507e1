//! `status()` answers "why is my timeline empty?".

use rangemark::{Level, mark, range_pop, registry, status};
use rangemark_testkit::{child, isolated};

use crate::recorder::Recorder;

#[track_caller]
fn assert_says(expected: &[&str]) {
    let status = status().to_string();
    let lines: Vec<_> =
        status.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in expected {
        assert!(lines.iter().any(|said| said.starts_with(line)), "no {line:?} in\n{status}");
    }
}

#[test]
#[cfg(all(target_os = "linux", feature = "itt", feature = "nvtx"))]
fn with_nothing_attached_it_names_the_variables_that_tools_set() {
    isolated(|| {
        assert_says(&[
            "itt off INTEL_LIBITTNOTIFY64 is not set; VTune sets it",
            "nvtx off NVTX_INJECTION64_PATH is not set",
            "level: low (the default)",
            "stray pops: 0, left open: 0, continuations: 0, too deep: 0, reentrant: 0",
        ]);
    });
}

#[test]
fn each_backend_is_on_or_off_for_a_reason() {
    let scenario = child(|| {
        _ = ["named", "unnamed"].map(|name| Recorder::new(name).registered());
        _ = ["enabled", "disabled"].map(|name| Recorder::new(name).on());
        Recorder::new("absent").without_tool().on();
        registry::disable("disabled").unwrap();
        assert_says(&[
            "named on named in RANGEMARK_BACKEND",
            "unnamed off not named in RANGEMARK_BACKEND",
            "enabled on selected by the program",
            "disabled off disabled by the program",
            "absent off it reports that its tool is absent",
            "problem: RANGEMARK_BACKEND: no backend named \"typo\"",
        ]);
        registry::select(&[]).unwrap();
        assert_says(&["named off not selected by the program"]);
    });
    scenario.env("RANGEMARK_BACKEND", "named,typo").run();
}

#[test]
fn levels_say_where_they_came_from() {
    let scenario = child(|| {
        Recorder::new("recorder").on();
        mark!("seen");
        rangemark::set_domain_level("io", Level::None);
        assert_says(&[
            "level: high (from RANGEMARK_LEVEL)",
            "level of core: low (from RANGEMARK_LEVEL)",
            "level of slover: high (from RANGEMARK_LEVEL); no such domain seen so far",
            "level of io: none (set by the program)",
        ]);
        assert!(!status().to_string().contains("low (from RANGEMARK_LEVEL); no such"));
    });
    scenario.env("RANGEMARK_LEVEL", "high,core=low,slover=high").run();
}

#[test]
fn a_pause_is_named_as_the_cause() {
    isolated(|| {
        rangemark::pause();
        assert_says(&["nothing fires: the program has called pause()"]);
    });
}

#[test]
fn names_cannot_steer_the_terminal() {
    isolated(|| {
        Recorder::new("a\x1b[2J").on();
        rangemark::set_domain_level("b\x07", Level::High);
        assert!(!status().to_string().contains(['\x1b', '\x07']));
    });
}

#[test]
fn debug_prints_it_at_start_and_at_exit() {
    let scenario = child(|| {
        mark!("first use");
        eprintln!("running");
        Recorder::new("recorder").on();
        range_pop();
    });
    for value in ["1", " TRUE", "on"] {
        let stderr = scenario.env("RANGEMARK_DEBUG", value).run().stderr;
        let (start, exit) = stderr.split_once("running\n").unwrap();
        assert!(start.contains("stray pops: 0") && !start.contains("recorder"), "{start}");
        assert!(exit.contains("stray pops: 1") && exit.contains("recorder on"), "{exit}");
    }
    for value in ["", "0", "false", "off"] {
        assert_eq!(scenario.env("RANGEMARK_DEBUG", value).run().stderr, "running\n");
    }
}
