#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/machines/stream/mend.h"
#include "core/node/disk/mending.h"
#include "core/partition/shell.h"

namespace weir::node {

/// Checks one replica's segments and indexes, one pair at a time, and mends those that are damaged.
///
/// A file is replaced before the caller has stored the checkpoint that has its new checksum. Until
/// then it counts as damaged, and mending it again gives the same bytes.
class SegmentSalvage {
 public:
  /// `mending` must outlive the salvage, and `done` is called later.
  SegmentSalvage(Mending& mending, Callback done);

 private:
  void go_on();
  void read_next();
  void examine(const stream::MessageLog::Segment& segment, const Bytes& data, const Bytes& index);
  /// As many bytes as the checkpoint counts, as a start would leave them.
  [[nodiscard]] Bytes counted(storage::FileId file, const Bytes& contents) const;
  [[nodiscard]] bool is_sound(storage::FileId file, std::string_view contents) const;
  void count(storage::FileId file, std::string_view contents);
  /// Returns the list of losses.
  std::string give_up(const stream::MessageLog::Segment& segment,
                      const stream::MendedSegment& mended);
  [[nodiscard]] std::string name_of(storage::FileId file) const {
    return storage::file_name(mending_.replica.group, file);
  }

  Mending& mending_;
  Callback done_;
  std::optional<partition::SavedPartition> saved_;
  stream::MessageLog::State log_;
  std::size_t next_ = 0;
  Lifetime lifetime_;
};

}  // namespace weir::node
