#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/commands.h"
#include "cli/commands/applications/places.h"
#include "core/client/tracking/responses.h"

namespace weir::cli {
namespace {

std::optional<FailureReport> failure_in(const StoredMessage& stored) {
  std::optional<HandlerFailure> failure = payload_of<HandlerFailure>(stored.message);
  if (!failure) return std::nullopt;
  return FailureReport{place_of(stream_of(Log::error), stored), stored.timestamp,
                       std::move(*failure)};
}

/// The id under which it is retried, which makes a second retry a repeat of the first.
std::string retry_id_of(const FailureReport& report) {
  return fmt::format("weir-retry-{}-{}", report.id, report.time.time_since_epoch().count());
}

Result<void> check_retry(const FailureReport& report, bool repeat_effects) {
  const HandlerFailure& failure = report.failure;
  if (std::ranges::count(wire::kLogNames, failure.stream) == 0) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("only a message of the five logs can be retried, and this one is of "
                            "'{}', whose other readers would see the retry as a new message",
                            failure.stream));
  }
  // Version 0.1 noted neither the key nor the effects.
  if (repeat_effects || (failure.effects == 0 && !failure.idempotency_key.empty())) return {};
  return fail(ErrorCode::conflict,
              fmt::format("{} may have sent something before it failed, and a retry would send "
                          "that again; see `weir trace '{}'`, and then give --repeat-effects",
                          failure.handler, report.id));
}

Message retry_of(Message message, const FailureReport& report) {
  using tracking::set_header;
  if (const auto type = header_of(message, kTypeHeader); type != wire::kRetryType)
    set_header(message, wire::kRetryTypeHeader, std::string(type.value_or("")));
  set_header(message, kTypeHeader, std::string(wire::kRetryType));
  set_header(message, wire::kRetryConsumerHeader, report.failure.consumer);
  set_header(message, wire::kRetryHandlerHeader, report.failure.handler);
  if (!report.failure.idempotency_key.empty())
    set_header(message, wire::kRetryKeyHeader, report.failure.idempotency_key);
  if (!header_of(message, kRootHeader)) set_header(message, kRootHeader, report.subject());
  set_header(message, kCauseHeader, report.id);
  std::erase_if(message.headers, [](const Header& each) { return each.name == wire::kKeepHeader; });
  return message;
}

}  // namespace

Result<void> run(const ListErrors& command, const Context& context) {
  std::vector<FailureReport> reports;
  const auto keep_latest = [&] {
    std::ranges::stable_sort(reports, {}, &FailureReport::time);
    if (command.count == 0 || reports.size() <= command.count) return;
    reports.erase(reports.begin(), reports.end() - static_cast<std::ptrdiff_t>(command.count));
  };
  Result<void> read = for_each_message(
      context.client, std::string(stream_of(Log::error)), WallTime(),
      [&](const StoredMessage& stored) {
        std::optional<FailureReport> report = failure_in(stored);
        if (!report || (command.consumer && *command.consumer != report->failure.consumer)) return;
        reports.push_back(std::move(*report));
        if (command.count != 0 && reports.size() / 2 > command.count) keep_latest();
      });
  if (!read) return read;
  keep_latest();
  for (FailureReport& report : reports) {
    const auto retry = context.client.receipt(report.failure.stream, report.failure.partition,
                                              retry_id_of(report));
    if (!retry && retry.error().code == ErrorCode::unavailable) return fail(retry.error());
    report.retried = retry && retry->has_value();
  }
  print(context.format.failures(reports));
  return {};
}

Result<void> run(const RetryError& command, const Context& context) {
  const Result<std::optional<Placed>> found = message_at(context.client, command.id);
  if (!found) return fail(found.error());
  const std::optional<FailureReport> report = *found ? failure_in((*found)->stored) : std::nullopt;
  if (!report) {
    return fail(ErrorCode::not_found,
                fmt::format("'{}' is no failure; give one as `weir errors list` shows it, such as "
                            "error:3",
                            command.id));
  }
  const HandlerFailure& failure = report->failure;
  Result<Placed> failed = check_retry(*report, command.repeat_effects).and_then([&] {
    return message_at(context.client, failure.stream, failure.partition, failure.index);
  });
  if (!failed) return fail(failed.error());
  const Result<Acknowledgement> sent =
      context.client
          .publish_to(failure.stream, retry_id_of(*report),
                      retry_of(std::move(failed->stored.message), *report))
          .get();
  if (const std::optional<Error> why = tracking::failure_in(sent)) return fail(*why);
  const Copy& copy = sent->copies.at(0);
  const auto& stored = std::get<Stored>(copy.outcome);
  print(context.format.retried(
      report->id, place_of(failure.stream, {{.partition = copy.partition}, stored.offset}),
      stored.replayed));
  return {};
}

}  // namespace weir::cli
