#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "real/posix.h"

namespace weir::real {

struct OpenFile {
  Descriptor descriptor;
  /// Changed since its last sync.
  bool dirty = false;
  /// The errno of a failed sync that no caller has been told of, or zero.
  int unreported_error = 0;
};

/// Keeps a directory's most recently used files open. Threads may share it, but only one at a time
/// may work on any one name.
class DescriptorCache {
 public:
  /// Gives a file back to the cache, which closes none that is lent out.
  struct Return {
    DescriptorCache* cache;
    void operator()(OpenFile* file) const;
  };
  using Lease = std::unique_ptr<OpenFile, Return>;

  DescriptorCache(int directory, std::size_t capacity, bool read_only)
      : directory_(directory), capacity_(capacity), read_only_(read_only) {}

  /// The error is an errno.
  tl::expected<Lease, int> open(const std::string& name, bool create);
  /// Call these after the change has been made in the directory.
  void renamed(const std::string& from, const std::string& to);
  void removed(const std::string& name);

 private:
  struct Entry : OpenFile {
    bool lent = false;
    std::uint64_t last_use = 0;
  };

  bool close_one();

  int directory_;
  std::size_t capacity_;
  bool read_only_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace weir::real
