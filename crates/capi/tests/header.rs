//! The committed header is the one that the source gives.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::path::Path;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate();
    let (mut generated, path) = (Vec::new(), folder.join("include/hashmill.h"));
    bindings.unwrap().write(&mut generated);
    if std::env::var_os("HASHMILL_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let (committed, generated) =
        (std::fs::read_to_string(path).unwrap(), String::from_utf8(generated).unwrap());
    assert!(committed.lines().eq(generated.lines()), "run this test with HASHMILL_WRITE_HEADER=1");
}

#[test]
fn every_function_that_can_fail_is_must_use() {
    const INFALLIBLE: [&str; 4] =
        ["hashmill_last_error", "hashmill_last_status", "hashmill_version", "hashmill_algorithm_name"];
    let header = include_str!("../include/hashmill.h").replace("HASHMILL_MUST_USE\n", "HASHMILL_MUST_USE ");
    let returns_value =
        |line: &&str| ["int ", "size_t ", "struct ", "const "].iter().any(|prefix| line.starts_with(prefix));
    let unmarked = header.lines().filter(returns_value).filter_map(|line| line.split_once('('));
    let names = unmarked.filter_map(|(start, _)| start.rsplit([' ', '*']).next());
    assert_eq!(names.collect::<Vec<_>>(), INFALLIBLE);
}
