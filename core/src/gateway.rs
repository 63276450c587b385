//! Gateways: entities that lead to other worlds.

use alloc::string::String;
use alloc::vec::Vec;

use crate::ticket::refuse_secret;
use crate::{Editor, Entity, EntityId, Error, Ticket, TicketError, Value};

/// Where a gateway leads. Any member of its world may have written that, so it is a claim: it holds
/// no key, and nothing acts on it unless the application follows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateway {
    /// Only the name and the proxies.
    place: Ticket,
    /// Whether the world is said to be open.
    pub is_open: bool,
    /// The path of the entity to arrive at.
    pub at: Option<String>,
}

/// Why an entity is no gateway, or one cannot be followed. It never quotes what the entity holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GatewayError {
    /// The entity lacks the type.
    #[error("it is not a gateway: it lacks the type {}", Gateway::TYPE)]
    NotOne,
    /// A property is missing, or holds another kind of value.
    #[error("a gateway's {0} must be {1}")]
    Property(&'static str, &'static str),
    /// The world's name is not allowed.
    #[error("a gateway holds a world's name, and never a ticket or a key: {0}")]
    Name(TicketError),
    /// A proxy is not a host and a port, or there are too many.
    #[error("a gateway's via names up to 8 proxies, each as HOST:PORT")]
    Proxy,
    /// It leads to an open world, and the user has not agreed to that.
    #[error("it leads to an open world, which anyone on the network can read and write")]
    Open,
    /// The ticket that was supplied is for another world.
    #[error("the ticket is for another world than the gateway leads to")]
    OtherWorld,
}

impl Gateway {
    /// The type that makes an entity a gateway.
    pub const TYPE: &str = "a3dl:gateway";

    /// A gateway to the sealed world called `world`.
    pub fn new(world: &str) -> Result<Self, GatewayError> {
        Ok(Self {
            place: Ticket::open(world).map_err(GatewayError::Name)?,
            is_open: false,
            at: None,
        })
    }

    /// The same gateway, naming one more of that world's proxies as `HOST:PORT`.
    pub fn with_proxy(self, proxy: &str) -> Result<Self, GatewayError> {
        Ok(Self { place: self.place.with_proxy(proxy).map_err(|_| GatewayError::Proxy)?, ..self })
    }

    /// Where an entity leads.
    pub fn of(entity: Entity<'_>) -> Result<Self, GatewayError> {
        use GatewayError::Property;
        entity.is_a(Self::TYPE).then_some(()).ok_or(GatewayError::NotOne)?;
        let Some(Value::Text(world)) = entity.property("world") else {
            return Err(Property("world", "text that names a world"));
        };
        let mut gateway = Self::new(&world)?;
        gateway.is_open = match entity.property("open") {
            None => false,
            Some(Value::Bool(is_open)) => is_open,
            Some(_) => return Err(Property("open", "true or false")),
        };
        gateway.at = match entity.property("at") {
            None => None,
            Some(Value::Text(path)) => Some(path),
            Some(_) => return Err(Property("at", "a path")),
        };
        let proxies = match entity.property("via") {
            Some(Value::List(proxies)) => proxies,
            one => Vec::from_iter(one),
        };
        proxies.iter().try_fold(gateway, |gateway, proxy| match proxy {
            Value::Text(proxy) => gateway.with_proxy(proxy),
            _ => Err(GatewayError::Proxy),
        })
    }

    /// The name of the world that it leads to.
    pub fn world(&self) -> &str {
        self.place.name()
    }

    /// That world's proxies, each as `HOST:PORT`.
    pub fn proxies(&self) -> impl Iterator<Item = &str> {
        self.place.proxies()
    }

    /// Whether `ticket` is for a world of this name, and is open just if the gateway says so.
    pub fn fits(&self, ticket: &Ticket) -> bool {
        ticket.name() == self.world() && ticket.key().is_none() == self.is_open
    }

    /// The user's `ticket` for that world, with the gateway's proxies unless it names its own.
    pub fn route(&self, ticket: Ticket) -> Result<Ticket, GatewayError> {
        if ticket.name() != self.world() {
            return Err(GatewayError::OtherWorld);
        } else if ticket.proxies().next().is_some() {
            return Ok(ticket);
        }
        self.proxies().try_fold(ticket, Ticket::with_proxy).map_err(|_| GatewayError::Proxy)
    }
}

impl Editor<'_> {
    /// Makes an entity a gateway, or changes where it leads, in one transaction.
    pub fn set_gateway(&mut self, id: EntityId, gateway: &Gateway) -> Result<(), Error> {
        let via = Vec::from_iter(gateway.proxies().map(|proxy| Value::Text(proxy.into())));
        let properties = [
            ("world", Some(Value::Text(gateway.world().into()))),
            ("via", (!via.is_empty()).then_some(Value::List(via))),
            ("open", gateway.is_open.then_some(Value::Bool(true))),
            ("at", gateway.at.clone().map(Value::Text)),
        ];
        for (key, value) in &properties {
            value.iter().try_for_each(|value| refuse_secret(key, value))?;
        }
        self.transaction(|editor| {
            editor.add_type(id, Gateway::TYPE)?;
            properties.iter().try_for_each(|(key, value)| match value {
                Some(value) => editor.set_property(id, key, value),
                None => editor.remove_property(id, key).map(drop),
            })
        })
    }
}
