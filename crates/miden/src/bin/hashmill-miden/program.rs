//! Reading a program, its libraries and its inputs, in the formats of Miden's own command line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use miden_assembly::debuginfo::{SourceLanguage, Uri};
use miden_assembly::diagnostics::Report;
use miden_assembly::diagnostics::reporting::PrintDiagnostic;
use miden_assembly::{Assembler, DefaultSourceManager, Linkage, SourceManager};
use miden_core_lib::CoreLibrary;
use miden_mast_package::Package;
use miden_vm::internal::InputFile;

/// Miden's rendering of `report`, with the lines of source that it points to.
pub fn convert_report(report: impl Into<Report>) -> anyhow::Error {
    anyhow!("{}", PrintDiagnostic::new_without_color(report.into()).to_string().trim_end())
}

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark.
fn read_text(path: &Path) -> Result<String> {
    const MAX_BYTES: usize = InputFile::MAX_FILE_SIZE;
    let (file, mut text) = (File::open(path)?, String::new());
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    decoder.take(MAX_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MAX_BYTES, "it is over the limit of {MAX_BYTES} bytes");
    Ok(text)
}

pub fn read_inputs(path: &Path) -> Result<InputFile> {
    let inputs = read_text(path).and_then(|text| Ok(serde_json::from_str(&text)?));
    inputs.with_context(|| format!("reading the inputs {}", path.display()))
}

fn read_package(path: &Path) -> Result<Arc<Package>> {
    Package::deserialize_from_file(path)
        .map(Arc::new)
        .with_context(|| format!("reading the package {}", path.display()))
}

/// Whether `path` is named as source code, rather than as a package.
fn is_source(path: &Path) -> Result<bool> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("masm") => Ok(true),
        Some("masp") => Ok(false),
        _ => bail!("{} must end in .masm for source code or in .masp for a package", path.display()),
    }
}

/// An executable, with all that its host needs.
pub struct LoadedProgram {
    pub package: Arc<Package>,
    /// Those that it links to, other than the core library.
    pub libraries: Vec<Arc<Package>>,
    pub sources: Arc<DefaultSourceManager>,
}

impl LoadedProgram {
    pub fn load(path: &Path, library_paths: &[PathBuf], kernel_path: Option<&Path>) -> Result<Self> {
        let sources = Arc::new(DefaultSourceManager::default());
        let libraries = library_paths.iter().map(|path| read_package(path)).collect::<Result<Vec<_>>>()?;
        if !is_source(path)? {
            ensure!(
                kernel_path.is_none(),
                "--kernel applies only to source code, since a package has its own kernel"
            );
            return Ok(Self { package: read_package(path)?, libraries, sources });
        }
        let load_kernel = |path: &Path| match is_source(path)? {
            true => Assembler::new(sources.clone())
                .assemble_kernel_from_root("kernel", path)
                .map(Arc::from)
                .map_err(convert_report),
            false => read_package(path),
        };
        let mut assembler = match kernel_path.map(load_kernel).transpose()? {
            Some(kernel) => Assembler::with_kernel(sources.clone(), kernel).map_err(convert_report)?,
            None => Assembler::new(sources.clone()),
        };
        for library in [CoreLibrary::default().package()].into_iter().chain(libraries.clone()) {
            assembler.link_package(library, Linkage::Dynamic).map_err(convert_report)?;
        }
        let text = read_text(path).with_context(|| format!("reading the program {}", path.display()))?;
        let source = sources.load(SourceLanguage::Masm, Uri::from(path), text);
        let package = assembler.assemble_program("program", source).map_err(convert_report)?.into();
        Ok(Self { package, libraries, sources })
    }
}
