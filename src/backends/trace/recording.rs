//! One recording, from its start to its finish: the pool, the writer and the job that drives it.
//!
//! Any thread may take a turn as the writer, so nothing depends on the background thread. Locks
//! are taken in the order `output`, `journal`, `pool`, and only by threads that are busy.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::files::TraceFiles;
use super::outcome::Outcome;
use super::pool::Pool;
use super::ring::{Ring, Seat};
use super::writer::{Stop, Writer};
use crate::base::clock::Reading;
use crate::base::lock::{Mutex, MutexGuard};
use crate::base::sys::{self, PrivateFile};
use crate::base::usage;
use crate::format::journal::{Chunk, Journal, Owner, Part, STEP};
use crate::format::record::Record;
use crate::format::{event, perfetto};
use crate::model::ring::RingSettings;
use crate::model::{Error, env, gate, slot};

/// Records reach the trace at least this often.
const PERIOD: Duration = Duration::from_millis(100);
/// The writer is woken early once this many chunks are full.
const WAKE_AT: usize = 8;
/// The writer keeps this many chunks ready, so that threads don't take their page faults.
const READY: usize = 32;
const CHUNKS_PER_STEP: usize = STEP / size_of::<Chunk>();

/// What starting takes: two threads' stacks, the journal's first step and the writer's buffers.
const ADDRESS_SPACE: usize = 6 << 20;

pub(super) struct Recording {
    pub path: PathBuf,
    /// The clock's reading before which nothing belongs to it. It also tells recordings apart.
    pub began: u64,
    /// With a ring, the pool and the writer have only the call sites and the clock to look after.
    pub ring: Option<Arc<Ring>>,
    max_chunks: usize,
    output: Mutex<Output>,
    journal: Arc<Mutex<Journal>>,
    pool: Mutex<Pool>,
    waker: OnceLock<sys::Waker>,
    /// The trace, the journal and its lock, for when the locks around them can't be taken.
    files: [Weak<PrivateFile>; 3],
    #[cfg(windows)]
    was_interrupted: OnceLock<bool>,
}

enum Output {
    Open(Box<Writer>, TraceFiles),
    Closed(Outcome),
    Reported,
}

impl Recording {
    /// With `replace`, a finished trace at the path is overwritten.
    pub(super) fn start(
        path: &Path,
        replace: bool,
        ring: Option<&'static RingSettings>,
    ) -> Result<Arc<Self>, Error> {
        let (began, env) = (Reading::now(), env::get());
        let refuse = |cause| Error::File { path: path.to_owned(), cause };
        sys::limits::require_address_space(ADDRESS_SPACE).map_err(refuse)?;
        let mut files = TraceFiles::acquire(path, replace)?;
        let mut open = || {
            let (mut journal, header) = Journal::create(Arc::clone(&files.journal))?;
            let mut pool = Pool::default();
            let mut chunks = journal.grow(ring.is_some())?;
            let spare = chunks.split_off(if ring.is_some() { 1 } else { chunks.len() });
            pool.add(chunks);
            let journal = Arc::new(Mutex::new(journal));
            let spare = ring.map(|ring| Ring::reserve(ring, &journal, spare)).transpose()?;
            files.empty_trace()?;
            let trace = Arc::clone(&files.trace);
            let writer = Writer::start(
                (trace, header.clone()),
                describe_process(),
                (began, env.trace_limit),
            )?;
            let ring = ring.zip(spare).map(|(settings, chunks)| {
                Ring::start(settings, &files, (Arc::clone(&journal), header), chunks)
            });
            Ok((journal, pool, writer, ring))
        };
        let (opened, path) = (open(), files.path.clone());
        let (journal, pool, writer, ring) = match opened {
            Ok(opened) => opened,
            Err(cause) => {
                files.discard();
                return Err(Error::File { path, cause });
            }
        };
        let recording = Arc::new(Recording {
            path,
            began: began.ticks,
            max_chunks: match ring {
                Some(_) => 0,
                None => (env.trace_buffer / size_of::<Chunk>() as u64) as usize,
            },
            ring,
            files: [&files.trace, &files.journal, &files.journal_lock].map(Arc::downgrade),
            #[cfg(windows)]
            was_interrupted: OnceLock::new(),
            output: Mutex::new(Output::Open(Box::new(writer), files)),
            journal,
            pool: Mutex::new(pool),
            waker: OnceLock::new(),
        });
        let driven = Arc::clone(&recording);
        // If no thread can be started, the trace is written when buffers fill, and at exit.
        if let Some(waker) = sys::repeat(Duration::ZERO, move || driven.work_in_background()) {
            recording.waker.get_or_init(|| waker);
        }
        Ok(recording)
    }

