//! Cutting a box into parts that fit a chunk.

use crate::region::Region;

/// A part of a box: whole rows of one slice, or a piece of one row.
#[derive(Clone, Copy)]
pub(super) struct Part {
    origin: [u64; 3],
    extent: [u64; 3],
}

impl Part {
    pub(super) fn whole(region: &Region) -> Self {
        Self { origin: [0; 3], extent: region.extent() }
    }

    pub(super) fn of(&self, region: &Region) -> Region {
        region.part(self.origin, self.extent)
    }

    pub(super) fn packed_at(&self, offset: u64) -> Region {
        Region::packed(offset, self.extent)
    }
}

pub(super) struct Cursor {
    extent: [u64; 3],
    at: [u64; 3],
}

impl Cursor {
    pub(super) fn new(region: &Region) -> Self {
        Self { extent: region.extent(), at: [0; 3] }
    }

    pub(super) fn is_done(&self) -> bool {
        self.extent[0] == 0 || self.at[2] == self.extent[2]
    }

    /// The next part, of at most `room` bytes and a whole number of `unit`s, if there is one that fits.
    pub(super) fn next(&mut self, room: u64, unit: u64) -> Option<Part> {
        let (origin @ [x, y, z], [width, height, _], room) = (self.at, self.extent, room - room % unit);
        if self.is_done() || room == 0 {
            return None;
        }
        let (len, rows) = if x == 0 && width <= room {
            (width, (room / width).min(height - y))
        } else {
            (room.min(width - x), 1)
        };
        self.at = match (x + len < width, y + rows < height) {
            (true, _) => [x + len, y, z],
            (false, true) => [0, y + rows, z],
            (false, false) => [0, 0, z + 1],
        };
        Some(Part { origin, extent: [len, rows, 1] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CopyLayout;

    #[test]
    fn the_parts_are_the_box_in_order_whatever_the_room() {
        let region = CopyLayout::volume(9, 40).place([7, 3, 2], 0..100).unwrap();
        for room in 1..50 {
            let (mut cursor, mut bytes) = (Cursor::new(&region), Vec::new());
            while let Some(part) = cursor.next(room, 1) {
                assert!(part.of(&region).bytes() <= room);
                bytes.extend(part.of(&region).rows().flatten());
            }
            assert!(cursor.is_done());
            assert_eq!(bytes, region.rows().flatten().collect::<Vec<_>>());
        }
    }
}
