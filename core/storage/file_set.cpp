#include "core/storage/file_set.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

FilePrefix prefix_in(const Manifest& manifest, FileId file) {
  const auto found = manifest.find(file);
  return found == manifest.end() ? FilePrefix{} : found->second;
}

std::size_t series_of(FileId file) { return file.kind == FileKind::table ? 1 : 0; }

}  // namespace

FilePrefix FileSet::put(FileId file, Bytes contents) {
  WEIR_ASSERT(!manifest_.contains(file));
  const FilePrefix whole = manifest_[file] = FilePrefix().extended(contents.view());
  pass(file);
  volume_.write(name(file), 0, std::move(contents));
  unsynced_.insert(file);
  return whole;
}

void FileSet::pass(FileId file) {
  std::uint64_t& horizon = horizons_.at(series_of(file));
  horizon = std::max(horizon, file.number + 1);
}

bool FileSet::contradicts(const Manifest& other) const {
  return std::ranges::any_of(other, [this](const auto& each) {
    const auto own =
        each.first.kind == FileKind::table ? manifest_.find(each.first) : manifest_.end();
    return own != manifest_.end() && own->second != each.second;
  });
}

std::uint64_t FileSet::size(FileId file) const {
  const auto tail = tails_.find(file);
  return prefix_in(manifest_, file).size + (tail == tails_.end() ? 0 : tail->second.size());
}

void FileSet::flush(const Lengths& written) {
  for (auto& [file, tail] : std::exchange(tails_, {})) {
    FilePrefix& prefix = manifest_[file];
    const std::uint64_t offset = std::exchange(prefix, prefix.extended(tail)).size;
    pass(file);
    // The file before this one has ended.
    if (const auto last = last_blocks_.find(file.kind);
        last != last_blocks_.end() && last->second.first != file) {
      volume_.write_gathered(name(last->second.first));
    }
    note_last_block(file, offset, tail);
    unsynced_.insert(file);
    const auto ahead = written.find(file);
    if (ahead == written.end() || ahead->second <= offset) {
      volume_.append(name(file), offset, std::move(tail));
    } else if (ahead->second < prefix.size) {
      volume_.append(name(file), ahead->second, tail.substr(ahead->second - offset));
    }
  }
  drop_passed_copies();
}

void FileSet::cut_back(FileId file) {
  const std::uint64_t size =
      std::max(prefix_in(manifest_, file).size, prefix_in(dropped_, file).size);
  size > 0 ? volume_.truncate(name(file), size) : volume_.remove(name(file));
}

bool FileSet::at_rest() const {
  return tails_.empty() && std::ranges::all_of(copied_, [this](const auto& copy) {
           const auto counted = manifest_.find(copy.first);
           return copy.first.kind != FileKind::segment ||
                  (counted != manifest_.end() && counted->second.size >= copy.second.size);
         });
}

void FileSet::note_last_block(FileId file, std::uint64_t offset, std::string_view appended) {
  auto& [owner, block] = last_blocks_[file.kind];
  const std::size_t size = (offset + appended.size()) % kBlockBytes;
  if (std::exchange(owner, file) != file || size <= appended.size()) block.clear();
  block.append(appended.substr(appended.size() - std::min(size, appended.size())));
}

LastBlocks FileSet::last_blocks() const {
  LastBlocks blocks;
  for (const auto& [kind, last] : last_blocks_) {
    const auto& [file, block] = last;
    if (!block.empty() && block.size() == prefix_in(manifest_, file).size % kBlockBytes) {
      blocks[file] = Bytes::copy_of(block);
    }
  }
  return blocks;
}

void FileSet::resume(const LastBlocks& blocks) {
  for (const auto& [file, block] : blocks)
    last_blocks_[file.kind] = {file, std::string(block.view())};
}

void FileSet::drop(FileId file) {
  pass(file);
  dropped_[file] = held(file);
  manifest_.erase(file);
  copied_.erase(file);
  tails_.erase(file);
}

void FileSet::seal_drops() {
  // Not sooner: a checkpoint that was captured before the drop may have yet to sync the file.
  for (const auto& [file, prefix] : dropped_) unsynced_.erase(file);
  sealed_.merge(dropped_);
}

bool FileSet::gone(FileId file) const {
  return file.number < horizons_.at(series_of(file)) && !manifest_.contains(file);
}

void FileSet::drop_passed_copies() {
  for (auto next = copied_.begin(); next != copied_.end();) {
    if (const FileId file = (next++)->first; gone(file)) drop(file);
  }
}

bool FileSet::remove_released(const Manifest& kept) {
  std::erase_if(released_, [&](const auto& each) {
    if (kept.contains(each.first)) return false;
    volume_.discard(name(each.first), each.second.size);
    return true;
  });
  return !released_.empty();
}

std::uint64_t FileSet::readable(FileId file) const {
  return std::max({size(file), prefix_in(dropped_, file).size, prefix_in(sealed_, file).size,
                   prefix_in(released_, file).size});
}

FilePrefix FileSet::held(FileId file) const {
  const FilePrefix counted = prefix_in(manifest_, file);
  const FilePrefix copied = prefix_in(copied_, file);
  return copied.size > counted.size ? copied : counted;
}

void FileSet::copy_in(FileId file, FilePrefix after, Bytes bytes, Callback done) {
  WEIR_ASSERT(!bytes.empty());
  copied_[file] = after.extended(bytes.view());
  const bool ends_piece = after.size / kBulkPieceBytes != copied_[file].size / kBulkPieceBytes;
  unsynced_.insert(file);
  if (!ends_piece) return volume_.write(name(file), after.size, std::move(bytes), std::move(done));
  volume_.write(name(file), after.size, std::move(bytes));
  volume_.sync(name(file), std::move(done));
}

void FileSet::distrust(FileId file) { copied_[file] = {}; }

void FileSet::adopt(Manifest manifest) {
  WEIR_ASSERT(tails_.empty());
  last_blocks_.clear();
  for (auto next = manifest_.begin(); next != manifest_.end();) {
    if (const FileId file = (next++)->first; !manifest.contains(file)) drop(file);
  }
  manifest_ = std::move(manifest);
  for (const auto& [file, prefix] : manifest_) pass(file);
  std::erase_if(copied_, [this](const auto& copy) { return manifest_.contains(copy.first); });
  drop_passed_copies();
  // The remaining copies came from other snapshots: files that the machine has dropped or has yet
  // to write. No checkpoint names them.
  for (const auto& [file, prefix] : std::exchange(copied_, {})) {
    unsynced_.erase(file);
    volume_.remove(name(file));
  }
}

std::uint64_t FileSet::bytes_held() const {
  std::uint64_t bytes = 0;
  for (const auto& [file, prefix] : manifest_) bytes += held(file).size;
  for (const auto& [file, prefix] : copied_) bytes += manifest_.contains(file) ? 0 : prefix.size;
  return bytes;
}

void FileSet::sync(Callback done) {
  if (unsynced_.empty()) return done();
  // The callback is shared, because `synced` is copied for each file.
  const auto last = std::make_shared<Callback>(std::move(done));
  const Callback synced = after_calls(
      unsynced_.size(), [&volume = volume_, last] { volume.sync_directory(std::move(*last)); });
  for (const FileId file : std::exchange(unsynced_, {})) volume_.sync(name(file), synced);
}

void FileSet::remove_all() {
  for (Manifest* others : {&copied_, &dropped_, &sealed_, &released_}) manifest_.merge(*others);
  for (const auto& [file, prefix] : manifest_) volume_.discard(name(file), prefix.size);
}

}  // namespace weir::storage
