//! The user key, and the ways to name a world.

use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use dive_std::{Admission, Error, Ticket, UserKey, invite, invite_open, load_identity_from};

const KEY: &str = "00112233445566778899aabbccddeeff";

fn lobby(directory: &Path) -> Ticket {
    UserKey::load_from(directory).unwrap().ticket("lobby").unwrap()
}

#[test]
fn racing_first_uses_agree_on_one_private_key() {
    let home = tempfile::tempdir().unwrap();
    let directory = home.path().join("config/dive");
    let start = Barrier::new(8);
    let racer = || {
        start.wait();
        lobby(&directory)
    };
    let tickets = thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(racer));
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(tickets.iter().all(|ticket| *ticket == lobby(&directory)));
    assert_ne!(lobby(&directory), lobby(home.path()));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(&directory.join("user.key")), 0o600);
        assert_eq!(mode(&directory), 0o700);
    }
}

#[test]
fn world_keys_match_an_independent_hkdf() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("user.key"), format!("{KEY}{KEY}\r\n")).unwrap();
    // From Python's hmac module, following RFC 5869.
    let expected = "dive:b6f1a92c9e76922d36203f2851fec01c@lobby";
    assert_eq!(lobby(home.path()).key(), expected.parse::<Ticket>().unwrap().key());
    let key = UserKey::load_from(home.path()).unwrap();
    assert_ne!(lobby(home.path()).key(), key.ticket("Lobby").unwrap().key());
    let master = Admission::master_line(key.master_token());
    assert_eq!(master, "dive-token:34486bda6e759a0d6a441b07f6271372");
}

#[test]
fn a_corrupt_key_is_named_and_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("user.key");
    for damaged in [String::new(), KEY.into(), format!("{KEY}{KEY}00")] {
        fs::write(&path, &damaged).unwrap();
        let message = UserKey::load_from(home.path()).unwrap_err().to_string();
        assert!(message.contains("user.key\" is not 64"), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }
}

#[test]
fn an_identity_lasts_and_does_not_follow_from_the_user_key() {
    let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let identity = |home: &tempfile::TempDir| {
        fs::write(home.path().join("user.key"), format!("{KEY}{KEY}")).unwrap();
        load_identity_from(home.path()).map(|key| key.identity())
    };
    assert_eq!(identity(&homes[0]).unwrap(), identity(&homes[0]).unwrap());
    assert_ne!(identity(&homes[0]).unwrap(), identity(&homes[1]).unwrap());
    for damaged in [KEY.into(), "0".repeat(64)] {
        fs::write(homes[0].path().join("identity.key"), damaged).unwrap();
        assert!(matches!(identity(&homes[0]), Err(Error::CorruptIdentityKey(_))));
    }
}

#[test]
fn names_tickets_and_files_resolve() {
    let text = format!("dive:{KEY}@lobby");
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("lobby.ticket");
    fs::write(&path, format!("{text}\n")).unwrap();
    let resolved = |world: &str| invite(world).unwrap().to_string();
    assert_eq!(resolved(&text), text);
    assert_eq!(resolved(&format!("@{}", path.display())), text);
    assert_eq!(resolved("dive:open@lobby"), "dive:open@lobby");
    let contradiction = invite_open(&text);
    assert!(matches!(contradiction, Err(Error::TicketIsSealed(_))));
}

#[test]
fn mistakes_name_their_cause_and_never_the_key() {
    let home = tempfile::tempdir().unwrap();
    let file = |name: &str, text: String| {
        fs::write(home.path().join(name), text).unwrap();
        format!("@{}", home.path().join(name).display())
    };
    for (world, cause) in [
        (format!("dive:{KEY}"), "looks like"),
        (format!("dive:{KEY}0@lobby"), "32 hexadecimal"),
        (format!("Dive:{KEY}@lobby"), "cannot hold"),
        (format!("@dive:{KEY}@lobby"), "without it"),
        ("lobby.ticket".into(), "put @ before a file"),
        (file("cut", format!("dive:{KEY}")), "does not hold a ticket"),
        (file("huge", KEY.repeat(1000)), "too large"),
        ("@no\x1bfile".into(), "read the ticket \"no\\u{1b}file\""),
    ] {
        let error = invite(&world).unwrap_err();
        let message = format!("{error} {error:?}");
        assert!(message.contains(cause), "{message}");
        assert!(!message.contains(&KEY[4..12]), "{message}");
    }
}

#[test]
fn a_released_record_of_changes_gives_the_same_ticket() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("user.key"), format!("{KEY}{KEY}\n\nneeds changed-keys\n")).unwrap();
    fs::write(home.path().join("changed-keys"), format!("{KEY} 1798761600000000 {KEY} lobby\n"))
        .unwrap();
    // The key is from Python's hmac module.
    let expected = "dive:5efeae0f82e0fe35ecbaad049e9b0df4@lobby\
                    ?id=0353a41695b5763195e7210cace82da9&token=80a8af7a9433151a55ad519feb305e8c";
    assert_eq!(lobby(home.path()).to_string(), expected);
}
