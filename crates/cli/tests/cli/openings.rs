//! `hashmill verify-opening`.

use serde_json::{Value, json};

use crate::commit::{ROOT, SAMPLE};
use crate::items::lines;
use crate::support::*;

/// Row 17 of the sample, as 0.1.0 opened it.
const OPENING: &str = include_str!("../files/0.1.0/opening.json");

fn verify(root: &str, flags: &str, openings: &str) -> Run {
    finish(program(&format!("verify-opening {flags}")).args(["--root", root]), openings.as_bytes())
}

#[test]
fn what_0_1_0_wrote_is_still_read() {
    let pretty = format!("{:#}", OPENING.parse::<Value>().unwrap());
    assert_eq!(verify(ROOT, "--rows 32 --cols 7", &format!("{OPENING}{pretty}")).success(), "ok\nok\n");
    let (root, flags) =
        (run("commit --instance koalabear16", SAMPLE).success(), "--rows 32 --cols 7 --instance koalabear16");
    assert_eq!(
        verify(&root, flags, include_str!("../files/0.1.0/opening-koalabear16.json")).success(),
        "ok\n"
    );

    let (old, folder) = (include_bytes!("../files/0.1.0/tree.npy"), folder_with(&[]));
    finish(program("commit -o tree.npy").current_dir(&folder), SAMPLE).success();
    let new = std::fs::read(folder.path().join("tree.npy")).unwrap();
    assert_eq!(run("commit --open 1", old).success(), run("commit --open 1", new).success());
}

#[test]
fn every_opening_of_a_commit_verifies_in_either_encoding() {
    let matrix = bytes_of(&(1..=15).collect::<Vec<_>>());
    for flags in ["--cols 3 --instance babybear24", "--cols 3 --instance koalabear16 --montgomery"] {
        let root = run(&format!("commit {flags}"), &matrix).success().trim().replace(' ', ",");
        let openings = run(&format!("commit {flags} --open 0 --open 4 --json"), &matrix).success();
        let answers = verify(&root, &format!("{flags} --rows 5 --json"), &openings).success();
        assert_eq!(answers, "{\"line\":1,\"result\":\"ok\"}\n{\"line\":2,\"result\":\"ok\"}\n");
    }
}

#[test]
fn only_the_flags_give_the_root_and_the_shape() {
    let other_root = verify("1,2,3,4,5,6,7,8", "--rows 32 --cols 7", OPENING);
    assert_eq!((other_root.status, other_root.stdout.as_str()), (1, "mismatch\n"));
    assert_eq!(verify(ROOT, "--rows 64 --cols 7", OPENING).status, 2);

    let good: Value = OPENING.parse().unwrap();
    let changed = |change: fn(&mut Value)| {
        let mut opening = good.clone();
        change(&mut opening);
        opening
    };
    let forgeries = [
        changed(|opening| opening["row"] = json!(16)),
        changed(|opening| opening["values"][0] = json!(1)),
        changed(|opening| opening["values"].as_array_mut().unwrap().extend([json!(0), json!(0)])),
        changed(|opening| {
            opening["path"][0][0] = json!(opening["path"][0][0].as_u64().unwrap() + 2013265921)
        }),
        changed(|opening| opening["row"] = json!(17 + 32)),
        json!({ "root": good["root"] }),
    ];
    let ran = verify(ROOT, "--rows 32 --cols 7", &lines(&forgeries));
    let answers: Vec<_> = ran.stdout.lines().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!((ran.status, answers), (2, vec!["mismatch", "mismatch", "error", "error", "error", "error"]));
}

#[test]
fn bad_input_gets_one_message() {
    verify(ROOT, "--rows 32 --cols 7", "").fails_with("has no openings");
    verify(ROOT, "--rows 32 --cols 7", &run("commit --open 1", SAMPLE).success()).fails_with("--json");
    verify("1,2,3", "--rows 32 --cols 7", OPENING).fails_with("8 integers");
    verify("1,2,3,4,5,6,7,2013265921", "--rows 32 --cols 7", OPENING).fails_with("outside the field");
}
