//! Results

use core::ffi::c_char;

/// `DIVE_OK`, or why a call failed. The numbers never change; later versions add more.
pub type dive_result = i32;

/// Zero is false, and anything else is true. The library writes 0 or 1.
pub type dive_bool = i32;

/// Success.
pub const DIVE_OK: dive_result = 0;

/// A pointer that is needed is NULL.
pub const DIVE_ERROR_NULL: dive_result = 1;
/// A buffer is too small.
pub const DIVE_ERROR_SHORT_BUFFER: dive_result = 2;
/// A string is not UTF-8.
pub const DIVE_ERROR_UTF8: dive_result = 3;
/// A number is out of its range.
pub const DIVE_ERROR_RANGE: dive_result = 4;
/// The size given with a struct is too small, or members unknown to this version are set.
pub const DIVE_ERROR_STRUCT_SIZE: dive_result = 5;
/// The function belongs to the other level.
pub const DIVE_ERROR_WRONG_LEVEL: dive_result = 6;
/// The library has a bug. The peer can now only be freed.
pub const DIVE_ERROR_INTERNAL: dive_result = 7;

/// The id is stale, or nothing is at the path.
pub const DIVE_ERROR_NO_SUCH_ENTITY: dive_result = 100;
/// The entity has no property with this key.
pub const DIVE_ERROR_NO_SUCH_PROPERTY: dive_result = 101;
/// The property holds another kind of value.
pub const DIVE_ERROR_WRONG_KIND: dive_result = 102;
/// The root and /lost+found do not allow this.
pub const DIVE_ERROR_BUILT_IN: dive_result = 103;
/// The move would put an entity under itself.
pub const DIVE_ERROR_CYCLE: dive_result = 104;
/// A name, key or type is not allowed.
pub const DIVE_ERROR_NAME: dive_result = 105;
/// A number is NaN or infinite.
pub const DIVE_ERROR_NOT_FINITE: dive_result = 106;
/// A rotation is all zeros.
pub const DIVE_ERROR_ZERO_QUATERNION: dive_result = 107;
/// A value is past 64 MiB.
pub const DIVE_ERROR_VALUE_TOO_LARGE: dive_result = 108;
/// A value is nested past 32 levels.
pub const DIVE_ERROR_TOO_DEEP: dive_result = 109;
/// A `dive_value` has an unknown kind, or a map's keys are not distinct texts.
pub const DIVE_ERROR_MALFORMED_VALUE: dive_result = 110;
/// The write would take its transaction past 1 MiB.
pub const DIVE_ERROR_TRANSACTION_TOO_LARGE: dive_result = 111;
/// No transaction is open.
pub const DIVE_ERROR_NO_TRANSACTION: dive_result = 112;
/// The peer's memory budget is used up.
pub const DIVE_ERROR_OVER_BUDGET: dive_result = 113;
/// The text is not an id.
pub const DIVE_ERROR_MALFORMED_ID: dive_result = 114;
/// That needs a group that this peer has not joined, or is still fetching.
pub const DIVE_ERROR_NOT_JOINED: dive_result = 115;
/// The entity is another peer's ephemeral one.
pub const DIVE_ERROR_NOT_OWNER: dive_result = 116;
/// A lasting entity would be under an ephemeral one.
pub const DIVE_ERROR_EPHEMERAL_PARENT: dive_result = 117;
/// The entity carries no group, or one without bounds.
pub const DIVE_ERROR_NO_BOUNDS: dive_result = 118;
/// The listener was removed, or never added to this peer.
pub const DIVE_ERROR_NO_SUCH_LISTENER: dive_result = 119;
/// Events cannot be taken from a peer that has listeners.
pub const DIVE_ERROR_LISTENING: dive_result = 120;
/// A callback called `dive_dispatch` on its own peer.
pub const DIVE_ERROR_DISPATCHING: dive_result = 121;
/// A callback freed the peer.
pub const DIVE_ERROR_FREED: dive_result = 122;

