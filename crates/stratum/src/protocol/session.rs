//! One connection's JSON-RPC: lines, requests that await answers, and deadlines.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::bitcoin::Bitcoin;
use super::cryptonote::CryptoNote;
use super::fields;
use super::health::Health;
use super::job::Job;
use super::loss::{Cause, Checked, Loss, Resume};
use super::refusal::{self, Refusal};
use super::rules::{Request, Rules};
use crate::{Config, Dialect, Event, Pool, Share, Verdict, Work};

/// Room for a coinbase that pays thousands of miners.
pub(super) const LONGEST_LINE: usize = 256 << 10;
/// Requests that may await an answer. So few fit in a socket's buffer, and writing never waits.
const WINDOW: usize = 128;

/// Whose share a verdict is about.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub work: Arc<Work>,
    pub device: String,
}

impl Ticket {
    pub fn settle(self, count: u64, verdict: Verdict) -> Event {
        Event::Shares { work: self.work, device: self.device, count, verdict }
    }
}

pub(crate) enum News {
    Job(Job),
    Event(Event),
}

enum Purpose {
    Login,
    /// With the number that [`Health`] has for its job.
    Share(Ticket, u64),
}

pub(crate) struct Session {
    pool: Pool,
    config: Arc<Config>,
    rules: Box<dyn Rules>,
    /// The start of a line.
    partial: Vec<u8>,
    /// For the caller to take and send.
    pub outbox: Vec<u8>,
    /// For the caller to take and act on.
    pub news: Vec<News>,
    /// The requests that must be answered, by id and so oldest first.
    pending: BTreeMap<u64, (Instant, Purpose)>,
    /// The id and method of the latest request that need not be.
    optional: Option<(u64, &'static str)>,
    last_id: u64,
    last_answered: u64,
    /// When the latest request was sent.
    asked: Instant,
    is_logged_in: bool,
    health: Health,
    /// How this connection logs in.
    resume: Resume,
    /// How the next should, if the pool hangs up in answer to the request that was sent at this time.
    fallback: Option<(Instant, Resume)>,
    cause: Cause,
}

impl Session {
    pub fn new(pool: &Pool, config: &Arc<Config>, resume: Resume, now: Instant) -> Self {
        let rules: Box<dyn Rules> = match pool.dialect {
            Dialect::CryptoNote => Box::new(CryptoNote::new(pool, config)),
            Dialect::Bitcoin => Box::new(Bitcoin::new(pool, config, resume.subscription.clone())),
        };
        let greeting = rules.bare_greeting().filter(|_| resume.is_bare).unwrap_or_else(|| rules.greeting());
        let mut session = Self {
            pool: pool.clone(),
            config: config.clone(),
            rules,
            partial: Vec::new(),
            outbox: Vec::new(),
            news: Vec::new(),
            pending: BTreeMap::new(),
            optional: None,
            last_id: 0,
            last_answered: 0,
            asked: now,
            is_logged_in: false,
            health: Health::new(now),
            resume,
            fallback: None,
            cause: Cause::Fault,
        };
        session.ask(greeting, Purpose::Login, now);
        session
    }

