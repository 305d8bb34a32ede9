//! `hashmill poly prefix-sum`, `prefix-product` and `divide`.

use std::convert::identity;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hashmill::merkle::{AnyHasher, MerkleHasher, SharedHasher};
use hashmill::poly::{Element, ProverField, RootsOfUnity};
use hashmill::{Encoding, PrimeField};
use serde_json::json;

use crate::array::{Format, Shape, write_npy};
use crate::flags::Common;
use crate::instance::{InstanceFlags, parse_words, split_list};
use crate::outcome::Outcome;
use crate::output::{progress, say, spaced};
use crate::output_file::OutputFile;

#[derive(Subcommand)]
pub enum Scan {
    /// Write the sum of each element and all before it
    PrefixSum(Files),
    /// Write the product of each element and all before it
    PrefixProduct(Files),
    /// Divide a polynomial, constant term first, by (x - z); write the quotient and print the
    /// remainder
    Divide {
        #[command(flatten)]
        files: Files,
        /// The coefficients of z, constant term first: four, or two for Goldilocks
        #[arg(long, value_name = "A,B,...", allow_hyphen_values = true)]
        z: String,
    },
}

#[derive(Args)]
pub struct Files {
    /// A .npy or .npz file of shape (n, 4), or raw integers with --cols 4; for Goldilocks, 2 in place of 4
    #[arg(default_value = "-", value_name = "IN")]
    input: PathBuf,
    /// The .npy file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    field: InstanceFlags,
    #[command(flatten)]
    format: Format,
}

/// The element whose `degree` coefficients are listed in `text`.
fn parse_point<F: PrimeField>(field: F, degree: usize, encoding: Encoding, text: &str) -> Result<Element> {
    let values = split_list(text);
    ensure!(values.len() == degree, "--z must be {degree} integers of the field, not {}", values.len());
    let mut words = parse_words(field, &values, "--z")?;
    if encoding != F::ENCODING {
        words.iter_mut().for_each(|word| *word = field.encode(*word));
    }
    Ok(bytemuck::cast_slice(&words)[0])
}

impl Scan {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let (Self::PrefixSum(files) | Self::PrefixProduct(files) | Self::Divide { files, .. }) = &self;
        match files.field.instance.hasher() {
            AnyHasher::Monty31(hasher) => self.run_with(files, &hasher, common),
            AnyHasher::Goldilocks(hasher) => self.run_with(files, &hasher, common),
        }
    }

    fn run_with<F: ProverField>(
        &self,
        files: &Files,
        hasher: &SharedHasher<F>,
        common: &Common,
    ) -> Result<Outcome> {
        let (field, extension) = (hasher.roots().field(), F::get_extension(hasher.roots()));
        let (degree, encoding) = (extension.into().degree(), files.field.get_encoding::<F>()?);
        let z = match self {
            Self::Divide { z, .. } => parse_point(field, degree, encoding, z)?,
            _ => Element::default(),
        };
        let array = files.format.read(&files.input, encoding)?;
        let output = OutputFile::new(&files.output, &array.input)?;
        ensure!(
            !(output.is_standard() && matches!(self, Self::Divide { .. })),
            "standard output is for the remainder; give -o a file"
        );
        let (engine, working) = (common.engine()?, progress("reading".into()));
        let mut elements = array.with_matrix(|matrix| {
            ensure!(
                matrix.columns() != 1,
                "an element has {degree} coefficients, and this has one column; to fold it, give --cols {degree}"
            );
            Ok(engine.elements(extension, matrix)?)
        })?;
        working.set_message(format!("scanning {} elements", elements.len()));
        let mut remainder = match self {
            Self::PrefixSum(_) => engine.prefix_sum(extension, &mut elements).map(|()| None)?,
            Self::PrefixProduct(_) => engine.prefix_product(extension, &mut elements).map(|()| None)?,
            Self::Divide { .. } => {
                let remainder = engine.divide(extension, &mut elements, z)?;
                elements.pop();
                Some(remainder)
            }
        };
        if encoding != F::ENCODING {
            engine.recode(extension, &mut elements, encoding);
            engine.recode(extension, remainder.as_mut_slice(), encoding);
        }
        let shape = Shape::row_major(elements.len(), degree);
        write_npy(&output, bytemuck::cast_slice(&elements), size_of::<F::Word>(), shape, identity)?;
        drop(working);
        if let Some(remainder) = remainder {
            let values: Vec<u64> =
                (0..degree).map(|index| remainder.get_word::<F::Word>(index).into()).collect();
            if common.json { say(json!({ "remainder": values }))? } else { say(spaced(&values))? }
        }
        Ok(Outcome::Success)
    }
}
