// How a connection serves the members of Kafka's consumer groups.
//
// Why any node can be the coordinator: the front end decides nothing. Each join, sync, heartbeat
// and commit is a step in the log of the namespace's `$kafka` partition (core/machines/groups),
// which orders them and times sessions by partition time. Each step names its member and
// generation, so the partition refuses a member that a rebalance has left behind, through whichever
// node it comes. A member therefore keeps its place when its node fails.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/frontends/kafka/connection.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxCommitMetadataBytes = 4096;
constexpr std::size_t kMaxProtocols = 32;
constexpr Duration kRoundWait = std::chrono::seconds(10);
/// Indexed by `wire::GroupPhase`.
constexpr std::array kGroupStates{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};

template <class T>
Status status_in(const Checked<T>& result) {
  return result ? Status::none : result.error().status;
}

DescribeGroups::Answer description_of(wire::GroupReport report) {
  const auto phase = std::min(static_cast<std::size_t>(report.phase), kGroupStates.size() - 1);
  DescribeGroups::Answer group{Status::none, report.name, kGroupStates.at(phase),
                               report.protocol_type, report.protocol};
  for (wire::GroupReport::Member& member : report.members) {
    group.members.push_back({member.id, member.client, Bytes(std::move(member.metadata)),
                             Bytes(std::move(member.assignment))});
  }
  return group;
}

}  // namespace

Status Connection::check_group(const std::string& group) const {
  if (rights_.consume.empty()) return Status::group_authorization_failed;
  return group.empty() || group.size() > wire::kMaxNameBytes ? Status::invalid_group_id
                                                             : Status::none;
}

wire::Participant Connection::participant(const std::string& group, const std::string& member,
                                          wire::Generation generation) const {
  return {group, rights_.user, member, generation, rights_.admin};
}

void Connection::step(const wire::GroupStep& step,
                      const Coordinator::Done<wire::Generation>& done) {
  if (const Status status = check_group(step.who.group); status != Status::none)
    return done(refuse(status));
  namespace_context_->coordinator.step(step, serving_.guard(done));
}

template <class Await, class Answer>
void Connection::await(const wire::Participant& who,
                       const std::function<void(Status, Answer)>& done) {
  namespace_context_->coordinator.ask<std::optional<Answer>>(
      Await{who}, serving_.guard([this, who, done](Checked<std::optional<Answer>> answer) {
        if (!answer) return done(answer.error().status, {});
        if (!*answer) return await<Await>(who, done);
        const Status status = status_of((*answer)->status);
        done(status, std::move(**answer));
      }),
      kRoundWait);
}

template <class Await, class Answer>
void Connection::step_and_await(const wire::GroupStep& first,
                                const std::function<void(Status, Answer)>& done) {
  step(first, [this, who = first.who, done](const Checked<wire::Generation>& generation) {
    if (!generation) return done(generation.error().status, {});
    await<Await>({who.group, who.user, who.member, std::max(*generation, who.generation)}, done);
  });
}

void Connection::withdraw_newcomer() {
  if (const auto who = std::exchange(newcomer_, std::nullopt)) {
    namespace_context_->coordinator.step({*who, wire::LeaveGroup{}},
                                         [](const Checked<wire::Generation>&) {});
  }
}

void Connection::handle(Exchange& exchange, JoinGroup& request) {
  using std::chrono::milliseconds;
  const Duration session = milliseconds(request.session_ms);
  Status status = check_group(request.group);
  if (session < wire::kShortestSession || session > wire::kLongestSession)
    status = Status::invalid_session_timeout;
  if (request.protocol_type.empty() || request.protocol_type.size() > wire::kMaxNameBytes ||
      request.protocols.size() > kMaxProtocols) {
    status = Status::inconsistent_group_protocol;
  }
  if (status != Status::none) return answer(exchange, JoinGroup::Response{status});
  const std::string client = exchange.header.client.substr(0, wire::kMaxNameBytes);
  wire::Participant who = participant(request.group, request.member);
  const bool fresh = request.member.empty();
  if (fresh) {
    who.member = fmt::format("{}-{:016x}", client, server_context_.environment.random.next());
    newcomer_ = who;
  }
  const Duration rebalance =
      request.rebalance_ms < 0
          ? session
          : std::clamp<Duration>(milliseconds(request.rebalance_ms), wire::kShortestSession,
                                 wire::kLongestRebalance);
  step_and_await<wire::AwaitJoin, wire::Joined>(
      {who, wire::JoinGroup{fresh,
                            request.protocol_type,
                            {client, session, rebalance, std::move(request.protocols)}}},
      [this, &exchange, member = who.member](Status result, wire::Joined joined) {
        if (result == Status::coordinator_not_available) withdraw_newcomer();
        newcomer_.reset();
        if (result != Status::none) return answer(exchange, JoinGroup::Response{result});
        answer(exchange, JoinGroup::Response{result, joined.generation, joined.protocol,
                                             joined.leader, member, std::move(joined.members)});
      });
}

