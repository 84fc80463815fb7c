#include "core/machines/catalog/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/machines/catalog/streams.h"
#include "core/routing/topics.h"

namespace weir::catalog {

CatalogMachine::CatalogMachine(Catalog catalog, trace::Tracer tracer)
    : catalog_(std::move(catalog)), tracer_(tracer) {}

Digest CatalogMachine::digest() const {
  if (std::exchange(digested_, catalog_.version) != catalog_.version) {
    digest_ = Digest(hash(save().view()));
  }
  return digest_;
}

Result<void> CatalogMachine::admit(const Bytes& command, std::size_t /*max_message_bytes*/) const {
  if (decode<wire::AdminCommand>(command)) return {};
  return fail(ErrorCode::protocol, "this node does not know that command");
}

void CatalogMachine::query(const Bytes& /*query*/, Completion<Bytes> done) {
  done(fail(ErrorCode::protocol, "the catalog takes no queries; ask any node for its map"));
}

Result<std::string> CatalogMachine::apply(const Bytes& command, WallTime /*stamp*/) {
  return std::visit([this](const auto& specific) { return change(specific); },
                    decode<wire::AdminCommand>(command).value())
      .map([this] { return encode_string(++catalog_.version); });
}

Result<void> CatalogMachine::change(const wire::CreateStream& command) {
  return create_stream(catalog_, command);
}

Result<void> CatalogMachine::change(const wire::DeleteStream& command) {
  if (catalog_.streams.erase(command.stream) == 0) {
    return fail(routing::no_such_stream(command.stream.namespace_name, command.stream.name));
  }
  catalog_.bindings = catalog_.version + 1;
  return {};
}

Result<Partition*> CatalogMachine::find(const wire::StreamName& name, std::uint32_t index) {
  const auto stream = catalog_.streams.find(name);
  if (stream == catalog_.streams.end()) {
    return fail(routing::no_such_stream(name.namespace_name, name.name));
  }
  std::vector<Partition>& partitions = stream->second.partitions;
  if (index >= partitions.size()) {
    return fail(routing::no_such_partition(name.name, index, partitions.size()));
  }
  return &partitions[index];
}

Result<void> CatalogMachine::change(const wire::BeginHandoff& command) {
  const Result<Partition*> partition = find(command.stream, command.partition);
  if (!partition) return fail(partition.error());
  if (command.to.empty())
    return fail(ErrorCode::invalid_argument, "a handoff needs a node to go to");
  std::vector<Member> members;
  for (const NodeId node : command.to) {
    const auto member = std::ranges::find(catalog_.nodes, node, &Member::node);
    if (member == catalog_.nodes.end()) {
      return fail(ErrorCode::not_found, fmt::format("the cluster has no node {}", node));
    }
    if (std::ranges::find(members, *member) != members.end()) {
      return fail(ErrorCode::invalid_argument, fmt::format("node {} is named twice", node));
    }
    members.push_back(*member);
  }
  if ((*partition)->handoff) {
    return fail(ErrorCode::already_exists,
                fmt::format("a handoff of {}/{} is already going on; wait for it or abort it",
                            command.stream.name, command.partition));
  }
  begin_handoff(**partition, std::move(members), HandoffId(catalog_.version.value + 1));
  return {};
}

void CatalogMachine::begin_handoff(Partition& partition, std::vector<Member> members,
                                   HandoffId origin) {
  partition.handoff = Handoff{HandoffId(catalog_.version.value + 1),
                              origin,
                              HandoffPhase::moving,
                              partition.owner,
                              {catalog_.next_group, std::move(members)}};
  ++catalog_.next_group;
  announce(partition, trace::Decision::begun);
}

Result<void> CatalogMachine::change(const wire::AbortHandoff& command) {
  const Result<Partition*> partition = find(command.stream, command.partition);
  if (!partition) return fail(partition.error());
  std::optional<Handoff>& handoff = (*partition)->handoff;
  if (!handoff) {
    return fail(ErrorCode::not_found, fmt::format("no handoff of {}/{} is going on",
                                                  command.stream.name, command.partition));
  }
  if (handoff->phase == HandoffPhase::committed) {
    return fail(ErrorCode::conflict,
                fmt::format("the handoff of {}/{} is past its commit point, and only goes forward",
                            command.stream.name, command.partition));
  }
  rule(**partition, Ruling::Kind::abort);
  handoff->again = false;
  return {};
}

Result<void> CatalogMachine::obey(const Bytes& order) {
  std::map<HandoffId, Ruling::Kind> rulings;
  const std::vector<Ruling> given = decode<std::vector<Ruling>>(order).value();
  for (const Ruling& ruling : given) rulings[ruling.handoff] = ruling.kind;
  for (auto& [name, stream] : catalog_.streams) {
    for (Partition& partition : stream.partitions) {
      const auto ruling = partition.handoff ? rulings.find(partition.handoff->id) : rulings.end();
      if (ruling != rulings.end() && rule(partition, ruling->second)) ++catalog_.version;
    }
  }
  return {};
}

bool CatalogMachine::rule(Partition& partition, Ruling::Kind kind) {
  Handoff& handoff = *partition.handoff;
  if ((handoff.phase == HandoffPhase::moving) == (kind == Ruling::Kind::end)) return false;
  switch (kind) {
    case Ruling::Kind::commit:
      handoff.phase = HandoffPhase::committed;
      partition.owner = handoff.target;
      ++partition.epoch;
      if (partition.moves.size() == wire::kRememberedMoves) {
        partition.moves.erase(partition.moves.begin());
      }
      partition.moves.push_back(handoff.origin);
      announce(partition, trace::Decision::committed);
      break;
    case Ruling::Kind::abort:
    case Ruling::Kind::restart:
      handoff.phase = HandoffPhase::aborted;
      handoff.again = kind == Ruling::Kind::restart;
      announce(partition, trace::Decision::aborted);
      break;
    case Ruling::Kind::end: {
      announce(partition, trace::Decision::ended);
      Handoff ended = *std::exchange(partition.handoff, std::nullopt);
      tracer_.probe(Probe::handoff_restarted, ended.again);
      if (ended.again) begin_handoff(partition, std::move(ended.target.members), ended.origin);
      break;
    }
  }
  return true;
}

void CatalogMachine::announce(const Partition& partition, trace::Decision decision) const {
  tracer_.emit(trace::HandoffDecided{partition.id, partition.handoff->id, decision});
}

}  // namespace weir::catalog
