#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <limits>

#include "core/base/ids.h"
#include "real/interruption.h"
#include "tools/weir/commands.h"
#include "tools/weir/job.h"
#include "tools/weir/units.h"

namespace weir::cli {
namespace {

using Deliveries = std::vector<Delivery>;

/// A batch is held in memory, and a take cannot be bounded in bytes. So the first is small, and the
/// size of each later one is judged by the messages of the last.
constexpr std::uint64_t kFirstBatch = 8;
constexpr std::uint64_t kBatchBytes = std::uint64_t{16} << 20U;

std::uint64_t fitting_in_memory(const Deliveries& like_these) {
  std::uint64_t bytes = 1;
  for (const Delivery& delivery : like_these) {
    if (delivery.message.payload) bytes += delivery.message.payload->size();
  }
  return 1 + (kBatchBytes * like_these.size() / bytes);
}

/// An acknowledgement that the queue has yet to confirm.
struct PendingAck {
  Offset offset;
  Future<Result<void>> confirmed;
};

class Taker {
 public:
  Taker(const Take& command, const Context& context, Worker worker)
      : command_(command), context_(context), worker_(std::move(worker)) {}

  Result<void> run() {
    Result<void> worked = work();
    Result<void> confirmed = confirm_down_to(0);
    Result<void> closed = close();
    if (!worked) return worked;
    if (!confirmed) return confirmed;
    // Otherwise it held nothing that the end of its connection does not give back as well.
    if (!closed && command_.no_ack) return closed;
    if (unacknowledged_ == 0 || command_.follow || interruption_.requested()) return {};
    return fail(ErrorCode::aborted,
                fmt::format("{} of the {} messages taken from '{}' could not be acknowledged",
                            unacknowledged_, taken_, command_.queue));
  }

 private:
  Result<void> work() {
    const std::uint64_t goal =
        command_.follow ? std::numeric_limits<std::uint64_t>::max() : command_.count;
    // Half of the prefetch, so that one batch arrives while the last one's acknowledgements travel.
    const std::uint64_t most = command_.exec ? 1 : (command_.prefetch + 1) / 2;
    for (std::uint64_t fitting = kFirstBatch; taken_ < goal;) {
      if (auto room = confirm_down_to(command_.exec ? 0 : command_.prefetch - most); !room) {
        return room;
      }
      const Result<Deliveries> deliveries =
          next(static_cast<std::uint32_t>(std::min({most, fitting, goal - taken_})));
      if (!deliveries) return fail(deliveries.error());
      if (deliveries->empty()) return ran_dry();
      taken_ += deliveries->size();
      fitting = fitting_in_memory(*deliveries);
      if (auto done = command_.exec ? execute(deliveries->front()) : show(*deliveries); !done) {
        return done;
      }
    }
    return {};
  }

  /// None if the wait has ended, or a signal has come.
  Result<Deliveries> next(std::uint32_t count) {
    const auto began = std::chrono::steady_clock::now();
    Duration left = command_.wait.value_or(Duration::max());
    do {
      Result<Deliveries> deliveries = take(count, std::min(left, context_.long_poll()));
      if (interruption_.requested()) break;
      if (!deliveries || !deliveries->empty()) return deliveries;
      if (!command_.wait) continue;
      left = *command_.wait - std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - began);
    } while (left > Duration::zero());
    return {};
  }

  /// Only here does a signal close the worker, so it never comes between a message's output and its
  /// acknowledgement.
  Result<Deliveries> take(std::uint32_t count, Duration wait) {
    const std::stop_callback cancel(interruption_.token(), [this] { close(); });
    if (interruption_.requested()) return {};
    return worker_.take(count, wait).get();
  }

  [[nodiscard]] Result<void> ran_dry() const {
    if (command_.follow || interruption_.requested()) return {};
    const Duration waited = command_.wait.value();
    return fail(
        ErrorCode::not_found,
        fmt::format("the queue '{}' had no message{}{}", command_.queue,
                    waited > Duration::zero() ? " for " + format_duration(waited) : " ready",
                    taken_ > 0
                        ? fmt::format(", after {} of the {} asked for", taken_, command_.count)
                        : ""));
  }

