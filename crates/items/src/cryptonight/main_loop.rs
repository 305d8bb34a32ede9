//! The main loop of every variant. An iteration is a few parts, each a function here, so that a CPU
//! can turn to other hashes while one waits for memory or for its arithmetic.

use std::ops::Div;

use hashmill_lanes::{Quad, Word, Word32};

use super::record::LOOP_WORDS;
use crate::algorithm::cryptonight::{Base, Rules, Tweak};

pub(super) type Wide<B> = <<B as Quad>::Word as Word32>::Wide;

/// What one hash runs on: its pad, and the operations that hardware has its own ways for.
pub(super) trait Unit {
    type Word: Word32<Wide: Div<Output = <Self::Word as Word32>::Wide>>;
    type Block: Quad<Word = Self::Word>;

    /// The block that `address` selects, or its neighbour at an index XORed with `flip`, below 4.
    fn load(&self, address: Wide<Self::Block>, flip: u32) -> Self::Block;
    fn store(&mut self, address: Wide<Self::Block>, flip: u32, block: Self::Block);
    fn aes(&self, block: Self::Block, key: Self::Block) -> Self::Block;
    /// The high and then the low half of the full product.
    fn multiply(&self, a: Wide<Self::Block>, b: Wide<Self::Block>) -> [Wide<Self::Block>; 2];
    fn root(&self, x: Wide<Self::Block>) -> Self::Word;

    /// The low half of the quotient, under the remainder.
    #[inline(always)]
    fn divide(&self, dividend: Wide<Self::Block>, divisor: Self::Word) -> Wide<Self::Block> {
        let quotient = Self::Word::low(dividend / divisor.widen());
        Self::Word::pack(quotient, Self::Word::low(dividend) - quotient * divisor)
    }

    #[inline(always)]
    fn heavy_division(
        &self,
        dividend: Wide<Self::Block>,
        v: Self::Word,
    ) -> (Wide<Self::Block>, Wide<Self::Block>) {
        heavy_division::<Self::Word>(dividend, v)
    }

    /// The same halves, marked as lying on the way to the next address.
    #[inline(always)]
    fn urgent(&self, halves: [Wide<Self::Block>; 2]) -> [Wide<Self::Block>; 2] {
        halves
    }
}

#[derive(Clone, Copy)]
pub(super) struct State<B: Quad> {
    a: [Wide<B>; 2],
    b: B,
    /// The `b` before, or cn/ccx's four accumulators.
    b1: B,
    /// The result of the AES round, from the first access to the second.
    c: B,
    /// The last division's results and the last root, or cn/r's four registers.
    math: [Wide<B>; 2],
    /// What the math before that adds to the product's operand.
    operand: Wide<B>,
    /// Selects the block of the next access.
    pub address: Wide<B>,
    tweak: Wide<B>,
}

impl<B: Quad> State<B> {
    #[inline(always)]
    pub fn from_words([a0, a1, b0, b1, b2, b3, m0, m1, address, tweak]: [Wide<B>; LOOP_WORDS]) -> Self {
        let b = B::from_halves([b0, b1]);
        Self {
            a: [a0, a1],
            b,
            b1: B::from_halves([b2, b3]),
            c: b,
            math: [m0, m1],
            operand: m0,
            address,
            tweak,
        }
    }

    /// The inputs of cn/r's program, which runs between the two accesses.
    #[inline(always)]
    pub fn registers(&self) -> [B::Word; 9] {
        let (low, high) = (B::Word::low, B::Word::high);
        let ([m0, m1], a, b, b1) = (self.math, self.a, self.b.halves(), self.b1.halves());
        [low(m0), high(m0), low(m1), high(m1), low(a[0]), low(a[1]), low(b[0]), low(b1[0]), low(b1[1])]
    }

    /// Sets aside what the old registers add to the product's operand, and takes the new ones.
    #[inline(always)]
    pub fn set_registers(&mut self, [r0, r1, r2, r3]: [B::Word; 4]) {
        let (old, pack) = (self.registers(), B::Word::pack);
        (self.operand, self.math) = (pack(old[0] + old[1], old[2] + old[3]), [pack(r0, r1), pack(r2, r3)]);
    }

