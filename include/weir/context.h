#pragma once

/// \file
/// Payloads, and `Context`, through which a handler sends, waits and reaches state
/// (docs/tracking.md).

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

#include "weir/fields.h"
#include "weir/reducer.h"
#include "weir/tracker.h"

namespace weir {

/// The five streams that applications use in each namespace: `$command`, `$query` and so on.
enum class Log : std::uint8_t { command, query, event, result, error };

/// The name of a log's stream, such as "$event". It is also the log's topic.
std::string_view stream_of(Log log);

/// A payload's log and its stable type name. Write it as `Event`, `Command` or `Query`. `Answer` is
/// the type of a request's reply.
template <Log kind, class Answer = void>
struct PayloadType {
  static constexpr Log kLog = kind;
  using Reply = Answer;

  std::string_view name;
};

/// The `type` of a payload that says what has happened. It gets no reply.
using Event = PayloadType<Log::event>;
/// The `type` of a payload that asks for a change, and gets a `Reply`.
template <class Reply = void>
using Command = PayloadType<Log::command, Reply>;
/// The `type` of a payload that asks a question, and gets a `Reply`.
template <class Reply>
using Query = PayloadType<Log::query, Reply>;

/// An event, a command or a query: a plain struct, to which fields may be added at the end.
///
///     struct OrderPlaced {
///       static constexpr weir::Event type{"shop.OrderPlaced"};
///       std::string order;
///       std::string_view routing_key() const { return order; }  // Optional.
///       WEIR_FIELDS(order)
///     };
///
/// With `WEIR_FIELDS` it travels as JSON. With a `serialize` instead, or with `static constexpr
/// bool sent_as_json = false`, it travels in a binary encoding.
template <class P>
concept Payload = requires { decltype(P::type)::kLog; };
/// A payload that gets a result: a command or a query.
template <class P>
concept Request = Payload<P> && (decltype(P::type)::kLog <= Log::query);
/// The type of the reply to the request `P`.
template <Request P>
using ReplyOf = typename decltype(P::type)::Reply;

/// A handler's final failure: the payload of the `$error` log.
struct HandlerFailure {
  static constexpr PayloadType<Log::error> type{"weir.HandlerFailure"};

  std::string consumer;
  std::string handler;
  std::string stream;
  std::uint32_t partition = 0;
  Offset index;
  std::string payload_type;
  std::string reason;
  /// The `Context::idempotency_key` of the call.
  std::string idempotency_key{};
  /// Not zero if the handler had sent something, or called `once`, before it failed.
  std::uint64_t effects = 0;
  WEIR_FIELDS(consumer, handler, stream, partition, index, payload_type, reason, idempotency_key,
              effects)
};

/// What a request has beyond its payload.
struct RequestOptions {
  /// A command that is repeated with the same id, at any time and from any process, is handled once
  /// and gives its first result. With another payload it fails as `conflict`. A query ignores this.
  std::optional<std::string> id{};
  /// How long to wait for the result. Absent means `ApplicationOptions::request_timeout`.
  std::optional<Duration> timeout{};
};

namespace detail {

template <class P>
concept SentAsJson = Named<P> && !requires { requires !P::sent_as_json; };

template <class P>
std::string encode_payload(const P& payload) {
  if constexpr (SentAsJson<P>) {
    return JsonWriter::text_of(payload);
  } else {
    return encode_value(payload);
  }
}

template <class P>
Result<P> decode_payload(const Message& message) {
  return ArchiveCodec::decode<P>(
      message.payload ? std::string_view(*message.payload) : "",
      header_of(message, kSourceHeader) ? Author::program : Author::person);
}

}  // namespace detail

/// Makes the message that carries a payload to its log. Before sending it you may give it an id, a
/// `kTargetHeader`, or another topic, such as a queue's.
template <Payload P>
Message message_of(const P& payload) {
  Message message{std::string(stream_of(decltype(P::type)::kLog)), detail::encode_payload(payload)};
  message.headers.push_back({std::string(kTypeHeader), std::string(P::type.name)});
  if constexpr (requires { payload.routing_key(); })
    message.key = std::string(payload.routing_key());
  return message;
}

/// Decodes a message's payload. Gives nothing unless the message carries a valid `P`.
template <Payload P>
std::optional<P> payload_of(const Message& message) {
  if (header_of(message, kTypeHeader) != P::type.name || !message.payload) return std::nullopt;
  Result<P> payload = detail::decode_payload<P>(message);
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

/// A reply is encoded as its request was.
template <class P, class Reply = ReplyOf<P>>
Result<Reply> decode_reply(Result<std::string> bytes) {
  if (!bytes) return fail(std::move(bytes.error()));
  if constexpr (std::is_void_v<Reply>) {
    return {};
  } else if constexpr (SentAsJson<P>) {
    return JsonReader::value_of<Reply>(*bytes, Author::program);
  } else {
    return decode_value<Reply>(*bytes);
  }
}

}  // namespace detail

/// The result of work in progress. Copies share the result, and any task may wait for it.
template <class T>
class Async {
 public:
  /// For Weir's own use. `take` gives the value once `gate` is open.
  Async(std::shared_ptr<detail::Gate> gate, std::function<T()> take)
      : gate_(std::move(gate)), take_(std::move(take)) {}

