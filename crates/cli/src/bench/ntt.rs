//! The transforms' cases, named `ntt/SIZE` and `lde/SIZE`. `20x64` is 2^20 rows of 64 columns of BabyBear,
//! or of Goldilocks after `goldilocks/`. The output is in bit-reversed order. These may follow, each after a slash:
//!
//! - `blowup4`, or another, in place of 2.
//! - `row-major` or `column-major`. Without either, a device gets whichever is faster, and host data is
//!   row-major. On a device, wide rows are padded to whole cache lines.
//! - `commit`, for the time from ordinary host memory to the root of the LDE.

use anyhow::{Result, ensure};
use hashmill::merkle::{AnyHasher, MerkleHasher, SharedHasher, TreeInstance};
use hashmill::poly::{Order, PolyField, RootsOfUnity, Transform};
use hashmill::poseidon2::{GoldilocksInstance, Instance};
use hashmill::{Engine, Layout, Matrix};

use super::timing::{Case, Measurement, Target, random_words, samples, time_host, time_stream};

/// Bytes in a cache line of a GPU.
const LINE_BYTES: usize = 128;

pub fn standard_cases(is_gpu: bool) -> Vec<String> {
    let names = match is_gpu {
        true => {
            "ntt/20x64 ntt/22x64 ntt/24x1 ntt/16x2633 ntt/12x4096 \
                 lde/20x64 lde/22x64 lde/16x2633 lde/20x64/blowup4 lde/22x64/commit \
                 goldilocks/ntt/20x64 goldilocks/ntt/24x1 goldilocks/lde/20x64 goldilocks/lde/20x64/blowup8 \
                 goldilocks/lde/16x64/blowup8"
        }
        false => "lde/18x64 lde/14x2633 lde/20x4 goldilocks/ntt/18x64 goldilocks/lde/18x64",
    };
    names.split(' ').map(String::from).collect()
}

#[derive(Clone, Copy)]
struct Job {
    rows: usize,
    columns: usize,
    layout: Layout,
    /// `None` for a forward transform.
    blowup: Option<usize>,
    commits: bool,
}

pub fn parse(name: &str) -> Option<Case> {
    let (name, instance): (_, TreeInstance) = match name.strip_prefix("goldilocks/") {
        Some(name) => (name, GoldilocksInstance::WIDTH_8.into()),
        None => (name, Instance::BabyBear16.into()),
    };
    let [kind @ ("ntt" | "lde"), size, ref details @ ..] = name.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (bits, columns) = size.split_once('x')?;
    let mut job = Job {
        rows: 1 << bits.parse::<u32>().ok().filter(|&bits| bits <= 32)?,
        columns: columns.parse::<u32>().ok().filter(|&columns| columns > 0)? as usize,
        layout: Layout::RowMajor,
        blowup: (kind == "lde").then_some(2),
        commits: false,
    };
    let mut layout = None;
    for &detail in details {
        match (kind, detail) {
            (_, "row-major") => layout = Some(Layout::RowMajor),
            (_, "column-major") => layout = Some(Layout::ColumnMajor),
            ("lde", "commit") => job.commits = true,
            ("lde", _) => job.blowup = Some(detail.strip_prefix("blowup")?.parse().ok()?),
            _ => return None,
        }
    }
    Some(Box::new(move |target| {
        let time_layout = |layout| match instance.hasher() {
            AnyHasher::Monty31(hasher) => Job { layout, ..job }.time(target, hasher),
            AnyHasher::Goldilocks(hasher) => Job { layout, ..job }.time(target, hasher),
        };
        let first = time_layout(layout.unwrap_or(Layout::RowMajor))?;
        if layout.is_some() || target.device.is_none() || job.commits {
            return Ok(first);
        }
        Ok(first.select_faster(time_layout(Layout::ColumnMajor)?))
    }))
}

impl Job {
    fn create_transform<F: PolyField>(self, roots: F::Roots) -> Transform<F> {
        let create_lde = |blowup| Transform::extension(roots, blowup);
        self.blowup.map_or(Transform::forward(roots), create_lde).ordered(Order::BitReversed)
    }

    /// The strides of a matrix of `rows` rows, and the elements that it takes.
    fn get_extent<W>(self, rows: usize, is_padded: bool) -> ([usize; 2], usize) {
        let line = LINE_BYTES / size_of::<W>();
        let is_padded = is_padded && self.layout == Layout::RowMajor && self.columns >= 8 * line;
        let pitch = if is_padded { self.columns.next_multiple_of(line) } else { self.columns };
        (self.layout.strides(rows, pitch), rows * pitch)
    }

    fn time<F: PolyField>(self, target: &Target, hasher: SharedHasher<F>) -> Result<Measurement> {
        let (Self { rows, columns, .. }, transform, engine) =
            (self, self.create_transform::<F>(hasher.roots()), &target.engine);
        let (tall, is_padded) = (transform.output_rows(rows)?, target.device.is_some() && !self.commits);
        let [(strides, len), (tall_strides, tall_len)] =
            [rows, tall].map(|rows| self.get_extent::<F::Word>(rows, is_padded));
        let words = random_words(len, hasher.roots().field().modulus())?;
        let input = Matrix::strided(&words, rows, columns, strides)?.encoded(F::ENCODING);
        if let Some(blowup) = self.blowup.filter(|_| self.commits) {
            let (measurement, found) =
                time_host(|| engine.commit_extension(hasher.clone(), &input, blowup, None))?;
            let expected = Engine::cpu_only().commit_extension(hasher.clone(), &input, blowup, None)?;
            ensure!(found.tree().root() == expected.tree().root(), "the root is wrong");
            return Ok(measurement);
        }
        let (measurement, found) = match &target.device {
            None => {
                let mut output = vec![F::Word::default(); tall_len];
                (time_host(|| engine.transform_into(&transform, &input, &mut output, self.layout))?.0, output)
            }
            Some(device) => {
                let (transformer, stream) = (engine.transformer_on(device), device.stream()?);
                let (from, to) = (stream.to_device(&words)?, device.allocate(tall_len)?);
                let input = Matrix::strided(&from, rows, columns, strides)?;
                let output = Matrix::strided(&to, tall, columns, tall_strides)?;
                (
                    time_stream(&stream, || transformer.run(&stream, &transform, &input, &output))?,
                    stream.to_host(&to)?,
                )
            }
        };
        let reference = Engine::on("cpu:scalar")?;
        for column in samples(columns).take(columns.min(3)) {
            let alone = Matrix::strided(&words[column * strides[1]..], rows, 1, strides)?;
            let found = found[column * tall_strides[1]..].iter().step_by(tall_strides[0]).take(tall);
            ensure!(found.eq(&reference.transform(&transform, &alone)?), "column {column} is wrong");
        }
        Ok(measurement)
    }
}