    /// Only between iterations.
    pub fn to_words(self) -> [Wide<B>; LOOP_WORDS] {
        let (Self { a, math, address, tweak, .. }, b, b1) = (self, self.b.halves(), self.b1.halves());
        [a[0], a[1], b[0], b[1], b1[0], b1[1], math[0], math[1], address, tweak]
    }
}

#[inline(always)]
fn splat<B: Quad>(low: u64, high: u64) -> B {
    B::from_halves([Word::splat(low), Word::splat(high)])
}

/// A whole iteration. `program` gives the first four registers after cn/r's program.
#[inline(always)]
pub(super) fn iteration<U: Unit>(
    unit: &mut U,
    rules: Rules,
    state: &mut State<U::Block>,
    program: impl Fn([U::Word; 9]) -> [U::Word; 4],
) {
    first_access(unit, rules, state);
    if rules.base == Base::Random {
        state.set_registers(program(state.registers()));
    }
    second_access(unit, rules, state);
    if rules.is_heavy() {
        third_access(unit, rules, state);
    }
}

#[inline(always)]
pub(super) fn first_access<U: Unit>(unit: &mut U, rules: Rules, state: &mut State<U::Block>) {
    let (address, key) = (state.address, U::Block::from_halves(state.a));
    let mut block = unit.load(address, 0);
    if rules.base == Base::Conceal {
        block = conceal(block, &mut state.b1);
    }
    state.c = if rules.base == Base::Tube { tube_round(unit, block, key) } else { unit.aes(block, key) };
    if rules.shuffles() {
        let neighbours = [unit.load(address, 1), unit.load(address, 2), unit.load(address, 3)];
        shuffle(unit, rules, state, address, neighbours);
    }
    let mut stored = state.c ^ state.b;
    if rules.tweaks_stores() {
        // Bits 4 and 5 of byte 11 are flipped by a function of its bits 0, 4 and 5.
        let [low, high] = stored.halves();
        let flips =
            (!high << 4 | high >> 1) & Word::splat(1 << 28) | (high << 1 & !high << 5) & Word::splat(1 << 29);
        stored = U::Block::from_halves([low, high ^ flips]);
    }
    unit.store(address, 0, stored);
    state.address = state.c.halves()[0];
    if rules.base == Base::Two {
        divide(unit, state);
    }
}

#[inline(always)]
pub(super) fn second_access<U: Unit>(unit: &mut U, rules: Rules, state: &mut State<U::Block>) {
    // The address is the low half of `c`.
    let address = state.address;
    let ([mut d, d_high], mut a) = (unit.urgent(unit.load(address, 0).halves()), state.a);
    if rules.shuffles() {
        d = d ^ state.operand;
    }
    if rules.base == Base::Two {
        state.math[1] = unit.root(address + state.math[0]).widen();
    }
    if rules.base == Base::Random {
        a = [a[0] ^ state.math[1], a[1] ^ state.math[0]];
    }
    let mut product = unit.multiply(address, d);
    if rules.shuffles() {
        let mut neighbours = [unit.load(address, 1), unit.load(address, 2), unit.load(address, 3)];
        if rules.base == Base::Two {
            neighbours[0] = neighbours[0] ^ U::Block::from_halves(product);
            let [low, high] = neighbours[1].halves();
            product = [product[0] ^ low, product[1] ^ high];
        }
        shuffle(unit, rules, state, address, neighbours);
        state.b1 = state.b;
    }
    let [low, high] = unit.urgent([a[0] + product[0], a[1] + product[1]]);
    let stored_high = match rules.tweaks_stores() {
        true if rules.tweak == Tweak::Rto => high ^ state.tweak ^ low,
        true => high ^ state.tweak,
        false => high,
    };
    unit.store(address, 0, U::Block::from_halves([low, stored_high]));
    state.a = unit.urgent([low ^ d, high ^ d_high]);
    (state.address, state.b) = (state.a[0], state.c);
}

