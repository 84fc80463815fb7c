#pragma once

// The requests that log in, and that describe the cluster.

#include "core/frontends/kafka/messages/common.h"

namespace weir::kafka {

/// It is taken in any version, since its answer tells the client which versions exist. So its body,
/// which names the client's software, is not read, and its response's header has no tagged fields.
struct ApiVersions {
  static constexpr Api kApi{18, "ApiVersions", 3, 3};
  struct Response {
    Status status = Status::none;
    std::vector<Api> apis{};
    void fields(auto& io) {
      io(status, apis);
      no_throttle(io, 1);
    }
  };
};

struct SaslHandshake {
  static constexpr Api kApi{17, "SaslHandshake", 1};
  static constexpr const char* kPlain = "PLAIN";
  static constexpr const char* kScram = "SCRAM-SHA-256";
  struct Response {
    Status status = Status::none;
    std::vector<std::string> mechanisms{kPlain, kScram};
    void fields(auto& io) { io(status, mechanisms); }
  };

  std::string mechanism;
  void fields(auto& io) { io(mechanism); }
};

struct SaslAuthenticate {
  static constexpr Api kApi{36, "SaslAuthenticate", 2, 2};
  struct Response {
    Verdict verdict{};
    Bytes token{};
    void fields(auto& io) {
      io(verdict, token);
      unused(io, 1, std::int64_t{0});  // The login does not run out.
    }
  };

  Bytes token;
  void fields(auto& io) { io(token); }
};

struct BrokerAddress {
  static constexpr bool kUntagged = true;
  std::int32_t id = -1;
  std::string host{};
  std::int32_t port = -1;
  void fields(auto& io) { io(id, host, port); }
};

template <Version rack_since>
struct Broker {
  BrokerAddress address;
  std::optional<std::string> rack{};
  void fields(auto& io) {
    io(address);
    io.since(rack_since, rack);
  }
};

struct Metadata {
  static constexpr Api kApi{3, "Metadata", 12, 9};
  struct Wanted {
    TopicId id;
    /// If there is none, the id counts.
    std::optional<std::string> name;
    void fields(auto& io) {
      io.since(10, id);
      io(name);
    }
  };
  struct Partition {
    std::int32_t index = 0;
    std::int32_t leader = -1;
    std::vector<std::int32_t> replicas{};
    std::vector<std::int32_t> in_sync{};
    std::vector<std::int32_t> offline{};
    void fields(auto& io) {
      unused(io, 0, in_sync.size() > offline.size() ? Status::none : Status::leader_not_available);
      io(index, leader);
      no_leader_epoch(io, 7);
      io(replicas, in_sync);
      io.since(5, offline);
    }
  };
  struct Answer {
    Status status = Status::none;
    std::optional<std::string> name;
    TopicId id{};
    std::vector<Partition> partitions{};
    std::int32_t operations = kOperationsUnasked;
    void fields(auto& io) {
      io(status);
      io.version >= 12 ? io(name) : io(name.value_or(""));
      io.since(10, id);
      unused(io, 1, false);  // No topic is Kafka's own.
      io(partitions);
      io.since(8, operations);
    }
  };
  struct Response {
    std::vector<Broker<1>> brokers;
    std::string cluster;
    std::int32_t controller = -1;
    std::vector<Answer> topics{};
    std::int32_t operations = kOperationsUnasked;
    void fields(auto& io) {
      after_throttle(io, 3, brokers);
      io.since(2, cluster);
      io.since(1, controller);
      io(topics);
      if (io.version <= 10) io.since(8, operations);
    }
  };

  /// None means all, and in version 0 so does an empty list.
  std::optional<std::vector<Wanted>> topics;
  bool creates = true;
  bool with_cluster_operations = false;
  bool with_topic_operations = false;
  void fields(auto& io) {
    io(topics);
    io.since(4, creates);
    if (io.version <= 10) io.since(8, with_cluster_operations);
    io.since(8, with_topic_operations);
  }
};

struct DescribeCluster {
  static constexpr Api kApi{60, "DescribeCluster", 0, 0};
  struct Response {
    std::string cluster;
    std::int32_t controller = -1;
    std::vector<Broker<0>> brokers;
    std::int32_t operations = kOperationsUnasked;
    Verdict verdict{};
    void fields(auto& io) {
      after_throttle(io, 0, verdict, cluster, controller, brokers, operations);
    }
  };

