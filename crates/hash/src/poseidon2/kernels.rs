//! The GPU schedule: one thread for each permutation, or several near the top of a tree.

use std::array::from_fn;

use hashmill_device::{Buffer, Code, Signature, signature};
use hashmill_field::{Encoding, Fp};
use hashmill_lanes::Word;
use hashmill_trace::{Bool, Program, U32, U64, Variable, branch, do_while, global_thread, when};

use crate::poseidon2::arithmetic::{Arithmetic, State};
use crate::poseidon2::fp64::Fp64;
use crate::poseidon2::integer::Integer;
use crate::poseidon2::parameters::{DIGEST, Padding, Parameters, WIDEST};
use crate::poseidon2::spread::{BLOCK, Spread, SpreadArithmetic, threads_each};
use crate::poseidon2::{ArithmeticKind, Instance, rounds};
use crate::signatures::{
    Compress, CompressParameters, GROUP_SIZE, Parent, RESUME, Rows, RowsParameters, SUSPEND, for_each_level,
};
use hashmill_matrix::Layout;

/// Leaves a thread 168 registers. With fewer the FP64 arithmetic spends more on moves.
const RESIDENT_GROUPS: u32 = 3;

signature! {
    /// Permutes `count` states in place.
    pub(super) struct Permute => PermuteParameters {
        states: Buffer<u32>,
        count: usize,
    }
}

/// An instance, and the arithmetic that a device computes it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Form {
    pub instance: Instance,
    pub arithmetic: ArithmeticKind,
}

