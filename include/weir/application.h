#pragma once

/// \file
/// Applications: sets of handlers, the consumers that run them, and requests (docs/tracking.md).

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/client.h"
#include "weir/detail/handler.h"

namespace weir {

/// How handlers that have no declared consumer are grouped into default consumers.
enum class ConsumerMode : std::uint8_t {
  per_handler,           ///< One consumer, `APPLICATION_Class`, for each handler class.
  default_app_consumer,  ///< One consumer, such as `APPLICATION_EVENT`, for each log.
};

/// One step of a tracker's loop or of a request, as passed to `ApplicationOptions::trace`.
struct TrackingEvent {
  /// What happened. The step gives `index` and `count` their meaning.
  enum class Step : std::uint8_t {
    claimed,       ///< The tracker has a new claim, of `count` key segments.
    paused,        ///< The flow regulator has paused the tracker.
    fetched,       ///< The tracker has fetched `count` messages. The batch ends at `index`.
    missed,        ///< Retention had removed `count` unread messages before `index`.
    intercepted,   ///< `count` messages have passed the batch interceptors.
    unmatched,     ///< No handler takes the message at `index`.
    invoked,       ///< `handler` is called, for the `count`th time in a row.
    handled,       ///< The handler has returned.
    rejected,      ///< The handler has returned an error.
    failed,        ///< The handler has thrown, and will not be retried.
    sent,          ///< A message of `type`, from `handler` or from the application, is stored.
    deduplicated,  ///< An earlier delivery had sent that message already.
    stored,        ///< The position `index` is stored.
    refused,       ///< The position was not stored, because the claim had ended.
    stopped,       ///< The tracker has stopped.
    requested,     ///< The request `request` is being sent.
    responded,     ///< The request's first result is at `index`.
    timed_out,     ///< No result came within the request timeout.
    executed,      ///< `handler` sends a command to the state `topic`.
    scheduled,     ///< `handler` has set or moved the timer `request`.
    cancelled,     ///< `handler` has cancelled it.
  };

  Step step = Step::fetched;
  /// `consumer` and `stream` are empty for what the application sends outside a handler.
  std::string consumer{};
  std::string stream{};
  std::uint32_t partition = 0;
  /// The tracker's number among its consumer's trackers in this instance.
  std::uint32_t tracker = 0;
  ClaimEpoch claim{};
  Offset index{};
  std::uint64_t count = 0;
  std::string handler{};
  /// `type`, `topic`, `key` and `request` describe the message that is handled or sent.
  std::string type{};
  std::string topic{};
  std::string key{};
  std::string request{};
  std::string instance{};
  WallTime time{};
  /// True if `ignore_segment` makes every tracker call this handler.
  bool on_every_tracker = false;
  /// The message's `kCauseHeader`.
  std::string cause{};
  /// The start of its payload, or of a state's command, if that is JSON. No trace file holds it.
  std::string value{};
};

/// The settings of a whole application, in `ApplicationBuilder::options`.
struct ApplicationOptions {
  /// The application's name, which begins the names of its default consumers.
  std::string name = "app";
  /// The name by which a `kTargetHeader` addresses this instance. No two running instances may
  /// share a name. Empty means a random one.
  std::string instance{};
  /// How to group the handlers that have no declared consumer.
  std::optional<ConsumerMode> unconfigured_handler_consumer_mode{};
  /// A date that selects the defaults. If no mode is set, "2026.05.20" or later means
  /// `per_handler`.
  std::string defaults_version{};
  /// The most payload bytes in a batch, for consumers that set no limit of their own.
  std::size_t max_fetch_bytes = std::size_t{100} << 20U;
  /// How long a request waits for its result. A timeout cancels nothing.
  Duration request_timeout = std::chrono::seconds(30);
  /// Wrap the batches of every consumer. The first in the list is outermost.
  std::vector<BatchInterceptor> batch_interceptors{};
  /// Wrap every call of a handler. The first in the list is outermost.
  std::vector<HandlerInterceptor> handler_interceptors{};
  /// See every message that a handler or the application sends. The first is outermost.
  std::vector<DispatchInterceptor> dispatch_interceptors{};
  /// Optional: receives each log line. `log` and `trace` are called one at a time, on the client's
  /// event loop, and must not block.
  std::function<void(const std::string& line)> log{};
  /// Optional: receives each step of the trackers and requests. See `trace_to`.
  std::function<void(const TrackingEvent& event)> trace{};
};

/// Describes a handler to the filter given to `ApplicationBuilder::consumer`.
struct HandlerInfo {
  /// The handler's class, with its C++ namespaces.
  std::string class_name;
  /// The `name` that the class declares, or else the name of the class.
  std::string name;
  Log log = Log::event;
  std::string payload_type;
};

/// The type of `handles`.
template <class... Payloads>
struct PayloadList {};
/// Names the overloads of a class's `handle`: `builder.add(Billing{}, weir::handles<A, B>)`.
template <class... Payloads>
inline constexpr PayloadList<Payloads...> handles{};  // NOLINT(readability-identifier-naming)

namespace tracking {
class Assignment;
class Runtime;
class Crew;
}  // namespace tracking

/// Collects an application's handlers and settings.
///
/// Fill one in from a function, and pass that function to `weir::run` in production and to
/// `Fixture` or `sim::Deployment::application` in tests. The simulator calls the function again
/// after each crash.
class ApplicationBuilder {
 public:
  /// The application's name, timeouts and interceptors.
  ApplicationOptions options;

