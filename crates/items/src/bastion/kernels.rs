//! The kernels at the two ends of the chain. Each has one thread for each state.

use hashmill_device::{Buffer, Code, Signature};
use hashmill_lanes::Word32;
use hashmill_trace::{Bool, Global, Program, U32, group, thread, when};

use super::definition::{CHAIN, HASH_WORDS, HEADER_LEN, Header, Number};
use super::primitives::hefty1;
use crate::chain::{self, GROUP, State, WORDS};

/// The signature of an end: the states and their number, and then its own parameters.
pub(super) type End<Own> = ((Buffer<State>, u32), Own);

/// Every kernel.
pub(crate) fn programs() -> Vec<Program> {
    let ends =
        [from_headers().program(), to_hashes().program(), from_nonces().program(), to_hits().program()];
    chain::programs(&CHAIN).into_iter().chain(ends).collect()
}

/// `body` gets each state and its index.
fn each_state<Own: Signature>(
    name: &str,
    body: impl FnOnce(Global<U32>, U32, Own::Parameters),
) -> Code<End<Own>> {
    Code::<End<Own>>::trace(name, GROUP, |((states, count), own)| {
        let index = group() * GROUP + thread();
        when(index.lt(count), || body(states.at(index.widen() * WORDS as u64), index, own));
    })
}

/// HEFTY1 of each header.
pub(super) fn from_headers() -> Code<End<Buffer<Header>>> {
    each_state("bastion_headers", |state, index, headers: Global<U32>| {
        let header = headers.read_only().at(index.widen() * (HEADER_LEN / 4) as u64);
        let midstate = hefty1::compress(&hefty1::initial(), &header.load_vector());
        let block = hefty1::last_block(header.at(WORDS).load_vector());
        state.store_vector(hefty1::widened_digest(&hefty1::compress(&midstate, &block)));
    })
}

/// HEFTY1 of each nonce, given the midstate and the last four words of the first header.
pub(super) fn from_nonces() -> Code<End<State>> {
    each_state("bastion_nonces", |state, index, [midstate @ .., root, time, bits, first]: [U32; WORDS]| {
        let block = hefty1::last_block([root, time, bits, first + index]);
        state.store_vector(hefty1::widened_digest(&hefty1::compress(&midstate, &block)));
    })
}

/// Packs the hashes.
pub(super) fn to_hashes() -> Code<End<Buffer<Number>>> {
    each_state("bastion_hashes", |state, index, hashes: Global<U32>| {
        hashes.at(index.widen() * HASH_WORDS as u64).store_vector(state.load_vector::<HASH_WORDS>());
    })
}

/// Sets the bit of each hash that is at most the target. The bits must start clear.
pub(super) fn to_hits() -> Code<End<(Buffer<u32>, Number)>> {
    each_state("bastion_hits", |state, index, (bits, target): (Global<U32>, [U32; HASH_WORDS])| {
        let words = state.load_vector::<HASH_WORDS>().into_iter().zip(target);
        let meets =
            words.fold(Bool::from(true), |so_far, (word, limit)| word.lt(limit) | (word.eq(limit) & so_far));
        when(meets, || {
            bits.at(index >> 5).fetch_add(U32::from(1) << (index & 31));
        });
    })
}
