//! What following work across threads and futures costs while nothing listens, over the bare code.
//!
//! ```text
//! cargo bench -p rangemark --bench follow --features macros,rayon,tracing
//! ```

use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use rangemark::{FutureExt, ParallelIteratorExt, Sequential, TracingLayer};
use rangemark::{annotate, current_task, record, run_tagged_workloads, span, task};
use rangemark_testkit::repeat;
use rangemark_testkit::timing::{Loop, at_most, race};
use rayon::prelude::*;
use tracing::dispatcher::{Dispatch, with_default};
use tracing_subscriber::prelude::*;

const LIMIT_NS: f64 = 1.0;
const JOBS: u32 = 64;

fn main() {
    rangemark::registry::select(&[]).expect("selecting nothing can't fail");
    println!("| Off | ns over the bare code | Target | | Bare, annotated |\n|---|---|---|---|---|");
    contexts();
    functions();
    polls();
    jobs();
    layer();
}

/// Each iteration of the loops holds `units` of what is measured.
fn compare(what: &str, units: u32, bare: Loop<'_>, annotated: Loop<'_>) {
    let [bare, annotated] = race([bare, annotated]).map(|ns| ns / f64::from(units));
    at_most(what, annotated - bare, LIMIT_NS, format_args!("{bare:.2}, {annotated:.2} ns"));
}

fn contexts() {
    let (context, task) = (current_task(), task!("task"));
    compare("`current_task()`", 1, repeat!(|_| {}), repeat!(|_| drop(current_task())));
    compare(
        "`enter()`",
        1,
        repeat!(|_| black_box(&context)),
        repeat!(|_| black_box(&context).enter().end()),
    );
    compare(
        "`record!`",
        1,
        repeat!(|_| black_box(&task)),
        repeat!(|i| record!(black_box(&task); i)),
    );
}

/// Is pending so many times, and then ready.
struct Countdown(u64);

impl Future for Countdown {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        self.0 = self.0.wrapping_sub(1);
        if self.0 == u64::MAX { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// Polls through a pointer that the compiler can't follow, as a runtime does. Inlined on both
/// sides, since copying a future that was just written stalls for longer than the rest takes.
#[inline(always)]
fn finish(future: impl Future<Output = ()>) {
    let mut future: Pin<&mut dyn Future<Output = ()>> = pin!(future);
    let mut context = Context::from_waker(Waker::noop());
    while black_box(&mut future).as_mut().poll(&mut context).is_pending() {}
}

fn functions() {
    #[inline(never)]
    fn bare(n: u64) -> u64 {
        black_box(n)
    }

    #[inline(never)]
    #[annotate(; n)]
    fn annotated(n: u64) -> u64 {
        black_box(n)
    }

    compare("`#[annotate]`, per call", 1, repeat!(|i| bare(i)), repeat!(|i| annotated(i)));
}

fn polls() {
    async fn bare(polls: u64) {
        Countdown(polls).await;
    }

    /// The attribute has to put the body in a block of its own, which Rust polls as a second future.
    #[allow(clippy::redundant_async_block)]
    async fn nested(polls: u64) {
        async move { Countdown(polls).await }.await;
    }

    #[annotate(; polls)]
    async fn annotated(polls: u64) {
        Countdown(polls).await;
    }

    let in_span = |polls| Countdown(polls).in_span(span!("future"; polls));
    compare("`in_span`, per poll", 1, &mut |n| finish(Countdown(n)), &mut |n| finish(in_span(n)));
    compare(
        "`in_span`, a future of one poll",
        1,
        repeat!(|_| finish(Countdown(0))),
        repeat!(|_| finish(in_span(0))),
    );
    compare("`#[annotate] async`, per poll", 1, &mut |n| finish(bare(n)), &mut |n| {
        finish(annotated(n))
    });
    compare(
        "`#[annotate] async`, a call of one poll",
        1,
        repeat!(|_| finish(bare(0))),
        repeat!(|_| finish(annotated(0))),
    );
    compare(
        "the same, over the body in an `async` block",
        1,
        repeat!(|_| finish(nested(0))),
        repeat!(|_| finish(annotated(0))),
    );
}

fn jobs() {
    let workloads = || (0..black_box(JOBS)).map(|job| move || _ = black_box(job));
    compare(
        "`run_tagged_workloads`, per workload",
        JOBS,
        repeat!(|_| workloads().for_each(|workload| workload())),
        repeat!(|_| run_tagged_workloads(&Sequential, "batch", workloads())),
    );

    // One thread, so that both sides split into the same jobs and nothing is stolen.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can start");
    let items = || (0..black_box(JOBS)).into_par_iter().with_max_len(1);
    let consume = |item| _ = black_box(item);
    pool.install(|| {
        compare(
            "`task_per_job`, per job",
            JOBS,
            repeat!(|_| items().for_each(consume)),
            repeat!(|_| items().task_per_job(|| task!("job")).for_each(consume)),
        );
    });
}

/// The bare code here is `tracing` with a layer that does nothing.
fn layer() {
    struct Idle;

    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Idle {}

    let bare = Dispatch::new(tracing_subscriber::registry().with(Idle));
    let ours = Dispatch::new(tracing_subscriber::registry().with(TracingLayer::new()));
    let under_each = |what, calls, work: fn(u64)| {
        let under = |subscriber| move |count| with_default(subscriber, || work(count));
        compare(what, calls, &mut under(&bare), &mut under(&ours));
    };
    under_each("`TracingLayer`, per event", 1, |count| (0..count).for_each(|i| tracing::info!(i)));
    under_each("`TracingLayer`, per new span", 1, |count| {
        (0..count).for_each(|i| drop(tracing::info_span!("span", i)));
    });
    under_each("`TracingLayer`, per entry or exit", 2, |count| {
        let span = tracing::info_span!("span");
        (0..count).for_each(|_| span.in_scope(|| ()));
    });
}
