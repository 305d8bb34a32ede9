//! What a proof of some tables keeps on a device.

use hashmill::stark::Workload;
use p3_commit::UnivariateStarkPcs;
use p3_uni_stark::{Val, get_log_num_quotient_chunks};

use crate::bounds::{ProverConfig, UniAir};
use crate::field::{KernelField, with_kernel_field};
use crate::gpu_pcs::find_gpu_pcs;
use crate::scheme::Scheme;
use crate::table::TableShape;

/// A table's shape, and the logarithm of its number of quotient chunks.
pub(crate) type TableSize = (TableShape, usize);

/// The free bytes that a GPU needs for a proof of `air` with this number of `rows`, or `None` if no GPU would do
/// it. It is an upper bound, and includes the preprocessed columns.
pub fn proof_memory<SC: ProverConfig, A: UniAir<SC>>(config: &SC, air: &A, rows: usize) -> Option<u64> {
    let (preprocessed, is_zk) = (Some((0, air.preprocessed_width())), config.is_zk());
    let shape =
        TableShape { rows, columns: air.width(), preprocessed, lookup_count: 0, is_hiding: SC::Pcs::ZK };
    with_kernel_field!(Val<SC>, K => {
        let scheme = find_gpu_pcs::<SC, K>(config)?.get_scheme().ok()?.ok()?;
        scheme.supports(&[shape.get_committed_shape()?]).then(|| {
            let log_chunk_count = get_log_num_quotient_chunks::<Val<SC>, A>(air, shape.create_layout(air), rows, is_zk) + is_zk;
            let mut workload = describe_proof(&scheme, &[(shape, log_chunk_count)]);
            if air.preprocessed_width() > 0 {
                let salt_columns = scheme.hiding.as_ref().map_or(0, |hiding| hiding.input_salt_columns);
                workload.commitments.insert(0, vec![(rows << is_zk, air.preprocessed_width() + salt_columns)]);
            }
            workload.estimate_device_memory(scheme.config(), &scheme.input_trees)
        })
    })
}

/// The workload of a proof of `tables`, but for the commitment to their preprocessed columns, which outlives it.
pub(crate) fn describe_proof<K: KernelField>(scheme: &Scheme<K>, tables: &[TableSize]) -> Workload {
    let degree = scheme.config().degree();
    let [random_columns, salt_columns] =
        scheme.hiding.as_ref().map_or([0; 2], |hiding| [hiding.random_columns, hiding.input_salt_columns]);
    let (mut commitments, mut kept_shapes) = ([const { Vec::new() }; 4], Vec::new());
    let [main, lookups, quotient, random] = &mut commitments;
    for &(shape, log_chunk_count) in tables {
        let (rows, chunk_count) = (1usize << shape.get_degree_bits(), 1usize << log_chunk_count);
        let lookup_columns = degree * shape.get_lookup_width();
        let mut commit = |matrices: &mut Vec<_>, columns: usize| {
            matrices.push((rows, columns + random_columns + salt_columns));
            // The masked values and the salts are generated first, and then copied.
            if shape.is_hiding {
                kept_shapes
                    .extend([(rows, columns + random_columns), (rows << scheme.log_blowup, salt_columns)]);
            }
        };
        commit(main, shape.columns);
        (0..chunk_count).for_each(|_| commit(quotient, degree));
        if shape.is_hiding {
            commit(random, degree);
        }
        if shape.lookup_count > 0 {
            commit(lookups, lookup_columns);
            kept_shapes.push((shape.rows, shape.columns + lookup_columns));
        }
        kept_shapes.push((shape.rows * chunk_count, degree));
        if shape.rows * chunk_count > rows << scheme.log_blowup {
            let columns = shape.columns + random_columns + shape.get_preprocessed_width() + lookup_columns;
            kept_shapes.push((shape.rows * chunk_count, columns));
        }
    }
    let commitments = commitments.into_iter().filter(|matrices| !matrices.is_empty()).collect();
    Workload { kept_shapes, pow_bits: scheme.query_pow_bits, ..scheme.describe_commitments(commitments) }
}
