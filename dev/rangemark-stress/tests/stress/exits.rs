//! A recording, or the process, ends while threads are in the middle of annotating.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use rangemark::{End, Event, ProfilerStubs, registry, trace};
use rangemark_testkit::{child, isolated, tempdir};

use crate::lanes::{Counts, LANES, Ledger, excess, found};
#[cfg(unix)]
use crate::support::calls;
use crate::support::{
    files, marks, moment, read_whole, reseeded, run_to_a_busy_exit, seeded, size, wait_until,
};

const BACKENDS: [&str; 3] = ["trace", "trace,summary", "summary"];

#[test]
fn exit_keeps_what_busy_threads_had_recorded() {
    let scenario = child(|| {
        let (ledger, mut rng) = (&*Box::leak(Box::<Ledger>::default()), seeded());
        for lane in 0..LANES {
            let mut rng = rng.fork();
            thread::spawn(move || ledger.work(lane, &mut rng, u64::MAX));
        }
        wait_until("a thread has begun", || ledger.total() > 0);
        thread::sleep(moment(&mut rng, Duration::from_millis(50)));
        (0..LANES).flat_map(|lane| ledger.counts(lane)).for_each(|count| print!("{count} "));
        std::process::exit(7);
    });
    let mut rng = seeded();
    for _ in 0..size(if cfg!(windows) { 10 } else { 4 }, 200) {
        let backends = BACKENDS[rng.usize(..2)];
        let scenario = reseeded(&scenario, &mut rng).env("RANGEMARK_BACKEND", backends);
        let (ran, folder) = run_to_a_busy_exit(&scenario);
        assert_eq!(ran.status.code(), Some(7), "{}", ran.stderr);
        assert_eq!(ran.stderr.contains("rangemark summary"), backends.contains("summary"));
        assert_eq!(files(&folder).len(), 1, "{}", ran.stderr);
        let summary = read_whole(&files(&folder));
        let counted: Vec<u64> = ran.stdout.split_whitespace().flat_map(str::parse).collect();
        assert_eq!(counted.len(), LANES * 6);
        for (lane, counted) in counted.chunks(6).flat_map(Counts::try_from).enumerate() {
            assert!(excess(found(&summary, lane), counted).is_some(), "lane {lane} lost events");
        }
    }
}