/// Only for the heavy variants.
#[inline(always)]
pub(super) fn third_access<U: Unit>(unit: &mut U, rules: Rules, state: &mut State<U::Block>) {
    let [dividend, high] = unit.load(state.address, 0).halves();
    let (divisor, quotient) = unit.heavy_division(dividend, U::Word::low(high));
    unit.store(state.address, 0, U::Block::from_halves([dividend ^ quotient, high]));
    state.address = quotient ^ if rules.tweak == Tweak::Xhv { !divisor } else { divisor };
}

/// `v` extended by its sign, and the truncated signed quotient `n / (v | 5)`. It goes through
/// magnitudes, so the most negative number divided by -1 wraps instead of trapping.
#[inline(always)]
pub(super) fn heavy_division<W: Word32<Wide: Div<Output = W::Wide>>>(n: W::Wide, v: W) -> (W::Wide, W::Wide) {
    let zero = W::Wide::splat(0);
    let (n_sign, v_sign) = (zero - (n >> 63), zero - (v.widen() >> 31));
    let v = v.widen() | v_sign << 32;
    let magnitude = ((n ^ n_sign) - n_sign) / (((v | W::Wide::splat(5)) ^ v_sign) - v_sign);
    (v, (magnitude ^ n_sign ^ v_sign) - (n_sign ^ v_sign))
}

/// Rotates the three other blocks of a 64-byte line, adding `b1`, `b` and `a` to them.
#[inline(always)]
fn shuffle<U: Unit>(
    unit: &mut U,
    rules: Rules,
    state: &mut State<U::Block>,
    address: Wide<U::Block>,
    [n1, n2, n3]: [U::Block; 3],
) {
    // Reversed, the first two sums start from each other's block.
    let (with_b1, with_b) = if rules.tweak == Tweak::Reverse { (n1, n3) } else { (n3, n1) };
    unit.store(address, 1, with_b1.add_halves(state.b1));
    unit.store(address, 2, with_b.add_halves(state.b));
    unit.store(address, 3, n2.add_halves(U::Block::from_halves(state.a)));
    if rules.base == Base::Random {
        state.c = state.c ^ (n1 ^ n2 ^ n3);
    }
}

/// Sets aside what the previous division and root add to the product's operand, and divides anew.
#[inline(always)]
fn divide<U: Unit>(unit: &U, state: &mut State<U::Block>) {
    let ([division, root], low, high) = (state.math, state.address, state.c.halves()[1]);
    state.math[0] = unit.divide(high, U::Word::low(low + root + root) | Word::splat(0x8000_0001));
    state.operand = division ^ root << 32;
}

/// A round of the complement, in which each word of the result goes into the state before the next
/// is worked out.
#[inline(always)]
fn tube_round<U: Unit>(unit: &U, block: U::Block, key: U::Block) -> U::Block {
    const WORD: u64 = 0xffff_ffff;
    let complement = block ^ splat(!0, !0);
    let mut state = complement;
    for (low, high) in [(WORD, 0), (!WORD, 0), (0, WORD), (0, !WORD)] {
        state = state ^ unit.aes(state, key) & splat(low, high);
    }
    state ^ complement
}

/// cn/ccx's change to a loaded block, and to its accumulators.
#[inline(always)]
pub(super) fn conceal<B: Quad>(block: B, sums: &mut B) -> B {
    #[inline(always)]
    fn each<B: Quad>(word: u32) -> B {
        splat(u64::from(word) * 0x1_0000_0001, u64::from(word) * 0x1_0000_0001)
    }
    /// Keeps the sign and mantissa, with a magnitude from 2 up to 4.
    #[inline(always)]
    fn normal<B: Quad>(x: B) -> B {
        x & each(0x807f_ffff) | each(0x4000_0000)
    }
    let y = block.signed_to_singles().singles_add(*sums);
    let change = normal(*sums).singles_mul(each(536_870_880f32.to_bits())).singles_to_signed();
    *sums = sums.singles_add(normal(y.singles_mul(y.singles_mul(y))));
    block ^ change
}
