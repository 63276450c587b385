//! One TLS connection that never blocks, as both a site and a client use it.

use std::io::{self, BufRead, ErrorKind, Write};
use std::time::{Duration, Instant};

use dive_core::Ticket;
use dive_core::proxy::Admission;
use hkdf::Hkdf;
use mio::net::TcpStream;
use mio::{Interest, Token};
use rustls::Connection;
use sha2::Sha256;

use super::SiteError;
use super::message::{Message, Proof};
use crate::Conduit;
use crate::reactor::Reactor;

/// An end that has nothing else to say beats this often, and one that is silent for this long has
/// gone.
const BEAT_EVERY: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);
/// Reads or writes in one turn, so that a busy connection starves no other.
const STEPS: usize = 16;
/// About one TLS record. No more is taken from a conduit until the kernel has all before it.
const BATCH: usize = 15_000;

/// Which end makes a proof. Neither can send the other's back.
#[derive(Clone, Copy)]
pub(super) enum End {
    Client,
    Site,
}

pub(super) struct Stream {
    pub(super) socket: TcpStream,
    pub(super) tls: Connection,
    /// What has been decrypted, of which `taken` bytes have been read as messages.
    inbox: Vec<u8>,
    taken: usize,
    heard: Instant,
    spoke: Instant,
}

impl Stream {
    pub(super) fn new(
        mut socket: TcpStream,
        mut tls: Connection,
        (reactor, key): (&Reactor, usize),
    ) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let both = Interest::READABLE | Interest::WRITABLE;
        reactor.registry().register(&mut socket, Token(key), both)?;
        // It would cut a message in two. `carry` keeps the bound.
        tls.set_buffer_limit(None);
        let now = Instant::now();
        Ok(Self { socket, tls, inbox: Vec::new(), taken: 0, heard: now, spoke: now })
    }

    /// Reads a bounded share, and says whether more may be waiting. After an error there may still
    /// be [messages](Self::next), and an alert to [flush](Self::flush).
    pub(super) fn fill(&mut self) -> Result<bool, SiteError> {
        self.inbox.drain(..std::mem::take(&mut self.taken));
        for _ in 0..STEPS {
            match self.tls.read_tls(&mut self.socket) {
                Ok(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
                Ok(_) => self.heard = Instant::now(),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
            let at_site = matches!(self.tls, Connection::Server(_));
            self.tls.process_new_packets().map_err(|error| SiteError::from_tls(error, at_site))?;
            let mut reader = self.tls.reader();
            while let Ok(text @ [_, ..]) = reader.fill_buf() {
                let len = text.len();
                self.inbox.extend_from_slice(text);
                reader.consume(len);
            }
        }
        Ok(true)
    }

    pub(super) fn next(&mut self) -> Result<Option<Message>, SiteError> {
        let mut rest = &self.inbox[self.taken..];
        let message = Message::take(&mut rest)?;
        self.taken = self.inbox.len() - rest.len();
        Ok(message)
    }

    pub(super) fn send(&mut self, message: &Message) -> io::Result<()> {
        let mut bytes = Vec::new();
        message.write(&mut bytes);
        self.write(&bytes)
    }

    /// Gives the kernel what it will take, and says whether that was all.
    pub(super) fn flush(&mut self) -> io::Result<bool> {
        while self.tls.wants_write() {
            match self.tls.write_tls(&mut self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                written => drop(written?),
            }
        }
        Ok(true)
    }

    /// One turn of an admitted connection: frames go both ways between it and `conduit`. Gives any
    /// other message at once, or else says whether there is more to do.
    pub(super) fn carry(&mut self, conduit: &Conduit) -> Result<Carried, SiteError> {
        let more = self.fill();
        while let Some(message) = self.next()? {
            match message {
                Message::Frame(frame) => drop(conduit.send(&frame)),
                Message::Beat => {}
                other => return Ok(Carried::Other(other)),
            }
        }
        let more = more?;
        if self.heard.elapsed() > SILENCE {
            return Err(io::Error::from(ErrorKind::TimedOut).into());
        }
        for _ in 0..STEPS {
            if !self.flush()? {
                return Ok(Carried::Frames { more });
            }
            let mut batch = Vec::new();
            while batch.len() < BATCH
                && let Some(frame) = conduit.receive()
            {
                Message::Frame(frame).write(&mut batch);
            }
            match batch.is_empty() {
                true if self.spoke.elapsed() < BEAT_EVERY => return Ok(Carried::Frames { more }),
                true => self.send(&Message::Beat)?,
                false => self.write(&batch)?,
            }
        }
        Ok(Carried::Frames { more: true })
    }

    /// Whether an admitted connection needs a turn though nothing has happened.
    pub(super) fn is_due(&self) -> bool {
        self.spoke.elapsed() >= BEAT_EVERY || self.heard.elapsed() > SILENCE
    }

    /// It holds for this connection alone, so whoever sees it can neither learn a secret from it
    /// nor show it elsewhere.
    pub(super) fn prove(&self, end: End, ticket: &Ticket) -> Result<Proof, SiteError> {
        let label = b"EXPORTER-dive-site-1";
        let binding = self.tls.export_keying_material([0; 32], label, None);
        let bare = match ticket.key().map(|key| Ticket::sealed(ticket.name(), key)) {
            Some(Ok(sealed)) => sealed.to_string(),
            _ => Admission::line_for(ticket).unwrap_or_default(),
        };
        let mut proof = Proof::default();
        Hkdf::<Sha256>::new(Some(&binding.map_err(SiteError::protocol)?), bare.as_bytes())
            .expand(&[end as u8], &mut proof)
            .expect("HKDF-SHA256 can give 16 bytes");
        Ok(proof)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.spoke = Instant::now();
        self.tls.writer().write_all(bytes)
    }
}

pub(super) enum Carried {
    Frames { more: bool },
    Other(Message),
}
