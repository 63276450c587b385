//! Accepting connections, each on a thread of its own, and answering their requests.
//!
//! | after `/SECRET/` | is |
//! |---|---|
//! | `GET NAME` | one of the viewer's files |
//! | `GET worlds/N` | a WebSocket into that world; the first is 0 |
//! | `POST worlds/N` | following one of its gateways, which gives another number |

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token, Waker};

use crate::atlas::Atlas;
use crate::berth::RETRY;
use crate::guard::Guard;
use crate::http::{Refusal, Request, respond};
use crate::tunnel::{GOODBYE, Tunnel};
use crate::worker::{Stop, Worker};
use crate::{Error, Files, random};

const MAX_CONNECTIONS: usize = 128;
/// Fewer, so that a page which finds no room can still load and say so.
const MAX_PAGES: usize = 64;

pub(crate) struct Server {
    site: Arc<Site>,
    address: SocketAddr,
    _worker: Worker,
}

struct Site {
    guard: Guard,
    files: Files,
    atlas: Atlas,
    pages: Seats,
}

/// Counts what is in use. A seat is given back by dropping it.
struct Seats(Arc<()>, usize);

impl Seats {
    fn take(&self) -> Option<Arc<()>> {
        Some(self.0.clone()).filter(|seat| Arc::strong_count(seat) <= self.1 + 1)
    }

    fn wait_until_empty(&self, patience: Duration) {
        let began = Instant::now();
        while Arc::strong_count(&self.0) > 1 && began.elapsed() < patience {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Server {
    pub(crate) fn start(listen: &str, files: Files) -> Result<Self, Error> {
        let bind = || {
            let listener = std::net::TcpListener::bind(listen)?;
            listener.set_nonblocking(true)?;
            let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
            poll.registry().register(&mut listener, Token(0), Interest::READABLE)?;
            let waker = Waker::new(poll.registry(), Token(1))?;
            Ok((listener.local_addr()?, listener, poll, waker))
        };
        let (address, listener, poll, waker) =
            bind().map_err(|cause| Error::Listen { address: listen.into(), cause })?;
        let name = listen.rsplit_once(':').map_or(listen, |(name, _)| name).to_owned();
        let site = Arc::new(Site {
            guard: Guard { name, secret: hex::encode(random()?) },
            files,
            atlas: Atlas::new(address.ip().is_loopback()),
            pages: Seats(Arc::default(), MAX_PAGES),
        });
        let served = site.clone();
        let worker = Worker::start(
            "dive-view",
            move || drop(waker.wake()),
            move |stop| {
                served.accept(&listener, poll, &stop);
                served.pages.wait_until_empty(GOODBYE);
                served.atlas.close();
            },
        )?;
        Ok(Self { site, address, _worker: worker })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn url(&self) -> String {
        let ip: IpAddr = match self.address.ip() {
            IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        format!("http://{}/{}/", SocketAddr::new(ip, self.address.port()), self.site.guard.secret)
    }

    pub(crate) fn atlas(&self) -> &Atlas {
        &self.site.atlas
    }
}

impl Site {
    fn accept(self: &Arc<Self>, listener: &TcpListener, mut poll: Poll, stop: &Stop) {
        let (mut events, seats) =
            (Events::with_capacity(2), Seats(Arc::default(), MAX_CONNECTIONS));
        while !stop.is_asked() {
            match listener.accept() {
                Ok((stream, _)) => {
                    // Without a seat or a thread, the connection is closed.
                    let Some(seat) = seats.take() else { continue };
                    let (site, stop) = (self.clone(), stop.clone());
                    let _ = thread::Builder::new().name("dive-view-page".into()).spawn(move || {
                        // Whatever fails here, the browser sees the connection end.
                        let _ = site.serve(stream.into(), &stop);
                        drop(seat);
                    });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let _ = poll.poll(&mut events, Some(Duration::from_secs(1)));
                }
                Err(_) => thread::sleep(RETRY),
            }
        }
    }

    fn serve(&self, stream: TcpStream, stop: &Stop) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        let request = match Request::read(&stream) {
            Ok(request) => request,
            Err(refusal) => return refusal.send(&stream),
        };
        self.answer(&request, &stream, stop).unwrap_or_else(|refusal| refusal.send(&stream))
    }

    fn answer(
        &self,
        request: &Request,
        stream: &TcpStream,
        stop: &Stop,
    ) -> Result<io::Result<()>, Refusal> {
        let path = self.guard.admit(request)?;
        let Some(number) = path.strip_prefix("worlds/").and_then(|number| number.parse().ok())
        else {
            let file = self.files.get(path).filter(|_| request.method == "GET");
            let (media_type, bytes) = file.ok_or(Refusal::NOT_FOUND)?;
            return Ok(respond(stream, "200 OK", media_type, bytes));
        };
        let berth = self.atlas.berth(number).ok_or(Refusal::LEFT)?;
        if berth.is_closed() {
            return Err(Refusal::KEY_CHANGED);
        }
        let _seat = self.pages.take().ok_or(Refusal::BUSY)?;
        match (request.method.as_str(), request.header("upgrade")) {
            ("GET", Some(upgrade)) if upgrade.eq_ignore_ascii_case("websocket") => {
                let key = request.header("sec-websocket-key").ok_or(Refusal::MALFORMED)?;
                Ok(stream.try_clone().and_then(|stream| {
                    let tunnel = Tunnel::accept(stream, key, &berth);
                    tunnel.and_then(|tunnel| tunnel.run(stop)).map_err(io::Error::other)
                }))
            }
            ("POST", _) => {
                let crossing = serde_json::from_slice(&request.body).or(Err(Refusal::MALFORMED))?;
                let outcome = serde_json::to_vec(&self.atlas.cross((number, &berth), crossing));
                let outcome = outcome.expect("it holds only text and numbers");
                Ok(respond(stream, "200 OK", "application/json", &outcome))
            }
            _ => Err(Refusal::MALFORMED),
        }
    }
}
