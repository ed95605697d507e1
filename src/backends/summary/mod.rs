//! The `summary` backend: annotations as a table of times, printed at exit.

mod histogram;
pub(crate) mod labels;
mod rows;
mod shards;
pub(crate) mod tree;
pub(crate) mod walker;

use shards::Shard;
pub(crate) use shards::sum;
use tree::ROOT;
use walker::Role;

use super::{Absent, BuiltIn};
use crate::{End, Event, Number, ProfilerStubs, Site, clock, sys, text};

pub(crate) struct Summary;

fn address(site: &Site) -> usize {
    std::ptr::from_ref(site).addr()
}

impl Shard {
    fn node(&mut self, event: &Event<'_>) -> u32 {
        let (tree, here) = (&mut self.tree, self.walker.here());
        let mut child = |parent, named| {
            let label = tree.labels.get(named);
            tree.child(parent, label)
        };
        match event.site.filter(|_| event.static_name.is_some()) {
            // A share goes where its task is, whatever this thread was doing.
            _ if event.origin.is_some() => event.path().fold(ROOT, child),
            Some(site) if self.by_site.len() < 1 << 16 => *self
                .by_site
                .entry((here, address(site)))
                .or_insert_with(|| child(here, event.named())),
            _ => child(here, event.named()),
        }
    }
}

impl BuiltIn for Summary {
    fn start(&self, _: bool) -> Result<(), Absent> {
        shards::start();
        Ok(())
    }

    #[inline(never)]
    fn quick_begin(&self, site: &'static Site, _: u64) -> bool {
        let begun = shards::existing(|Shard { walker, by_site, .. }| {
            let node = by_site.get(&(walker.here(), address(site)));
            let node = node.filter(|&&node| walker.has_room(node));
            node.map(|&node| walker.begin(node, Role::Call, clock::now))
        });
        begun.flatten().is_some()
    }

    #[inline(always)]
    fn ends_quickly(&self, _: &'static Site) -> bool {
        true
    }

    #[inline(never)]
    fn quick_end(&self, _: &'static Site, _: u64) {
        let now = clock::now();
        shards::existing(|shard| shard.walker.end(&mut shard.tree, now, false));
    }

    fn after_fork(&self) {
        shards::after_fork();
    }

    fn at_exit(&self) {
        sum().inspect(|summary| sys::write_stderr(&format!("{summary}\n")));
    }
}

impl ProfilerStubs for Summary {
    fn name(&self) -> &str {
        "summary"
    }

    fn mark(&self, event: &Event<'_>) {
        shards::with(|Shard { tree, .. }| {
            let label = tree.labels.get(event.named());
            tree.mark(label);
        });
    }

    fn range_push(&self, event: &Event<'_>) {
        shards::with(|shard| {
            let node = shard.node(event);
            match event.origin {
                _ if event.continuation => shard.walker.resume(node, clock::now()),
                Some(_) => shard.walker.begin(node, Role::Share, clock::now),
                None => shard.walker.begin(node, Role::Call, clock::now),
            }
        });
    }

    fn range_pop(&self, end: &End<'_>) {
        let (now, _busy) = (clock::now(), crate::busy::Busy::enter());
        shards::existing(|shard| shard.walker.end(&mut shard.tree, now, end.interrupted));
    }

    fn span_begin(&self, _: &Event<'_>) -> u64 {
        clock::start();
        clock::now()
    }

    fn span_end(&self, end: &End<'_>, began: u64) {
        let duration = clock::now().saturating_sub(began);
        let format = end.site.map_or(Some(text::OTHER), |site| {
            site.constant_name().is_none().then(|| site.format())
        });
        shards::with(|Shard { tree, .. }| {
            let label = tree.labels.get((end.domain, end.name, format));
            tree.span(label, duration);
        });
    }

    fn counter(&self, event: &Event<'_>, value: Number) {
        shards::with(|Shard { tree, .. }| {
            let label = tree.labels.get(event.named());
            tree.sample(label, clock::now(), value.to_f64());
        });
    }
}
