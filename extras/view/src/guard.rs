//! Which requests may reach the world: those of the page that the printed URL opens.

use std::net::{Ipv4Addr, Ipv6Addr};

use subtle::ConstantTimeEq;

use crate::http::{Refusal, Request};

const FORBIDDEN: &str = "403 Forbidden";
const WRONG_HOST: Refusal = Refusal(FORBIDDEN, "This server does not go by that name.");
const WRONG_ORIGIN: Refusal = Refusal(FORBIDDEN, "Only the viewer's own page may ask for this.");
const WRONG_SECRET: Refusal =
    Refusal(FORBIDDEN, "Open the whole address that `dive view` printed. Each run has its own.");

pub(crate) struct Guard {
    /// The host as the user gave it.
    pub(crate) name: String,
    pub(crate) secret: String,
}

impl Guard {
    /// Gives what follows the secret in the request's path.
    pub(crate) fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, Refusal> {
        let host = request.header("host").filter(|host| self.goes_by(host)).ok_or(WRONG_HOST)?;
        // Browsers leave the origin out only when they merely read.
        let only_reads = request.method == "GET" && request.header("upgrade").is_none();
        let is_own = |origin: &str| matches!(origin.split_once("://"), Some(("http" | "https", rest)) if rest == host);
        if !request.header("origin").map_or(only_reads, is_own) {
            return Err(WRONG_ORIGIN);
        }
        let path = request.target.split('?').next().and_then(|path| path.strip_prefix('/'));
        let (secret, rest) = path.and_then(|path| path.split_once('/')).ok_or(WRONG_SECRET)?;
        let is_right = secret.as_bytes().ct_eq(self.secret.as_bytes());
        bool::from(is_right).then_some(rest).ok_or(WRONG_SECRET)
    }

    /// Another site can point a name of its own here, but not an address. Any port will do, since
    /// a tunnel changes that.
    fn goes_by(&self, host: &str) -> bool {
        let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let name = with_port.map_or(host, |(name, _)| name);
        let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        name.parse::<Ipv4Addr>().is_ok()
            || bracketed.is_some_and(|name| name.parse::<Ipv6Addr>().is_ok())
            || ["localhost", &self.name].iter().any(|ours| ours.eq_ignore_ascii_case(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(line: &str, headers: &[&str]) -> Result<String, Refusal> {
        let text = format!("{line} HTTP/1.1\r\n{}\r\n\r\n", headers.join("\r\n"));
        let guard = Guard { name: "lab.example".into(), secret: "s3cret".into() };
        guard.admit(&Request::parse(text.as_bytes()).unwrap().unwrap()).map(String::from)
    }

    #[test]
    fn only_addresses_and_its_own_names_are_hosts() {
        for host in ["127.0.0.1:80", "[::1]:9", "[::1]", "localhost:1", "LAB.example"] {
            assert_eq!(admit("GET /s3cret/a.js?b", &[&format!("Host: {host}")]).unwrap(), "a.js");
        }
        for host in ["evil.example", "127.0.0.1.evil.example:80", "localhost:80@evil.example", ""] {
            assert_eq!(admit("GET /s3cret/", &[&format!("Host: {host}")]), Err(WRONG_HOST));
        }
    }

    #[test]
    fn whatever_does_more_than_read_needs_the_own_origin() {
        let (host, upgrade) = ("Host: localhost:80", "Upgrade: websocket");
        for origin in ["http://localhost:81", "http://evil.example", "null", "ftp://localhost:80"] {
            let origin = format!("Origin: {origin}");
            assert_eq!(admit("GET /s3cret/", &[host, &origin]), Err(WRONG_ORIGIN));
        }
        assert_eq!(admit("GET /s3cret/", &[host, upgrade]), Err(WRONG_ORIGIN));
        assert_eq!(admit("POST /s3cret/", &[host]), Err(WRONG_ORIGIN));
        assert!(admit("GET /s3cret/", &[host, upgrade, "Origin: http://localhost:80"]).is_ok());
    }

    #[test]
    fn every_path_needs_the_whole_secret() {
        for path in ["/", "//", "/s3cre/", "/s3crets/", "/index.html", "/a/s3cret/", "/?/s3cret/"] {
            assert_eq!(admit(&format!("GET {path}"), &["Host: localhost"]), Err(WRONG_SECRET));
        }
    }
}
