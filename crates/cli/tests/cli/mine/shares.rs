//! Jobs, nonces and shares.

use hashmill::device::{Backend, testing};
use serde_json::json;

use super::job::Job;
use super::miner::{Miner, mine};
use super::pool::{Manner, Pool};
use super::profile::{Profile, STRICT};
use super::{QUICK, easy, flags_for, hopeless};
use crate::support::{finish, set_cache};

fn sorted_nonces(pool: &Pool, job: &str) -> Vec<u32> {
    let mut nonces: Vec<u32> =
        pool.shares().iter().filter(|share| share.job == job).map(|share| share.nonce).collect();
    nonces.sort_unstable();
    nonces
}

/// The CPU, and beside it an OpenCL device if there is one.
fn devices() -> (String, Option<String>) {
    let opencl = testing::devices().iter().find(|id| id.backend == Backend::OpenCl).map(ToString::to_string);
    (
        format!(
            "--device cpu{} --threads 2",
            opencl.as_ref().map(|name| format!(",{name}")).unwrap_or_default()
        ),
        opencl,
    )
}

#[test]
fn shares_are_accepted_and_ctrl_c_gives_the_pool_s_own_counts() {
    let pool = Pool::start(easy("a"));
    let mut miner = Miner::start(&format!("{} -p secret --rig-id attic --print-time 0.1", flags_for(&pool)));
    pool.collect("a", 10);
    pool.post(Job { is_wide: true, ..easy("b") });
    pool.collect("b", 10);
    while miner.next("status")["rate"].as_f64().unwrap() == 0.0 {}
    let summary = miner.stop();

    let login = &pool.params_of("login")[0];
    assert_eq!(
        [&login["login"], &login["pass"], &login["rigid"], &login["algo"][0]],
        ["me", "secret", "attic", QUICK]
    );
    let shares = pool.shares();
    let accepted = shares.iter().filter(|share| share.verdict.is_ok()).count();
    let counts = json!([summary["accepted"], summary["stale"], summary["rejected"], summary["faults"]]);
    assert_eq!(counts, json!([accepted, shares.len() - accepted, 0, 0]));
    let (name, device) = summary["devices"].as_object().unwrap().iter().next().unwrap();
    assert!(name.starts_with("cpu:") && device["accepted"] == accepted && device["rate"] == summary["rate"]);
    assert!(miner.all("job").iter().all(|job| job["difficulty"] == 50.0));
}

#[test]
fn text_output_has_a_log_and_a_summary() {
    let pool = Pool::start(easy("a"));
    let run = finish(&mut mine(&format!("{} --time-limit 2", flags_for(&pool))), b"");
    let accepted = pool.shares().len().to_string();
    let rows: Vec<Vec<&str>> = run.stdout.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!((run.status, &rows[0][1..5]), (0, &["summary", "rate", "credited", "accepted"][..]));
    assert_eq!(rows[1][5..], [&accepted, "0", "0", "0"]);
    assert!(run.stderr.contains("job a: argon2/ninja, difficulty 50"), "{run:?}");
}

#[test]
fn rejected_and_stale_shares_are_told_apart() {
    for (message, counted, other) in
        [("Low difficulty share", "rejected", "stale"), ("Block expired", "stale", "rejected")]
    {
        let share_error = Some(json!({"code": -1, "message": message}));
        let pool = Pool::with(Job::new("a", QUICK, 1), Manner { share_error, ..Manner::default() });
        // Five shares, which are too few for a run of refusals.
        let mut miner = Miner::start(&format!("{} --start {}", flags_for(&pool), u32::MAX - 4));
        assert_eq!(miner.next("share")["reason"], message);
        let summary = miner.stop();
        assert_eq!(
            json!([summary[counted], summary[other], summary["accepted"]]),
            json!([pool.shares().len(), 0, 0])
        );
    }
}

#[test]
fn each_share_keeps_its_own_job_when_the_height_changes() {
    let at = |height: u64| Job { height: Some(height), ..Job::new(&height.to_string(), "cn/r", 1) };
    let pool = Pool::with(at(1_806_260), Manner { checker: Some("cpu"), ..Manner::default() });
    let mut miner = Miner::start(&format!("-a cn/r -o {} -u me", pool.url()));
    for height in 1_806_260..1_806_263 {
        pool.collect(&height.to_string(), 1);
        pool.post(at(height + 1));
    }
    pool.post(Job { height: None, ..at(0) });
    miner.loses_pool("height");
    miner.stop();
    pool.shares();
}