  /// Whether `get` would return at once.
  [[nodiscard]] bool ready() const { return gate_->is_open(); }
  /// Blocks the calling task until the value is there. Throws what the work threw.
  T get() const {
    gate_->wait();
    return take_();
  }
  /// An `Async` of the converted value. `convert` runs at each `get`.
  template <class Convert>
  [[nodiscard]] auto map(Convert convert) const {
    return Async<std::invoke_result_t<Convert, T>>(
        gate_, [take = take_, convert = std::move(convert)] { return convert(take()); });
  }

 private:
  std::shared_ptr<detail::Gate> gate_;
  std::function<T()> take_;
};

/// Holds a lock from `Services::lock` until it is destroyed.
using Lock = std::shared_ptr<void>;

/// Time, random numbers and waiting. Code that uses only these, and Weir's own calls, runs the same
/// in production and in the simulator. Any task may call them.
class Services : public Interface {
 public:
  /// The wall-clock time, which is virtual in the simulator.
  virtual WallTime now() = 0;
  /// 64 random bits, which follow from the seed in the simulator. A redelivery gets other bits.
  virtual std::uint64_t random() = 0;
  /// Blocks the calling task for this long. When the application stops, a handler's sleep that has
  /// more than two seconds left ends its call instead, and the message is delivered again.
  virtual void sleep(Duration duration) = 0;
  /// Waits for the lock of this name. The lock excludes only the tasks of this instance.
  [[nodiscard]] virtual Lock lock(const std::string& name = {}) = 0;
  /// Writes a line to the application's log.
  virtual void log(std::string line) = 0;

  /// Runs `work` as a task of its own. `work` must not use a handler's context.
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
  /// Starts a task. The gate opens when the task has ended.
  virtual std::shared_ptr<detail::Gate> start(Callback body) = 0;
};

/// What a handler may do while it handles one message. Valid for that call only.
///
/// What the handler sends through its context takes effect once, however often the message is
/// delivered, provided that each delivery makes the same sends, in the same order, to the same
/// keys.
///
/// A call that cannot succeed throws `std::runtime_error`. If another tracker has finished the
/// message, or the application has ended, a call throws something that is no `std::exception`. The
/// handler must let that pass.
class Context : public Services {
 public:
  /// The message that is being handled, with its headers, offset and timestamp.
  [[nodiscard]] virtual const StoredMessage& message() const = 0;
  /// The name of the consumer that delivers the message.
  [[nodiscard]] virtual const std::string& consumer() const = 0;
  /// The name of this handler.
  [[nodiscard]] virtual const std::string& handler() const = 0;
  /// A key by which an outside service can recognise a repeat. It is the same in every delivery of
  /// this message to this handler, and differs for any other message or handler.
  [[nodiscard]] virtual std::string idempotency_key() const = 0;

