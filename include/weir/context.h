#pragma once

// Payloads, and what a handler may do (docs/tracking.md).

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weir/reducer.h"
#include "weir/tracker.h"

namespace weir {

/// Each namespace has these five streams, named `$command`, `$query` and so on.
enum class Log : std::uint8_t { command, query, event, result, error };

std::string_view stream_of(Log log);

/// A payload's kind and its stable name. `Answer` is what a request gets back.
template <Log kind, class Answer = void>
struct PayloadType {
  static constexpr Log kLog = kind;
  using Reply = Answer;

  std::string_view name;
};

using Event = PayloadType<Log::event>;
template <class Reply = void>
using Command = PayloadType<Log::command, Reply>;
template <class Reply>
using Query = PayloadType<Log::query, Reply>;

/// A plain struct, to which fields may be added at the end:
///
///     struct OrderPlaced {
///       static constexpr weir::Event type{"shop.OrderPlaced"};
///       std::string order;
///       std::string_view routing_key() const { return order; }  // Optional.
///       void serialize(auto& archive) { archive(order); }
///     };
template <class P>
concept Payload = requires { decltype(P::type)::kLog; };
template <class P>
concept Request = Payload<P> && (decltype(P::type)::kLog <= Log::query);
template <Request P>
using ReplyOf = typename decltype(P::type)::Reply;

/// A handler's final failure, as the error log has it.
struct HandlerFailure {
  static constexpr PayloadType<Log::error> type{"weir.HandlerFailure"};

  std::string consumer;
  std::string handler;
  std::string stream;
  std::uint32_t partition = 0;
  Offset index;
  std::string payload_type;
  std::string reason;
  void serialize(auto& archive) {
    archive(consumer, handler, stream, partition, index, payload_type, reason);
  }
};

/// The message that carries a payload to its log. Give it a `kTargetHeader`, or another topic.
template <Payload P>
Message message_of(const P& payload) {
  Message message{std::string(stream_of(decltype(P::type)::kLog)), encode_value(payload)};
  message.headers.push_back({std::string(kTypeHeader), std::string(P::type.name)});
  if constexpr (requires { payload.routing_key(); })
    message.key = std::string(payload.routing_key());
  return message;
}

/// Nothing unless the message carries a `P` that can be decoded.
template <Payload P>
std::optional<P> payload_of(const Message& message) {
  if (header_of(message, kTypeHeader) != P::type.name || !message.payload) return std::nullopt;
  Result<P> payload = decode_value<P>(*message.payload);
  return payload ? std::optional(std::move(*payload)) : std::nullopt;
}

namespace detail {

/// Opens once, and any number of tasks may wait for that.
class Gate : public Interface {
 public:
  virtual void open() = 0;
  virtual void wait() = 0;
  [[nodiscard]] virtual bool is_open() const = 0;
};

template <class T>
Result<T> decode_reply(Result<std::string> bytes) {
  if (!bytes) return fail(std::move(bytes.error()));
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return decode_value<T>(*bytes);
  }
}

}  // namespace detail

/// A value that is on its way. Copies share it, and any task may wait for it.
template <class T>
class Async {
 public:
  /// `take` runs once the gate is open.
  Async(std::shared_ptr<detail::Gate> gate, std::function<T()> take)
      : gate_(std::move(gate)), take_(std::move(take)) {}

  [[nodiscard]] bool ready() const { return gate_->is_open(); }
  /// Blocks the calling task. Throws what the work threw.
  T get() const {
    gate_->wait();
    return take_();
  }
  /// The same value, converted each time that it is taken.
  template <class Convert>
  [[nodiscard]] auto map(Convert convert) const {
    return Async<std::invoke_result_t<Convert, T>>(
        gate_, [take = take_, convert = std::move(convert)] { return convert(take()); });
  }

 private:
  std::shared_ptr<detail::Gate> gate_;
  std::function<T()> take_;
};

/// Holds a lock until it is destroyed.
using Lock = std::shared_ptr<void>;

/// Time, chance and waiting. Code that uses only these, and Weir's own calls, runs the same in
/// production and in the simulator. Any task may call them.
class Services : public Interface {
 public:
  virtual WallTime now() = 0;
  virtual std::uint64_t random() = 0;
  virtual void sleep(Duration duration) = 0;
  /// Waits for the lock of this name, among this instance's tasks.
  [[nodiscard]] virtual Lock lock(const std::string& name = {}) = 0;
  virtual void log(std::string line) = 0;

