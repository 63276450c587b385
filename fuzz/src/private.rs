//! Readers that their crates keep to themselves, compiled here from the same files.

#![allow(dead_code, reason = "only the readers in these files are used")]

#[path = "../../extras/view/src/guard.rs"]
mod guard;
#[path = "../../extras/view/src/http.rs"]
pub(crate) mod http;
#[path = "../../extras/scripts/src/line.rs"]
mod line;
#[path = "../../std-adapter/src/store/manifest.rs"]
mod manifest;
#[path = "../../std-adapter/src/site/message.rs"]
mod message;
#[path = "../../std-adapter/src/store/error.rs"]
mod store_error;
#[path = "../../extras/scripts/src/values.rs"]
pub(crate) mod values;
#[path = "../../cli/src/shell/words.rs"]
mod words;

use std::time::Duration;

use dive_core::wire::unbundle;
use dive_core::{Ticket, Value};

use self::manifest::Manifest;
use self::message::Message;
use self::store_error::StoreError;
use self::values::Word;
use crate::sample::accepted;
use crate::text::lossy;

/// These stand in for the adapter's, which would bring TLS into the build.
#[derive(Clone, Debug, PartialEq)]
enum SiteError {
    NoSuchWorld,
    NoCredentials,
    WrongTicket,
    Full,
    ClientCertificate(CertificateFault),
    Protocol,
}

#[derive(Clone, Debug, PartialEq)]
enum CertificateFault {
    ShutOut,
    Public,
}

impl SiteError {
    fn protocol(_: &str) -> Self {
        Self::Protocol
    }
}

pub(crate) fn site_messages(ticket: &Ticket) -> Vec<u8> {
    let (proof, retired_for, mut bytes) = ([1; 16], Duration::from_secs(1), Vec::new());
    for message in [
        Message::Hello { proof, world: ticket.name().into() },
        Message::Welcome { proof },
        Message::Refusal(SiteError::Full),
        Message::Frame(vec![2; 8]),
        Message::Beat,
        Message::Ticket { proof, retired_for, ticket: ticket.clone().into() },
    ] {
        message.write(&mut bytes);
    }
    bytes
}

pub(crate) fn read_site_messages(mut bytes: &[u8]) -> bool {
    while let Ok(Some(message)) = Message::take(&mut bytes) {
        let mut again = Vec::new();
        message.write(&mut again);
        assert_eq!(Message::take(&mut &again[..]), Ok(Some(message)));
    }
    bytes.is_empty()
}

pub(crate) fn manifest(ticket: &Ticket) -> Vec<u8> {
    let mut manifest = Manifest::new(ticket).expect("random bytes");
    manifest.id = "0".repeat(32);
    manifest.with_key_of(ticket).to_text().into()
}

pub(crate) fn read_manifest(bytes: &[u8]) -> bool {
    let text = accepted(Manifest::parse(bytes)).map(|manifest| manifest.to_text());
    text.inspect(|text| assert!(text.contains("\nworld big room#"), "{text}")).is_some()
}

/// A page's request, with the frames of a socket's message as its body.
pub(crate) const REQUEST: &[u8] = b"POST /s3cret/socket?a HTTP/1.1\r\nHost: [::1]:80\r\n\
    Origin: http://[::1]:80\r\nUpgrade: websocket\r\nContent-Length: 9\r\n\r\n\0\x03Dab\0\x02Ec";

pub(crate) fn read_request(bytes: &[u8]) -> bool {
    let Ok(Some(mut request)) = http::Request::parse(bytes) else { return false };
    let (len, mut rest, mut taken) = (request.body.len(), &mut request.body[..], 0);
    while let Some(Ok(frame)) = unbundle(&mut rest) {
        taken += 2 + frame.len();
    }
    assert!(taken <= len && rest.is_empty());
    let guard = guard::Guard { name: "lab.example".into(), secret: "s3cret".into() };
    let is_admitted = guard.admit(&request).is_ok();
    assert!(!is_admitted || request.target.starts_with("/s3cret/"));
    assert!(!is_admitted || request.method == "GET" || request.header("origin").is_some());
    is_admitted
}

pub(crate) fn read_script_line(bytes: &[u8]) -> bool {
    let text = lossy(bytes);
    let Some((verb, words)) = line::read(&text) else { return false };
    for word in words {
        let again = line::write(verb, &word.as_str().into());
        assert_eq!(line::read(&again[..again.len() - 1]), Some((verb, vec![word.clone()])));
        // A script that sets what it has got must change nothing.
        let value = values::guess("k", &word, None);
        if let (Word::Text(shown), false) = (Word::from(&value), matches!(value, Value::List(_))) {
            assert_eq!(values::guess("k", &shown, Some(&value)), value);
        }
    }
    true
}

pub(crate) fn read_shell_line(bytes: &[u8]) -> bool {
    let text = lossy(bytes).replace(['\n', '\0'], " ");
    let words = words::Words::new(&text).take(text.len() + 1).collect::<Result<Vec<_>, _>>().ok();
    assert_eq!(words, shlex::split(&text));
    words.is_some()
}
