//! A stand-in runtime, for what LLVM's never reports or reports only by chance.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;
use std::ptr::null;
use std::sync::Mutex;

use rangemark::testing::capture;
use rangemark::{End, Event, ProfilerStubs, registry};
use rangemark_ompt::{DataOp, Endpoint, SyncRegion, Target, Work, status};
use rangemark_testkit::{child, isolated};

use crate::kernels::assert_tree;

type Pointer = *const c_void;
type Lookup = extern "C" fn(*const c_char) -> Pointer;

#[repr(C)]
struct Tool {
    initialize: extern "C" fn(Lookup, i32, Pointer) -> i32,
}

unsafe extern "C" {
    safe fn ompt_start_tool(version: u32, runtime: *const c_char) -> Option<&'static Tool>;
}

const BEGIN: u32 = Endpoint::Begin.raw();
const END: u32 = Endpoint::End.raw();
const BOTH: u32 = Endpoint::BeginEnd.raw();
const NULL: Pointer = null();
const CODE: Pointer = std::ptr::dangling();
const COMPLETE: i32 = 1;
const SWITCH: i32 = 7;

/// By event. A refused one is there from the start, as 0.
static CALLBACKS: Mutex<BTreeMap<u32, usize>> = Mutex::new(BTreeMap::new());

/// Offers the tool a runtime that answers "never" for these events. Returns whether it accepts.
fn connect(refused: &[u32]) -> bool {
    extern "C" fn set(event: u32, callback: Pointer) -> i32 {
        let kept = *CALLBACKS.lock().unwrap().entry(event).or_insert(callback as usize);
        if kept == 0 { 1 } else { 5 }
    }
    extern "C" fn lookup(name: *const c_char) -> Pointer {
        // SAFETY: the tool passes a C string.
        if unsafe { CStr::from_ptr(name) } == c"ompt_set_callback" { set as Pointer } else { NULL }
    }
    CALLBACKS.lock().unwrap().extend(refused.iter().map(|&event| (event, 0)));
    ompt_start_tool(201_611, null()).is_some_and(|tool| (tool.initialize)(lookup, 0, NULL) == 1)
}

/// Calls the callback of an event, whose signature the arguments' types give.
macro_rules! fire {
    ($event:literal: $($argument:expr),*) => {{
        let address = CALLBACKS.lock().unwrap()[&$event];
        assert_ne!(address, 0);
        // SAFETY: each caller passes the arguments that OMPT gives its event.
        let callback: extern "C" fn($(fire!(@infer $argument)),*) = unsafe { transmute_copy(&address) };
        callback($($argument),*);
    }};
    (@infer $argument:expr) => { _ };
}

