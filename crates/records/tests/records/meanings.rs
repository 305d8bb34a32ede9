//! What stored hashes, passwords and shares mean.

use std::sync::Arc;

use base64ct::{Base64, Encoding};
use hashmill::argon2::{Params, Phc};
use hashmill::{Engine, Target};
use hashmill_records::{
    Datum, Format, Key, Options, Prefix, Record, RecordError, Records, Task, parse_stored_hash,
};
use serde_json::json;

use crate::support::*;

#[test]
fn every_framework_s_prefix_and_padding_is_read() {
    let prefixes = [
        "argon2",
        "{argon2}",
        "{argon2@SpringSecurity_v5_8}",
        "{ARGON2ID}",
        "{ARGON2}",
        "{CRYPT}",
        " ",
        "3|",
        "argon2:",
        "V2",
    ];
    let encoded = [
        format!("{PHC}\0\0\0"),
        format!("argon2{PHC}   "),
        format!("{{ARGON2ID.b64}}{}", Base64::encode_string(PHC.as_bytes())),
        format!("{{ARGON2}}{}", Base64::encode_string(PHC.as_bytes())),
        format!("{{ARGON2ID.HEX}}{}", const_hex::encode(PHC)),
        format!("\\x{}0000", const_hex::encode(PHC)),
    ];
    for stored in prefixes.map(|prefix| format!("{prefix}{PHC}")).iter().chain(&encoded) {
        assert_eq!(parse_stored_hash(stored).unwrap().to_string(), PHC);
        assert_eq!(inputs(stored, Options::new(Task::Audit)), [""], "{stored}");
    }
    let phc: Phc = PHC.parse().unwrap();
    let written =
        ["django", "spring", "dovecot", "openldap"].map(|name| name.parse::<Prefix>().unwrap().apply(&phc));
    assert_eq!(
        written,
        ["argon2", "{argon2}", "{ARGON2ID}", "{ARGON2}"].map(|prefix| format!("{prefix}{PHC}"))
    );
}

#[test]
fn other_schemes_and_disabled_accounts_are_named() {
    let digest = "Xk3".repeat(11);
    for (prefix, scheme) in [
        ("{bcrypt}$2a$10$", "bcrypt"),
        ("bcrypt_sha256$$2b$12$", "bcrypt"),
        ("pbkdf2_sha256$1$x$", "PBKDF2"),
        ("{CRYPT}$6$x$", "crypt"),
        ("md5$x$", "MD5"),
        ("$future$x$", "another scheme"),
    ] {
        assert_eq!(
            parse_stored_hash(&format!("{prefix}{digest}")).unwrap_err(),
            RecordError::OtherScheme(scheme)
        );
    }
    for stored in [String::new(), "*".into(), format!("!{PHC}"), format!("!{}", "aB3x".repeat(10))] {
        assert_eq!(parse_stored_hash(&stored).unwrap_err(), RecordError::Disabled);
    }
    assert!(matches!(parse_stored_hash(&PHC[..50]), Err(RecordError::Item(_))));
}

