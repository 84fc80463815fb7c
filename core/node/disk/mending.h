#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::node {

/// A salvage's work on one replica's files.
struct Mending {
  Tasks& tasks;
  storage::Volume& volume;
  /// Of each file in the directory.
  const std::map<std::string, std::uint64_t>& sizes;
  storage::Checkpoint& replica;
  /// The partition's.
  std::string name;
  /// No other replica can repair a file, so what is lost may be given up.
  bool may_give_up = false;
  /// A handoff's target may hold its segments, whose names must not come to stand for other bytes.
  bool moving = false;

  /// For the operator. Each names a file.
  std::vector<std::string> damage{};
  /// With either of these, the checkpoint has been changed.
  bool dropped_rows = false;
  bool dropped_messages = false;
  /// A file has lost rows or messages, and was left as it is.
  bool damage_left = false;

  /// Returns the line that the operator gets.
  std::string note(const std::string& file, std::string_view what) {
    return damage.emplace_back(storage::damaged(file, what).message) + '\n';
  }
  void leave(const std::string& file) {
    note(file, "it is left as it is, for another replica to repair");
    damage_left = true;
  }
  void store(const std::string& file, Bytes contents, const Lifetime& lifetime, Callback stored) {
    volume.remove(storage::draft_name(file));
    volume.replace(file, std::move(contents), lifetime.watch(), std::move(stored));
  }
};

}  // namespace weir::node
