#pragma once

// The requests that a node takes, each with its versions and its response. A field that Weir has no
// use for is read into, and written from, a temporary.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/frontends/kafka/codec.h"
#include "core/frontends/kafka/status.h"
#include "core/wire/groups.h"

namespace weir::kafka {

struct Api {
  std::int16_t key = 0;
  Version oldest = 0;
  Version newest = 0;
  void fields(auto& io) { io(key, oldest, newest); }
};

struct RequestHeader {
  std::int16_t key = 0;
  Version version = 0;
  std::int32_t correlation = 0;
  std::string client{};
  void fields(auto& io) { io(key, version, correlation, client); }
};

template <class T>
void unused(auto& io, Version since, T value) {
  io.since(since, value);
}

inline void no_throttle(auto& io, Version since) { unused(io, since, std::int32_t{0}); }
/// Most responses begin with a throttle time, from some version on.
void after_throttle(auto& io, Version since, auto&... fields) {
  no_throttle(io, since);
  io(fields...);
}
/// Leaders have no epochs here, so clients never check for log truncation, which never happens.
inline void no_leader_epoch(auto& io, Version since) { unused(io, since, std::int32_t{-1}); }
inline void no_operations(auto& io, Version since) {
  unused(io, since, std::numeric_limits<std::int32_t>::min());
}

template <class Partition>
struct Topic {
  std::string name;
  std::vector<Partition> partitions{};
  void fields(auto& io) { io(name, partitions); }
};

template <class Partition>
using Topics = std::vector<Topic<Partition>>;

/// A response that says nothing but what became of each topic.
template <class Answer, Version throttled_since>
struct TopicsResponse {
  std::vector<Answer> topics;
  void fields(auto& io) { after_throttle(io, throttled_since, topics); }
};

/// Makes an answer for each partition that was asked about, and calls `visit(topic, asked,
/// answer)`. The answers keep their addresses, so they may be filled in later.
template <class Asked, class Answer>
void answer_each(const Topics<Asked>& asked, Topics<Answer>& answers, auto visit) {
  answers.reserve(asked.size());
  for (const Topic<Asked>& topic : asked) {
    std::vector<Answer>& partitions = answers.emplace_back(Topic<Answer>{topic.name}).partitions;
    partitions.reserve(topic.partitions.size());
    for (const Asked& partition : topic.partitions)
      visit(topic.name, partition, partitions.emplace_back(Answer{partition.index}));
  }
}

struct Produce {
  static constexpr Api kApi{0, 0, 8};
  struct Partition {
    std::int32_t index = 0;
    Bytes records{};
    void fields(auto& io) { io(index, records); }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t offset = -1;
    std::optional<std::string> why{};
    void fields(auto& io) {
      io(index, status, offset);
      unused(io, 2, std::int64_t{-1});  // The time of appending.
      // The earliest offset. Told that it is unknown, Java's producer repeats the batch for ever.
      unused(io, 5, std::int64_t{status == Status::unknown_producer_id ? 0 : -1});
      unused(io, 8, std::int32_t{0});  // How many records are at fault.
      io.since(8, why);
    }
  };
  struct Response {
    Topics<Answer> topics;
    void fields(auto& io) {
      io(topics);
      no_throttle(io, 1);
    }
  };

  std::optional<std::string> transaction{};
  std::int16_t acks = -1;
  std::int32_t timeout_ms = 30'000;
  Topics<Partition> topics{};
  void fields(auto& io) {
    io.since(3, transaction);
    io(acks, timeout_ms, topics);
  }
};

struct Fetch {
  static constexpr Api kApi{1, 0, 11};
  struct Partition {
    std::int32_t index = 0;
    std::int64_t offset = 0;
    std::int32_t max_bytes = 1 << 20;
    void fields(auto& io) {
      io(index);
      no_leader_epoch(io, 9);
      io(offset);
      unused(io, 5, std::int64_t{-1});  // A follower's earliest offset.
      io(max_bytes);
    }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t next = -1;
    std::int64_t earliest = -1;
    Bytes records{};
    void fields(auto& io) {
      io(index, status, next);
      unused(io, 4, next);  // The last stable offset.
      io.since(5, earliest);
      unused(io, 4, std::int32_t{0});    // How many transactions were aborted.
      unused(io, 11, std::int32_t{-1});  // A replica to read from instead.
      io(records);
    }
  };
  struct Response {
    Status status = Status::none;
    Topics<Answer> topics{};
    void fields(auto& io) {
      no_throttle(io, 1);
      io.since(7, status);
      unused(io, 7, std::int32_t{0});  // No session is ever made.
      io(topics);
    }
  };

