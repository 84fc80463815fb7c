#include "weir/client.h"

#include <utility>

#include "core/client/bridge.h"
#include "core/routing/topics.h"

namespace weir {

using client::Session;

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

Future<Result<std::vector<StoredMessage>>> Client::fetch(FetchOptions options) {
  return core_->bridge().start<Result<std::vector<StoredMessage>>>(
      [options = std::move(options)](Session& s, auto done) { s.reader().fetch(options, done); });
}

Future<Execution> Client::execute(StateRequest command) {
  const std::size_t bytes = command.body.size();
  return core_->bridge().start_buffered<Execution>(
      bytes, [command = std::move(command)](Session& s, auto done) mutable {
        s.states().execute(std::move(command), std::move(done));
      });
}

Future<Result<std::string>> Client::query(StateRequest query) {
  return core_->bridge().start<Result<std::string>>(
      [query = std::move(query)](Session& s, auto done) { s.states().query(query, done); });
}

Future<Result<PartitionInfo>> Client::await_handoff(HandoffTicket ticket) {
  return core_->bridge().start<Result<PartitionInfo>>(
      [ticket = std::move(ticket)](Session& s, auto done) {
        s.admin().await_handoff(ticket, done);
      });
}

Result<void> Client::add_user(const User& user, const std::optional<std::string>& password) {
  if (password && password->empty())
    return fail(ErrorCode::invalid_argument, "the password is empty");
  return core_->bridge().call<void>(
      [=](Session& s, auto done) { s.admin().add_user(user, password, done); });
}

Result<OffsetRange> Client::offsets(const std::string& stream, std::uint32_t partition) {
  return core_->bridge().call<OffsetRange>(
      [=](Session& s, auto done) { s.reader().offsets(stream, partition, done); });
}

Result<Offset> Client::offset_at(const std::string& stream, std::uint32_t partition,
                                 WallTime time) {
  return core_->bridge().call<Offset>(
      [=](Session& s, auto done) { s.reader().offset_at(stream, partition, time, done); });
}

Result<std::optional<Stored>> Client::receipt(const std::string& stream, std::uint32_t partition,
                                              const std::string& id) {
  return core_->bridge().call<std::optional<Stored>>(
      [=](Session& s, auto done) { s.reader().receipt(stream, partition, id, done); });
}

Result<std::optional<Receipt>> Client::command_receipt(const std::string& state,
                                                       const std::string& key,
                                                       const std::string& id) {
  return core_->bridge().call<std::optional<Receipt>>(
      [=](Session& s, auto done) { s.states().receipt(state, key, id, done); });
}

Result<StreamInfo> Client::create_stream(const StreamOptions& options) {
  return core_->bridge().call<StreamInfo>(
      [=](Session& s, auto done) { s.admin().create_stream(options, done); });
}

Result<StreamInfo> Client::stream(const std::string& name) {
  return core_->bridge().call<StreamInfo>(
      [=](Session& s, auto done) { s.admin().stream(name, done); });
}

Result<std::vector<StreamInfo>> Client::streams() {
  return core_->bridge().call<std::vector<StreamInfo>>(
      [](Session& s, auto done) { s.admin().streams(done); });
}

Result<StateInfo> Client::create_state(const StateOptions& options) {
  return core_->bridge().call<StateInfo>(
      [=](Session& s, auto done) { s.admin().create_state(options, done); });
}

Result<StateInfo> Client::state(const std::string& name) {
  return core_->bridge().call<StateInfo>(
      [=](Session& s, auto done) { s.admin().state(name, done); });
}

Result<std::vector<StateInfo>> Client::states() {
  return core_->bridge().call<std::vector<StateInfo>>(
      [](Session& s, auto done) { s.admin().states(done); });
}

Result<QueueInfo> Client::create_queue(const QueueOptions& options) {
  return core_->bridge().call<QueueInfo>(
      [=](Session& s, auto done) { s.admin().create_queue(options, done); });
}

Result<QueueInfo> Client::queue(const std::string& name) {
  return core_->bridge().call<QueueInfo>(
      [=](Session& s, auto done) { s.admin().queue(name, done); });
}

Result<std::vector<QueueInfo>> Client::queues() {
  return core_->bridge().call<std::vector<QueueInfo>>(
      [](Session& s, auto done) { s.admin().queues(done); });
}

Result<std::vector<UserInfo>> Client::users() {
  return core_->bridge().call<std::vector<UserInfo>>(
      [](Session& s, auto done) { s.admin().users(done); });
}

Result<HandoffTicket> Client::begin_handoff(const std::string& stream, std::uint32_t partition,
                                            const std::vector<NodeId>& to) {
  return core_->bridge().call<HandoffTicket>(
      [=](Session& s, auto done) { s.admin().begin_handoff(stream, partition, to, done); });
}

Result<ClusterStatus> Client::status() {
  return core_->bridge().call<ClusterStatus>([](Session& s, auto done) { s.status(done); });
}

Result<void> Client::delete_stream(const std::string& name) {
  return core_->bridge().order(wire::DeleteDestination{{}, name, wire::DestinationKind::stream});
}

Result<void> Client::delete_queue(const std::string& name) {
  return core_->bridge().order(wire::DeleteDestination{{}, name, wire::DestinationKind::queue});
}

Result<Spread> Client::update_stream(const std::string& name, const StreamUpdate& update) {
  return core_->bridge().amend(wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::update_queue(const std::string& name, const QueueUpdate& update) {
  return core_->bridge().amend(wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::update_state(const std::string& name, const StateUpdate& update) {
  return core_->bridge().amend(wire::UpdateDestination{{}, name, update});
}

Result<Spread> Client::bind(const std::string& destination, const std::string& filter) {
  return core_->bridge().amend(wire::Rebind{{}, destination, filter, /*bound=*/true});
}

Result<Spread> Client::unbind(const std::string& destination, const std::string& filter) {
  return core_->bridge().amend(wire::Rebind{{}, destination, filter, /*bound=*/false});
}

Result<void> Client::delete_state(const std::string& name) {
  return core_->bridge().order(wire::DeleteDestination{{}, name, wire::DestinationKind::state});
}

Result<void> Client::upgrade_state(const std::string& name, std::uint32_t version) {
  return core_->bridge().order(wire::UpgradeState{{}, name, version});
}

Result<void> Client::retire_previous_version(const std::string& name) {
  return core_->bridge().order(wire::UpgradeState{{}, name, std::nullopt});
}

Result<void> Client::abort_handoff(const std::string& stream, std::uint32_t partition) {
  return core_->bridge().order(wire::AbortHandoff{{}, stream, partition});
}

Result<void> Client::add_node(NodeId node, const std::string& address) {
  return core_->bridge().call<void>(
      [=](Session& s, auto done) { s.admin().add_node(node, address, done); });
}

Result<void> Client::drain_node(NodeId node) {
  return core_->bridge().order(wire::DrainNode{node, /*then_remove=*/false});
}

Result<void> Client::remove_node(NodeId node) {
  return core_->bridge().order(wire::DrainNode{node, /*then_remove=*/true});
}

Result<void> Client::remove_user(const std::string& name) {
  return core_->bridge().order(wire::RemoveUser{name, /*spares_last=*/true});
}

}  // namespace weir
