//! The stages of a proof after the commitment to its traces. A transcript calls each with its challenge.

use hashmill::stark::{CommitInput, Commitment, DeviceMatrix, ProverSession};
use hashmill::{Matrix, Result, ShapeError};
use p3_batch_stark::proof::OpenedValuesWithLookups;
use p3_batch_stark::{BatchCommitments, PcsProof};
use p3_commit::UnivariateStarkPcs;
use p3_uni_stark::{
    Com, OpenedValues, PreprocessedOpenedValues, StarkGenericConfig, StarkOpeningLayout, Val,
};

use crate::field::{KernelField, from_ext, to_ext};
use crate::gpu_pcs::DynPcs;
use crate::masks::Masks;
use crate::opening::Round;
use crate::report::{Stage, StageTimer};
use crate::scheme::Scheme;
use crate::table::{CosetValues, Table};

/// A table with its trace.
pub(crate) struct TableData<'a, SC: StarkGenericConfig, K: KernelField> {
    pub table: &'a Table<SC, K>,
    pub trace: Matrix<'a, K::Word>,
    /// A copy of the trace on the device, if the table has lookups.
    pub device_trace: Option<DeviceMatrix<K::Word>>,
    /// The trace with its masks, if it has any and the quotient needs a second LDE.
    pub masked_trace: Option<DeviceMatrix<K::Word>>,
}

/// One attempt at a proof, in one session.
pub(crate) struct Stages<'a, SC: StarkGenericConfig, K: KernelField> {
    pub session: ProverSession<'a, K>,
    pub scheme: &'a Scheme<K>,
    pub pcs: &'a DynPcs<'a, SC, K>,
    pub timer: &'a StageTimer,
    pub tables: &'a [TableData<'a, SC, K>],
    pub main: &'a Commitment<K>,
    pub preprocessed: Option<Commitment<K>>,
}

/// The result of [`Stages::commit_lookups`].
pub(crate) struct Lookups<K: KernelField, EF> {
    pub commitment: Option<Commitment<K>>,
    /// For each table, the total of its lookups if it has any.
    pub terminals: Vec<Option<EF>>,
    tables: Vec<TableInputs<K::Word>>,
}

/// The public values of a table's graphs, and its columns of LogUp if it has any, with any masks.
type TableInputs<T> = (Vec<T>, Option<DeviceMatrix<T>>);

/// The result of [`Stages::commit_quotient`]: the commitments that a proof adds to those of its traces.
pub(crate) struct Quotient<K: KernelField> {
    pub commitment: Commitment<K>,
    /// That of the polynomials that mask FRI's input, in a hiding proof.
    pub random: Option<Commitment<K>>,
    lookups: Option<Commitment<K>>,
}

/// The parts that the proofs of both of Plonky3's provers have.
pub(crate) struct ProofParts<SC: StarkGenericConfig> {
    pub commitments: BatchCommitments<Com<SC>>,
    pub opened_values: Vec<OpenedValuesWithLookups<SC::Challenge>>,
    pub opening_proof: PcsProof<SC>,
}