  std::int32_t wait_ms = 0;
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = std::numeric_limits<std::int32_t>::max();
  std::int32_t session = 0;
  Topics<Partition> topics{};
  void fields(auto& io) {
    unused(io, 0, std::int32_t{-1});  // The replica that asks.
    io(wait_ms, min_bytes);
    io.since(3, max_bytes);
    unused(io, 4, std::int8_t{0});  // The isolation level.
    io.since(7, session);
    unused(io, 7, std::int32_t{-1});  // The session's epoch.
    io(topics);
    unused(io, 7, Topics<std::int32_t>());  // What the session is to forget.
    unused(io, 11, std::string());          // The client's rack.
  }
};

struct ListOffsets {
  static constexpr Api kApi{2, 0, 5};
  static constexpr std::int64_t kLatest = -1;
  static constexpr std::int64_t kEarliest = -2;
  struct Partition {
    std::int32_t index = 0;
    std::int64_t timestamp = kLatest;
    void fields(auto& io) {
      io(index);
      no_leader_epoch(io, 4);
      io(timestamp);
      if (io.version == 0) unused(io, 0, std::int32_t{1});  // How many offsets.
    }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t timestamp = -1;
    std::int64_t offset = -1;
    void fields(auto& io) {
      io(index, status);
      if (io.version == 0) {
        std::vector<std::int64_t> offsets(offset < 0 ? 0 : 1, offset);
        io(offsets);
        if (offset < 0 && !offsets.empty()) offset = offsets.front();
      }
      io.since(1, timestamp, offset);
      no_leader_epoch(io, 4);
    }
  };
  using Response = TopicsResponse<Topic<Answer>, 2>;

  Topics<Partition> topics;
  void fields(auto& io) {
    unused(io, 0, std::int32_t{-1});  // The replica that asks.
    unused(io, 2, std::int8_t{0});    // The isolation level.
    io(topics);
  }
};

struct BrokerAddress {
  std::int32_t id = -1;
  std::string host{};
  std::int32_t port = -1;
  void fields(auto& io) { io(id, host, port); }
};

struct Metadata {
  static constexpr Api kApi{3, 0, 8};
  struct Broker {
    BrokerAddress address;
    std::optional<std::string> rack{};
    void fields(auto& io) {
      io(address);
      io.since(1, rack);
    }
  };
  struct Partition {
    std::int32_t index = 0;
    std::int32_t leader = -1;
    std::vector<std::int32_t> replicas{};
    std::vector<std::int32_t> in_sync{};
    std::vector<std::int32_t> offline{};
    void fields(auto& io) {
      unused(io, 0, Status::none);
      io(index, leader);
      no_leader_epoch(io, 7);
      io(replicas, in_sync);
      io.since(5, offline);
    }
  };
  struct Answer {
    Status status = Status::none;
    std::string name;
    std::vector<Partition> partitions{};
    void fields(auto& io) {
      io(status, name);
      unused(io, 1, false);  // Whether it is internal.
      io(partitions);
      no_operations(io, 8);
    }
  };
  struct Response {
    std::vector<Broker> brokers;
    std::string cluster;
    std::int32_t controller = -1;
    std::vector<Answer> topics;
    void fields(auto& io) {
      after_throttle(io, 3, brokers);
      io.since(2, cluster);
      io.since(1, controller);
      io(topics);
      no_operations(io, 8);
    }
  };

  /// None means all, and in version 0 so does an empty list.
  std::optional<std::vector<std::string>> topics;
  void fields(auto& io) {
    io(topics);
    unused(io, 4, false);            // Whether to create them.
    unused(io, 8, std::int16_t{0});  // Whether to list the operations on the cluster and on topics.
  }
};

struct OffsetCommit {
  static constexpr Api kApi{8, 0, 6};
  struct Partition {
    std::int32_t index = 0;
    std::int64_t offset = 0;
    std::string metadata{};
    void fields(auto& io) {
      io(index, offset);
      no_leader_epoch(io, 6);
      if (io.version == 1) unused(io, 1, std::int64_t{-1});  // The time of the commit.
      io(metadata);
    }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    void fields(auto& io) { io(index, status); }
  };
  using Response = TopicsResponse<Topic<Answer>, 3>;

