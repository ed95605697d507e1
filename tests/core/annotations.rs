//! What each form sends, and what the macros accept.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::{self, Display};
use std::num::NonZero;
use std::sync::Arc;

use rangemark::testing::{Capture, capture};
use rangemark::{Level, Task, counter, mark, range_pop, range_push, scope, span, task};

use crate::recorder::{Recorder, recording};

/// Displays by running the closure.
pub struct Shown<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result>(pub F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> Display for Shown<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0)(f)
    }
}

fn lines(seen: &Capture) -> Vec<String> {
    seen.to_string().lines().map(String::from).collect()
}

#[test]
fn a_scope_lasts_until_the_end_of_its_block() {
    let seen = capture(|| {
        {
            scope!("outer");
            scope!("inner");
            mark!("here");
        }
        mark!("after");
    });
    assert_eq!(seen.to_string(), "task outer\n  task inner\n    mark here\nmark after\n");
}

#[test]
fn every_macro_reaches_the_backend() {
    recording(|log| {
        task!("task").end();
        range_push!("push");
        range_pop();
        span!("span").end();
        mark!("mark");
        counter!("queued", 3);
        assert_eq!(
            log.take(),
            "begin task; end task; begin push; end push; start span; stop span; mark mark; \
             counter queued value=3"
        );
    });
}

#[test]
fn the_defaults_are_low_and_the_calling_crate() {
    recording(|log| {
        task!("task").end();
        span!("span").end();
        counter!("queued", 3);
        let seen = log.each(|call| (call.level, call.domain, call.color));
        assert_eq!(seen, vec![(Level::Low, "core".to_owned(), None); 5]);
    });
}

#[test]
fn function_forms_are_in_the_default_domain_and_have_no_site() {
    recording(|log| {
        for name in ["a {b}", "c"] {
            let _task = Task::begin(Level::Low, name);
            range_push(name);
            mark(name);
            range_pop();
        }
        let calls = log.calls();
        let lines: Vec<_> = calls.iter().map(|call| &*call.line).collect();
        assert_eq!(
            lines.join("; "),
            "begin a {b}; begin a {b}; mark a {b}; end a {b}; end a {b}; \
             begin c; begin c; mark c; end c; end c"
        );
        assert!(calls.iter().all(|call| call.domain == "default" && call.site.is_none()));
        assert!(calls.iter().all(|call| call.static_name.is_none()));
    });
}

#[test]
fn options_come_in_any_order() {
    const IO: &str = "io";
    recording(|log| {
        rangemark::set_level(Level::High);
        let (high, green) = (Level::High, 0x76b900);
        mark!(level: high, domain: IO, color: green, "a");
        mark!(level: high, color: green, domain: IO, "a";);
        mark!(domain: IO, level: high, color: green, "a",);
        mark!(domain: IO, color: green, level: high);
        mark!(color: green, level: high, domain: IO; green);
        mark!(color: 0xff00_0000 | green, domain: "io", level: Level::High,);
        let seen = log.each(|call| (call.level, call.domain, call.color));
        assert_eq!(seen, vec![(high, IO.to_owned(), Some(green)); 6]);
    });
}

#[test]
fn an_end_repeats_its_beginning() {
    recording(|log| {
        rangemark::set_level(Level::High);
        let n = 7;
        task!(level: Level::High, domain: "io", "task {n}").end();
        span!(level: Level::High, domain: "io", "span {n}").end();
        let seen =
            log.each(|call| (call.name, call.domain, call.level, call.site.unwrap().id(), call.id));
        assert_eq!((&seen[0], &seen[2]), (&seen[1], &seen[3]));
        assert_ne!(seen[0].4.unwrap(), seen[2].4.unwrap());
    });
}

