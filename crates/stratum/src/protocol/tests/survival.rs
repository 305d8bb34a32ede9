//! Telling a pool that works from one that only answers.

use super::*;
use crate::protocol::health::MOST_REFUSALS;

fn error(id: &Value, message: &str) -> Value {
    json!({"id": id, "error": {"code": -1, "message": message}})
}

fn new_job(number: u64) -> Value {
    call("job", job_with("job_id", json!(number.to_string())))
}

impl Talk {
    fn cryptonote() -> Self {
        Self::after(Dialect::CryptoNote, &[login(&["keepalive"])])
    }

    /// Sends a share on the latest job, and gives the request's id.
    fn share(&mut self) -> Value {
        self.submit(self.jobs.len() - 1, 0).unwrap()["id"].clone()
    }

    fn refuse(&mut self, message: &str) -> Checked<()> {
        let id = self.share();
        self.hear(&error(&id, message))
    }

    fn accept(&mut self) {
        let id = self.share();
        self.hear(&json!({"id": id, "result": true})).unwrap();
    }

    fn loss(&self) -> Loss {
        self.session.loss(String::new(), self.now)
    }

    fn messages(&self) -> Vec<&str> {
        let texts = self
            .events
            .iter()
            .map(|event| if let Event::Message(text) = event { Some(&text[..]) } else { None });
        texts.flatten().collect()
    }
}

#[test]
fn a_run_of_refusals_ends_the_login_whatever_they_say_and_whatever_jobs_come() {
    for message in ["Invalid job id", "Low difficulty share", "Bad gateway", "nein"] {
        let mut talk = Talk::cryptonote();
        for number in 1..MOST_REFUSALS {
            talk.refuse(message).and(talk.wait(30)).and(talk.hear(&new_job(number))).unwrap();
        }
        let reason = talk.refuse(message).unwrap_err();
        assert_eq!(reason, format!("10 shares in a row were refused, the last with: {message}"));
        let Loss { cause, had_worked, wasted, .. } = talk.loss();
        assert_eq!((cause, had_worked, wasted.as_secs()), (Cause::Refusals, false, 270));
    }
}

#[test]
fn an_accepted_share_ends_a_run_but_one_does_not_vouch_for_the_pool() {
    for (runs, had_worked) in [(1, false), (MOST_REFUSALS, true)] {
        let mut talk = Talk::cryptonote();
        for _ in 0..runs {
            talk.accept();
            (1..MOST_REFUSALS).for_each(|_| talk.refuse("no").unwrap());
        }
        assert!(talk.refuse("no").is_err());
        assert_eq!(talk.loss().had_worked, had_worked);
    }
}

#[test]
fn the_shares_that_a_new_job_overtakes_count_as_one_refusal() {
    let mut talk = Talk::cryptonote();
    let overtake = |number: &u64| {
        let ids: Vec<Value> = (0..100).map(|_| talk.share()).collect();
        talk.hear(&new_job(*number)).unwrap();
        ids.iter().try_for_each(|id| talk.hear(&error(id, "Block expired"))).is_err()
    };
    assert_eq!((1..100).find(overtake), Some(MOST_REFUSALS));
}

#[test]
fn a_ban_or_a_lapsed_login_is_heeded_whatever_it_answers() {
    for (message, cause) in [
        ("Your IP is banned", Cause::Banned),
        ("IP Address currently banned", Cause::Banned),
        ("Unauthenticated", Cause::Refusals),
        ("unauthorized", Cause::Refusals),
    ] {
        let keepalive = |talk: &mut Talk| talk.wait(60).map(|()| talk.said()[0]["id"].clone()).unwrap();
        let requests: [fn(&mut Talk) -> Value; 3] = [Talk::share, keepalive, |_| Value::Null];
        for request in requests {
            let mut talk = Talk::cryptonote();
            let id = request(&mut talk);
            assert!(talk.hear(&error(&id, message)).unwrap_err().ends_with(message));
            assert_eq!(talk.loss().cause, cause);
        }
    }
    let mut talk = Talk::new(Dialect::Bitcoin);
    assert!(talk.hear(&error(&json!(1), "banned")).is_err() && talk.loss().cause == Cause::Banned);
}

#[test]
fn every_error_is_shown() {
    let mut talk = Talk::cryptonote();
    talk.wait(60).unwrap();
    for line in [
        error(&json!(2), "Invalid method"),
        error(&json!(99), "who asked"),
        json!({"id": null, "error": {"code": 7, "pass": "hunter2"}}),
        json!({"id": 98, "result": {"status": "TIRED"}}),
        json!({"method": "notice", "error": "closing soon"}),
    ] {
        talk.hear(&line).unwrap();
    }
    let object = r#"error {"code":7,"pass":"***"}"#;
    assert_eq!(
        talk.messages(),
        ["Invalid method (in answer to keepalived)", "who asked", object, "TIRED", "closing soon"]
    );
    assert!(talk.hear_bytes(b"go away, hunter2\n").unwrap_err().ends_with("It reads: go away, ***"));
}

