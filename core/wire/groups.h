#pragma once

// The commands and queries of the partition that keeps a namespace's Kafka groups. A command is
// `kConsumerMark` and then steps, and its result has a `GroupVerdict` for each.

#include <cstdint>
#include <map>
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
  /// Another member has taken the place of this static one.
  fenced_instance,
  /// The group has changed since the front end looked at it.
  overtaken,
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
  /// The name that a static member keeps through its restarts. Empty for any other.
  std::string instance{};
  void serialize(auto& archive) { archive(group, user, member, generation, admin, instance); }
};

struct Candidacy {
  std::string client;
  Duration session_timeout{};
  Duration rebalance_timeout{};
  /// In the order of the member's preference.
  std::vector<Labelled> protocols;
  std::string instance{};
  std::string host{};
  void serialize(auto& archive) {
    archive(client, session_timeout, rebalance_timeout, protocols, instance, host);
  }
};

/// Its verdict has the generation to wait for.
struct JoinGroup {
  /// The front end has just drawn the member's id.
  bool fresh = false;
  std::string protocol_type;
  Candidacy candidacy;
  /// For a fresh static member: the member that has its instance, if there is one.
  std::string replaces{};
  void serialize(auto& archive) { archive(fresh, protocol_type, candidacy, replaces); }
};

struct SyncGroup {
  /// Counts only from the group's leader.
  std::vector<Labelled> assignments;
  /// Unless empty, each must be the group's.
  std::string protocol_type{};
  std::string protocol{};
  void serialize(auto& archive) { archive(assignments, protocol_type, protocol); }
};

struct Heartbeat {};

/// A static member may be named by its instance alone.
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

/// It names the generation in which no member wanted these streams.
struct DeleteOffsets {
  std::vector<std::pair<std::string, std::int32_t>> partitions;
  void serialize(auto& archive) { archive(partitions); }
};

struct GroupStep {
  using Action = std::variant<JoinGroup, SyncGroup, Heartbeat, LeaveGroup, CommitOffsets,
                              DeleteGroup, DeleteOffsets>;
  Participant who;
  Action action;
  void serialize(auto& archive) { archive(who, action); }
};

struct GroupVerdict {
  GroupStatus status = GroupStatus::done;
  Generation generation = -1;
  /// The member whose place and assignment a static one has taken, with no rebalance.
  std::string replaced{};
  /// The verdicts go into the digest, and those of version 1 had two fields.
  void serialize(Encoder& encoder) {
    replaced.empty() ? encoder(status, generation) : encoder(status, generation, replaced);
  }
  void serialize(Decoder& decoder) { decoder(status, generation, replaced); }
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
  std::string protocol_type{};
  /// For the leader: the instance of each static member.
  std::map<std::string, std::string> instances{};
  void serialize(auto& archive) {
    archive(status, generation, protocol, leader, members, protocol_type, instances);
  }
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
  std::string protocol_type{};
  std::string protocol{};
  void serialize(auto& archive) { archive(status, assignment, protocol_type, protocol); }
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
    std::string instance{};
    std::string host{};
    void serialize(auto& archive) { archive(id, client, metadata, assignment, instance, host); }
  };

  std::string name;
  std::string user;
  GroupPhase phase = GroupPhase::empty;
  std::string protocol_type;
  std::string protocol;
  std::vector<Member> members{};
  Generation generation = 0;
  void serialize(auto& archive) {
    archive(name, user, phase, protocol_type, protocol, members, generation);
  }
};

/// Its answer is `AllPositions`, which may be out of date.
struct GetAllPositions {};

inline constexpr std::size_t kMaxReportedPositions = 100'000;
/// Of the groups that the partition has in memory, without metadata. Those with members come first,
/// until the limit is reached.
using AllPositions = std::map<std::string, std::vector<GroupPosition>>;

using GroupQuery =
    std::variant<AwaitJoin, AwaitSync, GetPositions, GetGroups, GetGroupPage, GetAllPositions>;

}  // namespace weir::wire