/// Another peer has grabbed the entity, or one that would be destroyed with it.
pub const DIVE_ERROR_HELD: dive_result = 150;
/// The peer holds 1,024 entities already.
pub const DIVE_ERROR_TOO_MANY_GRABS: dive_result = 151;
/// Too many of the peer's messages are under way. Poll, and try again.
pub const DIVE_ERROR_BACKLOG: dive_result = 152;
/// A message is past 16 MiB.
pub const DIVE_ERROR_MESSAGE_TOO_LARGE: dive_result = 153;
/// No message, or no outcome of one, is waiting.
pub const DIVE_ERROR_NO_MESSAGE: dive_result = 154;

/// The entity has no such link.
pub const DIVE_ERROR_NO_SUCH_LINK: dive_result = 170;
/// A URL is malformed, or holds a secret.
pub const DIVE_ERROR_URL: dive_result = 171;
/// The link, or a link on the path, leads to another site.
pub const DIVE_ERROR_REMOTE: dive_result = 172;
/// A type's definition is malformed.
pub const DIVE_ERROR_DEFINITION: dive_result = 173;
/// The type has no definition.
pub const DIVE_ERROR_NO_DEFINITION: dive_result = 174;
/// The type's definition is built in, and cannot be changed.
pub const DIVE_ERROR_BUILT_IN_TYPE: dive_result = 175;
/// The channels of an animation are malformed.
pub const DIVE_ERROR_ANIMATION: dive_result = 187;
/// The entity is guarded, and the peer does not have its guardian's identity.
pub const DIVE_ERROR_GUARDED: dive_result = 190;
/// The peer has no identity, or the entity has no owner.
pub const DIVE_ERROR_NO_IDENTITY: dive_result = 191;
/// A text is not an identity.
pub const DIVE_ERROR_MALFORMED_IDENTITY: dive_result = 192;

/// A ticket or a world's name is malformed.
pub const DIVE_ERROR_TICKET: dive_result = 200;
/// A member of `dive_config` is out of its range.
pub const DIVE_ERROR_CONFIG: dive_result = 201;
/// The entropy or device id is plainly not unique.
pub const DIVE_ERROR_SEED: dive_result = 202;
/// The peer or tracker does not have the world's time yet.
pub const DIVE_ERROR_JOINING: dive_result = 203;
/// The text of a token file is malformed, or has no token.
pub const DIVE_ERROR_TOKENS: dive_result = 204;
/// There is no such proxy, or none is in use.
pub const DIVE_ERROR_NO_PROXY: dive_result = 205;
/// An entry for a name server is malformed, or holds a secret.
pub const DIVE_ERROR_ENTRY: dive_result = 206;
/// A site is down, or is none, or links lead through too many.
pub const DIVE_ERROR_SITE_UNREACHABLE: dive_result = 260;
/// The site's certificate or the client's is not accepted: `dive_last_error` says which, and why.
pub const DIVE_ERROR_CERTIFICATE: dive_result = 261;
/// The site has no such world, is full, or was shown neither a certificate nor a ticket.
pub const DIVE_ERROR_SITE_REFUSED: dive_result = 262;
/// The world has another key now, and this peer cannot go on with it.
pub const DIVE_ERROR_KEY_CHANGED: dive_result = 263;
/// The entity is no sound gateway, or the ticket is for another world than it leads to.
pub const DIVE_ERROR_GATEWAY: dive_result = 220;
/// The gateway leads to an open world, and that was not allowed.
pub const DIVE_ERROR_OPEN_WORLD: dive_result = 221;
/// A gateway's property would hold a ticket or a token.
pub const DIVE_ERROR_SECRET: dive_result = 222;
/// A recording or its convention is malformed, or there is too little or too much to record.
pub const DIVE_ERROR_RECORDING: dive_result = 223;

/// The network interface is missing or unusable.
pub const DIVE_ERROR_INTERFACE: dive_result = 300;
/// A file, such as a ticket's or the user key, is missing, unreadable, damaged or in the way.
pub const DIVE_ERROR_FILE: dive_result = 301;
/// A system call failed.
pub const DIVE_ERROR_SYSTEM: dive_result = 302;
/// No other peer was heard in time.
pub const DIVE_ERROR_NOBODY_ANSWERED: dive_result = 303;
/// Only part of the world has arrived.
pub const DIVE_ERROR_INCOMPLETE: dive_result = 304;
/// No other peer is known to hold the last writes.
pub const DIVE_ERROR_UNCONFIRMED: dive_result = 305;
/// The system refuses to listen to some light-weight groups. The peer works, and keeps asking.
pub const DIVE_ERROR_MEMBERSHIPS: dive_result = 306;