#[test]
fn a_keepalive_needs_no_answer() {
    let mut talk = Talk::cryptonote();
    for id in 2..300 {
        talk.wait(60).and(talk.hear(&new_job(id))).unwrap();
        assert_eq!(
            talk.said(),
            [json!({"id": id, "jsonrpc": "2.0", "method": "keepalived", "params": {"id": "s"}})]
        );
    }
    assert!(talk.session.has_room() && talk.loss().had_worked);
}

#[test]
fn only_a_new_job_or_an_accepted_share_puts_off_the_timeout() {
    type Sign = fn(&mut Talk);
    let signs: [(Sign, bool); 5] = [
        (|talk| talk.accept(), true),
        (|talk| talk.hear(&new_job(1)).unwrap(), true),
        (|talk| talk.hear(&call("job", job_with("height", json!(7)))).unwrap(), false),
        (|talk| talk.hear(&json!({"id": 2, "result": {"status": "KEEPALIVED"}})).unwrap(), false),
        (|talk| talk.refuse("no").unwrap(), false),
    ];
    for (sign, is_progress) in signs {
        let mut talk = Talk::cryptonote();
        talk.wait(200).unwrap();
        sign(&mut talk);
        assert_eq!(talk.wait(200).is_ok(), is_progress);
        assert_eq!(talk.loss().cause == Cause::Stalled, !is_progress);
    }
}

#[test]
fn a_share_that_is_passed_over_is_stale_and_costs_no_connection() {
    let mut talk = Talk::cryptonote();
    talk.share();
    talk.accept();
    talk.wait(21).and(talk.hear_bytes(b"")).unwrap();
    let stale = Verdict::Stale("never answered".into());
    assert!(matches!(talk.events.last(), Some(Event::Shares { verdict, .. }) if *verdict == stale));
    talk.share();
    assert_eq!(talk.wait(21), Err("no answer for 20s".into()));
}

#[test]
fn a_refused_subscription_is_asked_for_once_more_without_arguments() {
    for id in [json!(1), Value::Null] {
        let mut talk = Talk::new(Dialect::Bitcoin);
        talk.hear(&error(&id, "bad params")).unwrap();
        assert_eq!(talk.said()[1], json!({"id": 2, "method": "mining.subscribe", "params": []}));
        assert!(talk.messages()[0].starts_with("bad params"));
        assert_eq!(talk.hear(&error(&json!(2), "still no")), Err("login refused: still no".into()));
    }
}

#[test]
fn a_pool_that_hangs_up_on_a_request_is_tried_without_it() {
    let next = |mut talk: Talk| {
        talk.session.note_hang_up();
        let Cause::Reconnect { resume, .. } = talk.loss().cause else { return None };
        Some(Talk::with(Dialect::Bitcoin, resume, |_| ()))
    };
    let mut talk = next(Talk::after(Dialect::Bitcoin, &[error(&json!(1), "bad params")])).unwrap();
    assert_eq!(talk.said()[0]["params"], json!([]));

    let mut talk = next(Talk::after(Dialect::Bitcoin, &bitcoin_login())).unwrap();
    bitcoin_login().iter().for_each(|line| talk.hear(line).unwrap());
    assert_eq!(talk.said().last().unwrap()["method"], "mining.authorize");
    assert!(next(talk).is_none());

    let excuses: [fn(&mut Talk); 3] = [
        |talk| talk.hear(&json!({"id": 3, "result": true})).unwrap(),
        |talk| talk.accept(),
        |talk| talk.wait(21).unwrap(),
    ];
    for excuse in excuses {
        let mut talk = Talk::after(Dialect::Bitcoin, &bitcoin_login());
        excuse(&mut talk);
        assert!(next(talk).is_none());
    }
}

#[test]
fn the_extranonce_subscription_follows_the_login_and_may_be_refused() {
    let mut talk = Talk::new(Dialect::Bitcoin);
    bitcoin_login().iter().for_each(|line| talk.hear(line).unwrap());
    assert_eq!(talk.said()[2], json!({"id": 3, "method": "mining.extranonce.subscribe", "params": []}));
    talk.hear(&error(&json!(3), "Unauthorized method")).and(talk.wait(100)).unwrap();
    assert_eq!(talk.messages(), ["Unauthorized method (in answer to mining.extranonce.subscribe)"]);
}

#[test]
fn a_reconnection_is_followed_only_to_the_same_host_and_port() {
    for (params, seconds) in [
        (json!([]), Some(0)),
        (json!(["POOL.example", 1, 3]), Some(3)),
        (json!(["pool.example", "1", u64::MAX]), Some(20)),
        (json!(["pool.example", 2]), None),
        (json!(["pool.example", 65537]), None),
        (json!(["other.example", 1]), None),
        (json!([7]), None),
    ] {
        let mut lines = bitcoin_login();
        lines[0]["result"][0] = json!([["mining.set_difficulty", "1"], ["mining.notify", "known"]]);
        let mut talk = Talk::after(Dialect::Bitcoin, &lines);
        assert_eq!(talk.hear(&call("client.reconnect", params)).is_err(), seconds.is_some());
        let resume = Resume { subscription: Some("known".into()), ..Resume::default() };
        let expected = seconds.map(|seconds| Cause::Reconnect { wait: Duration::from_secs(seconds), resume });
        assert_eq!(talk.loss().cause, expected.unwrap_or_default());
    }
}
