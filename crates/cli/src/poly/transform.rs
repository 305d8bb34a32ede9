//! `hashmill poly ntt` and `lde`.

use std::convert::identity;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hashmill::merkle::{AnyHasher, MerkleHasher};
use hashmill::poly::{Order, PolyField, Transform};
use hashmill::{Field, Goldilocks};

use crate::array::{Format, Shape, write_npy};
use crate::flags::{Common, parse_blowup, parse_shift};
use crate::instance::{InstanceFlags, saturate_word};
use crate::outcome::Outcome;
use crate::output::progress;
use crate::output_file::OutputFile;

/// Turn each column's coefficients, constant term first, into its values at S w^i, or back
#[derive(Args)]
#[command(after_help = "w is the root of unity whose order is the number of rows.

Examples:
  hashmill poly ntt coefficients.npy -o values.npy
  hashmill poly ntt values.npy --inverse --shift 31 --instance babybear16 -o coefficients.npy")]
pub struct Ntt {
    /// Go from values to coefficients
    #[arg(long)]
    inverse: bool,
    /// The coset's shift, which is canonical even with --montgomery
    #[arg(long, default_value = "1", value_name = "S", value_parser = parse_shift)]
    shift: u64,
    #[command(flatten)]
    files: Files,
}

/// Extend each column's values at w^i to its values on the larger coset S v^i
#[derive(Args)]
#[command(after_help = "w and v are the roots of unity whose orders are the heights of IN and OUT.

Examples:
  hashmill poly lde trace.npy -o extension.npy
  hashmill poly lde trace.npy --blowup 4 --bit-reversed --instance koalabear16 -o extension.npy")]
pub struct Lde {
    /// Write this many times as many rows, a power of two
    #[arg(long, default_value = "2", value_name = "N", value_parser = parse_blowup)]
    blowup: usize,
    /// The coset's shift, which is canonical even with --montgomery [default: 7 for Goldilocks, 3 for
    /// risc0 and KoalaBear, else 31]
    #[arg(long, value_name = "S", value_parser = parse_shift)]
    shift: Option<u64>,
    /// Write the rows in bit-reversed order, in which provers commit to them
    #[arg(long)]
    bit_reversed: bool,
    #[command(flatten)]
    files: Files,
}

#[derive(Args)]
struct Files {
    /// A .npy or .npz file of shape (rows, columns) or (rows,), or raw integers with --cols; the rows
    /// are a power of two
    #[arg(default_value = "-", value_name = "IN")]
    input: PathBuf,
    /// The .npy file to write, in the input's layout and encoding
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    field: InstanceFlags,
    #[command(flatten)]
    format: Format,
}

impl Ntt {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let kind = if self.inverse { Kind::Inverse } else { Kind::Forward };
        self.files.run(Request { kind, shift: Some(self.shift), order: Order::Natural }, common)
    }
}

impl Lde {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let order = if self.bit_reversed { Order::BitReversed } else { Order::Natural };
        self.files.run(Request { kind: Kind::Lde { blowup: self.blowup }, shift: self.shift, order }, common)
    }
}

enum Kind {
    Forward,
    Inverse,
    Lde { blowup: usize },
}

/// A transform in a field that is not yet known.
struct Request {
    kind: Kind,
    shift: Option<u64>,
    order: Order,
}

impl Request {
    fn create_transform<F: PolyField>(self, roots: F::Roots) -> Transform<F> {
        let transform = match self.kind {
            Kind::Forward => Transform::forward(roots),
            Kind::Inverse => Transform::inverse(roots),
            Kind::Lde { blowup } => Transform::extension(roots, blowup),
        };
        self.shift.map_or(transform, |shift| transform.shifted(saturate_word(shift))).ordered(self.order)
    }
}

impl Files {
    fn run(&self, request: Request, common: &Common) -> Result<Outcome> {
        match self.field.instance.hasher() {
            AnyHasher::Monty31(hasher) => {
                self.transform::<Field>(&request.create_transform(hasher.roots()), common)
            }
            AnyHasher::Goldilocks(hasher) => {
                self.transform::<Goldilocks>(&request.create_transform(hasher.roots()), common)
            }
        }
    }

    fn transform<F: PolyField>(&self, transform: &Transform<F>, common: &Common) -> Result<Outcome> {
        let array = self.format.read(&self.input, self.field.get_encoding::<F>()?)?;
        let (shape, output) = (array.shape(), OutputFile::new(&self.output, &array.input)?);
        let engine = common.engine()?;
        let _working = progress(format!("transforming {} rows of {} columns", shape.rows, shape.columns));
        let (rows, words) = array.with_matrix(|matrix| {
            Ok((transform.output_rows(matrix.rows())?, engine.transform(transform, matrix)?))
        })?;
        // A transform keeps the encoding, so its words are already as the user wants them.
        write_npy(
            &output,
            bytemuck::cast_slice(&words),
            size_of::<F::Word>(),
            Shape { rows, ..shape },
            identity,
        )?;
        Ok(Outcome::Success)
    }
}
