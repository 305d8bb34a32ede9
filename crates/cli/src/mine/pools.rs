//! The list of pools: from flags, each of which belongs to the `-o` before it, or from a file.

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, ArgMatches, Args};
use hashmill_stratum::{AUTO_VARIANT, Dialect, Fingerprint, Password, Pool, Url, with_variant};
use serde_json::Value;

use super::algorithms::{dialect_of, of_coin, proof_of_work};

const PASSWORD_VARIABLE: &str = "HASHMILL_PASSWORD";
/// XMRig's sample file names its author's pool, where hashing would pay the user nothing.
const SAMPLE_HOST: &str = "donate.v2.xmrig.com";

// The switches append a value, so that clap keeps the place of each use. Whatever may hold a password is
// parsed later, since clap's errors would repeat it.
#[derive(Args)]
#[command(next_help_heading = "Options of a pool")]
pub struct Pools {
    /// [stratum+tcp:// or stratum+ssl://][USER:PASS@]HOST:PORT; repeat it for failover
    #[arg(short = 'o', long, required_unless_present = "config")]
    url: Vec<String>,
    /// A proof of work; `hashmill algos` lists them [default: what the pool's jobs name]
    #[arg(short, long)]
    algo: Vec<String>,
    /// One of XMRig's coins, in place of its algorithm
    #[arg(long, value_name = "NAME")]
    coin: Vec<String>,
    #[arg(long, hide = true, allow_negative_numbers = true)]
    variant: Vec<String>,
    /// The wallet or worker name
    #[arg(short, long)]
    user: Vec<String>,
    /// The password [default: $HASHMILL_PASSWORD, or else x]
    #[arg(short, long, allow_hyphen_values = true)]
    pass: Vec<String>,
    /// Both at once
    #[arg(short = 'O', long, value_name = "USER:PASS")]
    userpass: Vec<String>,
    /// A name for this machine
    #[arg(long, value_name = "NAME")]
    rig_id: Vec<String>,
    /// Keep an idle connection open, even if the pool does not offer that
    #[arg(short, long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    keepalive: Vec<bool>,
    /// Leave the nonce's top byte to the pool, even if it does not ask for that
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    nicehash: Vec<bool>,
    /// Do not send mining.extranonce.subscribe
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    no_extranonce: Vec<bool>,
    /// Use TLS, and check the certificate against those that the system trusts
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    tls: Vec<bool>,
    /// Use TLS, and accept only the certificate with this SHA-256
    #[arg(long, value_name = "HEX")]
    tls_fingerprint: Vec<Fingerprint>,
}

/// What one place says of a pool: its own flags, the flags before the first `-o`, or a file.
#[derive(Clone, Default)]
pub struct Entry {
    pub url: Option<Url>,
    pub algorithm: Option<String>,
    pub coin: Option<String>,
    pub variant: Option<Value>,
    pub user: Option<String>,
    pub password: Option<Password>,
    /// Holds a colon.
    pub userpass: Option<String>,
    pub rig_id: Option<String>,
    pub keepalive: bool,
    pub nicehash: bool,
    pub no_extranonce: bool,
    pub tls: bool,
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Default)]
struct Account {
    user: Option<String>,
    password: Option<Password>,
    rig_id: Option<String>,
}

impl Account {
    fn or(self, other: Self) -> Self {
        Self {
            user: self.user.or(other.user),
            password: self.password.or(other.password),
            rig_id: self.rig_id.or(other.rig_id),
        }
    }
}

impl Entry {
    /// `-u` and `-p` count before `-O`, and that before the address.
    fn account(&self, dialect: Dialect) -> Account {
        // XMRig splits at the last colon and ccminer at the first, and each has its own dialect's users.
        let pair = self.userpass.as_ref().and_then(|pair| match dialect {
            Dialect::CryptoNote => pair.rsplit_once(':'),
            Dialect::Bitcoin => pair.split_once(':'),
        });
        let (user, password) =
            pair.map(|(user, password)| (user.to_owned(), password.to_owned().into())).unzip();
        let url = self.url.as_ref();
        Account {
            user: self.user.clone().or(user).or(url.and_then(|url| url.user.clone())),
            password: self.password.clone().or(password).or(url.and_then(|url| url.password.clone())),
            rig_id: self.rig_id.clone(),
        }
    }

    fn names_algorithm(&self) -> bool {
        self.algorithm.is_some() || self.coin.is_some()
    }
}

/// The entries that describe one pool, the one that counts most first.
struct Layers<'a>([&'a Entry; 2]);

