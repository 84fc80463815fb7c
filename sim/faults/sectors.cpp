#include "sim/faults/sectors.h"

#include <algorithm>
#include <string>

namespace weir::sim::faults {
namespace {

/// The contents of any sector of the directory, most often one that could pass for the right one.
std::string stray_sector(Rng& rng, const Drive& drive, const Drive::Range& target,
                         const std::vector<FileInfo>& alike) {
  const std::vector<FileInfo> all = drive.list();
  const bool from_alike = alike.size() > 1 && rng.percent(70);
  const std::string_view source = drive.cached(rng.pick(from_alike ? alike : all).name);
  std::uint64_t offset =
      rng.below(source.size() / drive.speed.sector_bytes + 1) * drive.speed.sector_bytes;
  if (target.offset < source.size() && rng.percent(30)) offset = target.offset;
  std::string bytes(source.substr(offset, target.size));
  bytes.resize(target.size);
  return bytes;
}

}  // namespace

std::vector<FileInfo> synced_files(const Drive& drive) {
  std::vector<FileInfo> found;
  for (const FileInfo& file : drive.list()) {
    const auto synced = std::min<std::uint64_t>(file.size, drive.durable(file.name).size());
    if (synced > 0) found.push_back({file.name, synced});
  }
  return found;
}

Drive::Range sector_at(const Drive& drive, const FileInfo& file, std::uint64_t byte) {
  const std::uint64_t offset = byte - byte % drive.speed.sector_bytes;
  return {file.name, offset, std::min<std::uint64_t>(drive.speed.sector_bytes, file.size - offset)};
}

bool spoil(ActiveFault& active, Drive& drive, const Drive::Range& sector,
           const std::vector<FileInfo>& alike) {
  Rng& rng = active.rng;
  const std::string before(drive.cached(sector.file).substr(sector.offset, sector.size));
  std::string after = before;
  switch (active.fault.kind) {
    case FaultKind::truncated_file:
      return drive.amputate(sector.file,
                            sector.offset + (rng.percent(50) ? rng.below(sector.size) : 0));
    case FaultKind::deleted_file:
      return drive.amputate(sector.file, std::nullopt);
    case FaultKind::unreadable_sector:
      // The bytes change, and a second hit does not change them back, so the scar shows.
      for (char& byte : after) byte = static_cast<char>(byte + 1);
      return drive.make_unreadable(sector.file, sector.offset, after);
    case FaultKind::bit_rot: {
      char& byte = rng.pick(after);
      byte = static_cast<char>(byte ^ (1 << rng.below(8)));
      break;
    }
    default:
      // It lands here, or this is the sector that it was meant for and that stays blank.
      after = rng.percent(70) ? stray_sector(rng, drive, sector, alike)
                              : std::string(sector.size, '\0');
  }
  return after != before && drive.corrupt(sector.file, sector.offset, after);
}

bool fill_with_noise(Rng& rng, Drive& drive, Drive::Range& write) {
  constexpr std::uint64_t kPhysicalSectorBytes = 4096;
  write.offset =
      (write.offset + rng.below(write.size)) / kPhysicalSectorBytes * kPhysicalSectorBytes;
  const std::uint64_t size = drive.cached(write.file).size();
  write.size = std::min(kPhysicalSectorBytes, size - std::min(size, write.offset));
  std::string noise(write.size, '\0');
  for (char& byte : noise) byte = static_cast<char>(rng.below(256));
  return drive.corrupt(write.file, write.offset, noise);
}

}  // namespace weir::sim::faults