void Connection::handle(Exchange& exchange, SyncGroup& request) {
  step_and_await<wire::AwaitSync, wire::Synced>(
      {participant(request.group, request.member, request.generation),
       wire::SyncGroup{std::move(request.assignments)}},
      [this, &exchange](Status status, wire::Synced synced) {
        answer(exchange, SyncGroup::Response{status, Bytes(std::move(synced.assignment))});
      });
}

void Connection::handle(Exchange& exchange, Heartbeat& request) {
  step({participant(request.group, request.member, request.generation), wire::Heartbeat{}},
       [this, &exchange](const Checked<wire::Generation>& result) {
         answer(exchange, BareResponse{status_in(result)});
       });
}

void Connection::handle(Exchange& exchange, LeaveGroup& request) {
  step({participant(request.group, request.member), wire::LeaveGroup{}},
       [this, &exchange](const Checked<wire::Generation>& result) {
         answer(exchange, BareResponse{status_in(result)});
       });
}

void Connection::handle(Exchange& exchange, OffsetCommit& request) {
  OffsetCommit::Response response;
  wire::CommitOffsets commit;
  answer_each(request.topics, response.topics,
              [&](const std::string& topic, const OffsetCommit::Partition& asked,
                  OffsetCommit::Answer& answered) {
                const Checked<const wire::DestinationMap*> stream = readable(topic, asked.index);
                answered.status = asked.metadata.size() > kMaxCommitMetadataBytes
                                      ? Status::offset_metadata_too_large
                                      : status_in(stream);
                if (answered.status == Status::none)
                  commit.positions.push_back(
                      {topic, asked.index, (*stream)->created, asked.offset, asked.metadata});
              });
  if (commit.positions.empty()) return answer(exchange, response);
  step({participant(request.group, request.member, request.generation), std::move(commit)},
       [this, &exchange, response](const Checked<wire::Generation>& result) mutable {
         for (Topic<OffsetCommit::Answer>& topic : response.topics) {
           for (OffsetCommit::Answer& each : topic.partitions) {
             if (each.status == Status::none) each.status = status_in(result);
           }
         }
         answer(exchange, response);
       });
}

void Connection::handle(Exchange& exchange, OffsetFetch& request) {
  using Positions = std::vector<wire::GroupPosition>;
  const auto respond = [this, &exchange, asked = std::move(request.topics)](
                           Checked<std::optional<Positions>> positions) {
    if (!server_context_.gateway.serves()) return close();
    if (positions && !*positions) positions = refuse(Status::group_authorization_failed);
    // This node's map may not have the stream yet. Answering "no position" would make the client
    // start elsewhere, so the client is told to retry.
    const auto unheard_of = [this](const wire::GroupPosition& each) {
      return each.created > namespace_context_->map().version;
    };
    if (positions && std::ranges::any_of(**positions, unheard_of))
      positions = refuse(Status::coordinator_not_available);
    OffsetFetch::Response response{{}, status_in(positions)};
    std::map<std::pair<std::string, std::int32_t>, OffsetFetch::Answer> known;
    for (wire::GroupPosition& each : positions ? std::move(**positions) : Positions()) {
      if (const auto stream = readable(each.stream, each.partition);
          stream && (*stream)->created == each.created) {
        known[{each.stream, each.partition}] = {each.partition, each.offset,
                                                std::move(each.metadata)};
      }
    }
    if (!asked) {
      for (auto& [place, each] : known) {
        if (response.topics.empty() || response.topics.back().name != place.first)
          response.topics.push_back({place.first});
        response.topics.back().partitions.push_back(std::move(each));
      }
      return answer(exchange, response);
    }
    answer_each(*asked, response.topics,
                [&](const std::string& topic, const OffsetFetch::Partition& partition,
                    OffsetFetch::Answer& answered) {
                  const bool forbidden = status_in(readable(topic, partition.index)) ==
                                         Status::topic_authorization_failed;
                  answered.status =
                      forbidden ? Status::topic_authorization_failed : response.status;
                  const auto found = known.find({topic, partition.index});
                  // A partition's metadata is sent once, however often the request names the
                  // partition.
                  if (found != known.end())
                    answered = {partition.index, found->second.offset,
                                std::exchange(found->second.metadata, {})};
                });
    answer(exchange, response);
  };
  if (const Status status = check_group(request.group); status != Status::none)
    return respond(refuse(status));
  namespace_context_->coordinator.ask<std::optional<Positions>>(
      wire::GetPositions{participant(request.group)}, serving_.guard(respond));
}

