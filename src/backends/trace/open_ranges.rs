//! The ranges that a thread has open in its recording. A ring needs them for the trigger, and repeats
//! them in each chunk so that they outlast their begins.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::journal::Chunk;
use crate::format::record::{self, Record, kind};

/// What the `STILL_OPEN` records may take of a chunk, in words.
const MAX_CARRIED: usize = 1024;

/// The most that one range's begin keeps, in words.
const MAX_COPY: usize = 128;

/// What a `STILL_OPEN` record takes besides the copy.
const OVERHEAD: usize = 4;

/// So many ranges can be open before the list allocates.
const RESERVED: usize = 64;

#[derive(Clone, Copy)]
struct OpenRange {
    began: u64,
    /// Where the thread's chunk has its begin, or a copy. Past the end if it has none.
    at: usize,
}

/// Outermost first.
pub(super) struct OpenRanges(UnsafeCell<Vec<OpenRange>>);

impl OpenRanges {
    pub(super) const fn new() -> Self {
        OpenRanges(UnsafeCell::new(Vec::new()))
    }

    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&mut Vec<OpenRange>) -> R) -> R {
        // SAFETY: only this file passes `work`, and none comes back here: the thread is busy, so an
        // allocator's or a signal handler's annotations are ignored.
        work(unsafe { &mut *self.0.get() })
    }

    pub(super) fn push(&self, began: u64, at: usize) {
        self.with(|open| open.push(OpenRange { began, at }));
    }

    /// As `push`, if the list need not grow.
    #[inline(always)]
    pub(super) fn try_push(&self, began: u64, at: usize) -> bool {
        self.with(|open| {
            let has_room = open.len() < open.capacity();
            if has_room {
                open.push(OpenRange { began, at });
            }
            has_room
        })
    }

    /// When the innermost range began.
    #[inline(always)]
    pub(super) fn innermost(&self) -> Option<u64> {
        self.with(|open| open.last().map(|range| range.began))
    }

    #[inline(always)]
    pub(super) fn pop(&self) {
        self.with(Vec::pop);
    }

    pub(super) fn restart(&self) {
        self.with(|open| *open = Vec::with_capacity(RESERVED));
    }

    pub(super) fn free(&self) {
        self.with(std::mem::take);
    }

    /// Repeats the ranges of the thread's chunk `from` in its next one. When room is short, the outer ones
    /// lose their fields, and then the inner ones their names.
    pub(super) fn carry(&self, from: &Chunk, to: &Chunk, now: u64) {
        let (end, mut buffer) = (to.len() + MAX_CARRIED, [0; MAX_COPY]);
        let append = |details: [u64; 2], copy: [&[u64]; 3]| {
            let len = copy.iter().map(|run| run.len() as u64).sum();
            let [first, second] = Record::new(kind::STILL_OPEN, &details).head_with(len);
            let first = record::stamp(first, now.wrapping_sub(to.base())).unwrap_or(first);
            to.append(first, [&[second], &details, copy[0], copy[1], copy[2]]);
        };
        self.with(|open| {
            let count = open.len();
            for (depth, range) in open.iter_mut().enumerate() {
                let room = end.saturating_sub(to.len() + 2 * OVERHEAD);
                let plenty = room.saturating_sub((count - depth - 1) * (OVERHEAD + 1));
                let at = std::mem::replace(&mut range.at, usize::MAX);
                let details = [range.began, depth as u64];
                match begin_at(from, at, &mut buffer).filter(|_| room > 0) {
                    Some(begin) => {
                        range.at = to.len() + OVERHEAD;
                        let packed = begin.within(plenty).packed;
                        let packed = if packed.shape.has_fields() {
                            packed
                        } else {
                            begin.packed.name_only()
                        };
                        let begin = Record { packed, ..begin }.within(room);
                        match begin.as_word() {
                            Some(word) => append(details, [&[word], &[], &[]]),
                            None => {
                                append(details, [&begin.head(), begin.details, begin.packed.words])
                            }
                        }
                    }
                    // Only the innermost gets a record. From its depth, the reader adds placeholders for
                    // those around it.
                    None if depth + 1 == count => append(details, [&[]; 3]),
                    None => {}
                }
            }
        });
    }
}

/// Reads a begin's record, or as much of it as the buffer holds.
fn begin_at<'a>(chunk: &Chunk, at: usize, buffer: &'a mut [u64; MAX_COPY]) -> Option<Record<'a>> {
    let words = chunk.all().get(at..)?;
    let len = record::len_of(words.first()?.load(Relaxed));
    buffer.iter_mut().zip(words).take(len).for_each(|(place, word)| *place = word.load(Relaxed));
    Record::from_front(&mut buffer[..len.min(MAX_COPY)])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::format::journal::{Owner, Region};
    use crate::model::Value;
    use crate::model::packer::{Packer, Raw};

    /// A recording that finishes turns its chunks to zeros, perhaps while a thread copies from one.
    #[test]
    fn a_begin_that_is_cut_short_by_zeros_is_carried_as_a_whole_record() {
        for name in ["short".to_owned(), "long".repeat(MAX_COPY * 2)] {
            let mut packer = Packer::new();
            packer.name(&name);
            packer.keyed("key", Raw::Value(Value::Text("some text")));
            let begin = Record { packed: packer.packed(), ..Record::new(kind::BEGIN, &[]) };
            let [first, second] = begin.head();
            for intact in 0..=record::len_of(first) {
                let region = Arc::new(Region::anonymous(2 * size_of::<Chunk>()).unwrap());
                let chunks = Vec::from_iter(region.split::<Chunk>());
                chunks.iter().for_each(|it| it.open(Owner { thread: 1, system_id: 1 }, 1, 0));
                assert!(chunks[0].append(first, [&[second], begin.packed.words]));
                chunks[0].all()[intact..].iter().for_each(|word| word.store(0, Relaxed));

                let open = OpenRanges::new();
                open.push(7, 0);
                open.carry(&chunks[0], &chunks[1], 9);
                let words = Vec::from_iter(chunks[1].all().iter().map(|word| word.load(Relaxed)));
                let mut rest = &words[..];
                let (_, carried) = Record::take(&mut rest).unwrap();
                assert_eq!((carried.kind, carried.detail(0), rest.len()), (kind::STILL_OPEN, 7, 0));
            }
        }
    }
}
