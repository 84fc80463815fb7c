#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "core/base/trace.h"
#include "core/client/session.h"

namespace weir::api {

/// Takes from one queue for all of a user's requests, with one worker. The leases belong to nobody,
/// so they outlast this node, and any node can settle them.
class QueueDesk {
 public:
  /// A request for messages. It is withdrawn by being destroyed.
  struct Taker {
    std::uint32_t count = 1;
    MonotonicTime wait_until;
    /// Whether it may still have messages.
    std::function<Result<void>()> check;
    Completion<std::vector<Delivery>> done;
    /// A taker gets nothing only once a lease that began after it came has found the queue empty.
    enum class Stage : std::uint8_t { fresh, asking, waiting } stage = Stage::fresh;
  };

  QueueDesk(Environment environment, client::Session& session, const wire::DestinationMap& queue,
            trace::Tracer tracer);
  QueueDesk(const QueueDesk&) = delete;
  QueueDesk& operator=(const QueueDesk&) = delete;
  ~QueueDesk();

  void take(std::weak_ptr<Taker> taker);
  /// `partition` is `Delivery::queue`.
  void judge(const wire::Verdict& verdict, std::uint64_t partition, Completion<void> done);
  /// Whether it has had nothing to do since the last call.
  bool has_rested();

 private:
  void advance();
  /// How many messages the takers at this stage want.
  [[nodiscard]] std::uint32_t demand(Taker::Stage stage) const;
  void lease(Taker::Stage stage, Duration wait, bool& under_way);
  void on_leased(Taker::Stage stage, Result<std::vector<Delivery>> leased);
  /// Calls `serve` for each taker in turn, and forgets those for which it returns true.
  void serve_each(const std::function<bool(Taker&)>& serve);
  [[nodiscard]] client::Worker& worker() const {
    return *session_.consumers().workers().find(worker_);
  }

  Clock& clock_;
  client::Session& session_;
  trace::Tracer tracer_;
  std::uint64_t worker_;
  std::list<std::weak_ptr<Taker>> takers_;
  /// How many messages of the size last seen fit in one response.
  std::size_t share_ = wire::kMaxPrefetch;
  bool asking_ = false;
  bool watching_ = false;
  std::size_t verdicts_ = 0;
  bool used_ = true;
  Timer expiry_;
  Deferred advance_;
  Lifetime lifetime_;
};

}  // namespace weir::api
