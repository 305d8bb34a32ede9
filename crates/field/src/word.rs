//! The integer that stores one field element, and its counterparts in SIMD lanes and in kernels.

use std::fmt::Debug;
use std::hash::Hash;

use bytemuck::Pod;
use hashmill_lanes::{Lanes, Scalar, Word, Word32, Word64};
use hashmill_trace::{Integer, U32};

/// A CPU word whose 32-bit and 64-bit forms can both be loaded and stored.
pub trait CpuWord: Word32<Wide: Lanes> + Lanes {}
impl<W: Word32<Wide: Lanes> + Lanes> CpuWord for W {}

/// The operations of a [`StorageWord`] on lanes. `W` fixes the number of lanes.
pub trait LaneWord: Pod + Ord + Hash + Debug + Default + Send + Sync + From<u32> + Into<u64> {
    /// The number of 32-bit limbs: 1 or 2.
    const LIMBS: usize;

    /// One such integer in each lane of `W`.
    type Lanes<W: Word32>: Word<Element = Self, Index = W::Index>;

    /// The low bits of `value`.
    fn truncate(value: u64) -> Self;

    /// The low bits of each lane.
    fn truncate_lanes<W: Word32>(lanes: W::Wide) -> Self::Lanes<W>;

    /// The lanes whose limbs, low first, are the first [`LIMBS`](Self::LIMBS) of `limbs`.
    fn join_limbs<W: Word32>(limbs: &[W]) -> Self::Lanes<W>;

    /// Limb `index` of each lane.
    fn get_limb<W: Word32>(lanes: Self::Lanes<W>, index: usize) -> W;

    /// The larger of each pair of lanes.
    fn max_lanes<W: Word32>(a: Self::Lanes<W>, b: Self::Lanes<W>) -> Self::Lanes<W>;

    /// Reads the first `W::COUNT` integers. Their order in the lanes is the one that
    /// [`store_lanes`](Self::store_lanes) inverts, which need not be that of the limbs.
    fn load_lanes<W: CpuWord>(from: &[Self]) -> Self::Lanes<W>;

    /// Writes the first `W::COUNT` integers.
    fn store_lanes<W: CpuWord>(lanes: Self::Lanes<W>, to: &mut [Self]);

    /// The integer in a single lane.
    #[inline(always)]
    fn from_scalar(lane: Self::Lanes<Scalar<u32>>) -> Self {
        let mut value = [Self::default()];
        Self::store_lanes::<Scalar<u32>>(lane, &mut value);
        value[0]
    }
}

/// `u32` or `u64`: how one field element is stored in host and device memory.
pub trait StorageWord: LaneWord<Lanes<U32>: Integer> {}
impl StorageWord for u32 {}
impl StorageWord for u64 {}

/// A [`StorageWord`] in a kernel: `U32` or `U64`.
pub type TracedWord<T> = <T as LaneWord>::Lanes<U32>;

impl LaneWord for u32 {
    const LIMBS: usize = 1;
    type Lanes<W: Word32> = W;

    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value as u32
    }

    #[inline(always)]
    fn truncate_lanes<W: Word32>(lanes: W::Wide) -> W {
        W::low(lanes)
    }

    #[inline(always)]
    fn join_limbs<W: Word32>(limbs: &[W]) -> W {
        limbs[0]
    }

    #[inline(always)]
    fn get_limb<W: Word32>(lanes: W, _: usize) -> W {
        lanes
    }

    #[inline(always)]
    fn max_lanes<W: Word32>(a: W, b: W) -> W {
        !(!a).min(!b)
    }

    #[inline(always)]
    fn load_lanes<W: CpuWord>(from: &[Self]) -> W {
        W::load(from)
    }

    #[inline(always)]
    fn store_lanes<W: CpuWord>(lanes: W, to: &mut [Self]) {
        lanes.store(to);
    }
}

impl LaneWord for u64 {
    const LIMBS: usize = 2;
    type Lanes<W: Word32> = W::Wide;

    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn truncate_lanes<W: Word32>(lanes: W::Wide) -> W::Wide {
        lanes
    }

    #[inline(always)]
    fn join_limbs<W: Word32>(limbs: &[W]) -> W::Wide {
        W::pack(limbs[0], limbs[1])
    }

    #[inline(always)]
    fn get_limb<W: Word32>(lanes: W::Wide, index: usize) -> W {
        if index == 0 { W::low(lanes) } else { W::high(lanes) }
    }

    #[inline(always)]
    fn max_lanes<W: Word32>(a: W::Wide, b: W::Wide) -> W::Wide {
        a ^ ((a ^ b) & a.mask_less(b))
    }

    #[inline(always)]
    fn load_lanes<W: CpuWord>(from: &[Self]) -> W::Wide {
        W::Wide::load(from)
    }

    #[inline(always)]
    fn store_lanes<W: CpuWord>(lanes: W::Wide, to: &mut [Self]) {
        lanes.store(to);
    }
}
