//! Conversations with a session, line by line.

mod survival;

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::session::LONGEST_LINE;
use super::*;
use crate::{Config, Dialect, Event, Pool, Share, Target, Verdict};

const SHARE: Share = Share { nonce: 0x1057_2b0f, hash: [0xab; 32] };

struct Talk {
    session: Session,
    now: Instant,
    jobs: Vec<Job>,
    events: Vec<Event>,
}

impl Talk {
    fn new(dialect: Dialect) -> Self {
        Self::with(dialect, Resume::default(), |_| ())
    }

    fn with(dialect: Dialect, resume: Resume, change: impl FnOnce(&mut Pool)) -> Self {
        let mut pool = Pool::new("pool.example:1".parse().unwrap(), dialect, "usual", "me");
        pool.password = "hunter2".to_owned().into();
        change(&mut pool);
        let now = Instant::now();
        let session = Session::new(&pool, &Arc::new(Config::new(Vec::new())), resume, now);
        Self { session, now, jobs: Vec::new(), events: Vec::new() }
    }

    fn after(dialect: Dialect, lines: &[Value]) -> Self {
        let mut talk = Self::new(dialect);
        lines.iter().for_each(|line| talk.hear(line).unwrap());
        talk.said();
        talk
    }

    fn hear_bytes(&mut self, bytes: &[u8]) -> Checked<()> {
        let outcome = self.session.receive(bytes, self.now);
        for news in take(&mut self.session.news) {
            match news {
                News::Job(job) => self.jobs.push(job),
                News::Event(event) => self.events.push(event),
            }
        }
        outcome
    }

    fn hear(&mut self, line: &Value) -> Checked<()> {
        self.hear_bytes(format!("{line}\r\n").as_bytes())
    }

