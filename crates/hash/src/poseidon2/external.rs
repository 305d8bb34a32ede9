//! The external linear layer, which the full rounds use.

use super::parameters::{BlockMatrix, WIDEST};

/// What the external layer needs.
pub(crate) trait Linear {
    type Element: Copy;

    fn add(&self, a: Self::Element, b: Self::Element) -> Self::Element;

    /// Adds to each of `elements` the sum of its position over all blocks, if that is cheaper before the blocks'
    /// matrix than after it. The elements come from S-boxes or from the entry.
    #[inline(always)]
    fn with_position_sums(&self, _elements: &[Self::Element]) -> Option<[Self::Element; WIDEST]> {
        None
    }

    /// `2^doublings * a + b`.
    #[inline(always)]
    fn shifted_add(&self, mut a: Self::Element, doublings: u32, b: Self::Element) -> Self::Element {
        for _ in 0..doublings {
            a = self.add(a, a);
        }
        self.add(a, b)
    }

    /// The external layer's last addition, whose result may be as large as the diagonal's.
    #[inline(always)]
    fn add_loosely(&self, a: Self::Element, b: Self::Element) -> Self::Element {
        self.add(a, b)
    }

    /// An input for the S-box, from a result of the diagonal or of a loose addition. It may as
    /// well be applied to one term of that addition.
    #[inline(always)]
    fn before_sbox(&self, element: Self::Element) -> Self::Element {
        element
    }
}

/// Multiplies each block of four elements by a small matrix.
#[inline(always)]
pub(crate) fn multiply_blocks<L: Linear>(
    linear: &L,
    block: BlockMatrix,
    blocks: &[[L::Element; 4]],
    products: &mut [[L::Element; 4]],
) {
    match block {
        BlockMatrix::Paper => {
            for (elements, product) in blocks.iter().zip(products) {
                paper_block(linear, elements, product);
            }
        }
        BlockMatrix::Circulant => {
            for (elements, product) in blocks.iter().zip(products) {
                circulant_block(linear, elements, product);
            }
        }
    }
}

/// Does that, and adds to each element the sum of its position over all blocks; either may come first. A result is
/// the sum of at most 112 inputs, counting repeats, or 49 with circulant blocks.
#[inline(always)]
pub(crate) fn external<L: Linear>(
    linear: &L,
    block: BlockMatrix,
    elements: &[L::Element],
    results: &mut [L::Element],
    for_sbox: bool,
) {
    let products = results[..elements.len()].as_chunks_mut::<4>().0;
    if let Some(summed) = linear.with_position_sums(elements) {
        return multiply_blocks(linear, block, summed.as_chunks::<4>().0, products);
    }
    multiply_blocks(linear, block, elements.as_chunks::<4>().0, products);
    for i in 0..4 {
        let mut sum = products[0][i];
        for product in &products[1..] {
            sum = linear.add(sum, product[i]);
        }
        let sum = if for_sbox { linear.before_sbox(sum) } else { sum };
        for product in &mut *products {
            product[i] = linear.add_loosely(product[i], sum);
        }
    }
}

#[inline(always)]
fn circulant_block<L: Linear>(linear: &L, [a, b, c, d]: &[L::Element; 4], product: &mut [L::Element; 4]) {
    let (ab, cd) = (linear.add(*a, *b), linear.add(*c, *d));
    let all = linear.add(ab, cd);
    let with_b = linear.add(all, *b);
    product[0] = linear.add(with_b, ab);
    product[1] = linear.shifted_add(*c, 1, with_b);
    let with_d = linear.add(all, *d);
    product[2] = linear.add(with_d, cd);
    product[3] = linear.shifted_add(*a, 1, with_d);
}

#[inline(always)]
fn paper_block<L: Linear>(linear: &L, [a, b, c, d]: &[L::Element; 4], product: &mut [L::Element; 4]) {
    let (ab, cd) = (linear.add(*a, *b), linear.add(*c, *d));
    let (bbcd, abdd) = (linear.shifted_add(*b, 1, cd), linear.shifted_add(*d, 1, ab));
    product[1] = linear.shifted_add(ab, 2, bbcd);
    product[0] = linear.add(abdd, product[1]);
    product[3] = linear.shifted_add(cd, 2, abdd);
    product[2] = linear.add(bbcd, product[3]);
}
