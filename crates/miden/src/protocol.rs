//! Miden's lifted STARK, as calls of a `ProverSession`.
//!
//! Tables of different heights share each tree and one FRI vector: a table that is `r` times shorter than the tallest
//! stands for its polynomials at `x^r`.

use std::iter::repeat_n;

use hashmill::poly::RootsOfUnity;
use hashmill::stark::{
    Claim, CombinationTerm, CommitInput, Commitment, DeviceMatrix, DeviceVector, GraphInputs, ProverDevice,
    ProverSession, Query, QuotientDomain, RunningSum, TreeConfig, Workload,
};
use hashmill::{Goldilocks, Matrix, PrimeField, Result, ShapeError};
use hashmill_air::{LOOKUPS, MAIN};
use miden_air::{MidenMultiAir, PcsParams, Statement, config};
use miden_core::Felt;
use miden_core::field::QuadFelt;
use miden_core::utils::RowMajorMatrix;
use p3_challenger::CanObserve;
use p3_field::PrimeCharacteristicRing;

use crate::convert::{Challenge, EXTENSION, create_field_config, lift_value, view_matrix};
use crate::report::ProofReport;
use crate::tables::{TABLES, Table, count_quotient_chunks, get_coset_shift, load_tables};
use crate::transcript::{Challenger, Transcript};

pub(crate) type MidenStatement = Statement<Felt, QuadFelt, MidenMultiAir>;

/// One table with its trace.
struct Instance<'a> {
    table: &'static Table,
    trace: Matrix<'a, u64>,
    /// The canonical shift of its LDE's coset.
    shift: u64,
    periodic_lde: Option<&'static RowMajorMatrix<Felt>>,
}

/// A statement and its traces, ready for any device.
pub(crate) struct ProofJob<'a> {
    parameters: PcsParams,
    /// It has observed the statement and the heights.
    challenger: Challenger,
    pub trees: TreeConfig<Goldilocks>,
    public_values: Vec<u64>,
    /// In the order of Miden's `AIRS`.
    log_heights: Vec<u8>,
    /// In the order of the proof: shortest first.
    instances: Vec<Instance<'a>>,
    /// The height of the tallest trace.
    rows: usize,
}

impl<'a> ProofJob<'a> {
    /// `traces` are in the order of Miden's `AIRS`.
    pub fn new(
        mut challenger: Challenger,
        statement: &MidenStatement,
        traces: &'a [RowMajorMatrix<Felt>],
    ) -> Result<Self> {
        let (parameters, mut instances, mut log_heights) = (config::pcs_params(), Vec::new(), Vec::new());
        for (table, trace) in TABLES.iter().zip(traces) {
            let trace = view_matrix(trace)?;
            log_heights
                .push(ShapeError::ensure_power_of_two("the number of rows of a trace", trace.rows())? as u8);
            let shift = get_coset_shift(trace.rows() << parameters.log_blowup());
            let periodic_lde = table.extend_periodic(trace.rows(), shift);
            instances.push(Instance { table, trace, shift: shift.as_canonical_u64(), periodic_lde });
        }
        instances.sort_by_key(|instance| instance.trace.rows());
        statement.observe(&mut challenger, &log_heights);
        challenger.observe(Felt::from_usize(log_heights.len()));
        log_heights.iter().for_each(|&log_height| challenger.observe(Felt::from_u8(log_height)));
        Ok(Self {
            parameters,
            trees: challenger.create_trees(),
            challenger,
            public_values: statement.air_inputs().iter().map(Felt::as_canonical_u64).collect(),
            log_heights,
            rows: instances.last().ok_or(ShapeError::NoMatrix)?.trace.rows(),
            instances,
        })
    }

    pub fn create_workload(&self) -> Workload {
        let list_shapes = |get_columns: fn(&Instance<'_>) -> usize| {
            Vec::from_iter(
                self.instances.iter().map(|instance| (instance.trace.rows(), get_columns(instance))),
            )
        };
        let commitments = vec![
            list_shapes(|instance| instance.trace.columns()),
            list_shapes(|instance| instance.table.layout.permutation_width * EXTENSION.degree()),
            vec![(self.rows, count_quotient_chunks() * EXTENSION.degree())],
        ];
        // The traces, the lookups' columns and the quotient are kept beside their LDEs.
        let (kept_shapes, log_arity) = (commitments.concat(), self.parameters.log_folding_arity().into());
        Workload {
            kept_shapes,
            log_arity,
            pow_bits: self.parameters.query_pow_bits(),
            ..Workload::new(commitments, self.parameters.log_blowup().into())
        }
    }

