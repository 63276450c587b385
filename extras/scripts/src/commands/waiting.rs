//! Commands for timers and events.

use std::time::{Duration, Instant};

use dive_core::check_type;

use super::{Call, Outcome, number, truth};
use crate::handlers::{Cause, Trigger};
use crate::values::Word;

const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const YEAR_IN_MILLISECONDS: f64 = 365.0 * 86_400e3;
const EVENTS: &str =
    "select, message METHOD, reply METHOD, change ID KEY, near METRES and far METRES";

impl Call<'_> {
    fn add_handler(&mut self, trigger: Trigger, script: &str) -> Outcome {
        self.commons.has_new_handlers |= matches!(trigger, Trigger::Change { .. });
        self.actor.handlers.add(trigger, script).map(Word::of)
    }
}

fn span(word: &str) -> Outcome<Duration> {
    match number(word)? {
        millis @ 0.0..=YEAR_IN_MILLISECONDS => Ok(Duration::from_secs_f64(millis / 1e3)),
        _ => Err("a time is from 0 milliseconds to a year".into()),
    }
}

pub(super) fn every(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let period = span(&args[0])?;
    if period < SHORTEST_PERIOD {
        return Err("the shortest period is 10 milliseconds".into());
    }
    call.add_handler(
        Trigger::Timer { due: Instant::now() + period, period: Some(period) },
        &args[1],
    )
}

pub(super) fn after(call: &mut Call<'_>, args: &[String]) -> Outcome {
    call.add_handler(
        Trigger::Timer { due: Instant::now() + span(&args[0])?, period: None },
        &args[1],
    )
}

pub(super) fn register(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let words: Vec<_> = args.iter().map(String::as_str).collect();
    let label = |word: &str| check_type(word).map(|()| word.to_owned());
    let trigger = match words[..] {
        ["select", _] => Trigger::Select,
        ["message", method, _] => Trigger::Message(label(method)?),
        ["reply", method, _] => Trigger::Reply(label(method)?),
        ["change", id, key, _] => {
            let entity = call.entity(id)?;
            Trigger::Change { id: entity.id(), key: label(key)?, seen: entity.linked_transform() }
        }
        [event @ ("near" | "far"), metres, _] => {
            let (metres, within) = (number(metres)?, Default::default());
            Trigger::Distance { metres, on_coming: event == "near", within }
        }
        _ => return Err(format!("the events are {EVENTS}").into()),
    };
    call.add_handler(trigger, words[words.len() - 1])
}

pub(super) fn cancel(call: &mut Call<'_>, args: &[String]) -> Outcome {
    Ok(truth(args[0].parse().is_ok_and(|token| call.actor.handlers.cancel(token))))
}

pub(super) fn event(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let mut details = call.actor.cause.iter().flat_map(Cause::details);
    let Some(wanted) = args.first() else {
        return Ok(details.flat_map(|(key, value)| [key.into(), value]).collect());
    };
    let found = details.find(|(key, _)| key == wanted);
    Ok(found.ok_or_else(|| format!("this event has no {wanted:?}"))?.1)
}
