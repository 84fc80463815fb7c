#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <type_traits>

#include "core/base/callbacks.h"
#include "core/routing/cluster.h"
#include "core/wire/stream.h"

namespace weir::client {

class Operations;

/// A partition, as applications name it.
struct Place {
  wire::DestinationKind kind = wire::DestinationKind::stream;
  std::string name;
  std::uint32_t partition = 0;
  /// When set, a later destination of the same name does not match.
  std::optional<CatalogVersion> created{};
};

inline constexpr Duration kLongestWait = std::chrono::hours(24 * 365);

/// Keeps sums of times from overflowing.
inline Duration bounded_wait(Duration wait) { return std::clamp(wait, Duration(), kLongestWait); }

inline Error undecodable_answer() {
  return {ErrorCode::protocol, "the node's answer cannot be decoded"};
}

/// Refuses a call. Its callback must not run from inside the call.
template <class T>
void fail_later(Tasks& tasks, Completion<T> done, Error why) {
  tasks.post([done = std::move(done), why = std::move(why)] { done(fail(why)); });
}

inline wire::Query stream_query(const wire::StreamQuery& query) { return {Route{}, encode(query)}; }

/// An operation in progress. It has a deadline, pauses between tries, and ends exactly once.
class Operation {
 public:
  Operation(Operations& owner, Duration timeout, std::function<void(const Error&)> on_failure);

  /// Wraps a callback so that it does nothing once the operation has ended.
  template <class Function>
  [[nodiscard]] auto guard(Function function) const {
    return retry_.guard(std::move(function));
  }
  /// Runs `again` after a pause if the answer is worth another try, and otherwise fails with it.
  void retry_or_fail(const wire::ResponseBody& response, Callback again);
  /// Another series of tries, which runs beside the operation's own and ends with the operation.
  routing::Retry& branch();
  /// Sets the error to report if the deadline passes now.
  void note(Error why) { retry_.note(std::move(why)); }
  /// The catalog version that created the destination which this operation last queried.
  [[nodiscard]] CatalogVersion queried() const { return queried_; }
  /// `fail` and `end` both destroy the operation. After `end`, the caller delivers the result.
  void fail(const Error& why);
  void end();

 private:
  friend Operations;

  Operations& owner_;
  std::list<Operation>::iterator place_;
  std::function<void(const Error&)> on_failure_;
  CatalogVersion queried_;
  Timer deadline_;
  std::list<routing::Retry> branches_;
  routing::Retry retry_;
};

/// Owns a client's operations, other than publishes, and gives them the steps that they share.
class Operations {
 public:
  Operations(Environment environment, routing::Cluster& cluster)
      : environment_(environment), cluster_(cluster) {}

  /// Returns the operation, and a completion that ends it and then calls `done`.
  template <class T>
  std::pair<Operation*, Completion<T>> begin(Duration timeout, Completion<T> done) {
    Operation& operation = add(timeout, [done](const Error& why) { done(fail(why)); });
    return {&operation, operation.guard([&operation, done](Result<T> result) {
              const Completion<T> deliver = done;
              operation.end();
              deliver(std::move(result));
            })};
  }

  /// Runs `next` once the map is as wanted.
  void await_map(Operation& operation, const routing::MapWanted& wanted, Callback next);
  /// The same as an operation of its own.
  void await_map(Duration timeout, const routing::MapWanted& wanted, Completion<void> done);
  /// Runs `next` once `serves` holds for a fresh map, or else once the map has every change that
  /// the catalog made before this call. Only such a map justifies a refusal, since a node that is
  /// cut off believes for a while that its map is fresh.
  void with_map_that(Operation& operation, std::function<bool()> serves, Callback next);
  /// Runs `next` with the place's destination, or fails the operation if there is no such place.
  void resolve(Operation& operation, const Place& place,
               const std::function<void(const wire::DestinationMap&)>& next);
  /// Asks a partition's leader until it answers. `request.route` is filled in, and the node holds
  /// an empty answer back until `wait_until`. Fails the operation if the answer does not decode as
  /// an `Answer`. `Bytes` stands for the answer as it is.
  template <class Answer = Bytes>
  void query(Operation& operation, const Place& place, const wire::Query& request,
             MonotonicTime wait_until, std::type_identity_t<std::function<void(Answer)>> answered) {
    Question question{place, request, wait_until, nullptr};
    if constexpr (std::is_same_v<Answer, Bytes>) {
      question.answered = std::move(answered);
    } else {
      question.answered = [&operation, answered = std::move(answered)](const Bytes& bytes) {
        std::optional<Answer> answer = decode<Answer>(bytes);
        answer ? answered(std::move(*answer)) : operation.fail(undecodable_answer());
      };
    }
    ask(operation, std::make_shared<const Question>(std::move(question)));
  }
  /// A long poll: a `query` as an operation of its own. The leader answers as soon as it has news,
  /// or else after `wait`, which may be zero. Tries go on for `timeout` beyond the wait.
  template <class Answer>
  void long_poll(const Place& place, const wire::Query& request, Duration wait, Duration timeout,
                 Completion<Answer> done) {
    auto [operation, finish] = begin(wait + timeout, std::move(done));
    query<Answer>(*operation, place, request, environment_.clock.now() + wait, std::move(finish));
  }
  /// Asks one node after another until one answers.
  void ask_nodes(Operation& operation, std::vector<NodeId> nodes, const wire::RequestBody& request,
                 const std::function<void(const Bytes&)>& answered);

  /// Ends every operation now.
  void abandon(const Error& why);

 private:
  friend Operation;

  struct Question {
    Place place;
    wire::Query query;
    MonotonicTime wait_until;
    std::function<void(const Bytes&)> answered;
  };

  Operation& add(Duration timeout, std::function<void(const Error&)> on_failure);
  void ask(Operation& operation, const std::shared_ptr<const Question>& question);
  [[nodiscard]] const wire::DestinationMap* find(const Place& place) const;
  [[nodiscard]] bool has(const Place& place) const;

  Environment environment_;
  routing::Cluster& cluster_;
  std::list<Operation> operations_;
};

}  // namespace weir::client
