#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "core/client/consumers.h"
#include "core/wire/session_store.h"

namespace weir::mqtt {

/// A subscription to `$queue/NAME`: a worker of that queue, for as long as its connection lasts.
class Jobs {
 public:
  /// `arrived` is called when there may be something to do.
  Jobs(Environment environment, client::Consumers& consumers, WorkerOptions options,
       Callback arrived);
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  /// Ends the deliveries that have not been settled, after the verdicts given so far.
  ~Jobs();

  /// The next job to send. With none at hand it asks for up to `room` of them.
  std::optional<Delivery> next(std::uint32_t room);
  void judge(const wire::Verdict& verdict, std::uint64_t queue);
  /// Takes no more jobs, and gives back those that have not been sent to the client.
  void retire();

  /// The size of the jobs that have been leased and not yet sent.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  wire::Terms terms;

 private:
  void open();
  void close();
  /// The client has never seen the jobs at hand, so they lose no try.
  void give_back_unsent();
  void on_taken(Result<std::vector<Delivery>> taken);

  client::Consumers& consumers_;
  WorkerOptions options_;
  Callback arrived_;
  std::optional<std::uint64_t> worker_;
  std::deque<Delivery> at_hand_;
  std::size_t bytes_ = 0;
  bool busy_ = false;
  bool retired_ = false;
  routing::Retry retry_;
  Lifetime lifetime_;
};

}  // namespace weir::mqtt
