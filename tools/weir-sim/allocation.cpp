// The program's `new` and `delete`: a small cache in front of mimalloc.
//
// A run frees most of its blocks moments after it has asked for them. mimalloc hands such a block
// out again only when the rest of its page is used up, and by then it has left the processor's
// cache. Here the block that was freed last is the next to be used.

#include <mimalloc.h>

#include <array>
#include <cstddef>
#include <new>

namespace {

constexpr std::size_t kGrain = 16;
constexpr std::size_t kLargestKept = 1024;
constexpr std::size_t kMostKeptOfASize = 128;

/// The free blocks of one size. They are not linked, as following a link would wait for memory.
struct Shelf {
  std::size_t count = 0;
  std::array<void*, kMostKeptOfASize> blocks{};
};

constinit thread_local std::array<Shelf, kLargestKept / kGrain + 1> shelves;

constexpr std::size_t grains(std::size_t bytes) { return (bytes + kGrain - 1) / kGrain; }

}  // namespace

void* operator new(std::size_t bytes) {
  if (bytes > kLargestKept) return mi_new(bytes);
  Shelf& shelf = shelves[grains(bytes)];
  return shelf.count == 0 ? mi_new(grains(bytes) * kGrain) : shelf.blocks[--shelf.count];
}

void operator delete(void* block) noexcept { mi_free(block); }

void operator delete(void* block, std::size_t bytes) noexcept {
  if (block == nullptr || bytes == 0 || bytes > kLargestKept) return mi_free(block);
  Shelf& shelf = shelves[grains(bytes)];
  if (shelf.count == kMostKeptOfASize) return mi_free(block);
  shelf.blocks[shelf.count++] = block;
}

// mimalloc's own would not round the size up, and its block could end on a shelf.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return mi_new_nothrow(bytes > kLargestKept ? bytes : grains(bytes) * kGrain);
}
