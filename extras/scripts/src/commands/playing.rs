//! Commands that start and stop animations and stored sounds.

use dive_core::{Error, Looping, Playback};

use super::{Call, Outcome, number};

pub(super) fn start(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let time = call.host.world_time().ok_or(Error::Joining)?;
    let (entity, mut playback) = (call.entity(&args[0])?, Playback::default());
    if !entity.keys().any(|key| key == "sound") {
        entity.check_animation()?;
    }
    for setting in args[1..].chunks(2) {
        match (setting[0].as_str(), setting.get(1).ok_or("each key needs a value")?.as_str()) {
            ("loop", name) => {
                let named = Looping::ALL.into_iter().find(|looping| looping.name() == name);
                playback.looping = named.ok_or("loop is once, repeat or bounce")?;
            }
            ("speed", speed) => playback.speed = number(speed)?,
            ("from", "here") => playback.from = entity.playhead(time).map(|head| head.seconds),
            ("from", seconds) => playback.from = Some(number(seconds)?),
            ("length", seconds) => playback.length = Some(number(seconds)?),
            _ => return Err("the keys are loop, speed, from and length".into()),
        }
    }
    let id = entity.id();
    call.actor.footprint.allow_value(call.host.world(), (id, "playback"), 0)?;
    call.write(id, |editor| editor.start_playback(id, playback, None))
}

pub(super) fn stop(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let id = call.entity(&args[0])?.id();
    call.write(id, |editor| editor.stop_playback(id, None).map(drop))
}
