//! The lines that a Tcl process and the peer write: a verb, and words in hexadecimal. The other
//! end is in `sandbox.tcl`.

use crate::values::Word;

pub(crate) fn write(verb: &str, word: &Word) -> String {
    let mut line = verb.to_owned();
    encode(word, &mut line);
    line + "\n"
}

/// The verb and the words of a line without its end.
pub(crate) fn read(line: &str) -> Option<(&str, Vec<String>)> {
    let mut words = line.split(' ');
    Some((words.next()?, words.map(decode).collect::<Option<_>>()?))
}

fn encode(word: &Word, line: &mut String) {
    match word {
        Word::Text(text) => line.extend([" x", &hex::encode(text)]),
        Word::List(items) => {
            line.push_str(" {l");
            items.iter().for_each(|item| encode(item, line));
            line.push('}');
        }
    }
}

/// Tcl's texts can hold half of a surrogate pair, which UTF-8 cannot.
fn decode(word: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&hex::decode(word.strip_prefix('x')?).ok()?).into())
}
