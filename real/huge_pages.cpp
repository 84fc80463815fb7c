#include "real/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <memory_resource>

namespace weir::real {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;

class HugePages final : public std::pmr::memory_resource {
  static std::size_t aligned(std::size_t bytes, std::size_t alignment) {
    return bytes >= kHugePageBytes ? std::max(alignment, kHugePageBytes) : alignment;
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = std::pmr::new_delete_resource()->allocate(bytes, aligned(bytes, alignment));
    // Where the kernel has none to give, the block works all the same.
    if (bytes >= kHugePageBytes) ::madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, bytes, aligned(bytes, alignment));
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace

void prefer_huge_pages() {
  static HugePages resource;
  std::pmr::set_default_resource(&resource);
}

}  // namespace weir::real
