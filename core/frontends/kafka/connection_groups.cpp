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
#include <utility>

#include "core/frontends/kafka/connection.h"
#include "core/frontends/kafka/operations.h"

namespace weir::kafka {
namespace {

using Reports = std::vector<wire::GroupReport>;

constexpr std::size_t kMaxProtocols = 32;
constexpr Duration kRoundWait = std::chrono::seconds(10);
/// Indexed by `wire::GroupPhase`.
constexpr std::array kGroupStates{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};

std::string state_of(const wire::GroupReport& report) {
  return kGroupStates.at(std::min(static_cast<std::size_t>(report.phase), kGroupStates.size() - 1));
}

bool same_but_for_case(std::string_view one, std::string_view other) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(one, other, {}, lower, lower);
}

DescribeGroups::Answer description_of(wire::GroupReport report) {
  DescribeGroups::Answer group{Status::none, report.name, state_of(report), report.protocol_type,
                               report.protocol};
  for (wire::GroupReport::Member& member : report.members)
    group.members.push_back({std::move(member)});
  return group;
}

JoinGroup::Response response_to(Version version, const std::string& member,
                                const wire::GroupVerdict& verdict, wire::Joined joined) {
  JoinGroup::Response response{Status::none,         member,          joined.generation,
                               joined.protocol_type, joined.protocol, joined.leader};
  if (member == joined.leader && !verdict.replaced.empty() &&
      verdict.generation == joined.generation) {
    // The assignments of a stable group stay. An older client skips them only if another leads.
    response.skips_assignment = version >= JoinGroup::kSkipsAssignmentSince;
    if (!response.skips_assignment) {
      response.leader = verdict.replaced;
      return response;
    }
  }
  for (auto& [id, metadata] : joined.members)
    response.members.push_back({id, joined.instances[id], Bytes(std::move(metadata))});
  return response;
}

}  // namespace

Status Connection::check_group(const std::string& group) const {
  if (rights_.consume.empty()) return Status::group_authorization_failed;
  return group.empty() || group.size() > wire::kMaxNameBytes ? Status::invalid_group_id
                                                             : Status::none;
}

wire::Participant Connection::participant(const std::string& group, const std::string& member,
                                          const std::string& instance,
                                          wire::Generation generation) const {
  return {group, rights_.user, member, generation, rights_.admin, instance};
}

void Connection::step(const wire::GroupStep& step,
                      const Coordinator::Done<wire::GroupVerdict>& done) {
  if (const Status status = check_group(step.who.group); status != Status::none)
    return done(refuse(status));
  namespace_context_->coordinator.step(step, serving_.guard(done));
}

void Connection::report_on(const std::string& group,
                           const Coordinator::Done<wire::GroupReport>& done) {
  if (const Status status = check_group(group); status != Status::none) return done(refuse(status));
  namespace_context_->coordinator.ask<Reports>(wire::GetGroups{{group}},
                                               serving_.guard([done](Checked<Reports> reports) {
                                                 if (!reports)
                                                   return done(tl::unexpected(reports.error()));
                                                 if (reports->empty())
                                                   return done(refuse(Status::group_id_not_found));
                                                 done(std::move(reports->front()));
                                               }));
}

template <class Await, class Answer>
void Connection::await(wire::Participant who, const Coordinator::Done<Answer>& done) {
  namespace_context_->coordinator.ask<std::optional<Answer>>(
      Await{who}, serving_.guard([this, who, done](Checked<std::optional<Answer>> answer) {
        if (!answer) return done(tl::unexpected(answer.error()));
        if (!*answer) return await<Await>(who, done);
        const Status status = status_of((*answer)->status);
        status == Status::none ? done(std::move(**answer)) : done(refuse(status));
      }),
      kRoundWait);
}

