//! Multiplying many elements of the extension by one, on the host.
//!
//! A proof does that for each column and each constraint, while its GPU waits. So these elements are bare words,
//! end to end with each constant term first, and do not carry their field.

use std::array::from_fn;

use hashmill_field::{Coefficient, HostExt, HostFp, MAX_DEGREE, PrimeField};

use crate::config::FieldConfig;

/// The words of one element, followed by zeros.
type Padded<F> = [<F as PrimeField>::Word; MAX_DEGREE];

fn pad<F: PrimeField>(words: &[F::Word]) -> Padded<F> {
    from_fn(|index| words.get(index).copied().unwrap_or_default())
}

/// The product with one factor, as a matrix.
pub(crate) struct Scaler<F: PrimeField> {
    config: FieldConfig<F>,
    /// Column `i` is the factor times x^i.
    rows: [Padded<F>; MAX_DEGREE],
}

impl<F: PrimeField> Scaler<F> {
    pub fn new(config: FieldConfig<F>, factor: HostExt<F>) -> Self {
        let mut rows = [Padded::<F>::default(); MAX_DEGREE];
        for (column, power) in config.extension().basis().take(config.degree()).enumerate() {
            rows.iter_mut().zip((power * factor).words()).for_each(|(row, word)| row[column] = word);
        }
        Self { config, rows }
    }

    /// `factor * element + addend`. Missing words are zero.
    #[inline]
    fn multiply_add(&self, element: &[F::Word], addend: &[F::Word]) -> Padded<F> {
        let (element, mut result, degree) = (pad::<F>(element), pad::<F>(addend), self.config.degree());
        for (word, row) in result[..degree].iter_mut().zip(&self.rows) {
            let read_pair =
                |column: usize| [row[column], element[column]].map(|word| self.config.read_word(word));
            let sum = self.config.read_word(*word) + HostFp::sum_products(&from_fn(read_pair), degree.min(4));
            *word =
                if degree == MAX_DEGREE { sum + read_pair(4)[0] * read_pair(4)[1] } else { sum }.get_word();
        }
        result
    }

    /// Multiplies each of `elements` by the factor.
    pub fn scale(&self, elements: &mut [F::Word]) {
        for element in elements.chunks_mut(self.config.degree()) {
            let product = self.multiply_add(element, &[]);
            element.iter_mut().zip(product).for_each(|(word, new)| *word = new);
        }
    }

    /// The first `count` powers of the factor, from 1 on.
    pub fn compute_powers(&self, count: usize) -> Vec<F::Word> {
        let (degree, mut power) = (self.config.degree(), pad::<F>(&[self.config.field().encode(1.into())]));
        let mut words = Vec::with_capacity(count * degree);
        for _ in 0..count {
            words.extend(&power[..degree]);
            power = self.multiply_add(&power, &[]);
        }
        words
    }

    /// The sum of `elements`, each times its power of the factor, by Horner's rule.
    pub fn combine(&self, elements: &[F::Word]) -> HostExt<F> {
        let sum = elements
            .chunks(self.config.degree())
            .rfold(Padded::<F>::default(), |sum, next| self.multiply_add(&sum, next));
        self.config.extension().read_words(&sum)
    }
}

#[cfg(test)]
mod tests {
    use hashmill_field::{ExtensionField, LaneWord};

    use super::*;

    fn check_extension<F: PrimeField>(extension: ExtensionField<F>) {
        let (config, degree) = (FieldConfig::new(extension), extension.degree());
        let largest = F::Word::truncate(extension.base().modulus().into() - 1);
        let words = [config.generate_words(0, 9 * degree), vec![largest; degree]].concat();
        let elements: Vec<_> = words.chunks(degree).map(|words| extension.read_words(words)).collect();
        for &factor in &elements {
            let (scaler, mut scaled) = (Scaler::new(config, factor), words.clone());
            scaler.scale(&mut scaled);
            assert!(elements.iter().flat_map(|&element| (element * factor).words()).eq(scaled));
            assert!(factor.powers().take(4).flat_map(HostExt::words).eq(scaler.compute_powers(4)));
            assert_eq!(
                scaler.combine(&words),
                elements.iter().rfold(config.zero(), |sum, &element| sum * factor + element)
            );
        }
    }

    #[test]
    fn matches_the_products_of_elements() {
        check_extension(ExtensionField::BABY_BEAR_QUARTIC);
        check_extension(ExtensionField::KOALA_BEAR_QUINTIC);
        check_extension(ExtensionField::GOLDILOCKS_QUADRATIC);
    }
}
