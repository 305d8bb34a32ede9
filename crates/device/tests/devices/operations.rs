//! Every operation gives the same result as a scalar, in SIMD lanes, on devices and when folded.

mod bits;

use hashmill_device::Doubles;
use hashmill_lanes::{
    Double, Interleaved, Lanes, Level, Machine, Scalar, Task, Transpose, Word, Word32, Word64,
};
use hashmill_trace::{U32, U64, global_thread};

const CASES: usize = 1024;
const SHIFTS: [u32; 8] = [0, 1, 7, 8, 16, 24, 25, 31];

/// Four inputs for each case, one input after another. Half of the values are extremes.
fn inputs(seed: u64) -> Vec<u32> {
    const EDGES: [u32; 8] = [0, 1, 2, 0xffff, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, u32::MAX];
    let mut random = fastrand::Rng::with_seed(seed);
    (0..4 * CASES).map(|_| if random.bool() { EDGES[random.usize(..8)] } else { random.u32(..) }).collect()
}

fn common<W: Word>(a: W, b: W, shifts: &[u32], table: &[[W::Element; 2]; 3]) -> Vec<W> {
    let mut results = vec![a + b, a - b, a & b, a | b, a ^ b, !a, W::splat(table[1][1]) + a];
    results.extend(shifts.iter().flat_map(|&bits| [a << bits, a >> bits, a.rotate_right(bits)]));
    let mut state = [a, b];
    W::repeat(1..3, &mut state, |round, [a, b]| (*a, *b) = (*b ^ W::entry(table, round, 1), *a));
    W::repeat(0..3, &mut state, |round, state| W::run_in_rounds(0b101, round, state, |[a, b]| *a = *a + *b));
    W::repeat(2..2, &mut state, |_, [a, _]| *a = !*a);
    results.extend([state[0], state[1], W::entry(table, W::index(2), 0)]);
    results
}

fn wide<W: Word64>(a: W, b: W) -> Vec<W> {
    let shifts = [SHIFTS, SHIFTS.map(|bits| bits + 32)].concat();
    let table = [[1, 2], [3 << 40, u64::MAX], [5, 6 << 32]];
    [
        common(a, b, &shifts, &table),
        vec![
            a.mul_low(b),
            a.mul_low_signed(b),
            a.mask_less(b),
            a.sub_goldilocks(b),
            a.add_high_goldilocks(b),
            a.xor_both(b, a + b),
        ],
        a.mul_wide(b).into(),
    ]
    .concat()
}

fn halves<W: Word32>(words: Vec<W::Wide>) -> Vec<W> {
    words.into_iter().flat_map(|word| [W::low(word), W::high(word)]).collect()
}

fn integers<W: Word32>([a, b, c, d]: [W; 4]) -> Vec<W> {
    let (x, y) = (W::pack(a, b), W::pack(c, d));
    let narrow = vec![
        a * b,
        a.min(b),
        a.swap_bytes(),
        a.shift_right_signed(0),
        a.shift_right_signed(13),
        a.mul_high(b),
        W::low(a.factor()),
        W::low(W::high_difference(x, y)),
    ];
    let table = [[1, 2], [3, u32::MAX], [5, 6]];
    [common(a, b, &SHIFTS, &table), narrow, halves(wide(x, y)), halves(vec![a.widen()])].concat()
}

/// Subnormals and numbers near one, since NaNs' bits are not specified.
fn doubles<W: Word32<Wide: Double>>([a, b, c, d]: [W; 4]) -> Vec<W> {
    let tiny = |low, high: W| W::pack(low, high >> 13);
    let normal = |low, high: W| W::pack(low, (high & W::splat(0x803f_ffff)) | W::splat(0x3fc0_0000));
    let cases = [[tiny(a, b), normal(c, d), tiny(d, a)], [normal(a, b), normal(c, d), normal(b, c)]];
    halves(
        cases
            .into_iter()
            .flat_map(|[x, y, z]| {
                [x.float_add(z), x.float_sub(z), x.float_mul(y), x.float_mul_add(y, z), x.low_to_double()]
            })
            .collect(),
    )
}

/// The results of all cases, one result after another.
fn on_cpu<W: Lanes>(inputs: &[W::Element], compute: impl Fn([W; 4]) -> Vec<W>) -> Vec<W::Element> {
    let (cases, mut results) = (inputs.len() / 4, Vec::new());
    for case in (0..cases).step_by(W::COUNT) {
        let words = compute([0, 1, 2, 3].map(|input| W::load(&inputs[input * cases + case..])));
        results.resize(words.len() * cases, Default::default());
        words
            .iter()
            .zip(results.chunks_mut(cases))
            .for_each(|(word, result)| word.store(&mut result[case..]));
    }
    results
}

struct Everything<'a>(&'a [u32]);

