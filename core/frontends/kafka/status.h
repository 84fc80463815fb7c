#pragma once

#include <cstdint>
#include <string>

#include "weir/result.h"

namespace weir::kafka {

/// Those of Kafka's error codes that a node gives.
enum class Status : std::int16_t {
  none = 0,
  offset_out_of_range = 1,
  corrupt_message = 2,
  unknown_topic_or_partition = 3,
  leader_not_available = 5,
  not_leader_or_follower = 6,
  request_timed_out = 7,
  message_too_large = 10,
  offset_metadata_too_large = 12,
  coordinator_not_available = 15,
  invalid_topic = 17,
  not_enough_replicas = 19,
  not_enough_replicas_after_append = 20,
  invalid_required_acks = 21,
  illegal_generation = 22,
  inconsistent_group_protocol = 23,
  invalid_group_id = 24,
  unknown_member_id = 25,
  invalid_session_timeout = 26,
  rebalance_in_progress = 27,
  invalid_commit_offset_size = 28,
  topic_authorization_failed = 29,
  group_authorization_failed = 30,
  unsupported_sasl_mechanism = 33,
  illegal_sasl_state = 34,
  unsupported_version = 35,
  topic_already_exists = 36,
  invalid_partitions = 37,
  invalid_replication_factor = 38,
  invalid_replica_assignment = 39,
  invalid_config = 40,
  invalid_request = 42,
  policy_violation = 44,
  out_of_order_sequence_number = 45,
  duplicate_sequence_number = 46,
  invalid_producer_epoch = 47,
  invalid_txn_state = 48,
  transactional_id_authorization_failed = 53,
  security_disabled = 54,
  sasl_authentication_failed = 58,
  unknown_producer_id = 59,
  non_empty_group = 68,
  group_id_not_found = 69,
  fetch_session_id_not_found = 70,
  unsupported_compression_type = 76,
  group_max_size_reached = 81,
  fenced_instance_id = 82,
  group_subscribed_to_topic = 86,
  invalid_record = 87,
  unknown_topic_id = 100,
};

struct Refusal {
  Status status = Status::none;
  /// Sent to the client if the response has a field for an error message.
  std::string why{};
};

template <class T>
using Checked = tl::expected<T, Refusal>;

inline tl::unexpected<Refusal> refuse(Status status, std::string why = {}) {
  return tl::unexpected(Refusal{status, std::move(why)});
}

template <class T>
Status status_in(const Checked<T>& result) {
  return result ? Status::none : result.error().status;
}

/// For a partition that did not serve a request. A client that is told of another leader asks for
/// the metadata again, and so finds a node that may fare better.
inline Status status_of(const Error& failure) {
  if (failure.code == ErrorCode::not_found) return Status::unknown_topic_or_partition;
  if (failure.code == ErrorCode::out_of_range) return Status::offset_out_of_range;
  if (failure.code == ErrorCode::too_large) return Status::message_too_large;
  return Status::not_leader_or_follower;
}

}  // namespace weir::kafka
