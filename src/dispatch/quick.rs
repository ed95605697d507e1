//! The short way for the common case: a constant name, and one built-in backend that has seen both
//! the site and the thread before. Anything else makes these decline, with nothing changed.

use super::frame::{Frame, Kind};
use super::thread::{self, ID_BLOCK, Thread};
use crate::{Level, Site, backends};

/// Returns the new frame's key.
#[inline(always)]
pub(super) fn begin(kind: Kind, site: &'static Site, level: Level, set: u32) -> Option<u64> {
    thread::quickly(
        #[inline(always)]
        |thread| {
            let key = thread.next_id;
            if set != thread.ready || key % ID_BLOCK == 0 || !has_room(thread) {
                return None;
            }
            let commit = || {
                thread.next_id = key + 1;
                push(thread, Frame { key, site, set, level, kind, quick: true, detail: None });
            };
            backends::quick_begin(set, site, key, commit).then_some(key)
        },
    )
}

/// Ends the innermost range, if `is_it` and it was begun here.
#[inline(always)]
pub(super) fn end(is_it: impl FnOnce(&Frame) -> bool) -> Option<()> {
    thread::quickly(
        #[inline(always)]
        |thread| {
            let &Frame { key, set, site, .. } =
                thread.stack.last().filter(|top| top.quick && is_it(top))?;
            // A quick frame owns nothing.
            std::mem::forget(thread.stack.pop());
            backends::quick_end(set, site, key);
            Some(())
        },
    )
}

/// Notes a push that was filtered out, so that its pop finds it.
#[inline(always)]
pub(super) fn push_filtered() -> Option<()> {
    let frame = || Frame { quick: true, ..Frame::silent(Kind::Push, 0) };
    thread::quickly(|thread| has_room(thread).then(|| push(thread, frame())))
}

#[inline(always)]
fn has_room(thread: &Thread) -> bool {
    thread.stack.len() + 1 < thread.stack.capacity()
}

/// `Vec::push` without its code to grow, which would cost the callers registers.
#[inline(always)]
fn push(thread: &mut Thread, frame: Frame) {
    if thread.stack.len() < thread.stack.capacity() {
        thread.stack.push(frame);
    } else {
        std::mem::forget(frame);
    }
}
