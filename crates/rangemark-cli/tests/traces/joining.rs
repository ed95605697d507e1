//! Traces of many processes and hosts are one timeline after `cat`.

use std::time::{SystemTime, UNIX_EPOCH};

use rangemark::{counter, scope, span};
use rangemark_testkit::perfetto::query;

use crate::support::{Judge, on_stand_in, setting, steps, traced};

twins!(traces_of_several_hosts_join_in_any_order);

/// Each process interns its names under the same numbers, and numbers its threads and spans alike.
fn work(name: &str) {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as i64;
    rangemark::init().unwrap();
    let _upload = span!("upload");
    let task = rangemark::task!("{name}"; before = now());
    rangemark::record!(task; after = now());
    steps(10);
    counter!("queued", 1);
}

fn traces_of_several_hosts_join_in_any_order(judge: Judge) {
    let (child, folder) = traced(|| work(&setting("RANGEMARK_TRACE")));
    for (name, host, pid) in [("a", "east", "7"), ("b", "west", "7"), ("c", "west", "8")] {
        on_stand_in(&child).env("RANGEMARK_TRACE", name).env("HOST", host).env("PID", pid).run();
    }
    let rows = [
        "a > step: 10",
        "a: 1",
        "b > step: 10",
        "b: 1",
        "c > step: 10",
        "c: 1",
        "counter queued: 3",
        "span upload: 3",
    ];
    // The program's own readings of the wall clock are on both sides of the slice's time.
    let processes =
        "select slice.name, pid, extract_arg(process.arg_set_id, 'chrome.process_label[0]'),
            ts between extract_arg(slice.arg_set_id, 'debug.before') - 1000000
                and extract_arg(slice.arg_set_id, 'debug.after') + 1000000
        from slice join thread_track on thread_track.id = track_id
            join thread using (utid) join process using (upid)
        where depth = 0 order by ts";
    let expected = ["a|7|host east|1", "b|7|host west|1", "c|8|host west|1"];
    for order in [["a", "b", "c"], ["c", "b", "a"]] {
        let all = folder.cat(order);
        assert_eq!(judge.rows(&all), rows);
        judge.assert_sql(&all, [(processes, &expected)]);
    }
}

#[test]
#[ignore = "needs Open MPI and Perfetto: run .ci/real-tools perfetto"]
fn each_rank_of_mpirun_writes_its_own_trace() {
    let (child, folder) = traced(|| {
        scope!("rank {}", setting("OMPI_COMM_WORLD_RANK"));
        steps(1000);
    });
    let mpirun = "mpirun --allow-run-as-root --oversubscribe -x RANGEMARK_TRACE -n 4";
    let names = [0, 1, 2, 3].map(|rank| format!("run.rank{rank}.pftrace"));
    // As inside a batch script, where Slurm gives every rank the same number. The second run replaces the first.
    for _ in 0..2 {
        let ran = child.under(mpirun.split(' ')).env("SLURM_PROCID", "0").run();
        assert_eq!(ran.stderr.matches("rangemark: wrote 2002 events").count(), 4, "{}", ran.stderr);
        assert_eq!(folder.names(), names);
    }
    let ranks = "select extract_arg(process.arg_set_id, 'chrome.process_label[1]'),
            max(iif(depth = 0, slice.name, '')), count(*)
        from slice join thread_track on thread_track.id = track_id
            join thread using (utid) join process using (upid)
        group by upid order by 1";
    let expected = [0, 1, 2, 3].map(|rank| format!("rank {rank}|rank {rank}|1001"));
    assert_eq!(query(&folder.cat(names.iter().rev()), [ranks]), [expected]);
}
