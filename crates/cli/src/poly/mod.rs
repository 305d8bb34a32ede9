//! `hashmill poly`.

mod scan;
mod transform;

use anyhow::Result;
use clap::{Args, Subcommand};

use self::scan::Scan;
use self::transform::{Lde, Ntt};
use crate::flags::Common;
use crate::outcome::Outcome;

/// Transform or extend columns, or scan and divide over the instance's extension field
#[derive(Args)]
#[command(after_help = "Examples:
  hashmill poly ntt coefficients.npy -o values.npy
  hashmill poly lde trace.npy --blowup 4 --instance babybear16 -o extension.npy
  hashmill poly lde trace64.npy --instance goldilocks8 -o extension.npy
  hashmill poly prefix-product terms.npy -o products.npy
  hashmill poly prefix-sum terms.bin --cols 4 --montgomery -o sums.npy
  hashmill poly divide f.npy --z 1,2,3,4 --instance koalabear16 -o quotient.npy")]
pub struct Poly {
    #[command(subcommand)]
    operation: Operation,
}

#[derive(Subcommand)]
enum Operation {
    Ntt(Ntt),
    Lde(Lde),
    #[command(flatten)]
    Scan(Scan),
}

impl Poly {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        match self.operation {
            Operation::Ntt(ntt) => ntt.run(common),
            Operation::Lde(lde) => lde.run(common),
            Operation::Scan(scan) => scan.run(common),
        }
    }
}