/// No store is known to have the writes on disk.
pub const DIVE_ERROR_NOT_STORED: dive_result = 350;
/// Another peer has the store open.
pub const DIVE_ERROR_STORE_IN_USE: dive_result = 351;
/// The store keeps a world of another name, or under another key.
pub const DIVE_ERROR_STORE_MISMATCH: dive_result = 352;
/// The store was made by a newer version.
pub const DIVE_ERROR_STORE_FORMAT: dive_result = 353;
/// A file of the store is missing, cut short or altered.
pub const DIVE_ERROR_STORE_DAMAGED: dive_result = 354;
/// The store's disk is full.
pub const DIVE_ERROR_DISK_FULL: dive_result = 355;

/// A tracker's tick rate is out of range.
pub const DIVE_ERROR_TICK_RATE: dive_result = 400;
/// The ticket is sealed, and the library was built without a cipher.
pub const DIVE_ERROR_NO_SEALING: dive_result = 401;
/// The tracker has as many entities, or properties and types, as it has room for.
pub const DIVE_ERROR_FULL: dive_result = 402;
/// A key is over 32 bytes, or one entity's path and keys do not fit a datagram.
pub const DIVE_ERROR_TOO_LONG: dive_result = 403;
/// The tracker never gave out this handle, or does not follow the property that is read.
pub const DIVE_ERROR_NO_SUCH_HANDLE: dive_result = 404;
/// A value is a list or a map, or text or bytes that are too long for a tracker.
pub const DIVE_ERROR_NOT_SCALAR: dive_result = 405;
/// The tracker has not been given a ticket.
pub const DIVE_ERROR_NO_WORLD: dive_result = 406;

/// A scene's file cannot be read, fetched or written.
pub const DIVE_ERROR_SCENE_FILE: dive_result = 500;
/// A scene names a file outside its folder, or on another server.
pub const DIVE_ERROR_SCENE_OUTSIDE: dive_result = 501;
/// Downloading a scene took too long.
pub const DIVE_ERROR_SCENE_TIMED_OUT: dive_result = 502;
/// A scene, or a part of it, is past a limit on size.
pub const DIVE_ERROR_SCENE_TOO_LARGE: dive_result = 503;
/// A scene is malformed, or its format is not supported.
pub const DIVE_ERROR_SCENE_INVALID: dive_result = 504;
/// Another file of the same name has been loaded at that place.
pub const DIVE_ERROR_SCENE_OCCUPIED: dive_result = 505;

/// A stream's payload type, encoding, clock rate or parameters are not allowed.
pub const DIVE_ERROR_STREAM_FORMAT: dive_result = 550;
/// No packet is waiting, or none has come from that stream lately.
pub const DIVE_ERROR_NO_PACKET: dive_result = 551;

