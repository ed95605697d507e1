//! What only Windows does: `ExitProcess` kills the other threads before any exit handler runs, the last
//! error is not `errno`, and narrow text is not UTF-8.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use rangemark::{counter, mark, span, task};
use rangemark_testkit::{child, tempdir};

use crate::plugins::load;
use crate::support::{
    LOGGERS, calls, files, moment, plugin, read_whole, reseeded, run_to_a_busy_exit, seeded, size,
    wait_until,
};

#[link(name = "kernel32")]
unsafe extern "system" {
    fn ExitThread(status: u32) -> !;
    safe fn GetLastError() -> u32;
    safe fn SetLastError(error: u32);
}

/// The threads, and the DLL's writer, are killed wherever they are.
#[test]
fn a_dll_that_records_lets_its_host_exit_and_keeps_its_events() {
    static ROUNDS: AtomicU64 = AtomicU64::new(0);
    let host = child(|| {
        let (_library, work) = load(plugin());
        for _ in 0..3 {
            thread::spawn(move || {
                loop {
                    work(0);
                    ROUNDS.fetch_add(1, SeqCst);
                }
            });
        }
        wait_until("the threads have begun", || ROUNDS.load(SeqCst) > 100);
        thread::sleep(moment(&mut seeded(), Duration::from_millis(150)));
        println!("{}", ROUNDS.load(SeqCst));
        std::process::exit(0);
    });
    let (host, mut rng) = (host.env("RANGEMARK_BACKEND", "trace,summary"), seeded());
    for _ in 0..size(15, 300) {
        let (ran, folder) = run_to_a_busy_exit(&reseeded(&host, &mut rng));
        let path = folder.path().join("run.pftrace");
        assert!(ran.status.success(), "{}\n{}", ran.status, ran.stderr);
        assert!(ran.stderr.contains("rangemark summary"), "{}", ran.stderr);
        assert_eq!(files(&folder), [&*path], "{}", ran.stderr);
        assert!(calls(&read_whole(&[&path]), "work") >= ran.stdout.trim().parse().unwrap());
    }
}

#[test]
fn the_process_ends_with_the_programs_last_thread() {
    /// It runs on the main thread, which no test does.
    #[used]
    #[unsafe(link_section = ".CRT$XCU")]
    static BEFORE_MAIN: extern "C" fn() = {
        extern "C" fn annotate_and_leave() {
            if std::env::var_os("END_MAIN_THREAD").is_some() {
                task!("step").end();
                // SAFETY: no other thread borrows from this one's stack.
                unsafe { ExitThread(0) };
            }
        }
        annotate_and_leave
    };

    let (scenario, folder) = (child(|| ()).env("END_MAIN_THREAD", "yes"), tempdir().unwrap());
    scenario.env("RANGEMARK_TRACE", folder.path().join("run.pftrace")).run();
    assert_eq!(calls(&read_whole(&files(&folder)), "step"), 1);
}

#[test]
fn no_annotation_changes_the_last_error() {
    #[track_caller]
    fn keeping_the_error<R>(annotate: impl FnOnce() -> R) -> R {
        SetLastError(1234);
        let result = annotate();
        assert_eq!(GetLastError(), 1234);
        result
    }

    let scenario = child(|| {
        // Enough to make the journal grow, and the first of them starts the library.
        for round in 0..5000 {
            let task = keeping_the_error(|| task!("step {}", round % 3; round));
            let span = keeping_the_error(|| span!("request"));
            keeping_the_error(|| mark!("mark"));
            keeping_the_error(|| counter!("queued", round));
            keeping_the_error(|| span.end());
            keeping_the_error(|| task.end());
            if round == 10 && std::env::var_os("RANGEMARK_TRACE").is_none() {
                break;
            }
        }
    });
    let folder = tempdir().unwrap();
    let scenario = scenario.env("RANGEMARK_BACKEND", "auto,summary");
    for path in ["run.pftrace", "missing/run.pftrace"] {
        scenario.env("RANGEMARK_TRACE", folder.path().join(path)).run();
    }
    for logger in LOGGERS {
        logger.watch(&scenario);
    }
}

/// The tools here offer only the calls that take wide text.
#[test]
fn text_that_is_not_ascii_arrives() {
    let scenario = child(|| {
        rangemark::name_thread("Arbeiter ü");
        task!(domain: "données", "größe"; unit = "µs 🦀").end();
        task!(domain: "données", "行 {}", 7).end();
        counter!(domain: "données", "température", 3);
    });
    let folder = tempdir().unwrap();
    let path = folder.path().join("résumé 行.pftrace");
    for logger in LOGGERS {
        let (log, ran) = logger.watch_output(&scenario.env("RANGEMARK_TRACE", &path));
        let text = log.starting("").join("\n").replace('\'', "");
        let expected = ["thread Arbeiter ü", "begin données:größe", "unit=µs 🦀", "données:行 7"];
        for part in expected.into_iter().chain(["counter données:température=3"]) {
            assert!(text.contains(part), "{logger:?} lacks {part}:\n{text}");
        }
        assert!(ran.stderr.contains("résumé 行.pftrace"), "{}", ran.stderr);
        assert_eq!(calls(&read_whole(&[&path]), "größe"), 1);
    }
}
