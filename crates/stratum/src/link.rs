//! A socket, with or without TLS, that one thread reads while others write.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use crate::Address;

/// How long a read waits before deadlines are looked at.
const TICK: Duration = Duration::from_millis(100);
/// Writes hold the client's lock. One only waits if the pool has stopped reading.
const WRITE_LIMIT: Duration = Duration::from_secs(2);

/// The writing half, and the TLS state of both. Dropping it ends the connection.
pub(crate) struct Link {
    socket: TcpStream,
    tls: Option<ClientConnection>,
}

/// The reading half, whose bytes go through [`Link::decrypt`].
pub(crate) struct Reader(TcpStream);

pub(crate) fn open(
    address: &Address,
    tls: Option<&Arc<ClientConfig>>,
    limit: Duration,
) -> io::Result<(Link, Reader)> {
    let mut socket = Err(io::Error::other("the host has no address"));
    for candidate in (address.host.as_str(), address.port).to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&candidate, limit));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TICK))?;
    socket.set_write_timeout(Some(TICK))?;
    let start_tls = |config: &Arc<ClientConfig>| {
        let name = ServerName::try_from(address.host.clone()).map_err(io::Error::other)?;
        let mut tls = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
        // Every send is flushed, and the login waits in here until the certificate has passed.
        tls.set_buffer_limit(None);
        io::Result::Ok(tls)
    };
    let reader = Reader(socket.try_clone()?);
    Ok((Link { socket, tls: tls.map(start_tls).transpose()? }, reader))
}

/// A wait that ran out counts as no bytes.
fn unless_waiting(outcome: io::Result<usize>) -> io::Result<usize> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => Ok(0),
        _ => Err(error),
    })
}

fn closed() -> io::Error {
    io::Error::other("the pool closed the connection")
}

impl Reader {
    /// What arrives within a tick, which may be nothing.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        match self.0.read(buffer) {
            Ok(0) => Err(closed()),
            outcome => Ok(&buffer[..unless_waiting(outcome)?]),
        }
    }
}

impl Link {
    pub fn decrypt(&mut self, mut bytes: &[u8]) -> io::Result<Vec<u8>> {
        let Some(tls) = &mut self.tls else { return Ok(bytes.into()) };
        let mut plain = Vec::new();
        while !bytes.is_empty() {
            // Nothing more is taken once the pool has said goodbye.
            if tls.read_tls(&mut bytes)? == 0 {
                break;
            }
            let was_handshaking = tls.is_handshaking();
            let state = tls.process_new_packets().map_err(|error| match error {
                rustls::Error::General(cause) => io::Error::other(format!("TLS: {cause}")),
                rustls::Error::InvalidMessage(_) if was_handshaking => {
                    io::Error::other("TLS: the pool's answer is not TLS; is this its plain port?")
                }
                error => io::Error::other(format!("TLS: {error}")),
            })?;
            tls.reader().take(state.plaintext_bytes_to_read() as u64).read_to_end(&mut plain)?;
        }
        Ok(plain)
    }

    /// Sends `bytes`, and whatever the TLS handshake needs.
    pub fn send(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.writer().write_all(&std::mem::take(&mut bytes))?;
            while tls.wants_write() {
                tls.write_tls(&mut bytes)?;
            }
        }
        let (started, mut rest) = (Instant::now(), &bytes[..]);
        while !rest.is_empty() {
            if started.elapsed() > WRITE_LIMIT {
                return Err(io::Error::other("the pool has stopped reading"));
            }
            rest = &rest[unless_waiting(self.socket.write(rest))?..];
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
