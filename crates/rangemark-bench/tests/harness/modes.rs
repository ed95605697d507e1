//! What each tag makes the harness do, on a backend from outside the library.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rangemark::{Stream, registry};
use rangemark_bench::{Error, Report, Settings, State, Timer, measure, tag};
use rangemark_testkit::isolated;

use crate::support::{BRIEF, Scripted};

const WARM_UP: &str = "record record run record wait";
const EVICTION: &str = "evict record record wait";

fn script(settings: Settings, benchmark: impl FnOnce(State<'_>, &Scripted)) -> (Report, String) {
    let device = Scripted::default();
    let report = measure("name", settings, |state| benchmark(device.times(state), &device));
    (report.unwrap(), device.log())
}

#[test]
fn with_no_tag_both_modes_run_until_the_defaults_are_met() {
    let (report, _) = script(Settings::new(), |state, device| state.exec(|| device.run(1000)));
    let (cold, hot) = (report.cold().unwrap(), report.hot().unwrap());
    assert_eq!((cold.samples().len(), cold.runs(), cold.median()), (500, 500, 1e-3));
    assert_eq!((hot.samples().len(), hot.runs(), hot.median()), (63, 63 * 8, 1e-3));
    assert_eq!((hot.noise(), report.warnings()), (Some(0.0), &[][..]));
}

#[test]
fn a_cold_run_is_evicted_held_and_timed_alone() {
    let (report, log) =
        script(BRIEF, |state, device| state.tags(tag::NO_BATCH).exec(|| device.run(1)));
    let sample = format!("{EVICTION} hold record run record release wait");
    assert_eq!(log, format!("{WARM_UP} evict {sample} {sample}"));
    assert!(report.hot().is_none());
}

#[test]
fn a_hot_batch_is_held_only_for_its_first_runs() {
    let (report, log) =
        script(BRIEF, |state, device| state.tags(tag::HOT).exec(|| device.run(2000)));
    assert!(log.starts_with(WARM_UP) && !log.contains("evict"), "{log}");
    assert!(log.ends_with("wait hold record run run release run run record wait"), "{log}");
    assert!(report.cold().is_none());
}

#[test]
fn sync_and_no_block_leave_the_stream_free() {
    let (report, log) = script(BRIEF, |state, device| state.tags(tag::SYNC).exec(|| device.run(1)));
    assert!(report.cold().is_some() && report.hot().is_none() && !log.contains("hold"));

    let (report, log) = script(BRIEF, |state, device| {
        state.tags(tag::COLD | tag::HOT | tag::NO_BLOCK).exec(|| device.run(1000));
    });
    assert!(report.cold().is_some() && report.hot().is_some() && !log.contains("hold"));
}

#[test]
fn a_timer_leaves_out_what_is_around_it() {
    let (report, log) = script(BRIEF, |state, device| {
        state.tags(tag::TIMER).exec(|timer| {
            device.run(500);
            timer.start();
            device.run(30);
            timer.stop();
            device.run(500);
        });
    });
    assert!(log.ends_with(&format!("run {EVICTION} hold record run record release run wait")));
    assert_eq!(report.cold().unwrap().samples(), [30e-6; 2]);
    assert!(report.hot().is_none());
}

#[test]
fn a_misused_timer_is_an_error() {
    let [start, stop]: [fn(&mut Timer<'_>); 2] = [|t| t.start(), |t| t.stop()];
    for calls in [
        &[][..],
        &[start],
        &[stop],
        &[stop, start, stop],
        &[start, start, stop],
        &[start, stop, stop],
    ] {
        let result = measure("name", BRIEF, |state| {
            state.tags(tag::TIMER).exec(|timer| calls.iter().for_each(|call| call(timer)));
        });
        assert!(matches!(result, Err(Error::TimerMisused)), "{result:?}");
    }
}

#[test]
fn a_single_run_has_no_warm_up_and_a_range_of_its_name() {
    isolated(|| {
        let device = registry::register(Scripted::default()).unwrap();
        registry::enable("scripted").unwrap();
        let report = measure("a {name}", Settings::new(), |state| {
            device.times(state).tags(tag::RUN_ONCE).exec(|| device.run(40));
        });
        assert_eq!(device.log(), "record begin(a {name}) record run record wait end");
        assert_eq!(report.unwrap().once().unwrap().samples(), [40e-6]);
    });
}

#[test]
fn a_panic_releases_the_stream() {
    let device = Scripted::default();
    let body = || assert!(!device.log().contains("hold"));
    let run = || measure("name", BRIEF, |state| device.times(state).exec(body));
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    assert!(device.log().ends_with("hold record release"));
}

#[test]
fn a_timeout_keeps_its_samples_and_warns() {
    let hasty = Settings::new().timeout(Duration::ZERO);
    let (report, _) = script(hasty, |state, device| state.tags(tag::COLD).exec(|| device.run(5)));
    assert_eq!(report.cold().unwrap().samples(), [5e-6]);
    assert_eq!(
        report.warnings(),
        ["cold: timed out after 0ns with 1 of 10 samples (--min-samples)"]
    );
}

#[test]
fn a_body_that_the_device_never_sees_still_ends() {
    let hasty = Settings::new().timeout(Duration::ZERO);
    let (report, _) = script(hasty, |state, _| state.tags(tag::HOT).exec(std::thread::yield_now));
    assert_eq!(report.hot().unwrap().mean(), 0.0);
}

#[test]
fn a_stream_that_the_backend_cannot_time_fails_before_the_body_runs() {
    let result = measure("name", BRIEF, |state| {
        state.on(registry::get("noop").unwrap(), Stream::CUDA_DEFAULT).exec(|| unreachable!());
    });
    assert!(matches!(result, Err(Error::Device(rangemark::Error::UnsupportedStream(_)))));
}

#[test]
fn the_host_is_the_default() {
    let nap = || std::thread::sleep(Duration::from_millis(1));
    let report = measure("name", BRIEF, |state| state.exec(nap)).unwrap();
    assert!(report.cold().unwrap().median() >= 1e-3 && report.hot().unwrap().median() >= 1e-3);
    assert_eq!(report.warnings(), [""; 0]);
}
