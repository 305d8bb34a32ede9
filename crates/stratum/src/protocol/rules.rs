//! What differs between the dialects.

use serde_json::Value;

use super::job::Job;
use super::loss::Checked;
use crate::Share;

pub(super) struct Request {
    pub method: &'static str,
    pub params: Value,
}

/// One connection's side of a dialect.
pub(super) trait Rules: Send {
    /// The first request.
    fn greeting(&self) -> Request;

    /// A plainer first request, for a pool that has refused the usual one.
    fn bare_greeting(&self) -> Option<Request> {
        None
    }

    /// Takes the result of the last request of the login, and gives the next unless it is complete.
    fn log_in(&mut self, result: &Value) -> Checked<Option<Request>>;

    /// A request that follows the login, and that a pool is free to refuse or ignore.
    fn extension(&self) -> Option<Request> {
        None
    }

    /// The pool's name for this connection, if a later one can present it.
    fn subscription(&self) -> Option<String> {
        None
    }

    /// Takes a call from the pool. Returns false if the method is unknown.
    fn call(&mut self, method: &str, params: &Value) -> Checked<bool>;

    /// The latest job, once. Only asked after the login.
    fn take_job(&mut self) -> Checked<Option<Job>>;

    /// The request for a share, unless the pool has withdrawn its job.
    fn submission(&self, job: &Job, roll: u64, share: &Share) -> Option<Request>;

    /// The request that keeps an idle connection open, if one is to be sent.
    fn keepalive(&self) -> Option<Request> {
        None
    }
}
