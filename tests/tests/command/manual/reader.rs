//! Somebody who types a page's commands into bash, one after another.
//!
//! A command must succeed, and a comment can demand more: `prints: TEXT` of its output, or
//! `fails: TEXT` of its error. One that ends in `&`, or says `until Ctrl-C`, is left running once it
//! is ready. A line `# On another …` moves the rest of its block to another user and machine.

use dive_tests::lab::eventually;

use super::*;

pub(super) struct Reader {
    pub(super) page: &'static str,
    pub(super) user: User,
    /// What `hub.example` stands for.
    hub: String,
    is_guest: bool,
    exports: String,
    running: Vec<(Running, String)>,
}

impl Reader {
    pub(super) fn new(page: &'static str) -> Self {
        let (hub, exports) = Default::default();
        Self { page, user: User::new(0), hub, is_guest: false, exports, running: Vec::new() }
    }

    /// Puts the other machine where multicast does not reach, and only `hub.example` does.
    pub(super) fn move_the_guest_away(&mut self) {
        let wide = Lab::new();
        self.hub = wide.connect(&self.user.server, "wan0").to_string();
        self.user.desk = wide.machine();
        self.user.lab = wide;
    }

    pub(super) fn follow(&mut self, block: &str) {
        for command in commands(block) {
            let code = code(&command);
            if command.starts_with("# On another") {
                self.is_guest = true;
            } else if command.starts_with("export ") {
                self.exports += &format!("{command}\n");
            } else if code.ends_with('&') || command.contains("until Ctrl-C") {
                let running = self.start(code.trim_end_matches('&'));
                self.await_line(&running.errors, &command, |line| line.starts_with("ready"));
                self.running.push((running, command));
            } else if !BUILDS.iter().any(|(build, _)| is_build(code, build)) {
                self.try_once(&command).unwrap_or_else(|fault| panic!("{fault}"));
            }
        }
        self.is_guest = false;
    }

    /// Repeats a command until it does as it says.
    pub(super) fn eventually(&self, command: &str) {
        eventually(command, || self.try_once(command).is_ok());
    }

    pub(super) fn start(&self, program: &str) -> Running {
        self.bash(&format!("exec {program}"))
    }

    /// Ends what is running as a crash does.
    pub(super) fn kill(&mut self) {
        self.running.clear();
    }

    pub(super) fn finish(mut self) {
        while let Some((running, command)) = self.running.pop() {
            if let Some(text) = demand(&command, "prints: ") {
                self.await_line(&running.lines, &command, |line| line.contains(text));
            }
            let ended = running.signal(Signal::INT);
            assert_eq!(ended.code, Some(0), "{}: {command}\n{}", self.page, ended.errors);
        }
    }

    fn try_once(&self, command: &str) -> Result<(), String> {
        let Ended { code, lines, errors } = self.bash(command).end();
        let output = lines.join("\n");
        let is_right = match demand(command, "fails: ") {
            Some(cause) => code == Some(1) && errors.contains(cause),
            None => code == Some(0) && output.contains(demand(command, "prints: ").unwrap_or("")),
        };
        let fault = || format!("{}: {command}\ngave {code:?}\n{output}\n{errors}", self.page);
        is_right.then_some(()).ok_or_else(fault)
    }

    fn await_line(&self, lines: &Receiver<String>, command: &str, is_it: impl Fn(&str) -> bool) {
        let mut others = Vec::new();
        while let Ok(line) = lines.recv_timeout(PATIENCE) {
            if is_it(&line) {
                return;
            }
            others.push(line);
        }
        panic!("{}: {command}\ngave only {others:#?}", self.page);
    }

    fn bash(&self, command: &str) -> Running {
        let User { server, desk, home, .. } = &self.user;
        let (machine, config) = if self.is_guest { (desk, "guest") } else { (server, "own") };
        let path =
            format!("{}:{}", DIVE.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut bash = machine.command("bash");
        bash.arg("-ec").arg(self.exports.clone() + &command.replace("hub.example", &self.hub));
        bash.current_dir(home).env("HOME", home.path()).env("PATH", path);
        // Cargo points the last at the checkout's own libraries.
        bash.env("XDG_CONFIG_HOME", home.path().join(config)).env_remove("LD_LIBRARY_PATH");
        Running::new(bash.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }
}

/// A line goes on after a backslash, within single quotes, and in a here-document.
fn commands(block: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    let is_open = |command: &str| {
        command.ends_with('\\')
            || !command.starts_with('#') && code(command).matches('\'').count() % 2 == 1
            || command.contains("<<'END'") && !command.ends_with("\nEND")
    };
    for line in block.lines().filter(|line| !line.is_empty()) {
        match commands.last_mut() {
            Some(command) if is_open(command) => command.extend(["\n", line]),
            _ => commands.push(line.trim_start().into()),
        }
    }
    commands
}

fn code(command: &str) -> &str {
    command.split(" # ").next().unwrap().trim_end()
}

fn demand<'a>(command: &'a str, word: &str) -> Option<&'a str> {
    command.split_once(word)?.1.lines().next()
}

fn is_build(code: &str, build: &str) -> bool {
    code.split_whitespace().filter(|&word| word != "\\").eq(build.split(' '))
}
