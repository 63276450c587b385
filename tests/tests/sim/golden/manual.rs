//! The worked example of docs/protocol.md, which a second implementation starts from.

use dive_core::WorldTime;
use dive_core::wire::{Header, Origin, Record, WorldTag, Write, read_records};

const PAGE: &str = include_str!("../../../../docs/protocol.md");

/// The bytes of each block, whose comments begin after three spaces.
fn datagrams() -> Vec<Vec<u8>> {
    let blocks = PAGE.split_once("\n## Examples").unwrap().1.split("```text").skip(1);
    let digits = |line: &'static str| line.trim().split("   ").next().unwrap().split_whitespace();
    let read = |block: &'static str| {
        let lines = block.split_once("```").unwrap().0.lines();
        hex::decode(String::from_iter(lines.flat_map(digits))).unwrap()
    };
    blocks.map(read).collect()
}

#[test]
fn the_protocols_example_reads_as_it_says() {
    let [open, sealed] = datagrams().try_into().unwrap();
    let header = Header::read(&open).unwrap();
    assert_eq!(header.world, WorldTag(0xd93e_f21e));
    assert_eq!(header.sender.0, 0x273c_acee_a110_6962);
    assert_eq!(Header::read(&sealed).unwrap().sender, header.sender);
    assert_eq!(sealed.len(), open.len() + 12);

    let origin = Origin { sender: header.sender, time: WorldTime::from_micros(2_000_000) };
    let mut written = Vec::new();
    let note = |record| match record {
        Record::Write(Write { id, change, .. }) => written.push((id, format!("{change:?}"))),
        other => panic!("{other:?}"),
    };
    read_records(&open[header.size()..], origin, note).unwrap();
    assert_eq!(written.len(), 3);
    for ((id, change), part) in written.iter().zip(["ball", &1.5f32.to_bits().to_string(), "mass"])
    {
        assert_eq!(id.to_string(), "673caceea110696200000000");
        assert!(change.contains(part), "{change}");
    }
}
