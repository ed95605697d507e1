//! Under a profiler, each case runs once, inside a range of its name.

use rangemark_testkit::{Logger, Nsys};

use crate::command_line::talkative;
use crate::support::Program;

#[test]
fn an_attached_itt_or_nvtx_tool_gets_one_run_of_each_case() {
    let child = Program::new(talkative).with(&["--bench"]);
    for tool in [Logger::Itt, Logger::Nvtx] {
        let (log, ran) = tool.watch_output(&child);
        assert!(ran.stdout.starts_with("ran 1\nran 10\n| Benchmark "), "{ran:?}");
        assert_eq!(ran.stderr, "echo/n=1: once 5.000 ms\necho/n=10: once 5.000 ms\n");
        // ITT's log adds an id, and NVTX's quotes a name that isn't registered.
        let plain = |line: &str| line.split(" #").next().unwrap().replace('\'', "");
        assert_eq!(
            Vec::from_iter(log.events().into_iter().map(plain)),
            [
                "begin rangemark_bench:echo/n=1",
                "end rangemark_bench",
                "begin rangemark_bench:echo/n=10",
                "end rangemark_bench",
            ]
        );
    }
}

#[test]
#[ignore = "needs Nsight Systems: run .ci/real-tools"]
fn so_does_nsight_systems() {
    let report = Nsys::profile(&Program::new(talkative).with(&["--bench"]), &[]);
    assert_eq!(
        report.query("select kind, domain, name from events"),
        ["task|rangemark_bench|echo/n=1", "task|rangemark_bench|echo/n=10"]
    );
}
