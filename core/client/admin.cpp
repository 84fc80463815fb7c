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

template <class Info>
constexpr wire::DestinationKind kKindOf = wire::DestinationKind::stream;
template <>
constexpr wire::DestinationKind kKindOf<StateInfo> = wire::DestinationKind::state;
template <>
constexpr wire::DestinationKind kKindOf<QueueInfo> = wire::DestinationKind::queue;

template <class Info>
Info describe(const wire::DestinationMap& destination) {
  std::vector<PartitionInfo> partitions;
  for (const wire::PartitionMap& partition : destination.partitions) {
    partitions.push_back(info_of(partition, static_cast<std::uint32_t>(partitions.size())));
  }
  const wire::Shape& options = destination.options;
  const wire::Rules& rules = destination.rules;
  if constexpr (std::is_same_v<Info, StreamInfo>) {
    return {{options.name, options.bindings, options.partitions, options.replicas,
             options.receipt_window, options.receipt_capacity, options.segment_bytes,
             rules.retention, rules.max_bytes},
            std::move(partitions)};
  } else if constexpr (std::is_same_v<Info, QueueInfo>) {
    return {{options.name, options.bindings, rules.ack_timeout, rules.max_deliveries,
             rules.max_messages, rules.when_full, options.replicas, options.receipt_window,
             options.receipt_capacity, options.segment_bytes},
            std::move(partitions.front())};
  } else {
    const Fingerprint& program = destination.program->current;
    return {{options.name, program.name, program.version, options.partitions, options.replicas,
             options.receipt_window, options.receipt_capacity},
            program,
            destination.program->previous,
            std::move(partitions)};
  }
}

std::string subject_of(const HandoffTicket& ticket) {
  return fmt::format("the handoff of {}/{}", ticket.stream, ticket.partition);
}

Result<CatalogVersion> version_of(const routing::WriteOutcome& outcome) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) return fail(refused->error);
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) {
    return fail(
        ErrorCode::unknown_outcome,
        fmt::format("the change may or may not have been made: {}", unknown->cause.message));
  }
  const auto& result = std::get<wire::Written>(outcome).receipt.result;
  if (const auto* rejection = std::get_if<Error>(&result)) return fail(*rejection);
  const auto version = decode<CatalogVersion>(Bytes(std::get<std::string>(result)));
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
      outbox_(environment, cluster,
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
        outbox_.push({encode_string(named), std::nullopt, deadline, written});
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
  cluster_.fetch_map(address, version,
                     retry.guard([=, &retry](const Result<wire::MapReply>& reply) {
                       if (reply && reply->version >= version) return done(true);
                       if (!reply && reply.error().code == ErrorCode::overloaded)
                         return retry.back_off(again);
                       // A node that is cut off from the catalog may stay so for long, so do not
                       // wait for it.
                       reply && reply->fresh ? again() : done(false);
                     }));
}

void Admin::order(wire::AdminCommand command, Completion<void> done) {
  change(std::move(command), [done = std::move(done)](const Result<Change>& made) {
    done(made.map([](const Change&) {}));
  });
}

void Admin::amend(wire::AdminCommand command, Completion<Spread> done) {
  change(std::move(command), [done = std::move(done)](const Result<Change>& made) {
    done(made.map([](const Change& change) { return change.spread; }));
  });
}

template <class Info>
void Admin::create(wire::AdminCommand command, const std::string& name, Completion<Info> done) {
  change(std::move(command), [this, name, done = std::move(done)](const Result<Change>& made) {
    if (!made) return done(fail(made.error()));
    const auto report = [this, name, done](const Result<void>& mapped) {
      if (const auto* created = cluster_.find(kKindOf<Info>, name); mapped && created != nullptr) {
        return done(describe<Info>(*created));
      }
      done(fail(ErrorCode::unknown_outcome,
                fmt::format("'{}' was created, but {}", name,
                            mapped ? "has been deleted since" : mapped.error().message)));
    };
    if (cluster_.map().version >= made->version) return report({});
    operations_.await_map(timeout_, {.at_least = made->version, .fresh = true}, report);
  });
}

template <class Info>
void Admin::look_up(const std::string& name, Completion<Info> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.resolve(*begun.first, {kKindOf<Info>, name},
                      [finish = begun.second](const wire::DestinationMap& found) {
                        finish(describe<Info>(found));
                      });
}

template <class Info>
void Admin::list(Completion<std::vector<Info>> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.await_map(*begun.first, {.fresh = true}, [this, finish = begun.second] {
    std::vector<Info> all;
    for (const wire::DestinationMap& each : cluster_.map().destinations) {
      if (each.kind == kKindOf<Info>) all.push_back(describe<Info>(each));
    }
    finish(std::move(all));
  });
}

void Admin::create_stream(const StreamOptions& options, Completion<StreamInfo> done) {
  create(wire::CreateStream{{}, options}, options.name, std::move(done));
}

void Admin::stream(const std::string& name, Completion<StreamInfo> done) {
  look_up(name, std::move(done));
}

void Admin::streams(Completion<std::vector<StreamInfo>> done) { list(std::move(done)); }

void Admin::create_state(const StateOptions& options, Completion<StateInfo> done) {
  create(wire::CreateState{{}, options}, options.name, std::move(done));
}

void Admin::state(const std::string& name, Completion<StateInfo> done) {
  look_up(name, std::move(done));
}

void Admin::states(Completion<std::vector<StateInfo>> done) { list(std::move(done)); }

void Admin::create_queue(const QueueOptions& options, Completion<QueueInfo> done) {
  create(wire::CreateQueue{{}, options}, options.name, std::move(done));
}

void Admin::queue(const std::string& name, Completion<QueueInfo> done) {
  look_up(name, std::move(done));
}

void Admin::queues(Completion<std::vector<QueueInfo>> done) { list(std::move(done)); }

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

void Admin::begin_handoff(const std::string& stream, std::uint32_t partition,
                          const std::vector<NodeId>& to, Completion<HandoffTicket> done) {
  change(wire::BeginHandoff{{}, stream, partition, to},
         [stream, partition, done = std::move(done)](const Result<Change>& made) {
           if (!made) return done(fail(made.error()));
           done(HandoffTicket{stream, partition, HandoffId(made->version.value)});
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
