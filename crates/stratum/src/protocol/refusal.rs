//! The ways in which pools say no, and what they mean by them.

use serde_json::Value;

/// Why a pool said no.
pub(super) struct Refusal {
    code: Option<i64>,
    /// As the pool wrote it, and so not yet fit to show.
    pub message: String,
}

/// The error that `message` spells out, if any. Pools write one as `{code, message}`, as
/// `[code, message]`, as text, or as the result's `status`.
pub(super) fn stated_in(message: &Value) -> Option<Refusal> {
    let error = &message["error"];
    let is_good = |status: &str| ["OK", "KEEPALIVED"].iter().any(|good| good.eq_ignore_ascii_case(status));
    let bad_status = message["result"]["status"].as_str().filter(|status| !is_good(status));
    let text = [&error["message"], &error[1], error].into_iter().find_map(Value::as_str).or(bad_status);
    let has_error = !matches!(error, Value::Null | Value::Bool(false));
    let message = text.map(String::from).or_else(|| has_error.then(|| format!("error {error}")))?;
    Some(Refusal { code: error["code"].as_i64().or(error[0].as_i64()), message })
}

/// The result of a request that needs one.
pub(super) fn outcome(reply: &Value) -> Result<&Value, Refusal> {
    match (stated_in(reply), &reply["result"]) {
        (Some(refusal), _) => Err(refusal),
        (None, Value::Null | Value::Bool(false)) => Err(Refusal {
            code: None,
            message: reply["reject-reason"].as_str().unwrap_or("no reason given").into(),
        }),
        (None, result) => Ok(result),
    }
}

// Words only choose a count or a shortcut. A pool whose words are not known here is still left,
// after a run of refusals.
impl Refusal {
    /// Stratum v1 has a code for a share that came too late. CryptoNote pools only have words.
    pub fn means_stale(&self) -> bool {
        let is_unknown_job =
            self.mentions(&["job"]) && self.mentions(&["invalid", "unknown", "not found", "no such"]);
        let is_late =
            self.code == Some(21) || is_unknown_job || self.mentions(&["stale", "expired", "outdated"]);
        is_late && !self.means_banned() && !self.means_logged_out()
    }

    /// Whether the pool will refuse every share until the next login.
    pub fn means_logged_out(&self) -> bool {
        self.mentions(&[
            "unauthenticated",
            "unauthorized",
            "unauthorised",
            "not authorized",
            "not subscribed",
        ])
    }

    /// Whether it will refuse the next login too.
    pub fn means_banned(&self) -> bool {
        self.mentions(&["banned", "blacklisted", "blocked"])
    }

    /// Whether one of `phrases` begins a word, in any letter case and with anything between its words.
    fn mentions(&self, phrases: &[&str]) -> bool {
        let words = format!(" {}", self.message.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "));
        phrases.iter().any(|phrase| words.contains(&format!(" {phrase}")))
    }
}
