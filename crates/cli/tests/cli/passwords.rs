//! Tables of users through `audit`, `verify` and `password`.

use serde_json::{Value, json};

use crate::items::{PHC, lines};
use crate::support::*;

const USERS: &str = include_str!("../../../../samples/users.csv");

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// Runs the program in a folder that has `contents` as `name`.
fn run_on(arguments: &str, name: &str, contents: impl AsRef<[u8]>) -> Run {
    let folder = folder_with(&[(name, contents.as_ref())]);
    finish(program(arguments).arg(name).current_dir(folder.path()), b"")
}

#[test]
fn an_export_verifies_in_every_format() {
    // An empty cell is a null, so a table cannot hold the empty password as text.
    let mut records = objects(PHC);
    records.retain(|record| record["password"] != "");
    let table = |separator: char, quote: &str| {
        let row = |record: &Value| {
            let [phc, password] = ["phc", "password"].map(|key| record[key].as_str().unwrap());
            format!("x{separator}{quote}{phc}{quote}{separator}{password}\r\n")
        };
        format!("Email{separator}PHC{separator}Password\r\n{}", records.iter().map(row).collect::<String>())
    };
    let files = [
        ("a.CSV", table(',', "\"")),
        ("a.csv", table(';', "")),
        ("a.tsv", table('\t', "")),
        ("a.json", format!("{:#}", json!(records))),
        ("lines.json", lines(&records)),
        ("a.jsonl", lines(&records).replace("\"id\"", "\"email\"")),
    ];
    for (name, file) in files {
        assert_eq!(run_on("verify", name, file).success(), "ok\n".repeat(records.len()), "{name}");
    }
    assert_eq!(run("verify --format csv", USERS).success(), "ok\n".repeat(3));
    run("verify", USERS)
        .fails_with("standard input: this looks like a table, such as CSV or TSV; give --format csv");
}

#[test]
fn the_strings_of_0_1_0_verify() {
    let (hashes, passwords) =
        (include_str!("../files/0.1.0/hashes.txt"), include_str!("../files/0.1.0/passwords.txt"));
    let records: Vec<_> = hashes
        .lines()
        .zip(passwords.lines())
        .map(|(phc, password)| json!({ "phc": phc, "password": password }))
        .collect();
    assert_eq!(run("verify", lines(&records)).success(), "ok\n".repeat(3));
}

#[test]
fn audit_names_the_weak_hashes_and_counts_the_settings() {
    let audited = run("audit --format csv", USERS);
    assert_eq!((audited.status, audited.stdout.as_str()), (1, "ok\nrehash\nrehash\n"));
    assert!(
        audited.stderr.contains("1  rehash    argon2i v=19 m=4096,t=3,p=1, salt of 16 bytes, tag of 32\n")
    );
    let lower = run("audit --format csv -m 19456 -t 2 -p 1 --json", USERS);
    assert_eq!(objects(&lower.stdout)[2], json!({ "line": 4, "id": "3", "result": "ok" }));

    // It is far past the limits for hashing, and nothing is hashed.
    let huge = "argon2$argon2id$v=19$m=4000000000,t=9,p=1$qMdBB+ZssOSys/TVjYLKYw$PG9bqmcvn3SGRe54UgGNrg";
    let bare = run("audit", format!("{huge}\n{huge}  \n"));
    assert!(
        bare.status == 0 && bare.stdout == "ok\nok\n" && bare.stderr.trim().starts_with("2  ok"),
        "{bare:?}"
    );
    let django = format!(
        "id,password\n1,\"{huge}\"\n2,pbkdf2_sha256$870000$saltsalt$tagtagtagtagtagtag=\n3,hunter2\n"
    );
    let mixed = run_on("audit", "auth_user.csv", django);
    assert!(mixed.status == 2 && mixed.stdout.starts_with("ok\nrehash\nerror: line 4: "));
    assert!(!format!("{mixed:?}").contains("hunter2"));
    run("audit", "").fails_with("has no items");
}

