//! Finding where JSON values end, without parsing them.
//!
//! An element of an array ends at the next comma or bracket of that array. Outside an array a value ends
//! with its line, so that a damaged line spoils no other, unless its first line is a lone opening brace.

use super::cut::Cut;

#[derive(Default)]
pub(super) struct Json {
    /// Elements of the open array that have ended. `None` outside an array.
    pub elements: Option<u64>,
    /// Brackets and braces that are open within the value.
    depth: usize,
    is_in_string: bool,
    /// The byte before is a backslash in a string.
    is_escaped: bool,
    /// Bytes of the value's first line that are not white space, counted up to two.
    first_line: u8,
    spans_lines: bool,
}

impl Json {
    pub fn scan(&mut self, value: &[u8], from: usize, line: &mut u64) -> Cut {
        if from == 0 && self.is_gap(value[0], line) {
            return Cut::Gap(1);
        }
        let mut at = from;
        while at < value.len() {
            if self.is_in_string && !self.is_escaped {
                let Some(plain) = memchr::memchr3(b'"', b'\\', b'\n', &value[at..]) else { break };
                at += plain;
            }
            if self.ends_value(value[at], line) {
                let elements = self.elements.filter(|_| value[at] != b']').map(|count| count + 1);
                *self = Self { elements, ..Self::default() };
                return Cut::End(at);
            }
            at += 1;
        }
        Cut::More
    }

    /// Takes a byte where a value could start, unless one does.
    fn is_gap(&mut self, byte: u8, line: &mut u64) -> bool {
        match (byte, self.elements) {
            (b'\n', _) => *line += 1,
            (b' ' | b'\t' | b'\r', _) | (b',', Some(_)) => {}
            (b'[', None) => self.elements = Some(0),
            (b']', Some(_)) => self.elements = None,
            _ => return false,
        }
        true
    }

    /// Takes a byte of a value.
    fn ends_value(&mut self, byte: u8, line: &mut u64) -> bool {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        if !byte.is_ascii_whitespace() {
            self.first_line = 2.min(self.first_line + 1);
        }
        match byte {
            b'\n' => {
                *line += 1;
                self.spans_lines |= self.first_line == 1 && self.depth == 1;
                return self.elements.is_none() && !(self.spans_lines && self.depth > 0);
            }
            _ if is_escaped => {}
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b',' | b']' if self.depth == 0 => return self.elements.is_some(),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        false
    }
}
