#pragma once

/// \file
/// Typed programs for partitioned state, and `StateClient`, which calls them (docs/state.md).

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "weir/client.h"
#include "weir/detail/reducer.h"
#include "weir/program.h"

namespace weir {

/// A program, written as a struct of static members. Weir deduces the types from the signatures.
///
///     static constexpr auto name = "balances";
///     static constexpr int version = 1;
///     static std::string_view key(const Command&);
///     static State initial();
///     static Result<State> apply(State, const Command&);  // or Result<Applied<State, Output>>
///     static Answer query(const State&, const Query&);    // or Result<Answer>
///
/// A reducer may also have `key(const Query&)`, `scope`, `schema`, a `Codec`, and a `Previous`
/// version with the conversions that `Program` names. Each struct among its types lists its fields,
/// as in `WEIR_FIELDS(account, delta)`, or has a `serialize`.
template <class R>
concept Reducer = detail::HasName<R> && detail::HasVersion<R> && detail::ScopeIsValid<R> &&
                  detail::HasInitial<R> && detail::HasApply<R> && detail::HasQuery<R> &&
                  detail::HasKey<R, detail::CommandOf<R>> && detail::QueriesFindTheirState<R>;

/// Makes the `Program` of the reducer `R`, for `weir::serve`. The template is unconstrained so that
/// the compiler's error can say what `R` lacks.
template <class R>
std::shared_ptr<const Program> program() {
  if constexpr (!Reducer<R>) {
    detail::explain_reducer<R>();
    return nullptr;
  } else if constexpr (detail::HasPrevious<R>) {
    return std::make_shared<detail::SuccessorProgram<R>>();
  } else {
    return std::make_shared<detail::ReducerProgram<R>>();
  }
}

/// Rejects a command or a query, in a reducer or a handler: `return weir::reject("overdraft");`.
inline tl::unexpected<Error> reject(std::string reason) {
  return fail(ErrorCode::invalid_argument, std::move(reason));
}

/// Encodes a value as payloads without names are encoded, and the types of a reducer without a
/// `Codec`. Throws `std::length_error` if structs nest more than 64 deep.
template <class T>
std::string encode_value(const T& value) {
  return detail::ArchiveCodec::encode(value);
}
/// Decodes what `encode_value` has made, or the JSON of a struct that names its fields.
template <class T>
Result<T> decode_value(std::string_view bytes) {
  return detail::ArchiveCodec::decode<T>(bytes);
}

/// A `Future` whose value is decoded by `get`.
template <class T, class Raw>
class Decoding {
 public:
  /// For Weir's own use.
  Decoding(Future<Raw> raw, T (*decode)(Raw)) : raw_(std::move(raw)), decode_(decode) {}

  /// Whether `get` would return at once.
  [[nodiscard]] bool ready() const { return raw_.ready(); }
  /// Blocks the calling task until the result is there. Call it once.
  T get() { return decode_(raw_.get()); }

 private:
  Future<Raw> raw_;
  T (*decode_)(Raw);
};

/// Sends typed commands and queries to one state that runs the reducer `R`. Tasks may share it.
template <Reducer R>
class StateClient {
 public:
  /// What `R::apply` takes.
  using Command = detail::CommandOf<R>;
  /// What `R::query` takes.
  using Query = detail::QueryOf<R>;
  /// The result of a command.
  using Output = detail::OutputOf<R>;
  /// The answer to a query.
  using Answer = detail::AnswerOf<R>;

  /// A `weir::Receipt` with its result decoded.
  struct Receipt {
    bool applied = false;
    /// The command's result. If the command was rejected, the error is the reason. If it was
    /// applied, an error says that the result is another version's, which this one cannot decode.
    Result<Output> result;
    std::uint32_t partition = 0;
    std::uint64_t sequence = 0;
    Epoch epoch;
    bool replayed = false;
  };
  /// The outcome of a command.
  using Execution = std::variant<Receipt, Refused, Unknown>;

  /// Addresses the state of this name. `client` must outlive this object.
  StateClient(Client& client, std::string state) : client_(&client), state_(std::move(state)) {}

  /// Creates the state with this program and version, and the rest of `options`.
  Result<StateInfo> create(StateOptions options = {}) {
    options.name = state_;
    options.program = fingerprint_.name;
    options.version = fingerprint_.version;
    return client_->create_state(options);
  }

  /// Sends a command and waits for its outcome.
  ///
  /// A command that is repeated with the same `id` is applied once and gets its first receipt back,
  /// for ever unless the state has a receipt window. Without an id, only the client's own retries
  /// are recognised.
  Execution execute(std::optional<std::string> id, const Command& command) {
    return execute_async(std::move(id), command).get();
  }
  /// Like `execute`, without waiting.
  Decoding<Execution, weir::Execution> execute_async(std::optional<std::string> id,
                                                     const Command& command) {
    return {client_->execute({state_, detail::encode_for<R>(command), std::string(R::key(command)),
                              std::move(id), fingerprint_}),
            &decode_execution};
  }

  /// Sends a query, and waits for its linearizable answer. If `R::key` takes no query and the state
  /// has several partitions, `key` chooses one.
  Result<Answer> query(const Query& query, std::optional<std::string> key = std::nullopt) {
    return query_async(query, std::move(key)).get();
  }
  /// Like `query`, without waiting.
  Decoding<Result<Answer>, Result<std::string>> query_async(
      const Query& query, std::optional<std::string> key = std::nullopt) {
    if constexpr (detail::HasKey<R, Query>) key = std::string(R::key(query));
    return {client_->query(
                {state_, detail::encode_for<R>(query), std::move(key), std::nullopt, fingerprint_}),
            &decode_answer};
  }

  /// The receipt of the command with this key and id, if the partition remembers the id.
  Result<std::optional<Receipt>> receipt(const std::string& key, const std::string& id) {
    Result<std::optional<weir::Receipt>> found = client_->command_receipt(state_, key, id);
    if (!found) return fail(found.error());
    if (!*found) return std::nullopt;
    return decode_receipt(**found);
  }

  /// A page of the state's keys, as from `Client::state_keys`. Needs `Scope::key`.
  Result<KeyPage> keys(const KeyRange& range = {}) { return client_->state_keys(state_, range); }

 private:
  static Receipt decode_receipt(const weir::Receipt& raw) {
    return {
        raw.applied,   raw.applied ? detail::decode_for<R, Output>(raw.result) : reject(raw.result),
        raw.partition, raw.sequence,
        raw.epoch,     raw.replayed};
  }

  static Execution decode_execution(weir::Execution raw) {
    if (auto* refused = std::get_if<Refused>(&raw)) return std::move(*refused);
    if (auto* unknown = std::get_if<Unknown>(&raw)) return std::move(*unknown);
    return decode_receipt(std::get<weir::Receipt>(raw));
  }

  static Result<Answer> decode_answer(Result<std::string> raw) {
    if (!raw) return fail(raw.error());
    return detail::decode_for<R, Answer>(*raw);
  }

  Client* client_;
  std::string state_;
  Fingerprint fingerprint_ = detail::fingerprint_of<R>();
};

}  // namespace weir
