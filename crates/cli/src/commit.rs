//! `hashmill commit`.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hashmill::merkle::{AnyHasher, Digest, ExtendedTree, Opening, SharedHasher, Tree};
use hashmill::poly::PolyField;
use hashmill::{Engine, Matrix, StorageWord};
use serde_json::{Value, json};

use crate::array::{Format, Shape};
use crate::digest::DigestCodec;
use crate::flags::{Common, parse_blowup, parse_shift};
use crate::instance::{InstanceFlags, saturate_word};
use crate::outcome::Outcome;
use crate::output::{progress, say, spaced};
use crate::output_file::OutputFile;

/// Print the Merkle root of a matrix's rows
#[derive(Args)]
#[command(after_help = "Examples:
  hashmill commit trace.npy
  hashmill commit trace.npy --open 17 --open 20 -o tree.npy
  hashmill commit trace.npy --instance koalabear16
  hashmill commit trace.npy --instance babybear-keccak
  hashmill commit trace64.npy --instance goldilocks12
  hashmill commit trace.npy --blowup 2 --instance babybear16
  hashmill commit trace.bin --cols 64 --column-major --montgomery --device cuda:0")]
pub struct Commit {
    /// A .npy or .npz file of shape (rows, columns), or raw integers with --cols
    #[arg(default_value = "-")]
    matrix: PathBuf,
    #[command(flatten)]
    field: InstanceFlags,
    /// Commit to the low-degree extension with N times as many rows, in bit-reversed order; --open and
    /// -o then mean its rows
    #[arg(long, value_name = "N", value_parser = parse_blowup)]
    blowup: Option<usize>,
    /// The shift of the LDE's coset, which is canonical even with --montgomery [default: 7 for Goldilocks, 3 for
    /// risc0 and KoalaBear, else 31]
    #[arg(long, requires = "blowup", value_name = "S", value_parser = parse_shift)]
    shift: Option<u64>,
    /// Also print this row, counted from 0, and then each digest of its path; may be repeated
    #[arg(long, value_name = "ROW")]
    open: Vec<usize>,
    /// Write every node to a .npy file with a digest in each of 2 x rows rows, with the rows rounded up to a
    /// power of two; the root is row 1
    #[arg(short, long, value_name = "TREE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

enum Committed<F: PolyField> {
    Matrix(Tree<SharedHasher<F>>),
    Lde(ExtendedTree<SharedHasher<F>>),
}

impl<F: PolyField> Committed<F> {
    fn tree(&self) -> &Tree<SharedHasher<F>> {
        match self {
            Self::Matrix(tree) => tree,
            Self::Lde(lde) => lde.tree(),
        }
    }
}

/// The values of each row that is opened.
type Rows<W> = Vec<Vec<W>>;

impl Commit {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        match self.field.instance.hasher() {
            AnyHasher::Monty31(hasher) => self.run_with(hasher, common),
            AnyHasher::Goldilocks(hasher) => self.run_with(hasher, common),
        }
    }

    fn run_with<F: PolyField>(&self, hasher: SharedHasher<F>, common: &Common) -> Result<Outcome> {
        let encoding = self.field.get_encoding::<F>()?;
        let codec = DigestCodec { format: self.field.instance.digest_format(), encoding };
        let array = self.format.read(&self.matrix, encoding)?;
        let output = self.output.as_deref().map(|path| OutputFile::new(path, &array.input)).transpose()?;
        ensure!(
            !output.as_ref().is_some_and(OutputFile::is_standard),
            "standard output is for the root; give -o a file"
        );
        let engine = common.engine()?;
        let Shape { rows, columns, .. } = array.shape();
        let working = progress(format!("committing to {rows} rows of {columns} columns"));
        let (committed, opened_rows) = array.with_matrix(|matrix| self.commit(&engine, hasher, matrix))?;
        let tree = committed.tree();
        let openings = tree.open_many(&self.open)?;
        if let Some(output) = &output {
            codec.write_npy(output, &tree.nodes()?)?;
        }
        drop(working);
        print_openings(codec, tree.root(), &openings, &opened_rows, common.json)?;
        Ok(Outcome::Success)
    }

    fn commit<F: PolyField>(
        &self,
        engine: &Engine,
        hasher: SharedHasher<F>,
        matrix: &Matrix<'_, F::Word>,
    ) -> Result<(Committed<F>, Rows<F::Word>)> {
        let Some(blowup) = self.blowup else {
            let rows = self.open.iter().map(|&row| matrix.row(row)).collect::<Result<_, _>>()?;
            return Ok((Committed::Matrix(engine.commit(hasher, matrix)?), rows));
        };
        let lde = engine.commit_extension(hasher, matrix, blowup, self.shift.map(saturate_word))?;
        let rows = lde.rows(&self.open).context("cannot open the LDE")?;
        Ok((Committed::Lde(lde), rows))
    }
}

/// Prints the root, and each opening with the values of its row in `rows`.
fn print_openings<W: StorageWord>(
    codec: DigestCodec,
    root: Digest,
    openings: &[Opening],
    rows: &[Vec<W>],
    json: bool,
) -> io::Result<()> {
    if !json {
        say(codec.to_text(root))?;
    } else if openings.is_empty() {
        say(json!({ "root": codec.to_json(root) }))?;
    }
    for (opening, words) in openings.iter().zip(rows) {
        let values: Vec<u64> = words.iter().map(|&word| word.into()).collect();
        if json {
            let path: Vec<Value> = opening.path.iter().map(|&sibling| codec.to_json(sibling)).collect();
            say(json!({ "root": codec.to_json(root), "row": opening.row, "values": values, "path": path }))?;
        } else {
            say(spaced(&values))?;
            opening.path.iter().try_for_each(|&sibling| say(codec.to_text(sibling)))?;
        }
    }
    Ok(())
}