#[test]
fn a_job_s_own_algorithm_overrides_the_flag() {
    let pool = Pool::running(Profile { extensions: &["algo"], ..STRICT }, easy("a"));
    let mut miner = Miner::start(&flags_for(&pool));
    pool.collect("a", 1);
    pool.post(Job { names_algorithm: true, ..Job::new("b", "argon2/chukwa", 10) });
    pool.collect("b", 3);
    pool.post(easy("a"));
    pool.collect("a", 3);
    miner.stop();
    let algorithms: Vec<_> = miner.all("job").iter().map(|job| &job["algo"]).collect();
    assert_eq!(algorithms, [QUICK, "argon2/chukwa", QUICK]);
}

#[test]
fn a_job_is_read_as_loosely_as_other_miners_read_it() {
    let pool = Pool::start(Job { extras: json!({"height": "1e3"}), ..easy("a") });
    let mut miner = Miner::start(&flags_for(&pool));
    pool.collect("a", 1);
    pool.post(Job { extras: json!({"algo": "cn", "variant": 1, "height": 7.5}), ..Job::new("b", "cn/1", 1) });
    pool.collect("b", 1);
    miner.stop();
    assert_eq!(miner.all("job")[1]["algo"], "cn/1");
}

#[test]
fn the_last_nonces_are_each_tried_once_and_then_it_waits() {
    for (flag, fixed_byte, end) in [("", 0, 1 << 32), ("--nicehash", 0, 1 << 24), ("", 0xc7, 0xc8_u64 << 24)]
    {
        let job = |id| {
            let mut job = Job::new(id, QUICK, 1);
            job.blob[42] = fixed_byte;
            job
        };
        let pool = Pool::start(job("a"));
        let mut miner = Miner::start(&format!("{} {flag} --start {}", flags_for(&pool), u32::MAX - 36));
        for (id, next) in [("a", job("b")), ("b", hopeless("c"))] {
            assert_eq!(miner.next("exhausted")["job"], id);
            pool.post(next);
        }
        miner.stop();
        let expected: Vec<u32> = (end - 37..end).map(|nonce| nonce as u32).collect();
        assert_eq!([sorted_nonces(&pool, "a"), sorted_nonces(&pool, "b")], [&expected[..]; 2]);
    }
}

#[test]
fn jobs_a_b_a_neither_repeat_nor_skip_a_nonce_on_several_devices() {
    // Every hash is a share, so the pool sees each nonce unless the miner says that it kept one back.
    let (count, job) = (600, |id| Job::new(id, QUICK, 1));
    let pool = Pool::with(job("a"), Manner { checker: Some("cpu"), ..Manner::default() });
    let start = u32::MAX - (count - 1);
    let mut miner =
        Miner::start(&format!("{} {} --set batch=16 --start {start}", flags_for(&pool), devices().0));
    for (id, next) in [("a", "b"), ("b", "a"), ("a", "b"), ("b", "a")] {
        while miner.next_of(&["share", "exhausted"])["job"] != id {}
        pool.post(job(next));
        while miner.next("job")["job"] != next {}
    }
    // The same blob under another name is still the same work.
    pool.post(Job { id: "c".into(), ..job("a") });
    while miner.next("exhausted")["job"] != "c" {}
    miner.stop();
    let is_unsent = |share: &&serde_json::Value| {
        share["job"] != "b" && share["reason"].as_str().is_some_and(|reason| reason.starts_with("not sent"))
    };
    let unsent: u64 =
        miner.all("share").into_iter().filter(is_unsent).map(|share| share["count"].as_u64().unwrap()).sum();
    let sent = [sorted_nonces(&pool, "a"), sorted_nonces(&pool, "c")].concat();
    assert!(sent.iter().all(|&nonce| nonce >= start));
    assert_eq!(sent.len() as u64 + unsent, u64::from(count));
}

