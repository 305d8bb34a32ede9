//! The mock pool's threads: answering requests and checking shares, as its profile says.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use hashmill::{Algorithm, Engine, Item};
use parking_lot::Mutex;
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::job::Job;
use super::pool::{Books, Fault, Line, Manner, PATIENCE, Share, Standing, send};
use super::profile::{Ban, Reaction};

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// A request, and the way back to its sender.
struct Call {
    request: Value,
    line: Line,
}

impl Call {
    fn reply(&self, mut answer: Value) {
        answer["id"] = self.request["id"].clone();
        send(&self.line, &answer);
    }

    fn grant(&self, result: Value) {
        self.reply(json!({"result": result, "error": null}));
    }

    fn hang_up(&self) {
        let _ = self.line.send(None);
    }
}

struct Submission {
    call: Call,
    arrived: Instant,
    job: Job,
    /// How many jobs had come after its own.
    age: usize,
}

#[derive(Clone)]
struct Server {
    books: Arc<Mutex<Books>>,
    manner: Manner,
    submissions: Sender<Submission>,
}

pub fn start(listener: TcpListener, books: Arc<Mutex<Books>>, manner: Manner) {
    let (submissions, unchecked) = channel();
    let server = Server { books: books.clone(), manner: manner.clone(), submissions };
    std::thread::spawn(move || check_shares(&unchecked, &books, &manner));
    std::thread::spawn(move || {
        for socket in listener.incoming().take_while(|_| !server.books.lock().is_closed) {
            server.books.lock().connections += 1;
            let server = server.clone();
            std::thread::spawn(move || server.serve(&socket?));
        }
    });
}

/// Closing a socket with unread bytes would reset it, and the miner might lose our last words.
fn close(mut socket: &TcpStream) -> io::Result<()> {
    socket.shutdown(Shutdown::Write)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

impl Server {
    /// TLS cannot be split between threads, so this one takes turns at reading and writing.
    fn serve(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_millis(2)))?;
        let stream: Box<dyn Stream> = match self.manner.tls.clone() {
            Some(config) => {
                Box::new(StreamOwned::new(ServerConnection::new(config).unwrap(), socket.try_clone()?))
            }
            None => Box::new(socket.try_clone()?),
        };
        let (mut stream, mut text, (line, outbox)) = (BufReader::new(stream), String::new(), channel());
        while !self.is_shut() {
            match stream.read_line(&mut text) {
                Ok(0) => return Ok(()),
                Ok(_) => self.read(&std::mem::take(&mut text), line.clone())?,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
            for bytes in outbox.try_iter() {
                let Some(bytes) = bytes else { return close(socket) };
                stream.get_mut().write_all(&bytes)?;
            }
        }
        close(socket)
    }

    fn is_shut(&self) -> bool {
        matches!(
            (self.books.lock().standing, self.manner.profile.ban),
            (Standing::Unserved, _) | (Standing::Banned, Ban::HangsUp)
        )
    }

    fn read(&self, text: &str, line: Line) -> io::Result<()> {
        let (call, profile) = (Call { request: serde_json::from_str(text)?, line }, &self.manner.profile);
        let mut books = self.books.lock();
        if !(profile.can_read)(&call.request, text.trim_end().len()) {
            books.malformed.push(text.into());
            call.hang_up();
            return Ok(());
        }
        let method = call.request["method"].as_str().unwrap_or_default();
        let is_share = method.ends_with("submit");
        books.requests.extend((!is_share).then(|| call.request.clone()));
        let objection = match (books.standing, profile.ban) {
            (Standing::Banned, Ban::Says(words)) => Some(words),
            (Standing::Banned, Ban::RefusesShares(words)) if is_share => Some(words),
            (Standing::Forgotten, _) if method != "login" => profile.forgotten,
            _ => None,
        };
        match objection {
            Some(words) => call.reply((profile.error)(-1, words)),
            None if is_share => self.queue(call, &books),
            None => self.answer(&call, &mut books),
        }
        Ok(())
    }

    fn queue(&self, call: Call, books: &Books) {
        let params = &call.request["params"];
        let id = params["job_id"].as_str().or(params[1].as_str()).unwrap();
        let (age, job) =
            books.jobs.iter().rev().enumerate().find(|(_, job)| job.id == id).expect("a job that was sent");
        self.submissions.send(Submission { call, arrived: Instant::now(), job: job.clone(), age }).unwrap();
    }

    fn answer(&self, call: &Call, books: &mut Books) {
        let (profile, current) = (&self.manner.profile, books.jobs.last().unwrap().clone());
        match call.request["method"].as_str().unwrap_or_default() {
            "login" => {
                let mut result = json!({"id": "miner", "status": "OK", "job": current.params()});
                if !profile.extensions.is_empty() {
                    result["extensions"] = json!(profile.extensions);
                }
                self.admit(call, result, books);
            }
            "keepalived" => self.react(call, profile.to_keepalive, json!({"status": "KEEPALIVED"})),
            "mining.subscribe" => {
                let reaction =
                    if call.request["params"] == json!([]) { Reaction::Grants } else { profile.to_arguments };
                let subscriptions = json!([["mining.set_difficulty", "0.02"], ["mining.notify", "miner"]]);
                self.react(call, reaction, json!([subscriptions, current.extranonce1, 4]));
            }
            "mining.authorize" => {
                self.admit(call, json!(true), books);
                current.notifications().iter().for_each(|message| send(&call.line, message));
            }
            "mining.extranonce.subscribe" => {
                books.takes_extranonces = profile.to_extranonces == Reaction::Grants;
                self.react(call, profile.to_extranonces, json!(true));
            }
            _ => {}
        }
    }

    fn admit(&self, call: &Call, result: Value, books: &mut Books) {
        match &self.manner.greeting {
            Some(greeting) => call.line.send(Some(greeting.clone().into())).unwrap(),
            None => call.grant(result),
        }
        (books.miner, books.takes_extranonces) = (Some(call.line.clone()), false);
        if books.standing == Standing::Forgotten {
            books.standing = Standing::Welcome;
        }
    }

    fn react(&self, call: &Call, reaction: Reaction, result: Value) {
        use Reaction::*;
        match reaction {
            Grants => call.grant(result),
            Refuses | RefusesAndHangsUp => call.reply((self.manner.profile.error)(20, "Not supported")),
            Ignores | HangsUp => {}
        }
        if matches!(reaction, HangsUp | RefusesAndHangsUp) {
            call.hang_up();
        }
    }
}

