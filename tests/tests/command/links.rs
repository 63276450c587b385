//! Links and types between commands.

use super::*;

#[test]
fn links_reach_other_peers_move_followers_and_survive_a_dump() {
    let user = User::new(5);
    let _peer = user.start("peer lobby");
    let script = "mk /ball a3dl:object3D.sphere\nmk /wand\nmk /shelf\nln /shelf toy /ball\n\
        ln /shelf '' /shelf 0\nln /shelf far vop://far.example/moon\nln /ball position /wand\n";
    user.pipe("shell lobby", script).output();
    assert_eq!(user.run("parents lobby /ball"), ["/", "/shelf"]);
    assert_eq!(user.run("find lobby a3dl:object3D"), ["/ball"]);
    let listed = user.run("links lobby /shelf");
    assert_eq!(listed[1..], ["toy -> /ball", "far -> vop://far.example/moon (remote)"]);

    let watch = user.start("watch lobby --json /shelf/toy");
    assert_eq!(watch.next_json()["path"], "/ball");
    user.run("set lobby /wand position [1,2,3]");
    assert_eq!(watch.next_json()["position"], json!([1.0, 2.0, 3.0]));
    assert_eq!(user.run("get lobby /shelf/toy/position"), ["[1.0,2.0,3.0]"]);
    user.run("set lobby /ball radius big");
    user.pipe("check lobby /ball", "").assert_failed("\"radius\" to be number(0..)");

    user.save("saved", &user.run("dump lobby").join("\n"));
    let _copy = user.start("peer other --load saved");
    assert_eq!(user.run("links other /shelf"), listed);
    assert_eq!(user.run("get other /shelf/toy/position"), ["[1.0,2.0,3.0]"]);
    user.run("load lobby saved");
    assert_eq!(user.run("links lobby /shelf"), listed);
}