    fn said(&mut self) -> Vec<Value> {
        let text = String::from_utf8(take(&mut self.session.outbox)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn submit(&mut self, job: usize, roll: u64) -> Option<Value> {
        let ticket = Ticket { work: self.jobs[job].work(roll)?, device: "cpu".into() };
        self.session.submit(&self.jobs[job], roll, &SHARE, ticket, self.now);
        self.said().pop()
    }

    fn wait(&mut self, seconds: u64) -> Checked<()> {
        self.now += Duration::from_secs(seconds);
        self.session.tick(self.now)
    }
}

fn job_with(key: &str, value: Value) -> Value {
    let mut job = json!({"job_id": "a", "blob": "00".repeat(76), "target": "b88d0600"});
    job[key] = value;
    job
}

fn login(extensions: &[&str]) -> Value {
    let job = job_with("height", json!(7));
    json!({"id": 1, "error": null, "result": {"id": "s", "status": "OK", "extensions": extensions, "job": job}})
}

fn call(method: &str, params: Value) -> Value {
    json!({"id": null, "method": method, "params": params})
}

fn reversed(hex: &str) -> String {
    const_hex::encode(const_hex::decode(hex).unwrap().into_iter().rev().collect::<Vec<_>>())
}

/// Bitcoin's block 100,000 as a pool would have sent it. The coinbase's script is `044c86041b020602`,
/// of which `4c86041b` stands for extranonce1 and `0206` for extranonce2.
fn block_100000(clean: bool) -> Value {
    let head = format!("0100000001{}ffffffff0804", "00".repeat(32));
    let tail = "02ffffffff0100f2052a010000004341041b0e8c2567c12536aa13357b79a073dc4444acb83c4ec7a0e2f99dd745751\
                6c5817242da796924ca4e99947d087fedf9ce467cb9f7c6287078f801df276fdf84ac00000000";
    let previous = "1901125004612a1701c3a621d930d31d36b607df1fccc2160002d01c00000000";
    let branches = [
        "fff2525b8931402dd09222c50775608f75787bd2b87e56995a7bdd30f79702c4",
        "8e30899078ca1813be036a073bbf80b86cdddde1c96e9e9c99e9e3782df4ae49",
    ]
    .map(reversed);
    call(
        "mining.notify",
        json!(["b", previous, head, tail, branches, "00000001", "1b04864c", "4d1b2237", clean]),
    )
}

fn bitcoin_login() -> Vec<Value> {
    vec![
        json!({"id": 1, "result": [[], "4c86041b", 2]}),
        json!({"id": 2, "result": true}),
        block_100000(true),
    ]
}

#[test]
fn the_header_of_a_published_bitcoin_block_is_reassembled() {
    let (mut talk, roll) = (Talk::after(Dialect::Bitcoin, &bitcoin_login()), 0x0602);
    let mut header = talk.jobs[0].work(roll).unwrap().blob.clone();
    header[76..].copy_from_slice(&SHARE.nonce.to_le_bytes());
    let hash = reversed(&const_hex::encode(Sha256::digest(Sha256::digest(header))));
    assert_eq!(hash, "000000000003ba27aa200b1cecaad478d2b00432346c3f1f3986da1afd33e506");
    assert_eq!(talk.submit(0, roll).unwrap()["params"], json!(["me", "b", "0206", "4d1b2237", "10572b0f"]));
    assert!(talk.jobs[0].work(0xffff).is_some() && talk.jobs[0].work(0x10000).is_none());
}

#[test]
fn bitcoin_settings_apply_from_the_next_job_and_a_clean_job_withdraws_the_rest() {
    let mut talk = Talk::after(Dialect::Bitcoin, &bitcoin_login());
    talk.hear(&call("mining.set_difficulty", json!([0.02]))).unwrap();
    talk.hear(&block_100000(false)).unwrap();
    talk.hear(&call("mining.set_extranonce", json!(["ff", 16]))).unwrap();
    let targets: Vec<_> = talk.jobs.iter().map(|job| job.first.target.clone()).collect();
    assert_eq!(targets, [1.0, 0.02].map(Target::Difficulty));
    assert_eq!(talk.submit(0, 1).unwrap()["params"][2], "0100");
    talk.hear(&block_100000(false)).unwrap();
    assert_eq!(talk.submit(2, 1).unwrap()["params"][2], format!("01{}", "00".repeat(15)));
    assert!(talk.submit(1, 0).is_none(), "the pool would check it with the new extranonce");
    talk.hear(&block_100000(true)).unwrap();
    assert_eq!([2, 3].map(|job| talk.submit(job, 0).is_some()), [false, true]);
}

#[test]
fn a_bitcoin_job_waits_for_the_login() {
    let (lines, mut talk) = (bitcoin_login(), Talk::new(Dialect::Bitcoin));
    talk.hear(&lines[2]).and(talk.hear(&lines[0])).unwrap();
    assert!(talk.jobs.is_empty());
    assert_eq!(talk.said()[1], json!({"id": 2, "method": "mining.authorize", "params": ["me", "hunter2"]}));
    talk.hear(&lines[1]).unwrap();
    assert_eq!(talk.jobs, Talk::after(Dialect::Bitcoin, &lines).jobs);
}

#[test]
fn calls_from_the_pool_are_answered() {
    let mut talk = Talk::after(Dialect::Bitcoin, &bitcoin_login());
    for method in ["mining.ping", "client.get_version", "client.show_message", "client.reconnect", "other"] {
        talk.hear(&json!({"id": 9, "method": method, "params": ["hello hunter2"]})).unwrap();
    }
    let results: Value = talk.said().iter().map(|answer| answer["result"].clone()).collect();
    assert_eq!(results, json!(["pong", Config::new(Vec::new()).agent, true, false, null]));
    assert_eq!(talk.events[1], Event::Message("hello ***".into()));
}

#[test]
fn cryptonote_shares_name_their_algorithm_only_if_that_was_offered() {
    let expected = json!({"id": "s", "job_id": "a", "nonce": "0f2b5710", "result": "ab".repeat(32)});
    assert_eq!(Talk::after(Dialect::CryptoNote, &[login(&[])]).submit(0, 0).unwrap()["params"], expected);
    let lines = [login(&["algo"]), call("job", job_with("algo", json!("other")))];
    let mut talk = Talk::after(Dialect::CryptoNote, &lines);
    assert_eq!([0, 1].map(|job| talk.submit(job, 0).unwrap()["params"]["algo"].clone()), ["usual", "other"]);
    assert_eq!([0, 1].map(|job| talk.jobs[job].first.height), [Some(7), None]);
}

#[test]
fn nicehash_is_turned_on_by_the_extension_or_by_a_nonce() {
    let spans = |lines: &[Value]| -> Vec<_> {
        Talk::after(Dialect::CryptoNote, lines).jobs.iter().map(|job| job.nonces_from(u32::MAX - 1)).collect()
    };
    let last_two = |end: u64| end - 2..end;
    assert_eq!(spans(&[login(&["nicehash"])]), [last_two(1 << 24)]);
    let blob = format!("{}000000c7{}", "00".repeat(39), "00".repeat(33));
    let lines =
        [login(&[]), call("job", job_with("blob", json!(blob))), call("job", job_with("id", json!(1)))];
    assert_eq!(spans(&lines), [1 << 32, 0xc8 << 24, 1 << 24].map(last_two));
}

#[test]
fn faults_are_named() {
    let bad_job = |key, value| (Dialect::CryptoNote, call("job", job_with(key, value)));
    let bad_notice = |index: usize, value| {
        let mut line = block_100000(true);
        line["params"][index] = value;
        (Dialect::Bitcoin, line)
    };
    for ((dialect, line), cause) in [
        (bad_job("target", json!("00000000")), "the target is zero"),
        (bad_job("target", json!("0102030405")), "5 bytes, not 4 or 8"),
        (bad_job("blob", json!("00".repeat(42))), "42 bytes, not 43 to 407"),
        (bad_job("blob", json!("00".repeat(408))), "408 bytes"),
        (bad_job("blob", json!("0g")), "not hex"),
        (bad_job("job_id", json!("a".repeat(129))), "job's id"),
        (bad_notice(1, json!("00")), "previous hash has 1 bytes, not 32"),
        (bad_notice(4, json!(vec!["00".repeat(32); 33])), "at most 32"),
        ((Dialect::Bitcoin, call("mining.set_difficulty", json!([0]))), "not a positive number"),
        ((Dialect::Bitcoin, call("mining.set_extranonce", json!(["00", 17]))), "from 2 to 16"),
        ((Dialect::Bitcoin, json!([])), "not a JSON object"),
        ((Dialect::Bitcoin, json!("a".repeat(LONGEST_LINE))), "longer than"),
    ] {
        let lines = if dialect == Dialect::Bitcoin { bitcoin_login() } else { vec![login(&[])] };
        let error = Talk::after(dialect, &lines).hear(&line).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Talk::new(Dialect::Bitcoin).hear_bytes(format!("{}\n", "[".repeat(100_000)).as_bytes()).is_err());
}

#[test]
fn every_form_of_verdict_is_understood() {
    let (stale, rejected) =
        (|why: &str| Verdict::Stale(why.into()), |why: &str| Verdict::Rejected(why.into()));
    for (mut reply, expected) in [
        (json!({"result": true, "error": null}), Verdict::Accepted),
        (json!({"result": {"status": "OK"}}), Verdict::Accepted),
        (json!({"result": {"status": "ok"}}), Verdict::Accepted),
        (json!({"error": {"code": -1, "message": "invalid jobid"}, "result": false}), stale("invalid jobid")),
        (json!({"error": [2, "Job not found.", null]}), stale("Job not found.")),
        (json!({"error": "INVALID_JOB_ID"}), stale("INVALID_JOB_ID")),
        (json!({"error": {"code": -5}}), rejected(r#"error {"code":-5}"#)),
        (json!({"result": {"status": "BAD"}}), rejected("BAD")),
        (json!({"result": false}), rejected("no reason given")),
        (json!({"result": false, "reject-reason": "Stale"}), stale("Stale")),
        (json!({"result": null, "error": [21, "gone", null]}), stale("gone")),
        (json!({"result": true, "error": "not hunter2"}), rejected("not ***")),
        (json!({"error": {"code": -1, "message": "Block expired"}}), stale("Block expired")),
        (json!({"error": {"code": -1, "message": "Unauthenticated"}}), rejected("Unauthenticated")),
    ] {
        let mut talk = Talk::after(Dialect::CryptoNote, &[login(&[])]);
        reply["id"] = talk.submit(0, 0).unwrap()["id"].clone();
        assert_eq!(talk.hear(&reply).is_err(), expected == rejected("Unauthenticated"));
        assert!(matches!(&talk.events[1], Event::Shares { verdict, .. } if *verdict == expected), "{reply}");
    }
}

#[test]
fn deadlines_hold_whatever_else_is_said() {
    let chatter = call("client.show_message", json!(["hello"]));
    assert_eq!(Talk::new(Dialect::CryptoNote).wait(21), Err("no answer for 20s".into()));
    assert_eq!(Talk::after(Dialect::Bitcoin, &bitcoin_login()[..2]).wait(21), Err("no job for 20s".into()));
    let mut talk = Talk::after(Dialect::CryptoNote, &[login(&[])]);
    talk.wait(299).and(talk.hear(&chatter)).unwrap();
    assert_eq!((talk.said().len(), talk.wait(2)), (0, Err("no new job or accepted share for 300s".into())));
}

#[test]
fn a_height_may_be_written_in_any_way() {
    for (height, expected) in [
        (json!("7"), Some(7)),
        (json!(7.0), Some(7)),
        (json!(7.5), None),
        (json!(-1), None),
        (json!("tall"), None),
    ] {
        let talk = Talk::after(Dialect::CryptoNote, &[login(&[]), call("job", job_with("height", height))]);
        assert_eq!(talk.jobs[1].first.height, expected);
    }
}

#[test]
fn a_variant_completes_a_family_s_name() {
    for (usual, named, variant, expected) in [
        ("cn/0", json!("cn"), json!(1), Ok("cn/1")),
        ("cn/0", json!("cryptonight-light"), json!("1"), Ok("cn-lite/1")),
        ("cn/0", json!("cn-heavy"), json!("xhv"), Ok("cn-heavy/xhv")),
        ("cn/0", json!("cn"), json!(4), Ok("cn/r")),
        ("cn/0", json!("cn"), json!(null), Ok("cn")),
        ("cn/0", json!("cn-lite"), json!(-1), Ok("cn-lite/1")),
        ("cn/2", json!(null), json!(-1), Ok("cn/2")),
        ("cn/auto", json!(null), json!(0), Ok("cn/0")),
        ("cn/auto", json!("cn/half"), json!(null), Ok("cn/half")),
        ("cn/0", json!("cn/half"), json!(1), Ok("cn/half")),
        ("cn/1", json!(null), json!(2), Ok("cn/2")),
        ("cn/1", json!(""), json!(null), Ok("cn/1")),
        ("cn/upx2", json!(null), json!(2), Ok("cn/upx2")),
        ("", json!("cn/r"), json!(null), Ok("cn/r")),
        (
            "",
            json!(null),
            json!(1),
            Err("unusable job: it names no algorithm, and none was given for this pool"),
        ),
    ] {
        let mut talk =
            Talk::with(Dialect::CryptoNote, Resume::default(), |pool| pool.algorithm = usual.into());
        let mut line = login(&[]);
        (line["result"]["job"]["algo"], line["result"]["job"]["variant"]) = (named, variant);
        let found = talk.hear(&line).map(|()| talk.jobs[0].first.algorithm.clone());
        assert_eq!(found.as_deref().map_err(String::as_str), expected);
    }
}

#[test]
fn the_automatic_variant_follows_the_block_version() {
    for (block_version, expected) in
        [(1, "cn/1"), (7, "cn/1"), (8, "cn/2"), (9, "cn/2"), (10, "cn/r"), (11, "cn/r")]
    {
        for named in [json!(null), json!("cryptonight")] {
            let mut talk =
                Talk::with(Dialect::CryptoNote, Resume::default(), |pool| pool.algorithm = "cn/auto".into());
            let mut line = login(&[]);
            line["result"]["job"]["algo"] = named;
            line["result"]["job"]["blob"] = json!(format!("{block_version:02x}{}", "00".repeat(75)));
            talk.hear(&line).unwrap();
            assert_eq!(talk.jobs[0].first.algorithm, expected);
        }
    }
}

#[test]
fn nicehash_s_own_hosts_get_its_mode() {
    let host = |pool: &mut Pool| pool.address.host = "cryptonight.eu.NiceHash.com".into();
    let mut talk = Talk::with(Dialect::CryptoNote, Resume::default(), host);
    talk.hear(&login(&[])).unwrap();
    assert_eq!(talk.jobs[0].nonces_from(0), 0..1 << 24);
}

/// Replaces one node of `value` by something of another type or size.
fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children).filter(|_| random.u8(..8) > 0) {
        return mutate(child, random);
    }
    let hex = const_hex::encode(vec![random.u8(..2) * 0xff; random.usize(..500) >> random.u8(..8)]);
    let others = json!([
        null,
        true,
        0,
        -1,
        2,
        17,
        u64::MAX,
        1e308,
        5e-324,
        "",
        "é",
        "inf",
        [],
        {},
        [[]],
        hex,
        hex,
        hex
    ]);
    *value = random.choice(others.as_array().unwrap()).unwrap().clone();
}

#[test]
fn mutated_conversations_give_sound_jobs_or_an_error() {
    let mut random = fastrand::Rng::with_seed(7);
    let verdict = json!({"id": 3, "result": null, "error": [21, "gone"]});
    let cryptonote = [login(&["algo"]), call("job", job_with("algo", json!("other"))), verdict.clone()];
    let settings =
        [call("mining.set_difficulty", json!([0.5])), call("mining.set_extranonce", json!(["ff", 4]))];
    let bitcoin = [&bitcoin_login()[..], &settings, &[verdict, block_100000(false)]].concat();
    for (dialect, lines, lens) in
        [(Dialect::CryptoNote, &cryptonote[..], 43..=407), (Dialect::Bitcoin, &bitcoin, 80..=80)]
    {
        let (mut faults, mut jobs) = (0, 0);
        for round in 0..10_000 {
            let mut lines = lines.to_vec();
            mutate(random.choice(&mut lines).unwrap(), &mut random);
            let mut bytes: Vec<u8> = lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect();
            if round % 3 == 0 {
                let at = random.usize(..bytes.len() - 3);
                bytes.splice(at..at + random.usize(..3), vec![random.u8(..); random.usize(..3)]);
            }
            let mut talk = Talk::new(dialect);
            let outcome = bytes.chunks(random.usize(1..600)).try_for_each(|chunk| {
                talk.hear_bytes(chunk)
                    .map(|()| drop(talk.jobs.len().checked_sub(1).map(|job| talk.submit(job, 0))))
            });
            faults += usize::from(outcome.is_err());
            jobs += talk.jobs.len();
            for job in &talk.jobs {
                let nonces = job.nonces_from(random.u32(..));
                assert!(lens.contains(&job.first.blob.len()) && !nonces.is_empty() && nonces.end <= 1 << 32);
                assert!(match &job.first.target {
                    Target::Bytes(bytes) =>
                        [4, 8].contains(&bytes.len()) && bytes.iter().any(|&byte| byte > 0),
                    Target::Difficulty(difficulty) => difficulty.is_finite() && *difficulty > 0.0,
                });
            }
        }
        assert!(faults > 2000 && jobs > 2000, "{faults} faults, {jobs} jobs");
    }
}
