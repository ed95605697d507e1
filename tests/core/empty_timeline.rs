//! What `docs/empty-timeline.md` quotes is what the status prints.
#![cfg(all(target_os = "linux", feature = "itt", feature = "nvtx", feature = "trace"))]
#![cfg(feature = "summary")]

use rangemark::{mark, registry, status};
use rangemark_testkit::{child, tempdir};

use crate::recorder::Recorder;

const PAGE: &str = include_str!("../../docs/empty-timeline.md");

#[test]
fn the_sample_is_printed_at_start_and_at_exit() {
    let scenario = child(|| mark!("start"));
    let (_, sample) = PAGE.split_once("$ RANGEMARK_DEBUG=1 ./app\n").unwrap();
    let sample = sample.split_once("```").unwrap().0;
    assert_eq!(scenario.env("RANGEMARK_DEBUG", "1").run().stderr, sample.repeat(2));
}

#[test]
fn each_phrase_in_the_tables_is_printed() {
    let scenario = child(|| {
        println!("{}", status());
        Recorder::new("faulty").with_hook(|line| assert_eq!(line, "enabled")).on();
        mark!("start");
        registry::disable("summary").unwrap();
        rangemark::pause();
        println!("{}", status());
        registry::select(&[]).unwrap();
        println!("{}", status());
    });
    let folder = tempdir().unwrap();
    let missing = folder.path().join("no/such");
    let broken = ["RANGEMARK_TRACE", "INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"]
        .into_iter()
        .fold(scenario.env("RANGEMARK_LEVEL", "none,typo=high"), |it, name| it.env(name, &missing));
    let printed = scenario.run().stdout + &broken.run().stdout;

    let tables = &PAGE[PAGE.find("## 2.").unwrap()..PAGE.find("## 4.").unwrap()];
    let cells = tables.lines().filter_map(|line| line.split('|').nth(1));
    let phrases = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    // The tests are built with every backend.
    let unseen: Vec<_> = phrases.filter(|phrase| !printed.contains(phrase)).collect();
    assert_eq!(unseen, ["it is not in this build"], "{printed}");
}