#[test]
fn a_device_that_computes_wrong_hashes_is_counted_and_submits_nothing() {
    let is_pocl = |name: &String| {
        let device = hashmill::Engine::on(name).unwrap().devices().remove(0);
        !device.properties().is_gpu && device.properties().driver.to_lowercase().contains("pocl")
    };
    let (both, Some(opencl)) = (devices().0, devices().1.filter(is_pocl)) else {
        return testing::skipped("a miscompiled kernel, which needs PoCL");
    };
    let caches = tempfile::tempdir().unwrap();
    let start = |pool: &Pool, devices: &str| {
        let mut command = mine(&format!("{} {devices} --set batch=2 --print-time 0.3", flags_for(pool)));
        set_cache(&mut command, caches.path()).env("POCL_CACHE_DIR", caches.path());
        // With signed words, the kernel builds and runs but shifts in the wrong bits.
        Miner::spawn(command.env("POCL_EXTRA_BUILD_FLAGS", "-Dulong=long"))
    };
    let pool = Pool::start(easy("a"));
    let mut alone = start(&pool, &format!("--device {opencl}"));
    assert!(alone.next("fault")["reason"].as_str().unwrap().contains("wrong result"));
    assert!(alone.ends(2)["faults"] == 1 && pool.shares().is_empty());

    let mut miner = start(&pool, &both);
    // Beside a healthy device, the engine names the faulty one only when a search ends.
    let is_counted = |number: u32| {
        pool.post(easy(&number.to_string()));
        miner.next("status")["faults"] == 1
    };
    assert!((0..200).any(is_counted));
    assert_eq!(miner.all("fault")[0]["device"], opencl);
    pool.post(easy("b"));
    pool.collect("b", 3);
    let summary = miner.stop();
    let faulty = &summary["devices"][&opencl];
    assert_eq!(
        json!([faulty["faults"], faulty["hashes"], summary["faults"], summary["rejected"]]),
        json!([1, 0, 1, 0])
    );
}

#[test]
fn bastion_shares_are_accepted_at_a_fractional_difficulty() {
    let pool = Pool::start(Job::new("a", "bastion", 2000));
    let mut miner = Miner::start(&format!("-a bastion -o stratum+tcp://{} -u me -p secret", pool.url()));
    pool.collect("a", 5);
    pool.post(Job::new("b", "bastion", 3000));
    pool.collect("b", 5);
    assert_eq!(miner.stop()["rejected"], 0);
    assert_eq!(pool.params_of("mining.authorize"), [json!(["me", "secret"])]);
}

#[test]
fn bastion_rolls_the_extranonce_when_nonces_run_out() {
    let pool = Pool::start(Job::new("a", "bastion", 1));
    let mut miner = Miner::start(&format!("-a bastion -o {} -u me --start {}", pool.url(), u32::MAX - 4));
    pool.wait_until(|books| books.shares.len() >= 15);
    miner.stop();
    let found: Vec<_> = pool.shares().into_iter().map(|share| (share.extranonce, share.nonce)).collect();
    let expected =
        (0..3).flat_map(|roll| (u32::MAX - 4..=u32::MAX).map(move |nonce| (format!("0{roll}000000"), nonce)));
    assert_eq!(found[..15], expected.collect::<Vec<_>>());
}

#[test]
fn a_time_limit_is_no_success_without_a_job_or_with_only_rejected_shares() {
    let greeting = Some("not a pool\n".into());
    let share_error = Some(json!({"code": -1, "message": "Low difficulty share"}));
    for (manner, status) in
        [(Manner { greeting, ..Manner::default() }, 2), (Manner { share_error, ..Manner::default() }, 1)]
    {
        let pool = Pool::with(Job::new("a", QUICK, 1), manner);
        let run = finish(&mut mine(&format!("{} --time-limit 2", flags_for(&pool))), b"");
        assert_eq!(run.status, status, "{run:?}");
    }
}

#[test]
fn an_automatic_variant_earns_shares_at_each_block_version() {
    let create_job = |algorithm: &str, block_version: u8| {
        let mut job = Job { height: Some(1_806_260), ..Job::new(algorithm, algorithm, 1) };
        job.blob[0] = block_version;
        job
    };
    let pool = Pool::with(create_job("cn/1", 7), Manner { checker: Some("cpu"), ..Manner::default() });
    let mut miner = Miner::start(&format!("-a cryptonight --variant -1 -o {} -u me", pool.url()));
    pool.collect("cn/1", 1);
    for (algorithm, block_version) in [("cn/2", 8), ("cn/r", 10)] {
        pool.post(create_job(algorithm, block_version));
        pool.collect(algorithm, 1);
    }
    assert_eq!(miner.stop()["rejected"], 0);
}
