//! bevy_replicon as a contender: its server writes, and its client receives.
//!
//! Each app has only the plugins that replication needs. Without bevy's `multi_threaded` feature,
//! every schedule uses the single-threaded executor.

use anyhow::{Result, ensure};
use bevy::ecs::message::MessageCursor;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use bevy_replicon::client::confirm_history::EntityReplicated;
use bevy_replicon::prelude::*;
use serde::{Deserialize, Serialize};
use trials::{Meter, Pair, Precision, Seen};

trials::contender!(Replicon);

/// One component, which is cheaper to replicate than two, and smaller than `Transform`.
#[derive(Component, Serialize, Deserialize)]
struct Pose(trials::Pose);

/// Smaller than bevy's own `Name`, and not hashed.
#[derive(Component, Serialize, Deserialize)]
struct Name(Box<str>);

struct Replicon {
    server: App,
    client: App,
    /// The server's entities, in the scene's order.
    entities: Vec<Entity>,
    /// The server's entity for the client.
    connection: Entity,
    poses: QueryState<&'static mut Pose>,
    events: MessageCursor<EntityReplicated>,
}

fn app(role: impl Plugin) -> App {
    let shared = RepliconSharedPlugin { auth_method: AuthMethod::None };
    let mut app = App::new();
    app.add_plugins((TimePlugin, StatesPlugin, shared, role))
        // Bevy frees old events at fixed steps, so each frame is one of those.
        .insert_resource(TimeUpdateStrategy::FixedTimesteps(1))
        .replicate::<Pose>()
        // These never change here, and this spares the server from looking.
        .replicate_once::<Name>()
        .replicate_once::<ChildOf>()
        .finish();
    app
}

impl Replicon {
    /// Runs a frame of each app, and returns how many entities the client announced.
    fn frame(&mut self, meter: &mut Meter) -> usize {
        meter.writer.charge(|| self.server.update());
        let (mut server, mut client) = self.mailboxes();
        for (_, channel, message) in server.drain_sent() {
            meter.count_message(message.len());
            client.insert_received(channel, message);
        }

        let announced = meter.receiver.charge(|| {
            self.client.update();
            let events = self.events.read(self.client.world().resource());
            events.map(std::hint::black_box).count()
        });
        let connection = self.connection;
        let (mut server, mut client) = self.mailboxes();
        for (channel, message) in client.drain_sent() {
            meter.count_message(message.len());
            server.insert_received(connection, channel, message);
        }
        announced
    }

    fn mailboxes(&mut self) -> (Mut<'_, ServerMessages>, Mut<'_, ClientMessages>) {
        (self.server.world_mut().resource_mut(), self.client.world_mut().resource_mut())
    }
}

impl Pair for Replicon {
    type Id = Entity;

    fn new(scene: &trials::Scene, precision: Precision) -> Result<Self> {
        ensure!(precision == Precision::Exact, "bevy_replicon does not round poses");
        let mut server = app(ServerPlugin::new(PostUpdate));
        let mut client = app(ClientPlugin);
        let world = server.world_mut();
        let mut entities = Vec::new();
        for entity in &scene.entities {
            let name = Name(entity.name.as_str().into());
            let mut spawned = world.spawn((Replicated, name, Pose(entity.pose)));
            if let Some(parent) = entity.parent {
                spawned.insert(ChildOf(entities[parent]));
            }
            entities.push(spawned.id());
        }
        let poses = world.query();
        world.insert_resource(NextState::Pending(ServerState::Running));
        client.insert_resource(NextState::Pending(ClientState::Connected));
        // The first frame builds the schedules, which is no part of catching up.
        server.update();
        client.update();
        Ok(Self {
            server,
            client,
            entities,
            connection: Entity::PLACEHOLDER,
            poses,
            events: MessageCursor::default(),
        })
    }

    fn join(&mut self, meter: &mut Meter) -> Result<()> {
        let client = ConnectedClient { max_size: 1200 };
        let world = self.server.world_mut();
        self.connection = meter.writer.charge(|| world.spawn(client).id());
        self.frame(meter);
        Ok(())
    }

    fn play(&mut self, updates: &[trials::Update], meter: &mut Meter) -> Result<usize> {
        meter.writer.charge(|| {
            let mut poses = self.poses.query_mut(self.server.world_mut());
            for update in updates {
                poses.get_mut(self.entities[update.entity])?.0 = update.pose;
            }
            anyhow::Ok(())
        })?;
        Ok(self.frame(meter))
    }

    fn read(&mut self, mut visit: impl FnMut(Seen<'_, Entity>)) {
        let world = self.client.world_mut();
        let mut entities = world.query::<(Entity, Option<&ChildOf>, &Name, &Pose)>();
        entities.iter(world).for_each(|(id, parent, name, pose)| {
            visit(Seen {
                id,
                parent: parent.map(ChildOf::parent),
                name: &name.0,
                pose: pose.0.widen(),
            });
        });
    }

    fn into_receiver(self) -> impl Sized {
        self.client
    }
}
