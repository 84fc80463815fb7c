#pragma once

// Damage to the bytes on a drive, whoever has written them.

#include <cstdint>
#include <vector>

#include "sim/faults/injector.h"

namespace weir::sim::faults {

/// The files that have synced bytes, and how many.
std::vector<FileInfo> synced_files(const Drive& drive);
/// The synced part of the sector that holds this byte of one of those.
Drive::Range sector_at(const Drive& drive, const FileInfo& file, std::uint64_t byte);

/// Does what a fault for which `hits_files` holds does. A misdirected write mostly comes from one
/// of the files `alike`. Returns whether it changed anything.
bool spoil(ActiveFault& active, Drive& drive, const Drive::Range& sector,
           const std::vector<FileInfo>& alike);
/// Narrows `write` to one of its physical sectors, and fills that with noise. Likewise.
bool fill_with_noise(Rng& rng, Drive& drive, Drive::Range& write);

}  // namespace weir::sim::faults
