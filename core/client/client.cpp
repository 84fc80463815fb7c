#include "weir/client.h"

#include <utility>

#include "core/client/bridge.h"
#include "core/routing/topics.h"

namespace weir {
namespace {

using client::Admin;
using client::Session;
using Kind = wire::DestinationKind;

std::vector<PartitionInfo> partition_infos(const wire::DestinationMap& destination) {
  std::vector<PartitionInfo> infos;
  for (const wire::PartitionMap& partition : destination.partitions) {
    infos.push_back(client::info_of(partition, static_cast<std::uint32_t>(infos.size())));
  }
  return infos;
}

StreamInfo stream_info(const wire::DestinationMap& stream) {
  const wire::Shape& options = stream.options;
  return {
      {options.name, options.bindings, options.partitions, options.replicas, options.receipt_window,
       options.receipt_capacity, options.segment_bytes, stream.rules.retention,
       stream.rules.max_bytes},
      partition_infos(stream),
      stream.earlier_partitions.empty() ? options.partitions : stream.earlier_partitions.front()};
}

QueueInfo queue_info(const wire::DestinationMap& queue) {
  const wire::Shape& options = queue.options;
  const wire::Rules& rules = queue.rules;
  return {{options.name, options.bindings, rules.ack_timeout, rules.max_deliveries,
           rules.max_messages, rules.when_full, options.replicas, options.receipt_window,
           options.receipt_capacity, options.segment_bytes, options.partitions, rules.ordered},
          partition_infos(queue)};
}

StateInfo state_info(const wire::DestinationMap& state) {
  const wire::Shape& options = state.options;
  const Fingerprint& program = state.program->current;
  return {{options.name, program.name, program.version, options.partitions, options.replicas,
           options.receipt_window, options.receipt_capacity},
          program,
          state.program->previous,
          partition_infos(state)};
}

template <class Info>
Result<std::vector<Info>> list_destinations(const detail::ClientCore& core, Kind kind,
                                            Info (*describe)(const wire::DestinationMap&)) {
  const auto found = core.bridge().call(&Admin::list, kind);
  if (!found) return fail(found.error());
  std::vector<Info> infos;
  for (const wire::DestinationMap& each : *found) infos.push_back(describe(each));
  return infos;
}

Result<Spread> amend(const detail::ClientCore& core, wire::AdminCommand command) {
  return core.bridge().call(&Admin::change, std::move(command)).map([](const Admin::Change& made) {
    return made.spread;
  });
}

}  // namespace

Client::Client(Environment environment, ClientOptions options, std::shared_ptr<void> owner)
    : core_(std::make_shared<detail::ClientCore>(environment, std::move(options),
                                                 std::move(owner))) {}

Client::Client(Client&&) noexcept = default;

Client& Client::operator=(Client&& other) noexcept {
  Client replaced(std::move(other));
  std::swap(core_, replaced.core_);
  return *this;
}

Client::~Client() {
  if (core_) core_->bridge().close();
}

Future<Result<Acknowledgement>> Client::publish(Message message) {
  const std::size_t bytes = routing::message_bytes(message) + message.topic.size();
  return core_->bridge().start_buffered<Result<Acknowledgement>>(
      bytes, [message = std::move(message)](Session& s, auto done) mutable {
        s.publish(std::move(message), std::move(done));
      });
}

Future<Result<Acknowledgement>> Client::publish_to(std::string destination, std::string id,
                                                   Message message) {
  const std::size_t bytes = routing::message_bytes(message) + message.topic.size();
  return core_->bridge().start_buffered<Result<Acknowledgement>>(
      bytes, [only = routing::Addressee{std::move(destination), std::move(id)},
              message = std::move(message)](Session& s, auto done) mutable {
        s.publish(std::move(message), std::move(done), std::nullopt, std::move(only));
      });
}

Future<Result<std::vector<StoredMessage>>> Client::fetch(FetchOptions options) {
  return core_->bridge().start(&client::Reader::fetch, std::move(options));
}

Future<Result<FetchedViews>> Client::fetch_views(FetchOptions options) {
  return core_->bridge().start(&client::Reader::fetch_views, std::move(options));
}

Future<Execution> Client::execute(StateRequest command) {
  const std::size_t bytes = command.body.size();
  return core_->bridge().start_buffered<Execution>(
      bytes, [command = std::move(command)](Session& s, auto done) mutable {
        s.states().execute(std::move(command), std::move(done));
      });
}

Future<Result<std::string>> Client::query(StateRequest query) {
  return core_->bridge().start(&client::States::query, std::move(query));
}

Future<Result<PartitionInfo>> Client::await_handoff(HandoffTicket ticket) {
  return core_->bridge().start(&Admin::await_handoff, std::move(ticket));
}

Result<void> Client::add_user(const User& user, const std::optional<std::string>& password) {
  if (password && password->empty())
    return fail(ErrorCode::invalid_argument, "the password is empty");
  return core_->bridge().call(&Admin::add_user, user, password);
}

Result<OffsetRange> Client::offsets(const std::string& stream, std::uint32_t partition) {
  return core_->bridge().call(&client::Reader::offsets, stream, partition);
}

Result<Offset> Client::offset_at(const std::string& stream, std::uint32_t partition,
                                 WallTime time) {
  return core_->bridge().call(&client::Reader::offset_at, stream, partition, time);
}

Result<std::optional<Stored>> Client::receipt(const std::string& stream, std::uint32_t partition,
                                              const std::string& id) {
  return core_->bridge().call(&client::Reader::receipt, stream, partition, id);
}

Result<std::optional<Receipt>> Client::command_receipt(const std::string& state,
                                                       const std::string& key,
                                                       const std::string& id) {
  return core_->bridge().call(&client::States::receipt, state, key, id);
}

Result<KeyPage> Client::state_keys(const std::string& state, const KeyRange& range) {
  return core_->bridge().call(&client::States::keys, state, range);
}

Result<StreamInfo> Client::create_stream(const StreamOptions& options) {
  return core_->bridge()
      .call(&Admin::create, wire::CreateStream{{}, options}, Kind::stream, options.name)
      .map(stream_info);
}

Result<StreamInfo> Client::stream(const std::string& name) {
  // A node that is cut off may not know of added partitions, and a reader would then miss those. So
  // the catalog is asked first. While that has no leader, any node's map must do.
  constexpr Duration kLongestAsking = std::chrono::seconds(5);
  const Duration patience = std::min(core_->bridge().options().timeout / 2, kLongestAsking);
  static_cast<void>(core_->bridge().call<void>([patience](Session& s, auto done) {
    const auto begun = s.operations().begin<void>(patience, done);
    s.operations().with_map_that(
        *begun.first, [] { return false; }, [finish = begun.second] { finish({}); });
  }));
  return core_->bridge().call(&Admin::look_up, Kind::stream, name).map(stream_info);
}

Result<std::vector<StreamInfo>> Client::streams() {
  return list_destinations(*core_, Kind::stream, stream_info);
}

Result<StateInfo> Client::create_state(const StateOptions& options) {
  return core_->bridge()
      .call(&Admin::create, wire::CreateState{{}, options}, Kind::state, options.name)
      .map(state_info);
}

Result<StateInfo> Client::state(const std::string& name) {
  return core_->bridge().call(&Admin::look_up, Kind::state, name).map(state_info);
}

Result<std::vector<StateInfo>> Client::states() {
  return list_destinations(*core_, Kind::state, state_info);
}

Result<QueueInfo> Client::create_queue(const QueueOptions& options) {
  return core_->bridge()
      .call(&Admin::create, wire::CreateQueue{{}, options}, Kind::queue, options.name)
      .map(queue_info);
}

Result<QueueInfo> Client::queue(const std::string& name) {
  return core_->bridge().call(&Admin::look_up, Kind::queue, name).map(queue_info);
}

Result<std::vector<QueueInfo>> Client::queues() {
  return list_destinations(*core_, Kind::queue, queue_info);
}

Result<std::vector<UserInfo>> Client::users() { return core_->bridge().call(&Admin::users); }

Result<HandoffTicket> Client::begin_handoff(const std::string& stream, std::uint32_t partition,
                                            const std::vector<NodeId>& to) {
  return core_->bridge()
      .call(&Admin::change, wire::BeginHandoff{{}, stream, partition, to})
      .map([&](const Admin::Change& made) {
        return HandoffTicket{stream, partition, HandoffId(made.version.value)};
      });
}

Result<ClusterStatus> Client::status() { return core_->bridge().call(&Admin::status); }

Result<void> Client::delete_stream(const std::string& name) {
  return core_->bridge().call(&Admin::order, wire::DeleteDestination{{}, name, Kind::stream});
}

Result<void> Client::delete_queue(const std::string& name) {
  return core_->bridge().call(&Admin::order, wire::DeleteDestination{{}, name, Kind::queue});
}

Result<Spread> Client::update_stream(const std::string& name, const StreamUpdate& update) {
  return amend(*core_, wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::update_queue(const std::string& name, const QueueUpdate& update) {
  return amend(*core_, wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::update_state(const std::string& name, const StateUpdate& update) {
  return amend(*core_, wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::bind(const std::string& destination, const std::string& filter) {
  return amend(*core_, wire::Rebind{{}, destination, filter, /*bound=*/true});
}

Result<Spread> Client::unbind(const std::string& destination, const std::string& filter) {
  return amend(*core_, wire::Rebind{{}, destination, filter, /*bound=*/false});
}

Result<void> Client::delete_state(const std::string& name) {
  return core_->bridge().call(&Admin::order, wire::DeleteDestination{{}, name, Kind::state});
}

Result<void> Client::upgrade_state(const std::string& name, std::uint32_t version) {
  return core_->bridge().call(&Admin::order, wire::UpgradeState{{}, name, version});
}

Result<void> Client::retire_previous_version(const std::string& name) {
  return core_->bridge().call(&Admin::order, wire::UpgradeState{{}, name, std::nullopt});
}

Result<void> Client::abort_handoff(const std::string& stream, std::uint32_t partition) {
  return core_->bridge().call(&Admin::order, wire::AbortHandoff{{}, stream, partition});
}

Result<void> Client::add_node(NodeId node, const std::string& address) {
  return core_->bridge().call(&Admin::add_node, node, address);
}

Result<void> Client::drain_node(NodeId node) {
  return core_->bridge().call(&Admin::order, wire::DrainNode{node, /*then_remove=*/false});
}

Result<void> Client::remove_node(NodeId node) {
  return core_->bridge().call(&Admin::order, wire::DrainNode{node, /*then_remove=*/true});
}

Result<void> Client::remove_user(const std::string& name) {
  return core_->bridge().call(&Admin::order, wire::RemoveUser{name, /*spares_last=*/true});
}

}  // namespace weir
