#include "sim/kafka/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string>

namespace weir::sim::kafka {
namespace {

/// A field is `NAME:TYPE`, and then any of: `@3` from version 3 on, `@0-2` in those versions, `?`
/// may be null, `?7` may be null from version 7 on, and `=-1` for its usual value. A type in
/// brackets is a list, of that type or of those fields. Tagged fields are left out, since a client
/// may ignore them all.
struct Row {
  Api api;
  std::string_view name;
  Version newest;
  Version flexible_since;
  std::string_view request;
  std::string_view response;
};

constexpr std::string_view kAltered =
    "throttle:i32 resources:[error:i16 why:str? kind:i8 name:str]";

constexpr std::array kRows{
    Row{Api::produce, "Produce", 9, 9,
        "transaction:str@3? acks:i16=-1 timeout:i32=30000 "
        "topics:[name:str partitions:[index:i32 records:bytes?]]",
        "topics:[name:str partitions:[index:i32 error:i16 offset:i64 appended:i64@2=-1 "
        "earliest:i64@5=-1 culprits:[index:i32 why:str?]@8 why:str@8?]] throttle:i32@1"},
    Row{Api::fetch, "Fetch", 15, 12,
        "replica:i32@0-14=-1 wait:i32 min_bytes:i32=1 max_bytes:i32@3=2147483647 isolation:i8@4 "
        "session:i32@7 session_epoch:i32@7=-1 topics:[name:str@0-12 id:uuid@13 "
        "partitions:[index:i32 epoch:i32@9=-1 offset:i64 last_epoch:i32@12=-1 earliest:i64@5=-1 "
        "max_bytes:i32]] forgotten:[name:str@7-12 id:uuid@13 partitions:[i32]]@7 rack:str@11",
        "throttle:i32@1 error:i16@7 session:i32@7 topics:[name:str@0-12 id:uuid@13 "
        "partitions:[index:i32 error:i16 next:i64 stable:i64@4=-1 earliest:i64@5=-1 "
        "aborted:[producer:i64 offset:i64]@4? preferred:i32@11=-1 records:bytes?]]"},
    Row{Api::list_offsets, "ListOffsets", 8, 6,
        "replica:i32=-1 isolation:i8@2 "
        "topics:[name:str partitions:[index:i32 epoch:i32@4=-1 timestamp:i64 most:i32@0-0=1]]",
        "throttle:i32@2 topics:[name:str partitions:[index:i32 error:i16 offsets:[i64]@0-0 "
        "timestamp:i64@1=-1 offset:i64@1=-1 epoch:i32@4=-1]]"},
    Row{Api::metadata, "Metadata", 12, 9,
        "topics:[id:uuid@10 name:str?10]?1 create:bool@4 cluster_operations:bool@8-10 "
        "topic_operations:bool@8",
        "throttle:i32@3 brokers:[id:i32 host:str port:i32 rack:str@1?] cluster:str@2? "
        "controller:i32@1=-1 topics:[error:i16 name:str?12 id:uuid@10 internal:bool@1 "
        "partitions:[error:i16 index:i32 leader:i32 epoch:i32@7=-1 replicas:[i32] in_sync:[i32] "
        "offline:[i32]@5] operations:i32@8] operations:i32@8-10"},
    Row{Api::offset_commit, "OffsetCommit", 8, 8,
        "group:str generation:i32@1=-1 member:str@1 instance:str@7? retention:i64@2-4=-1 "
        "topics:[name:str partitions:[index:i32 offset:i64 epoch:i32@6=-1 timestamp:i64@1-1=-1 "
        "metadata:str?]]",
        "throttle:i32@3 topics:[name:str partitions:[index:i32 error:i16]]"},
    Row{Api::offset_fetch, "OffsetFetch", 8, 6,
        "group:str@0-7 topics:[name:str partitions:[i32]]@0-7?2 "
        "groups:[group:str topics:[name:str partitions:[i32]]?]@8 stable:bool@7",
        "throttle:i32@3 topics:[name:str partitions:[index:i32 offset:i64 epoch:i32@5=-1 "
        "metadata:str? error:i16]]@0-7 error:i16@2-7 groups:[group:str topics:[name:str "
        "partitions:[index:i32 offset:i64 epoch:i32 metadata:str? error:i16]] error:i16]@8"},
    Row{Api::find_coordinator, "FindCoordinator", 4, 3, "key:str@0-3 kind:i8@1 keys:[str]@4",
        "throttle:i32@1 error:i16@0-3 why:str@1-3? node:i32@0-3 host:str@0-3 port:i32@0-3 "
        "coordinators:[key:str node:i32 host:str port:i32 error:i16 why:str?]@4"},
    Row{Api::join_group, "JoinGroup", 9, 6,
        "group:str session:i32 rebalance:i32@1=-1 member:str instance:str@5? protocol_type:str "
        "protocols:[name:str metadata:bytes] reason:str@8?",
        "throttle:i32@2 error:i16 generation:i32 protocol_type:str@7? protocol:str?7 leader:str "
        "skip_assignment:bool@9 member:str members:[member:str instance:str@5? metadata:bytes]"},
    Row{Api::heartbeat, "Heartbeat", 4, 4, "group:str generation:i32 member:str instance:str@3?",
        "throttle:i32@1 error:i16"},
    Row{Api::leave_group, "LeaveGroup", 5, 4,
        "group:str member:str@0-2 members:[member:str instance:str? reason:str@5?]@3",
        "throttle:i32@1 error:i16 members:[member:str instance:str? error:i16]@3"},
    Row{Api::sync_group, "SyncGroup", 5, 4,
        "group:str generation:i32 member:str instance:str@3? protocol_type:str@5? protocol:str@5? "
        "assignments:[member:str assignment:bytes]",
        "throttle:i32@1 error:i16 protocol_type:str@5? protocol:str@5? assignment:bytes"},
    Row{Api::describe_groups, "DescribeGroups", 5, 5, "groups:[str] operations:bool@3",
        "throttle:i32@1 groups:[error:i16 group:str state:str protocol_type:str protocol:str "
        "members:[member:str instance:str@4? client:str host:str metadata:bytes assignment:bytes] "
        "operations:i32@3]"},
    Row{Api::list_groups, "ListGroups", 4, 3, "states:[str]@4",
        "throttle:i32@1 error:i16 groups:[group:str protocol_type:str state:str@4]"},
    Row{Api::sasl_handshake, "SaslHandshake", 1, kNoVersion, "mechanism:str",
        "error:i16 mechanisms:[str]"},
    Row{Api::api_versions, "ApiVersions", 3, 3, "software:str@3 release:str@3",
        "error:i16 apis:[key:i16 oldest:i16 newest:i16] throttle:i32@1"},
    Row{Api::create_topics, "CreateTopics", 7, 5,
        "topics:[name:str partitions:i32 replicas:i16 placements:[index:i32 nodes:[i32]] "
        "settings:[name:str value:str?]] timeout:i32=30000 validate_only:bool@1",
        "throttle:i32@2 topics:[name:str id:uuid@7 error:i16 why:str@1? partitions:i32@5=-1 "
        "replicas:i16@5=-1 "
        "settings:[name:str value:str? read_only:bool source:i8 sensitive:bool]@5?]"},
    Row{Api::delete_topics, "DeleteTopics", 6, 4,
        "topics:[name:str? id:uuid]@6 names:[str]@0-5 timeout:i32=30000",
        "throttle:i32@1 topics:[name:str?6 id:uuid@6 error:i16 why:str@5?]"},
    Row{Api::delete_records, "DeleteRecords", 2, 2,
        "topics:[name:str partitions:[index:i32 before:i64]] timeout:i32=30000",
        "throttle:i32 topics:[name:str partitions:[index:i32 earliest:i64 error:i16]]"},
    Row{Api::init_producer_id, "InitProducerId", 4, 2,
        "transaction:str? timeout:i32=30000 producer:i64@3=-1 epoch:i16@3=-1",
        "throttle:i32 error:i16 producer:i64 epoch:i16"},
    Row{Api::describe_acls, "DescribeAcls", 3, 2,
        "kind:i8=1 name:str? pattern:i8@1=1 principal:str? host:str? operation:i8=1 "
        "permission:i8=1",
        "throttle:i32 error:i16 why:str? resources:[kind:i8 name:str pattern:i8@1 "
        "acls:[principal:str host:str operation:i8 permission:i8]]"},
    Row{Api::describe_configs, "DescribeConfigs", 4, 4,
        "resources:[kind:i8 name:str names:[str]?] synonyms:bool@1 documentation:bool@3",
        "throttle:i32 resources:[error:i16 why:str? kind:i8 name:str settings:[name:str value:str? "
        "read_only:bool is_default:bool@0-0 source:i8@1=-1 sensitive:bool "
        "synonyms:[name:str value:str? source:i8]@1 type:i8@3 documentation:str@3?]]"},
    Row{Api::alter_configs, "AlterConfigs", 2, 2,
        "resources:[kind:i8 name:str settings:[name:str value:str?]] validate_only:bool", kAltered},
    Row{Api::describe_log_dirs, "DescribeLogDirs", 4, 2, "topics:[name:str partitions:[i32]]?",
        "throttle:i32 error:i16@3 directories:[error:i16 path:str topics:[name:str "
        "partitions:[index:i32 bytes:i64 lag:i64 future:bool]] total:i64@4=-1 usable:i64@4=-1]"},
    Row{Api::sasl_authenticate, "SaslAuthenticate", 2, 2, "token:bytes",
        "error:i16 why:str? token:bytes lifetime:i64@1"},
    Row{Api::create_partitions, "CreatePartitions", 3, 2,
        "topics:[name:str count:i32 placements:[nodes:[i32]]?] timeout:i32=30000 "
        "validate_only:bool",
        "throttle:i32 topics:[name:str error:i16 why:str?]"},
    Row{Api::delete_groups, "DeleteGroups", 2, 2, "groups:[str]",
        "throttle:i32 groups:[group:str error:i16]"},
    Row{Api::incremental_alter_configs, "IncrementalAlterConfigs", 1, 1,
        "resources:[kind:i8 name:str settings:[name:str operation:i8 value:str?]] "
        "validate_only:bool",
        kAltered},
    Row{Api::list_partition_reassignments, "ListPartitionReassignments", 0, 0,
        "timeout:i32=30000 topics:[name:str partitions:[i32]]?",
        "throttle:i32 error:i16 why:str? "
        "topics:[name:str partitions:[index:i32 replicas:[i32] adding:[i32] removing:[i32]]]"},
    Row{Api::offset_delete, "OffsetDelete", 0, kNoVersion,
        "group:str topics:[name:str partitions:[index:i32]]",
        "error:i16 throttle:i32 topics:[name:str partitions:[index:i32 error:i16]]"},
    Row{Api::describe_client_quotas, "DescribeClientQuotas", 1, 1,
        "components:[kind:str how:i8 match:str?] strict:bool",
        "throttle:i32 error:i16 why:str? "
        "entries:[entity:[kind:str name:str?] values:[key:str double_bits:i64]]?"},
    Row{Api::describe_cluster, "DescribeCluster", 0, 0, "operations:bool",
        "throttle:i32 error:i16 why:str? cluster:str controller:i32 "
        "brokers:[id:i32 host:str port:i32 rack:str?] operations:i32"},
    Row{Api::list_transactions, "ListTransactions", 0, 0, "states:[str] producers:[i64]",
        "throttle:i32 error:i16 unknown_states:[str] "
        "transactions:[transaction:str producer:i64 state:str]"}};

/// Reads the notation of a `Row`.
class Notation {
 public:
  explicit Notation(std::string_view text) : rest_(text) {}

