#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/client/bridge.h"
#include "core/client/tracking/responses.h"

namespace weir::tracking {

/// Runs `chain[0]` around `chain[1]` and so on, with `innermost` inside them all.
template <class Interceptor, class Subject, class Innermost>
auto through(const std::vector<Interceptor>& chain, Subject& subject, const Innermost& innermost,
             std::size_t from = 0) -> decltype(innermost()) {
  if (from == chain.size()) return innermost();
  return chain[from](subject, [&] { return through(chain, subject, innermost, from + 1); });
}

/// What the tasks of one instance share. Whatever changes lives on the loop, so there is no mutex.
class Runtime final : public Services, public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(Environment environment, const ClientOptions& client, ApplicationOptions options);

  WallTime now() override { return environment_.clock.wall(); }
  std::uint64_t random() override;
  void sleep(Duration duration) override;
  [[nodiscard]] Lock lock(const std::string& name) override;
  void log(std::string line) override;
  std::shared_ptr<detail::Gate> start(Callback body) override;

  /// Only `Application::start` calls these three, before any tracker runs.
  void name_instance();
  void listen(std::vector<OffsetRange> results);
  /// A client whose requests never time out, for the given namespace or else the instance's own.
  client::Bridge& patient(const std::optional<std::string>& namespace_name);

  /// The client for what handlers send. It never gives up, so sends keep their order through any
  /// outage.
  [[nodiscard]] client::Bridge& outgoing() const { return *outgoing_; }
  [[nodiscard]] client::Bridge& own() const { return *own_; }
  [[nodiscard]] std::shared_ptr<detail::Gate> gate() const;
  [[nodiscard]] const ApplicationOptions& options() const { return options_; }
  [[nodiscard]] Environment environment() const { return environment_; }

  /// Names this instance as the message's source, and runs the dispatch interceptors of the
  /// application's or a consumer's settings. False if one of them has blocked the message.
  bool dispatch(Message& message, const auto& settings) const {
    set_header(message, kSourceHeader, options_.instance);
    bool passed = false;
    through(settings.dispatch_interceptors, message, [&passed] { passed = true; });
    return passed;
  }
  Future<Result<std::string>> request(Message message, const RequestOptions& options);
  [[nodiscard]] bool traced() const { return static_cast<bool>(options_.trace); }
  void emit(TrackingEvent event);

  /// Like `sleep`, but returns false at once when the instance is stopping.
  bool rest(Duration duration);
  /// Like `sleep`, but returns false as soon as it would outlast the grace of a stop.
  bool nap(Duration duration);
  void begin_stopping();
  [[nodiscard]] bool stopping() const { return stopping_; }
  /// Ends every call to the broker, for good.
  void close();

 private:
  struct Rest {
    TimerId timer;
    MonotonicTime end;
    /// How long after a stop has begun it may end.
    Duration grace;
    Completion<bool> done;
  };

  template <class T>
  Result<T> on_loop(std::function<void(Completion<T>)> work) const;
  bool rest(Duration duration, Duration grace);
  void unlock(const std::string& name);

  Environment environment_;
  ApplicationOptions options_;
  std::shared_ptr<client::Bridge> own_;
  std::shared_ptr<client::Bridge> outgoing_;
  std::map<std::string, std::shared_ptr<client::Bridge>> foreign_;
  std::atomic<bool> stopping_ = false;

  // Only the loop touches these.
  std::unique_ptr<Responses> responses_;
  /// The waiters for each lock that is held.
  std::map<std::string, std::deque<Completion<void>>> locks_;
  std::map<std::uint64_t, Rest> rests_;
  std::uint64_t last_rest_ = 0;
  std::optional<MonotonicTime> stop_began_;
};

}  // namespace weir::tracking
