//! ITT's tasks, regions, frames, events and markers.
//!
//! A recording takes events as they happen. So the `_ex` forms, which bring a time from a clock of the
//! program's, count as happening when they are called.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::__cli::foreign::Table;
use rangemark::Field;

use super::abi::{DomainArg, Id, NameArg};
use crate::names::{Cache, Domain, Name, Protocol};
use crate::spans::{self, Key, Kind};
use crate::{openmp, tasks, text};

/// An `__itt_clock_domain *`.
pub(super) type Clock = *const c_void;

pub(super) extern "C" fn task_begin(domain: DomainArg, id: Id, _parent: Id, name: NameArg) {
    begin(domain.get(), id, name.get());
}

pub(super) extern "C" fn task_begin_ex(
    domain: DomainArg,
    _: Clock,
    _time: u64,
    id: Id,
    parent: Id,
    name: NameArg,
) {
    task_begin(domain, id, parent, name);
}

pub(super) extern "C" fn task_begin_fn(domain: DomainArg, id: Id, _: Id, function: *const c_void) {
    begin(domain.get(), id, name_of(function));
}

pub(super) extern "C" fn task_begin_fn_ex(
    domain: DomainArg,
    _: Clock,
    _time: u64,
    id: Id,
    parent: Id,
    function: *const c_void,
) {
    task_begin_fn(domain, id, parent, function);
}

#[inline(always)]
fn begin(domain: &Domain, id: Id, name: &Name) {
    let label = name.label(domain);
    tasks::push(domain, id.digest(), || label.begin(None, &[]));
}

/// A function's symbol if it is exported, and otherwise its address.
fn name_of(function: *const c_void) -> &'static Name {
    static NAMES: Table<&Name> = Table::with_room_for(8192);
    NAMES.get(function.addr(), b"").unwrap_or_else(|| {
        let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: the call only compares the address, and leaves null or a C string as the symbol.
        let symbol = unsafe {
            libc::dladdr(function, found.as_mut_ptr());
            text::narrow(found.assume_init().dli_sname)
        };
        let name = if symbol.is_empty() { format!("{function:p}").into() } else { symbol };
        let name = Name::registered(&name);
        NAMES.get_or_make(function.addr(), b"", || name).unwrap_or(name)
    })
}

pub(super) extern "C" fn task_end(domain: DomainArg) {
    tasks::pop(domain.get());
}

pub(super) extern "C" fn task_end_ex(domain: DomainArg, _: Clock, _time: u64) {
    task_end(domain);
}

fn begin_span(kind: Kind, domain: &Domain, id: Id, name: &Name) {
    spans::begin((kind, domain.id, id.0), || name.label(domain).span(None, &[]));
}

pub(super) extern "C" fn task_begin_overlapped(domain: DomainArg, id: Id, _: Id, name: NameArg) {
    begin_span(Kind::OverlappedTask, domain.get(), id, name.get());
}

pub(super) extern "C" fn task_begin_overlapped_ex(
    domain: DomainArg,
    _: Clock,
    _time: u64,
    id: Id,
    parent: Id,
    name: NameArg,
) {
    task_begin_overlapped(domain, id, parent, name);
}

pub(super) extern "C" fn task_end_overlapped(domain: DomainArg, id: Id) {
    spans::end((Kind::OverlappedTask, domain.get().id, id.0));
}

pub(super) extern "C" fn task_end_overlapped_ex(domain: DomainArg, _: Clock, _time: u64, id: Id) {
    task_end_overlapped(domain, id);
}

pub(super) extern "C" fn region_begin(domain: DomainArg, id: Id, _parent: Id, name: NameArg) {
    begin_span(Kind::Region, domain.get(), id, name.get());
}

pub(super) extern "C" fn region_end(domain: DomainArg, id: Id) {
    spans::end((Kind::Region, domain.get().id, id.0));
}

fn frame() -> &'static Name {
    static NAME: Cache<Name> = Cache::new();
    NAME.get_or(|| Name::registered("frame"))
}

pub(super) extern "C" fn frame_begin_v3(domain: DomainArg, id: Option<&Id>) {
    begin_span(Kind::Frame, domain.get(), id.copied().unwrap_or_default(), frame());
}

/// With no id it ends the current frame, which may have begun with one.
pub(super) extern "C" fn frame_end_v3(domain: DomainArg, id: Option<&Id>) {
    let domain = domain.get().id;
    if !spans::end((Kind::Frame, domain, id.copied().unwrap_or_default().0)) && id.is_none() {
        spans::end_any(Kind::Frame, domain);
    }
}

/// A frame that is already over becomes a mark, with its duration as a field.
pub(super) extern "C" fn frame_submit_v3(domain: DomainArg, _: Option<&Id>, begin: u64, end: u64) {
    const NOW: u64 = u64::MAX;
    let domain = domain.get();
    // These repeat the parallel regions and barriers that an OpenMP runtime reports to its tool.
    if !(openmp::is_tool() && domain.name.contains("$omp$")) {
        let end = if end == NOW { get_timestamp() } else { end };
        frame().label(domain).mark(None, &[Field::new("duration_ns", end.saturating_sub(begin))]);
    }
}

pub(super) extern "C" fn get_timestamp() -> u64 {
    let mut now = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a `timespec`, for which zeroes are valid too.
    let now = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, now.as_mut_ptr());
        now.assume_init()
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The events' names, by their handles.
static EVENTS: Table<&Name> = Table::with_room_for(8192);

pub(super) unsafe extern "C" fn event_create(name: *const c_char, len: c_int) -> c_int {
    static HANDLES: Table<c_int> = Table::with_room_for(8192);
    static NEXT: AtomicI32 = AtomicI32::new(1);
    let len = if len > 0 { len as usize } else { text::MAX_LEN };
    // SAFETY: ITT passes so many bytes, or a C string.
    let name = Name::registered(&unsafe { text::counted(name, len) });
    let event = HANDLES.get_or_make(0, name.text.as_bytes(), || NEXT.fetch_add(1, Relaxed));
    event.inspect(|&event| _ = EVENTS.get_or_make(event as usize, b"", || name)).unwrap_or(0)
}

fn event_key(event: c_int) -> Key {
    // SAFETY: the call takes no arguments and can't fail.
    (Kind::Event, 0, [event as u64, unsafe { libc::pthread_self() } as u64, 0])
}

/// An event needs no end, so it also ends when its thread starts it again. Rust's `ittapi` panics
/// unless this and `event_end` return 0.
pub(super) extern "C" fn event_start(event: c_int) -> c_int {
    event_end(event);
    let name = EVENTS.get(event as usize, b"");
    let label = name.unwrap_or_else(|| Name::registered("")).label(Domain::default(Protocol::Itt));
    spans::begin(event_key(event), || label.span(None, &[]));
    0
}

pub(super) extern "C" fn event_end(event: c_int) -> c_int {
    spans::end(event_key(event));
    0
}

pub(super) extern "C" fn marker(domain: DomainArg, _: Id, name: NameArg, _scope: c_int) {
    name.label(domain.get()).mark(None, &[]);
}

pub(super) extern "C" fn marker_ex(
    domain: DomainArg,
    _: Clock,
    _time: u64,
    id: Id,
    name: NameArg,
    scope: c_int,
) {
    marker(domain, id, name, scope);
}
