//! The one spelling of a site's address, by which tickets and trusted certificates know it.

use std::net::SocketAddr;

use dive_core::{Url, UrlError};

use crate::Error;

/// The `HOST:PORT` of a site that is given as `HOST[:PORT]`, or by a URL.
pub fn site_name(site: &str) -> Result<String, Error> {
    let has_scheme = Url::parse(site) != Err(UrlError::Scheme);
    let url = format!(
        "{}{}/world",
        if has_scheme { "" } else { Url::SCHEME },
        site.trim_end_matches('/')
    );
    Ok(site_of(Url::parse(&url)?))
}

pub(crate) fn site_of(url: Url<'_>) -> String {
    let (host, port) = (url.host().to_ascii_lowercase(), url.port().unwrap_or(Url::PORT));
    match host.parse() {
        Ok(address) => SocketAddr::new(address, port).to_string(),
        Err(_) => format!("{host}:{port}"),
    }
}
