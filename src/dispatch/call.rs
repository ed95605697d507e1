//! An annotation on its way from a macro to the backends.

use super::admit::admit;
use super::arg::Arg;
use super::frame::Detail;
use super::label::{Name, PLAIN};
use super::thread::{self, Thread};
use crate::registry::slots;
use crate::{Event, Level, Number, Site, tally};

/// Everything that was written in the annotation.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub site: &'static Site,
    pub level: Level,
    pub color: Option<u32>,
    pub name: Name<'a>,
    pub args: &'a [Arg<'a>],
}

impl<'a> Call<'a> {
    /// A call with a name and nothing else.
    #[inline(always)]
    pub(crate) fn new(site: &'static Site, level: Level, name: Name<'a>) -> Self {
        Call { site, level, color: None, name, args: &[] }
    }

    /// The name, if it is constant and the call has nothing else.
    #[inline(always)]
    pub(super) fn plain_name(&self) -> Option<&'static str> {
        match self {
            Call { name: Name::Constant(name), color: None, args: [], .. } => Some(name),
            _ => None,
        }
    }

    /// If the annotation fires, formats it and then gives `deliver` the backends and the details.
    #[inline]
    pub(super) fn fire<R>(
        &self,
        deliver: impl FnOnce(&mut Thread, u32, Option<Box<Detail>>) -> R,
    ) -> Option<R> {
        let set = admit(self.site, self.level, None);
        if set == 0 {
            return None;
        }
        if thread::is_inside() {
            tally::REENTRANT.add();
            return None;
        }
        if let Name::Constant(name) = self.name {
            self.site.set_constant_name(name);
        }
        let mut detail = None;
        if self.plain_name().is_none() {
            let detail = detail.insert(thread::with(Thread::new_detail)?);
            detail.label.fill(self.name, self.color, self.args);
        }
        thread::with(|thread| deliver(thread, set, detail))
    }

    /// A mark or, with a value, a counter's sample.
    #[inline(never)]
    pub(crate) fn instant(&self, value: Option<Number>) {
        self.fire(|thread, set, detail| {
            thread.introduce(set);
            let label = detail.as_ref().map_or(&PLAIN, |detail| &detail.label);
            label.fields.lend(|fields| {
                let event = Event { fields, ..label.event(self.site, self.level) };
                slots::call(set, |_, backend| match value {
                    None => backend.mark(&event),
                    Some(value) => backend.counter(&event, value),
                });
            });
            thread.recycle(detail);
        });
    }
}
