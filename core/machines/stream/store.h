#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "core/machines/stream/message_log.h"
#include "core/partition/machine.h"
#include "core/wire/cluster_map.h"

namespace weir::stream {

/// Counts a queue's dead letters, from 1.
using LetterNumber = Number<struct LetterNumberTag>;

/// Dead letters for one partition, each an encoded message. A queue sends them in order, and none
/// while an earlier one for that partition may be missing there.
struct Letters {
  PartitionId source;
  std::vector<std::pair<LetterNumber, Bytes>> letters;
  void serialize(auto& archive) { archive(source, letters); }
};

/// To a queue: its dead letters up to this one are in every destination that is bound to them.
struct Buried {
  LetterNumber last;
  void serialize(auto& archive) { archive(last); }
};

/// To a queue: all that is left of the segment that starts here, one message in each batch.
struct Kept {
  Offset segment;
  std::vector<wire::Batch> messages;
  void serialize(auto& archive) { archive(segment, messages); }
};

using StoreCommand = std::variant<wire::Rules, Letters, Buried, Kept>;

/// What streams and queues share: their messages, their rules, and taking dead letters once.
class Store : public partition::Machine {
 public:
  struct State {
    MessageLog::State log;
    wire::Rules rules;
    /// The number of the last dead letter taken from each queue. Unlike a receipt, an entry never
    /// expires.
    std::map<PartitionId, LetterNumber> letters{};
    void serialize(auto& archive) { archive(log, rules, letters); }
  };

  Result<void> apply_internal(const Bytes& encoded) final;
  void advance(PartitionTime now, WallTime wall) final;
  [[nodiscard]] std::uint64_t revision() const final { return rules_.revision; }
  /// The partition's rules may be newer than the restored catalog's, and must yield to the
  /// catalog's.
  void on_restored() override { rules_.revision = 0; }
  [[nodiscard]] bool takes_runs() const final { return true; }
  [[nodiscard]] PartitionTime kept_since() const override { return log_.kept_since(); }
  [[nodiscard]] std::uint64_t messages() const final { return log_.next().value; }

  [[nodiscard]] LetterNumber last_letter_from(PartitionId queue) const;
  /// How many more messages the partition would take.
  [[nodiscard]] virtual std::uint64_t room() const = 0;

 protected:
  Store(State state, storage::FileSet& files, trace::Tracer tracer);

  /// Stores messages that there is room for, and returns the first one's offset.
  virtual Offset store(const Bytes& run, WallTime stamp) = 0;
  /// The time or the rules have changed.
  virtual void enforce() = 0;
  virtual void bury(LetterNumber /*last*/) {}
  virtual void keep(const Kept& /*kept*/) {}

  [[nodiscard]] auto saved() const { return fields_of<State>(log_.state(), rules_, letters_); }
  [[nodiscard]] Digest stored_digest() const;
  [[nodiscard]] MessageLog& log() { return log_; }
  [[nodiscard]] const MessageLog& log() const { return log_; }
  [[nodiscard]] const wire::Rules& rules() const { return rules_; }
  /// The partition time of the entry being applied.
  [[nodiscard]] PartitionTime now() const { return now_; }
  [[nodiscard]] const trace::Tracer& tracer() const { return tracer_; }

 private:
  void take(const Letters& sent);

  MessageLog log_;
  wire::Rules rules_;
  std::map<PartitionId, LetterNumber> letters_;
  trace::Tracer tracer_;
  PartitionTime now_;
  WallTime wall_;
};

}  // namespace weir::stream
