//! A pool on 127.0.0.1 that speaks both dialects and recomputes every share, as a test sees it.
//!
//! It shares no code with the client. Each connection has a thread, one more thread checks shares,
//! and jobs come from the test, so that none waits for a check.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::ServerConfig;
use serde_json::{Value, json};

use super::job::Job;
use super::profile::{Profile, STRICT};
use super::server;

/// Only a test that is going to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Manner {
    pub profile: Profile,
    pub tls: Option<Arc<ServerConfig>>,
    /// Sent in place of the answer to a login.
    pub greeting: Option<String>,
    /// Shares get this error, or no answer at all if it is null.
    pub share_error: Option<Value>,
    /// What recomputes shares, if not the scalar code.
    pub checker: Option<&'static str>,
}

impl Default for Manner {
    fn default() -> Self {
        Self { profile: STRICT, tls: None, greeting: None, share_error: None, checker: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    WrongHash,
    LowDifficulty,
    Duplicate,
    /// The pool's byte of the nonce was changed.
    ForeignNonce,
    Stale,
}

#[derive(Clone, Debug)]
pub struct Share {
    pub job: String,
    pub nonce: u32,
    pub extranonce: String,
    pub arrived: Instant,
    /// Whether it was credited, whatever the miner was told.
    pub verdict: Result<(), Fault>,
}

/// What the pool makes of the miner.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Welcome,
    /// Until its next login.
    Forgotten,
    Banned,
    /// The pool is down, and closes every connection unread.
    Unserved,
}

/// Bytes for one connection. `None` hangs up.
pub type Line = Sender<Option<Vec<u8>>>;

#[derive(Default)]
pub struct Books {
    pub connections: usize,
    /// Every request that is not a share.
    pub requests: Vec<Value>,
    /// Lines that the profile's software would have hung up on.
    pub malformed: Vec<String>,
    pub shares: Vec<Share>,
    pub standing: Standing,
    /// The current one is the last.
    pub jobs: Vec<Job>,
    /// To the latest connection that has logged in.
    pub miner: Option<Line>,
    /// Whether that has subscribed to changes of the extranonce.
    pub takes_extranonces: bool,
    pub is_closed: bool,
}

pub struct Pool {
    pub port: u16,
    pub books: Arc<Mutex<Books>>,
    profile: Profile,
}

pub fn send(line: &Line, message: &Value) {
    let _ = line.send(Some(format!("{message}\n").into()));
}

impl Pool {
    pub fn start(first: Job) -> Self {
        Self::with(first, Manner::default())
    }

    pub fn running(profile: Profile, first: Job) -> Self {
        Self::with(first, Manner { profile, ..Manner::default() })
    }

    pub fn with(first: Job, manner: Manner) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let pool = Self { port, books: Arc::default(), profile: manner.profile };
        pool.post(first);
        server::start(listener, pool.books.clone(), manner);
        pool
    }

    pub fn url(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Makes `job` the current one. A miner that cannot be told of its new extranonce is asked to reconnect.
    pub fn post(&self, job: Job) {
        let (job, mut books) = (self.profile.dress(job), self.books.lock());
        let mut messages = job.notifications();
        if books.jobs.last().is_some_and(|last| last.extranonce1 != job.extranonce1) {
            let call = |method, params| json!({"id": null, "method": method, "params": params});
            match books.takes_extranonces {
                true => messages.insert(0, call("mining.set_extranonce", json!([job.extranonce1, 4]))),
                false => messages = vec![call("client.reconnect", json!(["127.0.0.1", self.port, 0]))],
            }
        }
        books.miner.iter().for_each(|miner| messages.iter().for_each(|message| send(miner, message)));
        books.jobs.push(job);
    }

    /// The same without a word to the miner, as when the news is still on its way.
    pub fn move_on(&self, job: Job) {
        self.books.lock().jobs.push(self.profile.dress(job));
    }

    pub fn set(&self, standing: Standing) {
        self.books.lock().standing = standing;
    }

    pub fn connections(&self) -> usize {
        self.books.lock().connections
    }

    pub fn say(&self, bytes: impl Into<Vec<u8>>) {
        let _ = self.books.lock().miner.as_ref().unwrap().send(Some(bytes.into()));
    }

    pub fn hang_up(&self) {
        let _ = self.books.lock().miner.take().unwrap().send(None);
    }

    #[track_caller]
    pub fn wait_until(&self, is_done: impl Fn(&Books) -> bool) {
        let started = Instant::now();
        while !is_done(&self.books.lock()) {
            assert!(started.elapsed() < PATIENCE, "the pool waited in vain");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits for `count` more good shares on `job`.
    #[track_caller]
    pub fn collect(&self, job: &str, count: usize) {
        let good = |books: &Books| {
            books.shares.iter().filter(|share| share.job == job && share.verdict.is_ok()).count()
        };
        let before = good(&self.books.lock());
        self.wait_until(|books| good(books) >= before + count || books.bad_share().is_some());
        self.shares();
    }

    /// All shares so far, none of which may be wrong or repeated.
    #[track_caller]
    pub fn shares(&self) -> Vec<Share> {
        let books = self.books.lock();
        assert!(books.bad_share().is_none(), "{:?}", books.bad_share());
        assert!(books.malformed.is_empty(), "{:?}", books.malformed);
        books.shares.clone()
    }

    pub fn params_of(&self, method: &str) -> Vec<Value> {
        let books = self.books.lock();
        books
            .requests
            .iter()
            .filter(|request| request["method"] == method)
            .map(|request| request["params"].clone())
            .collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.books.lock().is_closed = true;
        // Wakes the listener.
        let _ = TcpStream::connect(self.url());
    }
}

impl Books {
    fn bad_share(&self) -> Option<&Share> {
        self.shares.iter().find(|share| share.verdict.is_err_and(|fault| fault != Fault::Stale))
    }
}
