//! Small helpers that the primitives share.

use hashmill_lanes::{Word, Word32};

/// The array whose element `$i` is `$element`. `array::from_fn` is not reliably inlined.
macro_rules! array {
    ($i:ident in $len:expr => $element:expr) => {{
        let $i: usize = 0;
        let mut array = [$element; $len];
        #[allow(clippy::needless_range_loop, reason = "the index serves the element too")]
        for $i in 1..$len {
            array[$i] = $element;
        }
        array
    }};
}

/// `$value`, a bitwise function of three variables, as one [gate](hashmill_lanes::Bits::gate).
macro_rules! gate {
    ($a:ident, $b:ident, $c:ident => $value:expr) => {
        hashmill_lanes::Bits::gate(
            [$a, $b, $c],
            #[inline(always)]
            |[$a, $b, $c]| $value,
        )
    };
}

pub(in crate::bastion) use hashmill_lanes::unrolled;
pub(in crate::bastion) use {array, gate};

/// The bits of `set` where `mask` is set, and those of `clear` elsewhere.
#[inline(always)]
pub fn blend<W: Word>(mask: W, set: W, clear: W) -> W {
    clear ^ ((set ^ clear) & mask)
}

#[inline(always)]
pub fn swap_bytes<W: Word32>(word: W) -> W {
    blend(W::splat(0xff00_ff00), word.rotate_right(8), word.rotate_right(24))
}

/// Word j of the result takes its byte i from word j + i, counting from the low end.
#[inline(always)]
pub fn shift_rows<W: Word32>(words: [W; 4]) -> [W; 4] {
    let pairs = array!(j in 4 => blend(W::splat(0x00ff_00ff), words[j], words[(j + 1) % 4]));
    array!(j in 4 => blend(W::splat(0x0000_ffff), pairs[j], pairs[(j + 2) % 4]))
}

/// A state as little-endian 64-bit words.
#[inline(always)]
pub fn join<W: Word32>(state: &[W; 16]) -> [W::Wide; 8] {
    array!(i in 8 => W::pack(state[2 * i], state[2 * i + 1]))
}

/// The inverse of [`join`].
#[inline(always)]
pub fn halve<W: Word32>(words: &[W::Wide; 8]) -> [W; 16] {
    array!(i in 16 => if i.is_multiple_of(2) { W::low(words[i / 2]) } else { W::high(words[i / 2]) })
}
