#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/wire/groups.h"

namespace weir::groups {

/// One Kafka group: its members, its rebalances, and the positions that it has committed.
///
/// A rebalance has two rounds. All members join, and so a generation begins. Then its leader gives
/// each member a share. A member that waits for either round cannot send heartbeats, so its session
/// does not expire meanwhile.
///
/// A *static* member has an instance's name. A newcomer with that name takes its place, and its
/// assignment if the group is stable. A round of joins goes on without a static member that is
/// late, and keeps it until its session expires.
class Group {
 public:
  wire::GroupVerdict join(const wire::Participant& who, const wire::JoinGroup& step,
                          PartitionTime now);
  wire::GroupStatus sync(const wire::Participant& who, const wire::SyncGroup& step,
                         PartitionTime now);
  wire::GroupStatus heartbeat(const wire::Participant& who, PartitionTime now);
  wire::GroupStatus leave(const wire::Participant& who, PartitionTime now);
  wire::GroupStatus commit(const wire::Participant& who, const wire::CommitOffsets& step,
                           PartitionTime now);

  wire::GroupStatus forget(const wire::Participant& who, const wire::DeleteOffsets& step);

  /// The earliest deadline: of a member's session, of the round, or of an empty group.
  [[nodiscard]] PartitionTime due() const;
  /// Drops the members whose time has run out, and returns how many.
  std::size_t expire(PartitionTime now);

  /// Each gives nothing while the member has to wait.
  [[nodiscard]] std::optional<wire::Joined> joined(const wire::Participant& who) const;
  [[nodiscard]] std::optional<wire::Synced> synced(const wire::Participant& who) const;
  [[nodiscard]] std::vector<wire::GroupPosition> positions() const;
  [[nodiscard]] wire::GroupReport report(const std::string& name, bool with_members) const;

  [[nodiscard]] bool empty() const { return members_.empty(); }
  /// Whether `who` may use the group. A group belongs to its user while it has members or
  /// positions. If only an administrator has set its positions, it goes to the first user who
  /// comes.
  [[nodiscard]] bool admits(const wire::Participant& who) const {
    return who.admin || who.user == user_ || (empty() && (user_.empty() || positions_.empty()));
  }
  /// Roughly the memory that the group takes.
  [[nodiscard]] std::size_t bytes() const;
  /// How much the step would add to `bytes()`, at most.
  [[nodiscard]] std::size_t growth(const wire::GroupStep& step) const;

  void serialize(auto& archive) {
    archive(user_, protocol_type_, protocol_, leader_, generation_, phase_, deadline_, members_,
            positions_, position_bytes_);
  }

 private:
  struct Member {
    wire::Candidacy candidacy;
    PartitionTime deadline{};
    bool waiting = false;
    std::string assignment{};

    /// Null if the member does not speak the protocol.
    [[nodiscard]] const std::string* metadata(const std::string& protocol) const;
    void renew(PartitionTime now) { deadline = now + candidacy.session_timeout; }
    void serialize(auto& archive) { archive(candidacy, deadline, waiting, assignment); }
  };

  /// The id of the member that has this instance. Empty if there is none.
  [[nodiscard]] std::string holder_of(const std::string& instance) const;
  /// Whether the member is there, and still has its instance.
  [[nodiscard]] wire::GroupStatus identify(const wire::Participant& who) const;
  /// Whether the member is there, and of this generation.
  [[nodiscard]] wire::GroupStatus fence(const wire::Participant& who) const;
  /// The first of `protocols` that all members other than `member` speak. Null if there is none.
  [[nodiscard]] const std::string* common_protocol(const std::vector<wire::Labelled>& protocols,
                                                   const std::string& member) const;
  void begin_round(wire::GroupPhase phase, PartitionTime now);
  /// The members have changed, or one of them has joined again.
  /// With `without_the_late`, a generation begins though some have not joined.
  void rebalance(PartitionTime now, bool without_the_late = false);
  void rest(PartitionTime now);

  /// The last user of the group who is not an administrator, or else the user of its first member.
  std::string user_;
  std::string protocol_type_;
  std::string protocol_;
  std::string leader_;
  wire::Generation generation_ = 0;
  wire::GroupPhase phase_ = wire::GroupPhase::empty;
  /// When the round ends, or when the group is deleted if it stays empty.
  PartitionTime deadline_;
  std::map<std::string, Member> members_;
  std::map<std::pair<std::string, std::int32_t>, wire::GroupPosition> positions_;
  std::uint64_t position_bytes_ = 0;
};

}  // namespace weir::groups
