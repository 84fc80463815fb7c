// How a connection creates, changes and deletes topics.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/kafka/connection.h"
#include "core/frontends/kafka/topic_settings.h"

namespace weir::kafka {
namespace {

constexpr std::uint32_t kUsualReplicas = 3;

tl::unexpected<Refusal> placed_by_hand() {
  return refuse(Status::invalid_replica_assignment,
                "the cluster places replicas itself; move them with a handoff");
}

Checked<void> check_partitions(std::int32_t wanted) {
  if (wanted >= 1 && std::cmp_less_equal(wanted, wire::kMaxPartitions)) return {};
  return refuse(Status::invalid_partitions,
                fmt::format("a topic has from 1 to {} partitions", wire::kMaxPartitions));
}

std::uint32_t active_nodes(const wire::ClusterMap& map) {
  return static_cast<std::uint32_t>(
      std::ranges::count(map.nodes, NodeState::active, &wire::NodeMap::state));
}

/// Zero for the default. Kafka goes on while one replica is up, and a partition needs most of its
/// own. So an even number gets one more, or else it would outlast no more failures than one fewer.
Checked<std::uint32_t> replicas_for(std::int16_t wanted, std::uint32_t nodes) {
  if (wanted == -1) return 0;
  if (wanted < 1 || std::cmp_greater(wanted, nodes)) {
    return refuse(Status::invalid_replication_factor,
                  fmt::format("{} replicas need as many active nodes, and the cluster has {}",
                              wanted, nodes));
  }
  return wanted == 2 ? 0 : std::min(static_cast<std::uint32_t>(wanted) | 1U, nodes);
}

/// The command that makes the topic, and the stream as it will be.
Checked<std::pair<wire::CreateStream, wire::DestinationMap>> plan_topic(
    const CreateTopics::Wanted& wanted, const NamespaceContext& context,
    std::size_t max_message_bytes) {
  if (const auto stream = context.find(wanted.name);
      !stream && stream.error().status == Status::invalid_topic) {
    return tl::unexpected(stream.error());
  }
  if (const auto* taken = context.agent.cluster.find(std::nullopt, wanted.name)) {
    return refuse(Status::topic_already_exists,
                  fmt::format("the {} '{}' already exists", to_string(taken->kind), wanted.name));
  }
  if (!wanted.placements.empty()) return placed_by_hand();
  const std::int32_t partitions = wanted.partitions == -1 ? 1 : wanted.partitions;
  const std::uint32_t nodes = active_nodes(context.map());
  const Checked<std::uint32_t> replicas =
      check_partitions(partitions).and_then([&] { return replicas_for(wanted.replicas, nodes); });
  if (!replicas) return tl::unexpected(replicas.error());
  StreamOptions options{
      wanted.name, {topic_of(wanted.name)}, static_cast<std::uint32_t>(partitions), *replicas};
  wire::DestinationMap stream;
  stream.options.partitions = options.partitions;
  stream.options.replicas = *replicas != 0 ? *replicas : std::min(nodes, kUsualReplicas);
  stream.options.segment_bytes = options.segment_bytes;
  return alter(stream, wanted.settings, max_message_bytes).map([&](Alteration change) {
    stream.rules.retention = options.retention = change.update.retention.value_or(Duration());
    stream.rules.max_bytes = options.max_bytes = change.update.max_bytes.value_or(0);
    stream.kafka = change.kafka.settings;
    std::erase_if(stream.kafka, [](const auto& setting) { return setting.second.empty(); });
    return std::pair(wire::CreateStream{{}, std::move(options), std::move(change.kafka)},
                     std::move(stream));
  });
}

/// `invalid` is the status for a change that the catalog finds wrong.
Verdict verdict_of(const Result<void>& result, Status invalid) {
  if (result) return {};
  const Error& why = result.error();
  switch (why.code) {
    case ErrorCode::already_exists:
      return {Status::topic_already_exists, why.message};
    case ErrorCode::not_found:
      return {Status::unknown_topic_or_partition, why.message};
    case ErrorCode::invalid_argument:
      return {invalid, why.message};
    case ErrorCode::too_large:
      return {Status::policy_violation, why.message};
    default:
      return {Status::request_timed_out, why.message};
  }
}

}  // namespace

Checked<void> Connection::require_admin() const {
  if (rights_.admin) return {};
  return refuse(Status::topic_authorization_failed,
                fmt::format("the user '{}' lacks the right admin", rights_.user));
}

Checked<const wire::DestinationMap*> Connection::changeable(const std::string& topic,
                                                            std::int32_t partition) const {
  return require_admin().and_then([&] { return namespace_context_->find(topic, partition); });
}

void Connection::order(Checked<wire::AdminCommand> command, bool validate_only, Status invalid,
                       const std::function<void(Verdict)>& done) {
  if (!command || validate_only) return done(Verdict::of(command));
  namespace_context_->agent.admin.order_and_see(
      std::move(*command), serving_.guard([done, invalid](const Result<void>& made) {
        done(verdict_of(made, invalid));
      }));
}

void Connection::create_topic(const CreateTopics::Wanted& wanted, bool validate_only,
                              const std::function<void(CreateTopics::Answer)>& done) {
  const std::size_t limit = server_context_.config.limits.max_message_bytes;
  auto planned =
      require_admin().and_then([&] { return plan_topic(wanted, *namespace_context_, limit); });
  if (!planned) return done({wanted.name, Verdict::of(planned)});
  order(planned->first, validate_only, Status::invalid_config,
        [this, done, limit, name = wanted.name,
         stream = std::move(planned->second)](Verdict verdict) {
          if (verdict.status != Status::none) return done({name, std::move(verdict)});
          const auto made = namespace_context_->find(name);
          CreateTopics::Answer topic{name,
                                     {},
                                     made ? namespace_context_->id_of(**made) : TopicId(),
                                     static_cast<std::int32_t>(stream.options.partitions),
                                     static_cast<std::int16_t>(stream.options.replicas)};
          for (Described& setting : describe_settings(stream, limit))
            topic.settings.push_back({std::move(setting)});
          done(std::move(topic));
        });
}

void Connection::handle(Exchange& exchange, CreateTopics& request) {
  answer_in_turn<CreateTopics>(exchange, std::move(request.topics),
                               [this, validate_only = request.validate_only](
                                   const CreateTopics::Wanted& wanted, const auto& done) {
                                 create_topic(wanted, validate_only, done);
                               });
}

void Connection::handle(Exchange& exchange, DeleteTopics& request) {
  answer_in_turn<DeleteTopics>(
      exchange, std::move(request.topics), [this](DeleteTopics::Wanted topic, const auto& done) {
        const std::string* named =
            topic.name ? &*topic.name : namespace_context_->name_of(topic.id);
        const auto command = require_admin().and_then([&]() -> Checked<wire::AdminCommand> {
          if (named == nullptr) return refuse(Status::unknown_topic_id, "no topic has that id");
          topic.name = std::string(*named);
          if (!is_topic_name(*topic.name))
            return tl::unexpected(namespace_context_->find(*topic.name).error());
          return wire::DeleteDestination{{}, *topic.name};
        });
        order(command, /*validate_only=*/false, Status::invalid_topic,
              [done, topic](Verdict verdict) { done({topic, std::move(verdict)}); });
      });
}

void Connection::handle(Exchange& exchange, CreatePartitions& request) {
  answer_in_turn<CreatePartitions>(
      exchange, std::move(request.topics),
      [this, validate_only = request.validate_only](const CreatePartitions::Wanted& wanted,
                                                    const auto& done) {
        const auto plan =
            [&wanted](const wire::DestinationMap* stream) -> Checked<wire::AdminCommand> {
          if (!wanted.placements.empty()) return placed_by_hand();
          if (std::cmp_less_equal(wanted.partitions, stream->options.partitions)) {
            return refuse(
                Status::invalid_partitions,
                fmt::format("the topic already has {} partitions", stream->options.partitions));
          }
          return check_partitions(wanted.partitions).map([&wanted]() -> wire::AdminCommand {
            return wire::UpdateDestination{
                {}, wanted.name, StreamUpdate{.partitions = wanted.partitions}};
          });
        };
        order(changeable(wanted.name).and_then(plan), validate_only, Status::invalid_partitions,
              [done, name = wanted.name](Verdict verdict) { done({name, std::move(verdict)}); });
      });
}

}  // namespace weir::kafka