impl<SC: StarkGenericConfig, K: KernelField> Stages<'_, SC, K> {
    pub fn get_cap(&self, commitment: &Commitment<K>) -> Com<SC> {
        self.pcs.convert_cap(commitment.cap())
    }

    /// Commits to the LDEs of matrices on the device, each with the shift of its coset. With `masks`, they get salts.
    fn commit_matrices(
        &self,
        masks: Option<Masks<'_, K>>,
        matrices: &[CosetValues<K::Word>],
    ) -> Result<Commitment<K>> {
        let inputs = matrices.iter().map(|(matrix, shift)| {
            Ok(CommitInput::transformed(matrix.as_matrix()?, self.scheme.create_lde(*shift)))
        });
        self.scheme.commit_inputs(self.session, masks, &inputs.collect::<Result<Vec<_>>>()?)
    }

    /// Computes each table's columns of LogUp from its `challenges`, and commits to them if there are any.
    pub fn commit_lookups(&self, challenges: &[Vec<SC::Challenge>]) -> Result<Lookups<K, SC::Challenge>> {
        self.timer.measure(Stage::CommitLookups, || self.run_lookups(challenges))
    }

    fn run_lookups(&self, challenges: &[Vec<SC::Challenge>]) -> Result<Lookups<K, SC::Challenge>> {
        let (extension, mut terminals, mut tables) =
            (self.scheme.config().extension(), Vec::new(), Vec::new());
        for (TableData { table, device_trace, .. }, challenges) in self.tables.iter().zip(challenges) {
            let mut public = table.public_values.clone();
            public.extend(
                challenges.iter().flat_map(|&challenge| to_ext::<K, Val<SC>>(extension, challenge).words()),
            );
            let (columns, total) =
                table.compute_lookup_columns(self.session, device_trace.as_ref(), &public)?.unzip();
            public.extend(total.iter().flat_map(|total| total.words()));
            terminals.push(total.map(from_ext::<K, Val<SC>, _>));
            tables.push((public, columns));
        }
        let matrices = tables.iter().filter_map(|(_, columns)| columns.as_ref());
        let matrices =
            matrices.map(|columns| Ok((columns.as_matrix()?, None))).collect::<Result<Vec<_>>>()?;
        let committed = (!matrices.is_empty()).then(|| self.scheme.commit_witness(self.session, &matrices));
        let (commitment, masked) = committed.transpose()?.unzip();
        let unmasked = tables.iter_mut().filter_map(|(_, columns)| columns.as_mut());
        for (columns, masked) in unmasked.zip(masked.into_iter().flatten().flatten()) {
            *columns = masked;
        }
        Ok(Lookups { commitment, terminals, tables })
    }

    /// Computes each table's quotient, and commits to all their chunks.
    pub fn commit_quotient(
        &self,
        lookups: Lookups<K, SC::Challenge>,
        alpha: SC::Challenge,
    ) -> Result<Quotient<K>> {
        self.timer.measure(Stage::CommitQuotient, || self.run_quotient(lookups, alpha))
    }

    fn run_quotient(&self, lookups: Lookups<K, SC::Challenge>, alpha: SC::Challenge) -> Result<Quotient<K>> {
        let alpha = to_ext::<K, Val<SC>>(self.scheme.config().extension(), alpha);
        let (mut chunks, mut lookup_ldes) =
            (Vec::new(), lookups.commitment.iter().flat_map(Commitment::matrices));
        let mut masks = self.scheme.create_masks(self.session)?;
        for ((TableData { table, trace, masked_trace, .. }, main), (public, columns)) in
            self.tables.iter().zip(self.main.matrices()).zip(lookups.tables)
        {
            let preprocessed = table
                .shape
                .preprocessed
                .and_then(|(index, _)| self.preprocessed.as_ref()?.matrices().get(index));
            let ldes = [Some(main), preprocessed, columns.as_ref().and_then(|_| lookup_ldes.next())];
            let trace = masked_trace.as_ref().map_or(Ok(*trace), DeviceMatrix::as_matrix)?;
            let own_chunks = table.compute_quotient(
                (self.session, self.scheme),
                ldes,
                (trace, columns.as_ref()),
                &public,
                alpha,
            )?;
            chunks.extend(match &mut masks {
                Some(masks) => masks.mask_quotient(&own_chunks)?,
                None => own_chunks,
            });
        }
        let commitment = self.commit_matrices(masks, &chunks)?;
        let random =
            self.scheme.create_masks(self.session)?.map(|masks| self.commit_fri_masks(masks)).transpose()?;
        Ok(Quotient { commitment, random, lookups: lookups.commitment })
    }

    fn commit_fri_masks(&self, mut masks: Masks<'_, K>) -> Result<Commitment<K>> {
        let generate =
            |data: &TableData<'_, SC, K>| Ok((masks.generate_fri_mask(data.table.shape.rows)?, 1.into()));
        let matrices = self.tables.iter().map(generate).collect::<Result<Vec<_>>>()?;
        self.commit_matrices(Some(masks), &matrices)
    }

    /// Opens every commitment at `zeta`, and proves that.
    pub fn open(
        &self,
        quotient: Quotient<K>,
        zeta: SC::Challenge,
        challenger: &mut SC::Challenger,
    ) -> Result<ProofParts<SC>> {
        let commitments = BatchCommitments {
            main: self.get_cap(self.main),
            permutation: quotient.lookups.as_ref().map(|commitment| self.get_cap(commitment)),
            quotient_chunks: self.get_cap(&quotient.commitment),
            random: quotient.random.as_ref().map(|commitment| self.get_cap(commitment)),
        };
        let preprocessed_index =
            self.preprocessed.as_ref().map(|_| StarkOpeningLayout::new(SC::Pcs::ZK).preprocessed);
        let rounds = self.list_rounds(quotient, zeta)?;
        let (values, opening_proof) = self.pcs.open_in_session(
            self.session,
            self.scheme,
            (&rounds, preprocessed_index),
            self.timer,
            challenger,
        )?;
        Ok(ProofParts { commitments, opened_values: self.group_by_table(values), opening_proof })
    }

    /// Each commitment with the points of its matrices, in the order in which Plonky3 opens them.
    fn list_rounds(
        &self,
        Quotient { commitment, random, lookups }: Quotient<K>,
        zeta: SC::Challenge,
    ) -> Result<Vec<Round<K, SC::Challenge>>> {
        let tables = || self.tables.iter().map(|data| &data.table);
        let main_points = tables().map(|table| table.list_points(zeta, table.opens_next[0])).collect();
        let chunk_points = vec![vec![zeta]; commitment.matrices().len()];
        let mut rounds = Vec::from_iter(random.map(|random| (random, vec![vec![zeta]; self.tables.len()])));
        rounds.extend([(self.main.clone(), main_points), (commitment, chunk_points)]);
        if let Some(commitment) = &self.preprocessed {
            let list_points = |index: usize| {
                let table = tables()
                    .find(|table| table.shape.preprocessed.is_some_and(|(own, _)| own == index))
                    .ok_or(ShapeError::NoMatrix)?;
                Ok(table.list_points(zeta, table.opens_next[1]))
            };
            rounds.push((
                commitment.clone(),
                (0..commitment.matrices().len()).map(list_points).collect::<Result<_>>()?,
            ));
        }
        let lookup_points =
            tables().filter(|table| table.shape.lookup_count > 0).map(|table| table.list_points(zeta, true));
        rounds.extend(lookups.map(|commitment| (commitment, lookup_points.collect())));
        Ok(rounds)
    }

    /// Sorts the values of those rounds by table.
    fn group_by_table(
        &self,
        values: p3_commit::OpenedValues<SC::Challenge>,
    ) -> Vec<OpenedValuesWithLookups<SC::Challenge>> {
        let mut rounds = values.into_iter();
        let mut take_round = |exists: bool| exists.then(|| rounds.next()).flatten().unwrap_or_default();
        let mut random = take_round(SC::Pcs::ZK).into_iter().flatten();
        let (main, mut chunks) = (take_round(true), take_round(true).into_iter());
        let (mut preprocessed, mut lookups) =
            (take_round(self.preprocessed.is_some()), take_round(true).into_iter().flatten());
        let split_points = |points: Vec<Vec<SC::Challenge>>| {
            let mut points = points.into_iter();
            PreprocessedOpenedValues { local: points.next().unwrap_or_default(), next: points.next() }
        };
        let collect_table = |(TableData { table, .. }, main): (&TableData<'_, SC, K>, _)| {
            let PreprocessedOpenedValues { local: trace_local, next: trace_next } = split_points(main);
            let base_opened_values = OpenedValues {
                trace_local,
                trace_next,
                preprocessed: table
                    .shape
                    .preprocessed
                    .map(|(index, _)| split_points(std::mem::take(&mut preprocessed[index]))),
                quotient_chunks: chunks.by_ref().take(table.get_chunk_count()).flatten().collect(),
                random: random.next(),
            };
            let [permutation_local, permutation_next] = [(); 2].map(|()| {
                (table.shape.lookup_count > 0).then(|| lookups.next()).flatten().unwrap_or_default()
            });
            OpenedValuesWithLookups { base_opened_values, permutation_local, permutation_next }
        };
        self.tables.iter().zip(main).map(collect_table).collect()
    }
}
