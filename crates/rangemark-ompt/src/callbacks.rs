//! The functions that the runtime calls. Each reads its arguments and tells the thread's timeline.
//!
//! Their signatures are those of `omp-tools.h`. None unwinds: `timeline::with` catches panics.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::TaskContext;

use crate::abi::{self, Address, Data};
use crate::construct::Construct;
use crate::timeline;
use crate::{DataOp, Endpoint, Region, SyncRegion, Target, Work};

/// Where the runtime's own code lies. Empty if that is not known.
pub(crate) static RUNTIME_CODE: OnceLock<Range<usize>> = OnceLock::new();

/// A pointer to an `ompt_data_t`, which is valid through the call or null.
type Slot<'a> = Option<&'a Data>;

fn value(slot: Slot<'_>) -> u64 {
    slot.map_or(0, |data| data.load(Relaxed))
}

pub(crate) extern "C" fn parallel_begin(
    _task: Slot<'_>,
    _frame: Address,
    region: Slot<'_>,
    _threads: u32,
    flags: c_int,
    code: Address,
) {
    let context = timeline::with(|timeline| {
        // LLVM makes regions of its own: one inside each team of a league, and one for the helper
        // threads of `target nowait`, which lasts until exit.
        let from_runtime = RUNTIME_CODE.get().is_some_and(|own| own.contains(&code.addr()));
        if (code.is_null() && timeline.is_in_league()) || (from_runtime && timeline.is_empty()) {
            timeline.begin_hidden_region();
            return 0;
        }
        timeline.begin_region(flags & abi::PARALLEL_LEAGUE != 0).expose_provenance() as u64
    });
    region.inspect(|region| region.store(context.unwrap_or(0), Relaxed));
}

pub(crate) extern "C" fn parallel_end(_: Slot<'_>, _: Slot<'_>, _flags: c_int, _: Address) {
    timeline::with(timeline::Timeline::end_region);
}

pub(crate) extern "C" fn implicit_task(
    endpoint: u32,
    region: Slot<'_>,
    task: Slot<'_>,
    _threads: u32,
    index: u32,
    flags: c_int,
) {
    let Some(task) = task else { return };
    timeline::with(|timeline| {
        let endpoint = Endpoint::from_raw(endpoint);
        if endpoint.begins() {
            let context = ptr::with_exposed_provenance::<TaskContext>(value(region) as usize);
            // SAFETY: the word is 0 or what `parallel_begin` stored. That context lives until the
            // region ends, which is after each of its implicit tasks has begun.
            let context = unsafe { context.as_ref() };
            timeline.begin_implicit_task(task, context, index, flags & abi::TASK_INITIAL != 0);
        }
        if endpoint.ends() {
            timeline.end_implicit_task(task.load(Relaxed));
        }
    });
}

pub(crate) extern "C" fn work(
    kind: u32,
    endpoint: u32,
    _region: Slot<'_>,
    task: Slot<'_>,
    _count: u64,
    _: Address,
) {
    let kind = Work::from_raw(kind);
    construct(Construct::Work(kind), endpoint, value(task), || kind.begin());
}

pub(crate) extern "C" fn sync_region(
    kind: u32,
    endpoint: u32,
    region: Slot<'_>,
    task: Slot<'_>,
    code: Address,
) {
    let (kind, task) = (SyncRegion::from_raw(kind), value(task));
    // Older runtimes have no kind for the closing barrier. On a worker it has no code address, and
    // its end has no region.
    let maybe_closing = matches!(kind, SyncRegion::Barrier | SyncRegion::ImplicitBarrier);
    let closing = matches!(kind, SyncRegion::ParallelBarrier | SyncRegion::TeamsBarrier)
        || (maybe_closing && code.is_null());
    timeline::with(|timeline| {
        let endpoint = Endpoint::from_raw(endpoint);
        if endpoint.begins() && !(closing && timeline.go_idle(task)) {
            timeline.begin(Construct::Sync(kind), task, || kind.begin());
        }
        if endpoint.ends() {
            timeline.end(Construct::Sync(kind), task);
            if maybe_closing && region.is_some() {
                timeline.wake(task);
            }
        }
    });
}

pub(crate) extern "C" fn task_create(
    _parent: Slot<'_>,
    _frame: Address,
    task: Slot<'_>,
    flags: c_int,
    _has_dependences: c_int,
    _: Address,
) {
    if let Some(task) = task.filter(|_| flags & abi::TASK_TARGET != 0) {
        timeline::with(|timeline| timeline.defer_target_task(task));
    }
}

pub(crate) extern "C" fn task_schedule(prior: Slot<'_>, status: c_int, next: Slot<'_>) {
    timeline::with(|timeline| match (status, next) {
        (abi::TASK_SWITCH | abi::TASK_YIELD, Some(next)) => timeline.switch(value(prior), next),
        (abi::TASK_COMPLETE | abi::TASK_CANCEL | abi::TASK_DETACH, _) => {
            timeline.end_explicit_task(value(prior));
        }
        _ => {}
    });
}

pub(crate) extern "C" fn target(
    kind: u32,
    endpoint: u32,
    device: c_int,
    _task: Slot<'_>,
    _target_task: Slot<'_>,
    _target: Slot<'_>,
    _: Address,
) {
    let kind = Target::from_raw(kind);
    construct(Construct::Target(kind), endpoint, 0, || kind.begin(device));
}

pub(crate) extern "C" fn data_op(
    endpoint: u32,
    _target_task: Slot<'_>,
    _target: Slot<'_>,
    _id: Address,
    kind: u32,
    _source: Address,
    from: c_int,
    _destination: Address,
    to: c_int,
    bytes: usize,
    _: Address,
) {
    let kind = DataOp::from_raw(kind);
    construct(Construct::DataOp(kind), endpoint, 0, || kind.begin(bytes, from, to));
}

pub(crate) extern "C" fn submit(endpoint: u32, _target: Slot<'_>, _id: Address, teams: u32) {
    construct(Construct::Submit, endpoint, 0, || Region::begin_submit(teams));
}

/// OpenMP 5.0's form of [`target`].
pub(crate) extern "C" fn old_target(
    kind: u32,
    endpoint: u32,
    device: c_int,
    task: Slot<'_>,
    _target: u64,
    code: Address,
) {
    target(kind, endpoint, device, task, None, None, code);
}

/// OpenMP 5.0's form of [`data_op`], which has no end.
pub(crate) extern "C" fn old_data_op(
    _target: u64,
    _id: u64,
    kind: u32,
    source: Address,
    from: c_int,
    destination: Address,
    to: c_int,
    bytes: usize,
    code: Address,
) {
    let both = Endpoint::BeginEnd.raw();
    data_op(both, None, None, ptr::null(), kind, source, from, destination, to, bytes, code);
}

/// OpenMP 5.0's form of [`submit`], which has no end.
pub(crate) extern "C" fn old_submit(_target: u64, _id: u64, teams: u32) {
    submit(Endpoint::BeginEnd.raw(), None, ptr::null(), teams);
}

fn construct(
    construct: Construct,
    endpoint: u32,
    task: u64,
    begin: impl FnOnce() -> rangemark::Task,
) {
    timeline::with(|timeline| {
        let endpoint = Endpoint::from_raw(endpoint);
        if endpoint.begins() {
            timeline.begin(construct, task, begin);
        }
        if endpoint.ends() {
            timeline.end(construct, task);
        }
    });
}
