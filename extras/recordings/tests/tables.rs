//! TUM text and CSV, clean and as people save them.

use std::path::Path;
use std::time::Duration;

use dive_recordings::{Error, Format, MAX_LINE, Recording, Sample};
use glam::{DVec3, Quat};

const ROWS: &str = "10.5 1.3563 -0.6305 2 0.1 0.2 -0.3 0.9\n10.75 1.25 0.5 3 0 0 0 2\n";
const HEADER: &str = "time x y z qx qy qz qw\n";

fn csv() -> String {
    format!("{HEADER}{ROWS}").replace(' ', ",")
}

#[track_caller]
fn read(text: &str, format: Format) -> Vec<(Duration, Sample)> {
    let recording = Recording::parse(text.as_bytes(), format);
    let recording = recording.unwrap_or_else(|error| panic!("{error} in {text:?}"));
    let frames = recording.frames();
    frames.flat_map(|frame| frame.samples().map(move |sample| (frame.time, sample))).collect()
}

#[track_caller]
fn assert_refused(text: &str, format: Format, message: &str) {
    let error = Recording::parse(text.as_bytes(), format).unwrap_err();
    assert!(error.to_string().starts_with(message), "{error}");
}

#[test]
fn values_stay_as_in_the_file() {
    let sample = |position, rotation| Sample {
        position: Some(DVec3::from_array(position)),
        rotation: Some(Quat::from_array(rotation)),
    };
    let first = sample([1.3563, -0.6305, 2.0], [0.1, 0.2, -0.3, 0.9]);
    let second = sample([1.25, 0.5, 3.0], [0.0, 0.0, 0.0, 2.0]);
    let expected = [(Duration::ZERO, first), (Duration::from_millis(250), second)];
    assert_eq!(read(ROWS, Format::Tum), expected);
    assert_eq!(read(&csv(), Format::Csv), expected);
}

#[test]
fn tum_as_people_save_it() {
    for text in [
        ROWS.replace('\n', "\r\n"),
        ROWS.replace('\n', "\r"),
        ROWS.replace('\n', " \n\n# a note\n"),
        ROWS.replace(' ', "\t"),
        ROWS.replace(' ', " \t  "),
        ROWS.replace(' ', ", "),
        ROWS.replace('.', ","),
        ROWS.replace('-', "\u{2212}"),
        ROWS.trim_end().to_owned(),
        format!("\u{feff}{ROWS}"),
        format!("# timestamp tx ty tz qx qy qz qw\n{ROWS}"),
        format!("# time in seconds and x y z in metres\n{ROWS}"),
        format!("Run 7\n{HEADER}{ROWS}"),
    ] {
        assert_eq!(read(&text, Format::Tum), read(ROWS, Format::Tum), "{text:?}");
    }
}

#[test]
fn csv_as_people_save_it() {
    let rows = ROWS.replace(' ', ",");
    let quote = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\"").replace('.', ","));
    for text in [
        csv().to_uppercase(),
        csv().replace(',', "\t"),
        csv().replace(',', ";").replace('.', ","),
        csv().replace('\n', ",,\r\n,,,,,,,,,\r\n"),
        csv().lines().map(quote).collect(),
        format!("\u{feff}sep=,\nx, y and z of the camera\n\n{}", csv()),
        format!("Time (s),Pos X [m],posY,z_m,Rot.X,quat_y,Q Z,orientation.w\n{rows}"),
        format!("#timestamp,p_RS_R_x,p_RS_R_y,p_RS_R_z,q_RS_x,q_RS_y,q_RS_z,q_RS_w\n{rows}"),
        "qw,qx,qy,qz,note,t_ms,z,y,x\n\
         0.9,0.1,0.2,-0.3,\"a, b\",10500,2,-0.6305,1.3563\n2,0,0,0,,10750,3,0.5,1.25"
            .to_owned(),
    ] {
        assert_eq!(read(&text, Format::Csv), read(ROWS, Format::Tum), "{text:?}");
    }
}

#[test]
fn utf16_with_a_byte_order_mark() {
    let text = format!("\u{feff}{}", csv());
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = Recording::parse(csv().as_bytes(), Format::Csv).unwrap();
    assert_eq!(Recording::parse(&bytes, Format::Csv).unwrap(), clean);
}

#[test]
fn a_header_in_a_comment_sets_the_order_and_the_unit() {
    let text = "# columns: time [ns] x y z qw qx qy qz\n0 1 2 3 4 5 6 7\n5e8 1 2 3 4 5 6 7";
    let (time, sample) = read(text, Format::Tum)[1];
    assert_eq!(time, Duration::from_millis(500));
    assert_eq!(sample.rotation, Some(Quat::from_xyzw(5.0, 6.0, 7.0, 4.0)));
}

#[test]
fn positions_or_rotations_alone() {
    let position = Sample { position: Some(DVec3::new(1.0, 2.0, 3.0)), rotation: None };
    assert_eq!(read("0 1 2 3", Format::Tum)[0].1, position);
    assert_eq!(read("t,x,y,z\n0,1,2,3", Format::Csv)[0].1, position);
    let (_, sample) = read("t,qx,qy,qz,qw\n0,0,0,0,1", Format::Csv)[0];
    assert_eq!((sample.position, sample.rotation), (None, Some(Quat::IDENTITY)));
}

