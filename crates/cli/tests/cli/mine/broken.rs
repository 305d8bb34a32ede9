//! Pools that misbehave.

use serde_json::{Value, json};

use super::job::Job;
use super::miner::{Miner, mine};
use super::pool::{Manner, Pool};
use super::{QUICK, easy, flags_for, hopeless};
use crate::support::finish;

#[test]
fn each_fault_is_named_and_mining_goes_on() {
    let job_with = |key: &str, value: Value| {
        let mut params = easy("b").params();
        params[key] = value;
        format!("{}\n", json!({"method": "job", "params": params})).into_bytes()
    };
    let pool = Pool::start(easy("a"));
    let mut miner = Miner::start(&format!("{} --retry-pause 0.0001", flags_for(&pool)));
    for (bytes, cause) in [
        (b"HTTP/1.1 400 Bad Request\r\n".to_vec(), "not a JSON object"),
        (b"{\"method\":\xff\x00\n".to_vec(), "not a JSON object"),
        (vec![b'['; 32 << 20], "a line is longer than"),
        (job_with("target", json!("0000000000000000")), "the target is zero"),
        (job_with("blob", json!("00".repeat(42))), "the blob has 42 bytes"),
        (
            job_with("algo", json!("rx/0")),
            "unknown algorithm \"rx/0\"; those that can be mined are argon2/chukwa, ",
        ),
        (job_with("algo", json!("argon2id")), "not a proof of work"),
        (job_with("algo", json!("bastion")), "unusable job"),
    ] {
        miner.next("job");
        pool.say(bytes);
        miner.loses_pool(cause);
    }
    pool.collect("a", 2);
    assert_eq!(miner.stop()["rejected"], 0);
}

#[test]
fn silence_ends_a_connection_at_any_stage() {
    let login_without_job = format!("{}\n", json!({"id": 1, "result": {"id": "miner", "status": "OK"}}));
    let greeting = |text: &str| Manner { greeting: Some(text.into()), ..Manner::default() };
    let cases = [
        (Pool::with(easy("a"), greeting("")), "no answer for 2s"),
        (Pool::with(easy("a"), greeting(&login_without_job)), "no job for 2s"),
        (Pool::start(hopeless("a")), "no new job or accepted share for 2s"),
    ];
    let miners = cases
        .each_ref()
        .map(|(pool, _)| Miner::start(&format!("{} --timeout 2 --retries 0", flags_for(pool))));
    for (mut miner, (_, cause)) in miners.into_iter().zip(&cases) {
        miner.loses_pool(cause);
        miner.ends(2);
    }
}

#[test]
fn shares_do_not_pile_up_at_a_pool_that_never_answers() {
    let manner = Manner { share_error: Some(Value::Null), checker: Some("cpu"), ..Manner::default() };
    let pool = Pool::with(Job::new("a", QUICK, 1), manner);
    let mut miner = Miner::start(&flags_for(&pool));
    pool.wait_until(|books| books.shares.len() >= 128);
    let summary = miner.stop();
    assert!(pool.shares().len() == 128 && summary["hashes"].as_u64().unwrap() < 200, "{summary}");
    assert_eq!(summary["stale"], summary["hashes"]);
}

#[test]
fn floods_do_not_grow_memory() {
    let pool = Pool::start(hopeless("a"));
    let mut miner = Miner::start(&flags_for(&pool));
    miner.next("job");
    let mut peaks = Vec::new();
    for jobs in [0..1000, 1000..20_000] {
        let last = (jobs.end - 1).to_string();
        let noise = format!("\n{}\n", json!({"id": 999, "result": "a".repeat(2000)}));
        let lines = jobs.map(|id| hopeless(&id.to_string()).notifications().remove(0).to_string() + &noise);
        pool.say(lines.collect::<String>());
        while miner.next("job")["job"] != last {}
        peaks.extend(miner.peak_memory());
    }
    assert!(peaks.windows(2).all(|peaks| peaks[1] < peaks[0] + 8192), "{peaks:?} KiB");
    pool.post(easy("b"));
    pool.collect("b", 1);
}

#[test]
fn a_pool_s_text_shows_neither_control_characters_nor_the_password() {
    let text = "\u{1b}]0;title\u{7}\r\u{9b}2J\u{202e} hunter2";
    let lines = [
        json!({"id": 1, "result": {"id": "miner", "job": Job { id: text.into(), ..hopeless("a") }.params()}}),
        json!({"method": "client.show_message", "params": [text.repeat(100)]}),
        json!({"id": null, "error": [1, text]}),
        json!({"method": "job", "params": Job { algorithm: text.into(), names_algorithm: true, ..easy("a") }.params()}),
    ];
    let greeting = Some(lines.map(|line| format!("{line}\n")).concat());
    let pool = Pool::with(easy("a"), Manner { greeting, ..Manner::default() });
    for format in ["--verbose", "--json"] {
        let mut command = mine(&format!("{} --retries 0 {format}", flags_for(&pool)));
        let run = finish(command.env("HASHMILL_PASSWORD", "hunter2"), b"");
        let shown = run.stdout + &run.stderr;
        assert!(
            run.status == 2 && shown.matches("title").count() >= 4 && !shown.contains("hunter2"),
            "{shown}"
        );
        assert!(
            shown.chars().all(|c| c == '\n' || (' '..='~').contains(&c)) && shown.len() < 4000,
            "{shown:?}"
        );
    }
    assert_eq!(pool.params_of("login")[0]["pass"], "hunter2");
}

#[test]
fn the_password_is_masked_however_a_pool_echoes_it() {
    let password = "left\"mid\\dle\tthis-is-longer-than-forty-characters-right";
    let login = json!({"pass": password}).to_string();
    let job = Job { algorithm: password.into(), names_algorithm: true, ..easy("a") }.params();
    for greeting in [
        json!({"id": 1, "error": {"message": format!("bad login: {login}")}}).to_string(),
        json!({"id": 1, "error": {"request": login}}).to_string(),
        json!({"id": 1, "result": {"id": "miner", "job": job}}).to_string(),
        format!("cannot parse {login}"),
    ] {
        let pool = Pool::with(easy("a"), Manner { greeting: Some(greeting + "\n"), ..Manner::default() });
        for format in ["--verbose", "--json"] {
            let run =
                finish(mine(&format!("{} -r 0 {format}", flags_for(&pool))).args(["-p", password]), b"");
            let shown = run.stdout + &run.stderr;
            assert!(
                shown.contains("***")
                    && !["left\"", "left\\", "mid", "forty"].iter().any(|part| shown.contains(part)),
                "{shown}"
            );
        }
    }
}
