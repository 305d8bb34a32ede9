//! Each format, in its dialects.

use hashmill::argon2::Params;
use hashmill_records::{Format, Key, Options, Task};

use crate::support::*;

#[test]
fn tables_as_people_save_them_give_the_same_passwords() {
    let tables = [
        "id,password\n1, a b \n2,\"x,\"\"y\"\"\"\n",
        "\u{feff}ID;Password;Note\r\n1; a b ;\r\n\r\n  \r\n2;\"x,\"\"y\"\"\";z",
        "id\tpassword\r1\t a b \r2\tx,\"y\"\r",
        "id|password\r\r\n1| a b \r\r\n2|x,\"y\"\r\r\n",
        "sep=,\nUsers, \"May\n\n,id,password ,\n0,1, a b ,\n1,2,\"x,\"\"y\"\"\",\n",
        "Users\npassword,id\n a b ,1\n\"x,\"\"y\"\"\",2\n",
        "\"note\",\"password\"\n\"two\nlines\",\" a b \"\n\"\",\"x,\"\"y\"\"\"\n",
        "password\n a b \n\"x,\"\"y\"\"\"\n",
    ];
    for table in tables {
        for file in [table.as_bytes().to_vec(), utf16(table.trim_start_matches('\u{feff}'))] {
            assert_eq!(inputs(file, for_passwords(Format::Csv)), [" a b ", "x,\"y\""], "{table:?}");
        }
    }
    let texts = b"name,password\nM\xfcller,007\nc,password\nd,a\\xb\n";
    assert_eq!(inputs(texts, for_passwords(Format::Csv)), ["007", "password", "a\\xb"]);
    assert_eq!(inputs("id, password\n1, a b\n", for_passwords(Format::Csv)), ["a b"]);
    assert_eq!(inputs("password\na,b\\c\n", for_passwords(Format::Tsv)), ["a,b\\c"]);
}

#[test]
fn json_as_programs_write_it_gives_the_same_passwords() {
    let files = [
        r#"[{"password":"a]"},{"x":[{"y":"},"}],"Password":"\"\u00e9\\"}]"#,
        "[\r\n  {\r\n    \"password\": \"a]\"\r\n  },\r\n  {\"password\": \"\\\"é\\\\\"},\r\n]\r\n",
        "{\"password\":\"a]\"}\n\n{\"password\":\"\\\"é\\\\\"}",
        "{\n \"password\": \"a]\"\n}\n{\r\n \"x\": {\n},\n \"password\": \"\\\"é\\\\\"\n}\n",
        "[\"a]\"]\n[]\n[ \"\\\"é\\\\\" ]",
    ];
    for file in files {
        assert_eq!(inputs(file, for_passwords(Format::Json)), ["a]", "\"é\\"], "{file:?}");
    }
}

#[test]
fn lines_with_equally_many_commas_need_not_be_a_table() {
    let objects = "{ \"algo\": \"cn/0\", \"input\": \"61\" }\n".repeat(2);
    assert_eq!(inputs(objects, Options::new(Task::Hash)), ["a", "a"]);
    for hashes in [format!("{PHC}\n{PHC}\n"), format!("\"{PHC}\"\n\"{PHC}\"\n")] {
        assert_eq!(inputs(hashes, Options::new(Task::Audit)), ["", ""]);
    }
}

