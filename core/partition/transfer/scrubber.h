#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "core/partition/transfer/client.h"
#include "core/storage/file_set.h"

namespace weir::partition {

/// Checks a replica's files against its manifest, one at a time, and repairs those that differ.
///
/// It first reads a peer's copy through, and only if that has the manifest's checksum does it take
/// from it the pieces that differ here. So a damaged peer never spoils what is still good. An index
/// needs no peer while its segment is sound.
class Scrubber {
 public:
  Scrubber(const Context& context, GroupId group, storage::FileSet& files)
      : context_(context), files_(files), client_(context, group) {}

  void set_peers(std::vector<Address> peers) { peers_ = std::move(peers); }
  /// Checks every file, slowly.
  void scrub();
  void receive(const TransferReply& transfer_reply) { client_.receive(transfer_reply); }
  /// Checks the files that readers have found fault with, at full speed, and goes on scrubbing.
  void tick();

  /// The manifest has changed.
  void forget_dropped();

  [[nodiscard]] bool scrubbing() const { return !unscrubbed_.empty(); }
  [[nodiscard]] bool sound() const { return damaged_.empty() && files_.suspects()->empty(); }
  [[nodiscard]] bool has_peers() const { return !peers_.empty(); }

 private:
  void next();
  void begin(storage::FileId file, bool paced);
  void check();
  void on_checked(bool intact);
  void make_index_again();
  void find_peer();
  /// Syncs the file, and says where it came from.
  void complete(Probe probe, const std::string& source);
  void survey();
  void compare(std::size_t piece);
  void replace(std::size_t piece);
  void finish(bool intact);

  const Context& context_;
  storage::FileSet& files_;
  TransferClient client_;
  std::vector<Address> peers_;
  std::set<storage::FileId> unscrubbed_;
  std::set<storage::FileId> damaged_;
  /// The damaged files that are still to be tried in this round, which uses one peer.
  std::set<storage::FileId> round_;
  std::size_t rounds_ = 0;
  MonotonicTime next_round_;
  /// What the scrub may still read in this tick.
  std::int64_t allowance_ = 0;

  // The file in hand.
  std::optional<storage::FileId> file_;
  bool paced_ = false;
  bool resting_ = false;
  storage::FilePrefix expected_;
  storage::FilePrefix read_;
  Address peer_;
  /// The peer's prefixes, from the empty one on. A piece lies between two.
  std::vector<storage::FilePrefix> marks_;
  Lifetime lifetime_;
};

}  // namespace weir::partition