void Connection::handle(Exchange& exchange, DescribeGroups& request) {
  using Reports = std::vector<wire::GroupReport>;
  std::vector<std::string>& names = request.groups;
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  const auto respond = [this, &exchange, names](Checked<Reports> reports) {
    DescribeGroups::Response response;
    for (const std::string& name : names)
      response.groups.push_back({status_in(reports), name, "Dead"});
    for (wire::GroupReport& report : std::move(reports).value_or(Reports())) {
      const auto place = std::ranges::lower_bound(response.groups, report.name, {},
                                                  &DescribeGroups::Answer::group);
      if (place == response.groups.end()) continue;
      const bool allowed = rights_.admin || report.user == rights_.user;
      *place = allowed ? description_of(std::move(report))
                       : DescribeGroups::Answer{Status::group_authorization_failed, report.name};
    }
    answer(exchange, response);
  };
  if (rights_.consume.empty()) return respond(refuse(Status::group_authorization_failed));
  namespace_context_->coordinator.ask<Reports>(wire::GetGroups{names}, serving_.guard(respond));
}

void Connection::handle(Exchange& exchange, ListGroups& /*request*/) {
  // Clients ask every broker and join the lists, so only the lowest-numbered live node lists any.
  const frontends::Gateway& gateway = server_context_.gateway;
  const bool first =
      std::ranges::none_of(namespace_context_->map().nodes, [&gateway](const wire::NodeMap& node) {
        return node.id < gateway.self() && !node.kafka.empty() && gateway.hears(node.id);
      });
  const auto* groups =
      namespace_context_->agent.cluster.find(wire::DestinationKind::groups, wire::kGroupsName);
  if (!first || groups == nullptr || rights_.consume.empty())
    return answer(exchange, ListGroups::Response{});
  list_groups(exchange, {}, std::make_shared<ListGroups::Response>());
}

void Connection::list_groups(Exchange& exchange, const std::string& from,
                             const std::shared_ptr<ListGroups::Response>& response) {
  using Page = wire::Paged<wire::GroupReport>;
  namespace_context_->coordinator.ask<Page>(
      wire::GetGroupPage{from},
      serving_.guard([this, &exchange, response](const Checked<Page>& page) {
        if (!page) return answer(exchange, ListGroups::Response{status_in(page)});
        for (const wire::GroupReport& report : page->first) {
          if (rights_.admin || report.user == rights_.user)
            response->groups.push_back({report.name, report.protocol_type});
        }
        page->second ? list_groups(exchange, *page->second, response) : answer(exchange, *response);
      }));
}

void Connection::handle(Exchange& exchange, DeleteGroups& request) {
  const auto response = std::make_shared<DeleteGroups::Response>();
  for (std::string& name : request.groups)
    response->groups.push_back({std::move(name), Status::group_authorization_failed});
  const auto remove = [this, response](std::size_t index, const Callback& next) {
    step({participant(response->groups[index].name), wire::DeleteGroup{}},
         [response, index, next](const Checked<wire::Generation>& result) {
           response->groups[index].status = status_in(result);
           next();
         });
  };
  in_turn(rights_.admin ? response->groups.size() : 0, remove,
          [this, &exchange, response] { answer(exchange, *response); });
}

}  // namespace weir::kafka
