//! Tasks, pushes and pops: tries the quick path, and otherwise takes the general one.

use super::admit::{admit, unlikely};
use super::arg::Arg;
use super::call::Call;
use super::deferred::{self, Deferred};
use super::frame::Kind;
use super::label::Name;
use super::quick;
use super::thread::{self, Thread};
use crate::gate::{ASK, COMPILED_IN, WORDS};
use crate::{Level, Site};

/// Returns the task's key, or 0 if it did not fire.
#[inline(always)]
pub(crate) fn begin_task(call: Call<'_>) -> u64 {
    match call.plain_name() {
        Some(name) => begin_plain_task(call.site, call.level, name),
        None => begin(Kind::Task, &call),
    }
}

#[inline(always)]
pub(crate) fn push(call: Call<'_>) {
    match call.plain_name() {
        Some(name) => push_plain(call.site, call.level, name),
        None => drop(begin(Kind::Push, &call)),
    }
}

#[inline(never)]
fn begin_plain_task(site: &'static Site, level: Level, name: &'static str) -> u64 {
    quick::begin(Kind::Task, site, level, WORDS.word(level as usize))
        .unwrap_or_else(|| begin_plain(site, level, name, Kind::Task))
}

#[inline(never)]
fn push_plain(site: &'static Site, level: Level, name: &'static str) {
    if quick::begin(Kind::Push, site, level, WORDS.word(level as usize)).is_none() {
        begin_plain(site, level, name, Kind::Push);
    }
}

/// Where domains have levels of their own, the quick path gets a second try with the answer.
#[inline(never)]
fn begin_plain(site: &'static Site, level: Level, name: &'static str, kind: Kind) -> u64 {
    if WORDS.word(level as usize) == ASK {
        match admit(site, level, None) {
            0 => return filtered(kind),
            set => {
                if let Some(key) = quick::begin(kind, site, level, set) {
                    return key;
                }
            }
        }
    }
    begin(kind, &Call::new(site, level, Name::Constant(name)))
}

#[inline(never)]
fn begin(kind: Kind, call: &Call<'_>) -> u64 {
    call.fire(|thread, set, detail| thread.begin(kind, (call.site, call.level, set), detail))
        .unwrap_or_else(|| filtered(kind))
}

#[inline]
fn filtered(kind: Kind) -> u64 {
    if kind == Kind::Push {
        push_filtered();
    }
    0
}

/// Whether any thread can have a range open.
#[inline(always)]
pub(crate) fn ever_open() -> bool {
    let open = COMPILED_IN && WORDS.ever_open();
    if open {
        unlikely();
    }
    open
}

/// Takes the place of a push that did not fire, so that its pop doesn't end another.
#[inline(always)]
pub fn push_filtered() {
    #[inline(never)]
    fn note() {
        if quick::push_filtered().is_none() {
            note_slowly();
        }
    }

    #[inline(never)]
    fn note_slowly() {
        if thread::is_inside() {
            return deferred::ignore_push();
        }
        thread::with(|thread| {
            thread.begin(Kind::Push, (&crate::site::ANONYMOUS, Level::None, 0), None)
        });
    }

    if ever_open() {
        note();
    }
}

#[inline(never)]
pub(crate) fn end_task(key: u64) {
    #[inline(never)]
    fn slowly(key: u64) {
        if thread::with(|thread| thread.end_task(key)).is_none() && thread::is_inside() {
            deferred::defer(Deferred::Task(key));
        }
    }

    if quick::end(|top| top.key == key).is_none() {
        slowly(key);
    }
}

#[inline(never)]
pub(crate) fn pop() {
    #[inline(never)]
    fn slowly() {
        if thread::with(Thread::pop).is_none() && thread::is_inside() {
            deferred::defer(Deferred::Pop);
        }
    }

    if quick::end(|top| top.kind == Kind::Push).is_none() {
        slowly();
    }
}

/// Adds fields to an open task, for its end to carry.
#[inline(never)]
pub(crate) fn record(key: u64, args: &[Arg<'_>]) {
    let Some(mut scratch) = thread::with(Thread::new_detail) else { return };
    scratch.late.extend(args);
    thread::with(|thread| {
        if let Some(index) = thread.find_task(key) {
            thread.stack[index].detail_mut().late.merge(&scratch.late);
        }
        thread.recycle(Some(scratch));
    });
}
