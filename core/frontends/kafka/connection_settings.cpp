// How a connection describes and alters the settings of topics, and describes a node's.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/kafka/connection.h"
#include "core/frontends/kafka/topic_settings.h"

namespace weir::kafka {
namespace {

std::vector<Described> describe_node(const ServerContext& server, const wire::ClusterMap& map) {
  using Type = Described::Type;
  const auto fixed = [](std::string name, auto value, Type type) {
    return Described{std::move(name), fmt::format("{}", value), Described::Source::broker, type,
                     /*read_only=*/true};
  };
  const auto nodes = std::ranges::count(map.nodes, NodeState::active, &wire::NodeMap::state);
  const auto replicas = std::min<std::ptrdiff_t>(nodes, 3);
  return {fixed("auto.create.topics.enable", server.config.creates_topics, Type::boolean),
          fixed("compression.type", "producer", Type::text),
          fixed("default.replication.factor", replicas, Type::int32),
          fixed("delete.topic.enable", true, Type::boolean),
          fixed("inter.broker.protocol.version", "3.6-IV2", Type::text),
          fixed("log.cleanup.policy", "delete", Type::list),
          fixed("log.retention.bytes", -1, Type::int64),
          fixed("log.retention.ms", -1, Type::int64),
          fixed("log.segment.bytes", StreamOptions().segment_bytes, Type::int32),
          fixed("message.max.bytes", server.config.limits.max_message_bytes, Type::int32),
          fixed("min.insync.replicas", replicas / 2 + 1, Type::int32),
          fixed("num.partitions", 1, Type::int32),
          fixed("offsets.retention.minutes", 7 * 24 * 60, Type::int32),
          fixed("socket.request.max.bytes", server.config.max_request_bytes(), Type::int32)};
}

/// The same change, as settings that each get a value or lose it.
Checked<std::vector<Setting>> settings_in(
    const std::vector<IncrementalAlterConfigs::Change>& changes) {
  using enum IncrementalAlterConfigs::Operation;
  std::vector<Setting> settings;
  for (const auto& [setting, operation] : changes) {
    // The only list is cleanup.policy, which always holds just "delete".
    const bool list = setting.name == "cleanup.policy";
    if (operation == remove || (list && operation == subtract && setting.value == "compact")) {
      settings.push_back({setting.name, std::nullopt});
    } else if (setting.value && (operation == set || (list && operation == append))) {
      settings.push_back(setting);
    } else {
      return refuse(Status::invalid_config,
                    fmt::format("{} can only be set to a value, or deleted", setting.name));
    }
  }
  return settings;
}

}  // namespace

Checked<std::vector<Described>> Connection::settings_of(const Resource& resource) const {
  switch (resource.kind) {
    case Resource::Kind::topic:
      return visible(resource.name).map([this](const wire::DestinationMap* stream) {
        return describe_settings(*stream, server_context_.config.limits.max_message_bytes);
      });
    case Resource::Kind::broker:
      // Without a name, the question is for what clients have set on all nodes.
      if (!resource.name.empty()) return describe_node(server_context_, namespace_context_->map());
      return std::vector<Described>();
    case Resource::Kind::broker_logger:
      return std::vector<Described>();
  }
  return refuse(Status::invalid_request, "only topics and brokers have settings");
}

void Connection::handle(Exchange& exchange, DescribeConfigs& request) {
  // No client names more, and each takes a kilobyte to answer.
  constexpr std::size_t kMaxResources = 20'000;
  if (request.resources.size() > kMaxResources)
    return close(
        fmt::format("a request describes the settings of over {} resources", kMaxResources));
  DescribeConfigs::Response response;
  for (const auto& [resource, names] : request.resources) {
    Checked<std::vector<Described>> settings = settings_of(resource);
    DescribeConfigs::Answer& found =
        response.answers.emplace_back(DescribeConfigs::Answer{resource, Verdict::of(settings)});
    for (Described& setting : std::move(settings).value_or(std::vector<Described>())) {
      if (names.empty() || std::ranges::count(names, setting.name) > 0)
        found.settings.push_back({std::move(setting), request.with_synonyms});
    }
  }
  answer(exchange, response);
}

void Connection::alter_settings(const Resource& resource,
                                const Checked<std::vector<Setting>>& settings, bool validate_only,
                                const std::function<void(Altered)>& done) {
  if (resource.kind != Resource::Kind::topic) {
    return done({resource,
                 {Status::invalid_request,
                  "only a topic's settings can be altered; a node takes its own when it starts"}});
  }
  const auto plan = [&](const wire::DestinationMap* stream) -> Checked<wire::AdminCommand> {
    if (!settings) return tl::unexpected(settings.error());
    return alter(*stream, *settings, server_context_.config.limits.max_message_bytes)
        .map([&resource](Alteration change) -> wire::AdminCommand {
          return wire::UpdateDestination{
              {}, resource.name, std::move(change.update), std::move(change.kafka)};
        });
  };
  order(changeable(resource.name).and_then(plan), validate_only, Status::invalid_config,
        [done, resource](Verdict verdict) { done({resource, std::move(verdict)}); });
}

void Connection::handle(Exchange& exchange, AlterConfigs& request) {
  answer_in_turn<AlterConfigs>(exchange, std::move(request.resources),
                               [this, validate_only = request.validate_only](
                                   const AlterConfigs::Wanted& wanted, const auto& done) {
                                 alter_settings(wanted.resource, over_defaults(wanted.settings),
                                                validate_only, done);
                               });
}

void Connection::handle(Exchange& exchange, IncrementalAlterConfigs& request) {
  answer_in_turn<IncrementalAlterConfigs>(
      exchange, std::move(request.resources),
      [this, validate_only = request.validate_only](const IncrementalAlterConfigs::Wanted& wanted,
                                                    const auto& done) {
        alter_settings(wanted.resource, settings_in(wanted.changes), validate_only, done);
      });
}

}  // namespace weir::kafka
