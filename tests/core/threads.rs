//! Threads' names, and their first and last moments.

use std::cell::RefCell;
use std::thread::{self, Builder};

use rangemark::{Task, mark, name_thread, range_pop, range_push, scope, status, task};
use rangemark_testkit::child;

use crate::recorder::{Recorder, recording};

fn on_a_thread(work: impl FnOnce() + Send + 'static) {
    thread::spawn(work).join().unwrap();
}

#[test]
fn a_thread_is_named_once_before_its_first_event() {
    recording(|log| {
        (0..2).for_each(|_| mark!("a"));
        on_a_thread(|| mark!("b"));
        on_a_thread(|| mark!("c"));
        on_a_thread(|| mark!(level: rangemark::Level::High, "filtered"));
        let names = log.thread_names();
        let numbers = names[1..].iter().map(|name| name.strip_prefix("thread-").unwrap().parse());
        let numbers: Vec<u64> = numbers.map(Result::unwrap).collect();
        assert!(
            names[0] == "scenario" && numbers.len() == 2 && numbers[0] != numbers[1],
            "{names:?}"
        );
    });
}

#[test]
fn a_given_name_reaches_backends_that_come_later() {
    rangemark_testkit::isolated(|| {
        name_thread("de\0coder");
        let log = Recorder::new("recorder").on();
        mark!("a");
        name_thread("encoder");
        mark!("b");
        let late = Recorder::new("late").on();
        mark!("c");
        assert_eq!(log.thread_names(), ["de�coder", "encoder"]);
        assert_eq!(late.thread_names(), ["encoder"]);
    });
}

#[test]
fn what_a_thread_leaves_open_is_closed_when_it_ends() {
    recording(|log| {
        on_a_thread(|| {
            std::mem::forget(task!("forgotten"));
            range_push!("push");
        });
        assert_eq!(log.take(), "begin forgotten; begin push; end push; end forgotten");
        assert_eq!(status().left_open(), 2);
    });
}

struct AnnotatesWhenDropped;

impl Drop for AnnotatesWhenDropped {
    fn drop(&mut self) {
        scope!("drop {}", thread::panicking());
        range_push!("push");
        range_pop();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_local_destructor_may_annotate() {
    thread_local!(static LOCAL: AnnotatesWhenDropped = const { AnnotatesWhenDropped });
    const DROP: &str = "begin drop false; begin push; end push; end drop false";
    recording(|log| {
        let (touch, annotate) = (|| LOCAL.with(|_| ()), || mark!("body"));
        on_a_thread(touch);
        assert_eq!(log.take(), DROP);
        for steps in [[touch, annotate], [annotate, touch]] {
            on_a_thread(move || steps.iter().for_each(|step: &fn()| step()));
            assert_eq!(log.take(), format!("mark body; {DROP}"));
        }
    });
}

#[test]
fn a_guard_in_a_thread_local_ends_once() {
    thread_local!(static GUARD: RefCell<Option<Task>> = const { RefCell::new(None) });
    recording(|log| {
        on_a_thread(|| GUARD.set(Some(task!("after"))));
        on_a_thread(|| GUARD.with_borrow_mut(|guard| *guard = Some(task!("before"))));
        assert_eq!(log.take(), "begin after; end after; begin before; end before");
    });
}

#[test]
fn a_thread_with_the_smallest_stack_can_annotate() {
    recording(|log| {
        let work = || task!("small {}", line!() > 0; text = "a").end();
        Builder::new().stack_size(16 * 1024).spawn(work).unwrap().join().unwrap();
        assert_eq!(log.take(), "begin small true text=a; end small true");
    });
}

#[test]
fn exit_closes_the_calling_threads_ranges_and_flushes() {
    let scenario = child(|| {
        Recorder::new("printer").with_hook(|line| println!("{line}")).on();
        scope!("task");
        std::process::exit(0);
    });
    assert_eq!(scenario.run().stdout, "enabled\nbegin task\nend task\nflush\n");
}
