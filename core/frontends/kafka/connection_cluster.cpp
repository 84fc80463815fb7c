// How a connection describes the cluster.

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/frontends/kafka/connection.h"
#include "core/frontends/kafka/numbers.h"
#include "core/frontends/kafka/operations.h"

namespace weir::kafka {
namespace {

/// A node whose id is too large for a broker's is not started with this front end.
std::int32_t broker_id(NodeId node) { return static_cast<std::int32_t>(node.value); }

BrokerAddress broker_at(NodeId node, std::string_view address) {
  return {broker_id(node), host_in(address),
          number_in<std::int32_t>(address.substr(address.rfind(':') + 1)).value_or(-1)};
}

template <class Listed>
std::vector<Listed> brokers_of(const ServerContext& server, const NamespaceContext& context) {
  const NodeId self = server.gateway.self();
  const bool all = context.is_cut_off();
  std::vector<Listed> brokers;
  for (const wire::NodeMap& node : context.map().nodes) {
    if (node.id != self && (node.kafka.empty() || !(all || server.gateway.hears(node.id))))
      continue;
    brokers.push_back({broker_at(node.id, node.id == self ? server.address : node.kafka),
                       unless_empty(node.zone)});
  }
  return brokers;
}

std::string cluster_id(const NamespaceContext& context) {
  return fmt::format("{:016x}", context.agent.cluster.id().value);
}

std::int32_t operations_on_cluster(const node::Rights& rights) {
  return kDescribe | kDescribeConfigs | (rights.publish.empty() ? 0 : kIdempotentWrite) |
         (rights.admin ? kCreate : 0);
}

}  // namespace

Checked<const wire::DestinationMap*> Connection::visible(const std::string& topic) const {
  return namespace_context_->find(topic).and_then(
      [&](const wire::DestinationMap* stream) -> Checked<const wire::DestinationMap*> {
        if (rights_.admin || writable(topic, 0) || readable(topic, 0)) return stream;
        return refuse(Status::topic_authorization_failed,
                      fmt::format("the user '{}' has no right on '{}'", rights_.user, topic));
      });
}

template <class Answer>
Topics<Answer> Connection::survey(const std::optional<Topics<Index>>& wanted, auto look) const {
  std::set<std::pair<std::string_view, std::int32_t>> named;
  for (std::size_t i = 0; wanted && i < wanted->size(); ++i) {
    for (const Index& partition : (*wanted)[i].partitions)
      named.emplace((*wanted)[i].name, partition.index);
  }
  Topics<Answer> topics;
  for (const wire::DestinationMap& stream : namespace_context_->map().destinations) {
    Topic<Answer> topic{stream.options.name};
    if (!visible(topic.name)) continue;
    for (std::int32_t index = 0; std::cmp_less(index, stream.partitions.size()); ++index) {
      if (wanted && !named.contains({topic.name, index})) continue;
      if (Answer found{index}; look(stream.partitions[index], found))
        topic.partitions.push_back(std::move(found));
    }
    if (!topic.partitions.empty()) topics.push_back(std::move(topic));
  }
  return topics;
}

Metadata::Answer Connection::describe(const std::string& name, bool with_operations) const {
  const Checked<const wire::DestinationMap*> stream = visible(name);
  // Some clients take the mark for "not asked" for a list of operations, whatever the status.
  const std::int32_t none = with_operations ? 0 : kOperationsUnasked;
  if (!stream) return {stream.error().status, name, {}, {}, none};
  Metadata::Answer topic{Status::none, name, namespace_context_->id_of(**stream), {}, none};
  if (with_operations) {
    topic.operations = kDescribe | kDescribeConfigs | (readable(name, 0) ? kRead : 0) |
                       (writable(name, 0) ? kWrite : 0) |
                       (rights_.admin ? kCreate | kDelete | kAlter | kAlterConfigs : 0);
  }
  for (const wire::PartitionMap& partition : (*stream)->partitions) {
    Metadata::Partition described{static_cast<std::int32_t>(topic.partitions.size())};
    for (const NodeId member : partition.members) {
      described.replicas.push_back(broker_id(member));
      const bool up =
          server_context_.gateway.hears(member) && std::ranges::count(partition.lost, member) == 0;
      (up ? described.in_sync : described.offline).push_back(broker_id(member));
    }
    // A node that is cut off still names another, where its clients may fare better.
    if (described.in_sync.size() > described.offline.size() || namespace_context_->is_cut_off())
      described.leader = broker_id(namespace_context_->leader_of(partition));
    topic.partitions.push_back(std::move(described));
  }
  return topic;
}

void Connection::handle(Exchange& exchange, Metadata& request) {
  if (exchange.header.version == 0 && request.topics && request.topics->empty())
    request.topics.reset();
  const auto asked = std::make_shared<const Metadata>(std::move(request));
  const bool creates =
      asked->topics && asked->creates && server_context_.config.creates_topics && rights_.admin;
  const auto failures = std::make_shared<std::map<std::string, Status>>();
  const auto missing = std::make_shared<std::vector<std::string>>();
  for (std::size_t i = 0; creates && i < asked->topics->size(); ++i) {
    const std::string& name = (*asked->topics)[i].name.value_or("");
    if (is_topic_name(name) &&
        namespace_context_->agent.cluster.find(std::nullopt, name) == nullptr &&
        failures->emplace(name, Status::leader_not_available).second) {
      missing->push_back(name);
    }
  }
  const auto create = [this, missing, failures](std::size_t index, const Callback& next) {
    create_topic(
        {(*missing)[index]}, /*validate_only=*/false, [=, this](const CreateTopics::Answer& made) {
          const Status status = made.verdict.status;
          server_context_.tracer.probe(Probe::kafka_topic_made_on_use, status == Status::none);
          // Each of the others would wait as long. The client asks again.
          if (status == Status::request_timed_out) missing->clear();
          if (status == Status::policy_violation) failures->at(made.name) = status;
          next();
        });
  };
  in_turn(
      missing->size(),
      [=](std::size_t index, const Callback& next) {
        missing->empty() ? next() : create(index, next);
      },
      [=, this, &exchange] { answer(exchange, metadata_for(*asked, *failures)); });
}

Metadata::Response Connection::metadata_for(const Metadata& request,
                                            const std::map<std::string, Status>& unmade) const {
  // Any node takes the requests that are meant for the controller.
  Metadata::Response response{brokers_of<Broker<1>>(server_context_, *namespace_context_),
                              cluster_id(*namespace_context_),
                              broker_id(server_context_.gateway.self())};
  if (request.with_cluster_operations) response.operations = operations_on_cluster(rights_);
  if (!request.topics) {
    for (const wire::DestinationMap& each : namespace_context_->map().destinations) {
      Metadata::Answer topic = describe(each.options.name, request.with_topic_operations);
      if (topic.status == Status::none) response.topics.push_back(std::move(topic));
    }
    return response;
  }
  std::set<std::string> seen;
  for (const Metadata::Wanted& wanted : *request.topics) {
    const bool by_id = wanted.id != TopicId() && wanted.name.value_or("").empty();
    const std::string* name = by_id ? namespace_context_->name_of(wanted.id) : nullptr;
    if (by_id && (name == nullptr || !visible(*name))) {
      response.topics.push_back(
          {name == nullptr ? Status::unknown_topic_id : Status::topic_authorization_failed,
           std::nullopt, wanted.id});
    } else if (const auto [place, added] = seen.insert(by_id ? *name : wanted.name.value_or(""));
               added) {
      Metadata::Answer& topic =
          response.topics.emplace_back(describe(*place, request.with_topic_operations));
      if (topic.status == Status::unknown_topic_or_partition && unmade.contains(*place))
        topic.status = unmade.at(*place);
    }
  }
  return response;
}

void Connection::handle(Exchange& exchange, DescribeCluster& request) {
  answer(exchange,
         DescribeCluster::Response{
             cluster_id(*namespace_context_), broker_id(server_context_.gateway.self()),
             brokers_of<Broker<0>>(server_context_, *namespace_context_),
             request.with_operations ? operations_on_cluster(rights_) : kOperationsUnasked});
}

void Connection::handle(Exchange& exchange, FindCoordinator& request) {
  FindCoordinator::Response response;
  for (std::string& key : request.keys) {
    FindCoordinator::Answer& found =
        response.answers.emplace_back(FindCoordinator::Answer{std::move(key)});
    if (request.of_transactions) {
      found.verdict = {Status::transactional_id_authorization_failed,
                       "transactions are not supported"};
    } else {
      found.coordinator = broker_at(server_context_.gateway.self(), server_context_.address);
    }
  }
  answer(exchange, response);
}

void Connection::handle(Exchange& exchange, DescribeLogDirs& request) {
  using Answer = DescribeLogDirs::Answer;
  const auto measure = [this](const wire::PartitionMap& partition, Answer& found) {
    const std::optional<std::uint64_t> bytes =
        server_context_.gateway.bytes_of(partition.route.group);
    found.bytes = static_cast<std::int64_t>(bytes.value_or(0));
    return bytes.has_value();
  };
  answer(exchange, DescribeLogDirs::Response{{{survey<Answer>(request.topics, measure)}}});
}

void Connection::handle(Exchange& exchange, ListPartitionReassignments& request) {
  using Answer = ListPartitionReassignments::Answer;
  const auto compare = [](const wire::PartitionMap& partition, Answer& found) {
    if (!partition.handoff || partition.handoff->phase != HandoffPhase::moving) return false;
    for (const NodeId node : partition.handoff->to) {
      found.replicas.push_back(broker_id(node));
      if (std::ranges::count(partition.members, node) == 0) found.adding.push_back(broker_id(node));
    }
    for (const NodeId node : partition.members) {
      if (std::ranges::count(partition.handoff->to, node) > 0) continue;
      found.replicas.push_back(broker_id(node));
      found.removing.push_back(broker_id(node));
    }
    return true;
  };
  answer(exchange, ListPartitionReassignments::Response{survey<Answer>(request.topics, compare)});
}

}  // namespace weir::kafka
