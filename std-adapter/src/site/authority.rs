//! A small certificate authority in a directory.

use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, date_time_ymd,
};
use rustls::pki_types::DnsName;
use sha2::{Digest, Sha256};

use super::certificates::{AUTHORITY_CERTIFICATE, Pem, SITE_CERTIFICATE, SITE_KEY, unusable};
use crate::{Error, Subject, private};

const AUTHORITY_KEY: &str = "authority.key";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_DAYS: u32 = 20 * 365;
/// The start of the year 9999, since X.509 has four digits for it.
const LAST: Duration = Duration::from_secs(253_370_764_800);

/// Whom a certificate is for.
#[derive(Clone, Debug)]
pub enum Holder {
    /// The site, under each name or address that clients call it by: `site.crt` and `site.key`.
    Site(Vec<String>),
    /// A client: `NAME.crt`, to be kept, and `NAME.pem`, which has all that the client needs.
    Client(String),
}

impl Holder {
    /// Its common name, and the files of its certificate and of its key.
    fn names(&self, directory: &Path) -> Result<(String, [PathBuf; 2]), Error> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_@".contains(&byte);
        let is_host = |host: &String| {
            host.parse::<IpAddr>()
                .map_or(DnsName::try_from(&**host).is_ok(), |ip| !ip.is_unspecified())
        };
        let (name, files) = match self {
            Self::Site(hosts) if !hosts.is_empty() && hosts.iter().all(is_host) => {
                ("site".into(), [SITE_CERTIFICATE, SITE_KEY].map(String::from))
            }
            Self::Site(_) => {
                let rule = "a site's host is a name or address that clients call, with no port";
                return Err(unusable(directory)(rule));
            }
            Self::Client(name)
                if (1..=64).contains(&name.len())
                    && name.bytes().all(is_plain)
                    && !name.starts_with(['.', '-'])
                    && !["site", "authority"].contains(&&*name.to_ascii_lowercase()) =>
            {
                (name.clone(), ["crt", "pem"].map(|ending| format!("{name}.{ending}")))
            }
            Self::Client(_) => {
                let rule = "a client's name is up to 64 letters, digits and .-_@, starts with \
                            neither . nor -, and is not 'site' or 'authority'";
                return Err(unusable(directory)(rule));
            }
        };
        Ok((name, files.map(|file| directory.join(file))))
    }
}

/// Makes a certificate and a key for each of `holders`, valid until `until`, and first the authority
/// unless `directory` has one. Returns the files that it made, which only this user can read.
///
/// It overwrites nothing: if any of the files exists, it makes none.
pub fn certify(
    directory: &Path,
    holders: &[Holder],
    until: SystemTime,
) -> Result<Vec<PathBuf>, Error> {
    let names = holders.iter().map(|holder| holder.names(directory));
    let names = names.collect::<Result<Vec<_>, _>>()?;
    let files = Vec::from_iter(names.iter().flat_map(|(_, files)| files));
    for (at, &file) in files.iter().enumerate() {
        if file.symlink_metadata().is_ok() || files[..at].contains(&file) {
            return Err(Error::file("make", file)(ErrorKind::AlreadyExists.into()));
        }
    }
    let mut made = Vec::new();
    let (issuer, authority) = open_authority(directory, &mut made)?;
    for (holder, (name, [certificate_file, key_file])) in holders.iter().zip(&names) {
        let (hosts, usage) = match holder {
            Holder::Site(hosts) => (&hosts[..], ExtendedKeyUsagePurpose::ServerAuth),
            Holder::Client(_) => (&[][..], ExtendedKeyUsagePurpose::ClientAuth),
        };
        let issue = || {
            let (key, mut params) = (new_key()?, params(name, hosts, until)?);
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![usage];
            params.use_authority_key_identifier_extension = true;
            Ok::<_, rcgen::Error>((params.signed_by(&key, &issuer)?.pem(), key.serialize_pem()))
        };
        let (certificate, mut key) = issue().map_err(unusable(certificate_file))?;
        if let Holder::Client(_) = holder {
            key = [&*certificate, &key, &authority].concat();
        }
        // A client whose certificate is not on file could not be shut out.
        write(certificate_file, &certificate, &mut made)?;
        write(key_file, &key, &mut made)?;
    }
    Ok(made)
}

/// The authority, and its certificate as PEM.
fn open_authority(
    directory: &Path,
    made: &mut Vec<PathBuf>,
) -> Result<(Issuer<'static, KeyPair>, String), Error> {
    private::make_directory(directory).map_err(Error::file("make", directory))?;
    let [certificate_file, key_file] =
        [AUTHORITY_CERTIFICATE, AUTHORITY_KEY].map(|name| directory.join(name));
    let is_missing = |file: &Path| file.symlink_metadata().is_err();
    if is_missing(&key_file) && is_missing(&certificate_file) {
        write(&key_file, &new_key().map_err(unusable(&key_file))?.serialize_pem(), made)?;
    }
    let key = Pem::read(&key_file)?.key.ok_or("it holds no key").map_err(unusable(&key_file))?;
    let key = KeyPair::try_from(&key).map_err(unusable(&key_file))?;
    // Its name follows from its key, so that two authorities are never taken for each other.
    let name =
        format!("dive authority {}", hex::encode(&Sha256::digest(key.public_key_raw())[..8]));
    let until = SystemTime::now() + DAY * AUTHORITY_DAYS;
    let mut params = params(&name, &[], until).map_err(unusable(&certificate_file))?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    if is_missing(&certificate_file) {
        let certificate = params.self_signed(&key).map_err(unusable(&certificate_file))?;
        write(&certificate_file, &certificate.pem(), made)?;
    }
    let certificates = Pem::read(&certificate_file)?.certificates;
    if !certificates.iter().filter_map(Subject::of).any(|(_, found)| found == name) {
        return Err(unusable(&certificate_file)("libdive did not make it from the key beside it"));
    }
    let text = std::fs::read_to_string(&certificate_file);
    Ok((Issuer::new(params, key), text.map_err(Error::file("read", &certificate_file))?))
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn params(
    name: &str,
    hosts: &[String],
    until: SystemTime,
) -> Result<CertificateParams, rcgen::Error> {
    let since_1970 =
        |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let (now, until) = (since_1970(SystemTime::now()), since_1970(until).min(LAST));
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    // Another machine's clock may be behind.
    params.not_before = date_time_ymd(1970, 1, 1) + now.min(until).saturating_sub(DAY);
    params.not_after = date_time_ymd(1970, 1, 1) + until;
    Ok(params)
}

fn write(path: &Path, text: &str, made: &mut Vec<PathBuf>) -> Result<(), Error> {
    let written: io::Result<()> = private::create(path, |file| file.write_all(text.as_bytes()));
    written.map(|()| made.push(path.into())).map_err(Error::file("make", path))
}
