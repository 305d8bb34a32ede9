//! Command lines and files, as our users and those of XMRig and ccminer write them.

use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;

use hashmill::device::{Backend, testing};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::job::Job;
use super::miner::{Miner, mine};
use super::pool::{Pool, Standing};
use super::profile::XMRIG_PROXY;
use super::{QUICK, easy, flags_for};
use crate::support::{finish, program};

/// For runs that are to connect to nothing. It is a port of our own, in case one does.
fn unused() -> String {
    static LISTENER: LazyLock<TcpListener> = LazyLock::new(|| TcpListener::bind("127.0.0.1:0").unwrap());
    LISTENER.local_addr().unwrap().to_string()
}

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// Unlike [`mine`], it adds no flags for the devices.
fn bare(arguments: &str, config: Option<&NamedTempFile>) -> Command {
    let mut command = program(&format!("mine {arguments}"));
    command.env_remove("HASHMILL_PASSWORD").args(config.iter().flat_map(|file| ["-c".as_ref(), file.path()]));
    command
}

fn dry_run(arguments: &str, config: Option<&NamedTempFile>) -> Vec<Value> {
    let events = finish(&mut bare(&format!("--dry-run --json {arguments}"), config), b"").success();
    events.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn account(pool: &Pool) -> Value {
    let login = pool.params_of("login").remove(0);
    json!([login["login"], login["pass"]])
}

/// Laid out as XMRig saves it after a first run, and then edited by hand.
fn xmrig_file(first: &str, second: &str) -> String {
    format!(
        r#"// the attic rig
{{
    "api": {{"id": null, "worker-id": null}}, "http": {{"enabled": false, "host": "127.0.0.1", "port": 0}},
    "autosave": true, "background": false, "donate-level": 1, "log-file": null, "retries": 0, "retry-pause": 5,
    "cpu": {{"enabled": true, "huge-pages": true, "max-threads-hint": 100, "argon2": [0], "cn": [[1, 0], [1, 1]], "cn/0": false}},
    "opencl": {{"enabled": false, "platform": "AMD"}}, "cuda": {{"enabled": false, "nvml": true}},
    "pools": [
        {{"algo": "rx/0", "url": "{second}", "user": "old", "socks5": "{second}", "enabled": false}},
        /* The one that pays best. */
        {{"algo": "argon2/wrkz", "coin": null, "url": "stratum+tcp://{first}", "user": "wallet // not a comment", "pass": "sécret",
          "rig-id": "attic", "nicehash": false, "keepalive": true, "enabled": true, "tls": false, "sni": false,
          "tls-fingerprint": null, "daemon": false, "daemon-poll-interval": 1000, "socks5": null, "self-select": null}},
        {{"algo": null, "url": "{second}", "user": null, "pass": null}},
    ],
    "print-time": 60, "user-agent": "rig/1", "pause-on-battery": false, "pause-on-active": false,
}}
"#
    )
}

#[test]
fn bad_flags_are_explained_without_the_password() {
    let pool = Pool::start(easy("a"));
    let (url, good) = (pool.url(), flags_for(&pool));
    for (arguments, cause) in [
        (format!("-a {QUICK} -u me"), "--url"),
        (format!("-a {QUICK} -o {url}"), "--user"),
        (format!("-a argon2id -o {url} -u me"), "argon2id is not a proof of work"),
        (
            format!("-a rx/0 -o {url} -u me"),
            "unknown algorithm \"rx/0\"; those that can be mined are argon2/chukwa, ",
        ),
        (format!("-a x16r -o {url} -u me"), ", cn/upx2, bastion"),
        (format!("--coin monero -o {url} -u me"), "monero is mined with rx/0: unknown algorithm"),
        (format!("--coin doge -o {url} -u me"), "unknown coin \"doge\""),
        (format!("{good} -o me:hunter2@127.0.0.1"), "pool 2: a pool's address ends with a port"),
        (format!("{good} -O hunter2"), "-O takes USER:PASS"),
        (format!("{good} --tls-fingerprint 00"), "64 hex digits"),
        (format!("{good} -r -2"), "--retries"),
        (format!("{good} -i 50"), "for a percentage, give --intensity"),
        (format!("{good} --no-cpu"), "--device names all the devices"),
        (format!("{good} -l /dev/null/log"), "cannot write /dev/null/log"),
        (format!("{good} -B"), "--background is not followed: this program stays in the foreground"),
        (format!("{good} -x me:hunter2@{url}"), "--proxy is not followed"),
        (format!("{good} --max-temp=80"), "--max-temp is not followed"),
        (format!("{good} --daemon"), "--daemon is not followed"),
        (format!("{good} -f 256"), "--diff-factor is not followed"),
        (format!("{good} --bench=1M"), "`hashmill bench`"),
    ] {
        let run = finish(&mut mine(&format!("-p hunter2 {arguments}")), b"");
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
        run.fails_with(cause);
    }
    assert!(!finish(mine("--help").env("HASHMILL_PASSWORD", "hunter2"), b"").success().contains("hunter2"));
    assert_eq!(pool.connections(), 0);
}

#[test]
fn an_xmrig_command_line_mines_with_one_note() {
    let pool = Pool::running(XMRIG_PROXY, easy("a"));
    let arguments = format!(
        "--url={} -O solo:me:secret -k -t 1 -r 5 -R 5 --no-color --print-time=0 --user-agent=rig/1 --donate-level=1 \
         --donate-level 0 --cpu-priority 2 --cpu-memory-pool -1 --randomx-wrmsr --no-huge-pages --http-access-token=hunter2",
        pool.url()
    );
    let mut miner = Miner::spawn(&mut bare(&arguments, None));
    miner.earns_at(&pool);
    let login = pool.params_of("login").remove(0);
    assert_eq!(
        json!([account(&pool), login["agent"], login["algo"][0]]),
        json!([["solo:me", "secret"], "rig/1", "argon2/chukwa"])
    );
    let [note] = miner.all("note")[..] else { panic!("{:?}", miner.events) };
    let names = "--donate-level, --cpu-priority, --cpu-memory-pool, --no-huge-pages, --randomx-wrmsr, --http-access-token";
    assert!(note["text"].as_str().unwrap().ends_with(names), "{note}");
}

#[test]
fn a_ccminer_command_line_mines() {
    let (pool, folder) = (Pool::start(Job::new("a", "bastion", 2000)), tempfile::tempdir().unwrap());
    let arguments = format!(
        "-a bastion -o stratum+tcp://{}/#xnsub -O me.rig:c=J,to:me -d cpu -t 1 -i 19.5,20 -l 32x16 -q -T 60 -r -1 -b 0 -N 10",
        pool.url()
    );
    Miner::spawn(bare(&arguments, None).current_dir(&folder)).earns_at(&pool);
    assert_eq!(pool.params_of("mining.authorize"), [json!(["me.rig", "c=J,to:me"])]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "a launch configuration is no log file");
}

#[test]
fn an_address_may_hold_the_account_which_is_not_shown() {
    let pool = Pool::start(easy("a"));
    let mut miner =
        Miner::start(&format!("-a {QUICK} -u shared -p other -o stratum://me:hunter2@{}/#xnsub", pool.url()));
    miner.earns_at(&pool);
    miner.stop();
    assert_eq!(account(&pool), json!(["me", "hunter2"]));
    assert!(!json!(miner.events).to_string().contains("hunter2"));
}

#[test]
fn xmrig_s_file_mines_and_its_pools_borrow_nothing_from_each_other() {
    let (first, second) = (Pool::start(easy("a")), Pool::running(XMRIG_PROXY, easy("b")));
    let config = file(xmrig_file(&first.url(), &second.url()));
    let mut miner = Miner::spawn(&mut bare("-R 0.01", Some(&config)));
    miner.earns_at(&first);
    first.set(Standing::Unserved);
    miner.earns_at(&second);
    assert_eq!(
        [account(&first), account(&second)],
        [json!(["wallet // not a comment", "sécret"]), json!(["x", "x"])]
    );
    let login = first.params_of("login").remove(0);
    assert_eq!([&login["rigid"], &login["agent"]], ["attic", "rig/1"]);
    assert!(miner.all("note")[0]["text"].as_str().unwrap().ends_with(r#"here: "autosave", "donate-level""#));
}

#[test]
fn a_dry_run_connects_to_nothing_and_reads_a_file_however_it_was_saved() {
    let pool = Pool::start(easy("a"));
    let text = xmrig_file(&pool.url(), &unused());
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
        let run = finish(&mut bare("--dry-run", Some(&file(bytes))), b"");
        let lines: Vec<_> = run.stdout.lines().collect();
        assert_eq!((run.status, lines.len()), (0, 3), "{run:?}");
        assert_eq!(
            lines[0],
            format!("pool stratum+tcp://{}: {QUICK}, as wallet // not a comment", pool.url())
        );
        assert_eq!(lines[1], format!("pool stratum+tcp://{}: the pool's algorithm, as x", unused()));
        assert!(lines[2].starts_with("devices: cpu:") && lines[2].ends_with("; CPU threads: 1"), "{run:?}");
    }
    assert_eq!(pool.connections(), 0);
}

#[test]
fn flags_count_before_the_file() {
    let [plain, secure] = ["tcp", "ssl"].map(|scheme| format!("stratum+{scheme}://{}", unused()));
    let pool = json!({"url": unused(), "user": "filed", "variant": 1, "tls": true});
    let config = file(json!({"algo": "cryptonight-lite", "pools": [pool]}).to_string());
    for (arguments, expected) in [
        ("", [&secure, "cn-lite/1", "filed"]),
        ("-u me --coin SUMO", [&secure, "cn/r", "me"]),
        (&format!("-o {plain} -u me -a cn --variant 2"), [&plain, "cn/2", "me"]),
    ] {
        let events = dry_run(&format!("--device cpu {arguments}"), Some(&config));
        assert_eq!(
            (["pool", "algo", "user"].map(|key| &events[0][key]) == expected, events.len()),
            (true, 2),
            "{events:?}"
        );
    }
}

#[test]
fn the_threads_are_those_of_the_algorithm_s_profile() {
    let cores = std::thread::available_parallelism().unwrap().get();
    for (mut config, arguments, threads) in [
        (json!({"cpu": {"cn": [0, 1], "cn/r": [[2, 0]]}}), "", 1),
        (json!({"cpu": {"cn": [0, 1], "argon2": [0], "*": [0]}}), "", 2),
        (json!({"cpu": {"cn": [0, 1], "cn/r": "mine", "mine": {"threads": 1}}}), "", 1),
        (json!({"cpu": {"*": {"intensity": 2, "threads": 1}}}), "", 1),
        (json!({"cpu": {"*": {"threads": 1.0}}}), "", 1),
        (json!({"cpu": {"max-threads-hint": 1.0}}), "", 1),
        (json!({"cpu": {"max-threads-hint": 1}}), "", 1),
        (json!({"cpu": {"rx": [0]}}), "", cores),
        (json!({"threads": 1}), "--device cpu", 1),
        (json!({"cpu": {"cn": [0]}}), "-t 2", 2),
        (json!({"cpu": {"cn": [0]}}), "-t 0", cores),
        (json!({"cpu": {"cn": [0, 1]}}), "--cpu-max-threads-hint=1", 1),
    ] {
        config["pools"] = json!([{"url": unused(), "algo": "cn/r"}]);
        let events = dry_run(arguments, Some(&file(config.to_string())));
        assert_eq!(events.last().unwrap()["threads"], threads.min(cores), "{config} {arguments}");
    }
}

#[test]
fn devices_are_chosen_as_the_other_miners_choose_them() {
    let Some(opencl) =
        testing::devices().iter().find(|id| id.backend == Backend::OpenCl).map(|id| id.to_string())
    else {
        return testing::skipped("choosing an OpenCL device");
    };
    let number: u32 = opencl.trim_start_matches("opencl:").parse().unwrap();
    let gpus = json!({"enabled": true, "cn": [{"index": number}, {"index": number}]});
    for (mut config, arguments, has_cpu, has_gpu) in [
        (json!({}), format!("--opencl-devices {number}"), true, true),
        (json!({}), format!("--opencl-devices {number} --no-cpu"), false, true),
        (json!({"cpu": {"enabled": true}}), format!("-d {opencl},{opencl}"), false, true),
        (json!({"opencl": gpus}), String::new(), true, true),
        (json!({"opencl": gpus, "cpu": {"enabled": false}}), String::new(), false, true),
        (json!({"opencl": gpus, "cpu": {"cn/r": false}}), String::new(), false, true),
        (json!({"opencl": {"enabled": true, "cn/r": false}}), String::new(), true, false),
        (json!({"opencl": gpus}), "--device cpu".into(), true, false),
    ] {
        config["pools"] = json!([{"url": unused(), "algo": "cn/r"}]);
        let events = dry_run(&arguments, Some(&file(config.to_string())));
        let names = events.last().unwrap()["devices"].as_array().unwrap();
        let kinds: Vec<_> = names
            .iter()
            .map(|name| if *name == opencl { "gpu" } else { &name.as_str().unwrap()[..3] })
            .collect();
        let expected: Vec<_> = has_cpu.then_some("cpu").into_iter().chain(has_gpu.then_some("gpu")).collect();
        assert_eq!(kinds, expected, "{config} {arguments}");
    }
    let pool = format!("-a cn/r -u me -o {}", unused());
    let devices = dry_run(&format!("{pool} --no-cpu --opencl"), None).pop().unwrap()["devices"].to_string();
    assert!(devices.contains("opencl:") && !devices.contains("cpu"), "{devices}");
    let devices = dry_run(&format!("{pool} --cuda"), None).pop().unwrap()["devices"].to_string();
    assert!(devices.contains("cpu") && !devices.contains("opencl"), "{devices}");
    let run = finish(&mut bare(&format!("{pool} --dry-run -d 99"), None), b"");
    assert!(run.status == 2 && run.stderr.to_lowercase().contains("cuda"), "{run:?}");
}

#[test]
fn a_bad_file_is_explained_without_the_password() {
    let with = |key: &str, value: Value| {
        json!({"pools": [{"url": unused(), "pass": "hunter2", key: value}]}).to_string()
    };
    let with_cpu = |cpu: Value| json!({"cpu": cpu, "pools": [{"url": unused(), "algo": "cn/0"}]}).to_string();
    for (text, cause) in [
        (String::new(), "it is not a JSON object"),
        ("{\n\"pass\": hunter2}".into(), "line 2"),
        ("[".repeat(100_000), "it is not JSON"),
        (" ".repeat((1 << 20) + 1), "longer than 1048576 bytes"),
        (json!({"pools": []}).to_string(), "no pool that is enabled"),
        (json!({"pools": "hunter2"}).to_string(), "\"pools\" must be a list"),
        (json!({"background": true, "url": unused()}).to_string(), "\"background\" is not followed"),
        (with("url", json!(null)), "pool 1: it has no \"url\""),
        (with("pass", json!(["hunter2"])), "\"pass\" must be text"),
        (with("tls", json!("hunter2")), "\"tls\" must be true or false"),
        (with("algo", json!("kawpow")), "unknown algorithm \"kawpow\"; those that can be mined are"),
        (with_cpu(json!({"cn": [0], "cn/0": false})), "cn/0 is disabled in every enabled back end"),
        (with_cpu(json!({"cn/0": "no such profile"})), "cn/0 is disabled in every enabled back end"),
        (with_cpu(json!({"*": {"threads": 1.5}})), "\"threads\" must be a whole number"),
        (with("socks5", json!(9050)), "\"socks5\" is not followed"),
        (with("daemon", json!(true)), "\"daemon\" is not followed"),
    ] {
        let config = file(text);
        let run = finish(&mut bare("--dry-run", Some(&config)), b"");
        assert!(
            !run.stderr.contains("hunter2") && run.stderr.contains(config.path().to_str().unwrap()),
            "{run:?}"
        );
        run.fails_with(cause);
    }
}

#[test]
fn xmrig_2_s_automatic_variant_is_resolved_as_it_does() {
    for (algorithm, variant, expected) in [
        ("cryptonight", json!(-1), "cn/auto"),
        ("cryptonight", json!(null), "cn/auto"),
        ("cryptonight", json!(0), "cn/0"),
        ("cryptonight-lite", json!(-1), "cn-lite/1"),
        ("cryptonight-heavy", json!("auto"), "cn-heavy/0"),
    ] {
        let config = json!({"algo": algorithm, "pools": [{"url": unused(), "variant": variant}]});
        assert_eq!(dry_run("--device cpu", Some(&file(config.to_string())))[0]["algo"], expected, "{config}");
    }
    let later_version = json!({"pools": [{"url": unused(), "algo": "cryptonight"}]});
    assert_eq!(dry_run("--device cpu", Some(&file(later_version.to_string())))[0]["algo"], "cn/0");
}
