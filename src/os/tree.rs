//! Walks a tree of processes. Each system has its own way to list one's `children`.

use crate::model::Pid;

/// Every process below `root`, parents first.
pub fn below(root: Pid, children: fn(Pid) -> Vec<Pid>) -> Vec<Pid> {
    let mut found = children(root);
    let mut next = 0;
    while let Some(pid) = found.get(next).copied() {
        found.extend(children(pid).into_iter().filter(|child| *child != root));
        next += 1;
    }
    found
}
