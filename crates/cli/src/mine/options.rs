//! The command's flags, and joining them with a file's settings. A flag counts before the file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use hashmill::{Algorithm, Engine};
use hashmill_stratum::{Config, Dialect, Pool};

use super::algorithms::{dialect_of, list_for_pool, proofs_of_work};
use super::config_file::ConfigFile;
use super::devices::Devices;
use super::foreign;
use super::pools::Pools;
use super::streams::Streams;
use crate::flags::{Common, parse_seconds};

const USUAL_PRINT_TIME: Duration = Duration::from_secs(30);

/// Work for the pool that you name, until Ctrl-C
#[derive(Args)]
#[command(arg = short_launches(), args = foreign::arguments(), args_override_self = true)]
#[command(after_help = "A pool's options follow its -o; those before the first -o apply to every pool.
The other flags of XMRig and ccminer are ignored with a note, or refused with the reason. Examples:
  hashmill mine -a argon2/chukwa -o pool.example:3333 -u WALLET
  hashmill mine -a cn/r -u WALLET -o stratum+ssl://pool.example:443 -o backup.pool.example:3333
  hashmill mine -c config.json --dry-run")]
pub struct Mine {
    // First, since clap takes each later field's values out of the matches.
    #[command(flatten)]
    matches: Matches,
    /// Read the pools, devices and threads of XMRig's config.json
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show the pools and devices that would be used, and connect to none
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Show rates and share counts this often, or never for 0 [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = parse_period)]
    print_time: Option<Duration>,
    /// Leave jobs and accepted shares out of the log on standard error
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Also append all that is shown to this file
    #[arg(short, long, value_name = "FILE")]
    log_file: Option<PathBuf>,
    /// Use no colours, as is always so
    #[arg(long)]
    no_color: bool,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(super) time_limit: Option<Duration>,
    /// Leave a pool that neither sends a new job nor accepts a share for this long
    #[arg(short = 'T', long, default_value = "300", value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Duration,
    /// Give up after going through the pools again this many times in vain, or never for -1
    #[arg(short, long, default_value_t = -1, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(-1..=i64::from(u32::MAX)))]
    retries: i64,
    /// Wait this long once every pool has failed, and twice as long each further time, up to 60 [default: 1]
    #[arg(short = 'R', long, value_name = "SECONDS", value_parser = parse_seconds)]
    retry_pause: Option<Duration>,
    /// What pools are told that this program is [default: hashmill/VERSION]
    #[arg(long, value_name = "TEXT")]
    user_agent: Option<String>,
    /// Skip this many nonces of each job; only the low 24 bits count in NiceHash mode
    #[arg(long, default_value_t = 0, value_name = "N")]
    start: u32,
    #[command(flatten)]
    pools: Pools,
    #[command(flatten)]
    devices: Devices,
}

/// Stands in for the common flag, with a lower default: a new job waits for the launches that the
/// old one has queued, whose results are of no use.
fn short_launches() -> Arg {
    let flag =
        Arg::new("launch_limit").long("launch-limit").value_name("SECONDS").value_parser(parse_seconds);
    flag.default_value("0.02").help("Keep each launch under this time").help_heading(None)
}

fn parse_period(text: &str) -> Result<Duration, String> {
    if text == "0" { Ok(Duration::ZERO) } else { parse_seconds(text) }
}

/// Which flags were given and in what order, which clap's derived types do not keep.
struct Matches(ArgMatches);

impl FromArgMatches for Matches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl Args for Matches {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// All that can be settled before a driver starts.
pub(super) struct Plan {
    pub client: Config,
    /// Zero for never.
    pub print_time: Duration,
    pub log_file: Option<PathBuf>,
    /// The flags and the file's keys that have nothing to do here.
    pub ignored: Vec<String>,
    file: ConfigFile,
}

impl Mine {
    /// Names the file in the error of `read`, if there is a file.
    fn in_file<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        match &self.config {
            Some(path) => read().with_context(|| path.display().to_string()),
            None => read(),
        }
    }

    pub(super) fn plan(&self) -> Result<Plan> {
        let matches = &self.matches.0;
        let mut ignored = foreign::ignored(matches)?;
        let (launch, log_file): (Vec<_>, Vec<_>) = self
            .log_file
            .iter()
            .partition(|path| path.to_str().is_some_and(foreign::is_launch_configuration));
        ignored.extend(launch.iter().map(|_| "-l, as a launch configuration".into()));
        let flagged = self.pools.has_urls().then(|| self.pools.resolve(matches)).transpose()?;
        self.in_file(|| {
            let file = self.config.as_deref().map(ConfigFile::read).transpose()?.unwrap_or_default();
            ignored.extend(file.ignored()?);
            let pools = flagged.map_or_else(|| self.pools.override_file(matches, &file.pools()?), Ok)?;
            Ok(Plan {
                client: self.client(pools, &file)?,
                print_time: self.print_time.or(file.top().seconds("print-time")?).unwrap_or(USUAL_PRINT_TIME),
                log_file: log_file
                    .first()
                    .map(PathBuf::from)
                    .or(file.top().text("log-file")?.map(PathBuf::from)),
                ignored,
                file,
            })
        })
    }

    fn client(&self, pools: Vec<Pool>, file: &ConfigFile) -> Result<Config> {
        let mut config = Config::new(pools);
        let offered = proofs_of_work().filter(|&each| dialect_of(Some(each)) == Dialect::CryptoNote);
        config.algorithms = offered.map(|algorithm| algorithm.name().into()).collect();
        config.agent = self.user_agent.clone().or(file.top().text("user-agent")?).unwrap_or(config.agent);
        config.timeout = self.timeout;
        // The file's `retries` are not these: XMRig counts them before a backup, and never gives up.
        config.retries = self.retries.try_into().ok();
        let filed_pause = file.top().seconds("retry-pause")?.filter(|pause| !pause.is_zero());
        config.retry_pause = self.retry_pause.or(filed_pause).unwrap_or(config.retry_pause);
        config.first_nonce = self.start;
        config.fingerprint_option = "--tls-fingerprint".into();
        Ok(config)
    }

    pub(super) fn engine(&self, common: &Common, plan: &Plan, streams: &Streams) -> Result<Engine> {
        let algorithms: Vec<Algorithm> = plan.client.pools.iter().flat_map(list_for_pool).collect();
        let (mut common, file) = (common.clone(), plan.file.top());
        self.in_file(|| self.devices.limit(&mut common, file, &algorithms))?;
        if self.matches.0.value_source("device") == Some(ValueSource::CommandLine) {
            self.devices.require_none_named()?;
        } else {
            for pool in &plan.client.pools {
                self.in_file(|| self.devices.ensure_enabled(file, &list_for_pool(pool)))?;
            }
            if let Some(list) = self.devices.list(file, &algorithms, streams)? {
                common.device = Some(list.parse()?);
            }
        }
        common.engine()
    }
}
