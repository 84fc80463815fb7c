// Carries the calls of tasks to the session on the loop, and the results back.

#include "weir/client.h"

#include <atomic>
#include <utility>

#include "core/client/session.h"
#include "core/routing/topics.h"

namespace weir {
namespace {

/// Roughly what the client holds for a message beside its bytes.
constexpr std::size_t kBookkeepingBytes = 512;

}  // namespace

class Client::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Environment environment, ClientOptions options)
      : environment_(environment),
        options_(std::move(options)),
        valid_(client::validate(options_)) {}

  /// Runs `begin(session, completion)` on the loop.
  template <class Value, class Begin>
  Future<Value> start(Begin begin) {
    auto slot = std::make_shared<detail::Slot<Value>>();
    if (valid_) {
      environment_.tasks.post(
          [self = shared_from_this(), slot, begin = std::move(begin)]() mutable {
            begin(self->session(), [slot](Value value) { slot->set(std::move(value)); });
          });
    } else if constexpr (std::is_same_v<Value, Execution>) {
      slot->set(Refused{valid_.error()});
    } else {
      slot->set(fail(valid_.error()));
    }
    return {environment_.tasks, std::move(slot)};
  }

  /// The same, once there is room for a request that holds `bytes` until it ends.
  template <class Value, class Begin>
  Future<Value> start_buffered(std::size_t bytes, Begin begin) {
    bytes += kBookkeepingBytes;
    while (valid_ && full()) wait_for_room();
    buffered_ += bytes;
    return start<Value>(
        [this, bytes, begin = std::move(begin)](client::Session& session, auto done) mutable {
          begin(session, [self = weak_from_this(), bytes, done = std::move(done)](Value value) {
            if (const auto alive = self.lock()) alive->release(bytes);
            done(std::move(value));
          });
        });
  }

  template <class T>
  Result<T> call(std::function<void(client::Session&, Completion<T>)> begin) {
    return start<Result<T>>(std::move(begin)).get();
  }

  Result<void> order(wire::AdminCommand command) {
    return call<void>([command = std::move(command)](client::Session& session, auto done) {
      session.admin().order(command, done);
    });
  }

  void close() {
    environment_.tasks.post([self = shared_from_this()] {
      if (self->session_) self->session_->close();
      self->session_.reset();
    });
  }

 private:
  client::Session& session() {
    if (!session_) session_ = std::make_unique<client::Session>(environment_, options_);
    return *session_;
  }

  [[nodiscard]] bool full() const {
    const std::size_t buffered = buffered_;
    return buffered > 0 && buffered >= options_.max_buffered_bytes;
  }

  void wait_for_room() {
    call<void>([this](client::Session&, Completion<void> done) {
      if (!full()) return done({});
      waiting_for_room_.push_back(std::move(done));
    });
  }

  void release(std::size_t bytes) {
    buffered_ -= bytes;
    if (waiting_for_room_.empty() || full()) return;
    for (const Completion<void>& done : std::exchange(waiting_for_room_, {})) done({});
  }

  const Environment environment_;
  const ClientOptions options_;
  const Result<void> valid_;
  std::atomic<std::size_t> buffered_{0};
  // Only the loop touches these.
  std::unique_ptr<client::Session> session_;
  std::vector<Completion<void>> waiting_for_room_;
};

using client::Session;

Client::Client(Environment environment, ClientOptions options, std::shared_ptr<void> owner)
    : owner_(std::move(owner)), impl_(std::make_shared<Impl>(environment, std::move(options))) {}

Client::Client(Client&&) noexcept = default;

Client& Client::operator=(Client&& other) noexcept {
  Client replaced(std::move(other));
  std::swap(owner_, replaced.owner_);
  std::swap(impl_, replaced.impl_);
  return *this;
}

Client::~Client() {
  if (impl_) impl_->close();
}

Future<Result<Acknowledgement>> Client::publish(Message message) {
  const std::size_t bytes = routing::message_bytes(message) + message.topic.size();
  return impl_->start_buffered<Result<Acknowledgement>>(
      bytes, [message = std::move(message)](Session& s, auto done) mutable {
        s.publish(std::move(message), std::move(done));
      });
}

Future<Result<std::vector<StoredMessage>>> Client::fetch(FetchOptions options) {
  return impl_->start<Result<std::vector<StoredMessage>>>(
      [options = std::move(options)](Session& s, auto done) { s.reader().fetch(options, done); });
}

Future<Execution> Client::execute(StateRequest command) {
  const std::size_t bytes = command.body.size();
  return impl_->start_buffered<Execution>(
      bytes, [command = std::move(command)](Session& s, auto done) mutable {
        s.states().execute(std::move(command), std::move(done));
      });
}

