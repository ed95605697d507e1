//! One thread's open OpenMP ranges, and the rules that repair what the runtime reports.
//!
//! Guards stay on the thread that made them and end innermost first. An end closes whatever is open
//! inside its range, and one that matches nothing on this thread is dropped. So no missing, late or
//! misplaced end can unbalance a backend.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::{Level, Task, TaskContext, current_task, enabled};

use crate::abi::Data;
use crate::construct::Construct;
use crate::task_ids::{self, TaskIds};
use crate::{DOMAIN, Region};

enum Kind {
    /// Workers read the context, which is on the heap so that it stays put. A hidden region has none.
    Region(Option<Rc<TaskContext>>),
    /// On a worker it has the region, to reopen. Without a range, the worker is idle.
    ImplicitTask {
        shared: Option<TaskContext>,
        in_league: bool,
    },
    /// With the task that it took the thread from.
    ExplicitTask {
        from: u64,
    },
    Construct(Construct),
}

struct Frame {
    kind: Kind,
    /// The id of the task that this is, or is in. 0 where the runtime doesn't say.
    task: u64,
    range: Option<Task>,
    /// Another thread's task, reopened around `range`, and so declared to drop after it.
    share: Option<Task>,
}

pub(crate) struct Timeline {
    frames: Vec<Frame>,
    /// The latest region's context. Its idle workers let go of theirs as the next region starts,
    /// and would otherwise be the ones to free it, just when they are needed.
    retired: Option<Rc<TaskContext>>,
    ids: TaskIds,
    named: bool,
}

thread_local! {
    static TIMELINE: RefCell<Timeline> =
        const { RefCell::new(Timeline { frames: Vec::new(), retired: None, ids: TaskIds::NONE, named: false }) };
}

/// Lends this thread's timeline. `None` if the thread is ending, if a backend has called OpenMP
/// from inside a callback, or if `work` panics.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&mut Timeline) -> R) -> Option<R> {
    let lend = |timeline: &RefCell<_>| Some(work(&mut *timeline.try_borrow_mut().ok()?));
    catch_unwind(AssertUnwindSafe(|| TIMELINE.try_with(lend).ok()?)).ok()?
}

impl Drop for Timeline {
    /// After `exit` inside a region its workers may still read its context. The library itself
    /// deals with the ranges that a thread leaves open.
    fn drop(&mut self) {
        let open = |frame: &Frame| frame.range.is_some() || matches!(frame.kind, Kind::Region(_));
        self.frames.drain(..).filter(open).for_each(std::mem::forget);
    }
}

/// Parallel regions and their implicit tasks.
impl Timeline {
    pub(crate) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Whether the innermost range is a team's initial task.
    pub(crate) fn is_in_league(&self) -> bool {
        matches!(self.top(), Some(Kind::ImplicitTask { in_league: true, .. }))
    }

    /// Returns the address of the context for its workers, which is valid until `end_region`.
    pub(crate) fn begin_region(&mut self, is_league: bool) -> *const TaskContext {
        let range = if is_league { Region::begin_teams() } else { Region::begin_parallel() };
        let context =
            if enabled!(domain: DOMAIN) { current_task() } else { TaskContext::default() };
        let context = Rc::new(context);
        let address = Rc::as_ptr(&context);
        self.push(Kind::Region(Some(context)), 0, Some(range), None);
        address
    }

    pub(crate) fn begin_hidden_region(&mut self) {
        self.push(Kind::Region(None), 0, None, None);
    }

    pub(crate) fn end_region(&mut self) {
        let inside = self.within_region();
        if inside > 0 {
            self.close_from(inside);
            if let Some(Frame { kind: Kind::Region(context), .. }) = self.frames.pop() {
                self.retired = context;
            }
        }
    }

    /// A thread's initial task and those of hidden regions have no `region`, and get no range.
    pub(crate) fn begin_implicit_task(
        &mut self,
        data: &Data,
        region: Option<&TaskContext>,
        index: u32,
        in_league: bool,
    ) {
        static WORKERS: AtomicUsize = AtomicUsize::new(0);
        let task = self.ids.start(data);
        let Some(region) = region else { return };
        let shared = (index != 0).then(|| region.clone());
        if shared.is_some() {
            // A worker takes up a region only when it is done with the last one.
            self.close_from(self.within_region());
            if !self.named && enabled!(level: Level::High, domain: DOMAIN) {
                self.named = true;
                rangemark::name_thread(&format!("openmp-{}", WORKERS.fetch_add(1, Relaxed) + 1));
            }
        }
        let share = shared.as_ref().map(TaskContext::enter);
        let range = Some(Region::begin_implicit_task());
        self.push(Kind::ImplicitTask { shared, in_league }, task, range, share);
    }

    pub(crate) fn end_implicit_task(&mut self, task: u64) {
        self.close(task, |kind| matches!(kind, Kind::ImplicitTask { .. }));
    }