  bool with_operations = false;
  void fields(auto& io) { io(with_operations); }
};

struct FindCoordinator {
  static constexpr Api kApi{10, "FindCoordinator", 4, 3};
  struct Answer {
    std::string key;
    Verdict verdict{};
    BrokerAddress coordinator{};
    void fields(auto& io) { io(key, coordinator, verdict); }
  };
  struct Response {
    /// Before version 4 there is exactly one.
    std::vector<Answer> answers;
    void fields(auto& io) {
      no_throttle(io, 1);
      if (io.version >= 4) return io(answers);
      io(answers.front().verdict.status);
      io.since(1, answers.front().verdict.why);
      io(answers.front().coordinator);
    }
  };

  std::vector<std::string> keys;
  bool of_transactions = false;
  void fields(auto& io) {
    if (io.version < 4) io(keys.emplace_back());
    io.since(1, of_transactions);
    io.since(4, keys);
  }
};

struct DescribeLogDirs {
  static constexpr Api kApi{35, "DescribeLogDirs", 4, 2};
  struct Answer {
    std::int32_t index = 0;
    std::int64_t bytes = 0;
    void fields(auto& io) {
      io(index, bytes);
      unused(io, 0, std::int64_t{0});  // Only a replica that moves between directories has a lag,
      unused(io, 0, false);            // and a node has one directory.
    }
  };
  struct Directory {
    Topics<Answer> topics{};
    void fields(auto& io) {
      io(Status::none, std::string("weir"), topics);
      io.since(4, std::int64_t{-1}, std::int64_t{-1});  // The disk's size and room are not told.
    }
  };
  struct Response {
    std::vector<Directory> directories;
    void fields(auto& io) {
      no_throttle(io, 0);
      unused(io, 3, Status::none);
      io(directories);
    }
  };

  /// None means all.
  std::optional<Topics<Index>> topics;
  void fields(auto& io) { io(topics); }
};

/// Kafka's reassignments are handoffs.
struct ListPartitionReassignments {
  static constexpr Api kApi{46, "ListPartitionReassignments", 0, 0};
  struct Answer {
    std::int32_t index = 0;
    std::vector<std::int32_t> replicas{};
    std::vector<std::int32_t> adding{};
    std::vector<std::int32_t> removing{};
    void fields(auto& io) { io(index, replicas, adding, removing); }
  };
  struct Response {
    Topics<Answer> topics;
    Verdict verdict{};
    void fields(auto& io) { after_throttle(io, 0, verdict, topics); }
  };

  /// None means all.
  std::optional<Topics<Index>> topics;
  void fields(auto& io) {
    no_timeout(io);
    io(topics);
  }
};

// Consoles ask for the next three. Their answers are the same for any question, so that is not
// read.

struct DescribeAcls {
  static constexpr Api kApi{29, "DescribeAcls", 3, 2};
  struct Response {
    Verdict verdict{Status::security_disabled,
                    "there are no ACLs; `weir user list` shows each user's rights"};
    std::vector<Index> none{};
    void fields(auto& io) { after_throttle(io, 0, verdict, none); }
  };
};

struct DescribeClientQuotas {
  static constexpr Api kApi{48, "DescribeClientQuotas", 1, 1};
  struct Response {
    Verdict verdict{};
    std::vector<Index> none{};
    void fields(auto& io) { after_throttle(io, 0, verdict, none); }
  };
};

struct ListTransactions {
  static constexpr Api kApi{66, "ListTransactions", 0, 0};
  struct Response {
    Status status = Status::none;
    std::vector<Index> none{};
    void fields(auto& io) { after_throttle(io, 0, status, none, none); }
  };
};

}  // namespace weir::kafka
