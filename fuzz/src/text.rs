//! What people type and what members write: tickets, URLs, paths, ids, tokens, types, animations.

use std::fmt::{Debug, Display};
use std::fs;
use std::str::FromStr;

use dive_core::proxy::Admission;
use dive_core::{
    DVec3, Definition, EntityId, Identity, Instant, LinkId, Shape, Ticket, Token, Url, Value,
    WorldTime,
};
use dive_recordings::Convention;
use dive_scenes::json::{ValueJson, to_value};
use dive_std::UserKey;

use crate::loner::{assert_finite, loner};
use crate::private;
use crate::sample::{Edited, accepted, within};

const HEX: &str = "00112233445566778899aabbccddeeff";
const DEFINITION: &[u8] = br#"{"about":"a","members":{"b*":"my:part"},"accepts":{"go":"goes"},
"properties":{"k":{"is":"number(0..1)[3] | 'w'","required":true},"l*":"ref(my:part)[]"}}"#;
/// `@` stands for a reference to the entity that has these properties.
const ANIMATION: &[u8] = br#"{"duration":2,"array":[0,1,2],
"playback":{"loop":"bounce","speed":-1.5,"from":1,"length":9,"delay":0.5},"channels":[
{"target":@,"key":"rotation","times":[0,2],"values":[[0,0,0,1],[0,1,0,0]],"interpolation":"ease_in"},
{"target":@,"key":"position","times":[0,1],"interpolation":"cubic","values":[0,0,0,1,2,3,0,0,0,1,1,1,4,5,6,0,0,0]},
{"target":@,"key":"scale","times":[1],"values":{"type":"f32","width":3,"data":{"hex":"0000803f0000803f00000040"}}},
{"target":@,"key":"weights","times":@,"values":@}]}"#;

/// Says whether it accepts the bytes.
type Reader = fn(&[u8]) -> bool;

