#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/client/session.h"
#include "weir/application.h"

namespace weir::tracking {

/// On a request: the target that its results are to be addressed to.
inline constexpr std::string_view kReplyToHeader = "weir-reply-to";
/// On a result that is an error: the `ErrorCode`, as a number. The payload is the error's text.
inline constexpr std::string_view kErrorHeader = "weir-error";

/// Replaces any header of that name.
void set_header(Message& message, std::string_view name, std::string value);
/// Returns `event` with the details of `message` filled in.
TrackingEvent about(const Message& message, TrackingEvent event);
/// The message that answers `request`, or nothing if `request` expects no result.
std::optional<Message> result_for(const Message& request, const Result<std::string>& reply);
Result<std::string> reply_in(const Message& result);
/// The error of a request whose time ran out.
inline Error no_result() {
  return {ErrorCode::unknown_outcome,
          "timed out waiting for a result; the request may still be handled"};
}
/// Why a publish has not been stored everywhere, if it has not.
std::optional<Error> failure_in(const Result<Acknowledgement>& published);

/// Tracks the requests that an instance sends. Follows the result log, and completes each request
/// with its first result. Lives on the loop.
class Responses {
 public:
  /// Ignores results that are in `log` already.
  Responses(Environment environment, client::Session& session, std::string instance,
            OffsetRange log, std::function<void(TrackingEvent)> emit);

  void request(Message message, Duration timeout, Completion<std::string> done);
  /// Ends every request now.
  void abandon(const Error& why);

 private:
  struct Pending {
    Pending(Clock& clock, Completion<std::string> completion)
        : done(std::move(completion)), deadline(clock) {}

    Completion<std::string> done;
    Timer deadline;
  };

  void listen();
  /// Looks the result log up anew, since a log that has been created again counts from 0.
  void find_log();
  void on_scanned(const wire::Scanned& scanned);
  void finish(const std::string& id, Result<std::string> reply);

  Environment environment_;
  client::Session& session_;
  std::string instance_;
  Offset cursor_;
  std::uint64_t log_id_;
  std::function<void(TrackingEvent)> emit_;
  /// Keeps this start's requests apart from those of an earlier one under the same name.
  std::uint64_t start_;
  std::uint64_t requested_ = 0;
  std::map<std::string, std::unique_ptr<Pending>> pending_;
  routing::Retry retry_;
  Lifetime lifetime_;
};

}  // namespace weir::tracking
