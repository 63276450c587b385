//! What the peer's own application writes.

use arbitrary::Arbitrary;
use dive_core::{DVec3, Error, Grid, Instant, Link, LinkId, Peer, Pose, Quat, Tolerance, Vec3};

use crate::words::{Count, Id, LinkName, Metres, Name, Number, Rounding, Size};

#[derive(Arbitrary, Debug)]
pub(crate) enum Edit {
    Create(Name, Count),
    CreateEphemeral(Name, Count),
    Ensure(Name),
    Move(Id, Name),
    Order(Number),
    Destroy,
    Pose(f32, f32, Rounding),
    Position(f64),
    Rotation(f32),
    Scale(f32),
    AddType(Name),
    RemoveType(Name),
    SetProperty(Name, Size),
    RemoveProperty(Name),
    Link(Id, LinkName, u8, Count),
    SetLink(Id, LinkName),
    /// These take a link by its index.
    MoveLink(u8, u8),
    Unlink(u8),
    SetGroup(Name, Option<(Metres, Metres)>),
    ClearGroup,
    /// In the grid under the entity.
    Cell(Metres),
    Place(Id, Metres),
    Tolerance(Metres),
    Occlude,
    Own,
    Release,
    /// Nothing makes a script pair these, as nothing makes an application.
    Begin,
    Commit,
}

impl Edit {
    pub(crate) fn apply(&self, id: Id, peer: &mut Peer, now: Instant) -> Result<(), Error> {
        let id = id.of(peer);
        let other = match self {
            Self::Move(other, _)
            | Self::Place(other, _)
            | Self::Link(other, ..)
            | Self::SetLink(other, _) => other.of(peer),
            _ => id,
        };
        let nth = |n: u8| peer.world().entity(id)?.links().nth(usize::from(n % 4));
        let link = match *self {
            Self::MoveLink(n, _) | Self::Unlink(n) => nth(n).map_or(LinkId(0), Link::id),
            _ => LinkId(0),
        };
        let grid = Grid::new(id, 4.0).expect("the size is positive");
        let mut editor = peer.edit(now);
        match *self {
            Self::Create(name, count) => {
                let name = name.text();
                (0..count.get()).try_for_each(|_| editor.create(id, &name).map(drop))?;
            }
            Self::CreateEphemeral(name, count) => {
                let name = name.text();
                (0..count.get()).try_for_each(|_| editor.create_ephemeral(id, &name).map(drop))?;
            }
            Self::Ensure(name) => _ = editor.ensure(id, &name.text())?,
            Self::Move(_, name) => editor.move_to(id, other, &name.text())?,
            Self::Order(order) => editor.set_order(id, order.near(0).cast_signed())?,
            Self::Destroy => editor.destroy(id)?,
            Self::Pose(x, w, rounding) => {
                editor.set_precision(rounding.precision());
                let rotation = Quat::from_xyzw(x, 0.0, 0.0, w);
                editor.set_pose(id, Pose::new(DVec3::splat(x.into()), rotation))?;
            }
            Self::Position(x) => editor.set_position(id, DVec3::splat(x))?,
            Self::Rotation(x) => editor.set_rotation(id, Quat::from_xyzw(x, 0.0, 0.0, 1.0))?,
            Self::Scale(x) => editor.set_scale(id, Vec3::splat(x))?,
            Self::AddType(name) => editor.add_type(id, &name.text())?,
            Self::RemoveType(name) => _ = editor.remove_type(id, &name.text())?,
            Self::SetProperty(key, size) => editor.set_property(id, &key.text(), &size.value())?,
            Self::RemoveProperty(key) => _ = editor.remove_property(id, &key.text())?,
            Self::Link(_, name, index, count) => {
                let mut insert =
                    || editor.insert_link(id, usize::from(index % 4), &name.text(), other);
                (0..count.get()).try_for_each(|_| insert().map(drop))?;
            }
            Self::SetLink(_, name) => _ = editor.set_link(id, &name.text(), other)?,
            Self::MoveLink(_, index) => editor.move_link(id, link, usize::from(index % 4))?,
            Self::Unlink(_) => _ = editor.unlink(id, link)?,
            Self::SetGroup(name, corners) => {
                editor.set_group(id, &name.text(), corners.map(|(a, b)| a.up_to(b)))?;
            }
            Self::ClearGroup => editor.clear_group(id)?,
            Self::Cell(at) => _ = grid.cell(&mut editor, at.point())?,
            Self::Place(_, at) => {
                grid.place(&mut editor, other, Pose::new(at.point(), Quat::IDENTITY))?;
            }
            Self::Tolerance(metres) => {
                editor.set_tolerance(id, Tolerance::new(metres.get(), 1.0))?
            }
            Self::Occlude => editor.occlude(id)?,
            Self::Own => editor.own(id)?,
            Self::Release => _ = editor.release(id),
            Self::Begin => editor.begin(),
            Self::Commit => _ = editor.commit(),
        }
        Ok(())
    }
}