  Shape fields() {
    Shape shape;
    do {
      shape.parts.push_back(field());
    } while (skip(' '));
    return shape;
  }

 private:
  bool skip(char sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[nodiscard]] std::string_view next_word() const {
    return rest_.substr(0, rest_.find_first_of(":[]@?= "));
  }

  std::string_view word() {
    const std::string_view found = next_word();
    rest_.remove_prefix(found.size());
    return found;
  }

  /// Zero if there is none.
  template <class Number>
  Number number() {
    Number found = 0;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), found).ptr;
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return found;
  }

  Shape type() {
    using enum Shape::Kind;
    if (skip('[')) {
      const bool named = rest_.substr(next_word().size()).starts_with(':');
      Shape shape{.kind = list, .parts = {named ? this->fields() : type()}};
      if (!skip(']')) throw std::logic_error("A Kafka schema lacks a bracket.");
      return shape;
    }
    if (skip('i')) return {.kind = Shape::Kind::number, .width = width_of(this->number<int>())};
    const std::string_view name = word();
    if (name == "bool") return {.kind = boolean, .width = 1};
    if (name == "uuid") return {.kind = uuid};
    if (name == "str") return {.kind = string};
    if (name == "bytes") return {.kind = bytes};
    throw std::logic_error("A Kafka schema has the unknown type " + std::string(name) + '.');
  }

  static std::uint8_t width_of(int bits) { return static_cast<std::uint8_t>(bits / 8); }

  Shape field() {
    const std::string_view name = word();
    skip(':');
    Shape shape = type();
    shape.name = name;
    if (skip('@')) shape.since = number<Version>();
    if (skip('-')) shape.until = number<Version>();
    if (skip('?')) shape.nullable_since = number<Version>();
    if (skip('=')) shape.usual = number<std::int64_t>();
    return shape;
  }

  std::string_view rest_;
};

}  // namespace

const std::vector<Schema>& schemas() {
  static const std::vector<Schema> all = [] {
    std::vector<Schema> read;
    read.reserve(kRows.size());
    for (const Row& row : kRows) {
      read.push_back({row.api, row.name, row.newest, row.flexible_since,
                      Notation(row.request).fields(), Notation(row.response).fields()});
    }
    return read;
  }();
  return all;
}

const Schema& schema_of(Api api) { return *std::ranges::find(schemas(), api, &Schema::api); }

}  // namespace weir::sim::kafka
