#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/base/trace.h"
#include "core/machines/groups/group.h"
#include "core/partition/machine.h"

namespace weir::groups {

/// A namespace's Kafka groups. Members' sessions run on the partition's time, so they outlast the
/// node that a client talks to, an election, and a handoff.
class Groups final : public partition::Machine {
 public:
  struct Saved {
    std::map<std::string, Group> groups;
    /// A running hash of all steps, their verdicts, and what has expired.
    Digest digest;
    void serialize(auto& archive) { archive(groups, digest); }
  };

  Groups(Saved saved, trace::Tracer tracer);

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> apply_internal(const Bytes& command) override;
  void advance(PartitionTime now, WallTime wall) override;
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(state_); }
  [[nodiscard]] Digest digest() const override { return state_.digest; }

 private:
  using Table = std::map<std::string, Group>;

  wire::GroupVerdict take(const wire::GroupStep& step);
  /// A group is out of the index while it changes.
  void index(const Table::value_type& entry);
  void unindex(const Table::value_type& entry);
  /// The group of this name, or an empty group if there is none.
  [[nodiscard]] const Group& find(const std::string& name) const;
  [[nodiscard]] std::vector<wire::GroupReport> reports(const wire::GetGroups& request) const;

  Saved state_;
  trace::Tracer tracer_;
  PartitionTime now_;
  std::set<std::pair<PartitionTime, std::string>> dues_;
  std::size_t bytes_ = 0;
  const Group nobody_{};
};

}  // namespace weir::groups
