//! `hash`, `verify`, `password`, `search`, `algos` and `tune`.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::*;

const ARGON2: &str = include_str!("../../../hashmill/tests/vectors/argon2.jsonl");
pub const BASTION: &str = include_str!("../../../hashmill/tests/vectors/bastion.jsonl");
pub const PHC: &str = include_str!("../../../hashmill/tests/vectors/argon2-phc.jsonl");
const CRYPTONIGHT: &str = include_str!("../../../hashmill/tests/vectors/cryptonight.jsonl");

/// A known answer of a quick algorithm: its input and hash in hex.
pub fn upx2() -> (String, String) {
    let vector: Value =
        serde_json::from_str(CRYPTONIGHT.lines().find(|line| line.contains("upx2")).unwrap()).unwrap();
    (vector["input"].as_str().unwrap().into(), vector["hash"].as_str().unwrap().into())
}

pub fn lines(items: &[Value]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}

#[test]
fn every_known_answer_verifies_in_one_mixed_file() {
    let all = [ARGON2, PHC, CRYPTONIGHT, BASTION, include_str!("../../../../samples/items.jsonl")].concat();
    assert_eq!(run("verify --device cpu", &all).success(), "ok\n".repeat(all.lines().count()));
}

#[test]
fn lines_as_people_save_them_give_the_same_hash() {
    let (input, hash) = upx2();
    let upper = input.to_uppercase();
    let text = format!(
        "\u{feff}{input}\r\n\r\n  0x{upper}\t\n \n{}\n0X{input}",
        json!({ "algo": "CN/UPX2", "input": upper, "height": "none" })
    );
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        assert_eq!(run("hash -a cryptonight-upx/2", bytes).success(), format!("{hash}\n").repeat(4));
    }
}

#[test]
fn a_bad_item_gets_its_line_and_cause_and_spoils_no_other() {
    let (input, hash) = upx2();
    let argon2 = |key: &str, value: Value| {
        let mut item =
            json!({ "algo": "argon2id", "input": "", "salt": "0011223344556677", "m": 8, "t": 1, "p": 1 });
        item[key] = value;
        item.to_string()
    };
    let cases = [
        ("abc".into(), "odd number of hex digits"),
        ("00\r00".into(), "bare CR"),
        ("0g".into(), "digit 2"),
        ("{\"input\":".into(), "bad JSON"),
        ("{\"input\":\"\",\"input\":\"00\"}".into(), "duplicate field `input`"),
        (argon2("secrte", json!("00")), "has an unknown name; correct it"),
        (argon2("\u{1b}[2J\u{9b}", json!(0)), "field 1 has an unknown name"),
        (argon2("m", json!(67108864)), "--max-argon2-memory raises it"),
        (argon2("t", json!(4294967295u32)), "--max-argon2-work raises it"),
        (argon2("p", json!(-1)), "`p` must be a whole number"),
        (argon2("salt", Value::Null), "`salt` is missing"),
        (argon2("algo", json!("cn/0")), "`salt` does not go with cn/0"),
        (argon2("algo", json!("rx/0")), "`algo` is not a known algorithm"),
        (json!({ "algo": "cn/r", "input": "" }).to_string(), "needs the block's height"),
        (json!({ "algo": "cn/1", "input": "00" }).to_string(), "at least 43 bytes"),
        ("00".repeat(300), "longer than 500 bytes; --max-line"),
    ];
    let text: String = cases.iter().map(|(line, _)| format!("{line}\n{input}\n")).collect();
    let ran = run("hash -a cn/upx2 --max-line 500", [text.as_bytes(), b"\xff\n"].concat());
    let answers: Vec<&str> = ran.stdout.lines().collect();
    assert_eq!((ran.status, answers.len()), (2, 2 * cases.len() + 1));
    for (index, (_, cause)) in cases.iter().enumerate() {
        let (error, start) = (answers[2 * index], format!("error: line {}: ", 2 * index + 1));
        assert!(
            error.starts_with(&start) && error.contains(cause) && answers[2 * index + 1] == hash,
            "{error}"
        );
    }
    assert!(answers[answers.len() - 1].contains("not UTF-8 text"));
    assert_eq!(run("hash --max-argon2-memory 7KiB", argon2("m", json!(8))).status, 2);
}

