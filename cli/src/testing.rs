//! A world for unit tests, which sends nothing.

use anyhow::Result;
use dive_std::{Config, Host, Options, Relay, Ticket};

use crate::verbs::{Cursor, Syntax, Verb};

pub(crate) struct Script {
    pub(crate) host: std::mem::ManuallyDrop<Host>,
    cursor: Cursor,
}

impl Script {
    pub(crate) fn new() -> Self {
        let relay = Relay::start(0.0, 0).unwrap();
        let config = Config::new(Ticket::open("test").unwrap());
        let host = Host::start(config, Options::relay(relay.address())).unwrap();
        // Dropping a host would have it wait to hand its writes over.
        Self { host: std::mem::ManuallyDrop::new(host), cursor: Cursor::default() }
    }

    /// Runs verbs parted by semicolons, and returns what they print as JSON.
    pub(crate) fn run(&mut self, verbs: &str) -> Result<String> {
        let mut out = Vec::new();
        for line in verbs.split(';') {
            let words = shlex::split(line).unwrap();
            let verb = Verb::new(Syntax::of(&words[0])?, &words[1..])?;
            let reply = self.cursor.run(verb, &mut self.host)?;
            if !reply.is_done() {
                reply.print_json(&mut out)?;
            }
        }
        Ok(String::from_utf8(out)?.trim_end().to_owned())
    }
}
