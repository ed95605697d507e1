//! The calls that an NVTX tool gets. They are the same with the feature `nvtx-sdk`.

use std::collections::HashSet;

use rangemark::{
    Event, Field, Level, counter, current_task, mark, range_pop, range_push, record, registry,
    scope, span, task,
};
use rangemark_testkit::{Child, Log, Logger, child};

use crate::together;

fn watch(scenario: &Child) -> Log {
    let (mut log, ran) = Logger::Nvtx.watch_output(scenario);
    assert_eq!(ran.stderr, "");
    if cfg!(feature = "nvtx-sdk") {
        assert_eq!(log.lines.remove(0).1, "new string (null):rangemark");
    }
    log
}

fn without_extensions(scenario: &Child) -> Log {
    watch(&scenario.env("TESTKIT_TOOL_MODE", "no-extensions"))
}

#[test]
fn constant_names_are_registered_once_in_each_domain() {
    let log = watch(&child(|| {
        for i in 0..2 {
            scope!("solve");
            range_push!(domain: "io", "solve");
            mark!("solve");
            mark!("row {i}");
            range_pop();
        }
    }));
    assert_eq!(
        log.starting(""),
        [
            "thread scenario",
            "new domain vendors",
            "new string vendors:solve",
            "begin vendors:solve",
            "new domain io",
            "new string io:solve",
            "begin io:solve",
            "mark vendors:solve",
            "mark vendors:'row 0'",
            "end io",
            "end vendors",
            "begin vendors:solve",
            "begin io:solve",
            "mark vendors:solve",
            "mark vendors:'row 1'",
            "end io",
            "end vendors",
        ]
    );
}

#[test]
fn the_default_domain_is_the_null_one() {
    let log = watch(&child(|| {
        range_push("function");
        (0..2).for_each(|_| task!(domain: "default", "macro").end());
        range_pop();
    }));
    let twice = "begin (null):macro; end (null); ".repeat(2);
    assert_eq!(log.events().join("; "), format!("begin (null):'function'; {twice}end (null)"));
    assert_eq!(log.starting("new "), ["new string (null):macro"]);
}

#[test]
fn colours_are_opaque_every_time() {
    let log = watch(&child(|| {
        [0x76b900, 0, 0x8012_3456].into_iter().for_each(|rgb| task!(color: rgb, "task").end());
    }));
    let expected = ["ff76b900", "ff000000", "ff123456"];
    assert_eq!(
        log.starting("begin"),
        expected.map(|argb| format!("begin vendors:task color={argb}"))
    );
}

#[test]
fn spans_are_start_and_end_ranges() {
    let log = watch(&child(|| {
        let (a, b) = (span!(color: 0xff, "a"; n = 1), span!(domain: "io", "b"));
        std::thread::spawn(move || a.end()).join().unwrap();
        b.end();
    }));
    assert_eq!(
        log.events(),
        ["start vendors:a color=ff0000ff 1i #1", "start io:b #2", "stop vendors #1", "stop io #2"]
    );
}

#[test]
fn a_lone_number_is_the_classic_payload_and_other_fields_go_by_name() {
    let scenario = child(|| {
        mark!("m"; n = -1);
        mark!("m"; n = u64::MAX);
        mark!("m"; n = 0.5);
        mark!("m"; flag = true);
        mark!("m"; text = "%s\0é");
        (1..3_u8).for_each(|n| mark!("m"; first = "", flag = false, n, second = "b", x = 0.5));
    });
    let payloads = |log: &Log| {
        Vec::from_iter(log.events().iter().map(|line| line.replace("mark vendors:", "")))
    };
    let log = watch(&scenario);
    assert_eq!(
        payloads(&log),
        [
            "m -1i",
            "m 18446744073709551615u",
            "m 0.5f",
            "m {flag=1u}",
            "m {text='%s�é'}",
            "m {flag=0u, n=1u, x=0.5f, first=''} {second='b'}",
            "m {flag=0u, n=2u, x=0.5f, first=''} {second='b'}",
        ]
    );
    assert_eq!(log.starting("new schema").len(), 4);
    assert_eq!(payloads(&without_extensions(&scenario))[2..], ["m 0.5f", "m", "m", "m 1u", "m 2u"]);
}

