//! The file that a command reads, which must stay as it is while the command runs.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use crate::output::{is_standard, printable};

pub struct Input {
    pub file: File,
    /// What messages call it. It is safe to print.
    pub name: String,
    pub is_standard: bool,
    /// What a regular file was like when it was opened. A pipe has no such thing.
    opened: Option<Metadata>,
}

impl Input {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let is_standard = is_standard(path);
        let name = if is_standard { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let file = if is_standard { unbuffered_stdin() } else { File::open(path) };
        let file = file.with_context(|| format!("cannot read {name}"))?;
        let opened = file.metadata().ok().filter(Metadata::is_file);
        let input = Self { file, name, is_standard, opened };
        ensure!(
            !Handle::stdout().is_ok_and(|output| input.is(&output)),
            "{} is also standard output; send that to another file",
            input.name
        );
        Ok(input)
    }

    /// Its size, if it is a regular file.
    pub fn size(&self) -> Option<u64> {
        self.opened.as_ref().map(Metadata::len)
    }

    /// Whether a read would return without waiting, now or within `patience`. Outside Unix that cannot be
    /// asked of a pipe, and each read is answered before the next.
    #[allow(unsafe_code, reason = "a system call")]
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn is_ready_within(&self, patience: Duration) -> bool {
        #[cfg(unix)]
        if self.opened.is_none() {
            let fd = std::os::fd::AsRawFd::as_raw_fd(&self.file);
            let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one live request.
            return unsafe { libc::poll(&mut request, 1, patience.as_millis() as i32) } > 0;
        }
        self.opened.is_some()
    }

    /// Lets a pipe hold 1 MiB where it can, so that its writer goes on while a batch is hashed.
    #[allow(unsafe_code, reason = "a system call")]
    pub fn widen_pipe(&self) {
        #[cfg(target_os = "linux")]
        // SAFETY: it takes no pointer, and only fails on a file that is no pipe.
        unsafe {
            libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&self.file), libc::F_SETPIPE_SZ, 1 << 20);
        }
    }

    /// Whether `other` is the same regular file, under whatever name.
    pub fn is(&self, other: &Handle) -> bool {
        self.opened.is_some()
            && self.file.try_clone().and_then(Handle::from_file).is_ok_and(|this| this == *other)
    }

    /// Fails if the file was written to since it was opened: what was read may then be a mix of two
    /// versions.
    pub fn require_unchanged(&self) -> Result<()> {
        let Some(before) = &self.opened else { return Ok(()) };
        let now = self.file.metadata().with_context(|| format!("cannot read {}", self.name))?;
        ensure!(is_same_version(before, &now), "{}", self.change_message());
        Ok(())
    }

    pub fn change_message(&self) -> String {
        format!("{} changed while it was being read", self.name)
    }
}

fn is_same_version(before: &Metadata, now: &Metadata) -> bool {
    // A writer can set the time of modification back, but not that of the last status change. The
    // latter also moves when the file loses its name to a new one, which leaves our copy intact.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let changed = |file: &Metadata| (file.ctime(), file.ctime_nsec());
        if before.nlink() == now.nlink() && changed(before) != changed(now) {
            return false;
        }
    }
    before.len() == now.len() && before.modified().ok() == now.modified().ok()
}

/// Standard input without the process-wide buffer, which is never freed and so never wiped.
fn unbuffered_stdin() -> io::Result<File> {
    #[cfg(unix)]
    return Ok(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?.into());
    #[cfg(windows)]
    return Ok(std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned()?.into());
}