impl Task for Everything<'_> {
    type Output = ([Vec<u32>; 3], Vec<u64>);

    #[inline(always)]
    fn run<M: Machine>(self) -> Self::Output {
        let pairs: Vec<u64> = bytemuck::pod_collect_to_vec(self.0);
        let (lanes, mut transposed) = (M::Word64::COUNT, [0; 8]);
        let mut square = std::array::from_fn(|i| M::Word64::load(&pairs[i * lanes..]));
        M::Word64::transpose(&mut square);
        for (i, word) in square[..lanes].iter().enumerate() {
            word.store(&mut transposed);
            assert!((0..lanes).all(|j| transposed[j] == pairs[j * lanes + i]));
        }
        let from = [5, 0, 15, 2, 2, 9, 4, 3];
        let moved = M::Word64::load(&pairs).rearrange(&from).scatter::<8>();
        assert!((0..lanes).all(|lane| moved[lane] == pairs[from[lane] as usize % lanes]));
        let twice = on_cpu::<Interleaved<M::Word32, 2>>(self.0, integers);
        assert!(twice == on_cpu::<M::Word32>(self.0, integers));
        (
            [
                twice,
                on_cpu::<M::Word32>(self.0, doubles),
                on_cpu::<Interleaved<M::Word32, 2>>(self.0, doubles),
            ],
            on_cpu::<M::Word64>(&pairs, |[a, b, ..]| wide(a, b)),
        )
    }
}

#[test]
fn scalars_are_rust_s_own_integers() {
    for case in inputs(1).chunks(4) {
        let [a, b] = [case[0], case[1]];
        let [x, y] = [a, b].map(Scalar::new);
        let (signed, unsigned) = (i64::from(a as i32) * i64::from(b as i32), u64::from(a) * u64::from(b));
        assert_eq!(x.widen().mul_low_signed(y.widen()).get(), signed as u64);
        assert_eq!(Scalar::pack(x * y, x.mul_high(y)).get(), unsigned);
        assert_eq!(x.rotate_right(b % 32).get(), a.rotate_right(b % 32));
        assert_eq!(x.shift_right_signed(b % 32).get(), (a as i32 >> (b % 32)) as u32);
        assert_eq!(x.swap_bytes().get(), a.swap_bytes());
        assert_eq!(Scalar::new(unsigned).rotate_right(b % 64).get(), unsigned.rotate_right(b % 64));
        assert_eq!(
            [x + y, x - y, x.min(y)].map(Scalar::get),
            [a.wrapping_add(b), a.wrapping_sub(b), a.min(b)]
        );
    }
}

#[test]
fn simd_equals_scalar() {
    let inputs = inputs(2);
    for level in Level::available() {
        assert!(level.run(Everything(&inputs)) == Level::SCALAR.run(Everything(&inputs)), "{level}");
    }
}

fn check_devices(
    traced: fn([U32; 4]) -> Vec<U32>,
    scalar: fn([Scalar<u32>; 4]) -> Vec<Scalar<u32>>,
    needs_doubles: bool,
) {
    const FOLDED_CASES: usize = 6;
    let inputs = inputs(3);
    let expected = on_cpu(&inputs, scalar);
    let code =
        hashmill_device::Code::<[hashmill_device::Buffer<u32>; 2]>::trace("operations", 64, |[from, to]| {
            let store = |case: U64, results: Vec<U32>| {
                results
                    .into_iter()
                    .enumerate()
                    .for_each(|(index, result)| to.at(case).at(index * CASES).store(result));
            };
            let case = global_thread();
            let loaded = [0, 1, 2, 3].map(|input| from.at(case).at(input * CASES).load());
            hashmill_trace::when(case.ge(FOLDED_CASES as u64), || store(case, traced(loaded)));
            // These cases have some or all of their inputs as constants, which the tracer folds.
            for (fixed, constants) in [0b1111, 0b1111, 0b1111, 0b0101, 0b1010, 0b0011].into_iter().enumerate()
            {
                let input = |i: usize| {
                    if constants >> i & 1 == 1 { inputs[i * CASES + fixed].into() } else { loaded[i] }
                };
                hashmill_trace::when(case.eq(fixed as u64), || store(case, traced([0, 1, 2, 3].map(input))));
            }
        });
    for stream in crate::streams() {
        let device = stream.device();
        if needs_doubles && device.properties().doubles == Doubles::Missing {
            hashmill_device::testing::skipped(&format!("doubles on {device:?}, which has none"));
            continue;
        }
        let (from, to) =
            (stream.to_device(&inputs).unwrap(), device.allocate::<u32>(expected.len()).unwrap());
        // SAFETY: each thread touches its own case of each input and result.
        unsafe { code.load(device).unwrap().launch(&stream, CASES, &[from, to.clone()]) }.unwrap();
        let found = stream.to_host(&to).unwrap();
        let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
        assert_eq!(wrong.map(|at| (at / CASES, at % CASES)), None, "(result, case) on {device:?}");
    }
}

#[test]
fn devices_equal_scalar_on_integers() {
    check_devices(integers, integers, false);
}

#[test]
fn devices_equal_scalar_on_doubles() {
    check_devices(doubles, doubles, true);
}
