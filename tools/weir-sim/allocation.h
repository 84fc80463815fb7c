#pragma once

namespace weir::sim {

/// Returns this thread's cached blocks to mimalloc, which hands out an empty page's blocks in
/// order, and any other's in the order of their return. One block left in the cache would scatter
/// the next run's objects over its page.
void clear_shelves();

}  // namespace weir::sim
