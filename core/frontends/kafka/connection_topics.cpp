// How a connection describes the cluster, and creates and deletes topics.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

template <class Integer>
std::optional<Integer> number_in(std::string_view text) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

/// A node whose id is too large for a broker's is not started with this front end.
std::int32_t broker_id(NodeId node) { return static_cast<std::int32_t>(node.value); }

BrokerAddress broker_at(NodeId node, std::string_view address) {
  const std::size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {broker_id(node), std::string(host),
          number_in<std::int32_t>(address.substr(colon + 1)).value_or(-1)};
}

Checked<void> apply_setting(StreamOptions& options, const CreateTopics::Setting& setting) {
  const auto& [name, value] = setting;
  if (name == "cleanup.policy") {
    if (value == "delete") return {};
    return refuse(Status::invalid_config,
                  "compaction is not supported, so cleanup.policy must be delete");
  }
  if (name != "retention.ms" && name != "retention.bytes" && name != "segment.bytes") {
    return refuse(Status::invalid_config,
                  fmt::format("{} is not supported; only cleanup.policy, retention.ms, "
                              "retention.bytes and segment.bytes are",
                              name));
  }
  // Far beyond what a stream allows, and still no overflow.
  constexpr std::int64_t kLargest = std::int64_t{1} << 48U;
  const std::optional<std::int64_t> number = number_in<std::int64_t>(value);
  if (!number || *number < -1 || *number == 0)
    return refuse(Status::invalid_config, fmt::format("{} must be a positive number, or -1", name));
  if (*number == -1 || *number > kLargest) return {};
  constexpr std::chrono::milliseconds kAsGoodAsForEver = std::chrono::hours(24 * 365 * 100);
  if (name == "retention.ms" && *number <= kAsGoodAsForEver.count())
    options.retention = std::chrono::milliseconds(*number);
  if (name == "retention.bytes")
    options.max_bytes = static_cast<std::uint64_t>(*number) * options.partitions;
  if (name == "segment.bytes") options.segment_bytes = *number;
  return {};
}

Checked<StreamOptions> options_for(const CreateTopics::Wanted& wanted,
                                   const NamespaceContext& namespace_context) {
  if (const auto stream = namespace_context.find(wanted.name);
      !stream && stream.error().status == Status::invalid_topic) {
    return tl::unexpected(stream.error());
  }
  if (const auto* taken = namespace_context.agent.cluster.find(std::nullopt, wanted.name)) {
    return refuse(Status::topic_already_exists,
                  fmt::format("the {} '{}' already exists", to_string(taken->kind), wanted.name));
  }
  if (!wanted.placements.empty()) {
    return refuse(Status::invalid_replica_assignment,
                  "the cluster places replicas itself; move them with a handoff");
  }
  if (wanted.partitions != -1 &&
      (wanted.partitions < 1 || std::cmp_greater(wanted.partitions, wire::kMaxPartitions))) {
    return refuse(Status::invalid_partitions,
                  fmt::format("a topic has from 1 to {} partitions", wire::kMaxPartitions));
  }
  const auto nodes =
      std::ranges::count(namespace_context.map().nodes, NodeState::active, &wire::NodeMap::state);
  if (wanted.replicas != -1 && (wanted.replicas < 1 || wanted.replicas > nodes)) {
    return refuse(Status::invalid_replication_factor,
                  fmt::format("{} replicas need as many active nodes, and the cluster has {}",
                              wanted.replicas, nodes));
  }
  StreamOptions options{wanted.name,
                        {topic_of(wanted.name)},
                        static_cast<std::uint32_t>(std::max(wanted.partitions, 1)),
                        static_cast<std::uint32_t>(std::max<int>(wanted.replicas, 0))};
  for (const CreateTopics::Setting& setting : wanted.settings) {
    if (const Checked<void> applied = apply_setting(options, setting); !applied)
      return tl::unexpected(applied.error());
  }
  return options;
}

Status status_of_change(const Result<void>& result) {
  if (result) return Status::none;
  switch (result.error().code) {
    case ErrorCode::already_exists:
      return Status::topic_already_exists;
    case ErrorCode::not_found:
      return Status::unknown_topic_or_partition;
    case ErrorCode::invalid_argument:
      return Status::invalid_config;
    case ErrorCode::too_large:
      return Status::policy_violation;
    default:
      return Status::request_timed_out;
  }
}

}  // namespace

Metadata::Answer Connection::describe(const wire::DestinationMap& stream) const {
  const std::string& name = stream.options.name;
  if (!rights_.admin && !writable(name, 0) && !readable(name, 0))
    return {Status::topic_authorization_failed, name};
  Metadata::Answer topic{Status::none, name};
  for (const wire::PartitionMap& partition : stream.partitions) {
    Metadata::Partition described{static_cast<std::int32_t>(topic.partitions.size()),
                                  broker_id(namespace_context_->leader_of(partition))};
    for (const NodeId member : partition.members) {
      described.replicas.push_back(broker_id(member));
      const bool up =
          server_context_.gateway.hears(member) && std::ranges::count(partition.lost, member) == 0;
      (up ? described.in_sync : described.offline).push_back(broker_id(member));
    }
    topic.partitions.push_back(std::move(described));
  }
  return topic;
}

