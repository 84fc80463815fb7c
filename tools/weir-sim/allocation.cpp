// The program's `new` and `delete`: a small cache in front of mimalloc.
//
// A run frees most of its blocks moments after it has asked for them. mimalloc hands such a block
// out again only when the rest of its page is used up, and by then it has left the processor's
// cache. Here the block that was freed last is the next to be used.

#include "tools/weir-sim/allocation.h"

#include <mimalloc.h>

#include <array>
#include <bit>
#include <cstddef>
#include <new>

namespace {

constexpr std::size_t kGrain = 16;
constexpr std::size_t kLargestSmall = 1024;
constexpr std::size_t kLargestKept = std::size_t{64} << 10U;
constexpr std::size_t kMostKeptSmall = 128;
constexpr std::size_t kMostKeptLarge = 16;

/// Requests that are rounded up to the same number of bytes.
struct Size {
  std::size_t shelf = 0;
  std::size_t bytes = 0;
};

/// Small sizes are a grain apart. Above them there are four to each doubling.
constexpr Size size_for(std::size_t bytes) {
  if (bytes <= kLargestSmall) {
    const std::size_t grains = (bytes + kGrain - 1) / kGrain;
    return {grains, grains * kGrain};
  }
  const std::size_t doublings = std::bit_width((bytes - 1) / (2 * kLargestSmall));
  const std::size_t step = (kLargestSmall / 4) << doublings;
  const std::size_t steps = (bytes - 1) / step + 1;
  return {kLargestSmall / kGrain + 4 * doublings + steps - 4, steps * step};
}

/// Whether each request fits the blocks of its shelf, which all have one size.
constexpr bool sizes_are_sound() {
  for (std::size_t bytes = 0; bytes < kLargestKept;) {
    const Size next = size_for(bytes + 1);
    const Size filled = size_for(next.bytes);
    if (next.shelf != size_for(bytes).shelf + 1 || next.bytes <= bytes ||
        filled.shelf != next.shelf || filled.bytes != next.bytes) {
      return false;
    }
    bytes = next.bytes;
  }
  return true;
}
static_assert(sizes_are_sound());

/// The free blocks of one size. They are not linked, as following a link would wait for memory.
struct Shelf {
  std::size_t count = 0;
  std::array<void*, kMostKeptSmall> blocks{};
};

constinit thread_local std::array<Shelf, size_for(kLargestKept).shelf + 1> shelves;

}  // namespace

void weir::sim::clear_shelves() {
  for (Shelf& shelf : shelves) {
    while (shelf.count > 0) mi_free(shelf.blocks[--shelf.count]);
  }
}

void* operator new(std::size_t bytes) {
  if (bytes > kLargestKept) return mi_new(bytes);
  const Size size = size_for(bytes);
  Shelf& shelf = shelves[size.shelf];
  return shelf.count == 0 ? mi_new(size.bytes) : shelf.blocks[--shelf.count];
}

void operator delete(void* block) noexcept { mi_free(block); }

void operator delete(void* block, std::size_t bytes) noexcept {
  if (block == nullptr || bytes == 0 || bytes > kLargestKept) return mi_free(block);
  Shelf& shelf = shelves[size_for(bytes).shelf];
  const std::size_t most = bytes <= kLargestSmall ? kMostKeptSmall : kMostKeptLarge;
  if (shelf.count == most) return mi_free(block);
  shelf.blocks[shelf.count++] = block;
}

// mimalloc's own would not round the size up, and its block could end on a shelf.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return mi_new_nothrow(bytes > kLargestKept ? bytes : size_for(bytes).bytes);
}
