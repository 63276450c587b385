//! Why a client and a site did not come together.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use rustls::{AlertDescription, CertificateError};

/// Why a site could not be entered, or why it turned a client away.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SiteError {
    /// It is down, its name is unknown, or the connection was lost.
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    /// The client does not accept the site's certificate.
    #[error(
        "the site's certificate {0}{hint}",
        hint = if *.0 == CertificateFault::Untrusted { "; a client chooses one with `dive trust`" } else { "" }
    )]
    SiteCertificate(CertificateFault),
    /// The site does not accept the client's certificate.
    #[error("the client's certificate {0}")]
    ClientCertificate(CertificateFault),
    /// The client has nothing that is meant for this site.
    #[error("the client showed neither a certificate that the site takes nor a ticket naming it")]
    NoCredentials,
    /// Only a link leads there, and the user keeps no certificate or ticket for it.
    #[error(
        "it was not called, since only a link names it; a client chooses sites with `dive trust`"
    )]
    Unchosen,
    /// The ticket is from before a change of key, or for another world of that name.
    #[error("the ticket does not hold the world's present key; ask for a new one")]
    WrongTicket,
    /// The site serves another world.
    #[error("it serves no world of that name")]
    NoSuchWorld,
    /// It has as many clients as it may.
    #[error("it is full")]
    Full,
    /// Its world is open, which was not asked for.
    #[error("its world is open, so that anyone can read and write it; ask for an open world")]
    OpenWorld,
    /// The other end does not speak the protocol.
    #[error("the other end is no site or client of this version: {0}")]
    Protocol(String),
}

/// What is wrong with a certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CertificateFault {
    /// Its time is over. A site's alert says the same of one whose time has not begun.
    #[error("has expired")]
    Expired,
    /// Its time has not begun.
    #[error("is not valid yet; one of the clocks may be wrong")]
    NotYetValid,
    /// It is not from an authority that was chosen.
    #[error("is untrusted: it is not from an authority that was chosen for this site")]
    Untrusted,
    /// It does not name the host that was called.
    #[error("is for the wrong host")]
    WrongHost,
    /// A site's is used by a client, or the other way round.
    #[error("is not meant for that use")]
    WrongUse,
    /// The system's roots vouch for it, as they do for anybody who asks.
    #[error("is untrusted: it is from a public authority, whose word admits nobody")]
    Public,
    /// Its subject was shut out at a change of key.
    #[error("has been shut out of the world")]
    ShutOut,
    /// Anything else, in the words of the TLS library.
    #[error("is not acceptable: {0}")]
    Other(String),
}

impl SiteError {
    pub(super) fn protocol(why: impl Display) -> Self {
        Self::Protocol(plain(why))
    }

    /// What a TLS error means to the site, or else to the client.
    pub(super) fn from_tls(error: rustls::Error, at_site: bool) -> Self {
        use {AlertDescription as Alert, CertificateError::*, CertificateFault as Fault};
        let (fault, is_ours) = match error {
            rustls::Error::InvalidCertificate(error) => match error {
                Expired | ExpiredContext { .. } => (Fault::Expired, false),
                NotValidYet | NotValidYetContext { .. } => (Fault::NotYetValid, false),
                UnknownIssuer | BadSignature => (Fault::Untrusted, false),
                NotValidForName | NotValidForNameContext { .. } => (Fault::WrongHost, false),
                InvalidPurpose | InvalidPurposeContext { .. } => (Fault::WrongUse, false),
                other => (Fault::Other(plain(other)), false),
            },
            rustls::Error::AlertReceived(alert) => match alert {
                Alert::CertificateExpired => (Fault::Expired, true),
                Alert::UnknownCA | Alert::DecryptError => (Fault::Untrusted, true),
                Alert::UnsupportedCertificate => (Fault::WrongUse, true),
                Alert::BadCertificate | Alert::CertificateUnknown => {
                    (Fault::Other("the other end refuses it".into()), true)
                }
                _ => return Self::protocol(error),
            },
            other => return Self::protocol(other),
        };
        if is_ours == at_site {
            Self::SiteCertificate(fault)
        } else {
            Self::ClientCertificate(fault)
        }
    }
}

impl From<io::Error> for SiteError {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(match error.kind() {
            ErrorKind::UnexpectedEof => "the connection was closed".into(),
            ErrorKind::TimedOut => "it does not answer".into(),
            _ => plain(error),
        })
    }
}

/// A library's words may quote what the other end sent.
pub(super) fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}
