//! The layouts of NVTX's extended payloads, as the program registers them.

use std::ffi::{c_long, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::__cli::foreign::Table;

use super::abi::{self, DomainArg, EnumAttributes, SchemaAttributes, SchemaEntry};
use crate::names::{Domain, Name};
use crate::text;

/// Of a schema's entries, or an enumeration's values, only so many are kept.
const MAX_ENTRIES: usize = 256;

/// A struct that is nested deeper is of an unknown type. It bounds the reader's recursion.
const MAX_DEPTH: usize = 8;

/// The type of an entry, or of each of its items. The numbers are sizes in bytes.
#[derive(Clone, Copy)]
pub(super) enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// One that is passed over, such as a 128-bit number.
    Opaque(usize),
    /// With the size of a code unit.
    Text(usize),
    RegisteredString,
    Enum(usize, &'static [(u64, &'static str)]),
    Struct(&'static Schema),
}

pub(super) struct Schema {
    /// Those before the first whose type is unknown.
    pub entries: Vec<Entry>,
    /// Zero if it varies, or was not given.
    pub size: usize,
    pub align: usize,
    /// How many structs deep it goes. `None` if it lacks some entries, so that its alignment is unknown.
    depth: Option<usize>,
}

pub(super) struct Entry {
    pub name: &'static str,
    pub of: Type,
    pub length: Length,
    /// `None` if it follows the entry before, at a multiple of `align`.
    pub offset: Option<usize>,
    pub align: usize,
    /// The payload holds only the value's address.
    pub is_pointer: bool,
    pub is_hidden: bool,
    /// It is the event's name.
    pub is_message: bool,
}

/// How many items, or code units, an entry has.
#[derive(Clone, Copy)]
pub(super) enum Length {
    Scalar,
    Fixed(usize),
    UntilZero,
    /// The value of the entry with this index.
    InEntry(usize),
}

/// By a domain's index and the id.
static TYPES: Table<Type> = Table::with_room_for(8192);

impl Type {
    /// The type that NVTX predefines under this id, or that the program has registered.
    pub(super) fn with_id(domain: &Domain, id: u64) -> Option<Type> {
        Type::predefined(id).or_else(|| TYPES.get(domain.id, &id.to_ne_bytes()))
    }

    pub(super) fn predefined(id: u64) -> Option<Type> {
        use Type::*;
        Some(match id {
            1 | 11 => Signed(1),
            2 | 12 | 25 | 32 => Unsigned(1),
            3 | 13 => Signed(2),
            4 | 14 | 26 => Unsigned(2),
            5 | 15 | 24 => Signed(4),
            6 | 16 | 27 | 68 | 69 | 71 | 73 => Unsigned(4),
            7 => Signed(size_of::<c_long>()),
            8 | 22 | 23 => Unsigned(size_of::<usize>()),
            9 | 17 => Signed(8),
            10 | 18 | 67 | 70 | 72 | 74 => Unsigned(8),
            19 | 43 | 52 => Float(4),
            20 | 44 => Float(8),
            42 | 50 => Opaque(2),
            21 | 33 | 34 | 45 => Opaque(16),
            75 | 76 => Text(1),
            77 => Text(2),
            78 => Text(4),
            80 => RegisteredString,
            _ => return None,
        })
    }

    fn depth(self) -> Option<usize> {
        if let Type::Struct(schema) = self { schema.depth } else { Some(0) }
    }

    fn align(self) -> usize {
        use Type::*;
        match self {
            Signed(size) | Unsigned(size) | Float(size) | Opaque(size) | Text(size) => size,
            Enum(size, _) => size,
            RegisteredString => align_of::<*const c_void>(),
            Struct(schema) => schema.align,
        }
    }
}

impl Schema {
    /// `size` and `pack_align` are zero if they were not given. `find` gives the type that has an id.
    pub(super) fn new(
        given: &[SchemaEntry],
        (size, pack_align): (usize, usize),
        find: impl Fn(u64) -> Option<Type>,
    ) -> Schema {
        let max_align = if pack_align == 0 { usize::MAX } else { pack_align };
        let known = given.iter().take(MAX_ENTRIES);
        let entries = Vec::from_iter(known.map_while(|it| Entry::new(it, find(it.of)?, max_align)));
        let align = entries.iter().map(|entry| entry.align).fold(1, usize::max);
        let depth = 1 + entries.iter().filter_map(|entry| entry.of.depth()).fold(0, usize::max);
        Schema { depth: (entries.len() == given.len()).then_some(depth), entries, size, align }
    }
}