  /// Registers `methods` of `object` as handlers, or its method `handle` if none is given.
  ///
  /// A handler takes a payload, and optionally a `Context&`. The handler of a command or a query
  /// returns the reply, a `Result` of the reply, or an `Async` of either.
  ///
  /// All trackers share the object. Its class may also have `static constexpr auto name`, so that
  /// renaming the class keeps its consumer's position; `ConsumerSettings consumer()`, to choose its
  /// consumer; and `routing_key(const Payload&)`, for `ConsumerSettings::ignore_segment`.
  template <class Class, class... Methods>
  ApplicationBuilder& add(std::shared_ptr<Class> object, Methods... methods) {
    if constexpr (sizeof...(Methods) == 0) {
      static_assert(
          requires { &Class::handle; },
          "weir: the class needs one method `handle`; if it has several, name their "
          "payloads: builder.add(object, weir::handles<A, B>)");
      handlers_.push_back(detail::handler_of(object, &Class::handle));
    }
    (handlers_.push_back(detail::handler_of(object, methods)), ...);
    return *this;
  }
  /// Registers the overloads of `handle` that take these payloads.
  template <class Class, class... Payloads>
  ApplicationBuilder& add(std::shared_ptr<Class> object, PayloadList<Payloads...> /*payloads*/) {
    (handlers_.push_back(detail::handler_for<Payloads>(object)), ...);
    return *this;
  }
  /// Registers handlers of an object that the application takes over, or a lambda. A lambda is a
  /// handler that has the name of its payload's type.
  template <class Class, class... Methods>
    requires(!std::is_convertible_v<Class, std::string_view>)
  ApplicationBuilder& add(Class object, Methods... methods) {
    if constexpr (sizeof...(Methods) == 0 && detail::Lambda<Class>) {
      return add("", std::move(object));
    } else {
      return add(std::make_shared<Class>(std::move(object)), methods...);
    }
  }
  /// Registers a lambda under a name, which does for it what a class's name does.
  template <detail::Lambda Function>
  ApplicationBuilder& add(std::string name, Function function) {
    handlers_.push_back(detail::handler_of_lambda(std::move(function), std::move(name)));
    return *this;
  }

