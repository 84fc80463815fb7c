#pragma once

// The usual forms of the requests, each about one topic, partition or group. Each serves all
// versions.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sim/kafka/codec.h"

namespace weir::sim::kafka {

/// What ListOffsets takes in place of a time.
inline constexpr std::int64_t kLatest = -1;
inline constexpr std::int64_t kEarliest = -2;
inline constexpr std::int64_t kGreatestTimestamp = -3;

struct Place {
  std::string topic;
  std::int32_t partition = 0;
  /// The topic's, for the versions of Fetch that have no names.
  Value id{};
};

struct Membership {
  std::string group;
  std::int32_t generation = -1;
  std::string member{};
  /// Empty unless the member is static.
  std::string instance{};

  friend bool operator==(const Membership&, const Membership&) = default;
};

using Settings = std::vector<std::pair<std::string, std::string>>;

namespace request {

Request api_versions();
Request sasl_handshake(const std::string& mechanism);
Request sasl_authenticate(const std::string& token);
/// Without `create`, which only the versions from 4 on can withhold.
Request metadata(const std::string& topic);

Request produce(const Place& place, std::string records);
Request fetch(const Place& place, std::int64_t from, std::int32_t max_bytes = 1 << 20);
Request list_offsets(const Place& place, std::int64_t time);
Request delete_records(const Place& place, std::int64_t before);

Request create_topic(const std::string& topic, std::int32_t partitions = -1,
                     std::int16_t replicas = -1, const Settings& settings = {});
Request delete_topic(const std::string& topic);
Request create_partitions(const std::string& topic, std::int32_t count);
Request describe_settings(const std::string& topic);
/// `api` is either of the two that alter settings.
Request alter_settings(Api api, const std::string& topic, const Settings& settings);

Request find_coordinator(const std::string& group);
/// As a consumer of `topic`.
Request join(const Membership& who, const std::string& topic, std::int32_t session_ms,
             std::int32_t rebalance_ms);
Request sync(const Membership& who, List assignments = {});
Request heartbeat(const Membership& who);
Request leave(const Membership& who);
Request commit(const Membership& who, const Place& place, std::int64_t offset,
               const std::string& metadata = {});
/// Null `topics` mean all.
Request positions(const std::string& group, const Value& topics = {});
Request delete_position(const std::string& group, const Place& place);

}  // namespace request

// Each of these reads a response of any version.

std::int64_t offset_listed(const Value& response);
Status status_of_leave(const Value& response);
/// The first group's part of an OffsetFetch: its `error` and its `topics`.
Value positions_in(const Value& response);
/// Null if DescribeConfigs has not listed it.
Value setting_in(const Value& response, const std::string& name);

}  // namespace weir::sim::kafka
