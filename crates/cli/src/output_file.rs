//! Output files, which appear whole or not at all and never take the place of the input.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::input::Input;
use crate::output::is_standard;
use crate::signals::defer_interrupts;

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// Where `-o` points.
pub struct OutputFile {
    name: String,
    target: Target,
}

enum Target {
    /// Standard output, by any of its names.
    Standard,
    /// A pipe, a device, or a file that the shell has opened for us. It is appended to.
    Stream(PathBuf),
    /// A regular file or a free name, with all links followed. It is replaced in one step.
    File(PathBuf),
}

impl OutputFile {
    /// Checks `path` before any work is done. Nothing is created yet.
    pub fn new(path: &Path, input: &Input) -> Result<Self> {
        let name = path.display().to_string();
        if is_standard(path) {
            return Ok(Self { name, target: Target::Standard });
        }
        // Only a regular file is opened to identify it, since opening a pipe would wait.
        let existing = path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        ensure!(
            !existing.as_ref().is_some_and(|file| input.is(file)),
            "{name} is the input; give -o another file"
        );
        let target = match existing.is_some() && existing == Handle::stdout().ok() {
            true => Target::Standard,
            false => Target::of(path).with_context(|| format!("cannot write {name}"))?,
        };
        Ok(Self { name, target })
    }

    pub fn is_standard(&self) -> bool {
        matches!(self.target, Target::Standard)
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let written = match &self.target {
            Target::Standard => return Ok(buffered(io::stdout().lock(), write)?),
            Target::Stream(path) => {
                File::options().append(true).open(path).and_then(|stream| buffered(stream, write))
            }
            Target::File(path) => replace(path, write),
        };
        written.with_context(|| format!("cannot write {}", self.name))
    }
}

impl Target {
    /// Follows links one at a time. `canonicalize` would fail on a link to a file that does not exist
    /// yet, and would go through `/dev/stdout` to whatever file is behind it.
    fn of(path: &Path) -> io::Result<Self> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            // `Path` drops a trailing `/` or `/.`, either of which names a directory.
            let ends_with =
                |name: &OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
            if !path.file_name().is_some_and(ends_with) {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            path = std::path::absolute(path)?;
            let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?.canonicalize()?;
            if folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd") {
                return Ok(if path.ends_with("1") { Self::Standard } else { Self::Stream(path) });
            }
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
                Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(path)),
                // Renaming over a file asks only the folder, so the file's own protection is checked here.
                Ok(found) if found.permissions().readonly() => {
                    return Err(io::Error::other("it is read-only"));
                }
                _ => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }
}

fn buffered(sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 20, sink);
    write(&mut sink).and_then(|()| sink.flush())
}

/// The new file has a hidden name for a moment on Linux, and all along on systems without unnamed
/// files. An interrupt therefore waits until that file is removed or in its place.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    defer_interrupts(|is_interrupted| {
        let mut file = AtomicWriteFile::open(path)?;
        buffered(Interruptible { file: &mut file, is_interrupted }, write)?;
        file.commit()
    })
}

/// Fails every write after an interrupt.
struct Interruptible<'a> {
    file: &'a mut AtomicWriteFile,
    is_interrupted: &'a dyn Fn() -> bool,
}

impl Interruptible<'_> {
    fn check(&self) -> io::Result<()> {
        if (self.is_interrupted)() { Err(io::Error::other("interrupted")) } else { Ok(()) }
    }
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check().and_then(|()| self.file.write(bytes))
    }

    /// Waiting for the disk is the longest step, so an interrupt during it still keeps the old file.
    fn flush(&mut self) -> io::Result<()> {
        self.file.sync_data().and_then(|()| self.check())
    }
}
