#pragma once

// The requests that a node takes. Each has the versions that Kafka 3.6 has, since some clients
// guess a broker's release from a few of them, and then rely on the rest.

#include <variant>
#include <vector>

#include "core/frontends/kafka/messages/cluster.h"
#include "core/frontends/kafka/messages/groups.h"
#include "core/frontends/kafka/messages/records.h"
#include "core/frontends/kafka/messages/topics.h"

namespace weir::kafka {

/// In the order of their keys.
using Request =
    std::variant<Produce, Fetch, ListOffsets, Metadata, OffsetCommit, OffsetFetch, FindCoordinator,
                 JoinGroup, Heartbeat, LeaveGroup, SyncGroup, DescribeGroups, ListGroups,
                 SaslHandshake, ApiVersions, CreateTopics, DeleteTopics, DeleteRecords,
                 InitProducerId, DescribeAcls, DescribeConfigs, AlterConfigs, DescribeLogDirs,
                 SaslAuthenticate, CreatePartitions, DeleteGroups, IncrementalAlterConfigs,
                 ListPartitionReassignments, OffsetDelete, DescribeClientQuotas, DescribeCluster,
                 ListTransactions>;

std::vector<Api> supported_apis();
/// Null if the request is not supported.
const Api* find_api(std::int16_t key);
/// Reads what follows the header. The error says why the connection must end.
Result<Request> read_request(const RequestHeader& header, Reader& reader);

}  // namespace weir::kafka
