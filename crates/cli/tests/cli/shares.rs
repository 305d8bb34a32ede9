//! What a pool learns from `verify`.

use serde_json::{Value, json};

use crate::items::{BASTION, lines, upx2};
use crate::support::*;

#[test]
fn a_share_gets_its_real_hash_and_the_difficulty_that_it_reached() {
    let (input, hash) = upx2();
    let header: Value = BASTION.lines().next().unwrap().parse().unwrap();
    for share in [json!({ "algo": "cn/upx2", "input": input, "hash": hash }), header] {
        let with = |key: &str, value: Value| {
            let mut changed = json!({ "algo": share["algo"], "input": share["input"] });
            changed[key] = value;
            changed
        };
        let answer: Value =
            run("verify --json", with("hash", json!("00".repeat(32))).to_string()).stdout.parse().unwrap();
        assert!(answer["result"] == "mismatch" && answer["hash"] == share["hash"], "{answer}");
        let reached = &answer["difficulty"];
        let higher =
            reached.as_u64().map_or(json!(reached.as_f64().unwrap() * 1.000001), |whole| json!(whole + 1));
        let unclaimed = [with("difficulty", reached.clone()), with("difficulty", higher)];
        assert_eq!(run("verify", lines(&unclaimed)).stdout, "ok\nlow-difficulty\n");
    }
}

#[test]
fn the_hash_of_a_password_is_never_shown() {
    let record = include_str!("../../../../samples/items.jsonl").lines().next().unwrap().replace("e52", "");
    assert_eq!(run("verify --json", record).stdout, "{\"line\":1,\"result\":\"mismatch\"}\n");
}

#[test]
fn success_means_that_something_was_checked() {
    let (input, hash) = upx2();
    let unchecked =
        run("verify -a cn/upx2", json!({ "input": input, "hash": hash, "difficulty": null }).to_string());
    assert!(unchecked.status == 2 && unchecked.stdout.contains("`difficulty` is null"));
    assert_eq!(run("hash -a cn/upx2", json!({ "input": input, "difficulty": 5 }).to_string()).status, 2);
    for (flags, nothing) in
        [("", ""), ("", "\n \n"), ("--format json", "[]"), ("--format csv", "input,hash\n")]
    {
        run(&format!("verify {flags}"), nothing).fails_with("has no items");
    }
}

#[test]
fn a_table_of_shares_has_no_unused_column() {
    let (input, hash) = upx2();
    let table = format!("Worker,Blob,Hash,Difficulty,Time\nrig,{input},{hash},1.0,12:00\n");
    let verify =
        |flags: &str| run(&format!("verify -a cn/upx2 --format csv --column input=blob {flags}"), &table);
    verify("--column id=worker").fails_with("field 5 has an unknown name");
    assert_eq!(verify("--ignore worker,time").success(), "ok\n");
}
