//! Python's values as the cells of records.

use hashmill_records::Datum;
use numpy::PyUntypedArray;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};
use zeroize::Zeroizing;

use crate::error::{Result, bad_type};
use crate::host_array::Host;
use crate::shape::Shape;

/// Values that are read between two looks for Ctrl-C.
const BETWEEN_SIGNALS: usize = 1 << 16;

/// Whether `value` is a masked array with a masked element. Its buffer would expose the hidden data.
fn has_masked_values(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyUntypedArray>()
        && !value.is_exact_instance_of::<PyUntypedArray>()
        && value.getattr("mask").and_then(|mask| mask.call_method0("any")?.is_truthy()).unwrap_or(false)
}

/// One value, which can be read without the GIL.
pub enum Cell {
    Text(PyBackedStr),
    Bytes(PyBackedBytes),
    /// Of a buffer that another thread could resize.
    Copied(Zeroizing<Vec<u8>>),
    Plain(Datum<'static>),
}

impl Cell {
    fn new(value: Bound<'_, PyAny>) -> Self {
        let value = match value.cast_into::<PyBytes>() {
            Ok(bytes) => return Self::Bytes(bytes.into()),
            Err(other) => other.into_inner(),
        };
        if let Ok(text) = value.cast::<PyString>() {
            // Half a surrogate pair has no UTF-8. Its stand-in is neither a good password nor hex.
            return text.clone().try_into().map_or(Self::Plain(Datum::Text("\u{fffd}")), Self::Text);
        }
        if value.is_none() {
            return Self::Plain(Datum::Null);
        }
        if value.is_instance_of::<PyBool>() {
            return Self::Plain(Datum::Other);
        }
        if has_masked_values(&value) {
            return Self::Plain(Datum::Null);
        }
        if !value.is_instance_of::<PyFloat>() {
            if let Ok(number) = value.extract() {
                return Self::Plain(Datum::Whole(number));
            }
            if !value.is_instance_of::<PyInt>()
                && let Ok(bytes) = PyBuffer::<u8>::get(&value).and_then(|buffer| buffer.to_vec(value.py()))
            {
                return Self::Copied(bytes.into());
            }
        }
        Self::Plain(value.extract().map_or(Datum::Other, Datum::Float))
    }

    #[inline]
    fn datum(&self) -> Datum<'_> {
        match self {
            Self::Text(text) => Datum::Text(text),
            Self::Bytes(bytes) => Datum::Bytes(bytes),
            Self::Copied(bytes) => Datum::Bytes(bytes),
            Self::Plain(datum) => *datum,
        }
    }
}

/// Strings or bytes that lie end to end, as Arrow keeps them. No Python object is made for them.
pub struct Packed {
    /// Where each value starts in `bytes` and the last one ends, as 64-bit numbers.
    bounds: Host,
    bytes: Host,
    /// A byte for each value.
    is_null: Host,
    is_text: bool,
}

impl Packed {
    fn new(parts: &Bound<'_, PyTuple>) -> Result<Self> {
        let part = |index| Host::new(&parts.get_item(index)?).map(|(_, host)| host);
        Ok(Self {
            bounds: part(0)?,
            bytes: part(1)?,
            is_null: part(2)?,
            is_text: parts.get_item(3)?.extract()?,
        })
    }

    /// `None` if the buffers are malformed.
    #[inline]
    fn get(&self, index: usize) -> Option<Datum<'_>> {
        if *self.is_null.bytes().get(index)? != 0 {
            return Some(Datum::Null);
        }
        let bound =
            |at| usize::try_from(u64::from_ne_bytes(*self.bounds.bytes().as_chunks().0.get(at)?)).ok();
        let bytes = self.bytes.bytes().get(bound(index)?..bound(index + 1)?)?;
        if self.is_text { str::from_utf8(bytes).ok().map(Datum::Text) } else { Some(Datum::Bytes(bytes)) }
    }
}

/// The values of one key.
pub enum Column {
    /// All records have this one.
    Same(Cell),
    Each(Vec<Cell>),
    /// The rows of an array of bytes.
    Rows(Host, Shape),
    Packed(Packed),
}

impl Column {
    /// From a list, a NumPy array of two dimensions, a tuple of a [`Packed`]'s parts, or one value.
    pub fn new(values: Bound<'_, PyAny>) -> Result<Self> {
        if let Ok(list) = values.cast::<PyList>() {
            let mut cells = Vec::with_capacity(list.len());
            for value in list {
                if cells.len() % BETWEEN_SIGNALS == BETWEEN_SIGNALS - 1 {
                    values.py().check_signals()?;
                }
                cells.push(Cell::new(value));
            }
            return Ok(Self::Each(cells));
        }
        if let Ok(parts) = values.cast::<PyTuple>() {
            return Packed::new(parts).map(Self::Packed);
        }
        if !values.is_instance_of::<PyUntypedArray>() {
            return Ok(Self::Same(Cell::new(values)));
        }
        match Host::new(&values)? {
            (shape, host) if host.integer.size == 1 && shape.strides[1] == 1 => Ok(Self::Rows(host, shape)),
            _ => Err(bad_type("an array of two dimensions must be of uint8, with an item in each row")),
        }
    }

    /// `None` if it suits any number of records.
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::Same(_) => None,
            Self::Each(cells) => Some(cells.len()),
            Self::Rows(_, shape) => Some(shape.rows),
            Self::Packed(packed) => Some(packed.is_null.bytes().len()),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Datum<'_> {
        match self {
            Self::Same(cell) => cell.datum(),
            Self::Each(cells) => cells[index].datum(),
            Self::Packed(packed) => packed.get(index).unwrap_or(Datum::Other),
            Self::Rows(_, Shape { columns: 0, .. }) => Datum::Bytes(&[]),
            Self::Rows(host, shape) => {
                Datum::Bytes(&host.bytes()[index * shape.strides[0]..][..shape.columns])
            }
        }
    }
}
