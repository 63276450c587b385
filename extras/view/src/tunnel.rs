//! Carrying one page's frames between its WebSocket and a proxy.
//!
//! The first message to the page is the world's ticket, as text. Every other, both ways, is binary:
//! frames, each after its length in two big-endian bytes.

use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use dive_core::MAX_DATAGRAM;
use dive_core::wire::{Frame, unbundle};
use mio::net::{TcpStream, UdpSocket};
use mio::{Events, Interest, Poll, Token};
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Error, Message, WebSocket};

use crate::berth::Berth;
use crate::worker::Stop;

/// A page gets a message this often, if only an empty one. A hidden tab's timers hardly run, but its
/// messages arrive, so this keeps its peer going. It also shows the page when the line is dead.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// A page's peer calls its proxy five times a second.
const SILENCE: Duration = Duration::from_secs(30);
/// How long the server, as it stops, waits for its pages to hear that.
pub(crate) const GOODBYE: Duration = Duration::from_secs(1);
const MAX_MESSAGE: usize = 128 << 10;
/// What a slow page has waiting. More is lost, and repaired like any other loss.
const MAX_BACKLOG: usize = 1 << 20;
/// Messages that are read before the other direction has its turn.
const TURN: usize = 16;

pub(crate) struct Tunnel<'a> {
    berth: &'a Berth,
    poll: Poll,
    page: WebSocket<TcpStream>,
    proxy: Option<(SocketAddr, UdpSocket)>,
    heard: Instant,
    spoke: Instant,
}

impl<'a> Tunnel<'a> {
    /// Completes the handshake whose `Sec-WebSocket-Key` is `key`.
    pub(crate) fn accept(
        mut stream: std::net::TcpStream,
        key: &str,
        berth: &'a Berth,
    ) -> Result<Self, Error> {
        let response = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {}\r\n\r\n",
            derive_accept_key(key.as_bytes())
        );
        stream.write_all(response.as_bytes())?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let (poll, mut stream) = (Poll::new()?, TcpStream::from_std(stream));
        poll.registry().register(&mut stream, Token(0), Interest::READABLE | Interest::WRITABLE)?;
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE))
            .max_frame_size(Some(MAX_MESSAGE))
            .max_write_buffer_size(MAX_BACKLOG);
        let mut page = WebSocket::from_raw_socket(stream, Role::Server, Some(limits));
        page.write(Message::text(berth.ticket.to_string()))?;
        let now = Instant::now();
        Ok(Self { berth, poll, page, proxy: None, heard: now, spoke: now })
    }

    /// Runs until the page goes or misbehaves, the berth closes, or the server stops.
    pub(crate) fn run(mut self, stop: &Stop) -> Result<(), Error> {
        let mut events = Events::with_capacity(4);
        while !stop.is_asked() && !self.berth.is_closed() && self.heard.elapsed() < SILENCE {
            self.follow_proxy();
            let has_more = self.carry_up()? | self.carry_down()?;
            let wait = HEARTBEAT.saturating_sub(self.spoke.elapsed());
            match self.poll.poll(&mut events, Some(if has_more { Duration::ZERO } else { wait })) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
                _ => {}
            }
        }
        if stop.is_asked() { self.say_goodbye() } else { Ok(()) }
    }

    /// Waits for the page's answer: closing a socket that has bytes unread would reset it.
    fn say_goodbye(mut self) -> Result<(), Error> {
        let (mut events, began) = (Events::with_capacity(4), Instant::now());
        let frame = CloseFrame { code: CloseCode::Away, reason: "stopped".into() };
        self.page.close(Some(frame)).or_else(ignore_congestion)?;
        while let Some(left) = GOODBYE.checked_sub(began.elapsed()) {
            if let Err(error) = self.page.read() {
                ignore_congestion(error)?;
                self.poll.poll(&mut events, Some(left))?;
            }
        }
        Ok(())
    }

    fn follow_proxy(&mut self) {
        let wanted = self.berth.proxy();
        if wanted != self.proxy.as_ref().map(|(address, _)| *address) {
            // With no route to it now, there may be one next time.
            self.proxy = wanted.and_then(|address| Some((address, self.connect(address).ok()?)));
        }
    }

    fn connect(&self, proxy: SocketAddr) -> io::Result<UdpSocket> {
        let mut socket = UdpSocket::bind(match proxy.ip() {
            ip if ip.is_loopback() => (ip, 0).into(),
            ip if ip.is_ipv4() => (Ipv4Addr::UNSPECIFIED, 0).into(),
            _ => (Ipv6Addr::UNSPECIFIED, 0).into(),
        })?;
        socket.connect(proxy)?;
        // A smaller buffer will do, where the system allows no more.
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(MAX_BACKLOG);
        self.poll.registry().register(&mut socket, Token(1), Interest::READABLE)?;
        Ok(socket)
    }

    /// From the page to the proxy. Says whether more may be waiting.
    fn carry_up(&mut self) -> Result<bool, Error> {
        for _ in 0..TURN {
            let mut batch = match self.page.read() {
                Ok(Message::Binary(batch)) => Vec::from(batch),
                Ok(_) => continue,
                Err(error) => return ignore_congestion(error).map(|()| false),
            };
            self.heard = Instant::now();
            let mut rest = &mut batch[..];
            while let (Some(Ok(frame)), Some((_, socket))) = (unbundle(&mut rest), &self.proxy) {
                if frame.len() <= MAX_DATAGRAM && Frame::is_one(frame) {
                    // One that cannot be sent is a lost datagram.
                    let _ = socket.send(frame);
                }
            }
        }
        Ok(true)
    }

    /// From the proxy to the page. Says whether more may be waiting.
    fn carry_down(&mut self) -> Result<bool, Error> {
        let (mut batch, mut frame) = (Vec::new(), [0; MAX_DATAGRAM]);
        let mut has_more = false;
        while let Some((_, socket)) = self.proxy.as_ref().filter(|_| !has_more) {
            match socket.recv(&mut frame) {
                Ok(len) => {
                    batch.extend((len as u16).to_be_bytes());
                    batch.extend(&frame[..len]);
                    has_more = batch.len() + 2 + MAX_DATAGRAM > MAX_MESSAGE;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // That is word of an earlier datagram having been lost.
                Err(_) => has_more = true,
            }
        }
        if !batch.is_empty() || self.spoke.elapsed() >= HEARTBEAT {
            self.spoke = Instant::now();
            self.page.write(Message::binary(batch)).or_else(ignore_congestion)?;
        }
        self.page.flush().or_else(ignore_congestion)?;
        Ok(has_more)
    }
}

fn ignore_congestion(error: Error) -> Result<(), Error> {
    match error {
        Error::Io(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        Error::WriteBufferFull(_) => Ok(()),
        error => Err(error),
    }
}
