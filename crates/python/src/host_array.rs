//! NumPy's memory, borrowed as input and handed over as output.

use std::ops::Range;

use hashmill::{IntegerType, Layout, StorageWord};
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyUntypedArray};
use pyo3::prelude::*;

use crate::device_view::get_writable_dtypes;
use crate::error::{Result, bad_type};
use crate::shape::Shape;

/// The bytes of a NumPy array, from its first cell to its last.
pub struct Host {
    /// NumPy neither moves nor frees the memory of an array that somebody else refers to.
    _owner: Py<PyAny>,
    addresses: Range<usize>,
    pub integer: IntegerType,
    is_writable: bool,
}

#[allow(unsafe_code, reason = "viewing NumPy's memory")]
impl Host {
    pub fn new(object: &Bound<'_, PyAny>) -> Result<(Shape, Self)> {
        let array = object.cast::<PyUntypedArray>().map_err(|_| bad_type("this needs a NumPy array"))?;
        let dtype = array.dtype();
        if !matches!(dtype.kind(), b'i' | b'u' | b'b') {
            return Err(bad_type(format!("an array must hold integers, not {dtype}")));
        }
        let is_swapped = dtype.is_native_byteorder() == Some(false);
        let big_endian = IntegerType::U32.big_endian != is_swapped;
        let integer = IntegerType { size: dtype.itemsize(), signed: dtype.kind() == b'i', big_endian };
        let shape = Shape::new(array.shape(), array.strides(), integer.size)?;
        // SAFETY: the object is a live array, and the GIL is held.
        let (start, flags) = unsafe {
            let fields = &(*array.as_array_ptr()).fields;
            (fields.data as usize, fields.flags)
        };
        let host = Self {
            _owner: object.clone().unbind(),
            addresses: start..start + shape.span() * integer.size,
            integer,
            is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
        };
        Ok((shape, host))
    }

    pub fn bytes(&self) -> &[u8] {
        if self.addresses.is_empty() {
            return &[];
        }
        // SAFETY: the owner keeps these bytes. Writing an array while another thread uses it is the caller's
        // fault, as it is with NumPy's own functions.
        unsafe { std::slice::from_raw_parts(self.addresses.start as *const u8, self.addresses.len()) }
    }

    /// Its cells, for a job that borrows no other array that [overlaps](Self::overlaps) this one.
    pub fn words_mut<W: StorageWord>(&mut self) -> Result<&mut [W]> {
        let Range { start, end } = self.addresses;
        // The words of a 31-bit field fit signed integers too.
        let signed = self.integer.signed && size_of::<W>() != size_of::<u32>();
        let is_words = IntegerType { signed, ..self.integer } == IntegerType::of::<W>();
        if !(self.is_writable && is_words && start.is_multiple_of(align_of::<W>())) {
            return Err(bad_type(format!(
                "an array for results must be writable, aligned, and of {}; this one holds {}",
                get_writable_dtypes::<W>(),
                get_dtype_name(self.integer)
            )));
        }
        if start == end {
            return Ok(&mut []);
        }
        // SAFETY: as for `bytes`, and they are writable, aligned words.
        Ok(unsafe { std::slice::from_raw_parts_mut(start as *mut W, (end - start) / size_of::<W>()) })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.addresses.start.max(other.addresses.start) < self.addresses.end.min(other.addresses.end)
    }
}

/// NumPy's name for `integer`, without its byte order.
pub fn get_dtype_name(integer: IntegerType) -> String {
    format!("{}int{}", if integer.signed { "" } else { "u" }, 8 * integer.size)
}

/// A NumPy array of unsigned integers of `item_size` bytes, which takes over the memory of `words`. Its shape is
/// `lengths`, and then a row of `row_size` bytes.
pub fn to_numpy_rows<'py>(
    py: Python<'py>,
    words: Vec<u32>,
    lengths: &[usize],
    row_size: usize,
    item_size: usize,
) -> Result<Bound<'py, PyAny>> {
    let array = to_numpy(py, words, &[lengths, &[row_size / size_of::<u32>()]].concat(), Layout::RowMajor)?;
    if item_size == size_of::<u32>() {
        return Ok(array);
    }
    Ok(array.call_method1("view", (get_dtype_name(IntegerType { size: item_size, ..IntegerType::U32 }),))?)
}

/// A NumPy array that takes over `cells`.
pub fn to_numpy<'py, T: Element>(
    py: Python<'py>,
    cells: Vec<T>,
    lengths: &[usize],
    layout: Layout,
) -> Result<Bound<'py, PyAny>> {
    let order = match layout {
        Layout::RowMajor => numpy::npyffi::NPY_ORDER::NPY_CORDER,
        Layout::ColumnMajor => numpy::npyffi::NPY_ORDER::NPY_FORTRANORDER,
    };
    Ok(PyArray1::from_vec(py, cells).reshape_with_order(lengths, order)?.into_any())
}