  std::string group;
  wire::Generation generation = -1;
  std::string member{};
  Topics<Partition> topics{};
  void fields(auto& io) {
    io(group);
    io.since(1, generation, member);
    if (io.version <= 4) unused(io, 2, std::int64_t{-1});  // How long to keep them.
    io(topics);
  }
};

struct OffsetFetch {
  static constexpr Api kApi{9, 0, 5};
  struct Partition {
    std::int32_t index = 0;
    void fields(auto& io) { io(index); }
  };
  struct Answer {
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
  struct Response {
    Topics<Answer> topics;
    Status status = Status::none;
    void fields(auto& io) {
      after_throttle(io, 3, topics);
      io.since(2, status);
    }
  };

  std::string group;
  /// None means all.
  std::optional<Topics<Partition>> topics{};
  void fields(auto& io) { io(group, topics); }
};

struct FindCoordinator {
  static constexpr Api kApi{10, 0, 2};
  struct Response {
    Status status = Status::none;
    std::optional<std::string> why{};
    BrokerAddress coordinator{};
    void fields(auto& io) {
      after_throttle(io, 1, status);
      io.since(1, why);
      io(coordinator);
    }
  };

  std::string key;
  bool of_transaction = false;
  void fields(auto& io) {
    io(key);
    io.since(1, of_transaction);
  }
};

struct JoinGroup {
  static constexpr Api kApi{11, 0, 4};
  struct Response {
    Status status = Status::none;
    wire::Generation generation = -1;
    std::string protocol{};
    std::string leader{};
    std::string member{};
    std::vector<wire::Labelled> members{};
    void fields(auto& io) {
      after_throttle(io, 2, status, generation, protocol, leader, member, members);
    }
  };

  std::string group;
  std::int32_t session_ms = 0;
  /// Negative means the same as the session timeout.
  std::int32_t rebalance_ms = -1;
  std::string member{};
  std::string protocol_type{};
  std::vector<wire::Labelled> protocols{};
  void fields(auto& io) {
    io(group, session_ms);
    io.since(1, rebalance_ms);
    io(member, protocol_type, protocols);
  }
};

struct BareResponse {
  Status status = Status::none;
  void fields(auto& io) { after_throttle(io, 1, status); }
};

struct Heartbeat {
  static constexpr Api kApi{12, 0, 2};
  using Response = BareResponse;

  std::string group;
  wire::Generation generation = -1;
  std::string member;
  void fields(auto& io) { io(group, generation, member); }
};

struct LeaveGroup {
  static constexpr Api kApi{13, 0, 2};
  using Response = BareResponse;

  std::string group;
  std::string member;
  void fields(auto& io) { io(group, member); }
};

struct SyncGroup {
  static constexpr Api kApi{14, 0, 2};
  struct Response {
    Status status = Status::none;
    Bytes assignment{};
    void fields(auto& io) { after_throttle(io, 1, status, assignment); }
  };

  std::string group;
  wire::Generation generation = -1;
  std::string member;
  std::vector<wire::Labelled> assignments{};
  void fields(auto& io) { io(group, generation, member, assignments); }
};

struct DescribeGroups {
  static constexpr Api kApi{15, 0, 2};
  struct Member {
    std::string id;
    std::string client;
    Bytes metadata;
    Bytes assignment;
    void fields(auto& io) {
      io(id, client);
      unused(io, 0, std::string());  // Its host.
      io(metadata, assignment);
    }
  };
  struct Answer {
    Status status = Status::none;
    std::string group;
    std::string state{};
    std::string protocol_type{};
    std::string protocol{};
    std::vector<Member> members{};
    void fields(auto& io) { io(status, group, state, protocol_type, protocol, members); }
  };
  struct Response {
    std::vector<Answer> groups;
    void fields(auto& io) { after_throttle(io, 1, groups); }
  };

  std::vector<std::string> groups;
  void fields(auto& io) { io(groups); }
};

struct ListGroups {
  static constexpr Api kApi{16, 0, 2};
  struct Answer {
    std::string group;
    std::string protocol_type;
    void fields(auto& io) { io(group, protocol_type); }
  };
  struct Response {
    Status status = Status::none;
    std::vector<Answer> groups{};
    void fields(auto& io) { after_throttle(io, 1, status, groups); }
  };

  void fields(auto& /*io*/) {}
};

struct SaslHandshake {
  static constexpr Api kApi{17, 0, 1};
  struct Response {
    Status status = Status::none;
    std::vector<std::string> mechanisms{"PLAIN"};
    void fields(auto& io) { io(status, mechanisms); }
  };