Future<Result<std::string>> Client::query(StateRequest query) {
  return impl_->start<Result<std::string>>(
      [query = std::move(query)](Session& s, auto done) { s.states().query(query, done); });
}

Future<Result<PartitionInfo>> Client::await_handoff(HandoffTicket ticket) {
  return impl_->start<Result<PartitionInfo>>([ticket = std::move(ticket)](Session& s, auto done) {
    s.admin().await_handoff(ticket, done);
  });
}

Result<void> Client::add_user(const User& user, const std::optional<std::string>& password) {
  if (password && password->empty())
    return fail(ErrorCode::invalid_argument, "the password is empty");
  std::optional<std::string> secret;
  if (password) secret = stretch_password(user.name, *password);
  return impl_->call<void>([=](Session& s, auto done) { s.admin().add_user(user, secret, done); });
}

Result<OffsetRange> Client::offsets(const std::string& stream, std::uint32_t partition) {
  return impl_->call<OffsetRange>(
      [=](Session& s, auto done) { s.reader().offsets(stream, partition, done); });
}

Result<Offset> Client::offset_at(const std::string& stream, std::uint32_t partition,
                                 WallTime time) {
  return impl_->call<Offset>(
      [=](Session& s, auto done) { s.reader().offset_at(stream, partition, time, done); });
}

Result<std::optional<Stored>> Client::receipt(const std::string& stream, std::uint32_t partition,
                                              const std::string& id) {
  return impl_->call<std::optional<Stored>>(
      [=](Session& s, auto done) { s.reader().receipt(stream, partition, id, done); });
}

Result<std::optional<Receipt>> Client::command_receipt(const std::string& state,
                                                       const std::string& key,
                                                       const std::string& id) {
  return impl_->call<std::optional<Receipt>>(
      [=](Session& s, auto done) { s.states().receipt(state, key, id, done); });
}

Result<StreamInfo> Client::create_stream(const StreamOptions& options) {
  return impl_->call<StreamInfo>(
      [=](Session& s, auto done) { s.admin().create_stream(options, done); });
}

Result<StreamInfo> Client::stream(const std::string& name) {
  return impl_->call<StreamInfo>([=](Session& s, auto done) { s.admin().stream(name, done); });
}

Result<std::vector<StreamInfo>> Client::streams() {
  return impl_->call<std::vector<StreamInfo>>(
      [](Session& s, auto done) { s.admin().streams(done); });
}

Result<StateInfo> Client::create_state(const StateOptions& options) {
  return impl_->call<StateInfo>(
      [=](Session& s, auto done) { s.admin().create_state(options, done); });
}

Result<StateInfo> Client::state(const std::string& name) {
  return impl_->call<StateInfo>([=](Session& s, auto done) { s.admin().state(name, done); });
}

Result<std::vector<StateInfo>> Client::states() {
  return impl_->call<std::vector<StateInfo>>([](Session& s, auto done) { s.admin().states(done); });
}

Result<std::vector<UserInfo>> Client::users() {
  return impl_->call<std::vector<UserInfo>>([](Session& s, auto done) { s.admin().users(done); });
}

Result<HandoffTicket> Client::begin_handoff(const std::string& stream, std::uint32_t partition,
                                            const std::vector<NodeId>& to) {
  return impl_->call<HandoffTicket>(
      [=](Session& s, auto done) { s.admin().begin_handoff(stream, partition, to, done); });
}

Result<ClusterStatus> Client::status() {
  return impl_->call<ClusterStatus>([](Session& s, auto done) { s.status(done); });
}

Result<void> Client::delete_stream(const std::string& name) {
  return impl_->order(wire::DeleteDestination{{}, name, wire::DestinationKind::stream});
}

Result<void> Client::delete_state(const std::string& name) {
  return impl_->order(wire::DeleteDestination{{}, name, wire::DestinationKind::state});
}

Result<void> Client::upgrade_state(const std::string& name, std::uint32_t version) {
  return impl_->order(wire::UpgradeState{{}, name, version});
}

Result<void> Client::retire_previous_version(const std::string& name) {
  return impl_->order(wire::UpgradeState{{}, name, std::nullopt});
}

Result<void> Client::abort_handoff(const std::string& stream, std::uint32_t partition) {
  return impl_->order(wire::AbortHandoff{{}, stream, partition});
}

Result<void> Client::add_node(NodeId node, const std::string& address) {
  return impl_->order(wire::AddNode{node, address});
}

Result<void> Client::drain_node(NodeId node) {
  return impl_->order(wire::DrainNode{node, /*then_remove=*/false});
}

Result<void> Client::remove_node(NodeId node) {
  return impl_->order(wire::DrainNode{node, /*then_remove=*/true});
}

Result<void> Client::remove_user(const std::string& name) {
  return impl_->order(wire::RemoveUser{name});
}

}  // namespace weir
