#include "real/descriptors.h"

#include <fcntl.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace weir::real {

void DescriptorCache::Return::operator()(OpenFile* file) const {
  const std::lock_guard lock(cache->mutex_);
  static_cast<Entry*>(file)->lent = false;
}

tl::expected<DescriptorCache::Lease, int> DescriptorCache::open(const std::string& name,
                                                                bool create) {
  const std::lock_guard lock(mutex_);
  auto found = entries_.find(name);
  if (found == entries_.end()) {
    if (entries_.size() >= capacity_) close_one();
    const int flags = O_CLOEXEC | (read_only_ ? O_RDONLY : O_RDWR | (create ? O_CREAT : 0));
    int number = -1;
    while ((number = ::openat(directory_, name.c_str(), flags, 0600)) < 0) {
      const int error = errno;
      const bool exhausted = error == EMFILE || error == ENFILE;
      if (error != EINTR && !(exhausted && close_one())) return tl::unexpected(error);
    }
    found = entries_.try_emplace(name).first;
    found->second.descriptor = Descriptor(number);
  }
  found->second.lent = true;
  found->second.last_use = ++uses_;
  return Lease(&found->second, Return{this});
}

// In `renamed` and `removed`, the extracted map entry outlives the lock: the last close of a large
// file frees its blocks, which is slow.

void DescriptorCache::renamed(const std::string& from, const std::string& to) {
  if (from == to) return;
  decltype(entries_)::node_type replaced;
  const std::lock_guard lock(mutex_);
  replaced = entries_.extract(to);
  if (auto moved = entries_.extract(from)) {
    moved.key() = to;
    entries_.insert(std::move(moved));
  }
}

void DescriptorCache::removed(const std::string& name) {
  decltype(entries_)::node_type gone;
  const std::lock_guard lock(mutex_);
  gone = entries_.extract(name);
}

bool DescriptorCache::close_one() {
  const auto cost = [](const auto& named) {
    const Entry& entry = named.second;
    // While a file is lent out, its other fields belong to another thread.
    if (entry.lent) return std::tuple(true, true, entry.last_use);
    return std::tuple(entry.unreported_error != 0, entry.dirty, entry.last_use);
  };
  const auto victim =
      std::min_element(entries_.begin(), entries_.end(),
                       [&](const auto& a, const auto& b) { return cost(a) < cost(b); });
  if (victim == entries_.end() || std::get<0>(cost(*victim))) return false;

  // Once a file is closed the kernel may forget that writing it back failed, and a later sync
  // through a new descriptor would claim success.
  Entry& entry = victim->second;
  if (entry.dirty && ::fdatasync(entry.descriptor.get()) != 0) {
    entry.unreported_error = errno;
    return false;
  }
  entries_.erase(victim);
  return true;
}

}  // namespace weir::real
