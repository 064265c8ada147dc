//! Asking for memory before it is needed, since a request that fails later ends the process.

/// Whether the system would give blocks of all these `sizes` now.
pub(crate) fn has_room(sizes: &[u64]) -> bool {
    // Each block is held until all have been asked for.
    let mut blocks = vec![Vec::<u8>::new(); sizes.len()];
    for (block, &size) in blocks.iter_mut().zip(sizes) {
        if block.try_reserve_exact(size as usize).is_err() {
            return false;
        }
    }
    true
}
