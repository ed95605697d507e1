//! Which annotations fire.

use rangemark::{
    Error, Level, Task, counter, enabled, level, mark, pause, range_pop, range_push, registry,
    resume, scope, set_domain_level, set_level, span, task,
};
use rangemark_testkit::isolated;

use crate::recorder::{Recorder, recording};

const LEVELS: [Level; 3] = [Level::None, Level::Low, Level::High];

#[test]
fn levels_are_ordered_numbered_and_named() {
    assert!(LEVELS.is_sorted());
    assert_eq!(LEVELS.map(|level| level as u8), [0, 1, 2]);
    assert_eq!(LEVELS.map(|level| level.to_string()), ["none", "low", "high"]);
    for typed in [["none", "low", "high"], ["0", "1", "2"], ["Off", " LOW", "High\r\n"]] {
        assert_eq!(typed.map(|typed| typed.parse::<Level>().unwrap()), LEVELS);
    }
    for typed in ["", "3", "-1", "medium", "low,high"] {
        assert!(matches!(typed.parse::<Level>(), Err(Error::InvalidLevel(text)) if text == typed));
    }
}

/// Makes one annotation of each form in the domain `io`: eight calls, if they fire.
fn every_form(level: Level) -> bool {
    task!(level: level, domain: "io", "plain").end();
    range_push!(level: level, domain: "io", "with a field"; n = 1);
    range_pop();
    span!(level: level, domain: "io", "{level}").end();
    mark!(level: level, domain: "io");
    counter!(level: level, domain: "io", "counter", 1);
    enabled!(level: level, domain: "io")
}

#[test]
fn an_annotation_fires_up_to_the_level_of_its_domain() {
    recording(|log| {
        for base in LEVELS {
            for own in [None].into_iter().chain(LEVELS.map(Some)) {
                set_level(base);
                own.inspect(|&own| set_domain_level("io", own));
                assert_eq!(level(), base);
                for asked in LEVELS {
                    let fires = |in_force| asked != Level::None && asked <= in_force;
                    let (in_io, case) = (fires(own.unwrap_or(base)), (base, own, asked));
                    assert_eq!(every_form(asked), in_io, "{case:?}");
                    assert_eq!(log.calls().len(), 8 * usize::from(in_io), "{case:?}");
                    assert_eq!(Task::begin(asked, "other").level(), asked);
                    assert_eq!(log.calls().len(), 2 * usize::from(fires(base)), "{case:?}");
                }
            }
        }
        assert_eq!(rangemark::status().stray_pops(), 0);
    });
}

#[test]
fn the_level_starts_low_and_nothing_is_enabled_without_a_backend() {
    isolated(|| {
        assert_eq!(level(), Level::Low);
        assert!(!enabled!());
        registry::enable("noop").unwrap();
        assert!(!enabled!());
        Recorder::new("recorder").on();
        assert!(enabled!() && !enabled!(level: Level::High));
    });
}

#[test]
fn children_of_a_filtered_task_still_appear() {
    recording(|log| {
        {
            scope!(level: Level::High, "filtered");
            scope!("child");
        }
        assert_eq!(log.take(), "begin child; end child");
    });
}

#[test]
fn a_domain_is_matched_however_it_is_typed() {
    recording(|log| {
        set_domain_level("My-Solver", Level::High);
        set_domain_level("default", Level::None);
        mark!(level: Level::High, domain: "my_solver", "a");
        mark!(level: Level::High, domain: "my-solver", "b");
        mark!(level: Level::High, domain: "my_solver2", "not this");
        mark("nor this");
        assert_eq!(log.each(|call| call.domain), ["my_solver", "my-solver"]);
    });
}

#[test]
fn pause_stops_new_annotations_and_lets_open_ones_end() {
    recording(|log| {
        let (task, span) = (task!("task"), span!("span"));
        pause();
        assert!(!every_form(Level::Low));
        let during = task!("during");
        task.end();
        span.end();
        resume();
        during.end();
        mark!("after");
        assert_eq!(
            log.take(),
            "begin task; start span; pause; end task; stop span; resume; mark after"
        );
    });
}

#[test]
fn a_pause_outlasts_changes_of_level_and_backend() {
    recording(|log| {
        pause();
        set_level(Level::High);
        let late = Recorder::new("late").on();
        mark!("during");
        resume();
        mark!(level: Level::High, "after");
        assert_eq!([log.take(), late.take()], ["pause; resume; mark after"; 2]);
    });
}
