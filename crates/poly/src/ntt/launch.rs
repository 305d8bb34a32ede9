//! Launching one pass, and the known answers that its kernel must give before it is used.

use hashmill_device::{Buffer, Kernel, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_field::{LaneWord, PrimeField, RootsOfUnity, Unreduced};
use hashmill_lanes::{Level, Scalar, Word};
use hashmill_runtime::{Cancellation, KernelSpec, KernelStore, Threads};

use super::cpu::CpuPasses;
use super::kernel::{MAX_STAGES, Shape, Tiles, Way, uses_shifts};
use super::lanes::Lanes;
use super::plan::{Exit, Network, Pass};
use super::raw::RawMatrix;
use super::twiddles::Direction;

/// Groups by which a prefetch leads its load. Much more than this is gone from the cache before it is
/// required. Groups of ten stages take the longest for the elements that a compute unit holds, so they need most.
fn lead<F: PrimeField>(shape: Shape<F>) -> u32 {
    let elements = if shape.stages == 10 && !uses_shifts(shape.field) { 1 << 21 } else { 1 << 20 };
    elements / ((F::Word::LIMBS as u32 * shape.lanes) << shape.stages)
}

/// A matrix on a device: its elements, and its strides.
pub(super) type Operand<'a, T> = (&'a Buffer<T>, [usize; 2]);

/// One launch.
pub(super) struct Launch<'a, F: PrimeField> {
    pub pass: &'a Pass<F>,
    pub lanes: Lanes,
    pub columns: usize,
    /// Both have space for all rows of the pass in these columns.
    pub from: Operand<'a, F::Word>,
    pub to: Operand<'a, F::Word>,
    /// Those of the pass's network, and of its cosets'.
    pub tables: [Buffer<F::Word>; 2],
    pub outside: &'a Buffer<u32>,
}

/// The directions whose tables `pass` needs.
pub(super) fn directions<F: PrimeField>(pass: &Pass<F>) -> [Direction<F>; 2] {
    [
        pass.network.direction,
        if let Exit::Cosets(forward) = pass.exit { forward } else { pass.network }.direction,
    ]
}

/// The word of the shift's part in each of the `stages` of `network` from `depth` on.
fn shifts<F: PrimeField>(network: Network<F>, depth: u32, stages: u32) -> [F::Word; MAX_STAGES] {
    let (field, mut all) = (network.direction.roots.field(), [F::Word::default(); MAX_STAGES]);
    let mut word = network.shift_before(depth + stages);
    for shift in all[..stages as usize].iter_mut().rev() {
        (*shift, word) = (word, field.mul(word, field.decode(word)));
    }
    all
}

impl<F: PrimeField> Launch<'_, F> {
    /// The kernel's strides, if it can step through its rows in 32 bits. It steps by up to `2^bits` rows.
    fn narrowed([down, across]: [usize; 2], bits: u32) -> Result<[u32; 2]> {
        ShapeError::ensure_within("a transform's stride between rows", 0, u32::MAX as usize >> bits, down)?;
        ShapeError::ensure_within("a transform's stride between columns", 0, u32::MAX as usize, across)?;
        Ok([down as u32, across as u32])
    }

    /// `kernel` has that `shape`, which was chosen for this launch.
    #[allow(unsafe_code, reason = "launching a kernel")]
    pub fn queue(self, stream: &Stream, kernel: &Kernel<Tiles>, shape: Shape<F>) -> Result<()> {
        let (Self { pass, lanes, .. }, field) = (&self, self.pass.field());
        let (chunks, second) = (lanes.count.div_ceil(shape.lanes as usize), shape.rounds()[1]);
        let entry = pass.entry.unwrap_or(1.into());
        let (output_bits, coset_shifts) = match pass.exit {
            Exit::InOrder => (pass.low() + second, [F::Word::default(); MAX_STAGES]),
            Exit::Reversed => (pass.depth + second, [F::Word::default(); MAX_STAGES]),
            Exit::Cosets(forward) => (pass.depth, shifts(forward, pass.cosets().ilog2(), pass.stages)),
        };
        let mut own_shifts = shifts(pass.network, pass.depth, pass.stages);
        if !shape.spans_tiles && !uses_shifts(field) {
            own_shifts[0] = field.mul(own_shifts[0], entry);
        }
        let arguments = Tiles {
            from: self.from.0.cast()?,
            from_strides: Self::narrowed(self.from.1, pass.low() + second)?,
            to: self.to.0.cast()?,
            to_strides: Self::narrowed(self.to.1, output_bits)?,
            columns: self.columns as u32,
            span: lanes.span,
            index_bits: lanes.index_bits,
            chunks: chunks as u32,
            set_bits: lanes.tiles.ilog2(),
            depth: pass.depth,
            low: pass.low(),
            shifts: [own_shifts, coset_shifts].map(|words| words.map(Into::into)),
            cosets: lanes.cosets[0] as u32,
            entry: field.prepare_constant(entry).map(Into::into),
            outside: self.outside.view(..1)?,
            unshift: field.encode(pass.unshift.unwrap_or(1.into())).into(),
            lead: lead(shape),
            offsets: [0, field.modulus().into() as u32],
            tables: [self.tables[0].cast()?, self.tables[1].cast()?],
        };
        let groups = chunks * lanes.tiles * lanes.cosets[1];
        // SAFETY: every row that the kernel forms is below the pass's height, it limits each column to the
        // last, and the tables cover every block of the field's largest transform.
        Ok(unsafe { kernel.launch(stream, groups * shape.group_size() as usize, &arguments) }?)
    }
}

