//! Listeners, on one peer, to what another writes.

use dive_core::{Editor, EventKinds, EventSource, ListenerId, Listeners, Scope, World};

use super::*;

/// Two peers, of which the second is listened to.
struct Pair(Sim);

impl EventSource for Pair {
    fn world(&self) -> &World {
        self.0.world(1)
    }

    fn next_event(&mut self) -> Option<Event> {
        self.0.next_event(1)
    }
}

struct Bench {
    pair: Pair,
    listeners: Listeners<'static, Pair>,
    heard: Rc<RefCell<Vec<(&'static str, Event)>>>,
}

impl Bench {
    /// Gives `/room`, `/room/table`, `/room/table/cup` and `/hall`.
    fn new() -> (Self, [EntityId; 4]) {
        let (pair, listeners, heard) =
            (Pair(Sim::with_peers(1, 2)), Listeners::default(), Rc::default());
        let mut bench = Self { pair, listeners, heard };
        let paths = ["/room", "/room/table", "/room/table/cup", "/hall"];
        let ids = paths.map(|path| bench.edit().ensure_path(path).unwrap());
        bench.told();
        (bench, ids)
    }

    fn edit(&mut self) -> Editor<'_> {
        self.pair.0.edit(0)
    }

    fn listen(&mut self, label: &'static str, scope: Scope, kinds: EventKinds) -> ListenerId {
        let heard = Rc::clone(&self.heard);
        self.listeners.add(&self.pair, scope, kinds, move |_, event, _| {
            heard.borrow_mut().push((label, event.clone()))
        })
    }

    fn told(&mut self) -> Vec<(&'static str, Event)> {
        self.pair.0.run_for(ms(50));
        self.listeners.dispatch(&mut self.pair);
        self.heard.take()
    }
}

#[test]
fn a_child_listener_hears_children_come_and_go_and_no_grandchild() {
    let (mut bench, [room, table, cup, hall]) = Bench::new();
    bench.listen("child", Scope::Children(room), EventKinds::TREE);
    let lamp = bench.edit().create(room, "lamp").unwrap();
    bench.edit().create(table, "plate").unwrap();
    bench.edit().move_to(room, EntityId::ROOT, "study").unwrap();
    assert_eq!(bench.told(), [("child", Event::Added(lamp))]);
    for (parent, expected) in [(room, 1), (hall, 1), (table, 0)] {
        bench.edit().move_to(cup, parent, "cup").unwrap();
        assert_eq!(bench.told(), vec![("child", Event::Moved(cup)); expected]);
    }
    bench.edit().destroy(table).unwrap();
    assert_eq!(bench.told(), [("child", Event::Removed(table))]);
}

#[test]
fn parent_and_link_listeners_hear_each_end() {
    let (mut bench, [room, _, cup, hall]) = Bench::new();
    bench.listen("parent", Scope::Entity(cup), EventKinds::MOVED | EventKinds::LINKED_TO);
    bench.listen("link", Scope::Entity(hall), EventKinds::LINKED);
    let both = [("link", Event::Linked(hall)), ("parent", Event::LinkedTo(cup))];
    let link = bench.edit().link(hall, "prize", cup).unwrap();
    assert_eq!(bench.told(), both);
    bench.edit().move_to(cup, room, "cup").unwrap();
    assert_eq!(bench.told(), [("parent", Event::Moved(cup))]);
    bench.edit().relink(hall, link, "prize", room).unwrap();
    assert_eq!(bench.told(), both);
    bench.edit().unlink(hall, link).unwrap();
    assert_eq!(bench.told(), both[..1]);
}

#[test]
fn a_subtree_listener_hears_types_properties_and_links_until_they_leave() {
    let (mut bench, [room, table, cup, hall]) = Bench::new();
    bench.listen("room", Scope::Subtree(room), EventKinds::all());
    let change = |bench: &mut Bench| {
        bench.edit().add_type(cup, "china").unwrap();
        bench.edit().set_property(cup, "full", &true.into()).unwrap();
        bench.edit().link(cup, "from", hall).unwrap();
        Vec::from_iter(bench.told().iter().map(|(_, event)| event.kind()))
    };
    assert_eq!(change(&mut bench), [EventKinds::TYPED, EventKinds::PROPERTY, EventKinds::LINKED]);
    bench.edit().move_to(table, hall, "table").unwrap();
    assert_eq!(bench.told(), [("room", Event::Moved(table))]);
    assert_eq!(change(&mut bench), []);
}

#[test]
fn listeners_hear_of_the_grabs_in_their_scopes() {
    let (mut bench, [room, table, cup, hall]) = Bench::new();
    bench.listen("entity", Scope::Entity(cup), EventKinds::GRABBED);
    bench.listen("children", Scope::Children(table), EventKinds::GRABBED);
    bench.listen("subtree", Scope::Subtree(room), EventKinds::GRABBED);
    bench.listen("elsewhere", Scope::Subtree(hall), EventKinds::all());
    let all = ["entity", "children", "subtree"].map(|label| (label, Event::Grabbed(cup)));
    bench.edit().own(cup).unwrap();
    assert_eq!(bench.told(), all);
    bench.edit().release(cup);
    assert_eq!(bench.told(), all);
}

#[test]
fn a_listener_may_write_and_add_and_remove_listeners() {
    let (mut bench, [room, _, cup, hall]) = Bench::new();
    let heard = Rc::clone(&bench.heard);
    bench.listeners.add(&bench.pair, Scope::Entity(cup), EventKinds::POSED, move |pair, _, all| {
        pair.0.edit(1).set_position(hall, DVec3::Y).unwrap();
        assert!(all.dispatch(pair) && all.remove(ListenerId(1)) && all.remove(ListenerId(2)));
        let heard = Rc::clone(&heard);
        all.add(pair, Scope::Subtree(EntityId::ROOT), EventKinds::POSED, move |_, event, _| {
            heard.borrow_mut().push(("new", event.clone()))
        });
    });
    bench.listen("removed", Scope::Entity(cup), EventKinds::POSED);
    for id in [cup, room] {
        bench.edit().set_position(id, DVec3::X).unwrap();
    }
    assert_eq!(bench.told(), []);
    assert_eq!(bench.told(), [("new", Event::Posed(hall))]);
}

#[test]
fn events_taken_some_other_way_leave_the_scopes_right() {
    let (mut bench, [room, table, cup, hall]) = Bench::new();
    bench.listen("room", Scope::Subtree(room), EventKinds::POSED);
    bench.edit().move_to(table, hall, "table").unwrap();
    bench.pair.0.run_for(ms(50));
    assert_eq!(events(&mut bench.pair.0, 1), [Event::Moved(table)]);
    bench.edit().move_to(room, cup, "room").unwrap();
    for id in [cup, room] {
        bench.edit().set_position(id, DVec3::X).unwrap();
    }
    assert_eq!(bench.told(), [("room", Event::Posed(room))]);
}
