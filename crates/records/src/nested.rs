//! Finding the records in a JSON document's arrays, as in `{"users": [...]}`.

use serde_json::value::RawValue;

use crate::columns::Columns;
use crate::datum::Datum;
use crate::fields::{Fields, Value};
use crate::key::Key;
use crate::object;

const MAX_DEPTH: usize = 8;

/// The records inside the object that has `fields`. It has none if it is a record itself.
pub(crate) fn find_records<'a>(fields: &Fields<'a>, columns: &Columns, depth: usize) -> Vec<Fields<'a>> {
    // A threshold or a secret beside the array would be lost.
    let is_record =
        fields.names_any(Key::SOURCES) || fields.names_any(&[Key::Difficulty, Key::Target, Key::Secret]);
    let mut records = Vec::new();
    let descend = |json: &'a str| {
        let mut inner = Fields::default();
        let is_object = object::read(json, columns, &mut inner).is_ok();
        (if is_object { find_records(&inner, columns, depth + 1) } else { Vec::new() }, inner)
    };
    for json in fields.nested.iter().filter(|_| !is_record && depth < MAX_DEPTH) {
        let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(json) else {
            records.extend(descend(json).0);
            continue;
        };
        let (start, mut has_record) = (records.len(), false);
        for (mut found, mut element) in elements.iter().map(|element| descend(element.get())) {
            has_record |= !found.is_empty() || element.names_any(Key::SOURCES);
            if !element.names_any(Key::SOURCES) {
                element.set(Key::Password, Value::Datum(Datum::Null));
            }
            found.iter_mut().for_each(|record| record.inherit_id(&element));
            // Keycloak lists a user's second factors beside the password.
            let data = element.literal(Key::CredentialData).unwrap_or_default();
            if found.is_empty() && data.is_none_or(|data| data.contains("hashIterations")) {
                found.push(element);
            }
            records.extend(found);
        }
        // Every element of an array of records gets a result. Other arrays get none.
        records.truncate(if has_record { records.len() } else { start });
    }
    records
}
