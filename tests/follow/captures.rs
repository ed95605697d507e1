//! What `capture` sees, and what it keeps out.

use std::sync::Barrier;

use rangemark::testing::{Expect, Expected, capture, capture_at, checkpoint};
use rangemark::{Level, counter, current_task, enabled, mark, record, scope, span, task};
use rangemark_testkit::{child, isolated};

use crate::{Log, assert_tree, on_another_thread};

#[test]
fn the_tree_has_every_kind() {
    let seen = capture(|| {
        let solve = task!("solve"; rows = 2, method = "jacobi");
        let mut upload = span!("upload");
        task!(level: Level::High, "row {}", 0).end();
        checkpoint("half");
        counter!("residual", 0.5);
        mark!("converged"; exact = false);
        record!(upload; bytes = 8);
        record!(solve; rows = 3, steps = 7);
        std::mem::forget(span!("leaked"));
    });
    assert_tree(
        &seen,
        "
        task solve method=jacobi rows=3 steps=7
          span upload bytes=8
          task row 0
          checkpoint half
          counter residual=0.5
          mark converged exact=false
          span leaked (unfinished)",
    );
}

#[test]
fn captures_that_run_at_once_stay_apart() {
    let together = Barrier::new(5);
    std::thread::scope(|threads| {
        for test in 0..4 {
            let together = &together;
            threads.spawn(move || {
                let seen = capture(|| {
                    scope!("test"; test);
                    let context = current_task();
                    on_another_thread(|| {
                        let _share = context.enter();
                        together.wait();
                        mark!("worker"; test);
                        together.wait();
                    });
                });
                let tree = format!(
                    "task test test={test}\n  share test test={test}\n    mark worker test={test}"
                );
                assert_tree(&seen, &tree);
            });
        }
        together.wait();
        mark!("in no capture");
        assert!(!enabled!() || !rangemark::registry::active().is_empty());
        together.wait();
    });
}

#[test]
fn a_worker_is_seen_only_inside_a_task_of_the_capture() {
    let seen = capture_at(Level::Low, || {
        scope!("solve");
        let context = current_task();
        on_another_thread(|| {
            mark!("before");
            let share = context.enter();
            mark!("inside");
            mark!(level: Level::High, "too fine");
            share.end();
            mark!("after");
        });
    });
    assert_tree(&seen, "task solve\nworker\n  mark inside");
}

#[test]
fn an_inner_capture_takes_its_events_from_the_outer() {
    let outer = capture(|| {
        scope!("outer");
        assert_tree(&capture(|| mark!("inner")), "mark inner");
        mark!("after");
    });
    assert_tree(&outer, "task outer\n  mark after");
}

#[test]
fn a_capture_that_panics_stops() {
    isolated(|| {
        assert!(std::panic::catch_unwind(|| capture(|| panic!("the test failed"))).is_err());
        assert!(!enabled!());
        assert_tree(&capture(|| mark!("next")), "mark next");
    });
}

#[test]
fn the_environment_and_the_pause_do_not_matter() {
    let scenario = child(|| {
        rangemark::pause();
        assert_tree(&capture(|| mark!(level: Level::High, "seen")), "mark seen");
    });
    scenario.env("RANGEMARK_LEVEL", "none").env("RANGEMARK_BACKEND", "none").run();
}

#[test]
fn backends_get_what_they_would_without_it() {
    isolated(|| {
        let log = Log::start();
        let seen = capture(|| {
            mark!("low");
            mark!(level: Level::High, "high");
            checkpoint("private");
        });
        seen.assert(&Expected::sequence([Expect::mark("low"), Expect::mark("high")]));
        assert_eq!(log.take(), ["mark low"]);
    });
}

#[test]
fn the_tree_does_not_depend_on_which_worker_came_first() {
    let tree = |order: [u8; 2]| {
        capture(|| {
            scope!("solve");
            let context = current_task();
            for part in order {
                on_another_thread(|| {
                    let _share = context.enter();
                    mark!("part"; part);
                });
            }
        })
    };
    assert_eq!(tree([0, 1]).to_string(), tree([1, 0]).to_string());
}

#[test]
fn text_cannot_forge_a_line_of_the_tree() {
    assert_tree(&capture(|| mark!("a\nmark b"; key = "\x1b[2J")), r"mark a\nmark b key=\u{1b}[2J");
}
