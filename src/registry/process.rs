//! What happens when the process forks or exits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::status::Status;
use super::{selection, slots};
use crate::busy::Busy;
use crate::{backends, env, gate, lock, sys};

/// True for the first caller only. Nothing is ordered by the flag.
fn first_time(done: &AtomicBool) -> bool {
    !done.load(Relaxed) && !done.swap(true, Relaxed)
}

pub(super) fn watch_forks() {
    static DONE: AtomicBool = AtomicBool::new(false);

    extern "C" fn before() {
        lock::before_fork();
    }

    extern "C" fn in_parent() {
        lock::after_fork();
    }

    extern "C" fn in_child() {
        if !lock::after_fork() {
            gate::abandon();
        }
        backends::after_fork();
    }

    if first_time(&DONE) {
        sys::at_fork(before, in_parent, in_child);
    }
}

pub(super) fn watch_exit() {
    static DONE: AtomicBool = AtomicBool::new(false);
    if first_time(&DONE) {
        sys::at_exit(at_exit);
    }
}

extern "C" fn at_exit() {
    if gate::is_abandoned() {
        return;
    }
    let _busy = Busy::enter();
    if env::get().debug {
        print_status();
    }
    let (ever_on, unknown) = {
        let selection = selection::lock();
        (selection.ever_on, selection.unknown.clone())
    };
    // Other threads run on while the process exits. They must not begin ranges in tools that close.
    gate::switch_off(!0);
    slots::call(ever_on, |_, backend| backend.flush());
    backends::at_exit();
    for name in unknown {
        let (variable, name, known) = (env::BACKEND, crate::text::cut(&name, 200), slots::known());
        sys::say(format_args!("{variable}: no backend is named {name:?}; use auto, none, {known}"));
    }
}

pub(super) fn print_status() {
    sys::write_stderr(&format!("{}\n", Status::now()));
}
