//! The release builds of `examples/rayon.rs` and `examples/tokio.rs`, under the real tools.

use std::process::Command;

use rangemark_testkit::{Nsys, cargo_build};

fn example(name: &str, level: &str) -> Command {
    let build = ["--release", "-p", "rangemark", "--features", "macros,rayon", "--example", name];
    let mut example = Command::new(cargo_build(&build));
    example.env("RANGEMARK_LEVEL", level);
    example
}

/// For each task, the innermost one around it on its thread.
const NSYS_NESTING: &str = "
    select name, (select name from events o where o.kind = 'task' and o.globalTid = e.globalTid
        and o.start < e.start and o.end >= e.end order by o.start desc), count(*)
    from events e where kind != 'span'";

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn nsys_shows_the_rayon_example() {
    let low = Nsys::profile_program(&example("rayon", "low"), &[]);
    assert!(low.stdout.contains("the set's area is about 1.53"), "{}", low.stdout);
    assert_eq!(
        low.query("select kind, domain, name, thread from events"),
        ["task|rayon|frame|main", "task|rayon|render|main", "task||count|main"]
    );

    let high = Nsys::profile_program(&example("rayon", "high"), &[]);
    let on_workers = format!("{NSYS_NESTING} and thread like 'rayon-_'");
    assert_eq!(
        high.query(&format!("{on_workers} and name != 'count' group by 1, 2")),
        ["render||16", "rows|render|16", "workload|count|8"]
    );
    let indexes = "select distinct jsonText from events where name = 'workload'";
    assert_eq!(high.query(indexes).len(), 8);
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn nsys_shows_the_tokio_example() {
    let report = Nsys::profile_program(&example("tokio", "low"), &[]);
    assert!(report.stdout.contains("there are 78498 primes below 1000000"), "{}", report.stdout);
    assert_eq!(
        report.query("select name, count(end) from events where kind = 'span' group by 1"),
        ["collect|1", "request|4"]
    );
    assert_eq!(
        report.query(&format!("{NSYS_NESTING} and thread like 'tokio-%' group by 1, 2"))[1..],
        ["request||24", "sieve|request|20"]
    );
}
