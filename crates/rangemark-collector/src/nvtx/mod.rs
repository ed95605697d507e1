//! The NVTX tool: the handshakes, which come once for each module of the program, and the registrations.
//!
//! A slot that is left alone is a call that does nothing.

mod abi;
mod counters;
mod events;
mod payload;
mod schemas;

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::ptr;

use abi::{Callbacks, DomainArg, Extension, Slot};
use events::{Mark, Push, Start};

use crate::names::{Domain, Name, Protocol};
use crate::{tasks, text};

/// Functions by their callback ids.
macro_rules! slots {
    ($($id:literal: $function:expr),* $(,)?) => {
        &[$(($id, $function as Slot)),*]
    };
}

#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn initialize(
    get_export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    use events::*;
    const CALLBACKS: u32 = 1;
    let core: &[(usize, Slot)] = slots! {
        1: in_default::<Mark, Ex>, 2: in_default::<Mark, Narrow>, 3: in_default::<Mark, Wide>,
        4: in_default::<Start, Ex>, 5: in_default::<Start, Narrow>, 6: in_default::<Start, Wide>,
        7: end_in_default,
        8: in_default::<Push, Ex>, 9: in_default::<Push, Narrow>, 10: in_default::<Push, Wide>,
        11: pop_in_default,
        12: name_default_category::<Narrow>, 13: name_default_category::<Wide>,
        14: name_thread::<Narrow>, 15: name_thread::<Wide>,
    };
    let core2: &[(usize, Slot)] = slots! {
        1: in_domain::<Mark>, 2: in_domain::<Start>, 3: end, 4: in_domain::<Push>, 5: pop,
        8: name_category::<Narrow>, 9: name_category::<Wide>,
        10: register_string::<Narrow>, 11: register_string::<Wide>,
        12: create_domain::<Narrow>, 13: create_domain::<Wide>,
    };
    // SAFETY: the client's tables are as NVTX's header describes them, and each id is below their size.
    unsafe {
        let Some(client) = get_export_table(CALLBACKS).as_ref() else { return 0 };
        for (module, functions) in [(1, core), (5, core2)] {
            let (mut table, mut size) = (ptr::null(), 0);
            if (client.get_table)(module, &raw mut table, &raw mut size) != 0 {
                let table = abi::slice(table, size as usize);
                for &(id, function) in functions {
                    table.get(id).filter(|slot| !slot.is_null()).inspect(|it| it.write(function));
                }
            }
        }
    }
    1
}

#[unsafe(export_name = "InitializeInjectionNvtxExtension")]
unsafe extern "C" fn initialize_extension(extension: Option<&Extension>) -> c_int {
    use events::{end_with, pop_with, with_payload};
    let Some(extension) = extension else { return 0 };
    let functions: &[(usize, Slot)] = match (extension.id, extension.compatibility) {
        (2, 0x0104) => slots! {
            0: schemas::register, 1: schemas::register_enum, 2: with_payload::<Mark>,
            3: with_payload::<Push>, 4: pop_with, 5: with_payload::<Start>, 6: end_with,
        },
        (4, 0x0102) => slots! {
            0: counters::register, 1: counters::sample_number::<i64>,
            2: counters::sample_number::<f64>, 3: counters::sample, 4: counters::sample_no_value,
        },
        _ => &[],
    };
    // SAFETY: the extension has so many segments, and the first has so many slots.
    unsafe {
        if let Some(segment) = abi::slice(extension.segments, extension.segment_count).first() {
            for &(id, function) in functions.iter().filter(|(id, _)| *id < segment.slot_count) {
                segment.slots.add(id).write(function);
            }
        }
    }
    1
}

/// A string that a client has passed: null, or one that ends with a zero.
trait Text: Copy {
    fn read<'a>(self) -> Cow<'a, str>;
}

/// The argument of a function whose name ends in `A`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Narrow(*const c_void);

/// The argument of a function whose name ends in `W`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Wide(*const c_void);

impl Text for Narrow {
    fn read<'a>(self) -> Cow<'a, str> {
        // SAFETY: it is a client's string, and is read only during the client's call.
        unsafe { text::narrow(self.0.cast()) }
    }
}

impl Text for Wide {
    fn read<'a>(self) -> Cow<'a, str> {
        // SAFETY: as above.
        unsafe { text::wide(self.0.cast()) }.into()
    }
}

extern "C" fn create_domain<T: Text>(name: T) -> &'static Domain {
    Domain::named(Protocol::Nvtx, &name.read())
}

extern "C" fn register_string<T: Text>(_: DomainArg, text: T) -> &'static Name {
    Name::registered(&text.read())
}

extern "C" fn name_thread<T: Text>(id: u32, name: T) {
    tasks::name_thread(id, &name.read());
}

extern "C" fn name_category<T: Text>(domain: DomainArg, category: u32, name: T) {
    let name = Name::registered(&name.read());
    events::CATEGORIES.get_or_make(domain.get().id, &category.to_ne_bytes(), || name.text);
}

extern "C" fn name_default_category<T: Text>(category: u32, name: T) {
    name_category(DomainArg::DEFAULT, category, name);
}
