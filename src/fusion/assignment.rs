//! Optimal one-to-one assignment between two lists of boxes.

use crate::domain::{BoundingBox, Grid};

/// A knot of more boxes than this on one side is assigned greedily, since the optimal way costs the cube of its size.
const MAX_OPTIMAL: usize = 64;

/// The pairs of positions whose total affinity is greatest. `affinity` is asked only about boxes that may overlap.
pub fn assign(
    left: &[BoundingBox],
    right: &[BoundingBox],
    affinity: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<(usize, usize)> {
    if left.is_empty() || right.is_empty() {
        return Vec::new();
    }
    let mut grid = Grid::covering(right.iter().copied());
    right.iter().enumerate().for_each(|(index, bounds)| grid.insert(index, bounds));
    // Boxes that compete with each other, directly or through others, form a knot; knots are solved apart.
    let (mut edges, mut asked, mut knots) =
        (Vec::new(), vec![usize::MAX; right.len()], Knots((0..left.len() + right.len()).collect()));
    for (a, bounds) in left.iter().enumerate() {
        for b in grid.near(bounds).filter(|&b| std::mem::replace(&mut asked[b], a) != a) {
            if let Some(weight) = affinity(a, b).filter(|weight| weight.is_finite() && *weight > 0.0) {
                edges.push((0, a, b, weight));
                knots.join(a, left.len() + b);
            }
        }
    }
    edges.iter_mut().for_each(|edge| edge.0 = knots.root(edge.1));
    edges.sort_unstable_by(|x, y| x.0.cmp(&y.0).then(y.3.total_cmp(&x.3)).then((x.1, x.2).cmp(&(y.1, y.2))));
    let (mut pairs, mut taken) = (Vec::new(), vec![false; left.len() + right.len()]);
    for knot in edges.chunk_by(|x, y| x.0 == y.0) {
        match (knot.len() > 1).then(|| optimal(knot)).flatten() {
            Some(best) => pairs.extend(best),
            None => {
                for &(_, a, b, _) in knot {
                    if !taken[a] && !taken[left.len() + b] {
                        (taken[a], taken[left.len() + b]) = (true, true);
                        pairs.push((a, b));
                    }
                }
            }
        }
    }
    pairs
}

fn optimal(knot: &[(usize, usize, usize, f32)]) -> Option<Vec<(usize, usize)>> {
    let [rows, columns] =
        [|edge: &(usize, usize, usize, f32)| edge.1, |edge: &(usize, usize, usize, f32)| edge.2].map(|side| {
            let mut members: Vec<usize> = knot.iter().map(side).collect();
            members.sort_unstable();
            members.dedup();
            members
        });
    if rows.len().max(columns.len()) > MAX_OPTIMAL {
        return None;
    }
    let mut weights = vec![0.0; rows.len() * columns.len()];
    for &(_, a, b, weight) in knot {
        weights[rows.binary_search(&a).ok()? * columns.len() + columns.binary_search(&b).ok()?] = f64::from(weight);
    }
    let (chosen_rows, chosen_columns) = lsap::solve(rows.len(), columns.len(), &weights, true).ok()?;
    let chosen =
        chosen_rows.into_iter().zip(chosen_columns).filter(|(row, column)| weights[row * columns.len() + column] > 0.0);
    Some(chosen.map(|(row, column)| (rows[row], columns[column])).collect())
}

struct Knots(Vec<usize>);

impl Knots {
    fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[b] = a;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_total(weights: &[Vec<f32>], row: usize, used: u32) -> f32 {
        let Some(choices) = weights.get(row) else { return 0.0 };
        let free = choices.iter().enumerate().filter(|(column, _)| used >> column & 1 == 0);
        free.map(|(column, weight)| weight + best_total(weights, row + 1, used | 1 << column))
            .fold(best_total(weights, row + 1, used), f32::max)
    }

    #[test]
    fn the_total_equals_an_exhaustive_search_on_seeded_cases() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (rows, columns) = (random.usize(1..6), random.usize(1..6));
            let weights: Vec<Vec<f32>> =
                (0..rows).map(|_| (0..columns).map(|_| (2.0 * random.f32() - 1.0).max(0.0)).collect()).collect();
            let boxes = [BoundingBox::new(0.0, 0.0, 9.0, 9.0); 6];
            let total: f32 = assign(&boxes[..rows], &boxes[..columns], |a, b| Some(weights[a][b]))
                .iter()
                .map(|&(a, b)| weights[a][b])
                .sum();
            assert!((total - best_total(&weights, 0, 0)).abs() < 1e-5, "seed {seed}");
        }
    }
}
