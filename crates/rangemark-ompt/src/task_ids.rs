//! Gives each OpenMP task an id, in the word that the runtime keeps for it.
//!
//! Tasks are told apart by id and not by the word's address, since the runtime moves and copies it.
//! The word is 0 until the task starts or is deferred, and doesn't change once it has started.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rangemark::TaskContext;

use crate::abi::Data;

const STARTED: u64 = 1;
/// The task has an entry in [`CREATORS`].
const DEFERRED: u64 = 2;
const STEP: u64 = 4;
/// Threads take ids in blocks, so that taking one writes nothing shared.
const BLOCK: u64 = STEP << 20;

/// For each target task that has not ended, the range that it was created in.
static CREATORS: Mutex<BTreeMap<u64, TaskContext>> = Mutex::new(BTreeMap::new());

/// A thread's supply of ids.
pub(crate) struct TaskIds {
    next: u64,
}

impl TaskIds {
    pub(crate) const NONE: Self = TaskIds { next: 0 };

    /// Notes that the task is running, and returns its id.
    pub(crate) fn start(&mut self, task: &Data) -> u64 {
        let id = match task.load(Relaxed) {
            0 => self.take(),
            id => id,
        };
        task.store(id | STARTED, Relaxed);
        id | STARTED
    }

    /// Keeps the range that a task is being created in, until [`retire`].
    pub(crate) fn defer(&mut self, task: &Data, creator: TaskContext) {
        let id = self.take() | DEFERRED;
        task.store(id, Relaxed);
        creators().insert(id | STARTED, creator);
    }

    fn take(&mut self) -> u64 {
        static BLOCKS: AtomicU64 = AtomicU64::new(BLOCK);
        if self.next % BLOCK == 0 {
            self.next = BLOCKS.fetch_add(BLOCK, Relaxed);
        }
        self.next += STEP;
        self.next - STEP
    }
}

pub(crate) fn has_started(task: &Data) -> bool {
    task.load(Relaxed) & STARTED != 0
}

/// What [`TaskIds::defer`] was given.
pub(crate) fn creator(id: u64) -> Option<TaskContext> {
    (id & DEFERRED != 0).then(|| creators().get(&id).cloned())?
}

/// Forgets a task that has ended, or was cancelled before it started.
pub(crate) fn retire(id: u64) {
    if id & DEFERRED != 0 {
        creators().remove(&(id | STARTED));
    }
}

fn creators() -> MutexGuard<'static, BTreeMap<u64, TaskContext>> {
    CREATORS.lock().unwrap_or_else(PoisonError::into_inner)
}
