//! Optimal one-to-one assignment between two lists of boxes.
//!
//! The boxes are the nodes of a graph, with an edge between any two that could be matched. Only boxes in one connected
//! component compete with each other, so each component is solved by itself, and a crowd is many small problems.

use crate::domain::{BoundingBox, Grid};

/// A component with more boxes than this on one side is assigned greedily, since the optimal way costs the cube of its
/// size.
const MAX_OPTIMAL: usize = 64;

/// Two boxes that were assigned to each other, as indices into the two lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match {
    pub left: usize,
    pub right: usize,
}

/// A match that could be made.
struct Edge {
    pair: Match,
    /// Finite, and above zero.
    affinity: f32,
    /// The same number for all the edges of one connected component.
    component: usize,
}

/// The matches whose total affinity is greatest.
///
/// `affinity` takes an index into `left` and one into `right`, and is asked only about boxes that may overlap. Two
/// boxes can be matched only if it gives a finite number above zero.
pub fn assign(
    left: &[BoundingBox],
    right: &[BoundingBox],
    affinity: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<Match> {
    if left.is_empty() || right.is_empty() {
        return Vec::new();
    }
    let mut edges = find_edges(left, right, affinity);
    label_components(&mut edges, left.len(), right.len());
    // Within a component the best edge comes first. The indices break ties, so that the result is repeatable.
    edges.sort_unstable_by(|first, second| {
        let by_component = first.component.cmp(&second.component);
        let best_first = second.affinity.total_cmp(&first.affinity);
        by_component.then(best_first).then(first.pair.cmp(&second.pair))
    });

    let mut matches = Vec::new();
    let mut left_taken = vec![false; left.len()];
    let mut right_taken = vec![false; right.len()];
    for component in edges.chunk_by(|first, second| first.component == second.component) {
        if component.len() > 1
            && let Some(best) = solve_optimally(component)
        {
            matches.extend(best);
            continue;
        }
        // Greedily: each edge in turn, unless a better one has taken either of its boxes.
        for &Edge { pair, .. } in component {
            if !left_taken[pair.left] && !right_taken[pair.right] {
                left_taken[pair.left] = true;
                right_taken[pair.right] = true;
                matches.push(pair);
            }
        }
    }
    matches
}

/// Every match that could be made, with its component not yet set.
fn find_edges(
    left: &[BoundingBox],
    right: &[BoundingBox],
    affinity: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<Edge> {
    let mut grid = Grid::covering(right.iter().copied());
    for (index, bounds) in right.iter().enumerate() {
        grid.insert(index, bounds);
    }

    let mut edges = Vec::new();
    // The grid may offer a box more than once. For each right box, this is the left box that it was last offered to.
    let mut last_offered_to = vec![usize::MAX; right.len()];
    for (left_index, bounds) in left.iter().enumerate() {
        for right_index in grid.near(bounds) {
            if last_offered_to[right_index] == left_index {
                continue;
            }
            last_offered_to[right_index] = left_index;
            if let Some(affinity) = affinity(left_index, right_index)
                && affinity.is_finite()
                && affinity > 0.0
            {
                edges.push(Edge { pair: Match { left: left_index, right: right_index }, affinity, component: 0 });
            }
        }
    }
    edges
}

fn label_components(edges: &mut [Edge], left_count: usize, right_count: usize) {
    // The left boxes are numbered first, and the right ones after them.
    let mut components = UnionFind::new(left_count + right_count);
    for edge in edges.iter() {
        components.join(edge.pair.left, left_count + edge.pair.right);
    }
    for edge in edges {
        edge.component = components.root(edge.pair.left);
    }
}

/// The best matches of one component, or `None` if it is too large or the solver fails.
fn solve_optimally(component: &[Edge]) -> Option<Vec<Match>> {
    const MAXIMISE: bool = true;

    let rows = sorted_unique(component.iter().map(|edge| edge.pair.left));
    let columns = sorted_unique(component.iter().map(|edge| edge.pair.right));
    if rows.len().max(columns.len()) > MAX_OPTIMAL {
        return None;
    }
    let mut affinities = vec![0.0; rows.len() * columns.len()];
    for edge in component {
        let row = rows.binary_search(&edge.pair.left).ok()?;
        let column = columns.binary_search(&edge.pair.right).ok()?;
        affinities[row * columns.len() + column] = f64::from(edge.affinity);
    }

    let (chosen_rows, chosen_columns) = lsap::solve(rows.len(), columns.len(), &affinities, MAXIMISE).ok()?;
    let mut matches = Vec::with_capacity(chosen_rows.len());
    for (row, column) in chosen_rows.into_iter().zip(chosen_columns) {
        // The solver pairs off as many boxes as it can, even those with no edge between them.
        if affinities[row * columns.len() + column] > 0.0 {
            matches.push(Match { left: rows[row], right: columns[column] });
        }
    }
    Some(matches)
}

fn sorted_unique(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut indices: Vec<usize> = indices.collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// Disjoint sets of the numbers below a count. Each set is a tree, and is known by its root.
struct UnionFind {
    /// A root is its own parent.
    parents: Vec<usize>,
}

impl UnionFind {
    fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    fn root(&mut self, mut item: usize) -> usize {
        while self.parents[item] != item {
            // Pointing each item at its grandparent keeps the trees shallow.
            let grandparent = self.parents[self.parents[item]];
            self.parents[item] = grandparent;
            item = grandparent;
        }
        item
    }

    fn join(&mut self, first: usize, second: usize) {
        let first_root = self.root(first);
        let second_root = self.root(second);
        self.parents[second_root] = first_root;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The greatest total of `rows`, found by trying every choice among the columns that are not `taken`.
    fn best_total(rows: &[Vec<f32>], taken: &mut Vec<usize>) -> f32 {
        let Some((row, later_rows)) = rows.split_first() else { return 0.0 };
        let mut best = best_total(later_rows, taken);
        for (column, affinity) in row.iter().enumerate() {
            if !taken.contains(&column) {
                taken.push(column);
                best = best.max(affinity + best_total(later_rows, taken));
                taken.pop();
            }
        }
        best
    }

    #[test]
    fn the_total_equals_an_exhaustive_search_on_seeded_cases() {
        let boxes = [BoundingBox::new(0.0, 0.0, 9.0, 9.0); 6];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rows = random.usize(1..6);
            let columns = random.usize(1..6);
            let mut affinities = vec![vec![0.0; columns]; rows];
            for affinity in affinities.iter_mut().flatten() {
                // Half of them are zero, which is no edge.
                *affinity = (2.0 * random.f32() - 1.0).max(0.0);
            }

            let matches = assign(&boxes[..rows], &boxes[..columns], |left, right| Some(affinities[left][right]));
            let total: f32 = matches.iter().map(|pair| affinities[pair.left][pair.right]).sum();
            let best = best_total(&affinities, &mut Vec::new());
            assert!((total - best).abs() < 1e-5, "seed {seed}");
        }
    }
}
