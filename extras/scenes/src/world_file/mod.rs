//! World files: TOML for people, and the JSON that `dive dump` prints. Both give entities by path.

mod dump;
mod fields;
mod links;
mod outline;
mod pieces;
mod table;
mod tidy;
mod write;

use dive_core::EntityId;
use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, Result};
use crate::reading::Reading;
use crate::source::File;
pub(crate) use write::write;

pub(crate) fn read(reading: &mut Reading, file: &File) -> Result<()> {
    let text = decode(&file.bytes)?;
    reading.drafts[0].id = Some(EntityId::ROOT);
    match dump::is_dump(&text) {
        true => dump::read(reading, &text)?,
        false => {
            let (text, places) = tidy::tidy(text, &reading.unpacked)?;
            let pieces = pieces::cut(&text, &places, &reading.unpacked)?;
            table::read(reading, &text, &pieces, &file.folder)?
        }
    }
    if reading.drafts.len() == 1 && reading.drafts[0].properties.is_empty() {
        reading.warnings.add("it has no entity in it");
    }
    Ok(())
}

/// The text, with LF for every line ending.
fn decode(bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let text = match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text.into_owned(),
    };
    if is_damaged {
        let hint = "it is not UTF-8 text, nor a glTF, OBJ, 3DS or VRML97 file";
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(at_line(Error::invalid(hint), &text, at));
    }
    Ok(text)
}

fn is_comment(line: &str) -> bool {
    ["#", "//", ";"].iter().any(|mark| line.trim_start().starts_with(mark))
}

fn at_line(error: Error, text: &str, offset: usize) -> Error {
    let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    error.within(format_args!("line {line}"))
}
