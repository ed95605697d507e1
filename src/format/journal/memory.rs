//! The memory behind the journal: a mapping of its file, which outlives a crash.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memmap2::{MmapOptions, MmapRaw};

use super::{Chunk, Header};
use crate::base::sys::{self, PrivateFile};
use crate::format::record;

/// Types that are nothing but `AtomicU64`s.
///
/// # Safety
/// Any words must be a valid value, and all access must be atomic.
pub(crate) unsafe trait Words: Sync + Sized {}

// SAFETY: it is `repr(C)`, and all its fields are `AtomicU64`s or arrays of them.
unsafe impl Words for Chunk {}
// SAFETY: as above.
unsafe impl Words for Header {}

/// Zeroed words that stay at their address until this drops.
pub(crate) struct Region {
    start: NonNull<AtomicU64>,
    bytes: usize,
    /// One of the two owns the words.
    #[cfg_attr(windows, expect(dead_code, reason = "only Unix detaches it"))]
    mapping: Option<MmapRaw>,
    _heap: Vec<AtomicU64>,
}

// SAFETY: the region is only ever seen as atomics.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    #[cfg(any(feature = "cli-support", windows))]
    pub(crate) fn on_heap(bytes: usize) -> Self {
        let _heap: Vec<_> = (0..bytes / 8).map(|_| AtomicU64::new(0)).collect();
        Region { start: NonNull::from(_heap.as_slice()).cast(), bytes, mapping: None, _heap }
    }

    /// Memory that goes back to the system when this drops.
    pub(crate) fn anonymous(bytes: usize) -> io::Result<Self> {
        Region::of(MmapOptions::new().len(bytes).map_anon()?.into())
    }

    /// All of a file that is open for writing.
    #[cfg(any(feature = "cli-support", windows))]
    pub(crate) fn of_file(file: &std::fs::File) -> io::Result<Self> {
        Region::of(MmapRaw::map_raw(file)?)
    }

    fn of(mapping: MmapRaw) -> io::Result<Self> {
        let start = NonNull::new(mapping.as_mut_ptr()).ok_or(io::ErrorKind::InvalidData)?.cast();
        Ok(Region { start, bytes: mapping.len(), mapping: Some(mapping), _heap: Vec::new() })
    }

    /// Adds `bytes` to the file at `offset`, its end, and maps them.
    pub(crate) fn extend(file: &PrivateFile, offset: u64, bytes: usize) -> io::Result<Self> {
        let zeros = vec![0; bytes];
        let mapping = file.with(|file| {
            // Writing first makes a full disk an error here, and not a signal at some later store.
            sys::write_at(file, &zeros, offset)?;
            MmapOptions::new().offset(offset).len(bytes).map_raw(file)
        })?;
        Region::of(mapping)
    }

    /// Lets go of the file, though threads still hold chunks here. They find them zeroed, which
    /// is to say sealed. That can happen between any two of a thread's loads, so what it reads from its
    /// own chunk may be cut short by zeros.
    ///
    /// Windows can't replace a mapping in one step, so there it lasts until they let go.
    pub(crate) fn detach(&self) {
        #[cfg(unix)]
        if self.mapping.is_some() {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let kind = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
            // SAFETY: this replaces our own mapping in one step, by memory that is as accessible.
            unsafe { libc::mmap(self.start.as_ptr().cast(), self.bytes, access, kind, -1, 0) };
        }
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the region is this long, aligned and initialised, for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.bytes / 8) }
    }

    /// The region as so many values, each of which keeps it alive.
    pub(crate) fn split<T: Words>(self: &Arc<Self>) -> impl Iterator<Item = Part<T>> + use<T> {
        let offsets = (0..self.bytes / size_of::<T>()).map(|index| index * size_of::<T>());
        let region = Arc::clone(self);
        offsets.map(move |offset| Part { region: Arc::clone(&region), offset, of: PhantomData })
    }
}

/// A value inside a region.
pub(crate) struct Part<T> {
    region: Arc<Region>,
    offset: usize,
    of: PhantomData<T>,
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        Part { region: Arc::clone(&self.region), ..*self }
    }
}

impl<T: Words> Deref for Part<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: `split` put the whole value inside the region, at a multiple of eight.
        unsafe { self.region.start.byte_add(self.offset).cast().as_ref() }
    }
}

/// A thread's current chunk, one load away.
pub(crate) struct Current {
    /// Points into `keep`, or else at `SEALED`.
    chunk: Cell<*const Chunk>,
    /// A copy of that chunk's.
    base: Cell<u64>,
    keep: Cell<Option<Arc<Region>>>,
}

/// Stands in for no chunk, which spares each record a test.
// SAFETY: a chunk is only atomics, for which zeros are valid.
static SEALED: Chunk = unsafe { std::mem::zeroed() };

impl Current {
    pub(crate) const fn none() -> Self {
        Current { chunk: Cell::new(&raw const SEALED), base: Cell::new(0), keep: Cell::new(None) }
    }

    pub(crate) fn replace(&self, chunk: Option<Part<Chunk>>) -> Option<Part<Chunk>> {
        let previous = self.chunk.replace(chunk.as_deref().unwrap_or(&SEALED));
        self.base.set(chunk.as_deref().map_or(0, Chunk::base));
        let region = self.keep.replace(chunk.map(|chunk| chunk.region))?;
        Some(Part { offset: previous.addr() - region.start.addr().get(), region, of: PhantomData })
    }

    /// Appends a record stamped with the clock's reading `now`, if the chunk has room. `first` is the
    /// record's first word without the time.
    #[inline(always)]
    pub(crate) fn append(&self, now: u64, first: u64, rest: [&[u64]; 3]) -> bool {
        let Some(first) = record::stamp(first, now.wrapping_sub(self.base.get())) else {
            return false;
        };
        // SAFETY: the chunk is static or `keep` holds it, and nothing here can reach `replace`.
        unsafe { &*self.chunk.get() }.append(first, rest)
    }

    /// Where the next record goes.
    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        // SAFETY: as in `append`.
        unsafe { &*self.chunk.get() }.position()
    }

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        // SAFETY: as in `append`.
        !unsafe { &*self.chunk.get() }.is_sealed()
    }
}
