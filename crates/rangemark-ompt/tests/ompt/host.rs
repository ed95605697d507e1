//! Parallel regions, worksharing, tasks and barriers on the real runtime.

use rangemark::Level::{High, Low};
use rangemark::testing::{Expect, Expected, Kind};
use rangemark_ompt::{Region, SyncRegion, Work};
use rangemark_testkit::tool;

use crate::kernels::{assert_tree, counts, from_gcc, on_host, watch};
use crate::llvm;

const STATIC_LOOP: &str = "
    task rust
      task parallel
        task implicit task
          task static loop
          task workshare barrier
          task parallel barrier
        share parallel
          task implicit task
            task static loop
            task workshare barrier
        share parallel
          task implicit task
            task static loop
            task workshare barrier";

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn workers_are_filed_under_their_region_and_end_with_it() {
    on_host(|| {
        // The second round also gets the late ends of the first.
        for _ in 0..2 {
            assert_tree(&watch(High, "static_loop", 4005), STATIC_LOOP);
        }
        assert_eq!(rangemark_ompt::status().to_string(), "openmp: connected");
    })
    .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn an_old_runtime_with_one_kind_of_implicit_barrier_shows_no_idle_workers() {
    let child = on_host(|| {
        let expected = STATIC_LOOP.replace("static loop", "loop");
        let expected =
            expected.replace("workshare b", "implicit b").replace("parallel b", "implicit b");
        for _ in 0..2 {
            assert_tree(&watch(High, "static_loop", 4005), &expected);
        }
    });
    child.env("LD_PRELOAD", tool("libomp-14/lib/libomp.so")).run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn low_shows_only_the_region() {
    on_host(|| assert_eq!(watch(Low, "tasks", 14).to_string(), "task rust\n  task parallel\n"))
        .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn each_worksharing_construct_counts_once_a_thread() {
    on_host(|| {
        let expected = Expected::set([
            Expect::begin("rust"),
            Expect::begin(Region::Parallel).level(Low).domain("openmp").times(1),
            Expect::begin(Region::Parallel).level(High).times(2),
            Expect::begin(Region::ImplicitTask).level(High).times(3),
            Expect::begin(Work::DynamicLoop).level(High).times(3),
            Expect::begin(Work::GuidedLoop).times(3),
            Expect::begin(Work::Sections).times(3),
            Expect::begin(Work::Single).times(1),
            Expect::begin(Work::SingleSkipped).times(2),
            Expect::begin(SyncRegion::ExplicitBarrier).level(High).times(3),
            Expect::begin(SyncRegion::ParallelBarrier).times(1),
        ]);
        watch(High, "worksharing", 26).assert(&expected.ignore(Kind::End));
    })
    .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn a_reduction_shows_where_the_runtime_reports_it() {
    let child = on_host(|| {
        let seen = watch(High, "reduction", 3);
        let expected =
            [("implicit task", 3), ("parallel", 1), ("parallel barrier", 1), ("reduction", 3)];
        assert_eq!(counts(&seen), expected);
    });
    child.env("KMP_FORCE_REDUCTION", "critical").run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn explicit_tasks_count_once_each() {
    on_host(|| {
        let expected = [
            ("implicit task", 3),
            ("parallel", 1),
            ("parallel barrier", 1),
            ("single", 1),
            ("single skipped", 2),
            ("task", 10),
            ("taskgroup", 1),
            ("taskloop", 1),
            ("taskwait", 1),
            ("workshare barrier", 3),
        ];
        assert_eq!(counts(&watch(High, "tasks", 14)), expected);
    })
    .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn a_worker_in_the_closing_barrier_is_busy_only_while_it_runs_tasks() {
    let child = on_host(|| {
        let expected = "
            task rust
              task parallel
                task implicit task
                  task parallel barrier
                share parallel
                  task implicit task
                share parallel
                  task task
                share parallel
                  task task
                share parallel
                  task task
                share parallel
                  task task";
        assert_tree(&watch(High, "tasks_in_closing_barrier", 4), expected);
    });
    child.env("KMP_BLOCKTIME", "infinite").run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn untied_tasks_may_change_threads() {
    on_host(|| {
        for _ in 0..10 {
            // Clang cuts each task at its start and at both yields.
            let expected = [
                ("implicit task", 3),
                ("parallel", 1),
                ("parallel barrier", 1),
                ("single", 1),
                ("single skipped", 2),
                ("task", 50),
                ("task resumed", 150),
                ("taskgroup", 50),
                ("workshare barrier", 3),
            ];
            assert_eq!(counts(&watch(High, "untied_tasks", 50)), expected);
        }
        let expected = "
            task rust
              task task
              task task resumed
              task task resumed
              task taskwait";
        assert_tree(&watch(High, "serial_untied_task", 1), expected);
    })
    .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn regions_nest() {
    on_host(|| {
        let expected = "
            task rust
              task parallel
                task implicit task
                  task parallel
                    task implicit task
                      task parallel
                        task implicit task
                      task parallel barrier
                    share parallel
                      task implicit task
                        task parallel
                          task implicit task
                  task parallel barrier
                share parallel
                  task implicit task
                    task parallel
                      task implicit task
                        task parallel
                          task implicit task
                        task parallel barrier
                      share parallel
                        task implicit task
                          task parallel
                            task implicit task";
        assert_tree(&watch(High, "nested", 4), expected);
        assert_eq!(counts(&watch(Low, "nested", 4)), [("parallel", 7)]);
    })
    .run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn a_league_shows_only_the_regions_that_were_written() {
    let child = on_host(|| {
        let expected = "
            task rust
              task teams
                task implicit task
                  task distribute
                  task teams barrier
                share teams
                  task implicit task
                    task distribute";
        assert_tree(&watch(High, "league", 10), expected);
        let expected = [
            ("implicit task", 6),
            ("parallel", 2),
            ("parallel barrier", 2),
            ("teams", 1),
            ("teams barrier", 1),
        ];
        assert_eq!(counts(&watch(High, "league_of_teams", 4)), expected);
    });
    child.env("KMP_TEAMS_THREAD_LIMIT", "4").run();
}

#[test]
#[ignore = "needs clang and libomp: run .ci/real-tools"]
fn a_cancelled_loop_ends_at_its_barrier() {
    let child = on_host(|| {
        let expected = "
            task rust
              task parallel
                task implicit task
                  task dynamic loop
                  task workshare barrier
                  task parallel barrier
                share parallel
                  task implicit task
                    task dynamic loop
                    task workshare barrier";
        assert_tree(&watch(High, "cancelled", 2), expected);
    });
    child.env("OMP_CANCELLATION", "true").run();
}

#[test]
#[ignore = "needs GCC's OpenMP and libomp: run .ci/real-tools"]
fn code_from_gcc_shows_on_llvms_runtime() {
    let child = from_gcc(|| {
        let seen = watch(High, "worksharing", 26);
        let depths = |name: &str| -> Vec<_> {
            seen.to_string()
                .lines()
                .filter_map(|line| Some(line.strip_suffix(name)?.len()))
                .collect()
        };
        // Its `single` has no end, and must not swallow the barrier that follows.
        assert_eq!(depths("task single").len(), 1, "{seen}");
        assert_eq!(depths("task guided loop"), [6, 8, 8], "{seen}");
        assert_eq!(depths("task runtime barrier"), [6, 8, 8], "{seen}");
    });
    child.env("LD_PRELOAD", llvm::libraries().join("libomp.so")).run();
}

#[test]
#[ignore = "needs GCC's OpenMP: run .ci/real-tools"]
fn with_libgomp_the_status_says_why_nothing_shows() {
    from_gcc(|| {
        assert_eq!(watch(High, "static_loop", 4005).to_string(), "task rust\n");
        let status = rangemark_ompt::status();
        assert!(!status.is_connected());
        assert!(status.to_string().contains("libgomp"));
        assert!(status.to_string().contains("-Wl,--export-dynamic-symbol=ompt_start_tool"));
    })
    .run();
}
