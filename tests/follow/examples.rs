//! The release builds of `examples/rayon.rs` and `examples/tokio.rs`, under the real tools.

use std::process::Command;

use rangemark_testkit::{Nsys, cargo_build, perfetto, succeed, tempdir};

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
    let indexes = "select distinct uint64Value from events where name = 'workload' order by 1";
    assert_eq!(high.query(indexes).concat(), "01234567");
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

fn in_perfetto<const N: usize>(mut example: Command, queries: [&str; N]) -> [Vec<String>; N] {
    let folder = tempdir().unwrap();
    let trace = folder.path().join("run.pftrace");
    succeed(example.env("RANGEMARK_TRACE", &trace));
    perfetto::query(&trace, queries)
}

/// For each task and mark, the innermost task around it on its thread.
const PERFETTO_NESTING: &str = "
    select s.name, o.name, count(*) from slice s left join slice o on o.id = s.parent_id
    join thread_track k on k.id = s.track_id join thread t using (utid) where s.dur >= 0";

#[test]
#[ignore = "needs Perfetto's engine: run .ci/real-tools"]
fn perfetto_shows_the_rayon_example() {
    let [low, area] = in_perfetto(
        example("rayon", "low"),
        [
            &format!("{PERFETTO_NESTING} and s.category != 'rangemark' group by 1, 2"),
            "select round(extract_arg(arg_set_id, 'debug.area'), 2) from slice where name = 'frame'",
        ],
    );
    assert_eq!(low, ["count|frame|1", "frame|NULL|1", "render|frame|1"]);
    assert_eq!(area, ["1.53"]);

    let [on_workers, arrows] = in_perfetto(
        example("rayon", "high"),
        [
            &format!("{PERFETTO_NESTING} and t.name glob 'rayon-?' and s.name != 'count' group by 1, 2"),
            "select task.name, share.name, count(*) from flow join slice share on share.id = slice_in
            join ancestor_slice(slice_out) task where task.depth = 1 and share.name = 'render' group by 1, 2",
        ],
    );
    assert_eq!(on_workers, ["render|NULL|16", "rows|render|16", "workload|count|8"]);
    assert_eq!(arrows, ["render|render|16"]);
}

#[test]
#[ignore = "needs Perfetto's engine: run .ci/real-tools"]
fn perfetto_shows_the_tokio_example() {
    let [spans, on_workers, counter] = in_perfetto(
        example("tokio", "low"),
        [
            "select s.name, count(*) from slice s join process_track k on k.id = track_id
            where dur > 0 group by 1",
            &format!("{PERFETTO_NESTING} and t.name glob 'tokio-*' group by 1, 2"),
            "select count(*), cast(max(value) as int) from counter",
        ],
    );
    assert_eq!(spans, ["collect|1", "request|4"]);
    assert_eq!(on_workers, ["answered|request|4", "request|NULL|24", "sieve|request|20"]);
    assert_eq!(counter, ["20|78498"]);
}