/// A direction's table, on a device.
impl<F: PrimeField> KernelSpec for Direction<F> {
    type Kernels = Buffer<F::Word>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a copy of the roots of unity".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(store.device().stream()?.to_device(self.table)?)
    }

    fn run_self_test(&self, copy: &Self::Kernels, stream: &Stream) -> Result<bool> {
        Ok(stream.to_host(copy)? == self.table)
    }
}

impl<F: PrimeField> Shape<F> {
    /// A small pass that this kernel can do, with two tiles and with low bits wherever it allows them.
    fn sample_pass(self) -> Pass<F> {
        let roots = self.field.default_roots();
        let network = |is_inverse, log_rows| Network {
            direction: Direction::new(roots, is_inverse),
            shift: if self.is_unshifted { 1 } else { 5 }.into(),
            log_rows,
        };
        let depth = u32::from(self.spans_tiles || !self.is_first);
        let log_rows = depth + self.stages + u32::from(!self.is_last);
        let exit = match self.way {
            Way::InOrder => Exit::InOrder,
            Way::Reversed => Exit::Reversed,
            Way::Cosets => Exit::Cosets(Network { shift: 5.into(), ..network(false, log_rows + 1) }),
        };
        let (entry, unshift) = (self.is_first.then_some(7.into()), self.unshifts.then_some(11.into()));
        Pass { network: network(self.is_inverse, log_rows), depth, stages: self.stages, entry, unshift, exit }
    }
}

impl<F: PrimeField> KernelSpec for Shape<F> {
    type Kernels = Kernel<Tiles>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a pass of a transform".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(self.code().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        // Lanes that span tiles get too few columns for a group. One more than a group has leaves most idle.
        let (pass, columns) =
            (self.sample_pass(), if self.spans_tiles { 3 } else { self.lanes as usize + 1 });
        let (strides, modulus, len) =
            ([columns, 1], self.field.modulus().into(), columns << pass.network.log_rows);
        let input: Vec<F::Word> = std::iter::successors(Some(F::Word::truncate(modulus - 1)), |&word| {
            Some(self.field.mul(word, 31.into()))
        })
        .take(len)
        .collect();
        let mut known = vec![F::Word::default(); len * pass.cosets()];
        let (from, to) = (stream.to_device(&input)?, stream.to_device(&known)?);
        let [own, cosets] = directions(&pass).map(|direction| stream.to_device(direction.table));
        let lanes = Lanes::numbered(&pass, columns, [strides; 2], self.spans_tiles)?;
        let (tables, outside) = ([own?, cosets?], &stream.allocate(1)?);
        Launch { pass: &pass, lanes, columns, from: (&from, strides), to: (&to, strides), tables, outside }
            .queue(stream, kernel, *self)?;

        let cpu =
            CpuPasses { level: Level::SCALAR, threads: Threads::one(), cancellation: Cancellation::never() };
        cpu.run(&pass, columns, RawMatrix::read_only(&input, strides), RawMatrix::new(&mut known, strides))?;
        // A pass that is not the last may leave either of two words for a value.
        let is_correct = |(&found, expected): (&F::Word, F::Word)| {
            let reduce = |word| {
                Unreduced::<Scalar<u32>, F>::from_word(self.field, Word::splat(word)).reduce().get_word()
            };
            (if self.is_final { found } else { reduce(found) }) == reduce(expected)
        };
        Ok(stream.to_host(&to)?.iter().zip(known).all(is_correct))
    }
}
