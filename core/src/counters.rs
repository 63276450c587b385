//! What a machine has sent, received and dropped.

use core::fmt;

macro_rules! drop_reasons {
    ($($variant:ident $name:literal $text:literal,)*) => {
        /// Why a datagram was dropped. It displays as a sentence that a person can act on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum DropReason {
            $(#[doc = $text] $variant,)*
        }

        impl DropReason {
            /// Every reason.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// A short, stable name for logs and JSON.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The sentence that it displays as.
            pub const fn text(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

drop_reasons! {
    Foreign "foreign" "another application is using this address",
    NewerVersion "newer-version" "a peer speaks a newer protocol version; upgrade this one",
    OtherWorld "other-world" "another world shares this address",
    WrongKey "wrong-key" "a peer uses this world's name with a different key",
    Sealed "sealed" "a peer has this world sealed, and this one has it open",
    Unsealed "unsealed" "a peer has this world open, and this one has it sealed",
    Unauthentic "unauthentic" "a datagram was damaged, forged, or sealed with a different key",
    NotJoined "not-joined" "a datagram was for a group that this peer has not joined",
    UnknownClass "unknown-class" "a newer peer sent a kind of datagram that this one cannot use",
    OutOfTime "out-of-time" "a datagram was sent on another clock: this peer is still joining, two parts of the world are meeting, or it is a recording",
    Duplicate "duplicate" "a datagram arrived again",
    Unwanted "unwanted" "a repair or a fragment was for something that this peer does not lack",
    Busy "busy" "too many large transfers or unread messages were waiting; this one is made up for later",
    Malformed "malformed" "a member sent a datagram that breaks the protocol",
    Unverified "unverified" "a request for state came from an address that has not proved itself",
    OverBudget "over-budget" "the world does not fit this peer's memory budget; raise it",
    Own "own" "this peer's own datagram came back, as multicast does",
    NotAdmitted "not-admitted" "a sender has not shown this proxy a token for its world",
    NoRoute "no-route" "a datagram was for a peer that this proxy has not heard lately",
    OverQuota "over-quota" "a client sends or asks for more than this proxy allows, or more than it can take",
    TooLarge "too-large" "a datagram was larger than its receiver takes",
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl core::error::Error for DropReason {}

/// A count of datagrams and of their bytes, without the network's own headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// How many datagrams.
    pub datagrams: u64,
    /// How many bytes.
    pub bytes: u64,
}

impl Traffic {
    pub(crate) fn count(&mut self, len: usize) {
        self.datagrams += 1;
        self.bytes += len as u64;
    }
}

/// Totals since the machine started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Everything sent.
    pub sent: Traffic,
    /// Everything received, dropped or not.
    pub received: Traffic,
    /// Requests sent for lost datagrams.
    pub requests_sent: u64,
    /// Repairs sent in answer to others' requests.
    pub repairs_sent: u64,
    /// Writes from other peers that changed this replica. A whole pose counts once.
    pub writes_applied: u64,
    dropped: [u64; DropReason::ALL.len()],
}

impl Counters {
    /// How many datagrams were dropped for `reason`.
    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.dropped[reason as usize]
    }

    pub(crate) fn count_drop(&mut self, reason: DropReason) {
        self.dropped[reason as usize] += 1;
    }
}
