//! Counters, by domain and name.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::__cli::foreign::{self, Label, Table};
use rangemark::{Number, Site};

use crate::names::{Domain, UNNAMED};

pub(crate) struct Counter {
    site: &'static Site,
    /// What `add` adds to.
    total: AtomicI64,
}

impl Counter {
    /// `None` if there are too many.
    pub(crate) fn named(domain: &Domain, name: &str) -> Option<&'static Counter> {
        static COUNTERS: Table<&Counter> = Table::with_room_for(4096);
        COUNTERS.get_or_make(domain.id, name.as_bytes(), || {
            let name = if name.is_empty() { UNNAMED } else { name.to_owned().leak() };
            let site = foreign::counter_site(domain.name, name);
            Box::leak(Box::new(Counter { site, total: 0.into() }))
        })
    }

    pub(crate) fn set(&self, value: Number) {
        let whole = match value {
            Number::I64(n) => n,
            Number::U64(n) => n as i64,
            other => other.to_f64() as i64,
        };
        self.total.store(whole, Relaxed);
        self.sample(value);
    }

    pub(crate) fn add(&self, amount: i64) {
        self.sample(self.total.fetch_add(amount, Relaxed).wrapping_add(amount).into());
    }

    fn sample(&self, value: Number) {
        Label { site: self.site, text: None }.sample(value);
    }
}
