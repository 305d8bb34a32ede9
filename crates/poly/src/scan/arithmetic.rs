//! The one rule that makes all three operations scans, over any word.
//!
//! A run of elements has a total, and two neighbouring runs join into one. Dividing by `x - z` is
//! Horner's rule from the top coefficient down: a run's total is its value at `z`, the total before
//! each coefficient is one of the quotient's, and the total of all is the remainder.

use hashmill_field::{Element, Ext, ExtensionField, Fp, HostExt, PrimeField};
use hashmill_lanes::Word32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Sum,
    Product,
    Divide,
}

impl Operation {
    pub const ALL: [Self; 3] = [Self::Sum, Self::Product, Self::Divide];

    /// Whether the input can be recovered from the output. A product loses everything after a zero.
    #[inline(always)]
    pub fn is_invertible(self) -> bool {
        self != Self::Product
    }

    /// The total of no elements.
    pub fn identity<F: PrimeField>(self, extension: ExtensionField<F>) -> Element {
        let constant = Fp::constant(extension.base(), u32::from(self == Self::Product).into());
        extension.to_packed().lift(constant).into()
    }

    /// The total of two runs, from theirs. `shift` is `z` to the length of the later one.
    #[inline(always)]
    pub fn join<W: Word32, F: PrimeField>(
        self,
        earlier: Ext<Fp<W, F>>,
        later: Ext<Fp<W, F>>,
        shift: Ext<Fp<W, F>>,
    ) -> Ext<Fp<W, F>> {
        match self {
            Self::Sum => earlier + later,
            Self::Product => earlier.mul_inline(later),
            Self::Divide => earlier.mul_inline(shift) + later,
        }
    }

    /// Which of `len` positions the scan comes to at `step`.
    #[inline(always)]
    pub fn position(self, step: usize, len: usize) -> usize {
        if self == Self::Divide { len - 1 - step } else { step }
    }
}

/// One scan.
#[derive(Clone, Copy)]
pub(super) struct Scan<F: PrimeField> {
    pub extension: ExtensionField<F>,
    pub operation: Operation,
    /// Only division uses it.
    pub z: Element,
    /// Whether an element is replaced by the total before it, rather than the one after it.
    pub is_exclusive: bool,
}

impl<F: PrimeField> Scan<F> {
    pub fn new(extension: ExtensionField<F>, operation: Operation, z: Element) -> Self {
        Self { extension, operation, z, is_exclusive: operation == Operation::Divide }
    }

    pub fn identity(self) -> Element {
        self.operation.identity(self.extension)
    }

    /// The scan that turns the totals of runs of `len` into the total before each run.
    pub fn over_runs(self, len: usize) -> Self {
        Self { z: self.scalar(self.z).pow(len as u64).into(), is_exclusive: true, ..self }
    }

    fn scalar(self, element: Element) -> HostExt<F> {
        self.extension.splat(element)
    }

    /// The largest coefficient of `elements`.
    #[inline(always)]
    pub fn find_largest_word(elements: &[Element]) -> F::Word {
        let mut largest = F::Word::default();
        for element in elements {
            for index in 0..ExtensionField::<F>::PACKED_DEGREE {
                largest = largest.max(element.get_word(index));
            }
        }
        largest
    }

    /// The reference: scans one element after another, going on from `total`, and returns the new
    /// total.
    pub fn serially(self, elements: &mut [Element], mut total: Element) -> Element {
        let z = self.scalar(self.z);
        for step in 0..elements.len() {
            let element = &mut elements[self.operation.position(step, elements.len())];
            let next = self.operation.join(self.scalar(total), self.scalar(*element), z);
            let before = std::mem::replace(&mut total, next.into());
            *element = if self.is_exclusive { before } else { total };
        }
        total
    }

    /// Restores the input of a sum or a division that began with the identity and ended with `total`.
    pub fn undo(self, elements: &mut [Element], total: Element) {
        let z = self.scalar(self.z);
        // Both go up from index 0: a sum in its own direction, and a division against it.
        let mut previous = if self.operation == Operation::Divide { total } else { self.identity() };
        for element in elements {
            let (lower, this) = (self.scalar(previous), self.scalar(*element));
            let input =
                if self.operation == Operation::Divide { lower - this.mul_inline(z) } else { this - lower };
            previous = std::mem::replace(element, input.into());
        }
    }
}
