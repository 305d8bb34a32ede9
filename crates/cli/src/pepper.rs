//! The pepper, which never goes on the command line, where other users could read it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

/// Far more than any key, and little enough to refuse a wrong file at once.
const LONGEST_FILE: u64 = 1 << 16;

#[derive(Args)]
pub struct Pepper {
    /// Use this file's bytes as Argon2's secret; of a text file, the last line end is left out
    #[arg(long, value_name = "FILE")]
    pepper_file: Option<PathBuf>,
    /// Use the value of this environment variable as Argon2's secret
    #[arg(long, value_name = "NAME", conflicts_with = "pepper_file")]
    pepper_env: Option<String>,
}

impl Pepper {
    /// Its bytes, which are empty only if none was asked for.
    pub fn read(&self) -> Result<Vec<u8>> {
        crate::allocator::wipe_freed_memory();
        let pepper = match (&self.pepper_file, &self.pepper_env) {
            // Neither name is quoted in an error, in case the pepper itself was given in its place.
            (Some(path), _) => from_file(path).context("cannot read the file that --pepper-file names")?,
            (_, Some(name)) => {
                let value =
                    std::env::var_os(name).context("the variable that --pepper-env names is not set")?;
                value.into_encoded_bytes()
            }
            (None, None) => return Ok(Vec::new()),
        };
        ensure!(!pepper.is_empty(), "the pepper is empty");
        Ok(pepper)
    }
}

fn from_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LONGEST_FILE, "it is longer than {LONGEST_FILE} bytes");
    ensure!(
        !matches!(bytes[..], [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..]),
        "it is UTF-16 text; save it as UTF-8"
    );
    // Editors add a byte-order mark and a line end to text. Random bytes are kept whole, even if the
    // last happens to be an LF.
    let Ok(text) = str::from_utf8(&bytes) else { return Ok(bytes) };
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).into())
}
