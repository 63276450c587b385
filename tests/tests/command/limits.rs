//! The manual's limits, each at its figure and one past it, under a cap on memory.
//!
//! Those that take seconds or hundreds of megabytes to reach are tested beside their code.

use super::*;

/// Of the address space. Threads and the allocator reserve much that they never use.
const CAP: &str = "--as=2147483648";

/// The arguments of `dive`, and the text of both its input and the file `file`.
type Trial = (String, String);

/// The figure, what tries a size, and what the refusal must say.
type Limit = (usize, fn(usize) -> Trial, &'static str);

#[rustfmt::skip]
const LIMITS: &[Limit] = &[
    (255, |n| shell(format!("mk /{}", letters(n))), "255 bytes"),
    (255, |n| shell(format!("set / {} 1", letters(n))), "255 bytes"),
    (255, |n| shell(format!("mk /typed {}", letters(n))), "255 bytes"),
    (255, |n| shell(format!("ln / {} /", letters(n))), "255 bytes"),
    (255, |n| shell(format!("join {}", letters(n))), "255 bytes"),
    (32, |n| shell(format!("set / nested {}{}", "[".repeat(n), "]".repeat(n))), "32 deep"),
    (2_048, |n| shell(format!("ln / far vop://h/w/{}", letters(n - 10))), "2048 bytes"),
    (1_024, |n| define(each(n, ",", |key| format!(r#""k{key}":"int""#))), "1024 entries"),
    (1_024, |n| define(format!(r#""k":"'{}'""#, letters(n - 2))), "1024 bytes"),
    (4_096, |n| animate(n, "position", 3), "4,096 channels"),
    (1_024, |n| animate(1, "weights", n), "1,024 morph targets"),
    (8, |n| bare(format!("invite lobby {}", each(n, " ", |at| format!("--via h{at}:1")))), "8 proxies"),
    (1_200, |n| bare(format!("ls lobby --max-datagram {n}")), "1200"),
    (255, |n| bare(format!("ls lobby --hops {n}")), "255"),
    (4_096, |n| play(skeleton(n, false)), "limit of 4096"),
    (256, |n| play(skeleton(n, true)), "limit of 256"),
    (1 << 20, |n| play(format!("t,x,y,z,note\n0,1,2,3,{}\n", letters(n - 8))), "1048576 bytes"),
    (1 << 20, |n| load(format!("['/a']\n#{}", letters(n - 8))), "limit of 1 MiB"),
    // With the root, which is free, and the parent.
    (8_192, |n| load(each(n - 1, "", |at| format!("['/many/{at}']\n"))), "limit of 1 MiB"),
];

fn letters(count: usize) -> String {
    "a".repeat(count)
}

fn each(count: usize, between: &str, make: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(make)).join(between)
}

fn bare(words: String) -> Trial {
    (words, String::new())
}

fn shell(line: String) -> Trial {
    ("shell lobby".into(), line + "\n")
}

fn define(properties: String) -> Trial {
    shell(format!(r#"define my:type {{"properties":{{{properties}}}}}"#))
}

fn animate(channels: usize, key: &str, width: usize) -> Trial {
    let channel = json!({"target": "/moved", "key": key, "times": [0], "values": vec![0; width]});
    shell(format!("mk /moved\nanimate /{key} {}", json!(vec![channel; channels])))
}

fn play(recording: String) -> Trial {
    ("play lobby file --at /played --speed max".into(), recording)
}

fn load(scene: String) -> Trial {
    ("load lobby file --load-limit 1".into(), scene)
}

fn skeleton(joints: usize, is_chain: bool) -> String {
    let joint = |at| format!("JOINT j{at}\n{{\nOFFSET 0 1 0\nCHANNELS 1 Xrotation\n");
    let (between, ends) = if is_chain { ("", joints) } else { ("}\n", 2) };
    let (tree, ends) = (each(joints - 1, between, joint), "}\n".repeat(ends));
    let motion = format!("MOTION\nFrames: 1\nFrame Time: 1\n{}\n", "0 ".repeat(joints));
    format!("HIERARCHY\nROOT r\n{{\nOFFSET 0 0 0\nCHANNELS 1 Xrotation\n{tree}{ends}{motion}")
}

fn capped(user: &User, cap: &str, (words, text): Trial) -> Ended {
    user.save("file", &text);
    let mut command = user.desk.command("prlimit");
    command.arg(cap).arg(&*DIVE).args(words.split(' ')).current_dir(&user.home);
    command.env("XDG_CONFIG_HOME", user.home.path()).env("MALLOC_ARENA_MAX", "1");
    command.stdin(fs::File::open(user.home.path().join("file")).unwrap());
    Running::new(command.stdout(Stdio::piped()).stderr(Stdio::piped())).wait()
}

#[test]
fn a_limit_can_be_reached_and_is_named_when_it_is_passed() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    for &(figure, trial, refusal) in LIMITS {
        let [at, past] = [figure, figure + 1].map(|size| capped(&user, CAP, trial(size)));
        assert_eq!(at.code, Some(0), "{refusal}: {:.500}", at.errors);
        assert!(matches!(past.code, Some(1 | 2)), "{refusal}: {:?}", past.code);
        assert!(past.errors.contains(refusal), "{refusal}: {:.500}", past.errors);
    }
}

#[test]
fn a_value_far_past_a_limit_is_refused_unparsed() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let deep = shell(format!("set / k {}{}", "[".repeat(999), "]".repeat(999)));
    capped(&user, CAP, deep).assert_failed("32 deep");
    // Parsed, its list would take 256 MiB.
    let long = shell(format!("set / k [{}0]", "0.5,".repeat(7_500_000)));
    capped(&user, "--as=350000000", long).assert_failed("64 MiB");
}

#[test]
fn a_world_file_is_parsed_a_little_at_a_time() {
    // Parsed at once, it would take 500 MB. Its last line is wrong, so that it is only read.
    let scene = each(200_000, "", |at| format!("['/{at}']\nk = 1\n")) + "['/z']\nposition = 1";
    let trial = ("load lobby file".into(), scene);
    capped(&User::new(0), "--as=450000000", trial).assert_failed("line 400002: position");
}
