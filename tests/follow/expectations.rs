//! Which captures meet which expectations, and what a failure says.

use std::time::Duration;

use rangemark::testing::{Capture, Expect, Expected, Kind, capture, checkpoint};
use rangemark::{Level, counter, current_task, mark, record, scope, span, task};

use crate::on_another_thread;

/// A mark for each letter, and a check point for each `|`.
fn marks(letters: &str) -> Capture {
    capture(|| letters.chars().for_each(|c| if c == '|' { checkpoint(c) } else { mark!("{c}") }))
}

#[track_caller]
fn assert_verdicts(expected: &Expected, accepted: &[&str], refused: &[&str]) {
    for letters in accepted {
        marks(letters).assert(expected);
    }
    for letters in refused {
        assert!(marks(letters).check(expected).is_err(), "{letters:?} was accepted");
    }
}

fn m(name: char) -> Expect {
    Expect::mark(name)
}

fn any() -> Expect {
    Expect::any(Kind::Mark)
}

#[test]
fn an_empty_strict_list_accepts_nothing() {
    assert_verdicts(&Expected::sequence([]), &[""], &["a"]);
    assert_verdicts(&Expected::set([]), &[""], &["a"]);
    assert_verdicts(&Expected::set([]).allow_extras(), &["", "a"], &[]);
}

#[test]
fn a_sequence_has_an_order_and_a_set_has_none() {
    let list = [m('a'), m('b')];
    assert_verdicts(&Expected::sequence(list.clone()), &["ab"], &["ba", "a", "abb", "axb", ""]);
    assert_verdicts(&Expected::set(list.clone()), &["ab", "ba"], &["a", "abb", "axb"]);
    let loose = Expected::sequence(list.clone()).allow_extras();
    assert_verdicts(&loose, &["xaxbx", "bab", "aabb"], &["ba", "ax"]);
    assert_verdicts(&Expected::set(list).allow_extras(), &["bxa", "bbaa"], &["aax"]);
}

#[test]
fn counts_hold_even_with_extras() {
    for make in [Expected::sequence, Expected::set] {
        let loose = |expect| make([expect]).allow_extras();
        assert_verdicts(&loose(m('a').times(2)), &["aa", "xaxax"], &["a", "aaa", "aaxa"]);
        assert_verdicts(&loose(m('a').at_least(2)), &["aa", "axaa"], &["ax"]);
        assert_verdicts(&loose(m('a').between(0, 2)), &["", "xa", "aa"], &["aaa"]);
        assert_verdicts(&loose(m('a').never()), &["", "x"], &["xa"]);
        assert_verdicts(&make([m('a').at_least(1)]), &["a", "aaa"], &["", "ax"]);
    }
}

#[test]
fn expectations_that_overlap_are_not_met_greedily() {
    assert_verdicts(&Expected::set([any(), m('a')]), &["ab", "ba", "aa"], &["bb", "a"]);
    let set = Expected::set([any().at_least(1), m('a').times(2), m('b')]);
    assert_verdicts(&set, &["aabb", "aaab", "baaxx"], &["aab", "abbb"]);
    let sequence = Expected::sequence([any().at_least(1), m('a'), m('b')]);
    assert_verdicts(&sequence, &["aab", "ababab"], &["ab", "aaba"]);
    assert_verdicts(&Expected::set([any().times(2), m('a').never()]), &["xy"], &["xa"]);
}

#[test]
fn check_points_cut_the_list() {
    let set = Expected::set([m('a'), m('b'), Expect::checkpoint('|'), m('c')]);
    assert_verdicts(&set, &["ba|c", "ab|c|"], &["a|bc", "abc|", "abc"]);
    let warm = Expected::sequence([Expect::checkpoint('|'), m('a').never()]).allow_extras();
    assert_verdicts(&warm, &["a|b"], &["a|ba", "b"]);
    assert_verdicts(&Expected::sequence([m('a'), m('b')]), &["a|b"], &[]);
}

