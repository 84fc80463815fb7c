#include "core/client/tools/failures.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/client/tools/places.h"
#include "core/client/tracking/responses.h"

namespace weir::tools {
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

Result<void> ask_if_retried(FailureReport& report, Client& client) {
  const auto retry =
      client.receipt(report.failure.stream, report.failure.partition, retry_id_of(report));
  if (!retry && retry.error().code == ErrorCode::unavailable) return fail(retry.error());
  report.retried = retry && retry->has_value();
  return {};
}

Result<void> check_retry(const FailureReport& report, bool repeat_effects) {
  const HandlerFailure& failure = report.failure;
  if (std::ranges::count(wire::kLogNames, failure.stream) == 0) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("only a message of the five logs can be retried, and this one is of "
                            "'{}', whose other readers would see the retry as a new message",
                            failure.stream));
  }
  if (repeat_effects || !report.has_sent()) return {};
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

Result<std::vector<FailureReport>> list_failures(const std::optional<std::string>& consumer,
                                                 std::uint64_t count, Client& client,
                                                 const Wanted& wanted) {
  std::vector<FailureReport> reports;
  const auto keep_latest = [&] {
    std::ranges::stable_sort(reports, {}, &FailureReport::time);
    if (count == 0 || reports.size() <= count) return;
    reports.erase(reports.begin(), reports.end() - static_cast<std::ptrdiff_t>(count));
  };
  const Result<void> read = for_each_message(
      client, std::string(stream_of(Log::error)), WallTime(),
      consumer || count == 0 ? kAllMessages : count, wanted, [&](const StoredMessage& stored) {
        std::optional<FailureReport> report = failure_in(stored);
        if (!report || (consumer && *consumer != report->failure.consumer)) return;
        reports.push_back(std::move(*report));
        if (count != 0 && reports.size() / 2 > count) keep_latest();
      });
  if (!read) return fail(read.error());
  keep_latest();
  for (FailureReport& report : reports) {
    if (const Result<void> asked = ask_if_retried(report, client); !asked)
      return fail(asked.error());
  }
  return reports;
}

Result<FailureReport> find_failure(const std::string& id, Client& client) {
  const Result<std::optional<Placed>> found = message_at(client, id);
  if (!found) return fail(found.error());
  std::optional<FailureReport> report = *found ? failure_in((*found)->stored) : std::nullopt;
  if (!report) {
    return fail(ErrorCode::not_found,
                fmt::format("'{}' is no failure; give one as `weir errors list` shows it, such as "
                            "error:3",
                            id));
  }
  return ask_if_retried(*report, client).map([&] { return *report; });
}

Result<Retried> retry_failure(const std::string& id, bool repeat_effects, Client& client) {
  const Result<FailureReport> report = find_failure(id, client);
  if (!report) return fail(report.error());
  const HandlerFailure& failure = report->failure;
  Result<Placed> failed = check_retry(*report, repeat_effects).and_then([&] {
    return message_at(client, failure.stream, failure.partition, failure.index);
  });
  if (!failed) return fail(failed.error());
  const Result<Acknowledgement> sent =
      client
          .publish_to(failure.stream, retry_id_of(*report),
                      retry_of(std::move(failed->stored.message), *report))
          .get();
  if (const std::optional<Error> why = tracking::failure_in(sent)) return fail(*why);
  const Copy& copy = sent->copies.at(0);
  const auto& stored = std::get<Stored>(copy.outcome);
  return Retried{report->id,
                 place_of(failure.stream, {{.partition = copy.partition}, stored.offset}),
                 stored.replayed};
}

}  // namespace weir::tools
