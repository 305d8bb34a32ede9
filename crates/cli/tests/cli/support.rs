//! Running the program.

use std::io::Write;
use std::process::{Command, Stdio};

#[derive(Debug, PartialEq)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The program, with arguments that are separated by spaces.
pub fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hashmill"));
    command.args(arguments.split_whitespace()).env_remove("HASHMILL_DEVICE");
    piped(&mut command);
    command
}

/// Makes `command` use the cache in `directory`, which unlike the tests' shared one also stores tuned settings.
pub fn set_cache(command: &mut Command, directory: impl AsRef<std::ffi::OsStr>) -> &mut Command {
    command.env_remove("HASHMILL_TEST_CACHE").env("HASHMILL_CACHE", directory)
}

pub fn piped(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

pub fn finish(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The program may end without reading.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

/// Runs a line of `sh` in `folder`, with the program on the path.
pub fn shell(script: &str, folder: impl AsRef<std::path::Path>) -> Run {
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_hashmill")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("PATH='{}':$PATH; {script}", programs.display())]).current_dir(folder);
    finish(piped(&mut shell), b"")
}

/// A new folder with these files in it.
pub fn folder_with(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

pub fn run(arguments: &str, input: impl AsRef<[u8]>) -> Run {
    finish(&mut program(arguments), input.as_ref())
}

impl Run {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (0, ""), "{}", self.stdout);
        self.stdout
    }

    #[track_caller]
    pub fn fails_with(self, cause: &str) {
        assert!(self.status == 2 && self.stdout.is_empty() && self.stderr.contains(cause), "{self:?}");
    }
}

/// A `.npy` file as NumPy writes it.
pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn integers(line: &str) -> Vec<u32> {
    line.split_whitespace().map(|number| number.parse().unwrap()).collect()
}
