//! `current_task`, `TaskContext::enter` and `record!`.

use rangemark::testing::{capture, capture_at};
use rangemark::{Field, Level, TaskContext, current_task, mark, record, scope, span, task};
use rangemark_testkit::isolated;

use crate::{Log, assert_tree, on_another_thread, pool};

#[test]
fn a_context_describes_the_innermost_task() {
    fn sendable(_: &(impl Clone + Send + Sync + 'static)) {}

    let mut contexts = Vec::new();
    for level in [Level::Low, Level::High] {
        capture_at(level, || {
            assert!(current_task().is_empty());
            scope!("outer");
            scope!(domain: "io", "tile {}", 3; rows = 8);
            scope!(level: Level::None, "filtered");
            contexts.push(current_task());
        });
    }
    for context in &contexts {
        sendable(context);
        let described = (context.name(), context.domain(), context.level());
        assert_eq!(described, (Some("tile 3"), Some("io"), Some(Level::Low)));
    }
    assert_ne!(contexts[0].id(), contexts[1].id());
    assert_eq!(contexts[0].fields().count(), 0);
    assert!(contexts[1].fields().eq([Field::new("rows", 8)]));
}

#[test]
fn shares_fire_only_at_high_for_their_domain() {
    isolated(|| {
        let log = Log::start();
        let solve = || {
            scope!(domain: "solver", "solve"; rows = 2);
            let context = current_task();
            on_another_thread(|| context.enter().end());
            log.take()
        };
        assert_eq!(solve(), ["begin solve rows=2"]);
        rangemark::set_domain_level("other", Level::High);
        assert_eq!(solve(), ["end solve", "begin solve rows=2"]);
        rangemark::set_domain_level("solver", Level::High);
        assert_eq!(solve(), ["end solve", "begin solve rows=2", "share solve rows=2", "end solve"]);
    });
}

#[test]
fn a_thread_that_is_already_in_the_task_does_not_enter_it() {
    let seen = capture(|| {
        scope!("solve");
        let solve = current_task();
        solve.enter().end();
        on_another_thread(|| {
            let _share = solve.enter();
            assert_eq!(current_task().id(), solve.id());
            solve.enter().end();
            current_task().enter().end();
        });
        TaskContext::default().enter().end();
    });
    assert_tree(&seen, "task solve\n  share solve");
}

#[test]
fn a_stolen_job_is_filed_under_its_own_task() {
    let seen = capture(|| {
        scope!("solve");
        let solve = current_task();
        scope!("unrelated");
        let _share = solve.enter();
        mark!("stolen");
    });
    assert_tree(&seen, "task solve\n  task unrelated\n  share solve\n    mark stolen");
}

#[test]
fn parallel_regions_nest() {
    let seen = capture(|| {
        scope!("outer");
        let outer = current_task();
        pool(2).broadcast(|worker| {
            let _share = outer.enter();
            scope!("inner"; of = worker.index());
            let inner = current_task();
            on_another_thread(|| inner.enter().end());
        });
    });
    assert_tree(
        &seen,
        "
        task outer
          share outer
            task inner of=0
              share inner of=0
          share outer
            task inner of=1
              share inner of=1",
    );
}

#[test]
fn a_context_outlives_its_task() {
    let seen = capture(|| {
        let submit = task!("submit");
        let context = current_task();
        submit.end();
        on_another_thread(|| context.enter().end());
    });
    assert_tree(&seen, "task submit\n  share submit");
}

#[test]
fn recorded_fields_arrive_with_the_end() {
    isolated(|| {
        let log = Log::start();
        let search = task!("search"; needle = "a");
        let inner = task!("inner");
        (0..3).for_each(|hits| record!(search; hits, last = %"x"));
        inner.end();
        search.end();
        assert_eq!(
            log.take(),
            ["begin search needle=a", "begin inner", "end inner", "end search hits=2 last=x"]
        );
    });
}

#[test]
fn recording_on_a_range_that_did_not_fire_evaluates_nothing() {
    let seen = capture_at(Level::Low, || {
        let (task, mut span) = (task!(level: Level::High, "a"), span!(level: Level::High, "b"));
        let unreachable = || -> u8 { panic!("evaluated") };
        record!(task; value = unreachable());
        record!(span; value = unreachable());
    });
    assert_tree(&seen, "");
}