#[test]
fn a_hash_in_separate_fields_verifies() {
    let (salt, tag) = ("qMdBB+ZssOSys/TVjYLKYw==", "PG9bqmcvn3SGRe54UgGNrkzSwpOkCuD6qeV5+XN1V3s=");
    let [hex_salt, hex_tag] = [salt, tag].map(|text| const_hex::encode(Base64::decode_vec(text).unwrap()));
    let parts = |salt: &str, tag: &str| {
        json!({
            "algo": "argon2id", "password": "e52irqw3d", "salt": salt, "hash": tag,
            "m": 2.56e2, "t": "2", "p": 1, "x": 0,
        })
    };
    let settings = json!({
        "hashLength": ["32"], "memory": ["256"], "type": ["id"], "version": ["1.3"], "parallelism": ["1"],
    });
    let credential = json!({ "hashIterations": 2, "algorithm": "argon2", "additionalParameters": settings });
    let secret = json!({ "value": tag, "salt": salt });
    let records = [
        parts(salt, tag),
        parts(&hex_salt, &hex_tag),
        json!({ "password": "e52irqw3d", "secret_data": secret, "credential_data": credential }),
        json!({
            "password": "e52irqw3d", "secretData": secret.to_string(), "credentialData": credential.to_string(),
        }),
        json!({ "password": "e52irqw3d", "hash": PHC }),
        json!({ "input": const_hex::encode("e52irqw3d"), "phc": PHC, "version": 7, "difficulty": null }),
    ];
    let engine = Engine::on("cpu").unwrap();
    let verdict =
        |record: Record<'_>| format!("{:?}", engine.verify(&[record.entry.unwrap().claim().unwrap()]));
    for record in records.map(|record| record.to_string()) {
        let expected = format!("{:?}", [Ok::<_, ()>(())]);
        assert_eq!(read_with(record.as_bytes(), Options::new(Task::Verify), verdict), [expected], "{record}");
        let stored = |record: Record<'_>| const_hex::encode(record.entry.unwrap().hash.unwrap());
        assert_eq!(read_with(record.as_bytes(), Options::new(Task::Audit), stored), [hex_tag.as_str()]);
    }
    let mistyped = parts(&hex_salt, &hex_tag.replacen('3', "z", 1)).to_string();
    assert_refused(mistyped, Options::new(Task::Verify), "`hash` is not hex");
}

