//! ITT's metadata, as fields.

use std::ffi::{c_char, c_int, c_void};

use rangemark::{Field, Value};

use super::abi::{DomainArg, Id, NameArg, Type};
use crate::spans::{self, Kind};
use crate::{tasks, text};

unsafe extern "C" {
    /// These two are in `variadic.c`. Only their addresses are used here.
    #[link_name = "rangemark_formatted_metadata_add"]
    pub(super) fn formatted_metadata_add();
    #[link_name = "rangemark_formatted_metadata_add_overlapped"]
    pub(super) fn formatted_metadata_add_overlapped();
}

/// What `variadic.c` calls with the text that it has formatted.
#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_add_details(domain: DomainArg, id: Id, details: *const c_char) {
    // SAFETY: it passes a C string.
    add(domain, Target::Id(id), Field::new("details", &*unsafe { text::narrow(details) }));
}

#[derive(Clone, Copy)]
enum Target {
    /// The null id stands for the domain's current task.
    Id(Id),
    /// An `__itt_scope`.
    Scope(c_int),
}

/// What is about a thread or the process becomes a mark. What is for a range that is not open is dropped.
fn add(domain: DomainArg, target: Target, field: Field<'_>) {
    const TASK: c_int = 4;
    let domain = domain.get();
    let id = match target {
        Target::Id(id) => id,
        Target::Scope(TASK) => Id::default(),
        Target::Scope(_) => return domain.label("metadata").mark(None, &[field]),
    };
    if !tasks::add_field(domain, id.digest(), field) {
        let kinds = [Kind::OverlappedTask, Kind::Region, Kind::Frame];
        kinds.into_iter().any(|kind| spans::add_field((kind, domain.id, id.0), field));
    }
}

/// # Safety
/// `data` is null, or has `count` values of the type.
unsafe fn add_numbers(
    (domain, target, key): (DomainArg, Target, NameArg),
    of: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: the index is below `count`.
    let mut numbers = (0..count).map_while(|index| unsafe { of.read(data, index) }).peekable();
    let field = |value: Value<'_>| add(domain, target, Field::new(key.get().text, value));
    match numbers.peek() {
        None => {}
        Some(&only) if count == 1 => field(only.into()),
        Some(_) => field(text::list(numbers, count).as_str().into()),
    }
}

/// # Safety
/// `data` is null, or has `len` bytes, or is a C string.
unsafe fn add_text(
    (domain, target, key): (DomainArg, Target, NameArg),
    data: *const c_char,
    len: usize,
) {
    // SAFETY: as the caller promises. Programs say that the length is unknown by 0 as well as by -1.
    let text = unsafe { text::counted(data, if len == 0 { usize::MAX } else { len }) };
    add(domain, target, Field::new(key.get().text, &*text));
}

pub(super) unsafe extern "C" fn metadata_add(
    domain: DomainArg,
    id: Id,
    key: NameArg,
    of: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: ITT passes so many values.
    unsafe { add_numbers((domain, Target::Id(id), key), of, count, data) };
}

pub(super) unsafe extern "C" fn metadata_add_with_scope(
    domain: DomainArg,
    scope: c_int,
    key: NameArg,
    of: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: ITT passes so many values.
    unsafe { add_numbers((domain, Target::Scope(scope), key), of, count, data) };
}

pub(super) unsafe extern "C" fn metadata_str_add(
    domain: DomainArg,
    id: Id,
    key: NameArg,
    data: *const c_char,
    len: usize,
) {
    // SAFETY: ITT passes such text.
    unsafe { add_text((domain, Target::Id(id), key), data, len) };
}

pub(super) unsafe extern "C" fn metadata_str_add_with_scope(
    domain: DomainArg,
    scope: c_int,
    key: NameArg,
    data: *const c_char,
    len: usize,
) {
    // SAFETY: ITT passes such text.
    unsafe { add_text((domain, Target::Scope(scope), key), data, len) };
}
