//! The flags that say where the records are, and how they are written.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use hashmill_records::{Format, Key, Options, Task};

use super::answerer::Answerer;
use super::chunks::Chunks;
use super::workers::answer_all;
use crate::flags::{Common, parse_size};
use crate::input::Input;
use crate::outcome::Outcome;

#[derive(Args)]
pub struct RecordFile {
    /// A .csv, .tsv, .json or .jsonl file of records, or any other file of lines
    #[arg(default_value = "-")]
    file: PathBuf,
    /// lines, jsonl, json, csv or tsv [default: by the file's extension, else lines]
    #[arg(long)]
    format: Option<Format>,
    /// Read a key from a column of another name, such as phc=password_hash; may be repeated
    #[arg(long, value_name = "KEY=NAME", value_parser = parse_column)]
    column: Vec<(Key, String)>,
    /// Pass over these columns
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Refuse a longer line or record
    #[arg(long, default_value = "1MiB", value_name = "SIZE", value_parser = parse_size)]
    max_line: u64,
}

fn parse_column(text: &str) -> Result<(Key, String), &'static str> {
    let mapping = text.split_once('=').and_then(|(key, name)| Some((Key::named(key.trim())?, name.into())));
    mapping.ok_or("give an item's key and the file's name for it, such as phc=password_hash or id=user")
}

impl RecordFile {
    pub fn options(&self, task: Task) -> Result<Options> {
        let mut options = Options::new(task);
        options.format = self.format.or_else(|| Format::of_path(&self.file));
        options.max_record = self.max_line.try_into().unwrap_or(usize::MAX);
        self.column.iter().try_for_each(|(key, name)| options.columns.rename(*key, name))?;
        self.ignore.iter().try_for_each(|name| options.columns.ignore(name))?;
        let reads_passwords =
            matches!((task, options.format), (Task::Password(_), None | Some(Format::Lines)));
        ensure!(
            !reads_passwords || self.column.is_empty() && self.ignore.is_empty(),
            "plain lines have no columns; give --format csv, json or jsonl"
        );
        // Each line of an SQL dump or an XML file would pass for a password.
        ensure!(
            !reads_passwords
                || self.format.is_some()
                || self.file.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("txt")),
            "the file's extension is not .txt, .csv, .tsv, .json or .jsonl; give --format"
        );
        Ok(options)
    }

    /// Prints an answer for each record, in order.
    pub fn answer(&self, options: Options, common: &Common, answerer: Arc<impl Answerer>) -> Result<Outcome> {
        crate::allocator::wipe_freed_memory();
        let input = Input::open(&self.file)?;
        let input_name = input.name.clone();
        input.widen_pipe();
        let tally = answer_all(Chunks::new(input, options)?, answerer, common.thread_count(), common.json)?;
        // A failed export leaves an empty file, which must not pass as one whose items are all good.
        ensure!(tally.records > 0, "{input_name} has no items");
        Ok(tally.worst)
    }
}
