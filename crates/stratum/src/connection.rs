//! A session joined to its socket.

use std::mem::take;
use std::sync::Arc;
use std::time::Instant;

use rustls::ClientConfig;

use crate::link::{self, Link, Reader};
use crate::protocol::{Checked, Loss, Resume, Session};
use crate::{Config, Error, Pool, tls};

/// Bytes that are read at once.
pub(crate) const READ_BYTES: usize = 16 << 10;

/// All that it takes to connect to one pool.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub pool: Pool,
    config: Arc<Config>,
    tls: Option<Arc<ClientConfig>>,
}

pub(crate) struct Connection {
    link: Link,
    pub session: Session,
}

/// The reader is apart, so that a thread can wait on it while others use the connection.
pub(crate) type Opened = (Connection, Reader);

impl Endpoint {
    pub fn new(pool: &Pool, config: &Arc<Config>) -> Result<Self, Error> {
        let mut pool = pool.clone();
        pool.address.tls |= pool.fingerprint.is_some();
        let tls = pool.address.tls.then(|| tls::settings(&pool, config)).transpose()?;
        Ok(Self { pool, config: config.clone(), tls })
    }

    /// The login goes out with the first [`Connection::flush`].
    pub fn open(&self, resume: Resume) -> Result<Opened, Loss> {
        let (link, reader) = link::open(&self.pool.address, self.tls.as_ref(), self.config.reply_timeout())
            .map_err(|error| Loss::fault(format!("cannot connect: {error}")))?;
        let session = Session::new(&self.pool, &self.config, resume, Instant::now());
        Ok((Connection { link, session }, reader))
    }
}

impl Connection {
    /// Takes the outcome of a read, which may be no bytes, and looks at the deadlines.
    pub fn receive(&mut self, arrived: std::io::Result<&[u8]>) -> Checked<()> {
        let bytes = arrived.map_err(|error| self.broken(&error))?;
        let (plain, now) = (self.link.decrypt(bytes).map_err(|error| error.to_string())?, Instant::now());
        self.session.receive(&plain, now).and_then(|()| self.session.tick(now))
    }

    pub fn flush(&mut self) -> Checked<()> {
        self.link.send(take(&mut self.session.outbox)).map_err(|error| self.broken(&error))
    }

    fn broken(&mut self, error: &std::io::Error) -> String {
        self.session.note_hang_up();
        error.to_string()
    }
}