    /// One step of the background job. Returns the time until the next.
    fn work_in_background(&self) -> Option<Duration> {
        let pool = self.pool.lock();
        if pool.closed {
            return None;
        }
        let missing = if self.may_grow(&pool) { READY.saturating_sub(pool.free()) } else { 0 };
        drop(pool);
        // Growing comes before the backlog, or a thread in a burst would have to grow the journal
        // itself. If it fails, writing frees chunks all the same.
        let _ = (0..missing.div_ceil(CHUNKS_PER_STEP)).try_for_each(|_| self.grow(true));
        self.write_some(&mut self.output.lock());
        Some(if self.pool.lock().backlog() < WAKE_AT { PERIOD } else { Duration::ZERO })
    }

    fn wake_writer(&self) {
        self.waker.get().inspect(|waker| waker.wake());
    }

    fn may_grow(&self, pool: &Pool) -> bool {
        pool.total + CHUNKS_PER_STEP <= self.max_chunks
    }

    fn grow(&self, warm: bool) -> io::Result<()> {
        let mut journal = self.journal.lock();
        // Another thread may have grown it while this one waited.
        let pool = self.pool.lock();
        let is_wanted = if warm {
            self.may_grow(&pool)
        } else {
            pool.free() == 0 && (self.may_grow(&pool) || pool.backlog() == 0)
        };
        let is_needed = !warm && pool.backlog() == 0;
        drop(pool);
        if is_wanted {
            if !is_needed && !journal.has_room() {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            let chunks = journal.grow(warm)?;
            self.pool.lock().add(chunks);
        }
        Ok(())
    }

    /// Gives a thread a new chunk for its old one, and says whether it had to wait for the writer.
    /// `None` if the recording is over.
    pub(super) fn exchange(&self, owner: Owner, since: u64) -> Option<(Part<Chunk>, bool)> {
        let mut waited = false;
        loop {
            let mut pool = self.give_back(owner.thread)?;
            if pool.closed {
                return None;
            } else if let Some(chunk) = pool.take(owner, since) {
                return Some((chunk, waited));
            }
            // If threads hold every chunk, the writer has none to free and this thread would wait for
            // ever. The journal then grows past `RANGEMARK_TRACE_BUFFER`.
            let (must_grow, may_grow) = (pool.backlog() == 0, self.may_grow(&pool));
            drop(pool);
            match (must_grow || may_grow).then(|| self.grow(false)) {
                Some(Ok(())) => {}
                Some(Err(error)) if must_grow => {
                    let mut output = self.output.lock();
                    self.write_all(&mut output);
                    self.stop(&mut output, Some(Stop::Failed(error)));
                }
                _ => {
                    waited = true;
                    let mut output = self.output.lock();
                    if self.pool.lock().free() == 0 {
                        self.write_some(&mut output);
                    }
                }
            }
        }
    }

    /// A place in the ring for a new thread. If the ring is full and can't grow, the recording ends.
    pub(super) fn seat(&self) -> Option<Seat> {
        let ring = self.ring.as_ref().filter(|_| !self.is_over())?;
        ring.seat().map_err(|error| self.stop(&mut self.output.lock(), Some(error.into()))).ok()
    }

    pub(super) fn give_back(&self, thread: u64) -> Option<MutexGuard<'_, Pool>> {
        let mut pool = (!self.was_interrupted()).then(|| self.pool.lock())?;
        pool.give_back(thread);
        if pool.backlog() == WAKE_AT {
            self.wake_writer();
        }
        Some(pool)
    }

    /// Adds a call site's record. The caller sees to it that only one thread does so at a time.
    pub(super) fn define(&self, site: Record<'_>) {
        let [first, second] = site.head();
        let append = || {
            let pool = (!self.was_interrupted()).then(|| self.pool.lock())?;
            pool.latest_sites()?.append(first, [&[second], site.packed.words]).then_some(())
        };
        while append().is_none() && self.exchange(Owner { thread: 0, system_id: 0 }, 0).is_some() {}
    }