#[test]
fn a_name_is_whatever_format_args_accepts() {
    let seen = capture(|| {
        let (row, width) = (7, 3);
        mark!("row {row}");
        mark!("row {}", row + 1);
        mark!("{1} {0:?}", "a", 2; row);
        mark!("{row:0width$} {x:.1}", x = 0.25_f32 * 2.0);
        mark!("{x}", x = row; x = 1);
        mark!(concat!("a", "b"));
        mark!(r#"{{"raw"}}"#);
        counter!("queue {row}", 1);
    });
    assert_eq!(
        lines(&seen),
        [
            "mark row 7",
            "mark row 8",
            "mark 2 \"a\" row=7",
            "mark 007 0.5",
            "mark 7 x=1",
            "mark ab",
            "mark {\"raw\"}",
            "counter queue 7=1"
        ]
    );
}

#[test]
fn a_formatted_name_is_right_every_time() {
    fn generic<T>() {
        scope!("{}", std::any::type_name::<T>());
    }
    recording(|log| {
        for i in 0..2 {
            scope!("row {i}");
        }
        for name in ["a", "b"] {
            mark!("{name}");
            mark!("{}", format_args!("{name}"));
        }
        generic::<u8>();
        generic::<f32>();
        assert_eq!(
            log.take(),
            "begin row 0; end row 0; begin row 1; end row 1; mark a; mark a; mark b; mark b; \
             begin u8; end u8; begin f32; end f32"
        );
    });
}

#[test]
fn only_a_constant_name_is_static() {
    recording(|log| {
        let i = 1;
        mark!("plain");
        mark!("{{braces}}"; i);
        mark!("row {i}");
        assert_eq!(log.each(|call| call.static_name), [Some("plain"), Some("{braces}"), None]);
    });
}

#[test]
fn sites_have_dense_ids_and_know_their_place() {
    recording(|log| {
        mark("a function form takes no id");
        log.calls();
        let line = line!();
        for i in 0..2 {
            mark!("first {i}");
            mark!("second");
        }
        let sites = log.each(|call| call.site.unwrap());
        assert_eq!(sites.iter().map(|site| site.id()).collect::<Vec<_>>(), [0, 1, 0, 1]);
        let first = sites[0];
        assert_eq!(
            (first.format(), first.file(), first.line(), first.module_path()),
            ("first {i}", file!(), line + 2, module_path!())
        );
    });
}

#[test]
fn fields_have_four_forms_and_keep_their_order() {
    let seen = capture(|| {
        let (rows, shape, r#in) = (3, [1, 2], "x");
        let path = std::path::Path::new("a/b");
        mark!("m"; z = -1, rows, path = %path.display(), shape = ?shape, %rows, ?r#in, type = 1, r#in,);
    });
    assert_eq!(
        lines(&seen),
        [r#"mark m z=-1 rows=3 path=a/b shape=[1, 2] rows=3 in="x" type=1 in=x"#]
    );
}

#[test]
fn values_keep_their_type_and_every_digit() {
    recording(|log| {
        mark!("m"; a = i64::MIN, b = u64::MAX, c = 1_u8, d = 0.5_f32, e = f64::NAN, f = true,
              g = 'é', h = 5_u128, i = u128::MAX, j = NonZero::new(2_usize).unwrap(), k = &&3);
        assert_eq!(
            log.calls()[0].values,
            [
                "Number(I64(-9223372036854775808))",
                "Number(U64(18446744073709551615))",
                "Number(U64(1))",
                "Number(F64(0.5))",
                "Number(F64(NaN))",
                "Bool(true)",
                "Text(\"é\")",
                "Number(U64(5))",
                "Text(\"340282366920938463463374607431768211455\")",
                "Number(U64(2))",
                "Number(I64(3))",
            ]
        );
        counter!("c", -1);
        counter!("c", &2_usize);
        counter!("c", 0.5,);
        let samples = log.each(|call| call.values).concat();
        assert_eq!(samples, ["Number(I64(-1))", "Number(U64(2))", "Number(F64(0.5))"]);
    });
}

#[test]
fn values_are_borrowed_and_may_change_while_the_range_is_open() {
    let seen = capture(|| {
        let (mut owned, shared, cow) = (String::from("a"), Arc::<str>::from("b"), Cow::from("c"));
        let task = task!("{owned}"; owned, shared, cow, part = owned[..1], shown = %owned[..]);
        owned.push('!');
        drop((owned, shared, cow));
        task.end();
    });
    assert_eq!(lines(&seen), ["task a owned=a shared=b cow=c part=a shown=a"]);
}

#[test]
fn a_temporary_in_an_argument_ends_with_the_annotation() {
    let seen = capture(|| {
        let queue = std::sync::Mutex::new(vec![1]);
        scope!("drain"; queued = queue.lock().unwrap().len());
        assert!(queue.try_lock().is_ok());
    });
    assert_eq!(lines(&seen), ["task drain queued=1"]);
}

#[test]
fn each_display_runs_once_before_any_backend() {
    recording(|first| {
        let second = Recorder::new("second").on();
        let runs = Cell::new(0);
        let shown = Shown(|f| {
            runs.set(runs.get() + 1);
            write!(f, "{}{}{}", runs.get(), first.take(), second.take())
        });
        let outer = task!("outer");
        _ = (first.calls(), second.calls());
        let inner = task!("name {shown}"; field = %shown);
        outer.end();
        inner.end();
        let expected = "begin name 1 field=2; interrupt name 1; end outer; continue name 1 field=2; \
                        end name 1";
        assert_eq!([first.take(), second.take()], [expected; 2]);
        assert_eq!(runs.get(), 2);
    });
}

#[test]
fn a_display_that_fails_or_panics_leaves_the_program_running() {
    recording(|log| {
        let fails = Shown(|f| f.write_str("half").and(Err(fmt::Error)));
        let panics = Shown(|_| std::panic::resume_unwind(Box::new(())));
        task!("a {fails}"; x = %fails, y = 1).end();
        task!("b {panics}."; x = %panics, y = 1).end();
        assert_eq!(log.take(), "begin a half x=half y=1; end a half; begin b x= y=1; end b");
    });
}

#[test]
fn nul_becomes_the_replacement_character() {
    recording(|log| {
        let text = "a\0b";
        mark!(domain: "d\0", "a\0b");
        assert_eq!(log.each(|call| (call.domain, call.name)), [("d�".into(), "a�b".into())]);
        mark!("{text}"; text, shown = %text);
        mark(text);
        assert_eq!(log.take(), "mark a�b text=a�b shown=a�b; mark a�b");
    });
}

#[test]
fn a_long_name_is_cut_at_a_character_boundary() {
    recording(|log| {
        for (text, kept) in [
            (String::new(), String::new()),
            ("x".repeat(4096), "x".repeat(4096)),
            ("x".repeat(4097), "x".repeat(4096)),
            ("€".repeat(2000), "€".repeat(1365)),
            ("\0".repeat(2000), "�".repeat(1365)),
            ("x".repeat(4093) + "🦀", "x".repeat(4093)),
            ("x".repeat(4092) + "🦀x", "x".repeat(4092) + "🦀"),
        ] {
            let by_pieces = Shown(|f| text.chars().try_for_each(|c| write!(f, "{c}")));
            mark(&text);
            mark!("{text}");
            mark!("{by_pieces}");
            assert_eq!(log.each(|call| call.name), [&*kept; 3]);
            mark!("m"; text, next = "whole");
            assert_eq!(log.take(), format!("mark m text={kept} next=whole"));
        }
    });
}

#[test]
fn an_endless_display_is_stopped() {
    recording(|log| {
        let endless = Shown(|f| {
            loop {
                f.write_str("ab")?;
            }
        });
        mark!("{endless}");
        assert_eq!(log.each(|call| call.name), ["ab".repeat(2048)]);
    });
}

#[test]
fn spans_overlap_and_end_on_any_thread() {
    recording(|log| {
        let task = task!("task");
        let (a, b) = (span!("a"; n = 1), span!("b"));
        task.end();
        std::thread::spawn(move || a.end()).join().unwrap();
        drop(b);
        assert_eq!(log.take(), "begin task; start a n=1; start b; end task; stop a; stop b");
    });
}
