//! Device memory that is borrowed for one job.

use std::any::Any;

use hashmill::device::{Buffer, Device, Stream};
use hashmill::{IntegerType, StorageWord};

use crate::error::{Result, bad_type};
use crate::host_array::get_dtype_name;

/// Device memory, with the type of its integers.
#[derive(Clone)]
pub enum DeviceWords {
    Uint32(Buffer<u32>),
    /// A negative one is read as a word outside every 31-bit field.
    Int32(Buffer<u32>),
    Uint64(Buffer<u64>),
}

impl DeviceWords {
    /// `bytes` as integers of the type `integer`.
    pub fn new(bytes: &Buffer<u8>, integer: IntegerType) -> Result<Self> {
        match (integer.size, integer.signed) {
            (4, false) => Ok(Self::Uint32(bytes.cast()?)),
            (4, true) => Ok(Self::Int32(bytes.cast()?)),
            (8, false) => Ok(Self::Uint64(bytes.cast()?)),
            _ => Err(bad_type(format!(
                "an array on a device must hold int32 or uint32, or uint64 for Goldilocks, not {}",
                get_dtype_name(integer)
            ))),
        }
    }

    pub fn get_integer_type(&self) -> IntegerType {
        match self {
            Self::Uint32(_) => IntegerType::of::<u32>(),
            Self::Int32(_) => IntegerType { signed: true, ..IntegerType::of::<u32>() },
            Self::Uint64(_) => IntegerType::of::<u64>(),
        }
    }

    pub fn get_device(&self) -> &Device {
        match self {
            Self::Uint32(words) | Self::Int32(words) => words.device(),
            Self::Uint64(words) => words.device(),
        }
    }

    /// The same memory as values of the type `T`.
    pub fn cast<T: bytemuck::Pod>(&self) -> Result<Buffer<T>> {
        Ok(match self {
            Self::Uint32(words) | Self::Int32(words) => words.cast(),
            Self::Uint64(words) => words.cast(),
        }?)
    }

    /// The words, if they have the width of `W`.
    pub fn get_words<W: StorageWord>(&self) -> Result<&Buffer<W>> {
        let words: &dyn Any = match self {
            Self::Uint32(words) | Self::Int32(words) => words,
            Self::Uint64(words) => words,
        };
        words.downcast_ref().ok_or_else(|| {
            bad_type(format!(
                "for this instance an array on a device must hold {}, not {}; `to_device` takes the instance too",
                get_writable_dtypes::<W>(),
                get_dtype_name(self.get_integer_type())
            ))
        })
    }
}

/// The types of an array that can hold any word of the type `W`.
pub fn get_writable_dtypes<W>() -> &'static str {
    if size_of::<W>() == size_of::<u32>() { "int32 or uint32" } else { "uint64" }
}

/// The words of an array on a device, and the stream that the job uses.
pub struct DeviceView {
    pub words: DeviceWords,
    /// Its work follows that which the caller had queued on the array.
    pub stream: Stream,
    pub is_writable: bool,
}
