#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "core/client/session.h"

namespace weir::client {

/// What a method with these parameters passes to its last one, which is its completion.
template <class... Parameters>
struct Completes {
  template <class Passed>
  static Passed passed_to(std::function<void(Passed)>);
  using Value = decltype(passed_to(
      std::get<sizeof...(Parameters) - 1>(std::declval<std::tuple<Parameters...>>())));
};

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

  /// Runs a method of one of the session's parts, with the arguments and then a completion.
  template <class Part, class... Parameters>
  auto start(void (Part::*method)(Parameters...), auto... arguments) {
    return start<typename Completes<Parameters...>::Value>(
        [method, ... kept = std::move(arguments)](Session& s, auto done) {
          (s.part<Part>().*method)(kept..., std::move(done));
        });
  }

  /// The same for a method of the worker or tracker `id`. Fails if that has been closed.
  template <class Member, class... Parameters>
  auto start(std::uint64_t id, void (Member::*method)(Parameters...), auto... arguments) {
    return start<typename Completes<Parameters...>::Value>(
        on_member(id, method, std::move(arguments)...));
  }

  /// The `begin` of such a call.
  template <class Member, class Method>
  static auto on_member(std::uint64_t id, Method Member::* method, auto... arguments) {
    return [id, method, ... kept = std::move(arguments)](Session& s, auto done) {
      Member* member = s.consumers().registry<Member>().find(id);
      member != nullptr ? (member->*method)(kept..., std::move(done))
                        : done(fail(Member::closed()));
    };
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

  template <class Part, class Method>
  auto call(Method Part::* method, auto... arguments) {
    return start(method, std::move(arguments)...).get();
  }

  /// Runs a method that has no result, unless the worker or tracker `id` has been closed.
  template <class Member>
  void tell(std::uint64_t id, void (Member::*method)()) {
    start<Result<void>>([id, method](Session& s, auto /*done*/) {
      if (Member* member = s.consumers().registry<Member>().find(id)) (member->*method)();
    });
  }

  [[nodiscard]] Environment environment() const { return environment_; }
  [[nodiscard]] const ClientOptions& options() const { return options_; }

  void close() {
    environment_.tasks.post([self = shared_from_this()] { self->close_now(); });
  }

  // Only for the loop.

  /// Makes the session now, with a login other than the options'.
  Session& open_as(wire::Login login) {
    return *(session_ = std::make_unique<Session>(environment_, options_, std::move(login)));
  }
  void close_now() {
    usable_ = fail(ErrorCode::closed, "the client was closed");
    if (session_) session_->close();
    session_.reset();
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

/// The order must have a message.
Future<Result<Scheduled>> set_timer(Bridge& bridge, TimerOrder order);
/// Moves or cancels a timer, and says whether it was pending.
Result<bool> change_timer(Bridge& bridge, TimerOrder order);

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
  [[nodiscard]] static client::Bridge& bridge_of(const Client& owner) {
    return owner.core_->bridge();
  }

 private:
  std::shared_ptr<void> owner_;
  std::shared_ptr<client::Bridge> bridge_;
};

}  // namespace weir::detail
