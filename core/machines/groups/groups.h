#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "core/base/trace.h"
#include "core/machines/groups/group.h"
#include "core/partition/machine.h"

namespace weir::groups {

/// A namespace's Kafka groups. Members' sessions run on the partition's time, so they outlast the
/// node that a client talks to, an election, and a handoff.
///
/// A group with members is always at hand. Those without go to the partition's table when many are
/// at hand, and a step that names one recalls it. A row counts as absent once its group's time has
/// run out, and a *sweep* through the table deletes it later, a page in each chore.
class Groups final : public partition::Machine {
 public:
  struct Saved {
    /// Those at hand.
    std::map<std::string, Group> groups;
    /// A running hash of all steps, their verdicts, and what has expired.
    Digest digest;
    /// When the next sweep begins. Nothing if no row needs one.
    std::optional<PartitionTime> sweep_due{};
    /// The name that the sweep under way has come to.
    std::optional<std::string> sweep_cursor{};
    void serialize(auto& archive) { archive(groups, digest, sweep_due, sweep_cursor); }
  };

  Groups(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer);

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  void fetch(const Bytes& command) override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> apply_internal(const Bytes& command) override;
  [[nodiscard]] bool has_chore() const override;
  void fetch_chore() override;
  void do_chore() override;
  void on_current_version() override;
  void advance(PartitionTime now, WallTime wall) override;
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(state_); }
  [[nodiscard]] Digest digest() const override { return state_.digest; }

 private:
  using ByName = std::map<std::string, Group>;
  using ByDue = std::set<std::pair<PartitionTime, std::string>>;

  wire::GroupVerdict take(const wire::GroupStep& step);
  /// A group is out of the index while it changes.
  void index(const ByName::value_type& entry);
  void unindex(const ByName::value_type& entry);
  /// Deletes a group that is out of the index, and its row.
  void erase(ByName::iterator entry);
  /// Brings the group from the table, if it is there and not at hand.
  void recall(const std::string& name);
  /// Moves the surplus of groups to the table. No step may follow in the same entry, since `fetch`
  /// passes over those at hand.
  void put_away_idle();
  /// A row's time will run out then.
  void plan_sweep(PartitionTime due);
  [[nodiscard]] table::Range next_to_sweep() const;
  /// The group of this name, or an empty group if none is at hand.
  [[nodiscard]] const Group& find(const std::string& name) const;
  /// The group at hand, or else `stored` after reading it from the table. Null if there is none.
  const Group* look_up(const std::string& name, table::Reader& reader,
                       std::optional<Group>& stored) const;
  /// Answers with what `answer(reader)` encodes, once it has all the rows that it looks up.
  void read(auto answer, const Completion<Bytes>& done);
  [[nodiscard]] Bytes positions(const wire::Participant& who, table::Reader& reader) const;
  [[nodiscard]] wire::AllPositions all_positions() const;
  [[nodiscard]] Bytes reports(const std::set<std::string>& names, table::Reader& reader) const;
  void list(const std::string& from, Completion<Bytes> done) const;

  Saved state_;
  table::Table& table_;
  trace::Tracer tracer_;
  PartitionTime now_;
  ByDue dues_;
  /// The groups at hand that may go to the table.
  ByDue idle_;
  std::size_t bytes_ = 0;
  const Group nobody_{};
};

}  // namespace weir::groups