    /// The bytes of the proof. The constraints' kernels are loaded while the traces are committed.
    pub fn prove_on(&self, device: &ProverDevice<Goldilocks>, report: &mut ProofReport) -> Result<Vec<u8>> {
        let bytes = self.create_workload().estimate_session_memory(create_field_config(), &self.trees);
        let ((main, traces), ()) = report.measure("commit to the traces", || {
            let commit = |session: ProverSession<'_, _>| Stages::new(self, session).commit_traces();
            device.run_session_concurrently(&self.trees, bytes, commit, || load_tables(device))
        })?;
        let held_bytes = main.bytes() + traces.iter().map(DeviceMatrix::bytes).sum::<u64>();
        device.run_session(bytes.saturating_sub(held_bytes), |session| {
            let mut stages = Stages::new(self, session);
            stages.transcript.send_root(main.cap()[0]);
            let (lookups, public) =
                report.measure("commit to the lookups", || stages.commit_lookups(&traces))?;
            let quotient = report
                .measure("commit to the quotient", || stages.commit_quotient(&main, &lookups, &public))?;
            let commitments = [main.clone(), lookups, quotient];
            let vector = report.measure("evaluate", || stages.evaluate_and_combine(&commitments))?;
            let fri_commitments = report.measure("fold", || stages.fold(vector))?;
            report.measure("query", || stages.open_queries(&commitments, &fri_commitments))?;
            Ok(stages.transcript.serialize_proof(&self.log_heights))
        })
    }
}

/// One attempt at a proof, in one session.
struct Stages<'a> {
    job: &'a ProofJob<'a>,
    session: ProverSession<'a, Goldilocks>,
    transcript: Transcript,
    blowup: usize,
    /// The canonical shift of the tallest LDE's coset.
    shift: u64,
}

impl<'a> Stages<'a> {
    fn new(job: &'a ProofJob<'a>, session: ProverSession<'a, Goldilocks>) -> Self {
        let (transcript, blowup) =
            (Transcript::new(job.challenger.clone()), 1 << job.parameters.log_blowup());
        Self {
            job,
            session,
            transcript,
            blowup,
            shift: get_coset_shift(job.rows * blowup).as_canonical_u64(),
        }
    }

