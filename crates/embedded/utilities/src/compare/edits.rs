//! A short edit script (Myers), with ties settled so that the hunks are the ones GNU diff shows.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// Lines of the old file, and the lines of the new one that take their place.
pub type Change = [Range<usize>; 2];

/// After so many edits from each corner GNU settles for a good split, and the script may not be the shortest.
const LEAST_COST_LIMIT: isize = 4096;

/// Lines are equal if their `keys` are. A change may slide at most `margin` lines into what the files share exactly at either end.
pub fn changes<T: Hash + Eq>(
    files: &[Vec<&[u8]>; 2],
    keys: &[Vec<T>; 2],
    margin: usize,
) -> Vec<Change> {
    let start = common(files[0].iter(), files[1].iter());
    let end = common(files[0][start..].iter().rev(), files[1][start..].iter().rev());
    let (start, end) = (start.saturating_sub(margin), end.saturating_sub(margin));
    let mut numbers = HashMap::new();
    let lines = keys.each_ref().map(|file| {
        let mut number = |line| {
            let next = numbers.len();
            *numbers.entry(line).or_insert(next)
        };
        file[start..file.len() - end].iter().map(&mut number).collect::<Vec<_>>()
    });
    let mut changed = mark(&lines, numbers.len());
    let [old, new] = &mut changed;
    slide(&lines[0], old, new);
    slide(&lines[1], new, old);

    let (mut at, mut changes) = ([0, 0], Vec::new());
    while at[0] < changed[0].len() || at[1] < changed[1].len() {
        let ends = [0, 1].map(|side| run_end(&changed[side], at[side]));
        if ends != at {
            changes.push([0, 1].map(|side| start + at[side]..start + ends[side]));
        }
        at = ends.map(|end| end + 1);
    }
    changes
}

fn common<T: Eq>(left: impl Iterator<Item = T>, right: impl Iterator<Item = T>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).count()
}

fn run_end(changed: &[bool], at: usize) -> usize {
    at + changed.iter().skip(at).take_while(|changed| **changed).count()
}

/// The lines worth searching. One that the other file lacks is changed for certain. One that is very common there,
/// such as a blank line, is given up when it lies deep inside such lines, where matching it would only split a hunk.
fn candidates(matches: &[usize]) -> Vec<usize> {
    let rough_root = |count: usize| 1 << (count.max(1).ilog2() / 2);
    let many = 5 * rough_root(matches.len() / 64);
    let mut kept: Vec<bool> = matches.iter().map(|&count| count > 0).collect();
    let mut next = 0;
    for stretch in matches.split(|count| (1..=many).contains(count)) {
        let start = next;
        next += stretch.len() + 1;
        let is_unmatched = |count: &usize| *count == 0;
        let (Some(first), Some(last)) =
            (stretch.iter().position(is_unmatched), stretch.iter().rposition(is_unmatched))
        else {
            continue;
        };
        let run = &mut kept[start + first..=start + last];
        if run.iter().filter(|common| **common).count() * 4 > run.len() {
            continue;
        }
        let margin = |run: &[bool]| {
            (0..run.len())
                .find(|&at| (at >= 8 && !run[at]) || run[..=at].ends_with(&[false; 3]))
                .unwrap_or(run.len())
        };
        let reversed: Vec<bool> = run.iter().rev().copied().collect();
        let (inside, longest, mut at) =
            (margin(run)..run.len() - margin(&reversed), rough_root(run.len() / 4), 0);
        for group in run.chunk_by_mut(|left, right| left == right) {
            if group.len() <= longest && inside.contains(&at) {
                group.fill(false);
            }
            at += group.len();
        }
    }
    (0..kept.len()).filter(|&at| kept[at]).collect()
}

fn mark(lines: &[Vec<usize>; 2], distinct: usize) -> [Vec<bool>; 2] {
    let mut counts = vec![[0; 2]; distinct];
    for side in 0..2 {
        lines[side].iter().for_each(|&line| counts[line][side] += 1);
    }
    let shared = [0, 1].map(|side| {
        candidates(&lines[side].iter().map(|&line| counts[line][1 - side]).collect::<Vec<_>>())
    });
    let [old, new] =
        [0, 1].map(|side| shared[side].iter().map(|&at| lines[side][at]).collect::<Vec<_>>());
    let mut changed = lines.each_ref().map(|file| vec![true; file.len()]);
    let limit = LEAST_COST_LIMIT.max(2 << ((old.len() + new.len() + 3).ilog2() / 2));
    let mut pending = vec![[0..old.len(), 0..new.len()]];
    while let Some([mut left, mut right]) = pending.pop() {
        let head = common(old[left.clone()].iter(), new[right.clone()].iter());
        let tail =
            common(old[left.clone()][head..].iter().rev(), new[right.clone()][head..].iter().rev());
        for (side, range) in [&mut left, &mut right].into_iter().enumerate() {
            (range.start..range.start + head)
                .chain(range.end - tail..range.end)
                .for_each(|at| changed[side][shared[side][at]] = false);
            *range = range.start + head..range.end - tail;
        }
        if !left.is_empty() && !right.is_empty() {
            let (x, y) = midpoint(&old[left.clone()], &new[right.clone()], limit);
            pending.push([left.start..left.start + x, right.start..right.start + y]);
            pending.push([left.start + x..left.end, right.start + y..right.end]);
        }
    }
    changed
}

