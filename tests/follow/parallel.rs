//! `task_per_job` on real rayon pools.

use std::panic::catch_unwind;

use rangemark::testing::{Capture, Expect, Expected, Kind, capture, capture_at};
use rangemark::{Level, ParallelIteratorExt, Task, current_task, mark, scope, task};
use rayon::prelude::*;

use crate::{assert_tree, pool};

fn job() -> Task {
    task!("job")
}

/// Runs `work` inside a task, on a pool of its own.
fn on_pool(threads: usize, level: Level, work: impl FnOnce() + Send) -> Capture {
    capture_at(level, || {
        scope!("run");
        let run = current_task();
        pool(threads).install(|| {
            let _share = run.enter();
            work();
        });
    })
}

/// Checks that every item's mark came inside a job, and returns the number of jobs.
#[track_caller]
fn jobs_around(seen: &Capture, items: usize) -> usize {
    let mut open = std::collections::HashMap::<_, i32>::new();
    let (mut jobs, mut marks) = (0, 0);
    for event in seen.events().iter().filter(|event| event.name() != "run") {
        let open = open.entry(event.thread()).or_default();
        match event.kind() {
            Kind::Begin => (*open, jobs) = (*open + 1, jobs + 1),
            Kind::End => *open -= 1,
            _ => marks += usize::from(*open > 0),
        }
    }
    assert!(marks == items && open.values().all(|&open| open == 0), "{seen}");
    jobs
}

#[test]
fn there_is_one_task_for_each_job_and_none_for_an_item() {
    let seen = on_pool(3, Level::Low, || {
        let items = (0..1024).into_par_iter().with_min_len(256).with_max_len(256);
        let before = items.inspect(|_| mark!("before"));
        assert_eq!(before.task_per_job(job).inspect(|_| mark!("after")).sum::<u32>(), 523_776);
    });
    assert_eq!(jobs_around(&seen, 2048), 4);
}

#[test]
fn indexed_steps_may_follow() {
    let seen = on_pool(2, Level::High, || {
        let quarters =
            || (0..64).into_par_iter().with_min_len(16).with_max_len(16).task_per_job(job);
        let pairs = quarters().rev().zip(0..64).enumerate().inspect(|_| mark!("item"));
        assert!(pairs.collect::<Vec<_>>().into_iter().eq((0..64).rev().zip(0..64).enumerate()));
        assert!(quarters().with_min_len(1).inspect(|_| mark!("item")).all(|n| n < 64));
        let mut doubled = Vec::new();
        quarters().map(|n| n * 2).inspect(|_| mark!("item")).collect_into_vec(&mut doubled);
        assert!(doubled.into_iter().eq((0..128).step_by(2)));
    });
    assert_eq!(jobs_around(&seen, 3 * 64), 3 * 4);
}

#[test]
fn unindexed_iterators_and_early_exits_work() {
    let seen = on_pool(2, Level::High, || {
        (0..500).par_bridge().task_per_job(job).for_each(|_| mark!("item"));
        let odd = (0..1000).into_par_iter().filter(|n| n % 2 == 1);
        assert_eq!(odd.task_per_job(job).find_first(|&n| n > 10), Some(11));
    });
    assert!(jobs_around(&seen, 500) >= 2);
}

#[test]
fn at_high_each_job_is_inside_a_share_of_the_callers_task() {
    let seen = capture(|| {
        scope!("sum");
        (0..2).into_par_iter().with_max_len(1).task_per_job(job).for_each(|i| mark!("item"; i));
    });
    assert_tree(
        &seen,
        "
        task sum
          share sum
            task job
              mark item i=0
          share sum
            task job
              mark item i=1",
    );
}

#[test]
fn a_panic_ends_its_job() {
    let seen = on_pool(2, Level::High, || {
        let halves = (0..2).into_par_iter().with_max_len(1).task_per_job(job);
        assert!(
            catch_unwind(|| halves.for_each(|_| std::panic::resume_unwind(Box::new(())))).is_err()
        );
    });
    seen.assert(
        &Expected::set([Expect::begin("job").times(2), Expect::end("job").times(2)]).allow_extras(),
    );
}
