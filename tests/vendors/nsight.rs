//! Under the real Nsight Systems.

use rangemark::{Level, counter, mark, range_pop, range_push, record, scope, span, task};
use rangemark_testkit::{Nsys, child};

use crate::together;

fn profile(scenario: impl FnOnce() + Send) -> Nsys {
    Nsys::profile(&child(scenario), &[])
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn names_domains_colours_threads_and_nesting() {
    let report = profile(|| {
        let span = span!(color: 0x0000ff, "upload");
        scope!(color: 0x76b900, "solve");
        for i in 0..2 {
            scope!("row {i} é%s");
            scope!(domain: "io", "read");
        }
        range_push("function");
        range_pop();
        let finish = move || {
            rangemark::name_thread("finisher");
            mark!("done");
            span.end();
        };
        std::thread::spawn(finish).join().unwrap();
    });
    assert_eq!(
        report.query("select kind, domain, name, argb, thread, end > start from events"),
        [
            "span|vendors|upload|ff0000ff|scenario|1",
            "task|vendors|solve|ff76b900|scenario|1",
            "task|vendors|row 0 é%s|00000000|scenario|1",
            "task|io|read|00000000|scenario|1",
            "task|vendors|row 1 é%s|00000000|scenario|1",
            "task|io|read|00000000|scenario|1",
            "task||function|00000000|scenario|1",
            "mark|vendors|done|00000000|finisher|",
        ]
    );
    assert_eq!(
        report.stats("nvtx_pushpop_trace", &["Lvl", "Name"]).join("; "),
        "0|vendors:solve; 1|vendors:row 0 é%s; 2|io:read; 1|vendors:row 1 é%s; 2|io:read; 1|:function"
    );
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn fields_and_counters() {
    let report = profile(|| {
        mark!("signed"; n = -1);
        mark!("unsigned"; n = 2_u8);
        mark!("float"; n = 0.5);
        task!("mixed"; text = "é \"q\"", flag = true, n = -3, x = 0.25).end();
        span!("two texts"; a = "x", n = 1, b = "y").end();
        let (late, mut late_span) = (task!("late"), span!("late span"));
        record!(late; hits = 4, text = "z");
        record!(late_span; hits = 5);
        let both = task!("both"; n = 6);
        record!(both; hits = 7);
        (1..3).for_each(|n| counter!("queued", n));
        counter!("load", 0.5);
    });
    let payload = "coalesce(jsonText, int64Value, uint64Value, doubleValue)";
    assert_eq!(
        report.query(&format!("select kind, name, {payload} from events")),
        [
            "mark|signed|-1",
            "mark|unsigned|2",
            "mark|float|0.5",
            r#"task|mixed|{"flag":1,"n":-3,"x":0.25,"text":"é \"q\""}"#,
            r#"span|two texts|[{"n":1,"a":"x"},{"b":"y"}]"#,
            r#"task|late|{"hits":4,"text":"z"}"#,
            "span|late span|",
            "task|both|6",
            r#"mark|both|{"hits":7}"#,
            r#"mark|late span|{"hits":5}"#,
        ]
    );
    assert_eq!(
        report.query("select json(data) from GENERIC_EVENTS order by timestamp"),
        [r#"{"queued":"1"}"#, r#"{"queued":"2"}"#, r#"{"load":"0.500000"}"#]
    );
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn each_level() {
    let scenario = child(|| {
        scope!("low");
        scope!(level: Level::High, "high");
    });
    for (level, names) in [("none", ""), ("low", "low"), ("high", "low high")] {
        let report = Nsys::profile(&scenario.env("RANGEMARK_LEVEL", level), &[]);
        assert_eq!(report.query("select name from events").join(" "), names);
    }
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn a_task_can_be_the_capture_range() {
    let scenario = child(|| {
        mark!("before");
        {
            scope!("steady state");
            mark!("during");
        }
        mark!("after");
    });
    for range in ["steady state@vendors", "steady state@*"] {
        let report =
            Nsys::profile(&scenario, &["-c", "nvtx", "-p", range, "--capture-range-end=stop"]);
        assert_eq!(report.query("select name from events where kind = 'mark'"), ["during"]);
    }
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn totals_from_several_threads_are_not_multiplied() {
    let report = profile(|| together(5, || (0..100).for_each(|_| task!("work").end())));
    assert_eq!(report.stats("nvtx_sum", &["Range", "Instances"]), ["vendors:work|500"]);
    assert_eq!(
        report.query("select thread, count(*) from events group by 1 order by 1"),
        [0, 1, 2, 3, 4].map(|n| format!("worker {n}|100"))
    );
}

#[test]
#[ignore = "needs nsys: run .ci/real-tools"]
fn the_example_shows_its_ranges() {
    let report = Nsys::profile_program(&crate::solver("low"), &[]);
    assert!(report.stdout.contains(crate::SOLVED), "{}", report.stdout);
    let mut totals = report.stats("nvtx_sum", &["Range", "Instances"]);
    totals.sort();
    assert_eq!(
        totals,
        [
            "check:compare|5",
            "check:in review|5",
            "solver:interpolate|25",
            "solver:iteration|5",
            "solver:residual|30",
            "solver:restrict|25",
            "solver:setup|1",
            "solver:smooth|55",
            "solver:solve|1",
            "solver:v-cycle|30",
        ]
    );
    assert_eq!(report.query("select count(*) from GENERIC_EVENTS"), ["5"]);

    let report = Nsys::profile_program(&crate::solver("high"), &[]);
    assert_eq!(
        report.query(
            "select thread, count(*) from events where name = 'smooth' group by 1 order by 1"
        ),
        ["main|55", "worker 0|20", "worker 1|20", "worker 2|20", "worker 3|20"]
    );
}
