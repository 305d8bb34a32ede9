//! NTTs, low-degree extensions, scans and division, over any [`PrimeField`].
//!
//! This crate is a part of `hashmill`, whose `Engine` is the interface for applications and describes
//! each job. The functions here take the [`Runtime`] that is behind it.
//!
//! [`PrimeField`]: hashmill_field::PrimeField
//! [`Runtime`]: hashmill_runtime::Runtime
#![cfg_attr(not(any(feature = "monty31", feature = "goldilocks")), allow(dead_code))]

pub mod ntt;
pub mod scan;

use hashmill_device::DeviceProperties;
use hashmill_error::Result;
use hashmill_field::{Field, Goldilocks, PrimeField};

use self::ntt::Transform;

/// A field whose transforms and scans this build contains. A Cargo feature turns on each.
pub trait PolyField: ntt::NttField + scan::ScanField {}
impl<F: ntt::NttField + scan::ScanField> PolyField for F {}

/// A kernel of each kind for each field, for tools that inspect them.
pub fn programs() -> Vec<hashmill_trace::Program> {
    ntt::programs().into_iter().chain(scan::programs()).collect()
}

/// The kernels of large transforms and scans, as they are planned for a device with these `properties`.
pub fn plan_programs(properties: &DeviceProperties) -> Result<Vec<hashmill_trace::Program>> {
    fn plan_transforms<F: PrimeField>(
        field: F,
        properties: &DeviceProperties,
    ) -> Result<Vec<hashmill_trace::Program>> {
        let (forward, lde) =
            (Transform::forward(field.default_roots()), Transform::extension(field.default_roots(), 2));
        let cases = [(forward, 24, 1), (forward, 12, 4096), (lde, 16, 448), (lde, 20, 64)];
        let plan = |(transform, log_rows, columns): (_, u32, _)| {
            ntt::plan_programs(properties, &transform, (1usize << log_rows, columns))
        };
        Ok(cases.into_iter().map(plan).collect::<Result<Vec<_>>>()?.concat())
    }
    Ok([
        plan_transforms(Field::BABY_BEAR, properties)?,
        plan_transforms(Goldilocks, properties)?,
        scan::plan_programs(properties),
    ]
    .concat())
}