/// A sentence for any result. It is never NULL and lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn dive_result_text(result: dive_result) -> *const c_char {
    let text = match result {
        DIVE_OK => c"success",
        DIVE_ERROR_NULL => c"a pointer that is needed is NULL",
        DIVE_ERROR_SHORT_BUFFER => c"the buffer is too small",
        DIVE_ERROR_UTF8 => c"a string is not valid UTF-8",
        DIVE_ERROR_RANGE => c"a number is out of range",
        DIVE_ERROR_STRUCT_SIZE => c"a struct's size is wrong, or it needs a newer libdive",
        DIVE_ERROR_WRONG_LEVEL => c"host and sans-IO peers cannot use each other's functions",
        DIVE_ERROR_INTERNAL => c"libdive has a bug; this peer can only be freed",
        DIVE_ERROR_NO_SUCH_ENTITY => c"no such entity: it was destroyed, or has not arrived",
        DIVE_ERROR_NO_SUCH_PROPERTY => c"the entity has no property with this key",
        DIVE_ERROR_WRONG_KIND => c"the property holds another kind of value",
        DIVE_ERROR_BUILT_IN => c"the root has no place in the tree, and /lost+found is read-only",
        DIVE_ERROR_CYCLE => c"an entity cannot be moved into itself",
        DIVE_ERROR_NAME => c"a name is empty, too long, reserved, or holds a forbidden character",
        DIVE_ERROR_NOT_FINITE => c"numbers must be finite",
        DIVE_ERROR_ZERO_QUATERNION => c"a zero quaternion is not a rotation",
        DIVE_ERROR_VALUE_TOO_LARGE => c"a value cannot be larger than 64 MiB",
        DIVE_ERROR_TOO_DEEP => c"lists and maps cannot be nested more than 32 deep",
        DIVE_ERROR_MALFORMED_VALUE => {
            c"a value's kind is unknown, or its keys aren't distinct texts"
        }
        DIVE_ERROR_TRANSACTION_TOO_LARGE => c"a transaction cannot be larger than 1 MiB",
        DIVE_ERROR_NO_TRANSACTION => c"no transaction is open",
        DIVE_ERROR_OVER_BUDGET => c"the peer's memory budget is used up",
        DIVE_ERROR_MALFORMED_ID => c"an entity id is 24 hexadecimal digits",
        DIVE_ERROR_NOT_JOINED => c"that needs a group that is not joined, or is still arriving",
        DIVE_ERROR_NOT_OWNER => c"only the peer that made an ephemeral entity can change it",
        DIVE_ERROR_EPHEMERAL_PARENT => c"a lasting entity cannot go under an ephemeral one",
        DIVE_ERROR_NO_BOUNDS => c"the entity carries no group with bounds",
        DIVE_ERROR_NO_SUCH_LISTENER => c"no such listener: it was removed, or never added",
        DIVE_ERROR_LISTENING => c"the peer has listeners, so use dive_dispatch for its events",
        DIVE_ERROR_DISPATCHING => c"dive_dispatch cannot be called from within a callback",
        DIVE_ERROR_FREED => c"a callback freed the peer",
        #[cfg(feature = "peer")]
        DIVE_ERROR_GUARDED => c"only its guardian can change a guarded entity; send it a message",
        DIVE_ERROR_NO_IDENTITY => c"the peer has no identity, or the entity is not guarded",
        DIVE_ERROR_MALFORMED_IDENTITY => c"an identity is 64 hexadecimal digits",
        DIVE_ERROR_HELD => c"another peer holds the entity, and has to release it first",
        #[cfg(feature = "peer")]
        DIVE_ERROR_TOO_MANY_GRABS => c"a peer cannot hold more than 1,024 entities at once",
        #[cfg(feature = "peer")]
        DIVE_ERROR_BACKLOG => c"too many messages are under way; poll, and try again",
        #[cfg(feature = "peer")]
        DIVE_ERROR_MESSAGE_TOO_LARGE => c"a message cannot be larger than 16 MiB",
        DIVE_ERROR_NO_MESSAGE => c"no message is waiting",
        #[cfg(feature = "peer")]
        DIVE_ERROR_NO_SUCH_LINK => c"no such link: it was removed, or has not arrived",
        #[cfg(feature = "peer")]
        DIVE_ERROR_URL => c"a URL is vop://HOST[:PORT]/WORLD[/PATH], and holds no secret",
        #[cfg(feature = "peer")]
        DIVE_ERROR_REMOTE => c"a link leads to another site",
        #[cfg(feature = "peer")]
        DIVE_ERROR_DEFINITION => c"a type's definition is malformed",
        #[cfg(feature = "peer")]
        DIVE_ERROR_NO_DEFINITION => c"the type has no definition",
        #[cfg(feature = "peer")]
        DIVE_ERROR_BUILT_IN_TYPE => c"that type's definition is built in; define a subtype instead",
        #[cfg(feature = "peer")]
        DIVE_ERROR_ANIMATION => c"the channels of an animation are malformed",
        #[cfg(feature = "peer")]
        DIVE_ERROR_STREAM_FORMAT => c"a stream's format is malformed",
        #[cfg(feature = "peer")]
        DIVE_ERROR_NO_PACKET => c"no packet has come",
        DIVE_ERROR_TICKET => c"the ticket or the world's name is malformed",
        DIVE_ERROR_TOKENS => c"the tokens are malformed, or there are none",
        DIVE_ERROR_NO_PROXY => c"there is no such proxy",
        DIVE_ERROR_ENTRY => c"a name server's entry is malformed, or holds a secret",
        DIVE_ERROR_SITE_UNREACHABLE => c"the site cannot be reached",
        DIVE_ERROR_CERTIFICATE => c"the site's or the client's certificate is not accepted",
        DIVE_ERROR_SITE_REFUSED => c"the site does not admit this client",
        DIVE_ERROR_KEY_CHANGED => c"the world's key has changed",
        DIVE_ERROR_GATEWAY => c"that is no sound gateway, or the ticket is for another world",
        DIVE_ERROR_OPEN_WORLD => c"the gateway or the URL leads to an open world",
        DIVE_ERROR_SECRET => c"a gateway cannot hold a ticket or a token",
        DIVE_ERROR_RECORDING => c"the recording cannot be read, converted or made",
        DIVE_ERROR_CONFIG => c"a setting is out of range",
        DIVE_ERROR_SEED => c"the seed is too short or blank: supply fresh entropy or a unique id",
        DIVE_ERROR_JOINING => c"it is still joining, and does not have the world's time",
        DIVE_ERROR_INTERFACE => c"the network interface is missing or unusable",
        DIVE_ERROR_FILE => c"a file, such as a ticket's or the user key, cannot be used",
        DIVE_ERROR_SYSTEM => c"a system call failed",
        DIVE_ERROR_NOBODY_ANSWERED => c"no other peer answered",
        DIVE_ERROR_INCOMPLETE => c"only part of the world has arrived",
        DIVE_ERROR_UNCONFIRMED => c"no other peer confirmed the last writes in time",
        DIVE_ERROR_MEMBERSHIPS => c"the system refuses to join some groups' addresses",
        DIVE_ERROR_NOT_STORED => c"no store confirmed the writes in time",
        DIVE_ERROR_STORE_IN_USE => c"another peer is using the store",
        DIVE_ERROR_STORE_MISMATCH => c"the store keeps another world",
        DIVE_ERROR_STORE_FORMAT => c"the store needs a newer libdive",
        DIVE_ERROR_STORE_DAMAGED => c"the store is damaged",
        DIVE_ERROR_DISK_FULL => c"the store's disk is full",
        DIVE_ERROR_TICK_RATE => c"a tracker's clock must tick 100 to 1,000,000,000 times a second",
        DIVE_ERROR_NO_SEALING => c"this build has no cipher, so it can enter only an open world",
        DIVE_ERROR_FULL => c"the tracker has no room for another entity, property or type",
        DIVE_ERROR_TOO_LONG => {
            c"a key is over 32 bytes, or a path and its keys overfill a datagram"
        }
        DIVE_ERROR_NO_SUCH_HANDLE => c"the tracker has no such handle, or does not follow it",
        DIVE_ERROR_NOT_SCALAR => c"a tracker holds no list or map, and no value over 22 bytes",
        DIVE_ERROR_NO_WORLD => c"the tracker has not joined a world",
        DIVE_ERROR_SCENE_FILE => c"a scene's file cannot be read, fetched or written",
        DIVE_ERROR_SCENE_OUTSIDE => c"a scene names a file outside its folder or server",
        DIVE_ERROR_SCENE_TIMED_OUT => c"downloading the scene took too long",
        DIVE_ERROR_SCENE_TOO_LARGE => c"the scene is too large",
        DIVE_ERROR_SCENE_INVALID => c"the scene is malformed, or its format is not supported",
        DIVE_ERROR_SCENE_OCCUPIED => c"another file of that name has been loaded there",
        _ => c"unknown result",
    };
    text.as_ptr()
}
