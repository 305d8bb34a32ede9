//! Reading the fields of a pool's messages, with bounds on every length.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::loss::Checked;

/// Identifiers are sent back with every share, so a long one would fill the socket.
const LONGEST_NAME: usize = 128;

pub(super) fn name(what: &str, value: &Value) -> Checked<String> {
    let text = value.as_str().filter(|text| (1..=LONGEST_NAME).contains(&text.len()));
    text.map(String::from).ok_or_else(|| format!("the {what} is not a string of 1 to {LONGEST_NAME} bytes"))
}

pub(super) fn bytes(what: &str, value: &Value, lens: RangeInclusive<usize>) -> Checked<Vec<u8>> {
    let bytes = value.as_str().and_then(|text| const_hex::decode(text).ok());
    let bytes = bytes.ok_or_else(|| format!("the {what} is missing or not hex"))?;
    match (bytes.len(), *lens.start(), *lens.end()) {
        (len, ..) if lens.contains(&len) => Ok(bytes),
        (len, least, most) if least == most => Err(format!("the {what} has {len} bytes, not {least}")),
        (len, least, most) => Err(format!("the {what} has {len} bytes, not {least} to {most}")),
    }
}

/// Pools write a number in JSON's own way or as text.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// `7`, `7.0` and `"7"` are all whole.
pub(super) fn whole(value: &Value) -> Option<u64> {
    let is_exact = |number: &f64| number.fract() == 0.0 && (0.0..2f64.powi(53)).contains(number);
    value.as_u64().or_else(|| number(value).filter(is_exact).map(|number| number as u64))
}
