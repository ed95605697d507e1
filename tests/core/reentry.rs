//! Annotations from awkward places, and backends that misbehave.

use std::cell::RefCell;
use std::sync::Barrier;

use rangemark::{
    Error, Span, Task, counter, mark, range_pop, range_push, registry, scope, span, status, task,
};
use rangemark_testkit::{child, isolated};

use crate::annotations::Shown;
use crate::recorder::{Recorder, recording};

fn annotate() {
    scope!("inside");
    range_push!("inside {}", line!());
    range_pop();
    span!("inside").end();
    mark("inside");
    counter!("inside", 1);
}

#[test]
fn annotations_from_inside_a_backend_are_ignored() {
    isolated(|| {
        let log = Recorder::new("chatty").with_hook(|_| annotate()).on();
        let before = status().reentrant();
        range_push!("push");
        mark!("mark");
        span!("span").end();
        rangemark::flush();
        range_pop();
        assert_eq!(log.take(), "begin push; mark mark; start span; stop span; flush; end push");
        assert_eq!((status().reentrant() - before, status().stray_pops()), (6 * 5, 0));
    });
}

#[test]
fn annotations_from_inside_start_up_are_ignored() {
    let scenario = child(|| {
        let log = Recorder::new("chatty").with_hook(|_| annotate()).registered();
        mark!("first");
        assert_eq!(log.take(), "mark first");
    });
    assert_eq!(scenario.env("RANGEMARK_BACKEND", "chatty").run().stderr, "");
}

#[test]
fn an_end_from_inside_a_backend_is_not_lost() {
    thread_local!(static GUARDS: RefCell<Option<(Task, Span)>> = const { RefCell::new(None) });
    isolated(|| {
        let hook = |line: &str| {
            if line == "mark now" {
                range_pop();
                drop(GUARDS.take());
            }
        };
        let (log, other) =
            (Recorder::new("ender").with_hook(hook).on(), Recorder::new("other").on());
        GUARDS.set(Some((task!("task"), span!("span"))));
        range_push!("push");
        mark!("now");
        let expected =
            "begin task; start span; begin push; mark now; end push; end task; stop span";
        assert_eq!([log.take(), other.take()], [expected; 2]);
    });
}

#[test]
fn a_backend_may_steer_the_crate() {
    isolated(|| {
        let steer = |line: &str| {
            if line == "begin task" {
                assert!(status().to_string().contains("steering"));
                rangemark::name_thread("renamed");
                rangemark::set_level(rangemark::Level::High);
                registry::disable("steering").unwrap();
                Recorder::new("successor").on();
            }
        };
        let log = Recorder::new("steering").with_hook(steer).on();
        task!("task").end();
        mark!("unheard");
        assert_eq!(log.take(), "begin task; end task");
        assert_eq!(crate::registry::active(), ["successor"]);
    });
}

#[test]
fn a_display_in_a_name_may_annotate() {
    recording(|log| {
        let shown = Shown(|f| {
            let depth = 0;
            scope!("format {depth}"; key = "inner");
            f.write_str("name")
        });
        task!("a {shown} b"; key = %shown).end();
        assert_eq!(
            log.take(),
            "begin format 0 key=inner; end format 0; ".repeat(2)
                + "begin a name b key=name; end a name b"
        );
    });
}

#[test]
fn a_display_in_a_name_may_end_the_range_around_it() {
    recording(|log| {
        let outer = RefCell::new(Some(task!("outer")));
        let shown = Shown(|f| {
            drop(outer.take());
            f.write_str("inner")
        });
        task!("{shown}").end();
        assert_eq!(log.take(), "begin outer; end outer; begin inner; end inner");
    });
}

#[test]
fn a_backend_that_panics_is_switched_off_and_reported_once() {
    let scenario = child(|| {
        let trigger = std::env::var("PANIC_AT").unwrap();
        let fail = move |line: &str| assert_ne!(line, trigger);
        let (bad, good) = (Recorder::new("bad").with_hook(fail).on(), Recorder::new("good").on());
        for _ in 0..2 {
            scope!("task");
            span!("span").end();
            mark!("mark");
            rangemark::flush();
        }
        let once = "begin task; start span; stop span; mark mark; flush; end task";
        assert_eq!(good.take(), [once; 2].join("; "));
        assert_eq!(crate::registry::active(), ["good"]);
        assert!(matches!(registry::enable("bad"), Err(Error::BackendPanicked(_))));
        assert!(status().to_string().contains("bad      off it panicked"));
        print!("{}", bad.each(|call| call.line).pop().unwrap_or("enabled".into()));
    });
    for call in
        ["enabled", "begin task", "start span", "stop span", "mark mark", "flush", "end task"]
    {
        let ran = scenario.env("PANIC_AT", call).run();
        assert_eq!(ran.stdout, call, "it got calls after it panicked");
        let reports: Vec<_> =
            ran.stderr.lines().filter(|line| line.starts_with("rangemark")).collect();
        assert_eq!(reports, [r#"rangemark: the backend "bad" panicked, and is switched off"#]);
    }
}

#[test]
fn a_backend_may_panic_while_the_program_is_panicking() {
    isolated(|| {
        let log = Recorder::new("bad").with_hook(|line| assert_ne!(line, "end task")).on();
        let outcome = std::panic::catch_unwind(|| {
            scope!("task");
            std::panic::panic_any(7)
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
        assert_eq!(log.take(), "begin task; end task");
    });
}

#[test]
fn a_backend_that_panics_on_many_threads_at_once_is_reported_once() {
    let scenario = child(|| {
        let all_inside = Barrier::new(4);
        let fail = move |line: &str| {
            if line == "mark together" {
                all_inside.wait();
                std::panic::resume_unwind(Box::new(()));
            }
        };
        Recorder::new("bad").with_hook(fail).on();
        std::thread::scope(|threads| {
            (0..4).for_each(|_| drop(threads.spawn(|| mark!("together"))))
        });
    });
    assert_eq!(scenario.run().stderr.lines().count(), 1);
}
