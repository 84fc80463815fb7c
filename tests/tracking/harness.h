#pragma once

// Applications on three simulated nodes, in virtual time.

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/programs/simulated_cluster.h"
#include "weir/application.h"

namespace weir::test {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using Step = TrackingEvent::Step;
using Texts = std::vector<std::string>;
using Counts = std::vector<std::uint64_t>;

struct Note {
  static constexpr Event type{"test.Note"};
  std::string text;
  [[nodiscard]] std::string_view routing_key() const { return text; }
  void serialize(auto& archive) { archive(text); }
};

/// What handlers send, so that they do not feed themselves.
struct Echo {
  static constexpr Event type{"test.Echo"};
  std::string text;
  void serialize(auto& archive) { archive(text); }
};

struct Order {
  static constexpr Command<std::string> type{"test.Order"};
  std::string text;
  void serialize(auto& archive) { archive(text); }
};

/// A handler whose body each test supplies.
template <class P, class Return = void>
struct On {
  using Body = std::function<Return(const P&, Context&)>;

  Body body;
  Return handle(const P& payload, Context& context) const { return body(payload, context); }
};
using OnNote = On<Note>;
using OnOrder = On<Order, Result<std::string>>;

/// The value of a result that must be a success. Throws if it is not.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// Nothing for a success.
template <class T>
std::optional<ErrorCode> code_of(const Result<T>& result) {
  return result ? std::nullopt : std::optional(result.error().code);
}

class Harness : public SimulatedCluster {
 public:
  /// Runs `body` as a task, once the logs exist.
  void play(const Callback& body);

 protected:
  /// The consumer "c", unless it is named, whose handler adds each note to `seen` and runs `body`.
  ApplicationBuilder listener(ConsumerSettings settings = {}, OnNote::Body body = {});
  /// Likewise for orders. With no body, the reply is the order's text.
  ApplicationBuilder responder(ConsumerSettings settings = {}, OnOrder::Body body = {});
  /// Its log goes to `lines`, and its steps to `trace`.
  Application start(ApplicationBuilder builder);
  /// Ends it as a crash would.
  static void crash(Application& application) { const Application gone = std::move(application); }

  /// Lets virtual time pass. A second is ample for whatever is not waiting on purpose.
  void pass(Duration time = 1s) { application().sleep(time); }
  Application& sender() { return sender_.value(); }
  Client& client() { return sender().client(); }
  /// These return once the messages are stored.
  void send(Message message);
  void note(const Texts& texts);
  static Texts numbers(std::size_t count);

  ConsumerInfo consumer(const std::string& name = "c", Log log = Log::event);
  Texts consumer_names(Log log = Log::event);
  /// The lowest of the stored positions of "c".
  std::uint64_t position(Log log = Log::event);
  std::vector<StoredMessage> stored(Log log);
  Texts echoes();
  std::vector<HandlerFailure> reported();
  [[nodiscard]] std::vector<TrackingEvent> steps(Step step) const;
  /// Of the batches that held any message.
  [[nodiscard]] Counts batch_sizes() const;

  Texts seen;
  Texts lines;
  std::vector<TrackingEvent> trace;

 private:
  std::optional<Application> sender_;
};

}  // namespace weir::test

/// A test whose body is a member of a `Harness`, and runs as a task.
#define TRACKING_TEST(Suite, Name)   \
  struct Suite##Name : Harness {     \
    void body();                     \
  };                                 \
  TEST(Suite, Name) {                \
    Suite##Name test;                \
    test.play([&] { test.body(); }); \
  }                                  \
  void Suite##Name::body()
