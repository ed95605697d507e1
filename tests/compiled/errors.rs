//! Mistakes don't compile, and the first error says what to write.

use crate::compiler::{Crate, LIBRARY, LIBRARY_OFF};

/// Each statement fails, with the library on and off, and its first error holds the text.
#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    let mut wrong = String::new();
    for (statement, advice) in cases {
        let source = format!(
            "#![allow(unused_imports, unused_variables, dead_code)] use rangemark::*;
             fn send(_: impl Send) {{}} fn sync(_: impl Sync) {{}}
             pub fn f(n: u32, name: &str, list: Vec<u8>) {{\n{statement};\n}}"
        );
        for library in [&*LIBRARY, &*LIBRARY_OFF] {
            let flags = ["--crate-type=lib", "--emit=metadata"];
            let messages = Crate { library, ..Crate::new(&source) }.try_compile(&flags).err();
            let messages = messages.unwrap_or_default();
            if !messages.split("\nerror").next().unwrap().contains(advice) {
                wrong += &format!("`{statement}` should say {advice:?}:\n{messages}\n");
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_task_stays_on_its_thread() {
    assert_refused(&[
        ("send(task!())", "cannot be sent between threads"),
        ("sync(task!())", "cannot be shared between threads"),
        ("send(Task::begin(Level::Low, name))", "cannot be sent between threads"),
        ("send(current_task().enter())", "cannot be sent between threads"),
        (
            "send(async { scope!(); std::future::ready(()).await })",
            "cannot be sent between threads",
        ),
    ]);
}

#[test]
fn a_span_and_the_other_types_may_cross_threads() {
    use rangemark::{Error, Site, Span, Status, TaskContext, TimePoint};
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Span, TaskContext, Error, Status, Site, TimePoint)>();
}

#[test]
fn a_guard_that_is_dropped_at_once_is_pointed_out() {
    assert_refused(&[
        (r#"task!("a")"#, "`scope!` keeps it"),
        (r#"span!("a")"#, "the span ends when this guard is dropped"),
        ("Task::begin(Level::Low, name)", "`scope!` keeps it"),
    ]);
}

#[test]
fn misplaced_options_and_fields() {
    assert_refused(&[
        (r#"scope!(colour: 1, "a")"#, "`colour:` is unknown or repeated"),
        (r#"scope!(level: Level::Low, level: Level::Low)"#, "`level:` is unknown or repeated"),
        (r#"scope!("a", level: Level::High)"#, "options come before the name"),
        (r#"scope!("a"; level: Level::High)"#, "options come before the name"),
        (r#"scope!(level = Level::High, "a")"#, "`level: "),
        (r#"scope!(n = 1)"#, "fields follow a semicolon"),
        (r#"scope!("a", n = %n)"#, "fields follow a semicolon"),
        (r#"scope!("a", ?list)"#, "fields follow a semicolon"),
        (r#"scope!("a"; list.len())"#, "a field is `key = value`"),
        (r#"scope!("a"; "key" = 1)"#, "a field is `key = value`"),
        (r#"scope!("a"; n; name)"#, "a field is `key = value`"),
        (r#"scope!("a"; !n)"#, "a field is `key = value`"),
        (r#"let task = task!(); record!(task, n = 1)"#, "`record!(task; key = value)`"),
        (r#"counter!("a")"#, "expected a name and a value"),
        (r#"counter!("a"; n)"#, "expected a name and a value"),
        (r#"enabled!(Level::High)"#, "takes only `level:` and `domain:`"),
    ]);
}

#[test]
fn arguments_are_type_checked_in_every_build() {
    assert_refused(&[
        (r#"scope!(name)"#, "format argument must be a string literal"),
        (r#"scope!("{missing}")"#, "cannot find value `missing`"),
        (r#"scope!("{}", list)"#, "doesn't implement `std::fmt::Display`"),
        (r#"scope!("a"; list)"#, "`key = ?value` to use its `Debug`"),
        (r#"scope!("a"; %list)"#, "doesn't implement `std::fmt::Display`"),
        (r#"scope!(level: 2)"#, "expected `Level`"),
        (r#"scope!(domain: name)"#, "non-constant value"),
        (r#"counter!("a", name)"#, "a counter plots integers and floats"),
    ]);
}
