//! The extension fields, and the 16-byte elements that scans work on.

use bytemuck::{Pod, Zeroable};

use crate::goldilocks::Goldilocks;
use crate::monty31::Field;
use crate::prime::PrimeField;
use crate::word::LaneWord;

/// The highest degree of an [`ExtensionField`].
pub const MAX_DEGREE: usize = 5;

/// Polynomials over the prime field `F`, modulo `x^degree - constant` or `x^degree + x^2 - constant`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExtensionField<F: PrimeField> {
    pub(crate) base: F,
    pub(crate) degree: usize,
    /// As [`PrimeField::prepare_constant`] gives it.
    pub(crate) constant: [F::Word; 2],
    /// If so, the constant is 1.
    pub(crate) is_trinomial: bool,
}

impl ExtensionField<Field> {
    /// Plonky3's over BabyBear, modulo x^4 - 11.
    pub const BABY_BEAR_QUARTIC: Self = Self::from_binomial(Field::BABY_BEAR, 4, 11);
    /// Plonky3's over BabyBear, modulo x^5 - 2.
    pub const BABY_BEAR_QUINTIC: Self = Self::from_binomial(Field::BABY_BEAR, 5, 2);
    /// Plonky3's over KoalaBear, modulo x^4 - 3.
    pub const KOALA_BEAR_QUARTIC: Self = Self::from_binomial(Field::KOALA_BEAR, 4, 3);
    /// Plonky3's over KoalaBear, modulo x^5 + x^2 - 1.
    pub const KOALA_BEAR_QUINTIC: Self =
        Self { is_trinomial: true, ..Self::from_binomial(Field::KOALA_BEAR, 5, 1) };

    const fn from_binomial(base: Field, degree: usize, constant: u32) -> Self {
        let multiplier = base.multiplier(constant);
        Self { base, degree, constant: [multiplier.value, multiplier.quotient], is_trinomial: false }
    }
}

impl ExtensionField<Goldilocks> {
    /// Plonky3's over Goldilocks, modulo x^2 - 7.
    pub const GOLDILOCKS_QUADRATIC: Self =
        Self { base: Goldilocks, degree: 2, constant: [7, 0], is_trinomial: false };
}

impl<F: PrimeField> ExtensionField<F> {
    /// The degree at which an element fills an [`Element`].
    pub const PACKED_DEGREE: usize = size_of::<Element>() / size_of::<F::Word>();

    /// The field of the coefficients.
    #[inline(always)]
    pub const fn base(self) -> F {
        self.base
    }

    /// The number of coefficients in an element.
    #[inline(always)]
    pub const fn degree(self) -> usize {
        self.degree
    }

    /// The binomial extension of [`PACKED_DEGREE`](Self::PACKED_DEGREE) with the same constant, which is this one
    /// if its elements fill an [`Element`]. The compiler then knows the degree, and keeps SIMD elements in
    /// registers. For any other extension only sums and differences are meaningful in the result.
    #[inline(always)]
    pub fn to_packed(self) -> Self {
        Self { degree: Self::PACKED_DEGREE, is_trinomial: false, ..self }
    }
}

/// A quartic extension of a 31-bit field. Each Poseidon2 instance names the one that its provers use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    /// RISC Zero's: BabyBear, modulo x^4 + 11.
    Risc0,
    /// Plonky3's over BabyBear, modulo x^4 - 11.
    BabyBear,
    /// Plonky3's over KoalaBear, modulo x^4 - 3.
    KoalaBear,
}

impl Extension {
    /// Every extension.
    pub const ALL: [Self; 3] = [Self::Risc0, Self::BabyBear, Self::KoalaBear];

    /// The field of the coefficients.
    #[inline(always)]
    pub const fn base(self) -> Field {
        match self {
            Self::Risc0 | Self::BabyBear => Field::BABY_BEAR,
            Self::KoalaBear => Field::KOALA_BEAR,
        }
    }

    /// The canonical value of x^4.
    pub const fn x_to_the_fourth(self) -> u32 {
        match self {
            Self::Risc0 => self.base().sub(0, 11),
            Self::BabyBear => 11,
            Self::KoalaBear => 3,
        }
    }
}

/// Names an extension whose elements are [`Element`]s: an [`Extension`], or [`Goldilocks`] for its quadratic one.
pub trait PackedExtension: Copy + Into<ExtensionField<Self::Field>> {
    /// The type of the base field.
    type Field: PrimeField;
}

impl PackedExtension for Extension {
    type Field = Field;
}

impl PackedExtension for Goldilocks {
    type Field = Self;
}

impl From<Extension> for ExtensionField<Field> {
    fn from(extension: Extension) -> Self {
        Self::from_binomial(extension.base(), 4, extension.x_to_the_fourth())
    }
}

/// The quadratic extension.
impl From<Goldilocks> for ExtensionField<Goldilocks> {
    fn from(_: Goldilocks) -> Self {
        Self::GOLDILOCKS_QUADRATIC
    }
}

/// An element of an extension in 16 bytes, constant term first, as RISC Zero and Plonky3 keep it in memory:
/// four Montgomery words of a 31-bit field, or two canonical Goldilocks values with their low halves first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Element(pub [u32; 4]);

impl Element {
    /// The element with these canonical coefficients.
    pub fn from_canonical(values: [u32; 4], extension: Extension) -> Self {
        Self(values.map(|value| extension.base().to_montgomery(value)))
    }

    /// The canonical coefficients.
    pub fn to_canonical(self, extension: Extension) -> [u32; 4] {
        self.0.map(|word| extension.base().to_canonical(word))
    }

    /// The element of Goldilocks' quadratic extension with these coefficients.
    pub fn from_goldilocks([a, b]: [u64; 2]) -> Self {
        Self([a as u32, (a >> 32) as u32, b as u32, (b >> 32) as u32])
    }

    /// The coefficients of an element of Goldilocks' quadratic extension.
    pub fn to_goldilocks(self) -> [u64; 2] {
        [self.get_word(0), self.get_word(1)]
    }

    /// The word of coefficient `index`, in a field whose words have the type `T`.
    #[inline(always)]
    pub fn get_word<T: LaneWord>(self, index: usize) -> T {
        let high = if T::LIMBS == 2 { self.0[2 * index + 1] } else { 0 };
        T::truncate(u64::from(self.0[T::LIMBS * index]) | u64::from(high) << 32)
    }
}
