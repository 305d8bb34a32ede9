//! Three kernels that each touch every element once, and their launches. Memory bounds all of them.
#![allow(unsafe_code, reason = "launching kernels")]

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::Result;
use hashmill_field::{Field, Fp};
use hashmill_lanes::{Word32, reverse_bits, reverse_index};
use hashmill_trace::{
    Bool, Global, Program, Shared, U32, U64, Variable, barrier, global_thread, group, thread, when,
};

const GROUP: u32 = 128;
/// A thread of the shift or of the padding takes 2^this elements, so that it has several accesses in flight.
const SHARE_BITS: u32 = 3;
const SHARE: usize = 1 << SHARE_BITS;
/// No field has a transform of more than 2^27 rows.
const MAX_BITS: usize = 27;
/// The reversal's tiles have 2^this elements each way, so that a line of one fills a cache line.
const EDGE_BITS: u32 = 5;
const EDGE: u32 = 1 << EDGE_BITS;

signature! {
    /// A group for each tile.
    pub(super) struct Reverse => ReverseParameters {
        elements: Buffer<u32>,
        /// Bits in each end of a row's number, and those between the ends.
        edge_bits: u32,
        middle_bits: u32,
    }

    /// A thread for each set of rows that differ only in their top `part_bits` bits.
    pub(super) struct Shift => ShiftParameters {
        elements: Buffer<u32>,
        threads: usize,
        part_bits: u32,
        low_bits: u32,
        /// The Montgomery words of the factors that each low bit, and each value of the top bits,
        /// contributes.
        of_bit: [u32; MAX_BITS - SHARE_BITS as usize],
        of_part: [u32; SHARE],
    }

    pub(super) struct Pad => PadParameters {
        from: Buffer<u32>,
        to: Buffer<u32>,
        /// Of `to`.
        len: usize,
        log_blowup: u32,
    }
}

/// Swaps each row with the one whose number has its bits backward, in place.
///
/// A *tile* is the rows that share their middle bits. Reversal transposes it, and puts it where the tile
/// with the reversed middle was. So a group swaps two tiles through shared memory, where the transposing
/// is cheap, and reads and writes only whole lines of them.
///
/// ```text
///   row = [ line | middle | position ]   goes to   [ reversed position | reversed middle | reversed line ]
/// ```
pub(super) fn reverse_code() -> Code<Reverse> {
    /// A word of padding after each line keeps a tile's column out of a single bank.
    const PITCH: u32 = EDGE + 1;
    Code::trace("reverse_rows", GROUP, |ReverseParameters { elements, edge_bits, middle_bits }| {
        let (edge, tiles) = (U32::from(1) << edge_bits, [(); 2].map(|()| Shared::<U32>::new(EDGE * PITCH)));
        let middle = group() & ((U32::from(1) << middle_bits) - 1);
        let middles = [middle, reverse_bits(middle, middle_bits)];
        let column = elements.at((group() - middle).widen() << (edge_bits * 2));
        let position = thread() & (EDGE - 1);
        let lines =
            || (0..EDGE).step_by((GROUP / EDGE) as usize).map(|first| (thread() >> EDGE_BITS) + first);
        let element =
            |middle: U32, line: U32| column.at((line << middle_bits | middle) << edge_bits | position);
        // Of the two groups that see a pair of tiles, the first does the work.
        let is_busy = |line: U32| middles[1].ge(middles[0]) & line.lt(edge) & position.lt(edge);
        let loaded = middles.map(|middle| {
            lines().map(|line| load_if(is_busy(line), element(middle, line))).collect::<Vec<_>>()
        });
        for (tile, words) in tiles.into_iter().zip(loaded) {
            lines().zip(words).for_each(|(line, word)| tile.at(line * PITCH + position).store(word));
        }
        barrier();
        for line in lines() {
            when(is_busy(line), || {
                let source = reverse_bits(position, edge_bits) * PITCH + reverse_bits(line, edge_bits);
                element(middles[0], line).store(tiles[1].at(source).load());
                element(middles[1], line).store(tiles[0].at(source).load());
            });
        }
    })
}

/// The word at `element` where `condition` holds, and zero elsewhere.
fn load_if(condition: Bool, element: Global<U32>) -> U32 {
    let word = Variable::new(U32::from(0));
    when(condition, || word.set(element.load()));
    word.get()
}

