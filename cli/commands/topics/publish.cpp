#include <fmt/core.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "cli/commands.h"
#include "server/terminal/input.h"

namespace weir::cli {

using server::LineReader;
using server::read_payload;

namespace {

using Pending = Future<Result<Acknowledgement>>;

constexpr std::size_t kMaxQueuedLines = 4096;

/// An error unless every copy was stored. The error says what became of each copy.
Result<Acknowledgement> stored_everywhere(Result<Acknowledgement> result) {
  if (!result || result->stored()) return result;
  Error error;
  for (const Copy& copy : result->copies) {
    if (!error.message.empty()) error.message += "; ";
    error.message += fmt::format("{}/{} ", copy.destination, copy.partition);
    if (const auto* refused = std::get_if<Refused>(&copy.outcome)) {
      error.code = refused->error.code;
      error.message += "refused the message: " + refused->error.message;
    } else if (const auto* unknown = std::get_if<Unknown>(&copy.outcome)) {
      error.code = ErrorCode::unknown_outcome;
      error.message += "may or may not have stored the message: " + unknown->cause.message;
    } else {
      error.message += "stored the message";
    }
  }
  return fail(std::move(error));
}

void warn_of_no_match(const std::string& topic) {
  print_warning(
      fmt::format("no stream or queue is bound to the topic '{}', so nothing was stored", topic));
}

void warn_of_live_failure(const Error& why, std::string_view what) {
  print_warning(fmt::format("subscribers may have missed {}: {}", what, why.message));
}

Message line_message(Message pattern, std::string line, std::uint64_t number) {
  pattern.payload = std::move(line);
  if (pattern.id) *pattern.id += fmt::format(":{}", number);
  return pattern;
}

/// Carries publishes in flight, in order, from the thread that sends to the one that reports.
class Window {
 public:
  void add(Pending pending) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return queue_.size() < kMaxQueuedLines; });
    queue_.push_back(std::move(pending));
    changed_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  /// Waits for at least one publish. Empty once the window is closed and drained.
  std::deque<Pending> take_all() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !queue_.empty(); });
    changed_.notify_one();
    return std::exchange(queue_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pending> queue_;
  bool closed_ = false;
};

/// Sending and reporting each have a thread, so that neither waits for the other's input.
class LinePublisher {
 public:
  LinePublisher(const Message& pattern, const Context& context)
      : pattern_(pattern), context_(context) {}

  Result<void> run() {
    Result<void> sent;
    std::jthread sender([&] {
      sent = send();
      window_.close();
    });
    // After a failure the rest of the window is still reported: it may well have been stored.
    for (auto batch = window_.take_all(); !batch.empty(); batch = window_.take_all()) {
      for (Pending& pending : batch) {
        if (!pending.ready()) flush();
        report(stored_everywhere(pending.get()));
      }
      flush();
    }
    sender.join();
    if (!first_failure_) return sent;
    return fail(first_failure_->code,
                fmt::format("{} ({} of the {} lines sent were not acknowledged)",
                            first_failure_->message, failures_, reported_));
  }

 private:
  Result<void> send() {
    LineReader reader;
    for (std::uint64_t number = 1;; ++number) {
      Result<std::optional<std::string>> line = reader.next(stop_);
      if (!line) return fail(line.error());
      if (!*line) return {};
      window_.add(context_.client.publish(line_message(pattern_, std::move(**line), number)));
    }
  }

  void report(const Result<Acknowledgement>& result) {
    ++reported_;
    if (!result) {
      ++failures_;
      stop_ = true;
      if (first_failure_) return;
      first_failure_ = {result.error().code,
                        fmt::format("line {}: {}", reported_, result.error().message)};
      return;
    }
    if (result->copies.empty() && !std::exchange(warned_, true)) warn_of_no_match(pattern_.topic);
    if (result->live_failure)
      warn_of_live_failure(*result->live_failure, fmt::format("line {}", reported_));
    print(context_.format.acknowledged(*result, reported_));
  }

  /// The failure itself is reported by the program's last flush.
  void flush() {
    if (!flush_output()) stop_ = true;
  }

  const Message& pattern_;
  const Context& context_;
  Window window_;
  std::atomic<bool> stop_ = false;

  std::uint64_t reported_ = 0;
  std::uint64_t failures_ = 0;
  std::optional<Error> first_failure_;
  bool warned_ = false;
};

/// Sets a timer for each message, many at once.
class Scheduler {
 public:
  Scheduler(const Publish& command, const Context& context)
      : when_(command.timer.time()), context_(context) {}

  /// Without an id of its own, the timer gets a random one.
  Result<void> add(Message message) {
    std::string id = message.id.value_or(fmt::format("{:08x}{:08x}", random_(), random_()));
    // Setting a recurring timer again replaces it, which is as safe to repeat.
    if (std::holds_alternative<Cron>(when_)) message.id.reset();
    pending_.emplace_back(id, context_.client.schedule(id, when_, std::move(message)));
    return pending_.size() > kMaxQueuedLines ? report_oldest() : Result<void>();
  }

  Result<void> add_lines(const Message& pattern) {
    const std::atomic<bool> never = false;
    LineReader reader;
    for (std::uint64_t number = 1;; ++number) {
      Result<std::optional<std::string>> line = reader.next(never);
      if (!line || !*line) return line.map([](const auto&) {});
      if (Result<void> added = add(line_message(pattern, std::move(**line), number)); !added)
        return added;
    }
  }

  /// Reports the timers in flight, even after a failure, since they may well have been set.
  Result<void> finish(Result<void> so_far) {
    while (!pending_.empty()) {
      if (Result<void> set = report_oldest(); so_far) so_far = std::move(set);
    }
    return so_far;
  }

 private:
  Result<void> report_oldest() {
    auto [id, call] = std::move(pending_.front());
    pending_.pop_front();
    const Result<Scheduled> due = call.get();
    if (due)
      print(context_.format.timer_changed(id, due->replayed ? "replayed" : "scheduled", due->due));
    if (due && due->replayed && !std::exchange(warned_, true)) {
      print_warning(
          "a timer was set with this id before, so this is a repeat and has changed "
          "nothing; give a new timer a new --id");
    }
    if (due) return {};
    return fail(due.error().code, fmt::format("the timer '{}': {}", id, due.error().message));
  }

  When when_;
  const Context& context_;
  std::random_device random_;
  bool warned_ = false;
  std::deque<std::pair<std::string, Future<Result<Scheduled>>>> pending_;
};

}  // namespace

Result<void> run(const Publish& command, const Context& context) {
  if (command.lines && command.timer.when) {
    Scheduler scheduler(command, context);
    return scheduler.finish(scheduler.add_lines(command.message));
  }
  if (command.lines) return LinePublisher(command.message, context).run();

  Message message = command.message;
  if (command.file) {
    Result<std::string> payload = read_payload(*command.file);
    if (!payload) return fail(payload.error());
    message.payload = std::move(*payload);
  }
  if (command.timer.when) {
    Scheduler scheduler(command, context);
    return scheduler.finish(scheduler.add(std::move(message)));
  }
  const auto result = stored_everywhere(context.client.publish(std::move(message)).get());
  if (!result) return fail(result.error());
  if (result->copies.empty()) warn_of_no_match(command.message.topic);
  if (result->live_failure) warn_of_live_failure(*result->live_failure, "the message");
  print(context.format.acknowledged(*result, std::nullopt));
  return {};
}

}  // namespace weir::cli
