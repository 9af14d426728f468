//! Where two paths through the code part, other than by going round a loop more or less often.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stride {
    /// The same in both paths for the same piece of code.
    pub key: u32,
    /// In calls of the user's.
    pub depth: u32,
    pub line: u32,
    /// Its line has the head of a loop.
    pub is_loop: bool,
}

fn is_same(one: &Stride, other: &Stride) -> bool {
    (one.key, one.depth) == (other.key, other.depth)
}

/// The index at which `path`, which stays in a loop at `from`, leaves it for `exit` as the other has.
fn end_of_loop(path: &[Stride], from: usize, exit: &Stride) -> Option<usize> {
    let mut within = path[from..].iter().take_while(|own| own.depth >= exit.depth);
    Some(from + within.position(|own| is_same(own, exit))?)
}

/// The indices of the first strides that differ. `None` if one path ends first.
pub fn first_parting(paths: [&[Stride]; 2]) -> Option<[usize; 2]> {
    let mut at = [0, 0];
    loop {
        let next = [paths[0].get(at[0])?, paths[1].get(at[1])?];
        if is_same(next[0], next[1]) {
            at = at.map(|index| index + 1);
            continue;
        }
        let branch = &paths[0][at[0].checked_sub(1)?];
        // A library calls back as often as it likes.
        let deeper = usize::from(next[1].depth > next[0].depth);
        let calls_back = next[0].depth != next[1].depth && next[1 - deeper].depth <= branch.depth;
        let in_loop = if branch.is_loop && next.iter().all(|own| own.depth == branch.depth) {
            // The body follows the head, and what comes after the loop is further on or else earlier.
            let distance = |stride: &Stride| stride.line.wrapping_sub(branch.line);
            let nearer = usize::from(distance(next[1]) < distance(next[0]));
            vec![nearer, 1 - nearer]
        } else {
            Vec::from_iter(calls_back.then_some(deeper))
        };
        let rejoin = |side: usize| {
            let end = end_of_loop(paths[side], at[side], next[1 - side])?;
            let is_plain =
                branch.is_loop || paths[side][at[side]..end].iter().all(|own| own.depth > next[1 - side].depth);
            is_plain.then_some((side, end))
        };
        match in_loop.into_iter().find_map(rejoin) {
            Some((side, end)) => at[side] = end,
            None => return Some(at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines 2 and 3 are the heads of loops, and lines from 100 on are of a function that is called.
    fn path(lines: &[u32]) -> Vec<Stride> {
        let stride = |line: &u32| Stride { key: *line, depth: line / 100, line: *line, is_loop: matches!(line, 2 | 3) };
        lines.iter().map(stride).collect()
    }

    fn parting(one: &[u32], other: &[u32]) -> Option<[u32; 2]> {
        let [first, second] = first_parting([&path(one), &path(other)])?;
        assert_eq!(first_parting([&path(other), &path(one)]), Some([second, first]));
        Some([one[first], other[second]])
    }

    #[test]
    fn loops_of_other_lengths_do_not_count() {
        assert_eq!(parting(&[1, 2, 4, 2, 4, 2, 7, 8], &[1, 2, 7, 9]), Some([8, 9]));
        assert_eq!(
            parting(&[2, 3, 4, 3, 4, 3, 2, 3, 4, 3, 2, 7, 8], &[2, 3, 4, 3, 2, 3, 4, 3, 4, 3, 2, 7, 9]),
            Some([8, 9])
        );
        assert_eq!(parting(&[1, 100, 101, 100, 101, 7, 8], &[1, 100, 101, 7, 9]), Some([8, 9]));
        assert_eq!(parting(&[1, 2, 4, 2, 7], &[1, 2, 7]), None);
    }

    #[test]
    fn a_branch_inside_a_loop_does() {
        assert_eq!(parting(&[2, 4, 2, 4, 5, 2, 7], &[2, 4, 2, 4, 2, 4, 5, 2, 7]), Some([5, 2]));
    }
}
