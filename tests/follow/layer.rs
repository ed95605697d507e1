//! `TracingLayer`, under the real `tracing` and `tracing-subscriber`.

use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::testing::{Capture, Expect, Expected, Kind};
use rangemark::{Level, Number, TracingLayer, Value, scope};
use rangemark_testkit::isolated;
use tracing::field::Empty;
use tracing::{Instrument, debug, debug_span, error, info, info_span, trace, warn};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::{Log, assert_tree, on_another_thread};

pub fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing_subscriber::registry().with(TracingLayer::new()).init());
}

fn capture(work: impl FnOnce()) -> Capture {
    install();
    rangemark::testing::capture(work)
}

#[test]
fn spans_and_events_nest_with_our_own_ranges() {
    let seen = capture(|| {
        let _solve = info_span!("solve", rows = 2, grid.kind = "dense").entered();
        scope!("ours");
        (0..2).for_each(|step| info!(residual = 0.5, "step {step}"));
    });
    assert_tree(
        &seen,
        "
        task solve rows=2 grid.kind=dense
          task ours
            mark step 0 residual=0.5
            mark step 1 residual=0.5",
    );
}

#[test]
fn values_keep_their_types() {
    let error = "x".parse::<u8>().unwrap_err();
    let error: &(dyn std::error::Error + 'static) = &error;
    let seen = capture(|| info!(a = -1, b = 2_u64, c = true, d = ?Some(1), e = u128::MAX, error));
    let event = &seen.events()[0];
    assert!(event.name().starts_with("event tests/follow/layer.rs:"), "{event}");
    let numbers = [Number::I64(-1), Number::U64(2)].map(Value::Number);
    let texts =
        ["Some(1)", "340282366920938463463374607431768211455", "invalid digit found in string"];
    let values = numbers.into_iter().chain([Value::Bool(true)]).chain(texts.map(Value::Text));
    assert!(event.fields().map(|field| field.value()).eq(values), "{event}");
}

#[test]
fn the_domain_is_the_targets_crate_and_info_is_low() {
    let seen = capture(|| {
        error!("error");
        warn!(target: "hyper::proto::h1", "warn");
        info!(target: "db", "info");
        debug!("debug");
        trace!("trace");
    });
    seen.assert(&Expected::sequence([
        Expect::mark("error").domain("follow").level(Level::Low),
        Expect::mark("warn").domain("hyper").level(Level::Low),
        Expect::mark("info").domain("db").level(Level::Low),
        Expect::mark("debug").level(Level::High),
        Expect::mark("trace").level(Level::High),
    ]));
}

#[test]
fn each_entry_is_a_task_on_its_thread() {
    let seen = capture(|| {
        let span = info_span!("shared", id = 1);
        span.in_scope(|| span.in_scope(|| info!("again")));
        on_another_thread(|| span.in_scope(|| info!("elsewhere")));
    });
    assert_tree(
        &seen,
        "
        task shared id=1
          task shared id=1
            mark again
        worker
          task shared id=1
            mark elsewhere",
    );
}

#[test]
fn spans_may_be_left_in_any_order() {
    let seen = capture(|| {
        let (a, _b) = (info_span!("a").entered(), info_span!("b").entered());
        drop(a);
        info!("in b");
    });
    assert_tree(&seen, "task a\n  task b\ntask b (continued)\n  mark in b");
}

#[test]
fn fields_recorded_later_reach_the_end_and_later_entries() {
    isolated(|| {
        install();
        let log = Log::start();
        let span = info_span!("query", table = "t", rows = Empty);
        span.in_scope(|| on_another_thread(|| _ = span.record("rows", 3)));
        span.record("rows", 4).in_scope(|| ());
        assert_eq!(
            log.take(),
            ["begin query table=t", "end query rows=3", "begin query table=t rows=4", "end query"]
        );
    });
}

#[test]
fn instrumented_futures_are_tasks_on_tokios_workers() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let seen = capture(|| {
        let work = async {
            tokio::task::yield_now().await;
            info!("done");
        };
        runtime.block_on(runtime.spawn(work.instrument(info_span!("request", id = 7)))).unwrap();
    });
    // Two polls, and `Instrumented` enters once more to drop the future.
    let polls = Expect::begin("request").field("id", 7).between(2, 3);
    seen.assert(&Expected::set([polls, Expect::mark("done")]).ignore(Kind::End));
}

#[test]
fn levels_and_backends_may_change_at_run_time() {
    isolated(|| {
        install();
        let work = || debug_span!("fine", n = 1).in_scope(|| info!("coarse"));
        let early = info_span!("early", unread = true);
        work();
        let log = Log::start();
        work();
        early.in_scope(|| ());
        assert_eq!(log.take(), ["mark coarse", "begin early", "end early"]);
        rangemark::set_domain_level("follow", Level::High);
        work();
        assert_eq!(log.take(), ["begin fine n=1", "mark coarse", "end fine"]);

        let outer = early.enter();
        rangemark::set_level(Level::None);
        early.in_scope(work);
        assert_eq!(log.take(), ["begin early"]);
        drop(outer);
        assert_eq!(log.take(), ["end early"]);
    });
}

#[test]
fn other_layers_get_everything_while_ours_is_off() {
    static EVENTS: AtomicUsize = AtomicUsize::new(0);

    struct Counter;

    impl<S: tracing::Subscriber> Layer<S> for Counter {
        fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
            EVENTS.fetch_add(1, Relaxed);
        }
    }

    isolated(|| {
        tracing_subscriber::registry().with(TracingLayer::new()).with(Counter).init();
        (0..3).for_each(|_| trace!("wanted by another"));
        assert_eq!(EVENTS.load(Relaxed), 3);
    });
}

#[test]
fn a_value_may_trace_while_it_is_formatted() {
    struct Chatty;

    impl std::fmt::Display for Chatty {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            tracing::Span::current().record("inner", 1);
            f.write_str("chatty")
        }
    }

    let seen = capture(|| {
        let span = info_span!("span", inner = Empty, outer = Empty).entered();
        span.record("outer", tracing::field::display(Chatty));
    });
    assert_tree(&seen, "task span inner=1 outer=chatty");
}
