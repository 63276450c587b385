//! What released machines have sent, byte for byte. A folder is a version of the protocol, and its
//! files never change: firmware in the field still sends them.

mod bodies;
mod manual;
mod peer;
mod tracker;

use std::fs;
use std::path::Path;

/// The lines of a fixture. `RECORD_WIRE` makes one that is missing from `today`, and replaces none.
fn frozen(name: &str, today: &[String]) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sim/golden/1").join(name);
    if !path.exists() && std::env::var_os("RECORD_WIRE").is_some() {
        fs::write(&path, today.join("\n") + "\n").unwrap();
    }
    fs::read_to_string(path).unwrap().lines().map(String::from).collect()
}
