//! NVTX's marks, pushes and ranges. Each of the three [`Action`]s can be given each kind of [`Message`].

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::__cli::foreign::{Label, Table};
use rangemark::{Field, Number, Value};

use super::abi::{self, Attributes, DomainArg, PayloadData};
use super::payload::Payloads;
use super::{Narrow, Text, Wide};
use crate::names::{Domain, Name};
use crate::spans::{self, Key, Kind};
use crate::tasks;

/// The names of categories, by a domain's index and the category's number.
pub(super) static CATEGORIES: Table<&str> = Table::with_room_for(8192);

/// `NVTX_NO_PUSH_POP_TRACKING`: a push or pop that doesn't tell its depth.
const NO_DEPTH: c_int = -2;

pub(super) trait Action {
    type Result;

    fn run(
        domain: &Domain,
        label: Label<'_>,
        rgb: Option<u32>,
        fields: &[Field<'_>],
    ) -> Self::Result;
}

pub(super) struct Mark;
pub(super) struct Push;
pub(super) struct Start;

impl Action for Mark {
    type Result = ();

    fn run(_: &Domain, label: Label<'_>, rgb: Option<u32>, fields: &[Field<'_>]) {
        tasks::look_for_name();
        label.mark(rgb, fields);
    }
}

impl Action for Push {
    type Result = c_int;

    #[inline(always)]
    fn run(domain: &Domain, label: Label<'_>, rgb: Option<u32>, fields: &[Field<'_>]) -> c_int {
        tasks::push(domain, 0, || label.begin(rgb, fields));
        NO_DEPTH
    }
}

impl Action for Start {
    type Result = u64;

    fn run(_: &Domain, label: Label<'_>, rgb: Option<u32>, fields: &[Field<'_>]) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        tasks::look_for_name();
        let id = NEXT.fetch_add(1, Relaxed);
        spans::begin(range(id), || label.span(rgb, fields));
        id
    }
}

/// The ids are ours and unique in the process, so a range ends in whichever domain it is told to.
fn range(id: u64) -> Key {
    (Kind::NvtxRange, 0, [id, 0, 0])
}

/// What a client says about an event.
pub(super) trait Message: Copy {
    fn send<A: Action>(self, domain: &Domain) -> A::Result;
}

impl<T: Text> Message for T {
    fn send<A: Action>(self, domain: &Domain) -> A::Result {
        A::run(domain, domain.label(&self.read()), None, &[])
    }
}

/// The argument of a function whose name ends in `Ex`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Ex<'a>(Option<&'a Attributes>);

impl Message for Ex<'_> {
    #[inline(always)]
    fn send<A: Action>(self, domain: &Domain) -> A::Result {
        match self.0.map(|event| (event, event.registered_name())) {
            Some((event, Some(name))) if event.category | event.payload_type == 0 => {
                A::run(domain, name.label(domain), event.rgb(), &[])
            }
            _ => send_any::<A>(domain, self.0),
        }
    }
}

#[inline(never)]
fn send_any<A: Action>(domain: &Domain, event: Option<&Attributes>) -> A::Result {
    let Some(event) = event else { return A::run(domain, domain.label(""), None, &[]) };
    let text = match event.message_type {
        1 => Narrow(event.message).read(),
        2 => Wide(event.message).read(),
        _ => "".into(),
    };
    let label = event.registered_name().map_or(domain.label(&text), |name| name.label(domain));
    let category = (event.category != 0).then(|| {
        let name = CATEGORIES.get(domain.id, &event.category.to_ne_bytes());
        Field::new("category", name.map_or(event.category.into(), Value::Text))
    });
    if let data @ [_, ..] = event.extended_payloads() {
        let payloads = Payloads::read(domain, data);
        let fields: Vec<_> = category.into_iter().chain(payloads.fields()).collect();
        let label = payloads.message.as_ref().map_or(label, |message| domain.label(message));
        return A::run(domain, label, event.rgb(), &fields);
    }
    match (category, event.number().map(|number| Field::new("payload", number))) {
        (Some(category), Some(payload)) => A::run(domain, label, event.rgb(), &[category, payload]),
        (category, payload) => A::run(domain, label, event.rgb(), category.or(payload).as_slice()),
    }
}

impl Attributes {
    #[inline(always)]
    fn registered_name(&self) -> Option<&'static Name> {
        // SAFETY: a message of this type is null, or what `register_string` returned.
        (self.message_type == 3).then(|| unsafe { self.message.cast::<Name>().as_ref() })?
    }

    #[inline(always)]
    fn rgb(&self) -> Option<u32> {
        (self.color_type == 1).then_some(self.color)
    }

    fn number(&self) -> Option<Number> {
        // SAFETY: the type says which member the client has set.
        Some(unsafe {
            match self.payload_type {
                1 => self.payload.u64.into(),
                2 => self.payload.i64.into(),
                3 => self.payload.f64.into(),
                4 => self.payload.u32.into(),
                5 => self.payload.i32.into(),
                6 => self.payload.f32.into(),
                _ => return None,
            }
        })
    }

    fn extended_payloads(&self) -> &[PayloadData] {
        const EXTENDED: u32 = 0xDFBD_0009;
        if self.payload_type != EXTENDED {
            return &[];
        }
        // SAFETY: a payload of this type is the address of so many of them.
        unsafe {
            let first = std::ptr::with_exposed_provenance(self.payload.u64 as usize);
            abi::slice(first, self.payload_count.try_into().unwrap_or(0))
        }
    }
}

pub(super) extern "C" fn in_default<A: Action, M: Message>(message: M) -> A::Result {
    message.send::<A>(DomainArg::DEFAULT.get())
}

pub(super) extern "C" fn in_domain<A: Action>(domain: DomainArg, event: Ex<'_>) -> A::Result {
    event.send::<A>(domain.get())
}

pub(super) unsafe extern "C" fn with_payload<A: Action>(
    domain: DomainArg,
    data: *const PayloadData,
    count: usize,
) -> A::Result {
    let domain = domain.get();
    // SAFETY: NVTX passes so many.
    let payloads = Payloads::read(domain, unsafe { abi::slice(data, count) });
    let label = domain.label(payloads.message.as_deref().unwrap_or_default());
    A::run(domain, label, None, &Vec::from_iter(payloads.fields()))
}

pub(super) extern "C" fn pop(domain: DomainArg) -> c_int {
    tasks::pop(domain.get());
    NO_DEPTH
}

pub(super) extern "C" fn pop_in_default() -> c_int {
    pop(DomainArg::DEFAULT)
}

pub(super) unsafe extern "C" fn pop_with(
    domain: DomainArg,
    data: *const PayloadData,
    count: usize,
) -> c_int {
    // SAFETY: NVTX passes so many.
    for field in Payloads::read(domain.get(), unsafe { abi::slice(data, count) }).fields() {
        tasks::add_field(domain.get(), 0, field);
    }
    pop(domain)
}

pub(super) extern "C" fn end(_: DomainArg, id: u64) {
    end_in_default(id);
}

pub(super) extern "C" fn end_in_default(id: u64) {
    spans::end(range(id));
}

pub(super) unsafe extern "C" fn end_with(
    domain: DomainArg,
    id: u64,
    data: *const PayloadData,
    count: usize,
) {
    // SAFETY: NVTX passes so many.
    for field in Payloads::read(domain.get(), unsafe { abi::slice(data, count) }).fields() {
        spans::add_field(range(id), field);
    }
    end_in_default(id);
}
