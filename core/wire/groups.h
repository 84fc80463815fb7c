#pragma once

// The commands and queries of the partition that keeps a namespace's Kafka groups. A command is
// `kConsumerMark` and then steps, and its result has a `GroupVerdict` for each.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/ids.h"
#include "core/wire/protocol.h"
#include "core/wire/stream.h"

namespace weir::wire {

inline constexpr std::string_view kGroupsName = "$kafka";
inline constexpr std::size_t kMaxGroupMembers = 1000;
/// The largest size of an encoded step.
inline constexpr std::size_t kMaxGroupStepBytes = kMaxBatchBytes - 4096;
inline constexpr Duration kShortestSession = std::chrono::milliseconds(100);
inline constexpr Duration kLongestSession = std::chrono::minutes(30);
inline constexpr Duration kLongestRebalance = std::chrono::hours(24);

/// Grows with each rebalance. A client that is in no group gives a negative one.
using Generation = std::int32_t;

enum class GroupStatus : std::uint8_t {
  done,
  unknown_member,
  other_generation,
  rebalancing,
  no_common_protocol,
  /// The group is another user's.
  other_user,
  too_many_members,
  /// The partition is at its limit of memory.
  no_room,
  not_empty,
  unknown_group,
};

enum class GroupPhase : std::uint8_t { empty, joining, syncing, stable };

/// A name and bytes that only clients read: a protocol and its metadata, or a member and its share.
using Labelled = std::pair<std::string, std::string>;

/// Who takes a step.
struct Participant {
  std::string group;
  std::string user;
  std::string member;
  Generation generation = -1;
  bool admin = false;
  void serialize(auto& archive) { archive(group, user, member, generation, admin); }
};

struct Candidacy {
  std::string client;
  Duration session_timeout{};
  Duration rebalance_timeout{};
  /// In the order of the member's preference.
  std::vector<Labelled> protocols;
  void serialize(auto& archive) { archive(client, session_timeout, rebalance_timeout, protocols); }
};

/// Its verdict has the generation to wait for.
struct JoinGroup {
  /// The front end has just drawn the member's id.
  bool fresh = false;
  std::string protocol_type;
  Candidacy candidacy;
  void serialize(auto& archive) { archive(fresh, protocol_type, candidacy); }
};

struct SyncGroup {
  /// Counts only from the group's leader.
  std::vector<Labelled> assignments;
  void serialize(auto& archive) { archive(assignments); }
};

struct Heartbeat {};

struct LeaveGroup {};

struct GroupPosition {
  std::string stream;
  std::int32_t partition = 0;
  /// The version at which the stream was made. A later stream of the same name starts afresh.
  CatalogVersion created;
  std::int64_t offset = 0;
  std::string metadata;
  void serialize(auto& archive) { archive(stream, partition, created, offset, metadata); }
};

struct CommitOffsets {
  std::vector<GroupPosition> positions;
  void serialize(auto& archive) { archive(positions); }
};

struct DeleteGroup {};

struct GroupStep {
  using Action =
      std::variant<JoinGroup, SyncGroup, Heartbeat, LeaveGroup, CommitOffsets, DeleteGroup>;
  Participant who;
  Action action;
  void serialize(auto& archive) { archive(who, action); }
};

struct GroupVerdict {
  GroupStatus status = GroupStatus::done;
  Generation generation = -1;
  void serialize(auto& archive) { archive(status, generation); }
};

/// Waits until the group has reached the generation. Its answer is an optional `Joined`.
struct AwaitJoin {
  Participant who;
  void serialize(auto& archive) { archive(who); }
};

struct Joined {
  GroupStatus status = GroupStatus::done;
  Generation generation = -1;
  std::string protocol{};
  std::string leader{};
  /// For the leader: each member, with its metadata.
  std::vector<Labelled> members{};
  void serialize(auto& archive) { archive(status, generation, protocol, leader, members); }
};

/// Waits until the leader has given the generation's assignments. Its answer is an optional
/// `Synced`.
struct AwaitSync {
  Participant who;
  void serialize(auto& archive) { archive(who); }
};

struct Synced {
  GroupStatus status = GroupStatus::done;
  std::string assignment{};
  void serialize(auto& archive) { archive(status, assignment); }
};

/// Its answer is a list of `GroupPosition`, or nothing if the group is another user's.
struct GetPositions {
  Participant who;
  void serialize(auto& archive) { archive(who); }
};

/// Its answer is a list of `GroupReport`, of those of these groups that exist.
struct GetGroups {
  std::vector<std::string> names;
  void serialize(auto& archive) { archive(names); }
};

/// Its answer is `Paged<GroupReport>`, without the groups' members.
struct GetGroupPage {
  std::string from;
  void serialize(auto& archive) { archive(from); }
};

struct GroupReport {
  struct Member {
    std::string id;
    std::string client;
    std::string metadata;
    std::string assignment;
    void serialize(auto& archive) { archive(id, client, metadata, assignment); }
  };

  std::string name;
  std::string user;
  GroupPhase phase = GroupPhase::empty;
  std::string protocol_type;
  std::string protocol;
  std::vector<Member> members{};
  void serialize(auto& archive) { archive(name, user, phase, protocol_type, protocol, members); }
};

using GroupQuery = std::variant<AwaitJoin, AwaitSync, GetPositions, GetGroups, GetGroupPage>;

}  // namespace weir::wire