impl Layers<'_> {
    fn first<T: Clone>(&self, field: impl Fn(&Entry) -> &Option<T>) -> Option<T> {
        self.0.iter().find_map(|entry| field(entry).clone())
    }

    fn any(&self, switch: impl Fn(&Entry) -> bool) -> bool {
        self.0.into_iter().any(switch)
    }

    /// The algorithm's canonical name, which is empty if the pool is to name one.
    fn algorithm(&self) -> Result<&'static str> {
        let variant = self.first(|entry| &entry.variant).unwrap_or_default();
        Ok(match self.0.into_iter().find(|entry| entry.names_algorithm()) {
            Some(Entry { algorithm: Some(name), .. }) => match with_variant(name, &variant).as_str() {
                AUTO_VARIANT => AUTO_VARIANT,
                name => proof_of_work(name)?.name(),
            },
            Some(Entry { coin: Some(coin), .. }) => of_coin(coin)?.name(),
            _ => "",
        })
    }

    fn account(&self, dialect: Dialect) -> Account {
        self.0[0].account(dialect).or(self.0[1].account(dialect))
    }

    fn pool(&self, algorithm: &str, account: Account) -> Result<Pool> {
        let address = self.first(|entry| &entry.url).context("it has no address")?.address;
        let user = account.user.context("it has no user; give one with -u or --user")?;
        ensure!(!user.is_empty(), "the user is empty");
        let mut pool = Pool::new(address, dialect_of(algorithm.parse().ok()), algorithm, &user);
        let usual_password = std::env::var(PASSWORD_VARIABLE).ok().filter(|text| !text.is_empty());
        pool.password = account.password.or(usual_password.map(Password::from)).unwrap_or_default();
        pool.rig_id = account.rig_id;
        pool.keepalive = self.any(|entry| entry.keepalive);
        pool.nicehash = self.any(|entry| entry.nicehash);
        pool.extranonce = !self.any(|entry| entry.no_extranonce);
        pool.fingerprint = self.first(|entry| &entry.fingerprint);
        pool.address.tls |= self.any(|entry| entry.tls) || pool.fingerprint.is_some();
        Ok(pool)
    }
}

/// The pool at `index`, which borrows an algorithm or an account if it has none of its own.
fn flagged_pool(all: &[Layers<'_>], index: usize) -> Result<Pool> {
    let own_first = || [&all[index]].into_iter().chain(all);
    let algorithm =
        own_first().find(|layers| layers.any(Entry::names_algorithm)).unwrap_or(&all[index]).algorithm()?;
    let dialect = dialect_of(algorithm.parse().ok());
    // A password goes only where its user goes.
    let lender = own_first().map(|layers| layers.account(dialect)).find(|account| account.user.is_some());
    all[index].pool(algorithm, all[index].account(dialect).or(lender.unwrap_or_default()))
}

/// A file's pools borrow nothing from each other, as in XMRig, whose user is `x` if none is given.
fn filed_pool(layers: &Layers<'_>) -> Result<Pool> {
    let algorithm = layers.algorithm()?;
    let anyone = Account { user: Some("x".into()), ..Account::default() };
    let pool = layers.pool(algorithm, layers.account(dialect_of(algorithm.parse().ok())).or(anyone))?;
    ensure!(
        pool.address.host != SAMPLE_HOST,
        "{SAMPLE_HOST} is the placeholder of XMRig's sample; name your own pool"
    );
    Ok(pool)
}

impl Pools {
    pub fn has_urls(&self) -> bool {
        !self.url.is_empty()
    }

    pub fn resolve(&self, matches: &ArgMatches) -> Result<Vec<Pool>> {
        let label = |number: usize| move || format!("pool {number}");
        let shared = self.entry(matches, 0)?;
        let own = (1..=self.url.len()).map(|number| self.entry(matches, number).with_context(label(number)));
        let own: Vec<Entry> = own.collect::<Result<_>>()?;
        let all: Vec<Layers<'_>> = own.iter().map(|own| Layers([own, &shared])).collect();
        (0..all.len()).map(|index| flagged_pool(&all, index).with_context(label(index + 1))).collect()
    }

    /// The pools of a file, by their numbers there, with these flags in place of the file's values.
    pub fn override_file(&self, matches: &ArgMatches, entries: &[(usize, Entry)]) -> Result<Vec<Pool>> {
        ensure!(!entries.is_empty(), "it has no pool that is enabled; add one, or give -o");
        let flags = self.entry(matches, 0)?;
        let pool = |(number, entry): &(usize, Entry)| {
            filed_pool(&Layers([&flags, entry])).with_context(|| format!("pool {number}"))
        };
        entries.iter().map(pool).collect()
    }

    /// The flags that follow the `-o` with this number, from 1. Those of 0 stand before the first.
    fn entry(&self, matches: &ArgMatches, number: usize) -> Result<Entry> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let is_own =
            |&(_, place): &(usize, usize)| places("url").filter(|&url| url <= place).count() == number;
        let last = |id| places(id).enumerate().filter(is_own).last().map(|(index, _)| index);
        let text = |id, values: &[String]| last(id).map(|index| values[index].clone());
        let userpass = text("userpass", &self.userpass);
        ensure!(
            userpass.as_ref().is_none_or(|pair| pair.contains(':')),
            "-O takes USER:PASS, with the colon"
        );
        Ok(Entry {
            url: text("url", &self.url).map(|url| url.parse()).transpose()?,
            algorithm: text("algo", &self.algo),
            coin: text("coin", &self.coin),
            variant: text("variant", &self.variant).map(Value::from),
            user: text("user", &self.user),
            password: text("pass", &self.pass).map(Password::from),
            userpass,
            rig_id: text("rig_id", &self.rig_id),
            keepalive: last("keepalive").is_some(),
            nicehash: last("nicehash").is_some(),
            no_extranonce: last("no_extranonce").is_some(),
            tls: last("tls").is_some(),
            fingerprint: last("tls_fingerprint").map(|index| self.tls_fingerprint[index]),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_file_s_pool_is_refused() {
        let entry = Entry { url: format!("{SAMPLE_HOST}:3333").parse().ok(), ..Entry::default() };
        let error = filed_pool(&Layers([&Entry::default(), &entry])).unwrap_err();
        assert!(error.to_string().ends_with("name your own pool"));
    }
}
