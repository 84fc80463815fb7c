#pragma once

#include <deque>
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
std::optional<Message> result_for(const StoredMessage& request, const Result<std::string>& reply);
Result<std::string> reply_in(const Message& result);
/// The error of a request whose time ran out.
inline Error no_result() {
  return {ErrorCode::unknown_outcome,
          "timed out waiting for a result; the request may still be handled"};
}
/// Whether the error is transient, so that another try may succeed.
bool is_passing(const Error& error);
/// Also for damage to the broker's files, which an operator can mend. A handler gives up no message
/// for such an error.
inline bool is_worth_awaiting(const Error& error) {
  return is_passing(error) || error.code == ErrorCode::corrupt;
}
/// Why a publish has not been stored everywhere, if it has not.
std::optional<Error> failure_in(const Result<Acknowledgement>& published);

/// Tracks the requests that an instance sends. Follows the result log, and completes each request
/// with its first result. Lives on the loop.
class Responses {
 public:
  /// Ignores the results that are in the log's partitions already.
  Responses(Environment environment, client::Session& session, std::string instance,
            const std::vector<OffsetRange>& log, std::function<void(TrackingEvent)> emit);

  void request(Message message, Duration timeout, Completion<std::string> done);
  /// Ends every request now.
  void abandon(const Error& why);
  /// While a request is being failed: whether that is because its result cannot be read, so that it
  /// may well have been handled.
  [[nodiscard]] bool giving_up() const { return giving_up_; }

 private:
  void give_up(const std::string& token, const Error& why);
  struct Pending {
    Pending(Environment environment, Completion<std::string> completion)
        : done(std::move(completion)), deadline(environment.clock), retry(environment) {}

    Completion<std::string> done;
    Timer deadline;
    routing::Retry retry;
    /// Where its result is kept, if it has an id and has been stored.
    std::optional<std::string> kept_key;
    /// Its result may not come by the log: it went to an earlier call, or retention removed it
    /// unread.
    bool missed = false;
  };

  void publish(const std::string& token, Message message);
  /// For a request whose result is `missed`.
  void await_kept(const std::string& token, const std::string& key);
  void listen_to_all();
  void listen(std::uint32_t partition);
  /// Looks the result log up anew, since a log that has been created again counts from 0.
  void find_log();
  void on_scanned(std::uint32_t partition, const wire::Scanned& scanned);
  void finish(const std::string& token, Result<std::string> reply);

  Environment environment_;
  client::Session& session_;
  std::string instance_;
  /// For each partition of the log.
  std::vector<Offset> cursors_;
  std::deque<routing::Retry> listeners_;
  std::uint64_t log_id_;
  std::function<void(TrackingEvent)> emit_;
  /// Keeps this start's requests apart from those of an earlier one under the same name.
  std::uint64_t start_;
  std::uint64_t requested_ = 0;
  /// By the value of `kRequestHeader`, which is new for each call.
  std::map<std::string, std::unique_ptr<Pending>> pending_;
  bool giving_up_ = false;
  routing::Retry retry_;
};

}  // namespace weir::tracking
