#pragma once

// One request to the API, as the code of its operation sees it.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/client/tools/places.h"
#include "core/frontends/api/delegate.h"
#include "core/frontends/api/fields.h"
#include "core/frontends/api/replies.h"

namespace weir::api {

/// The longest `wait` or `timeout`.
inline constexpr Duration kLongestWait = std::chrono::minutes(5);
/// The most messages or leases in one request or response.
inline constexpr std::uint32_t kMaxItems = 10'000;

/// What the client has sent. Tasks may read it.
struct Input {
  [[nodiscard]] Fields fields() const { return Fields(object); }

  /// The values of the path, of the query and of a JSON body.
  detail::JsonValue object{detail::JsonValue::Kind::object};
  /// A body that is not read as fields.
  std::string body{};
  /// From Idempotency-Key.
  std::optional<std::string> id{};
  /// What a message takes over from the request's own headers.
  std::vector<Header> headers{};
};

/// Counts a call's memory among that of all calls.
class MemoryClaim {
 public:
  MemoryClaim(std::shared_ptr<std::size_t> total, std::size_t limit)
      : total_(std::move(total)), limit_(limit) {}
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim() { *total_ -= bytes_; }

  /// Throws `Stop` at the limit, unless this is the only call.
  void add(std::size_t bytes);

  /// Keeps the call's delegate.
  std::shared_ptr<void> seat;

 private:
  std::shared_ptr<std::size_t> total_;
  std::size_t limit_;
  std::size_t bytes_ = 0;
};

/// Lasts until the cluster has answered, even if the client has gone.
struct Call : Responder {
  Call(Responder responder, std::shared_ptr<Input> given, Delegate& acting,
       std::shared_ptr<MemoryClaim> held, node::Credentials proof)
      : Responder(std::move(responder)),
        input(std::move(given)),
        delegate(acting),
        claim(std::move(held)),
        credentials(std::move(proof)) {}

  [[nodiscard]] Fields fields() const { return input->fields(); }
  /// For a call that has waited. The nodes watch the user's rights, but only this one has seen the
  /// password, which may have been changed since.
  [[nodiscard]] Result<void> check_login() const {
    return delegate.context.gateway.admit(credentials).map([](const User*) {});
  }
  /// From Idempotency-Key, or from the field "id".
  [[nodiscard]] std::optional<std::string> id() const;

  std::shared_ptr<Input> input;
  Delegate& delegate;
  std::shared_ptr<MemoryClaim> claim;
  node::Credentials credentials;
};

using CallPointer = std::shared_ptr<Call>;
/// Runs on the loop. It may throw `Stop` before it has begun anything.
using Operation = void (*)(const CallPointer&);

/// What an operation that runs as a task has.
struct Errand {
  Fields fields;
  Client& client;
  tools::Warn warn;
  tools::Wanted wanted;
};

/// `work` gives a JSON object's text, and may throw `Stop`.
void run_errand(const CallPointer& call, std::function<std::string(const Errand&)> work);

/// Makes an `Operation` of a function of an `Errand`, which gives `Json` or its text.
template <auto work>
void errand(const CallPointer& call) {
  run_errand(call, [](const Errand& given) -> std::string {
    if constexpr (std::is_same_v<decltype(work(given)), Json>) {
      return tools::text_of(work(given));
    } else {
      return work(given);
    }
  });
}

/// For a change that is made in several steps: if one was not answered in time, others may stand.
template <class T>
T stepwise(Result<T> result) {
  if (!result && tracking::is_passing(result.error()))
    result.error().code = ErrorCode::unknown_outcome;
  return must(std::move(result));
}

}  // namespace weir::api
