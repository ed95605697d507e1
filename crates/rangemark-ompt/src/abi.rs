//! The types and numbers of `omp-tools.h` that are not kinds of range. A test checks them against it.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;

/// `ompt_data_t`: a word that the runtime keeps for the tool in each region and task. It starts as
/// 0, and the runtime may copy it elsewhere. The runtime's own synchronisation orders its uses.
pub(crate) type Data = AtomicU64;

pub(crate) type Address = *const c_void;
pub(crate) type Lookup = unsafe extern "C" fn(name: *const c_char) -> Option<SetCallback>;
pub(crate) type SetCallback = unsafe extern "C" fn(event: Event, callback: Address) -> c_int;

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub(crate) struct Tool {
    pub initialize: unsafe extern "C" fn(Lookup, c_int, Address) -> c_int,
    pub finalize: extern "C" fn(Address),
    pub data: Data,
}

/// `ompt_callbacks_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum Event {
    ParallelBegin = 3,
    ParallelEnd = 4,
    TaskCreate = 5,
    TaskSchedule = 6,
    ImplicitTask = 7,
    Target = 8,
    TargetDataOp = 9,
    TargetSubmit = 10,
    Work = 20,
    SyncRegion = 23,
    Reduction = 31,
    TargetEmi = 33,
    TargetDataOpEmi = 34,
    TargetSubmitEmi = 35,
}

/// The least answer of `ompt_set_callback` with which the callback is ever called.
pub(crate) const SET_SOMETIMES: c_int = 3;

pub(crate) const PARALLEL_LEAGUE: c_int = 0x4000_0000;
pub(crate) const TASK_INITIAL: c_int = 1;
pub(crate) const TASK_TARGET: c_int = 8;

pub(crate) const TASK_COMPLETE: c_int = 1;
pub(crate) const TASK_YIELD: c_int = 2;
pub(crate) const TASK_CANCEL: c_int = 3;
pub(crate) const TASK_DETACH: c_int = 4;
pub(crate) const TASK_SWITCH: c_int = 7;
