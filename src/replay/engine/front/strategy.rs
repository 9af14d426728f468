//! Where a seed holds a thread back. Each choice follows from the seed and the point alone, so that one can be dropped
//! and the others stay.

use crate::model::ThreadOrder;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The odds against a switch. A bug's window is mostly on a path that runs once, among many that run all the time.
#[derive(Clone, Copy)]
enum Odds {
    FirstPass(u64),
    /// The same, except at a lock that has been used often.
    RareObject(u64),
    /// They grow with each pass of the same path.
    EarlyPasses(u64),
    AnyPass(u64),
}

const MIX: [Odds; 8] = [
    Odds::EarlyPasses(4),
    Odds::RareObject(2),
    Odds::FirstPass(3),
    Odds::RareObject(3),
    Odds::FirstPass(6),
    Odds::RareObject(4),
    Odds::AnyPass(400),
    Odds::FirstPass(2),
];
const RARE_USES: u64 = 16;

pub struct Strategy(pub ThreadOrder);

impl Strategy {
    /// A number that is as good as random, and the same for the same `facts`.
    pub fn dice(&self, facts: &[u64]) -> u64 {
        let bytes: Vec<u8> = facts.iter().flat_map(|fact| fact.to_le_bytes()).collect();
        xxh3_64_with_seed(&bytes, self.0.seed)
    }

    /// The id of the switch, if there is one at this pass of the path, of which the first is 0. `uses` are those
    /// of its lock or atomic so far.
    pub fn switch_at(&self, thread: usize, path: u64, pass: u64, uses: u64) -> Option<u64> {
        let odds = match MIX[(self.0.seed % MIX.len() as u64) as usize] {
            _ if self.0.seed == ThreadOrder::UNFORCED => return None,
            Odds::FirstPass(odds) if pass == 0 => odds,
            Odds::RareObject(odds) if pass == 0 && uses < RARE_USES => odds,
            Odds::FirstPass(_) | Odds::RareObject(_) => return None,
            Odds::EarlyPasses(odds) => odds * (pass + 1),
            Odds::AnyPass(odds) => odds,
        };
        let id = self.dice(&[thread as u64, path, pass]);
        (id.is_multiple_of(odds) && self.0.kept.as_ref().is_none_or(|kept| kept.contains(&id))).then_some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn switches(order: ThreadOrder) -> Vec<u64> {
        let strategy = Strategy(order);
        (0..2000).filter_map(|path| strategy.switch_at(2, path, 0, 0)).collect()
    }

    #[test]
    fn dropping_a_switch_leaves_the_others() {
        for seed in 1..=MIX.len() as u64 {
            let all = switches(ThreadOrder::of_seed(seed));
            let kept = all[1..].to_vec();
            assert_eq!(switches(ThreadOrder { seed, kept: Some(kept.clone()) }), kept);
            assert_ne!(switches(ThreadOrder::of_seed(seed + MIX.len() as u64)), all);
        }
    }
}