impl Form {
    /// Traces a kernel, which is given once for each type of arithmetic.
    fn trace<S: Signature>(
        self,
        name: &str,
        on_integers: impl FnOnce(&Integer<'static, U32>, S::Parameters),
        on_doubles: impl FnOnce(&Fp64<U32>, S::Parameters),
    ) -> Code<S> {
        let kernel = |parameters| match self.arithmetic {
            ArithmeticKind::Integer => {
                on_integers(&Integer::new(self.instance.permutation().integer_tables()), parameters)
            }
            ArithmeticKind::Fp64 => on_doubles(&Fp64::new(self.instance.parameters()), parameters),
        };
        Code::trace(name, GROUP_SIZE as u32, kernel).with_resident_groups(RESIDENT_GROUPS)
    }

    pub fn trace_permute(self) -> Code<Permute> {
        self.trace("poseidon2_permute", permute_states, permute_states)
    }

    pub fn trace_row_hash(self, layout: Layout, encoding: Encoding) -> Code<Rows> {
        self.trace(
            "poseidon2_rows",
            |arithmetic, rows| hash_rows(arithmetic, layout, encoding, rows),
            |arithmetic, rows| hash_rows(arithmetic, layout, encoding, rows),
        )
    }

    /// The instance must be one that hashes nodes. If `is_shared`, several threads work on each node.
    pub fn trace_compression(self, is_shared: bool) -> Code<Compress> {
        if !is_shared {
            return self.trace("poseidon2_compress", compress, compress);
        }
        self.trace("poseidon2_compress_shared", compress_shared, compress_shared)
    }
}

pub(super) fn programs() -> Vec<Program> {
    let mut programs = Vec::new();
    for instance in Instance::ALL {
        for form in
            [ArithmeticKind::Integer, ArithmeticKind::Fp64].map(|arithmetic| Form { instance, arithmetic })
        {
            programs.push(form.trace_permute().program());
            let is_shared = [Instance::Risc0, Instance::KoalaBear16].contains(&instance);
            programs.extend(is_shared.then(|| form.trace_compression(true).program()));
            programs
                .extend((instance.for_nodes() == instance).then(|| form.trace_compression(false).program()));
            for layout in [Layout::RowMajor, Layout::ColumnMajor] {
                let encodings = [Encoding::Canonical, Encoding::Montgomery];
                programs.extend(encodings.map(|encoding| form.trace_row_hash(layout, encoding).program()));
            }
        }
    }
    programs
}

/// The permutation of the words that `word` gives, of which the first `canonical` are canonical.
fn permute<A: Arithmetic<Word = U32>>(
    arithmetic: &A,
    canonical: usize,
    word: impl Fn(usize) -> U32,
) -> State<A> {
    let [mut state, mut scratch] = [[A::Element::splat(Default::default()); WIDEST]; 2];
    for i in 0..arithmetic.constants().parameters.width {
        let encoding = if i < canonical { Encoding::Canonical } else { Encoding::Montgomery };
        rounds::enter(arithmetic, &mut state, i, word(i), encoding);
    }
    rounds::permute(arithmetic, &mut state, &mut scratch);
    state
}

fn leave<A: Arithmetic<Word = U32>>(arithmetic: &A, elements: &[A::Element]) -> [U32; DIGEST] {
    from_fn(|i| arithmetic.leave(elements[i]))
}

fn permute_states<A: Arithmetic<Word = U32>>(
    arithmetic: &A,
    PermuteParameters { states, count }: PermuteParameters,
) {
    let (index, width) = (global_thread(), arithmetic.constants().parameters.width);
    when(index.lt(count), || {
        let state = states.at(index * width as u64);
        let elements = permute(arithmetic, 0, |i| state.at(i).load());
        (0..width).for_each(|i| state.at(i).store(arithmetic.leave(elements[i])));
    });
}

fn hash_rows<A: Arithmetic<Word = U32>>(
    arithmetic: &A,
    layout: Layout,
    encoding: Encoding,
    parameters: RowsParameters,
) {
    let Parameters { field, width, padding, .. } = *arithmetic.constants().parameters;
    let RowsParameters { elements, rows, columns, strides: [down, across], digests, flags, outside, .. } =
        parameters;
    let (row, rate, zero) = (global_thread(), width - DIGEST, U32::from(0));
    let (start, step) =
        (elements.read_only().at(row * down), if layout == Layout::RowMajor { 1.into() } else { across });
    when(row.lt(rows), || {
        let digest = digests.at(row * DIGEST as u64);
        let (state, largest, done) =
            ([zero; WIDEST].map(Variable::new), Variable::new(zero), Variable::new(U64::from(0)));
        let set_capacity =
            |words: [U32; DIGEST]| state[rate..].iter().zip(words).for_each(|(to, word)| to.set(word));
        when((flags & RESUME).ne(0), || set_capacity(digest.load_vector()));
        do_while(|| {
            let (block, left) = (start.at(done.get() * step), columns - done.get());
            let absorb = |i: usize| {
                let word = block.at(step * i as u64).load();
                largest.set(largest.get().max(word));
                state[i].set(word);
            };
            let pad = |i: usize| {
                if padding == Padding::Zeros {
                    state[i].set(zero)
                }
            };
            let absorb_or_pad =
                |i: usize| branch(U32::from(i as u32).lt(left.low()), || absorb(i), || pad(i));
            branch(left.ge(rate as u64), || (0..rate).for_each(absorb), || (0..rate).for_each(absorb_or_pad));
            let elements = permute(arithmetic, if encoding == Encoding::Canonical { rate } else { 0 }, |i| {
                state[i].get()
            });
            done.set(done.get() + rate as u64);
            let more = done.get().lt(columns);
            if padding == Padding::None {
                keep_rate(arithmetic, more & left.lt(2 * rate as u64), encoding, &elements, &state[..rate]);
            }
            branch(
                more | (flags & SUSPEND).ne(0),
                || set_capacity(leave(arithmetic, &elements[rate..])),
                || set_capacity(leave(arithmetic, &elements)),
            );
            more
        });
        let is_blank = columns.eq(0) & (padding == Padding::None);
        digest.store_vector::<DIGEST>(from_fn(|i| is_blank.select(zero, state[rate + i].get())));
        when(largest.get().ge(field.modulus()), || outside.store(1.into()));
    });
}

/// If a short block is next, puts the elements that it may leave alone into `words`, in the matrix's
/// encoding. Otherwise clears them, so that they hold no registers during a permutation.
fn keep_rate<A: Arithmetic<Word = U32>>(
    arithmetic: &A,
    is_short: Bool,
    encoding: Encoding,
    elements: &[A::Element],
    words: &[Variable<U32>],
) {
    let field = arithmetic.constants().parameters.field;
    let encode = |word: U32| {
        if encoding == Encoding::Canonical { Fp::from_word(field, word).canonical() } else { word }
    };
    words.iter().for_each(|word| word.set(0.into()));
    when(is_short, || {
        words.iter().zip(elements).for_each(|(word, &element)| word.set(encode(arithmetic.leave(element))))
    });
}

fn compress<A: Arithmetic<Word = U32>>(arithmetic: &A, parameters: CompressParameters) {
    for_each_level(parameters, 1, |Parent { exists, children, digest }| {
        when(exists, || {
            let pair = children.map(|child| child.load_vector::<DIGEST>());
            let elements =
                permute(arithmetic, 0, |i| pair.as_flattened().get(i).copied().unwrap_or(U32::splat(0)));
            digest.store_vector(leave(arithmetic, &elements));
        });
    });
}

/// Threads with no parent permute zeros, since all must take part in the exchanges.
fn compress_shared<A: SpreadArithmetic>(arithmetic: &A, parameters: CompressParameters) {
    const BLOCKS: u32 = (DIGEST / BLOCK) as u32;
    let spread = Spread::new(arithmetic);
    for_each_level(
        parameters,
        threads_each(arithmetic.constants().parameters) as usize,
        |Parent { exists, children: [left, right], digest }| {
            let (words, offset) =
                ([U32::from(0); BLOCK].map(Variable::new), spread.block % BLOCKS * BLOCK as u32);
            when(exists & spread.block.lt(2 * BLOCKS), || {
                let given =
                    spread.block.lt(BLOCKS).select_pointer(left, right).at(offset).load_vector::<BLOCK>();
                words.iter().zip(given).for_each(|(word, given)| word.set(given));
            });
            let permuted = spread.permute(words.map(Variable::get));
            when(exists & spread.block.lt(BLOCKS), || digest.at(offset).store_vector(permuted));
        },
    );
}
