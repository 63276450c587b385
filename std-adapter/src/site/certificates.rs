//! Reading certificates and keys, and whom each end trusts.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage};

use super::error::plain;
use crate::bounded::read_at_most;
use crate::site_name::site_name;
use crate::{Error, Subject, UserKey, private};

pub(super) const AUTHORITY_CERTIFICATE: &str = "authority.crt";
pub(super) const SITE_CERTIFICATE: &str = "site.crt";
pub(super) const SITE_KEY: &str = "site.key";
/// Beside the user key: a file for each site, so that none is shown what is meant for another.
const TRUSTED: &str = "sites";
const ALPN: &[u8] = b"dive/1";
const MAX_PEM: u64 = 1 << 20;

type Certificates = Vec<CertificateDer<'static>>;

#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but builds with only a C compiler"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub(super) fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Certificate { path: path.into(), cause: plain(cause) }
}

/// The certificates in a PEM file, and its private key.
pub(super) struct Pem {
    path: PathBuf,
    text: Vec<u8>,
    pub(super) certificates: Certificates,
    pub(super) key: Option<PrivateKeyDer<'static>>,
}

impl Pem {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, read_at_most(path, MAX_PEM).map_err(Error::file("read", path))?)
    }

    fn read_if_there(path: &Path) -> Result<Option<Self>, Error> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            _ => Self::read(path).map(Some),
        }
    }

    fn parse(path: &Path, mut text: Vec<u8>) -> Result<Self, Error> {
        if text.starts_with("\u{feff}".as_bytes()) {
            text.drain(..3);
        }
        // The parser's own words may quote a key.
        let damaged = |_| unusable(path)("its PEM is damaged");
        let certificates: Result<Certificates, _> = PemObject::pem_slice_iter(&text).collect();
        let keys: Result<Vec<PrivateKeyDer<'_>>, _> = PemObject::pem_slice_iter(&text).collect();
        let (certificates, mut keys) = (certificates.map_err(damaged)?, keys.map_err(damaged)?);
        match (certificates.len(), keys.len()) {
            (0, 0) => Err(unusable(path)("it holds no certificate or unencrypted key in PEM")),
            (_, 2..) => Err(unusable(path)("it holds more than one private key")),
            _ => Ok(Self { path: path.into(), text, certificates, key: keys.pop() }),
        }
    }

    fn roots(&self) -> Result<RootCertStore, Error> {
        let mut roots = RootCertStore::empty();
        let added = self.certificates.iter().try_for_each(|root| roots.add(root.clone()));
        added.map(|()| roots).map_err(unusable(&self.path))
    }

    /// The certificate that fits the key is the client's own, and the others are authorities.
    fn into_client(mut self) -> Result<ClientConfig, Error> {
        let mut own = None;
        if let Some(key) = self.key.take() {
            let signer = provider().key_provider.load_private_key(key.clone_key());
            let signer = signer.map_err(unusable(&self.path))?;
            let fits = |it: &CertificateDer<'static>| {
                CertifiedKey::new(vec![it.clone()], signer.clone()).keys_match().is_ok()
            };
            let at = self.certificates.iter().position(fits);
            let at =
                at.ok_or("no certificate fits the private key").map_err(unusable(&self.path))?;
            let mut chain = vec![self.certificates.remove(at)];
            chain.extend(self.certificates.iter().cloned());
            own = Some((chain, key));
        }
        let roots = if self.certificates.is_empty() { public_roots() } else { self.roots()? };
        let builder = ClientConfig::builder_with_provider(provider());
        let config = builder.with_protocol_versions(&[&TLS13]).and_then(|builder| {
            let builder = builder.with_root_certificates(roots);
            match own {
                Some((chain, key)) => builder.with_client_auth_cert(chain, key),
                None => Ok(builder.with_no_client_auth()),
            }
        });
        let mut config = config.map_err(unusable(&self.path))?;
        (config.alpn_protocols, config.resumption) = (vec![ALPN.into()], Resumption::disabled());
        Ok(config)
    }
}

/// The system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
fn public_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn trusted_path(site: &str) -> Result<PathBuf, Error> {
    let (host, port) = site.rsplit_once(':').unwrap_or((site, ""));
    let name = format!("{}_{port}.pem", host.to_ascii_lowercase().replace(':', "+"));
    Ok(UserKey::directory()?.join(TRUSTED).join(name))
}

/// Keeps what this user needs for one site, which is `HOST[:PORT]` or a URL, and says where.
///
/// `files` are PEM. They hold the authority that the site's certificate must be from, a client's
/// certificate with its key, or both. What was kept before is replaced only if `replace` says so.
pub fn trust_site(site: &str, files: &[PathBuf], replace: bool) -> Result<PathBuf, Error> {
    let path = trusted_path(&site_name(site)?)?;
    let texts = files.iter().map(|file| Ok(Pem::read(file)?.text));
    let text = texts.collect::<Result<Vec<_>, Error>>()?.join(&b'\n');
    let given = files.last().unwrap_or(&path);
    let pem = Pem::parse(given, text.clone())?;
    if pem.key.is_none() && pem.certificates.iter().any(is_a_client_s) {
        return Err(unusable(given)("a client's certificate needs its private key beside it"));
    }
    pem.into_client()?;
    let write = |file: &mut std::fs::File| file.write_all(&text);
    let kept =
        private::make_directory(path.parent().unwrap_or(&path)).and_then(|()| match replace {
            true => private::replace(&path, write),
            false => private::create(&path, write),
        });
    kept.map_err(Error::file("make", &path)).map(|()| path)
}

