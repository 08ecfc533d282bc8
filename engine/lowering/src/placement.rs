//! Which node, and which stream on it, has each bucket.

use itertools::Itertools;
use twox_hash::XxHash64;

/// The nodes that a bucket prefers, best first. Each node has its own score for the bucket (rendezvous
/// hashing), so one that joins or leaves changes only the buckets for which it is among the best.
pub fn replicas(group: &str, bucket: usize, count: usize, nodes: &[String]) -> Vec<usize> {
    let seed = XxHash64::oneshot(bucket as u64, group.as_bytes());
    (0..nodes.len())
        .k_largest_by_key(count.max(1), |node| XxHash64::oneshot(seed, nodes[*node].as_bytes()))
        .collect()
}

/// For each bucket its stream, counted over all nodes. It runs on the replica that has fewest so far.
pub fn homes(
    group: &str,
    buckets: usize,
    copies: usize,
    nodes: &[String],
    streams: usize,
) -> Vec<usize> {
    let mut loads = vec![0; nodes.len().max(1)];
    let home = |bucket| {
        let node = replicas(group, bucket, copies, nodes)
            .into_iter()
            .min_by_key(|node| loads[*node])
            .unwrap_or(0);
        loads[node] += 1;
        node * streams + (loads[node] - 1) % streams
    };
    (0..buckets).map(home).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_buckets_of_a_node_that_joins_or_leaves_move() {
        let nodes = (0..5).map(|node| format!("node{node}")).collect_vec();
        for copies in [1, 2] {
            let mut moved = 0;
            for bucket in 0..500 {
                let before = replicas("g", bucket, copies, &nodes[..4]);
                let after = replicas("g", bucket, copies, &nodes);
                assert!(
                    before.starts_with(
                        &after.iter().copied().filter(|node| *node != 4).collect_vec()
                    )
                );
                assert!(after.contains(&(homes("g", bucket + 1, copies, &nodes, 3)[bucket] / 3)));
                moved += usize::from(before != after);
            }
            assert!((70 * copies..130 * copies).contains(&moved), "{moved}");
        }
    }
}