#[test]
fn unread_columns_are_reported() {
    let recording = Recording::parse(b"t,x,y,z,yaw\n0,1,2,3,90", Format::Csv).unwrap();
    assert_eq!(recording.ignored_columns(), ["yaw"]);
}

#[test]
fn a_time_may_repeat() {
    assert_eq!(read("1 0 0 0\n1 0 0 1", Format::Tum).len(), 2);
}

#[test]
fn a_bad_row_is_named_with_its_cause() {
    for (row, cause) in [
        ("11 NaN 0 0 0 0 0 1", "x is \"NaN\"; NaN and infinity"),
        ("11 0 -inf 0 0 0 0 1", "y is \"-inf\"; NaN and infinity"),
        ("11 0 0 1e999 0 0 0 1", "z is \"1e999\"; NaN and infinity"),
        ("11 0 0 0 0 0 0 0", "the quaternion is zero"),
        ("11 0 0 0 1e-60 0 0 0", "the quaternion is zero"),
        ("11 0 0 0 1e60 0 0 0", "the quaternion is too large"),
        ("9 0 0 0 0 0 0 1", "time runs backwards, from 10.75 to 9"),
        ("1.4e18 0 0 0 0 0 0 1", "the time 1.4e18 is too large"),
        ("11 0 0 0 0 0 1", "expected 8 columns, as on line 1, but found 7"),
        ("11 0 0 0 0 0 0 1 2", "expected 8 columns, as on line 1, but found 9"),
        ("11 0 0 0 \x1b[2J 0 0 1", "qx is \"\\u{1b}[2J\", which is not"),
        ("#VALUE! 0 0 0 0 0 0 1", "time is \"#VALUE!\""),
    ] {
        let message = format!("line 5: {cause}");
        assert_refused(&format!("{ROWS}\r\n# note\n{row}"), Format::Tum, &message);
        let text = format!("{}\r\n{}", csv(), row.replace(' ', ","));
        assert_refused(&text, Format::Csv, &message);
    }
}

#[test]
fn a_bad_first_row_is_not_taken_for_a_title() {
    let text = format!("# note\noops\n{ROWS}");
    assert_refused(&text, Format::Tum, "line 2: expected 8 columns");
    let text = format!("# {HEADER}1 2 3 4\n{ROWS}");
    assert_refused(&text, Format::Tum, "line 2: expected 8 columns");
}

#[test]
fn ambiguity_is_refused() {
    for (text, message) in [
        ("0,1,2,3,0,0,0,1", "line 1: expected a header"),
        ("x,y,z\n1,2,3", "line 1: the header has no column for time"),
        ("t,x,y,z,rx,ry,rz\n", "line 1: the header has no column for qw"),
        ("t,x,y,z,w\n", "line 1: the header has no column for qx"),
        ("t,x,y,z,q0,q1,q2,q3\n", "line 1: \"q0\" does not say"),
        ("t,x,y,z,tx\n", "line 1: the columns \"x\" and \"tx\" both"),
        ("t [min],x,y,z\n", "line 1: the time column \"t [min]\""),
        ("t;x;y;z\n0;1;2;3\n1;1,250;2;3", "line 3: the comma in \"1,250\""),
        ("t;x;y;z\n0,5;1.250;2;3", "line 2: \"1.250\" has another decimal"),
        ("t,x,y,z\n0,1,,3", "line 2: y is empty"),
    ] {
        assert_refused(text, Format::Csv, message);
    }
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let text = "t,x,y,z,note\n0,1,2,3,\"open\n1,1,2,3,shut";
    assert_eq!(read(text, Format::Csv).len(), 2);
}

#[test]
fn nothing_to_play_and_too_much() {
    for text in ["", "# only a note\n", HEADER] {
        let result = Recording::parse(text.as_bytes(), Format::Tum);
        assert!(matches!(result, Err(Error::Empty)), "{text:?}");
    }
    let text = "1 ".repeat(MAX_LINE);
    assert_refused(&text, Format::Tum, "line 1: the line is longer");
}

#[test]
fn extensions_in_any_case() {
    let formats = ["a.BVH", "a.Csv", "a.txt", "a"].map(|name| Format::of(Path::new(name)));
    assert_eq!(formats, [Format::Bvh, Format::Csv, Format::Tum, Format::Tum]);
}

#[test]
fn a_unit_in_the_header_is_converted_once() {
    let metres = read("t,x,y,z\n0,1,2,3", Format::Csv);
    for header in ["t,x (mm),y (mm),z (mm)", "t,x_mm,y_mm,z_mm", "t,Pos X [Millimeters],y,z"] {
        let text = format!("{header}\n0,1000,2000,3000");
        assert_eq!(read(&text, Format::Csv), metres, "{header}");
        let file = Recording::parse(text.as_bytes(), Format::Csv).unwrap();
        let convert = |words: &str| file.clone().convert(&words.parse().unwrap());
        assert_eq!(convert("mm").unwrap(), file);
        assert!(matches!(convert("cm"), Err(Error::Unit)));
    }
    for (header, culprit) in [("t,x_mm,y_cm,z_m", "y_cm"), ("t,x (px),y,z", "x (px)")] {
        let message = format!("line 1: the column {culprit:?} has an unknown unit");
        assert_refused(&format!("{header}\n0,1,2,3"), Format::Csv, &message);
    }
}
