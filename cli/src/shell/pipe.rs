//! Input from a pipe or a file.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, ensure};

use super::{Request, Requests};

/// Room for the largest value, in base64 or with many escapes.
const MAX_LINE: u64 = 256 << 20;

/// Passes on as many whole lines at a time as have arrived.
pub(super) fn read(requests: &Requests) -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, io::stdin());
    loop {
        let mut lines = Vec::new();
        let mut line = input.by_ref().take(MAX_LINE + 1);
        line.read_until(b'\n', &mut lines)?;
        ensure!(
            line.limit() > 0 || lines.ends_with(b"\n"),
            "a line is longer than the limit of {} MiB",
            MAX_LINE >> 20
        );

        let buffer = input.buffer();
        let whole = buffer.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        lines.extend_from_slice(&buffer[..whole]);
        input.consume(whole);
        if lines.is_empty() || requests.send(Request::Run(lines)).is_none() {
            return Ok(());
        }
    }
}
