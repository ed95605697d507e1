//! Each thread's open tasks.
//!
//! Both protocols nest ranges in each domain apart, so an end is for the latest task of its domain, and
//! one with no such task is ignored. The library makes one well-nested stream of that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::__cli::foreign::{self, Lock};
use rangemark::Field;

use crate::names::Domain;

/// Twice the depth at which the library warns and skips ranges. It bounds a program that never pops.
const MAX_DEPTH: usize = 16_384;

#[derive(Clone, Copy)]
struct Open {
    domain: usize,
    /// The library's key, or 0 if the task did not fire.
    key: u64,
    /// A digest of the program's id for it, or 0.
    id: u64,
}

struct Thread {
    open: RefCell<Vec<Open>>,
    /// How many tasks past the depth limit await their ends.
    skipped: Cell<usize>,
    /// `NAMINGS` when the thread last looked for a name.
    namings: Cell<usize>,
}

thread_local! {
    /// It has no destructor, since C++'s destructors may annotate later. `free_at_exit` stands in.
    static THREAD: ManuallyDrop<Thread> = const {
        let open = RefCell::new(Vec::new());
        ManuallyDrop::new(Thread { open, skipped: Cell::new(0), namings: Cell::new(0) })
    };
}

/// Names that threads have given to others, by the system's id.
static NAMES: Lock<BTreeMap<u32, String>> = Lock::new(BTreeMap::new());
/// How many there have been. The lock orders the names themselves.
static NAMINGS: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn this_thread<'a>() -> &'a Thread {
    // SAFETY: it is never dropped, and the reference can't leave the thread.
    unsafe { &*THREAD.with(|thread| ptr::from_ref::<Thread>(thread)) }
}

/// `begin` begins the task in the library, and returns its key.
#[inline(always)]
pub(crate) fn push(domain: &Domain, id: u64, begin: impl FnOnce() -> u64) {
    let thread = this_thread();
    thread.look_for_name();
    // It is borrowed only if a signal handler has interrupted this module. Its pop fails likewise.
    let Ok(mut open) = thread.open.try_borrow_mut() else { return };
    if open.len() == open.capacity() && !grow(&mut open) {
        return thread.skipped.set(thread.skipped.get() + 1);
    }
    open.push(Open { domain: domain.id, key: begin(), id });
}

#[inline(always)]
pub(crate) fn pop(domain: &Domain) {
    let thread = this_thread();
    let Ok(mut open) = thread.open.try_borrow_mut() else { return };
    let ended = match open.last() {
        Some(top) if top.domain == domain.id && thread.skipped.get() == 0 => open.pop(),
        _ => search(thread, &mut open, domain),
    };
    foreign::end(ended.map_or(0, |task| task.key));
}

#[cold]
#[inline(never)]
fn search(thread: &Thread, open: &mut Vec<Open>, domain: &Domain) -> Option<Open> {
    if thread.skipped.replace(thread.skipped.get().saturating_sub(1)) > 0 {
        return None;
    }
    let index = open.iter().rposition(|task| task.domain == domain.id)?;
    Some(open.remove(index))
}

/// Adds a field to the domain's latest task that has this id, or any id if it is 0. Returns whether
/// there is one.
pub(crate) fn add_field(domain: &Domain, id: u64, field: Field<'_>) -> bool {
    let Ok(open) = this_thread().open.try_borrow() else { return false };
    let task = open.iter().rfind(|task| task.domain == domain.id && (id == 0 || id == task.id));
    task.inspect(|task| foreign::add_to_task(task.key, field)).is_some()
}

/// Returns whether there is room for one more.
#[cold]
#[inline(never)]
fn grow(open: &mut Vec<Open>) -> bool {
    if open.capacity() == 0 {
        free_at_exit();
    }
    open.len() < MAX_DEPTH && open.try_reserve_exact(open.len().max(16)).is_ok()
}

fn free_at_exit() {
    static KEY: Lock<Option<libc::pthread_key_t>> = Lock::new(None);

    extern "C" fn free(_: *mut c_void) {
        let _ = this_thread().open.try_borrow_mut().map(|mut open| *open = Vec::new());
    }

    KEY.with(|key| {
        let mut new = 0;
        // SAFETY: `new` is writable, and the library is never unloaded.
        if key.is_none() && unsafe { libc::pthread_key_create(&raw mut new, Some(free)) } == 0 {
            *key = Some(new);
        }
        // SAFETY: the key is live. The value is never read: it only has to be non-null.
        key.map(|key| unsafe { libc::pthread_setspecific(key, ptr::dangling()) });
    });
}

/// The system's id for the calling thread.
fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments and can't fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub(crate) fn name_this_thread(name: &str) {
    if !name.is_empty() {
        rangemark::name_thread(name);
    }
}

/// Names a thread. One that is not the caller takes the name at its next task or NVTX event.
pub(crate) fn name_thread(id: u32, name: &str) {
    const MAX_WAITING: usize = 4096;
    // SAFETY: the call takes no arguments and can't fail.
    let posix_id = unsafe { libc::pthread_self() } as u32;
    // NVTX asks for the system's id, but many programs pass this one.
    if id == thread_id() || id == posix_id {
        return name_this_thread(name);
    }
    NAMES.with(|names| {
        if names.len() == MAX_WAITING {
            names.pop_first();
        }
        names.insert(id, name.to_owned());
        NAMINGS.fetch_add(1, Relaxed);
    });
}

/// Takes the name that another thread has given this one, if any.
pub(crate) fn look_for_name() {
    this_thread().look_for_name();
}

impl Thread {
    #[inline(always)]
    fn look_for_name(&self) {
        #[cold]
        #[inline(never)]
        fn take_name(thread: &Thread) {
            let name = NAMES.with(|names| {
                thread.namings.set(NAMINGS.load(Relaxed));
                names.remove(&thread_id())
            });
            name.flatten().inspect(|name| name_this_thread(name));
        }

        if self.namings.get() != NAMINGS.load(Relaxed) {
            take_name(self);
        }
    }
}