pub(super) fn is_trusted(site: &str) -> bool {
    trusted_path(site).is_ok_and(|path| path.symlink_metadata().is_ok())
}

/// What this user has for `site`, a `HOST:PORT`. With nothing, the system's roots verify it.
pub(super) fn client_config(site: &str) -> Result<ClientConfig, Error> {
    let kept = trusted_path(site).ok().map(|path| Pem::read_if_there(&path)).transpose()?;
    let nothing = || Pem { path: site.into(), text: vec![], certificates: vec![], key: None };
    kept.flatten().unwrap_or_else(nothing).into_client()
}

/// A site's own certificate, and the authority whose clients it admits.
pub(super) struct SiteCredentials {
    pub(super) config: Arc<ServerConfig>,
    /// Empty if it asks for no certificates.
    pub(super) authorities: Certificates,
    public: RootCertStore,
}

impl SiteCredentials {
    pub(super) fn read(directory: &Path, takes_certificates: bool) -> Result<Self, Error> {
        let [own, key] = [SITE_CERTIFICATE, SITE_KEY].map(|name| Pem::read(&directory.join(name)));
        let (own, Pem { key, path, .. }) = (own?, key?);
        let key = key.ok_or("it holds no private key").map_err(unusable(&path))?;
        let authority = Pem::read_if_there(&directory.join(AUTHORITY_CERTIFICATE))?;
        let authority = authority.filter(|_| takes_certificates);
        let verifier = match &authority {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => {
                WebPkiClientVerifier::builder_with_provider(pem.roots()?.into(), provider())
                    .allow_unauthenticated()
                    .build()
                    .map_err(unusable(&pem.path))?
            }
        };
        let builder = ServerConfig::builder_with_provider(provider());
        let config = builder.with_protocol_versions(&[&TLS13]).and_then(|builder| {
            builder.with_client_cert_verifier(verifier).with_single_cert(own.certificates, key)
        });
        let mut config = config.map_err(unusable(&own.path))?;
        config.alpn_protocols = vec![ALPN.into()];
        // A resumed session would skip the check of a certificate that has since expired.
        (config.session_storage, config.send_tls13_tickets) =
            (Arc::new(NoServerSessionStorage {}), 0);
        let public = if authority.is_some() { public_roots() } else { RootCertStore::empty() };
        let authorities = authority.map(|pem| pem.certificates).unwrap_or_default();
        Ok(Self { config: config.into(), authorities, public })
    }

    /// Whether the system's roots vouch for a client's chain, as when the file of the authority
    /// holds a public one by mistake.
    pub(super) fn is_public(&self, chain: &[CertificateDer<'static>]) -> bool {
        let links = [&chain[1..], &self.authorities].concat();
        verify_client(&chain[0], &self.public, &links).is_ok()
    }
}

fn verify_client(
    certificate: &CertificateDer<'_>,
    roots: &RootCertStore,
    links: &[CertificateDer<'_>],
) -> Result<(), webpki::Error> {
    let (all, usage) = (provider().signature_verification_algorithms.all, KeyUsage::client_auth());
    let parsed = EndEntityCert::try_from(certificate)?;
    parsed.verify_for_usage(all, &roots.roots, links, UnixTime::now(), usage, None, None).map(drop)
}

/// Whether it would admit a client now, were its issuer trusted.
fn is_a_client_s(certificate: &CertificateDer<'_>) -> bool {
    verify_client(certificate, &RootCertStore::empty(), &[]) == Err(webpki::Error::UnknownIssuer)
}

impl Subject {
    /// The subject of the first certificate in a PEM file, and its common name. An authority's or a
    /// site's is refused, since shutting that out would shut out nobody.
    pub fn of_client(path: &Path) -> Result<(Self, String), Error> {
        use webpki::Error::{CaUsedAsEndEntity, RequiredEkuNotFoundContext};
        let certificates = Pem::read(path)?.certificates;
        let first =
            certificates.first().ok_or("it holds no certificate").map_err(unusable(path))?;
        match verify_client(first, &RootCertStore::empty(), &[]) {
            Err(CaUsedAsEndEntity) => Err("it is an authority's, and not a client's"),
            Err(RequiredEkuNotFoundContext(_)) => Err("it is not a client's"),
            _ => Self::of(first).ok_or("the certificate is malformed"),
        }
        .map_err(unusable(path))
    }

    pub(super) fn of(certificate: &CertificateDer<'_>) -> Option<(Self, String)> {
        let parsed = EndEntityCert::try_from(certificate).ok()?;
        let hash = *Sha256::digest(parsed.subject()).first_chunk()?;
        Some((Self(hash), common_name(parsed.subject()).unwrap_or_default()))
    }
}

/// For people to read. Nothing is decided by it.
fn common_name(subject: &[u8]) -> Option<String> {
    const OID: [u8; 5] = [0x06, 3, 0x55, 4, 3];
    let at = subject.windows(OID.len()).position(|bytes| bytes == OID)?;
    let [_string_type, len @ ..0x80, text @ ..] = &subject[at + OID.len()..] else { return None };
    Some(plain(String::from_utf8_lossy(text.get(..usize::from(*len))?)))
}
