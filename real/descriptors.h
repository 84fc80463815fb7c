#pragma once

#include <condition_variable>
#include <cstddef>
#include <list>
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
  /// Whether the descriptor has O_DIRECT.
  bool direct = false;
  /// The errno of a failed sync that no caller has been told of, or zero.
  int unreported_error = 0;
};

/// Keeps a directory's most recently used files open. Threads may share it, but only one at a time
/// may work on any one name. No system call is made under its lock.
///
/// Once a file is closed the kernel may forget that writing it back failed, and a later sync
/// through a new descriptor would claim success. So a dirty file is synced before it is closed, and
/// stays open if that fails.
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
  struct Entry;
  using Entries = std::list<Entry>;
  using Lock = std::unique_lock<std::mutex>;

  struct Entry : OpenFile {
    std::string name;
    Entries* list = nullptr;
    Entries::iterator place;
  };

  /// Null if the file is not open. Waits while another thread syncs the file to close it.
  Entry* find(const std::string& name, Lock& lock);
  static void move_to(Entries& list, Entry& entry);
  /// Takes the file out of the cache. Destroying the result closes it, which is slow if that frees
  /// the blocks of a large file.
  [[nodiscard]] Entries take(Entry& entry);
  /// Releases the lock meanwhile. Returns false if there is no file to try.
  bool close_one(Lock& lock);

  int directory_;
  std::size_t capacity_;
  bool read_only_;
  std::mutex mutex_;
  std::condition_variable closed_;
  std::unordered_map<std::string, Entry*> by_name_;
  /// The files that may be closed, the least recently used first.
  Entries clean_;
  Entries dirty_;
  /// The files that are lent out, or have an unreported error.
  Entries pinned_;
  Entries closing_;
};

}  // namespace weir::real
