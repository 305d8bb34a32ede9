//! The bit, byte and table operations.

use hashmill_lanes::{AesUnit, Bits, Bytes, Interleaved, Level, Machine, Scalar, Tables, Task, Word};
use hashmill_trace::U32;

use super::{check_devices, halves, inputs, on_cpu};

const POLYNOMIALS: [u8; 3] = [0x1b, 0x1d, 0xf5];
const NIBBLES: [u8; 16] = *b"\xff\x80nibble table\x00\x01";
const WORDS: [u32; 8] = [7, u32::MAX, 0, 0x0102_0304, 1 << 31, 99, 0xdead_beef, 1];

fn bits<W: Bits>([a, b, c, _]: [W; 4]) -> Vec<W> {
    let [twos, ones] = b.parities();
    let moved = [a.shift_left_by(b), a.shift_right_by(b), a.rotate_right_by(b)];
    let chosen = [twos, ones, a.keep_if(ones), a.lower_byte(twos, ones) & W::splat(0xff)];
    let gates = [W::gate([a, b, c], |[a, b, c]| (a | !b) ^ c), W::gate([a, b, c], |[a, b, c]| a & b & !c)];
    [&moved[..], &chosen, &gates, &POLYNOMIALS.map(|polynomial| a.double_bytes(polynomial))].concat()
}

fn tables<W: Tables<Wide: Bytes>>([a, b, ..]: [W; 4]) -> Vec<W> {
    let wide = W::pack(a, b);
    let nibbles = (wide & W::Wide::splat(0x0f0f_0f0f_0f0f_0f0f)).look_up_nibbles(&NIBBLES);
    [vec![a.look_up(&WORDS)], halves(vec![nibbles, wide.double_bytes(POLYNOMIALS[1])])].concat()
}

#[test]
fn scalars_follow_the_definitions() {
    for &[a, b, c, d] in inputs(4).as_chunks().0 {
        let each_byte = |word: u32, map: &dyn Fn(u8) -> u8| u32::from_le_bytes(word.to_le_bytes().map(map));
        let double = |word, polynomial: u8| each_byte(word, &|byte| (byte << 1) ^ ((byte >> 7) * polynomial));
        let nibbles = |word| each_byte(word, &|byte| NIBBLES[usize::from(byte & 15)]);
        let (twos, ones) = (b.count_ones() % 2, (b & 0x5555_5555).count_ones() % 2);
        let expected = [
            &[a.wrapping_shl(b), a.wrapping_shr(b), a.rotate_right(b)][..],
            &[twos * u32::MAX, ones * u32::MAX, a * ones, a >> (16 * twos + 8 * ones) & 0xff],
            &[(a | !b) ^ c, a & b & !c],
            &POLYNOMIALS.map(|polynomial| double(a, polynomial)),
            &[WORDS[a as usize % 8], nibbles(a), nibbles(b), double(a, 0x1d), double(b, 0x1d)],
        ];
        let words = [a, b, c, d].map(Scalar::new);
        assert!(bits(words).into_iter().chain(tables(words)).map(Scalar::get).eq(expected.concat()));
    }
}

struct Everything<'a>(&'a [u32]);

impl Task for Everything<'_> {
    type Output = [Vec<u32>; 3];

    #[inline(always)]
    fn run<M: Machine>(self) -> Self::Output {
        // FIPS 197's first column of round 1, before SubBytes, after it, and after MixColumns.
        let column = [M::Word32::splat(u32::from_le_bytes([0x19, 0xf4, 0x8d, 0x08])); 4];
        for unit in AesUnit::available() {
            let results =
                [Tables::aes_columns::<false>(column, unit), Tables::aes_columns::<true>(column, unit)];
            for (result, known) in
                results.into_iter().zip([[0xd4, 0xbf, 0x5d, 0x30], [0x04, 0x66, 0x81, 0xe5]])
            {
                let lanes = on_cpu::<M::Word32>(self.0, |_| result.into_iter().flatten().collect());
                assert!(lanes.iter().all(|lane| lane.to_le_bytes() == known), "{unit:?}");
            }
        }
        [
            on_cpu::<M::Word32>(self.0, bits),
            on_cpu::<Interleaved<M::Word32, 2>>(self.0, bits),
            on_cpu::<M::Word32>(self.0, tables),
        ]
    }
}

#[test]
fn simd_equals_scalar() {
    let inputs = inputs(5);
    let scalar = Level::SCALAR.run(Everything(&inputs));
    Level::available().for_each(|level| assert!(level.run(Everything(&inputs)) == scalar, "{level}"));
}

#[test]
fn devices_equal_scalar() {
    let traced = |[a, b, c, d]: [U32; 4]| {
        [bits([a, b, c, d]), vec![a.permute_bytes(b, c & 0x7777), a.line_offset(d & 3, b)]].concat()
    };
    let scalar = |words: [Scalar<u32>; 4]| {
        let [a, b, c, d] = words.map(Scalar::get);
        let bytes = [a, b].map(u32::to_le_bytes).concat();
        let permuted = u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(c >> shift & 7) as usize]));
        [
            bits(words),
            [permuted, b.wrapping_add(128 * u32::from(bytes[d as usize % 4]))].map(Scalar::new).into(),
        ]
        .concat()
    };
    check_devices(traced, scalar, false);
}
