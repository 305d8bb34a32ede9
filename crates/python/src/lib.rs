//! `hashmill._native`, the compiled half of the Python package.
//!
//! The package's Python half has the public names, their documentation and the conversions from other
//! libraries' containers. This half lends Python's memory to the library, and runs jobs without the GIL.
//!
//! # Locks and `fork`
//!
//! Python forks while it holds the GIL. So a mutex that outlives a call is locked only with the GIL held,
//! and a child never finds one locked. The library's own state is [`Local`](local::Local) to the process that made it.
#![cfg(feature = "module")]

mod array;
mod call;
mod column;
mod device_array;
mod device_view;
mod dlpack;
mod engine;
mod error;
mod exit;
mod form;
mod host_array;
mod items;
mod local;
mod log;
mod merkle;
mod names;
mod poly;
mod shape;
mod table;
mod tree;

#[pyo3::pymodule(name = "_native", gil_used = true)]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        device_array::{DeviceArray, to_device},
        engine::Core,
        exit::stop_other_threads,
        items::{audit, hash, hash_passwords, search, verify},
        merkle::{check_height, commit, fold, hash_rows, permute, verify_opening},
        names::{algorithms, devices, difficulty, get_item_sizes, instances, read_phc, write_phc},
        poly::{scan, transform},
        tree::Tree,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::log::start();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
