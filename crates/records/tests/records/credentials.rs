//! Only a real password becomes a credential.

use std::sync::Arc;

use hashmill::argon2::credential::CredentialError;
use hashmill_records::{
    Datum, Format, Key, PasswordFault, Record, RecordError, Records, Task, check_password,
};
use serde_json::json;

use crate::support::*;

/// Values that are not passwords, each with the expected error.
fn list_non_passwords() -> Vec<(String, PasswordFault)> {
    let digest = "Xk3".repeat(11);
    let stored_hashes = [
        PHC.into(),
        PHC[..40].into(),
        format!("argon2{PHC}  "),
        format!("3|{PHC}"),
        format!("argon2:{PHC}"),
        format!("V2{PHC}"),
        format!("$P${digest}"),
        format!("$wp$2y$10${digest}"),
        format!("!$6$salt${digest}"),
        format!("$future-scheme$n=1${digest}"),
        format!("md5$salt${digest}"),
        format!("pbkdf2:sha256:600000$salt${digest}"),
        format!("bcrypt_sha256$$2b$12${digest}"),
        format!("{{SSHA}}{digest}="),
        format!("AQAAAAIAAYagAAAAE{digest}{digest}=="),
        format!("*{}", "A0".repeat(20)),
        format!("\\x{}", const_hex::encode(PHC)),
    ];
    let markers = ["!".into(), "*".into(), "!!".into(), format!("!{}", "aB3x".repeat(10))];
    let nulls = ["NULL", "null", "\\N", "NA", "nan", "None"].map(String::from);
    let blanks = ["", "  "].map(String::from);
    (stored_hashes.into_iter().map(|value| (value, PasswordFault::Credential(CredentialError::StoredHash))))
        .chain(markers.map(|value| (value, PasswordFault::Credential(CredentialError::Disabled))))
        .chain(nulls.map(|value| (value, PasswordFault::Credential(CredentialError::Null))))
        .chain(blanks.map(|value| (value, PasswordFault::Credential(CredentialError::Empty))))
        .collect()
}

#[test]
fn check_password_rejects_blanks_nulls_markers_and_stored_hashes() {
    for (value, expected) in list_non_passwords() {
        assert_eq!(check_password(value.as_bytes()), Err(expected), "{value:?}");
    }
}

#[test]
fn check_password_accepts_passwords_that_resemble_them() {
    let passwords = [
        "!QAZ2wsx",
        "Nullify",
        "$up3r$ecret",
        "pa$$word",
        "$uper$ecret-with-a-long-tail!",
        "dollars$and-then-a-very-long-passphrase",
        "Tr$x$0123456789abcdefghijklmnop",
        "{braces}",
        "5f4dcc3b5aa765d61d8327deb882cf99",
        "correct horse battery staple",
    ];
    for password in passwords {
        assert_eq!(check_password(password.as_bytes()), Ok(()), "{password}");
    }
    assert_eq!(check_password(b"\xff\0"), Ok(()));
}

#[test]
fn no_format_turns_a_non_password_into_a_credential() {
    for (value, fault) in list_non_passwords() {
        let object = json!({ "password": value });
        for (format, file) in [
            (Format::Lines, format!("{value}\n")),
            (Format::JsonLines, object.to_string()),
            (Format::Json, json!([value]).to_string()),
            (Format::Json, json!({ "users": [object] }).to_string()),
            (Format::Csv, format!("id,password\n1,\"{value}\"\n")),
            (Format::Tsv, format!("id\tpassword\n1\t{value}\n")),
        ] {
            // An unquoted `\N` is the table's own null.
            let fault = if value == "\\N" && format == Format::Tsv {
                PasswordFault::Credential(CredentialError::Empty)
            } else {
                fault
            };
            assert_refused(file, for_passwords(format), &fault.to_string());
        }
        for datum in [Datum::Text(&value), Datum::Bytes(value.as_bytes())] {
            let options = Arc::new(for_passwords(Format::Json));
            let records = Records::from_data(&options, 1, |_| [(Key::Password, datum)].into_iter());
            assert_eq!(records.iter().next().unwrap().entry.unwrap_err(), &RecordError::Password(fault));
        }
    }
}

#[test]
fn only_explicit_hex_gives_the_empty_password() {
    assert_eq!(inputs(r#"{"input":"0x"}"#, for_passwords(Format::JsonLines)), [""]);
    assert_refused(r#"{"input":""}"#, for_passwords(Format::JsonLines), "empty or null");
    assert_refused("id,input\n1,\n", for_passwords(Format::Csv), "is missing");
}

#[test]
fn a_secret_beside_a_password_is_a_pepper_only_if_mapped() {
    let show = |record: Record<'_>| const_hex::encode(record.entry.unwrap().item.secret);
    let table = format!("phc,password,secret\n\"{PHC}\",a,3132\n\"{PHC}\",b,JBSWY3DP\n");
    for mut options in [for_passwords(Format::Csv), options(Task::Verify, Some(Format::Csv))] {
        assert_eq!(read_with(table.as_bytes(), options.clone(), show), ["", ""]);
        options.columns.rename(Key::Secret, "secret").unwrap();
        assert_eq!(read_with(table.as_bytes(), options, show)[0], "3132");
    }
    assert!(inputs(table, options(Task::Hash, Some(Format::Csv)))[0].contains("only if it is mapped"));
}

#[test]
fn a_missing_pepper_is_an_error() {
    let map_secret = |task, format| {
        let mut options = options(task, Some(format));
        options.columns.rename(Key::Secret, "pepper").unwrap();
        options
    };
    let new_password = for_passwords(Format::Csv).task;
    for task in [new_password, Task::Verify] {
        for cell in ["", "\"\"", " ", "NULL", "\\N", "0x"] {
            let table = format!("phc,password,pepper\n\"{PHC}\",a,{cell}\n");
            assert_refused(table, map_secret(task, Format::Csv), "`secret` is empty or null");
        }
        for pepper in [json!(null), json!("")] {
            let record = json!({ "phc": PHC, "password": "a", "pepper": pepper }).to_string();
            assert_refused(record, map_secret(task, Format::Json), "`secret` is empty or null");
        }
    }
    assert_refused(r#"["a"]"#, map_secret(new_password, Format::Json), "name given for `secret`");
    let raw_item = "algo,input,salt,m,t,p,secret\nargon2id,00,0011223344556677,8,1,1,\n";
    assert_refused(raw_item, options(Task::Hash, Some(Format::Csv)), "`secret` is empty or null");
}