#[test]
fn late_fields_ride_on_the_end_or_else_on_a_mark() {
    let scenario = child(|| {
        let (plain, mut span) = (task!("plain"), span!("span"));
        let with_fields = task!("with fields"; early = 1);
        record!(with_fields; late = 2);
        record!(plain; late = 3, text = "a");
        record!(span; late = 4);
        drop((with_fields, plain, span));
    });
    assert_eq!(
        watch(&scenario).events()[3..],
        [
            "mark vendors:'with fields' {late=2i}",
            "end vendors",
            "end vendors {late=3i, text='a'}",
            "stop vendors {late=4i} #1",
        ]
    );
    assert_eq!(
        without_extensions(&scenario).events()[3..].join("; "),
        "mark vendors:'with fields' 2i; end vendors; mark vendors:'plain' 3i; end vendors; \
         mark vendors:'span' 4i; stop vendors #1"
    );
}

#[test]
fn a_workers_share_looks_like_the_task() {
    let log = watch(&child(|| {
        rangemark::set_level(Level::High);
        scope!(color: 0xff, "solve"; n = 1);
        let solve = current_task();
        together(1, || solve.enter().end());
    }));
    assert_eq!(log.starting("begin"), ["begin vendors:solve color=ff0000ff 1i"; 2]);
    assert_eq!(log.starting("thread"), ["thread scenario", "thread worker 0"]);
}

#[test]
fn counters_use_the_extension_or_else_marks() {
    let scenario = child(|| {
        (0..2).for_each(|n| counter!("queued", n - 1));
        counter!("queued", 0.5);
        counter!(domain: "default", "queued", u64::MAX);
    });
    let log = watch(&scenario);
    assert_eq!(
        log.events().join("; "),
        "counter vendors:queued=-1i; counter vendors:queued=0i; counter vendors:queued=0.5f; \
         counter (null):queued=1.84467e+19f"
    );
    assert_eq!(log.starting("new counter").len(), 3);
    assert_eq!(
        without_extensions(&scenario).events().join("; "),
        "mark vendors:queued -1i; mark vendors:queued 0i; mark vendors:queued 0.5f; \
         mark (null):queued 18446744073709551615u"
    );
}

#[test]
fn text_of_any_length_arrives_whole_up_to_the_limit() {
    let lengths = [0, 1, 127, 128, 129, 4096, 4097];
    let log = watch(&child(|| lengths.into_iter().for_each(|length| mark(&"%".repeat(length)))));
    let expected = lengths.map(|length| format!("mark (null):'{}'", "%".repeat(length.min(4096))));
    assert_eq!(log.events(), expected);
}

#[test]
fn many_threads_make_each_handle_once() {
    let log = watch(&child(|| {
        together(8, || {
            scope!("task"; a = 1, b = 2);
            span!(domain: "io", "span").end();
            counter!("counter", 1);
        });
    }));
    let made = log.starting("new ");
    assert_eq!((made.len(), HashSet::<_>::from_iter(&made).len()), (6, 6), "{made:?}");
    assert_eq!(HashSet::<_>::from_iter(log.starting("thread worker")).len(), 8);
}

#[test]
fn the_tool_is_made_to_keep_only_so_much() {
    let log = watch(&child(|| {
        (0..20_000).for_each(|i| task!("row {i}").end());
        (0..2000).for_each(|i| counter!("queue {i}", 1));
        for i in 0..9000 {
            let key = format!("key {i}");
            let fields = [Field::new(&key, i), Field::new("other", true)];
            registry::get("nvtx").unwrap().mark(&Event::new("m").with_fields(&fields));
        }
    }));
    assert_eq!(log.starting("begin").last(), Some(&"begin vendors:'row 19999'"));
    let made = ["new string", "new counter", "new schema"].map(|kind| log.starting(kind).len());
    assert_eq!(made, [0, 1024 + 1, 8192]);
    assert_eq!(log.starting("mark").last(), Some(&"mark (null):'m' 8999i"));
}