  /// Sends an event, or a command whose result is not wanted. Does not wait.
  template <Payload P>
  void publish(const P& payload) {
    publish(message_of(payload));
  }
  /// Publishes a message to any topic, and so to any stream or queue that is bound to it. This is
  /// how a handler enqueues a job. Does not wait.
  virtual void publish(Message message) = 0;

  /// Sends a command or a query, and waits for its first result. A redelivery gets the same result.
  /// The tracker is blocked meanwhile, so another consumer must answer.
  template <Request P>
  Result<ReplyOf<P>> request(const P& payload, const RequestOptions& options = {}) {
    return detail::decode_reply<P>(request(message_of(payload), options));
  }
  /// Sends a request made with `message_of`, and gives the reply undecoded.
  Result<std::string> request(Message message) { return request(std::move(message), {}); }
  /// Likewise, with options.
  virtual Result<std::string> request(Message message, const RequestOptions& options) = 0;

  /// Sets a timer that publishes the payload when it is due, in place of any with this id. Waits
  /// until the timer is stored, and gives its time.
  template <Payload P>
  WallTime schedule(std::string id, When when, const P& payload) {
    return schedule(std::move(id), std::move(when), message_of(payload));
  }
  /// Likewise for a message to any topic.
  virtual WallTime schedule(std::string id, When when, Message message) = 0;
  /// Gives a timer another time. False if none with this id is pending. A redelivery gets the same
  /// answer, here and from `cancel`.
  virtual bool reschedule(std::string id, When when) = 0;
  /// Removes a timer. True if it was pending: it then publishes nothing more.
  virtual bool cancel(std::string id) = 0;

  /// Applies a command to a state that runs `R`, and gives the program's result or its rejection.
  /// The command needs no id: a redelivery does not apply it again.
  template <Reducer R>
  Result<detail::OutputOf<R>> execute(const std::string& state,
                                      const detail::CommandOf<R>& command) {
    return execute_async<R>(state, command).get();
  }
  /// Like `execute`, without waiting. The handler's own result is published only once the command
  /// has committed.
  template <Reducer R>
  Async<Result<detail::OutputOf<R>>> execute_async(const std::string& state,
                                                   const detail::CommandOf<R>& command) {
    std::function<std::string()> show;
    if constexpr (!requires { typename R::Codec; })
      show = [&command] { return detail::JsonWriter::text_of(command); };
    return execute_shown({state, detail::encode_for<R>(command), std::string(R::key(command)),
                          std::nullopt, detail::fingerprint_of<R>()},
                         show)
        .map([](const Receipt& receipt) -> Result<detail::OutputOf<R>> {
          if (!receipt.applied) return reject(receipt.result);
          auto output = detail::result_for<R>(receipt.version, receipt.result);
          if (output && (*output || !receipt.replayed)) return std::move(*output);
          // An error would pass for the program's rejection.
          throw std::runtime_error(
              "the command was applied for an earlier delivery, by another version of the "
              "reducer " +
              std::string(R::name) + ", and no upgrade_result converts its result");
        });
  }
  /// Sends an encoded command to a state, without waiting.
  virtual Async<Receipt> execute(StateRequest command) = 0;

  /// Queries a state that runs `R`, as `StateClient::query` does. An error is the program's
  /// rejection.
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
  /// Sends an encoded query to a state.
  virtual Result<std::string> query(StateRequest question) = 0;

  /// Calls `work` and stores its result, of at most 128 KiB, under `name`. A redelivery gets the
  /// stored result, and `work` is not called. A crash before the result is stored runs `work`
  /// again, so also give an outside service the `idempotency_key`.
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

  /// For `ConsumerSettings::store_position_manually`: moves the position past this message, once
  /// the handlers have finished with it and their sends are acknowledged.
  virtual void store_position() = 0;

 protected:
  /// `once`, for encoded bytes.
  virtual std::string remember(std::string_view name, const std::function<std::string()>& work) = 0;
  /// `execute`, for a command that a trace can show as JSON, unless `show` is empty.
  virtual Async<Receipt> execute_shown(StateRequest command,
                                       const std::function<std::string()>& show) = 0;
};

}  // namespace weir
