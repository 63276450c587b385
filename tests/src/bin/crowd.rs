//! Measures what a peer costs in a crowd: `crowd PEERS [flat]`, where `flat` goes without groups.

use std::process::ExitCode;
use std::time::Instant;

use dive_tests::sim::crowd::{Crowd, memory_of, memory_of_a_stub};
use dive_tests::sim::secs;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let (Some(Ok(peers @ 2..)), None | Some("flat")) =
        (words.first().map(|word| word.parse()), words.get(1).map(String::as_str))
    else {
        eprintln!("usage: crowd PEERS [flat]");
        return ExitCode::FAILURE;
    };
    let start = Instant::now();
    let mut crowd = Crowd::gather(peers, words.len() == 1);
    let cost = crowd.measure(secs(30));
    let converged = crowd.converge();
    let (hosts, in_stubs) = (crowd.sim.hosts(), cost.stubs * memory_of_a_stub());
    let memory = memory_of(&mut crowd.sim, &hosts) / peers as f64;
    println!("peers            {peers}");
    println!("joining          {:.0} B received", cost.joining);
    println!("steady           {:.0} B/s received", cost.steady);
    println!("memory           {:.0} B, and {in_stubs:.0} B in stubs", memory - in_stubs);
    println!("avatars in view  {:.1}", cost.in_view);
    println!("stubs in view    {:.1}", cost.stubs);
    println!("run time         {:.1} s", start.elapsed().as_secs_f64());
    println!("converged        {}", converged.as_ref().map_or_else(|why| why.as_str(), |()| "yes"));
    ExitCode::from(u8::from(converged.is_err()))
}
