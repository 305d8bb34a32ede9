//! No run destroys data, or claims more than it read and wrote.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use crate::commit::{ROOT, SAMPLE};
use crate::support::*;

const TREE: &[u8] = include_bytes!("../files/0.1.0/tree.npy");

fn terms(count: usize) -> Vec<u8> {
    npy("<u4", false, &format!("({count}, 4)"), &[1; 16].repeat(count))
}

/// Stops `child` as soon as it `is_ready`.
fn stop_once(child: &Child, is_ready: impl Fn() -> bool) {
    let state = || fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
    while !is_ready() {
        assert!(!state().contains(") Z "), "the program has ended");
    }
    signal(child, libc::SIGSTOP);
}

#[allow(unsafe_code, reason = "sending a signal")]
fn signal(child: &Child, signal: i32) {
    // SAFETY: it takes no pointer, and the child has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[test]
fn a_closed_pipe_is_a_quiet_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = finish(program("commit").stdout(writer), SAMPLE);
    assert_eq!((ran.status, ran.stderr.as_str()), (2, ""));
}

#[test]
fn an_output_whose_reader_leaves_is_an_error() {
    let folder = folder_with(&[("in.npy", &terms(1 << 14))]);
    shell("mkfifo out; head -c 10 out >/dev/null & hashmill commit in.npy -o out", &folder)
        .fails_with("cannot write out: Broken pipe");
}

#[test]
fn an_output_never_replaces_the_input() {
    let folder = folder_with(&[("in.npy", &terms(4))]);
    shell("ln in.npy hard; ln -s in.npy soft", &folder).success();
    let clashes =
        ["in.npy -o in.npy", "in.npy -o hard", "soft -o ./in.npy", "in.npy -o soft", "-o in.npy <in.npy"];
    for command in ["commit", "poly prefix-sum"] {
        for clash in clashes {
            shell(&format!("hashmill {command} {clash}"), &folder).fails_with("is the input");
        }
        shell(&format!("hashmill {command} in.npy -o new >>in.npy"), &folder)
            .fails_with("also standard output");
    }
    assert_eq!(fs::read(folder.path().join("in.npy")).unwrap(), terms(4));
}

#[test]
fn a_file_that_the_shell_opened_is_appended_to() {
    let folder = folder_with(&[("in.npy", &terms(1)), ("log", b"old")]);
    shell("hashmill commit in.npy -o /dev/stdout >>log", &folder)
        .fails_with("standard output is for the root");
    for output in ["/dev/stdout >>log", "/dev/fd/3 3>>log", "log >>log"] {
        shell(&format!("hashmill poly prefix-sum in.npy -o {output}"), &folder).success();
    }
    assert_eq!(fs::read(folder.path().join("log")).unwrap(), [&b"old"[..], &terms(1).repeat(3)].concat());
}

#[test]
fn a_dangling_link_gets_its_target() {
    let folder = folder_with(&[("in.npy", SAMPLE)]);
    let script = "umask 022; mkdir d; ln -s ../tree.npy d/link; hashmill commit in.npy -o d/link";
    assert_eq!(shell(script, &folder).success(), ROOT);
    let tree = folder.path().join("tree.npy");
    assert!(folder.path().join("d/link").is_symlink() && fs::read(&tree).unwrap()[128..] == TREE[128..]);
    assert_eq!(tree.metadata().unwrap().permissions().mode() & 0o777, 0o644);
    shell("ln -s loop loop; hashmill commit in.npy -o loop", &folder).fails_with("form a loop");
    shell("chmod 444 tree.npy; hashmill commit in.npy -o tree.npy", &folder).fails_with("read-only");
}

#[test]
fn a_failed_write_is_an_error_and_leaves_the_old_file() {
    run("commit -o /dev/full", SAMPLE).fails_with("No space left");
    let folder = folder_with(&[("in.npy", SAMPLE), ("tree.npy", b"old")]);
    // Files may have one block, and the tree needs more.
    shell("trap '' XFSZ; ulimit -f 1; hashmill commit in.npy -o tree.npy", &folder)
        .fails_with("cannot write tree.npy");
    assert_eq!(fs::read(folder.path().join("tree.npy")).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn an_interrupt_leaves_no_partial_file() {
    let folder = folder_with(&[("in.npy", &terms(1 << 21))]);
    let names = || folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut child =
        program("poly prefix-sum in.npy -o out.npy --device cpu").current_dir(&folder).spawn().unwrap();
    // Any second name is the hidden file, or on a busy machine the finished one.
    while names().count() == 1 {
        assert!(child.try_wait().unwrap().is_none() || names().count() > 1);
    }
    if child.try_wait().unwrap().is_none() {
        signal(&child, libc::SIGTERM);
    }
    let status = child.wait().unwrap();
    assert!(status.success() || status.signal() == Some(libc::SIGTERM));
    for name in names() {
        assert!(name == "in.npy" || name == "out.npy", "{name:?}");
        assert_eq!(folder.path().join(name).metadata().unwrap().len(), 128 + (16 << 21));
    }
}

#[test]
fn an_input_that_changes_during_a_commit_is_an_error() {
    let changes: [fn(&File); 2] =
        [|file| file.set_len(4096).unwrap(), |file| file.write_all_at(&[2], 1 << 20).unwrap()];
    for change in changes {
        let folder = folder_with(&[("in.npy", &terms(1 << 19))]);
        let arguments = "commit in.npy -o tree.npy --device cpu:scalar --threads 1";
        let mut child = program(arguments).current_dir(&folder).spawn().unwrap();
        // A million scalar permutations take far longer than noticing the map does.
        stop_once(&child, || {
            fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap().contains("in.npy")
        });
        change(&File::options().write(true).open(folder.path().join("in.npy")).unwrap());
        signal(&child, libc::SIGCONT);
        let mut message = String::new();
        child.stderr.take().unwrap().read_to_string(&mut message).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(message.starts_with("error: in.npy changed while it was being read"), "{message}");
        assert!(!folder.path().join("tree.npy").exists());
    }
}

#[test]
fn an_unwritable_standard_output_is_an_error() {
    for command in ["password -m 32", "algos", "completions bash"] {
        for redirection in ["1</dev/null", ">&-"] {
            shell(&format!("echo alpha | hashmill {command} {redirection}"), ".")
                .fails_with("not open for writing");
        }
    }
    for command in ["password -m 32", "algos", "devices", "completions bash", "--help", "--version"] {
        assert_eq!(shell(&format!("echo alpha | hashmill {command} >/dev/full"), ".").status, 2, "{command}");
    }
}

#[test]
fn an_output_path_that_names_a_directory_is_an_error() {
    let directory = folder_with(&[("in.npy", &terms(4))]);
    shell("ln -s new/ link", &directory).success();
    for path in ["new/", "new/.", "link"] {
        shell(&format!("hashmill poly prefix-sum in.npy -o {path}"), &directory).fails_with("is a directory");
    }
    assert!(!directory.path().join("new").exists());
}

#[test]
fn an_input_without_items_is_an_error() {
    for command in ["hash", "verify", "password", "audit"] {
        run(command, "").fails_with("has no items");
    }
}