void Connection::withdraw_newcomer() {
  if (const auto who = std::exchange(newcomer_, std::nullopt)) {
    namespace_context_->coordinator.step({*who, wire::LeaveGroup{}},
                                         [](const Checked<wire::GroupVerdict>&) {});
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
  if (request.instance.size() > wire::kMaxNameBytes) status = Status::invalid_request;
  if (status != Status::none) return answer(exchange, JoinGroup::Response{status, request.member});
  const std::string client = exchange.header.client.substr(0, wire::kMaxNameBytes);
  wire::Participant who = participant(request.group, request.member, request.instance);
  const bool fresh = request.member.empty();
  if (fresh) {
    who.member = fmt::format("{}-{:016x}", request.instance.empty() ? client : request.instance,
                             server_context_.environment.random.next());
  }
  const Duration rebalance =
      request.rebalance_ms < 0
          ? session
          : std::clamp<Duration>(milliseconds(request.rebalance_ms), wire::kShortestSession,
                                 wire::kLongestRebalance);
  wire::JoinGroup joining{fresh,
                          request.protocol_type,
                          {client, session, rebalance, std::move(request.protocols),
                           request.instance, "/" + host_in(channel_.peer_address())}};
  if (!fresh || request.instance.empty()) {
    if (fresh) newcomer_ = who;
    return join(exchange, who, std::move(joining));
  }
  // The step names the member that it replaces. Otherwise a try that the client has given up on
  // could come late, through another node, and fence the client itself.
  report_on(who.group,
            [this, &exchange, who, joining](const Checked<wire::GroupReport>& group) mutable {
              if (!group && group.error().status != Status::group_id_not_found)
                return answer(exchange, JoinGroup::Response{group.error().status});
              for (std::size_t i = 0; group && i < group->members.size(); ++i) {
                if (group->members[i].instance == who.instance)
                  joining.replaces = group->members[i].id;
              }
              join(exchange, who, std::move(joining));
            });
}

void Connection::join(Exchange& exchange, const wire::Participant& who, wire::JoinGroup joining) {
  const auto refused = [this, &exchange, known = joining.fresh ? "" : who.member](Status status) {
    if (status == Status::coordinator_not_available) withdraw_newcomer();
    newcomer_.reset();
    answer(exchange, JoinGroup::Response{status, known});
  };
  step({who, std::move(joining)}, [=, this, &exchange](const Checked<wire::GroupVerdict>& verdict) {
    if (!verdict) return refused(verdict.error().status);
    wire::Participant waiting = who;
    waiting.generation = verdict->generation;
    await<wire::AwaitJoin, wire::Joined>(
        waiting, [=, this, &exchange](Checked<wire::Joined> joined) {
          if (!joined) return refused(joined.error().status);
          newcomer_.reset();
          answer(exchange,
                 response_to(exchange.header.version, who.member, *verdict, std::move(*joined)));
        });
  });
}

void Connection::handle(Exchange& exchange, SyncGroup& request) {
  const auto respond = [this, &exchange](Checked<wire::Synced> synced) {
    if (!synced) return answer(exchange, SyncGroup::Response{synced.error().status});
    answer(exchange, SyncGroup::Response{Status::none, synced->protocol_type, synced->protocol,
                                         Bytes(std::move(synced->assignment))});
  };
  const wire::Participant who =
      participant(request.group, request.member, request.instance, request.generation);
  step({who,
        wire::SyncGroup{std::move(request.assignments), request.protocol_type, request.protocol}},
       [this, who, respond](const Checked<wire::GroupVerdict>& verdict) {
         verdict ? await<wire::AwaitSync, wire::Synced>(who, respond)
                 : respond(tl::unexpected(verdict.error()));
       });
}

void Connection::handle(Exchange& exchange, Heartbeat& request) {
  step({participant(request.group, request.member, request.instance, request.generation),
        wire::Heartbeat{}},
       [this, &exchange](const Checked<wire::GroupVerdict>& result) {
         answer(exchange, Heartbeat::Response{status_in(result)});
       });
}

void Connection::handle(Exchange& exchange, LeaveGroup& request) {
  const auto response = std::make_shared<LeaveGroup::Response>();
  for (LeaveGroup::Member& member : request.members)
    response->answers.push_back({std::move(member)});
  const auto leave = [this, &exchange, response, group = request.group](std::size_t index,
                                                                        const Callback& next) {
    if (response->status != Status::none) return next();
    const LeaveGroup::Member& member = response->answers[index].member;
    step({participant(group, member.id, member.instance), wire::LeaveGroup{}},
         [=, version = exchange.header.version](const Checked<wire::GroupVerdict>& result) {
           const Status status = response->answers[index].status = status_in(result);
           // From version 3 on, what concerns only one member is told only in that member's answer.
           if (version < 3 ||
               (status != Status::unknown_member_id && status != Status::fenced_instance_id))
             response->status = status;
           next();
         });
  };
  in_turn(response->answers.size(), leave,
          [this, &exchange, response] { answer(exchange, *response); });
}

void Connection::handle(Exchange& exchange, DescribeGroups& request) {
  std::vector<std::string>& names = request.groups;
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  const auto respond = [this, &exchange, request](Checked<Reports> reports) {
    DescribeGroups::Response response;
    std::vector<DescribeGroups::Answer>& groups = response.answers;
    for (const std::string& name : request.groups)
      groups.push_back({status_in(reports), name, reports ? "Dead" : ""});
    for (wire::GroupReport& report : std::move(reports).value_or(Reports())) {
      const auto place =
          std::ranges::lower_bound(groups, report.name, {}, &DescribeGroups::Answer::group);
      if (place == groups.end()) continue;
      const bool allowed = rights_.admin || report.user == rights_.user;
      *place = allowed ? description_of(std::move(report))
                       : DescribeGroups::Answer{Status::group_authorization_failed, report.name};
    }
    for (DescribeGroups::Answer& group : groups) {
      if (!request.with_operations) break;
      group.operations =
          group.status == Status::none ? kRead | kDescribe | (rights_.admin ? kDelete : 0) : 0;
    }
    answer(exchange, response);
  };
  if (rights_.consume.empty()) return respond(refuse(Status::group_authorization_failed));
  namespace_context_->coordinator.ask<Reports>(wire::GetGroups{names}, serving_.guard(respond));
}

void Connection::handle(Exchange& exchange, ListGroups& request) {
  if (!namespace_context_->lists_groups() || rights_.consume.empty())
    return answer(exchange, ListGroups::Response{});
  list_groups(exchange, request, {}, std::make_shared<ListGroups::Response>());
}

void Connection::list_groups(Exchange& exchange, const ListGroups& request, const std::string& from,
                             const std::shared_ptr<ListGroups::Response>& response) {
  using Page = wire::Paged<wire::GroupReport>;
  namespace_context_->coordinator.ask<Page>(
      wire::GetGroupPage{from},
      serving_.guard([this, &exchange, request, response](const Checked<Page>& page) {
        if (!page) return answer(exchange, ListGroups::Response{status_in(page)});
        for (const wire::GroupReport& report : page->first) {
          const std::string state = state_of(report);
          const bool wanted =
              request.states.empty() ||
              std::ranges::any_of(request.states, std::bind_front(same_but_for_case, state));
          if (wanted && (rights_.admin || report.user == rights_.user))
            response->groups.push_back({report.name, report.protocol_type, state});
        }
        page->second ? list_groups(exchange, request, *page->second, response)
                     : answer(exchange, *response);
      }));
}

void Connection::handle(Exchange& exchange, DeleteGroups& request) {
  answer_in_turn<DeleteGroups>(exchange, std::move(request.groups),
                               [this](const std::string& group, const auto& done) {
                                 if (!rights_.admin)
                                   return done({group, Status::group_authorization_failed});
                                 step({participant(group), wire::DeleteGroup{}},
                                      [group, done](const Checked<wire::GroupVerdict>& result) {
                                        done({group, status_in(result)});
                                      });
                               });
}

}  // namespace weir::kafka