    fn write_some(&self, output: &mut Output) {
        let Output::Open(writer, _) = output else { return };
        let work = self.pool.lock().collect(writer.batch());
        match writer.write(&work) {
            Ok(()) => self.pool.lock().release(work.full),
            Err(stop) => self.stop(output, Some(stop)),
        }
    }

    /// Writes all that was recorded before the call.
    fn write_all(&self, output: &mut Output) {
        // A live chunk's turn comes once the full ones before it are written.
        let turns = self.pool.lock().backlog().div_ceil(Pool::FULL_PER_TURN);
        for _ in 0..=turns {
            self.write_some(output);
        }
    }

    pub(super) fn flush(&self) {
        if !self.was_interrupted() {
            self.write_all(&mut self.output.lock());
        }
    }

    /// `None` if it has been finished before.
    pub(super) fn finish(&self) -> Option<Outcome> {
        #[cfg(windows)]
        if self.was_interrupted() {
            return Some(Outcome::from_journal(&self.path, &*self.files[2].upgrade()?));
        }
        let mut output = self.output.lock();
        self.pool.lock().close();
        self.write_all(&mut output);
        self.stop(&mut output, None);
        match std::mem::replace(&mut *output, Output::Reported) {
            Output::Closed(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.was_interrupted() || self.pool.lock().closed
    }

    /// Whether the exit of a Windows process has killed a thread that held one of the locks. What they
    /// guard can't be trusted then, but the journal is whole at every instruction.
    fn was_interrupted(&self) -> bool {
        #[cfg(windows)]
        if sys::other_threads_were_killed() {
            let is_locked =
                || self.output.is_locked() || self.journal.is_locked() || self.pool.is_locked();
            let is_saving = || self.ring.as_ref().is_some_and(|ring| ring.is_locked());
            return *self.was_interrupted.get_or_init(|| is_locked() || is_saving());
        }
        false
    }

    /// For a forked child, which must not keep its parent's locks on the files.
    pub(super) fn close_inherited(&self) {
        for file in self.files.iter().filter_map(Weak::upgrade) {
            file.close_inherited();
            std::mem::forget(file);
        }
    }

    fn stop(&self, output: &mut Output, stop: Option<Stop>) {
        if !matches!(output, Output::Open(..)) {
            return;
        }
        let Output::Open(mut writer, files) = std::mem::replace(output, Output::Reported) else {
            return;
        };
        self.pool.lock().close();
        self.wake_writer();
        if stop.is_some() {
            gate::switch_off(slot::TRACE);
        }
        if let Some(ring) = &self.ring {
            drop(writer);
            *self.pool.lock() = Pool::closed();
            *output = Output::Closed(ring.finish(&self.path, files, stop));
            return;
        }
        let mut failure = writer.finish(stop.as_ref()).err();
        self.journal.lock().close();
        *self.pool.lock() = Pool::closed();
        let failed_with =
            |kind| matches!(&failure, Some(Stop::Failed(error)) if error.kind() == kind);
        let is_disk_full =
            failed_with(io::ErrorKind::StorageFull) || failed_with(io::ErrorKind::QuotaExceeded);
        let keeps_journal = matches!(failure, Some(Stop::Failed(_))) && !is_disk_full;
        if !keeps_journal {
            files.remove_journal();
        }
        let trace = files.into_trace();
        if is_disk_full {
            // The journal's disk space has just been freed, so finishing may succeed now.
            failure = writer.finish(failure.as_ref()).err().or(failure);
        }
        let (events, bytes, stop) = (writer.events(), writer.length, failure.or(stop));
        let wrote = format!("wrote {events} events ({bytes} bytes) to");
        let outcome = Outcome::new(&self.path, trace, &wrote, stop, keeps_journal);
        *output = Output::Closed(outcome);
    }
}

fn describe_process() -> event::Recording {
    let env = env::get();
    usage::start(env.cpu_time);
    event::Recording {
        monotonic_offset: None,
        id: perfetto::new_recording_id(),
        began: 0,
        host: env.host(),
        machine: perfetto::new_machine_id(),
        pid: std::process::id(),
        rank: env.rank,
        process_name: sys::process_name(),
        measures_cpu: usage::measures_cpu(),
        counts_allocations: usage::counts_allocations(),
    }
}
