//! With nothing listening, none of this allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use rangemark::{FutureExt, ParallelIteratorExt, Rayon, Sequential};
use rangemark::{annotate, current_task, record, run_tagged_workloads, scope, span, task};
use rangemark_testkit::isolated;
use rayon::prelude::*;

use crate::{Log, finish, pause, pool};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the block from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[annotate("sync {n}"; n)]
fn sync(n: u32) -> u32 {
    n
}

#[annotate("async {n}"; n)]
async fn not_sync(n: u32) -> u32 {
    pause().await;
    n
}

/// Each feature once, and how often it allocated.
fn each_feature() -> [usize; 7] {
    [
        allocations(|| {
            let task = task!("task"; n = 1);
            record!(task; late = %1);
            current_task().clone().enter().end();
        }),
        allocations(|| finish(pause().in_span(span!("future {}", black_box(1))))),
        allocations(|| assert_eq!(sync(1), 1)),
        allocations(|| assert_eq!(finish(not_sync(1)), 1)),
        allocations(|| run_tagged_workloads(&Sequential, "batch", [|| (); 8])),
        allocations(|| run_tagged_workloads(&Rayon, "batch", [|| (); 8])),
        allocations(|| {
            scope!("sum");
            assert_eq!((0..100).into_par_iter().task_per_job(|| task!("job")).sum::<u32>(), 4950);
        }),
    ]
}

#[test]
fn nothing_allocates_when_off() {
    isolated(|| {
        rangemark::init().unwrap();
        pool(1).install(|| {
            assert_eq!(each_feature(), [0; 7]);
            Log::start();
            assert!(!each_feature().contains(&0), "the allocator counts nothing");
            rangemark::registry::disable("log").unwrap();
            assert_eq!(each_feature(), [0; 7]);
        });
    });
}

#[test]
fn the_layer_allocates_nothing_when_off() {
    isolated(|| {
        rangemark::init().unwrap();
        crate::layer::install();
        // The subscriber's own tables are made on first use.
        tracing::info_span!("first").in_scope(|| ());
        let work =
            || tracing::info_span!("span", text = "a").in_scope(|| tracing::info!(n = 1, "event"));
        assert_eq!(allocations(work), 0);
    });
}

#[test]
fn current_task_allocates_nothing_without_a_task() {
    isolated(|| {
        Log::start();
        let look = || assert!(current_task().is_empty());
        assert_eq!(allocations(look), 0);
        task!("earlier").end();
        assert_eq!(allocations(look), 0);
    });
}
