#include "real/descriptors.h"

#include <fcntl.h>

#include <iterator>
#include <utility>

namespace weir::real {

void DescriptorCache::Return::operator()(OpenFile* file) const {
  if (file->unreported_error != 0) return;
  const Lock lock(cache->mutex_);
  move_to(file->dirty ? cache->dirty_ : cache->clean_, *static_cast<Entry*>(file));
}

tl::expected<DescriptorCache::Lease, int> DescriptorCache::open(const std::string& name,
                                                                bool create) {
  Lock lock(mutex_);
  if (Entry* found = find(name, lock)) {
    move_to(pinned_, *found);
    return Lease(found, Return{this});
  }
  while (by_name_.size() >= capacity_ && close_one(lock)) {
  }
  // The entry counts against the capacity while its file is being opened.
  Entry& entry = pinned_.emplace_back();
  entry.name = name;
  entry.list = &pinned_;
  entry.place = std::prev(pinned_.end());
  by_name_[name] = &entry;
  const int flags = O_CLOEXEC | (read_only_ ? O_RDONLY : O_RDWR | (create ? O_CREAT : 0));
  for (;;) {
    lock.unlock();
    const int number =
        uninterrupted([&] { return ::openat(directory_, name.c_str(), flags, 0600); });
    if (number >= 0) {
      entry.descriptor = Descriptor(number);
      return Lease(&entry, Return{this});
    }
    const int error = errno;
    lock.lock();
    if ((error != EMFILE && error != ENFILE) || !close_one(lock)) {
      const Entries unopened = take(entry);
      return tl::unexpected(error);
    }
  }
}

void DescriptorCache::renamed(const std::string& from, const std::string& to) {
  if (from == to) return;
  removed(to);
  Lock lock(mutex_);
  if (Entry* moved = find(from, lock)) {
    by_name_.erase(from);
    moved->name = to;
    by_name_[to] = moved;
  }
}

void DescriptorCache::removed(const std::string& name) {
  Entries gone;  // Outlives the lock.
  Lock lock(mutex_);
  if (Entry* entry = find(name, lock)) gone = take(*entry);
}

DescriptorCache::Entry* DescriptorCache::find(const std::string& name, Lock& lock) {
  for (;; closed_.wait(lock)) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return nullptr;
    if (found->second->list != &closing_) return found->second;
  }
}

void DescriptorCache::move_to(Entries& list, Entry& entry) {
  list.splice(list.end(), *std::exchange(entry.list, &list), entry.place);
}

DescriptorCache::Entries DescriptorCache::take(Entry& entry) {
  by_name_.erase(entry.name);
  Entries taken;
  taken.splice(taken.end(), *std::exchange(entry.list, nullptr), entry.place);
  return taken;
}

bool DescriptorCache::close_one(Lock& lock) {
  // A clean file is cheaper to close. But the log is clean after each sync, and if dirty files had
  // every place, each of its writes would wait for another file's sync.
  Entries& victims = dirty_.empty() || clean_.size() > capacity_ / 8 ? clean_ : dirty_;
  if (victims.empty()) return false;
  Entry& entry = victims.front();
  if (entry.dirty) {
    move_to(closing_, entry);
    lock.unlock();
    const int error = ::fdatasync(entry.descriptor.get()) == 0 ? 0 : errno;
    lock.lock();
    entry.unreported_error = error;
    move_to(pinned_, entry);
    closed_.notify_all();
    if (error != 0) return true;
  }
  Entries gone = take(entry);
  lock.unlock();
  gone.clear();
  lock.lock();
  return true;
}

}  // namespace weir::real
