//! Session descriptions (RFC 8866), as ffmpeg and GStreamer write and read them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU8;
use std::path::Path;

use dive_std::{EditError, Medium, StreamFormat};
use sdp_types::{Media, RtpMap, Session};

use crate::format::{medium_name, rtpmap};
use crate::{Error, fixed_format};

const MAX_FILE: u64 = 64 << 10;

/// The formats that a description gives for `port`, or all of them if it gives that port none.
pub fn read_sdp(text: &str, port: u16) -> Result<Vec<StreamFormat>, Error> {
    // On its standard output, ffmpeg puts "SDP:" first.
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty() && *line != "SDP:"));
    let session = Session::parse(lines.join("\n").as_bytes())
        .map_err(|error| Error::Sdp(format!("that is no session description: {error}")))?;
    let is_named = session.medias.iter().any(|media| media.port == port);
    let mut formats = Vec::new();
    for media in session.medias.iter().filter(|media| media.port == port || !is_named) {
        let Some(medium) = Medium::ALL.into_iter().find(|&m| media.media == medium_name(m)) else {
            continue;
        };
        if !matches!(&*media.proto, "RTP/AVP" | "RTP/AVPF") {
            return Err(Error::Sdp(format!("it is for {}, and not plain RTP", media.proto)));
        }
        let mut seen = BTreeSet::new();
        for number in media.fmt.split_whitespace().filter(|&number| seen.insert(number)) {
            let blame = |why| Error::Sdp(format!("payload type {number}: {why}"));
            formats.push(format_in(media, medium, number).map_err(blame)?);
        }
    }
    let is_clash =
        |a: &StreamFormat| formats.iter().any(|b| a.payload_type == b.payload_type && a != b);
    match &formats[..] {
        [] => Err(Error::Sdp("it describes no audio or video".into())),
        all if all.iter().any(is_clash) => {
            Err(Error::Sdp(format!("it describes several streams, and none for port {port}")))
        }
        _ => Ok(formats),
    }
}

fn format_in(media: &Media, medium: Medium, number: &str) -> Result<StreamFormat, String> {
    let value = |name| {
        let mut values = media.get_attribute_values(name).flatten();
        values.find_map(|value| value.strip_prefix(number)?.strip_prefix(' ')).map(str::trim)
    };
    let format = match value("rtpmap") {
        None => number.parse().ok().and_then(fixed_format).ok_or("it has no a=rtpmap line")?,
        Some(map) => {
            let map = format!("{number} {map}").parse::<RtpMap>().map_err(|e| e.to_string())?;
            let channels = match (medium, &map.encoding_params) {
                (Medium::Video, _) => 0,
                (Medium::Audio, None) => 1,
                (Medium::Audio, Some(count)) => {
                    count.parse().map(NonZeroU8::get).map_err(|_| "bad channel count")?
                }
            };
            let format = StreamFormat::audio(&map.encoding_name, map.clock_rate, channels);
            StreamFormat { medium, payload_type: map.payload_type, ..format }
        }
    };
    let format = StreamFormat { parameters: value("fmtp").unwrap_or_default().into(), ..format };
    if format.is_valid() { Ok(format) } else { Err(EditError::StreamFormat.to_string()) }
}

/// The description that a player at `to` needs.
pub fn write_sdp(format: &StreamFormat, to: SocketAddr) -> String {
    let (family, origin, hops) = match to.ip() {
        IpAddr::V4(ip) => ("IP4", "127.0.0.1", if ip.is_multicast() { "/1" } else { "" }),
        IpAddr::V6(_) => ("IP6", "::1", ""),
    };
    let StreamFormat { medium, payload_type, parameters, .. } = format;
    let mut lines = vec![
        "v=0".into(),
        format!("o=- 0 0 IN {family} {origin}"),
        "s=libdive".into(),
        format!("c=IN {family} {}{hops}", to.ip()),
        "t=0 0".into(),
        format!("m={} {} RTP/AVP {payload_type}", medium_name(*medium), to.port()),
        format!("a=rtpmap:{payload_type} {}", rtpmap(format)),
    ];
    lines.extend((!parameters.is_empty()).then(|| format!("a=fmtp:{payload_type} {parameters}")));
    lines.join("\r\n") + "\r\n"
}

/// Writes [that description](write_sdp) to a file, if that passes the [check](check_sdp_file).
pub fn save_sdp(path: &Path, format: &StreamFormat, to: SocketAddr) -> Result<(), Error> {
    check_sdp_file(path)?;
    fs::write(path, write_sdp(format, to)).map_err(|error| blame(path, error))
}