/// Searches from both corners until the two fronts meet. A diagonal is `x - y`.
fn midpoint(old: &[usize], new: &[usize], limit: isize) -> (usize, usize) {
    let (width, height) = (old.len() as isize, new.len() as isize);
    let (goal, cell) = (width - height, |diagonal: isize| (diagonal + height + 1) as usize);
    let (mut forward, mut backward) =
        (vec![-1; cell(width) + 2], vec![isize::MAX; cell(width) + 2]);
    (forward[cell(0)], backward[cell(goal)]) = (0, width);
    let diagonals = |centre: isize, cost: isize| {
        let highest = (centre + cost).min(width - (centre + cost + width) % 2);
        (0..(highest - (centre - cost).max(-height)) / 2 + 1).map(move |step| highest - 2 * step)
    };
    let same = |x: isize, y: isize| {
        old.get(x as usize).is_some_and(|line| new.get(y as usize) == Some(line))
    };
    for cost in 1..=limit {
        for diagonal in diagonals(0, cost) {
            let mut x = (forward[cell(diagonal - 1)] + 1).max(forward[cell(diagonal + 1)]);
            while same(x, x - diagonal) {
                x += 1;
            }
            forward[cell(diagonal)] = x;
            if goal % 2 != 0 && backward[cell(diagonal)] <= x {
                return (x as usize, (x - diagonal) as usize);
            }
        }
        for diagonal in diagonals(goal, cost) {
            let mut x = backward[cell(diagonal - 1)].min(backward[cell(diagonal + 1)] - 1);
            while same(x - 1, x - diagonal - 1) {
                x -= 1;
            }
            backward[cell(diagonal)] = x;
            if goal % 2 == 0 && (-cost..=cost).contains(&diagonal) && x <= forward[cell(diagonal)] {
                return (x as usize, (x - diagonal) as usize);
            }
        }
    }
    // The point that has come furthest from its corner. Of equals, the first wins.
    let ahead = diagonals(0, limit).map(|it| (forward[cell(it)].min(width).min(height + it), it));
    let behind = diagonals(goal, limit).map(|it| (backward[cell(it)].max(0).max(it), it));
    let behind = behind.map(|(x, diagonal)| (width + height - (2 * x - diagonal), x, diagonal));
    let points = behind.chain(ahead.map(|(x, diagonal)| (2 * x - diagonal, x, diagonal)));
    let (_, x, diagonal) = points.min_by_key(|point| -point.0).unwrap_or_default();
    (x as usize, (x - diagonal) as usize)
}

/// Among equal lines a run of changes can move. It joins its neighbours where it can, and rests at the last place
/// that faces a change in the other file, or else as late as possible.
fn slide(lines: &[usize], changed: &mut [bool], other: &[bool]) {
    let mut faces_change = vec![false];
    for &is_changed in other {
        match faces_change.last_mut() {
            Some(gap) if is_changed => *gap = true,
            _ => faces_change.push(false),
        }
    }
    // `gap` counts the unchanged lines before `start`.
    let (mut start, mut gap) = (0, 0);
    while start < lines.len() {
        let mut end = run_end(changed, start);
        let (mut length, mut rest) = (0, None);
        while end - start != length {
            length = end - start;
            while start > 0 && lines[start - 1] == lines[end - 1] {
                changed.swap(start - 1, end - 1);
                (end, gap) = (end - 1, gap - 1);
                start -= changed[..start].iter().rev().take_while(|changed| **changed).count();
            }
            rest = faces_change[gap].then_some(end);
            while end < lines.len() && lines[start] == lines[end] {
                changed.swap(start, end);
                (start, end, gap) = (start + 1, run_end(changed, end), gap + 1);
                rest = faces_change[gap].then_some(end).or(rest);
            }
        }
        while rest.is_some_and(|rest| rest < end) {
            changed.swap(start - 1, end - 1);
            (start, end, gap) = (start - 1, end - 1, gap - 1);
        }
        (start, gap) = (end + 1, gap + 1);
    }
}
