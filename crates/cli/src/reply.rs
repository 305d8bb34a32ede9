//! The line that answers one record.

use std::fmt::{Display, Write};

use hashmill_records::Place;

use crate::outcome::Outcome;
use crate::output::printable;

/// Where the answer to one record is written, and in which form.
pub struct Reply<'a> {
    pub json: bool,
    pub place: Place,
    /// The record's `id`, as JSON.
    pub id: Option<&'a str>,
    pub out: &'a mut String,
}

impl Reply<'_> {
    /// `value` is printable, and needs no escaping in JSON.
    pub fn value(self, key: &str, value: impl Display, outcome: Outcome) -> Outcome {
        self.value_and(key, value, "", outcome)
    }

    /// The same with `more` members of the JSON object, each after a comma.
    pub fn value_and(self, key: &str, value: impl Display, more: impl Display, outcome: Outcome) -> Outcome {
        match self.json {
            true => self.object(format_args!(r#""{key}":"{value}"{more}"#)),
            false => self.line(value),
        }
        outcome
    }

    pub fn error(self, cause: &str) -> Outcome {
        let (place, cause) = (self.place, printable(cause));
        match self.json {
            true => self.object(format_args!(r#""error":{}"#, serde_json::Value::from(cause))),
            false => self.line(format_args!("error: {place}: {cause}")),
        }
        Outcome::Failure
    }

    fn object(self, members: impl Display) {
        let Place { line, element } = self.place;
        let element = element.map(|element| format!(r#""record":{element},"#)).unwrap_or_default();
        let id = self.id.map(|id| format!(r#""id":{},"#, printable(id))).unwrap_or_default();
        self.line(format_args!(r#"{{"line":{line},{element}{id}{members}}}"#));
    }

    fn line(self, text: impl Display) {
        writeln!(self.out, "{text}").expect("a string takes any text");
    }
}
