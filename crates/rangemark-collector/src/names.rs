//! Domains and registered strings, and the sites that are made for them.
//!
//! All three are bounded. A string that gets no site is sent as a run-time name, which is only slower.
//! Past the other two bounds a string is `(other)`, and a domain is `default`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};

use rangemark::__cli::foreign::{self, Label, Table};
use rangemark::Site;

/// Stands for a null or empty name.
pub(crate) const UNNAMED: &str = "(unnamed)";

/// A pointer to something that is never freed, or nothing. It has the layout of a C pointer.
#[repr(transparent)]
pub(crate) struct Cache<T: 'static>(AtomicPtr<T>);

impl<T: Sync> Cache<T> {
    pub(crate) const fn new() -> Self {
        Cache(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or from `set`, whose `Release` this pairs with.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub(crate) fn set(&self, value: &'static T) -> &'static T {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
        value
    }

    /// Threads that race may each call `find`.
    #[inline(always)]
    pub(crate) fn get_or(&self, find: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| self.set(find()))
    }
}

/// `__itt_string_handle`, which is also how `__itt_domain` goes on after its flags. ITT's clients read
/// these, and themselves make those that they need before a collector is loaded.
#[repr(C)]
pub(crate) struct Handle<T: 'static> {
    pub text: *const c_char,
    wide_text: *const c_void,
    reserved: c_int,
    /// ITT leaves this field to the collector.
    pub ours: Cache<T>,
    pub next: *const c_void,
}

// SAFETY: only `ours` changes in a handle of ours, and it is atomic.
unsafe impl<T: Sync> Sync for Handle<T> {}

impl<T: Sync> Handle<T> {
    /// A handle, and the same text for Rust.
    fn leak(text: &str) -> (Self, &'static str) {
        let text = &*Box::leak(CString::new(text).unwrap_or_default().into_boxed_c_str());
        let (wide_text, ours, next) = (ptr::null(), Cache::new(), ptr::null());
        let handle = Handle { text: text.as_ptr(), wide_text, reserved: 0, ours, next };
        (handle, text.to_str().unwrap_or_default())
    }
}

/// `__itt_domain`
#[repr(C)]
pub(crate) struct DomainHandle {
    /// A client sends nothing in the domain while this is zero.
    pub flags: AtomicI32,
    pub name: Handle<Domain>,
}

/// Domains of the same name are the same only within one of these, since each has its own nesting.
#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Itt,
    Nvtx,
}

pub(crate) struct Domain {
    pub handle: DomainHandle,
    pub name: &'static str,
    /// A digest of the protocol and the name. A thread that can't wait for a lock makes a second
    /// `Domain` for a name, so domains are compared by this and never by their addresses.
    pub id: usize,
    /// For run-time names.
    anonymous: &'static Site,
}

impl Domain {
    /// Each call with the same name gives the same id.
    #[inline(never)]
    pub(crate) fn named(protocol: Protocol, name: &str) -> &'static Domain {
        static DOMAINS: Table<&Domain> = Table::with_room_for(8192);
        let name = if name.is_empty() { "default" } else { name };
        let make = || {
            let (handle, name) = Handle::leak(name);
            let handle = DomainHandle { flags: 1.into(), name: handle };
            let digest =
                BuildHasherDefault::<DefaultHasher>::new().hash_one((protocol as u8, name));
            let (id, anonymous) = (digest as usize, foreign::site(name, ""));
            let domain = &*Box::leak(Box::new(Domain { handle, name, id, anonymous }));
            domain.handle.name.ours.set(domain)
        };
        if name == "default" {
            // Apart from the others, so that there is always room.
            static DEFAULTS: Table<&Domain> = Table::with_room_for(64);
            return DEFAULTS.get_or_make(protocol as usize, b"", make).unwrap_or_else(make);
        }
        let domain = DOMAINS.get_or_make(protocol as usize, name.as_bytes(), make);
        domain.unwrap_or_else(|| Domain::default(protocol))
    }

    /// The domain of a null handle.
    #[inline(always)]
    pub(crate) fn default(protocol: Protocol) -> &'static Domain {
        static DEFAULTS: [Cache<Domain>; 2] = [const { Cache::new() }; 2];
        DEFAULTS[protocol as usize].get_or(|| Domain::named(protocol, ""))
    }

    /// A run-time name in this domain.
    #[inline(always)]
    pub(crate) fn label<'a>(&self, text: &'a str) -> Label<'a> {
        Label { site: self.anonymous, text: Some(if text.is_empty() { UNNAMED } else { text }) }
    }
}

/// A string that the program has registered. ITT lets it be used in any domain.
pub(crate) struct Name {
    pub handle: Handle<Name>,
    pub text: &'static str,
    /// Its sites in the first domains that it was used in, by their ids.
    sites: [Cache<(usize, &'static Site)>; 4],
}

impl Name {
    /// Each call with the same text gives the same one. PyTorch calls it for nearly every task.
    #[inline(never)]
    pub(crate) fn registered(text: &str) -> &'static Name {
        const ROOM: usize = 1 << 18;
        static NAMES: Table<&Name> = Table::with_room_for(ROOM);
        static OTHER: Cache<Name> = Cache::new();
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);

        NAMES.get_or_make(0, text.as_bytes(), || Name::leak(text)).unwrap_or_else(|| {
            if !HAS_WARNED.swap(true, Relaxed) {
                foreign::say(
                    "the program has registered too many strings; new ones show as (other)",
                );
            }
            OTHER.get_or(|| Name::leak("(other)"))
        })
    }

    fn leak(text: &str) -> &'static Name {
        let (handle, text) = Handle::leak(text);
        let text = if text.is_empty() { UNNAMED } else { text };
        let name = &*Box::leak(Box::new(Name { handle, text, sites: [const { Cache::new() }; 4] }));
        name.handle.ours.set(name)
    }

    #[inline(always)]
    pub(crate) fn label(&self, domain: &Domain) -> Label<'static> {
        match self.sites.iter().map_while(Cache::get).find(|(id, _)| *id == domain.id) {
            Some(&(_, site)) => Label { site, text: None },
            None => self.look_up(domain),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_up(&self, domain: &Domain) -> Label<'static> {
        static SITES: Table<&(usize, &Site)> = Table::with_room_for(8192);
        let make = || &*Box::leak(Box::new((domain.id, foreign::site(domain.name, self.text))));
        let Some(found) = SITES.get_or_make(domain.id, self.text.as_bytes(), make) else {
            return domain.label(self.text);
        };
        self.sites.iter().find(|place| place.get().is_none()).map(|free| free.set(found));
        Label { site: found.1, text: None }
    }
}