    pub fn receive(&mut self, bytes: &[u8], now: Instant) -> Checked<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.partial.len() + piece.len() > LONGEST_LINE {
                return Err(format!("a line is longer than {LONGEST_LINE} bytes"));
            }
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = take(&mut self.partial);
                self.line(String::from_utf8_lossy(&line).trim(), now)?;
            }
        }
        Ok(())
    }

    /// Enforces the deadlines and keeps the connection alive. To be called several times a second.
    pub fn tick(&mut self, now: Instant) -> Checked<()> {
        let patience = self.config.reply_timeout();
        self.fallback.take_if(|(asked, _)| now - *asked > patience);
        while let Some(oldest) = self.pending.first_entry().filter(|oldest| now - oldest.get().0 > patience) {
            // Miningcore drops a share in silence when it is busy, and goes on to answer later ones.
            if *oldest.key() > self.last_answered {
                return self.stall("no answer", patience);
            }
            if let (_, Purpose::Share(ticket, job)) = oldest.remove() {
                self.news.push(News::Event(ticket.settle(1, Verdict::Stale("never answered".into()))));
                self.health.count_refusal(job);
            }
        }
        let idle = self.health.idle_for(now);
        if !self.health.has_job() {
            return if self.is_logged_in && idle > patience {
                self.stall("no job", patience)
            } else {
                Ok(())
            };
        }
        if idle > self.config.timeout {
            return self.stall("no new job or accepted share", self.config.timeout);
        }
        if now - self.asked >= self.config.keepalive_interval()
            && let Some(request) = self.rules.keepalive()
        {
            self.offer(request, now);
        }
        Ok(())
    }

    pub fn has_room(&self) -> bool {
        self.pending.len() < WINDOW
    }

    pub fn awaits_verdicts(&self) -> bool {
        self.pending.values().any(|(_, purpose)| matches!(purpose, Purpose::Share(..)))
    }

    /// Returns false if the pool has withdrawn the job.
    pub fn submit(&mut self, job: &Job, roll: u64, share: &Share, ticket: Ticket, now: Instant) -> bool {
        let purpose = Purpose::Share(ticket, self.health.number_of(&job.first));
        self.rules.submission(job, roll, share).map(|request| self.ask(request, purpose, now)).is_some()
    }

    /// To be called if it is the pool that has ended the connection. Some do that to a request that
    /// they do not know, and are then tried at once without it.
    pub fn note_hang_up(&mut self) {
        if let Some((_, resume)) = self.fallback.take() {
            self.cause = Cause::Reconnect { wait: Duration::ZERO, resume };
        }
    }

    pub fn loss(&self, reason: String, now: Instant) -> Loss {
        let (had_worked, wasted) = (self.health.has_worked(), self.health.unpaid_for(now));
        Loss { reason, cause: self.cause.clone(), had_worked, wasted }
    }

    /// The shares that will now never be answered.
    pub fn close(self) -> impl Iterator<Item = Ticket> {
        self.pending.into_values().filter_map(|(_, purpose)| match purpose {
            Purpose::Share(ticket, _) => Some(ticket),
            Purpose::Login => None,
        })
    }

    fn end(&mut self, cause: Cause, reason: String) -> Checked<()> {
        self.cause = cause;
        Err(reason)
    }

    fn stall(&mut self, what: &str, limit: Duration) -> Checked<()> {
        let cause = if self.health.has_job() { Cause::Stalled } else { Cause::Fault };
        self.end(cause, format!("{what} for {limit:?}"))
    }

    fn send(&mut self, mut message: Value) {
        if self.pool.dialect == Dialect::CryptoNote {
            message["jsonrpc"] = json!("2.0");
        }
        self.outbox.extend(format!("{message}\n").bytes());
    }

    /// Returns the request's id.
    fn request(&mut self, Request { method, params }: Request, now: Instant) -> u64 {
        self.last_id += 1;
        self.asked = now;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn ask(&mut self, request: Request, purpose: Purpose, now: Instant) {
        let id = self.request(request, now);
        self.pending.insert(id, (now, purpose));
    }

    /// Sends a request that healthy pools are known to leave unanswered.
    fn offer(&mut self, request: Request, now: Instant) {
        let method = request.method;
        self.optional = Some((self.request(request, now), method));
    }

    fn censor(&self, text: &str) -> String {
        self.pool.password.censor(text)
    }

    fn tell(&mut self, text: String) {
        self.news.push(News::Event(Event::Message(text)));
    }

    fn line(&mut self, line: &str, now: Instant) -> Checked<()> {
        if line.is_empty() {
            return Ok(());
        }
        let Some(message) = serde_json::from_str(line).ok().filter(Value::is_object) else {
            let advice = "is this the right port, and does it need TLS?";
            return Err(format!("a line is not a JSON object; {advice} It reads: {}", self.censor(line)));
        };
        match message["method"].as_str() {
            Some(method) => self.called(method, &message)?,
            None => self.answered(&message, now)?,
        }
        if self.is_logged_in
            && let Some(job) = self.rules.take_job().map_err(|cause| format!("unusable job: {cause}"))?
        {
            self.health.count_job(&job.first, now);
            self.news.push(News::Job(job));
        }
        Ok(())
    }

    fn called(&mut self, method: &str, message: &Value) -> Checked<()> {
        if let Some(refusal) = refusal::stated_in(message) {
            self.complained(None, &refusal)?;
        }
        let (params, id) = (&message["params"], &message["id"]);
        let result = match method {
            "mining.ping" => Some(json!("pong")),
            "client.get_version" => Some(json!(self.config.agent)),
            "client.show_message" => {
                self.tell(self.censor(params[0].as_str().unwrap_or_default()));
                Some(json!(true))
            }
            "client.reconnect" => {
                self.reconnect(params)?;
                Some(json!(false))
            }
            // Some pools put an id on their notifications, and expect nothing back.
            _ if self.rules.call(method, params)? => return Ok(()),
            _ => None,
        };
        if id.is_number() || fields::name("id", id).is_ok() {
            let error = result.is_none().then(|| json!({"code": -32601, "message": "unknown method"}));
            self.send(json!({"id": id, "result": result, "error": error}));
        }
        Ok(())
    }

    /// `params` are a host, a port and seconds to wait. One that is left out stays as it is.
    fn reconnect(&mut self, params: &Value) -> Checked<()> {
        let (address, is_absent) = (&self.pool.address, |value: &Value| value.is_null() || value == "");
        let host = params[0].as_str().map(|host| host.trim_matches(['[', ']']));
        let is_same_host =
            is_absent(&params[0]) || host.is_some_and(|host| host.eq_ignore_ascii_case(&address.host));
        let is_same_port = is_absent(&params[1]) || fields::whole(&params[1]) == Some(address.port.into());
        if !(is_same_host && is_same_port) {
            let place = self.censor(&params.to_string());
            self.tell(format!(
                "reconnect to {place} (not followed: only the pools that were named are used)"
            ));
            return Ok(());
        }
        let wait =
            Duration::from_secs(fields::whole(&params[2]).unwrap_or(0)).min(self.config.reply_timeout());
        let resume = Resume { subscription: self.rules.subscription(), ..self.resume.clone() };
        self.end(Cause::Reconnect { wait, resume }, "the pool asked for a new connection".into())
    }

    fn answered(&mut self, reply: &Value, now: Instant) -> Checked<()> {
        let stated = refusal::stated_in(reply);
        // A pool that cannot read a request of the login has no id to put on its refusal.
        let unread = (!self.is_logged_in && stated.is_some()).then_some(self.last_id);
        let id = fields::whole(&reply["id"]).or(unread).unwrap_or(0);
        let Some((_, purpose)) = self.pending.remove(&id) else {
            let method = self.optional.filter(|&(optional, _)| optional == id).map(|(_, method)| method);
            self.fallback.take_if(|_| method.is_some() && reply["result"] == true);
            return stated.map_or(Ok(()), |refusal| self.complained(method, &refusal));
        };
        self.last_answered = self.last_answered.max(id);
        self.fallback = None;
        match (purpose, refusal::outcome(reply)) {
            (Purpose::Login, Ok(result)) => self.log_in(result, now),
            (Purpose::Login, Err(refusal)) => self.refused_login(&refusal, now),
            (Purpose::Share(ticket, _), Ok(_)) => {
                self.health.count_accepted(now);
                self.news.push(News::Event(ticket.settle(1, Verdict::Accepted)));
                Ok(())
            }
            (Purpose::Share(ticket, job), Err(refusal)) => self.refused_share(ticket, job, &refusal),
        }
    }

    fn log_in(&mut self, result: &Value, now: Instant) -> Checked<()> {
        if let Some(request) = self.rules.log_in(result)? {
            self.ask(request, Purpose::Login, now);
            return Ok(());
        }
        self.is_logged_in = true;
        self.health = Health::new(now);
        self.news.push(News::Event(Event::Connected(self.pool.address.clone())));
        if let Some(request) = self.rules.extension().filter(|_| !self.resume.skips_extension) {
            self.offer(request, now);
            self.fallback = Some((now, Resume { skips_extension: true, ..self.resume.clone() }));
        }
        Ok(())
    }

    fn refused_login(&mut self, refusal: &Refusal, now: Instant) -> Checked<()> {
        let text = self.censor(&refusal.message);
        if refusal.means_banned() {
            return self.end(Cause::Banned, format!("login refused: {text}"));
        }
        let bare = self.rules.bare_greeting().filter(|_| !self.resume.is_bare);
        let request = bare.ok_or_else(|| format!("login refused: {text}"))?;
        self.tell(format!("{text} (in answer to {}, which is sent again without arguments)", request.method));
        self.resume.is_bare = true;
        self.fallback = Some((now, self.resume.clone()));
        self.ask(request, Purpose::Login, now);
        Ok(())
    }

    fn refused_share(&mut self, ticket: Ticket, job: u64, refusal: &Refusal) -> Checked<()> {
        let text = self.censor(&refusal.message);
        let verdict = if refusal.means_stale() { Verdict::Stale } else { Verdict::Rejected };
        self.news.push(News::Event(ticket.settle(1, verdict(text.clone()))));
        self.health.count_refusal(job);
        self.heed(refusal, true)?;
        match self.health.run_of_refusals() {
            Some(run) => self
                .end(Cause::Refusals, format!("{run} shares in a row were refused, the last with: {text}")),
            None => Ok(()),
        }
    }

    /// Shows an error that answers the optional request `method`, or none at all.
    fn complained(&mut self, method: Option<&str>, refusal: &Refusal) -> Checked<()> {
        let request = method.map(|method| format!(" (in answer to {method})")).unwrap_or_default();
        self.tell(self.censor(&refusal.message) + &request);
        // A pool may call an extension that it lacks "unauthorized", and still take shares.
        let is_extension = self.rules.extension().is_some_and(|request| Some(request.method) == method);
        self.heed(refusal, !is_extension)
    }

    /// Ends the connection if the pool has said that it will take no more shares on it.
    fn heed(&mut self, refusal: &Refusal, can_end_login: bool) -> Checked<()> {
        let text = self.censor(&refusal.message);
        if refusal.means_banned() {
            self.end(Cause::Banned, format!("banned by the pool: {text}"))
        } else if can_end_login && refusal.means_logged_out() {
            self.end(Cause::Refusals, format!("the pool has ended the login: {text}"))
        } else {
            Ok(())
        }
    }
}
