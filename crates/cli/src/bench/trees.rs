//! The cases of Merkle hashes. In a size, `22x64` is 2^22 rows of 64 columns.
//!
//! | Name | Hash |
//! |---|---|
//! | `poseidon2/INSTANCE/JOB/SIZE` | Poseidon2 over a 31-bit field |
//! | `goldilocks/poseidon2-WIDTH/JOB/SIZE` | Poseidon2 over Goldilocks |
//! | `bytes/HASH/JOB/SIZE` | A byte hash of Goldilocks rows, which have 32 columns unless the size says otherwise |
//!
//! `-row-major` or `-column-major` after a job selects the layout. Without either, `bytes/HASH/rows` reports the
//! faster one, and the others are column-major.

use anyhow::{Result, ensure};
use hashmill::merkle::{AnyHasher, ByteHash, Digest, MerkleHasher, SharedHasher, TreeInstance};
use hashmill::poly::RootsOfUnity;
use hashmill::poseidon2::{GoldilocksInstance, Instance};
use hashmill::{Cells, Engine, Goldilocks, Layout, Matrix, PrimeField};

use super::timing::{Case, Measurement, Target, random_words, samples, time_host, time_stream};

/// The columns of 256 bytes.
const BYTE_HASH_COLUMNS: &str = "32";

pub fn standard_cases(is_gpu: bool) -> Vec<String> {
    let mut cases = Vec::new();
    let mut add_cases = |prefix: String, gpu_jobs: &str, cpu_jobs: &str| {
        let jobs = if is_gpu { gpu_jobs } else { cpu_jobs };
        cases.extend(jobs.split_whitespace().map(|job| format!("{prefix}/{job}")));
    };
    let (gpu_jobs, cpu_jobs) =
        ("rows/22x64 rows-row-major/22x64 fold/22", "commit/18x64 commit-row-major/18x64");
    for instance in Instance::ALL {
        add_cases(format!("poseidon2/{instance}"), gpu_jobs, cpu_jobs);
        if instance == Instance::Risc0 {
            add_cases(
                "poseidon2/risc0".into(),
                "tree/20 tree/10 commit-host/22x64 commit-pageable/22x64",
                "",
            );
        }
    }
    add_cases("integer/poseidon2/risc0".into(), "rows/22x64 tree/10", "");
    add_cases("integer/poseidon2".into(), "babybear16/rows/22x64 koalabear16/rows/22x64", "");
    for width in [8, 12] {
        add_cases(
            format!("goldilocks/poseidon2-{width}"),
            "rows/22x64 fold/22 tree/20",
            "rows/16x64 fold/18",
        );
    }
    for hash in ["blake3", "keccak", "sha256"] {
        add_cases(format!("bytes/{hash}"), "rows/22 fold/22", "rows/18 fold/18");
    }
    cases
}

/// Whether `name` is a case of Poseidon2, whose arithmetic the setting `fp64` selects.
pub fn is_poseidon2(name: &str) -> bool {
    name.starts_with("poseidon2/") || name.starts_with("goldilocks/poseidon2-")
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Rows,
    Fold,
    Tree,
    /// From host memory to the root.
    Commit {
        is_pinned: bool,
    },
}

fn parse_instance(family: &str, name: &str, operation: Operation) -> Option<TreeInstance> {
    Some(match (family, name) {
        ("poseidon2", _) => name.parse::<Instance>().ok()?.into(),
        ("goldilocks", "poseidon2-8") => GoldilocksInstance::WIDTH_8.into(),
        ("goldilocks", "poseidon2-12") => GoldilocksInstance::WIDTH_12.into(),
        // Other implementations time one compression, without the block of padding.
        ("bytes", "sha256") if operation == Operation::Fold => {
            ByteHash::Sha256Compress.over(Goldilocks).into()
        }
        ("bytes", _) => ByteHash::ALL.iter().find(|hash| hash.name() == name)?.over(Goldilocks).into(),
        _ => return None,
    })
}

pub fn parse(name: &str) -> Option<Case> {
    let [family, instance, job, size] = name.split('/').collect::<Vec<_>>()[..] else { return None };
    let suffixes = [("-row-major", Layout::RowMajor), ("-column-major", Layout::ColumnMajor)];
    let suffixed =
        suffixes.into_iter().find_map(|(suffix, layout)| Some((job.strip_suffix(suffix)?, layout)));
    let operation = match suffixed.map_or(job, |(job, _)| job) {
        "rows" => Operation::Rows,
        "fold" => Operation::Fold,
        "tree" => Operation::Tree,
        "commit" | "commit-pageable" => Operation::Commit { is_pinned: false },
        "commit-host" => Operation::Commit { is_pinned: true },
        _ => return None,
    };
    let (bits, columns) = match operation {
        Operation::Fold | Operation::Tree => (size, "0"),
        _ => size.split_once('x').or((family == "bytes").then_some((size, BYTE_HASH_COLUMNS)))?,
    };
    let rows = 1 << bits.parse::<u32>().ok().filter(|&bits| bits <= 32)?;
    let (columns, instance) =
        (columns.parse::<u32>().ok()? as usize, parse_instance(family, instance, operation)?);
    let (layout, tries_both) = match suffixed {
        Some((_, layout)) => (layout, false),
        None => (Layout::ColumnMajor, family == "bytes" && operation == Operation::Rows),
    };
    Some(Box::new(move |target| {
        let time_layout = |layout| match instance.hasher() {
            AnyHasher::Monty31(hasher) => Job { hasher, rows, columns, layout }.time(target, operation),
            AnyHasher::Goldilocks(hasher) => Job { hasher, rows, columns, layout }.time(target, operation),
        };
        let first = time_layout(layout)?;
        Ok(if tries_both { first.select_faster(time_layout(Layout::RowMajor)?) } else { first })
    }))
}

