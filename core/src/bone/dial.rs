//! The caller's side of being admitted by a proxy, and of staying so. It needs no heap.

use crate::wire::{Buffer, Cookie, Greeting, Refusal, Role, Signal, prove};
use crate::{DropReason, Duration, Instant, Token};

/// How often a client calls. It also keeps a NAT's mapping alive, and finds a new one.
pub(crate) const CLIENT_CALLS: Duration = Duration::from_millis(200);
/// A proxy that has not replied for this long gives way to any that has.
const SILENCE: Duration = Duration::from_secs(1);
/// One of the island does so sooner, if its beacons have stopped too.
pub(crate) const QUIET: Duration = Duration::from_millis(500);
/// No more than two calls are made in this time, whatever challenges come.
const SPACING: Duration = Duration::from_millis(20);

/// How a machine stands with a proxy that it calls. It recovers from each of these by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProxyStatus {
    /// The proxy is not answering.
    Silent,
    /// The proxy answers, and will not have this machine.
    Refused(Refusal),
    /// The proxy carries this machine's datagrams.
    Admitted,
}

pub(crate) struct Dial {
    role: Role,
    token: Option<Token>,
    /// The pass of frames to this side, and of those from it.
    back: Cookie,
    pass: Cookie,
    call_at: Instant,
    /// When each of the last two calls stops holding back another.
    rests: [Instant; 2],
    /// The last answer, and until when it stands.
    answer: (ProxyStatus, Instant),
}

impl Dial {
    /// `back` must be one that nobody else can guess.
    pub(crate) const fn new(role: Role, token: Option<Token>, back: Cookie) -> Self {
        let (call_at, answer) = (Instant::ZERO, (ProxyStatus::Silent, Instant::ZERO));
        Self { role, token, back, pass: back, call_at, rests: [Instant::ZERO; 2], answer }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn set_token(&mut self, token: Option<Token>) {
        self.token = token;
        self.hurry();
    }

    pub(crate) fn pass(&self) -> Cookie {
        self.pass
    }

    /// Whether a frame with this pass is from the proxy.
    pub(crate) fn admits(&self, pass: Cookie) -> bool {
        pass == self.back
    }

    pub(crate) fn status(&self, now: Instant) -> ProxyStatus {
        if now < self.answer.1 { self.answer.0 } else { ProxyStatus::Silent }
    }

    /// Whether a proxy that admits this side has not said so for [`QUIET`].
    pub(crate) fn is_quiet(&self, now: Instant) -> bool {
        now + SILENCE > self.answer.1 + QUIET
    }

    /// Whether the proxy has ever shown that it is there, by echoing a pass.
    pub(crate) fn is_answered(&self) -> bool {
        self.pass != self.back
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.call_at
    }

    /// The next call, if one is due, for the caller to complete.
    pub(crate) fn call(
        &mut self,
        now: Instant,
        every: Duration,
        largest: usize,
    ) -> Option<Greeting> {
        (self.call_at <= now).then(|| {
            (self.call_at, self.rests) = (now + every, [self.rests[1], now + SPACING]);
            Greeting::new(self.role, self.back, largest)
        })
    }

    /// Brings the next call forward.
    pub(crate) fn hurry(&mut self) {
        self.call_at = self.call_at.min(self.rests[0]);
    }

    /// Writes a frame for the proxy.
    pub(crate) fn write(&self, signal: &Signal, out: &mut impl Buffer) {
        signal.write(self.pass, out);
        prove(out, self.role, self.token);
    }

    /// Takes in the proxy's answer to a call, which came in `frame`.
    pub(crate) fn on_answer(
        &mut self,
        now: Instant,
        (pass, frame): (Cookie, &[u8]),
        answer: &Signal,
    ) -> Result<(), DropReason> {
        match answer {
            // The proxy is new, has restarted, or sees this side at another address.
            &Signal::Challenge(new) if pass == self.pass && new != pass => {
                self.pass = new;
                self.hurry();
            }
            Signal::Challenge(_) => return Err(DropReason::Duplicate),
            _ if !self.admits(pass) => return Err(DropReason::Unverified),
            &Signal::Refusal(refusal) => {
                self.answer = (ProxyStatus::Refused(refusal), now + SILENCE * 2);
            }
            Signal::Reply(reply) if self.believes(reply, frame) => {
                self.answer = (ProxyStatus::Admitted, now + SILENCE);
            }
            _ => return Err(DropReason::Unverified),
        }
        Ok(())
    }

    /// A proxy that the user named need not prove itself to a client, since it may admit anyone.
    fn believes(&self, reply: &Greeting, frame: &[u8]) -> bool {
        let is_shown = |token| reply.shows(token, (self.back, frame));
        reply.role == self.role && (!self.role.proves_all() || self.token.is_some_and(is_shown))
    }
}