  std::string mechanism;
  void fields(auto& io) { io(mechanism); }
};

/// The only request that is also accepted in versions with tagged fields, since clients begin with
/// those. Its body is not read, so only the writer knows that encoding.
struct ApiVersions {
  static constexpr Api kApi{18, 0, 4};
  struct Response {
    Status status = Status::none;
    std::vector<Api> apis{};
    void fields(auto& io) {
      constexpr Version kTagged = 3;
      io(status);
      io.version < kTagged ? io(apis)
                           : unused(io, kTagged, static_cast<std::int8_t>(apis.size() + 1));
      for (Api& api : apis) {
        io.since(kTagged, api);
        unused(io, kTagged, std::int8_t{0});
      }
      no_throttle(io, 1);
      unused(io, kTagged, std::int8_t{0});
    }
  };

  void fields(auto& /*io*/) {}
};

struct NamedStatus {
  std::string name;
  Status status = Status::none;
  void fields(auto& io) { io(name, status); }
};

struct CreateTopics {
  static constexpr Api kApi{19, 0, 4};
  struct Setting {
    std::string name;
    std::string value;
    void fields(auto& io) { io(name, value); }
  };
  struct Placement {
    std::int32_t partition = 0;
    std::vector<std::int32_t> brokers;
    void fields(auto& io) { io(partition, brokers); }
  };
  struct Wanted {
    std::string name;
    /// Each is -1 for the default.
    std::int32_t partitions = -1;
    std::int16_t replicas = -1;
    std::vector<Placement> placements{};
    std::vector<Setting> settings{};
    void fields(auto& io) { io(name, partitions, replicas, placements, settings); }
  };
  struct Answer {
    std::string name;
    Status status = Status::none;
    std::optional<std::string> why{};
    void fields(auto& io) {
      io(name, status);
      io.since(1, why);
    }
  };
  using Response = TopicsResponse<Answer, 2>;

  std::vector<Wanted> topics;
  bool validate_only = false;
  void fields(auto& io) {
    io(topics);
    unused(io, 0, std::int32_t{30'000});  // The timeout.
    io.since(1, validate_only);
  }
};

struct DeleteTopics {
  static constexpr Api kApi{20, 0, 3};
  using Response = TopicsResponse<NamedStatus, 1>;

  std::vector<std::string> topics;
  void fields(auto& io) {
    io(topics);
    unused(io, 0, std::int32_t{30'000});  // The timeout.
  }
};

struct InitProducerId {
  static constexpr Api kApi{22, 0, 1};
  struct Response {
    Status status = Status::none;
    std::int64_t producer = -1;
    std::int16_t epoch = -1;
    void fields(auto& io) { after_throttle(io, 0, status, producer, epoch); }
  };

  std::optional<std::string> transaction;
  void fields(auto& io) {
    io(transaction);
    unused(io, 0, std::int32_t{-1});  // The transaction's timeout.
  }
};

struct SaslAuthenticate {
  static constexpr Api kApi{36, 0, 1};
  struct Response {
    Status status = Status::none;
    std::optional<std::string> why{};
    void fields(auto& io) {
      io(status, why);
      unused(io, 0, Bytes());          // PLAIN has no challenge.
      unused(io, 1, std::int64_t{0});  // The login does not run out.
    }
  };

  Bytes token;
  void fields(auto& io) { io(token); }
};

struct DeleteGroups {
  static constexpr Api kApi{42, 0, 1};
  struct Response {
    std::vector<NamedStatus> groups;
    void fields(auto& io) { after_throttle(io, 0, groups); }
  };

  std::vector<std::string> groups;
  void fields(auto& io) { io(groups); }
};

using Request = std::variant<Produce, Fetch, ListOffsets, Metadata, OffsetCommit, OffsetFetch,
                             FindCoordinator, JoinGroup, Heartbeat, LeaveGroup, SyncGroup,
                             DescribeGroups, ListGroups, SaslHandshake, ApiVersions, CreateTopics,
                             DeleteTopics, InitProducerId, SaslAuthenticate, DeleteGroups>;

/// The APIs of `Request`'s alternatives, in their order.
std::vector<Api> supported_apis();
/// Reads what follows the header. The error says why the connection must end.
Result<Request> read_request(const RequestHeader& header, Reader& reader);

}  // namespace weir::kafka