void Connection::handle(Exchange& exchange, Metadata& request) {
  const NodeId self = server_context_.gateway.self();
  Metadata::Response response{{},
                              fmt::format("{:016x}", namespace_context_->agent.cluster.id().value),
                              broker_id(self),
                              {}};
  // Lists unreachable nodes too: this node may be the one that is cut off, and then its clients
  // need the others.
  for (const wire::NodeMap& node : namespace_context_->map().nodes) {
    if (node.id != self && node.kafka.empty()) continue;
    response.brokers.push_back(
        {broker_at(node.id, node.id == self ? server_context_.address : node.kafka),
         node.zone.empty() ? std::nullopt : std::optional(node.zone)});
  }
  if (request.topics && (!request.topics->empty() || exchange.header.version > 0)) {
    std::set<std::string_view> seen;
    for (const std::string& name : *request.topics) {
      if (!seen.insert(name).second) continue;
      const Checked<const wire::DestinationMap*> stream = namespace_context_->find(name);
      response.topics.push_back(stream ? describe(**stream)
                                       : Metadata::Answer{stream.error().status, name});
    }
    return answer(exchange, response);
  }
  for (const wire::DestinationMap& each : namespace_context_->map().destinations) {
    if (each.kind != wire::DestinationKind::stream || !is_topic_name(each.options.name)) continue;
    if (Metadata::Answer topic = describe(each); topic.status == Status::none)
      response.topics.push_back(std::move(topic));
  }
  answer(exchange, response);
}

void Connection::handle(Exchange& exchange, FindCoordinator& request) {
  using Response = FindCoordinator::Response;
  if (request.of_transaction) {
    return answer(exchange, Response{Status::transactional_id_authorization_failed,
                                     "transactions are not supported"});
  }
  answer(exchange, Response{Status::none, std::nullopt,
                            broker_at(server_context_.gateway.self(), server_context_.address)});
}

void Connection::in_turn(std::size_t count, std::function<void(std::size_t, Callback)> step,
                         Callback done, std::size_t from) {
  if (from == count) return done();
  // Goes through the loop, since a step may end at once and would then recurse.
  step(from, serving_.guard([=, this] {
    server_context_.environment.tasks.post(
        serving_.guard([=, this] { in_turn(count, step, done, from + 1); }));
  }));
}

void Connection::handle(Exchange& exchange, CreateTopics& request) {
  const auto asked = std::make_shared<CreateTopics>(std::move(request));
  const auto response = std::make_shared<CreateTopics::Response>();
  const auto create = [this, asked, response](std::size_t index, const Callback& next) {
    const CreateTopics::Wanted& wanted = asked->topics[index];
    Checked<StreamOptions> options = options_for(wanted, *namespace_context_);
    if (!rights_.admin)
      options = refuse(Status::topic_authorization_failed,
                       fmt::format("the user '{}' lacks the right admin", rights_.user));
    response->topics.push_back(
        options ? CreateTopics::Answer{wanted.name}
                : CreateTopics::Answer{wanted.name, options.error().status, options.error().why});
    if (!options || asked->validate_only) return next();
    namespace_context_->agent.admin.order(wire::CreateStream{{}, *options},
                                          [response, next](const Result<void>& made) {
                                            response->topics.back().status = status_of_change(made);
                                            if (!made)
                                              response->topics.back().why = made.error().message;
                                            next();
                                          });
  };
  in_turn(asked->topics.size(), create,
          [this, &exchange, response] { answer(exchange, *response); });
}

void Connection::handle(Exchange& exchange, DeleteTopics& request) {
  const auto response = std::make_shared<DeleteTopics::Response>();
  for (std::string& name : request.topics) response->topics.push_back({std::move(name)});
  const auto remove = [this, response](std::size_t index, const Callback& next) {
    NamedStatus& topic = response->topics[index];
    if (!is_topic_name(topic.name)) topic.status = Status::invalid_topic;
    if (!rights_.admin) topic.status = Status::topic_authorization_failed;
    if (topic.status != Status::none) return next();
    namespace_context_->agent.admin.order(wire::DeleteDestination{{}, topic.name},
                                          [response, &topic, next](const Result<void>& gone) {
                                            topic.status = status_of_change(gone);
                                            next();
                                          });
  };
  in_turn(response->topics.size(), remove,
          [this, &exchange, response] { answer(exchange, *response); });
}

}  // namespace weir::kafka
