//! NVTX's counters. A sample that is a struct feeds one counter for each of its numbers.

use rangemark::__cli::foreign::Table;
use rangemark::{Number, Value};

use super::abi::{CounterAttributes, DomainArg, PayloadData};
use super::payload::Payloads;
use super::schemas;
use crate::counters::Counter;
use crate::names::{Domain, Name};
use crate::text;

/// Each one's name and schema, by a domain's index and the id.
static REGISTERED: Table<(&str, u64)> = Table::with_room_for(8192);

fn find(domain: &Domain, id: u64) -> Option<(&'static str, u64)> {
    REGISTERED.get(domain.id, &id.to_ne_bytes())
}

pub(super) extern "C" fn register(domain: DomainArg, given: Option<&CounterAttributes>) -> u64 {
    let Some(given) = given else { return 0 };
    // SAFETY: the name is null or a C string.
    let name = Name::registered(&unsafe { text::narrow(given.name) }).text;
    let id = schemas::chosen_or_new(given.id);
    REGISTERED.get_or_make(domain.get().id, &id.to_ne_bytes(), || (name, given.schema));
    id
}

pub(super) extern "C" fn sample_number<N: Into<Number>>(domain: DomainArg, id: u64, value: N) {
    let domain = domain.get();
    if let Some(counter) = find(domain, id).and_then(|(name, _)| Counter::named(domain, name)) {
        counter.set(value.into());
    }
}

pub(super) extern "C" fn sample_no_value(domain: DomainArg, id: u64, reason: u8) {
    const ZERO: u8 = 0;
    if reason == ZERO {
        sample_number(domain, id, 0_i64);
    }
}

pub(super) extern "C" fn sample(handle: DomainArg, id: u64, bytes: *const u8, size: usize) {
    let domain = handle.get();
    let Some((name, schema)) = find(domain, id) else { return };
    let payloads = Payloads::read(domain, &[PayloadData { schema, size, bytes }]);
    let is_alone = payloads.fields().count() == 1;
    for field in payloads.fields() {
        match field.value() {
            Value::Number(number) if is_alone => sample_number(handle, id, number),
            Value::Number(number) => {
                let member = Counter::named(domain, &format!("{name}.{}", field.key()));
                member.inspect(|counter| counter.set(number));
            }
            _ => {}
        }
    }
}