/// Switching the others back on would leave a gap in what they recorded.
#[cfg(unix)]
#[test]
fn a_thread_that_is_still_starting_up_does_not_undo_the_exit() {
    static STAGE: AtomicU32 = AtomicU32::new(0);

    /// Keeps the first thread that asks for its tool waiting until the process exits.
    struct Slow;

    impl ProfilerStubs for Slow {
        fn name(&self) -> &str {
            "slow"
        }

        fn mark(&self, _: &Event<'_>) {}

        fn range_push(&self, _: &Event<'_>) {}

        fn range_pop(&self, _: &End<'_>) {}

        fn enabled(&self) -> bool {
            if STAGE.fetch_max(1, SeqCst) == 0 {
                wait_until("the process exits", || STAGE.load(SeqCst) == 2);
            }
            true
        }

        fn flush(&self) {
            STAGE.store(2, SeqCst);
            wait_until("the late thread is done", || STAGE.load(SeqCst) == 3);
        }
    }

    let scenario = child(|| {
        thread::spawn(|| {
            registry::register(Slow).unwrap();
            rangemark::mark!("late");
            STAGE.store(3, SeqCst);
        });
        wait_until("start-up is under way", || STAGE.load(SeqCst) == 1);
        rangemark::mark!("early");
    });
    let folder = tempdir().unwrap();
    let scenario = scenario.env("RANGEMARK_TRACE", folder.path().join("run.pftrace"));
    scenario.env("RANGEMARK_BACKEND", "trace,slow").run();
    let summary = read_whole(&files(&folder));
    assert_eq!([marks(&summary, "early"), marks(&summary, "late")], [1, 0]);
}

/// POSIX doesn't allow it, but many programs handle Ctrl-C this way. The thread that it interrupts
/// may hold any of the library's locks. Once warm, it is never inside `malloc`.
#[cfg(unix)]
#[test]
fn exit_from_a_signal_handler_does_not_hang() {
    extern "C" fn quit(_: i32) {
        // SAFETY: neither call has preconditions that the library doesn't have to bear.
        unsafe {
            libc::alarm(60);
            libc::exit(7);
        }
    }

    let scenario = child(|| {
        let (ledger, mut rng) = (Ledger::inherited(), seeded());
        let flushes = rng.bool();
        let worker = thread::spawn(move || {
            loop {
                rangemark::task!("step").end();
                flushes.then(rangemark::flush);
                ledger.stage.fetch_add(1, SeqCst);
            }
        });
        wait_until("the worker is warm", || ledger.stage.load(SeqCst) > 100);
        thread::sleep(moment(&mut rng, Duration::from_millis(5)));
        // SAFETY: the handler is a plain function, and the thread is running.
        unsafe {
            libc::signal(libc::SIGINT, quit as *const () as usize);
            let worker = std::os::unix::thread::JoinHandleExt::as_pthread_t(&worker);
            libc::pthread_kill(worker as _, libc::SIGINT);
        }
        worker.join().unwrap();
    });
    let mut rng = seeded();
    for (_, backends) in (0..size(12, 300)).zip(BACKENDS.iter().cycle()) {
        let folder = tempdir().unwrap();
        let [path, shared] = ["run.pftrace", "ledger"].map(|name| folder.path().join(name));
        let scenario = reseeded(&scenario, &mut rng).env("LEDGER", &shared);
        let ran =
            scenario.env("RANGEMARK_TRACE", &path).env("RANGEMARK_BACKEND", backends).try_run();
        assert_eq!(ran.status.code(), Some(7), "{backends}: {}\n{}", ran.status, ran.stderr);
        if backends.contains("trace") {
            rangemark::__cli::recover(&path).unwrap();
            let steps = calls(&read_whole(&[path]), "step");
            let counted = Ledger::map(&shared).stage.load(SeqCst);
            assert!(steps == counted || steps == counted + 1, "{steps} of {counted}");
        }
    }
}

#[test]
fn recordings_start_and_finish_under_load() {
    isolated(|| {
        let (folder, mut rng) = (tempdir().unwrap(), seeded());
        for _ in 0..3 {
            let mut rng = rng.fork();
            let work = move || Ledger::default().work(0, &mut rng, 20);
            thread::spawn(move || {
                loop {
                    work.clone()();
                    thread::spawn(work.clone()).join().unwrap();
                }
            });
        }
        for _ in 0..size(10, 500) {
            let ledger = Ledger::default();
            let path = trace::start(folder.path().join("run.pftrace")).unwrap();
            ledger.work(1, &mut rng, 20);
            assert_eq!(trace::finish().unwrap(), path);
            let mut left = files(&folder);
            // Windows keeps a journal under another name for as long as an idle thread has it mapped.
            left.retain(|file| cfg!(unix) || !file.to_string_lossy().contains(".rangemark-"));
            assert_eq!(left, [&*path]);
            assert_eq!(found(&read_whole(&[path]), 1), ledger.counts(1));
        }
    });
}

/// `thread::current` panics once Rust has dropped the thread's handle, which it does in a destructor too.
#[cfg(unix)]
#[test]
fn a_threads_first_annotation_may_be_in_one_of_its_last_destructors() {
    static KEY: AtomicU32 = AtomicU32::new(0);

    /// The C library calls destructors in up to four rounds. The value says how many are to pass.
    extern "C" fn destructor(rounds: *mut libc::c_void) {
        match rounds.addr() {
            1 => rangemark::task!("last words").end(),
            _ => {
                // SAFETY: the key is live.
                _ = unsafe {
                    libc::pthread_setspecific(KEY.load(SeqCst), rounds.wrapping_byte_sub(1))
                }
            }
        }
    }

    let scenario = child(|| {
        // As under `panic = "abort"`.
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let mut key = 0;
        // SAFETY: `key` is writable, and the destructor is a plain function.
        unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
        KEY.store(key, SeqCst);
        for rounds in 1..=4 {
            let arm = move || {
                // SAFETY: the key is live.
                _ = unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(rounds)) }
            };
            thread::Builder::new().name("named".into()).spawn(arm).unwrap().join().unwrap();
            rangemark_stress::on_foreign_thread(|| {
                drop(thread::current());
                arm();
            });
        }
    });
    let folder = tempdir().unwrap();
    let scenario = scenario.env("RANGEMARK_TRACE", folder.path().join("run.pftrace"));
    let log =
        rangemark_testkit::Logger::Itt.watch(&scenario.env("RANGEMARK_BACKEND", "auto,summary"));
    assert_eq!(log.starting("begin stress:last words").len(), 8);
    assert_eq!(calls(&read_whole(&files(&folder)), "last words"), 8);
}

/// A C program leaves SIGPIPE fatal, and may never write to stderr itself.
#[cfg(unix)]
#[test]
fn a_closed_stderr_leaves_the_exit_status_alone() {
    let scenario = child(|| {
        let mut pipe = [0; 2];
        // SAFETY: `pipe` is writable, and the descriptors are this test's own.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::pipe(pipe.as_mut_ptr());
            libc::close(pipe[0]);
            libc::dup2(pipe[1], 2);
        }
        rangemark::mark!("mark");
    });
    let folder = tempdir().unwrap();
    let scenario = scenario.env("RANGEMARK_TRACE", folder.path().join("run.pftrace"));
    scenario.env("RANGEMARK_BACKEND", "trace,summary").run();
    assert_eq!(read_whole(&files(&folder)).marks.len(), 1);
}
