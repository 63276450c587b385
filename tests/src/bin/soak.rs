//! `soak DIVE SECONDS`: runs the command on real sockets under churn, kills and loss, and fails if
//! the memory or the descriptors of what stays keep growing. It needs root.

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("the soak needs Linux's network namespaces");
}

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    let words = Vec::from_iter(std::env::args().skip(1));
    let (Some(Ok(dive)), Some(Ok(seconds @ 40..))) =
        (words.first().map(std::fs::canonicalize), words.get(1).map(|word| word.parse()))
    else {
        eprintln!("usage: soak DIVE SECONDS, with the path of dive and at least 40 seconds");
        return std::process::ExitCode::FAILURE;
    };
    u8::from(!dive_tests::lab::soak::run(&dive, std::time::Duration::from_secs(seconds))).into()
}
