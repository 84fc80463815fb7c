#pragma once

#include <optional>

#include "core/partition/sequences.h"

namespace weir::partition {

/// The rules for effects: writes that handlers send to this partition, and that front ends send for
/// their clients (`wire::Numbering`).
///
/// Why a handler's effect happens once: the effect names its consumer, its message and its send, so
/// a repeat finds the receipt. Each effect also carries a floor, a position that the consumer has
/// stored. Receipts below the floor are forgotten, and effects below the floor are refused, so no
/// forgotten effect can run again. No timeout is involved.
///
/// Each user's senders are kept apart (`wire::Effect::owner`). An effect sent before the cluster
/// had users has no owner, and any user's repeat of it is still recognised.
class Effects {
 public:
  Effects(Sequences& sequences, trace::Tracer tracer) : sequences_(sequences), tracer_(tracer) {}

  /// Looks up what the calls for this effect will need.
  void fetch(const wire::Effect& effect);
  /// Advances the sender's floor to the effect's, and then looks the effect up as `find` does.
  std::optional<wire::Receipt> consult(const wire::Effect& effect);
  /// The effect's receipt, or nothing if it is new. Below the floor or out of turn, a rejection
  /// with no sequence. The answer means nothing while the reader waits.
  [[nodiscard]] std::optional<wire::Receipt> find(const wire::Effect& effect,
                                                  table::Reader& reader) const;
  /// Makes room for a new effect, or says why there is none.
  Result<void> make_room(const wire::Effect& effect);
  void record(const wire::Effect& effect, const wire::Receipt& receipt);
  /// Null unless the effect's receipt is kept.
  [[nodiscard]] wire::Receipt* kept(const wire::Effect& effect);

 private:
  /// Finds the effect's sender, and brings it from the table if it is there.
  Sequences::Entry* recall(const wire::Effect& effect);
  /// Moves the sender that has been silent for longest to the table. False if the effect's own
  /// sender is the only one of its pool.
  bool put_away_longest_silent(const wire::Effect& effect);
  /// The size of the sender's receipts in the effect's key segment.
  std::uint64_t key_segment_bytes(const wire::Effect& effect);
  void keep_latest(Sequences::Entry& entry, const wire::Effect& effect);
  [[nodiscard]] const Sequences::Pool& pool_of(const wire::Effect& effect) const {
    return sequences_.pool(Origin::effect, effect.numbering);
  }

  Sequences& sequences_;
  trace::Tracer tracer_;
};

}  // namespace weir::partition
