//! An annotation's name, colour and fields, formatted once and owned.
//!
//! Formatting runs users' code, so the thread is not busy and nothing is borrowed meanwhile. Buffers
//! grow only while it is busy, or an allocator that annotates would recurse for ever.

use std::fmt::{self, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::arg::{Arg, Raw};
use crate::busy::Busy;
use crate::{Event, Field, Level, Site, Value, text};

/// A name as it arrives.
#[derive(Clone, Copy)]
pub(crate) enum Name<'a> {
    /// The same whenever its site fires.
    Constant(&'static str),
    Text(&'a str),
    Format(fmt::Arguments<'a>),
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub(crate) fn of(name: fmt::Arguments<'a>) -> Self {
        name.as_str().map_or(Name::Format(name), Name::Constant)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    /// Unused where the site has a constant name.
    pub name: String,
    pub color: Option<u32>,
    pub fields: Fields,
}

/// The label of an annotation with a constant name and nothing else.
pub(super) static PLAIN: Label = Label { name: String::new(), color: None, fields: Fields::NONE };

impl Label {
    #[inline]
    pub(super) fn fill(&mut self, name: Name<'_>, color: Option<u32>, args: &[Arg<'_>]) {
        self.color = color.map(|rgb| rgb & 0xff_ffff);
        match name {
            Name::Constant(_) => {}
            Name::Text(text) => drop(Sink::after(&mut self.name).write_str(text)),
            Name::Format(format) => drop(Sink::after(&mut self.name).format(format)),
        }
        if !args.is_empty() {
            self.fields.extend(args);
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.name.clear();
        self.color = None;
        self.fields.clear();
    }

    #[inline]
    pub(crate) fn name<'a>(&'a self, site: &'static Site) -> &'a str {
        site.constant_name().unwrap_or(&self.name)
    }

    /// The event without its fields, which [`Fields::lend`] has.
    #[inline]
    pub(super) fn event<'a>(&'a self, site: &'static Site, level: Level) -> Event<'a> {
        let static_name = site.constant_name();
        Event {
            static_name,
            domain: site.resolved().domain,
            level,
            color: self.color,
            site: site.shown(),
            ..Event::new(static_name.unwrap_or(&self.name))
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    entries: Vec<(&'static str, Stored)>,
    text: String,
}

#[derive(Clone, Debug)]
enum Stored {
    Value(Value<'static>),
    Text(Range<usize>),
}

impl Fields {
    pub(super) const NONE: Fields = Fields { entries: Vec::new(), text: String::new() };

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.text.clear();
    }

    pub(super) fn extend(&mut self, args: &[Arg<'_>]) {
        if self.entries.capacity() - self.entries.len() < args.len() {
            let _busy = Busy::enter();
            self.entries.reserve(args.len());
        }
        for Arg(key, raw) in args {
            let sink = Sink::after(&mut self.text);
            let stored = match *raw {
                Raw::Value(Value::Number(number)) => Stored::Value(Value::Number(number)),
                Raw::Value(Value::Bool(flag)) => Stored::Value(Value::Bool(flag)),
                Raw::Value(Value::Text(text)) => Stored::Text(sink.format(format_args!("{text}"))),
                Raw::Display(value) => Stored::Text(sink.format(format_args!("{value}"))),
                Raw::Debug(value) => Stored::Text(sink.format(format_args!("{value:?}"))),
            };
            self.entries.push((key.strip_prefix("r#").unwrap_or(key), stored));
        }
    }

    /// Takes in `newer`, whose values replace those of the same keys. Recording in a loop therefore
    /// uses no more memory than recording once.
    pub(super) fn merge(&mut self, newer: &Fields) {
        let older = std::mem::take(self);
        let kept = older.iter().filter(|(key, _)| newer.iter().all(|(new, _)| new != *key));
        let args: Vec<_> =
            kept.chain(newer.iter()).map(|(key, value)| Arg(key, Raw::Value(value))).collect();
        self.extend(&args);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, Value<'_>)> {
        self.entries.iter().map(|(key, stored)| match stored {
            Stored::Value(value) => (*key, *value),
            Stored::Text(range) => (*key, Value::Text(&self.text[range.clone()])),
        })
    }

    /// Lends the fields as backends take them. A few need no allocation.
    #[inline]
    pub(super) fn lend<R>(&self, borrower: impl FnOnce(&[Field<'_>]) -> R) -> R {
        const FEW: usize = 6;
        let (mut few, many): ([_; FEW], Vec<_>);
        let fields = self.iter().map(|(key, value)| Field::new(key, value));
        borrower(match self.entries.len() {
            0 => &[],
            count @ ..=FEW => {
                few = [Field::new("", false); FEW];
                few.iter_mut().zip(fields).for_each(|(place, field)| *place = field);
                &few[..count]
            }
            _ => {
                many = fields.collect();
                &many
            }
        })
    }
}

/// Appends one cleaned piece of text to a buffer. At the limit it fails, which stops the formatting.
struct Sink<'a> {
    buffer: &'a mut String,
    limit: usize,
}

impl<'a> Sink<'a> {
    #[inline]
    fn after(buffer: &'a mut String) -> Self {
        Sink { limit: buffer.len() + text::MAX_LEN, buffer }
    }

    /// A `Display` that fails or panics leaves what it had written: unprofiled, it would not have run.
    #[inline]
    fn format(mut self, format: fmt::Arguments<'_>) -> Range<usize> {
        let start = self.buffer.len();
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| self.write_fmt(format))) {
            std::mem::forget(payload);
        }
        start..self.buffer.len()
    }

    #[cold]
    fn grow_or_clean(&mut self, piece: &str) -> fmt::Result {
        let _busy = Busy::enter();
        let room = self.limit - self.buffer.len();
        // One character more than fits shows whether anything is cut.
        let whole = text::clean(piece, room + 8);
        self.buffer.push_str(text::cut(&whole, room));
        if whole.len() > room {
            self.limit = self.buffer.len();
            return Err(fmt::Error);
        }
        Ok(())
    }
}

impl Write for Sink<'_> {
    #[inline]
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let end = self.buffer.len() + piece.len();
        if end > self.limit.min(self.buffer.capacity()) || piece.as_bytes().contains(&0) {
            return self.grow_or_clean(piece);
        }
        self.buffer.push_str(piece);
        Ok(())
    }
}
