//! The options of XMRig and ccminer that are not carried out here.
//!
//! One that only tunes or decorates its own program is ignored, with a note. One whose neglect could
//! cost the user something, such as privacy, hardware or every share, is refused.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches};

/// Each is `LONG` or `LONG/SHORT`, with `=` after it if it takes a value and `?` if it may.
type Flags = &'static str;

const IGNORED: Flags = "
    donate-level= donate-over-proxy= vote= trust-pool rotation=
    av= asm= argon2-impl= cpu-argon2-impl= cpu-affinity= cpu-priority= cpu-memory-pool= cpu-no-yield no-yield
    no-huge-pages no-hugepages hugepage-size= huge-pages-jit hugepages-jit safe no-dmi
    randomx-init= randomx-no-numa randomx-mode= randomx-1gb-pages 1gb-pages randomx-wrmsr? wrmsr?
    randomx-no-rdmsr no-rdmsr randomx-cache-qos cache-qos
    opencl-platform= opencl-loader= opencl-no-cache cuda-loader= cuda-bfactor-hint= cuda-bsleep-hint= no-nvml
    cuda-schedule= launch-config= bfactor= no-autotune lookup-gap/L= texture-cache= interactive=
    gpu-clock= mem-clock= pstate= keep-clocks led=
    api-worker-id= api-id= api-port= api-bind/b= api-remote api-allow= api-groups=
    http-enabled http-host= http-port= http-access-token= http-no-restricted
    tls-gen= tls-cert= tls-cert-key= tls-dhparam= tls-protocols= tls-ciphers= tls-ciphersuites=
    ipv4/4 ipv6/6 dns-ttl= scantime/s= no-gbt no-longpoll submit-stale pool-name=
    syslog/S syslog-prefix= health-print-time= statsavg/N= max-log-rate= show-diff hide-diff
    debug/D protocol-dump/P title= no-title data-dir= no-watch";

/// With the reason. The long names are also the keys of `config.json`.
const REFUSED: [(Flags, &str); 10] = [
    ("background/B", "this program stays in the foreground; a service manager can run it unattended"),
    ("proxy/x= socks5=", "connections go straight to the pool, which would then see this machine's address"),
    (
        "daemon daemon-poll-interval= daemon-job-timeout= daemon-zmq-port= self-select= submit-to-origin
         spend-secret-key= no-stratum",
        "only Stratum pools are mined, with the pool's own jobs",
    ),
    ("bench= benchmark? stress submit verify= seed= hash= token= cputest", "`hashmill bench` measures speed"),
    ("ndevs/n print-platforms export-topology", "`hashmill devices` lists the devices"),
    (
        "max-temp= resume-temp= tlimit= plimit=",
        "heat and power are not watched; set limits with the driver's tools",
    ),
    (
        "pause-on-battery pause-on-active= max-diff= max-rate= resume-diff= resume-rate=
         pool-max-diff= pool-max-rate=",
        "mining never pauses by itself",
    ),
    ("shares-limit= pool-shares-limit= pool-time-limit=", "the only limit on a run is --time-limit"),
    ("diff-factor/f= diff-multiplier/m=", "the pool's difficulty is used as it is"),
    ("cert=", "name the file in SSL_CERT_FILE, or give --tls-fingerprint"),
];

fn long_name(flag: &str) -> &str {
    flag.split(['/', '=', '?']).next().unwrap_or(flag)
}

fn argument(flag: &'static str) -> Arg {
    let (long, short) = (long_name(flag), flag.split_once('/').and_then(|(_, short)| short.chars().next()));
    let argument = Arg::new(long).long(long).short(short).hide(true).action(ArgAction::Append);
    match flag.chars().last() {
        Some('=') => argument.allow_negative_numbers(true),
        Some('?') => argument.num_args(0..=1).require_equals(true).default_missing_value(""),
        _ => argument.num_args(0).default_missing_value(""),
    }
}

pub fn arguments() -> impl Iterator<Item = Arg> {
    let lists = REFUSED.iter().map(|&(flags, _)| flags).chain([IGNORED]);
    lists.flat_map(str::split_whitespace).map(argument)
}

/// Why the option with this long name is refused, if it is.
pub fn refusal(name: &str) -> Option<&'static str> {
    let holds = |flags: Flags| flags.split_whitespace().any(|flag| long_name(flag) == name);
    REFUSED.iter().find(|(flags, _)| holds(flags)).map(|&(_, reason)| reason)
}

/// The ignored flags that were given, without their values, since some are secrets. Fails if a refused one was.
pub fn ignored(matches: &ArgMatches) -> Result<Vec<String>> {
    let given =
        |flags: Flags| flags.split_whitespace().map(long_name).filter(|name| matches.contains_id(name));
    for (flags, reason) in REFUSED {
        if let Some(name) = given(flags).next() {
            bail!("--{name} is not followed: {reason}");
        }
    }
    Ok(given(IGNORED).map(|name| format!("--{name}")).collect())
}

/// Whether the value of `-l` is ccminer's launch configuration, such as `auto` or `T32x16,24x8`, and not
/// XMRig's log file.
pub fn is_launch_configuration(text: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_grid = |part: &str| {
        let grid = part.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(part).split_once('x');
        grid.is_some_and(|(blocks, threads)| is_number(blocks) && is_number(threads))
    };
    text.split(',').all(|part| part == "auto" || is_grid(part))
}
