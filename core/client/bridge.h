#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "core/client/session.h"

namespace weir::client {

/// Carries the calls of tasks to the session on the loop, and the results back.
class Bridge : public std::enable_shared_from_this<Bridge> {
 public:
  Bridge(Environment environment, ClientOptions options)
      : environment_(environment),
        options_(std::move(options)),
        valid_(validate(options_)),
        usable_(valid_) {}

  /// Runs `begin(session, completion)` on the loop.
  template <class Value, class Begin>
  Future<Value> start(Begin begin) {
    auto slot = std::make_shared<detail::Slot<Value>>();
    environment_.tasks.post([self = shared_from_this(), slot, begin = std::move(begin)]() mutable {
      if (self->usable_) {
        begin(self->session(), [slot](Value value) { slot->set(std::move(value)); });
      } else if constexpr (std::is_same_v<Value, Execution>) {
        slot->set(Refused{self->usable_.error()});
      } else {
        slot->set(fail(self->usable_.error()));
      }
    });
    return {environment_.tasks, std::move(slot)};
  }

  /// Like `start`, but first blocks until the client's buffer has room for `bytes`, which the
  /// request holds until it ends.
  template <class Value, class Begin>
  Future<Value> start_buffered(std::size_t bytes, Begin begin) {
    // Roughly what the client holds for a request beside its bytes.
    constexpr std::size_t kBookkeepingBytes = 512;
    bytes += kBookkeepingBytes;
    while (valid_ && full() && wait_for_room()) {
    }
    buffered_ += bytes;
    return start<Value>(
        [this, bytes, begin = std::move(begin)](Session& session, auto done) mutable {
          begin(session, [self = weak_from_this(), bytes, done = std::move(done)](Value value) {
            if (const auto alive = self.lock()) alive->release(bytes);
            done(std::move(value));
          });
        });
  }

  template <class T>
  Result<T> call(std::function<void(Session&, Completion<T>)> begin) {
    return start<Result<T>>(std::move(begin)).get();
  }

  /// Runs `begin(tracker, completion)` on the loop, unless the tracker has been closed.
  template <class T, class Begin>
  Future<Result<T>> on_tracker(std::uint64_t id, Begin begin) {
    return start<Result<T>>([id, begin = std::move(begin)](Session& session, Completion<T> done) {
      if (Tracker* tracker = session.consumers().trackers().find(id))
        return begin(*tracker, std::move(done));
      done(fail(ErrorCode::closed, "the tracker was closed"));
    });
  }

  Future<Result<void>> close_tracker(std::uint64_t id) {
    return start<Result<void>>(
        [id](Session& s, auto done) { s.consumers().trackers().close(id, done); });
  }

  [[nodiscard]] Environment environment() const { return environment_; }
  [[nodiscard]] const ClientOptions& options() const { return options_; }

  Result<void> order(wire::AdminCommand command) {
    return call<void>([command = std::move(command)](Session& session, auto done) {
      session.admin().order(command, done);
    });
  }

  Result<Spread> amend(wire::AdminCommand command) {
    return call<Spread>([command = std::move(command)](Session& session, auto done) {
      session.admin().amend(command, done);
    });
  }

  void close() {
    environment_.tasks.post([self = shared_from_this()] {
      self->usable_ = fail(ErrorCode::closed, "the client was closed");
      if (self->session_) self->session_->close();
      self->session_.reset();
    });
  }

 private:
  Session& session() {
    if (!session_) session_ = std::make_unique<Session>(environment_, options_);
    return *session_;
  }

  [[nodiscard]] bool full() const {
    const std::size_t buffered = buffered_;
    return buffered > 0 && buffered >= options_.max_buffered_bytes;
  }

  Result<void> wait_for_room() {
    return call<void>([this](Session&, Completion<void> done) {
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
  Result<void> usable_;
  std::unique_ptr<Session> session_;
  std::vector<Completion<void>> waiting_for_room_;
};

}  // namespace weir::client

namespace weir::detail {

/// What a client shares with its workers and subscriptions. Only tasks may hold a reference, never
/// the loop, since releasing the last reference may stop that loop.
class ClientCore {
 public:
  ClientCore(Environment environment, ClientOptions options, std::shared_ptr<void> owner)
      : owner_(std::move(owner)),
        bridge_(std::make_shared<client::Bridge>(environment, std::move(options))) {}

  [[nodiscard]] client::Bridge& bridge() const { return *bridge_; }

 private:
  std::shared_ptr<void> owner_;
  std::shared_ptr<client::Bridge> bridge_;
};

}  // namespace weir::detail
