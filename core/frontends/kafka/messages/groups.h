#pragma once

// The requests about consumer groups and their positions. An `instance` is empty unless the member
// is static.

#include "core/frontends/kafka/messages/common.h"
#include "core/wire/groups.h"

namespace weir::kafka {

inline std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

struct OffsetCommit {
  static constexpr Api kApi{8, "OffsetCommit", 8, 8};
  struct Partition {
    std::int32_t index = 0;
    std::int64_t offset = 0;
    std::string metadata{};
    void fields(auto& io) {
      io(index, offset);
      no_leader_epoch(io, 6);
      if (io.version == 1) unused(io, 1, std::int64_t{0});  // The time of the commit.
      io(metadata);
    }
  };
  using Response = Answers<Topic<PartitionStatus>, 3>;

  std::string group;
  wire::Generation generation = -1;
  std::string member{};
  std::string instance{};
  Topics<Partition> topics{};
  void fields(auto& io) {
    io(group);
    io.since(1, generation, member);
    io.since(7, instance);
    if (io.version <= 4) unused(io, 2, std::int64_t{0});  // How long to keep them.
    io(topics);
  }
};

struct OffsetFetch {
  static constexpr Api kApi{9, "OffsetFetch", 8, 6};
  struct Wanted {
    std::string group;
    /// None means all.
    std::optional<Topics<Index>> topics{};
    void fields(auto& io) { io(group, topics); }
  };
  struct Position {
    std::int32_t index = 0;
    std::int64_t offset = -1;
    std::string metadata{};
    Status status = Status::none;
    void fields(auto& io) {
      io(index, offset);
      no_leader_epoch(io, 5);
      io(metadata, status);
    }
  };
  struct Answer {
    std::string group;
    Status status = Status::none;
    Topics<Position> topics{};
    void fields(auto& io) { io(group, topics, status); }
  };
  struct Response {
    /// Before version 8 there is exactly one.
    std::vector<Answer> answers;
    void fields(auto& io) {
      no_throttle(io, 3);
      if (io.version >= 8) return io(answers);
      io(answers.front().topics);
      io.since(2, answers.front().status);
    }
  };

  std::vector<Wanted> groups;
  void fields(auto& io) {
    io.version >= 8 ? io(groups) : groups.emplace_back().fields(io);
    unused(io, 7, false);  // Whether to wait for transactions.
  }
};

struct OffsetDelete {
  static constexpr Api kApi{47, "OffsetDelete", 0};
  struct Response {
    Status status = Status::none;
    Topics<PartitionStatus> topics{};
    void fields(auto& io) {
      io(status);
      after_throttle(io, 0, topics);
    }
  };

  std::string group;
  Topics<Index> topics;
  void fields(auto& io) { io(group, topics); }
};

struct JoinGroup {
  static constexpr Api kApi{11, "JoinGroup", 9, 6};
  static constexpr Version kSkipsAssignmentSince = 9;
  struct Member {
    std::string id;
    std::string instance;
    Bytes metadata;
    void fields(auto& io) {
      io(id);
      unused(io, 5, unless_empty(instance));
      io(metadata);
    }
  };
  struct Response {
    Status status = Status::none;
    std::string member{};
    wire::Generation generation = -1;
    std::string protocol_type{};
    std::string protocol{};
    std::string leader{};
    /// The leader has taken another's place, and the assignments stay as they are.
    bool skips_assignment = false;
    std::vector<Member> members{};
    void fields(auto& io) {
      after_throttle(io, 2, status, generation);
      io.version >= 7 ? io(unless_empty(protocol_type), unless_empty(protocol)) : io(protocol);
      io(leader);
      io.since(kSkipsAssignmentSince, skips_assignment);
      io(member, members);
    }
  };

