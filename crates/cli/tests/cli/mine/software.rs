//! Mining at each kind of pool software.

use std::time::{Duration, Instant};

use serde_json::json;

use super::job::Job;
use super::miner::Miner;
use super::pool::{Fault, PATIENCE, Pool, Standing};
use super::profile::{ALL, Ban, NICEHASH_BITCOIN, NODEJS_POOL, Profile, XMRIG_PROXY, YIIMP};
use super::{QUICK, easy, hopeless};

fn algorithm(profile: Profile) -> &'static str {
    if profile.is_bitcoin { "bastion" } else { QUICK }
}

fn easy_at(profile: Profile, id: &str) -> Job {
    if profile.is_bitcoin { Job::new(id, "bastion", 2000) } else { easy(id) }
}

fn hopeless_at(profile: Profile, id: &str) -> Job {
    Job { is_wide: true, ..Job::new(id, algorithm(profile), 1 << 60) }
}

#[allow(clippy::print_stdout, reason = "a failed test then shows which profile it was at")]
fn miner_at(profile: Profile, pool: &Pool, flags: &str) -> Miner {
    println!("at {}", profile.name);
    Miner::start(&format!("-a {} -u me -p secret -o {} {flags}", algorithm(profile), pool.url()))
}

#[test]
fn each_takes_the_login_and_credits_the_shares_of_job_after_job() {
    for profile in ALL {
        let pool = Pool::running(profile, easy_at(profile, "a"));
        // The last nonce of 2^24 is near, where a miner that forgot a fixed byte would run into it.
        let mut miner = miner_at(profile, &pool, &format!("-r 0 --start {}", (1 << 24) - 600));
        for (id, next) in [("a", "b"), ("b", "c")] {
            pool.wait_until(|books| {
                books.shares.iter().any(|share| share.job == id && share.verdict.is_ok())
            });
            if profile.fixed_byte.is_some() {
                assert_eq!(miner.next("exhausted")["job"], id);
            }
            pool.post(if next == "c" { hopeless_at(profile, next) } else { easy_at(profile, next) });
        }
        let summary = miner.stop();
        pool.shares();
        assert_eq!((&summary["rejected"], pool.connections()), (&json!(0), 1));
        let (login, authorize) = (pool.params_of("login"), pool.params_of("mining.authorize"));
        let account = login.first().map(|login| json!([login["login"], login["pass"]]));
        assert_eq!(account.or(authorize.first().cloned()), Some(json!(["me", "secret"])));
    }
}

#[test]
fn each_one_s_late_shares_are_stale_and_a_run_of_them_brings_a_new_login() {
    for profile in ALL {
        let pool = Pool::running(profile, easy_at(profile, "0"));
        let mut miner = miner_at(profile, &pool, "-r 0");
        let last = profile.jobs_credited + profile.jobs_humoured;
        for newer in 1..=last {
            // Until its job is too old, the pool takes the miner's shares, for credit or for none.
            let (before, expected) =
                (pool.shares().len(), (newer > profile.jobs_credited).then_some(Fault::Stale));
            pool.wait_until(|books| {
                books.shares[before..].iter().any(|share| share.verdict.err() == expected)
            });
            pool.move_on(easy_at(profile, &newer.to_string()));
        }
        let share = miner.next_unpaid();
        assert_eq!([&share["result"], &share["reason"]], ["stale", (profile.words)(Fault::Stale).1]);
        miner.loses_pool("10 shares in a row were refused");
        assert_eq!(miner.next("job")["job"], last.to_string());
        pool.collect(&last.to_string(), 1);
        assert_eq!(miner.stop()["rejected"], 0);
    }
}

#[test]
fn each_one_s_ban_moves_the_miner_on_until_it_is_lifted() {
    for profile in ALL {
        let [pool, backup] = ["a", "b"].map(|id| Pool::running(profile, easy_at(profile, id)));
        let mut miner = miner_at(profile, &pool, &format!("-o {} -R 0.005", backup.url()));
        miner.earns_at(&pool);
        pool.set(Standing::Banned);
        match profile.ban {
            Ban::Says(words) | Ban::RefusesShares(words) => {
                miner.loses_pool(&format!("banned by the pool: {words}"));
                let next = miner.next_of(&["connected", "disconnected", "retry"]);
                assert_eq!(
                    [&next["event"], &next["pool"]],
                    ["connected", &format!("stratum+tcp://{}", backup.url())]
                );
                backup.collect("b", 1);
            }
            Ban::HangsUp => miner.earns_at(&backup),
        }
        pool.set(Standing::Welcome);
        miner.earns_at(&pool);
    }
}

#[test]
fn none_is_left_over_a_keepalive() {
    let pools = ALL.map(|profile| Pool::running(profile, hopeless_at(profile, "first")));
    let miners: Vec<_> =
        ALL.iter().zip(&pools).map(|(&profile, pool)| miner_at(profile, pool, "-k -T 5")).collect();
    // One goes out every 2.5 s, so by the fourth the first has been unanswered for longer than the timeout.
    let (started, mut number) = (Instant::now(), 0);
    while ALL
        .iter()
        .zip(&pools)
        .any(|(profile, pool)| !profile.is_bitcoin && pool.params_of("keepalived").len() < 4)
    {
        assert!(started.elapsed() < PATIENCE);
        number += 1;
        ALL.iter()
            .zip(&pools)
            .for_each(|(&profile, pool)| pool.post(hopeless_at(profile, &number.to_string())));
        std::thread::sleep(Duration::from_millis(100));
    }
    for ((profile, pool), mut miner) in ALL.iter().zip(&pools).zip(miners) {
        miner.stop();
        assert!(miner.all("disconnected").is_empty() && pool.shares().is_empty(), "{}", profile.name);
        let expected = (!profile.is_bitcoin).then(|| json!({"id": "miner"}));
        assert_eq!(pool.params_of("keepalived").pop(), expected);
    }
}

#[test]
fn a_forgotten_miner_logs_in_again_whether_a_share_or_a_keepalive_tells_it() {
    for (profile, job, flags) in
        [(NODEJS_POOL, easy("a"), ""), (XMRIG_PROXY, easy("a"), ""), (NODEJS_POOL, hopeless("a"), "-k -T 10")]
    {
        let pool = Pool::running(profile, job);
        let mut miner = miner_at(profile, &pool, &format!("-r 0 {flags}"));
        miner.next("job");
        pool.set(Standing::Forgotten);
        miner.loses_pool("the pool has ended the login: Unauthenticated");
        assert_eq!(miner.all("message").len(), usize::from(!flags.is_empty()));
        pool.post(easy("b"));
        miner.earns_at(&pool);
    }
}

#[test]
fn a_new_extranonce_is_taken_up_with_or_without_a_new_connection() {
    for (profile, flag, connections) in
        [(NICEHASH_BITCOIN, "", 1), (YIIMP, "", 1), (YIIMP, "--no-extranonce", 2)]
    {
        let pool = Pool::running(profile, hopeless_at(profile, "a"));
        let mut miner = miner_at(profile, &pool, &format!("-r 0 {flag}"));
        miner.next("job");
        pool.wait_until(|books| books.takes_extranonces == flag.is_empty());
        // NiceHash warns that the job's id may stay the same.
        pool.post(Job { extranonce1: "08000002", ..easy_at(profile, "a") });
        pool.collect("a", 3);
        let subscriptions = pool.params_of("mining.subscribe");
        assert_eq!(subscriptions.len(), connections);
        assert!(subscriptions[1..].iter().all(|params| params[1] == "miner"), "yiimp knows it by this");
    }
}
