//! Random and mutated files. `HASHMILL_FUZZ_ROUNDS` runs more of them.

use std::io::{self, Read};

use fastrand::Rng;
use hashmill::argon2::Params;
use hashmill_records::{Format, Record, Task, parse_stored_hash};
use serde_json::{Value, json};

use crate::support::*;

fn rounds() -> u64 {
    std::env::var("HASHMILL_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap())
}

/// Gives a few bytes at a time, or a signal's interruption.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.usize(..40).min(buffer.len()) {
            0 => Err(io::ErrorKind::Interrupted.into()),
            len => self.0.read(&mut buffer[..len]),
        }
    }
}

fn text(random: &mut Rng, symbols: &str, most: usize) -> String {
    let symbols: Vec<char> = symbols.chars().collect();
    (0..random.usize(1..=most)).map(|_| symbols[random.usize(..symbols.len())]).collect()
}

fn mutated(random: &mut Rng, sample: &str) -> Vec<u8> {
    const SYMBOLS: &[u8] = b"\"\\,;\t\r\n{}[]:$=. 0x\0\xff\xc3\xef";
    let mut file = sample.as_bytes().to_vec();
    for _ in 0..random.usize(1..6) {
        let at = random.usize(..=file.len());
        let end = file.len().min(at + random.usize(..4).pow(3));
        match random.usize(..3) {
            0 => file.insert(at, SYMBOLS[random.usize(..SYMBOLS.len())]),
            1 => drop(file.drain(at..end)),
            _ => drop(file.splice(at..at, file[at..end].to_vec())),
        }
    }
    file
}

#[test]
fn lines_are_the_same_however_the_input_arrives() {
    let mut random = Rng::with_seed(1);
    for _ in 0..rounds() {
        let (file, mut options) = (text(&mut random, "abcdefg\n\n", 200), for_passwords(Format::Lines));
        options.max_record = 6;
        let found = read_with(Trickle(file.as_bytes(), random.fork()), options, input_of);
        let expected = (1..).zip(file.lines()).map(|(number, line)| match line.len() {
            0 => format!("error: line {number}: the password is empty or null"),
            1..=6 => line.into(),
            _ => format!("error: line {number}: the record is longer than 6 bytes"),
        });
        assert_eq!(found, expected.collect::<Vec<String>>(), "{file:?}");
    }
}

#[test]
fn what_the_csv_crate_and_serde_json_write_is_read_back() {
    let mut random = Rng::with_seed(2);
    for _ in 0..rounds() {
        let mut cell = || text(&mut random, "aé \"\",;\t|\r\n\\[]{}", 8).replace('\\', "\\z") + "z";
        let rows: Vec<[String; 3]> = (0..6).map(|_| [cell(), cell(), cell()]).collect();
        let mut writer = csv::WriterBuilder::new()
            .delimiter(b",;\t|"[random.usize(..4)])
            .terminator([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][random.usize(..2)])
            .quote_style([csv::QuoteStyle::Always, csv::QuoteStyle::Necessary][random.usize(..2)])
            .from_writer(Vec::new());
        writer.write_record(["note", "password", "id"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let objects: Vec<Value> = rows
            .iter()
            .map(|[note, password, id]| json!({ "note": [{ note: note }], "password": password, "id": id }))
            .collect();
        let files = [
            (Format::Csv, writer.into_inner().unwrap()),
            (Format::Json, serde_json::to_vec(&objects).unwrap()),
            (Format::Json, serde_json::to_vec_pretty(&objects).unwrap()),
            (Format::Json, objects.iter().flat_map(|object| format!("{object:#}\n").into_bytes()).collect()),
            (
                Format::JsonLines,
                objects.iter().flat_map(|object| format!("{object}\n").into_bytes()).collect(),
            ),
        ];
        let expected: Vec<_> =
            rows.iter().map(|[_, password, id]| format!("{} {password}", json!(id))).collect();
        for (format, file) in files {
            let show = |record: Record<'_>| format!("{} {}", record.id.unwrap(), input_of(record));
            let found = read_with(Trickle(&file, random.fork()), for_passwords(format), show);
            assert_eq!(found, expected, "{:?}", String::from_utf8_lossy(&file));
        }
    }
}

#[test]
fn a_mutated_file_leaks_no_password_and_is_read_the_same_in_pieces() {
    let object = json!({ "id": [1], "phc": format!("{{ARGON2}}{PHC}"), "password": "hunter2\"" });
    let share = r#"{"algo":"cn/r","height":1e3,"input":"00","hash":"00","difficulty":"12"}"#;
    let keycloak = r#"{"secretData":"{\"value\":\"dGFnIQ==\"}","credential_data":{"algorithm":"argon2"}}"#;
    let samples = [
        (
            Format::Csv,
            format!("Title\n\nid,phc,password\r\n1,\"{PHC}\",hunter2\r\n2,\"{PHC}\",\"hunter2\"\"\n\"\n"),
        ),
        (
            Format::Tsv,
            "algo\tsalt\thash\tm\tt\tp\tpassword\nargon2i\tc2FsdA==\tdGFnIQ\t8\t1\t1\thunter2\\t\n".into(),
        ),
        (Format::Json, format!("[{object:#},\"hunter2\",{share}]\n{object:#}\n{keycloak}")),
        (Format::JsonLines, format!("{object}\n{share}\n{keycloak}\n")),
        (Format::Lines, format!("argon2{PHC}\n0x00ff\nhunter2\n")),
    ];
    let mut random = Rng::with_seed(3);
    for (format, sample) in samples.iter().cycle().take(5 * rounds() as usize) {
        let file = mutated(&mut random, sample);
        let task =
            [Task::Hash, Task::Verify, Task::Audit, Task::Password(Params::default())][random.usize(..4)];
        let mut options = options(task, (random.usize(..8) > 0).then_some(*format));
        options.max_record = [1 << 20, 150, 0][random.usize(..9) / 4];
        let show = |record: Record<'_>| format!("{} {:?}", record.place, record.entry.unwrap().hash);
        let whole = read_with(&file[..], options.clone(), show);
        let pieces = read_with(Trickle(&file, random.fork()), options, show);
        assert!(!whole.iter().chain(&pieces).any(|answer| answer.contains("hunter")), "{whole:?}");
        // A guess at the format sees as much as has arrived, so only that may differ.
        let is_guess =
            |answers: &[String]| answers.iter().any(|answer| answer.starts_with("fatal: this looks"));
        assert!(whole == pieces || is_guess(&whole) || is_guess(&pieces), "{file:?}\n{whole:?}\n{pieces:?}");
    }
}

#[test]
fn a_mutated_stored_hash_is_refused_or_survives_being_written() {
    let (mut random, mut accepted) = (Rng::with_seed(4), 0);
    let samples =
        [format!("argon2{PHC}"), format!("{{a.hex}}{PHC}"), PHC.replace("p=1", "p=1,keyid=AA,data=YWQ")];
    for sample in samples.iter().cycle().take(30 * rounds() as usize) {
        if let Ok(phc) = parse_stored_hash(&String::from_utf8_lossy(&mutated(&mut random, sample))) {
            assert_eq!(parse_stored_hash(&phc.to_string()).unwrap().to_string(), phc.to_string());
            accepted += 1;
        }
    }
    assert!(accepted > 0);
}
