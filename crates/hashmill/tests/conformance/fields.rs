//! Transforms and scans over every field, on every back end, against Plonky3.

use hashmill::merkle::ByteHash;
use hashmill::poly::{Element, Extension, Order, PackedExtension, PolyField, Transform};
use hashmill::stark::HostExt;
use hashmill::{Engine, Error, Field, Goldilocks, LaneWord, Layout, Matrix};
use p3_baby_bear::BabyBear;

use p3_dft::{Radix2Bowers, TwoAdicSubgroupDft};
use p3_field::extension::BinomialExtensionField;
use p3_field::{PrimeField64, TwoAdicField};

use p3_koala_bear::KoalaBear;

use p3_matrix::dense::RowMajorMatrix;
use p3_matrix::util::reverse_matrix_index_bits;

use crate::support::{backend_names, run_on_named_backend};

/// Random elements, many of them next to a power of two or to the modulus, where carries occur.
pub fn generate_elements<U: PrimeField64>(len: usize) -> Vec<U> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    let edges = [0, 1, U::ORDER_U64 - 1, U::ORDER_U64 - 2, u32::MAX.into(), 1 << 32, 1 << 63];
    (0..len).map(|_| U::from_u64(edges.get(random.usize(..28)).copied().unwrap_or(random.u64(..)))).collect()
}

pub fn to_canonical<F: PolyField>(elements: &[impl PrimeField64]) -> Vec<F::Word> {
    elements.iter().map(|element| F::Word::truncate(element.as_canonical_u64())).collect()
}

/// An engine on each back end.
pub fn list_engines() -> impl Iterator<Item = (String, Engine)> {
    backend_names().into_iter().map(|name| (name.clone(), Engine::on(&name).unwrap()))
}

fn check_transforms<F: PolyField, U: PrimeField64 + TwoAdicField>(field: F, shapes: &[(u32, usize)]) {
    let (roots, engines) = (field.default_roots(), Vec::from_iter(list_engines()));
    for &(log_rows, columns) in shapes {
        let (input, shift) =
            (RowMajorMatrix::new(generate_elements::<U>(columns << log_rows), columns), U::GENERATOR);
        let mut lde = Radix2Bowers.coset_lde_batch(input.clone(), 1, shift);
        reverse_matrix_index_bits(&mut lde);
        let cases = [
            (Transform::forward(roots), Radix2Bowers.coset_dft_batch(input.clone(), shift)),
            (Transform::inverse(roots), Radix2Bowers.coset_idft_batch(input.clone(), shift)),
            (Transform::extension(roots, 2).ordered(Order::BitReversed), lde),
        ];
        let (values, shift) = (to_canonical::<F>(&input.values), to_canonical::<F>(&[shift])[0]);
        let matrix = Matrix::new(&values, 1 << log_rows, columns, Layout::RowMajor).unwrap();
        for ((transform, expected), (name, engine)) in
            cases.iter().flat_map(|case| engines.iter().map(move |engine| (case, engine)))
        {
            let actual =
                run_on_named_backend(engine, || engine.transform(&transform.shifted(shift), &matrix));
            assert!(
                actual == to_canonical::<F>(&expected.values),
                "{transform:?} of 2^{log_rows} x {columns} on {name}"
            );
        }
    }
}

#[test]
fn transforms_equal_upstream() {
    check_transforms::<_, BabyBear>(Field::BABY_BEAR, &[(6, 5)]);
    check_transforms::<_, KoalaBear>(Field::KOALA_BEAR, &[(6, 5)]);
    check_transforms::<_, p3_goldilocks::Goldilocks>(
        Goldilocks,
        &[(0, 3), (1, 1), (6, 37), (11, 3), (15, 1)],
    );
}

fn check_scans<F: PolyField, U: PrimeField64, E: p3_field::ExtensionField<U>>(
    extension: impl PackedExtension<Field = F>,
) {
    let pack = |element: E| {
        let words: Vec<_> = to_canonical::<F>(element.as_basis_coefficients_slice())
            .into_iter()
            .map(|value| extension.into().base().encode(value))
            .collect();
        let element: HostExt<F> = extension.into().read_words(&words);
        Element::from(element)
    };
    for len in [1, 5000] {
        // No element is zero, so that the products do not vanish.
        let values = generate_elements::<U>(len * E::DIMENSION);
        let input: Vec<E> = values
            .chunks(E::DIMENSION)
            .map(|each| E::from_basis_coefficients_fn(|index| each[index] + U::from_u8(9)))
            .collect();
        let scan = |input: &mut dyn Iterator<Item = &E>, step: &dyn Fn(E, E) -> E| {
            let mut state = None;
            Vec::from_iter(
                input
                    .map(|&element| pack(*state.insert(state.map_or(element, |state| step(state, element))))),
            )
        };
        let (sums, products, z) =
            (scan(&mut input.iter(), &|a, b| a + b), scan(&mut input.iter(), &|a, b| a * b), input[len / 2]);
        let mut quotient = scan(&mut input.iter().rev(), &|a, b| a * z + b);
        let remainder = quotient.pop().unwrap();
        let quotient: Vec<_> = quotient.into_iter().rev().chain([pack(E::ZERO)]).collect();
        for (name, engine) in list_engines() {
            let [mut summed, mut multiplied, mut divided] =
                [(); 3].map(|()| Vec::from_iter(input.iter().copied().map(pack)));
            run_on_named_backend(&engine, || engine.prefix_sum(extension, &mut summed));
            run_on_named_backend(&engine, || engine.prefix_product(extension, &mut multiplied));
            assert_eq!(
                run_on_named_backend(&engine, || engine.divide(extension, &mut divided, pack(z))),
                remainder,
                "{name}"
            );
            assert_eq!(
                [summed == sums, multiplied == products, divided == quotient],
                [true; 3],
                "{len} elements on {name}"
            );
        }
    }
}

#[test]
fn scans_equal_upstream() {
    check_scans::<_, BabyBear, BinomialExtensionField<_, 4>>(Extension::BabyBear);
    check_scans::<_, KoalaBear, BinomialExtensionField<_, 4>>(Extension::KoalaBear);
    check_scans::<_, p3_goldilocks::Goldilocks, BinomialExtensionField<_, 2>>(Goldilocks);
}

#[test]
fn goldilocks_value_above_modulus_is_refused() {
    let (modulus, mut values) = (<p3_goldilocks::Goldilocks as PrimeField64>::ORDER_U64, vec![1u64; 64 * 3]);
    values[40 * 3 + 2] = modulus;
    let matrix = Matrix::new(&values, 64, 3, Layout::RowMajor).unwrap();
    let expected = Some(Error::OutsideField { row: 40, column: 2, value: modulus.into(), modulus });
    for (name, engine) in list_engines() {
        assert_eq!(engine.commit(ByteHash::Keccak.over(Goldilocks), &matrix).err(), expected, "{name}");
        assert_eq!(engine.transform(&Transform::forward(Goldilocks), &matrix).err(), expected, "{name}");
    }
}
