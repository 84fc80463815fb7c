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
  template <class T, class Begin>
  Future<Result<T>> run(Begin begin) {
    auto slot = std::make_shared<detail::Slot<Result<T>>>();
    if (!valid_) {
      slot->set(fail(valid_.error()));
    } else {
      environment_.tasks.post(
          [self = shared_from_this(), slot, begin = std::move(begin)]() mutable {
            begin(self->session(), [slot](Result<T> result) { slot->set(std::move(result)); });
          });
    }
    return {environment_.tasks, std::move(slot)};
  }

  Future<Result<Acknowledgement>> publish(Message message) {
    const std::size_t bytes =
        routing::message_bytes(message) + message.topic.size() + kBookkeepingBytes;
    while (valid_ && full()) wait_for_room();
    buffered_ += bytes;
    return run<Acknowledgement>([this, bytes, message = std::move(message)](
                                    client::Session& session, auto done) mutable {
      session.publish(std::move(message), [self = weak_from_this(), bytes,
                                           done = std::move(done)](Result<Acknowledgement> result) {
        if (const auto alive = self.lock()) alive->release(bytes);
        done(std::move(result));
      });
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
    run<void>([this](client::Session&, Completion<void> done) {
      if (!full()) return done({});
      waiting_for_room_.push_back(std::move(done));
    }).get();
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
  return impl_->publish(std::move(message));
}

Future<Result<std::vector<StoredMessage>>> Client::fetch(FetchOptions options) {
  return impl_->run<std::vector<StoredMessage>>(
      [options = std::move(options)](Session& s, auto done) { s.reader().fetch(options, done); });
}

Result<OffsetRange> Client::offsets(const std::string& stream, std::uint32_t partition) {
  return impl_
      ->run<OffsetRange>(
          [=](Session& s, auto done) { s.reader().offsets(stream, partition, done); })
      .get();
}

Result<Offset> Client::offset_at(const std::string& stream, std::uint32_t partition,
                                 WallTime time) {
  const auto begin = [=](Session& s, auto done) {
    s.reader().offset_at(stream, partition, time, done);
  };
  return impl_->run<Offset>(begin).get();
}

Result<std::optional<Stored>> Client::receipt(const std::string& stream, std::uint32_t partition,
                                              const std::string& id) {
  const auto begin = [=](Session& s, auto done) {
    s.reader().receipt(stream, partition, id, done);
  };
  return impl_->run<std::optional<Stored>>(begin).get();
}

Result<StreamInfo> Client::create_stream(const StreamOptions& options) {
  const auto begin = [=](Session& s, auto done) { s.admin().create_stream(options, done); };
  return impl_->run<StreamInfo>(begin).get();
}

Result<void> Client::delete_stream(const std::string& name) {
  return impl_->run<void>([=](Session& s, auto done) { s.admin().delete_stream(name, done); })
      .get();
}

Result<StreamInfo> Client::stream(const std::string& name) {
  return impl_->run<StreamInfo>([=](Session& s, auto done) { s.admin().stream(name, done); }).get();
}

Result<std::vector<StreamInfo>> Client::streams() {
  const auto begin = [](Session& s, auto done) { s.admin().streams(done); };
  return impl_->run<std::vector<StreamInfo>>(begin).get();
}

Result<HandoffTicket> Client::begin_handoff(const std::string& stream, std::uint32_t partition,
                                            const std::vector<NodeId>& to) {
  const auto begin = [=](Session& s, auto done) {
    s.admin().begin_handoff(stream, partition, to, done);
  };
  return impl_->run<HandoffTicket>(begin).get();
}

Future<Result<PartitionInfo>> Client::await_handoff(HandoffTicket ticket) {
  return impl_->run<PartitionInfo>([ticket = std::move(ticket)](Session& s, auto done) {
    s.admin().await_handoff(ticket, done);
  });
}

Result<void> Client::abort_handoff(const std::string& stream, std::uint32_t partition) {
  const auto begin = [=](Session& s, auto done) {
    s.admin().abort_handoff(stream, partition, done);
  };
  return impl_->run<void>(begin).get();
}

Result<ClusterStatus> Client::status() {
  return impl_->run<ClusterStatus>([](Session& s, auto done) { s.status(done); }).get();
}

}  // namespace weir
