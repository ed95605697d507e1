//! A forked child neither repeats nor damages its parent's data.

use std::path::Path;

use rangemark::{scope, span, task};

use crate::support::{
    JOURNAL, Judge, TRACE, crash, on_idle_thread, rows_of, steps, traced, wait_until,
};

twins!(a_forked_child_writes_a_trace_of_its_own);

/// In the parent, waits for the child to succeed and returns its pid. In the child, returns nothing.
fn fork_and_wait() -> Option<i32> {
    let (pid, mut status) = (unsafe { libc::fork() }, -1);
    if pid == 0 {
        return None;
    }
    unsafe { libc::waitpid(pid, &mut status, 0) };
    assert_eq!(status, 0);
    Some(pid)
}

fn a_forked_child_writes_a_trace_of_its_own(judge: Judge) {
    let (child, folder) = traced(|| {
        on_idle_thread(|| steps(100));
        let (solve, upload) = (task!("solve"), span!("upload"));
        steps(10);
        let child = fork_and_wait();
        steps(if child.is_some() { 1 } else { 5000 });
        drop((solve, upload));
        match child {
            Some(pid) => print!("{pid}"),
            None => std::process::exit(0),
        }
    });
    let pid = child.run().stdout;
    let of_child = format!("run.{pid}.pftrace");
    assert_eq!(folder.names(), [&of_child, TRACE]);
    let of_parent = ["solve > step: 11", "solve: 1", "span upload: 1", "step: 100"];
    assert_eq!(judge.rows(&folder.trace()), of_parent);
    assert_eq!(judge.rows(&folder.path(&of_child)), ["step: 5000"]);
    let thread = "select tid, thread.name from thread join process using (upid) where pid != 0";
    judge.assert_sql(&folder.path(of_child), [(thread, &[&format!("{pid}|scenario")])]);
}

#[test]
fn a_child_that_makes_no_annotation_leaves_no_file() {
    let (child, folder) = traced(|| {
        let solve = task!("solve");
        if fork_and_wait().is_none() {
            solve.end();
            std::process::exit(0);
        }
        assert!(Path::new(JOURNAL).exists(), "the child removed its parent's journal");
        steps(1);
    });
    assert_eq!(child.run().stderr.lines().count(), 1);
    assert_eq!(folder.names(), [TRACE]);
    assert_eq!(Judge::Own.rows(&folder.trace()), ["solve > step: 1", "solve: 1"]);
}

#[test]
fn a_daemon_does_not_replace_the_finished_trace_of_its_parent() {
    let (child, folder) = traced(|| {
        steps(3);
        if unsafe { libc::fork() } == 0 {
            wait_until(|| !Path::new(JOURNAL).exists());
            steps(4);
            std::fs::write("path", rangemark::trace::finish().unwrap().to_str().unwrap()).unwrap();
            std::fs::write("done", "").unwrap();
            std::process::exit(0);
        }
    });
    child.run();
    wait_until(|| folder.path("done").exists());
    let of_daemon = String::from_utf8(folder.read("path")).unwrap();
    assert_eq!(Judge::Own.rows(&folder.trace()), ["step: 3"]);
    assert_eq!(Judge::Own.rows(Path::new(&of_daemon)), ["step: 4"]);
}

#[test]
fn a_crashed_parent_is_recovered_while_its_child_lives() {
    let (child, folder) = traced(|| {
        steps(3);
        if unsafe { libc::fork() } == 0 {
            std::fs::write("forked", "").unwrap();
            wait_until(|| !Path::new("forked").exists());
            std::process::exit(0);
        }
        crash();
    });
    child.try_run();
    wait_until(|| folder.path("forked").exists());
    folder.run("recover run.pftrace");
    assert_eq!(Judge::Own.rows(&folder.trace()), ["step: 3"]);
}

#[test]
fn a_childs_summary_counts_from_nothing() {
    let (child, _folder) = traced(|| {
        scope!("solve");
        steps(3);
        let is_parent = fork_and_wait().is_some();
        steps(2);
        println!("{:?}", rows_of(&rangemark::summary::snapshot()));
        if !is_parent {
            std::process::exit(0);
        }
    });
    let ran = child.env("RANGEMARK_BACKEND", "summary").run();
    assert_eq!(ran.stdout, "[\"step: 2\"]\n[\"solve > step: 5\", \"solve unfinished: 1\"]\n");
    assert_eq!(ran.stderr.matches("rangemark summary").count(), 2);
}
