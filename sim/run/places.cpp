#include "sim/run/places.h"

#include <algorithm>
#include <map>

#include "core/storage/log_file.h"

namespace weir::sim {
namespace {

constexpr std::string_view kLogPrefix = "log-";

/// The files of the log that a recovery would read after a power cut, each up to `most_bytes`.
std::map<storage::LogFileNumber, storage::ScannedLogFile> live_log(
    const Drive& drive, std::size_t most_bytes = std::string_view::npos) {
  // The salt follows the checksum in each batch's header (docs/formats.md).
  constexpr std::size_t kSaltAt = 4;
  std::map<storage::LogFileNumber, storage::ScannedLogFile> files;
  std::vector<FileInfo> newest_first = drive.list(kLogPrefix);
  std::ranges::reverse(newest_first);
  for (const FileInfo& file : newest_first) {
    const auto number = storage::parse_log_name(file.name);
    if (!number) continue;
    if (!files.empty() && *number < files.rbegin()->second.header->first_live) break;
    const std::string_view bytes = drive.durable(file.name).substr(0, most_bytes);
    if (bytes.size() < storage::kBatchHeaderBytes) continue;
    const storage::Salt salt(load<std::uint64_t>(bytes.data() + kSaltAt));
    auto scanned = storage::scan_log_file(Bytes::copy_of(bytes), salt, *number);
    if (scanned && scanned->header) files[*number] = std::move(*scanned);
  }
  return files;
}

}  // namespace

std::vector<Place> places_in(const Drive& drive, FileClass files) {
  std::vector<Place> places;
  if (files == FileClass::log) {
    for (const auto& [number, file] : live_log(drive)) {
      for (const auto& batch : file.batches) {
        places.push_back({storage::log_name(number), batch.offset,
                          batch.offset + storage::kBatchHeaderBytes + batch.body.size()});
      }
    }
    if (!places.empty()) places.pop_back();
    return places;
  }
  for (const FileInfo& file : drive.list()) {
    if (!file.name.ends_with(name(files))) continue;
    const std::uint64_t synced =
        std::min<std::uint64_t>(file.size, drive.durable(file.name).size());
    if (synced > 0) places.push_back({file.name, 0, synced});
  }
  return places;
}

std::uint64_t dead_log_files(const Drive& drive) {
  const auto live = live_log(drive, Drive::kSectorBytes);  // That holds a file's header.
  return std::ranges::count_if(drive.list(kLogPrefix), [&](const FileInfo& file) {
    const auto number = storage::parse_log_name(file.name);
    return number && !live.empty() && *number < live.begin()->first;
  });
}

bool is_dead_log(const Drive& drive, const std::string& file, std::uint64_t offset) {
  const auto number = storage::parse_log_name(file);
  if (!number) return false;
  const auto files = live_log(drive);
  if (files.empty()) return false;
  if (*number < files.rbegin()->second.header->first_live) return true;
  const auto next = files.find(*number + 1);
  return next != files.end() && offset >= next->second.header->previous_end;
}

}  // namespace weir::sim
