#pragma once

// Applications: handlers, the consumers that run them, and requests (docs/tracking.md).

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

enum class ConsumerMode : std::uint8_t {
  per_handler,           ///< `APPLICATION_Class`, for each class.
  default_app_consumer,  ///< `APPLICATION_EVENT` and so on, for each log.
};

/// One step of a tracker's loop, or of a request.
struct TrackingEvent {
  enum class Step : std::uint8_t {
    claimed,       ///< It has a new claim. `count` is the number of its segments.
    paused,        ///< By its flow regulator.
    fetched,       ///< `count` messages, and `index` is where the batch ends.
    missed,        ///< `count` messages before `index`, which retention had removed.
    intercepted,   ///< `count` messages have passed the batch interceptors.
    unmatched,     ///< No handler takes the message at `index`.
    invoked,       ///< `handler`, for the `count`th time in a row.
    handled,       ///< It has returned.
    rejected,      ///< It has returned an error.
    failed,        ///< It has thrown for the last time.
    sent,          ///< A message of `type` is stored: from `handler`, or the application's own.
    deduplicated,  ///< An earlier delivery had sent it.
    stored,        ///< The position is `index`.
    refused,       ///< The claim had ended.
    stopped,
    requested,  ///< The request `request` is being sent.
    responded,  ///< Its first result is at `index`.
    timed_out,
  };

  Step step = Step::fetched;
  /// Both empty for what the application itself sends.
  std::string consumer{};
  std::string stream{};
  std::uint32_t partition = 0;
  /// Its number among the consumer's trackers in this instance.
  std::uint32_t tracker = 0;
  ClaimEpoch claim{};
  Offset index{};
  std::uint64_t count = 0;
  std::string handler{};
  /// These four are of the message that is handled, or of the one that is sent.
  std::string type{};
  std::string topic{};
  std::string key{};
  std::string request{};
  std::string instance{};
  WallTime time{};
  /// `ignore_segment` has every tracker call this handler.
  bool on_every_tracker = false;
};

struct ApplicationOptions {
  std::string name = "app";
  /// What others aim messages at. No two running instances may share it. Empty means a random one.
  std::string instance{};
  /// For handlers that no declaration gives a consumer.
  std::optional<ConsumerMode> unconfigured_handler_consumer_mode{};
  /// A date such as "2026.05.20". With no mode, that or a later one means `per_handler`.
  std::string defaults_version{};
  std::size_t max_fetch_bytes = std::size_t{100} << 20U;
  /// How long a request waits for its result. A timeout cancels nothing.
  Duration request_timeout = std::chrono::seconds(30);
  /// The first is outermost. Dispatch interceptors see the application's own sends too.
  std::vector<BatchInterceptor> batch_interceptors{};
  std::vector<HandlerInterceptor> handler_interceptors{};
  std::vector<DispatchInterceptor> dispatch_interceptors{};
  /// Both are optional. They are called one at a time, on the client's loop, and must not block.
  std::function<void(const std::string& line)> log{};
  std::function<void(const TrackingEvent& event)> trace{};
};

/// What a consumer's filter may know of a handler.
struct HandlerInfo {
  /// With its namespaces.
  std::string class_name;
  /// The declared name, else the class's own.
  std::string name;
  Log log = Log::event;
  std::string payload_type;
};

namespace tracking {
class Assignment;
class Runtime;
struct Crew;
}  // namespace tracking

/// Describes an application. A function that fills one in is run again after each crash.
class ApplicationBuilder {
 public:
  ApplicationOptions options;

  /// Each method takes a payload, and a `Context&` if it wants one. That of a request returns its
  /// reply, a `Result` of that, or an `Async` of either. With no method, it is `handle`.
  ///
  /// The object is shared by all trackers. Its class may have `static constexpr auto name`, which
  /// keeps its position when it is renamed; `ConsumerSettings consumer()`; and
  /// `routing_key(const Payload&)`, for `ignore_segment`.
  template <class Class, class... Methods>
  ApplicationBuilder& add(std::shared_ptr<Class> object, Methods... methods) {
    if constexpr (sizeof...(Methods) == 0)
      handlers_.push_back(detail::handler_of(object, &Class::handle));
    (handlers_.push_back(detail::handler_of(object, methods)), ...);
    return *this;
  }
  template <class Class, class... Methods>
  ApplicationBuilder& add(Class object, Methods... methods) {
    return add(std::make_shared<Class>(std::move(object)), methods...);
  }

  /// For the handlers in a C++ namespace such as "shop::billing", and in those within it.
  ApplicationBuilder& package(std::string cpp_namespace, ConsumerSettings settings) {
    packages_.emplace_back(std::move(cpp_namespace), std::move(settings));
    return *this;
  }
  /// For the handlers that `accepts` accepts, or all, unless their class or package has a consumer.
  ApplicationBuilder& consumer(ConsumerSettings settings,
                               std::function<bool(const HandlerInfo&)> accepts = {}) {
    consumers_.emplace_back(std::move(settings), std::move(accepts));
    return *this;
  }
  /// The template for the log's default consumers. Its name is not used.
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

/// A running instance. Any number of tasks may share it.
class Application {
 public:
  /// Makes the namespace's logs if they are missing, and starts the trackers. No message that is
  /// published after it has returned is missed. Each step gets the client's timeout, and at least
  /// 10 seconds.
  static Result<Application> start(Client client, const ApplicationBuilder& builder);

  Application(Application&&) noexcept;
  Application& operator=(Application&&) noexcept;
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  /// Like a crash, it ends batches where they are. Call `stop` first.
  ~Application();

  /// Sends an event, or a command whose result is not wanted.
  template <Payload P>
  Future<Result<Acknowledgement>> publish(const P& payload) {
    return publish(message_of(payload));
  }
  Future<Result<Acknowledgement>> publish(Message message);

  /// Gives the first result that is stored: a reply, a rejection with its own code, or
  /// `handler_failed`. After `unknown_outcome` the request may still be handled.
  template <Request P>
  Decoding<Result<ReplyOf<P>>, Result<std::string>> request(const P& payload) {
    return {request(message_of(payload)), &detail::decode_reply<ReplyOf<P>>};
  }
  Future<Result<std::string>> request(Message message);

  /// Lets each tracker finish its batch, and gives its segments to the other instances. That
  /// takes as long as the cluster is out of reach.
  void stop();
  /// Blocks until every tracker has stopped. Fails if one stopped for an error.
  Result<void> wait();

  [[nodiscard]] Client& client() { return client_; }
  [[nodiscard]] Services& services();
  [[nodiscard]] const std::string& instance() const;

 private:
  Application(Client client, std::shared_ptr<tracking::Runtime> runtime);

  Client client_;
  std::shared_ptr<tracking::Runtime> runtime_;
  std::unique_ptr<tracking::Crew> crew_;
};

}  // namespace weir