#[test]
fn a_password_that_is_damaged_or_ambiguous_is_refused() {
    let cases: [(Vec<u8>, Format, &str); 19] = [
        (b"\xff\xfea\0\0\xd8\n\0".into(), Format::Lines, "U+FFFD"),
        ("\u{feff}\u{feff}a\n".into(), Format::Lines, "byte-order mark"),
        (b"\xff\xfehunter22\n".into(), Format::Lines, "U+FFFD"),
        (b"gr\xf6\xdfe\n".into(), Format::Lines, "not UTF-8"),
        (b"a\rb\r".into(), Format::Lines, "carriage return"),
        (br#"{"password":"\ud800"}"#.into(), Format::JsonLines, "not UTF-8 text"),
        (br#"{"password":null}"#.into(), Format::JsonLines, "empty or null"),
        (br#"{"password":7}"#.into(), Format::JsonLines, "wrong type"),
        (br#"{"algo":"cn/0","input":"00"}"#.into(), Format::JsonLines, "proof of work"),
        (format!("id,password\n1,\"argon2{PHC}\"").into(), Format::Csv, "a stored hash already"),
        (b"id,password\n1,\n".into(), Format::Csv, "empty or null"),
        (b"id,password\n1,\\N\n".into(), Format::Csv, "empty or null"),
        (b"id,password\n1,#NAME?\n".into(), Format::Csv, "spreadsheet"),
        (b"id;password\n1;1,23457E+15\n".into(), Format::Csv, "spreadsheet"),
        (b"id,password\n1,a\\\\b\n".into(), Format::Csv, "own escapes"),
        (b"\"id\",\"password\"\n1,\"a\\\\b\"\n".into(), Format::Csv, "own escapes"),
        (b"id, password\n1, \"ab\"\n".into(), Format::Csv, "a space or a quote"),
        (b"id\tpassword\n1\ta\\\\b\n".into(), Format::Tsv, "own escapes"),
        (b"id\tpassword\n1\t\"ab\"\n".into(), Format::Tsv, "own escapes"),
    ];
    for (file, format, cause) in cases {
        assert_refused(file, for_passwords(format), cause);
    }
    assert_eq!(inputs("id,password,input\n2,,0x\n3,,ff\n", for_passwords(Format::Csv)), ["", "\u{fffd}"]);
}

#[test]
fn odd_passwords_are_still_passwords() {
    let passwords =
        ["password", "上海密码", "ਸਤਿ ਸ੍ਰੀ", "{braces}", "[1]", "a,b", "$argon2", " a ", "e\u{301}"];
    let guessed = || options(Task::Password(Params::default()), None);
    assert_eq!(inputs(passwords.join("\n"), guessed()), passwords);
    assert_eq!(inputs(utf16(&passwords.join("\r\n")), guessed()), passwords);
    let late = "a\n".repeat(5000) + r#"{"password":"b"}"#;
    assert_eq!(inputs(&late, guessed()).last().unwrap(), "fatal: this looks like JSON Lines");
    assert_eq!(inputs(&late, for_passwords(Format::Lines)).len(), 5001);
}

#[test]
fn nothing_that_a_share_claims_goes_unchecked() {
    let share = |rest: &str| format!(r#"{{"algo":"cn/0","input":"00",{rest}}}"#);
    let refused = [
        (r#""hash":"00","difficulty":null"#, "`difficulty` is null"),
        (r#""hash":"00","target":null"#, "`target` is null"),
        (r#""hash":null,"difficulty":1"#, "`hash` is null"),
        (r#""hash":"00","difficulty":"NaN""#, "must be a positive"),
        (r#""hash":"00","dificulty":1"#, "field 4 has an unknown name"),
        (r#""hash":"00","difficulty":1,"Difficulty":2"#, "duplicate field `difficulty`"),
    ];
    for (rest, cause) in refused {
        assert_refused(share(rest), Options::new(Task::Verify), cause);
    }
    assert_eq!(inputs(share(r#""difficulty":null,"target":"ffffffff""#), Options::new(Task::Verify)), ["\0"]);
    assert_refused(share(r#""difficulty":1"#), Options::new(Task::Hash), "checked only when verifying");
    let tables = [
        ("algo,input,hash,difficulty\ncn/0,00,00,\n", "`difficulty` is null or empty"),
        ("algo;input;hash;difficulty\ncn/0;00;00;10.000\n", "may mark thousands"),
        ("algo,input,hash,diff\ncn/0,00,00,1\ncn/0,00,00,1\n", "in the header, field 4"),
        ("algo,input,hash,diff,password\ncn/0,00,00,1,\n", "line 2: field 4"),
    ];
    for (table, cause) in tables {
        assert_refused(table, options(Task::Verify, Some(Format::Csv)), cause);
    }
}

#[test]
fn data_follow_the_rules_of_files() {
    let difficulties = [Datum::Whole(9), Datum::Float(9.0), Datum::Float(f64::NAN), Datum::Other];
    let share = |index: usize| {
        let input = if index == 0 { Datum::Bytes(&[1, 255]) } else { Datum::Text("01ff") };
        [(Key::Algo, Datum::Text("cn/0")), (Key::Input, input), (Key::Difficulty, difficulties[index])]
            .into_iter()
    };
    let records = Records::from_data(&Arc::new(Options::new(Task::Verify)), 4, share);
    let found: Vec<_> =
        records.iter().map(|record| record.entry.map(|entry| (entry.item.input, entry.target))).collect();
    let good = Ok((&[1, 255][..], Target::cryptonote_difficulty(9).ok()));
    assert_eq!(found[..3], [good, good, Err(&RecordError::Null(Key::Difficulty))]);
    assert_eq!(found[3], Err(&RecordError::WrongType(Key::Difficulty)));
}

#[test]
fn a_mapped_key_must_be_in_each_record() {
    let mut options = Options::new(Task::Verify);
    options.columns.rename(Key::Difficulty, "diff").unwrap();
    assert_eq!(inputs(r#"{"algo":"cn/0","input":"61","hash":"00","diff":1}"#, options.clone()), ["a"]);
    assert_refused(r#"{"algo":"cn/0","input":"61","hash":"00"}"#, options, "name given for `difficulty`");
}

#[test]
fn a_share_s_hash_may_be_any_bytea() {
    let table = format!("algo,input,hash\ncn/0,61,\\x24{}\n", "00".repeat(31));
    assert_eq!(inputs(table, options(Task::Verify, Some(Format::Csv))), ["a"]);
}
