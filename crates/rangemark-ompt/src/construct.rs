//! The ranges that lie within one task, and which of them may nest.

use crate::{DataOp, SyncRegion, Target, Work};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Construct {
    Work(Work),
    Sync(SyncRegion),
    Target(Target),
    DataOp(DataOp),
    Submit,
}

impl Construct {
    fn is_loop(self) -> bool {
        use Work::{DynamicLoop, GuidedLoop, Loop, OtherLoop, StaticLoop};
        matches!(self, Self::Work(Loop | StaticLoop | DynamicLoop | GuidedLoop | OtherLoop))
    }

    /// Whether OpenMP forbids a barrier, or another such construct, directly inside it.
    pub(crate) fn is_worksharing(self) -> bool {
        use Work::{Sections, Single, SingleSkipped};
        self.is_loop() || matches!(self, Self::Work(Sections | Single | SingleSkipped))
    }

    pub(crate) fn follows_worksharing(self) -> bool {
        use SyncRegion::{Reduction, Taskgroup, Taskwait, Unknown};
        match self {
            Self::Sync(kind) => !matches!(kind, Taskwait | Taskgroup | Reduction | Unknown(_)),
            _ => self.is_worksharing(),
        }
    }

    /// A loop's end may name another schedule than its begin did.
    pub(crate) fn is_ended_by(self, end: Self) -> bool {
        self == end || (self.is_loop() && end.is_loop())
    }
}
