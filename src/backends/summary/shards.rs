//! Each thread's own figures, and their sum.
//!
//! A shard's lock is its thread's alone, except while the figures are being read.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::tree::Tree;
use super::walker::Walker;
use crate::busy::Busy;
use crate::clock::{self, Reading};
use crate::lock::Lock;
use crate::summary::Summary;
use crate::{local, sys};

#[derive(Default)]
pub(super) struct Shard {
    pub tree: Tree,
    pub walker: Walker,
    /// The node for a site with a constant name, by its parent node and its address.
    pub by_site: FxHashMap<(u32, usize), u32>,
}

/// Apart from its neighbours in the cache.
#[derive(Default)]
#[repr(align(128))]
struct Shared(Mutex<Shard>);

struct All {
    began: Reading,
    live: FxHashMap<u64, Arc<Shared>>,
    /// The sum of the threads that have ended.
    ended: Tree,
}

static ALL: Lock<Option<All>> = Lock::new(None);

thread_local! {
    static OWN: ManuallyDrop<RefCell<Option<Arc<Shared>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn all<R>(work: impl FnOnce(&mut All) -> R) -> R {
    let start =
        || All { began: Reading::now(), live: FxHashMap::default(), ended: Tree::default() };
    work(ALL.lock().get_or_insert_with(start))
}

pub(super) fn start() {
    all(|_| ());
}

/// Lends this thread's shard, if it has one.
#[inline(always)]
pub(super) fn existing<R>(work: impl FnOnce(&mut Shard) -> R) -> Option<R> {
    local::with(
        &OWN,
        #[inline(always)]
        |own| Some(work(&mut own.try_borrow_mut().ok()?.as_ref()?.0.lock())),
    )
}

/// Lends this thread's shard, which it makes if need be.
#[inline]
pub(super) fn with(work: impl FnOnce(&mut Shard)) {
    let _busy = Busy::enter();
    let is_new = OWN.with(|own| own.try_borrow().is_ok_and(|own| own.is_none()));
    if is_new && !crate::gate::is_abandoned() && sys::Owner::Summary.at_thread_exit(retire) {
        let shared = Arc::<Shared>::default();
        all(|all| all.live.insert(sys::thread_number(), Arc::clone(&shared)));
        OWN.with(|own| own.replace(Some(shared)));
    }
    existing(work);
}

fn retire() {
    let _busy = Busy::enter();
    if let Some(shared) = OWN.with(|own| own.take()) {
        all(|all| {
            all.live.remove(&sys::thread_number());
            add(&mut all.ended, &shared);
        });
    }
}

fn add(sum: &mut Tree, shared: &Shared) {
    let shard = shared.0.lock();
    let nodes = sum.absorb(&shard.tree);
    shard.walker.add_open(sum, clock::now(), |node| nodes[node as usize]);
}

/// The figures so far. `None` if the backend was never on in this process.
pub(crate) fn sum() -> Option<Summary> {
    let _busy = Busy::enter();
    // A signal handler that calls `exit` may have interrupted this thread inside its own shard.
    OWN.with(|own| own.try_borrow().map(drop)).ok()?;
    let mut sum = Tree::default();
    let began = ALL.lock().as_ref().map(|all| {
        sum.absorb(&all.ended);
        all.live.values().for_each(|shared| add(&mut sum, shared));
        all.began
    })?;
    let nanos_per_tick = began.later().nanos_per_tick_since(began);
    Some(sum.summary(nanos_per_tick, cost() * nanos_per_tick))
}

/// What a begin and an end take here, in ticks: two reads of the clock, and half as much again.
fn cost() -> f64 {
    const READS: u64 = 64;
    let time = |_| {
        let start = clock::now();
        (0..READS).map(|_| clock::now()).max().unwrap_or(start).saturating_sub(start)
    };
    (0..8).map(time).min().unwrap_or(0) as f64 / READS as f64 * 3.0
}

/// The child counts from nothing. The old shards' locks may be held by threads that are gone.
pub(super) fn after_fork() {
    OWN.with(|own| own.try_borrow_mut().map(|mut own| std::mem::forget(own.take())).ok());
    if !crate::gate::is_abandoned() {
        std::mem::forget(ALL.lock().take());
    }
}
