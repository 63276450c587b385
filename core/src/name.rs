//! Which texts can name an entity, a property or a type. The API and the wire share these rules.

use crate::EntityId;

/// The most bytes in the name of a world, an entity, a property or a type.
pub const MAX_NAME: usize = 255;

pub(crate) const LOST_AND_FOUND: &str = "lost+found";

/// Why a text cannot be a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// It is empty.
    #[error("a name cannot be empty")]
    Empty,
    /// It is longer than [`MAX_NAME`].
    #[error("a name cannot be longer than {MAX_NAME} bytes")]
    TooLong,
    /// It holds a control character.
    #[error("a name cannot hold a control character")]
    Control,
    /// It would read as more than one step of a path.
    #[error("a name cannot hold '/'")]
    Slash,
    /// It means something else in a path.
    #[error("the names '.', '..', '/lost+found' and NAME~ID mean something else in a path")]
    ReservedInPath,
    /// It is a key that tools use for the transform.
    #[error("position, rotation and scale are an entity's transform, not properties")]
    ReservedKey,
}

/// The rule for every name, and the only one for types.
pub(crate) fn check_label(text: &str) -> Result<(), NameError> {
    if text.is_empty() {
        Err(NameError::Empty)
    } else if text.len() > MAX_NAME {
        Err(NameError::TooLong)
    } else if has_control(text.as_bytes()) {
        Err(NameError::Control)
    } else {
        Ok(())
    }
}

/// Decoding each character would take several times as long. U+0080 to U+009F begin with 0xc2.
fn has_control(text: &[u8]) -> bool {
    let mut before = 0;
    text.iter().any(|&byte| {
        let after_c2 = core::mem::replace(&mut before, byte) == 0xc2;
        !matches!(byte, b' '..=b'~') && (byte < 0x80 || after_c2 && byte < 0xa0)
    })
}

/// [`str::split_once`] for an ASCII character, in a tenth of the code.
pub(crate) fn split_at_ascii(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((text.get(..at)?, text.get(at + 1..)?))
}

/// Whether `name` can be one step of a path. This lets a caller check a whole path before it
/// changes anything.
pub fn check_name(name: &str) -> Result<(), NameError> {
    check_label(name)?;
    if name.bytes().any(|byte| byte == b'/') {
        Err(NameError::Slash)
    } else if matches!(name, "." | "..") || split_namesake(name).is_some() {
        Err(NameError::ReservedInPath)
    } else {
        Ok(())
    }
}

/// Whether `name` can be a type.
pub fn check_type(name: &str) -> Result<(), NameError> {
    check_label(name)
}

/// Checks each step of a path from the root.
pub(crate) fn check_path(path: &str) -> Result<(), NameError> {
    let mut rest = path.strip_prefix("/").unwrap_or(path);
    while let Some((name, below)) = split_at_ascii(rest, b'/') {
        check_name(name)?;
        rest = below;
    }
    check_name(rest)
}

pub(crate) fn check_child(parent: EntityId, name: &str) -> Result<(), NameError> {
    if parent == EntityId::ROOT && name == LOST_AND_FOUND {
        return Err(NameError::ReservedInPath);
    }
    check_name(name)
}

pub(crate) fn check_link_name(name: &str) -> Result<(), NameError> {
    if name.is_empty() { Ok(()) } else { check_name(name) }
}

pub(crate) fn check_property(key: &str) -> Result<(), NameError> {
    if matches!(key, "position" | "rotation" | "scale") {
        return Err(NameError::ReservedKey);
    }
    check_label(key)
}

/// Takes apart `name~id`, the form that tells siblings of one name apart.
pub(crate) fn split_namesake(step: &str) -> Option<(&str, EntityId)> {
    let (name, id) = step.split_at_checked(step.len().checked_sub(25)?)?;
    Some((name, id.strip_prefix("~")?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_those_of_unicode() {
        for character in char::MIN..=char::MAX {
            let mut bytes = [0; 4];
            assert_eq!(
                has_control(character.encode_utf8(&mut bytes).as_bytes()),
                character.is_control()
            );
        }
    }
}