  /// Runs `work` as a task of its own. It must not use a handler's context.
  template <class Work, class T = std::invoke_result_t<Work&>>
  Async<T> async(Work work) {
    struct Ending {
      std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value;
      std::exception_ptr thrown;
    };
    auto ending = std::make_shared<Ending>();
    auto gate = start([ending, work = std::move(work)]() mutable {
      try {
        if constexpr (std::is_void_v<T>) {
          work();
        } else {
          ending->value.emplace(work());
        }
      } catch (const std::exception&) {
        ending->thrown = std::current_exception();
      }
    });
    return {std::move(gate), [ending]() -> T {
              if (ending->thrown) std::rethrow_exception(ending->thrown);
              if constexpr (!std::is_void_v<T>) return ending->value.value();
            }};
  }

 protected:
  /// The gate opens when the task has ended.
  virtual std::shared_ptr<detail::Gate> start(Callback body) = 0;
};

/// A handler's view of its message, for the length of one call.
///
/// What it sends takes effect once, however often the message is delivered, provided that each
/// delivery makes the same sends, in the same order, to the same keys. A call that cannot succeed
/// throws `std::runtime_error`. One that finds the message done by another tracker, or the
/// application ended, throws something else, which the handler must let pass.
class Context : public Services {
 public:
  [[nodiscard]] virtual const StoredMessage& message() const = 0;
  [[nodiscard]] virtual const std::string& consumer() const = 0;
  [[nodiscard]] virtual const std::string& handler() const = 0;
  /// The same in every delivery of this message to this handler, and in no other.
  [[nodiscard]] virtual std::string idempotency_key() const = 0;

  /// Sends an event, or a command whose result is not wanted. It does not wait.
  template <Payload P>
  void publish(const P& payload) {
    publish(message_of(payload));
  }
  virtual void publish(Message message) = 0;

  /// Waits for the first result. On a redelivery it gets the same one.
  template <Request P>
  Result<ReplyOf<P>> request(const P& payload) {
    return detail::decode_reply<ReplyOf<P>>(request(message_of(payload)));
  }
  virtual Result<std::string> request(Message message) = 0;

  /// The program's result, or its rejection. The handler's own result waits for the command.
  template <Reducer R>
  Result<detail::OutputOf<R>> execute(const std::string& state,
                                      const detail::CommandOf<R>& command) {
    return execute_async<R>(state, command).get();
  }
  template <Reducer R>
  Async<Result<detail::OutputOf<R>>> execute_async(const std::string& state,
                                                   const detail::CommandOf<R>& command) {
    return execute({state, detail::encode_for<R>(command), std::string(R::key(command)),
                    std::nullopt, detail::fingerprint_of<R>()})
        .map([](const Receipt& receipt) -> Result<detail::OutputOf<R>> {
          if (!receipt.applied) return reject(receipt.result);
          return detail::decode_for<R, detail::OutputOf<R>>(receipt.result);
        });
  }
  virtual Async<Receipt> execute(StateRequest command) = 0;

  /// As `StateClient::query`. An error is the program's rejection.
  template <Reducer R>
  Result<detail::AnswerOf<R>> query(const std::string& state, const detail::QueryOf<R>& question,
                                    std::optional<std::string> key = std::nullopt) {
    if constexpr (detail::HasKey<R, detail::QueryOf<R>>) key = std::string(R::key(question));
    return query({state, detail::encode_for<R>(question), std::move(key), std::nullopt,
                  detail::fingerprint_of<R>()})
        .and_then([](const std::string& answer) {
          return detail::decode_for<R, detail::AnswerOf<R>>(answer);
        });
  }
  virtual Result<std::string> query(StateRequest question) = 0;

  /// Stores what `work` returns, at most 128 KiB, and gives that on a redelivery without calling
  /// it. A crash before it is stored runs it again, so give the outside an `idempotency_key` too.
  template <class Work, class T = std::invoke_result_t<Work&>>
  T once(std::string_view name, Work work) {
    if constexpr (std::is_void_v<T>) {
      remember(name, [&work] { return work(), std::string(); });
    } else {
      Result<T> value = decode_value<T>(remember(name, [&work] { return encode_value(work()); }));
      if (!value)
        throw std::runtime_error("once(" + std::string(name) + "): " + value.error().message);
      return std::move(*value);
    }
  }

  /// Has the position stored past this message, once the handlers are done with it and their sends
  /// are acknowledged. For `store_position_manually`.
  virtual void store_position() = 0;

 protected:
  virtual std::string remember(std::string_view name, const std::function<std::string()>& work) = 0;
};

}  // namespace weir
