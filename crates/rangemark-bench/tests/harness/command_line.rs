//! The harness as cargo, nextest and people call it.

use std::fs;

use rangemark_bench::{Suite, tag};
use rangemark_testkit::tempdir;

use crate::support::{BRIEF, Program, Scripted, every_outcome};

/// Each run prints its parameter.
pub fn talkative(suite: &mut Suite<'static>) {
    let echo = suite.bench("echo", |state| {
        let (device, n) = (Scripted::default(), state.get::<u32>("n"));
        device.times(state).exec(|| (device.run(5000), println!("ran {n}")));
    });
    echo.axis("n", [1, 10]).settings(BRIEF);
}

#[test]
fn filters_choose_among_the_cases() {
    let program = Program::new(every_outcome);
    let list = |arguments: &[&str]| {
        let listed = program.run(0, &[&["--list", "--format", "terse"], arguments].concat()).stdout;
        listed.replace(": benchmark\n", " ")
    };
    assert_eq!(list(&[]), "scan/type=u32/n=1000 scan/type=u32/n=250000 copy absent idle ");
    assert_eq!(list(&["n=25", "idle"]), "scan/type=u32/n=250000 idle ");
    assert_eq!(list(&["--skip", "scan", "--skip=dl"]), "copy absent ");
    assert_eq!(list(&["--exact", "scan", "copy"]), "copy ");
    assert_eq!(list(&["--ignored"]), "");
}

#[test]
fn as_a_test_each_runs_once_whatever_the_runner_passes() {
    let program = Program::new(talkative);
    let libtest = "--nocapture --show-output --include-ignored --test-threads=2 --color never \
                   -Z unstable-options --format=pretty -q";
    for arguments in [vec![], vec!["--bench", "--test"], libtest.split_whitespace().collect()] {
        assert_eq!(program.run(0, &arguments).stdout, "ran 1\nran 10\n");
    }
    let ran = program.run(0, &["--exact", "echo/n=1", "--nocapture"]);
    assert_eq!(ran.stdout, "ran 1\n");
    assert!(ran.stderr.starts_with("echo/n=1: ok\neach ran once, as a test"), "{}", ran.stderr);
}

#[test]
fn profile_runs_each_once_and_reports_it() {
    let ran = Program::new(talkative).run(0, &["--bench", "--profile", "--bench"]);
    assert!(ran.stdout.starts_with("ran 1\nran 10\n| Benchmark "), "{}", ran.stdout);
    assert_eq!(ran.stderr, "echo/n=1: once 5.000 ms\necho/n=10: once 5.000 ms\n");
}

#[test]
fn options_override_a_benchmarks_settings() {
    let program = Program::new(talkative);
    let samples = |options: &[&str]| {
        let ran = program.run(0, &[&["--bench", "n=10", "--csv", "-"], options].concat());
        ran.stdout.lines().last().unwrap().split(',').nth(4).unwrap().to_owned()
    };
    assert_eq!(samples(&[]), "2");
    assert_eq!(samples(&["--min-samples", "7"]), "7");
    assert_eq!(samples(&["--min-time", "0.1 s"]), "20");
    assert_eq!(samples(&["--timeout", "0"]), "1");
    let endless = samples(&["--max-noise", "0%", "--max-drift", "0%", "--timeout", "300ms"]);
    assert!(endless.parse::<u32>().unwrap() > 2);
    let held = program.run(1, &["--bench", "--hold-timeout", "0"]).stderr;
    assert!(held.contains("echo/n=1: failed: the stream was held for 0ns"), "{held}");
}

#[test]
fn bad_arguments_are_refused_before_anything_runs() {
    let (program, folder) = (Program::new(talkative), tempdir().unwrap());
    let [missing, one, same] =
        ["no/out.csv", "out", "./out"].map(|name| folder.path().join(name).display().to_string());
    for (arguments, cause) in [
        (&["--min-time", "-1s"][..], "'-1s' for '--min-time <TIME>': use a time"),
        (&["--max-noise", "0,5%"], "such as 0.5%"),
        (&["--min-sample", "5"], "--min-samples"),
        (&["--csv", &missing], "no/out.csv\": No such file"),
        (&["--csv", &one, "--md", &same], "two outputs go to"),
        (&["--csv", "-", "--md", "-"], "two outputs go to \"-\""),
    ] {
        let ran = program.run(2, arguments);
        assert!(ran.stdout.is_empty() && ran.stderr.contains(cause), "{ran:?}");
    }
    assert!(program.run(0, &["--help"]).stdout.contains("--hold-timeout <TIME>"));
}

#[test]
fn a_file_is_replaced_only_by_results() {
    let (program, folder) = (Program::new(every_outcome), tempdir().unwrap());
    let (path, old) = (folder.path().join("out.csv"), "old\n".repeat(1000));
    fs::write(&path, &old).unwrap();
    let run = |filter| program.run(0, &["--bench", filter, "--csv", path.to_str().unwrap()]);

    assert_eq!(run("typo").stderr, "none of the 5 benchmarks is selected; --list names them\n");
    assert_eq!(fs::read_to_string(&path).unwrap(), old);
    assert!(run("copy").stdout.starts_with("| Benchmark"));
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 3);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_costs_no_other_output() {
    let ran = Program::new(every_outcome).run(2, &["--bench", "copy", "--csv", "/dev/full"]);
    assert!(ran.stderr.contains("can't write \"/dev/full\"") && ran.stdout.contains("2.000 ms"));
}

#[test]
fn a_failing_benchmark_fails_the_program_and_not_the_others() {
    let program = Program::new(|suite| {
        suite.bench("axis", |state| state.exec(|| ())).axis("n", [1]);
        suite.bench("typo", |state| drop(state.get::<String>("m"))).axis("n", [1]);
        suite.bench("type", |state| println!("{}", state.get::<u8>("n"))).axis("n", [256]);
        suite.bench("plain", |state| state.exec(|| panic!("oh")));
        suite.bench("last", |state| state.tags(tag::SYNC).exec(|| ()));
    });
    let said = program.run(1, &[]).stderr;
    for line in [
        r#"typo/n=1: failed: it panicked: there is no axis "m"; this benchmark has ["n"]"#,
        r#"type/n=256: failed: it panicked: "256" on axis "n" is no u8: number too large"#,
        "plain: failed: it panicked: oh",
        "last: ok",
    ] {
        assert!(said.contains(line), "{said}");
    }
}

#[test]
fn cases_that_cannot_be_told_apart_or_counted_are_refused() {
    let Program(child) = Program::new(|suite| {
        let benchmark = suite.bench("b", |_| unreachable!());
        match std::env::var("MISTAKE").unwrap().as_str() {
            "repeated" => benchmark.axis("n", [1, 1]),
            "empty" => benchmark.axis("n", 0..0),
            "twice" => benchmark.axis("n", [1]).axis("n", [2]),
            _ => benchmark.axis("n", 0_u64..),
        };
    });
    for (mistake, said) in [
        ("repeated", r#"two benchmarks are named "b/n=1""#),
        ("empty", r#"axis "n" of "b" has no values"#),
        ("twice", r#"axis "n" of "b" is given twice"#),
        ("endless", r#"axis "n" of "b" makes more than 100000 cases"#),
    ] {
        assert_eq!(
            Program(child.env("MISTAKE", mistake)).run(2, &[]).stderr,
            format!("error: {said}\n")
        );
    }
}
