//! What the four device methods do by default.

use std::time::{Duration, Instant};

use rangemark::{Error, ProfilerStubs, Stream, registry};

use crate::recorder::Recorder;

#[test]
fn the_host_stream_is_timed_by_the_hosts_clock_with_or_without_a_tool() {
    let absent = Recorder::new("absent").without_tool();
    let built_in = ["noop", "itt", "nvtx"].map(|name| registry::get(name).unwrap());
    for backend in built_in.into_iter().chain([&absent as &dyn ProfilerStubs]) {
        let before = Instant::now();
        let start = backend.record(&Stream::HOST).unwrap();
        std::thread::sleep(Duration::from_millis(2));
        let end = backend.record(&Stream::HOST).unwrap();
        let elapsed = backend.elapsed(&start, &end).unwrap();
        assert!((Duration::from_millis(2)..=before.elapsed()).contains(&elapsed));
        assert_eq!(backend.elapsed(&end, &start).unwrap(), Duration::ZERO);
        assert_eq!((start.backend(), start.device()), (backend.name(), None));
    }
}

#[test]
fn another_backends_time_point_is_refused() {
    let (a, b) = (Recorder::new("a"), Recorder::new("b"));
    let (own, foreign) = (a.record(&Stream::HOST).unwrap(), b.record(&Stream::HOST).unwrap());
    for (start, end) in [(&own, &foreign), (&foreign, &own)] {
        let error = a.elapsed(start, end).unwrap_err();
        assert!(matches!(error, Error::ForeignTimePoint { .. }), "{error}");
    }
}

#[test]
fn there_is_no_device_to_visit_or_wait_for() {
    let backend = Recorder::new("a");
    backend.synchronize().unwrap();
    backend.on_each_device(&mut |device| panic!("visited device {device}")).unwrap();
}
