//! Leaving a pool that does not pay, and returning to one that does.

use serde_json::json;

use super::job::Job;
use super::miner::Miner;
use super::pool::{Manner, Pool, Standing};
use super::profile::NODEJS_POOL;
use super::{easy, flags_for, hopeless};

fn refusing_shares(message: &str) -> Pool {
    Pool::with(
        easy("a"),
        Manner { share_error: Some(json!({"code": -1, "message": message})), ..Manner::default() },
    )
}

fn start(pools: &[&Pool], flags: &str) -> Miner {
    let backups: String = pools[1..].iter().map(|pool| format!(" -o {}", pool.url())).collect();
    Miner::start(&format!("{}{backups} {flags}", flags_for(pools[0])))
}

#[test]
fn a_run_of_refusals_brings_a_new_login_and_then_the_next_pool() {
    for message in ["Invalid job id", "Low difficulty share", "Bad gateway", "nicht heute"] {
        let (pool, backup) = (refusing_shares(message), Pool::start(easy("b")));
        let mut miner = start(&[&pool, &backup], "-r 0 -R 1000");
        miner.earns_at(&backup);
        let refused = miner.all("share").into_iter().filter(|share| share["reason"] == message).count();
        assert_eq!((refused, pool.connections(), miner.all("disconnected").len()), (20, 2, 2));
    }
}

#[test]
fn a_lone_pool_that_refuses_every_share_uses_up_the_retries() {
    let pool = refusing_shares("no");
    let mut miner = start(&[&pool], "-r 1 -R 0.01");
    assert_eq!((&miner.ends(2)["rejected"], pool.connections()), (&json!(40), 4));
}

#[test]
fn a_pool_that_answers_only_keepalives_is_left() {
    let (pool, backup) = (Pool::running(NODEJS_POOL, hopeless("a")), Pool::start(easy("b")));
    let mut miner = start(&[&pool, &backup], "-k -T 3 -R 0.01");
    miner.loses_pool("no new job or accepted share for 3s");
    miner.earns_at(&backup);
}

#[test]
fn the_first_pool_is_probed_from_the_backup_and_taken_up_when_it_has_work() {
    let (pool, backup) =
        (Pool::start(Job { names_algorithm: true, ..Job::new("x", "rx/0", 1) }), Pool::start(easy("b")));
    pool.set(Standing::Unserved);
    let mut miner = start(&[&pool, &backup], "-r 0 -R 0.01");
    miner.earns_at(&backup);
    miner.next("unavailable");
    // A login is not enough, if the job is of no use.
    pool.set(Standing::Welcome);
    while !miner.next("unavailable")["reason"].as_str().unwrap().contains("unknown algorithm") {}
    backup.collect("b", 1);
    assert_eq!((backup.connections(), miner.all("connected").len()), (1, 1));

    pool.post(easy("a"));
    miner.loses_pool(&format!("returning to stratum+tcp://{}", pool.url()));
    let probes = pool.connections();
    miner.earns_at(&pool);
    let summary = miner.stop();
    assert_eq!(
        (pool.connections(), &summary["rejected"]),
        (probes, &json!(0)),
        "the probe's connection is kept"
    );
    pool.shares();
}

#[test]
fn a_better_backup_is_taken_up_while_the_first_pool_stays_down() {
    let pools = ["a", "b", "c"].map(|id| Pool::start(easy(id)));
    pools[..2].iter().for_each(|pool| pool.set(Standing::Unserved));
    let mut miner = start(&pools.each_ref(), "-r 0 -R 0.01");
    for pool in pools.iter().rev() {
        pool.set(Standing::Welcome);
        miner.earns_at(pool);
    }
}

#[test]
fn a_return_that_does_not_pay_leads_straight_back_to_the_backup() {
    let (first, second, backup) = (refusing_shares("no"), Pool::start(easy("b")), Pool::start(easy("c")));
    second.set(Standing::Unserved);
    let mut miner = start(&[&first, &second, &backup], "-r 0 -R 0.005");
    miner.earns_at(&backup);
    miner.loses_pool("returning to");
    miner.loses_pool("10 shares in a row");
    miner.loses_pool("10 shares in a row");
    let next = miner.next_of(&["connected", "disconnected"]);
    assert_eq!([&next["event"], &next["pool"]], ["connected", &format!("stratum+tcp://{}", backup.url())]);
}