#[test]
fn verify_keeps_its_four_answers_apart() {
    let (input, hash) = upx2();
    let top = u64::from_str_radix(&hash[48..], 16).unwrap().swap_bytes();
    let target = |limit: u64| format!("{:016x}", limit.swap_bytes());
    let items = [
        json!({ "input": input, "hash": hash, "difficulty": 1, "id": ["a", 1] }),
        json!({ "input": input, "hash": hash, "target": target(top + 1) }),
        json!({ "input": input, "hash": hash, "target": target(top) }),
        json!({ "input": "", "hash": hash, "difficulty": "1" }),
        json!({ "input": input, "hash": "00", "id": 7 }),
        json!({ "input": input }),
    ];
    let statuses = [2, 4, 5].map(|count| run("verify -a cn/upx2", lines(&items[..count])).status);
    assert_eq!(statuses, [0, 1, 2]);
    assert_eq!(run("verify -a cn/upx2", lines(&items[..4])).stdout, "ok\nok\nlow-difficulty\nmismatch\n");
    let answers: Vec<Value> = run("verify -a cn/upx2 --json", lines(&items))
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let reached = u64::MAX / (top + 1);
    assert_eq!(
        answers[0],
        json!({ "line": 1, "id": ["a", 1], "result": "ok", "hash": hash, "difficulty": reached })
    );
    assert_eq!(answers[4], json!({ "line": 5, "id": 7, "error": "a hash of cn/upx2 has 32 bytes, not 1" }));
    assert!(answers[5]["error"].as_str().unwrap().contains("no `hash`"));
}

#[test]
fn passwords_round_trip_and_are_never_printed() {
    let passwords = [" two words ", "!QAZ2wsx", "пароль", "same", "same"];
    let stored = run("password -m 64 -v", passwords.join("\r\n"));
    let strings: Vec<&str> = stored.stdout.lines().collect();
    assert!(
        strings.len() == 5
            && strings[3] != strings[4]
            && strings[0].starts_with("$argon2id$v=19$m=64,t=3,p=4$")
    );
    let items: Vec<Value> = strings
        .iter()
        .zip(passwords)
        .map(|(phc, password)| json!({ "phc": phc, "password": password }))
        .collect();
    assert_eq!(run("verify", lines(&items)).success(), "ok\n".repeat(5));
    assert!(run("password", "x").success().starts_with("$argon2id$v=19$m=65536,t=3,p=4$"));

    let misplaced = [
        json!({ "phc": "90210", "password": strings[0] }),
        json!({ "phc": strings[0], "password": 90210 }),
        json!({ "input": "90210x", "algo": "cn/0" }),
        json!(90210),
        json!({ "algo": "90210", "input": "00", "hash": "00" }),
        json!({ "algo": "cn/0", "input": "00", "hash": "00", "90210": 1 }),
    ];
    let refused = run("verify -v", lines(&misplaced));
    assert!(
        refused.stdout.matches("error: ").count() == 6 && !format!("{refused:?}").contains("90210"),
        "{refused:?}"
    );
}

#[test]
fn an_item_sent_down_a_pipe_is_answered_while_the_pipe_is_open() {
    let (input, hash) = upx2();
    let mut child = program("hash -a cn/upx2").spawn().unwrap();
    let (mut stdin, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    // The second write ends in the middle of a line.
    for text in [format!("{input}\n"), format!("{input}\n00"), "\n".into()] {
        stdin.write_all(text.as_bytes()).unwrap();
        assert_eq!(answers.next().unwrap().unwrap() == hash, text.len() > 1);
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn search_prints_every_hit_ascending() {
    let (input, hash) = upx2();
    let nonce = u32::from_str_radix(&input[78..86], 16).unwrap().swap_bytes();
    let search = |rest: String| run(&format!("search -a cn/upx2 --blob {input} {rest}"), "");
    let printed = search(format!("--difficulty 1 --start {} --count 300", nonce - 100)).success();
    let nonces = printed.lines().map(|line| line.split_once(' ').unwrap().0.parse::<u32>().unwrap());
    assert!(nonces.eq(nonce - 100..nonce + 200) && printed.contains(&format!("{nonce} {hash}\n")));
    assert_eq!(search("--target ffffffff --start 4294967294".into()).success().lines().count(), 2);
    assert_eq!(
        search("--target 01000000 --count 5".into()),
        Run { status: 1, stdout: String::new(), stderr: String::new() }
    );
    search("--difficulty 1 --start 4294967295 --count 2".into()).fails_with("pass 2^32");
    search("--difficulty 1.5".into()).fails_with("whole number");
    search("--target 00000000".into()).fails_with("zero");
    run(&format!("search -a cn/r --blob {input} --difficulty 1"), "").fails_with("height");
}

#[test]
fn algos_lists_aliases_and_tune_remembers() {
    let listed: Vec<Value> =
        run("algos --json", "").success().lines().map(|line| line.parse().unwrap()).collect();
    assert!(listed.contains(
        &json!({ "name": "cn/r", "aliases": ["cryptonight/r", "cryptonight_r"], "memory": 2 << 20 })
    ));
    let cache = tempfile::tempdir().unwrap();
    let tuned = finish(
        set_cache(&mut program("tune -a argon2id/64k-t1-p1 --device cpu --seconds 0.01"), cache.path()),
        b"",
    );
    assert!(tuned.success().contains(" H/s") && cache.path().read_dir().unwrap().count() == 1);
}