    /// Ends a worker's ranges as it reaches the closing barrier, whose own end comes only when the
    /// thread is next needed. Returns false on a primary thread, which really waits there.
    pub(crate) fn go_idle(&mut self, task: u64) -> bool {
        match self.find(task, |kind| matches!(kind, Kind::ImplicitTask { .. })) {
            Some(index) => {
                self.close_from(index + 1);
                let frame = &mut self.frames[index];
                let is_worker = matches!(frame.kind, Kind::ImplicitTask { shared: Some(_), .. });
                if is_worker {
                    frame.range = None;
                    frame.share = None;
                }
                is_worker
            }
            // The region is hidden.
            None => true,
        }
    }

    /// Undoes `go_idle`, when the barrier turns out not to have been the last.
    pub(crate) fn wake(&mut self, task: u64) {
        if let Some(share) = self.reopen_region(task) {
            let frame = self.frames.last_mut().expect("an idle worker has a frame");
            (frame.share, frame.range) = (Some(share), Some(Region::begin_implicit_task()));
        }
    }

    /// A new share of the region, if this thread is a worker that is idle in `task`.
    fn reopen_region(&self, task: u64) -> Option<Task> {
        let frame = self.frames.last().filter(|top| top.task == task && top.range.is_none())?;
        let Kind::ImplicitTask { shared, .. } = &frame.kind else { return None };
        shared.as_ref().map(TaskContext::enter)
    }
}

/// Explicit tasks.
impl Timeline {
    /// Has the thread that runs a target task show it inside this thread's current task.
    pub(crate) fn defer_target_task(&mut self, data: &Data) {
        if enabled!(domain: DOMAIN) {
            self.ids.defer(data, current_task());
        }
    }

    /// The thread leaves `prior`, either to run `next` inside it or to go back to `next`.
    pub(crate) fn switch(&mut self, prior: u64, next: &Data) {
        let back_to = Some(next.load(Relaxed));
        if self.close(prior, |kind| kind.taken_from() == back_to) {
            return;
        }
        // An untied task's last part gets no end if an earlier part is still returning elsewhere.
        let left_over =
            |frame: &Frame| frame.kind.taken_from() == Some(prior) && frame.task != prior;
        if self.frames.last().is_some_and(left_over) {
            self.frames.pop();
        }
        let (resumed, task) = (task_ids::has_started(next), self.ids.start(next));
        let creator = task_ids::creator(task).as_ref().map(TaskContext::enter);
        let share = creator.or_else(|| self.reopen_region(prior));
        let range = if resumed { Region::begin_task_resumed() } else { Region::begin_task() };
        self.push(Kind::ExplicitTask { from: prior }, task, Some(range), share);
    }

    pub(crate) fn end_explicit_task(&mut self, task: u64) {
        self.close(task, |kind| kind.taken_from().is_some());
        task_ids::retire(task);
    }
}

/// Constructs, and the stack itself.
impl Timeline {
    #[inline]
    pub(crate) fn begin(&mut self, construct: Construct, task: u64, begin: impl FnOnce() -> Task) {
        // A cancelled loop has no end, nor has a `single` that GCC compiled.
        let is_over = |frame: &Frame| {
            frame.task == task
                && matches!(frame.kind, Kind::Construct(open) if open.is_worksharing())
        };
        if construct.follows_worksharing() && self.frames.last().is_some_and(is_over) {
            self.frames.pop();
        }
        self.push(Kind::Construct(construct), task, Some(begin()), None);
    }

    #[inline]
    pub(crate) fn end(&mut self, construct: Construct, task: u64) {
        self.close(
            task,
            |kind| matches!(kind, Kind::Construct(open) if open.is_ended_by(construct)),
        );
    }

    #[inline]
    fn push(&mut self, kind: Kind, task: u64, range: Option<Task>, share: Option<Task>) {
        self.frames.push(Frame { kind, task, range, share });
    }

    fn top(&self) -> Option<&Kind> {
        self.frames.last().map(|frame| &frame.kind)
    }

    /// Where the frames inside the innermost region start. Only `end_region` closes a region,
    /// since workers rely on its context until then.
    fn within_region(&self) -> usize {
        let region = self.frames.iter().rposition(|frame| matches!(frame.kind, Kind::Region(_)));
        region.map_or(0, |index| index + 1)
    }

    /// The task's innermost frame of a kind, within the innermost region.
    #[inline]
    fn find(&self, task: u64, is_it: impl Fn(&Kind) -> bool) -> Option<usize> {
        let frames = self.frames.iter().enumerate().rev();
        let mut inside = frames.take_while(|(_, frame)| !matches!(frame.kind, Kind::Region(_)));
        inside.find(|(_, frame)| frame.task == task && is_it(&frame.kind)).map(|(index, _)| index)
    }

    /// Returns whether there was such a frame.
    #[inline]
    fn close(&mut self, task: u64, is_it: impl Fn(&Kind) -> bool) -> bool {
        self.find(task, is_it).map(|index| self.close_from(index)).is_some()
    }

    #[inline]
    fn close_from(&mut self, index: usize) {
        while self.frames.len() > index {
            self.frames.pop();
        }
    }
}

impl Kind {
    fn taken_from(&self) -> Option<u64> {
        if let Kind::ExplicitTask { from } = *self { Some(from) } else { None }
    }
}
