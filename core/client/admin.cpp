#include "core/client/admin.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/routing/topics.h"

namespace weir::client {
namespace {

/// A node that takes longer to learn of a change counts as unreachable.
constexpr Duration kSpreadLimit = std::chrono::seconds(5);

std::string subject_of(const HandoffTicket& ticket) {
  return fmt::format("the handoff of {}/{}", ticket.stream, ticket.partition);
}

Result<CatalogVersion> version_of(const routing::WriteOutcome& outcome) {
  const Result<Bytes> result =
      routing::result_of(outcome, "the change may or may not have been made");
  if (!result) return fail(result.error());
  const auto version = decode<CatalogVersion>(*result);
  if (!version) return fail(ErrorCode::unknown_outcome, "the catalog's receipt cannot be decoded");
  return *version;
}

}  // namespace

PartitionInfo info_of(const wire::PartitionMap& partition, std::uint32_t index) {
  PartitionInfo info{index, partition.route.epoch, partition.members, std::nullopt, partition.lost};
  std::ranges::sort(info.replicas);
  if (const auto& handoff = partition.handoff) {
    info.handoff = HandoffInfo{handoff->id, handoff->phase, handoff->to};
    std::ranges::sort(info.handoff->to);
  }
  return info;
}

Admin::Admin(Environment environment, routing::Cluster& cluster, Operations& operations,
             Duration timeout)
    : environment_(environment),
      cluster_(cluster),
      operations_(operations),
      timeout_(timeout),
      producer_(environment, cluster,
                {kCatalogPartition, wire::kCatalogReceiptWindow, /*max_in_flight=*/16}) {}

void Admin::change(wire::AdminCommand command, Completion<Change> done) {
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  const auto written = [this, deadline, done](const routing::WriteOutcome& outcome) {
    const Result<CatalogVersion> version = version_of(outcome);
    version ? spread(*version, deadline, done) : done(fail(version.error()));
  };
  operations_.await_map(
      timeout_, {},
      [this, command = std::move(command), deadline, written, done](const Result<void>& mapped) {
        if (!mapped) return done(fail(mapped.error()));
        wire::AdminCommand named = command;
        if (std::string* name = wire::namespace_of(named)) *name = cluster_.namespace_name();
        producer_.push({encode_string(named), std::nullopt, deadline, written});
      });
}

void Admin::spread(CatalogVersion version, MonotonicTime deadline, Completion<Change> done) {
  const Duration limit = std::clamp(deadline - environment_.clock.now(), Duration(), kSpreadLimit);
  const auto confirmed = std::make_shared<std::set<NodeId>>();
  const auto begun = operations_.begin<void>(
      limit, [this, version, confirmed, done = std::move(done)](const Result<void>&) {
        // The map may have gained a node meanwhile.
        Change change{version, {}};
        for (const wire::NodeMap& node : cluster_.map().nodes) {
          if (!confirmed->contains(node.id)) change.spread.behind.push_back(node.id);
        }
        done(std::move(change));
      });
  const std::vector<wire::NodeMap>& nodes = cluster_.map().nodes;
  const Callback one_done = after_calls(nodes.size(), [finish = begun.second] { finish({}); });
  for (const wire::NodeMap& node : nodes) {
    await_node(begun.first->branch(), node.address, version,
               [confirmed, one_done, id = node.id](bool has) {
                 if (has) confirmed->insert(id);
                 one_done();
               });
  }
}

void Admin::await_node(routing::Retry& retry, const std::string& address, CatalogVersion version,
                       const std::function<void(bool)>& done) {
  const Callback again = [=, this, &retry] { await_node(retry, address, version, done); };
  cluster_.fetch_map(
      address, version, retry.guard([=, &retry](const Result<wire::MapReply>& reply) {
        if (reply && reply->version >= version) return done(true);
        // A node that is cut off from the catalog may stay so for long, so do not
        // wait for it. One with too many such requests answers each at once.
        const bool busy = reply ? reply->fresh : reply.error().code == ErrorCode::overloaded;
        busy ? retry.back_off(again) : done(false);
      }));
}

void Admin::order(wire::AdminCommand command, Completion<void> done) {
  change(std::move(command), [done = std::move(done)](const Result<Change>& made) {
    done(made.map([](const Change&) {}));
  });
}

void Admin::order_and_see(wire::AdminCommand command, Completion<void> done) {
  change(std::move(command), [this, done = std::move(done)](const Result<Change>& made) {
    if (!made || cluster_.map().version >= made->version)
      return done(made.map([](const Change&) {}));
    operations_.await_map(timeout_, {.at_least = made->version},
                          [done](const Result<void>& mapped) {
                            if (mapped) return done({});
                            done(fail(ErrorCode::unknown_outcome,
                                      "the change was made, but " + mapped.error().message));
                          });
  });
}

void Admin::create(wire::AdminCommand command, wire::DestinationKind kind, const std::string& name,
                   Completion<wire::DestinationMap> done) {
  change(std::move(command),
         [this, kind, name, done = std::move(done)](const Result<Change>& made) {
           if (!made) return done(fail(made.error()));
           const auto report = [this, kind, name, done](const Result<void>& mapped) {
             if (const auto* created = cluster_.find(kind, name); mapped && created != nullptr) {
               return done(*created);
             }
             done(fail(ErrorCode::unknown_outcome,
                       fmt::format("'{}' was created, but {}", name,
                                   mapped ? "has been deleted since" : mapped.error().message)));
           };
           if (cluster_.map().version >= made->version) return report({});
           operations_.await_map(timeout_, {.at_least = made->version, .fresh = true}, report);
         });
}

void Admin::look_up(wire::DestinationKind kind, const std::string& name,
                    Completion<wire::DestinationMap> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.resolve(*begun.first, {kind, name}, begun.second);
}

void Admin::list(wire::DestinationKind kind, Completion<std::vector<wire::DestinationMap>> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.await_map(*begun.first, {.fresh = true}, [this, kind, finish = begun.second] {
    std::vector<wire::DestinationMap> all;
    for (const wire::DestinationMap& each : cluster_.map().destinations) {
      if (each.kind == kind) all.push_back(each);
    }
    finish(std::move(all));
  });
}

void Admin::users(Completion<std::vector<UserInfo>> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.await_map(*begun.first, {.fresh = true}, [this, begun] {
    operations_.ask_nodes(*begun.first, cluster_.map().catalog.members, wire::GetUsers{},
                          [finish = begun.second](const Bytes& answer) {
                            const auto all = decode<std::vector<UserInfo>>(answer);
                            all ? finish(*all) : finish(fail(undecodable_answer()));
                          });
  });
}

void Admin::await_handoff(const HandoffTicket& ticket, Completion<PartitionInfo> done) {
  const auto ended = [this, ticket] {
    const Result<PartitionInfo> outcome = outcome_of(ticket);
    return outcome || outcome.error().code != ErrorCode::unavailable;
  };
  operations_.await_map(timeout_,
                        {CatalogVersion(ticket.id.value), /*fresh=*/true, ended,
                         subject_of(ticket) + " is still going on"},
                        [this, ticket, done = std::move(done)](const Result<void>& mapped) {
                          mapped ? done(outcome_of(ticket)) : done(fail(mapped.error()));
                        });
}

Result<PartitionInfo> Admin::outcome_of(const HandoffTicket& ticket) const {
  const wire::DestinationMap* stream = cluster_.find(std::nullopt, ticket.stream);
  if (stream == nullptr || ticket.partition >= stream->partitions.size()) {
    return fail(
        routing::no_such_destination(std::nullopt, cluster_.namespace_name(), ticket.stream));
  }
  const wire::PartitionMap& partition = stream->partitions[ticket.partition];
  const std::string subject = subject_of(ticket);
  if (ticket.id.value < stream->created.value) {
    return fail(ErrorCode::not_found, subject + " is of a destination that was deleted");
  }
  if (partition.handoff && partition.handoff->id == ticket.id)
    return fail(ErrorCode::unavailable, subject);
  if (std::ranges::binary_search(partition.moves, ticket.id))
    return info_of(partition, ticket.partition);
  if (partition.moves.size() >= wire::kRememberedMoves && ticket.id < partition.moves.front()) {
    return fail(ErrorCode::unknown_outcome, subject + " ended too long ago to tell how");
  }
  return fail(ErrorCode::aborted, subject + " was aborted");
}

}  // namespace weir::client
