#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "core/machines/stream/message_log.h"
#include "core/partition/machine.h"
#include "core/partition/version_1.h"
#include "core/wire/cluster_map.h"

namespace weir::stream {

/// To a queue: all that is left of the segment that starts here, one message in each batch.
struct Kept {
  Offset segment;
  std::vector<wire::Batch> messages;
  void serialize(auto& archive) { archive(segment, messages); }
};

using StoreCommand = std::variant<wire::Rules, Kept>;

/// What streams and queues share: their messages and their rules.
class Store : public partition::Machine {
 public:
  struct State {
    MessageLog::State log;
    wire::Rules rules;
    partition::version_1::Letters old_letters{};
    void serialize(auto& archive) { archive(log, rules, old_letters); }
  };

  Result<void> apply_internal(const Bytes& encoded) final;
  void advance(PartitionTime now, WallTime wall) final;
  [[nodiscard]] std::uint64_t revision() const final { return rules_.revision; }
  /// The partition's rules may be newer than the restored catalog's, and must yield to the
  /// catalog's.
  void on_restored() override { rules_.revision = rules_.partitions = 0; }
  [[nodiscard]] std::uint32_t partitions() const final { return rules_.partitions; }
  [[nodiscard]] bool takes_runs() const final { return true; }
  [[nodiscard]] partition::Forecast forecast() const override { return log_.forecast(); }
  [[nodiscard]] PartitionTime kept_since() const override { return log_.kept_since(); }
  [[nodiscard]] std::uint64_t messages() const final { return log_.next().value; }
  partition::version_1::Letters take_old_letters() final { return std::exchange(old_letters_, {}); }

 protected:
  Store(State state, storage::FileSet& files, trace::Tracer tracer);

  /// The time or the rules have changed.
  virtual void enforce() = 0;
  virtual void keep(const Kept& /*kept*/) {}

  [[nodiscard]] auto saved() const { return fields_of<State>(log_.state(), rules_, old_letters_); }
  [[nodiscard]] Digest stored_digest() const;
  [[nodiscard]] MessageLog& log() { return log_; }
  [[nodiscard]] const MessageLog& log() const { return log_; }
  [[nodiscard]] const wire::Rules& rules() const { return rules_; }
  /// The partition time of the entry being applied.
  [[nodiscard]] PartitionTime now() const { return now_; }
  [[nodiscard]] const trace::Tracer& tracer() const { return tracer_; }

 private:
  MessageLog log_;
  wire::Rules rules_;
  partition::version_1::Letters old_letters_;
  trace::Tracer tracer_;
  PartitionTime now_;
};

}  // namespace weir::stream
