//! The collector's functions are called at random: on many threads, in forked children, from inside
//! themselves and during exit.

use std::sync::Barrier;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rangemark::summary;
use rangemark_foreign::{Made, make_calls, payloads, register, steer};
use rangemark_testkit::{child, isolated, tempdir};

use crate::allocator_hook::at_each_allocation;
use crate::forks::forked;
use crate::support::{abort_on_panic, files, moment, read_whole, reseeded, seeded, size};

fn random_calls(rng: &mut Rng) -> Made {
    make_calls(&Vec::from_iter((0..rng.usize(..300)).map(|_| rng.u8(..)))).0
}

#[test]
fn threads_that_call_at_random_lose_no_task_while_others_fork() {
    let scenario = child(|| {
        let (mut rng, tasks, is_over) = (seeded(), &AtomicU64::new(0), &AtomicBool::new(false));
        abort_on_panic();
        thread::scope(|threads| {
            for mut rng in [(); 3].map(|()| rng.fork()) {
                threads.spawn(move || {
                    while !is_over.load(SeqCst) {
                        tasks.fetch_add(random_calls(&mut rng).tasks, SeqCst);
                        thread::sleep(Duration::from_micros(100));
                    }
                });
            }
            for _ in 0..size(10, 500) {
                thread::sleep(moment(&mut rng, Duration::from_millis(10)));
                forked(|| _ = random_calls(&mut rng.fork()));
                rng.u64(..);
            }
            is_over.store(true, SeqCst);
        });
        let traced = read_whole(&[rangemark::trace::finish().unwrap()]);
        for summary in [traced, summary::take()] {
            let rows = summary.ranges.iter().filter(|row| row.domain != "rangemark");
            assert_eq!(rows.map(|row| row.calls).sum::<u64>(), tasks.load(SeqCst));
        }
    });
    let folder = tempdir().unwrap();
    let scenario = scenario.env("RANGEMARK_TRACE", folder.path().join("run.pftrace"));
    scenario.env("RANGEMARK_BACKEND", "summary,trace").run();
    read_whole(&files(&folder));
}

#[test]
fn calls_during_and_after_exit_leave_a_whole_trace() {
    extern "C" fn after_the_librarys_handler() {
        random_calls(&mut seeded());
    }

    let scenario = child(|| {
        let mut rng = seeded();
        // SAFETY: the handler is a function of the program's.
        unsafe { libc::atexit(after_the_librarys_handler) };
        rangemark::init().unwrap();
        for mut rng in [(); 2].map(|()| rng.fork()) {
            thread::spawn(move || {
                loop {
                    random_calls(&mut rng);
                }
            });
        }
        thread::sleep(moment(&mut rng, Duration::from_millis(30)));
    });
    let mut rng = seeded();
    for _ in 0..size(3, 200) {
        let folder = tempdir().unwrap();
        let path = folder.path().join("run.pftrace");
        reseeded(&scenario, &mut rng).env("RANGEMARK_TRACE", &path).run();
        read_whole(&[path]);
    }
}

/// A program's own `malloc` may annotate, and the collector allocates under its locks.
#[test]
fn a_call_from_inside_another_does_not_wait_for_it() {
    extern "C" fn call_again(_: u32) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let count = COUNT.fetch_add(1, SeqCst);
        register(&format!("inner {count}"));
        make_calls(&[count as u8, 0, 1]);
    }

    let scenario = child(|| {
        // SAFETY: it has no preconditions.
        unsafe { libc::alarm(60) };
        let mut rng = seeded();
        for _ in 0..size(3, 30) {
            at_each_allocation(call_again, || _ = random_calls(&mut rng));
        }
        drop(summary::take());
        assert_eq!(make_calls(&[0]).0.tasks, summary::take().ranges[0].calls);
    });
    scenario.env("RANGEMARK_BACKEND", "summary").run();
}

/// Under a lock the collector can't keep what it makes, so it makes the domain again afterwards.
#[test]
fn a_domain_that_was_first_used_under_a_lock_has_one_nesting() {
    /// NVTX's push with no domain. The caller ends it with a pop in the domain named `default`.
    const PUSH: u8 = 16 + 1 + (3 << 5);

    extern "C" fn push_and_pop(_: u32) {
        make_calls(&[PUSH]);
    }

    let scenario = child(|| {
        rangemark::init().unwrap();
        at_each_allocation(push_and_pop, || {
            rangemark::set_domain_level("new", rangemark::Level::High)
        });
        drop(summary::take());
        assert!(rangemark_foreign::calls(&[PUSH]));
    });
    scenario.env("RANGEMARK_BACKEND", "summary").run();
}

/// Setting a domain's level allocates under the lock that naming a thread and pausing need.
#[test]
fn an_allocator_may_name_its_thread_and_pause_under_the_librarys_lock() {
    static CALLS: AtomicU64 = AtomicU64::new(0);

    extern "C" fn hook(_: u32) {
        rangemark::name_thread("allocating");
        steer();
        CALLS.fetch_add(1, SeqCst);
    }

    let scenario = child(|| {
        // SAFETY: it has no preconditions.
        unsafe { libc::alarm(60) };
        steer();
        at_each_allocation(hook, || rangemark::set_domain_level("new", rangemark::Level::High));
        assert!(CALLS.load(SeqCst) > 0 && rangemark::enabled!());
    });
    scenario.env("RANGEMARK_BACKEND", "summary").run();
}

/// No annotation has started the library yet. The thread stays under the lock until the fork is over.
#[test]
fn a_child_forked_while_a_thread_registers_a_name_does_not_wait_for_it() {
    static STEP: Barrier = Barrier::new(2);
    static IS_OVER: AtomicBool = AtomicBool::new(false);

    /// Of a registration's allocations, this is the one that copies the name into the table.
    extern "C" fn stay_under_the_lock(size: u32) {
        if size == 100 && !IS_OVER.swap(true, SeqCst) {
            STEP.wait();
            STEP.wait();
        }
    }

    isolated(|| {
        let name = "x".repeat(100);
        abort_on_panic();
        thread::scope(|threads| {
            threads.spawn(|| at_each_allocation(stay_under_the_lock, || register(&name)));
            STEP.wait();
            forked(|| register("in the child"));
            STEP.wait();
        });
    });
}

/// Each schema is 255 times the one before, all at the same offset.
#[test]
fn a_payload_of_overlapping_structs_is_read_in_part() {
    let schema = |of: u8| [vec![0, 0, 255], [0, of, 0, 0, 1].repeat(255)].concat();
    let schemas = [1, 128, 129, 130, 131, 132].map(schema).concat();
    assert!(payloads(&[vec![5], schemas, vec![1; 16]].concat()));
}

/// Were the inner struct taken for empty, the outer one's next entry would be read from its bytes.
#[test]
fn nothing_is_read_after_a_struct_whose_size_is_unknown() {
    let (inner, outer) =
        (|of: u8| [0, 0, 1, 0, of, 0, 0, 0], [0, 0, 2, 0, 128, 0, 0, 0, 0, 2, 0, 0, 0]);
    let has_field = |of| payloads(&[&[1][..], &inner(of), &outer, &[7; 8]].concat());
    let (opaque, unknown) = (42, 100);
    assert_eq!([has_field(opaque), has_field(unknown)], [true, false]);
}