struct Job<F: PrimeField> {
    hasher: SharedHasher<F>,
    rows: usize,
    columns: usize,
    layout: Layout,
}

impl<F: PrimeField> Job<F> {
    fn time(&self, target: &Target, operation: Operation) -> Result<Measurement> {
        match operation {
            Operation::Rows => self.time_rows(target),
            Operation::Fold => self.time_fold(target),
            Operation::Tree => self.time_tree(target),
            Operation::Commit { is_pinned } => self.time_commit(target, is_pinned),
        }
    }

    fn generate_words(&self, len: usize) -> Result<Vec<F::Word>> {
        random_words(len, self.hasher.roots().field().modulus())
    }

    /// Words of the field are a possible digest of every hash.
    fn generate_digests(&self, len: usize) -> Result<Vec<Digest>> {
        let words_per_digest = size_of::<Digest>() / size_of::<F::Word>();
        Ok(bytemuck::pod_collect_to_vec(&self.generate_words(words_per_digest * len)?))
    }

    fn view_matrix<'a>(
        &self,
        words: impl Into<Cells<'a, F::Word>>,
        rows: usize,
    ) -> Result<Matrix<'a, F::Word>> {
        Ok(Matrix::new(words, rows, self.columns, self.layout)?.encoded(F::ENCODING))
    }

    fn check_rows(&self, matrix: &Matrix<'_, F::Word>, digests: &[Digest]) -> Result<()> {
        let reference = Engine::on("cpu:scalar")?;
        samples(self.rows).try_for_each(|row| {
            let expected =
                reference.hash_rows(self.hasher.clone(), &self.view_matrix(&matrix.row(row)?, 1)?)?;
            ensure!(expected == [digests[row]], "the hash of row {row} is wrong");
            Ok(())
        })
    }

    fn check_fold(&self, children: &[Digest], parents: &[Digest]) -> Result<()> {
        let reference = Engine::on("cpu:scalar")?;
        samples(parents.len()).try_for_each(|index| {
            let expected = reference.fold(self.hasher.clone(), &children[2 * index..][..2])?;
            ensure!(expected == [parents[index]], "node {index} of {} is wrong", parents.len());
            Ok(())
        })
    }

    fn check_tree(&self, nodes: &[Digest]) -> Result<()> {
        (0..self.rows.ilog2())
            .try_for_each(|level| self.check_fold(&nodes[2 << level..], &nodes[1 << level..2 << level]))
    }

    fn time_rows(&self, target: &Target) -> Result<Measurement> {
        let (engine, words) = (&target.engine, self.generate_words(self.rows * self.columns)?);
        let matrix = self.view_matrix(&words, self.rows)?;
        let (measurement, digests) = match &target.device {
            None => time_host(|| engine.hash_rows(self.hasher.clone(), &matrix))?,
            Some(device) => {
                let (hasher, stream) = (engine.hasher_on(device, self.hasher.clone())?, device.stream()?);
                let (words, digests) = (stream.to_device(&words)?, device.allocate(self.rows)?);
                let matrix = self.view_matrix(&words, self.rows)?;
                (
                    time_stream(&stream, || hasher.hash_rows(&stream, &matrix, &digests))?,
                    stream.to_host(&digests)?,
                )
            }
        };
        self.check_rows(&matrix, &digests).map(|()| measurement)
    }

    fn time_fold(&self, target: &Target) -> Result<Measurement> {
        let (engine, children) = (&target.engine, self.generate_digests(2 * self.rows)?);
        let (measurement, parents) = match &target.device {
            None => time_host(|| engine.fold(self.hasher.clone(), &children))?,
            Some(device) => {
                let (hasher, stream) = (engine.hasher_on(device, self.hasher.clone())?, device.stream()?);
                let (children, parents) = (stream.to_device(&children)?, device.allocate(self.rows)?);
                (
                    time_stream(&stream, || hasher.fold(&stream, &children, &parents))?,
                    stream.to_host(&parents)?,
                )
            }
        };
        self.check_fold(&children, &parents).map(|()| measurement)
    }

    fn time_tree(&self, target: &Target) -> Result<Measurement> {
        let (engine, nodes) = (&target.engine, self.generate_digests(2 * self.rows)?);
        let (measurement, nodes) = match &target.device {
            None => {
                let (measurement, tree) =
                    time_host(|| engine.tree(self.hasher.clone(), &nodes[self.rows..]))?;
                (measurement, tree.nodes()?.into_owned())
            }
            Some(device) => {
                let (hasher, stream) = (engine.hasher_on(device, self.hasher.clone())?, device.stream()?);
                let nodes = stream.to_device(&nodes)?;
                (time_stream(&stream, || hasher.build_tree(&stream, &nodes))?, stream.to_host(&nodes)?)
            }
        };
        self.check_tree(&nodes).map(|()| measurement)
    }

    fn time_commit(&self, target: &Target, is_pinned: bool) -> Result<Measurement> {
        let words = self.generate_words(self.rows * self.columns)?;
        let mut copy =
            target.device.as_ref().filter(|_| is_pinned).map(|device| device.pin(words.len())).transpose()?;
        if let Some(copy) = &mut copy {
            copy.get_mut()?.copy_from_slice(&words);
        }
        let matrix = self.view_matrix(copy.as_ref().map_or(Cells::from(&words), Cells::from), self.rows)?;
        let (measurement, tree) = time_host(|| target.engine.commit(self.hasher.clone(), &matrix))?;
        let nodes = tree.nodes()?;
        self.check_rows(&matrix, &nodes[self.rows..]).and(self.check_tree(&nodes)).map(|()| measurement)
    }
}
