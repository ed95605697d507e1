//! `in_span`, polled by hand and on both of tokio's runtimes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use rangemark::testing::{Expect, Expected, Kind, capture};
use rangemark::{FutureExt, current_task, mark, range_pop, range_push, scope, span};
use tokio::runtime::{Builder, Runtime};

use crate::{assert_tree, finish, on_another_thread, pause, poll};

fn runtimes() -> [Runtime; 2] {
    [Builder::new_current_thread().build(), Builder::new_multi_thread().worker_threads(3).build()]
        .map(Result::unwrap)
}

#[test]
fn the_span_ends_with_the_last_poll_and_not_with_the_drop() {
    let seen = capture(|| {
        let mut future = Box::pin(pause().in_span(span!("fetch {}", 1; id = 1)));
        finish(future.as_mut());
        std::mem::forget(future);
    });
    assert_tree(&seen, "span fetch 1 id=1\ntask fetch 1\ntask fetch 1");
}

#[test]
fn futures_that_take_turns_never_nest_in_each_other() {
    let seen = capture(|| {
        let work = async |name| {
            scope!("inside {name}");
            pause().await;
            mark!("resumed {name}");
        };
        let (mut a, mut b) =
            (pin!(work('a').in_span(span!("a"))), pin!(work('b').in_span(span!("b"))));
        assert!(poll(a.as_mut()).is_pending() && poll(b.as_mut()).is_pending());
        assert!(poll(a).is_ready() && poll(b).is_ready());
    });
    assert_tree(
        &seen,
        "
        span a
        span b
        task a
          task inside a
        task b
          task inside b
        task a
          task inside a (continued)
            mark resumed a
        task b
          task inside b (continued)
            mark resumed b",
    );
}

#[test]
fn a_push_follows_its_future_to_another_thread() {
    let seen = capture(|| {
        let work = async {
            range_push!("pushed");
            pause().in_span(span!("inner")).await;
            range_pop();
            mark!("popped");
        };
        let mut future = pin!(work.in_span(span!("outer")));
        assert!(poll(future.as_mut()).is_pending());
        on_another_thread(|| assert!(poll(future).is_ready()));
    });
    assert_tree(
        &seen,
        "
        span outer
        task outer
          task pushed
            span inner
            task inner
        worker
          task outer
            task pushed (continued)
              task inner
            mark popped",
    );
}

#[test]
fn a_future_dropped_with_ranges_open_leaves_the_thread_as_it_was() {
    let seen = capture(|| {
        scope!("executor");
        let work = async {
            scope!("held");
            pause().await;
        };
        assert!(poll(pin!(work.in_span(span!("cancelled")))).is_pending());
        mark!("after");
    });
    assert_tree(
        &seen,
        "task executor\n  span cancelled\n  task cancelled\n    task held\n  mark after",
    );
}

#[test]
fn a_panic_ends_the_poll_and_the_span() {
    let seen = capture(|| {
        let future = async { std::panic::resume_unwind(Box::new(())) }.in_span(span!("doomed"));
        assert!(
            catch_unwind(AssertUnwindSafe(|| finish::<_>(future))).is_err_and(|it| it.is::<()>())
        );
        mark!("after");
    });
    assert_tree(&seen, "span doomed\ntask doomed\nmark after");
}

#[test]
fn on_tokio_each_future_is_one_span_and_a_task_for_each_poll() {
    for runtime in runtimes() {
        let seen = capture(|| {
            let spawn = |id: u32| {
                let work = async move {
                    for step in 0..3 {
                        // `spawn` needs `Send`, which the arguments of these must not take away.
                        mark!("step {step}"; id, text = %id);
                        tokio::task::yield_now().await;
                    }
                    id
                };
                runtime.spawn(work.in_span(span!("request {id}")))
            };
            let handles: Vec<_> = (0..8).map(spawn).collect();
            for (id, handle) in (0..).zip(handles) {
                assert_eq!(runtime.block_on(handle).unwrap(), id);
            }
        });
        let request = |id| {
            let name = format!("request {id}");
            let steps = Expect::any(Kind::Mark).field("id", id).times(3);
            [
                Expect::span(&name).lasting(..),
                Expect::begin(&name).times(4),
                Expect::end(&name).times(4),
                steps,
            ]
        };
        seen.assert(&Expected::set((0..8).flat_map(request)));
        let mut polling = std::collections::HashSet::new();
        for event in seen.events() {
            match event.kind() {
                Kind::Begin => assert!(polling.insert(event.thread()), "polls nest:\n{seen}"),
                Kind::End | Kind::Mark => assert!(polling.contains(&event.thread())),
                _ => {}
            }
            if event.kind() == Kind::End {
                polling.remove(&event.thread());
            }
        }
    }
}

#[test]
fn on_tokio_an_aborted_task_ends_its_span() {
    for runtime in runtimes() {
        let seen = capture(|| {
            let (started, has_started) = tokio::sync::oneshot::channel();
            let work = async {
                started.send(()).unwrap();
                std::future::pending::<()>().await;
            };
            let handle = runtime.spawn(work.in_span(span!("stuck")));
            runtime.block_on(has_started).unwrap();
            handle.abort();
            assert!(runtime.block_on(handle).unwrap_err().is_cancelled());
        });
        let ended = Expect::span("stuck").lasting(..);
        seen.assert(&Expected::set([ended, Expect::begin("stuck"), Expect::end("stuck")]));
    }
}

#[test]
fn on_tokio_blocking_work_is_a_share_of_the_poll_that_began_it() {
    for runtime in runtimes() {
        let seen = capture(|| {
            let work = async {
                let context = current_task();
                tokio::task::spawn_blocking(move || context.enter().end()).await.unwrap();
            };
            runtime.block_on(work.in_span(span!("request")));
        });
        assert!(
            seen.to_string().starts_with("span request\ntask request\n  share request\n"),
            "{seen}"
        );
    }
}
