//! A ring harms its program no more than a plain trace does: forks, descriptors, limits and permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use rangemark::{scope, task, trace};

use super::{LAP, ringed, rows, rows_but_steps};
use crate::support::{JOURNAL, Judge, TRACE, assert_line, count, setting, steps, wait_until};

const RULE: (&str, &str) = ("RANGEMARK_TRACE_IF", "slow>1ms");
const SLOW: &str = "run.slow1.pftrace";

fn slow() {
    scope!("slow");
    std::thread::sleep(Duration::from_millis(2));
}

fn limit(resource: libc::__rlimit_resource_t, bytes: u64) {
    let limit = libc::rlimit64 { rlim_cur: bytes, rlim_max: bytes };
    assert_eq!(unsafe { libc::setrlimit64(resource, &limit) }, 0);
}

#[test]
fn a_forked_child_has_a_ring_and_a_trigger_of_its_own() {
    let (child, folder) = ringed(|| {
        let parent = task!("parent");
        let (pid, mut status) = (unsafe { libc::fork() }, -1);
        if pid == 0 {
            parent.end();
            steps(LAP);
            slow();
            wait_until(|| Path::new(&format!("run.{}.slow1.pftrace", std::process::id())).exists());
            std::process::exit(0);
        }
        unsafe { libc::waitpid(pid, &mut status, 0) };
        assert_eq!(status, 0);
        print!("{pid}");
    });
    let pid = child.env(RULE.0, RULE.1).run().stdout;
    let names = [format!("run.{pid}.pftrace"), format!("run.{pid}.slow1.pftrace"), TRACE.into()];
    assert_eq!(folder.names(), names);
    assert_eq!(rows(Judge::Own, &folder.trace()), ["parent: 1"]);
    assert_eq!(rows_but_steps(Judge::Own, &folder.path(&names[0])), ["slow: 1"]);
}

#[test]
fn a_program_that_reuses_every_descriptor_keeps_its_files_and_its_ring() {
    let (child, folder) = ringed(|| {
        steps(1);
        let own = std::os::fd::IntoRawFd::into_raw_fd(fs::File::create("own").unwrap());
        (3..1024).for_each(|number| _ = unsafe { libc::dup2(own, number) });
        slow();
        wait_until(|| Path::new(SLOW).exists());
        trace::dump("dump.pftrace").unwrap();
    });
    child.env(RULE.0, RULE.1).run();
    assert_eq!(folder.read("own"), b"");
    for name in [TRACE, SLOW, "dump.pftrace"] {
        assert_eq!(rows(Judge::Own, &folder.path(name)), ["slow: 1", "step: 1"]);
    }
}

#[test]
fn no_file_is_more_readable_than_the_trace() {
    let (child, folder) = ringed(|| {
        slow();
        trace::dump("dump.pftrace").unwrap();
        assert_eq!(fs::metadata(JOURNAL).unwrap().permissions().mode() & 0o777, 0o600);
    });
    folder.write(TRACE, "");
    fs::set_permissions(folder.trace(), Permissions::from_mode(0o600)).unwrap();
    child.env(RULE.0, RULE.1).run();
    for name in [TRACE, SLOW, "dump.pftrace"] {
        assert_eq!(folder.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn through_a_link_the_journal_is_in_one_place_and_the_slow_files_in_another() {
    let (child, folder) = ringed(|| {
        slow();
        assert!(Path::new("memory/app.pftrace.journal").exists());
    });
    fs::create_dir(folder.path("memory")).unwrap();
    std::os::unix::fs::symlink("memory/app.pftrace", folder.trace()).unwrap();
    child.env(RULE.0, RULE.1).run();
    assert_eq!(folder.names(), ["memory", TRACE, SLOW]);
    assert_eq!(rows(Judge::Own, &folder.path("memory/app.pftrace")), ["slow: 1"]);
}

#[test]
fn a_limit_on_file_size_ends_a_file_or_the_recording_and_never_the_program() {
    let (child, folder) = ringed(|| {
        if setting("LIMIT") == "at first" {
            limit(libc::RLIMIT_FSIZE, 600_000);
        }
        steps(LAP);
        limit(libc::RLIMIT_FSIZE, 100_000);
    });
    assert_line(&child.env("LIMIT", "at first").run().stderr, &["ulimit -f", "trace is off"]);
    assert_eq!(folder.names(), [""; 0]);

    assert_line(&child.env("LIMIT", "later").run().stderr, &["ended early", "ulimit -f"]);
    let all = rows(Judge::Own, &folder.trace());
    assert_eq!(count(&all, "mark recording ended: the size limit was reached"), 1);
}

#[test]
fn a_limit_on_address_space_ends_the_recording_and_never_the_program() {
    let (child, folder) = ringed(|| {
        let is_early = setting("LIMIT") == "at first";
        if is_early {
            limit(libc::RLIMIT_AS, 1 << 30);
        }
        steps(LAP);
        if !is_early {
            limit(libc::RLIMIT_AS, 1 << 20);
        }
    });
    let large = child.env("RANGEMARK_TRACE_RING", "1GiB");
    assert_line(&large.env("LIMIT", "at first").run().stderr, &["ulimit -v", "trace is off"]);
    assert_eq!(folder.names(), [""; 0]);

    let ran = child.env("LIMIT", "later").run();
    assert_line(&ran.stderr, &["ulimit -v", "`rangemark recover` completes it"]);
    folder.run("recover run.pftrace");
    assert!(count(&rows(Judge::Own, &folder.trace()), "step") > LAP / 2);
}

#[test]
fn a_file_that_is_deleted_or_can_not_be_made_gets_one_line() {
    let (child, folder) = ringed(|| {
        slow();
        wait_until(|| Path::new("traces").join(SLOW).exists());
        trace::dump("waits-for-the-trigger.pftrace").unwrap();
        fs::remove_dir_all("traces").unwrap();
        slow();
    });
    fs::create_dir(folder.path("traces")).unwrap();
    let ran = child.env("RANGEMARK_TRACE", "traces/run.pftrace").env(RULE.0, RULE.1).run();
    let lines = Vec::from_iter(ran.stderr.lines());
    assert_eq!(lines.len(), 3, "{lines:#?}");
    assert_line(lines[1], &["\"slow\" took", "can't be saved"]);
    assert_line(lines[2], &["deleted", "the trace is lost"]);
}
