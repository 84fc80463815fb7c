#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/partition/transfer/client.h"
#include "core/storage/file_set.h"

namespace weir::partition {

/// Checks a replica's files against its manifest, one at a time, and repairs those that differ.
///
/// A repair first reads a peer's whole copy, noting the running checksum after each piece. Only if
/// that copy has the manifest's checksum does the scrubber fetch the pieces that differ locally,
/// and it checks each piece again before writing it. So a damaged peer never spoils good bytes, and
/// an interrupted repair leaves the file no worse. An index is rebuilt from its segment if that is
/// sound.
class Scrubber {
 public:
  Scrubber(const Context& context, GroupId group, storage::FileSet& files)
      : context_(context), files_(files), client_(context, group) {}

  void set_peers(std::vector<Address> peers) { peers_ = std::move(peers); }
  /// Checks every file, slowly.
  void scrub();
  void receive(const TransferReply& transfer_reply) { client_.receive(transfer_reply); }
  /// Checks the files that readers have reported, at full speed, and continues the scrub.
  void tick();

  /// A replica on that node has copied the file from here, and the copy has failed its checksum.
  void hear_complaint(NodeId copier, storage::FileId file);
  /// Whether the file that the node last complained of is damaged, so that its next copy would
  /// fail.
  [[nodiscard]] bool would_fail_again(NodeId copier) const;

  /// Stops work on the files that have left the manifest.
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
  /// Syncs the repaired file, and logs the source of the repair.
  void complete(Probe probe, const std::string& source);
  void verify_peer_copy();
  void compare(std::size_t piece);
  void replace(std::size_t piece);
  /// Writes only the blocks that differ, since a power cut may spoil any block that is written.
  void overwrite(std::uint64_t offset, const Bytes& sound, const Callback& done);
  void finish(bool intact);

  const Context& context_;
  storage::FileSet& files_;
  TransferClient client_;
  std::vector<Address> peers_;
  std::set<storage::FileId> unscrubbed_;
  std::set<storage::FileId> damaged_;
  std::map<NodeId, storage::FileId> complaints_;
  /// The damaged files that are still to be tried in this round, which uses one peer.
  std::set<storage::FileId> round_;
  std::size_t rounds_ = 0;
  MonotonicTime next_round_;
  /// What the scrub may still read in this tick.
  std::int64_t allowance_ = 0;

  // The file being checked or repaired.
  std::optional<storage::FileId> file_;
  bool paced_ = false;
  bool throttled_ = false;
  storage::FilePrefix expected_;
  storage::FilePrefix read_;
  Address peer_;
  /// The prefixes of the peer's copy, from the empty one on. A piece lies between two neighbours.
  std::vector<storage::FilePrefix> marks_;
  Lifetime lifetime_;
};

}  // namespace weir::partition