/// An `ompt_data_t` that the runtime has just made.
fn data() -> Data {
    Data(Box::leak(Box::new(Cell::new(0_u64))).as_ptr() as usize)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Data(usize);

const NONE: Data = Data(0);

fn work(kind: Work, endpoint: u32, task: Data) {
    fire!(20: kind.raw(), endpoint, NONE, task, 0_u64, CODE);
}

fn sync(kind: SyncRegion, endpoint: u32, task: Data) {
    fire!(23: kind.raw(), endpoint, NONE, task, CODE);
}

fn schedule(prior: Data, status: i32, next: Data) {
    fire!(6: prior, status, next);
}

/// Runs `body` as the implicit task of the one worker of a region, with no ends for the worker.
fn on_worker(body: impl FnOnce(Data, Data) + Send) {
    let (region, task) = (data(), data());
    fire!(3: NONE, NULL, region, 2_u32, 0_i32, CODE);
    let worker = || {
        fire!(7: BEGIN, region, task, 2_u32, 1_u32, 2_i32);
        body(region, task);
    };
    std::thread::scope(|threads| threads.spawn(worker).join().unwrap());
    fire!(4: region, NONE, 0_i32, CODE);
}

fn expect(refused: &[u32], tree: &str, events: impl FnOnce()) {
    let seen = capture(|| {
        assert!(connect(refused));
        events();
    });
    assert_tree(&seen, tree);
    let status = rangemark::status();
    assert_eq!((status.continuations(), status.left_open()), (0, 0));
}

#[test]
fn rare_and_unknown_kinds_have_names() {
    let tree = "
        task workshare
        task scope
        task other loop
        task work 99
        task sync region 4000000000
        task target update nowait device=2
        task target 77 device=2
        task device to host async bytes=8 from=1 to=0
        task data op 5000 bytes=8 from=1 to=0";
    isolated(|| {
        expect(&[], tree, || {
            for kind in [Work::Workshare, Work::Scope, Work::OtherLoop, Work::from_raw(99)] {
                work(kind, BOTH, NONE);
            }
            work(Work::Loop, 9, NONE);
            sync(SyncRegion::from_raw(4_000_000_000), BOTH, NONE);
            for kind in [Target::UpdateNowait.raw(), 77] {
                fire!(33: kind, BOTH, 2_i32, NONE, NONE, NONE, CODE);
            }
            for kind in [DataOp::FromDeviceAsync.raw(), 5000] {
                fire!(34: BOTH, NONE, NONE, NULL, kind, NULL, 1_i32, NULL, 0_i32, 8_usize, CODE);
            }
        });
    });
}

#[test]
fn a_runtime_of_openmp_5_0_reports_offloads_without_ends() {
    let tree = "
        task target device=1
          task host to device bytes=64 from=0 to=1
          task kernel submit teams=8";
    isolated(|| {
        expect(&[33, 34, 35], tree, || {
            fire!(8: 1_u32, BEGIN, 1_i32, NONE, 5_u64, CODE);
            fire!(9: 5_u64, 6_u64, 2_u32, NULL, 0_i32, NULL, 1_i32, 64_usize, CODE);
            fire!(10: 5_u64, 7_u64, 8_u32);
            fire!(8: 1_u32, END, 1_i32, NONE, 5_u64, CODE);
        });
        assert_eq!(status().to_string(), "openmp: connected");
    });
}

#[test]
fn without_barriers_workers_are_left_out_since_their_ends_are_late() {
    isolated(|| {
        capture(|| assert!(connect(&[23, 20])));
        assert!(status().is_connected());
        assert!(status().to_string().ends_with("report sync regions, implicit tasks, worksharing"));
        assert!(!CALLBACKS.lock().unwrap().contains_key(&7));
    });
}

#[test]
fn stray_and_missing_ends_leave_the_rest_in_place() {
    let tree = "
        task rust
          task parallel
            task taskgroup
              task single
              task guided loop
              task taskloop
                task taskwait
            task scope
          mark still in rust";
    isolated(|| {
        expect(&[], tree, || {
            rangemark::scope!("rust");
            fire!(4: NONE, NONE, 0_i32, CODE);
            fire!(7: END, NONE, data(), 0_u32, 1_u32, 2_i32);
            fire!(3: NONE, NULL, NONE, 1_u32, 0_i32, CODE);
            sync(SyncRegion::Taskgroup, BEGIN, NONE);
            work(Work::Single, BEGIN, NONE);
            work(Work::GuidedLoop, BEGIN, NONE);
            work(Work::Loop, END, NONE);
            work(Work::Single, END, NONE);
            work(Work::Taskloop, BEGIN, NONE);
            schedule(data(), COMPLETE, NONE);
            sync(SyncRegion::Taskwait, BEGIN, NONE);
            sync(SyncRegion::Taskgroup, END, NONE);
            work(Work::Scope, BEGIN, NONE);
            fire!(4: NONE, NONE, 0_i32, CODE);
            rangemark::mark!("still in rust");
        });
    });
}

#[test]
fn a_barrier_that_only_looked_like_the_last_lets_the_worker_go_on() {
    let tree = "
        task parallel
          share parallel
            task implicit task
          share parallel
            task implicit task
              task sections";
    isolated(|| {
        expect(&[], tree, || {
            on_worker(|region, task| {
                let barrier = SyncRegion::Barrier.raw();
                fire!(23: barrier, BEGIN, region, task, NULL);
                fire!(23: barrier, END, region, task, NULL);
                work(Work::Sections, BOTH, task);
                fire!(23: barrier, BEGIN, region, task, NULL);
                fire!(23: barrier, END, NONE, task, NULL);
            });
        });
    });
}

#[test]
fn an_untied_task_whose_end_comes_on_another_thread_ends_at_the_next_switch() {
    let tree = "
        task parallel
          share parallel
            task implicit task
              task task
              task task
                task taskwait";
    isolated(|| {
        expect(&[], tree, || {
            on_worker(|_, implicit| {
                let (untied, next) = (data(), data());
                schedule(implicit, SWITCH, untied);
                std::thread::spawn(move || schedule(untied, COMPLETE, NONE)).join().unwrap();
                schedule(implicit, SWITCH, next);
                sync(SyncRegion::Taskwait, BOTH, next);
                schedule(next, COMPLETE, implicit);
                sync(SyncRegion::ParallelBarrier, BEGIN, implicit);
            });
        });
    });
}

/// Prints what it gets, makes OpenMP calls of its own, and panics at a `scope`.
struct Unruly;

impl ProfilerStubs for Unruly {
    fn name(&self) -> &str {
        "unruly"
    }

    fn mark(&self, _: &Event<'_>) {}

    fn range_push(&self, event: &Event<'_>) {
        work(Work::Sections, BOTH, NONE);
        assert_ne!(event.name(), "scope");
        print!("[{}", event.name());
    }

    fn range_pop(&self, _: &End<'_>) {
        print!("]");
    }
}

fn switch_on_unruly() {
    registry::register(Unruly).unwrap();
    registry::enable("unruly").unwrap();
}

#[test]
fn a_backend_that_calls_openmp_or_panics_harms_nothing() {
    let child = child(|| {
        switch_on_unruly();
        assert!(connect(&[]));
        // The level was too low when the tool started.
        rangemark::set_level(rangemark::Level::High);
        for kind in [Work::Single, Work::Scope, Work::Loop] {
            work(kind, BOTH, NONE);
        }
    });
    assert_eq!(child.env("RANGEMARK_LEVEL", "none").run().stdout, "[single]");
}

#[test]
fn callbacks_from_a_thread_that_is_ending_are_dropped() {
    struct Late;

    impl Drop for Late {
        fn drop(&mut self) {
            work(Work::Single, END, NONE);
            work(Work::Loop, BEGIN, NONE);
        }
    }

    let child = child(|| {
        thread_local!(static LATE: Late = const { Late });
        switch_on_unruly();
        assert!(connect(&[]));
        LATE.with(|_| work(Work::Single, BEGIN, NONE));
    });
    assert_eq!(child.env("RANGEMARK_LEVEL", "high").run().stdout, "[single]");
}

#[test]
fn the_tool_declines_without_a_backend_or_beside_another_tool() {
    let child = child(|| {
        assert!(status().to_string().contains("no runtime has connected"));
        registry::register(Unruly).unwrap();
        assert_eq!(connect(&[]), status().is_connected());
        print!("{}", status());
    });
    for backend in ["", "noop", "none"] {
        assert!(child.env("RANGEMARK_BACKEND", backend).run().stdout.contains("no backend was on"));
    }
    let child = child.env("RANGEMARK_BACKEND", "unruly");
    assert_eq!(child.env("OMP_TOOL_LIBRARIES", " ").run().stdout, "openmp: connected");
    assert!(child.env("OMP_TOOL_LIBRARIES", "libother.so").run().stdout.contains("make way"));
}
