//! Moves entities for a page of the viewer, which `viewer/bench/frames.js` opens and times. That
//! prints the result. The harness runs this in a network namespace of its own.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench_libdive::{build, ticket, to_pose};
use dive_std::{Host, Options};
use dive_view::{Files, Viewer, with_token};
use trials::viewer::{RATE, Trial};
use trials::{Order, Scene};

const VIEWER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer");

fn main() -> Result<()> {
    let request = std::env::args().nth(1).context("no trial was given")?;
    let Trial { entities, shapes } = serde_json::from_str(&request).context("unknown trial")?;
    let folder = Path::new(VIEWER);
    let mut viewer = Viewer::listen("127.0.0.1:0", Files::read(&folder.join("dist"))?)?;
    let mut options = Options::default();
    options.interface = "127.0.0.1".parse()?;
    let mut host = Host::join(with_token(ticket()?)?, options.clone())?;
    let mut scene = Scene::tree(entities);
    let ids = build(&mut host.edit(), &scene)?;
    for &id in ids.iter().filter(|_| shapes) {
        host.edit().add_type(id, "a3dl:object3D.sphere")?;
    }
    viewer.open(&host, &options)?;

    let mut node = Command::new("node");
    node.arg(folder.join("bench/frames.js")).args([viewer.url(), entities.to_string()]);
    let mut page = node.spawn().context("cannot run node")?;
    let mut due = Instant::now();
    let status = loop {
        if let Some(status) = page.try_wait()? {
            break status;
        }
        let frame = scene.next_frame(Order::Ordered);
        host.edit().set_poses(frame.iter().map(|it| (ids[it.entity], to_pose(it.pose))))?;
        due = Instant::now().max(due + Duration::from_secs(1) / RATE);
        host.run_until(due.saturating_duration_since(Instant::now()), |_| false)?;
        viewer.attend(&mut host)?;
    };
    host.abandon();
    ensure!(status.success(), "the page failed");
    Ok(())
}
