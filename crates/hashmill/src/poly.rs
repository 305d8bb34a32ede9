//! Transforms of columns, and scans and division over an extension field.
//!
//! A [`Transform`] runs on host data through an [`Engine`], and on the caller's device buffers through
//! a [`DeviceTransformer`].
//!
//! ```
//! use hashmill::poly::{Roots, Transform};
//! use hashmill::{Engine, Layout, Matrix};
//!
//! // The values of 5 + 2x at 1 and -1, and from those its values at 3 and -3.
//! let (engine, roots) = (Engine::auto()?, Roots::KoalaBear);
//! let values = engine.transform(&Transform::forward(roots), &Matrix::new(&[5, 2][..], 2, 1, Layout::RowMajor)?)?;
//! assert_eq!(values, [7, 3]);
//! let extension = Transform::extension(roots, 1).shifted(3);
//! let shifted = engine.transform(&extension, &Matrix::new(&values, 2, 1, Layout::RowMajor)?)?;
//! assert_eq!(shifted, [11, roots.field().modulus() - 1]);
//! # Ok::<(), hashmill::Error>(())
//! ```
//!
//! Prefix sums, prefix products and division by `x - z` work in place: on host data through an [`Engine`], and on the caller's
//! device buffers through a [`DeviceScanner`].
//!
//! ```
//! use hashmill::Engine;
//! use hashmill::poly::{Element, Extension};
//!
//! let (engine, extension) = (Engine::auto()?, Extension::Risc0);
//! let constant = |value| Element::from_canonical([value, 0, 0, 0], extension);
//!
//! let mut elements = [2, 3, 4].map(constant);
//! engine.prefix_product(extension, &mut elements)?;
//! assert_eq!(elements, [2, 6, 24].map(constant));
//!
//! // 2 + 6x + 24x^2 = (246 + 24x) (x - 10) + 2462
//! let remainder = engine.divide(extension, &mut elements, constant(10))?;
//! assert_eq!((elements, remainder), ([246, 24, 0].map(constant), constant(2462)));
//! # Ok::<(), hashmill::Error>(())
//! ```

use std::sync::Arc;

use hashmill_device::Device;
pub use hashmill_field::{Element, Extension, PackedExtension, Roots, RootsOfUnity};
pub use hashmill_poly::PolyField;
pub use hashmill_poly::ntt::{DeviceTransformer, Order, Transform};
pub use hashmill_poly::scan::DeviceScanner;
use hashmill_poly::{ntt, scan};

use crate::{Encoding, Engine, Layout, Matrix, Result};

/// A field in which each choice of roots of unity belongs to provers with one extension. With it, code that is
/// generic over the field gets an instance's extension from the `roots` of its hasher.
pub trait ProverField: PolyField {
    /// The type of its extensions.
    type Extension: PackedExtension<Field = Self> + Send + Sync;

    /// The extension of the provers that use `roots`.
    fn get_extension(roots: Self::Roots) -> Self::Extension;
}

#[cfg(feature = "poly")]
impl ProverField for crate::Field {
    type Extension = Extension;

    fn get_extension(roots: Roots) -> Extension {
        match roots {
            Roots::Risc0 => Extension::Risc0,
            _ if roots.field() == Self::BABY_BEAR => Extension::BabyBear,
            _ => Extension::KoalaBear,
        }
    }
}

#[cfg(feature = "goldilocks")]
impl ProverField for crate::Goldilocks {
    type Extension = Self;

    fn get_extension(roots: Self) -> Self {
        roots
    }
}

impl Engine {
    /// The transform of each column of `matrix`, in its layout and encoding and without gaps.
    ///
    /// A host matrix goes through a device in column ranges, so it may be larger than the device's
    /// memory. One that is on a device is transformed there, and all work that writes it must have ended.
    pub fn transform<F: PolyField>(
        &self,
        transform: &Transform<F>,
        matrix: &Matrix<'_, F::Word>,
    ) -> Result<Vec<F::Word>> {
        ntt::transform(&self.runtime, transform, matrix)
    }

    /// Like [`transform`](Self::transform), but fills the caller's `output`, in either layout.
    pub fn transform_into<F: PolyField>(
        &self,
        transform: &Transform<F>,
        matrix: &Matrix<'_, F::Word>,
        output: &mut [F::Word],
        layout: Layout,
    ) -> Result<()> {
        F::transform_into(&self.runtime, transform, matrix, output, layout)
    }

    /// A transformer with this engine's kernels on `device`, for work on the caller's buffers and streams.
    pub fn transformer_on(&self, device: &Device) -> DeviceTransformer {
        ntt::transformer_on(&self.runtime.gpu_of(device))
    }

    /// Replaces each element with the sum of it and all before it.
    ///
    /// A word outside the field is an error that leaves the elements unchanged. After a cancellation or the failure
    /// of a named device, some may have been replaced. The same goes for the other two scans.
    pub fn prefix_sum<F: PolyField>(
        &self,
        extension: impl PackedExtension<Field = F>,
        elements: &mut [Element],
    ) -> Result<()> {
        F::prefix_sum(&self.runtime, extension.into(), elements)
    }

    /// Replaces each element with the product of it and all before it.
    pub fn prefix_product<F: PolyField>(
        &self,
        extension: impl PackedExtension<Field = F>,
        elements: &mut [Element],
    ) -> Result<()> {
        F::prefix_product(&self.runtime, extension.into(), elements)
    }

    /// Divides a polynomial, constant term first, by `x - z`, and returns the remainder. The
    /// quotient replaces the polynomial, with a zero in the last slot.
    pub fn divide<F: PolyField>(
        &self,
        extension: impl PackedExtension<Field = F>,
        coefficients: &mut [Element],
        z: Element,
    ) -> Result<Element> {
        F::divide(&self.runtime, extension.into(), coefficients, z)
    }

    /// The rows of a host matrix as elements. It has a column for each coefficient: four, or two for Goldilocks.
    pub fn elements<F: PolyField>(
        &self,
        extension: impl PackedExtension<Field = F>,
        matrix: &Matrix<'_, F::Word>,
    ) -> Result<Vec<Element>> {
        scan::elements(&self.runtime, extension.into().base(), matrix)
    }

    /// Brings the words of `elements` to the encoding `to` from the other one, for a caller that keeps
    /// canonical values in them between scans. A word outside the field stays as it is. Goldilocks has only one
    /// encoding, so its elements are unchanged.
    pub fn recode(&self, extension: impl PackedExtension, elements: &mut [Element], to: Encoding) {
        scan::recode(&self.runtime, extension.into().base(), elements, to);
    }

    /// A scanner with this engine's kernels on `device`, for work on the caller's buffers and streams.
    pub fn poly_on<F: PolyField>(
        &self,
        device: &Device,
        extension: impl PackedExtension<Field = F>,
    ) -> Result<Arc<DeviceScanner<F>>> {
        Ok(Arc::new(scan::scanner_on(&self.runtime.gpu_of(device), extension.into())))
    }
}