  /// Declares the consumer of the handlers in a C++ namespace, such as "shop::billing", and in the
  /// namespaces within it.
  ApplicationBuilder& package(std::string cpp_namespace, ConsumerSettings settings) {
    packages_.emplace_back(std::move(cpp_namespace), std::move(settings));
    return *this;
  }
  /// Declares a consumer for the handlers that `accepts` accepts, or for all if there is no filter.
  /// A consumer declared by a handler's class or by `package` takes precedence.
  ApplicationBuilder& consumer(ConsumerSettings settings,
                               std::function<bool(const HandlerInfo&)> accepts = {}) {
    consumers_.emplace_back(std::move(settings), std::move(accepts));
    return *this;
  }
  /// Gives the settings of the default consumers of `log`. `settings.name` is ignored.
  ApplicationBuilder& defaults(Log log, ConsumerSettings settings) {
    defaults_[log] = std::move(settings);
    return *this;
  }

 private:
  friend tracking::Assignment;

  std::vector<detail::Handler> handlers_;
  std::vector<std::pair<std::string, ConsumerSettings>> packages_;
  std::vector<std::pair<ConsumerSettings, std::function<bool(const HandlerInfo&)>>> consumers_;
  std::map<Log, ConsumerSettings> defaults_;
};

/// A running instance of an application. Any number of tasks may share it.
class Application {
 public:
  /// Creates the namespace's logs if they are missing, and starts the trackers. The handlers miss
  /// no message that is published after this call has returned. Each step of the start gets the
  /// client's timeout, and at least 10 seconds.
  static Result<Application> start(Client client, const ApplicationBuilder& builder);

  Application(Application&&) noexcept;
  Application& operator=(Application&&) noexcept;
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  /// Abandons the batches in progress, as a crash would. Call `stop` first to finish them.
  ~Application();

  /// Sends an event, or a command whose result is not wanted.
  template <Payload P>
  Future<Result<Acknowledgement>> publish(const P& payload) {
    return publish(message_of(payload));
  }
  /// Publishes any message, such as one from `message_of` that has been given an id.
  Future<Result<Acknowledgement>> publish(Message message);

  /// Sends a command or a query, and gives the first result that is stored: a reply, a rejection
  /// with the handler's error code, or `handler_failed`. After `unknown_outcome` the request may
  /// still be handled, and only one with an id is safe to repeat.
  template <Request P>
  Decoding<Result<ReplyOf<P>>, Result<std::string>> request(const P& payload,
                                                            const RequestOptions& options = {}) {
    return {request(message_of(payload), options), &detail::decode_reply<P>};
  }
  /// Sends a request made with `message_of`, and gives the reply undecoded: as JSON if the request
  /// was, and otherwise for `decode_value`.
  Future<Result<std::string>> request(Message message, const RequestOptions& options = {});

  /// Sets a timer, as `Client::schedule` does. The `client` also moves and cancels timers.
  template <Payload P>
  Future<Result<Scheduled>> schedule(std::string id, When when, const P& payload) {
    return schedule(std::move(id), std::move(when), message_of(payload));
  }
  /// Likewise for any message.
  Future<Result<Scheduled>> schedule(std::string id, When when, Message message);

  /// Lets each tracker finish its batch, and passes its key segments to the other instances. Blocks
  /// for as long as the cluster is out of reach.
  void stop();
  /// Blocks until every tracker has stopped. Fails if an error stopped one.
  Result<void> wait();

  /// The client that the application runs on.
  [[nodiscard]] Client& client() { return client_; }
  /// Time, random numbers and waiting, for code outside a handler.
  [[nodiscard]] Services& services();
  /// This instance's name. See `ApplicationOptions::instance`.
  [[nodiscard]] const std::string& instance() const;

 private:
  Application(Client client, std::shared_ptr<tracking::Runtime> runtime);

  Client client_;
  std::shared_ptr<tracking::Runtime> runtime_;
  std::unique_ptr<tracking::Crew> crew_;
};

}  // namespace weir
