#include "sim/world/drive.h"

#include <algorithm>
#include <utility>

namespace weir::sim {
namespace {

void overwrite(std::string& content, std::uint64_t offset, std::string_view bytes) {
  if (content.size() < offset) content.resize(offset);
  content.replace(offset, bytes.size(), bytes);
}

auto no_space(const std::string& name) {
  return fail(ErrorCode::io, "cannot write " + name + ": No space left on device");
}

}  // namespace

std::string_view Drive::File::sectors_of(const Change& change) const {
  if (change.size == 0 || !change.copy.empty()) return change.copy;
  return std::string_view(cached).substr(change.offset, change.size);
}

std::string_view Drive::File::durable() const {
  return separated ? *separated : std::string_view(cached).substr(0, shared);
}

std::string& Drive::File::separate() {
  if (!separated) separated = cached.substr(0, std::exchange(shared, 0));
  return *separated;
}

void Drive::File::unite() {
  separated.reset();
  shared = cached.size();
}

void Drive::File::preserve_from(std::uint64_t offset) {
  if (offset < shared) separate();
  if (offset >= uncopied_end) return;
  uncopied_end = offset;
  for (Change& change : unsynced) {
    if (change.copy.empty() && change.offset + change.size > offset)
      change.copy = sectors_of(change);
  }
}

Result<void> Drive::write(const std::string& name, std::uint64_t offset, std::string_view bytes) {
  if (offset > kCapacityBytes || bytes.size() > kCapacityBytes - offset) return no_space(name);
  const auto found = names_.find(name);
  if (found == names_.end()) {
    change_directory({name, std::make_shared<File>()});
    return write(name, offset, bytes);
  }
  if (bytes.empty()) return {};
  File& file = *found->second;
  if (const std::uint64_t limit = room(file.cached.size()); offset + bytes.size() > limit) {
    // As on Linux, the part that fits is written.
    if (offset < limit) static_cast<void>(write(name, offset, bytes.substr(0, limit - offset)));
    ++failed_writes_;
    return no_space(name);
  }
  used_ -= file.cached.size();
  bytes_written += bytes.size();
  file.preserve_from(offset);
  overwrite(file.cached, offset, bytes);
  used_ += file.cached.size();
  const std::uint64_t sector = speed.sector_bytes;
  const std::uint64_t begin = offset / sector * sector;
  const std::uint64_t end = std::min<std::uint64_t>(
      (offset + bytes.size() + sector - 1) / sector * sector, file.cached.size());
  file.unreadable.erase(file.unreadable.lower_bound(begin), file.unreadable.lower_bound(end));
  file.unsynced.push_back({begin, end - begin});
  file.uncopied_end = std::max(file.uncopied_end, end);
  return {};
}

Result<Bytes> Drive::read(const std::string& name, std::uint64_t offset, std::size_t size) const {
  return find(name).and_then([&](const File* file) -> Result<Bytes> {
    const auto bad = file->unreadable.lower_bound(offset - offset % speed.sector_bytes);
    if (bad != file->unreadable.end() && (*bad <= offset || *bad - offset < size)) {
      return fail(ErrorCode::corrupt, "cannot read " + name + ": Input/output error");
    }
    return offset < file->cached.size()
               ? Bytes::copy_of(std::string_view(file->cached).substr(offset, size))
               : Bytes();
  });
}

Result<void> Drive::sync(const std::string& name) {
  const Result<File*> found = find(name);
  if (!found) return fail(found.error());
  File& file = **found;
  if (fail_next_sync_ && !file.unsynced.empty()) {
    fail_next_sync_ = false;
    ++failed_syncs_;
    PowerLoss ignored;
    write_back_some(file, rng_.percent(50) ? 0 : 50, ignored);
    // Linux marks the pages clean. They read back until they are evicted, and are never written.
    if (rng_.percent(25)) file.cached = file.separate();
    count_used();
    return fail(ErrorCode::io, "cannot sync " + name + ": Input/output error");
  }
  if (std::optional<std::string>& durable = file.separated) {
    for (const Change& change : file.unsynced) {
      if (change.size == 0) durable->resize(change.offset);
      overwrite(*durable, change.offset, file.sectors_of(change));
    }
    durable->resize(file.cached.size());
  } else {
    file.unite();
  }
  if (!file.unsynced.empty()) file.last_synced = file.unsynced.front().offset;
  file.unsynced.clear();
  file.confirmed = file.cached.size();
  return {};
}

Result<void> Drive::truncate(const std::string& name, std::uint64_t size) {
  if (size > kCapacityBytes) return no_space(name);
  return find(name).map([&](File* file) {
    used_ += size - file->cached.size();
    file->preserve_from(size);
    file->cached.resize(size);
    file->unreadable.erase(file->unreadable.lower_bound(size), file->unreadable.end());
    file->unsynced.push_back({size});
    file->confirmed = std::min(file->confirmed, size);
  });
}

Result<void> Drive::rename(const std::string& from, const std::string& to) {
  return find(from).map([&](File*) { change_directory({to, names_.at(from)}); });
}

void Drive::remove(const std::string& name) {
  if (names_.contains(name)) change_directory({name, nullptr});
}

void Drive::sync_directory(std::uint64_t version) {
  for (; synced_version_ < version; ++synced_version_) {
    apply(moves_.front(), durable_names_, &File::durable_name);
    moves_.pop_front();
  }
}

std::vector<FileInfo> Drive::list(std::string_view prefix) const {
  std::vector<FileInfo> files;
  for (const auto& [name, file] : names_) {
    if (name.starts_with(prefix)) files.push_back({name, file->cached.size()});
  }
  std::ranges::sort(files, {}, &FileInfo::name);
  return files;
}

void Drive::count_used() {
  used_ = 0;
  for (const auto& [name, file] : names_) used_ += file->cached.size();
}

std::uint64_t Drive::free_space() const {
  const std::uint64_t ceiling = ceilings_.empty() ? kCapacityBytes : *ceilings_.begin();
  return ceiling - std::min(used_, ceiling);
}

std::uint64_t Drive::room(std::uint64_t size) const {
  return ceilings_.empty() ? kCapacityBytes : size + free_space();
}

std::uint64_t Drive::fill(std::uint64_t free_bytes) {
  return *ceilings_.insert(std::min(used_ + free_bytes, kCapacityBytes));
}

std::string_view Drive::durable(const std::string& name) const {
  const auto found = durable_names_.find(name);
  return found == durable_names_.end() ? std::string_view() : found->second->durable();
}

std::string_view Drive::cached(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? std::string_view() : found->second->cached;
}

bool Drive::corrupt(const std::string& name, std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  if (bytes.empty() || end > durable(name).size() || end > cached(name).size() ||
      settled(name) == nullptr) {
    return false;
  }
  File& file = *names_.at(name);
  overwrite(file.separate(), offset, bytes);
  overwrite(file.cached, offset, bytes);
  // Damages the unsynced changes too, or the next sync of the same sector would undo the damage.
  for (Change& change : file.unsynced) {
    const std::uint64_t from = std::max(offset, change.offset);
    const std::uint64_t to = std::min<std::uint64_t>(end, change.offset + change.copy.size());
    if (from >= to) continue;
    overwrite(change.copy, from - change.offset, bytes.substr(from - offset, to - from));
  }
  return true;
}

Drive::File* Drive::settled(const std::string& name) const {
  const auto cached = names_.find(name);
  const auto durable = durable_names_.find(name);
  const bool same = cached != names_.end() && durable != durable_names_.end() &&
                    cached->second == durable->second;
  return same ? cached->second.get() : nullptr;
}

bool Drive::make_unreadable(const std::string& name, std::uint64_t offset, std::string_view bytes) {
  if (!corrupt(name, offset, bytes)) return false;
  settled(name)->unreadable.insert(offset - offset % speed.sector_bytes);
  return true;
}

bool Drive::amputate(const std::string& name, std::optional<std::uint64_t> size) {
  File* file = settled(name);
  if (file == nullptr) return false;
  if (size) {
    // Later writes that are still unsynced are lost with the rest.
    file->preserve_from(0);
    std::erase_if(file->unsynced,
                  [&](const Change& each) { return each.offset + each.size > *size; });
    file->separate().resize(*size);
    file->cached.resize(*size);
    file->confirmed = std::min(file->confirmed, *size);
    file->unreadable.erase(file->unreadable.lower_bound(*size), file->unreadable.end());
  } else {
    names_.erase(name);
    durable_names_.erase(name);
  }
  count_used();
  return true;
}

std::string_view Drive::confirmed(const std::string& name) const {
  const File* file = settled(name);
  return file == nullptr ? std::string_view() : cached(name).substr(0, file->confirmed);
}

std::uint64_t Drive::last_synced(const std::string& name) const {
  return find(name).map([](const File* file) { return file->last_synced; }).value_or(0);
}

std::vector<Drive::Range> Drive::unsynced() const {
  std::vector<Range> ranges;
  for (const FileInfo& listed : list()) {
    const File* file = settled(listed.name);
    if (file == nullptr) continue;
    for (const Change& change : file->unsynced) {
      if (change.size > 0) ranges.push_back({listed.name, change.offset, change.size});
    }
  }
  return ranges;
}

void Drive::plant(const std::string& name, std::string contents) {
  const auto file = std::make_shared<File>();
  file->cached = std::move(contents);
  file->unite();
  file->confirmed = file->cached.size();
  change_directory({name, file});
  sync_directory(directory_version());
  count_used();
}

void Drive::wipe() {
  synced_version_ = directory_version();
  moves_.clear();
  names_.clear();
  durable_names_.clear();
  used_ = 0;
}

PowerLoss Drive::cut_power(std::uint32_t keep_percent) {
  PowerLoss loss;
  for (const Move& move : moves_) {
    if (rng_.percent(keep_percent)) {
      apply(move, durable_names_, &File::durable_name);
    } else {
      ++loss.directory_changes_lost;
    }
  }
  synced_version_ = directory_version();
  moves_.clear();
  names_ = durable_names_;
  for (const FileInfo& listed : list()) {
    const std::shared_ptr<File>& file = names_.at(listed.name);
    file->cached_name = listed.name;
    if (!file->separated && file->unsynced.empty()) continue;
    std::string& durable = file->separate();
    // The size is metadata, and may reach the disk ahead of the data.
    if (file->cached.size() > durable.size() && rng_.percent(keep_percent / 2)) {
      durable.resize(file->cached.size());
    }
    write_back_some(*file, keep_percent, loss);
    file->cached = std::move(durable);
    file->unite();
  }
  count_used();
  return loss;
}

void Drive::write_back_some(File& file, std::uint32_t keep_percent, PowerLoss& loss) {
  std::string& durable = file.separate();
  for (const Change& change : std::exchange(file.unsynced, {})) {
    const std::string_view sectors = file.sectors_of(change);
    if (sectors.empty() && rng_.percent(keep_percent)) durable.resize(change.offset);
    for (std::size_t at = 0; at < sectors.size(); at += speed.sector_bytes) {
      if (rng_.percent(keep_percent)) {
        overwrite(durable, change.offset + at, sectors.substr(at, speed.sector_bytes));
        ++loss.sectors_kept;
      } else {
        ++loss.sectors_lost;
      }
    }
  }
}

void Drive::apply(const Move& move, Names& names, std::string File::* name) {
  if (!move.file) {
    names.erase(move.name);
    return;
  }
  const auto before = names.find(std::exchange((*move.file).*name, move.name));
  if (before != names.end() && before->second == move.file) names.erase(before);
  names[move.name] = move.file;
}

void Drive::change_directory(Move move) {
  const auto replaced = names_.find(move.name);
  if (replaced != names_.end() && replaced->second != move.file) {
    used_ -= replaced->second->cached.size();
  }
  apply(move, names_, &File::cached_name);
  moves_.push_back(std::move(move));
}

Result<Drive::File*> Drive::find(const std::string& name) const {
  const auto found = names_.find(name);
  if (found == names_.end()) return fail(ErrorCode::not_found, "there is no file " + name);
  return found->second.get();
}

}  // namespace weir::sim
