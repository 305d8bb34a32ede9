//! Reading a JSON object's fields, without copying any.

use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::columns::{Columns, Role};
use crate::fields::{Fields, Value, unescape};

/// Reads `json`, which starts with a brace.
pub(crate) fn read<'a>(json: &'a str, columns: &Columns, fields: &mut Fields<'a>) -> serde_json::Result<()> {
    Object { columns, fields, path: "" }.read(json)
}

struct Object<'r, 'a> {
    columns: &'r Columns,
    fields: &'r mut Fields<'a>,
    /// The keys that lead to this object, each followed by a dot.
    path: &'r str,
}

impl<'a> Object<'_, 'a> {
    fn read(self, json: &'a str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(json);
        parser.deserialize_map(self).and_then(|()| parser.end())
    }
}

impl<'a> Visitor<'a> for Object<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        let (Self { columns, fields, path }, mut position) = (self, 0);
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            position += 1;
            let (mut name, value) = (unescape(name.get()).unwrap_or("\u{fffd}".into()), value.get());
            if !path.is_empty() {
                name = format!("{path}{name}").into();
            }
            match columns.role(&name) {
                Role::Key(key) => fields.set(key, Value::Json(value)),
                Role::Unknown if value.starts_with('{') && columns.reaches_into(&name) => {
                    Object { columns, fields, path: &format!("{name}.") }
                        .read(value)
                        .map_err(Error::custom)?;
                }
                Role::Unknown => {
                    fields.unknown.get_or_insert(position);
                    fields.nested.extend(value.starts_with(['{', '[']).then_some(value));
                }
                Role::Ignored => {}
            }
        }
        Ok(())
    }
}
