//! The operators of every field on every instruction set, against arithmetic on 128-bit integers.

use hashmill_field::{
    Coefficient, CpuWord, Ext, Extension, ExtensionField, Fp, Goldilocks, HostExt, LaneWord, PrimeField,
    RootsOfUnity, Unreduced,
};
use hashmill_lanes::{Level, Machine, Scalar, Task, Word};

const GOLDILOCKS: u64 = 0xffff_ffff_0000_0001;

/// Multiplies two polynomials modulo `p`, and replaces x^degree by the polynomial `wrap_around`.
fn multiply_plainly(p: u64, wrap_around: &[u64], a: &[u64], b: &[u64]) -> Vec<u64> {
    let multiply_add = |a: u64, b: u64, sum: u64| ((a as u128 * b as u128 + sum as u128) % p as u128) as u64;
    let (degree, mut product) = (a.len(), vec![0; 2 * a.len()]);
    for (i, j) in (0..degree).flat_map(|i| (0..degree).map(move |j| (i, j))) {
        product[i + j] = multiply_add(a[i], b[j], product[i + j]);
    }
    for high in (degree..2 * degree).rev() {
        for (offset, &constant) in wrap_around.iter().enumerate() {
            product[high - degree + offset] =
                multiply_add(product[high], constant, product[high - degree + offset]);
        }
    }
    product[..degree].to_vec()
}

/// Canonical values that reach each carry and borrow, and the value of the largest word.
fn list_boundary_values<F: PrimeField>(field: F) -> Vec<u64> {
    let p: u64 = field.modulus().into();
    let largest_word = field.decode(F::Word::truncate(p - 1)).into();
    let powers = [1 << 31, 1 << 32, 1 << 33, 1 << 48, 1 << 63]
        .into_iter()
        .flat_map(|power| [power - 1, power, power + 1]);
    let values = [0, 1, 2, p / 2, largest_word].into_iter().chain(powers).map(|value| value % p);
    values.flat_map(|value| [value, (p - value) % p]).collect()
}

fn get_last_lane<W: CpuWord, F: PrimeField>(element: Fp<W, F>) -> u64 {
    let mut lanes = [F::Word::default(); 16];
    F::Word::store_lanes::<W>(element.canonical(), &mut lanes);
    lanes[W::COUNT - 1].into()
}

struct BaseCheck<F>(F, u64, u64);

impl<F: PrimeField> Task for BaseCheck<F> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine>(self) {
        let (Self(field, a, b), p) = (&self, u128::from(self.0.modulus().into()));
        let [x, y] = [*a, *b]
            .map(|value| Fp::<M::Word32, F>::from_canonical(*field, Word::splat(F::Word::truncate(value))));
        let (a, b) = (u128::from(*a), u128::from(*b));
        let offsets = [0, p as u32].map(Word::splat);
        let (sum, difference) = x.add_and_sub_unreduced(y, offsets);
        let product = x.mul_constant(field.prepare_constant(F::Word::truncate(b as u64)));
        let prepared = if b == 0 { y } else { Unreduced::from(x) * y.prepare_factor() };
        let four = Fp::sum_products(&[[x, y]; 4], 4);
        let found = [x + y, sum.reduce(), x - y, difference.reduce(), -x, x * y, product, prepared, four];
        let expected = [a + b, a + b, a + p - b, a + p - b, p - a, a * b, a * b, a * b, a * b % p * 4];
        assert_eq!(found.map(get_last_lane), expected.map(|value| (value % p) as u64), "{a} {b} modulo {p}");
    }
}

fn check_base_field<F: PrimeField>(field: F) {
    let (mut random, p) = (fastrand::Rng::with_seed(1), field.modulus().into());
    let mut values = list_boundary_values(field);
    values.extend((0..20).map(|_| random.u64(..p)));
    for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
        Level::available().for_each(|level| level.run(BaseCheck(field, a, b)));
    }
}

#[test]
fn base_field_operators_match_plain_arithmetic() {
    check_base_field(Extension::BabyBear.base());
    check_base_field(Extension::KoalaBear.base());
    check_base_field(Goldilocks);
}

#[test]
fn goldilocks_accepts_non_canonical_words() {
    for (a, b) in [(u64::MAX, u64::MAX), (GOLDILOCKS, 5), (GOLDILOCKS + 1, u64::MAX - 1), (1 << 48, 1 << 48)]
    {
        assert_eq!(u128::from(Goldilocks.mul(a, b)), a as u128 * b as u128 % GOLDILOCKS as u128);
        assert_eq!(Goldilocks.encode(a), a % GOLDILOCKS);
    }
    let words =
        [list_boundary_values(Goldilocks), vec![GOLDILOCKS, GOLDILOCKS + 1, u64::MAX - 1, u64::MAX]].concat();
    for (&a, &b) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))) {
        let expected = (u128::from(a) * u128::from(b) % u128::from(GOLDILOCKS)) as u64;
        let montgomery = Goldilocks::mul_montgomery(Scalar::new(a), Scalar::new(b)).get();
        assert_eq!(
            [Goldilocks.mul(a, b), Goldilocks.mul(montgomery, u32::MAX.into())],
            [expected; 2],
            "{a} {b}"
        );
    }
}

#[test]
fn goldilocks_roots_have_their_order() {
    assert_eq!([0, 1, 6].map(|log_order| Goldilocks.root(log_order)), [1, GOLDILOCKS - 1, 1 << 39]);
}

fn check_extension<F: PrimeField>(extension: ExtensionField<F>, wrap_around: &[u64]) {
    let (field, mut random) = (extension.base(), fastrand::Rng::with_seed(2));
    let (p, boundary) = (field.modulus().into(), list_boundary_values(field));
    let get_values =
        |element: HostExt<F>| element.coefficients().iter().copied().map(get_last_lane).collect::<Vec<_>>();
    for _ in 0..300 {
        let mut draw =
            |_| boundary.get(random.usize(..2 * boundary.len())).copied().unwrap_or(random.u64(..p));
        let [a, b]: [Vec<u64>; 2] = [(); 2].map(|()| (0..extension.degree()).map(&mut draw).collect());
        let [x, y] = [&a, &b]
            .map(|values| extension.build(|index| Fp::constant(field, F::Word::truncate(values[index]))));
        assert_eq!(get_values(x * y), multiply_plainly(p, wrap_around, &a, &b));
        assert_eq!((x + y - x, x.pow(3)), (y, x * x * x));
        assert_eq!(x * x.inverse(), if x.is_zero() { x } else { x.pow(0) });
        let (s, t) = (x.coefficients()[0], y.coefficients()[0]);
        assert_eq!(Ext::sum_weighted(&[x, y, x, y, x], &[s, t, t, s, s]), (x + y).scale(s + t) + x.scale(s));
    }
    assert!(extension.read_words(&[]).inverse().is_zero());
}

#[test]
fn extension_operators_match_plain_arithmetic() {
    for extension in Extension::ALL {
        check_extension(extension.into(), &[extension.x_to_the_fourth().into()]);
    }
    check_extension(ExtensionField::BABY_BEAR_QUINTIC, &[2]);
    check_extension(ExtensionField::KOALA_BEAR_QUINTIC, &[1, 0, 0x7f00_0000]);
    check_extension(ExtensionField::GOLDILOCKS_QUADRATIC, &[7]);
}
