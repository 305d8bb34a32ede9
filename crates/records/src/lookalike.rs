//! Recognising a file in the wrong format, so that it gets one error. This never changes how a file is read.

use crate::cells::{RowParser, SEPARATORS};
use crate::credential::is_stored_hash;
use crate::error::Lookalike;
use crate::header::{Header, MAX_TITLE_ROWS};
use crate::key::Key;
use crate::options::Options;

/// The format that a file's first `line` shows, unless that is a value or a table's row.
pub(crate) fn classify_first_line(line: &[u8]) -> Option<Lookalike> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    match line.trim_ascii() {
        // NULs may pad a stored hash.
        line if line.iter().take(16).any(is_binary) => Some(Lookalike::Binary),
        b"{" => Some(Lookalike::Json),
        [b'[', rest @ ..] if matches!(rest.trim_ascii(), [] | b"]" | [b'{' | b'"' | b'[', ..]) => {
            Some(Lookalike::Json)
        }
        line => is_object(line).then_some(Lookalike::JsonLines),
    }
}

/// The format that the first `lines` show, unless they are bare values. None is blank.
pub(crate) fn classify_lines(lines: &[&[u8]], options: &Options) -> Option<Lookalike> {
    // A lone "password" is far more often a password than the header of one column.
    let min_width = if options.makes_passwords() { 2 } else { 1 };
    let is_header = |header: Header| {
        header.width() >= min_width && (header.has_any(Key::SOURCES) || header.has_any(&[Key::Id]))
    };
    let mut headers =
        lines.iter().take(MAX_TITLE_ROWS).filter_map(|line| Header::parse(line, &options.columns));
    let has_equal_widths = |separator| {
        let mut parser = RowParser::new(separator);
        let mut widths = lines.iter().map(|line| parser.parse(line).map_or(0, |cells| cells.len()));
        widths.next().is_some_and(|first| first > 1 && widths.all(|width| width == first))
    };
    match classify_first_line(lines.first()?) {
        Some(found) => Some(found),
        None if lines.iter().any(|line| is_object(line)) => Some(Lookalike::JsonLines),
        None if is_stored_hash(lines[0]) => None,
        None if headers.any(is_header) => Some(Lookalike::Table),
        None => (lines.len() > 1 && SEPARATORS.into_iter().any(has_equal_widths))
            .then_some(Lookalike::TableWithoutHeader),
    }
}

/// Whether `line` is a JSON object with a key, or a dictionary as Python prints it.
pub(crate) fn is_object(line: &[u8]) -> bool {
    let has_key = |rest: &[u8]| matches!(rest.trim_ascii(), [b'"' | b'\'', ..]) && rest.contains(&b':');
    line.trim_ascii().strip_prefix(b"{").is_some_and(has_key)
}
