//! One request and one response a connection, within limits of size and time.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// Room for the cookies that other programs on localhost have set.
const MAX_REQUEST: usize = 32 << 10;
const MAX_HEADERS: usize = 64;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// The page may load its own files and what it has in memory, and nothing from anywhere else.
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self' blob: data:; media-src blob:; connect-src 'self' blob: data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) target: String,
    headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

/// A status line, and a sentence for whoever sees it.
#[derive(Debug, PartialEq)]
pub(crate) struct Refusal(pub(crate) &'static str, pub(crate) &'static str);

impl Refusal {
    pub(crate) const MALFORMED: Self = Self("400 Bad Request", "The request is malformed.");
    pub(crate) const NOT_FOUND: Self = Self("404 Not Found", "There is nothing here.");
    pub(crate) const BUSY: Self = Self("503 Service Unavailable", "Too many pages are open.");
    pub(crate) const LEFT: Self = Self("404 Not Found", "dive view has left this world: reload.");
    pub(crate) const KEY_CHANGED: Self = Self("410 Gone", "The world's key has changed: reload.");
    const TOO_LARGE: Self = Self("413 Content Too Large", "The request is too large.");
    const TOO_SLOW: Self = Self("408 Request Timeout", "The request did not all arrive.");

    pub(crate) fn send(&self, stream: &TcpStream) -> io::Result<()> {
        respond(stream, self.0, "text/plain; charset=utf-8", self.1.as_bytes())
    }
}

impl Request {
    pub(crate) fn read(mut stream: &TcpStream) -> Result<Self, Refusal> {
        let deadline = Instant::now() + REQUEST_TIME;
        let (mut bytes, mut len) = (vec![0; MAX_REQUEST], 0);
        while len < MAX_REQUEST {
            // A timeout of zero is refused, which ends the wait.
            let left = deadline.saturating_duration_since(Instant::now());
            match stream.set_read_timeout(Some(left)).and_then(|()| stream.read(&mut bytes[len..]))
            {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return Err(Refusal::TOO_SLOW),
                Ok(more) => len += more,
            }
            if let Some(request) = Self::parse(&bytes[..len])? {
                return Ok(request);
            }
        }
        Err(Refusal::TOO_LARGE)
    }

    /// `None` until the bytes hold all of it.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Option<Self>, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(bytes).or(Err(Refusal::MALFORMED))?
        else {
            return Ok(None);
        };
        let headers = head.headers.iter().map(|header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into())
        });
        let request = Self {
            method: head.method.unwrap_or_default().into(),
            target: head.path.unwrap_or_default().into(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        let len = request.header("content-length").map_or(Ok(0), str::parse::<usize>);
        match len.or(Err(Refusal::MALFORMED))? {
            len if len > MAX_REQUEST - start => Err(Refusal::TOO_LARGE),
            len => Ok(bytes[start..].get(..len).map(|body| Self { body: body.into(), ..request })),
        }
    }

    /// The header of this name, which is in lower case.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

pub(crate) fn respond(
    mut stream: &TcpStream,
    status: &str,
    media_type: &str,
    body: &[u8],
) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status}\r\n\
         Content-Type: {media_type}\r\n\
         Content-Length: {}\r\n\
         Content-Security-Policy: {POLICY}\r\n\
         Cross-Origin-Opener-Policy: same-origin\r\n\
         Cross-Origin-Resource-Policy: same-origin\r\n\
         Referrer-Policy: same-origin\r\n\
         X-Content-Type-Options: nosniff\r\n\
         Cache-Control: no-store\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
    stream.write_all(head.as_bytes())?;
    stream.write_all(body)
}
