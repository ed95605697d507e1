//! Whole processes on the real runtime: what a backend gets from start to exit, and declining.

use std::collections::HashMap;
use std::process::Command;

use rangemark_testkit::{Log, Logger, cargo_build, perfetto, succeed, tempdir};

use crate::kernels::{call, offloading, on_host};
use crate::llvm;

/// How many ranges of this name began. The test fails unless the threads' ends pair with them.
#[track_caller]
fn balanced(log: &Log, name: &str) -> usize {
    let mut depths = HashMap::<u32, usize>::new();
    for (thread, line) in &log.lines {
        let depth = depths.entry(*thread).or_default();
        if line.starts_with("begin ") {
            *depth += 1;
        } else if line.starts_with("end ") {
            *depth = depth.checked_sub(1).expect("an end without a begin");
        }
    }
    assert!(depths.values().all(|&depth| depth == 0), "{log:#?}");
    log.events().iter().filter(|line| **line == format!("begin openmp:{name}")).count()
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn a_backend_stays_balanced_with_many_callers_and_through_exit() {
    let child = on_host(|| {
        std::thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| (0..5).for_each(|_| assert_eq!(call("tasks"), 14)));
            }
        });
    });
    let log = Logger::Nvtx.watch(&child.env("RANGEMARK_LEVEL", "low,openmp=high"));
    assert_eq!(balanced(&log, "implicit task"), 45);
    assert_eq!(balanced(&log, "task"), 150);
    assert!(log.starting("thread ").contains(&"thread openmp-1"));

    assert_eq!(Logger::Nvtx.watch(&child).starting("begin openmp"), ["begin openmp:parallel"; 15]);
    let none = Logger::Nvtx.watch(&child.env("RANGEMARK_LEVEL", "high,openmp=none"));
    assert_eq!(none.starting("begin "), ["begin ompt:rust"; 15]);
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn the_summary_files_the_workers_under_the_rust_task() {
    let child = on_host(|| {
        (0..5).for_each(|_| assert_eq!(call("static_loop"), 4005));
        for range in rangemark::summary::snapshot().ranges {
            let rangemark::summary::Range { depth, name, calls, shares, open, .. } = range;
            assert_eq!(open, 0, "{name}");
            println!("{depth} {name}: {calls}+{shares}");
        }
    });
    let ran = child.env("RANGEMARK_BACKEND", "summary").env("RANGEMARK_LEVEL", "high").run();
    let mut rows: Vec<_> = ran.stdout.lines().collect();
    rows.sort_unstable();
    assert_eq!(
        rows,
        [
            "0 rust: 5+0",
            "1 parallel: 5+10",
            "2 implicit task: 15+0",
            "3 parallel barrier: 5+0",
            "3 static loop: 15+0",
            "3 workshare barrier: 15+0"
        ]
    );
}

#[test]
#[ignore = "needs clang, libomp and Perfetto's engine: run .ci/real-tools"]
fn perfetto_links_each_worker_to_its_region_and_shows_none_busy_after_it() {
    let child = on_host(|| (0..5).for_each(|_| assert_eq!(call("static_loop"), 4005)));
    let folder = tempdir().unwrap();
    let trace = folder.path().join("run.pftrace");
    child.env("RANGEMARK_TRACE", &trace).env("RANGEMARK_LEVEL", "high").run();
    let [nesting, arrows] = perfetto::query(
        &trace,
        [
            "select t.name glob 'openmp-?', s.depth, s.name, count(*) from slice s
            join thread_track k on k.id = s.track_id join thread t using (utid)
            where s.category != 'rangemark' and dur >= 0 group by 1, 2, 3",
            "select share.name, share.ts + share.dur <= region.ts + region.dur, count(*)
            from flow join slice start on start.id = slice_out join slice share on share.id = slice_in
            join ancestor_slice(start.id) region on region.name = 'parallel' group by 1, 2",
        ],
    );
    let (on_caller, on_workers) = nesting.split_at(6);
    assert_eq!(
        on_caller,
        [
            "0|0|rust|5",
            "0|1|parallel|5",
            "0|2|implicit task|5",
            "0|3|parallel barrier|5",
            "0|3|static loop|5",
            "0|3|workshare barrier|5"
        ]
    );
    assert_eq!(
        on_workers,
        [
            "1|0|parallel|10",
            "1|1|implicit task|10",
            "1|2|static loop|10",
            "1|2|workshare barrier|10"
        ]
    );
    assert_eq!(arrows, ["parallel|1|10"]);
}

#[test]
#[ignore = "needs clang and liboffload: run .ci/real-tools"]
fn the_runtimes_helper_threads_are_not_busy_while_they_wait() {
    let child = offloading(|| assert_eq!(call("target_nowait"), 7));
    let log = Logger::Nvtx.watch(&child.env("RANGEMARK_LEVEL", "high"));
    let counts =
        ["parallel", "implicit task", "parallel barrier", "task"].map(|name| balanced(&log, name));
    assert_eq!(counts, [0, 0, 0, 4]);
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn exit_inside_a_region_keeps_its_status() {
    let child = on_host(|| assert_eq!(call("exit_in_region"), 0)).env("RANGEMARK_LEVEL", "high");
    let (log, ran) = Logger::Nvtx.watch_with(&child, |child| child.try_run());
    assert_eq!((ran.status.code(), &*ran.stderr), (Some(7), ""));
    assert_eq!(log.starting("begin openmp:explicit barrier").len(), 3);
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn the_tool_makes_way_for_another() {
    let child = on_host(|| {
        assert_eq!(call("static_loop"), 4005);
        print!("{}", rangemark_ompt::status());
    });
    assert!(child.run().stdout.contains("no backend was on"));

    let archer = llvm::libraries().join("libarcher.so");
    let child = child.env("OMP_TOOL_LIBRARIES", &archer).env("OMP_TOOL_VERBOSE_INIT", "stderr");
    let (log, ran) = Logger::Nvtx.watch_output(&child);
    assert!(ran.stdout.contains("make way for OMP_TOOL_LIBRARIES"), "{ran:?}");
    assert!(ran.stderr.contains(&format!("ompt_start_tool in {}", archer.display())), "{ran:?}");
    assert_eq!(log.events(), ["begin ompt:rust", "end ompt"]);
}

#[test]
#[ignore = "needs OpenBLAS and libomp: run .ci/real-tools"]
fn openblas_shows_inside_the_examples_tasks() {
    let mut example = Command::new(cargo_build(&["-p", "rangemark-ompt", "--example", "openblas"]));
    let openblas = format!("/usr/lib/{}-linux-gnu/openblas-openmp", std::env::consts::ARCH);
    example.env_clear().env("LD_LIBRARY_PATH", openblas).env("OMP_NUM_THREADS", "2");
    let unprofiled = succeed(&mut example);
    assert!(unprofiled.contains("0.035245") && unprofiled.contains("libgomp"), "{unprofiled}");

    example.env("LD_PRELOAD", llvm::libraries().join("libomp.so")).env("RANGEMARK_LEVEL", "high");
    let (log, printed) = Logger::Nvtx.watch_program(&mut example);
    assert!(printed.ends_with("0.035245\nopenmp: connected\n"), "{printed}");
    assert_eq!(balanced(&log, "implicit task"), 16);
    let begins = log.starting("begin ");
    let in_square = |pair: &&[&str]| pair[0].contains(":square") && pair[1].ends_with(":parallel");
    assert_eq!(begins.windows(2).filter(in_square).count(), 8);
}
