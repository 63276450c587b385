//! Biovision hierarchy files: a skeleton, then one line of channel values for each frame.

mod skeleton;
mod words;

use std::time::Duration;

use glam::{DQuat, DVec3};

use crate::number::Numbers;
use crate::{Error, Fault, Line, Recording};
use skeleton::{Channel, Skeleton};
use words::Words;

const MAX_FRAME_SECONDS: f64 = 3600.0;

pub(crate) fn read(text: &str) -> Result<Recording, Error> {
    let mut words = Words::new(Line::all(text).filter(|line| line.comment().is_none()));
    let mut numbers = Numbers::default();
    let Skeleton { tracks, channels } = Skeleton::read(&mut words, &mut numbers)?;

    words.expect(&["Frames", ":"])?;
    let declared: usize = words.parse("a number of frames", |word| word.parse().ok())?;
    words.expect(&["Frame", "Time", ":"])?;
    let what = "the frame time";
    let frame_time = numbers.read(words.next(what)?, what, words.line())?;
    // A single pose needs no time, and some exporters give it none.
    let is_still = declared <= 1 && frame_time == 0.0;
    if !(is_still || frame_time > 0.0 && frame_time <= MAX_FRAME_SECONDS) {
        return Err(Fault::FrameTime(frame_time).at(words.line()));
    }

    let mut last_line = words.line();
    let mut recording = Recording::new(tracks);
    for (frame, line) in words.into_lines()?.enumerate() {
        if frame == declared {
            return Err(Fault::TooManyFrames(declared).at(line.number));
        }
        read_frame(line, &channels, &mut numbers, &mut recording)?;
        let time = Duration::from_secs_f64(frame_time.abs() * frame as f64);
        recording.times.push(time);
        last_line = line.number;
    }
    numbers.finish()?;
    match recording.times.len() {
        found if found < declared => Err(Fault::TooFewFrames { declared, found }.at(last_line)),
        0 => Err(Error::Empty),
        _ => Ok(recording),
    }
}

fn read_frame(
    line: Line<'_>,
    channels: &[Vec<(&'static str, Channel)>],
    numbers: &mut Numbers,
    recording: &mut Recording,
) -> Result<(), Error> {
    let mut values = line.text.split_whitespace();
    let miscount = || {
        let expected = channels.iter().map(Vec::len).sum();
        let found = line.text.split_whitespace().count();
        Fault::ChannelCount { expected, found }.at(line.number)
    };
    for (track, channels) in recording.tracks.iter().zip(channels) {
        let mut position = track.offset;
        let mut rotation = DQuat::IDENTITY;
        for &(name, channel) in channels {
            let value = numbers.read(values.next().ok_or_else(miscount)?, name, line.number)?;
            match channel {
                // Exporters that move every joint repeat its offset here, so adding the two
                // would double the length of each bone.
                Channel::Position(axis) => position[axis] = value,
                // Each turn is about an axis that the turns before it have carried along.
                Channel::Rotation(axis) => {
                    rotation *= DQuat::from_axis_angle(DVec3::AXES[axis], value.to_radians());
                }
            }
        }
        recording.positions.extend(track.moves.then_some(position));
        let rotation = track.turns.then(|| rotation.as_quat());
        recording.rotations.extend(rotation);
    }
    values.next().map_or(Ok(()), |_| Err(miscount()))
}
