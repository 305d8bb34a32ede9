//! A client over a loopback socket, with the test playing both the pool and the devices.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use hashmill_stratum::{Client, Config, Dialect, Event, Pool, Round, Share, Verdict};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const PATIENCE: Duration = Duration::from_secs(60);

struct Rig {
    client: Client,
    events: Receiver<Event>,
    listener: TcpListener,
    pool: TcpStream,
}

fn notice(id: &str, previous: u8) -> Value {
    let previous = const_hex::encode([previous; 32]);
    json!({"method": "mining.notify", "params": [id, previous, "aa", "bb", [], "00000002", "1c2ac4af", "504e86b9", true]})
}

fn share(nonce: u32) -> [Share; 1] {
    [Share { nonce, hash: [0; 32] }]
}

impl Rig {
    /// Logged in to a pool of Bitcoin's dialect, with two bytes of extranonce2 and the job `a`.
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string().parse().unwrap();
        let mut config = Config::new(vec![Pool::new(address, Dialect::Bitcoin, "any", "me")]);
        config.retry_pause = Duration::from_millis(1);
        let (sender, events) = channel();
        let client = Client::start(config, |_| Ok(()), move |event| drop(sender.send(event))).unwrap();
        let rig = Self { client, events, pool: listener.accept().unwrap().0, listener };
        rig.log_in();
        rig
    }

    fn log_in(&self) {
        self.pool.set_read_timeout(Some(PATIENCE)).unwrap();
        // For the subscription, the login and the subscription to extranonces.
        for result in [json!([[], "f00d", 2]), json!(true), json!(true)] {
            self.say(&json!({"id": self.hear()["id"], "result": result}));
        }
        self.post("a", 1);
    }

    fn say(&self, message: &Value) {
        (&self.pool).write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn hear(&self) -> Value {
        let line = BufReader::with_capacity(1, &self.pool).lines().next();
        serde_json::from_str(&line.unwrap().unwrap()).unwrap()
    }

    fn post(&self, id: &str, previous: u8) {
        self.say(&notice(id, previous));
        self.next(|event| matches!(event, Event::Job(_)));
    }

    fn next(&self, is_wanted: impl Fn(&Event) -> bool) -> Event {
        std::iter::repeat_with(|| self.events.recv_timeout(PATIENCE).unwrap()).find(is_wanted).unwrap()
    }

    fn verdict(&self) -> Verdict {
        let Event::Shares { verdict, .. } = self.next(|event| matches!(event, Event::Shares { .. })) else {
            unreachable!()
        };
        verdict
    }

    fn round(&self) -> Round<'_> {
        self.client.next_round(|| ()).unwrap().unwrap()
    }
}

#[test]
fn the_extranonce_rolls_to_its_end_and_shares_name_their_own() {
    let rig = Rig::start();
    for roll in 0..=u16::MAX {
        let (round, extranonce) = (rig.round(), roll.to_le_bytes());
        let root = Sha256::digest(Sha256::digest([&[0xaa, 0xf0, 0x0d][..], &extranonce, &[0xbb]].concat()));
        assert_eq!((round.nonces(), &round.work().blob[36..68]), (0..1 << 32, &root[..]));
        round.report("cpu", round.nonces(), &share(0x0102_0304)[..usize::from(roll % 0x3333 == 0)]);
        if roll % 0x3333 == 0 {
            let request = rig.hear();
            assert_eq!(
                request["params"],
                json!(["me", "a", const_hex::encode(extranonce), "504e86b9", "01020304"])
            );
            rig.say(&json!({"id": request["id"], "result": true}));
            assert_eq!(rig.verdict(), Verdict::Accepted);
        }
    }
    let client = &rig.client;
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| client.next_round(|| ()).unwrap().unwrap().work().job.clone());
        rig.next(|event| matches!(event, Event::Exhausted(_)));
        rig.post("b", 2);
        assert_eq!(waiting.join().unwrap(), "b");
    });
}

#[test]
fn a_new_job_interrupts_and_the_old_one_resumes_at_its_gaps() {
    let (rig, (interrupt, interrupted)) = (Rig::start(), channel());
    let round = rig.client.next_round(move || interrupt.send(()).unwrap()).unwrap().unwrap();
    round.report("one", 200..300, &[]);
    let mut repeat = notice("a", 1);
    repeat["params"][8] = json!(false);
    rig.say(&repeat);
    rig.say(&json!({"id": 1, "method": "mining.ping"}));
    assert!(rig.hear()["result"] == "pong" && interrupted.try_recv().is_err());

    rig.post("b", 2);
    interrupted.try_recv().unwrap();
    round.report("two", 0..100, &share(5));
    assert_eq!(rig.verdict(), Verdict::Stale("not sent: the job had ended".into()));
    assert_eq!(rig.round().nonces(), 0..1 << 32);

    rig.post("a", 1);
    for gap in [100..200, 300..1 << 32] {
        let round = rig.round();
        assert_eq!(round.nonces(), gap);
        round.report("one", gap, &[]);
    }
}

#[test]
fn a_share_never_goes_to_a_later_connection() {
    let mut rig = Rig::start();
    rig.round().report("cpu", 0..1, &share(0));
    let Rig { client, pool, listener, events } = &mut rig;
    let round = client.next_round(|| ()).unwrap().unwrap();
    pool.shutdown(std::net::Shutdown::Both).unwrap();
    *pool = listener.accept().unwrap().0;
    BufReader::new(&*pool).lines().next().unwrap().unwrap();
    round.report("cpu", 1..2, &share(1));
    let verdicts = events.try_iter().filter_map(|event| match event {
        Event::Shares { verdict, .. } => Some(verdict),
        _ => None,
    });
    let reasons = ["no answer before the connection ended", "not sent: the connection had ended"];
    assert_eq!(verdicts.collect::<Vec<_>>(), reasons.map(|reason| Verdict::Stale(reason.into())));
}

#[test]
fn a_pool_that_talks_but_never_reads_is_left() {
    let rig = Rig::start();
    let pings = format!("{}\n", json!({"id": "i".repeat(128), "method": "client.get_version"})).repeat(1000);
    rig.pool.set_write_timeout(Some(PATIENCE)).unwrap();
    while (&rig.pool).write_all(pings.as_bytes()).is_ok() {}
    let event = rig.next(|event| matches!(event, Event::Disconnected { .. }));
    assert!(format!("{event:?}").contains("stopped reading"), "{event:?}");
}
