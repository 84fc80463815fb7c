#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <limits>
#include <span>

#include "cli/commands.h"
#include "cli/commands/queues/job.h"
#include "cli/output/outlet.h"
#include "core/base/ids.h"
#include "core/base/times.h"
#include "real/interruption.h"

namespace weir::cli {
namespace {

using Deliveries = std::vector<Delivery>;

/// A batch is held in memory, and a take cannot be bounded in bytes. So the first batch is small,
/// and each later batch is sized by the messages of the one before.
constexpr std::uint64_t kFirstBatch = 8;
constexpr std::uint64_t kBatchBytes = std::uint64_t{16} << 20U;

/// Short enough to keep a lease alive, whatever the queue's timeout.
constexpr Duration kFirstExtension = std::chrono::milliseconds(25);
constexpr Duration kLongestBetweenExtensions = std::chrono::seconds(1);
/// After a signal, how long the pipe's reader gets to read the message that is in the pipe.
constexpr Duration kLastCall = std::chrono::seconds(1);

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

/// Keeps failing messages from starving the others. A queue delivers its oldest message first, so a
/// few that always fail would otherwise be all that a worker ever got.
class Turns {
 public:
  /// A worker that ends after a count goes back to failed messages only when it finds no others.
  explicit Turns(bool endless) : endless_(endless) {}

  /// The offset at which the next take begins.
  [[nodiscard]] Offset from() const { return owed_ > 0 ? next_ : Offset(); }

  void note(Offset offset, bool failed) {
    // The queue had no other message.
    if (offset < from()) owed_ = 0;
    next_ = offset + 1;
    if (failed) {
      ++owed_;
    } else if (endless_ && owed_ > 0) {
      --owed_;
    }
  }

 private:
  bool endless_;
  Offset next_;
  /// Each failure owes the later messages one success, so retries get half of the turns at most.
  std::uint64_t owed_ = 0;
};

class Taker {
 public:
  Taker(const Take& command, const Context& context, Worker worker)
      : command_(command), context_(context), worker_(std::move(worker)), turns_(command.follow) {
    if (!command.exec) outlet_.emplace();
  }

  Result<void> run() {
    Result<void> worked = work();
    Result<void> confirmed = confirm_down_to(0);
    Result<void> closed = worker_.close();
    if (!worked) return worked;
    if (!confirmed) return confirmed;
    // A failed close matters only with --no-ack. Otherwise the end of the connection gives back
    // whatever the worker held.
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
    const bool piped = outlet_ && outlet_->is_pipe();
    for (std::uint64_t fitting = piped ? 1 : kFirstBatch; taken_ < goal;) {
      if (auto room = confirm_down_to(command_.exec ? 0 : command_.prefetch - most); !room) {
        return room;
      }
      Result<Deliveries> deliveries =
          next(static_cast<std::uint32_t>(std::min({most, fitting, goal - taken_})));
      if (!deliveries) return fail(deliveries.error());
      if (deliveries->empty()) return ran_dry();
      const std::uint64_t before = taken_;
      const Result<void> done = command_.exec ? execute(deliveries->front())
                                : piped       ? pipe(*deliveries)
                                              : write(*deliveries);
      give_back(std::span(*deliveries).subspan(taken_ - before));
      if (!done) return done;
      fitting = fitting_in_memory(*deliveries);
      // Messages that a slow reader is not ready for should be left to other workers.
      if (piped)
        fitting = std::min(fitting, kept_pace_ ? 2 * (taken_ - before) : (taken_ - before + 1) / 2);
    }
    return {};
  }

  /// Empty if the wait has ended, or a signal has come.
  Result<Deliveries> next(std::uint32_t count) {
    const auto began = std::chrono::steady_clock::now();
    Duration left = command_.wait.value_or(Duration::max());
    do {
      Result<Deliveries> deliveries = take(count, std::min(left, context_.long_poll()));
      if (interruption_.requested()) {
        if (deliveries) give_back(*deliveries);
        break;
      }
      if (!deliveries || !deliveries->empty()) return deliveries;
      if (!command_.wait) continue;
      left = *command_.wait - std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - began);
    } while (left > Duration::zero());
    return {};
  }

  Result<Deliveries> take(std::uint32_t count, Duration wait) {
    if (interruption_.requested()) return {};
    Future<Result<Deliveries>> taking = worker_.take(count, wait, turns_.from());
    const std::stop_callback cancel(interruption_.token(), [this] { worker_.cancel_takes(); });
    return taking.get();
  }

  /// If this fails, the queue takes the messages back anyway when the worker ends.
  void give_back(std::span<const Delivery> untouched) {
    for (const Delivery& delivery : untouched) worker_.give_back(delivery);
  }

