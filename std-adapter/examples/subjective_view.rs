//! A subjective view: a branch of the world that only some peers see.
//!
//! A teacher and a pupil share a classroom. The answers hang under an entity that carries a
//! light-weight group, which the pupil has not joined. To the pupil that entity is a stub, until
//! it is time to mark the work. A group is a choice of what to see and not a secret: any peer of
//! the world may join it.
//!
//! Run it with `cargo run -p dive-std --example subjective_view`. It uses only 127.0.0.1.

use std::error::Error;
use std::time::Duration;

use dive_std::{Config, GroupId, Host, Options, Relay, Ticket};

const PATIENCE: Duration = Duration::from_secs(10);

fn main() -> Result<(), Box<dyn Error>> {
    let relay = Relay::start(0.0, 1)?;
    let (ticket, options) = (Ticket::open("school")?, Options::relay(relay.address()));

    // Everything under /classroom/answers travels on the group "marking".
    let mut teacher = Host::join(ticket.clone(), options.clone())?;
    let mut editor = teacher.edit();
    editor.ensure_path("/classroom/question")?;
    let answers = editor.ensure_path("/classroom/answers")?;
    editor.set_group(answers, "marking", None)?;
    editor.create(answers, "forty-two")?;
    teacher.catch_up(PATIENCE)?;

    // A peer joins every group unless it says otherwise.
    let mut config = Config::new(ticket);
    config.all_groups = false;
    let mut pupil = Host::start(config, options)?;
    settle(&mut teacher, &mut pupil)?;
    assert_eq!(look("the teacher", &teacher), "question answers forty-two");
    assert_eq!(look("the pupil", &pupil), "question answers(stub)");

    pupil.join_group(GroupId::named("marking"));
    settle(&mut teacher, &mut pupil)?;
    assert_eq!(look("having joined, the pupil", &pupil), "question answers forty-two");

    pupil.leave_group(GroupId::named("marking"));
    assert_eq!(look("having left, the pupil", &pupil), "question answers(stub)");

    // Nobody stays to be told of their leaving.
    pupil.abandon();
    teacher.abandon();
    Ok(())
}

/// Polls both peers, since they share this thread, until the pupil has caught up in its groups.
fn settle(teacher: &mut Host, pupil: &mut Host) -> Result<(), dive_std::Error> {
    let turn = Duration::from_millis(5);
    for _ in 0..PATIENCE.div_duration_f32(turn) as u32 {
        teacher.poll(Duration::ZERO)?;
        if pupil.run_until(turn, |peer| peer.status().is_settled() && peer.is_settled())? {
            return Ok(());
        }
    }
    Err(dive_std::Error::CatchUpTimedOut)
}

/// Prints and returns what a peer sees in the classroom.
fn look(who: &str, host: &Host) -> String {
    let inside =
        host.world().find("/classroom").into_iter().flat_map(|room| room.subtree().skip(1));
    let names = inside.map(|e| format!("{}{}", e.name(), if e.is_stub() { "(stub)" } else { "" }));
    let view = names.collect::<Vec<_>>().join(" ");
    println!("{who} sees: {view}");
    view
}

#[test]
fn each_peer_sees_the_branches_that_it_has_joined() {
    main().unwrap();
}