#[test]
fn password_upgrades_a_table_and_keeps_its_ids() {
    let upgraded =
        objects(&run_on("password -m 32 -t 1 -p 1 --json --prefix django", "users.csv", USERS).success());
    let check = |(record, password): (&Value, &str)| json!({ "phc": record["phc"], "password": password });
    let checks: Vec<_> = upgraded.iter().zip(["correct horse", "Größe, \"7\"", "007"]).map(check).collect();
    assert_eq!(run("verify", lines(&checks)).success(), "ok\n".repeat(3));
    assert!(upgraded.iter().map(|record| record["id"].as_str().unwrap()).eq(["1", "2", "3"]));
    assert!(upgraded[0]["phc"].as_str().unwrap().starts_with("argon2$argon2id$v=19$m=32,"));

    let bytes = run("password -m 32 --format jsonl", r#"{"input":"ff000a"}"#).success();
    let checks = ["ff000a", "ff00"].map(|input| json!({ "phc": bytes, "input": input }));
    assert_eq!(run("verify", lines(&checks)).stdout, "ok\nmismatch\n");
}

#[test]
fn password_stops_at_lines_that_look_like_records() {
    run("password", PHC).fails_with("give --format jsonl");
    run("password", USERS).fails_with("give --format csv");
    run("password --column password=pw", "pw\nx\n").fails_with("give --format");
    assert_eq!(run("password -m 32 --format lines", "a,b\nc,d\n").success().lines().count(), 2);
    run_on("password", "dump.sql", "INSERT INTO users VALUES ('a');\n").fails_with("give --format");
}

#[test]
fn a_pepper_comes_from_a_file_or_the_environment() {
    let folder =
        folder_with(&[("text", "\u{feff}spice\r\n".as_bytes()), ("key", b"\xfe\x01\n"), ("empty", b"\n")]);
    let in_folder = |arguments: &str, input: &str| {
        finish(program(arguments).env("KEY", "spice").current_dir(&folder), input.as_bytes())
    };
    for (flag, secret) in [
        ("--pepper-file text", "7370696365"),
        ("--pepper-env KEY", "7370696365"),
        ("--pepper-file key", "fe010a"),
    ] {
        let phc = in_folder(&format!("password -m 32 {flag}"), "pw\n").success();
        let (plain, own) = (
            json!({ "phc": phc, "password": "pw" }),
            json!({ "phc": phc, "password": "pw", "secret": secret }),
        );
        assert_eq!(run("verify", lines(&[own.clone(), plain.clone()])).stdout, "mismatch\nmismatch\n");
        assert_eq!(run("verify --column secret=secret", own.to_string()).success(), "ok\n");
        assert_eq!(in_folder(&format!("verify {flag}"), &lines(&[plain, own.clone()])).success(), "ok\nok\n");
        let both = in_folder(&format!("verify {flag} --column secret=secret"), &own.to_string()).stdout;
        assert!(both.starts_with("error: line 1: it has a `secret`"), "{both}");

        let renewed = run("password -m 32 --format jsonl --column secret=secret", own.to_string()).success();
        let check = json!({ "phc": renewed, "password": "pw" }).to_string();
        assert_eq!(in_folder(&format!("verify {flag}"), &check).success(), "ok\n");
    }
    in_folder("password --pepper-file empty", "pw").fails_with("the pepper is empty");
    in_folder("password --pepper-env NO_SUCH_KEY", "pw").fails_with("is not set");
}

#[test]
#[cfg(unix)]
fn a_file_s_name_cannot_steer_the_terminal() {
    let name = "a\r\n\u{1b}b";
    for ran in [run_on("hash", name, ""), run_on("verify", name, ""), run_on("verify extra", name, "")] {
        assert!(ran.stderr.contains("a\\u000d\\u000a\\u001bb") && !ran.stderr.contains('\r'), "{ran:?}");
    }
}

#[test]
fn password_gives_disabled_accounts_no_hash() {
    let table = format!("id\tpassword\n1\t!{}\n2\t\n3\tNULL\n4\talpha\n", "aB3x".repeat(10));
    let result = run_on("password -m 32", "users.tsv", table);
    let rows: Vec<_> = result.stdout.lines().collect();
    let expected = [
        "error: line 2: the password is the marker of a disabled account",
        "error: line 3: the password is empty or null",
        "error: line 4: the password is a null that was exported as text",
    ];
    assert_eq!((result.status, &rows[..3], rows.len()), (2, &expected[..], 4));
    assert!(rows[3].starts_with("$argon2id$"));
}

#[test]
fn password_stops_at_the_first_stored_hash() {
    let stored = format!("$P${}", "Xk3".repeat(11));
    let later_rows = "3,bravo\n".repeat(100_000);
    run_on("password -m 32", "users.csv", format!("id,password\n1,{stored}\n{later_rows}"))
        .fails_with("users.csv: line 2: the password is a stored hash already");
    let result = run("password -m 32 --format lines", format!("alpha\n{stored}\nbravo\n"));
    assert!(
        result.status == 2 && result.stdout.lines().count() == 1 && result.stderr.contains("line 2"),
        "{result:?}"
    );
}

#[test]
fn django_s_prefix_gives_its_setting_and_a_22_byte_salt() {
    let stored = run("password --prefix django", "alpha").success();
    assert!(stored.starts_with("argon2$argon2id$v=19$m=102400,t=2,p=8$"), "{stored}");
    assert!(run("audit", stored).stderr.contains("salt of 22 bytes, tag of 32"));
}

#[test]
fn audit_counts_other_schemes_and_disabled_accounts() {
    let digest = "Xk3".repeat(11);
    let values = [
        format!("md5$salt${digest}"),
        format!("$2b$12${digest}"),
        format!("bcrypt_sha256$$2b$12${digest}"),
        "$argon2d$m=999999,t=9,p=1$MTIzNDU2Nzg$AAAAAA".into(),
        format!("!{}", "aB3x".repeat(10)),
        String::new(),
    ];
    let table: String = values.iter().map(|value| format!("1,\"{value}\"\n")).collect();
    let users: Vec<_> = values.iter().map(|value| json!({ "password": value })).collect();
    for (name, file) in [
        ("users.csv", format!("id,password\n{table}")),
        ("hashes.txt", values.join("\n") + "\n"),
        ("users.json", json!({ "users": users }).to_string()),
    ] {
        let result = run_on("audit", name, file);
        assert_eq!(
            (result.status, result.stdout),
            (1, "rehash\n".repeat(4) + &"disabled\n".repeat(2)),
            "{name}"
        );
        for row in ["2  rehash    bcrypt\n", "1  rehash    MD5\n", "2  disabled  no usable password\n"] {
            assert!(result.stderr.contains(row), "{}", result.stderr);
        }
    }
    let wrong_column = run_on("audit", "users.csv", format!("password,other\n,$2b$12${digest}\n"));
    assert!(wrong_column.status == 2 && wrong_column.stderr.contains("no record has a stored hash"));
}

#[test]
fn audit_reads_a_keycloak_realm() {
    let credential = |secret: Value, data: Value| json!({ "id": "c", "secretData": secret.to_string(), "credentialData": data.to_string() });
    let settings = json!({ "memory": ["7168"], "type": ["id"], "version": ["1.3"], "parallelism": ["1"] });
    let password = credential(
        json!({ "value": "A".repeat(43), "salt": "A".repeat(22) }),
        json!({ "hashIterations": 5, "algorithm": "argon2", "additionalParameters": settings }),
    );
    let second_factor =
        credential(json!({ "value": "key" }), json!({ "subType": "totp", "algorithm": "HmacSHA1" }));
    let realm = json!({
        "id": "realm",
        "clients": [{ "id": "web", "secret": "**********" }],
        "smtpServer": { "password": "**********" },
        "users": [{ "id": "ann", "credentials": [second_factor, password] }, { "id": "service", "credentials": [] }],
    });
    let expected = [
        json!({ "line": 1, "record": 1, "id": "ann", "result": "rehash" }),
        json!({ "line": 1, "record": 2, "id": "service", "result": "disabled" }),
    ];
    assert_eq!(objects(&run_on("audit --json", "realm.json", format!("{realm:#}")).stdout), expected);
}
