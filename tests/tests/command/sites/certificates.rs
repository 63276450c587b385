//! Whose certificates a site and its clients accept, and making them.

use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use dive_std::{Holder, certify};

use super::*;

fn expire(directory: &str, holder: Holder) {
    certify(directory.as_ref(), &[holder], SystemTime::now() - Duration::from_secs(60)).unwrap();
}

#[test]
fn a_client_refuses_an_untrusted_expired_or_wrong_host_site() {
    let (hub, list) = (Hub::new(), |user: &User, url: &str| user.pipe(&format!("ls {url}"), ""));
    let (site, alice, stranger) = (hub.serve(""), hub.guest("pki/alice.pem"), hub.stranger());
    list(&alice, &hub.url).output();
    list(&stranger, &hub.url).assert_failed("the site's certificate is untrusted");
    site.await_note("the site's certificate is untrusted");
    stranger.save("ticket", &hub.owner.run(&format!("invite lobby --site {}", hub.host)).concat());
    list(&stranger, "@ticket").assert_failed("the site's certificate is untrusted");
    // The system's roots verify a site for which the user keeps no authority.
    let mut command = stranger.command(&stranger.desk, "ls @ticket");
    Running::new(command.env("SSL_CERT_FILE", hub.file("pki/authority.crt"))).end().output();
    drop(site);

    let renew = |make: &dyn Fn()| {
        hub.remove(["pki/site.crt", "pki/site.key"]);
        make();
        hub.serve("")
    };
    let site = renew(&|| drop(hub.owner.run("certify pki --site elsewhere.example")));
    list(&alice, &hub.url).assert_failed("the site's certificate is for the wrong host");
    drop(site);
    let _site = renew(&|| expire(&hub.file("pki"), Holder::Site(vec![hub.host.clone()])));
    list(&alice, &hub.url).assert_failed("the site's certificate has expired");
}

#[test]
fn a_site_refuses_an_untrusted_expired_misused_or_public_certificate() {
    let hub = Hub::new();
    let (site, guest) = (hub.serve(""), hub.stranger());
    hub.owner.run("certify other --client alice");
    expire(&hub.file("pki"), Holder::Client("late".into()));
    let refuses = |site: &Running, files: &str, why: &str| {
        let files = Vec::from_iter(files.split(' ').map(|name| hub.file(name))).join(" ");
        guest.run(&format!("trust {} --force {files}", hub.url));
        guest.pipe(&format!("ls {}", hub.url), "").assert_failed(why);
        site.await_note(why);
    };
    refuses(&site, "pki/authority.crt", "neither a certificate");
    refuses(&site, "other/alice.pem pki/authority.crt", "the client's certificate is untrusted");
    refuses(&site, "pki/late.pem", "the client's certificate has expired");
    refuses(&site, "pki/site.crt pki/site.key pki/authority.crt", "is not meant for that use");
    drop(site);

    let words = "site lobby --listen [::]:4231 --certificates pki";
    let among_public_roots = |authority| {
        let mut command = hub.owner.command(&hub.owner.server, words);
        let site = Running::new(command.env("SSL_CERT_FILE", authority));
        site.await_note("ready");
        site
    };
    let site = among_public_roots("other/authority.crt");
    refuses(&site, "other/alice.pem pki/authority.crt", "the client's certificate is untrusted");
    drop(site);
    refuses(&among_public_roots("pki/authority.crt"), "pki/alice.pem", "from a public authority");

    // Whoever was only given the ticket would not know who has been shut out.
    hub.owner.save("ticket", &hub.owner.run("invite lobby").concat());
    let site = hub.owner.start(&words.replace("lobby", "@ticket"));
    refuses(&site, "pki/alice.pem", "neither a certificate");
    hub.invited().run("ls @ticket");
}

#[test]
fn an_open_world_at_a_site_must_be_asked_for() {
    let hub = Hub::new();
    let (_site, alice) = (hub.serve("--open --no-multicast"), hub.guest("pki/alice.pem"));
    alice.pipe(&format!("ls {}", hub.url), "").assert_failed("its world is open");
    alice.run(&format!("ls {} --open", hub.url));
}

#[test]
fn openssl_completes_a_handshake() {
    let hub = Hub::new();
    let _site = hub.serve("");
    let (host, pki) = (&hub.host, hub.file("pki"));
    let words = format!(
        "s_client -connect {host}:4231 -CAfile {pki}/authority.crt -verify_return_error \
         -x509_strict -verify_ip {host}"
    );
    for more in [String::new(), format!(" -cert {pki}/alice.pem -alpn dive/1")] {
        let printed = hub.owner.desk.tool("openssl", &format!("{words}{more}"));
        assert!(printed.contains("Verification: OK") && printed.contains("TLSv1.3"), "{printed}");
    }
    let verify = format!("verify -x509_strict -purpose sslclient -CAfile {pki}/authority.crt");
    hub.owner.desk.tool("openssl", &format!("{verify} {pki}/alice.crt"));
}

#[test]
fn keys_are_private_and_nothing_is_overwritten() {
    let hub = Hub::new();
    let files = || {
        let all = fs::read_dir(hub.file("pki")).unwrap().map(|entry| entry.unwrap().path());
        std::collections::BTreeMap::from_iter(
            all.map(|path| (path.clone(), fs::read(path).unwrap())),
        )
    };
    let (before, kept) = (files(), hub.owner.run("trust hub.example pki/alice.pem").concat());
    for path in before.keys().chain([&kept.into()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{path:?}");
    }
    for (words, why) in [
        ("certify pki --client carol --client alice", "alice.crt\": entity already exists"),
        ("certify pki --client carol --client carol", "already exists"),
        ("certify pki --site hub.example", "site.crt"),
        ("certify pki --client ../up", "a client's name"),
        ("certify pki --client Authority", "a client's name"),
        ("certify new --site hub.example:4231", "with no port"),
        ("trust HUB.example:4231 pki/bob.pem", "--force"),
        ("trust b.example pki/bob.crt", "needs its private key"),
        ("trust b.example pki/bob.crt pki/site.key", "no certificate fits"),
        ("trust b.example pki/bob.pem pki/alice.pem", "more than one private key"),
        ("trust b.example dive/sites", "cannot read"),
        ("site lobby --listen 127.0.0.1:0 --certificates new", "site.crt"),
    ] {
        hub.owner.pipe(words, "").assert_failed(why);
    }
    assert_eq!((before.len(), files()), (8, before));
}