    /// The LDE of a `matrix` on the coset with the shift `from`, on that with the shift `to`.
    fn create_input<'m>(&self, matrix: Matrix<'m, u64>, from: u64, to: u64) -> CommitInput<'m, Goldilocks> {
        CommitInput::transformed(matrix, self.session.config().create_lde(self.blowup, from, to))
    }

    fn get_root_of_unity(&self, order: usize) -> u64 {
        self.session.config().roots().root(order.ilog2())
    }

    /// The width of `matrix` with the zeros that follow each of its rows in a leaf.
    fn get_aligned_width(&self, matrix: &DeviceMatrix<u64>) -> usize {
        matrix.columns().next_multiple_of(self.job.trees.hasher.lifted_alignment())
    }

    fn upload(&self, matrix: Option<&RowMajorMatrix<Felt>>) -> Result<Option<DeviceMatrix<u64>>> {
        matrix
            .map(|matrix| self.session.materialize(&[CommitInput::unchanged(view_matrix(matrix)?)]))
            .transpose()
    }

    /// The commitment to the traces, and a copy of each on the device.
    fn commit_traces(&self) -> Result<(Commitment<Goldilocks>, Vec<DeviceMatrix<u64>>)> {
        let instances = &self.job.instances;
        let allocate =
            |Instance { trace, .. }: &Instance<'_>| self.session.allocate(trace.rows(), trace.columns());
        let copies = instances.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = instances
            .iter()
            .zip(&copies)
            .map(|(instance, copy)| {
                self.create_input(instance.trace, 1, instance.shift).with_copy(Some(copy))
            })
            .collect();
        Ok((self.session.commit(&self.job.trees, &inputs)?, copies))
    }

    /// The commitment to the columns of LogUp, and the public values of each table's constraints.
    fn commit_lookups(
        &mut self,
        traces: &[DeviceMatrix<u64>],
    ) -> Result<(Commitment<Goldilocks>, Vec<Vec<u64>>)> {
        let instances = &self.job.instances;
        let challenge_count = instances.iter().map(|each| each.table.layout.num_permutation_challenges).max();
        let challenges: Vec<_> =
            (0..challenge_count.unwrap_or(0)).map(|_| self.transcript.sample_challenge()).collect();
        let (mut matrices, mut means, mut public_values) = (Vec::new(), Vec::new(), Vec::new());
        for (Instance { table, .. }, trace) in instances.iter().zip(traces) {
            let mut public = self.job.public_values.clone();
            public.extend(
                challenges[..table.layout.num_permutation_challenges].iter().flat_map(|each| each.words()),
            );
            let periodic = self.upload(table.periodic.as_ref())?;
            let inputs =
                GraphInputs { matrices: &[Some(trace)], periodic: periodic.as_ref(), public: &public };
            let (columns, total) = self.session.compute_logup_columns(
                &table.fractions,
                inputs,
                trace.rows(),
                RunningSum::Centered,
            )?;
            let mean = total * lift_value(Goldilocks.inverse(trace.rows() as u64));
            public.extend(mean.words());
            means.extend(mean.words());
            public_values.push(public);
            matrices.push(columns);
        }
        let inputs = instances
            .iter()
            .zip(&matrices)
            .map(|(instance, matrix)| Ok(self.create_input(matrix.as_matrix()?, 1, instance.shift)));
        let commitment = self.session.commit(&self.job.trees, &inputs.collect::<Result<Vec<_>>>()?)?;
        self.transcript.send_root(commitment.cap()[0]);
        self.transcript.send_elements(means);
        Ok((commitment, public_values))
    }

    /// Combines the tables' quotients by Horner's rule in beta, and commits to all chunks of that as one matrix.
    fn commit_quotient(
        &mut self,
        main: &Commitment<Goldilocks>,
        lookups: &Commitment<Goldilocks>,
        public_values: &[Vec<u64>],
    ) -> Result<Commitment<Goldilocks>> {
        let [alpha, beta] = [(); 2].map(|()| self.transcript.sample_challenge());
        let (chunk_count, mut sum) = (count_quotient_chunks(), None);
        // An upload waits for the kernels before it, so all come first.
        let periodic = self.job.instances.iter().map(|instance| self.upload(instance.periodic_lde));
        let periodic = periodic.collect::<Result<Vec<_>>>()?;
        for (index, &Instance { table, trace, shift, .. }) in self.job.instances.iter().enumerate() {
            let mut matrices = [None; LOOKUPS + 1];
            (matrices[MAIN], matrices[LOOKUPS]) = (main.matrices().get(index), lookups.matrices().get(index));
            let inputs = GraphInputs {
                matrices: &matrices,
                periodic: periodic[index].as_ref(),
                public: &public_values[index],
            };
            let domain = QuotientDomain { trace_rows: trace.rows(), rows: trace.rows() * chunk_count, shift };
            let quotient = self.session.compute_quotient(&table.constraints, inputs, domain, alpha)?;
            sum.iter().try_for_each(|shorter| self.session.add_scaled(&quotient, beta, shorter))?;
            sum = Some(quotient);
        }
        let sum = sum.ok_or(ShapeError::NoMatrix)?;
        let chunks =
            (0..chunk_count).map(|chunk| sum.step_rows(chunk, chunk_count)).collect::<Result<Vec<_>>>()?;
        let root = self.get_root_of_unity(sum.rows());
        let inputs = (0..).zip(&chunks).map(|(index, chunk)| {
            let chunk_shift = Goldilocks.mul(self.shift, Goldilocks.pow(root, index));
            Ok(self.create_input(chunk.as_matrix()?, chunk_shift, self.shift))
        });
        let lde = self.session.materialize(&inputs.collect::<Result<Vec<_>>>()?)?;
        let commitment = self.session.commit_matrix(&self.job.trees, lde)?;
        self.transcript.send_root(commitment.cap()[0]);
        Ok(commitment)
    }

    /// A point that is not zero, not in the trace's subgroup and not on the LDE's coset.
    fn sample_point(&mut self) -> Challenge {
        let (config, rows) = (self.session.config(), self.job.rows);
        loop {
            let point = self.transcript.sample_challenge();
            if config.can_evaluate_at(point, rows, 1)
                && config.can_evaluate_at(point, rows * self.blowup, self.shift)
            {
                return point;
            }
        }
    }

    /// Sends every column's value at a point and at its next row, and returns FRI's input.
    fn evaluate_and_combine(
        &mut self,
        commitments: &[Commitment<Goldilocks>],
    ) -> Result<DeviceVector<Goldilocks>> {
        let point = self.sample_point();
        let points = vec![point, point * lift_value(self.get_root_of_unity(self.job.rows))];
        let matrices: Vec<_> = commitments.iter().flat_map(Commitment::matrices).collect();
        let create_claim = |matrix: &&DeviceMatrix<u64>| Claim {
            matrix: (*matrix).clone(),
            log_lift: (self.job.rows * self.blowup / matrix.rows()).ilog2() as usize,
            shift: self.shift,
            log_blowup: self.job.parameters.log_blowup().into(),
            points: points.clone(),
        };
        let evaluations = self.session.evaluate(matrices.iter().map(create_claim).collect())?;
        let widths: Vec<usize> = matrices.iter().map(|matrix| self.get_aligned_width(matrix)).collect();
        for point_index in 0..points.len() {
            for (values, &width) in evaluations.values().iter().zip(&widths) {
                self.transcript.send_elements(pad_row(&values[point_index], width * EXTENSION.degree()));
            }
        }
        self.transcript.grind(self.session, self.job.parameters.deep_pow_bits())?;

        // Miden gives the first column the highest power, where a session gives it the lowest. So the session gets
        // the inverse, and each matrix the power of its first column.
        let [column_factor, point_factor] = [(); 2].map(|()| self.transcript.sample_challenge());
        let (mut terms, mut remaining_columns) = (Vec::new(), widths.iter().sum::<usize>());
        for (claim, width) in widths.iter().enumerate() {
            let scale = column_factor.pow(remaining_columns as u64 - 1);
            terms.push(CombinationTerm { claim, point: 0, scale });
            terms.push(CombinationTerm { claim, point: 1, scale: scale * point_factor });
            remaining_columns -= width;
        }
        let mut vectors = self.session.combine(evaluations, column_factor.inverse(), &terms)?;
        Ok(vectors.pop().ok_or(ShapeError::NoMatrix)?)
    }

    /// FRI's commit phase. Returns the commitment of each round.
    fn fold(&mut self, mut vector: DeviceVector<Goldilocks>) -> Result<Vec<Commitment<Goldilocks>>> {
        let (&Self { job: ProofJob { parameters, trees, .. }, session, blowup, .. }, mut commitments) =
            (&*self, Vec::new());
        let log_arity = parameters.log_folding_arity().into();
        while vector.len() > blowup << parameters.log_final_degree() {
            let commitment = session.commit_vector(trees, &vector, log_arity)?;
            self.transcript.send_root(commitment.cap()[0]);
            self.transcript.grind(session, parameters.folding_pow_bits())?;
            vector = session.fold(&vector, self.transcript.sample_challenge(), log_arity, None)?;
            commitments.push(commitment);
        }
        let coefficients = session.interpolate(&vector.slice(0..vector.len() / blowup)?)?;
        self.transcript.send_elements(coefficients.into_iter().rev().flat_map(Challenge::words));
        Ok(commitments)
    }

    /// Samples the queries, and opens each tree at their distinct leaves. Only the rows of `commitments` are aligned.
    fn open_queries(
        &mut self,
        commitments: &[Commitment<Goldilocks>],
        fri_commitments: &[Commitment<Goldilocks>],
    ) -> Result<()> {
        self.transcript.grind(self.session, self.job.parameters.query_pow_bits())?;
        let index_bits = (self.job.rows * self.blowup).ilog2() as usize;
        let indices: Vec<_> = (0..self.job.parameters.num_queries())
            .map(|_| self.transcript.sample_index(index_bits))
            .collect();
        let create_query = |commitment| {
            let mut rows: Vec<_> =
                indices.iter().map(|index| index % (1 << Commitment::depth(commitment))).collect();
            rows.sort_unstable();
            rows.dedup();
            Query { commitment, rows }
        };
        let queries: Vec<_> = commitments.iter().chain(fri_commitments).map(create_query).collect();
        for (tree_index, (query, result)) in queries.iter().zip(self.session.open(&queries)?).enumerate() {
            let mut words = Vec::new();
            for row in 0..query.rows.len() {
                for (matrix, rows) in query.commitment.matrices().iter().zip(&result.rows) {
                    let columns = matrix.columns();
                    let width =
                        if tree_index < commitments.len() { self.get_aligned_width(matrix) } else { columns };
                    words.extend(pad_row(&rows[row * columns..][..columns], width));
                }
            }
            self.transcript.send_hints(words, &result.siblings);
        }
        Ok(())
    }
}

/// `words`, and then zeros up to `len`.
fn pad_row(words: &[u64], len: usize) -> impl Iterator<Item = u64> {
    words.iter().copied().chain(repeat_n(0, len - words.len()))
}
