#include "core/storage/file_set.h"

#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

FilePrefix prefix_in(const Manifest& manifest, FileId file) {
  const auto found = manifest.find(file);
  return found == manifest.end() ? FilePrefix{} : found->second;
}

}  // namespace

std::uint64_t FileSet::size(FileId file) const {
  const auto tail = tails_.find(file);
  return prefix_in(manifest_, file).size + (tail == tails_.end() ? 0 : tail->second.size());
}

void FileSet::flush() {
  for (auto& [file, tail] : std::exchange(tails_, {})) {
    FilePrefix& prefix = manifest_[file];
    const std::uint64_t offset = std::exchange(prefix, prefix.extended(tail)).size;
    volume_.write(name(file), offset, Bytes(std::move(tail)));
    unsynced_.insert(file);
  }
}

FilePrefix FileSet::held(FileId file) const {
  const FilePrefix counted = prefix_in(manifest_, file);
  const FilePrefix copied = prefix_in(copied_, file);
  return copied.size > counted.size ? copied : counted;
}

void FileSet::copy_in(FileId file, FilePrefix after, Bytes bytes, Callback done) {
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
  manifest_ = std::move(manifest);
  std::erase_if(copied_, [this](const auto& copy) { return manifest_.contains(copy.first); });
}

std::uint64_t FileSet::bytes_held() const {
  std::uint64_t bytes = 0;
  for (const auto& [file, prefix] : manifest_) bytes += held(file).size;
  for (const auto& [file, prefix] : copied_) bytes += manifest_.contains(file) ? 0 : prefix.size;
  return bytes;
}

void FileSet::sync(Callback done) {
  if (unsynced_.empty()) return done();
  const Callback synced =
      after_calls(unsynced_.size(),
                  [&volume = volume_, done = std::move(done)] { volume.sync_directory(done); });
  for (const FileId file : std::exchange(unsynced_, {})) volume_.sync(name(file), synced);
}

void FileSet::remove_all() {
  manifest_.merge(copied_);
  for (const auto& [file, prefix] : manifest_) volume_.discard(name(file), prefix.size);
}

}  // namespace weir::storage
