//! The lock for process-wide tables, off the hot path.
//!
//! Holding one makes the thread [`Busy`], and `fork` waits until no thread holds or awaits one, so
//! a child never inherits a lock whose owner is gone.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::{Mutex, MutexGuard};

use crate::busy::Busy;

/// How many locks are held or awaited, or `FORKING`. Each `Release` that gives it up pairs with
/// the `Acquire` that takes it next.
static USERS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;

pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Lock(Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> Guard<'_, T> {
        let (_busy, _user) = (Busy::enter(), User::enter());
        Guard { inner: self.0.lock(), _user, _busy }
    }
}

/// `OnceLock::get_or_init` with the guarantees of a [`Lock`].
#[inline]
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let (_busy, _user) = (Busy::enter(), User::enter());
        cell.get_or_init(make)
    })
}

/// The fields drop in this order.
pub(crate) struct Guard<'a, T> {
    inner: MutexGuard<'a, T>,
    _user: User,
    _busy: Busy,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

struct User;

impl User {
    fn enter() -> Self {
        while USERS.fetch_update(Acquire, Relaxed, |users| users.checked_add(1)).is_err() {
            std::thread::yield_now();
        }
        User
    }
}

impl Drop for User {
    fn drop(&mut self) {
        USERS.fetch_sub(1, Release);
    }
}

/// Keeps every lock free until [`after_fork`]. It gives up after a second, since the forking thread
/// may itself hold one, as when a tool forks while it loads.
pub(crate) fn before_fork() {
    for _ in 0..10_000 {
        if USERS.compare_exchange(0, FORKING, Acquire, Relaxed).is_ok() {
            FORKER.set(true);
            return;
        }
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
}

/// Lets threads lock again. Returns whether every lock was free at the fork.
pub(crate) fn after_fork() -> bool {
    let all_free = FORKER.take();
    if all_free {
        USERS.store(0, Release);
    }
    all_free
}

thread_local! {
    /// Whether it was this thread that set `FORKING`.
    static FORKER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}