#[test]
fn a_hundred_thousand_events_are_matched() {
    let seen = marks(&"ab".repeat(50_000));
    seen.assert(&Expected::set([any().times(50_000), m('a').times(50_000)]));
    seen.assert(&Expected::sequence([any().at_least(1), m('b')]));
    let mismatch = seen.check(&Expected::set([any().times(99_000)])).unwrap_err().to_string();
    assert!(mismatch.lines().count() < 70 && mismatch.contains("| > mark a"), "{mismatch}");
}

#[test]
fn each_condition_narrows() {
    let seen = capture(|| {
        let load =
            task!(level: Level::High, domain: "io", "load"; bytes = 8_usize, ratio = 0.1_f32);
        record!(load; cached = true);
        std::thread::sleep(Duration::from_millis(2));
        counter!("queued", 3_u8);
        std::mem::forget(span!("open"));
        mark!("nul\0");
    });
    let (load, ms) = (|| Expect::begin("load"), Duration::from_millis);
    for (met, unmet) in [
        (load().domain("io"), load().domain("follow")),
        (load().level(Level::High), load().level(Level::Low)),
        (
            load().field("bytes", 8).field("ratio", 0.1),
            load().field("bytes", 8).field("ratio", 0.2),
        ),
        (Expect::end("load").field("cached", true).field("bytes", 8), load().field("cached", true)),
        (load().lasting(ms(2)..), load().lasting(..ms(2))),
        (Expect::counter("queued").value(3.0), Expect::counter("queued").value(4)),
        (Expect::span("open"), Expect::span("open").lasting(..)),
        (Expect::mark("nul\0"), Expect::mark("nul")),
    ] {
        seen.assert(&Expected::set([met]).allow_extras());
        assert!(seen.check(&Expected::set([unmet.clone()]).allow_extras()).is_err(), "{unmet}");
    }
}

#[test]
fn ignored_kinds_leave_both_sides() {
    let seen = capture(|| {
        scope!("solve");
        counter!("queued", 1);
    });
    let expected =
        Expected::sequence([Expect::begin("solve"), Expect::end("other")]).ignore(Kind::End);
    assert!(seen.check(&expected).is_err());
    seen.assert(&expected.ignore(Kind::Counter));
}

#[test]
fn each_worker_follows_one_sequence() {
    let seen = capture(|| {
        scope!("solve");
        let context = current_task();
        for letters in ["ab", "ab", "ba"] {
            on_another_thread(|| {
                let _share = context.enter();
                letters.chars().for_each(|c| mark!("{c}"));
            });
        }
    });
    let own = || Expected::sequence([]).ignore(Kind::Begin).ignore(Kind::End);
    let ab = || [m('a'), m('b')];
    seen.assert(&own().workers(1, [any().times(2)]).workers(2, ab()));
    seen.assert(&own().workers(2, ab()).allow_extras());
    let why = |expected| {
        seen.check(&expected).unwrap_err().to_string().lines().next().unwrap().to_owned()
    };
    assert_eq!(why(own().workers(2, ab())), "no sequence is left for thread 3");
    assert_eq!(why(own().workers(1, ab()).allow_extras()), "no sequence is left for thread 2");
    assert_eq!(
        why(own().workers(3, ab())),
        "2 of 3 workers have their sequence; on thread 3, expected `mark a`, but found `mark b`"
    );
    let never = Expected::sequence([m('b').never()]).allow_extras();
    assert_eq!(why(never), "`mark b` should never happen");
}

#[test]
#[should_panic = "\
expected `mark c size=2 (3 times)`, but found `mark \\u{1b}`

expected in order, strictly | observed
  mark a                    |   mark a [follow, low]
> mark c size=2 (3 times)   | > mark \\u{1b} [follow, low]
                            |   mark \\n [follow, low]"]
fn a_failure_shows_expected_beside_observed() {
    marks("a\x1b\n").assert(&Expected::sequence([m('a'), m('c').field("size", 2).times(3)]));
}