/// Refuses a path whose folder is missing, or where [saving](save_sdp) would lose something other
/// than an earlier description.
pub fn check_sdp_file(path: &Path) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder.map(fs::metadata).transpose().map_err(|error| blame(path, error))?;
    let is_ours = |text: String| text.is_empty() || text.starts_with("v=0");
    match (path.is_file() || path.is_dir()) && !load(path).is_ok_and(is_ours) {
        true => Err(blame(path, "it exists, and is no SDP file")),
        false => Ok(()),
    }
}

/// [`read_sdp`] for a file.
pub(crate) fn load_sdp(path: &Path, port: u16) -> Result<Vec<StreamFormat>, Error> {
    read_sdp(&load(path).map_err(|error| blame(path, error))?, port).map_err(|e| blame(path, e))
}

fn load(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other("an SDP file cannot be larger than 64 KiB"));
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes[..] {
        return Err(io::Error::other("it is in UTF-16, and SDP is UTF-8"));
    }
    // Only a session's name and notes can be other than ASCII, and those are not used.
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub(crate) fn blame(path: &Path, why: impl ToString) -> Error {
    Error::File(path.into(), why.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_format;

    const TWO_STREAMS: &str = "\u{feff}SDP:\nv=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=No Name\r\nt=0 0\r\n\
        m=audio 5004 RTP/AVP 96 0 \r\nc=IN IP4 127.0.0.1\r\na=rtpmap:96 opus/48000/2\r\n\
        m=video 5006 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n\n";

    #[test]
    fn the_port_picks_the_stream() {
        let formats =
            |names: &[&str]| Vec::from_iter(names.iter().map(|n| parse_format(n).unwrap()));
        assert_eq!(read_sdp(TWO_STREAMS, 5004).unwrap(), formats(&["opus", "pcmu"]));
        assert_eq!(read_sdp(&TWO_STREAMS.replace('\n', "\r"), 5006).unwrap(), formats(&["h264"]));
        assert!(read_sdp(TWO_STREAMS, 9).unwrap_err().to_string().contains("none for port 9"));
    }

    #[test]
    fn what_is_written_reads_back() {
        for name in ["opus", "pcma", "l16/16000", "l16/44100/2", "vp8", "h264"] {
            for to in ["127.0.0.1:5004", "[::1]:5004", "239.1.1.1:5004"] {
                let format = parse_format(name).unwrap();
                assert_eq!(
                    read_sdp(&write_sdp(&format, to.parse().unwrap()), 1).unwrap(),
                    [format]
                );
            }
        }
    }

    #[test]
    fn a_type_that_is_listed_again_counts_once() {
        let text = format!("v=0\nm=audio 1 RTP/AVP{}\n", " 0".repeat(30_000));
        assert_eq!(read_sdp(&text, 1).unwrap(), [parse_format("pcmu").unwrap()]);
    }

    #[test]
    fn saving_replaces_only_a_description() {
        let path = std::env::temp_dir().join(format!("dive-{}.sdp", std::process::id()));
        let save = || save_sdp(&path, &parse_format("opus").unwrap(), ([127, 0, 0, 1], 9).into());
        assert!(save().is_ok() && save().is_ok());
        fs::write(&path, "notes").unwrap();
        let (saved, text) = (save(), fs::read_to_string(&path).unwrap());
        fs::remove_file(&path).unwrap();
        assert!(saved.is_err() && text == "notes");
    }

    #[test]
    fn a_fault_is_named() {
        for (text, cause) in [
            ("", "no session description"),
            ("v=0\n", "no audio or video"),
            ("v=0\nm=audio 1 RTP/SAVP 0\n", "RTP/SAVP"),
            ("v=0\nm=audio 1 RTP/AVP 97\na=rtpmap:9 opus/48000/2\n", "97: it has no a=rtpmap"),
            ("v=0\nm=audio 1 RTP/AVP 97\na=rtpmap:97 L16/8000/many\n", "channel count"),
            ("v=0\nm=audio 1 RTP/AVP 97\na=rtpmap:97 L16/8000/0\n", "channel count"),
            ("v=0\nm=audio 1 RTP/AVP 97\na=rtpmap:97 L16/0\n", "a clock rate"),
        ] {
            let error = read_sdp(text, 1).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