  std::string group;
  std::int32_t session_ms = 0;
  /// Negative means the same as the session timeout.
  std::int32_t rebalance_ms = -1;
  std::string member{};
  std::string instance{};
  std::string protocol_type{};
  std::vector<wire::Labelled> protocols{};
  void fields(auto& io) {
    io(group, session_ms);
    io.since(1, rebalance_ms);
    io(member);
    io.since(5, instance);
    io(protocol_type, protocols);
    unused(io, 8, std::string());  // Why it joins.
  }
};

struct Heartbeat {
  static constexpr Api kApi{12, "Heartbeat", 4, 4};
  struct Response {
    Status status = Status::none;
    void fields(auto& io) { after_throttle(io, 1, status); }
  };

  std::string group;
  wire::Generation generation = -1;
  std::string member;
  std::string instance;
  void fields(auto& io) {
    io(group, generation, member);
    io.since(3, instance);
  }
};

struct LeaveGroup {
  static constexpr Api kApi{13, "LeaveGroup", 5, 4};
  struct Member {
    /// Empty if an administrator names only the instance.
    std::string id;
    std::string instance;
    void fields(auto& io) {
      io(id, instance);
      unused(io, 5, std::string());  // Why it leaves.
    }
  };
  struct Answer {
    Member member;
    Status status = Status::none;
    void fields(auto& io) { io(member.id, unless_empty(member.instance), status); }
  };
  struct Response {
    Status status = Status::none;
    std::vector<Answer> answers{};
    void fields(auto& io) {
      after_throttle(io, 1, status);
      io.since(3, answers);
    }
  };

  std::string group;
  std::vector<Member> members;
  void fields(auto& io) {
    io(group);
    io.version >= 3 ? io(members) : io(members.emplace_back().id);
  }
};

struct SyncGroup {
  static constexpr Api kApi{14, "SyncGroup", 5, 4};
  struct Response {
    Status status = Status::none;
    std::string protocol_type{};
    std::string protocol{};
    Bytes assignment{};
    void fields(auto& io) {
      after_throttle(io, 1, status);
      io.since(5, unless_empty(protocol_type), unless_empty(protocol));
      io(assignment);
    }
  };

  std::string group;
  wire::Generation generation = -1;
  std::string member;
  std::string instance;
  /// Unless empty, each must be the group's.
  std::string protocol_type;
  std::string protocol;
  std::vector<wire::Labelled> assignments{};
  void fields(auto& io) {
    io(group, generation, member);
    io.since(3, instance);
    io.since(5, protocol_type, protocol);
    io(assignments);
  }
};

struct DescribeGroups {
  static constexpr Api kApi{15, "DescribeGroups", 5, 5};
  struct Member {
    wire::GroupReport::Member report;
    void fields(auto& io) {
      io(report.id);
      unused(io, 4, unless_empty(report.instance));
      io(report.client, report.host, std::string_view(report.metadata),
         std::string_view(report.assignment));
    }
  };
  struct Answer {
    Status status = Status::none;
    std::string group;
    std::string state{};
    std::string protocol_type{};
    std::string protocol{};
    std::vector<Member> members{};
    std::int32_t operations = kOperationsUnasked;
    void fields(auto& io) {
      io(status, group, state, protocol_type, protocol, members);
      io.since(3, operations);
    }
  };
  using Response = Answers<Answer, 1>;

  std::vector<std::string> groups;
  bool with_operations = false;
  void fields(auto& io) {
    io(groups);
    io.since(3, with_operations);
  }
};

struct ListGroups {
  static constexpr Api kApi{16, "ListGroups", 4, 3};
  struct Answer {
    std::string group;
    std::string protocol_type;
    std::string state;
    void fields(auto& io) {
      io(group, protocol_type);
      io.since(4, state);
    }
  };
  struct Response {
    Status status = Status::none;
    std::vector<Answer> groups{};
    void fields(auto& io) { after_throttle(io, 1, status, groups); }
  };

  /// Empty means all.
  std::vector<std::string> states;
  void fields(auto& io) { io.since(4, states); }
};

struct DeleteGroups {
  static constexpr Api kApi{42, "DeleteGroups", 2, 2};
  struct Answer {
    std::string group;
    Status status = Status::none;
    void fields(auto& io) { io(group, status); }
  };
  using Response = Answers<Answer>;

  std::vector<std::string> groups;
  void fields(auto& io) { io(groups); }
};

}  // namespace weir::kafka