#[test]
fn a_record_knows_its_place_and_id() {
    let show = |record: hashmill_records::Record<'_>| format!("{} {:?}", record.place, record.id);
    let table = "Title\r\n\r\nid,password\r\n007,\"a\nb\"\r\n,c\r\n";
    assert_eq!(
        read_with(table.as_bytes(), for_passwords(Format::Csv), show),
        [r#"line 4 Some("\"007\"")"#, "line 6 None"]
    );
    let array = "[{\"password\":\"a\",\"id\":[1,\n2]},\n{\"password\":\"b\",\"id\":12345678901234567890123}]";
    assert_eq!(
        read_with(array.as_bytes(), for_passwords(Format::Json), show),
        [r#"line 1: record 1 Some("[1, 2]")"#, r#"line 3: record 2 Some("12345678901234567890123")"#]
    );
}

#[test]
fn columns_are_mapped_and_ignored() {
    let mapped = |format, name| {
        let mut options = for_passwords(format);
        options.columns.rename(Key::Password, name).unwrap();
        options.columns.ignore("secret").unwrap();
        options
    };
    assert_eq!(inputs("password,KENNWÖRT,secret\nold,new,-\n", mapped(Format::Csv, "Kennwört")), ["new"]);
    assert_eq!(inputs(r#"[{"pk":1,"fields":{"pw":"new"}}]"#, mapped(Format::Json, "fields.pw")), ["new"]);
    assert_refused(
        "input,other\n00,x\n",
        mapped(Format::Csv, "pw"),
        "no field with the name given for `password`",
    );
    assert!(mapped(Format::Csv, "pw").columns.rename(Key::Password, "other").is_err());
    let mut misspelt = for_passwords(Format::JsonLines);
    misspelt.columns.rename(Key::Secret, "peper").unwrap();
    assert_refused(
        r#"{"password":"a","pepper":"00"}"#,
        misspelt,
        "no field with the name given for `secret`",
    );
}

#[test]
fn a_damaged_record_spoils_no_other() {
    let mut options = for_passwords(Format::Csv);
    options.max_record = 20;
    let table = format!("id,password\n1,a,b\n2\n3,\"a\"b\n4,\"{}\"\n5,good\n6,\"cut", "long\n".repeat(9));
    let expected = [
        "error: line 2: the row has 3 cells, and the header has 2",
        "error: line 3: the row has 1 cells, and the header has 2",
        "error: line 4: cell 2 has an unmatched quote",
        "error: line 5: the record is longer than 20 bytes",
        "good",
        "error: line 16: cell 2 has an unmatched quote",
    ];
    assert_eq!(inputs(table, options), expected);

    let found = inputs("{\"password\":\"cut\n{\"password\":\"good\"}\n", for_passwords(Format::Json));
    assert!(found[0].contains("line 1: bad JSON") && found[1] == "good", "{found:?}");
    let found = inputs(r#"["id":1,{"password":"good"},{"password":"cut"#, for_passwords(Format::Json));
    assert!(found[0].contains("bad JSON") && found[1] == "good" && found[2].contains("record 3: bad JSON"));
    assert_eq!(found[3], "fatal: the file is truncated: its JSON array is not closed");
}

#[test]
fn an_endless_record_is_refused_at_once() {
    let mut reader = hashmill_records::Reader::new(std::io::repeat(b'a'), Options::new(Task::Hash));
    let records = reader.next().unwrap().unwrap().parse();
    assert_eq!(
        records.iter().next().unwrap().entry.unwrap_err().to_string(),
        "the record is longer than 1048576 bytes"
    );
}

#[test]
fn a_file_in_the_wrong_format_gets_one_message() {
    let (table, object) = (format!("id,phc,password\n1,\"{PHC}\",a\n2,\"{PHC}\",b\n"), r#"{"password":"a"}"#);
    let unmarked = utf16(&table)[2..].to_vec();
    let cases: [(Vec<u8>, Option<Format>, &str); 11] = [
        (table.clone().into(), None, "a table"),
        (format!("Title\n\n{table}").into(), Some(Format::JsonLines), "a table"),
        (table.into(), Some(Format::Json), "a table"),
        (b"ann\tx\nbob\ty\n".into(), None, "table with no header"),
        (b"ann,x\nbob,y\n".into(), Some(Format::Csv), "no header row with a column `password` or `input`"),
        (format!("[\n{object},\n{object}\n]").into(), None, "a JSON array"),
        (format!("[{object}]").into(), Some(Format::Csv), "a JSON array"),
        (format!("{object}\n{object}\n").into(), Some(Format::Tsv), "JSON Lines"),
        (b"PK\x03\x04\n\0\n\0".into(), Some(Format::Csv), "workbook"),
        (b"\x1f\x8b\n\0\n\0".into(), None, "archive"),
        (unmarked, None, "UTF-16 without a byte-order mark"),
    ];
    for (file, format, cause) in cases {
        for task in [Task::Verify, Task::Password(Params::default())] {
            assert_refused(&file, options(task, format), cause);
        }
    }
    let by_columns = r#"{"id":{"0":1,"1":2},"password":{"0":"a","1":"b"}}"#;
    assert_refused(by_columns, for_passwords(Format::Json), "orient='records'");
    assert_refused(
        "ann,x\nbob,password\ncy,z\n",
        for_passwords(Format::Csv),
        "could be the header or a record",
    );
    assert_refused("password,PASSWORD\na,b\n", for_passwords(Format::Csv), "duplicate field `password`");
}

#[test]
fn a_table_of_passwords_has_one_result_for_each_row() {
    let empty = |line: u32| format!("error: line {line}: the password is empty or null");
    for table in [
        "password\nalpha\n\nbravo\n",
        "password\r\nalpha\r\n\r\nbravo",
        "password\ralpha\r\r\"bravo\"\r",
        "password\n\"alpha\"\n\"\"\nbravo\n",
    ] {
        for format in [Format::Csv, Format::Tsv] {
            let found = inputs(table.replace("password", "\"password\""), for_passwords(format));
            assert_eq!(found, ["alpha", &empty(3), "bravo"], "{table:?}");
        }
    }
    assert_eq!(inputs("alpha\n\nbravo\n", for_passwords(Format::Lines)), ["alpha", &empty(2), "bravo"]);

    let table = "user,password\nann,alpha\n,\nuser,password\n\u{feff}user,password\n\nbob,bravo\n";
    let expected = [
        "alpha",
        "error: line 3: the row is empty or repeats the header",
        "error: line 4: the row is empty or repeats the header",
        "error: line 5: the record starts with a byte-order mark, as where two files were joined",
        "bravo",
    ];
    assert_eq!(inputs(table, for_passwords(Format::Csv)), expected);
    let shares = "algo,input\ncn/0,61\n,\nalgo,input\ncn/0,62\n";
    assert_eq!(inputs(shares, options(Task::Hash, Some(Format::Csv))), ["a", "b"]);
}

#[test]
fn text_after_a_closing_quote_never_joins_a_password() {
    for cell in [r#""ab"cd"#, r#""ab"cd""#, r#""a"b"""#, r#""a\"b""#, r#""ab" "#, r#"""#] {
        assert_refused(format!("id,password\n1,{cell}"), for_passwords(Format::Csv), "unmatched quote");
    }
}

#[test]
fn records_in_nested_arrays_are_read() {
    let show = |record: hashmill_records::Record<'_>| {
        format!("{} {:?} {}", record.place, record.id, input_of(record))
    };
    let document = r#"{"total":3,"smtp":{"password":"x"},"roles":[{"id":9}],"data":{"users":[
        {"id":1,"password":"a"},{"id":2},{"id":3,"logins":[{"id":8,"password":"c"}]}]}}"#
        .replace('\n', "");
    let expected = [
        r#"line 1: record 1 Some("1") a"#,
        "error: line 1: record 2: the password is empty or null",
        r#"line 1: record 3 Some("3") c"#,
    ];
    assert_eq!(read_with(document.as_bytes(), for_passwords(Format::Json), show), expected);

    let record = r#"{"password":"a","history":[{"password":"old"}]}"#;
    assert_eq!(inputs(record, for_passwords(Format::Json)), ["a"]);
    let shares = r#"{"difficulty":9,"shares":[{"algo":"cn/0","input":"00","hash":"00"}]}"#;
    assert_refused(shares, Options::new(Task::Verify), "field 2 has an unknown name");
    let deep = r#"{"a":["#.repeat(10_000) + r#"{"password":"a"}"# + &"]}".repeat(10_000);
    assert_refused(deep, for_passwords(Format::JsonLines), "`password` is missing");
}
