//! Shares out items among bins of limited size, where each item fits only some of the bins.
//!
//! It is a maximum bipartite matching, by augmenting paths. If one matching fills every bin to its
//! minimum and another places every required item, then one does both (Mendelsohn and Dulmage), so
//! the two are tried apart.

use std::collections::BTreeMap;

pub(super) struct Item {
    /// The bins that would take it.
    pub fits: Vec<usize>,
    pub required: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    Short { bin: usize, has: usize },
    Unplaced { item: usize },
}

/// Each bin is its least and greatest number of items.
pub(super) fn assign(items: &[Item], bins: &[(usize, usize)]) -> Result<(), Failure> {
    let mut least = Bins::new(bins.iter().map(|&(min, _)| min));
    for item in items {
        least.add(&item.fits);
    }
    if let Some(bin) = least.room.iter().position(|&room| room > 0) {
        return Err(Failure::Short { bin, has: bins[bin].0 - least.room[bin] });
    }
    let mut most = Bins::new(bins.iter().map(|&(_, max)| max));
    let unplaced = items.iter().position(|item| item.required && !most.add(&item.fits));
    unplaced.map_or(Ok(()), |item| Err(Failure::Unplaced { item }))
}

struct Bins<'a> {
    room: Vec<usize>,
    /// Items that fit the same bins are alike, so a bin only counts how many it has of each sort.
    held: Vec<BTreeMap<&'a [usize], usize>>,
}

impl<'a> Bins<'a> {
    fn new(sizes: impl Iterator<Item = usize>) -> Self {
        let room: Vec<_> = sizes.collect();
        Bins { held: vec![BTreeMap::new(); room.len()], room }
    }

    fn add(&mut self, fits: &'a [usize]) -> bool {
        self.place(fits, &mut vec![false; self.room.len()])
    }

    fn place(&mut self, fits: &'a [usize], tried: &mut [bool]) -> bool {
        let free = fits.iter().find(|&&bin| self.room[bin] > 0);
        let found = free.or_else(|| fits.iter().find(|&&bin| self.make_room(bin, tried)));
        let Some(&bin) = found else { return false };
        self.room[bin] -= 1;
        *self.held[bin].entry(fits).or_default() += 1;
        true
    }

    /// Moves one of the bin's items to another bin.
    fn make_room(&mut self, bin: usize, tried: &mut [bool]) -> bool {
        if std::mem::replace(&mut tried[bin], true) {
            return false;
        }
        let held = self.held[bin].iter().filter(|&(_, &count)| count > 0);
        let sorts: Vec<_> = held.map(|(&sort, _)| sort).collect();
        let Some(moved) = sorts.into_iter().find(|sort| self.place(sort, tried)) else {
            return false;
        };
        self.held[bin].entry(moved).and_modify(|count| *count -= 1);
        self.room[bin] += 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_trying_all(items: &[Item], bins: &[(usize, usize)], loads: &mut [usize]) -> bool {
        let Some((item, rest)) = items.split_first() else {
            return bins.iter().zip(loads).all(|(&(min, max), load)| (min..=max).contains(load));
        };
        (!item.required && by_trying_all(rest, bins, loads))
            || item.fits.iter().any(|&bin| {
                loads[bin] += 1;
                let works = by_trying_all(rest, bins, loads);
                loads[bin] -= 1;
                works
            })
    }

    #[test]
    fn it_agrees_with_trying_every_assignment() {
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut possible = 0;
        for _ in 0..5000 {
            let bins = [(); 4].map(|()| (below(2), below(2))).map(|(min, more)| (min, min + more));
            let items = [(); 5].map(|()| Item {
                fits: (0..4).filter(|_| below(2) == 0).collect(),
                required: below(2) == 0,
            });
            let truth = by_trying_all(&items, &bins, &mut [0; 4]);
            assert_eq!(assign(&items, &bins).is_ok(), truth);
            possible += usize::from(truth);
        }
        assert!((1000..4000).contains(&possible), "only {possible} cases had an answer");
    }
}