impl Entry {
    /// `None` if its place or its size can't be told. Then neither can those of the entries after it,
    /// and a string's pointer that was read from the wrong place would lead anywhere.
    fn new(entry: &SchemaEntry, of: Type, max_align: usize) -> Option<Entry> {
        let has = |flag: u64| entry.flags & flag != 0;
        let (is_offset, detail) = (has(3 << 2), entry.detail as usize);
        let is_text = matches!(of, Type::Text(_));
        // A string with no length and no flag is a `char *`.
        let is_pointer = has(1 << 1 | 1 << 8) || is_text && detail == 0 && !has(7 << 4);
        // Only a string's pointer is followed, so what any other points to makes no difference.
        let of = if is_pointer && !is_text { Type::Opaque(1) } else { of };
        of.depth().filter(|&depth| depth < MAX_DEPTH)?;
        let length = match entry.flags >> 4 & 7 {
            0 if !is_text => Length::Scalar,
            0 if detail == 0 => Length::UntilZero,
            0 | 1 => Length::Fixed(detail),
            2 => Length::UntilZero,
            3 => Length::InEntry(detail),
            _ => return None,
        };
        let align = if is_pointer { align_of::<*const c_void>() } else { of.align() };
        (!is_offset).then(|| Entry {
            // SAFETY: the name is null or a C string.
            name: unsafe { name(entry.name) },
            of,
            length,
            offset: (entry.offset != 0).then_some(entry.offset as usize),
            align: align.min(max_align),
            is_pointer,
            is_hidden: has(1 << 9),
            is_message: is_text_like(of) && entry.flags >> 10 & 3 == 1,
        })
    }
}

fn is_text_like(of: Type) -> bool {
    matches!(of, Type::Text(_) | Type::RegisteredString)
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn name(text: *const std::ffi::c_char) -> &'static str {
    // SAFETY: as the caller promises.
    let text = unsafe { text::narrow(text) };
    if text.is_empty() { "payload" } else { Name::registered(&text).text }
}

/// The id that the program chose, or a new one. Schemas, enumerations and counters all take theirs so.
pub(super) fn chosen_or_new(chosen: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);
    if (1 << 24..1 << 32).contains(&chosen) { chosen } else { NEXT.fetch_add(1, Relaxed) }
}

pub(super) unsafe extern "C" fn register(domain: DomainArg, given: *const SchemaAttributes) -> u64 {
    const STRUCTS: [u64; 2] = [1, 2];
    if given.is_null() {
        return 0;
    }
    // SAFETY: only fields that are required, or that the mask names, are read.
    let (kind, entries, size, pack_align, id) = unsafe {
        let has = |bit: u32| (*given).fields_set >> bit & 1 == 1;
        (
            (*given).kind,
            abi::slice((*given).entries, (*given).entry_count.min(MAX_ENTRIES + 1)),
            if has(6) { (*given).static_size } else { 0 },
            if has(7) { (*given).pack_align } else { 0 },
            chosen_or_new(if has(8) { (*given).id } else { 0 }),
        )
    };
    // A union gets an id but no layout, so its payloads are left out.
    if STRUCTS.contains(&kind) {
        let (domain, size) = (domain.get(), if kind == 1 { size } else { 0 });
        let schema = Schema::new(entries, (size, pack_align), |id| Type::with_id(domain, id));
        TYPES.get_or_make(domain.id, &id.to_ne_bytes(), || Type::Struct(Box::leak(schema.into())));
    }
    id
}

pub(super) unsafe extern "C" fn register_enum(
    domain: DomainArg,
    given: *const EnumAttributes,
) -> u64 {
    if given.is_null() {
        return 0;
    }
    // SAFETY: as in `register`. Each name is null or a C string.
    let (variants, size, id) = unsafe {
        let variants = abi::slice((*given).variants, (*given).variant_count.min(MAX_ENTRIES));
        (
            Vec::from_iter(variants.iter().map(|variant| (variant.value, name(variant.name)))),
            (*given).size,
            chosen_or_new(if (*given).fields_set >> 5 & 1 == 1 { (*given).id } else { 0 }),
        )
    };
    if [1, 2, 4, 8].contains(&size) {
        TYPES.get_or_make(domain.get().id, &id.to_ne_bytes(), || Type::Enum(size, variants.leak()));
    }
    id
}
