#include "core/client/admin.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::client {
namespace {

/// A node that takes longer to learn of a change counts as unreachable.
constexpr Duration kSpreadLimit = std::chrono::seconds(5);

StreamInfo stream_info(const wire::StreamMap& stream) {
  StreamInfo info{stream.options, {}};
  for (const wire::PartitionMap& partition : stream.partitions) {
    info.partitions.push_back(
        info_of(partition, static_cast<std::uint32_t>(info.partitions.size())));
  }
  return info;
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

Completion<CatalogVersion> without_version(Completion<void> done) {
  return [done = std::move(done)](const Result<CatalogVersion>& version) {
    done(version ? Result<void>() : fail(version.error()));
  };
}

}  // namespace

PartitionInfo info_of(const wire::PartitionMap& partition, std::uint32_t index) {
  PartitionInfo info{index, partition.route.epoch, partition.members, std::nullopt};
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

wire::StreamName Admin::name_of(const std::string& stream) const {
  return {cluster_.namespace_name(), stream};
}

void Admin::change(const wire::AdminCommand& command, Completion<CatalogVersion> done) {
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  const auto written = [this, deadline, done](const routing::WriteOutcome& outcome) {
    const Result<CatalogVersion> version = version_of(outcome);
    if (!version) return done(version);
    spread(*version, deadline, [done, version] { done(version); });
  };
  const auto begun = operations_.begin<void>(
      timeout_, [this, command, deadline, written, done](const Result<void>& mapped) {
        if (!mapped) return done(fail(mapped.error()));
        outbox_.push({encode_string(command), std::nullopt, deadline, written});
      });
  operations_.with_any_map(*begun.first, [finish = begun.second] { finish({}); });
}

void Admin::spread(CatalogVersion version, MonotonicTime deadline, Callback done) {
  const Duration limit = std::clamp(deadline - environment_.clock.now(), Duration(), kSpreadLimit);
  const auto begun =
      operations_.begin<void>(limit, [done = std::move(done)](const Result<void>&) { done(); });
  const std::vector<wire::NodeAddress>& nodes = cluster_.map().nodes;
  const Callback one_done = after_calls(nodes.size(), [finish = begun.second] { finish({}); });
  for (const wire::NodeAddress& node : nodes) {
    await_node(*begun.first, node.address, version, one_done);
  }
}

void Admin::await_node(Operation& operation, const std::string& address, CatalogVersion version,
                       const Callback& done) {
  cluster_.fetch_map(address, version,
                     operation.guard([=, this, &operation](const Result<wire::MapReply>& reply) {
                       // A node without news of the catalog refuses publishes anyway.
                       if (!reply || reply->version >= version || !reply->fresh) return done();
                       await_node(operation, address, version, done);
                     }));
}

void Admin::create_stream(const StreamOptions& options, Completion<StreamInfo> done) {
  change(wire::CreateStream{cluster_.namespace_name(), options},
         [this, name = options.name, done = std::move(done)](const Result<CatalogVersion>& made) {
           if (!made) return done(fail(made.error()));
           const auto describe = [this, name, done](const Result<void>& mapped) {
             if (const wire::StreamMap* created = cluster_.find(name); mapped && created) {
               return done(stream_info(*created));
             }
             done(fail(ErrorCode::unknown_outcome,
                       fmt::format("the stream '{}' was created, but {}", name,
                                   mapped ? "has been deleted since" : mapped.error().message)));
           };
           if (cluster_.map().version >= *made) return describe({});
           const auto begun = operations_.begin<void>(timeout_, describe);
           operations_.with_fresh_map(*begun.first, *made, [finish = begun.second] { finish({}); });
         });
}

void Admin::delete_stream(const std::string& name, Completion<void> done) {
  change(wire::DeleteStream{name_of(name)}, without_version(std::move(done)));
}

void Admin::stream(const std::string& name, Completion<StreamInfo> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.with_fresh_map(*begun.first, CatalogVersion(), [this, name, finish = begun.second] {
    if (const wire::StreamMap* found = cluster_.find(name)) return finish(stream_info(*found));
    finish(fail(routing::no_such_stream(cluster_.namespace_name(), name)));
  });
}

void Admin::streams(Completion<std::vector<StreamInfo>> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.with_fresh_map(*begun.first, CatalogVersion(), [this, finish = begun.second] {
    std::vector<StreamInfo> all;
    for (const wire::StreamMap& each : cluster_.map().streams) all.push_back(stream_info(each));
    finish(std::move(all));
  });
}

void Admin::begin_handoff(const std::string& stream, std::uint32_t partition,
                          const std::vector<NodeId>& to, Completion<HandoffTicket> done) {
  change(wire::BeginHandoff{name_of(stream), partition, to},
         [stream, partition, done = std::move(done)](const Result<CatalogVersion>& version) {
           if (!version) return done(fail(version.error()));
           done(HandoffTicket{stream, partition, HandoffId(version->value)});
         });
}

void Admin::abort_handoff(const std::string& stream, std::uint32_t partition,
                          Completion<void> done) {
  change(wire::AbortHandoff{name_of(stream), partition}, without_version(std::move(done)));
}

void Admin::await_handoff(const HandoffTicket& ticket, Completion<PartitionInfo> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.with_fresh_map(*begun.first, CatalogVersion(ticket.id.value), [this, ticket, begun] {
    watch_handoff(*begun.first, ticket, begun.second);
  });
}

void Admin::watch_handoff(Operation& operation, const HandoffTicket& ticket,
                          const Completion<PartitionInfo>& finish) {
  const wire::StreamMap* stream = cluster_.find(ticket.stream);
  if (stream == nullptr || ticket.partition >= stream->partitions.size()) {
    return finish(fail(routing::no_such_stream(cluster_.namespace_name(), ticket.stream)));
  }
  const wire::PartitionMap& partition = stream->partitions[ticket.partition];
  const std::string subject = fmt::format("the handoff of {}/{}", ticket.stream, ticket.partition);
  if (partition.handoff && partition.handoff->id == ticket.id) {
    const Error going_on{ErrorCode::unavailable, subject + " is still going on"};
    const Callback again = [=, this, &operation] { watch_handoff(operation, ticket, finish); };
    operation.note(going_on);
    return cluster_.fetch_map(cluster_.map().version + 1, /*fresh=*/false,
                              operation.guard([=, &operation](const Result<void>& changed) {
                                changed ? again() : operation.retry(going_on, again);
                              }));
  }
  if (std::ranges::binary_search(partition.moves, ticket.id)) {
    return finish(info_of(partition, ticket.partition));
  }
  if (partition.moves.size() >= wire::kRememberedMoves && ticket.id < partition.moves.front()) {
    return finish(fail(ErrorCode::unknown_outcome, subject + " ended too long ago to tell how"));
  }
  finish(fail(ErrorCode::aborted, subject + " was aborted"));
}

}  // namespace weir::client
