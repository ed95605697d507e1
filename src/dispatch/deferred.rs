//! Ends that arrive from inside a backend. They wait until the thread is out, and are never lost.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::span::Open;
use super::thread;
use crate::busy::{self, Busy};

pub(super) enum Deferred {
    Task(u64),
    Pop,
    Span(Box<Open>),
}

thread_local! {
    /// Empty, and so without an allocation, whenever the thread is outside the crate.
    static WAITING: ManuallyDrop<RefCell<Vec<Deferred>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    /// Pushes that were ignored during this stay inside, and still await their pops.
    static IGNORED_PUSHES: Cell<usize> = const { Cell::new(0) };
}

#[cold]
pub(super) fn ignore_push() {
    IGNORED_PUSHES.set(IGNORED_PUSHES.get() + 1);
    busy::afterwards(catch_up);
}

#[cold]
pub(super) fn defer(end: Deferred) {
    if matches!(end, Deferred::Pop) && IGNORED_PUSHES.get() > 0 {
        IGNORED_PUSHES.set(IGNORED_PUSHES.get() - 1);
        return;
    }
    {
        let _busy = Busy::enter();
        // The list is not borrowed while it grows, since the allocator may come back here.
        let mut waiting = WAITING.with(|waiting| waiting.take());
        waiting.push(end);
        waiting.extend(WAITING.with(|waiting| waiting.take()));
        WAITING.with(|place| place.replace(waiting));
    }
    busy::afterwards(catch_up);
}

fn catch_up() {
    if thread::is_inside() {
        return busy::afterwards(catch_up);
    }
    IGNORED_PUSHES.set(0);
    for end in WAITING.with(|waiting| waiting.take()) {
        match end {
            Deferred::Task(key) => super::range::end_task(key),
            Deferred::Pop => super::range::pop(),
            Deferred::Span(open) => open.end(),
        }
    }
}
