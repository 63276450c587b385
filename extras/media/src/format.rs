//! The names and numbers of formats.

use dive_std::{Medium, StreamFormat};

use crate::Error;

/// The format that RFC 3551, section 6, gives a payload type, if any.
pub(crate) fn fixed_format(payload_type: u8) -> Option<StreamFormat> {
    let format = match payload_type {
        0 => StreamFormat::audio("PCMU", 8_000, 1),
        3 => StreamFormat::audio("GSM", 8_000, 1),
        4 => StreamFormat::audio("G723", 8_000, 1),
        5 => StreamFormat::audio("DVI4", 8_000, 1),
        6 => StreamFormat::audio("DVI4", 16_000, 1),
        7 => StreamFormat::audio("LPC", 8_000, 1),
        8 => StreamFormat::audio("PCMA", 8_000, 1),
        9 => StreamFormat::audio("G722", 8_000, 1),
        10 => StreamFormat::audio("L16", 44_100, 2),
        11 => StreamFormat::audio("L16", 44_100, 1),
        12 => StreamFormat::audio("QCELP", 8_000, 1),
        13 => StreamFormat::audio("CN", 8_000, 1),
        14 => StreamFormat::audio("MPA", 90_000, 1),
        15 => StreamFormat::audio("G728", 8_000, 1),
        16 => StreamFormat::audio("DVI4", 11_025, 1),
        17 => StreamFormat::audio("DVI4", 22_050, 1),
        18 => StreamFormat::audio("G729", 8_000, 1),
        25 => StreamFormat::video("CelB"),
        26 => StreamFormat::video("JPEG"),
        28 => StreamFormat::video("nv"),
        31 => StreamFormat::video("H261"),
        32 => StreamFormat::video("MPV"),
        33 => StreamFormat::video("MP2T"),
        34 => StreamFormat::video("H263"),
        _ => return None,
    };
    Some(StreamFormat { payload_type, ..format })
}

/// Reads `opus`, `pcmu`, `pcma`, `l16/RATE[/CHANNELS]`, `vp8` or `h264`, in any case. Any of them
/// may be spelt in full, as in SDP's `rtpmap`.
pub fn parse_format(text: &str) -> Result<StreamFormat, Error> {
    let mut parts = text.split('/');
    let name = parts.next().unwrap_or_default().to_ascii_uppercase();
    let rate = parts.next().map(str::parse).transpose().map_err(|_| Error::Format)?;
    let channels = parts.next().map(str::parse).transpose().map_err(|_| Error::Format)?;
    let format = match (name.as_str(), rate, channels) {
        _ if parts.next().is_some() || rate == Some(0) || channels == Some(0) => None,
        // RFC 7587, section 7: always these, whatever the sound has.
        ("OPUS", None | Some(48_000), None | Some(2)) => {
            Some(StreamFormat::audio("opus", 48_000, 2))
        }
        ("PCMU" | "PCMA", _, _) | ("L16", Some(_), _) => {
            Some(StreamFormat::audio(&name, rate.unwrap_or(8_000), channels.unwrap_or(1)))
        }
        ("VP8", None | Some(90_000), None) => Some(StreamFormat::video(&name)),
        // Without this, RFC 6184 (section 6.2) would forbid the fragments that encoders send.
        ("H264", None | Some(90_000), None) => Some(StreamFormat {
            parameters: "packetization-mode=1".into(),
            ..StreamFormat::video(&name)
        }),
        _ => None,
    };
    let format = format.ok_or(Error::Format)?;
    Ok((0..96).filter_map(fixed_format).find(|fixed| is_same(fixed, &format)).unwrap_or(format))
}

/// Whether such packets come between those of a source's real format: comfort noise (RFC 3389) or
/// keypad tones (RFC 4733). A stream has one format at a time, so each would restart its players.
pub(crate) fn is_interlude(format: &StreamFormat) -> bool {
    format.is("CN") || format.is("telephone-event")
}

/// Whether one decoder suits both, though their payload types may differ.
pub(crate) fn is_same(a: &StreamFormat, b: &StreamFormat) -> bool {
    let rest = |format: &StreamFormat| (format.medium, format.clock_rate, format.channels);
    a.is(&b.encoding) && rest(a) == rest(b) && a.parameters == b.parameters
}

/// What follows the payload type in SDP's `rtpmap`.
pub(crate) fn rtpmap(format: &StreamFormat) -> String {
    let StreamFormat { encoding, clock_rate, channels, .. } = format;
    match channels {
        0 | 1 => format!("{encoding}/{clock_rate}"),
        _ => format!("{encoding}/{clock_rate}/{channels}"),
    }
}

pub(crate) fn medium_name(medium: Medium) -> &'static str {
    match medium {
        Medium::Audio => "audio",
        Medium::Video => "video",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_rates_and_numbers_of_the_rfcs() {
        for (text, expected) in [
            ("Opus", "96 opus/48000/2"),
            ("opus/48000/2", "96 opus/48000/2"),
            ("pcmu", "0 PCMU/8000"),
            ("PCMA/8000", "8 PCMA/8000"),
            ("pcmu/16000", "96 PCMU/16000"),
            ("l16/44100/2", "10 L16/44100/2"),
            ("l16/44100", "11 L16/44100"),
            ("l16/48000/2", "96 L16/48000/2"),
            ("vp8", "96 VP8/90000"),
            ("h264", "96 H264/90000"),
        ] {
            let format = parse_format(text).unwrap();
            assert_eq!(format!("{} {}", format.payload_type, rtpmap(&format)), expected);
        }
        for text in ["", "l16", "l16/0", "l16/8000/0", "l16/8000/1/1", "opus/16000", "vp8/x", "aac"]
        {
            assert!(parse_format(text).is_err(), "{text}");
        }
    }
}
