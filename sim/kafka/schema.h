#pragma once

// The layout of each request and response, in the versions that Kafka 3.6 has.

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace weir::sim::kafka {

using Version = std::int16_t;
inline constexpr Version kNoVersion = std::numeric_limits<Version>::max();

/// By its key.
enum class Api : std::int16_t {
  produce = 0,
  fetch = 1,
  list_offsets = 2,
  metadata = 3,
  offset_commit = 8,
  offset_fetch = 9,
  find_coordinator = 10,
  join_group = 11,
  heartbeat = 12,
  leave_group = 13,
  sync_group = 14,
  describe_groups = 15,
  list_groups = 16,
  sasl_handshake = 17,
  api_versions = 18,
  create_topics = 19,
  delete_topics = 20,
  delete_records = 21,
  init_producer_id = 22,
  describe_acls = 29,
  describe_configs = 32,
  alter_configs = 33,
  describe_log_dirs = 35,
  sasl_authenticate = 36,
  create_partitions = 37,
  delete_groups = 42,
  incremental_alter_configs = 44,
  list_partition_reassignments = 46,
  offset_delete = 47,
  describe_client_quotas = 48,
  describe_cluster = 60,
  list_transactions = 66,
};

/// The layout of one field.
struct Shape {
  enum class Kind : std::uint8_t { number, boolean, uuid, string, bytes, list, fields };

  std::string_view name{};
  Kind kind = Kind::fields;
  /// Of a number, in bytes.
  std::uint8_t width = 0;
  Version since = 0;
  Version until = kNoVersion;
  Version nullable_since = kNoVersion;
  /// A number's value if it is not given, or not in the version.
  std::int64_t usual = 0;
  /// The fields, or a list's one element.
  std::vector<Shape> parts{};

  [[nodiscard]] bool is_in(Version version) const { return since <= version && version <= until; }
};

struct Schema {
  Api api;
  std::string_view name;
  /// The oldest is always 0.
  Version newest;
  Version flexible_since;
  Shape request;
  Shape response;
};

/// In the order of their keys.
const std::vector<Schema>& schemas();
const Schema& schema_of(Api api);

}  // namespace weir::sim::kafka
