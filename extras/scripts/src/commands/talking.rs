//! Commands for messages, groups and printing.

use std::time::{Duration, Instant};

use dive_core::{EntityId, Grab, GroupId, Message, MessageId, check_type};

use super::{Call, Outcome};
use crate::NoticeKind;
use crate::handlers::{Cause, Mail};
use crate::values::{self, Word};

/// With these, the messages that all of a peer's scripts have under way fit its backlog.
const MESSAGE_COST: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(3);
/// Looking for an owner holds up the peer's later messages, so one that fails may not be repeated
/// for this long.
const SEARCH_AGAIN_AFTER: Duration = Duration::from_secs(5);

impl Call<'_> {
    fn compose(&mut self, to: EntityId, method: &str, params: &[String]) -> Outcome<Message> {
        let mut message = Message::new(to, method);
        message.params = values::pairs(params).ok_or("each key needs a value")?;
        (message.from, message.timeout, message.anonymous) = (self.me(), TIMEOUT.into(), true);
        self.actor.pace.spend(Instant::now(), MESSAGE_COST);
        Ok(message)
    }

    fn send(&mut self, message: &Message) -> Outcome {
        self.actor.sent.push(self.host.messenger().send(message)?);
        Ok(Word::NONE)
    }
}

pub(super) fn send(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let to = call.entity(&args[0])?;
    let is_free = [to.grab(), to.duty()] == [Grab::Free; 2] && !to.id().is_ephemeral();
    let may_lack_owner = is_free || to.id().is_guarded();
    if may_lack_owner && call.actor.missed_at.is_some_and(|at| at.elapsed() < SEARCH_AGAIN_AFTER) {
        return Err("nobody is known to own it, and a message has just failed".into());
    }
    let message = call.compose(to.id(), &args[1], &args[2..])?;
    call.send(&message)
}

pub(super) fn say(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let message = call.compose(call.entity(&args[0])?.id(), &args[1], &args[2..])?;
    let nonce = call.host.messenger().say(&message)?;
    let id = MessageId { sender: call.host.peer().incarnation(), nonce };
    call.commons.said.push((call.actor.key, Mail { id, said: true, message }));
    Ok(Word::NONE)
}

pub(super) fn reply(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let Some(Cause::Mail(question)) = call.actor.cause.clone() else {
        return Err("no message is being handled".into());
    };
    let mut reply = call.compose(question.message.from, &question.message.method, args)?;
    (reply.kind, reply.answers) = ("reply".into(), Some(question.id));
    call.send(&reply)
}

pub(super) fn join(call: &mut Call<'_>, args: &[String]) -> Outcome {
    check_type(&args[0])?;
    // Each join has the group's members send what they hold.
    call.actor.pace.spend(Instant::now(), MESSAGE_COST * 10);
    call.commons.groups.join(call.host, call.actor.key, GroupId::named(&args[0]))?;
    Ok(Word::NONE)
}

pub(super) fn leave(call: &mut Call<'_>, args: &[String]) -> Outcome {
    call.commons.groups.leave(call.host, call.actor.key, GroupId::named(&args[0]));
    Ok(Word::NONE)
}

pub(super) fn puts(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (options, text) = (&args[..args.len() - 1], &args[args.len() - 1]);
    if let Some(odd) =
        options.iter().find(|o| !["-nonewline", "stdout", "stderr"].contains(&&o[..]))
    {
        return Err(format!("can not find channel named {odd:?}").into());
    }
    call.actor.tell((call.commons, call.host.world()), NoticeKind::Printed, text);
    Ok(Word::NONE)
}
