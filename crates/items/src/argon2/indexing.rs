//! Which block each step reads (RFC 9106, section 3.4).

use std::ops::Rem;

use hashmill_error::Result;
use hashmill_lanes::{Scalar, Word32};
use hashmill_runtime::host_memory::zeroed;

use super::block::{BLOCK_WORDS, Block, Compressor, ZERO};
use crate::algorithm::argon2::Params;

/// Where one lane is in the computation.
#[derive(Clone, Copy)]
pub(super) struct Cursor<W> {
    pub lane: W,
    /// The block being computed, counted from the start of its lane.
    pub index: W,
    /// Where its segment starts, counted likewise.
    pub segment_start: W,
    /// 0 in the first pass, and 1 after it.
    pub later_pass: W,
}

/// A hash's dimensions, in blocks.
#[derive(Clone, Copy)]
pub(super) struct Geometry<W> {
    pub lanes: W,
    pub segment_len: W,
}

impl Params {
    pub(super) fn geometry(&self) -> Geometry<Scalar<u32>> {
        Geometry { lanes: Scalar::new(self.lanes()), segment_len: Scalar::new(self.segment_len()) }
    }

    #[inline(always)]
    pub(super) fn cursor(&self, lane: u32, step: u64) -> Cursor<Scalar<u32>> {
        let index = (step % u64::from(self.lane_len())) as u32;
        let later_pass = u32::from(step >= self.lane_len().into());
        let [lane, index, segment_start, later_pass] =
            [lane, index, index - index % self.segment_len(), later_pass].map(Scalar::new);
        Cursor { lane, index, segment_start, later_pass }
    }
}

impl<W: Word32 + Rem<Output = W>> Geometry<W> {
    /// The reference block for a step's pseudo-random word, counted from the start of the hash.
    /// `one_lane` is a shortcut that the caller may take when it holds. Conditions are 0 or 1, so
    /// there is no branch on the data.
    #[inline(always)]
    pub fn reference(self, at: Cursor<W>, random: W::Wide, one_lane: bool) -> W {
        let (one, lane_len) = (W::splat(1), self.segment_len << 2);
        let (lane, is_other) = if one_lane {
            (W::splat(0), W::splat(0))
        } else {
            // In the very first segment no other lane has anything to offer.
            let may_leave = (at.later_pass | at.segment_start).min(one);
            let lane = at.lane + may_leave * (W::high(random) % self.lanes - at.lane);
            (lane, (lane ^ at.lane).min(one))
        };
        // The window is the last three segments, or what there is of them. Its own lane adds this
        // segment so far; the block just before is left out.
        let finished = at.segment_start + at.later_pass * (lane_len - self.segment_len - at.segment_start);
        let offset = at.index - at.segment_start;
        let window = finished + offset - one - is_other * (offset - offset.min(one));
        let back = window.mul_high(W::low(random).mul_high(W::low(random)));
        let index = at.later_pass * (at.segment_start + self.segment_len) + window - one - back;
        lane * lane_len + index.min(index - lane_len)
    }
}

/// The reference of each step that does not depend on the data, at `step * lanes + lane`.
pub(super) fn independent_references(params: &Params) -> Result<Vec<u32>> {
    let (lanes, segment_len) = (params.lanes() as usize, u64::from(params.segment_len()));
    let mut references = zeroed(params.independent_steps() as usize * lanes)?;
    let mut compressor = Compressor::new();
    let mut compress = |block: &mut Block| {
        compressor.rows::<Scalar<u64>>(&ZERO, block, |_| {});
        (0..8).for_each(|columns| compressor.columns::<Scalar<u64>, false>(columns, block, |_| {}));
    };
    for segment in 0..params.independent_steps() / segment_len {
        for (lane, first) in
            (0..lanes).flat_map(|lane| (0..segment_len).step_by(BLOCK_WORDS).map(move |first| (lane, first)))
        {
            let (pass, slice, counter) = (segment / 4, segment % 4, first / BLOCK_WORDS as u64 + 1);
            let setting = [params.blocks(), params.passes(), params.kind() as u32].map(u64::from);
            let mut block = ZERO;
            block.0[..7].copy_from_slice(&[
                pass,
                lane as u64,
                slice,
                setting[0],
                setting[1],
                setting[2],
                counter,
            ]);
            compress(&mut block);
            compress(&mut block);
            let steps = (segment * segment_len + first..(segment + 1) * segment_len).zip(block.0);
            for (step, random) in steps.filter(|&(step, _)| step >= 2) {
                let at = params.cursor(lane as u32, step);
                references[step as usize * lanes + lane] =
                    params.geometry().reference(at, Scalar::new(random), false).get();
            }
        }
    }
    Ok(references)
}
