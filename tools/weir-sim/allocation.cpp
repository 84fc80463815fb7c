// The program's `new` and `delete`: a small cache in front of mimalloc.
//
// A run frees most of its blocks moments after it has asked for them. mimalloc hands such a block
// out again only when the rest of its page is used up, and by then it has left the processor's
// cache. Here the block that was freed last is the next to be used.

#include <mimalloc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace {

constexpr std::size_t kGrain = 16;
constexpr std::size_t kLargestKept = 1024;
constexpr std::uint32_t kMostKeptOfASize = 128;

struct Block {
  Block* next;
};

/// The free blocks of one size.
struct Shelf {
  Block* top = nullptr;
  std::uint32_t count = 0;
};

constinit thread_local std::array<Shelf, kLargestKept / kGrain + 1> shelves;

constexpr std::size_t grains(std::size_t bytes) { return (bytes + kGrain - 1) / kGrain; }

}  // namespace

void* operator new(std::size_t bytes) {
  if (bytes > kLargestKept) return mi_new(bytes);
  Shelf& shelf = shelves[grains(bytes)];
  if (shelf.top == nullptr) return mi_new(grains(bytes) * kGrain);
  --shelf.count;
  return std::exchange(shelf.top, shelf.top->next);
}

void operator delete(void* block) noexcept { mi_free(block); }

void operator delete(void* block, std::size_t bytes) noexcept {
  if (block == nullptr || bytes == 0 || bytes > kLargestKept) return mi_free(block);
  Shelf& shelf = shelves[grains(bytes)];
  if (shelf.count == kMostKeptOfASize) return mi_free(block);
  ++shelf.count;
  shelf.top = new (block) Block{shelf.top};
}

// mimalloc's own would not round the size up, and its block could end on a shelf.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return mi_new_nothrow(bytes > kLargestKept ? bytes : grains(bytes) * kGrain);
}