/// `elements` is whole columns of 2^`log_rows` rows, which are at most 2^[`MAX_BITS`].
pub(super) fn reverse(
    stream: &Stream,
    kernel: &Kernel<Reverse>,
    elements: &Buffer<u32>,
    log_rows: u32,
) -> Result<()> {
    let edge_bits = EDGE_BITS.min(log_rows / 2);
    let arguments = Reverse { elements: elements.clone(), edge_bits, middle_bits: log_rows - 2 * edge_bits };
    // SAFETY: there is a group for each tile of whole columns, and it keeps to its own column.
    Ok(unsafe { kernel.launch(stream, (elements.len() >> (2 * edge_bits)) * GROUP as usize, &arguments) }?)
}

/// Multiplies slot `i` by the shift to the power of `i` reversed. That is a product with one factor for each
/// set bit of `i`, and a thread's elements have all but the top bits in common.
pub(super) fn shift_code(field: Field) -> Code<Shift> {
    Code::trace("shift_reversed", GROUP, |given: ShiftParameters| {
        let ShiftParameters { elements, threads, part_bits, low_bits, of_bit, of_part } = given;
        when(global_thread().lt(threads), || {
            let (low, one) =
                (global_thread().low() & ((U32::from(1) << low_bits) - 1), Fp::constant(field, 1));
            let factor = |(bit, word): (u32, U32)| (low & (1u32 << bit)).ne(0).select(word, one.word());
            let common =
                (0..).zip(of_bit).map(factor).fold(one, |all, word| all * Fp::from_word(field, word));
            let first = elements.at((global_thread() - low.widen()) << part_bits).at(low);
            let parts = || {
                (0..SHARE as u32)
                    .map(U32::from)
                    .map(|part| (part.lt(U32::from(1) << part_bits), first.at(part << low_bits)))
            };
            let words: Vec<U32> = parts().map(|(exists, element)| load_if(exists, element)).collect();
            for (((exists, element), word), own) in parts().zip(words).zip(of_part) {
                let product = Fp::from_any_word(field, word) * (common * Fp::from_word(field, own));
                when(exists, || element.store(product.word()));
            }
        });
    })
}

/// `elements` is as for [`reverse`], `kernel` is that of `field`, and `by` is canonical.
pub(super) fn shift(
    stream: &Stream,
    kernel: &Kernel<Shift>,
    field: Field,
    elements: &Buffer<u32>,
    log_rows: u32,
    by: u32,
) -> Result<()> {
    let part_bits = SHARE_BITS.min(log_rows);
    let (threads, low_bits) = (elements.len() >> part_bits, log_rows - part_bits);
    let mut of_bit = [0; _];
    let mut power = field.pow(by, 1 << part_bits);
    for word in of_bit[..low_bits as usize].iter_mut().rev() {
        (*word, power) = (field.to_montgomery(power), field.mul(power, power));
    }
    let of_part =
        std::array::from_fn(|part| field.to_montgomery(field.pow(by, reverse_index(part, part_bits) as u32)));
    let arguments = Shift { elements: elements.clone(), threads, part_bits, low_bits, of_bit, of_part };
    // SAFETY: each thread has 2^part_bits elements of one whole column.
    Ok(unsafe { kernel.launch(stream, threads, &arguments) }?)
}

pub(super) fn pad_code() -> Code<Pad> {
    Code::trace("pad_reversed", GROUP, |PadParameters { from, to, len, log_blowup }| {
        let first = ((global_thread() - thread().widen()) << SHARE_BITS) + thread().widen();
        let slots = || (0..SHARE as u64).map(|iteration| first + iteration * u64::from(GROUP));
        let word = |slot: U64| {
            let is_kept = (slot.low() & ((U32::from(1) << log_blowup) - 1)).eq(0);
            load_if(is_kept & slot.lt(len), from.at(slot >> log_blowup))
        };
        let words: Vec<U32> = slots().map(word).collect();
        slots().zip(words).for_each(|(slot, word)| when(slot.lt(len), || to.at(slot).store(word)));
    })
}

/// `to` is 2^`log_blowup` times as long as `from`.
pub(super) fn pad(
    stream: &Stream,
    kernel: &Kernel<Pad>,
    from: &Buffer<u32>,
    to: &Buffer<u32>,
    log_blowup: u32,
) -> Result<()> {
    let arguments = Pad { from: from.clone(), to: to.clone(), len: to.len(), log_blowup };
    // SAFETY: the kernel keeps below `len` in `to`, and below that fraction of it in `from`.
    Ok(unsafe { kernel.launch(stream, to.len().div_ceil(SHARE), &arguments) }?)
}

/// The kernels, without their types.
pub(in crate::ntt) fn programs() -> [Program; 3] {
    [reverse_code().program(), shift_code(Field::BABY_BEAR).program(), pad_code().program()]
}
