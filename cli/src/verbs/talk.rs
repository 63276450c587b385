//! Messages, as they are typed and printed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dive_core::{
    Delivery, EntityId, Error, Grab, Incarnation, Message, MessageId, Received, World,
};
use dive_std::Host;
use serde::{Serialize, Serializer};

use super::grab::wait;
use super::number;
use crate::json::{ValueJson, as_text, parse_value};

/// How long a message is tried, and a reply awaited, unless `@timeout` says.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Finding that an entity has no owner takes half a second, so that is believed for a while.
const UNOWNED_FOR: Duration = Duration::from_secs(5);

/// What a peer remembers between verbs.
#[derive(Default)]
pub(super) struct Talk {
    /// A reply to the message that `recv` gave last.
    reply: Option<Message>,
    unowned: Option<(EntityId, Instant)>,
}

impl Talk {
    /// Sends a message to its entity's owner, or if there is none and it is not guarded, to the
    /// listeners.
    pub(super) fn send(&mut self, host: &mut Host, message: &Message) -> Result<u64> {
        if message.to.is_guarded() {
            let sent = deliver(host, message, false);
            return sent.map_err(|error| match error.downcast_ref() {
                Some(Delivery::NoOwner) => {
                    anyhow!("no peer of the user who guards it is listening")
                }
                _ => error,
            });
        }
        let is_free = host.world().entity(message.to).is_some_and(|to| to.grab() == Grab::Free);
        if !is_free
            || self.unowned.is_none_or(|(id, at)| id != message.to || at.elapsed() > UNOWNED_FOR)
        {
            match deliver(host, message, false) {
                Err(error) if error.downcast_ref() == Some(&Delivery::NoOwner) => {}
                outcome => return outcome,
            }
            self.unowned = Some((message.to, Instant::now()));
        }
        deliver(host, message, true).context("nobody owns it, so it went to the listeners")
    }

    /// Sends a message and waits for the first reply: for a guarded entity, its guardian's.
    pub(super) fn ask(&mut self, host: &mut Host, message: &Message) -> Result<Heard> {
        let guardian = host.world().entity(message.to).and_then(|to| to.guardian());
        let nonce = self.send(host, message)?;
        let until_due = message.time.zip(host.world_time()).map(|(time, now)| time - now);
        let timeout = message.timeout + until_due.unwrap_or_default();
        let start = Instant::now();
        loop {
            let left = Duration::from(timeout).saturating_sub(start.elapsed());
            wait(host, left, |peer| peer.mailroom().has_reply(nonce))?;
            let reply = host.messenger().take_reply(nonce);
            let reply = reply.context("it was delivered, but no reply came in time")?;
            if guardian.is_none() || reply.identity == guardian {
                return Ok(Heard::new(host.world(), reply));
            }
        }
    }

    pub(super) fn receive(&mut self, host: &mut Host, patience: Duration) -> Result<Heard> {
        host.messenger().set_listening(true);
        wait(host, patience, |peer| peer.mailroom().has_messages())?;
        let received = host.messenger().next_message().context("no message came")?;
        self.reply = Some(received.reply());
        Ok(Heard::new(host.world(), received))
    }

    pub(super) fn reply(&self) -> Result<Message> {
        self.reply.clone().context("there is nothing to reply to; recv takes a message")
    }
}

/// Sends or says a message, and waits until it has been delivered. Returns its nonce.
pub(super) fn deliver(host: &mut Host, message: &Message, is_said: bool) -> Result<u64> {
    let nonce = loop {
        let mut messenger = host.messenger();
        match if is_said { messenger.say(message) } else { messenger.send(message) } {
            // What was said is kept for a few seconds, and then makes room.
            Err(Error::Backlog) => _ = wait(host, Duration::from_millis(100), |_| false)?,
            nonce => break nonce?,
        }
    };
    wait(host, Duration::MAX, |peer| peer.mailroom().delivery(nonce) != Delivery::Pending)?;
    match host.peer().mailroom().delivery(nonce) {
        Delivery::Delivered => Ok(nonce),
        failure => Err(failure.into()),
    }
}

/// Adds `KEY=VALUE` words to a message. A key that starts with `@` sets a field.
pub(super) fn compose(
    mut message: Message,
    words: &[String],
    host: &mut Host,
    find: impl Fn(&World, &str) -> Result<EntityId>,
) -> Result<Message> {
    message.timeout = TIMEOUT.into();
    for word in words {
        let (key, text) =
            word.split_once('=').with_context(|| format!("{word:?} is not KEY=VALUE"))?;
        match key {
            "@type" => message.kind = text.into(),
            "@from" => message.from = find(host.world(), text)?,
            "@after" => message.dependency = Some(message_id(text)?),
            "@in" => {
                message.time =
                    Some(host.world_time().context(Error::Joining)? + seconds(text)?.into())
            }
            "@timeout" => message.timeout = seconds(text)?.into(),
            _ if key.starts_with('@') => {
                bail!("there is no field {key}; they are @type, @from, @after, @in and @timeout")
            }
            "" => bail!("{word:?} has no key"),
            _ => message.params.push((key.into(), parse_value(text)?)),
        }
    }
    Ok(message)
}

pub(super) fn seconds(text: &str) -> Result<Duration> {
    let seconds = number(text)?;
    ensure!((0.0..=1e9).contains(&seconds), "{text} is not a number of seconds from 0 to 1e9");
    Ok(Duration::from_secs_f64(seconds))
}

fn message_id(text: &str) -> Result<MessageId> {
    let id = text.split_once(':').and_then(|(sender, nonce)| {
        let sender = Incarnation(u64::from_str_radix(sender, 16).ok()?);
        Some(MessageId { sender, nonce: nonce.parse().ok()? })
    });
    id.with_context(|| {
        format!("{text:?} is not a message's nonce, which is printed as PEER:NUMBER")
    })
}

/// A message that has come. An entity that is not in view has no path.
#[derive(Serialize)]
pub(crate) struct Heard {
    pub(crate) path: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub(crate) id: EntityId,
    pub(crate) method: String,
    pub(crate) params: Params,
    r#type: String,
    from: Option<String>,
    nonce: String,
    answers: Option<String>,
    dependency: Option<String>,
    /// In seconds of world time.
    time: Option<f64>,
    said: bool,
    /// Who signed it.
    pub(crate) identity: Option<String>,
}

pub(crate) struct Params(Vec<(String, dive_core::Value)>);

impl Serialize for Params {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|(key, value)| (key, ValueJson(value))))
    }
}

impl Heard {
    pub(crate) fn new(
        world: &World,
        Received { id, said, identity, message, .. }: Received,
    ) -> Self {
        let path = |id| world.entity(id).map(|entity| entity.path());
        let text = |MessageId { sender, nonce }| format!("{sender}:{nonce}");
        Self {
            path: path(message.to),
            id: message.to,
            method: message.method,
            params: Params(message.params),
            r#type: message.kind,
            from: path(message.from),
            nonce: text(id),
            answers: message.answers.map(text),
            dependency: message.dependency.map(text),
            time: message.time.map(|time| time.as_micros() as f64 / 1e6),
            said,
            identity: identity.map(|identity| identity.to_string()),
        }
    }
}