/// Whatever is accepted must print as what reads the same.
pub fn read_text(input: &Edited) {
    let ticket = Ticket::sealed("big room", dive_core::WorldKey::from_bytes([7; 16]))
        .map(|ticket| ticket.with_token_of(dive_core::MasterToken::from_bytes([8; 16])))
        .and_then(|ticket| ticket.with_proxy("[::1]:9")?.with_site("a.example:1"))
        .expect("plain names");
    let tokens = format!("# ours\ndive-token:{HEX}\ndive-token:{HEX}@room\n");
    let changes = format!("{HEX} 1700000000000000 {HEX},{HEX} room\n{HEX} 1 - big room\n");
    let (read, bytes) = input.of::<Reader>(&[
        (read_ticket, ticket.to_string().as_bytes()),
        (read_url, b"vop://[::1]:4231/big%20room/a/%C3%A9"),
        (read_path, b"/a/to/../b/./k/0"),
        (reprints::<EntityId>, &HEX.as_bytes()[..24]),
        (reprints::<LinkId>, &HEX.as_bytes()[..16]),
        (reprints::<Identity>, HEX.repeat(2).as_bytes()),
        (reprints::<Shape>, b"number(-1.5..1e3)[3] | int(0..) | ref(my:part)[] | 'word' | map"),
        (|bytes| accepted(lossy(bytes).parse::<Admission>()).is_some(), tokens.as_bytes()),
        (read_convention, b"flu, 0.25, wxyz"),
        (read_key_changes, changes.as_bytes()),
        (read_definition, DEFINITION),
        (read_animation, ANIMATION),
        (private::read_site_messages, &private::site_messages(&ticket)),
        (private::read_manifest, &private::manifest(&ticket)),
        (private::read_request, private::REQUEST),
        (private::read_script_line, b"call x736574 x312032 x2d312e3565 x"),
        (private::read_shell_line, br#"set '/a b' "c\"d" e\ f # g"#),
    ]);
    assert!(within(1_000, bytes.len(), || read(&bytes)) || !input.is_sound());
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn reprints<T: FromStr<Err: Display> + Display + PartialEq + Debug>(bytes: &[u8]) -> bool {
    let Some(read) = accepted(lossy(bytes).parse::<T>()) else { return false };
    assert_eq!(accepted(read.to_string().parse()).as_ref(), Some(&read));
    true
}

/// A tracker reads the parts of a ticket with readers of its own, which must agree.
fn read_ticket(bytes: &[u8]) -> bool {
    let text = lossy(bytes);
    let (token, proxies) = (Token::in_ticket(&text), Vec::from_iter(Ticket::proxies_in(&text)));
    if let Ok(ticket) = text.parse::<Ticket>() {
        assert_eq!(token, Ok(ticket.token()));
        assert!(proxies.iter().all(|proxy| ticket.proxies().any(|other| other == *proxy)));
        assert!(!ticket.to_string().contains(char::is_control));
    }
    reprints::<Ticket>(bytes)
}

fn read_url(bytes: &[u8]) -> bool {
    let text = lossy(bytes);
    let Some(url) = accepted(Url::parse(&text)) else { return false };
    assert!(url.to_string() == text && url.path().starts_with('/') && url.port() != Some(0));
    assert!(Ticket::open(&url.world()).is_ok() && !text.contains(char::is_control));
    let mut peer = loner();
    let mut editor = peer.edit(Instant::ZERO);
    let id = editor.ensure_path("/a").expect("a path");
    editor.set_link(id, "to", url).expect("a URL that has been read");
    let links = peer.world().entity(id).into_iter().flat_map(|entity| entity.links());
    assert!(links.map(|link| link.target().to_string()).eq([text]));
    true
}

fn read_path(bytes: &[u8]) -> bool {
    let (path, mut peer) = (lossy(bytes), loner());
    let mut editor = peer.edit(Instant::ZERO);
    let [a, b] = ["/a", "/a/b"].map(|path| editor.ensure_path(path).expect("a path"));
    editor.set_link(a, "to", b).and(editor.set_link(b, "to", a)).expect("a link");
    editor.set_property(b, "k", &Value::List(vec![1.into()])).expect("a value");
    let root = peer.world().root();
    root.value_at(&path);
    if let Some(found) = accepted(root.resolve(&path)) {
        assert_eq!(root.find(&found.path()).map(|it| it.id()), Some(found.id()));
    }
    let made = accepted(peer.edit(Instant::ZERO).ensure_path(&path));
    if made.is_some() {
        assert_eq!(peer.world().find(&path).map(|it| it.id()), made);
    }
    made.is_some()
}

fn read_convention(bytes: &[u8]) -> bool {
    let Some(convention) = accepted(lossy(bytes).parse::<Convention>()) else { return false };
    let back = convention.inverse().position(convention.position(DVec3::X));
    assert!(back.abs_diff_eq(DVec3::X, 1e-9), "{back}");
    true
}

fn read_key_changes(bytes: &[u8]) -> bool {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a folder"));
    FOLDER.with(|folder| {
        fs::write(folder.path().join("changed-keys"), bytes).expect("room for a file");
        let tokens = accepted(UserKey::load_from(folder.path())).map(|key| key.tokens());
        tokens.inspect(|text| assert!(text.parse::<Admission>().is_ok(), "{text}")).is_some()
    })
}

fn read_value(json: &str) -> Option<Value> {
    let read = |json: &str| accepted(to_value(serde_json::from_str(json).ok()?));
    let value = read(json)?;
    let printed = serde_json::to_string(&ValueJson(&value)).expect("JSON holds any value");
    assert_eq!(read(&printed).as_ref(), Some(&value));
    Some(value)
}

fn read_definition(bytes: &[u8]) -> bool {
    let Some(value) = read_value(&lossy(bytes)) else { return false };
    let Some(definition) = accepted(Definition::from_value(&value)) else { return false };
    assert_eq!(Definition::from_value(&definition.to_value()).as_ref(), Ok(&definition));
    let mut peer = loner();
    let mut editor = peer.edit(Instant::ZERO);
    let id = editor.ensure_path("/a/b").and(editor.ensure_path("/a")).expect("a path");
    editor.define_type("my:part", &definition).expect("a definition that has been read");
    editor.add_type(id, "my:part").expect("a type");
    editor.set_property(id, "k", &Value::List(vec![0.5.into(); 3])).expect("a value");
    editor.set_property(id, "l", &Value::List(vec![Value::reference(id)])).expect("a value");
    assert_eq!(peer.world().definition("my:part"), Ok(Some(definition)));
    for violation in peer.world().entity(id).expect("it was made").check() {
        accepted(Err::<(), _>(violation));
    }
    true
}

/// The properties are set as any member can set them, with no check.
fn read_animation(bytes: &[u8]) -> bool {
    let mut peer = loner();
    let mut editor = peer.edit(Instant::ZERO);
    let id = editor.ensure_path("/a/b").and(editor.ensure_path("/a")).expect("a path");
    editor.add_type(id, "a3dl:animation").expect("a type");
    let json = lossy(bytes).replace('@', &format!(r#"{{"ref":"{id}"}}"#));
    let Some(Value::Map(properties)) = read_value(&json) else { return false };
    properties.iter().for_each(|(key, value)| _ = accepted(editor.set_property(id, key, value)));
    let entity = peer.world().entity(id).expect("it was made");
    for micros in [0, 600_000, 1_234_567, 2_500_000, 1 << 46] {
        let time = WorldTime::from_micros(micros);
        assert_finite(peer.world(), time);
        assert!(entity.playhead(time).is_none_or(|playhead| playhead.seconds.is_finite()));
        assert!(entity.animated_weights(time).into_iter().flatten().all(f64::is_finite));
    }
    accepted(entity.check_animation()).is_some()
}
