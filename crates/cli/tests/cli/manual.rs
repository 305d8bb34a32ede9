//! Every `hashmill` command in the manual's examples, on files like those that they name.

use std::path::Path;

use crate::support::{bytes_of, folder_with, npy, shell};

/// Stands in for the program. A miner only says what it would do, long measurements are cut short, and a named
/// GPU becomes the CPU.
const WRAPPER: &str = r#"hashmill() {
    for word; do shift; case $word in cuda:*) word=cpu;; --dry-run) continue;; esac; set -- "$@" "$word"; done
    case $1 in
        mine) command hashmill "$@" --dry-run;;
        bench) command hashmill "$@" --list;;
        tune) command hashmill "$@" --device cpu --threads 1 --seconds 0.001;;
        *) command hashmill "$@";;
    esac
}"#;

/// The lines of a page's blocks in `language`.
fn lines_in<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
    blocks.flat_map(str::lines).filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_manual_s_commands_work() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (words, header) = (bytes_of(&(1..=256).collect::<Vec<_>>()), "07".repeat(80));
    let elements = npy("<u4", false, "(64, 4)", &words);
    let stored = "argon2$argon2id$v=19$m=19456,t=2,p=1$TjfAqjCWfObLOfwyWc2s+g$1OZDEttktdyAEkOKe38YjG9v9TBKdZjGrD4F/r6pW9k";
    let folder = folder_with(&[
        ("trace.npy", &std::fs::read(repository.join("samples/trace.npy")).unwrap()),
        ("trace.bin", &words),
        ("trace64.npy", &npy("<u8", false, "(32, 4)", &words)),
        ("f64.npy", &npy("<u8", false, "(64, 2)", &words)),
        ("coefficients.npy", &elements),
        ("terms.npy", &elements),
        ("f.npy", &elements),
        ("blobs.txt", header.as_bytes()),
        ("headers.txt", header.as_bytes()),
        (
            "shares.jsonl",
            format!(r#"{{"algo":"bastion","input":"{header}","target":"{}"}}"#, "f".repeat(64)).as_bytes(),
        ),
        ("auth_user.csv", format!("id,password\n1,\"{stored}\"\n").as_bytes()),
        ("dumpdata.json", format!(r#"[{{"pk":1,"fields":{{"password":"{stored}"}}}}]"#).as_bytes()),
        ("config.json", br#"{"pools":[{"url":"pool.example:3333","algo":"cn/r","user":"WALLET"}]}"#),
    ]);
    std::os::unix::fs::symlink(repository.join("samples"), folder.path().join("samples")).unwrap();
    let root = shell("hashmill commit trace.npy", &folder).success();
    let setting = format!(
        "{WRAPPER}\nunset HASHMILL_TEST_CACHE; export HASHMILL_CACHE=cache; BLOB={header} HEADER={header} ROOT='{}'",
        root.trim()
    );

    let pages = std::fs::read_dir(repository.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for path in pages
        .chain([repository.join("README.md")])
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
    {
        let page = std::fs::read_to_string(&path).unwrap();
        let is_ours = |line: &&str| line.split(' ').find(|word| !word.contains('=')) == Some("hashmill");
        for command in lines_in(&page, "sh\n").into_iter().filter(is_ours) {
            let run = shell(&format!("{setting}\n{command}"), &folder);
            // An audit of the samples finds weak hashes.
            let expected = i32::from(
                command.starts_with("hashmill audit") && command.contains("samples/")
                    || command.contains("dumpdata"),
            );
            assert_eq!(run.status, expected, "{command} in {}: {run:?}", path.display());
            count += 1;
        }
        for example in lines_in(&page, "console\n").join("\n").split("$ ").skip(1) {
            let (command, answer) = example.split_once('\n').unwrap();
            assert_eq!(shell(command, &folder).success().trim(), answer.trim());
        }
    }
    assert!(count > 30);
}
