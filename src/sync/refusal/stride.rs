//! How many parcels go into the next push, after a host has refused them all together.
//!
//! Halving finds one bad parcel among `n` in about `2 log n` pushes. Doubling after two accepted
//! pushes keeps a long backlog near the host's size limit, whatever that limit is.

pub(super) struct Stride {
    count: usize,
    was_last_accepted: bool,
}

impl Stride {
    /// For when a push of this many parcels has been refused.
    pub fn after_refusal_of(count: usize) -> Self {
        Self {
            count: count.div_ceil(2),
            was_last_accepted: false,
        }
    }

    /// For when the parcel to blame has been found, so that all the others may pass together.
    pub fn all_at_once() -> Self {
        Self {
            count: usize::MAX,
            was_last_accepted: false,
        }
    }

    /// How many of the `waiting` parcels to push.
    pub fn next(&self, waiting: usize) -> usize {
        self.count.min(waiting)
    }

    pub fn record_accepted(&mut self) {
        if self.was_last_accepted {
            self.count = self.count.saturating_mul(2);
        }
        self.was_last_accepted = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 100;

    /// Pushes parcels of these sizes to a host with [`LIMIT`]. Returns the number of pushes, and
    /// the sizes of the parcels that were refused by themselves.
    fn push_all(mut waiting: &[usize]) -> (usize, Vec<usize>) {
        let mut stride = Stride::after_refusal_of(waiting.len());
        let mut pushes = 0;
        let mut refused = Vec::new();

        while !waiting.is_empty() {
            let (piece, rest) = waiting.split_at(stride.next(waiting.len()));
            pushes += 1;
            if piece.iter().sum::<usize>() <= LIMIT {
                stride.record_accepted();
                waiting = rest;
            } else if let [size] = piece {
                refused.push(*size);
                stride = Stride::all_at_once();
                waiting = rest;
            } else {
                stride = Stride::after_refusal_of(piece.len());
            }
        }
        (pushes, refused)
    }

    #[test]
    fn one_bad_parcel_in_a_thousand_is_found_in_few_pushes_wherever_it_is() {
        for position in 0..1000 {
            let mut sizes = vec![0; 1000];
            sizes[position] = LIMIT + 1;
            let (pushes, refused) = push_all(&sizes);
            assert_eq!(refused, [LIMIT + 1]);
            assert!(pushes <= 24, "{pushes} pushes at {position}");
        }
    }

    #[test]
    fn a_long_backlog_takes_at_most_three_times_the_fewest_pushes() {
        let (pushes, refused) = push_all(&[1; 50 * LIMIT]);
        assert!(refused.is_empty());
        assert!(pushes <= 3 * 50, "{pushes} pushes");
    }
}
