//! The library's errors as the exceptions of `hashmill.errors`.

use hashmill::{Error, device};
use hashmill_records::RecordError;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

pub mod classes {
    #![allow(missing_docs, reason = "described where Python defines them")]
    use pyo3::import_exception;

    import_exception!(hashmill.errors, DeviceError);
    import_exception!(hashmill.errors, ForkWarning);
    import_exception!(hashmill.errors, InternalError);
    import_exception!(hashmill.errors, ItemError);
    import_exception!(hashmill.errors, LimitError);
    import_exception!(hashmill.errors, MismatchError);
    import_exception!(hashmill.errors, OutOfMemoryError);
    import_exception!(hashmill.errors, OutsideFieldError);
    import_exception!(hashmill.errors, SettingError);
    import_exception!(hashmill.errors, ShapeError);
}

/// An exception that `?` can make from the library's errors. Making one needs no GIL.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

/// The error's message, with the argument that gets past it if there is one.
pub fn message(error: &Error) -> String {
    match error {
        Error::Limit { what, .. } => format!("{error}; the engine's max_argon2_{what} raises it"),
        _ => error.to_string(),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = message(&error);
        Self(match error {
            Error::OutsideField { row, column, value, .. } => {
                classes::OutsideFieldError::new_err((text, row, column, value))
            }
            Error::HostMemory { .. } => classes::OutOfMemoryError::new_err(text),
            _ if error.is_out_of_memory() => classes::OutOfMemoryError::new_err(text),
            Error::Shape(_) | Error::Device(device::Error::Argument(_)) => classes::ShapeError::new_err(text),
            Error::Device(_) | Error::WrongResult { .. } => classes::DeviceError::new_err(text),
            Error::Setting(_) => classes::SettingError::new_err(text),
            Error::Item(_) => classes::ItemError::new_err(text),
            Error::Limit { .. } => classes::LimitError::new_err(text),
            Error::WrongOpening => classes::MismatchError::new_err(text),
            _ => classes::InternalError::new_err(text),
        })
    }
}

impl From<hashmill::RuntimeError> for Failure {
    fn from(error: hashmill::RuntimeError) -> Self {
        Error::from(error).into()
    }
}

impl From<device::Error> for Failure {
    fn from(error: device::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<hashmill::ShapeError> for Failure {
    fn from(error: hashmill::ShapeError) -> Self {
        Error::from(error).into()
    }
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Item(error) => error.into(),
            _ => Self(classes::ItemError::new_err(error.to_string())),
        }
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

pub fn bad_shape(text: impl Into<String>) -> Failure {
    Failure(classes::ShapeError::new_err(text.into()))
}

pub fn bad_setting(text: impl Into<String>) -> Failure {
    Failure(classes::SettingError::new_err(text.into()))
}

pub fn bad_type(text: impl Into<String>) -> Failure {
    Failure(PyTypeError::new_err(text.into()))
}

/// The argument `name` as a whole number. PyO3's own error for one out of range does not name it.
pub fn whole<T: TryFrom<u64>>(name: &str, value: &Bound<'_, PyAny>) -> Result<T> {
    let number = match value.extract::<u64>() {
        Err(error) if error.is_instance_of::<PyTypeError>(value.py()) => {
            return Err(bad_type(format!("{name} must be an integer, not {}", value.get_type().name()?)));
        }
        number => number.ok().and_then(|number| number.try_into().ok()),
    };
    number.ok_or_else(|| bad_setting(format!("{name} must be from 0 to 2^{} - 1", 8 * size_of::<T>())))
}

/// The same for an argument that may be `None`.
pub fn optional_whole<T: TryFrom<u64>>(name: &str, value: &Bound<'_, PyAny>) -> Result<Option<T>> {
    (!value.is_none()).then(|| whole(name, value)).transpose()
}
