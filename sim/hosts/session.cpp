#include "sim/hosts/session.h"

#include <utility>

#include "sim/hosts/cluster.h"
#include "sim/workloads/registers.h"

namespace weir::sim {

Session::PendingPublish Session::publish(Message message) {
  Operation& operation = journal_.invoke(task_, call::Publish{namespace_, message});
  return {&operation, client_.publish(std::move(message))};
}

Result<Acknowledgement> Session::finish(PendingPublish& pending) {
  return complete<call::Publish>(*pending.operation, pending.result.get());
}

Result<std::vector<StoredMessage>> Session::fetch(const PartitionName& partition, Offset from,
                                                  std::size_t max_bytes, Duration wait,
                                                  std::optional<Handle> follows) {
  const std::uint64_t id =
      follows ? journal_.evidence.opening<call::Offsets>(*follows).answer.stream_id : 0;
  return record(call::Fetch{partition, from, {}, follows}, [&] {
    return client_.fetch({partition.stream.name, partition.index, from, max_bytes, wait, id}).get();
  });
}

Result<OffsetRange> Session::offsets(const PartitionName& partition) {
  return record(call::Offsets{partition},
                [&] { return client_.offsets(partition.stream.name, partition.index); });
}

Result<Offset> Session::offset_at(const PartitionName& partition, WallTime time) {
  return record(call::OffsetAt{partition, time},
                [&] { return client_.offset_at(partition.stream.name, partition.index, time); });
}

Result<std::optional<Stored>> Session::receipt(const PartitionName& partition,
                                               const std::string& id) {
  return record(call::Receipt{partition, id},
                [&] { return client_.receipt(partition.stream.name, partition.index, id); });
}

StateRequest Session::request_for(const RegisterName& target, std::string body,
                                  std::uint32_t version, bool keyed) const {
  StateRequest request{target.state, std::move(body)};
  if (keyed) request.key = target.key;
  if (version != 0) {
    const std::string& program = journal_.evidence.states.at(target.state).program;
    request.fingerprint = scenarios::register_fingerprint(program, version);
  }
  return request;
}

Session::PendingCommand Session::execute(Instruction command) {
  StateRequest request =
      request_for(command.target, spell(command), command.version, command.keyed);
  request.id = command.id;
  Operation& operation = journal_.invoke(task_, call::Execute{std::move(command)});
  return {&operation, client_.execute(std::move(request))};
}

Execution Session::finish(PendingCommand& pending) {
  return *complete<call::Execute>(*pending.operation, Result<Execution>(pending.result.get()));
}

Result<std::string> Session::read(const RegisterName& target, std::uint32_t version, bool keyed) {
  return record(call::Query{target, version}, [&] {
    return client_.query(request_for(target, "read " + target.key, version, keyed)).get();
  });
}

Result<std::string> Session::trail(const RegisterName& target, std::uint32_t version) {
  return record(call::Trail{target}, [&] {
    return client_.query(request_for(target, "trail " + target.key, version, /*keyed=*/true)).get();
  });
}

Result<std::optional<Receipt>> Session::command_receipt(const RegisterName& target,
                                                        const std::string& id) {
  return record(call::CommandReceipt{target, id},
                [&] { return client_.command_receipt(target.state, target.key, id); });
}

Result<KeyPage> Session::keys(const std::string& state, const KeyRange& range) {
  return record(call::ListKeys{state, range}, [&] { return client_.state_keys(state, range); });
}

Result<StateInfo> Session::create_state(const StateOptions& options) {
  return record(call::CreateState{options.name}, [&] {
    Result<StateInfo> created = client_.create_state(options);
    if (created || created.error().code != ErrorCode::already_exists) return created;
    return client_.state(options.name);
  });
}

Result<void> Session::upgrade_state(const std::string& state) {
  return record(call::UpgradeState{state}, [&] {
    Result<void> done = client_.upgrade_state(state, 2);
    if (done) return done;
    const Result<StateInfo> info = client_.state(state);
    return info && info->fingerprint.version == 2 ? Result<void>() : done;
  });
}

Result<void> Session::retire_previous_version(const std::string& state) {
  return record(call::RetireVersion{state}, [&] {
    Result<void> done = client_.retire_previous_version(state);
    if (done) return done;
    const Result<StateInfo> info = client_.state(state);
    return info && info->fingerprint.version == 2 && !info->previous ? Result<void>() : done;
  });
}

Result<void> Session::change_node(Change change, NodeId node) {
  return record(call::ChangeNode{change, node}, [&] {
    if (change == Change::drain) return client_.drain_node(node);
    if (change == Change::remove) return client_.remove_node(node);
    return client_.add_node(node, address_of(node));
  });
}

Result<ClusterStatus> Session::status() {
  return record(call::GetStatus{}, [&] { return client_.status(); });
}

Result<HandoffTicket> Session::begin_handoff(const PartitionName& partition,
                                             const std::vector<NodeId>& to) {
  return record(call::BeginHandoff{partition, to},
                [&] { return client_.begin_handoff(partition.stream.name, partition.index, to); });
}

Result<PartitionInfo> Session::await_handoff(const HandoffTicket& ticket,
                                             const std::vector<NodeId>& to) {
  return record(call::AwaitHandoff{{{namespace_, ticket.stream}, ticket.partition}, ticket.id, to},
                [&] { return client_.await_handoff(ticket).get(); });
}

Result<void> Session::abort_handoff(const PartitionName& partition) {
  return record(call::AbortHandoff{partition},
                [&] { return client_.abort_handoff(partition.stream.name, partition.index); });
}

}  // namespace weir::sim