  Result<void> show(const Deliveries& deliveries) {
    for (const Delivery& delivery : deliveries) print(context_.format.delivery(delivery));
    if (Result<void> flushed = flush_output(); !flushed || command_.no_ack) return flushed;
    for (const Delivery& delivery : deliveries) {
      unconfirmed_.push_back({delivery.offset, worker_.ack(delivery)});
    }
    return {};
  }

  Result<void> execute(const Delivery& delivery) {
    const Result<std::unique_ptr<Job>> job = Job::start(*command_.exec, delivery);
    if (!job) return fail(job.error());
    const std::stop_callback forward(interruption_.token(), [&] { (*job)->terminate(); });
    keep_lease(**job, delivery);
    if (const Result<void> outcome = (*job)->outcome(); !outcome) {
      warn(delivery.offset, outcome.error().message + ", so it is given back");
      ++unacknowledged_;
      const Duration delay = interruption_.requested() ? Duration() : command_.retry_delay.value();
      const Result<void> returned = worker_.nack(delivery, delay).get();
      // A superseded delivery has gone back already.
      return returned || returned.error().code == ErrorCode::superseded ? Result<void>() : returned;
    }
    unconfirmed_.push_back({delivery.offset, worker_.ack(delivery)});
    return {};
  }

  /// Returns once the job has ended or the lease is lost. The job goes on even then, since its
  /// acknowledgement counts until the message is delivered again.
  void keep_lease(const Job& job, const Delivery& delivery) {
    // Short enough for any queue. The timeout is asked for anew with each longer job, as an update
    // may have changed it.
    Duration interval = std::chrono::milliseconds(25);
    for (bool first = true; !job.ends_within(interval); first = false) {
      Future<Result<void>> extension = worker_.extend(delivery);
      if (first) {
        const Result<QueueInfo> queue = context_.client.queue(command_.queue);
        if (queue) interval = std::min<Duration>(queue->options.ack_timeout / 4, kLongestPause);
      }
      const Result<void> extended = extension.get();
      if (extended) continue;
      warn(delivery.offset, "its lease was not extended: " + extended.error().message);
      const ErrorCode code = extended.error().code;
      if (code != ErrorCode::unavailable && code != ErrorCode::unknown_outcome) return;
    }
  }

  /// A superseded acknowledgement costs only its message. After any other failure it stops.
  Result<void> confirm_down_to(std::size_t most) {
    Result<void> all;
    for (; unconfirmed_.size() > most; unconfirmed_.pop_front()) {
      PendingAck& oldest = unconfirmed_.front();
      const Result<void> confirmed = oldest.confirmed.get();
      if (confirmed) continue;
      ++unacknowledged_;
      const std::string cause = "its acknowledgement failed: " + confirmed.error().message;
      if (confirmed.error().code == ErrorCode::superseded) {
        warn(oldest.offset, cause);
      } else if (all) {
        all = fail(confirmed.error().code, about(oldest.offset, cause));
      }
    }
    return all;
  }

  Result<void> close() {
    if (!closed_) closed_ = worker_.close();
    return *closed_;
  }

  [[nodiscard]] std::string about(Offset offset, const std::string& what) const {
    return fmt::format("message {} of '{}': {}", offset, command_.queue, what);
  }
  void warn(Offset offset, const std::string& what) const { print_warning(about(offset, what)); }

  static constexpr Duration kLongestPause = std::chrono::seconds(1);

  const Take& command_;
  const Context& context_;
  Worker worker_;
  std::deque<PendingAck> unconfirmed_;
  std::uint64_t taken_ = 0;
  std::uint64_t unacknowledged_ = 0;
  std::optional<Result<void>> closed_;
  real::Interruption interruption_;
};

}  // namespace

Result<void> run(const Take& command, const Context& context) {
  // Output that cannot be written must be an error, so that the messages are given back.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Result<Worker> worker =
      context.client.worker({.queue = command.queue, .prefetch = command.prefetch});
  if (!worker) return fail(worker.error());
  return Taker(command, context, std::move(*worker)).run();
}

}  // namespace weir::cli