fn check_shares(unchecked: &Receiver<Submission>, books: &Mutex<Books>, manner: &Manner) {
    let (engine, mut seen) = (Engine::on(manner.checker.unwrap_or("cpu:scalar")).unwrap(), HashSet::new());
    while let Ok(first) = unchecked.recv() {
        let batch: Vec<Submission> = [first].into_iter().chain(unchecked.try_iter()).collect();
        let claims: Vec<_> = batch.iter().map(|each| each.job.claim(&each.call.request["params"])).collect();
        let items: Vec<Item<'_>> = (batch.iter().zip(&claims))
            .map(|(Submission { job, .. }, claim)| {
                let algorithm: Algorithm = job.algorithm.parse().unwrap();
                Item { height: job.height, ..Item::new(algorithm, &claim.input) }
            })
            .collect();
        for ((submission, claim), hash) in batch.iter().zip(&claims).zip(engine.hash(&items)) {
            let (hash, job, profile) = (hash.unwrap(), &submission.job, &manner.profile);
            let faults = [
                (claim.hash.as_ref().is_some_and(|claimed| claimed[..] != hash[..]), Fault::WrongHash),
                (
                    profile.fixed_byte.is_some_and(|byte| claim.nonce >> 24 != u32::from(byte)),
                    Fault::ForeignNonce,
                ),
                (!job.is_met_by(&hash), Fault::LowDifficulty),
                (!seen.insert(claim.input.clone()), Fault::Duplicate),
                (submission.age >= profile.jobs_credited, Fault::Stale),
            ];
            let verdict =
                faults.iter().find(|(applies, _)| *applies).map_or(Ok(()), |&(_, fault)| Err(fault));
            let (nonce, extranonce, arrived) = (claim.nonce, claim.extranonce.clone(), submission.arrived);
            books.lock().shares.push(Share { job: job.id.clone(), nonce, extranonce, arrived, verdict });
            tell(submission, verdict, manner);
        }
    }
}

fn tell(Submission { call, job, age, .. }: &Submission, verdict: Result<(), Fault>, manner: &Manner) {
    let profile = &manner.profile;
    let is_humoured =
        |&fault: &Fault| fault == Fault::Stale && *age < profile.jobs_credited + profile.jobs_humoured;
    match (&manner.share_error, verdict.err().filter(|fault| !is_humoured(fault))) {
        (Some(Value::Null), _) => {}
        (Some(error), _) => call.reply(json!({"error": error})),
        (None, None) => call.grant(if job.is_bitcoin() { json!(true) } else { json!({"status": "OK"}) }),
        (None, Some(fault)) => {
            let (code, words) = (profile.words)(fault);
            call.reply((profile.error)(code, words));
        }
    }
}
