//! A measurement, run by hand: the rate that a pool credits when jobs keep changing.

use std::process::Command;
use std::str::FromStr;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::job::Job;
use super::miner::Miner;
use super::pool::{Manner, Pool};
use super::profile::{ALL, Profile, STRICT};

fn setting<T: FromStr>(name: &str, default: &str) -> T {
    let name = format!("HASHMILL_RATE_{name}");
    std::env::var(&name)
        .as_deref()
        .unwrap_or(default)
        .parse()
        .unwrap_or_else(|_| panic!("{name} is malformed"))
}

fn program() -> Command {
    Command::new(setting::<String>("PROGRAM", env!("CARGO_BIN_EXE_hashmill")))
}

fn profile() -> Profile {
    let name: String = setting("PROFILE", STRICT.name);
    ALL.into_iter().chain([STRICT]).find(|profile| profile.name == name).expect("a profile of that name")
}

/// What `hashmill bench` gives for these devices together.
fn bench(algorithm: &str, device: &str) -> f64 {
    let arguments =
        ["bench", algorithm, "--device", device, "--json", "--seconds", &setting::<String>("BENCH", "10")];
    let output = program().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap);
    rows.filter(|row| row["case"] == algorithm).map(|row| row["value"].as_f64().unwrap()).sum()
}

/// The rate on the first job, which sets the difficulty. The warm-up goes on until there is one.
fn warm_up_rate(miner: &mut Miner, warm_up: f64) -> f64 {
    let began = miner.next("job")["time"].as_f64().unwrap();
    loop {
        let status = miner.next("status");
        let (hashes, seconds) =
            (status["hashes"].as_f64().unwrap(), status["time"].as_f64().unwrap() - began);
        if seconds >= warm_up && hashes > 0.0 {
            return hashes / seconds;
        }
    }
}

/// docs/mining.md lists the settings.
#[test]
#[ignore = "a measurement that takes minutes"]
fn credited_rate() {
    let (algorithm, device): (String, String) = (setting("ALGO", "argon2/chukwa"), setting("DEVICE", "cpu"));
    let (warm_up, interval): (f64, f64) = (setting("WARM_UP", "10"), setting("INTERVAL", "30"));
    let intervals = (setting::<f64>("SECONDS", "120") / interval) as u32;
    assert!(intervals > 0, "the time is shorter than one interval");
    let job = |number: u32, hashes| Job {
        height: Some(1_806_260 + u64::from(number)),
        is_wide: true,
        ..Job::new(&number.to_string(), &algorithm, hashes)
    };
    let bench = bench(&algorithm, &device);
    let pool =
        Pool::with(job(0, 1 << 50), Manner { profile: profile(), checker: Some("cpu"), ..Manner::default() });
    let mut command = program();
    command.args(["mine", "-a", &algorithm, "-o", &pool.url(), "-u", "me", "--print-time", "0.5"]);
    let mut miner = Miner::spawn(
        command.args(["--device", &device]).args(setting::<String>("FLAGS", "").split_whitespace()),
    );

    let guess = warm_up_rate(&mut miner, warm_up);
    let seconds = interval * f64::from(intervals);
    let hashes = (guess * seconds / setting::<f64>("SHARES", "4000")).max(1.0) as u64;

    let started = Instant::now();
    for number in 1..=intervals {
        pool.post(job(number, hashes));
        sleep(Duration::from_secs_f64(interval * f64::from(number)).saturating_sub(started.elapsed()));
    }
    pool.post(job(intervals + 1, 1 << 50));
    let ended = Instant::now();
    let marks: Vec<_> = (0..=intervals).map(|_| miner.next("job")).collect();
    let summary = miner.stop();

    let shares = pool.shares();
    let accepted =
        shares.iter().filter(|share| share.verdict.is_ok() && share.arrived < ended).count() as f64;
    let credited = accepted * hashes as f64 / (ended - started).as_secs_f64();
    let rate = |first: usize, last: usize| {
        let change = |key| marks[last][key].as_f64().unwrap() - marks[first][key].as_f64().unwrap();
        (change("hashes") / change("time")).round()
    };
    println!("{algorithm} on {device}: {intervals} jobs of {interval} s, {hashes} hashes a share");
    println!("credited: {credited:.0} H/s, give or take {:.1}% by chance", 100.0 / accepted.sqrt());
    println!("reported: {} H/s over the same jobs", rate(0, marks.len() - 1));
    let percent = |rate: f64| 100.0 * rate / bench;
    println!(
        "bench: {bench:.0} H/s; credited {:.1}% of it, reported {:.1}%",
        percent(credited),
        percent(rate(0, marks.len() - 1))
    );
    println!("each job: {:?}", (1..marks.len()).map(|last| rate(last - 1, last)).collect::<Vec<_>>());
    println!("shares: {accepted} accepted, {} stale, {} rejected", summary["stale"], summary["rejected"]);
    assert!(accepted > 0.0 && summary["rejected"] == 0 && miner.all("disconnected").is_empty());
}
