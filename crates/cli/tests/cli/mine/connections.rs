//! Logins, retries and reconnections.

use serde_json::json;

use super::job::Job;
use super::miner::{Miner, mine};
use super::pool::{Manner, Pool};
use super::profile::{Profile, Reaction, STRICT};
use super::{QUICK, easy, flags_for, hopeless};

fn refusing() -> Pool {
    let greeting = Some(format!("{}\n", json!({"id": 1, "error": {"code": -1, "message": "closed today"}})));
    Pool::with(easy("a"), Manner { greeting, ..Manner::default() })
}

#[test]
fn failover_goes_in_order_and_a_password_goes_only_with_its_user() {
    let pools = [refusing(), refusing(), refusing(), Pool::start(easy("a"))];
    let [a, b, c, d] = pools.each_ref().map(Pool::url);
    let arguments = format!(
        "--rig-id all -o {a} -a {QUICK} -u one -p first -o {b} -o {c} -u two -o {d} -p last --rig-id own"
    );
    let mut miner = Miner::spawn(mine(&arguments).env("HASHMILL_PASSWORD", "usual"));
    pools[3].collect("a", 1);
    miner.stop();
    let logins = pools.each_ref().map(|pool| pool.params_of("login").remove(0));
    let expected =
        [["one", "first", "all"], ["one", "first", "all"], ["two", "usual", "all"], ["one", "last", "own"]];
    assert_eq!(logins.each_ref().map(|login| [&login["login"], &login["pass"], &login["rigid"]]), expected);
    assert!(miner.all("disconnected").len() == 3 && miner.all("retry").is_empty());
}

#[test]
fn retries_back_off_and_can_run_out() {
    let pool = refusing();
    let mut miner = Miner::start(&format!("{} --retries 3 --retry-pause 0.01", flags_for(&pool)));
    miner.loses_pool("login refused: closed today");
    miner.ends(2);
    assert_eq!(
        miner.all("retry").iter().map(|retry| &retry["seconds"]).collect::<Vec<_>>(),
        [0.01, 0.02, 0.04]
    );
    assert_eq!(pool.books.lock().connections, 4);
}

#[test]
fn a_lost_connection_is_made_again_and_no_nonce_repeats() {
    let (pool, backup) = (Pool::start(easy("a")), Pool::start(easy("a")));
    let mut miner = Miner::start(&format!("{} -o {} --retry-pause 0.01", flags_for(&pool), backup.url()));
    for _ in 0..3 {
        miner.next("connected");
        while miner.next("share")["result"] != "accepted" {}
        pool.hang_up();
        assert_eq!(miner.next("retry")["seconds"], 0.01);
    }
    pool.collect("a", 3);
    miner.stop();
    assert_eq!([&pool, &backup].map(|pool| pool.books.lock().connections), [4, 0]);
}

#[test]
fn ctrl_c_ends_a_pause() {
    let pool = refusing();
    let mut miner = Miner::start(&format!("{} --retry-pause 1000", flags_for(&pool)));
    miner.next("retry");
    assert_eq!(miner.stop()["hashes"], 0);
}

#[test]
fn a_redirect_is_not_followed() {
    let (pool, other) = (Pool::start(easy("a")), Pool::start(easy("a")));
    let mut miner = Miner::start(&format!("{} --retry-pause 0.01", flags_for(&pool)));
    miner.next("job");
    pool.say(format!(
        "{}\n",
        json!({"id": null, "method": "client.reconnect", "params": ["127.0.0.1", other.port, 0]})
    ));
    assert!(miner.next("message")["text"].as_str().unwrap().contains("not followed"));
    pool.hang_up();
    miner.next("connected");
    miner.stop();
    assert_eq!([&pool, &other].map(|pool| pool.books.lock().connections), [2, 0]);
}

#[test]
fn a_reconnection_to_the_same_place_is_followed_but_not_for_ever() {
    let (pool, backup) = (Pool::start(hopeless("a")), Pool::start(easy("a")));
    let mut miner = Miner::start(&format!("{} -o {} -r 0 -R 1000", flags_for(&pool), backup.url()));
    let reconnect =
        json!({"id": null, "method": "client.reconnect", "params": ["127.0.0.1", pool.port.to_string()]});
    for connections in 1..=6 {
        miner.next("job");
        assert_eq!([pool.connections(), backup.connections()], [connections, 0]);
        pool.say(format!("{reconnect}\n"));
        miner.loses_pool("asked for a new connection");
    }
    miner.earns_at(&backup);
}

#[test]
fn a_pool_that_dislikes_a_request_is_mined_without_it() {
    use Reaction::*;
    // The connections that it takes, and how many of them ask for extranonces.
    for (to_arguments, to_extranonces, flag, expected) in [
        (Refuses, Refuses, "", [1, 1]),
        (RefusesAndHangsUp, Ignores, "", [2, 1]),
        (Grants, HangsUp, "", [2, 1]),
        (RefusesAndHangsUp, RefusesAndHangsUp, "", [3, 1]),
        (Grants, HangsUp, "--no-extranonce", [1, 0]),
    ] {
        let pool =
            Pool::running(Profile { to_arguments, to_extranonces, ..STRICT }, Job::new("a", "bastion", 2000));
        let mut miner = Miner::start(&format!("-a bastion -o {} -u me -r 0 {flag}", pool.url()));
        miner.earns_at(&pool);
        assert_eq!([pool.connections(), pool.params_of("mining.extranonce.subscribe").len()], expected);
        assert_eq!(pool.params_of("mining.subscribe").pop().unwrap() == json!([]), to_arguments != Grants);
    }
}
