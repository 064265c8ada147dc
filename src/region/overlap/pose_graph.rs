//! Poses between images that were not compared, composed along the pairs that connect them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use crate::region::geometry::Pose;

/// For each image, its neighbours with the pose from it to each.
pub(crate) struct PoseGraph<Key>(HashMap<Key, Vec<(Key, Pose)>>);

impl<Key: Copy + Eq + Hash> PoseGraph<Key> {
    /// Each of `edges` has two images, and the pose from the first to the second.
    pub fn from_edges(edges: impl IntoIterator<Item = ([Key; 2], Pose)>) -> Self {
        let mut neighbours: HashMap<Key, Vec<_>> = HashMap::new();
        for ([a, b], pose) in edges {
            neighbours.entry(a).or_default().push((b, pose));
            neighbours.entry(b).or_default().push((a, pose.inverse()));
        }
        Self(neighbours)
    }

    /// Calls `visit` with each image that `root` is connected with and the pose from `root` to it, in
    /// breadth-first order. The search goes on through an image only if `visit` returns true.
    pub fn traverse(&self, root: Key, mut visit: impl FnMut(Key, Pose) -> bool) {
        let mut seen = HashSet::from([root]);
        let mut queue = VecDeque::from([(root, Pose::IDENTITY)]);
        while let Some((key, pose)) = queue.pop_front() {
            for &(next, step) in self.0.get(&key).into_iter().flatten() {
                if seen.insert(next) && visit(next, pose.then(&step)) {
                    queue.push_back((next, pose.then(&step)));
                }
            }
        }
    }
}