  void finish(const Delivery& delivery) {
    ++taken_;
    if (!command_.no_ack) unconfirmed_.push_back({delivery.offset, worker_.ack(delivery)});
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

  Result<void> write(const Deliveries& deliveries) {
    std::string text;
    std::vector<std::size_t> ends;
    for (const Delivery& delivery : deliveries) {
      ends.push_back((text += context_.format.delivery(delivery)).size());
    }
    outlet_->begin(std::move(text));
    Result<bool> arrived = false;
    while (arrived && !*arrived) arrived = outlet_->arrives_within(kLongestBetweenExtensions);
    for (std::size_t i = 0; i < ends.size() && ends[i] <= outlet_->written(); ++i)
      finish(deliveries[i]);
    return arrived.map([](bool) {});
  }

  /// Hands the reader one message after another, until their leases would need extending.
  Result<void> pipe(Deliveries& deliveries) {
    const auto until = std::chrono::steady_clock::now() + kFirstExtension;
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      kept_pace_ = std::chrono::steady_clock::now() < until;
      if (i > 0 && (!kept_pace_ || interruption_.requested())) break;
      outlet_->begin(context_.format.delivery(deliveries[i]));
      Result<bool> arrived = outlet_->arrives_within(kFirstExtension);
      if (arrived && !*arrived) {
        kept_pace_ = false;
        give_back(std::span(deliveries).subspan(i + 1));
        deliveries.resize(i + 1);
        arrived = await_reader(deliveries[i]);
      }
      if (arrived && *arrived) {
        finish(deliveries[i]);
        if (kept_pace_) continue;
      } else if (arrived || outlet_->taken() > 0) {
        // The reader has read part of the message, or still may, so the delivery counts as a try.
        ++taken_;
      }
      // Ctrl-C ends the reader too.
      return arrived || interruption_.requested() ? Result<void>() : fail(arrived.error());
    }
    return {};
  }

  /// False if a signal has come, and the message is still in the pipe.
  Result<bool> await_reader(const Delivery& delivery) {
    Result<bool> arrived = false;
    Duration since_signal{};
    keep_lease(delivery, [&](Duration time) {
      // Half a message must not be left in the pipe.
      if (interruption_.requested() && outlet_->all_written()) since_signal += time;
      arrived = outlet_->arrives_within(time);
      return !arrived || *arrived || since_signal >= kLastCall;
    });
    return arrived;
  }

  Result<void> execute(const Delivery& delivery) {
    const Result<std::unique_ptr<Job>> job = Job::start(*command_.exec, delivery);
    if (!job) return fail(job.error());
    const std::stop_callback forward(interruption_.token(), [&] { (*job)->terminate(); });
    if (!(*job)->ends_within(kFirstExtension)) {
      keep_lease(delivery, [&](Duration time) { return (*job)->ends_within(time); });
    }
    const Result<void> outcome = (*job)->outcome();
    turns_.note(delivery.offset, /*failed=*/!outcome);
    if (outcome) {
      finish(delivery);
      return {};
    }
    warn(delivery.offset, outcome.error().message + ", so it is given back");
    ++taken_;
    ++unacknowledged_;
    const Duration delay = interruption_.requested() ? Duration() : command_.retry_delay.value();
    const Result<void> returned = worker_.nack(delivery, delay).get();
    // A superseded delivery has gone back already.
    return returned || returned.error().code == ErrorCode::superseded ? Result<void>() : returned;
  }

  /// Extends the lease until `ends_within` says that the work has ended. The work goes on if the
  /// lease is lost, since its acknowledgement counts until the message is delivered again.
  void keep_lease(const Delivery& delivery, const std::function<bool(Duration)>& ends_within) {
    Duration interval = kFirstExtension;
    bool held = true;
    for (bool first = true; first || !ends_within(interval); first = false) {
      if (!held) continue;
      Future<Result<void>> extension = worker_.extend(delivery);
      // The timeout is asked for anew each time, as an update may have changed it.
      if (first) {
        const Result<QueueInfo> queue = context_.client.queue(command_.queue);
        if (queue) interval = std::min(queue->options.ack_timeout / 4, kLongestBetweenExtensions);
      }
      const Result<void> extended = extension.get();
      if (extended) continue;
      warn(delivery.offset, "its lease was not extended: " + extended.error().message);
      const ErrorCode code = extended.error().code;
      held = code == ErrorCode::unavailable || code == ErrorCode::unknown_outcome ||
             code == ErrorCode::overloaded;
    }
  }

  /// A superseded acknowledgement costs only its message. Any other failure stops the worker.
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

  [[nodiscard]] std::string about(Offset offset, const std::string& what) const {
    return fmt::format("message {} of '{}': {}", offset, command_.queue, what);
  }
  void warn(Offset offset, const std::string& what) const { print_warning(about(offset, what)); }

  const Take& command_;
  const Context& context_;
  Worker worker_;
  Turns turns_;
  /// Absent with --exec.
  std::optional<Outlet> outlet_;
  std::deque<PendingAck> unconfirmed_;
  /// The messages that have been printed or run. Those that were only held do not count.
  std::uint64_t taken_ = 0;
  std::uint64_t unacknowledged_ = 0;
  /// Whether the pipe's reader took all of the last batch promptly.
  bool kept_pace_ = true;
  real::Interruption interruption_;
};

}  // namespace

Result<void> run(const Take& command, const Context& context) {
  // A warning that nobody reads must not end a worker.
  std::signal(SIGPIPE, SIG_IGN);
  Result<Worker> worker =
      context.client.worker({.queue = command.queue, .prefetch = command.prefetch});
  if (!worker) return fail(worker.error());
  return Taker(command, context, std::move(*worker)).run();
}

}  // namespace weir::cli
