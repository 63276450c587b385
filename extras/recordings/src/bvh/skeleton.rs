//! The `HIERARCHY` section: joints, their offsets and their channels.

use std::collections::HashSet;

use glam::DVec3;

use super::words::Words;
use crate::number::Numbers;
use crate::{Error, Fault, Line, MAX_DEPTH, MAX_JOINTS, Track};

/// What one column of a frame drives. The number is the axis: 0 for x, 1 for y, 2 for z.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channel {
    Position(usize),
    Rotation(usize),
}

impl Channel {
    const ALL: [(&str, Self); 6] = [
        ("Xposition", Self::Position(0)),
        ("Yposition", Self::Position(1)),
        ("Zposition", Self::Position(2)),
        ("Xrotation", Self::Rotation(0)),
        ("Yrotation", Self::Rotation(1)),
        ("Zrotation", Self::Rotation(2)),
    ];
}

#[derive(Default)]
pub(super) struct Skeleton {
    pub(super) tracks: Vec<Track>,
    /// For each track, its channels and their names, in the order of a frame's columns.
    pub(super) channels: Vec<Vec<(&'static str, Channel)>>,
}

impl Skeleton {
    /// Reads from `HIERARCHY` to `MOTION`, both included.
    pub(super) fn read<'a>(
        words: &mut Words<'a, impl Iterator<Item = Line<'a>>>,
        numbers: &mut Numbers,
    ) -> Result<Self, Error> {
        let mut skeleton = Self::default();
        let mut names = HashSet::new();
        // The joints whose closing brace is still to come, outermost first.
        let mut open = Vec::new();
        words.expect(&["HIERARCHY"])?;
        loop {
            let parent = open.last().copied();
            let expected = match parent {
                Some(_) => "JOINT, End Site, CHANNELS or }",
                None if skeleton.tracks.is_empty() => "ROOT",
                None => "ROOT or MOTION",
            };
            let word = words.next(expected)?;
            match (word.to_ascii_uppercase().as_str(), parent) {
                ("ROOT", None) | ("JOINT", Some(_)) => {
                    let name = words.name();
                    let fault = match name {
                        _ if open.len() == MAX_DEPTH => Some(Fault::TooDeep),
                        _ if skeleton.tracks.len() == MAX_JOINTS => Some(Fault::TooManyJoints),
                        _ if !names.insert((parent, name)) => {
                            Some(Fault::RepeatedJoint(name.into()))
                        }
                        _ => check_name(name).err(),
                    };
                    if let Some(fault) = fault {
                        return Err(fault.at(words.line()));
                    }
                    open.push(skeleton.tracks.len());
                    skeleton.channels.push(Vec::new());
                    skeleton.tracks.push(Track {
                        name: Some(name.to_owned()),
                        parent,
                        offset: read_offset(words, numbers)?,
                        ..Track::default()
                    });
                }
                // After a child, it would be unclear where in a frame these columns are.
                ("CHANNELS", Some(joint)) if joint + 1 == skeleton.tracks.len() => {
                    skeleton.read_channels(words, joint)?;
                }
                ("END", Some(_)) => {
                    words.expect(&["Site"])?;
                    words.name();
                    read_offset(words, numbers)?;
                    words.expect(&["}"])?;
                }
                ("}", Some(_)) => drop(open.pop()),
                ("MOTION", None) if !skeleton.tracks.is_empty() => return Ok(skeleton),
                _ => return Err(words.unexpected(expected, word)),
            }
        }
    }

    fn read_channels<'a>(
        &mut self,
        words: &mut Words<'a, impl Iterator<Item = Line<'a>>>,
        joint: usize,
    ) -> Result<(), Error> {
        let count = words.parse("a number of channels from 0 to 6", |word| {
            word.parse().ok().filter(|&n| n <= Channel::ALL.len())
        })?;
        for _ in 0..count {
            let channel = words.parse("a channel such as Xposition or Zrotation", |word| {
                let mut all = Channel::ALL.into_iter();
                all.find(|(name, _)| name.eq_ignore_ascii_case(word))
            })?;
            match channel {
                // A turn may come twice, as in the order Z, X, Z. A position cannot.
                (name, Channel::Position(_)) if self.channels[joint].contains(&channel) => {
                    return Err(Fault::RepeatedChannel(name.into()).at(words.line()));
                }
                (_, Channel::Position(_)) => self.tracks[joint].moves = true,
                (_, Channel::Rotation(_)) => self.tracks[joint].turns = true,
            }
            self.channels[joint].push(channel);
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<(), Fault> {
    if name.is_empty() {
        let what = "the joint's name";
        Err(Fault::Missing { what })
    } else if name.contains(char::REPLACEMENT_CHARACTER) {
        Err(Fault::NameEncoding(name.into()))
    } else {
        Ok(())
    }
}

/// Reads the opening of a joint or an End Site.
fn read_offset<'a>(
    words: &mut Words<'a, impl Iterator<Item = Line<'a>>>,
    numbers: &mut Numbers,
) -> Result<DVec3, Error> {
    words.expect(&["{", "OFFSET"])?;
    let mut read = |what| numbers.read(words.next(what)?, what, words.line());
    Ok(DVec3::new(read("the offset's x")?, read("the offset's y")?, read("the offset's z")?))
}
