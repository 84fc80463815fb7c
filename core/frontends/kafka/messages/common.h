#pragma once

// What the requests share. Each names its versions and its response. A field that Weir has no use
// for is read into a temporary, and one that never varies is written from one.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/frontends/kafka/codec.h"

namespace weir::kafka {

inline constexpr Version kNever = std::numeric_limits<Version>::max();

struct Api {
  std::int16_t key = 0;
  std::string_view name;
  /// Every request is taken from version 0 up to this one.
  Version newest = 0;
  Version flexible_since = kNever;
  void fields(auto& io) { io(key, Version{0}, newest); }
};

/// In a flexible version, tagged fields follow.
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
/// Clients use a leader's epoch to find that its log was truncated. No record that a client has
/// seen ever is, so the epoch is always the one that means "none".
inline void no_leader_epoch(auto& io, Version since) { unused(io, since, std::int32_t{-1}); }
/// Every change waits for `Config::timeout`.
inline void no_timeout(auto& io) { unused(io, 0, std::int32_t{0}); }

/// A bit for each operation that the client may perform, or this if it has not asked.
inline constexpr std::int32_t kOperationsUnasked = std::numeric_limits<std::int32_t>::min();

/// Tells a topic from every other, also from an earlier one of its name. Zero is no topic's.
struct TopicId {
  static constexpr bool kUntagged = true;
  std::uint64_t cluster = 0;
  std::uint64_t created = 0;

  friend bool operator==(const TopicId&, const TopicId&) = default;
  void fields(auto& io) { io(cluster, created); }
};

/// A partition that is named by nothing but its index.
struct Index {
  static constexpr bool kUntagged = true;
  std::int32_t index = 0;
  void fields(auto& io) { io(index); }
};

struct PartitionStatus {
  std::int32_t index = 0;
  Status status = Status::none;
  void fields(auto& io) { io(index, status); }
};

template <class Partition>
struct Topic {
  std::string name;
  std::vector<Partition> partitions{};
  /// Stands for the name from version `Partition::kByIdSince` on, if there is such a version.
  TopicId id{};
  void fields(auto& io) {
    bool by_id = false;
    if constexpr (requires { Partition::kByIdSince; }) by_id = io.version >= Partition::kByIdSince;
    by_id ? io(id, partitions) : io(name, partitions);
  }
};

template <class Partition>
using Topics = std::vector<Topic<Partition>>;

/// A response that says nothing but what became of each thing that was asked about.
template <class Answer, Version throttled_since = 0>
struct Answers {
  std::vector<Answer> answers{};
  void fields(auto& io) { after_throttle(io, throttled_since, answers); }
};

/// Makes an answer for each partition that was asked about, and calls `visit(topic, asked,
/// answer)`. The answers keep their addresses, so they may be filled in later.
template <class Asked, class Answer>
void answer_each(const Topics<Asked>& asked, Topics<Answer>& answers, auto visit) {
  answers.reserve(asked.size());
  for (const Topic<Asked>& topic : asked) {
    std::vector<Answer>& partitions =
        answers.emplace_back(Topic<Answer>{topic.name, {}, topic.id}).partitions;
    partitions.reserve(topic.partitions.size());
    for (const Asked& partition : topic.partitions)
      visit(topic.name, partition, partitions.emplace_back(Answer{partition.index}));
  }
}

/// A status and its cause.
struct Verdict {
  static constexpr bool kUntagged = true;
  Status status = Status::none;
  std::optional<std::string> why{};

  template <class T>
  static Verdict of(const Checked<T>& result) {
    return result ? Verdict() : Verdict{result.error().status, result.error().why};
  }
  void fields(auto& io) { io(status, why); }
};

}  // namespace weir::kafka
