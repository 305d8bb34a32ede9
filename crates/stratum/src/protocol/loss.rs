//! How a connection ended, which decides where the next one goes.

use std::time::Duration;

/// The error is why the connection must end.
pub(crate) type Checked<T> = Result<T, String>;

/// What a connection takes over from the one just before it, to the same pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Resume {
    /// The pool refuses `mining.subscribe` with arguments.
    pub is_bare: bool,
    /// The pool hangs up on `mining.extranonce.subscribe`.
    pub skips_extension: bool,
    /// By this yiimp knows a miner that it has asked to reconnect.
    pub subscription: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Cause {
    /// The network failed, the login was refused, or the pool broke the protocol.
    #[default]
    Fault,
    /// The pool gave work, and then let a deadline pass.
    Stalled,
    /// It refuses our shares, which a new login may cure.
    Refusals,
    Banned,
    /// It wants a new connection.
    Reconnect {
        wait: Duration,
        resume: Resume,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Loss {
    /// Fit to show: the pool's part of it has been censored.
    pub reason: String,
    pub cause: Cause,
    pub had_worked: bool,
    /// The time spent hashing since the last accepted share.
    pub wasted: Duration,
}

impl Loss {
    pub fn fault(reason: String) -> Self {
        Self { reason, ..Self::default() }
    }

    /// Whether the pool is up but will not pay us, however well it did before.
    pub fn is_rejection(&self) -> bool {
        matches!(self.cause, Cause::Refusals | Cause::Banned)
    }
}
