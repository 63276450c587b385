//! The path in a URL that is given as WORLD.

use std::ffi::OsString;

use clap::Command;
use dive_core::Url;

use crate::output::note;

/// Moves the path of a URL that is WORLD to where the subcommand takes its path.
pub(crate) fn spread(command: fn() -> Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let has_path = |word: &OsString| word.to_str().and_then(path_of).is_some();
    if words.iter().any(has_path)
        && let Some((at, path, option)) = find_path(command(), &words)
    {
        words.insert(at + 1, format!("{option}{path}").into());
    }
    words
}

pub(crate) fn path_of(world: &str) -> Option<String> {
    Url::parse(world).ok().map(Url::path).filter(|path| path != "/")
}

/// Where WORLD is among the words, its path, and the option that takes that, if it is no operand.
fn find_path(command: Command, words: &[OsString]) -> Option<(usize, String, &'static str)> {
    let matches = command.clone().ignore_errors(true).try_get_matches_from(words).ok()?;
    let (mut command, mut matches) = (&command, &matches);
    while let Some((name, inner)) = matches.subcommand() {
        (command, matches) = (command.find_subcommand(name)?, inner);
    }
    let name = command.get_name();
    let world = matches.try_get_one::<String>("world").ok()??;
    let (path, at) = (path_of(world)?, words.iter().position(|word| word == &**world)?);
    let operand = command.get_positionals().nth(1);
    let is_path = |id: &str| id.trim_matches(['[', ']']).eq_ignore_ascii_case("path");
    match name {
        "shell" => None,
        "play" | "osc" | "opentrack" => Some((at, path, "--at=")),
        "export" => Some((at, path, "--from=")),
        _ if operand.is_some_and(|operand| is_path(operand.get_id().as_str())) => {
            Some((at, path, ""))
        }
        _ => {
            note(format_args!("dive: {name} takes the whole world, and not only {path}"));
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Arguments;

    #[test]
    fn a_url_s_path_goes_where_the_command_takes_one() {
        for (line, added) in [
            ("get vop://h/w/ball/position", "/ball/position"),
            ("--json set --ipv6 vop://h/w/ball colour red", "/ball"),
            ("ls vop://h/w/a%3F", "/a?"),
            ("watch vop://h/w/room", "/room"),
            ("record vop://h/w/room out.csv", "/room"),
            ("play vop://h/w/wand in.tum", "--at=/wand"),
            ("bridge osc vop://h/w/body --listen 127.0.0.1:0", "--at=/body"),
            ("stream send vop://h/w/tv --listen 127.0.0.1:0", "/tv"),
            ("export vop://h/w/room out.glb", "--from=/room"),
            ("get vop://h/w/ /ball position", ""),
            ("ln lobby /a far vop://h/w/ball", ""),
            ("shell vop://h/w/room", ""),
            ("dump vop://h/w/room", ""),
        ] {
            let words =
                Vec::from_iter(["dive"].into_iter().chain(line.split(' ')).map(OsString::from));
            let spread = spread(Arguments::command, words.clone());
            let new = spread.iter().filter(|word| !words.contains(word));
            assert_eq!(String::from_iter(new.map(|word| word.to_str().unwrap())), added, "{line}");
            Arguments::command().try_get_matches_from(spread).unwrap();
        }
    }
}
